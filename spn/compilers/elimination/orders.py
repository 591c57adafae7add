"""Choosing the order of an elimination, and refusing a problem that is too wide for any."""

import math
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from padd.plumbing.ordering import MIN_FILL, Cost, Ordering, greedy_order
from spn.base.arrays import Bools, Longs
from spn.compilers.elimination.determined import with_determined
from spn.compilers.elimination.reduction import Reduced
from spn.model.flat import LimitError

MAX_CELLS = 2.0**28  # Of all buckets. Their messages take a gigabyte at most, and the way back down as much again.
FEW_CELLS = 2.0**20  # These take a millisecond or two, which is less than any other plan would.

_WIDEST = 100.0  # Bits of a bucket. Past it, the order no longer matters.
_CELLS_PER_TRY, _CELLS_PER_EDGE = 40_000, 250  # An order takes as long to find as so many cells do to compute.
_MOST_TRIES = 48
_MOST_EDGES = 1_000_000  # Over all tries, which keeps a refusal well under a second.
_WITHIN_REACH = 64.0  # Further tries seldom gain a larger factor.


class TooWideError(LimitError):
    """Eliminating a model's variables would take too much memory."""


class Course(NamedTuple):
    ordering: Ordering
    is_kept: Bools
    is_exact: bool  # Whether maximising the kept variables in this order gives their best value, or only a bound.


def costs(sizes: Longs) -> Iterator[Cost]:
    """Yield weighted min-fill, its two plainer forms, and then the first again with random weights."""
    yield MIN_FILL._replace(weight=sizes)
    if sizes.max() > 2:
        yield MIN_FILL._replace(weight=np.ceil(4 * np.log2(sizes + 0.1)))
        yield MIN_FILL
    random = np.random.default_rng(0)
    for turn in count():
        weight = np.round((sizes if turn % 2 else np.log2(sizes + 1.0)) * random.uniform(4, 8, len(sizes)))
        yield MIN_FILL._replace(weight=weight)


def order_by(problem: Reduced, cost: Cost, widest: float = _WIDEST) -> Ordering:
    return greedy_order(np.log2(problem.sizes), problem.factors.scope_start, problem.factors.scope, cost, widest)


def good_order(
    problem: Reduced, waits: Bools | bool = False, patience: float = math.inf, useful: float = MAX_CELLS
) -> Ordering:
    """Try orders for as long as that takes less time than the best of them would.

    `waits` and `patience` are as in `Cost`. The search ends early once an order of `useful` cells is out of reach.
    """
    best, edges = None, 0
    for tries, cost in enumerate(costs(problem.sizes), 1):
        widest = (
            _WIDEST
            if best is None and useful == MAX_CELLS
            else math.log2(best.cells if best else useful * _WITHIN_REACH)
        )
        found = order_by(problem, cost._replace(waits=waits, patience=patience), min(widest, _WIDEST))
        best, edges = found if best is None or found.cells < best.cells else best, edges + len(found.neighbours)
        if best.cells > useful * _WITHIN_REACH or tries == _MOST_TRIES or edges > _MOST_EDGES:
            break
        if 3 * (tries * _CELLS_PER_TRY + edges * _CELLS_PER_EDGE) > min(best.cells, useful):
            break
    assert best is not None
    return best


def exact_order(problem: Reduced, is_kept: Bools, may_keep_more: bool = False) -> Course:
    """Return an order that sums before it reaches a kept variable if that is about as cheap as any, and else any.

    If it `may_keep_more`, the variables that the kept ones determine are kept too, where that helps.
    """
    is_open = problem.sizes > 1
    if is_kept[is_open].all() or not is_kept[is_open].any():
        return Course(good_order(problem), is_kept, True)
    if (exact := good_order(problem, is_kept, useful=FEW_CELLS)).cells <= FEW_CELLS:
        return Course(exact, is_kept, True)
    free, wider = good_order(problem), with_determined(problem, is_kept) if may_keep_more else is_kept
    if wider[is_open].all():
        return Course(free, wider, True)
    # A cell of a circuit costs the search some tens of times what it costs to eliminate.
    best, affordable = Course(free, wider, False), min(max(64 * free.cells, FEW_CELLS), MAX_CELLS - 1)
    if free.cells > MAX_CELLS * _WITHIN_REACH:
        return best
    for kept in [wider] * bool((wider != is_kept).any()) + [is_kept]:
        is_worth_trying = affordable > FEW_CELLS or (kept is not is_kept)
        if is_worth_trying and (exact := good_order(problem, kept, useful=affordable)).cells <= affordable:
            best, affordable = Course(exact, kept, True), exact.cells
    return best


def width_of(ordering: Ordering) -> int:
    return int(np.diff(ordering.start).max(initial=0))


def too_wide(ordering: Ordering) -> TooWideError:
    is_whole = len(ordering.bits) == len(ordering.order)
    width, gigabytes = width_of(ordering), ordering.cells * 4 / 2**30
    over, memory = "" if is_whole else "over ", f"{gigabytes:,.1f}" if gigabytes < 1e6 else f"{gigabytes:.1e}"
    return TooWideError(
        f"the model is too wide for this question: the best order found has a width of {over}{width} variables, "
        f"and would take {over or 'about '}{memory} GB of memory; more evidence would narrow it"
    )
