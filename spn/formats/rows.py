"""Files of rows: a task a line, and a field a variable."""

from pathlib import Path

import numpy as np

from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.base.text import AnyPath, quoted
from spn.model.evidence import MAXIMIZE, SUM_OUT
from spn.model.network import Model
from spn.model.variables import Variable
from spn.tables.columns import Column
from spn.tables.encoding import read_entries
from spn.tables.matching import by_name, match
from spn.tables.reading import TextFormat, read_sheet

_FAULT = -np.inf
_FORMAT = TextFormat(header=None, missing=("", "?", "*"))


def read_cells(network: Model, path: AnyPath) -> Floats:
    sheet = read_sheet(Path(path), _FORMAT, network)
    table = sheet.table
    if not table.rows:
        raise InputError(f"{path} holds no tasks")
    if not sheet.header and len(table.columns) != len(network.names):
        cause = f"expected {len(network.names)} fields, one a variable, but found {len(table.columns)}"
        raise InputError(f"{table.place(0)}: {cause}")
    cells = np.empty((len(network.names), table.rows))
    meanings: dict[tuple[object, int], Floats] = {}  # Most variables have the same states, and the same fields.
    columns: list[Column] = []
    for variable, source in zip(network.variables, (by_name if sheet.header else match)(network, table), strict=True):
        if source is None:
            cause = f"the header has no column for {variable.name}; for a table of evidence, use --cases"
            raise InputError(f"{path}:{sheet.header and sheet.header.first + 1}: {cause}")
        column = table.columns[source]
        if (key := (variable.states, id(column.entries))) not in meanings:
            meanings[key] = _meanings(variable, column)
        cells[len(columns)] = meanings[key][column.codes]
        columns.append(column)
    if (is_fault := cells.T == _FAULT).any():
        row, position = np.argwhere(is_fault)[0].tolist()
        field = columns[position].entries[columns[position].codes[row]]
        raise InputError(f"{table.place(row)}: {_explain(network.variables[position], quoted(field.strip()))}")
    return np.ascontiguousarray(cells.T)


def _meanings(variable: Variable, column: Column) -> Floats:
    """Return the cell of each of a column's entries."""
    values, fields = read_entries(variable, column)[1], np.array(list(map(str.strip, column.entries)), dtype=object)
    values = np.where(np.isnan(values), _FAULT, values)
    values[fields == "*"], values[fields == "?"] = SUM_OUT, MAXIMIZE if variable.states else _FAULT
    return values


def _explain(variable: Variable, field: str) -> str:
    if variable.states:
        wanted = f"one of its states ({variable.listed()}), ? to maximise it or * to sum it out"
        return f"{variable.name} has no state {field}; write {wanted}"
    return f"{variable.name} is continuous and takes a finite number, or * to sum it out, not {field}"
