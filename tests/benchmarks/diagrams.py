"""padd beside CUDD, pyddlib and xaddpy: `python -m tests.benchmarks.diagrams [WORD]...`.

Words choose the rows whose names contain them. Peers are used if Python can import them. Every library's
answer is checked against padd's.
"""

import math
import multiprocessing
import random
import resource
import sys
import time

import numpy as np

import padd
from tests.benchmarks import diagrams_workloads as workloads
from tests.benchmarks.diagrams_libraries import Cudd, FusedPadd, Padd, Pyddlib, StormCudd, Xaddpy

CUDDS = {"CUDD (stormpy)": StormCudd, "CUDD (dd)": Cudd}
SYMBOLIC = {"pyddlib": Pyddlib, "xaddpy": Xaddpy}

# Name, workload, variables, and its argument.
NUMERIC_ROWS = [
    ("sum 2x6", workloads.grid_sum, 12, 2),
    ("sum 5x6", workloads.grid_sum, 30, 5),
    ("sum 7x7", workloads.grid_sum, 49, 7),
    ("eliminate 4x16", workloads.eliminate, 64, 4),
    ("eliminate 9x9", workloads.eliminate, 81, 9),
    ("eliminate 12x12", workloads.eliminate, 144, 12),
    ("eliminate 16x4", workloads.eliminate, 64, 16),
    ("shared", workloads.shared, 29, 4),
]
SYMBOLIC_ROWS = [("short leaves", workloads.short_leaves, 20, None), ("long leaves", workloads.long_leaves, 18, None)]


class Watched(Padd):
    """Notes the largest diagram that an operation returns."""

    largest = 0

    def _note(self, f):
        self.largest = max(self.largest, padd.size(f))
        return f

    def add(self, f, g):
        return self._note(f + g)

    def contract(self, f, g, indices):
        return self._note(super().contract(f, g, indices))


def run(library, workload, argument):
    """Return the CPU seconds of a workload, and a number that sums up its result."""
    steps = workload(library, argument)
    next(steps)
    start = time.process_time()
    result = next(steps)
    seconds = time.process_time() - start
    count = len(library.variables)
    answer = library.number(library.sum_out(result, range(count - min(count, 100), count)), 0.375)
    if isinstance(library, Cudd):
        library.close()
    return seconds, answer


def best_time(kind, workload, count, argument, expected):
    """Return the best of up to 7 runs, each on a new manager, stopping once they have taken 2 seconds."""
    times = []
    while len(times) < 7 and sum(times) < 2:
        seconds, answer = run(kind(count), workload, argument)
        assert math.isclose(answer, expected, rel_tol=1e-9), (kind, answer, expected)
        times.append(seconds)
    return min(times)


def installed(peers):
    found = {}
    for name, kind in peers.items():
        try:
            kind(1)
            found[name] = kind
        except ImportError:
            print(f"Skipped {name}, which is not installed.\n")
    return found


def print_header(*columns):
    print("| " + " | ".join(columns) + " |\n" + "| --- " * len(columns) + "|")


def compare(rows, peers):
    peers = installed(peers)
    print_header("Workload", "Nodes", "padd, ms", *(f"{name}, ms" for name in peers), "Speed-up")
    for name, workload, count, argument in rows:
        watched = Watched(count)
        job = workload, count, argument, run(watched, workload, argument)[1]
        theirs = [best_time(kind, *job) for kind in peers.values()]
        ways = [(name, Padd)]
        if workload in (workloads.eliminate, workloads.long_leaves):
            ways.append((f"{name}, `contract`", FusedPadd))
        for label, kind in ways:
            ours = best_time(kind, *job)
            times = " | ".join(f"{1e3 * seconds:,.{2 if seconds < 0.01 else 0}f}" for seconds in [ours, *theirs])
            ratio = f"{min(theirs) / ours:.2f}" if theirs else ""
            print(f"| {label} | {watched.largest:,} | {times} | {ratio} |", flush=True)
    print()


def dense_elimination():
    """The `eliminate 16x4` row on dense arrays, which its messages suit: they have no structure."""
    rng, width, count = np.random.default_rng(0), 16, 64
    message = np.ones(2**width)
    start = time.process_time()
    for _ in range(count):
        message = np.einsum("abr,abc->brc", message.reshape(2, 2, -1), rng.random((2, 2, 2))).ravel()
    print(f"Dense NumPy on `eliminate 16x4`: {1e3 * (time.process_time() - start):.0f} ms.\n")


def small_operations():
    peers, repeats = installed(CUDDS), 10_000
    print_header("One addition on 15 nodes", "padd, us", *(f"{name}, us" for name in peers))
    for count in 3, 50_000:
        job = (workloads.small_additions, count, repeats, run(Padd(count), workloads.small_additions, repeats)[1])
        times = " | ".join(f"{1e6 * best_time(kind, *job) / repeats:.1f}" for kind in [Padd, *peers.values()])
        print(f"| {count:,} variables | {times} |", flush=True)
    print()


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def bytes_a_node():
    """The growth of the peak while a diagram of ten million nodes is built, garbage and tasks included."""
    x = padd.Manager().variables(*(f"x{i}" for i in range(24)))
    padd.size(x[0] + x[1])
    before = peak_bytes()
    f = padd.ite(x[0], *(sum(x[i] * 2**i for i in range(1, stop)) + 0.5 / stop for stop in (23, 21))) * 3
    size = padd.size(f)
    return f"{(peak_bytes() - before) / size:.0f} bytes a node at {size:,} nodes"


def dropped_results():
    m, rng, peaks = padd.Manager(), random.Random(0), []
    f = padd.from_table(m, ["x", "y", "z"], np.arange(8).reshape(2, 2, 2))
    for _ in range(10):
        for _ in range(100_000):
            f + rng.random()
        peaks.append(peak_bytes() / 1e6)
    return f"Peak of {peaks[0]:.0f} MB after 100,000 dropped results, {peaks[-1]:.0f} MB after a million"


def memory():
    for measure in bytes_a_node, dropped_results:
        with multiprocessing.get_context("forkserver").Pool(1) as pool:  # A process has only one peak.
            print(f"- {pool.apply(measure)}.", flush=True)
    print()


def main(words):
    def chosen(name):
        return not words or any(word in name for word in words)

    if chosen("memory"):
        memory()
    for rows, peers in (NUMERIC_ROWS, CUDDS), (SYMBOLIC_ROWS, SYMBOLIC):
        if rows := [row for row in rows if chosen(row[0])]:
            compare(rows, peers)
    if chosen("dense"):
        dense_elimination()
    if chosen("small"):
        small_operations()


if __name__ == "__main__":
    main(sys.argv[1:])
