"""From a table's columns to a network's cells: state positions, continuous values, and NaN for unknown."""

import math
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Floats
from spn.base.errors import InputError
from spn.model.network import Network
from spn.model.variables import Variable
from spn.tables.columns import Column, Table, TableLike, TableWarning, as_array, as_table, fold, is_frame
from spn.tables.kinds import kind_of

Sources = Sequence[int | None]  # For each variable, its column.

_ROWS_LISTED = 100
_NUMBERED = re.compile(r"[xV](\d{1,9})")  # What variables are called when their file gives no names.


class Encoded(NamedTuple):
    cells: Floats  # By row and variable. A cell that could not be read is NaN.
    faults: dict[int, str]  # For each row with such a cell, why.


def warn_of_rows(table: Table, faults: Mapping[int, str], outcome: str) -> None:
    """Issue one warning, with a line for each of the first rows that have a fault."""
    lines = [f"{table.place(row)}: {faults[row]} ({outcome})" for row in sorted(faults)[:_ROWS_LISTED]]
    if len(faults) > _ROWS_LISTED:
        lines.append(f"and so for {len(faults) - _ROWS_LISTED:,} more rows")
    if lines:
        warnings.warn("\n".join(lines), TableWarning, stacklevel=3)


def cells_of(network: Network, table: TableLike, *, strict: bool = True) -> Encoded:
    """Match and encode a table.

    Raises:
        InputError: the columns do not match the variables or, if `strict`, a cell cannot be read.
    """
    if not isinstance(table, Table) and not is_frame(table):
        table = as_array(table)
        if _holds_cells(network, table):
            return Encoded(np.asarray(table, dtype=np.float64), {})
    table = as_table(table)
    cells, faults = encode(network.variables, table, match(network, table))
    if strict and faults:
        raise InputError(f"{table.place(min(faults))}: {faults[min(faults)]}")
    return Encoded(cells, faults)


def _holds_cells(network: Network, array: Floats) -> bool:
    """Whether an array needs no translation, as when all states are numbered from 0."""
    if array.dtype == object or array.shape[1] != len(network.sizes):
        return False
    if any(variable.states and not isinstance(variable.states, range) for variable in network.variables):
        return False
    is_state = (array >= 0) & (array < network.sizes) & (array == np.rint(array))
    return bool((is_state | np.isnan(array) | ((network.sizes == 0) & ~np.isinf(array))).all())


def match(network: Network, table: Table) -> Sources:
    """Find each variable's column: by name or, where one side has no names, by position.

    Raises:
        InputError: there is no telling which column is which.
    """
    width, names = len(table.columns), network.names
    numbers = [int(found[1]) for name in names if (found := _NUMBERED.fullmatch(name))]
    is_numbered = len(numbers) == len(names)
    if table.has_names:
        sources = _by_name(names, table)
        absent = [name for name, source in zip(names, sources, strict=True) if source is None]
        if absent and is_numbered and width == len(names):  # A header x1, x2, ... may count from 1.
            return range(width)
        if len(absent) < len(names):
            if absent and width > len(names) - len(absent):
                text = f"{table.source} has no column for {_some(absent)}, taken as unknown"
                warnings.warn(text, TableWarning, stacklevel=4)
            return sources
        if not is_numbered:
            raise InputError(f"{table.source}: no column has the name of a variable ({_some(names)})")
    if width == len(names):
        return range(width)
    # The network may have been learned from such a table, without its identifiers and empty columns.
    last = max(numbers) if is_numbered else width
    if last < width and all(kind_of(column).variable is None for column in table.columns[last + 1 :]):
        return numbers
    raise InputError(f"{table.source} has {width} columns, but the network has {len(names)} variables")


def _by_name(names: Sequence[str], table: Table) -> Sources:
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    taken = set(names)
    for position, column in enumerate(table.columns):
        exact.setdefault(column.name, []).append(position)
        if column.name not in taken:
            loose.setdefault(_loosen(column.name), []).append(position)
    found = [exact.get(name) or loose.pop(_loosen(name), []) for name in names]
    for name, positions in zip(names, found, strict=True):
        if len(positions) > 1:
            raise InputError(f"{table.source} has {len(positions)} columns named {name}")
    return [positions[0] if positions else None for positions in found]


def _loosen(name: str) -> str:
    return re.sub(r"[\s_]", "", fold(name.removeprefix("'")))  # We write a formula with that mark.


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


def encode(variables: Sequence[Variable], table: Table, sources: Sources) -> Encoded:
    cells = np.full((table.rows, len(variables)), np.nan, order="F")
    faults: dict[int, str] = {}
    for position, (variable, source) in enumerate(zip(variables, sources, strict=True)):
        if source is None:
            continue
        column, values, is_bad = _read(variable, table.columns[source])
        cells[:, position] = values[column.codes]
        if is_bad.any():
            for row in np.flatnonzero(is_bad[column.codes]).tolist():
                if row not in faults:
                    faults[row] = _explain(variable, column.entries[column.codes[row]])
    return Encoded(cells, faults)


def _read(variable: Variable, column: Column) -> tuple[Column, Floats, Bools]:
    """Return the column, perhaps merged, with the cell of each of its entries and whether that is a fault."""
    values = column.numbers
    if variable.states:
        is_position = (values >= 0) & (values < len(variable.states)) & (values == np.rint(values))
        if not isinstance(variable.states, range) or not (is_position | ~column.known).all():
            column = column.merged()
            values = state_positions(variable, column)
    is_bad = column.known & np.isnan(values)
    if column.entries.dtype == object:  # Task files mark an unknown cell with `*`.
        is_bad[is_bad] = [str(entry).strip() != "*" for entry in column.entries[is_bad]]
    return column, values, is_bad


def state_positions(variable: Variable, column: Column) -> Floats:
    """Return the state of each entry of a merged column, and NaN where there is none."""
    words = {state: position for position, state in enumerate(variable.states) if isinstance(state, str)}
    folded: dict[str, list[int]] = {}
    for word, position in words.items():
        folded.setdefault(fold(word), []).append(position)

    def find(entry: object, known: bool, number: float) -> int | None:
        if not isinstance(entry, str):
            return variable.find(entry) if known else None
        text = entry.strip()
        if text in words and text:  # A network may have a state called `NA`.
            return words[text]
        if not known:
            return None
        found = variable.find(entry if math.isnan(number) else number)
        alike = folded.get(fold(text.removeprefix("'")), [])  # We write a formula with that mark.
        return alike[0] if found is None and len(alike) == 1 else found

    found = map(find, column.entries.tolist(), column.known.tolist(), column.numbers.tolist())
    return np.array(list(found), dtype=np.float64)


def spellings(variable: Variable, column: Column) -> dict[int, object]:
    """Return the commonest way in which a column writes each state that it holds."""
    column = column.merged()
    positions = state_positions(variable, column)
    order = np.argsort(column.counts(), kind="stable")
    return {int(positions[entry]): column.entries[entry] for entry in order[~np.isnan(positions[order])]}


def _explain(variable: Variable, entry: object) -> str:
    text = str(entry).strip()
    text = " ".join((text if len(text) <= 60 else text[:57] + "...").splitlines())
    if not variable.states:
        return f"{variable.name} takes a finite number, not {text}"
    return f"{variable.name} has no state {text}; its states are {_some(list(map(str, variable.states)))}"
