"""A task whose maximised variables can all go last, so that elimination gives the exact best value of each choice.

A few answers come from elimination alone. A constraint that one of them breaks becomes more tables, and the
elimination starts again. The search takes over if those tables would cost too much, or for many answers.
"""

import math
from collections.abc import Generator, Iterator

import numpy as np

from padd.plumbing.ordering import Ordering
from spn.base.arrays import Longs
from spn.compilers.elimination.eliminating import eliminate_kept, without_summed
from spn.compilers.elimination.messages import Messages
from spn.compilers.elimination.orders import MAX_CELLS, good_order
from spn.compilers.elimination.reduction import Reduced
from spn.constraints.factors import ConstraintTables
from spn.map.graphical.question import Question
from spn.map.graphical.runners_up import from_the_best
from spn.map.graphical.shortlist import by_shortlist

_FEW_ANSWERS, _VARIABLES_PER_ANSWER = 25, 50  # The search gives more answers sooner, unless the model is long.
_QUICK_CELLS = 2.0**22  # For all the answers: some milliseconds, which spare a first run from compiling the search.
_CELLS_PER_PASS = 2**15  # What a pass costs in Python, however small its tables.
_GROWTH = 16  # A cell of a circuit costs the search more than this many cost elimination.
_MANY_BROKEN = 16  # The search bounds one row well, and many badly. So each that binds, up to these, buys more cells.
_MOST_ROUNDS = 32


def by_exact_order(question: Question, problem: Reduced, ordering: Ordering) -> Iterator[float]:
    """Offer answers, and yield ever lower bounds on the rest."""
    order, is_kept, top = ordering.order, question.is_kept, question.job.options.top
    messages = eliminate_kept(problem, order, is_kept)
    if messages.log_total == -math.inf:
        yield -math.inf
        return
    if (top > 1 or question.job.constraints.restrict) and not messages.in_logs and (problem.sizes[~is_kept] > 1).any():
        problem = without_summed(problem, messages, is_kept)  # So that no later pass sums again.
        messages = eliminate_kept(problem, order, is_kept)
    if _are_few(top, problem, messages) and (yield from _by_tables(question, problem, order, messages)):
        yield -math.inf
    else:
        yield problem.log_scale + messages.log_total
        yield from by_shortlist(question, problem, order, messages)


def bound_by_exact_order(question: Question, problem: Reduced, ordering: Ordering, bound: float = math.inf) -> float:
    """Offer the answers in a part of the task that can rank, and lower a bound on the rest of that part."""
    for lower in by_exact_order(question, problem, ordering):
        if (bound := min(bound, lower)) <= question.to_beat or question.is_late():
            break
    return bound


def _are_few(top: int, problem: Reduced, messages: Messages) -> bool:
    """Whether a pass for each answer costs less than a circuit, whose leaves take the square of a variable's states."""
    leaves = float(problem.sizes @ problem.sizes)
    is_long = top * _VARIABLES_PER_ANSWER <= np.count_nonzero(problem.sizes > 1)
    is_cheap = top * (messages.buckets.work + _CELLS_PER_PASS) <= max(_QUICK_CELLS, leaves)
    return bool(top <= _FEW_ANSWERS or is_long or is_cheap)


def _by_tables(question: Question, problem: Reduced, order: Longs, messages: Messages) -> Generator[float, None, bool]:
    """Offer answers from the best down, and yield bounds on the rest. Return whether none is left."""
    is_kept, tables, added = question.is_kept, None, 0
    affordable = max(_QUICK_CELLS, _GROWTH * messages.buckets.work) / question.job.options.top
    for _ in range(_MOST_ROUNDS):
        for states, log_value, log_bound in from_the_best(problem, order, is_kept, messages):
            if not (broken := question.broken_by(states := states[: len(question.is_kept)])):
                question.offer(states, log_value)
            yield log_bound
            if broken:
                break
        else:
            return True
        tables = tables or ConstraintTables(problem, question.model.slot_owner, messages.buckets)
        added += len(broken)
        most_cells = min(affordable * min(added, _MANY_BROKEN), MAX_CELLS / 4) * (question.seconds_left > 0)
        if (wider := tables.add(broken, most_cells / _GROWTH)) is None or wider.log_scale == -math.inf:
            return wider is not None
        problem, is_kept = wider, np.append(is_kept, np.ones(len(wider.sizes) - len(is_kept), np.bool_))
        if (ordering := good_order(problem, is_kept, useful=most_cells)).cells > most_cells:
            return False
        messages = eliminate_kept(problem, order := ordering.order, is_kept)
    return False
