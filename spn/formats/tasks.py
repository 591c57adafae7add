"""Files of tasks: rows with a field for each variable, and the USP pair of query and evidence files."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from operator import getitem
from pathlib import Path

import numpy as np

from spn.arrays import Floats, Longs
from spn.errors import InputError
from spn.formats.blocks import positions
from spn.formats.records import Records, read_records
from spn.formats.text import AnyPath, FileError, quoted, reading
from spn.map.task import MAXIMIZE, SUM_OUT, Tasks, from_cells
from spn.network import Network
from spn.variables import Variable

MAX_CELLS = 500_000_000

_SEPARATORS = ",;\t| "
_TOP_ROWS = 20  # How far down the separator and the header are looked for.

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


def read_rows(network: Network, path: AnyPath) -> Tasks:
    """Read one task a line: for each variable a state or value, `?` (maximise) or `*` (sum out).

    A header of the variables' names, in any order, may come first.

    Raises:
        InputError: a line has the wrong number of fields, or a field is not a state of its variable.
    """
    with reading(path) as text:
        lines = text.split("\n")
        separator = max(_SEPARATORS, key=lambda separator: _fit(network, lines, separator))
        rows = _rows(lines, separator)
        top = list(islice(rows, _TOP_ROWS))
        meanings = _meanings(network, separator)
        order, skipped = _read_heading(network, top, meanings)
        variables, meanings = [network.variables[i] for i in order], [meanings[i] for i in order]
        fields = (_read_row(row, variables, meanings) for row in chain(top[skipped:], rows))
        cells = np.fromiter(chain.from_iterable(fields), dtype=np.float64).reshape(-1, len(order))
        if not len(cells):
            raise InputError("the file has no tasks")
        return Tasks(
            np.take(cells, np.argsort(order), axis=1), np.ones(network.slot_start[-1], dtype=np.bool_)
        )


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


def _fit(network: Network, lines: list[str], separator: str) -> int:
    """Count the fields at the top of the file that make sense if `separator` divides them."""
    if not any(separator in line for line in lines[: 10 * _TOP_ROWS]):
        return 0
    meanings, names = _meanings(network, separator), {name.casefold() for name in network.names}
    try:
        return sum(
            field.strip().casefold() in names or meaning.knows(field)
            for _, fields in islice(_rows(lines, separator), _TOP_ROWS)
            for meaning, field in zip(meanings[:100], fields, strict=False)
        )
    except FileError:
        return 0


def _read_heading(network: Network, top: list[Row], meanings: list[_Cells]) -> tuple[list[int], int]:
    """Return the variable of each column, and how many rows of titles and names come before the tasks."""
    plain = list(range(len(meanings)))
    names = {name.casefold() for name in network.names}
    for number, (line, fields) in enumerate(top):
        is_task = all(map(_Cells.knows, meanings, fields))
        if not is_task and 2 * sum(field.strip().casefold() in names for field in fields) > len(fields):
            return _read_header(network, line, fields), number + 1
        if is_task:
            break
    is_title = [
        len(fields) == 1 < len(meanings)
        and any(map(str.isalpha, fields[0]))
        and not meanings[0].knows(fields[0])
        or fields[0].startswith("#")
        and not meanings[0].knows(fields[0])
        for _, fields in top
    ]
    return plain, is_title.index(False) if False in is_title else 0


def _read_header(network: Network, line: int, fields: list[str]) -> list[int]:
    try:
        order = [network.index(field) for field in fields]
    except InputError as error:
        raise FileError(line, str(error)) from None
    counts = np.bincount(order, minlength=len(network.names))
    for variable in np.flatnonzero(counts != 1)[:1]:
        raise FileError(
            line, f"the header names {network.names[variable]} {counts[variable]} times, not once"
        )
    return order


def _read_row(row: Row, variables: Sequence[Variable], meanings: list[_Cells]) -> list[float]:
    line, fields = row
    if len(fields) != len(meanings):
        raise FileError(line, f"expected {len(meanings)} fields, one a variable, but found {len(fields)}")
    try:
        return list(map(getitem, meanings, fields))
    except KeyError:
        at = [*map(_Cells.knows, meanings, fields)].index(False)
    name, field = variables[at].name, quoted(fields[at].strip())
    if variables[at].states:
        wanted = f"one of its states ({variables[at].listed()}), ? to maximise it or * to sum it out"
        raise FileError(line, f"{name} has no state {field}; write {wanted}")
    raise FileError(line, f"{name} is continuous and takes a finite number, or * to sum it out, not {field}")


def read_usp_tasks(network: Network, query: AnyPath, evidence: AnyPath | None = None) -> Tasks:
    """Read lines `COUNT VARIABLE ...` to maximise, and lines `COUNT VARIABLE STATE ...` of evidence.

    Every other variable is summed out. A `.map` file alone holds the two kinds of line in turn.

    Raises:
        InputError: a count, variable or state is wrong, or the two files differ in length.
    """
    with reading(query) as text:
        asked = read_records(text, (), separators=",;")
        if not 0 < len(asked.code) * len(network.names) <= MAX_CELLS:
            raise InputError(f"expected at least one task, and at most {MAX_CELLS:,} cells in all")
        if evidence is None and Path(query).suffix.lower() == ".map":
            odd = np.arange(len(asked.code)) % 2 == 1
            cells = _with_evidence(network, _queries(network, asked.select(~odd)), asked.select(odd))
        else:
            cells = _queries(network, asked)
    if evidence is not None:
        with reading(evidence) as text:
            cells = _with_evidence(network, cells, read_records(text, (), separators=",;"))
    return from_cells(network, cells)


def _queries(network: Network, records: Records) -> Floats:
    task, variable = _listed(network, records, "COUNT VARIABLE ...", 1)
    for at in np.flatnonzero(network.sizes[variable] == 0)[:1]:
        cause = f"{network.names[variable[at]]} is continuous and cannot be maximised"
        raise FileError(int(records.line[task[at]]), cause)
    cells = np.full((len(records.code), len(network.names)), SUM_OUT)
    cells[task, variable] = MAXIMIZE
    return cells


def _with_evidence(network: Network, queries: Floats, records: Records) -> Floats:
    if len(records.code) != len(queries):
        raise InputError(f"there are {len(records.code)} lines of evidence for {len(queries)} queries")
    task, variable = _listed(network, records, "COUNT VARIABLE STATE ...", 2)
    state, size = records.rest(2, 2), network.sizes[variable]
    cells = queries.copy()
    cells[task, variable] = state
    is_state = (state >= 0) & (state < size) & (state == np.floor(state))
    for bad, cause in (
        (~np.where(size > 0, is_state, np.isfinite(state)), "{} has no state {:g}"),
        (queries[task, variable] == MAXIMIZE, "{} cannot be both maximised and given as {:g}"),
        (cells[task, variable] != state, "{} is given twice, as {:g} and otherwise"),
    ):
        for at in np.flatnonzero(bad)[:1]:
            raise FileError(int(records.line[task[at]]), cause.format(network.names[variable[at]], state[at]))
    return cells


def _listed(network: Network, records: Records, layout: str, step: int) -> tuple[Longs, Longs]:
    """Return the task and the position of each variable that the lines list."""
    counts = (records.expect(layout, 1, step).size - 1) // step
    records.refuse(records.column(0) != counts, f"the count does not match the rest of `{layout}`")
    task, numbers = np.repeat(np.arange(len(counts)), counts), records.children(1, step, "variable")[1]
    numbered = all(re.fullmatch(r"x[0-9]{1,9}", name) for name in network.names)
    known = np.array([int(name[1:]) for name in network.names]) if numbered else np.arange(len(network.names))
    variable = positions(known, numbers)[1]
    for at in np.flatnonzero(variable < 0)[:1]:
        cause = f"unknown variable {numbers[at]}; the network's run from {known.min()} to {known.max()}"
        raise FileError(int(records.line[task[at]]), cause)
    return task, variable
