"""Diagrams to and from plain arrays."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from padd.core.names import Kind, kind_at
from padd.core.nodes import FRACTION, LEAF, NODE, NUMBER, ONE, ZERO
from padd.core.operators import COMPOSE, ITE, NO_COMPLEMENT
from padd.core.states import States
from padd.diagram import Diagram, in_fixed_order, manager_of, walk
from padd.expression import Leaf
from padd.manager import Manager
from padd.operations import without_spare_codes
from padd.plumbing.records import Ints
from padd.structure.assembly import rearrange


class Arrays(NamedTuple):
    """A diagram as plain data, children first.

    Node `i < len(leaves)` is `leaves[i]`, and has -1 in the three arrays. Any other node tests
    `names[variable[i]]`, and goes on to the node `low[i]` if that is 0, or else to `high[i]`.
    A categorical variable stands in `names` once for each bit of its state's position, the highest bit first.
    """

    names: Sequence[str]
    leaves: Sequence[Leaf]
    variable: Ints
    low: Ints
    high: Ints
    root: int


class Packed(NamedTuple):
    """A diagram whose leaves are only numbers: parameters have nodes, as they do in a table."""

    arrays: Arrays
    parameters: dict[str, Kind]  # From the root down.
    variables: dict[str, States]


def _arrays(f: Diagram, floor: int) -> Arrays:
    store = manager_of(f)._store
    with store.lock:
        rows = walk(f, floor)
        is_leaf = rows["level"] >= floor
        leaves = store.codec.decode_all(rows["node"][is_leaf])
        levels = store.names.whole(np.unique(rows["level"][~is_leaf]).tolist())
        names = tuple(map(store.names.by_level.__getitem__, levels))
    inner = np.flatnonzero(~is_leaf)
    place = np.cumsum(is_leaf, dtype=np.int32) - 1
    place[inner] = np.arange(len(leaves), len(rows))
    variable, low, high = np.full((3, len(rows)), -1, np.int32)
    variable[len(leaves) :] = np.searchsorted(levels, rows["level"][inner])
    low[len(leaves) :], high[len(leaves) :] = place[rows["low"][inner]], place[rows["high"][inner]]
    return Arrays(names, leaves, variable, low, high, len(rows) - 1)


def to_arrays(f: Diagram) -> Arrays:
    """Return the nodes of `f` as arrays. `names` is its support, in order, and the root is the last node."""
    return _arrays(f, LEAF)


def from_arrays(manager: Manager, arrays: Arrays) -> Diagram:
    """Return the canonical diagram of any arrays. They need not be reduced, nor in the manager's order."""
    for name in arrays.names:
        manager.level(name)
    return saturated(at_names(manager, arrays, arrays.names), arrays.names)


def saturated(f: Diagram, names: Iterable[str]) -> Diagram:
    """Make the spare codes of the variables `names` mean their last state, whatever arrays from outside said."""
    store = f._manager._store

    def work() -> int:
        entries = []
        for name in store.names.categoricals.keys() & names:
            if (states := store.names.categoricals[name]).has_spare_codes:
                in_use = without_spare_codes(store, ONE, [name])
                for level, bit in zip(store.names.bits(name), states.code(states.count - 1), strict=True):
                    node = store.engine.run(ITE, in_use, store.table.make(level, ZERO, ONE), bit)
                    entries.append((level, node, NO_COMPLEMENT))
        return store.engine.run(COMPOSE, f._node, entries=tuple(sorted(entries))) if entries else f._node

    return f._manager._diagram(work)


@in_fixed_order
def pack(f: Diagram) -> Packed:
    arrays, names = _arrays(f, FRACTION), f._manager._store.names
    parameters = {name: kind_at(names.levels[name]) for name in arrays.names if name not in names.places}
    return Packed(arrays, parameters, {name: names.states(name) for name in arrays.names if name in names.places})


def unpack(manager: Manager, packed: Packed) -> Diagram:
    """Return a packed diagram in `manager`, declaring the names that are new to it."""
    names = manager._store.names
    with manager._store.lock:
        names.declare_parameters(packed.parameters)
        for name, states in packed.variables.items():
            names.declare_variable(name, states)
    return at_names(manager, packed.arrays, packed.arrays.names)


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


@in_fixed_order
def at_names(manager: Manager, arrays: Arrays, names: Sequence[str]) -> Diagram:
    """Return the diagram of arrays with `names` in place of their own."""
    check_arrays(arrays)
    levels = manager._store.names.spelled(names)
    first, count = len(arrays.leaves), len(arrays.variable)
    rows = np.empty(count, NODE)
    level, low, high = rows["level"], rows["low"], rows["high"]
    level[:first], level[first:] = NUMBER, np.array(levels, np.int32)[np.asarray(arrays.variable)[first:]]
    low[first:], high[first:] = arrays.low[first:], arrays.high[first:]
    return rearrange(manager, rows, np.asarray(arrays.variable), arrays.leaves, arrays.root)
