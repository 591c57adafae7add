"""The fields of many nodes at once, taken as arrays. A fault is a `NodeError` with the node's number."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Bools, Longs, offsets, spans
from spn.base.errors import InputError, NodeError
from spn.formats.fields import field, items


class Ragged(NamedTuple):
    """A list of numbers for each node, back to back."""

    length: Longs
    values: NDArray[Any]

    @classmethod
    def of(cls, *columns: NDArray[Any]) -> "Ragged":
        return cls(np.full(len(columns[0]), len(columns)), np.column_stack(columns).ravel())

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
        lefts = np.flatnonzero(self.place[1:])
        return self.values[lefts], self.values[lefts + 1]

    def tally(self, marks: Bools) -> Longs:
        """Count the marked numbers of each list."""
        return np.diff(offsets(marks)[offsets(self.length)])

    def select(self, lists: Bools) -> "Ragged":
        return Ragged(self.length[lists], self.values[np.repeat(lists, self.length)])

    def keep(self, marks: Bools) -> "Ragged":
        return Ragged(self.tally(marks), self.values[marks])

    def then(self, other: "Ragged") -> "Ragged":
        """Follow each list with the other's."""
        places = np.repeat(np.cumsum(self.length), other.length)
        return Ragged(self.length + other.length, np.insert(self.values, places, other.values))


def refuse(nodes: Longs, is_bad: Bools, cause: str) -> None:
    if is_bad.any():
        raise NodeError(int(nodes[is_bad.argmax()]), cause)


def picked(values: Sequence[Any], chosen: Bools) -> list[Any]:
    return [*compress(values, chosen.tobytes())]


def field_array(values: list[Any], kind: type) -> NDArray[Any] | None:
    """Return a JSON list as an array, or None unless `expect` would take each value for this kind."""
    if not (types := set(map(type, values))) <= ({int, float} if kind is float else {kind}):
        return None
    with suppress(OverflowError):
        array = np.fromiter(values, kind if kind in (int, float) else object, len(values))
        suspects = np.flatnonzero(np.abs(array.astype(np.float64)) >= 2.0**63).tolist() if int in types else []
        if not any(type(values[at]) is int and abs(values[at]) >= 2**63 for at in suspects):
            return array
    return None


class Entries(NamedTuple):
    """JSON objects, and the node that each describes. Only after a fault are they looked at one by one."""

    node: Longs
    objects: Sequence[Any]

    def column(self, name: str, kind: type) -> NDArray[Any]:
        with suppress(KeyError, TypeError):
            if (values := field_array([*map(itemgetter(name), self.objects)], kind)) is not None:
                return values
        raise self.fault(lambda own: field(own, name, kind))

    def lists(self, name: str, kind: type) -> Ragged:
        rows = self.column(name, list).tolist()
        if (values := field_array([*chain.from_iterable(rows)], kind)) is None:
            raise self.fault(lambda own: items(own, name, kind))
        return Ragged(np.fromiter(map(len, rows), np.int64, len(rows)), values)

    def within(self, name: str) -> "Entries":
        return Entries(self.node, self.column(name, dict).tolist())

    def select(self, chosen: Bools) -> "Entries":
        return Entries(self.node[chosen], picked(self.objects, chosen))

    def fault(self, check: Callable[[Any], object]) -> NodeError:
        """Return the error of the first object that fails the check."""
        for node, own in zip(self.node.tolist(), self.objects, strict=True):
            try:
                check(own)
            except InputError as error:
                return NodeError(node, str(error))
        raise AssertionError("every object passes its check")


def numbered(words: Sequence[str]) -> tuple[list[str], Longs]:
    """Return the distinct words, in the order in which they appear, and the number of each word among them."""
    numbers = {word: number for number, word in enumerate(dict.fromkeys(words))}
    return [*numbers], np.fromiter(map(numbers.__getitem__, words), np.int64, len(words))


def by_kind(kinds: Sequence[str]) -> Iterator[tuple[str, Bools]]:
    """Yield each kind, and which nodes are of it."""
    distinct, numbers = numbered(kinds)
    return ((kind, numbers == number) for number, kind in enumerate(distinct))
