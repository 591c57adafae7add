"""From a table's columns to a network's cells: state positions, continuous values, and NaN for unknown."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Floats
from spn.model.variables import Variable, are_values
from spn.tables.columns import Column, Table, TableWarning
from spn.tables.matching import Sources

ROWS_LISTED = 100
_DASHES, _MARKS_LISTED = ("-", "--", "\u2013", "\u2014"), 4
_EXACT = 2**53  # A double may have lost digits of a longer code.


class Encoded(NamedTuple):
    cells: Floats  # By row and variable. A cell that could not be read is NaN.
    faults: dict[int, str]  # For each row with such a cell, why.


def encode(variables: Sequence[Variable], table: Table, sources: Sources) -> Encoded:
    cells = np.full((table.rows, len(variables)), np.nan, order="F")
    faults: dict[int, str] = {}
    for position, (variable, source) in enumerate(zip(variables, sources, strict=True)):
        if source is None:
            continue
        column, values = read_entries(variable, table.columns[source])
        cells[:, position] = values[column.codes]
        is_bad = column.known & np.isnan(values)
        if table.is_file:
            is_bad[is_bad] = [str(entry).strip() != "*" for entry in column.entries[is_bad]]
        if is_bad.any():
            for row in np.flatnonzero(is_bad[column.codes]).tolist():
                if row not in faults:
                    faults[row] = variable.lacks(_brief(column.entries[column.codes[row]]))
    return Encoded(cells, faults)


def read_entries(variable: Variable, column: Column) -> tuple[Column, Floats]:
    """Return the column, perhaps merged, and the cell of each of its entries."""
    states = variable.states
    if not states or (isinstance(states, range) and (are_values(column.numbers, len(states)) | ~column.known).all()):
        return column, column.numbers
    column = column.merged()
    return column, state_positions(variable, column)


def state_positions(variable: Variable, column: Column) -> Floats:
    """Return the state of each entry of a merged column, and NaN where there is none."""
    words = () if isinstance(variable.states, range) else {state for state in variable.states if state != ""}

    def find(entry: object, known: bool, number: float) -> int | None:
        if isinstance(entry, str) and entry.strip() in words:  # A network may have a state called `NA`.
            return variable.find(entry)
        if not known:
            return None
        # The column knows its own decimal mark and unit.
        return variable.find(number if isinstance(entry, str) and abs(number) < _EXACT else entry)

    found = map(find, column.entries.tolist(), column.known.tolist(), column.numbers.tolist())
    return np.array(list(found), dtype=np.float64)


def holds_entry(table: Table, sources: Sources) -> Bools:
    """Tell by row and variable whether the table has something there, be it a state or not."""
    held = np.zeros((table.rows, len(sources)), dtype=np.bool_, order="F")
    for position, source in enumerate(sources):
        if source is not None:
            held[:, position] = table.columns[source].known[table.columns[source].codes]
    return held


def gap_marks(variables: Sequence[Variable], table: Table, sources: Sources) -> Iterator[tuple[str, dict[str, int]]]:
    """Yield the name of each column in which some text is taken for a gap, and how often each such text occurs."""
    for variable, source in zip(variables, sources, strict=True):
        if source is None or (column := table.columns[source]).entries.dtype != object:
            continue
        marks: dict[str, int] = {}
        for code in np.flatnonzero(~column.known).tolist():
            mark = str(entry).strip() if isinstance(entry := column.entries[code], str | int) else ""
            if mark and (isinstance(variable.states, range) or mark not in variable.states):
                marks[mark] = marks.get(mark, 0) + int(np.count_nonzero(column.codes == code))
        if marks:
            yield column.name, marks


def doubtful_marks(variables: Sequence[Variable], table: Table, sources: Sources) -> list[str]:
    """Return the texts that may mark gaps, but were not taken so: dashes, and words that recur among numbers."""
    found: Counter[str] = Counter()
    for variable, source in zip(variables, sources, strict=True):
        if source is not None and (column := table.columns[source]).entries.dtype == object:
            is_word = column.known & np.isnan(column.numbers)
            for entry, count in zip(column.entries[is_word], column.counts()[is_word].tolist(), strict=True):
                text = str(entry).strip()
                if text in _DASHES and "+" not in variable.states:
                    found[text] += 2
                elif not variable.states and text != "*" and (text.startswith("#") or not any(map(str.isdigit, text))):
                    found[text] += count
    return [text for text, count in found.most_common(_MARKS_LISTED) if count > 1]


def warn_of_rows(table: Table, faults: Mapping[int, str], outcome: str) -> None:
    """Issue one warning, with a line for each of the first rows that have a fault."""
    lines = [f"{table.place(row)}: {faults[row]} ({outcome})" for row in sorted(faults)[:ROWS_LISTED]]
    if len(faults) > ROWS_LISTED:
        lines.append(f"and so for {len(faults) - ROWS_LISTED:,} more rows")
    if lines:
        warnings.warn("\n".join(lines), TableWarning, stacklevel=3)


def _brief(entry: object) -> str:
    text = str(entry).strip()
    return " ".join((text if len(text) <= 60 else text[:57] + "...").splitlines()) or '""'


def encode_exactly(variables: Sequence[Variable], table: Table, sources: Sources) -> Encoded:
    """As `encode`, but a number of single precision means the decimal that it prints as."""
    cells, faults = encode(variables, table, sources)
    for at, source in enumerate(sources):
        if source is not None and not variables[at].states and (column := table.columns[source]).entries.dtype == "f4":
            decimals = column.entries.astype(str).astype(np.float64)[column.codes]
            cells[:, at] = np.where(np.isnan(cells[:, at]), np.nan, decimals)
    return Encoded(cells, faults)


def decimal_places(table: Table, sources: Sources) -> dict[int, int]:
    """Return the places of each variable whose column holds no more: integers, decimals, or amounts with cents."""
    places = {}
    for at, source in enumerate(sources):
        if source is not None and (column := table.columns[source]).known.any():
            if column.entries.dtype.kind in "iu":
                places[at] = 0
            elif column.unit and column.unit.has_cents:
                places[at] = 2
            elif isinstance(column.entries[column.known.argmax()], Decimal):
                entries = column.entries[~np.isnan(column.numbers)]
                places[at] = max([0, *(-int(own.as_tuple().exponent) for own in entries if isinstance(own, Decimal))])
    return places
