"""Writing tables as text: a sheet with its gaps filled and nothing else changed, or new rows."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Floats
from spn.model.network import Model
from spn.model.variables import State, Variable
from spn.tables.columns import Column
from spn.tables.decoding import as_whole, spellings
from spn.tables.delimited import records_of
from spn.tables.matching import Sources
from spn.tables.numbers import parse_number, spell, spell_exactly
from spn.tables.reading import Sheet

_SPACED_CELL = re.compile(r'( *(?:"(?:[^"]|"")*"[^ ]*|[^ ]+)|(?<= ) *$) ?')  # Between cells, spaces may run on.


def cell_text(label: State, separator: str = ",", decimal: str = ".") -> str:
    """Write a name or a state so that a spreadsheet does not take it for a formula."""
    if not isinstance(label, str):
        return _quoted(str(label).replace(".", decimal), separator)
    is_formula = len(label) > 1 and label.lstrip()[:1] in tuple("=+-@") and math.isnan(parse_number(label, decimal))
    return _quoted("'" + label if is_formula else label, separator)


def _quoted(text: str, separator: str) -> str:
    needs_quotes = separator in text or '"' in text or "\n" in text or "\r" in text
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text


def new_rows(network: Model, blocks: Iterable[Floats], header: bool) -> Iterator[str]:
    """Yield comma-separated text for blocks of complete rows."""
    labels = [np.array([cell_text(state) for state in v.states], dtype=object) for v in network.variables]
    if header:
        yield ",".join(map(cell_text, network.names)) + "\n"
    for cells in blocks:
        columns = [
            texts[values.astype(np.int64)].tolist() if len(texts) else map(repr, as_whole(network, at, values).tolist())
            for at, (texts, values) in enumerate(zip(labels, cells.T, strict=True))
        ]
        yield "\n".join(map(",".join, zip(*columns, strict=True))) + "\n"


def lines_of(columns: Sequence[tuple[str, NDArray[Any]]], header: bool) -> Iterator[str]:
    """Yield comma-separated text for columns of any values. None and NaN are empty."""
    if header:
        yield ",".join(cell_text(name) for name, _ in columns) + "\n"
    for row in zip(*(cells.tolist() for _, cells in columns), strict=True):
        yield (",".join("" if cell is None or cell != cell else cell_text(cell) for cell in row) or '""') + "\n"


def filled_lines(
    sheet: Sheet,
    network: Model,
    sources: Sources,
    fills: Floats,
    extra: Mapping[str, NDArray[Any]],
    exact: Collection[int],
) -> list[str]:
    """Return the sheet's text, with the cells of `fills` that are not NaN and any extra columns.

    The numbers of the `exact` variables are not rounded, since rules depend on their last digit.
    """
    lines, separator, width = sheet.lines.copy(), sheet.separator, len(sheet.table.columns)
    # Unless the file sets its cells off with spaces, a space in a gap is only how someone emptied the cell.
    is_padded = not sheet.header or separator + " " in lines[sheet.header.first]

    def rewrite(first: int, end: int, changes: Iterable[tuple[int, str]], added: Iterable[str]) -> None:
        text = "".join(lines[first:end])
        body = text.rstrip("\r\n")
        cells = _raw_cells(body, separator)
        cells += [""] * (width - len(cells))
        for column, fill in changes:
            old = cells[column]
            cells[column] = old[: len(old) - len(old.lstrip(" "))] + fill if is_padded else fill
        if extra:
            cells[width:] = (_quoted(cell, separator) for cell in added)
        lines[first:end] = [separator.join(cells) + text[len(body) :]] + [""] * (end - first - 1)

    added = [[_detail(cell, sheet.decimal) for cell in cells.tolist()] for cells in extra.values()]
    is_filled = ~np.isnan(fills)
    texts = np.empty(fills.shape, dtype=object)
    for position in np.flatnonzero(is_filled.any(axis=0)).tolist():
        rows, column = is_filled[:, position], sheet.table.columns[sources[position] or 0]
        texts[rows, position] = _texts(
            sheet, network.variables[position], column, fills[rows, position], position in exact
        )
    changes = zip(np.array(sources)[np.nonzero(is_filled)[1]].tolist(), texts[is_filled].tolist(), strict=True)
    for row, count in enumerate(is_filled.sum(axis=1).tolist()):
        if count or extra:
            first, end = sheet.spans[2 * row : 2 * row + 2]
            rewrite(first, end, islice(changes, count), (cells[row] for cells in added))
    if extra and sheet.header:
        rewrite(sheet.header.first, sheet.header.end, (), extra)
    return [sheet.mark, *lines]


def stacked_lines(
    sheet: Sheet, network: Model, sources: Sources, fills: Iterable[Floats], label: str, exact: Collection[int]
) -> Iterator[str]:
    """Yield the header, and then the rows once for each of `fills`, after a first column that counts those from 1."""
    first_line = sheet.lines[0]
    ending = first_line[len(first_line.rstrip("\r\n")) :] or "\n"

    def record(cell: object, lines: Sequence[str], first: int, end: int) -> str:
        return f"{cell}{sheet.separator}" + "".join(lines[first:end]).rstrip("\r\n") + ending

    yield sheet.mark
    if sheet.header:
        yield record(label, sheet.lines, sheet.header.first, sheet.header.end)
    for number, own in enumerate(fills, 1):
        lines = filled_lines(sheet, network, sources, own, {}, exact)[1:]
        yield from (record(number, lines, *span) for span in zip(sheet.spans[::2], sheet.spans[1::2], strict=True))


def _detail(cell: float | str, decimal: str) -> str:
    return cell if isinstance(cell, str) else "" if math.isnan(cell) else f"{cell:.6g}".replace(".", decimal)


def _raw_cells(text: str, separator: str) -> list[str]:
    """Cut a record into its cells as they are written, quotes and spaces included."""
    if separator == " ":
        return _SPACED_CELL.findall(text)
    pieces = text.split(separator)
    if '"' not in text:
        return pieces
    rest = iter(pieces)
    cells = next(records_of("", [text], separator)).cells
    return [separator.join(islice(rest, cell.count(separator) + 1)) for cell in cells]


def _texts(sheet: Sheet, variable: Variable, column: Column, values: Floats, is_exact: bool) -> NDArray[Any]:
    """Write values as the column itself does, where it holds them."""
    if not variable.states:
        known = column.numbers[~np.isnan(column.numbers)]
        spread = float(np.subtract(*np.quantile(known, (0.75, 0.25)))) if len(known) else 0.0
        numbers = (
            spell_exactly(values, column.decimal)
            if is_exact or (column.unit and column.unit.has_cents)
            else spell(values, column.decimal, spread)
        )
        written = [column.unit.added(own, column.decimal) for own in numbers] if column.unit else numbers
        return np.array([_quoted(text, sheet.separator) for text in written], dtype=object)
    own = spellings(variable, column)
    texts = [
        _quoted(str(own[position]).strip(), sheet.separator)
        if position in own
        else cell_text(state, sheet.separator, column.decimal)
        for position, state in enumerate(variable.states)
    ]
    return np.array(texts, dtype=object)[values.astype(np.int64)]
