"""Giving the search a circuit of only those choices that come close to the best.

Lagrange multipliers first move that best to where the linear constraints hold.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from spn.base.arrays import Floats, Longs, spans
from spn.base.precision import LOG_STEP
from spn.compilers.elimination.compiling import network_of, through_tables
from spn.compilers.elimination.eliminating import eliminate_weighted
from spn.compilers.elimination.messages import Messages, best_states, send_down
from spn.compilers.elimination.reduction import Reduced
from spn.compilers.elimination.through_tables import trace_tables
from spn.compilers.elimination.trace import reachable
from spn.constraints.forms import Row
from spn.map.graphical.question import Question
from spn.model.flat import DEFAULT_LIMIT

_WHOLE_CIRCUIT_CELLS = 2**15  # The search takes the whole circuit of so many as quickly as a part of it.
_FIRST_SLACK, _SLACK_GROWTH = 0.125, 2.5  # In nats, below the best.
_MOST_TILT = 100.0  # Nats that the multipliers may give one state.
_PASSES_PER_ROW, _MOST_PASSES = 16, 48  # Of elimination, in the search for multipliers.


def by_shortlist(question: Question, problem: Reduced, order: Longs, messages: Messages) -> Iterator[float]:
    """Offer answers, and yield bounds on the rest. The `messages` are those of an exact order."""
    if messages.buckets.work <= _WHOLE_CIRCUIT_CELLS:
        yield question.search(network_of(question.model, problem, through_tables(messages, question.is_kept)))
        return
    tilt, log_offset = np.zeros(len(problem.states)), 0.0
    if question.job.constraints.rows:
        messages, tilt, log_offset = _tilted(question, problem, order, messages)
    yield (log_best := problem.log_scale + messages.log_total - log_offset)
    shares, slack = send_down(messages, by_max=True).by_cell, _FIRST_SLACK
    while True:
        least_share = math.exp(-slack) * (1 - 1e-6) if slack < LOG_STEP else 0.0
        trace = reachable(trace_tables(messages, shares, question.is_kept, DEFAULT_LIMIT, least_share))
        inside = question.search(network_of(question.model, problem, trace, -tilt))
        yield max(inside, log_best - slack if least_share else -math.inf)
        if not least_share or question.seconds_left <= 0 or log_best - slack <= question.to_beat:
            return
        is_full = np.count_nonzero(shares > least_share) > np.count_nonzero(shares) / 2
        slack = min(math.inf if is_full else slack * _SLACK_GROWTH, log_best - question.to_beat + 1e-6)


def _tilted(question: Question, problem: Reduced, order: Longs, plain: Messages) -> tuple[Messages, Floats, float]:
    """Multiply each state by `exp(tilt)`, so that the best assignment comes close to meeting the linear rows.

    Return the messages; the tilt, by the problem's slots; and a log offset. No assignment that meets the rows has
    a log value above its tilted one less the offset.
    """
    model, rows = question.model, question.job.constraints.rows
    variables = np.flatnonzero(question.is_kept & (problem.sizes > 1))
    places = spans(model.slot_start[variables], problem.sizes[variables])
    slots = model.slot_start[model.slot_owner[places]] + problem.states[places]
    fixed = (model.slot_start[:-1] + problem.states[model.slot_start[:-1]])[problem.sizes == 1]
    by_slot, multipliers, messages, passes = np.zeros(len(problem.states)), [0.0] * len(rows), plain, 0

    def added(row: Row, multiplier: float) -> Floats:
        return by_slot + np.bincount(row.slots, multiplier * row.coefficients, len(by_slot))

    def solve(tilt: Floats) -> Messages:
        nonlocal passes
        passes += 1
        return eliminate_weighted(problem, order, question.is_kept, np.exp(tilt[slots]))

    def chosen(found: Messages) -> Longs:
        return model.slot_start[:-1] + problem.original(best_states(found))

    def total(row: Row, taken: Longs) -> float:
        return float(row.coefficients[taken[model.slot_owner[row.slots]] == row.slots].sum())

    def point_at(row: Row, multiplier: float) -> tuple[float, float]:
        """Return the row's total at the best assignment, and the log value there without the row's tilt."""
        found = solve(tilt := added(row, multiplier))
        reached = total(row, chosen(found))
        return reached, found.log_total + float(tilt[fixed].sum()) - multiplier * reached

    taken = chosen(messages)
    for number, row in enumerate(rows):
        is_broken = len(row.slots) and not row.lower <= total(row, taken) <= row.upper
        if is_broken and passes < _MOST_PASSES and question.check_in():
            most = (_MOST_TILT - np.abs(by_slot).max()) / np.abs(row.coefficients).max()
            start = total(row, taken), messages.log_total + float(by_slot[fixed].sum())
            multipliers[number] = _best_multiplier(partial(point_at, row), start, row, most)
            if multipliers[number]:
                by_slot = added(row, multipliers[number])
                taken = chosen(messages := solve(by_slot))
    tilt = np.zeros(len(by_slot))
    tilt[places] = by_slot[slots]
    least = sum(min(m * row.lower, m * row.upper) for m, row in zip(multipliers, rows, strict=True))
    return messages, tilt, least - float(by_slot[fixed].sum())


def _best_multiplier(
    point_at: Callable[[float], tuple[float, float]], start: tuple[float, float], row: Row, most: float
) -> float:
    """Each assignment's tilted log value is a line in the multiplier. Find the lowest point of the highest line."""
    if most <= 0:
        return 0.0
    sign, wanted = (1, row.lower) if start[0] < row.lower else (-1, row.upper)
    short, past, multiplier = start, None, sign * most / 256
    for _ in range(_PASSES_PER_ROW):
        if past:
            multiplier = (short[1] - past[1]) / (past[0] - short[0])  # Where their two lines cross.
        total, _ = found = point_at(multiplier)
        if total == wanted or (past and total in (short[0], past[0])):
            break
        if sign * total > sign * wanted:
            past = found
        elif past or abs(multiplier) < most / 2:
            short, multiplier = found, 4 * multiplier
        else:
            return 0.0  # The row is out of reach, or nearly.
    return float(np.clip(multiplier, -most, most))
