"""How strongly each pair of columns depends on each other, over the rows in which both are known."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spn.arrays import Floats, Longs, offsets

Levels = NDArray[np.int16]
Singles = NDArray[np.float32]

_LEVELS_IN_ALL = 1024  # Or 8 a column, if that is more.
_QUANTILES = 4
_PAIRS_AT_ONCE = 2**22


class Sketch(NamedTuple):
    """A table in which the rare states of a column are lumped together, which bounds the cost of a test."""

    cells: Floats
    levels: Levels  # By row and column. It is -1 for an unknown cell, and for a continuous column.
    widths: Longs  # The number of levels of each column, and 0 for a continuous one.

    def levels_of(self, rows: Longs, columns: Longs) -> tuple[Levels, Longs]:
        """Return levels by column and row, and their numbers. Continuous columns are cut at their quantiles."""
        levels, widths = self.levels[rows].T[columns], self.widths[columns]
        continuous = widths == 0
        if continuous.any():
            values = self.cells[rows].T[columns[continuous]]
            known = ~np.isnan(values)
            ranks = known.sum(axis=1, keepdims=True) * np.arange(1, _QUANTILES) // _QUANTILES
            cuts = np.take_along_axis(np.sort(values, axis=1), ranks, axis=1)
            # Counting both ways gives a value that fills several quantiles a level of its own.
            passed = sum((values > cut[:, None]) * 1 + (values >= cut[:, None]) for cut in cuts.T)
            levels[continuous] = np.where(known, passed // 2, -1)
        return levels, np.where(continuous, _QUANTILES, widths)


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


def some_of(rows: Longs, count: int, random: np.random.Generator) -> Longs:
    return rows if len(rows) <= count else np.sort(random.choice(rows, count, replace=False))


def one_hot(levels: Levels, widths: Longs) -> Singles:
    """Return a line of zeros and ones for each level of each column."""
    owner = np.repeat(np.arange(len(widths)), widths)
    level = (np.arange(len(owner)) - offsets(widths)[owner]).astype(np.int16)
    return np.asarray(levels[owner] == level[:, np.newaxis], dtype=np.float32)


def g_statistics(levels: Levels, widths: Longs) -> tuple[Floats, Longs]:
    """Return the G statistic of each pair of columns, and its degrees of freedom.

    G is twice the number of rows times the mutual information.
    """
    lines = one_hot(levels, widths)
    starts = offsets(widths)
    is_seen = lines.any(axis=1)
    freedom = np.maximum(np.add.reduceat(is_seen, starts[:-1], dtype=np.int64) - 1, 0)
    is_seen[starts[:-1]] = True  # Every column keeps a line.
    lines, starts = lines[is_seen], offsets(is_seen)[starts]
    statistic = np.empty((len(widths), len(widths)))
    step = max(1, _PAIRS_AT_ONCE // (len(lines) * int(widths.max())))
    for first in range(0, len(widths), step):
        mine = starts[first : first + step + 1]
        pairs = (lines[mine[0] : mine[-1]] @ lines.T).astype(np.float64)
        mine, others = mine[:-1] - mine[0], starts[:-1]
        by_other = np.add.reduceat(pairs, mine)
        by_mine = np.add.reduceat(pairs, others, axis=1)
        within = np.add.reduceat(_times_log(pairs), mine) - _times_log(by_other)
        across = _times_log(np.add.reduceat(by_mine, mine)) - np.add.reduceat(_times_log(by_mine), mine)
        statistic[first : first + step] = 2 * (np.add.reduceat(within, others, axis=1) + across)
    return statistic, np.outer(freedom, freedom)


def _times_log(counts: Floats) -> Floats:
    return np.asarray(counts * np.log(np.maximum(counts, 1.0)))
