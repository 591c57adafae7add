"""The formats of table files, which their endings tell apart: delimited text, perhaps gzipped, Excel and Parquet."""

import codecs
import gzip
import importlib.util
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from numpy.typing import NDArray

from padd.plumbing.display import printable
from padd.plumbing.files import replacing
from spn.api.frames import as_table, in_library, with_changes, with_columns
from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.model.network import Model
from spn.tables import workbooks
from spn.tables.columns import Table
from spn.tables.decoding import Change, by_row, changes, typed_cells
from spn.tables.delimited import is_packed
from spn.tables.matching import Sources
from spn.tables.parquet import read_arrow, write_arrow
from spn.tables.reading import Sheet, TextFormat, read_sheet
from spn.tables.writing import filled_lines, lines_of, stacked_lines

TEXT, EXCEL, PARQUET = "text", "excel", "parquet"

_ENDINGS = {".xlsx": EXCEL, ".parquet": PARQUET, ".pq": PARQUET}
_LIBRARIES = {EXCEL: "openpyxl", PARQUET: "pyarrow"}  # Each comes with the extra of its format's name.
_GZIP_LEVEL = 6  # That of the gzip command. Python's own default is the slowest.
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".xlsm", ".ods", ".numbers")


class Parquet(NamedTuple):
    table: Table
    arrow: Any


TableFile = Sheet | workbooks.Worksheet | Parquet
Columns = Sequence[tuple[str, NDArray[Any]]]


def format_of(path: Path | None) -> str:
    """Return a file's format. Standard output is text.

    Raises:
        InputError: it is one that we do not know, or its library is not installed.
    """
    ending = path.suffix.lower() if path else ""
    if ending in _OTHER_SPREADSHEETS:
        raise InputError(f"{path}: of the formats for spreadsheets, use .xlsx or .csv")
    name = _ENDINGS.get(ending, TEXT)
    if name in _LIBRARIES and not importlib.util.find_spec(_LIBRARIES[name]):
        raise InputError(f"{path}: this format needs `pip install {_LIBRARIES[name]}`, as in the extra padd[{name}]")
    return name


def read_file(path: Path, given: TextFormat, network: Model | None) -> TableFile:
    """Read a table. The network that it is for, if there is one, helps to find its header."""
    name = format_of(path)
    if given.sheet is not None and name != EXCEL:
        raise InputError(f"{path}: --sheet is for an Excel workbook")
    if name != PARQUET:
        return (read_sheet if name == TEXT else workbooks.read_worksheet)(path, given, network)
    if given != TextFormat():
        raise InputError(f"{path}: a Parquet file says its own names, types and gaps, so it takes no options for them")
    arrow = read_arrow(path)
    table = as_table(arrow)._replace(place=lambda row: f"{path}: row {row}", source=str(path), is_file=True)
    return Parquet(table, arrow)


def write_filled(
    output: Path | None,
    source: TableFile,
    network: Model,
    sources: Sources,
    fills: Floats,
    extra: Mapping[str, NDArray[Any]],
    exact: Collection[int],
) -> None:
    """Write a table again with its fills and any extra columns. In its own format, all else stays as it was.

    Text rounds the numbers, except those of the `exact` variables.
    """
    name, written = format_of(output), changes(source.table, network, sources, fills)
    if isinstance(source, Sheet) and name == TEXT:
        write_text(output, filled_lines(source, network, sources, fills, extra, exact), source.encoding)
    elif output and isinstance(source, workbooks.Worksheet) and name == EXCEL:
        with replacing(output) as scratch:
            workbooks.write_workbook(scratch, source, written, extra)
    elif output and isinstance(source, Parquet) and name == PARQUET:
        arrow = _changed_arrow(source, written)
        _write_parquet(output, with_columns(arrow, (), extra) if extra else arrow)
    else:
        write_columns(output, [*_changed_columns(source, written), *extra.items()], source.table.has_names)


def write_stacked(
    output: Path | None,
    source: TableFile,
    network: Model,
    sources: Sources,
    fills: Iterable[Floats],
    label: str,
    exact: Collection[int],
) -> None:
    """Write a table's rows once for each of `fills`, after a first column `label` that counts those from 1."""
    name, table = format_of(output), source.table
    written = (changes(table, network, sources, own) for own in fills)
    if isinstance(source, Sheet) and name == TEXT:
        write_text(output, stacked_lines(source, network, sources, fills, label, exact), source.encoding)
    elif output and isinstance(source, Parquet) and name == PARQUET:
        import pyarrow

        parts = [
            _changed_arrow(source, own).add_column(0, label, [np.full(table.rows, number)])
            for number, own in enumerate(written, 1)
        ]
        _write_parquet(output, pyarrow.concat_tables(parts, promote_options="permissive"))
    else:
        copies = [[cells for _, cells in _changed_columns(source, own)] for own in written]
        columns = zip((own.name for own in table.columns), map(np.concatenate, zip(*copies, strict=True)), strict=True)
        write_columns(output, [(label, np.arange(1, len(copies) + 1).repeat(table.rows)), *columns], table.has_names)


def _changed_arrow(source: Parquet, written: Iterable[Change]) -> Any:
    arrow = with_changes(source.arrow, written)
    is_retyped = arrow.schema.types != source.arrow.schema.types  # pandas would read it by its notes of the old types.
    return arrow.replace_schema_metadata() if is_retyped else arrow


def _changed_columns(source: TableFile, written: Iterable[Change]) -> Columns:
    own = source.table.columns
    columns = [by_row(column).astype(object) for column in own]
    for column, rows, values in written:
        columns[column][rows] = values
    typed = map(typed_cells, own, columns) if isinstance(source, Sheet) else columns
    return list(zip((column.name for column in own), typed, strict=True))


def write_columns(output: Path | None, columns: Columns, has_header: bool) -> None:
    name = format_of(output)
    if output is None or name == TEXT:
        write_text(output, lines_of(columns, has_header))
    elif name == EXCEL:
        with replacing(output) as scratch:
            workbooks.write_new(scratch, columns, has_header)
    elif len(dict(columns)) < len(columns):
        raise InputError(f"{output}: Parquet needs a different name for each column")
    else:
        _write_parquet(output, in_library({name: _without_nan(cells) for name, cells in columns}, "pyarrow"))


def write_text(output: Path | None, pieces: Iterable[str], encoding: str = "utf-8") -> None:
    try:
        if output and str(output) != "-":
            opened: Any = partial(gzip.open, compresslevel=_GZIP_LEVEL) if is_packed(output) else open
            with replacing(output) as scratch, opened(scratch, "wt", encoding=encoding, newline="") as file:
                file.writelines(pieces)
        elif sys.stdout.isatty():
            for line in "".join(pieces).lstrip("\ufeff").splitlines():
                click.echo("\t".join(map(printable, line.split("\t"))))
        else:
            sys.stdout.buffer.writelines(codecs.iterencode(pieces, encoding))
            sys.stdout.buffer.flush()
    except UnicodeEncodeError as error:
        raise InputError(f"{encoding} has no way to write {error.object[error.start : error.end]!a}") from None


def _write_parquet(output: Path, arrow: Any) -> None:
    with replacing(output) as scratch:
        write_arrow(scratch, arrow)


def _without_nan(cells: NDArray[Any]) -> NDArray[Any]:
    return np.where(cells != cells, np.array(None), cells) if (cells != cells).any() else cells
