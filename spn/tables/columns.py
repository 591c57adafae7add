"""A table as plain columns, whether it came from a file, an array or a DataFrame."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from itertools import count
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Bools, Floats, Longs
from spn.base.errors import InputError
from spn.model.naming import Names
from spn.tables.numbers import Unit, parse_all, unit_of, with_cents

TableLike = Any  # A DataFrame, anything that NumPy makes an array of, or a `Table`. See `spn.api.frames`.
Codes = NDArray[np.integer[Any]]

# The marks of a gap in a file. Letter case counts, and `None` is not here: `Na` and `None` are real categories.
MISSING = frozenset(("", "?", "NA", "na", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "#N/A", "<NA>"))

_NULLS = frozenset(("None", "nan", "NaN", "NaT", "<NA>"))  # How the objects that stand for no value print.


class TableWarning(UserWarning):
    """Part of a table was left out, left as it was, or read in a way worth knowing. The message names the part."""


class Column(NamedTuple):
    """Row `r` holds `entries[codes[r]]`, so that a text is read once however often it occurs."""

    name: str
    codes: Codes
    entries: NDArray[Any]  # As the user gave them.
    known: Bools  # By entry.
    numbers: Floats  # By entry, and NaN unless it is a finite number.
    is_categorical: bool = False  # Then each known entry is a state, even one that no row holds.
    unit: Unit | None = None
    decimal: str = "."

    def merged(self) -> "Column":
        """Return the column with no entry twice."""
        if self.entries.dtype == object:
            return self
        entries, codes = np.unique(self.entries[self.codes], return_inverse=True)
        return of_numbers(self.name, entries, codes)

    def counts(self) -> Longs:
        """Return how many known cells hold each entry."""
        return np.bincount(self.codes, minlength=len(self.entries)) * self.known


class Table(NamedTuple):
    columns: Sequence[Column]
    has_names: bool  # Otherwise the columns are called x0, x1, ...
    place: Callable[[int], str] = "row {}".format  # Where a row is, for messages.
    source: str = "the table"
    is_file: bool = False  # Then `*` is unknown too, as in a file of tasks.

    @property
    def rows(self) -> int:
        return len(self.columns[0].codes)

    def find(self, names: Iterable[Any], purpose: str = "") -> list[int]:
        """Return the positions of the columns that an option names. Columns without names go by their numbers.

        Raises:
            InputError: there is no such column.
        """
        own = list(dict.fromkeys(column.name for column in self.columns))
        by_name, first = Names(own), {column.name: at for at, column in reversed(list(enumerate(self.columns)))}
        positions = []
        for name in names:
            if (at := by_name.find(f"x{name}" if isinstance(name, int) and not self.has_names else name)) is None:
                raise InputError(f"{self.source} has no column {name}{purpose}")
            positions.append(first[own[at]])
        return positions


def of_array(name: str, cells: NDArray[Any]) -> Column:
    return of_objects(name, cells) if cells.dtype == object else of_numbers(name, cells, np.arange(len(cells)))


def of_numbers(name: str, entries: NDArray[Any], codes: Longs) -> Column:
    numbers = entries.astype(np.float64)
    known = ~np.isnan(numbers)
    numbers[np.isinf(numbers)] = np.nan
    return Column(name, codes, entries, known, numbers)


def of_texts(name: str, texts: Sequence[str], codes: Codes, decimal: str, missing: Collection[str]) -> Column:
    known = np.array([text.strip() not in missing for text in texts], dtype=np.bool_)
    return _parsed(name, texts, codes, known, decimal)


def of_objects(name: str, cells: Collection[object], decimal: str = ".", missing: Collection[str] = ()) -> Column:
    """Read Python's values. None, NaN and their like are missing, but no text is unless `missing` lists it."""
    positions: dict[object, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(positions.__getitem__, cells), dtype=np.int64, count=len(cells))
        entries = np.fromiter(positions, dtype=object, count=len(positions))
    except TypeError:  # Lists, say, which cannot be modelled but may pass through.
        codes, entries = np.arange(len(cells)), np.fromiter(cells, dtype=object, count=len(cells))
    texts = list(map(str, entries))
    known = [
        (isinstance(entry, str) or text not in _NULLS) and text.strip() not in missing
        for entry, text in zip(entries, texts, strict=True)
    ]
    column = _parsed(name, texts, codes, np.array(known, dtype=np.bool_), decimal)._replace(entries=entries)
    for position, entry in enumerate(entries):
        if not isinstance(entry, str) and isinstance(entry, Real | np.bool_) and known[position]:
            with suppress(OverflowError):
                column.numbers[position] = entry if math.isfinite(entry) else math.nan
    return column


def _parsed(name: str, texts: Sequence[str], codes: Codes, known: Bools, decimal: str) -> Column:
    entries = np.array(texts, dtype=object)
    numbers = np.full(len(texts), np.nan)
    present = entries[known].tolist()
    unit = unit_of(present)
    numbers[known] = parse_all(list(map(unit.removed, present)) if unit else present, decimal)
    unit = unit and with_cents(unit, entries[~np.isnan(numbers)], decimal)
    return Column(name, codes, entries, known, numbers, unit=unit, decimal=decimal)
