"""A table on one sheet of an Excel workbook, read and written by openpyxl."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spn.base.errors import InputError
from spn.base.text import check_zip, naming
from spn.model.network import Model
from spn.tables.columns import Table, TableWarning, of_objects
from spn.tables.decoding import Change
from spn.tables.outline import Record, find_outline
from spn.tables.reading import TextFormat, find_decimals, find_marks

MAX_ROWS, MAX_COLUMNS, MAX_TEXT = 1_048_576, 16_384, 32_767  # Excel's own.

# One far cell, or one merged range, stands for all the empty cells before it or in it.
_CELLS_A_BYTE, _ANY_CELLS, _MOST_MERGED = 10, 2**22, 2**19
_RANGE = re.compile(rb"""[<:](?:mergeCell|hyperlink)\s(?:[^<>]{0,4096}?\s)?ref\s*=\s*["']([^"'<>]*)""")


class Worksheet(NamedTuple):
    """A table, and where it stands in its workbook."""

    table: Table
    content: bytes
    title: str
    header: int | None  # These count from 1, as Excel does.
    rows: Sequence[int]
    first_column: int


def read_worksheet(path: Path, given: TextFormat, network: Model | None = None) -> Worksheet:
    """Read the sheet that `given` names, or else the first with anything on it. A formula is its last result.

    Raises:
        InputError: the file is no workbook, or has no such sheet or no table.
    """
    content = path.read_bytes() if path.is_file() or not path.exists() else b""
    title, grid = _read_values(path, content, given.sheet)
    width = max(map(len, grid))
    margin = min(next(at for at, value in enumerate(row) if value is not None) for row in grid if row)
    grid = [row and [*row[margin:], *[None] * (width - len(row))] for row in grid]
    records = (
        Record(["" if value is None else str(value) for value in row], number, number + 1)
        for number, row in enumerate(grid)
        if row
    )
    header, names, found = find_outline(path, records, given.header, network)
    rows = [record.first + 1 for record in found]
    cells = [*zip(*(grid[row - 1] for row in rows), strict=True)] or [()] * len(names)
    texts = [tuple(dict.fromkeys(value for value in own if isinstance(value, str))) for own in cells]
    _, decimals = find_decimals(lambda _: str(path), texts, None, given)
    missing = find_marks(zip(texts, cells, strict=True), given)
    columns = [
        of_objects(name, own, decimals[words], missing) for name, own, words in zip(names, cells, texts, strict=True)
    ]
    table = Table(columns, bool(header), lambda row: f"{path}:{rows[row]}", str(path), is_file=True)
    return Worksheet(table, content, title, header.first + 1 if header else None, rows, margin + 1)


def _read_values(path: Path, content: bytes, wanted: str | None) -> tuple[str, list[list[object]]]:
    """Return a sheet's title and its rows, without any empty cells at their ends."""
    import openpyxl

    try:
        with naming(path), warnings.catch_warnings(action="ignore"):  # They are about styles and the like.
            check_zip(zipfile.ZipFile(io.BytesIO(content)), len(content))
            sheets = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
            titles = [sheet.title for sheet in sheets]
            for sheet in sheets:
                if wanted is None or sheet.title.casefold() == wanted.casefold():
                    sheet.reset_dimensions()  # Some programs state them wrongly.
                    if any(grid := _grid(sheet, max(_ANY_CELLS, _CELLS_A_BYTE * len(content)))):
                        break
            else:
                grid = []
    except InputError:
        raise
    except Exception as error:  # Whatever its zip and XML libraries raise.
        raise InputError(f"{path}: this is not a whole Excel workbook ({error})") from None
    if not grid:
        raise InputError(f"{path} holds no table{f' on a sheet {wanted}' * bool(wanted)}; it has {', '.join(titles)}")
    if wanted is None and len(titles) > 1:
        text = f"{path}: reading the sheet {sheet.title}, of {', '.join(titles)}; choose another with --sheet"
        warnings.warn(text, TableWarning, stacklevel=3)
    return sheet.title, grid


def _grid(sheet: Any, most_cells: int) -> list[list[object]]:
    grid: list[list[object]] = []
    width = read = 0
    for values in sheet.iter_rows(values_only=True):
        grid.append(row := list(values))
        while row and row[-1] is None:
            row.pop()
        width, read = max(width, len(row)), read + len(values)
        if len(grid) > MAX_ROWS or max(read / _CELLS_A_BYTE, len(grid) * width * bool(row)) > most_cells:
            limits = f"{MAX_ROWS:,} rows, and {most_cells:,} cells for a file of its size"
            raise InputError(f"the sheet {sheet.title} is past the limits of {limits}; is a stray cell far out?")
    return grid


def _check_ranges(content: bytes) -> None:
    """To change a workbook, openpyxl makes an object of each cell that is merged or linked."""
    from openpyxl.utils.cell import range_boundaries

    archive, cells = zipfile.ZipFile(io.BytesIO(content)), 0
    for text in (text for name in archive.namelist() for text in _RANGE.findall(archive.read(name))):
        left, top, right, bottom = range_boundaries(text.decode())
        cells += abs((right or MAX_COLUMNS) - (left or 1) + 1) * abs((bottom or MAX_ROWS) - (top or 1) + 1)
    if cells > _MOST_MERGED:
        raise InputError(f"it has {cells:,} merged or linked cells, past the limit of {_MOST_MERGED:,}")


def write_workbook(path: Path, source: Worksheet, changes: Iterable[Change], extra: Mapping[str, NDArray[Any]]) -> None:
    """Write the whole workbook again, with the changes and any extra columns. A formula is never replaced."""
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):
            _check_ranges(source.content)
            book = openpyxl.load_workbook(io.BytesIO(source.content), rich_text=True)
    except Exception as error:  # Reading the values looked at less of it.
        raise InputError(f"{source.table.source} cannot be written again ({error}); write a .csv file") from None
    sheet, kept = book[source.title], []
    for column, rows, values in changes:
        for row, value in zip(rows.tolist(), values.tolist(), strict=True):
            cell = sheet.cell(source.rows[row], source.first_column + column)
            if cell.data_type == "f" or isinstance(cell, openpyxl.cell.MergedCell):
                kept.append(cell.coordinate)
            else:
                _put(cell, value)
    for column, (name, values) in enumerate(extra.items(), sheet.max_column + 1):
        for row, value in zip((source.header, *source.rows), (name, *values.tolist()), strict=True):
            if row:
                _put(sheet.cell(row, column), value)
    book.save(path)
    cells = sheet.iter_rows(1, max(source.rows, default=1), 1, source.first_column + len(source.table.columns) - 1)
    if any(cell.data_type == "f" for row in cells for cell in row):
        text = "the new workbook keeps the formulas, but has their results only once a spreadsheet has saved it"
        warnings.warn(text, TableWarning, stacklevel=2)
    if kept:
        text = f"{len(kept):,} gaps, such as {kept[0]}, are formulas or merged cells, and were not filled"
        warnings.warn(text, TableWarning, stacklevel=2)


def write_new(path: Path, columns: Sequence[tuple[str, NDArray[Any]]], has_header: bool) -> None:
    import openpyxl

    if len(columns) > MAX_COLUMNS or len(columns[0][1]) + has_header > MAX_ROWS:
        raise InputError(f"an Excel sheet holds at most {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns")
    book = openpyxl.Workbook()
    for column, (name, values) in enumerate(columns, 1):
        for row, value in enumerate([name] * has_header + values.tolist(), 1):
            _put(book.active.cell(row, column), value)
    book.save(path)


def _put(cell: Any, value: Any) -> None:
    from openpyxl.utils.exceptions import IllegalCharacterError

    if isinstance(value, str) and len(value) > MAX_TEXT:
        raise InputError(f"an Excel cell holds at most {MAX_TEXT:,} characters")
    try:
        cell.value = None if value != value else value.item() if isinstance(value, np.generic) else value
    except (IllegalCharacterError, TypeError, ValueError):
        raise InputError(f"an Excel cell cannot hold {value!a}") from None
    if isinstance(value, str):
        cell.data_type = "s"  # openpyxl takes `=...` for a formula, and `#N/A` for an error.
