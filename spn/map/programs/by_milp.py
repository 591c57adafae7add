"""Answering tasks through the MILP translation."""

import functools

import numpy as np

from spn.base.progress import Report
from spn.base.stopwatch import Stopwatch
from spn.map.check import evaluator_within
from spn.map.job import Job
from spn.map.programs.node_values import log_values
from spn.map.programs.prepare import prepare
from spn.map.programs.problem import Outcome, Problem
from spn.map.programs.solving import Stopped, solve_problem
from spn.map.results import Results
from spn.model.evidence import MAXIMIZE


def by_milp(job: Job, report: Report | None, results: Results) -> None:
    network, tasks, constraints, options = job
    evaluator = evaluator_within(network, tasks.allowed)
    solve = functools.partial(
        solve_problem,
        formulation=options.formulation,
        solver=options.solver,
        time_limit=options.time_limit,
        top=options.top,
    )

    def record(row: int, problem: Problem, outcome: Outcome) -> None:
        for rank, states in enumerate(outcome.states):
            results.states[row, rank], results.log_value[row, rank] = states, log_values(problem, states)[-1]
        results.proven[row], results.log_rest[row] = outcome.proven, min(outcome.log_bound, results.log_rest[row])

    for row, cells in enumerate(tasks.cells):
        if report:
            report(row / len(tasks.cells), f"task {row + 1:,} of {len(tasks.cells):,}")
        evidence = np.where(cells == MAXIMIZE, np.nan, cells)[np.newaxis]
        results.log_evidence[row] = results.log_rest[row] = evaluator.log_values(evidence)[0]
        with Stopwatch() as stopwatch:
            if problem := prepare(network, cells, tasks.allowed):
                try:
                    record(row, problem, solve(problem, constraints, network.variables))
                except Stopped as stop:
                    record(row, problem, stop.outcome)
                    raise
                finally:
                    results.seconds[row] = stopwatch.seconds
