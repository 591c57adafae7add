"""Time the commands and public functions on generated inputs: small, large, and ten times that.

python -m tests.benchmarks.scaling [WORD ...]

It prints each input's slowest call, and every call that grows steeply. With words, it runs and prints all
the cases whose call or input holds one of them.
"""

import argparse
import contextlib
import gc
import tempfile
import warnings

from numba.core import event

from tests.benchmarks.measure import print_row, timed
from tests.benchmarks.scaling_cases import GROUPS

STEEP, NOTICEABLE = 25, 0.05  # Growth is steep past the first, if the time passes the second in seconds.


def seconds(make, call, size, may_repeat=True):
    """Return the CPU time of one call on a new input, so that no cache of an earlier call helps it.

    A call that was the first to reach some kernel is repeated.
    """
    subject = make(size)
    gc.collect()
    with event.install_recorder("numba:compiler_lock") as compiling:
        _, taken = timed(call, subject)
    return seconds(make, call, size, False) if may_repeat and compiling.buffer else taken


def measure(make, call, large):
    small = max(large // 100, 4)
    seconds(make, call, small)  # Loads or compiles the kernels.
    return [seconds(make, call, size) for size in (small, large, 10 * large)]


def is_steep(times):
    return times[2] > max(STEEP * times[1], NOTICEABLE)


def print_case(name, shape, large, times):
    growth = f"{times[2] / times[1]:.0f}"
    cells = [f"{1000 * t:,.{int(t < 0.01)}f}" for t in times]
    print_row(shape, f"{large:,}", f"`{name}`", *cells, f"**{growth}**" if is_steep(times) else growth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    words, cases, steep = parser.parse_args().words, 0, 0
    warnings.simplefilter("ignore")  # Some inputs have rows that break their rules.
    header = ["Input", "n", "Call", "Small, ms", "n, ms", "10 n, ms", "Growth"]
    print_row(*header)
    print_row(*["---"] * len(header))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for shape, large, make, calls in GROUPS:
            chosen = [name for name in calls if any(word in f"{name} {shape}" for word in words or [""])]
            results = {name: measure(make, calls[name], large) for name in chosen}
            slowest = max((times[2] for times in results.values()), default=0)
            for name, times in results.items():
                cases, steep = cases + 1, steep + is_steep(times)
                if words or is_steep(times) or times[2] == slowest:
                    print_case(name, shape, large, times)
    print(f"\n{steep} of {cases} cases grow more than {STEEP} times from n to 10 n.")


if __name__ == "__main__":
    main()
