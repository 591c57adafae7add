"""Assignments drawn at random, in proportion to a diagram."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from padd.choosing.ranking import checked_axes, checked_count, cost_of
from padd.core.nodes import LEAF
from padd.core.states import State
from padd.diagram import Diagram, in_fixed_order, manager_of, walk
from padd.operations import without_spare_codes
from padd.structure.layers import levels_up
from padd.structure.queries import leaves


@in_fixed_order
def sample(
    f: Diagram, count: int, seed: Any = None, *, names: str | Iterable[str] | None = None
) -> list[dict[str, State]]:
    """Return `count` independent assignments to `names`, by default all the variables, in proportion to `f`.

    `seed` is whatever `numpy.random.default_rng` takes.
    """
    manager, count, rng = manager_of(f), checked_count(count), np.random.default_rng(seed)
    axes = checked_axes(f, manager.order if names is None else names, "sampling")
    chosen = [axis.name for axis in axes]
    weights = manager._diagram(lambda: without_spare_codes(manager._store, f._node, chosen))
    if weights == 0:
        raise ValueError("the diagram is 0 everywhere, so there is nothing to draw")
    # A row has the log of its mean, and not of its sum, so that variables which a path skips need no care.
    rows = walk(weights)
    means = np.empty(len(rows))
    means[rows["level"] >= LEAF] = [-cost_of(leaf) for leaf in leaves(weights)]
    for _, members in levels_up(rows):
        means[members] = np.logaddexp(means[rows["low"][members]], means[rows["high"][members]]) - math.log(2)
    at, columns = np.full(count, len(rows) - 1), []
    for _, first, states in axes:
        codes = np.zeros(count, np.int64)
        for level in range(first, first + states.width):
            low, high = (np.where(rows["level"][at] == level, rows[side][at], at) for side in ("low", "high"))
            is_one = rng.random(count) < np.exp(means[high] - np.logaddexp(means[low], means[high]))
            at, codes = np.where(is_one, high, low), 2 * codes + is_one
        columns.append(list(map(states.values.__getitem__, codes.tolist())))
    return [dict(zip(chosen, row, strict=True)) for row in (zip(*columns, strict=True) if axes else [()] * count)]
