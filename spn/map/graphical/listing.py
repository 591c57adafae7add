"""Listing the assignments that the linear constraints leave, whatever the model's width.

"At most two faults" among a hundred leaves 5,051, and trying each is quicker than any elimination of a wide model.
"""

from collections.abc import Generator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Floats, Longs
from spn.compilers.elimination.orders import FEW_CELLS, MAX_CELLS, good_order
from spn.compilers.elimination.reduction import Reduced
from spn.map.graphical.question import Question

_MOST_ROWS = 8  # The longest cut the list short. The other constraints only reject what is on it.
_MOST_STATES = 2**27  # In the list: up to half a gigabyte while it is made.
_MOST_WORK = 2.0**32  # In cells of elimination, as are the next two: some seconds.
_PER_LOOK_UP, _PER_ELIMINATION = 4, 2**18

States = NDArray[np.unsignedinteger]  # The problem's, by asked variable and assignment.


def by_listing(question: Question, problem: Reduced, cells: float) -> Generator[float, None, bool]:
    """Try every assignment, if that costs less than eliminating `cells`. Yield bounds, and return whether it did."""
    if cells <= FEW_CELLS or not question.job.constraints.rows:
        return False
    variables, others = _asked(question, problem), np.where(question.is_asked, 1, problem.sizes)
    if has_sums := (others > 1).any():
        if (each := _PER_ELIMINATION + good_order(problem._replace(sizes=others)).cells) > MAX_CELLS:
            return False
    else:
        each = _PER_LOOK_UP * (len(problem.factors.scope) + len(variables) + 1)
    listed = _listed(question, problem, min(min(cells, _MOST_WORK) / each, _MOST_STATES / max(len(variables), 1)))
    if listed is None:
        return False
    if has_sums:  # Until the last has been tried, the only bound is that no term passes the tables' peaks.
        peaks = np.maximum.reduceat(problem.factors.table, problem.factors.table_start[:-1])
        log_bound = problem.log_scale + np.log(peaks).sum() + np.log(others).sum()
        log_values = np.full(listed.shape[1], min(log_bound, 0.0) if question.model.is_bayesian else log_bound)
    else:
        log_values = _looked_up(problem, variables, listed)
    for at in np.argsort(-log_values, kind="stable").tolist():
        yield log_values[at]
        states = _whole(problem, variables, listed[:, at])
        if has_sums:
            question.try_guess(states)
        elif not question.broken_by(states):
            question.offer(states, log_values[at])
    return True


def mended(question: Question, problem: Reduced, guess: Longs) -> Longs:
    """Return a guess with each variable in turn changed, if the linear rows could not hold otherwise."""
    if not question.broken_by(guess) or not question.job.constraints.rows:
        return guess
    listed = _listed(question, problem, 1, guess)
    return _whole(problem, _asked(question, problem), listed[:, 0]) if listed is not None and listed.size else guess


def _asked(question: Question, problem: Reduced) -> Longs:
    return np.flatnonzero(question.is_asked & (problem.sizes > 1))


def _whole(problem: Reduced, variables: Longs, states: States) -> Longs:
    chosen = np.zeros(len(problem.sizes), np.int64)
    chosen[variables] = states
    return problem.original(chosen)


def _listed(question: Question, problem: Reduced, most: float, guess: Longs | None = None) -> States | None:
    """Extend the assignments by one variable after another. Past `most`, give up, or keep one that follows `guess`."""
    model, variables = question.model, _asked(question, problem)
    rows = sorted(question.job.constraints.rows, key=lambda row: -len(row.slots))[:_MOST_ROWS]
    added, (lower, upper) = np.zeros((len(problem.states), len(rows)), np.int64), np.array([r[2:] for r in rows]).T
    for column, row in enumerate(rows):
        added[row.slots, column] = row.coefficients
    firsts = model.slot_start[:-1]
    states = [problem.states[firsts[v] : firsts[v] + problem.sizes[v]] for v in variables.tolist()]
    choices = [added[first + own] for first, own in zip(firsts[variables].tolist(), states, strict=True)]
    least, highest = sum(own.min(axis=0) for own in choices), sum(own.max(axis=0) for own in choices)
    totals, steps = added[(firsts + problem.states[firsts])[problem.sizes == 1]].sum(axis=0, keepdims=True), []
    for variable, own, choice in zip(variables, states, choices, strict=True):
        least, highest = least - choice.min(axis=0), highest - choice.max(axis=0)
        if guess is None and (len(totals) * len(own) > 8 * most or question.seconds_left <= 0):
            return None
        reached = (totals[:, np.newaxis] + choice).reshape(-1, len(rows))
        kept = np.flatnonzero(((reached + least <= upper) & (reached + highest >= lower)).all(axis=1))
        if len(kept) > most:
            if guess is None:
                return None
            kept = kept[[np.argmax(own[kept] == guess[variable])]]
        totals = reached[kept]
        steps.append(kept.astype(np.uint32))
    listed = np.empty((len(variables), len(totals)), np.min_scalar_type(int(problem.sizes.max())))
    before = np.arange(len(totals))
    for place in reversed(range(len(variables))):
        before, listed[place] = np.divmod(steps.pop()[before], np.uint32(len(states[place])))
    return listed


def _looked_up(problem: Reduced, variables: Longs, listed: States) -> Floats:
    """Return each assignment's log value. The final check has a look-up of its own, on the whole model."""
    (scope_start, scope, table_start, table), log_values = problem.factors, np.full(listed.shape[1], problem.log_scale)
    members, sizes = np.searchsorted(variables, scope).tolist(), problem.sizes[scope].tolist()
    with np.errstate(divide="ignore"):
        logs = np.log(table)
    for start, (first, end) in zip(table_start.tolist(), pairwise(scope_start.tolist()), strict=False):
        places = np.zeros(len(log_values), np.int32)
        for at in range(first, end):
            places *= sizes[at]
            places += listed[members[at]]
        log_values += logs[start:][places]
    return log_values
