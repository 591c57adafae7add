"""The protocol of the thesis's Table 5.4, on networks that LearnSPN learns here from five of its seven tables.

python -m tests.benchmarks.thesis_learned [TABLE ...]
"""

import argparse
import functools
import itertools
import statistics

import numpy as np
from sklearn.datasets import load_digits

import spn
from spn.model.circuit import SUM
from tests.benchmarks.measure import print_row
from tests.benchmarks.thesis_methods import METHODS, by_method, compare
from tests.benchmarks.translation import warm_up
from tests.shared_data import DATA

THESIS_NODES = {"nltcs": 3_939, "mushrooms": 8_489, "dna": 33_465, "nips": 13_563, "digits": 23_008}  # Table 5.3.
SECONDS, TASKS = 3.0, 10  # The thesis took 10 to 30 tasks, and gave each method an hour.
MOST_SPLITS = 10
COMPARED = {"argmax-product": by_method(method="argmax-product", local_search=True)} | {
    name: METHODS[name] for name in ("maxsearch-fc", "by-variable", "compact", "search")
}


def rows_of(name):
    """Return the rows for training and for testing. The digits have their class as a 65th column."""
    if name == "digits":
        rows = np.random.default_rng(0).permutation(np.column_stack(load_digits(return_X_y=True)).astype(int))
        return rows[:1200], rows[1200:]
    return (np.loadtxt(DATA / f"tables/{name}.{part}.data", int, delimiter=",") for part in ("train", "test"))


def learned(train, states, nodes):
    """Mix as many trees as make a network of about this many nodes."""
    learn = functools.partial(spn.learn, train, types=states, structure="learnspn")
    return learn(trees=round(nodes / len(learn(trees=1).circuit.kind)))


def enough_tasks(network, rows):
    """Return the tasks of the first split that has enough, or else of the one that has most."""
    best = []
    for seed in range(MOST_SPLITS):
        if len(best := max(best, [*itertools.islice(tasks_of(network, rows, seed), TASKS)], key=len)) == TASKS:
            break
    return best


def tasks_of(network, rows, seed):
    """Yield the tasks on which Argmax-Product beats Max-Product, with the latter's log value.

    One random split of the variables into thirds serves them all: maximised, summed out, and given by a row.
    """
    _, summed, given = np.array_split(np.random.default_rng(seed).permutation(len(network.names)), 3)
    for states in dict.fromkeys(map(tuple, rows[:, given].tolist())):
        task = {
            "evidence": {network.names[at]: state for at, state in zip(given, states, strict=True)},
            "sum_out": [network.names[at] for at in summed],
        }
        plain, better = (spn.maximize(network, **task, method=name) for name in ("max-product", "argmax-product"))
        if plain.assignment and better.log_value > plain.log_value + 1e-9:
            yield task, plain.log_value


def cell(runs, log_baselines):
    """The ratio to Max-Product's value, how many are proven, and the mean time."""
    if not all(runs):
        return f"too large for {runs.count(None)}"
    ratios = np.exp(np.array([run.log_value for run in runs]) - log_baselines)
    proven, seconds = sum(run.is_proven for run in runs), statistics.mean(run.seconds for run in runs)
    return f"{ratios.mean():,.2f} ± {ratios.std():,.2f}; {proven} in {1000 * seconds:,.0f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=THESIS_NODES)
    warm_up()
    compare(spn.graphs.independent_set_network(np.eye(9, k=1)), SECONDS, COMPARED)
    header = ["Table", "Variables", "Nodes", "Sums", "Tasks", *COMPARED]
    print_row(*header)
    print_row(*["---"] * len(header))
    for name in parser.parse_args().tables:
        train, test = rows_of(name)
        states = list(range(max(train.max(), test.max()) + 1))
        network = learned(train, states, THESIS_NODES[name])
        tasks, kinds = enough_tasks(network, test), network.circuit.kind
        runs = [compare(network, SECONDS, COMPARED, **task) for task, _ in tasks]
        cells = [cell([each[method] for each in runs], [log for _, log in tasks]) for method in COMPARED if runs]
        print_row(name, len(network.names), f"{len(kinds):,}", f"{(kinds == SUM).sum():,}", len(tasks), *cells)


if __name__ == "__main__":
    main()
