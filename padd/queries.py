"""Questions about a diagram's structure."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from padd.core.names import listed
from padd.core.nodes import FRACTION, LEAF, ZERO
from padd.diagram import Diagram, manager_of
from padd.expression import Leaf, Number
from padd.node_arrays import walk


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
    levels = walk(f)["level"]
    variables = f._manager._store.names.variables
    return tuple([variables[level] for level in sorted(set(levels[levels < LEAF].tolist()))])


def parameters(f: Diagram) -> frozenset[str]:
    """Return the parameters that occur in the leaves."""
    levels = walk(f, FRACTION)["level"]
    by_level = f._manager._store.names.by_level
    return frozenset([by_level[level] for level in set(levels[(levels >= LEAF) & (levels < FRACTION)].tolist())])


def paths(f: Diagram) -> Iterator[tuple[dict[str, int], Leaf]]:
    """Yield each path's tests and leaf, low branches first. A variable that a path skips may be 0 or 1."""
    rows, variables = walk(f), f._manager._store.names.variables
    values = dict(zip(np.flatnonzero(rows["level"] >= LEAF).tolist(), leaves(f), strict=True))
    level, low, high = rows["level"].data, rows["low"].data, rows["high"].data
    tests: dict[str, int] = {}
    untried: list[tuple[int, int]] = []
    row = len(rows) - 1
    while True:
        while level[row] < LEAF:
            untried.append((row, len(tests)))
            tests[variables[level[row]]], row = 0, low[row]
        yield tests.copy(), values[row]
        if not untried:
            return
        row, depth = untried.pop()
        while len(tests) > depth:
            tests.popitem()
        tests[variables[level[row]]], row = 1, high[row]


def count(f: Diagram, names: str | Iterable[str] | None = None) -> int:
    """Return exactly how many assignments to `names`, by default all the variables, make `f` other than 0."""
    manager, rows = manager_of(f), walk(f)
    if names is None:
        total = len(manager._store.names.variables)
    else:
        counted = set(map(manager.level, listed(names)))
        if missing := [name for name in support(f) if manager.level(name) not in counted]:
            raise ValueError(f"the diagram depends on {missing[0]!r}, which is not among the names")
        total = len(counted)
    # Each row's count is over the tested variables from its own down.
    levels = np.unique(rows["level"][rows["level"] < LEAF])
    rank = np.searchsorted(levels, rows["level"]).tolist()
    # A count has a bit for each variable below it, so keeping them all would take quadratic memory.
    inner, last_use = np.flatnonzero(rows["level"] < LEAF), np.zeros(len(rows), np.int64)
    for field in "low", "high":
        np.maximum.at(last_use, rows[field][inner], inner)
    counts, last = (rows["node"] != ZERO).astype(int).tolist(), last_use.data
    for row, low, high in zip(inner.data, rows["low"][inner].data, rows["high"][inner].data, strict=True):
        below = rank[row] + 1
        counts[row] = (counts[low] << rank[low] - below) + (counts[high] << rank[high] - below)
        if last[low] == row:
            counts[low] = 0
        if last[high] == row:
            counts[high] = 0
    return int(counts[-1] << total - len(levels))


def argmax(f: Diagram) -> tuple[dict[str, int], Number]:
    """Return an assignment to the support at which a numeric diagram is largest, and its value there."""
    return _best(f, np.argmax)


def argmin(f: Diagram) -> tuple[dict[str, int], Number]:
    """Return an assignment to the support at which a numeric diagram is smallest, and its value there."""
    return _best(f, np.argmin)


def _best(f: Diagram, choose: Any) -> tuple[dict[str, int], Number]:
    manager = manager_of(f)
    with manager._store.lock:
        manager._need_numeric(f._node, "the best assignment")
        rows = walk(f)
        is_leaf = rows["level"] >= LEAF
        values = np.array(leaves(f)) if manager.exact else rows["value"][is_leaf]
        target = int(np.flatnonzero(is_leaf)[choose(values)])
        value = manager._store.codec.number(int(rows["node"][target]))
    # Rows were listed low branch first, so the path that found the target goes low unless that ended earlier.
    assignment, variables = dict.fromkeys(support(f), 0), manager._store.names.variables
    level, low, high = rows["level"].data, rows["low"].data, rows["high"].data
    row = len(rows) - 1
    while row != target:
        assignment[variables[level[row]]] = bit = int(low[row] < target)
        row = high[row] if bit else low[row]
    return assignment, value
