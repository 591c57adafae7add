"""Chapter 5 of Katague's thesis: the time to a proof on graphs and on its learned networks.

python -m tests.benchmarks.thesis [times] [hard] [cliques] [--plot docs/images/thesis.png]
"""

import argparse
import math

import numpy as np

import spn
from spn import graphs
from tests.benchmarks.measure import print_table, timed
from tests.benchmarks.thesis_methods import METHODS, cells, compare
from tests.benchmarks.translation import load, warm_up
from tests.shared_data import DATA, known_tasks

SECONDS, HARD_SECONDS, CLIQUE_SECONDS = 3.0, 10.0, 60.0
# The seconds that the thesis reports for its MILP (tables 5.2, 5.9 and 5.11), on its own machine and Gurobi.
THESIS_GRAPHS = {10: 0.53, 12: 0.94, 14: 1.52, 16: 2.21, 18: 3.19, 20: 4.39}
THESIS_NETWORKS = {"diabetes": 242.6, "hepatitis": 67.7}
CLIQUES = {"johnson8-2-4": 4, "MANN_a9": 16, "hamming6-2": 32, "johnson8-4-4": 14, "keller4": 11, "brock200_2": 12}


def thesis_cell(seconds):
    return "" if seconds is None else f"{1000 * seconds:,.0f}"


def independent_sets():
    runs = {}
    for size in (*THESIS_GRAPHS, 30, 50):
        graph = np.triu(np.random.default_rng(size).random((size, size)) < 0.5, 1)
        runs[size] = compare(graphs.independent_set_network(graph), SECONDS)
    rows = [[size, *cells(each), thesis_cell(THESIS_GRAPHS.get(size))] for size, each in runs.items()]
    print_table(["Vertices", *METHODS, "Thesis"], rows)
    return runs


def real_networks():
    """The first query of each network, and all the variables of two that the thesis also timed."""
    rows, runs = [], {}
    whole = [task for task in known_tasks("usp-all") if task.model.stem in THESIS_NETWORKS]
    for task in known_tasks("usp")[::3] + whole:
        name = task.model.stem + ", all" * (task in whole)
        runs[name] = compare(load(task.model), SECONDS, **task.arguments)
        rows.append(
            [name, *cells(runs[name]), thesis_cell(THESIS_NETWORKS[task.model.stem] if task in whole else None)]
        )
    print_table(["Network", *METHODS, "Thesis"], rows)
    return runs


def hard_graphs():
    """Xu's model, and one graph of his own. The probability is the optimum of the normalised network."""
    methods = {
        name: METHODS[name] for name in ("search", "compact", "by-variable", "compact alone", "by-variable alone")
    }
    known = [(size, graphs.hard_graph(size)) for size in (5, 8, 10, 12, 15, 20)]
    known.append((30, graphs.complement(graphs.read_graph(DATA / "models/dimacs/frb30-15-1.clq"))))
    rows = []
    for size, graph in known:
        runs = compare(graphs.independent_set_network(graph), HARD_SECONDS, methods)
        found = round(max(math.exp(run.log_value) for run in runs.values() if run))
        assert found == size or not any(run and run.is_proven for run in runs.values())
        mass = np.exp2(len(graph) - 1.0 - graph.sum(axis=1)).sum()
        rows.append([len(graph), size, found, f"{size / mass:.0e}", *cells(runs)])
    print_table(["Vertices", "Largest set", "Found", "Probability", *methods], rows)


def cliques():
    rows = []
    for name, known in CLIQUES.items():
        graph = graphs.complement(graphs.read_graph(DATA / "models/dimacs" / f"{name}.clq"))
        answer, spent = timed(spn.maximize, graphs.independent_set_network(graph), time_limit=CLIQUE_SECONDS)
        found, bound = len(graphs.independent_set(graph, answer.assignment)), math.exp(answer.log_bound)
        assert found <= known <= bound + 1e-6
        rows.append([name, len(graph), known, found, answer.status, f"{spent:.2f}"])
    print_table(["Graph", "Vertices", "Known", "Found", "Status", "Seconds"], rows)


def plot(path, graph_runs, network_runs):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.5), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    for name, marker in zip(list(METHODS)[:-2], "os^Dpxv+", strict=True):
        for axes, runs, line in (left, graph_runs, "-"), (right, network_runs, ""):
            times = [run.seconds if (run := each[name]) and run.is_proven else math.nan for each in runs.values()]
            axes.plot([*runs], times, marker + line, label=name)
    left.plot([*THESIS_GRAPHS], [*THESIS_GRAPHS.values()], "k*--", label="the thesis's MILP, as reported")
    right.plot([f"{name}, all" for name in THESIS_NETWORKS], [*THESIS_NETWORKS.values()], "k*")
    left.set(title="Independent set of G(n, 0.5)", xlabel="n", ylabel="Seconds to a proof", yscale="log")
    figure.legend(*left.get_legend_handles_labels(), loc="outside upper center", fontsize="small", ncols=5)
    right.set_title("Learned networks")
    right.tick_params(axis="x", labelrotation=90)
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["times", "hard", "cliques"])
    parser.add_argument("--plot", metavar="PICTURE")
    options = parser.parse_args()
    warm_up()
    compare(graphs.independent_set_network(np.eye(9, k=1)), SECONDS)
    if "times" in options.parts:
        runs = independent_sets(), real_networks()
        if options.plot:
            plot(options.plot, *runs)
    if "hard" in options.parts:
        hard_graphs()
    if "cliques" in options.parts:
        cliques()


if __name__ == "__main__":
    main()
