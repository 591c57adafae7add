"""What every benchmark does: time a call, and print a Markdown table."""

import time


def timed(function, *arguments, repeats=1, clock=time.process_time, **keywords):
    """Return the result and the least time. Repeats end early once they have taken a second."""
    times = []
    while len(times) < repeats and sum(times) < 1:
        start = clock()
        result = function(*arguments, **keywords)
        times.append(clock() - start)
    return result, min(times)


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_table(header, rows):
    for row in header, ["---"] * len(header), *rows:
        print_row(*row)
    print(flush=True)
