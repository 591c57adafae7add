"""Sum-product functions: `python -m tests.benchmarks.semirings [PART...] [--peers PYTHON] [--plot FILE]`.

The parts are `sweep`, `files`, `counting` and `learning`.
PYTHON is an interpreter with pyganak, python-sat and ddnnife.
"""

import argparse
import contextlib
import json
import math
import random
import subprocess
import tempfile
import time
from decimal import Decimal
from pathlib import Path

import numpy as np
from scipy import optimize

from spn import semirings as sr
from spn.base.arrays import offsets
from spn.model.builder import assemble
from spn.model.circuit import LEAF, PRODUCT, SUM, Circuit
from spn.model.network import Parameters
from tests.benchmarks.measure import print_row, timed
from tests.shared_data import DATA
from tests.spn.semirings import formulas
from tests.spn.semirings.landscapes import BOUND, Family

PEER_SECONDS = 10
PEERS = {
    ".nnf": ("ddnnife", "from ddnnife import Ddnnf", "answer = Ddnnf.from_file(path, 2513).rc()"),
    ".cnf": (
        "Ganak",
        "from pyganak import Counter; from pysat.formula import CNF",
        "f = CNF(path); c = Counter(); c.new_vars(f.nv); c.add_clauses(f.clauses); answer = c.count()",
    ),
    ".wcnf": (
        "RC2",
        "from pysat.examples.rc2 import RC2; from pysat.formula import WCNF",
        "s = RC2(WCNF(path), adapt=True, exhaust=True, minz=True); s.compute(); answer = s.cost",
    ),
}


def header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def layered_network(edges, rng, width=16):
    """A hidden Markov chain: each layer has `width` leaves, products with the layer below, and dense sums."""
    layers, places = max(edges // (width * (width + 2)), 1), np.arange(width)
    kind = np.append(np.tile(np.repeat([LEAF, PRODUCT, SUM], width), layers), SUM).astype(np.uint8)
    kind, layer = np.append(np.uint8(PRODUCT), kind), np.arange(layers)[:, None]
    pattern = np.append(np.column_stack((places, places - width)), np.tile(places + width, width))
    child = np.append(np.maximum(pattern + 3 * width * layer + 1, 0), len(kind) - 1 - width + places)
    degree = np.where(kind == SUM, width, 2 * (kind == PRODUCT))
    degree[0] = 0
    variable = np.where(kind == LEAF, (np.arange(len(kind)) - 1) // (3 * width), -1).astype(np.int32)
    weight = np.where(np.repeat(kind == SUM, degree), rng.uniform(0.99, 1.01, len(child)) / width, 1.0)
    table = rng.dirichlet([1, 1], layers * width).ravel()
    circuit = Circuit(kind, variable, offsets(degree), child.astype(np.int32))
    return assemble(circuit, Parameters(weight, offsets(2 * (kind == LEAF)), table))


def sweep(_):
    names = "BOOLEAN", "SUM_PRODUCT", "MAX_SUM", "MIN_SUM", "FUZZY", "LOG_SUM"
    print("\nMillions of edges a second in `total`, leaves and checks included.")
    header("Edges", *names)
    for size in 10**4, 10**5, 10**6, 10**7:
        network, speeds = layered_network(size, np.random.default_rng(0)), []
        for semiring in (getattr(sr, name) for name in names):
            function = sr.from_network(network, semiring)
            seconds = timed(sr.total, function, semiring, repeats=5)[1]
            speeds.append(f"{function.size / seconds / 1e6:.0f}")
        print_row(f"{function.size:,}", *speeds)


def solve(path):
    costs = path.suffix == ".wcnf"
    semiring, variables = sr.MIN_SUM if costs else sr.COUNT, 2513 if path.suffix == ".nnf" else None
    try:
        return int(sr.total(sr.load(path, semiring, variables=variables, best_only=costs), semiring).value)
    except sr.LimitError:
        return None


def ask_peer(python, path, ours):
    name, imports, work = PEERS[path.suffix]
    script = f"import sys, time; path = sys.argv[1]; {imports}; start = time.process_time(); {work}"
    script += "; print(time.process_time() - start, hex(answer))"
    try:
        done = subprocess.run([python, "-c", script, path], capture_output=True, timeout=PEER_SECONDS, check=True)
    except subprocess.TimeoutExpired:
        return f"{name} over {PEER_SECONDS}"
    seconds, answer = done.stdout.split()[-2:]
    return f"{name} {float(seconds):.3f}" + ", DISAGREES" * (ours not in (None, int(answer, 16)))


def files(options):
    rng, models = random.Random(7), DATA / "models"
    generated = {
        "random-3-sat-70x200": formulas.uniform(rng, 70, 200),
        "chain-20000": formulas.grid(1, 20_000),
        "grid-14x14": formulas.shuffled(rng, *formulas.grid(14, 14)),
        "queens-10": formulas.queens(10),
        "pigeons-10": formulas.pigeons(10, 9),
        "gates-1000": formulas.shuffled(rng, *formulas.gates(rng, 150, 1000, 25)),
        "features-2000": formulas.features(rng, 2000, 150),
        "features-5000": formulas.features(rng, 5000, 300),
    }
    print("\nCPU seconds from file to answer.")
    header("File", "Answer", "Seconds", *["Peer's seconds"] * bool(options.peers))
    with tempfile.TemporaryDirectory() as folder:
        paths = [*sorted(models.glob("nnf/auto1*")), *sorted(models.glob("dimacs/*cnf"))]
        paths += [formulas.write_cnf(Path(folder, f"{name}.cnf"), *f) for name, f in generated.items()]
        count, clauses = formulas.uniform(rng, 35, 300)
        weights = [rng.randint(1, 10) for _ in clauses]
        paths.append(formulas.write_wcnf(Path(folder, "max-3-sat-35x300.wcnf"), count, clauses, weights))
        solve(models / "dimacs/MANN_a9.clq.wcnf")  # Loads the kernels.
        for path in paths:
            answer, seconds = timed(solve, path)
            peer = [ask_peer(options.peers, path, answer)] if options.peers else []
            print_row(path.name, "refused" if answer is None else f"{Decimal(answer):.5g}", f"{seconds:.3f}", *peer)


GANAK = """
import json, sys, time, pyganak
size, clauses, shown, weights = json.load(sys.stdin)
start, counter = time.process_time(), pyganak.WeightedCounter() if weights else pyganak.Counter()
counter.new_vars(size), counter.add_clauses(clauses), counter.set_sampling_set([v + 1 for v in shown])
for v, (low, high) in weights.items():
    counter.set_lit_weight(-int(v) - 1, low), counter.set_lit_weight(int(v) + 1, high)
print(float(counter.count()), time.process_time() - start)
"""


def counting(options):
    rng = random.Random(7)
    families = {
        "random-3-sat-50x130": lambda: formulas.uniform(rng, 50, 130),
        "banded-60x130": lambda: formulas.banded(rng, 60, 130, 10),
        "gates-80": lambda: formulas.gates(rng, 16, 64, 12),
    }
    print("\nCPU seconds for three formulas of each kind. Half of the variables are shown in a projection.")
    header("Formulas", "Count", "Seconds", "Ganak's seconds", "Agree")
    with tempfile.TemporaryDirectory() as folder:
        count_both_ways(Path(folder, "f"), *formulas.grid(3, 3), "weighted", random.Random(0), None)  # Loads kernels.
        for name, family in families.items():
            for kind in "weighted", "projected", "weighted and projected":
                runs = [count_both_ways(Path(folder, "f"), *family(), kind, rng, options.peers) for _ in range(3)]
                ours, theirs, agreed = np.sum(runs, axis=0)
                print_row(name, kind, f"{ours:.3f}", f"{theirs:.3f}", f"{agreed:.0f} of 3")


def count_both_ways(path, size, clauses, kind, rng, python):
    shown = sorted(rng.sample(range(size), size // 2 if "projected" in kind else size))
    weights = {v: [rng.randint(1, 99) / 100 for _ in "01"] for v in shown if "weighted" in kind}
    formulas.write_counting(path, size, clauses, shown, weights)
    ours, seconds = timed(lambda: sr.total(sr.load(path, sr.COUNT), sr.COUNT).value)
    if not python:
        return seconds, math.nan, math.nan
    task = json.dumps([size, clauses, shown, weights])
    done = subprocess.run([python, "-c", GANAK, path], input=task, capture_output=True, text=True, check=True)
    theirs, their_seconds = map(float, done.stdout.split()[-2:])
    return seconds, their_seconds, math.isclose(ours, theirs, rel_tol=1e-9)


def multi_start(objective, bounds, rng):
    start = rng.uniform(bounds.lb, bounds.ub)
    optimize.minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds)


def evolution(objective, bounds, rng):
    optimize.differential_evolution(lambda y: objective(y)[0], bounds, seed=rng, polish=False)


def best_within(method, objective, dimensions, seconds, rng):
    """Return the least value after `seconds`, and ten times that. The clock starts at the first call."""
    history, bounds = [], optimize.Bounds(np.full(dimensions, -BOUND), np.full(dimensions, BOUND))

    def watched(y):
        now, result = time.process_time(), objective(y)
        history.append((now, result[0]))
        if now > history[0][0] + 10 * seconds:
            raise TimeoutError
        return result

    with contextlib.suppress(TimeoutError):
        while True:
            method(watched, bounds, rng)
    return [min(value for at, value in history if at <= history[0][0] + k * seconds) for k in (1, 10)]


def predict(learned, x):
    witness = sr.total(learned, sr.MIN_SUM, {f"x{i}": value for i, value in enumerate(x)}).witness
    return np.array(list(witness.values()))[len(x) :]


def learning(options):
    labels = "LearnSPF", "Multi-start", "Multi-start, 10x time", "Evolution", "Evolution, 10x time"
    print("\nMean of F_x at the answer, over 50 test cases; its global minimum is 0.")
    header("Dimensions", "Learning (s)", "Query (ms)", *labels)
    means = {}
    for dimensions in 4, 12, 32, 100, 200, 400:
        rng = np.random.default_rng(dimensions)
        family = Family(dimensions, rng)
        learned, learning_time = timed(sr.learn_min_sum, np.hstack(family.draw(300)))
        inputs, _ = family.draw(50)
        predict(learned, inputs[0])
        answers, times = zip(*(timed(predict, learned, x) for x in inputs), strict=True)
        seconds, found = np.mean(times), []
        for objective, answer in zip(map(family.objective, inputs), answers, strict=True):
            rivals = [best_within(m, objective, dimensions, seconds, rng) for m in (multi_start, evolution)]
            found.append([objective(answer)[0], *rivals[0], *rivals[1]])
        means[dimensions] = np.mean(found, axis=0)
        print_row(dimensions, f"{learning_time:.2f}", f"{1000 * seconds:.1f}", *(f"{m:.1f}" for m in means[dimensions]))
    if options.plot:
        plot(means, labels, options.plot)


def plot(means, labels, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.subplots()
    styles = "C0o-", "C1s-", "C1s--", "C2^-", "C2^--"
    for values, style, label in zip(np.transpose(list(means.values())), styles, labels, strict=True):
        axes.loglog(list(means), values, style, label=label, markersize=4)
    axes.set(xlabel="Dimensions", ylabel="Mean minimum found (lower is better)")
    axes.set_xticks(list(means), list(means))
    axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    parts = {"sweep": sweep, "files": files, "counting": counting, "learning": learning}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--peers")
    parser.add_argument("--plot")
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)
