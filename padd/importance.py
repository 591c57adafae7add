"""The commonest gradient, by one kernel that reads the manager's own table.

It takes floats, no parameters but probabilities, and leaves that are not negative. Then no terms cancel, and nothing
needs listing first: the chance of reaching each node goes down, and values and slopes come up together.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from padd.core.nodes import LEAF, LINEAR, NUMBER, Ints, Records, as_int64, unsigned
from padd.diagram import Diagram, manager_of
from padd.plumbing.jit import inlined, kernel
from padd.precision import EPSILON, SLOPE_ERROR, Floats, Longs, weighted_sum

_PLAIN = {float, int, np.float64}


def importances(f: Diagram, point: Mapping[str, Any]) -> tuple[float, dict[str, Any]] | None:
    """Return what `gradient` does, or `None` if this way cannot, as for any faulty point."""
    store, values = manager_of(f)._store, list(point.values())
    names = store.names
    if store.codec.exact or not _PLAIN.issuperset(map(type, values)) or not names.categoricals.keys().isdisjoint(point):
        return None
    with store.lock:
        levels, rows = np.array(list(map(names.level, point)), np.int64), store.table.covering(f._node)
        chances, slopes = np.array(values, float), np.zeros(len(values))
        columns, order = np.zeros(len(names.variables) + len(names.levels), np.int32), np.empty(len(rows), np.int32)
        scratch = columns, np.zeros(len(rows), np.uint8), order, np.empty((len(rows), 2))
        value = _sweep(rows, len(names.variables), levels, chances, *scratch, slopes)
    return None if math.isnan(value) else (value, dict(zip(point, slopes.tolist(), strict=True)))


@inlined
def _place(level: int, bits: int) -> int:
    """Number the variables' levels, and after them those of the probabilities."""
    return unsigned(level if level < LEAF else bits + (level - LEAF) // 2)


@kernel
def _sweep(
    rows: Records,
    bits: int,
    levels: Longs,
    chances: Floats,
    columns: Ints,
    reached: Records,
    order: Ints,
    cells: Floats,
    slopes: Floats,
) -> float:
    """Return the value of the last row, or NaN. A row's `cells` hold its chance, and later its value and remainder."""
    for column in range(len(levels)):
        if levels[column] >= LINEAR or not 0 <= chances[column] <= 1:
            return math.nan
        columns[_place(as_int64(levels[column]), bits)] = column + 1
    root, count = len(rows) - 1, 0
    reached[root], cells[root, 0] = 1, 1.0
    for step in range(len(rows)):
        index = unsigned(root - step)
        if not reached[index]:
            continue
        row = rows[index]
        if row.level == NUMBER and 0 <= row.value < math.inf:
            cells[index, 0], cells[index, 1] = row.value, 0.0
            continue
        if row.level >= LINEAR or not columns[_place(as_int64(row.level), bits)]:
            return math.nan
        x, weight = chances[unsigned(columns[_place(as_int64(row.level), bits)] - 1)], cells[index, 0]
        for child, share in (unsigned(row.low), 1 - x), (unsigned(row.high), x):
            so_far = cells[child, 0]
            cells[child, 0], reached[child] = (so_far if reached[child] else 0.0) + share * weight, 1
        order[count], count = index, count + 1
    for step in range(count):
        index = unsigned(order[unsigned(count - 1 - step)])
        row = rows[index]
        column, low, high = unsigned(columns[_place(as_int64(row.level), bits)] - 1), cells[row.low], cells[row.high]
        slopes[column] += cells[index, 0] * ((high[0] - low[0]) + (high[1] - low[1]))
        cells[index, 0], cells[index, 1], _ = weighted_sum(True, chances[column], low[0], low[1], high[0], high[1])
    value, steepest = float(cells[root, 0] + cells[root, 1]), 0.0
    for slope in slopes:
        steepest = max(steepest, abs(slope))
    return value if not count or (2 * len(levels) * EPSILON) ** 2 * value <= SLOPE_ERROR * steepest else math.nan
