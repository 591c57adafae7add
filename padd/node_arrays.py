"""Diagrams to and from plain arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from padd.assembly import rearrange
from padd.core.nodes import FRACTION, LEAF, NODE, NUMBER, Ints, Records
from padd.diagram import Diagram, manager_of
from padd.expression import Leaf
from padd.manager import Manager


class Arrays(NamedTuple):
    """A diagram as plain data, children first.

    Node `i < len(leaves)` is `leaves[i]`, and has -1 in the three arrays. Any other node tests
    `names[variable[i]]`, and goes on to the node `low[i]` if that is 0, or else to `high[i]`.
    """

    names: Sequence[str]
    leaves: Sequence[Leaf]
    variable: Ints
    low: Ints
    high: Ints
    root: int


class Packed(NamedTuple):
    """A diagram whose leaves are only numbers: a parameter's node means `low + parameter * high`."""

    arrays: Arrays
    parameters: dict[str, bool]  # Whether each is binary, in the order of declaration.


def walk(f: Diagram, floor: int = LEAF) -> Records:
    """List the nodes of `f`, children first. Those from the level `floor` down count as leaves."""
    store = manager_of(f)._store
    with store.lock:
        return store.table.walk(f._node, floor)


def _arrays(f: Diagram, floor: int) -> Arrays:
    store = manager_of(f)._store
    with store.lock:
        rows = walk(f, floor)
        is_leaf = rows["level"] >= floor
        leaves = store.codec.decode_all(rows["node"][is_leaf])
    inner = np.flatnonzero(~is_leaf)
    place = np.cumsum(is_leaf, dtype=np.int32) - 1
    place[inner] = np.arange(len(leaves), len(rows))
    levels = np.unique(rows["level"][inner])
    variable, low, high = np.full((3, len(rows)), -1, np.int32)
    variable[len(leaves) :] = np.searchsorted(levels, rows["level"][inner])
    low[len(leaves) :], high[len(leaves) :] = place[rows["low"][inner]], place[rows["high"][inner]]
    names = tuple(map(store.names.by_level.__getitem__, levels.tolist()))
    return Arrays(names, leaves, variable, low, high, len(rows) - 1)


def to_arrays(f: Diagram) -> Arrays:
    """Return the nodes of `f` as arrays. `names` is its support, in order, and the root is the last node."""
    return _arrays(f, LEAF)


def from_arrays(manager: Manager, arrays: Arrays) -> Diagram:
    """Return the canonical diagram of any arrays. They need not be reduced, nor in the manager's order."""
    return at_levels(manager, arrays, [manager.level(name) for name in arrays.names])


def pack(f: Diagram) -> Packed:
    arrays = _arrays(f, FRACTION)
    levels = f._manager._store.names.levels
    return Packed(arrays, {name: bool(levels[name] & 1) for name in arrays.names[::-1] if levels[name] >= LEAF})


def unpack(manager: Manager, packed: Packed) -> Diagram:
    """Return a packed diagram in `manager`, declaring the names that are new to it."""
    names = manager._store.names
    with manager._store.lock:
        for name, binary in packed.parameters.items():
            names.declare_parameter(name, binary)
        manager.declare(*[name for name in packed.arrays.names if name not in packed.parameters])
    return at_levels(manager, packed.arrays, [names.levels[name] for name in packed.arrays.names])


def check_arrays(arrays: Arrays) -> None:
    """Refuse arrays that refer to a name or a node that is not there, as kernels check no bounds."""
    first, count = len(arrays.leaves), len(arrays.variable)
    if not first:
        raise ValueError("a diagram needs at least one leaf")
    if first > count or not 0 <= arrays.root < count:
        raise ValueError(f"the root {arrays.root} and {first} leaves do not fit in {count} nodes")
    own = np.arange(first, count)
    for field, stop, cause in [
        ("variable", len(arrays.names), "is not among the names"),
        ("low", own, "is not an earlier node"),
        ("high", own, "is not an earlier node"),
    ]:
        column = np.asarray(getattr(arrays, field))
        if column.shape != (count,) or column.dtype.kind not in "iu":
            raise ValueError(f"{field} must hold one integer for each of the {count} nodes")
        wrong = own[(column[first:] < 0) | (column[first:] >= stop)]
        if len(wrong):
            raise ValueError(f"node {wrong[0]} has {field} {column[wrong[0]]}, which {cause}")


def at_levels(manager: Manager, arrays: Arrays, levels: list[int]) -> Diagram:
    """Return the diagram of arrays whose names stand for `levels`."""
    check_arrays(arrays)
    first, count = len(arrays.leaves), len(arrays.variable)
    rows = np.empty(count, NODE)
    level, low, high = rows["level"], rows["low"], rows["high"]
    level[:first], level[first:] = NUMBER, np.array(levels, np.int32)[np.asarray(arrays.variable)[first:]]
    low[first:], high[first:] = arrays.low[first:], arrays.high[first:]
    return rearrange(manager, rows, np.asarray(arrays.variable), arrays.leaves, arrays.root)
