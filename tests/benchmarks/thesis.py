"""The experiments of chapter 5 of Katague's thesis, under every method and formulation.

python -m tests.benchmarks.thesis [--plot docs/images/thesis.png] [--clique-seconds N]
"""

import argparse
import math

import numpy as np

import milp
import spn
from spn import graphs
from spn.map.programs import by_variable
from spn.map.programs.node_values import leaf_peaks
from spn.map.programs.prepare import prepare
from spn.map.programs.translation import Indicators
from spn.model.evidence import from_names
from tests.benchmarks.measure import print_table, timed
from tests.benchmarks.translation import load
from tests.shared_data import DATA, known_tasks

SECONDS = 3.0
METHODS = {
    "search": {},
    **{name: {"method": "milp", "formulation": name} for name in ("compact", "by-variable", "log")},
    **{name: {"method": name} for name in ("maxsearch-fc", "maxsearch-mc", "argmax-product", "max-product")},
}
# The seconds that the thesis reports for its MILP (tables 5.2, 5.9 and 5.11), on its own machine and Gurobi.
THESIS_GRAPHS = {10: 0.53, 12: 0.94, 14: 1.52, 16: 2.21, 18: 3.19, 20: 4.39}
THESIS_NETWORKS = {"diabetes": 242.6, "hepatitis": 67.7}
CLIQUES = {"johnson8-2-4": 4, "MANN_a9": 16, "hamming6-2": 32, "johnson8-4-4": 14, "keller4": 11, "brock200_2": 12}


def compare(network, **task):
    """Return a cell for each method, and its seconds if it proved its answer."""
    runs = {
        name: timed(spn.maximize, network, **task, **settings, time_limit=SECONDS) for name, settings in METHODS.items()
    }
    best = max(answer.log_value for answer, _ in runs.values())
    proven = {name: seconds for name, (answer, seconds) in runs.items() if answer.status == "optimal"}
    assert all(runs[name][0].log_value > best - 1e-6 for name in proven)
    cells = [
        f"{1000 * proven[name]:,.1f}" if name in proven else f"({math.exp(answer.log_value - best):.2f})"
        for name, (answer, _) in runs.items()
    ]
    return cells, proven


def thesis_cell(seconds):
    return "" if seconds is None else f"{1000 * seconds:,.0f}"


def independent_sets():
    rows, times = [], {}
    for size in (*THESIS_GRAPHS, 30, 50):
        graph = np.triu(np.random.default_rng(size).random((size, size)) < 0.5, 1)
        cells, times[size] = compare(graphs.independent_set_network(graph))
        rows.append([size, *cells, thesis_cell(THESIS_GRAPHS.get(size))])
    print_table(["Vertices", *METHODS, "Thesis"], rows)
    return times


def real_networks():
    """The first query of each network, and all the variables of two that the thesis also timed."""
    rows, times = [], {}
    whole = [task for task in known_tasks("usp-all") if task.model.stem in THESIS_NETWORKS]
    for task in known_tasks("usp")[::3] + whole:
        name = task.model.stem + ", all" * (task in whole)
        cells, times[name] = compare(load(task.model), **task.arguments)
        rows.append([name, *cells, thesis_cell(THESIS_NETWORKS[task.model.stem] if task in whole else None)])
    print_table(["Network", *METHODS, "Thesis"], rows)
    return times


def orderings():
    rows = []
    for name in (
        "usp/hepatitis.spn2l",
        "usp/vote.spn2l",
        "usp/ionosphere.spn2l",
        "usp/sonar.spn2l",
        "deeprob/plants.json",
    ):
        network = load(DATA / "models" / name)
        tasks = from_names(network)
        binary = by_variable.with_binary_sums(prepare(network, tasks.cells[0], tasks.allowed))
        indicators = Indicators(network.variables, binary.maximized)
        factors, _ = by_variable.factors(binary, indicators, leaf_peaks(binary))
        paths = [milp.decompose(factors, ordering) for ordering in ("degree", "min-degree", "frontier")]
        cells = [f"{path.width} / {milp.eliminate(factors, path, indicators.groups()).columns:,}" for path in paths]
        rows.append([name, *cells, f"{spn.to_milp(network, formulation='compact')[0].columns:,}"])
    print_table(["Width / columns", "`degree` (the thesis's)", "`min-degree`", "`frontier`", "`compact`"], rows)


def cliques(seconds):
    rows = []
    for name, known in CLIQUES.items():
        graph = graphs.complement(graphs.read_graph(DATA / "models/dimacs" / f"{name}.clq"))
        answer, spent = timed(spn.maximize, graphs.independent_set_network(graph), time_limit=seconds)
        found, bound = len(graphs.independent_set(graph, answer.assignment)), math.exp(answer.log_bound)
        assert found <= known <= bound + 1e-6
        target = "proven in 5 s" if len(graph) < 100 else "a valid bound in 60 s"
        rows.append([name, len(graph), known, found, f"{bound:.1f}", answer.status, f"{spent:.2f}", target])
    print_table(["Graph", "Vertices", "Known", "Found", "Bound", "Status", "Seconds", "Target"], rows)


def plot(path, graph_times, network_times):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    for name, marker in zip(list(METHODS)[:6], "os^Dv+", strict=True):
        for axes, times, line in (left, graph_times, "-"), (right, network_times, ""):
            axes.plot([*times], [run.get(name, math.nan) for run in times.values()], marker + line, label=name)
    left.plot([*THESIS_GRAPHS], [*THESIS_GRAPHS.values()], "k*--", label="the thesis's MILP, as reported")
    right.plot([f"{name}, all" for name in THESIS_NETWORKS], [*THESIS_NETWORKS.values()], "k*")
    left.set(title="Independent set of G(n, 0.5)", xlabel="n", ylabel="Seconds to a proof", yscale="log")
    figure.legend(*left.get_legend_handles_labels(), loc="outside upper center", fontsize="small", ncols=7)
    right.set_title("Learned networks")
    right.tick_params(axis="x", labelrotation=90)
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", metavar="PICTURE")
    parser.add_argument("--clique-seconds", type=float, default=60)
    options = parser.parse_args()
    compare(graphs.independent_set_network(np.eye(9, k=1)))  # Compiles and loads.
    print(f"Milliseconds to a proof. In brackets: no proof in {SECONDS:g} s, and the share of the best value.\n")
    times = independent_sets(), real_networks()
    orderings()
    cliques(options.clique_seconds)
    if options.plot:
        plot(options.plot, *times)


if __name__ == "__main__":
    main()
