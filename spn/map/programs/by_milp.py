"""Answering tasks through the MILP translation."""

import functools
import time

from spn.base.arrays import Floats
from spn.base.progress import Report
from spn.constraints.forms import Constraints
from spn.map.programs.prepare import log_mass, prepare
from spn.map.programs.problem import Outcome
from spn.map.programs.solving import Stopped, solve_problem
from spn.map.search.batch import Results
from spn.model.evidence import Tasks
from spn.model.network import Network


def run_milp(
    network: Network,
    tasks: Tasks,
    constraints: Constraints,
    formulation: str,
    solver: str,
    time_limit: float | None,
    report: Report | None,
    results: Results,
) -> None:
    """Fill `results`, as `runner.run` does."""
    rows, top = results.log_value.shape
    solve = functools.partial(solve_problem, formulation=formulation, solver=solver, time_limit=time_limit, top=top)

    def record(row: int, cells: Floats, outcome: Outcome) -> None:
        for rank, states in enumerate(outcome.states):
            results.states[row, rank] = states
            results.log_value[row, rank] = log_mass(network, cells, tasks.allowed, states)
        results.proven[row], results.log_rest[row] = (outcome.proven, min(outcome.log_bound, results.log_rest[row]))

    for row, cells in enumerate(tasks.cells):
        if report:
            report(row / rows, f"task {row + 1:,} of {rows:,}")
        results.log_evidence[row] = results.log_rest[row] = log_mass(network, cells, tasks.allowed)
        start = time.perf_counter()
        try:
            if problem := prepare(network, cells, tasks.allowed):
                record(row, cells, solve(problem, constraints, network.variables))
        except Stopped as stop:
            record(row, cells, stop.outcome)
            raise
        finally:
            results.work[row] = time.perf_counter() - start
