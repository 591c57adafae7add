"""What every benchmark does: time a call, and print a Markdown table."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def timed(function, *arguments, repeats=1, clock=time.process_time, **keywords):
    """Return the result and the least time. Repeats end early once they have taken a second."""
    times = []
    while len(times) < repeats and sum(times) < 1:
        start = clock()
        result = function(*arguments, **keywords)
        times.append(clock() - start)
    return result, min(times)


def first_and_later(*words):
    """Return the seconds that `spn WORDS` takes from an empty kernel cache, and the least of three more runs."""
    with tempfile.TemporaryDirectory() as cache:
        command, settings = [Path(sys.executable).with_name("spn"), *words], os.environ | {"NUMBA_CACHE_DIR": cache}
        options = {"env": settings, "capture_output": True, "check": True, "clock": time.perf_counter}
        first, *later = (timed(subprocess.run, command, **options)[1] for _ in range(4))
    return first, min(later)


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_table(header, rows):
    for row in header, ["---"] * len(header), *rows:
        print_row(*row)
    print(flush=True)
