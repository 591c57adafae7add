"""Diagrams from dense tables, sparse tables and nested tuples, and back to tables."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from padd.core.names import listed
from padd.core.nodes import NODE, NUMBER
from padd.core.states import BIT
from padd.diagram import Diagram, in_fixed_order, manager_of
from padd.errors import LimitError
from padd.expression import Expression
from padd.manager import Manager
from padd.plumbing.records import Longs, Records
from padd.structure import queries
from padd.structure.assembly import assemble
from padd.structure.layers import Axis, axis_of, to_layers
from padd.structure.queries import covering, support

MOST_AXES = 28


def _places(manager: Manager, names: list[str]) -> list[int]:
    """Return the places of `names`, from the highest variable to the lowest."""
    levels = [manager.level(name) for name in names]
    if len(set(levels)) < len(levels):
        raise ValueError(f"{next(name for name in names if names.count(name) > 1)!r} names two axes")
    return sorted(range(len(names)), key=levels.__getitem__)


@in_fixed_order
def from_table(manager: Manager, names: str | Iterable[str], table: Any) -> Diagram:
    """Return the diagram whose value is `table[i][j]...` where the variables `names` are in their states `i, j, ...`.

    `table` is an array or nested lists of numbers, expressions or diagrams. New variables are declared as 0 or 1.
    """
    names, known = listed(names), manager._store.names
    cells = np.asarray(table, object if manager.exact else None)
    if cells.shape != (shape := tuple([known.categoricals.get(name, BIT).count for name in names])):
        raise ValueError(f"a table on these {len(names)} variables has shape {shape}, not {cells.shape}")
    manager.declare(*names)
    places = _places(manager, names)
    for place, name in enumerate(names):
        if known.states(name).has_spare_codes:
            cells = cells.take(known.states(name).meanings(), place)
    rows = np.empty(2 * cells.size - 1, NODE)
    level = rows["level"]
    levels = [NUMBER, *reversed([level for place in places for level in known.bits(names[place])])]
    level[:] = np.repeat(levels, cells.size >> np.arange(len(levels)))
    rows["low"][cells.size :] = np.arange(0, len(rows) - 1, 2)
    rows["high"][cells.size :] = np.arange(1, len(rows), 2)
    return assemble(manager, rows, level == NUMBER, cells.transpose(places).ravel())


@in_fixed_order
def from_entries(manager: Manager, names: str | Iterable[str], positions: ArrayLike, leaves: Any) -> Diagram:
    """Return the diagram of a sparse table: 0, except that it is `leaves[i]` at the states `positions[i]`.

    `positions` has a column for each of `names`, and counts each variable's states from 0. No row may repeat.
    """
    names, given = listed(names), np.asarray(positions)
    manager.declare(*names)
    places = _places(manager, names)
    if not given.size and not len(leaves):
        return manager.constant(0)
    if given.shape != (len(leaves), len(names)) or (given.size and given.dtype.kind not in "iub"):
        raise ValueError(f"positions must be whole numbers of shape {(len(leaves), len(names))}, not {given.shape}")
    axes, given = [axis_of(manager._store.names, names[place]) for place in places], given[:, places].astype(np.int64)
    for axis, column in zip(axes, given.T, strict=True):
        if len(wrong := column[(column < 0) | (column >= axis.states.count)]):
            raise ValueError(f"{axis.name!r} has {axis.states.count} states, so none has the position {wrong[0]}")
    order = np.lexsort(given.T[::-1]) if axes else np.arange(len(given))
    if len(twice := np.flatnonzero((np.diff(given[order], axis=0) == 0).all(axis=1))):
        raise ValueError(f"rows {order[twice[0]]} and {order[twice[0] + 1]} of the positions are the same")
    rows = _trie(axes, given[order], order + 1)
    cells = np.concatenate([np.zeros(1, leaves.dtype), leaves]) if isinstance(leaves, np.ndarray) else [0, *leaves]
    return assemble(manager, rows, rows["level"] == NUMBER, cells)


def _trie(axes: list[Axis], entries: Longs, nodes: Longs) -> Records:
    """Return the rows that lead from sorted entries to their rows `nodes`, and from anything else to row 0."""
    count = len(nodes) + 1
    levels, pairs = [NUMBER], [np.zeros((count, 2), np.int64)]
    for depth, (_, first, states) in reversed(list(enumerate(axes))):
        starts = np.append(True, (entries[1:, :depth] != entries[:-1, :depth]).any(axis=1))
        group, last = np.cumsum(starts) - 1, states.count - 1  # A group agrees on the variables above.
        at_last = np.zeros(group[-1] + 1, np.int64)
        at_last[group[entries[:, depth] == last]] = nodes[entries[:, depth] == last]
        keys = group << states.width | entries[:, depth]
        for shift in range(states.width):
            parents, opens = keys >> 1, np.append(True, keys[1:] >> 1 != keys[:-1] >> 1)
            children = np.zeros((np.count_nonzero(opens), 2), np.int64)
            children[np.cumsum(opens) - 1, keys & 1] = nodes
            if not last >> shift & 1:  # Beside the last state's path lie only spare codes.
                beside = (keys & (1 << states.width - shift) - 1) == last >> shift
                children[(np.cumsum(opens) - 1)[beside], 1] = at_last[keys[beside] >> states.width - shift]
            keys, nodes, count = parents[opens], count + np.arange(len(children)), count + len(children)
            levels.append(first + states.width - 1 - shift)
            pairs.append(children)
        entries = entries[starts]
    rows = np.empty(count, NODE)
    rows["level"] = np.repeat(levels, list(map(len, pairs)))
    rows["low"], rows["high"] = np.concatenate(pairs).T
    return rows


@in_fixed_order
def to_table(f: Diagram, names: str | Iterable[str] | None = None) -> NDArray[Any]:
    """Return `f` as an array with an axis for each of `names`, by default its support in order.

    The array holds floats, or objects if there are fractions or expressions.
    """
    manager, tested = manager_of(f), support(f)
    names = list(tested if names is None else listed(names))
    if (cells := math.prod(len(manager.states(name)) for name in names)) > 2**MOST_AXES:
        raise LimitError(f"a table may have as many cells as {MOST_AXES} variables of two states, not {cells:,}")
    covering(tested, names)
    nodes, axes = np.zeros((), np.int32), []
    for name, children in to_layers(f):
        nodes = children.astype(np.int32)[nodes]
        axes.append(name)
    _places(manager, names)
    axes += [name for name in names if name not in tested]
    nodes = np.expand_dims(nodes, tuple(range(nodes.ndim, len(axes)))).transpose(list(map(axes.index, names)))
    nodes = np.broadcast_to(nodes, [len(manager.states(name)) for name in names])
    values = np.array(queries.leaves(f), float if f.is_numeric and not manager.exact else object)
    return values[nodes.ravel()].reshape(nodes.shape)


@in_fixed_order
def reduce(manager: Manager, nested: Any) -> Diagram:
    """Return the canonical diagram of nested `(variable, low, high)` tuples, or `(categorical, *branches)`.

    Parts may be shared, redundant or in any order. They end in numbers, expressions or diagrams.
    New variables are declared as they are met, from the root down.
    """
    places: dict[int, int] = {}  # By the identity of a part, as hashing a shared tuple unrolls it.
    found: list[tuple[int, int, int]] = []
    leaves: list[Diagram | Expression | float] = []
    names, stack = manager._store.names, [(nested, False)]
    while stack:
        part, opened = stack.pop()
        if opened:
            below = [places[id(branch)] for branch in part[1:]]
            last = below[-1]
            for level in reversed(names.bits(part[0])):
                pairs = [(level, low, high) for low, high in zip(below[::2], [*below[1::2], last], strict=False)]
                below = list(range(len(found), len(found) + len(pairs)))
                found += pairs
            places[id(part)] = below[0]
        elif id(part) in places:
            if places[id(part)] < 0:
                raise ValueError(f"the node on {part[0]!r} contains itself")
        elif isinstance(part, tuple | list):
            states = names.categoricals.get(part[0], BIT) if part and isinstance(part[0], str) else BIT
            if len(part) != 1 + states.count:
                shape = "low, high" if states is BIT else f"and a branch for each of {states}"
                raise ValueError(f"a node is (variable, {shape}), not {len(part)} items")
            manager.declare(part[0])
            places[id(part)] = -1
            stack += [(part, True), *[(branch, False) for branch in part[:0:-1]]]
        else:
            places[id(part)] = len(found)
            found.append((NUMBER, 0, 0))
            leaves.append(part)
    rows = np.empty(len(found), NODE)
    rows["level"], rows["low"], rows["high"] = np.array(found).T
    return assemble(manager, rows, rows["level"] == NUMBER, leaves, ordered=False)
