"""Time the commands and public functions on generated inputs: small, large, and ten times that.

python -m tests.benchmarks.scaling [WORD ...] runs the cases whose names hold one of the words, or all.
"""

import argparse
import functools
import gc
import itertools
import os
import tempfile
import time
from pathlib import Path

from tests.benchmarks import scaling_cases
from tests.benchmarks.measure import print_row

TOO_SLOW = 2.0  # Seconds at the large size, past which ten times that is not tried.
STEEP, NOTICEABLE = 25, 0.05  # A growth is marked if it passes the first, and the time the second.


def seconds(make, call, size):
    """Return the CPU time of one call on a new input, so that no cache of an earlier call helps it."""
    subject = make(size)
    gc.collect()
    start = time.process_time()
    call(subject)
    return time.process_time() - start


def print_case(name, shape, large, make, call):
    small = max(large // 100, 4)
    measure = functools.partial(seconds, make, call)
    measure(small)  # Loads or compiles the kernels.
    times = [measure(small), measure(large)]
    growth = "too slow"
    if times[1] < TOO_SLOW:
        times.append(measure(10 * large))
        ratio = times[2] / times[1]
        growth = f"**{ratio:.0f}**" if ratio > STEEP and times[2] > NOTICEABLE else f"{ratio:.0f}"
    cells = [f"{1000 * t:,.{int(t < 0.01)}f}" for t in times]
    print_row(name, shape, f"{large:,}", *itertools.islice([*cells, "-"], 3), growth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    words = parser.parse_args().words or [""]
    header = ["Call", "Input", "n", "Small, ms", "n, ms", "10 n, ms", "Growth"]
    print_row(*header)
    print_row(*["---"] * len(header))
    home = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for shape, large, make, calls in scaling_cases.GROUPS:
            for name, call in calls.items():
                if any(word in f"{name} {shape}" for word in words):
                    print_case(name, shape, large, make, call)
        os.chdir(home)


if __name__ == "__main__":
    main()
