"""Conditioning a task for a formulation, and the extra work that puts its optimum near the scale of its program."""

import math

import numpy as np

from spn.base.arrays import Floats, Longs
from spn.map.check import evaluator_within
from spn.map.job import Job, Options
from spn.map.programs.formulations import Posed
from spn.map.programs.formulations.translation import Indicators
from spn.map.programs.prepare import prepare
from spn.map.programs.restating import with_multipliers
from spn.map.results import empty_results
from spn.map.search.depth_first import LINEAR
from spn.map.search.runner import by_search
from spn.model.evidence import MAXIMIZE

_NO_GAP = 1e-8
# A solver needs no help with so small a problem within so small a gap, and the search need not be compiled for it.
_FEW_EDGES, _SMALL_GAP = 100, 2.0
_SEARCH_SECONDS = 0.2  # Little beside a solver's time, and enough for the best answer on most tasks.


def pose(job: Job, cap_seconds: float = 0.0) -> Posed | None:
    """Condition a job of one task. None means that the evidence is impossible."""
    problem = prepare(job.network, job.tasks.cells[0], job.tasks.allowed, cap_seconds)
    return None if problem is None else Posed(problem, job.constraints, indicators_of(job))


def indicators_of(job: Job) -> Indicators:
    return Indicators(job.network.variables, job.tasks.cells[0] == MAXIMIZE)


def log_evidence(job: Job) -> Floats:
    """Return the log of each task's value with its maximised variables summed out, which bounds its answers."""
    cells, allowed = job.tasks
    return evaluator_within(job.network, allowed).log_values(np.where(cells == MAXIMIZE, np.nan, cells))


def well_scaled(job: Job, plain: Posed, seconds: float = math.inf, is_start: bool = True) -> tuple[Posed, Longs]:
    """Return the task with tighter bounds, for a formulation that is scaled by them, and a better guess.

    It may have more variables, after the task's own. At each answer, its value is the same. Unless the guess
    `is_start` for a solver, it only sets the objective's unit, and any within a small gap will do.
    """
    gap = plain.problem.log_upper[-1] - plain.log_value(plain.problem.guess)
    if gap < (_SMALL_GAP if len(plain.problem.log_weight) < _FEW_EDGES else _NO_GAP) or seconds <= 0:
        return plain, plain.problem.guess
    restated, log_offset = with_multipliers(job, plain.problem) or (job, 0.0)
    if posed := pose(restated, cap_seconds=seconds / 4):
        posed.problem.log_weight[-1] += log_offset
        posed.problem.log_upper[-1] += log_offset
    posed = posed or plain  # The multipliers can make every value underflow.
    guess = max(plain.problem.guess, posed.problem.guess[: len(plain.problem.guess)], key=plain.log_value)
    if posed.problem.log_upper[-1] - plain.log_value(guess) < (_NO_GAP if is_start else _SMALL_GAP):
        return posed, guess
    results = empty_results(1, 1, len(job.network.variables))
    by_search(LINEAR, job._replace(options=Options(time_limit=min(seconds / 4, _SEARCH_SECONDS))), None, results)
    found = [results.states[0, 0].astype(np.int64)] if results.log_value[0, 0] > -math.inf else []
    return posed, max([*found, guess], key=plain.log_value)
