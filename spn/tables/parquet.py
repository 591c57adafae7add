"""Parquet files, read and written by PyArrow."""

from pathlib import Path
from typing import Any

from spn.base.errors import InputError
from spn.base.text import check_unpacked

_CELLS_A_BYTE, _ANY_CELLS = 200, 2**24  # A run of equal cells takes a few bytes, however long it is.
_TEXT_A_CELL = 256  # In bytes, on average. A text that recurs is stored once.


def read_arrow(path: Path) -> Any:
    """Return the file's table.

    Raises:
        InputError: it is damaged, or holds far more than a table of its size does.
    """
    import pyarrow.parquet

    with path.open("rb") as file:
        try:
            parquet = pyarrow.parquet.ParquetFile(file)
            _check_size(file, parquet.metadata, path.stat().st_size)
            return parquet.read()
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (pyarrow.ArrowException, OSError, UnicodeError, KeyError) as error:  # The last is older PyArrow's.
            raise InputError(f"{path}: this is not a whole Parquet file ({error})") from None


def _check_size(file: Any, metadata: Any, size: int) -> None:
    import pyarrow.compute
    import pyarrow.parquet

    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
    check_unpacked(sum(chunk.total_uncompressed_size for chunk in chunks), size)
    cells = max(sum(chunk.num_values for chunk in chunks), metadata.num_rows * metadata.num_columns)
    if cells > (most := max(_ANY_CELLS, _CELLS_A_BYTE * size)):
        raise InputError(f"this file declares {cells:,} cells, past the limit of {most:,} for a file of its size")
    names = sorted(
        {own.path_in_schema for own in chunks if own.has_dictionary_page and own.physical_type == "BYTE_ARRAY"}
    )
    text = 0
    for column in pyarrow.parquet.ParquetFile(file, read_dictionary=names).read(names).columns:
        for part in column.chunks if pyarrow.types.is_dictionary(column.type) else ():
            text += pyarrow.compute.sum(pyarrow.compute.binary_length(part.dictionary).take(part.indices)).as_py() or 0
    check_unpacked(text - _TEXT_A_CELL * cells, size)


def write_arrow(path: Path, arrow: Any) -> None:
    import pyarrow.parquet

    with path.open("wb") as file:
        pyarrow.parquet.write_table(arrow, file)
