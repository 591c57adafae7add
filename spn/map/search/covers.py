"""Bounds along a vtree that lose far less than one number for each node would.

A part's value is the dot product of two vectors at any node of its vtree: the inside one, which the variables
below it give, and the outside one, which the others give. A cover is a few vectors such that each one that matters
is at most one of them in every entry. The best dot product with the cover of one side then bounds all that a vector
of the other side can lead to. A wide enough cover is a Pareto frontier, and that bound is then exact.
"""

import math
from collections.abc import Generator
from typing import NamedTuple, TypeVar

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Floats, Longs
from spn.map import tuning
from spn.map.search.bounds import FLOOR

T = TypeVar("T")
Working = Generator[float, None, T]  # Yields the work of each short step before taking it, and returns a result.


class Vectors(NamedTuple):
    """Each row, times 2 ** `exponent`. Entries are rounded up, so that underflow cannot lower a bound."""

    rows: Floats
    exponent: int


def rescaled(rows: Floats, exponent: int = 0) -> Vectors:
    shift = math.frexp(rows.max(initial=0.0))[1]
    return Vectors(np.maximum(rows * 2.0**-shift, FLOOR), exponent + shift)


def transformed(vectors: Vectors, matrix: Floats | None) -> Vectors:
    return vectors if matrix is None else rescaled(vectors.rows @ matrix, vectors.exponent)


def best_pairs(
    first: Vectors, second: Vectors, opposite: Vectors, log_least: float, most: int | None = None
) -> Working[tuple[Longs, Floats]]:
    """Score each entrywise product of a first and a second vector by its best dot product with an opposite one.

    Return the pairs whose score exceeds `log_least`, the best first and no more than `most`, and their scores as logs.
    """
    count, size = second.rows.shape
    shift = (first.exponent + second.exponent + opposite.exponent) * math.log(2)
    scores = np.empty((len(first.rows), count))
    # The shorter list is multiplied entry by entry, which is slow, and the longer as a matrix.
    is_second_shorter = count < len(opposite.rows)
    shorter, longer = (second.rows, opposite.rows) if is_second_shorter else (opposite.rows, second.rows)
    step = max(1, tuning.COVER_STEP_CELLS // max(len(shorter) * max(len(longer), size), 1))
    for start in range(0, len(first.rows), step):
        products = first.rows[start : start + step, np.newaxis] * shorter
        yield products.size * (1 + len(longer) / tuning.PRODUCTS_PER_WORK) + tuning.NUMPY_STEP_WORK
        dots = (products.reshape(-1, size) @ longer.T).reshape(*products.shape[:2], len(longer))
        scores[start : start + step] = dots.max(axis=2 if is_second_shorter else 1, initial=0.0)
    pairs = np.flatnonzero(scores > math.exp(min(log_least - shift, 700.0)))
    values = scores.ravel()[pairs]
    order = np.argpartition(-values, most)[:most] if most and len(pairs) > most else np.arange(len(pairs))
    order = order[np.argsort(-values[order], kind="stable")]
    return pairs[order], np.log(values[order]) + shift


def multiplied(first: Vectors, second: Vectors, pairs: Longs) -> Vectors:
    lefts, rights = np.divmod(pairs, max(len(second.rows), 1))
    return rescaled(first.rows[lefts] * second.rows[rights], first.exponent + second.exponent)


def cover(vectors: Vectors, opposite: Vectors, width: int) -> Working[Vectors]:
    """Cover vectors, which come best first, by at most `width`. Entries matter as much as the opposite side says."""
    weights = opposite.rows.max(axis=0, initial=0.0)
    columns, sizes, count = np.empty((len(weights), width)), np.empty(width), 0
    scaled = weights / max((vectors.rows @ weights).max(initial=0.0), FLOOR)
    step = max(1, tuning.COVER_STEP_CELLS // width)
    for start in range(0, len(vectors.rows), step):
        rows = vectors.rows[start : start + step]
        yield rows.size * width / tuning.PRODUCTS_PER_WORK + tuning.NUMPY_STEP_WORK
        count = _absorb(rows, scaled, tuning.SLIGHT_RISE / width, columns, sizes, count, np.empty(width))
    return Vectors(np.ascontiguousarray(columns[:, :count].T), vectors.exponent)


@kernel
def _absorb(
    rows: Floats, weights: Floats, slight: float, columns: Floats, sizes: Floats, count: int, rises: Floats
) -> int:
    """Raise a column to cover each row or, while there is room and the rise is not `slight`, add the row as a column.

    A column's size is its dot product with the weights. The largest ones set the bound, so it is cheapest to raise
    a small one. Return the number of columns.
    """
    for row in rows:
        size = 0.0
        for at in range(count):
            rises[at] = 0.0
        for axis in range(len(row)):
            entry, weight, entries = row[axis], weights[axis], columns[axis]
            size += weight * entry
            for at in range(count):
                rises[at] += weight * max(entry - entries[at], 0.0)
        chosen, least, is_new = 0, np.inf, count < len(sizes)
        for at in range(count):
            cost = rises[at] if is_new else rises[at] * (sizes[at] + rises[at]) ** 2
            if cost < least:
                chosen, least = at, cost
        if is_new and least > slight:
            chosen, count = count, count + 1
            sizes[chosen], rises[chosen] = size, 0.0
            for axis in range(len(row)):
                columns[axis, chosen] = 0.0
        sizes[chosen] += rises[chosen]
        for axis in range(len(row)):
            columns[axis, chosen] = max(row[axis], columns[axis, chosen])
    return count
