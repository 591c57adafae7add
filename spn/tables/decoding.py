"""From a network's cells back to the values that a table holds."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Floats, Longs
from spn.model.network import Model
from spn.model.variables import Variable
from spn.tables.columns import Column, Table
from spn.tables.encoding import state_positions
from spn.tables.kinds import has_codes
from spn.tables.matching import Sources


class Change(NamedTuple):
    """What to write into some rows of one column."""

    column: int
    rows: Longs
    values: NDArray[Any]


def changes(table: Table, network: Model, sources: Sources, fills: Floats) -> Iterator[Change]:
    """Yield the cells of `fills` that are not NaN, each written as its column writes such values."""
    for at, (variable, source, cells) in enumerate(zip(network.variables, sources, fills.T, strict=True)):
        rows = np.flatnonzero(~np.isnan(cells))
        if source is not None and len(rows):
            yield Change(source, rows, labels(variable, as_whole(network, at, cells[rows]), table.columns[source]))


def as_whole(network: Model, variable: int, cells: Floats) -> NDArray[Any]:
    """Return the cells of a variable of whole numbers as integers, if they all are such."""
    is_whole = variable in network.domains and network.domains[variable].is_whole
    return cells.astype(np.int64) if is_whole and ((cells % 1 == 0) & (np.abs(cells) < 2**53)).all() else cells


def all_labels(network: Model, cells: Floats) -> list[NDArray[Any]]:
    """Return the columns of complete rows."""
    return [labels(own, as_whole(network, at, cells[:, at])) for at, own in enumerate(network.variables)]


def labels(variable: Variable, cells: Floats, column: Column | None = None) -> NDArray[Any]:
    """Return the states at these positions, or the numbers themselves."""
    if not variable.states:
        if column and column.unit:
            texts = (repr(cell).replace(".", column.decimal) for cell in cells.tolist())
            return np.array([column.unit.added(text, column.decimal) for text in texts], dtype=object)
        if column and column.known.any() and isinstance(column.entries[column.known.argmax()], Decimal):
            return np.array([Decimal(repr(cell)) for cell in cells.tolist()], dtype=object)
        return cells
    own = spellings(variable, column) if column and column.entries.dtype == object else {}
    states = [own.get(position, state) for position, state in enumerate(variable.states)]
    is_plain = not own and not any(isinstance(state, str) for state in states)
    return np.array(states, dtype=None if is_plain else object)[cells.astype(np.int64)]


def spellings(variable: Variable, column: Column) -> dict[int, object]:
    """Return the commonest way in which a column writes each state that it holds."""
    column = column.merged()
    positions = state_positions(variable, column)
    order = np.argsort(column.counts(), kind="stable")
    return {int(positions[entry]): column.entries[entry] for entry in order[~np.isnan(positions[order])]}


def by_row(column: Column) -> NDArray[Any]:
    """Return a column's cell in each row: NaN for a gap among plain numbers, and else None."""
    entries = (
        np.where(column.known, column.entries, np.array(None)) if column.entries.dtype == object else column.entries
    )
    return entries[column.codes]


def typed_cells(column: Column, cells: NDArray[Any]) -> NDArray[Any]:
    """Turn the cells of a column of text into numbers, if that loses nothing: no word, unit or leading zero."""
    if column.unit or np.isnan(column.numbers[column.known]).any() or has_codes(column):
        return cells
    numbers = dict(zip(column.entries.tolist(), column.numbers.tolist(), strict=True))
    typed = [None if cell is None else numbers.get(cell, cell) for cell in cells.tolist()]
    is_whole = all(
        cell is None or (not isinstance(cell, str) and cell % 1 == 0 and abs(cell) < 2**53) for cell in typed
    )
    return np.array([cell if cell is None or not is_whole else int(cell) for cell in typed], dtype=object)
