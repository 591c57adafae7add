"""How strongly each pair of columns depends on each other, over the rows in which both are known."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from padd.plumbing.jit import kernel
from spn.base.arrays import Floats, Longs

Levels = NDArray[np.int16]
Singles = NDArray[np.float32]

_LEVELS_IN_ALL = 1024  # Or 8 a column, if that is more.
MOST_TESTED_ROWS = 20_000
_TIMES_LOG = np.arange(MOST_TESTED_ROWS + 1) * np.log(np.arange(MOST_TESTED_ROWS + 1).clip(1))
_QUANTILES = 4
_PAIRS_AT_ONCE = 2**22


class Sketch(NamedTuple):
    """A table in which the rare states of a column are lumped together, which bounds the cost of a test."""

    cells: Floats
    levels: Levels  # By row and column. It is -1 for an unknown cell, and for a continuous column.
    widths: Longs  # The number of levels of each column, and 0 for a continuous one.

    def levels_of(self, rows: Longs, columns: Longs) -> tuple[Levels, Longs]:
        """Return levels by column and row, and their numbers. Continuous columns are cut at quantiles."""
        levels, widths = by_column(self.levels, rows, columns), self.widths[columns]
        if widths.all():
            return levels, widths
        values = by_column(self.cells, rows, columns[widths == 0])
        known = ~np.isnan(values)
        ranks = known.sum(axis=1, keepdims=True) * np.arange(1, _QUANTILES) // _QUANTILES
        cuts = np.take_along_axis(np.sort(values, axis=1), ranks, axis=1)
        # Counting both ways gives a value that fills several quantiles a level of its own.
        passed = sum((values > cut[:, None]) * 1 + (values >= cut[:, None]) for cut in cuts.T)
        levels[widths == 0] = np.where(known, passed // 2, -1)
        return levels, np.where(widths == 0, _QUANTILES, widths)


def by_column(table: NDArray[Any], rows: Longs, columns: Longs) -> NDArray[Any]:
    """Return a slice of a table with a line for each column. Whole rows copy faster, unless most is waste."""
    is_narrow = 8 * len(columns) < table.shape[1]
    return np.ascontiguousarray(table[rows, columns[:, np.newaxis]] if is_narrow else table[rows].T[columns])


def make_sketch(cells: Floats, sizes: Longs) -> Sketch:
    levels = np.full(cells.shape, -1, dtype=np.int16)
    most = 256
    while np.minimum(sizes, most).sum() > max(_LEVELS_IN_ALL, 8 * len(sizes)):
        most //= 2
    for column in np.flatnonzero(sizes):
        known = ~np.isnan(cells[:, column])
        states = cells[known, column].astype(np.int64)
        if sizes[column] > most:
            rank = np.argsort(np.argsort(-np.bincount(states), kind="stable"))
            states = np.minimum(rank[states], most - 1)
        levels[known, column] = states
    return Sketch(np.ascontiguousarray(cells), levels, np.minimum(sizes, most))


def one_hot(levels: Levels, widths: Longs) -> tuple[Singles, Longs]:
    """Return a line of zeros and ones for each level of each column, and where each column's lines start."""
    lines = np.empty((widths.sum(), levels.shape[1]), dtype=np.float32)
    starts = np.zeros(len(widths) + 1, dtype=np.int64)
    _mark_levels(levels, widths, lines, starts)
    return lines, starts


@kernel
def _mark_levels(levels: Levels, widths: Longs, lines: Singles, starts: Longs) -> None:
    for column in range(len(widths)):
        starts[column + 1] = starts[column] + widths[column]
        for level in range(widths[column]):
            line, given = lines[starts[column] + level], levels[column]
            for row in range(len(line)):
                line[row] = given[row] == level


def g_statistics(levels: Levels, widths: Longs) -> tuple[Floats, Longs]:
    """Return the G statistic of each pair of different columns, and its degrees of freedom.

    G is twice the number of rows times the mutual information.
    """
    assert levels.shape[1] <= MOST_TESTED_ROWS
    lines, starts = one_hot(levels, widths)
    statistic = np.zeros((len(widths), len(widths)))
    freedom = np.zeros(statistic.shape, dtype=np.int64)
    step = max(1, _PAIRS_AT_ONCE // (len(lines) * int(widths.max())))
    for first in range(0, len(widths), step):
        end = min(first + step, len(widths))
        pairs = lines[starts[first] : starts[end]] @ lines[: starts[end]].T
        _test_pairs(pairs, starts, first, end, _TIMES_LOG, np.empty(len(lines), np.int64), statistic, freedom)
    return statistic, freedom


@kernel
def _test_pairs(
    pairs: Singles,
    starts: Longs,
    first: int,
    end: int,
    times_log: Floats,
    margin: Longs,
    statistic: Floats,
    freedom: Longs,
) -> None:
    """Test each column from `first` to `end` against those before it. Levels without rows add no freedom."""
    for one in range(first, end):
        for other in range(one):
            half, total, ours, theirs = 0.0, 0, 0, 0
            for b in range(starts[other], starts[other + 1]):
                margin[b] = 0
            for a in range(starts[one] - starts[first], starts[one + 1] - starts[first]):
                across = 0
                for b in range(starts[other], starts[other + 1]):
                    count = int(pairs[a, b])
                    half += times_log[count]
                    margin[b] += count
                    across += count
                half -= times_log[across]
                total += across
                ours += across > 0
            for b in range(starts[other], starts[other + 1]):
                half -= times_log[margin[b]]
                theirs += margin[b] > 0
            statistic[one, other] = statistic[other, one] = 2 * (half + times_log[total])
            freedom[one, other] = freedom[other, one] = max(ours - 1, 0) * max(theirs - 1, 0)
