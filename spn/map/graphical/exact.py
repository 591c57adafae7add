"""A task whose maximised variables can all go last, so that elimination gives the exact best value of each choice.

Without constraints, one pass answers it. With them, or for many answers, the search needs a circuit, but only
of the choices that come close to the best. Lagrange multipliers first move that best to where the constraints hold.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from padd.plumbing.ordering import Ordering
from spn.base.arrays import Floats, Longs, spans
from spn.compilers.elimination.compiling import eliminate_kept, eliminate_weighted, network_of, through_tables
from spn.compilers.elimination.messages import Messages, choose_states, send_down
from spn.compilers.elimination.reduction import Reduced
from spn.compilers.elimination.through_tables import trace_tables
from spn.compilers.elimination.trace import LOG_STEP, reachable
from spn.constraints.forms import Row
from spn.map.graphical.question import Question
from spn.map.graphical.runners_up import by_splitting
from spn.model.flat import DEFAULT_LIMIT

_SMALL_CELLS = 2**15  # The search takes the whole circuit of so many as quickly as a part of it.
_FEW_ANSWERS, _VARIABLES_PER_ANSWER = 10, 50  # The search gives more answers sooner, unless the model is long.
_TINY_CELLS, _FIRST_RANKED = 2**9, 16  # Often one meets the constraints, which spares compiling the search.
_FIRST_SLACK, _SLACK_GROWTH = 0.125, 2.5  # In nats, below the best.
_MOST_TILT = 100.0  # Nats that the multipliers may give one state.
_PASSES_PER_ROW, _MOST_PASSES = 16, 48  # Of elimination, in the search for multipliers.


def best_states(problem: Reduced, messages: Messages) -> Longs:
    return problem.original(choose_states(messages, np.full((1, len(problem.sizes)), -1.0))[0])


def by_exact_order(question: Question, problem: Reduced, ordering: Ordering) -> Iterator[float]:
    """Offer answers, and yield ever lower bounds on the rest."""
    messages = eliminate_kept(problem, ordering.order, question.is_kept)
    log_best = problem.log_scale + messages.log_total
    if question.is_plain and log_best > -math.inf:
        question.offer(best_states(problem, messages), log_best)
    yield log_best
    if question.is_plain or log_best == -math.inf:
        return
    few = max(_FEW_ANSWERS, int(np.sum(problem.sizes > 1)) // _VARIABLES_PER_ANSWER)
    if question.job.options.top <= few and not question.job.constraints.restrict:
        yield from by_splitting(question, problem, ordering.order, messages)
        return
    if ordering.cells <= _TINY_CELLS and question.job.options.top <= _FEW_ANSWERS:
        yield from islice(by_splitting(question, problem, ordering.order, messages), _FIRST_RANKED)
    if ordering.cells <= _SMALL_CELLS:
        yield question.search(network_of(question.model, problem, through_tables(messages, question.is_kept)))
        return
    tilt, log_offset = np.zeros(len(problem.states)), 0.0
    if question.job.constraints.rows:
        messages, tilt, log_offset = _tilted(question, problem, ordering, messages)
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


def bound_by_exact_order(question: Question, problem: Reduced, ordering: Ordering, bound: float = math.inf) -> float:
    """Offer the answers in a part of the task that can rank, and lower a bound on the rest of that part."""
    for lower in by_exact_order(question, problem, ordering):
        if (bound := min(bound, lower)) <= question.to_beat:
            break
    return bound


def _tilted(
    question: Question, problem: Reduced, ordering: Ordering, plain: Messages
) -> tuple[Messages, Floats, float]:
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
        return eliminate_weighted(problem, ordering.order, question.is_kept, np.exp(tilt[slots]))

    def point(found: Messages, row: Row, tilt: Floats, multiplier: float) -> tuple[float, float]:
        """Return the row's total at the best assignment, and the log value there without the row's tilt."""
        chosen = (model.slot_start[:-1] + best_states(problem, found))[model.slot_owner[row.slots]]
        total = float(row.coefficients[chosen == row.slots].sum())
        return total, found.log_total + float(tilt[fixed].sum()) - multiplier * total

    def point_at(row: Row, multiplier: float) -> tuple[float, float]:
        return point(solve(tilt := added(row, multiplier)), row, tilt, multiplier)

    for number, row in enumerate(rows):
        if passes < _MOST_PASSES and len(row.slots) and question.check_in():
            most = (_MOST_TILT - np.abs(by_slot).max()) / np.abs(row.coefficients).max()
            start = point(messages, row, by_slot, 0.0)
            multipliers[number] = _best_multiplier(partial(point_at, row), start, row, most)
            if multipliers[number]:
                by_slot = added(row, multipliers[number])
                messages = solve(by_slot)
    tilt = np.zeros(len(by_slot))
    tilt[places] = by_slot[slots]
    least = sum(min(m * row.lower, m * row.upper) for m, row in zip(multipliers, rows, strict=True))
    return messages, tilt, least - float(by_slot[fixed].sum())


def _best_multiplier(
    point_at: Callable[[float], tuple[float, float]], start: tuple[float, float], row: Row, most: float
) -> float:
    """Each assignment's tilted log value is a line in the multiplier. Find the lowest point of the highest line."""
    if row.lower <= start[0] <= row.upper or most <= 0:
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
