"""Files of tasks: rows with a field for each variable, and the USP and UAI pairs of query and evidence files."""

from pathlib import Path

import numpy as np

from spn.base.arrays import Floats, Longs
from spn.base.errors import InputError
from spn.base.text import AnyPath, FileError, reading
from spn.formats.blocks import positions
from spn.formats.records import Records, read_records
from spn.formats.rows import read_cells
from spn.model.evidence import MAXIMIZE, SUM_OUT, Tasks, from_cells
from spn.model.graphical import GraphicalModel
from spn.model.naming import numbers_of
from spn.model.network import Model
from spn.model.variables import are_values

MAX_CELLS = 500_000_000


def read_rows(network: Model, path: AnyPath) -> Tasks:
    """Read one task a line: for each variable a state or value, `?` (maximise) or `*` (sum out).

    A header of the variables' names, in any order, may come first.

    Raises:
        InputError: a line has the wrong number of fields, or a field is not a state of its variable.
    """
    return Tasks(read_cells(network, path), np.ones(network.slot_start[-1], dtype=np.bool_))


def read_usp_tasks(network: Model, query: AnyPath | None, evidence: AnyPath | None = None) -> Tasks:
    """Read lines `COUNT VARIABLE ...` to maximise, and lines `COUNT VARIABLE STATE ...` of evidence.

    Every other variable is summed out or, without a query file, maximised. A `.map` file alone holds the two kinds
    of line in turn. UAI's files for a graphical model are alike, but may break their lines anywhere.

    Raises:
        InputError: a count, variable or state is wrong, or the two files differ in length.
    """
    cells = np.full((1, len(network.names)), SUM_OUT)
    if query is not None:
        with reading(query) as text:
            asked = read_records(text, (), separators=",;")
            if not 0 < len(asked.code) * len(network.names) <= MAX_CELLS:
                raise InputError(f"expected at least one task, and at most {MAX_CELLS:,} cells in all")
            if evidence is None and Path(query).suffix.lower() == ".map" and not isinstance(network, GraphicalModel):
                odd = np.arange(len(asked.code)) % 2 == 1
                cells = _with_evidence(network, _queries(network, asked.select(~odd)), asked.select(odd))
            else:
                cells = _queries(network, _regrouped(asked, 1) if isinstance(network, GraphicalModel) else asked)
    if evidence is not None:
        with reading(evidence) as text:
            given = read_records(text, (), separators=",;")
            if isinstance(network, GraphicalModel) and len(given.code):
                given = _regrouped(given, 2)
                if len(cells) == 1 and len(given.code) * cells.size <= MAX_CELLS:
                    cells = np.repeat(cells, len(given.code), axis=0)
            if len(given.code) or not isinstance(network, GraphicalModel):
                cells = _with_evidence(network, cells, given)
    return from_cells(network, np.where(np.isnan(cells), MAXIMIZE, cells) if query is None else cells)


def read_one_evidence(network: Model, path: AnyPath) -> dict[str, object]:
    """Read an evidence file of one task, as a mapping from names to states."""
    cells = read_usp_tasks(network, None, path).cells if network.sizes.all() else None
    if cells is None or len(cells) != 1:
        raise InputError(f"{path}: expected the evidence of one task, on a network of discrete variables")
    given = zip(network.variables, cells[0].tolist(), strict=True)
    return {variable.name: variable.states[int(cell)] for variable, cell in given if cell != MAXIMIZE}


def _regrouped(records: Records, step: int) -> Records:
    """Return a record for each list that starts with its count. Older evidence files first count their lists."""
    numbers = records.numbers
    if (records.size == 1 + step * records.column(0)).all():
        return records
    for skipped in (0, 1)[:step]:
        firsts = [skipped]
        while firsts[-1] < len(numbers) and 0 <= numbers[firsts[-1]] <= len(numbers):
            firsts.append(firsts[-1] + 1 + step * int(numbers[firsts[-1]]))
        if firsts[-1] == len(numbers) and len(firsts) - 1 == (numbers[0] if skipped else 1):
            first = np.array(firsts[:-1], dtype=np.int64)
            line = records.line[np.searchsorted(records.first, first, side="right") - 1]
            return Records((), np.zeros(len(first), np.uint8), line, first, np.diff(firsts), numbers)
    return records


def _queries(network: Model, records: Records) -> Floats:
    task, variable = _listed(network, records, "COUNT VARIABLE ...", 1)
    for at in np.flatnonzero(network.sizes[variable] == 0)[:1]:
        cause = f"{network.names[variable[at]]} is continuous and cannot be maximised"
        raise FileError(int(records.line[task[at]]), cause)
    cells = np.full((len(records.code), len(network.names)), SUM_OUT)
    cells[task, variable] = MAXIMIZE
    return cells


def _with_evidence(network: Model, queries: Floats, records: Records) -> Floats:
    if len(records.code) != len(queries):
        raise InputError(f"there are {len(records.code)} lines of evidence for {len(queries)} queries")
    task, variable = _listed(network, records, "COUNT VARIABLE STATE ...", 2)
    state, size = records.rest(2, 2), network.sizes[variable]
    cells = queries.copy()
    cells[task, variable] = state
    for bad, cause in (
        (~are_values(state, size), "{} has no state {:g}"),
        (queries[task, variable] == MAXIMIZE, "{} cannot be both maximised and given as {:g}"),
        (cells[task, variable] != state, "{} is given twice, as {:g} and otherwise"),
    ):
        for at in np.flatnonzero(bad)[:1]:
            raise FileError(int(records.line[task[at]]), cause.format(network.names[variable[at]], state[at]))
    return cells


def _listed(network: Model, records: Records, layout: str, step: int) -> tuple[Longs, Longs]:
    """Return the task and the position of each variable that the lines list."""
    counts = (records.expect(layout, 1, step).size - 1) // step
    records.refuse(records.column(0) != counts, f"the count does not match the rest of `{layout}`")
    task, numbers = np.repeat(np.arange(len(counts)), counts), records.children(1, step, "variable")[1]
    network.check_order("give the tasks by name, with --given or with --rows and a header")
    known = np.array(numbers_of(network.names) or range(len(network.names)))
    variable = positions(known, numbers)[1]
    for at in np.flatnonzero(variable < 0)[:1]:
        cause = f"unknown variable {numbers[at]}; the network's run from {known.min()} to {known.max()}"
        raise FileError(int(records.line[task[at]]), cause)
    return task, variable
