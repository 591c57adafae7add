"""Assignments drawn from a diagram, at random or the best first."""

import heapq
import itertools
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from padd.core.nodes import LEAF
from padd.core.states import State
from padd.diagram import Diagram, in_fixed_order, manager_of, walk
from padd.expression import Number
from padd.operations import without_spare_codes
from padd.plumbing.records import Floats, Records
from padd.structure.layers import Axis, axis_of
from padd.structure.queries import covering, leaves, support


def _checked_axes(f: Diagram, count: int, names: str | Iterable[str], purpose: str) -> list[Axis]:
    if operator.index(count) < 0:
        raise ValueError(f"the number of assignments cannot be {count}")
    with f._manager._store.lock:
        f._manager._need_numeric(f._node, purpose)
    axes = [axis_of(f._manager._store.names, name) for name in covering(support(f), names)]
    return sorted(axes, key=lambda axis: axis.level)


def _from_leaves_up(rows: Records, at_leaves: Any, combine: Callable[[Any, Any], Any]) -> Floats:
    """Return a number for each row, combining those of its children, a level at a time."""
    values, order = np.empty(len(rows)), np.argsort(-rows["level"], kind="stable")
    values[rows["level"] >= LEAF] = at_leaves
    order = order[len(at_leaves) :]
    for members in np.split(order, np.flatnonzero(np.diff(rows["level"][order])) + 1):
        values[members] = combine(values[rows["low"][members]], values[rows["high"][members]])
    return values


def _log(weight: Any) -> float:
    if not 0 <= weight < math.inf:
        raise ValueError(f"sampling needs leaves that are finite and not negative, not {weight}")
    numerator, denominator = weight.as_integer_ratio()  # A fraction may be beyond the range of floats.
    return math.log(numerator) - math.log(denominator) if weight else -math.inf


@in_fixed_order
def sample(
    f: Diagram, count: int, seed: Any = None, *, names: str | Iterable[str] | None = None
) -> list[dict[str, State]]:
    """Return `count` independent assignments to `names`, by default all the variables, in proportion to `f`.

    `seed` is whatever `numpy.random.default_rng` takes.
    """
    manager, rng = manager_of(f), np.random.default_rng(seed)
    axes = _checked_axes(f, count, manager.order if names is None else names, "sampling")
    chosen = [axis.name for axis in axes]
    weights = manager._diagram(lambda: without_spare_codes(manager._store, f._node, chosen))
    if weights == 0:
        raise ValueError("the diagram is 0 everywhere, so there is nothing to draw")
    # A row has the log of its mean, and not of its sum, so that variables which a path skips need no care.
    rows = walk(weights)
    means = _from_leaves_up(
        rows, list(map(_log, leaves(weights))), lambda low, high: np.logaddexp(low, high) - math.log(2)
    )
    at, columns = np.full(count, len(rows) - 1), []
    for _, first, states in axes:
        codes = np.zeros(count, np.int64)
        for level in range(first, first + states.width):
            low, high = (np.where(rows["level"][at] == level, rows[side][at], at) for side in ("low", "high"))
            is_one = rng.random(count) < np.exp(means[high] - np.logaddexp(means[low], means[high]))
            at, codes = np.where(is_one, high, low), 2 * codes + is_one
        columns.append(list(map(states.values.__getitem__, codes.tolist())))
    return [dict(zip(chosen, row, strict=True)) for row in (zip(*columns, strict=True) if axes else [()] * count)]


@in_fixed_order
def best(f: Diagram, count: int, *, names: str | Iterable[str] | None = None) -> list[tuple[dict[str, State], Number]]:
    """Return the `count` assignments at which a numeric diagram is largest, with their values, the largest first.

    They are assignments to `names`, by default the support. If there are fewer, all are returned.
    """
    axes = _checked_axes(f, count, support(f) if names is None else names, "ranking assignments")
    values, ranks = np.unique(np.array(leaves(f)), return_inverse=True)
    rows, found = walk(f), list[tuple[dict[str, State], Number]]()
    loss = _from_leaves_up(rows, -ranks, np.minimum).astype(np.int64).data
    # A partial assignment is a chain of pairs. The deepest of the best comes first, so each answer takes one descent.
    serial = itertools.count()
    heap: list[tuple[int, int, int, int, Any]] = [(loss[-1], 0, next(serial), len(rows) - 1, None)]
    while heap and len(found) < count:
        least, height, _, row, chain = heapq.heappop(heap)
        if -height < len(axes):
            for state, child in axes[-height].branches(rows, row):
                heapq.heappush(heap, (loss[child], height - 1, next(serial), child, (state, chain)))
            continue
        states = []
        while chain:
            state, chain = chain
            states.append(state)
        found.append((dict(zip([axis.name for axis in axes], reversed(states), strict=True)), values.item(-least)))
    return found
