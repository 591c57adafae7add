"""Exporting and solving by MILP. Times are processor seconds, kernels compiled.

python -m tests.benchmarks.translation [usp] [export] [chains] [zoo] [count] [--every N] [--formulation NAME]
"""

import argparse
import functools
import resource
import signal
import statistics
import tempfile
import warnings
from pathlib import Path

import milp
import spn
from tests.benchmarks.measure import print_table, timed
from tests.readers import solve_file
from tests.shared_data import known_tasks
from tests.spn.map.programs.networks import hidden_markov_chain

SECONDS = 10.0

load = functools.cache(spn.load)


def within(seconds, function, *arguments, **keywords):
    """Return the result and its processor time, or None once that passes `seconds`. A time limit counts wall time."""
    signal.signal(signal.SIGPROF, signal.default_int_handler)

    def call():
        try:
            signal.setitimer(signal.ITIMER_PROF, seconds)
            return function(*arguments, **keywords)
        except KeyboardInterrupt:
            if signal.getitimer(signal.ITIMER_PROF)[0]:
                raise
            return None
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    return timed(call)


def solved(name, tasks, **settings):
    """Return a row of the table: how many tasks are proven, in what time, and which stay open."""
    times, still_open = [], []
    for number, task in enumerate(tasks):
        network = load(task.model)
        answer, seconds = within(SECONDS, spn.maximize, network, **task.named(network.names), method="milp", **settings)
        times.append(seconds)
        if answer and answer.status == "optimal":
            assert abs(answer.log_value - task.log_value) < 1e-6, task
        else:
            still_open.append(f"{task.model.name} ({number})")
    proven = f"{len(tasks) - len(still_open)} of {len(tasks)}"
    return [name, proven, f"{statistics.median(times):.2f}", f"{sum(times):.1f}", ", ".join(still_open)]


def exported(task, path):
    network = spn.load(task.model)
    with warnings.catch_warnings(action="ignore"):
        program, decode = spn.to_milp(network, **task.named(network.names))
    milp.write(program, path)
    return decode.exact, bool(decode.warnings), program.columns


def exports(tasks, folder):
    facts, times = zip(*(timed(exported, task, folder / "program.lp") for task in tasks), strict=True)
    exact, warned, columns = zip(*facts, strict=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    row = [len(tasks), sum(exact), sum(warned), f"{max(columns):,}", f"{statistics.median(times):.2f}"]
    header = ["Tasks", "Exact", "With a warning", "Most columns", "Median seconds", "Most seconds", "Peak memory"]
    print_table(header, [[*row, f"{max(times):.1f}", f"{peak} MB"]])


def chains(folder):
    """HiGHS's own program solves each file, at its defaults."""
    rows = []
    for steps, states in (14, 3), (14, 8), (30, 3), (60, 3):
        network = hidden_markov_chain(steps, states)
        program, decode = spn.to_milp(network)
        milp.write(program, folder / "chain.lp")
        (_, solution), seconds = timed(solve_file, folder / "chain.lp", "highs", clock=_time_of_children)
        loss = spn.maximize(network).log_value - decode(milp.read_solution(solution, program.names)).log_value
        rows.append(
            [steps, states, program.columns, f"{seconds:.2f}", "yes" if loss < 1e-9 else f"{loss:.1g} nats off"]
        )
    print_table(["Steps", "Hidden states", "Columns", "Seconds", "Optimum found"], rows)


def _time_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["export", "chains", "usp", "zoo", "count"])
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth zoo task")
    parser.add_argument("--formulation", default="auto")
    options = parser.parse_args()
    zoo, count, rows = known_tasks("zoo")[:: options.every], known_tasks("count"), []
    for solver in milp.SOLVERS:  # Compiles and loads.
        spn.maximize(hidden_markov_chain(20, 3), method="milp", solver=solver)
        spn.maximize(load(count[3].model), **count[3].arguments, method="milp", solver=solver, time_limit=0.5)
    with tempfile.TemporaryDirectory() as folder:
        if "export" in options.parts:
            exports(zoo, Path(folder))
        if "chains" in options.parts:
            chains(Path(folder))
    if "usp" in options.parts:
        rows += [solved(f"`usp`, {solver}", known_tasks("usp"), solver=solver) for solver in milp.SOLVERS]
    for name, tasks in ("zoo", zoo), ("count", count):
        if name in options.parts:
            rows.append(solved(f"`{name}`", tasks, formulation=options.formulation))
    if rows:
        print_table(["Suite", "Proven", "Median seconds", "Total seconds", "Left open"], rows)


if __name__ == "__main__":
    main()
