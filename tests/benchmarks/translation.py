"""Exporting and solving by MILP. Times are processor seconds, kernels compiled.

python -m tests.benchmarks.translation [export] [chains] [files] [usp] [zoo] [count] [--tasks START:STOP:STEP]
"""

import argparse
import functools
import resource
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
MOST_FILE_COLUMNS = 2_000  # The outside solvers have no start, and a minute.

load = functools.cache(spn.load)


def warm_up():
    """Compile every kernel that a translation may use, and load the solvers."""
    graph = spn.graphs.independent_set_network(spn.graphs.hard_graph(15))
    for solver in milp.SOLVERS:
        spn.maximize(hidden_markov_chain(20, 3), method="milp", solver=solver)
        for where in (), "x0 + x1 + x2 + x40 + x80 == 4":
            spn.maximize(graph, where=where, method="milp", solver=solver, time_limit=0.5)


def solved(name, tasks, **settings):
    """Return a row of the table: how many tasks are proven, in what time, and which stay open."""
    times, still_open = [], []
    for task in tasks:
        network = load(task.model)
        arguments = task.named(network.names) | settings
        answer, seconds = timed(spn.maximize, network, **arguments, method="milp", time_limit=SECONDS)
        times.append(seconds)
        if answer.status == "optimal" and seconds <= SECONDS:
            assert abs(answer.log_value - task.log_value) < 1e-6, task
        else:
            still_open.append(f"{task.model.name} ({task.row.count('?')} variables)")
    proven = f"{len(tasks) - len(still_open)} of {len(tasks)}"
    return [name, proven, f"{statistics.median(times):.2f}", f"{sum(times):.1f}", ", ".join(still_open)]


def exported(task, path):
    network = spn.load(task.model)
    with warnings.catch_warnings(action="ignore"):
        program, decode = spn.to_milp(network, **task.named(network.names))
    milp.write(program, path)
    return program, decode


def exports(tasks, folder):
    """A program's slack is the distance from the optimum up to the bound that scales it."""
    exact, warned, columns, times, slacks = 0, 0, [], [], []
    for task in tasks:
        (program, decode), seconds = timed(exported, task, folder / "program.lp")
        exact, warned = exact + decode.exact, warned + bool(decode.warnings)
        columns.append(program.columns)
        times.append(seconds)
        if decode.formulation == "compact":
            slacks.append(decode.log_value(program.floor / milp.RELATIVE_FLOOR) - task.log_value)
    facts = {
        "Exact programs": f"{exact} of {len(tasks)}",
        "With a warning about their scale": warned,
        "In the `compact` formulation": len(slacks),
        "Of those, scaled by the optimum itself": sum(slack < 1e-6 for slack in slacks),
        "Largest distance from the optimum to the scale": f"{max(slacks):.1f} nats",
        "Columns: median, most": f"{statistics.median(columns):,.0f}, {max(columns):,}",
        "Seconds: median, most": f"{statistics.median(times):.2f}, {max(times):.1f}",
        "Peak memory of the process": f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB",
    }
    print_table(["Exporting", ""], facts.items())


def from_file(path, program, decode, solver):
    """Return the log value of what a solver's own command finds at its defaults, and its seconds."""
    (_, solution), seconds = timed(solve_file, path, solver, clock=_time_of_children)
    return decode(milp.read_solution(solution, program.names)).log_value, seconds


def _time_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def chains(folder):
    rows = []
    for steps, states in (14, 3), (14, 8), (30, 3), (60, 3):
        network = hidden_markov_chain(steps, states)
        program, decode = spn.to_milp(network)
        milp.write(program, folder / "chain.lp")
        found, seconds = from_file(folder / "chain.lp", program, decode, "highs")
        loss = spn.maximize(network).log_value - found
        verdict = "yes" if loss < 1e-9 else f"{loss:.1g} nats off"
        rows.append([steps, states, program.columns, 3 * steps * (states + 1), f"{seconds:.2f}", verdict])
    print_table(["Steps n", "Hidden states k", "Columns", "3n(k + 1)", "Seconds", "Optimum found"], rows)


def files(tasks, folder):
    """The solvers' default gap is 1e-4."""
    runs, path = {"highs": [], "stable-cbc": []}, folder / "program.mps"
    for task in tasks:
        program, decode = exported(task, path)
        for solver in runs if program.columns <= MOST_FILE_COLUMNS else ():
            found, seconds = from_file(path, program, decode, solver)
            runs[solver].append((task.log_value - found < 1e-4, seconds))
    rows = [
        [solver, f"{sum(right for right, _ in each)} of {len(each)}", f"{sum(seconds for _, seconds in each):.1f}"]
        for solver, each in runs.items()
    ]
    print_table(["Solver", "Optimum found", "Total seconds"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["export", "chains", "files", "usp", "zoo", "count"])
    parser.add_argument("--tasks", default=":", metavar="START:STOP:STEP", help="a slice of the zoo tasks")
    options = parser.parse_args()
    zoo = known_tasks("zoo")[slice(*(int(end) if end else None for end in options.tasks.split(":")))]
    rows = []
    warm_up()
    with tempfile.TemporaryDirectory() as folder:
        if "export" in options.parts:
            exports(zoo, Path(folder))
        if "chains" in options.parts:
            chains(Path(folder))
        if "files" in options.parts:
            files(zoo, Path(folder))
    if "usp" in options.parts:
        rows += [solved(f"`usp`, {solver}", known_tasks("usp"), solver=solver) for solver in milp.SOLVERS]
    rows += [
        solved(f"`{name}`", zoo if name == "zoo" else known_tasks(name))
        for name in ("zoo", "count")
        if name in options.parts
    ]
    if rows:
        print_table(["Suite", "Proven", "Median seconds", "Total seconds", "Left open"], rows)


if __name__ == "__main__":
    main()
