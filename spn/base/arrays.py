"""Names for the array types that kernels take, and helpers for rows stored back to back."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from padd.plumbing.records import Floats as Floats
from padd.plumbing.records import Ints as Ints
from padd.plumbing.records import Longs as Longs

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]


def offsets(lengths: ArrayLike) -> Longs:
    """Return where each row of these lengths starts, and then where the last one ends."""
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


def owners(start: Longs) -> Longs:
    """Return the row of each entry, such as the node of each edge, given where the rows start."""
    return np.repeat(np.arange(len(start) - 1), np.diff(start))


def spans(starts: Longs, lengths: Longs) -> Longs:
    """Return `range(start, start + length)` for each pair, joined."""
    ends = offsets(lengths)
    return np.arange(ends[-1]) + np.repeat(starts - ends[:-1], lengths)


def ranks(group: Longs, score: Floats) -> Longs:
    """Return each entry's place within its group, from 0 for the highest score. The groups must be in order."""
    result = np.empty(len(group), dtype=np.int64)
    result[np.lexsort((-score, group))] = np.arange(len(group)) - np.searchsorted(group, group)
    return result


def some_of(rows: Longs, count: int, random: np.random.Generator) -> Longs:
    """Return a random `count` of the rows, in order, or all if they are no more."""
    return rows if len(rows) <= count else np.sort(random.choice(rows, count, replace=False))
