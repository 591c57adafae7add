"""A diagram's nodes as flat arrays of arithmetic, and the passes over them that do not depend on the kind of number.

A row above the level `LINEAR` is worth `(1 - x) * low + x * high`, and any other `low + x * high`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from padd.core.codec import Codec
from padd.core.nodes import FRACTION, LEAF, LINEAR, unpacked
from padd.plumbing.jit import kernel
from padd.plumbing.records import Ints, Longs, Records

Vector = NDArray[Any] | list[Any]


class Polynomials(NamedTuple):
    """Rows, children first, whose `node` is a column: the place of their level in `levels`."""

    rows: Records
    numbers: NDArray[Any]  # For each row: floats, or from an exact manager fractions. It is 0 unless the row is one.
    levels: list[int]

    @property
    def is_exact(self) -> bool:
        return bool(self.numbers.dtype == object)

    def leaf_rows(self) -> Longs:
        """Return the rows at which decisions end, in order."""
        is_leaf, decides = np.zeros(len(self.rows), bool), self.rows["level"] < LEAF
        is_leaf[self.rows["low"][decides]] = is_leaf[self.rows["high"][decides]] = is_leaf[-1] = True
        return np.flatnonzero(is_leaf & ~decides)

    def decisions(self) -> Records:
        """Return the decisions alone, with the rows `leaf_rows` as their leaves."""
        is_kept = self.rows["level"] < LEAF
        is_kept[self.leaf_rows()] = True
        rows, place = self.rows[is_kept], np.cumsum(is_kept) - 1
        for side in "low", "high":
            rows[side] = place[np.where(rows["level"] < LEAF, rows[side], 0)]
        return rows


def flattened(codec: Codec, rows: Records, top: int = 0) -> Polynomials:
    """Return rows that reach down to numbers as polynomials. They are changed. Levels above `top` get no column."""
    level = rows["level"]
    is_number = level >= FRACTION
    if codec.exact:
        numbers = np.zeros(len(rows), object)
        numbers[is_number] = codec.decode_all(rows["node"][is_number])
    else:
        numbers = np.where(is_number, rows["value"], 0.0)
    levels = np.unique(level[~is_number & (level >= top)])
    rows["node"] = np.searchsorted(levels, level)
    return Polynomials(rows, numbers, levels.tolist())


def plain_values(rows: Records, numbers: Sequence[Any], point: Sequence[Any]) -> list[Any]:
    """Return the value of every row, in Python's arithmetic on any kind of number. 0 times infinity is 0."""
    values = list(numbers)
    for index, (level, column, low, high) in enumerate(unpacked(rows)):
        if level < FRACTION:
            x, first, second = point[column], values[low], values[high]
            if level < LINEAR:
                first = (1 - x) * first if x != 1 else 0
            values[index] = first + x * second if x and second else first
    return values


class Listing(NamedTuple):
    """Memory for `list_rows`."""

    order: Ints
    stack: Ints
    stamps: Longs


def new_listing(rows: Records) -> Listing:
    return Listing(np.empty(len(rows), np.int32), np.empty(len(rows), np.int32), np.full(len(rows), -1))


@kernel
def list_rows(rows: Records, root: int, stamp: int, listing: Listing) -> int:
    """Put what `root` reaches in `order`, children first, except rows that have this stamp. Returns their number."""
    order, stack, stamps = listing
    count, depth = 0, int(stamps[root] != stamp)
    stack[0] = root
    while depth:
        index = stack[depth - 1]
        row = rows[index]
        if row.level < FRACTION and (stamps[row.low] != stamp or stamps[row.high] != stamp):
            stack[depth] = row.low if stamps[row.low] != stamp else row.high
            depth += 1
        else:
            stamps[index], order[count] = stamp, index
            count, depth = count + 1, depth - 1
    return count


def add_plain_slopes(
    rows: Records, order: Any, point: Vector, values: Vector, remainders: Vector, weights: Vector, slopes: Vector
) -> None:
    """Add the derivative of the last row in `order` by each column to `slopes`, from its values going up.

    A row is worth its value plus its remainder. `weights` becomes the derivative by each row.
    """
    for index in order:
        weights[index] = 0
    weights[order[-1]] = 1
    for place in range(len(order) - 1, -1, -1):
        row, weight = rows[order[place]], weights[order[place]]
        if row.level < FRACTION and weight != 0:
            x, rise, remainder = point[row.node], values[row.high], remainders[row.high]
            weights[row.high] += weight * x
            if row.level < LINEAR:
                rise, remainder = rise - values[row.low], remainder - remainders[row.low]
                weights[row.low] += weight * (1 - x)
            else:
                weights[row.low] += weight
            slopes[row.node] += weight * (rise + remainder)


add_slopes = kernel(add_plain_slopes)  # For floats.
