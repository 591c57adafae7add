"""Questions about a diagram's structure."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from padd.core.names import listed
from padd.core.nodes import FRACTION, LEAF, ZERO, last_parents
from padd.core.states import BIT, State
from padd.diagram import Diagram, in_fixed_order, manager_of, walk
from padd.expression import Leaf
from padd.operations import without_spare_codes
from padd.structure.layers import tested_names, walk_with_axes


def size(f: Diagram) -> int:
    """Return the number of inner nodes and leaves."""
    return len(walk(f))


def leaves(f: Diagram) -> list[Leaf]:
    """Return the distinct leaves, in the order in which `paths` first reaches them."""
    store = manager_of(f)._store
    with store.lock:
        rows = walk(f)
        return store.codec.decode_all(rows["node"][rows["level"] >= LEAF])


def support(f: Diagram) -> tuple[str, ...]:
    """Return the variables on which `f` depends, in order."""
    store = manager_of(f)._store
    with store.lock:
        return tested_names(store.names, walk(f))


@in_fixed_order
def parameters(f: Diagram) -> frozenset[str]:
    """Return the parameters that occur in the leaves."""
    levels = walk(f, FRACTION)["level"]
    by_level = f._manager._store.names.by_level
    return frozenset([by_level[level] for level in set(levels[(levels >= LEAF) & (levels < FRACTION)].tolist())])


def paths(f: Diagram) -> Iterator[tuple[dict[str, State], Leaf]]:
    """Yield each path's tests and leaf, in the order of the states. A variable that a path skips may be in any."""
    with manager_of(f)._store.lock:
        rows, axes = walk_with_axes(f)
        values = dict(zip(np.flatnonzero(rows["level"] >= LEAF).tolist(), leaves(f), strict=True))
    level, low, high = rows["level"].data, rows["low"].data, rows["high"].data
    axis_at = {axis.level + bit: axis for axis in axes for bit in range(axis.states.width)}
    tests: dict[str, State] = {}
    untried: list[tuple[int, str, State, int]] = []  # The number of tests above, a further test, and where it leads.
    row = len(rows) - 1
    while True:
        if level[row] >= LEAF:
            yield tests.copy(), values[row]
        elif (axis := axis_at[level[row]]).states is BIT:
            untried += (len(tests), axis.name, 1, high[row]), (len(tests), axis.name, 0, low[row])
        else:
            untried += reversed([(len(tests), axis.name, state, child) for state, child in axis.branches(rows, row)])
        if not untried:
            return
        depth, name, state, row = untried.pop()
        while len(tests) > depth:
            tests.popitem()
        tests[name] = state


def covering(tested: Iterable[str], names: str | Iterable[str]) -> list[str]:
    """Return `names` without repeats, having checked that all the variables `tested` are among them."""
    given = dict.fromkeys(listed(names))
    if missing := [name for name in tested if name not in given]:
        raise ValueError(f"the diagram depends on {missing[0]!r}, which is not among the names")
    return list(given)


def count(f: Diagram, names: str | Iterable[str] | None = None) -> int:
    """Return exactly how many assignments to `names`, by default all the variables, make `f` other than 0."""
    store, tested = manager_of(f)._store, support(f)
    counted = set(covering(tested, f._manager.order if names is None else names))
    sizes = Counter(store.names.states(name).count for name in counted.difference(tested))
    total = sum(store.names.states(name).width for name in tested)
    rows = walk(f._manager._diagram(lambda: without_spare_codes(store, f._node, tested)))
    # Each row's count is over the tested variables from its own down.
    levels = np.unique(rows["level"][rows["level"] < LEAF])
    rank = np.searchsorted(levels, rows["level"]).tolist()
    # A count has a bit for each variable below it, so keeping them all would take quadratic memory.
    inner, last = np.flatnonzero(rows["level"] < LEAF), last_parents(rows, LEAF).data
    counts = (rows["node"] != ZERO).astype(int).tolist()
    for row, low, high in zip(inner.data, rows["low"][inner].data, rows["high"][inner].data, strict=True):
        below = rank[row] + 1
        counts[row] = (counts[low] << rank[low] - below) + (counts[high] << rank[high] - below)
        if last[low] == row:
            counts[low] = 0
        if last[high] == row:
            counts[high] = 0
    return math.prod(pow(*each) for each in sizes.items()) * counts[-1] << total - len(levels)  # type: ignore[no-any-return]
