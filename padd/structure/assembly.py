"""Making a diagram from rows of nodes, which may be in another order than the manager's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padd.core import operators
from padd.core.nodes import LEAF, NODE, NUMBER, WANTED
from padd.core.tuning import DEEP_DIAGRAM, FEW_LEAVES, MOST_BAND_EXITS
from padd.diagram import Diagram, Operand
from padd.manager import Manager
from padd.operations import equal, ite
from padd.plumbing.records import Records

_PLAIN = {float, int, bool, np.float64, np.int64, np.bool_}


def assemble(
    manager: Manager,
    rows: Records,
    is_leaf: NDArray[np.bool_],
    leaves: Sequence[Operand] | NDArray[Any],
    *,
    ordered: bool = True,
    root: int = -1,
) -> Diagram:
    """Return the diagram of `rows`, with `leaves` at the rows that are leaves.

    `ordered` promises that each row lies above its children. Leaves may be whole diagrams.
    """
    store = manager._store
    if isinstance(leaves, np.ndarray):
        plain = leaves.dtype.kind in "biuf"
    else:
        plain = len(leaves) > FEW_LEAVES and set(map(type, leaves)) <= _PLAIN

    def work() -> int:
        made, in_order = np.full(len(rows), WANTED, np.int32), ordered
        if plain and not manager.exact:
            made[is_leaf] = store.codec.encode_floats(leaves)
        else:
            made[is_leaf] = nodes = list(map(manager._leaf, leaves))
            lowest = min(int(rows["level"][~is_leaf].max(initial=-1)), LEAF - 1)
            in_order &= min(map(store.table.block.level.__getitem__, nodes)) > lowest
        store.table.build(rows, made)
        return int(made[root]) if in_order else store.engine.run(operators.REORDER, int(made[root]))

    return manager._diagram(work)


def rearrange(manager: Manager, rows: Records, depth: Records, leaves: Sequence[Operand], root: int) -> Diagram:
    """Return the diagram of rows that start with `leaves`. `depth` ranks the others in their own order."""
    first, level = len(leaves), rows["level"]
    low, high = rows["low"][first:], rows["high"][first:]
    ordered = bool((level[first:] < np.minimum(level[low], level[high])).all())
    if not ordered and depth.max() > DEEP_DIAGRAM:
        band = np.where(level < LEAF, 1 + (depth.max() - depth) // int(depth.max() ** 0.5), 0)
        if (band[first:] >= np.maximum(band[low], band[high])).all():
            bands = [np.flatnonzero(band == number) for number in np.unique(band)]
            exits = [np.setdiff1d([rows["low"][own], rows["high"][own]], own) for own in bands[1:]]
            if max(map(len, exits), default=MOST_BAND_EXITS + 1) <= MOST_BAND_EXITS:
                return _band_by_band(manager, rows, leaves, root, bands, exits)
    return assemble(manager, rows, level == NUMBER, leaves, ordered=ordered, root=root)


def _band_by_band(
    manager: Manager, rows: Records, leaves: Sequence[Operand], root: int, bands: list[Records], exits: list[Records]
) -> Diagram:
    """Reorder a deep, narrow diagram, for which one pass would hold a quadratic number of nodes.

    The first band holds the leaves. Each other one is reordered alone, with numbers for the rows at which
    paths leave it, and then chooses among the diagrams of those rows.
    """

    def part(kept: Records, ends: Sequence[Operand], top: int) -> Diagram:
        place = np.zeros(len(rows), np.int32)
        place[kept] = np.arange(len(kept))
        some, inner = np.empty(len(kept), NODE), kept[len(ends) :]
        some["level"] = rows["level"][kept]
        for field in "low", "high":
            some[field][len(ends) :] = place[rows[field][inner]]
        return assemble(manager, some, np.arange(len(kept)) < len(ends), ends, ordered=False, root=place[top])

    needed = np.unique(np.concatenate([[root], *exits]))
    last_use = {row: number for number, ends in enumerate(exits) for row in ends.tolist()} | {root: len(exits)}
    made = {row: part(bands[0], leaves, row) for row in np.intersect1d(bands[0], needed).tolist()}
    for number, (own, ends) in enumerate(zip(bands[1:], exits, strict=True)):
        for row in np.intersect1d(own, needed).tolist():
            choice = part(np.concatenate([ends, own]), range(len(ends)), row)
            made[row] = choice
            for index, end in enumerate(ends.tolist()):
                made[row] = ite(equal(choice, index), made[end], made[row])
        made = {row: diagram for row, diagram in made.items() if last_use[row] > number}
    return made[root]
