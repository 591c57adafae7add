"""Reading a delimited text file as people save it, and remembering enough to write it back unchanged."""

import csv
import io
import math
import warnings
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count, islice
from operator import getitem
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spn.base.errors import InputError
from spn.tables.columns import MISSING, Table, TableWarning, of_texts
from spn.tables.numbers import decimal_mark, parse

_SEPARATORS = "\t;|,"  # If two fit equally well, the comma is a decimal one.
_TOTALS = ("total", "totals", "grand total")
_SAMPLE = 200  # The records that decide the layout, and the cells of a column that decide the decimal mark.


class Format(NamedTuple):
    """What the user says of a file. None is for the file to show."""

    header: bool = True
    separator: str | None = None
    decimal: str | None = None
    missing: Collection[str] = MISSING
    encoding: str = "utf-8"


class Record(NamedTuple):
    cells: list[str]
    first: int  # It takes up `lines[first:end]`.
    end: int


class Sheet(NamedTuple):
    """A table, and the text that it came from."""

    table: Table
    mark: str  # The byte-order mark, if there is one.
    lines: list[str]
    header: Record | None
    spans: Sequence[int]  # The `first` and `end` of each row, in turn.
    separator: str
    decimal: str
    encoding: str


def read_sheet(path: Path, given: Format) -> Sheet:
    """Read a table. Titles above it, notes below it and blank lines are not rows.

    Raises:
        InputError: the file is not text, has no table, has a row of another length, or is ambiguous.
    """
    mark, lines = _read_lines(path, given.encoding)
    separator = given.separator or _find_separator(path, lines)
    records = records_of(path, lines, separator)
    sample = list(islice(records, _SAMPLE))
    sample = sample[_count_titles(sample, given.header) :]
    if not sample:
        raise InputError(f"{path} holds no table")
    header = sample[0] if given.header else None
    if header:
        _check_header(path, header, sample[1:])
    top = sample[0].cells
    entries: list[dict[str, int]] = [defaultdict(count().__next__) for _ in top]
    rows = _rows(path, chain(sample[bool(header) :], records), sample[0], bool(header))
    codes, spans = array("i"), array("q")
    for cells, first, end in _without_totals(path, rows):
        codes.extend(map(getitem, entries, cells))
        spans.extend((first, end))
    decimal = given.decimal or _find_decimal(path, entries, separator)
    names = [(header and name.strip()) or f"x{position}" for position, name in enumerate(top)]
    by_column = np.asfortranarray(np.asarray(codes).reshape(-1, len(top))).T
    columns = [
        of_texts(name, list(texts), column, decimal, given.missing)
        for name, texts, column in zip(names, entries, by_column, strict=True)
    ]
    table = Table(columns, bool(header), lambda row: f"{path}:{spans[2 * row] + 1}", str(path))
    return Sheet(table, mark, lines, header, spans, separator, decimal, given.encoding)


def _read_lines(path: Path, encoding: str) -> tuple[str, list[str]]:
    try:
        text = path.read_bytes().decode(encoding)
    except LookupError:
        raise InputError(f"there is no text encoding called {encoding}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = f"this is not {encoding} text; save it as CSV in UTF-8, or give --encoding (cp1252, utf-16, ...)"
        raise InputError(f"{path}:{line}: {cause}") from None
    if "\0" in text:
        raise InputError(f"{path}: this is not {encoding} text; save it as CSV in UTF-8, or give --encoding")
    body = text.removeprefix("\ufeff")
    return text[: len(text) - len(body)], io.StringIO(body, newline="").readlines()


def records_of(path: Path | str, lines: Sequence[str], separator: str) -> Iterator[Record]:
    """Yield the records that are not blank lines."""
    # An open quote swallows the extra line at the end, and so gives itself away.
    reader = csv.reader(chain(lines, ["\n"]), delimiter=separator, skipinitialspace=True)
    first = 0
    try:
        for cells in reader:
            if cells and reader.line_num > len(lines):
                raise InputError(f"{path}:{first + 1}: a quote opens here and never closes")
            if len(cells) > 1 or (cells and not lines[first].isspace()):
                yield Record(cells, first, reader.line_num)
            first = reader.line_num
    except csv.Error:
        cause = f"a cell is past the limit of {csv.field_size_limit():,} characters; is a quote left open?"
        raise InputError(f"{path}:{first + 1}: {cause}") from None


def _find_separator(path: Path, lines: list[str]) -> str:
    """Choose the separator that gives the most records the same number of cells."""

    def agreement(separator: str) -> float:
        widths: list[int] = []
        with suppress(InputError):
            widths.extend(len(cells) for cells, _, _ in islice(records_of(path, lines, separator), _SAMPLE))
        agreeing = max(Counter(width for width in widths if width > 1).values(), default=0)
        return agreeing / len(widths) if widths and 2 * agreeing >= len(widths) else 0.0

    scores = {separator: agreement(separator) for separator in _SEPARATORS}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _count_titles(records: list[Record], has_header: bool) -> int:
    """A title fills at most half of the columns in use, or has another width and is set apart."""
    if not records:
        return 0
    filled = [[at for at, cell in enumerate(record.cells) if cell.strip()] for record in records]
    used = len(set(chain.from_iterable(filled)))
    width = Counter(len(record.cells) for record in reversed(records)).most_common(1)[0][0]
    for position, (cells, _, end) in enumerate(records[:-1]):
        is_apart = len(cells) != width and (cells[0].startswith("#") or records[position + 1].first > end)
        if has_header:
            is_index = filled[position] == [1] and used == 2  # As pandas writes one column.
            is_title = is_apart or (2 * len(filled[position]) <= used and not is_index)
        else:
            is_title = (is_apart or len(cells) == 1 < width) and math.isnan(parse(cells[0], "."))
        if not is_title:
            return position
    return len(records) - 1 if len(records[0].cells) != len(records[-1].cells) else 0


def _check_header(path: Path, header: Record, below: list[Record]) -> None:
    """Refuse to lose a row as a header. Numbers that rise evenly, such as 0, 1, 2 or years, may be names."""
    others = [record.cells for record in below if record.cells != header.cells]
    columns = [*zip(*others, strict=False), *[()] * len(header.cells)]
    named = [(name, column) for name, column in zip(header.cells, columns, strict=False) if name.strip() not in MISSING]
    recurs = np.array([name in column for name, column in named], dtype=np.bool_)
    numbers = np.array([parse(name, ".") for name, _ in named])
    steps = np.diff(numbers)
    rise_evenly = len(steps) > 1 and steps[0] > 0 and (steps == steps[0]).all()
    if named and (recurs | (~np.isnan(numbers) & (not rise_evenly))).all():
        cause = "this line looks like a row, not the names of columns; add a header or give --no-header"
        raise InputError(f"{path}:{header.first + 1}: {cause}")


def _rows(path: Path, records: Iterator[Record], top: Record, has_header: bool) -> Iterator[Record]:
    """Yield the records of the table, each as wide as the first. Separators at a line's end do not count."""
    width = len(top.cells)
    needed = len(top.cells) - (len(top.cells) > 1 and not top.cells[-1].strip())
    is_wordy = has_header and any(name.strip() and math.isnan(parse(name, ".")) for name in top.cells)
    repeated = top.cells if is_wordy else None  # Where files were joined.
    note = None  # A line of words is a note if no row follows it.
    for record in records:
        cells = record.cells
        if cells == repeated:
            continue
        if len(cells) != width:
            if len(cells) == 1 and cells[0].startswith("#"):
                continue
            if len(cells) == 1 and " " in cells[0].strip():
                note = note or record
                continue
            is_empty = not "".join(cells).strip()
            if not is_empty and (len(cells) < needed or "".join(cells[width:]).strip()):
                raise _ragged(path, note or record, top, has_header)
            record = record._replace(cells=(cells + [""] * width)[:width])
        if note:
            raise _ragged(path, note, top, has_header)
        yield record


def _without_totals(path: Path, rows: Iterator[Record]) -> Iterator[Record]:
    """Leave out a last row that starts with the word Total, if no other row does."""
    last, labelled = None, 0
    for record in rows:
        if last:
            yield last
        last = record
        labelled += record.cells[0].strip(" :").casefold() in _TOTALS
    if last and labelled == 1 and len(last.cells) > 1 and last.cells[0].strip(" :").casefold() in _TOTALS:
        warnings.warn(f"{path}:{last.first + 1}: this line of totals is not a row", TableWarning, stacklevel=2)
    elif last:
        yield last


def _ragged(path: Path, record: Record, top: Record, has_header: bool) -> InputError:
    other = f"{'the header on ' * has_header}line {top.first + 1} has {len(top.cells)}"
    cells = f"{len(record.cells)} cell{'s' * (len(record.cells) != 1)}"
    return InputError(f"{path}:{record.first + 1}: this row has {cells}, but {other}")


def _find_decimal(path: Path, entries: list[dict[str, int]], separator: str) -> str:
    mark, doubtful = decimal_mark(chain.from_iterable(islice(texts, _SAMPLE) for texts in entries))
    if mark is None and doubtful and separator not in ",;":
        cause = f"the comma in {doubtful} may mark decimals or thousands; give --decimal , or --decimal ."
        raise InputError(f"{path}: {cause}")
    return mark or ("," if doubtful and separator == ";" else ".")
