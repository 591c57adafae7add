"""A diagram read one whole variable at a time, whatever its number of states."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from padd.core.names import Names
from padd.core.nodes import LEAF
from padd.core.states import BIT, State, States
from padd.diagram import Diagram, manager_of, walk
from padd.plumbing.records import Longs, Records


class Axis(NamedTuple):
    """A variable, with the level that its first bit had when some rows were listed."""

    name: str
    level: int
    states: States

    def children(self, rows: Records, parents: ArrayLike) -> Longs:
        """Return the row that each parent leads to in each state. No parent may lie above the variable."""
        reached = np.asarray(parents, np.int64).reshape(-1, 1)
        for level in range(self.level, self.level + self.states.width):
            tests = rows["level"][reached] == level
            halves = [np.where(tests, rows[side][reached], reached) for side in ("low", "high")]
            reached = np.stack(halves, axis=2).reshape(len(reached), 2 * reached.shape[1])
        return reached[:, : self.states.count]

    def branches(self, rows: Records, row: int) -> Iterable[tuple[State, int]]:
        """Return each state, with the row that it leads to from one row."""
        if self.states is not BIT:
            return zip(self.states.values, self.children(rows, row)[0].tolist(), strict=True)
        tests = rows["level"][row] == self.level
        return enumerate((rows["low"].item(row), rows["high"].item(row)) if tests else (row, row))


class Layer(NamedTuple):
    """`children[node, state]` is a node of the next layer or, from the last layer, an index into `leaves(f)`."""

    name: str
    children: Longs


def axis_of(names: Names, name: str) -> Axis:
    return Axis(name, names.variable(name), names.states(name))


def tested_names(names: Names, rows: Records) -> tuple[str, ...]:
    """Return the variables that `rows` test, in order."""
    levels, variables = rows["level"], names.variables
    return tuple(dict.fromkeys([variables[level] for level in sorted(set(levels[levels < LEAF].tolist()))]))


def tested_axes(names: Names, rows: Records) -> list[Axis]:
    return [axis_of(names, name) for name in tested_names(names, rows)]


def walk_with_axes(f: Diagram, floor: int = LEAF) -> tuple[Records, list[Axis]]:
    store = manager_of(f)._store
    with store.lock:
        rows = walk(f, floor)
        return rows, tested_axes(store.names, rows)


def levels_up(rows: Records, floor: int = LEAF) -> Iterator[tuple[int, Longs]]:
    """Yield each level above `floor` with its rows, the lowest first."""
    levels = rows["level"]
    order = np.argsort(-levels, kind="stable")[np.count_nonzero(levels >= floor) :]
    starts = np.flatnonzero(np.diff(levels[order], prepend=-1)).tolist()
    for start, stop in itertools.pairwise([*starts, len(order)]):
        yield levels.item(order[start]), order[start:stop]


def entering(rows: Records, axes: list[Axis]) -> NDArray[np.bool_]:
    """Tell which rows are the first of their variable on some path. Others may be inner bits of one of `axes`."""
    ends = [level for axis in axes for level in (axis.level, axis.level + axis.states.width)]
    stretch, parents = np.searchsorted(ends, rows["level"], side="right"), np.flatnonzero(rows["level"] < LEAF)
    enters = (stretch % 2 == 0) | (np.arange(len(rows)) == len(rows) - 1)
    for side in "low", "high":
        children = rows[side][parents]
        enters[children[stretch[children] != stretch[parents]]] = True
    return np.asarray(enters)


def to_layers(f: Diagram) -> Iterator[Layer]:
    """Yield a layer for each variable of the support, from the root down, so that no path skips one.

    The first layer has one node, the root.
    """
    rows, axes = walk_with_axes(f)
    nodes = np.array([len(rows) - 1])
    for axis in axes:
        children = axis.children(rows, nodes)
        nodes, places = np.unique(children, return_inverse=True)
        yield Layer(axis.name, places.reshape(children.shape))
