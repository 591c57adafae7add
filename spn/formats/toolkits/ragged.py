"""A list of numbers for each of many nodes, as two arrays. A fault is a `NodeError` with the node's number."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Bools, Longs, offsets, spans
from spn.base.errors import NodeError


def refuse(nodes: Longs, is_bad: Bools, cause: str) -> None:
    if is_bad.any():
        raise NodeError(int(nodes[is_bad.argmax()]), cause)


class Ragged(NamedTuple):
    """A list of numbers for each node, back to back."""

    length: Longs
    values: NDArray[Any]

    @classmethod
    def of(cls, *columns: NDArray[Any]) -> "Ragged":
        return cls(np.full(len(columns[0]), len(columns)), np.column_stack(columns).ravel())

    @classmethod
    def stacked(cls, parts: Iterable["Ragged"]) -> "Ragged":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def owner(self) -> Longs:
        return np.repeat(np.arange(len(self.length)), self.length)

    @property
    def place(self) -> Longs:
        """Where each number stands in its list."""
        return spans(np.zeros_like(self.length), self.length)

    def ends(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the first and the last number of each list. None may be empty."""
        start = offsets(self.length)
        return self.values[start[:-1]], self.values[start[1:] - 1]

    def pairs(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the left and the right number of all neighbours."""
        is_first = np.zeros(len(self.values) + 1, dtype=np.bool_)
        is_first[offsets(self.length)] = True
        return self.values[~is_first[1:]], self.values[~is_first[:-1]]

    def tally(self, marks: Bools) -> Longs:
        """Count the marked numbers of each list."""
        return np.diff(offsets(marks)[offsets(self.length)])

    def select(self, lists: Bools) -> "Ragged":
        return self if lists.all() else Ragged(self.length[lists], self.values[np.repeat(lists, self.length)])

    def keep(self, marks: Bools) -> "Ragged":
        return Ragged(self.tally(marks), self.values[marks])

    def then(self, other: "Ragged") -> "Ragged":
        """Follow each list with the other's."""
        places = np.repeat(np.cumsum(self.length), other.length)
        return Ragged(self.length + other.length, np.insert(self.values, places, other.values))
