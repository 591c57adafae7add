"""Solving by MILP and exporting, against their targets. Times are processor seconds, kernels compiled.

python -m tests.benchmarks.translation
"""

import functools
import resource
import tempfile
from pathlib import Path

import milp
import spn
from tests.benchmarks.measure import print_table, timed
from tests.shared_data import DATA, known_tasks

load = functools.cache(spn.load)


def solved(suite, solver):
    """Return how many of a suite's tasks are proven at their known value, and the time of each."""
    runs = [
        (task, *timed(spn.maximize, load(task.model), **task.arguments, method="milp", solver=solver)) for task in suite
    ]
    right = sum(a.status == "optimal" and abs(a.log_value - task.log_value) < 1e-6 for task, a, _ in runs)
    seconds = sorted(seconds for *_, seconds in runs)
    return f"{right} of {len(runs)} optimal; median {seconds[len(runs) // 2]:.3f} s, worst {seconds[-1]:.2f} s"


def exported(task, path):
    """Return whether the program is exact, and its nonzeros for each edge and leaf value of the network."""
    network = spn.load(task.model)
    program, decode = spn.to_milp(network, **task.named(network.names))
    milp.write(program, path)
    return decode.exact, program.nonzeros / (len(network.circuit.child) + len(network.parameters.table))


def main():
    usp, zoo = known_tasks("usp"), known_tasks("zoo")
    for solver in milp.SOLVERS:
        solved(usp[:1], solver)  # Compiles and loads.
    translation = max(timed(spn.to_milp, load(task.model), **task.arguments)[1] for task in usp)
    hepatitis = spn.to_milp(load(DATA / "models/usp/hepatitis.spn2l"))[0]
    rows = [
        ["33 `usp` tasks, HiGHS, translation included", "all optimal; 2 s each", solved(usp, "highs")],
        ["The same, CBC", "", solved(usp, "cbc")],
        ["Their translation alone, unpruned", "10 s each", f"worst {translation:.2f} s"],
        ["Hepatitis, every variable maximised", "1,000 columns", f"{hepatitis.columns:,} columns"],
        ["Independent set of G(20, 0.5), HiGHS", "0.5 s", solved(known_tasks("independent")[:1], "highs")],
    ]
    with tempfile.TemporaryDirectory() as folder:
        runs = [timed(exported, task, Path(folder, "program.lp")) for task in zoo]
    exact, growth = zip(*(facts for facts, _ in runs), strict=True)
    worst, peak = (max(seconds for _, seconds in runs), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)
    rows += [
        [f"Load and export {len(zoo)} `zoo` tasks", "5 s each", f"worst {worst:.2f} s; {sum(exact)} are exact"],
        ["Their nonzeros for each number in the network", "linear", f"at most {max(growth):.1f}"],
        ["Peak memory of all this, in one process", "1 GB", f"{peak} MB"],
    ]
    print_table(["Work", "Target", "Measured"], rows)


if __name__ == "__main__":
    main()
