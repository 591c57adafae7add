"""A table as plain columns, whether it came from a file, an array or a DataFrame."""

import math
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import count
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Bools, Floats, Longs
from spn.base.errors import InputError
from spn.tables.numbers import Unit, parse_all, unit_of

TableLike = Any  # A DataFrame, anything that NumPy makes an array of, or a `Table`.

# Letter case counts, and `None` is not here: `Na` and `None` are real categories.
MISSING = frozenset(("", "?", "NA", "na", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "#N/A", "<NA>"))


class TableWarning(UserWarning):
    """Part of a table was left out or left as it was. The message names the part and the cause."""


class Column(NamedTuple):
    """Row `r` holds `entries[codes[r]]`, so that a text is read once however often it occurs."""

    name: str
    codes: NDArray[np.integer[Any]]
    entries: NDArray[Any]  # As the user gave them.
    known: Bools  # By entry.
    numbers: Floats  # By entry, and NaN unless it is a finite number.
    is_categorical: bool = False  # Then each known entry is a state, even one that no row holds.
    unit: Unit | None = None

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

    @property
    def rows(self) -> int:
        return len(self.columns[0].codes)


def of_numbers(name: str, entries: NDArray[Any], codes: Longs) -> Column:
    numbers = entries.astype(np.float64)
    known = ~np.isnan(numbers)
    numbers[np.isinf(numbers)] = np.nan
    return Column(name, codes, entries, known, numbers)


def of_texts(
    name: str,
    texts: Sequence[str],
    codes: NDArray[np.integer[Any]],
    decimal: str = ".",
    missing: Collection[str] = MISSING,
) -> Column:
    entries = np.array(texts, dtype=object)
    known = np.array([text.strip() not in missing for text in texts], dtype=np.bool_)
    numbers = np.full(len(texts), np.nan)
    present = entries[known].tolist()
    unit = unit_of(present)
    numbers[known] = parse_all(list(map(unit.removed, present)) if unit else present, decimal)
    return Column(name, codes, entries, known, numbers, unit=unit)


def _of_objects(name: str, cells: NDArray[Any]) -> Column:
    positions: dict[object, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(positions.__getitem__, cells), dtype=np.int64, count=len(cells))
    except TypeError as error:
        raise InputError(f"{name} holds a cell that is neither text nor a number ({error})") from None
    entries = np.fromiter(positions, dtype=object, count=len(positions))
    texts = ["" if entry is None else str(entry) for entry in entries]
    column = of_texts(name, texts, codes)._replace(entries=entries)
    for position, entry in enumerate(entries):
        if isinstance(entry, Real | np.bool_) and math.isfinite(entry):
            column.numbers[position] = entry
    return column


def fold(text: str) -> str:
    """Drop the differences of letter case, and between Unicode's ways to write one letter."""
    return unicodedata.normalize("NFKC", text).casefold()


def is_frame(table: TableLike) -> bool:
    return "pandas" in sys.modules and isinstance(table, sys.modules["pandas"].DataFrame)


def as_array(table: TableLike) -> NDArray[Any]:
    """Return a table that is not a DataFrame as an array of rows. A single row may come flat."""
    if np.ma.isMaskedArray(table):
        table = np.ma.filled(table.astype(np.float64 if table.dtype.kind in "biuf" else object), np.nan)
    try:
        array = np.asarray(table)
    except ValueError:
        raise InputError("the rows of the table differ in length") from None
    if array.dtype.kind not in "biuf":
        array = np.asarray(table, dtype=object)
    if array.ndim not in (1, 2):
        raise InputError(f"a table is a DataFrame or a 2-dimensional array, not this {type(table).__name__}")
    return np.atleast_2d(array)


def as_table(table: TableLike) -> Table:
    if isinstance(table, Table):
        return table
    if is_frame(table):
        has_names = list(table.columns) != list(range(table.shape[1]))
        columns = [_of_series(str(name) if has_names else f"x{name}", series) for name, series in table.items()]
    else:
        has_names, array = False, np.asfortranarray(as_array(table))
        columns = [_of_array(f"x{position}", cells) for position, cells in enumerate(array.T)]
    if not columns:
        raise InputError("the table has no columns")
    return Table(columns, has_names)


def _of_array(name: str, cells: NDArray[Any]) -> Column:
    return _of_objects(name, cells) if cells.dtype == object else of_numbers(name, cells, np.arange(len(cells)))


def _of_series(name: str, series: Any) -> Column:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return _of_array(name, np.asarray(series))
    if series.dtype.name == "category":  # A missing cell has the code -1.
        column = _of_objects(name, np.fromiter((*series.cat.categories, None), dtype=object))
        return column._replace(codes=column.codes[series.cat.codes], is_categorical=True)
    return _of_objects(name, series.astype(object).where(series.notna(), None).to_numpy())
