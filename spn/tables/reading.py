"""Reading a delimited text file as people save it, and remembering enough to write it back unchanged."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from itertools import chain, count, cycle, islice
from operator import getitem
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spn.base.errors import InputError
from spn.model.network import Model
from spn.tables.columns import MISSING, Column, Table, of_texts
from spn.tables.delimited import find_separator, read_lines, records_of
from spn.tables.numbers import decimal_mark
from spn.tables.outline import SAMPLE, Record, find_outline, is_number

_ROWS_AT_ONCE = 128  # Enough to spare Python's loop, and too few to wake the garbage collector.
# Among words these may be categories. Among numbers they can only be gaps, unlike `-` and `none`, which may be 0.
_FURTHER_MARKS = frozenset(
    case(mark)
    for mark in ("missing", "n.a.", "n.a", "n/a", "null", ".")
    for case in (str.lower, str.upper, str.capitalize)
)


class TextFormat(NamedTuple):
    """What the user says of a file. None is for the file to show."""

    header: bool | None = True  # None for a file of tasks, which comes without options.
    separator: str | None = None
    decimal: str | None = None
    missing: Collection[str] = MISSING
    encoding: str = "utf-8"
    sheet: str | None = None  # Of a workbook.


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


def read_sheet(path: Path, given: TextFormat, network: Model | None = None) -> Sheet:
    """Read a table. Titles above it, notes below it and blank lines are not rows.

    Raises:
        InputError: the file is not text, has no table, has a row of another length, or is ambiguous.
    """
    advice = "" if given.header is None else ", or give --encoding (cp1252, utf-16, ...)"
    mark, lines = read_lines(path, given.encoding, advice)
    separator = given.separator or find_separator(lines, network)
    header, names, rows = find_outline(path, records_of(path, lines, separator), given.header, network)
    entries: list[dict[str, int]] = [defaultdict(count().__next__) for _ in names]
    blocks, spans = [np.empty(0, dtype=np.int32)], list[int]()
    while block := list(islice(rows, _ROWS_AT_ONCE)):
        cells, firsts, ends = zip(*block, strict=True)
        codes = map(getitem, cycle(entries), chain.from_iterable(cells))
        blocks.append(np.fromiter(codes, dtype=np.int32, count=len(block) * len(names)))
        spans += chain.from_iterable(zip(firsts, ends, strict=True))
    by_column = np.asfortranarray(np.concatenate(blocks).reshape(-1, len(names))).T
    texts = list(map(tuple, entries))

    def place_of(text: str) -> str:
        return next((f"{path}:{number}" for number, line in enumerate(lines, 1) if text in line), str(path))

    decimal, decimals = find_decimals(place_of, texts, separator, given)
    missing = find_marks(zip(texts, texts, strict=True), given)

    @cache  # The columns of a wide file mostly hold the same few texts.
    def column_of(own: tuple[str, ...], decimal: str) -> Column:
        return of_texts("", own, by_column[0], decimal, missing)

    columns = [
        column_of(own, decimals[own])._replace(name=name, codes=own_codes)
        for name, own, own_codes in zip(names, texts, by_column, strict=True)
    ]
    table = Table(columns, bool(header), lambda row: f"{path}:{spans[2 * row] + 1}", str(path), is_file=True)
    return Sheet(table, mark, lines, header, spans, separator, decimal, given.encoding)


def find_marks(columns: Iterable[tuple[Iterable[str], Iterable[object]]], given: TextFormat) -> Collection[str]:
    """Return a file's marks for gaps, given each column's different texts and its cells.

    Unless the user has listed them, they are the usual ones, and any further ones that a column of numbers holds.
    """
    marks = set(given.missing)
    for texts, cells in columns if given.missing is MISSING else ():
        if found := _FURTHER_MARKS.intersection(texts) - marks:
            others = (
                {str(cell).strip() for cell in islice(cells, SAMPLE) if cell is not None} - MISSING - _FURTHER_MARKS
            )
            if 2 * sum(map(is_number, others)) > len(others):
                marks |= found
    return marks


def find_decimals(
    place_of: Callable[[str], str], columns: Iterable[tuple[str, ...]], separator: str | None, given: TextFormat
) -> tuple[str, dict[tuple[str, ...], str]]:
    """Return the decimal mark of a file and, by its texts, of each column.

    `1,234` follows the other numbers of its column, or else those of the file, or else the separator.
    """
    distinct = dict.fromkeys(columns)
    if given.decimal:
        return given.decimal, dict.fromkeys(distinct, given.decimal)
    mark, doubtful = decimal_mark(chain.from_iterable(islice(texts, SAMPLE) for texts in distinct))
    if mark is None and doubtful and separator not in (",", ";"):
        advice = (
            "write it with a point or without a comma" if given.header is None else "give --decimal , or --decimal ."
        )
        raise InputError(f"{place_of(doubtful)}: the comma in {doubtful} may mark decimals or thousands; {advice}")
    mark = mark or ("," if doubtful and separator == ";" else ".")
    return mark, {texts: decimal_mark(texts[:SAMPLE])[0] or mark for texts in distinct}
