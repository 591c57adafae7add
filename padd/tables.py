"""Diagrams from dense tables and nested tuples, and back to tables."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padd.assembly import assemble
from padd.core.names import listed
from padd.core.nodes import NODE, NUMBER
from padd.diagram import Diagram, manager_of
from padd.errors import LimitError
from padd.expression import Expression
from padd.manager import Manager
from padd.node_arrays import to_arrays

MOST_AXES = 28


def _axes(manager: Manager, names: list[str]) -> list[int]:
    """Return the places of `names`, from the highest variable to the lowest."""
    levels = [manager.level(name) for name in names]
    if len(set(levels)) < len(levels):
        raise ValueError(f"{next(name for name in names if names.count(name) > 1)!r} names two axes")
    return sorted(range(len(names)), key=levels.__getitem__)


def from_table(manager: Manager, names: str | Iterable[str], table: Any) -> Diagram:
    """Return the diagram whose value is `table[i][j]...` where the variables `names` are `i, j, ...`.

    `table` is an array or nested lists of numbers, expressions or diagrams. New variables are declared.
    """
    names = listed(names)
    cells = np.asarray(table, object if manager.exact else None)
    if cells.shape != (2,) * len(names):
        raise ValueError(f"a table on {len(names)} variables has shape {(2,) * len(names)}, not {cells.shape}")
    manager.declare(*names)
    axes = _axes(manager, names)
    rows = np.empty(2 * cells.size - 1, NODE)
    level = rows["level"]
    levels = [NUMBER, *[manager.level(names[axis]) for axis in reversed(axes)]]
    level[:] = np.repeat(levels, cells.size >> np.arange(len(levels)))
    rows["low"][cells.size :] = np.arange(0, len(rows) - 1, 2)
    rows["high"][cells.size :] = np.arange(1, len(rows), 2)
    return assemble(manager, rows, level == NUMBER, cells.transpose(axes).ravel())


def to_table(f: Diagram, names: str | Iterable[str] | None = None) -> NDArray[Any]:
    """Return `f` as an array with an axis for each of `names`, by default its support in order.

    The array holds floats, or objects if there are fractions or expressions.
    """
    manager, arrays = manager_of(f), to_arrays(f)
    names = list(arrays.names) if names is None else listed(names)
    if len(names) > MOST_AXES:
        raise LimitError(f"a table may have {MOST_AXES} variables, not {len(names)}")
    axes = _axes(manager, names)
    if missing := [name for name in arrays.names if name not in names]:
        raise ValueError(f"the diagram depends on {missing[0]!r}, which is not among the names")
    nodes = np.array([arrays.root], np.int32)
    for axis in axes:
        pairs = np.stack([nodes, nodes], axis=1)
        if names[axis] in arrays.names:
            tests = arrays.variable[nodes] == arrays.names.index(names[axis])
            pairs[:, 0] = np.where(tests, arrays.low[nodes], nodes)
            pairs[:, 1] = np.where(tests, arrays.high[nodes], nodes)
        nodes = pairs.ravel()
    leaves = np.array(arrays.leaves, float if f.is_numeric and not manager.exact else object)
    return leaves[nodes].reshape((2,) * len(names)).transpose(np.argsort(axes))


def reduce(manager: Manager, nested: Any) -> Diagram:
    """Return the canonical diagram of nested `(variable, low, high)` tuples.

    Parts may be shared, redundant or in any order. They end in numbers, expressions or diagrams.
    New variables are declared as they are met, from the root down.
    """
    places: dict[int, int] = {}  # By the identity of a part, as hashing a shared tuple unrolls it.
    found: list[tuple[int, int, int]] = []
    leaves: list[Diagram | Expression | float] = []
    stack = [(nested, False)]
    while stack:
        part, opened = stack.pop()
        if opened:
            places[id(part)] = len(found)
            found.append((manager.level(part[0]), places[id(part[1])], places[id(part[2])]))
        elif id(part) in places:
            if places[id(part)] < 0:
                raise ValueError(f"the node on {part[0]!r} contains itself")
        elif isinstance(part, tuple | list):
            if len(part) != 3:
                raise ValueError(f"a node is (variable, low, high), not {len(part)} items")
            manager.declare(part[0])
            places[id(part)] = -1
            stack += [(part, True), (part[2], False), (part[1], False)]
        else:
            places[id(part)] = len(found)
            found.append((NUMBER, 0, 0))
            leaves.append(part)
    rows = np.empty(len(found), NODE)
    rows["level"], rows["low"], rows["high"] = np.array(found).T
    return assemble(manager, rows, rows["level"] == NUMBER, leaves, ordered=False)
