"""Answering tasks through the MILP translation."""

import math

import numpy as np

from spn.base.progress import Report
from spn.base.stopwatch import Stopwatch
from spn.map.check import evaluator_within
from spn.map.job import Job
from spn.map.programs.formulations import check_options
from spn.map.programs.posing import Posed, pose
from spn.map.programs.problem import Outcome
from spn.map.programs.solving import Stopped, solve_task
from spn.map.results import Results
from spn.model.evidence import MAXIMIZE


def by_milp(job: Job, report: Report | None, results: Results) -> None:
    check_options(job.options.formulation, solver=job.options.solver)
    evaluator, rows = evaluator_within(job.network, job.tasks.allowed), len(job.tasks.cells)
    for row, cells in enumerate(job.tasks.cells):
        if report:
            report(row / rows, f"task {row + 1:,} of {rows:,}")
        evidence = np.where(cells == MAXIMIZE, np.nan, cells)[np.newaxis]
        results.log_evidence[row] = results.log_rest[row] = evaluator.log_values(evidence)[0]
        _answer(job.part(slice(row, row + 1)), results, row)


def _answer(job: Job, results: Results, row: int) -> None:
    time_limit = math.inf if job.options.time_limit is None else job.options.time_limit
    with Stopwatch() as stopwatch:
        if plain := pose(job):
            try:
                _record(plain, solve_task(job, plain, lambda: time_limit - stopwatch.seconds), results, row)
            except Stopped as stop:
                _record(plain, stop.outcome, results, row)
                raise
            finally:
                results.seconds[row] = stopwatch.seconds


def _record(plain: Posed, outcome: Outcome, results: Results, row: int) -> None:
    for rank, states in enumerate(outcome.states):
        results.states[row, rank], results.log_value[row, rank] = states, plain.log_value(states)
    results.proven[row], results.log_rest[row] = outcome.proven, min(outcome.log_bound, results.log_rest[row])
    results.formulation[row] = outcome.formulation
