"""Which records of a file are its header and its rows, and which are titles, units, totals and notes."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spn.base.errors import InputError
from spn.model.naming import numbers_of
from spn.model.network import Model
from spn.model.variables import Variable
from spn.tables.columns import MISSING, TableWarning
from spn.tables.matching import NUMBERED
from spn.tables.numbers import parse_number, unit_of

SAMPLE = 200  # The records that decide the layout, and the cells of a column that decide the decimal mark.

_MOST_TITLES = 20
_TOTALS = ("total", "totals", "grand total")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
_UNIT = re.compile(r"[^\W\d_]|[%°$¢-¥₠-₿]")


class Record(NamedTuple):
    cells: list[str]
    first: int  # It takes up `lines[first:end]`.
    end: int


class Outline(NamedTuple):
    header: Record | None
    names: list[str]
    rows: Iterator[Record]  # Each has a cell for every name.


def find_outline(path: Path, records: Iterator[Record], has_header: bool | None, network: Model | None) -> Outline:
    """Find the table among a file's records. A network, if one is at hand, helps to tell a header from a row.

    With `has_header` None, as in a file of tasks, only the network's names make a header, empty rows do not
    count, and a row may stop after its last variable.

    Raises:
        InputError: there is no table, or its first line may be a row. `rows` raises for a row of another length.
    """
    is_tasks = has_header is None
    if is_tasks:
        records = _without_empty_ends(records)
    sample = list(islice(records, SAMPLE))
    if not sample:
        raise InputError(f"{path} holds no {'tasks' if is_tasks else 'table'}")
    start, has_header = _find_top(path, sample, has_header, network)
    top, sample = sample[start], sample[start + has_header :]
    names = _names(top.cells if has_header else [""] * len(top.cells), network if has_header else None)
    needed = len(names) - (len(names) > 1 and not top.cells[-1].strip())
    variables: list[Variable | None] = [None] * len(names)
    if network and has_header:
        variables = [None if at is None else network.variables[at] for at in map(network.by_name.find, names)]
        if is_tasks:
            needed = max(position for position, variable in enumerate(variables) if variable) + 1
    elif network:
        variables[0] = network.variables[0]
    if has_header and _starts_with_units(sample, top, variables):
        _warn(path, sample.pop(0), "this line of units is not a row")
    rows = _without_notes(path, _rows(path, chain(sample, records), top, has_header, needed), variables[0])
    return Outline(top if has_header else None, names, rows)


def find_names(top: Sequence[Record], network: Model, is_tasks: bool = False) -> int | None:
    """Return the position of the record that holds mostly the network's names, if no row comes before it."""
    width = min(len(network.names), SAMPLE, max((len(_trimmed(cells)) for cells, _, _ in top), default=0))
    for position, (cells, _, _) in enumerate(top[:_MOST_TITLES]):
        is_row = is_row_of(network, cells)
        if is_row and is_tasks:
            break
        named = {network.by_name.find(cell) for cell in {*cells, cells[0].lstrip("# ")}} - {None}
        if len(named) == len(network.names) if is_row else 2 * len(named) > width:
            return position
        if is_row:
            break
    return None


def is_row_of(network: Model, cells: Sequence[str]) -> bool:
    """Whether a record has a cell for each variable, and its first cells make sense in the variables' order."""
    is_as_wide = len(cells) >= len(network.names) >= len(_trimmed(cells)) > 0
    return is_as_wide and network.is_ordered and all(map(_suits, network.variables, cells[:SAMPLE]))


def is_number(text: str) -> bool:
    unit = unit_of([text])
    return not math.isnan(parse_number(unit.removed(text) if unit else text, "."))


def _names(cells: list[str], network: Model | None) -> list[str]:
    """A column without a name is called by its number, unless it might then pass for another, as an index would."""
    names = [cell.strip() for cell in cells]
    if network and network.by_name.find(names[0]) is None and network.by_name.find(names[0].lstrip("# ")) is not None:
        names[0] = names[0].lstrip("# ")  # As `numpy.savetxt` writes it.
    is_taken = any(map(NUMBERED.fullmatch, names)) or (network and numbers_of(network.names))
    return [name or f"{'Unnamed: ' if is_taken else 'x'}{position}" for position, name in enumerate(names)]


def _suits(variable: Variable | None, cell: str) -> bool:
    if variable is None or cell.strip() in MISSING or cell.strip() == "*":
        return variable is not None
    if not variable.states:
        return is_number(cell)
    return any(variable.find(state) is not None for state in (cell, cell.replace(",", ".")))


def _trimmed(cells: Sequence[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return list(cells[:end])


def _without_empty_ends(records: Iterator[Record]) -> Iterator[Record]:
    for record in records:
        if record.cells[-1].strip():
            yield record
        elif cells := _trimmed(record.cells):
            yield record._replace(cells=cells)


def _find_top(path: Path, sample: list[Record], has_header: bool | None, network: Model | None) -> tuple[int, bool]:
    """Return the position of the table's first record, and whether that is a header."""
    if network and has_header is not False and (start := find_names(sample, network, has_header is None)) is not None:
        return start, True
    start = _count_titles_over_rows(sample, network)
    cells = sample[start].cells
    if not has_header or (network and is_row_of(network, cells) and not _rise_evenly(cells, 2)):
        return start, False
    start = _count_titles_over_header(sample)
    top, below = sample[start], sample[start + 1 :]
    if top.cells[0].startswith("#") and _starts_with_units(below, top, [None] * len(top.cells)):
        return start + 1, True  # A remark, which happens to be as wide as the header under it.
    _check_header(path, top, below)
    return start, True


def _count_titles_over_header(records: list[Record]) -> int:
    """A title fills at most half of the columns in use, or has another width and is set apart."""
    filled = [[at for at, cell in enumerate(record.cells) if cell.strip()] for record in records]
    used = len(set(chain.from_iterable(filled)))
    is_index = [own == [1] and used == 2 for own in filled]  # As pandas writes one column.
    is_title = [
        is_apart or (2 * len(own) <= used and not index)
        for is_apart, own, index in zip(_set_apart(records), filled, is_index, strict=False)
    ]
    if False in is_title:
        return is_title.index(False)
    return len(is_title) if len(records[0].cells) != len(records[-1].cells) else 0


def _count_titles_over_rows(records: list[Record], network: Model | None) -> int:
    """Here a title must not look like the start of a row either."""
    width, first = _usual_width(records), network.variables[0] if network else None
    is_title = [
        (
            is_apart
            or len(cells) == 1 < width
            or cells[0].startswith("# " if len(cells) > 1 else "#")
            or (first is not None and _is_padded_title(cells))
        )
        and not (is_number(cells[0]) or _suits(first, cells[0]))
        for is_apart, (cells, _, _) in zip(_set_apart(records), records[:_MOST_TITLES], strict=False)
    ]
    return [*is_title, False].index(False) % _MOST_TITLES  # So many are rows after all.


def _usual_width(records: list[Record]) -> int:
    return Counter(len(record.cells) for record in reversed(records)).most_common(1)[0][0]


def _set_apart(records: list[Record]) -> list[bool]:
    """Tell of each record but the last whether it has an odd width, and starts with `#` or ends in a blank line."""
    width = _usual_width(records)
    return [
        len(cells) != width and (cells[0].startswith("#") or below.first > end)
        for (cells, _, end), below in pairwise(records)
    ]


def _is_padded_title(cells: list[str]) -> bool:
    return len(cells) > 1 and " " in cells[0].strip() and not _trimmed(cells[1:])


def _rise_evenly(cells: Sequence[str], least: int) -> bool:
    """Such numbers, as 0, 1, 2 or years, may be names."""
    steps = np.diff([parse_number(cell, ".") for cell in cells])
    return bool(len(cells) >= least and steps[0] > 0 and (steps == steps[0]).all())


def _check_header(path: Path, header: Record, below: list[Record]) -> None:
    """Refuse to lose a row as a header."""
    others = [record.cells for record in below if record.cells != header.cells]
    columns = [*zip(*others, strict=False), *[()] * len(header.cells)]
    named = [(name, column) for name, column in zip(header.cells, columns, strict=False) if name.strip() not in MISSING]
    may_be_names = _rise_evenly([name for name, _ in named], 3)
    if named and all(name in column or (is_number(name) and not may_be_names) for name, column in named):
        cause = "this line looks like a row, not the names of columns; add a header or give --no-header"
        raise InputError(f"{path}:{header.first + 1}: {cause}")


def _starts_with_units(sample: list[Record], header: Record, variables: list[Variable | None]) -> bool:
    """Whether the first record has words such as `kg` over columns of numbers, and nothing that a row would hold."""
    rows = [cells for cells, _, _ in sample[1:] if len(cells) >= len(sample[0].cells) and cells != header.cells]
    units, others, is_rule = 0, 0, not "".join(sample[0].cells if rows else ()).strip(" -")  # Only dashes.
    for position, (cell, variable) in enumerate(zip(sample[0].cells if rows else (), variables, strict=False)):
        below = {cells[position].strip() for cells in rows}
        if not cell.strip(" -"):
            units += is_rule and bool(cell.strip()) and cell.strip() not in below
            continue
        if is_number(cell) or cell.strip() in below or _suits(variable, cell):
            return False
        known = below - MISSING - {"*"}
        if cell.strip() not in MISSING and _UNIT.search(cell) and 2 * sum(map(is_number, known)) > len(known):
            units += 1
        elif not _BRACKETED.fullmatch(cell.strip()):
            others += 1
    return units > others


def _rows(path: Path, records: Iterator[Record], top: Record, has_header: bool, needed: int) -> Iterator[Record]:
    """Yield the records of the table, each as wide as the first. Separators at a line's end do not count."""
    width = len(top.cells)
    is_wordy = has_header and any(name.strip() and not is_number(name) for name in top.cells)
    repeated = top.cells if is_wordy else None  # Where files were joined.
    note = None  # A line of words is a note if no row follows it.
    for record in records:
        cells = record.cells
        if cells == repeated:
            continue
        if len(cells) != width:
            if cells[0].startswith("# " if len(cells) > 1 else "#") or cells[0] == "#":
                continue
            if len(cells) == 1 and " " in cells[0].strip() and needed > 1:
                note = note or record
                continue
            is_empty = not "".join(cells).strip()
            if not is_empty and (len(cells) < needed or "".join(cells[width:]).strip()):
                raise _ragged(path, note or record, top, has_header)
            record = record._replace(cells=(cells + [""] * width)[:width])
        if note:
            raise _ragged(path, note, top, has_header)
        yield record


def _without_notes(path: Path, rows: Iterator[Record], first: Variable | None) -> Iterator[Record]:
    """Leave out a closing line of totals, and the closing notes that a spreadsheet saved as wide as the rows."""
    held: list[Record] = []  # The latest rows, as long as they might be those.
    seen = totals = 0
    for record in rows:
        cells = record.cells
        is_total = len(cells[0]) >= len("total") and _is_total(cells) and not _suits(first, cells[0])
        if is_total or (not cells[-1].strip() and len(cells) > 1 and not "".join(cells[1:]).strip()):
            totals += is_total
            held.append(record)
            continue
        if held:
            yield from held
            held.clear()
        seen = record.end
        yield record
    is_apart, has_rows = False, seen > 0
    for record in held:
        text = record.cells[0].strip()
        is_apart |= seen < record.first or not text
        if totals == 1 and _is_total(record.cells):
            _warn(path, record, "this line of totals is not a row")
        elif has_rows and is_apart and " " in text and not _suits(first, text):
            _warn(path, record, "this note is not a row")
        else:
            yield record
        seen = record.end


def _is_total(cells: list[str]) -> bool:
    return len(cells) > 1 and cells[0].strip(" :").casefold() in _TOTALS


def _warn(path: Path, record: Record, text: str) -> None:
    warnings.warn(f"{path}:{record.first + 1}: {text}", TableWarning, stacklevel=2)


def _ragged(path: Path, record: Record, top: Record, has_header: bool) -> InputError:
    other = f"{'the header on ' * has_header}line {top.first + 1} has {len(top.cells)}"
    cells = f"{len(record.cells)} cell{'s' * (len(record.cells) != 1)}"
    return InputError(f"{path}:{record.first + 1}: this row has {cells}, but {other}")
