"""Files of rows, as people and spreadsheets save them: a task a line, and a field a variable."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from operator import getitem

import numpy as np

from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.base.text import FileError, quoted
from spn.model.evidence import MAXIMIZE, SUM_OUT
from spn.model.network import Network
from spn.model.variables import Variable

_SEPARATORS = ",;\t| "
_TOP_LINES, _TOP_ROWS, _TOP_COLUMNS = 200, 20, 100  # Where the separator and the header are looked for.

Row = tuple[int, list[str]]  # A line's number and its fields.


class _Cells(dict[str, float]):
    """What each field met so far means for a variable. Variables with the same states share one."""

    def __init__(self, variable: Variable, separator: str) -> None:
        super().__init__()
        self.variable, self.separator = variable, separator

    def __missing__(self, field: str) -> float:
        text, states = field.strip(), self.variable.states
        if text == "*" or (text == "?" and states):
            self[field] = SUM_OUT if text == "*" else MAXIMIZE
            return self[field]
        # In a file with semicolons, or wherever it cannot set off thousands, a comma is a decimal point.
        decimal = self.separator == ";" or not re.search(r",\d{3}$", text)
        number = text.replace(",", ".") if decimal else text
        if not states:
            return _finite(number)
        state = self.variable.find(field)
        state = self.variable.find(number) if state is None else state
        if state is None:
            raise KeyError(field)
        self[field] = state
        return state

    def knows(self, field: str) -> bool:
        try:
            self[field]
        except KeyError:
            return False
        return True


def _finite(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        raise KeyError(text) from None
    if not math.isfinite(number):
        raise KeyError(text)
    return number


def read_cells(network: Network, text: str) -> Floats:
    lines = io.StringIO(text).readlines()
    names = {name.casefold() for name in network.names}
    separator = max(_SEPARATORS, key=lambda separator: _fit(network, names, lines[:_TOP_LINES], separator))
    rows, meanings = _rows(lines, separator), _meanings(network, separator)
    top = list(islice(rows, _TOP_ROWS))
    header = _find_header(names, top, meanings)
    if header is None:
        titles = next((number for number, (_, row) in enumerate(top) if not _is_title(row, meanings)), 0)
        rows = chain(top[titles:], rows)
    else:
        rows = _by_header(network, names, top[header], chain(top[header + 1 :], rows))
    cells = chain.from_iterable(_read_row(network, row, meanings) for row in rows)
    table = np.fromiter(cells, dtype=np.float64).reshape(-1, len(meanings))
    if not len(table):
        raise InputError("the file has no tasks")
    return table


def _rows(lines: list[str], separator: str) -> Iterator[Row]:
    """Yield the rows that are not empty, without any empty fields at their ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for fields in reader:
            while fields and not fields[-1].strip():
                fields.pop()
            if fields:
                yield reader.line_num, fields
    except csv.Error as error:
        raise FileError(reader.line_num, str(error)) from None


def _meanings(network: Network, separator: str) -> list[_Cells]:
    one_of_each = {variable.states: variable for variable in network.variables}
    shared = {states: _Cells(variable, separator) for states, variable in one_of_each.items()}
    return [shared[variable.states] for variable in network.variables]


def _fit(network: Network, names: set[str], lines: list[str], separator: str) -> int:
    """Count the fields at the top of the file that make sense if `separator` divides them."""
    count = 0
    if any(separator in line for line in lines):
        meanings = _meanings(network, separator)[:_TOP_COLUMNS]
        with suppress(FileError):
            for _, fields in islice(_rows(lines, separator), _TOP_ROWS):
                pairs = zip(meanings, fields, strict=False)
                count += sum(field.strip().casefold() in names or cells.knows(field) for cells, field in pairs)
    return count


def _find_header(names: set[str], top: list[Row], meanings: list[_Cells]) -> int | None:
    for number, (_, fields) in enumerate(top):
        if all(map(_Cells.knows, meanings, fields)):
            break
        if 2 * sum(field.strip().casefold() in names for field in fields) > min(len(fields), len(meanings)):
            return number
    return None


def _is_title(fields: list[str], meanings: list[_Cells]) -> bool:
    stands_alone = len(fields) == 1 < len(meanings) and any(map(str.isalpha, fields[0]))
    return (stands_alone or fields[0].startswith("#")) and not meanings[0].knows(fields[0])


def _by_header(network: Network, names: set[str], header: Row, rows: Iterable[Row]) -> Iterator[Row]:
    """Put each row's fields in the variables' order. Columns that name no variable are left out."""
    line, titles = header
    if titles[0].strip().casefold() not in names:
        titles = [titles[0].lstrip("# "), *titles[1:]]  # As `numpy.savetxt` writes it.
    columns: list[list[int]] = [[] for _ in network.names]
    for column, title in enumerate(titles):
        if title.strip().casefold() in names:
            columns[network.index(title.strip())].append(column)
    for name, found in zip(network.names, columns, strict=True):
        if len(found) != 1:
            raise FileError(line, f"the header has {len(found) or 'no'} columns for {name}")
    order = [column for [column] in columns]
    needed = max(order) + 1
    for line, fields in rows:
        if not needed <= len(fields) <= len(titles):
            raise FileError(line, f"expected {len(titles)} fields, as in the header, but found {len(fields)}")
        yield line, [fields[column] for column in order]


def _read_row(network: Network, row: Row, meanings: list[_Cells]) -> list[float]:
    line, fields = row
    if len(fields) != len(meanings):
        raise FileError(line, f"expected {len(meanings)} fields, one a variable, but found {len(fields)}")
    try:
        return list(map(getitem, meanings, fields))
    except KeyError:
        at = [*map(_Cells.knows, meanings, fields)].index(False)
    variable = network.variables[at]
    name, field = variable.name, quoted(fields[at].strip())
    if variable.states:
        wanted = f"one of its states ({variable.listed()}), ? to maximise it or * to sum it out"
        raise FileError(line, f"{name} has no state {field}; write {wanted}")
    raise FileError(line, f"{name} is continuous and takes a finite number, or * to sum it out, not {field}")
