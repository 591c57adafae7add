"""Time loading in every format, reading rows, and parsing constraints.

python -m tests.benchmarks.loading [--edges N] [--huge] [--formats NAME...]
"""

import argparse
import multiprocessing
import random
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import spn
from spn.constraints import parse
from spn.formats.tasks import read_rows
from tests.benchmarks.measure import timed
from tests.spn.formats import writers

CONSTRAINTS = [
    "x0 + 2*x3 - x5 <= 1",
    "2 <= sum(x0..x29) <= 10",
    "x1 -> ~x2",
    "(x4 ^ x6) | (x7 & x8)",
    "0.5*x9 + 1.25*x10 + x11 >= 1",
]


def hidden_chain(variables, states):
    """A hidden Markov chain: about `states * (states + 2)` edges a variable, and as deep as it is long."""
    rng, builder, below = np.random.default_rng(0), spn.Builder(), []
    for variable in range(variables):
        leaves = [builder.categorical(variable, (p, 1 - p)) for p in rng.random(states).tolist()]
        steps = [builder.product(pair) for pair in zip(leaves, below, strict=True)] if below else leaves
        count = states if variable < variables - 1 else 1
        below = [builder.sum(steps, row) for row in rng.dirichlet(np.ones(states), count).tolist()]
    return builder.build()


def bernoulli(builder, variable, rng):
    return builder.categorical(variable, (p := rng.random(), 1 - p))


def any_leaf(builder, variable, rng):
    """By the variable: a Bernoulli, a Gaussian, a table of four states or a histogram of five bins."""
    shares = [rng.random() for _ in range(5)]
    match variable % 4:
        case 1:
            return builder.gaussian(variable, *shares[:2])
        case 2:
            return builder.categorical(variable, [share / sum(shares[:4]) for share in shares[:4]])
        case 3:
            return builder.histogram(variable, [shares[0] + step for step in range(6)], shares)
    return bernoulli(builder, variable, rng)


def binary_tree(edges, leaf=bernoulli):
    """A node for every edge, which is the most lines that this many edges can take."""
    rng, builder = random.Random(0), spn.Builder()
    level = [leaf(builder, i % 64, rng) for i in range(edges // 128 * 64)]
    for _ in range(6):
        level = [builder.product(pair) for pair in zip(level[::2], level[1::2], strict=True)]
    while len(level) > 1:
        weights = [rng.random() for _ in range(len(level) // 2)]
        pairs = zip(level[::2], level[1::2], weights, strict=False)
        level = [builder.sum((a, b), (w, 1 - w)) for a, b, w in pairs] + level[len(weights) * 2 :]
    return builder.build()


SHAPES = {
    "tree": binary_tree,
    "mixed tree": partial(binary_tree, leaf=any_leaf),
    "chain": partial(hidden_chain, states=2),
    "wide chain": partial(hidden_chain, states=16),
}


def write(shape, size, name, path):
    writers.save(SHAPES[shape](size), path, name)


def load(path, warm_up):
    spn.load(warm_up)  # It is long enough to load the kernels that a short text does without.
    start = time.process_time()
    network = spn.load(path)
    seconds = time.process_time() - start
    return len(network.circuit.child), seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def alone(function, *arguments):
    """Run in a new process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, default=1_000_000)
    parser.add_argument("--huge", action="store_true", help="also ten times the edges with a node for each")
    parser.add_argument("--formats", nargs="+", default=writers.FORMATS, choices=writers.FORMATS)
    options = parser.parse_args()
    edges = options.edges
    cases = [("tree", edges, name) for name in writers.FORMATS]
    cases += [("mixed tree", edges, name) for name in writers.WITH_ANY_LEAVES]
    cases += [("chain", edges // 10, "usp")]
    cases += [("wide chain", 10 * edges // 288, name) for name in ("usp", "json", "npz")]
    cases += [("tree", 10 * edges, name) for name in ("usp", "json") if options.huge]
    print("| Network | Format | File, MB | Edges | Seconds | A million edges, s | Peak GB |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        path, small = Path(folder, "model"), Path(folder, "small")
        for shape, size, name in (case for case in cases if case[2] in options.formats):
            writers.save(binary_tree(4_000), small, name)
            alone(write, shape, size, name, path)
            found, seconds, peak = alone(load, path, small)
            sizes = f"{path.stat().st_size / 1e6:.0f} | {found:,}"
            figures = f"{seconds:.2f} | {seconds / found * 1e6:.2f} | {peak:.2f}"
            print(f"| {shape} | {name} | {sizes} | {figures} |", flush=True)

        print("\n| Input | Milliseconds |\n| --- | --- |")
        for width in (16, 200):
            fields = np.random.default_rng(0).choice(list("01?*"), (10_000, width))
            path.write_text("\n".join(map(",".join, fields.tolist())))
            seconds = timed(read_rows, hidden_chain(width, 2), path, repeats=3)[1]
            print(f"| 10,000 rows of {width} fields | {seconds * 1e3:.0f} |")
    network = hidden_chain(2_000, 2)
    print(f"| Five mixed constraints | {timed(parse, network, CONSTRAINTS, repeats=5)[1] * 1e3:.1f} |")
    long_sum = " + ".join(network.names) + " <= 5"
    print(f"| A sum of 2,000 terms | {timed(parse, network, long_sum, repeats=3)[1] * 1e3:.0f} |")


if __name__ == "__main__":
    main()
