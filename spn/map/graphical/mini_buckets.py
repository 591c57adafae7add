"""A task that is too wide to eliminate. Fixing maximised variables narrows it, and mini-buckets bound each branch.

This is best-first branch and bound (Dechter and Rish, 2003, give the bound). A branch that has become narrow
enough is solved exactly.
"""

import heapq
import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from padd.plumbing.ordering import Ordering
from spn.base.arrays import Bools, Longs
from spn.compilers.elimination.eliminating import eliminate_kept
from spn.compilers.elimination.messages import best_states
from spn.compilers.elimination.orders import FEW_CELLS, MAX_CELLS, costs, good_order, order_by, too_wide
from spn.compilers.elimination.reduction import Reduced, reduce_model
from spn.map.graphical.exact import bound_by_exact_order
from spn.map.graphical.guessing import improvements
from spn.map.graphical.question import TIE, Question

_MINI_BUCKET_CELLS, _BOUND_CELLS = 2.0**15, 2.0**26  # Of one, and of all that a bound takes.
_LEAF_OVER_ANSWER = 4  # A branch is solved outright once that costs no more than this many answers do to evaluate.
_MOST_KNOWN = 64  # Orders.
_REST_GROWTH = 1.08  # Guesses take turns with branching, ever more seldom while they gain nothing.


def by_conditioning(question: Question) -> Iterator[float]:
    """Offer answers, and yield bounds on the rest.

    Raises:
        TooWideError: even with every maximised variable fixed, the others are too wide to sum out.
    """
    model, is_kept, numbers = question.model, question.is_kept, count(1)
    waiting, closed, narrow = [(-math.inf, 0, question.allowed)], -math.inf, 4 * FEW_CELLS
    steps: Iterator[None] | None = None
    rest, until_guess, most_cells = 1.0, 0.0, min(_MINI_BUCKET_CELLS, _BOUND_CELLS / len(is_kept))
    known: dict[bytes, Ordering] = {}  # Branches that fix the same variables mostly have the same shape.
    while waiting:
        negated, _, allowed = heapq.heappop(waiting)
        problem, bound = reduce_model(model, allowed, is_kept), -negated
        if problem.log_scale > -math.inf:
            if (shape := b"".join(map(np.ndarray.tobytes, (problem.sizes, *problem.factors[:2])))) not in known:
                if len(known) > _MOST_KNOWN:
                    known.clear()
                known[shape] = good_order(problem, is_kept, useful=narrow if steps else MAX_CELLS)
            ordering = known[shape]
            if ordering.cells <= narrow or not is_kept[problem.sizes > 1].any():
                if ordering.cells > MAX_CELLS:
                    raise too_wide(ordering)
                closed = max(closed, bound_by_exact_order(question, problem, ordering, bound))
            else:
                if steps and len(ordering.bits) < len(ordering.order):
                    ordering = known[shape] = order_by(problem, next(costs(problem.sizes))._replace(waits=is_kept))
                messages = eliminate_kept(problem, ordering.order, is_kept, most_cells)
                bound = min(bound, problem.log_scale + messages.log_total)
                states = problem.original(best_states(messages))
                if (before := question.to_beat) < bound and (until_guess := until_guess - 1) <= 0:
                    narrow = min(max(narrow, _LEAF_OVER_ANSWER * question.try_guess(states)), MAX_CELLS)
                    next(steps := steps or improvements(question, problem, states), None)
                    rest = 1.0 if question.to_beat > before + TIE else rest * _REST_GROWTH
                    until_guess += rest
                if bound > question.to_beat:
                    for branch in _branches(question, problem, ordering, allowed, states):
                        heapq.heappush(waiting, (-bound, -next(numbers), branch))
                else:
                    closed = max(closed, bound)
        yield max(closed, -waiting[0][0] if waiting else -math.inf)


def _branches(question: Question, problem: Reduced, ordering: Ordering, allowed: Bools, states: Longs) -> list[Bools]:
    """Split on the maximised variable that is in the most wide buckets: its other states, and the suggested one."""
    excess = np.repeat(np.maximum(ordering.bits - math.log2(_MINI_BUCKET_CELLS), 0.01), np.diff(ordering.start))
    weight = np.bincount(ordering.neighbours, excess, len(states)) + 1.0
    weight[ordering.order[len(ordering.bits) :]] += np.bincount(problem.factors.scope, minlength=len(states))[
        ordering.order[len(ordering.bits) :]
    ]
    variable = int((weight * (question.is_kept & (problem.sizes > 1))).argmax())
    is_own, is_suggested = question.model.slot_owner == variable, question.model.slot_state == states[variable]
    return [allowed & ~(is_own & is_suggested), allowed & ~(is_own & ~is_suggested)]
