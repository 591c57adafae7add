"""Where arrays and DataFrames come in, and go out again as the caller's own type.

pandas allows repeated names, an index and mixed columns, which Narwhals does not, so its frames are taken apart and put
together with its own methods. polars and Arrow go through Narwhals.
"""

import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spn.base.errors import InputError
from spn.model.network import Model
from spn.tables.columns import Column, Table, TableLike, of_array, of_objects
from spn.tables.decoding import Change, by_row

_EXACT = 2**53  # A double holds every whole number below this.


def is_frame(table: TableLike) -> bool:
    """Whether its columns have labels. A row of pandas, as from `frame.iloc[0]`, has them too."""
    return (hasattr(type(table), "columns") and not isinstance(table, Table)) or _is_row(table)


def as_array(table: TableLike) -> NDArray[Any]:
    """Return a table that is not a DataFrame as an array of rows. A single row may come flat."""
    if np.ma.isMaskedArray(table):
        table = np.ma.filled(table.astype(np.float64 if table.dtype.kind in "biuf" else object), np.nan)
    try:
        array = np.asarray(table)
    except ValueError:
        raise InputError("the rows of the table differ in length") from None
    if array.ndim not in (1, 2) or array.dtype.names or (array.size and isinstance(array.flat[0], Mapping)):
        advice = "; read a file first, as with pandas.read_csv" * isinstance(table, str | PathLike)
        raise InputError(f"a table is a DataFrame or a 2-dimensional array, not this {type(table).__name__}{advice}")
    if isinstance(table, np.ndarray) and array.dtype.kind == "U":  # This is how an array of text holds NaN.
        array = np.where(array == "nan", np.nan, array.astype(object))
    elif array.dtype.kind not in "biuf":
        array = np.asarray(table, dtype=object)
    return np.atleast_2d(array)


def as_table(table: TableLike, network: Model | None = None) -> Table:
    """Return a table's columns. Only what its library calls missing is missing, and NaN."""
    if isinstance(table, Table):
        return table
    has_names = is_frame(table)
    if not has_names:
        columns = [of_array(f"x{at}", cells) for at, cells in enumerate(np.asfortranarray(as_array(table)).T)]
    elif _is_pandas(table := _as_frame(table)):
        # The labels 0, 1, ... are no names, except to a network that has learned such labels as its own.
        has_names = list(table.columns) != list(range(table.shape[1])) or (
            network is not None and set(network.names) <= set(map(str, table.columns))
        )
        columns = [_of_pandas(str(name) if has_names else f"x{name}", series) for name, series in table.items()]
    else:
        columns = [_of_series(series.name, series) for series in _wrapped(table).iter_columns()]
    if not columns:
        raise InputError("the table has no columns")
    return Table(columns, has_names)


def as_training_table(table: TableLike) -> Table:
    """A query takes a flat array or a Series for one row, which is never what one means to learn from."""
    columns = as_table(table)
    if columns.rows == 1 and not isinstance(table, Table) and np.ndim(table) == 1:
        raise InputError("learning needs rows and columns; for one column, pass series.to_frame() or array[:, None]")
    return columns


def new_frame(columns: Mapping[Any, NDArray[Any]], other: TableLike = None) -> Any:
    """Return a DataFrame of the same library as `other`, or of pandas if that is no DataFrame."""
    if is_frame(other) and not _is_pandas(_as_frame(other)):
        return in_library(columns, _wrapped(other).implementation)
    import pandas as pd

    return pd.DataFrame(columns)


def like(table: TableLike, values: NDArray[Any], names: Sequence[Any]) -> Any:
    """Return an array with a row for each of a table's, in that table's type and with its index."""
    if not is_frame(table):
        return values
    if not _is_pandas(table := _as_frame(table)):
        return new_frame(dict(zip(names, values.T, strict=True)), table)
    import pandas as pd

    return pd.DataFrame(values, index=table.index, columns=list(names))


def row_labels(table: TableLike, rows: NDArray[Any]) -> NDArray[Any]:
    """Return what the table calls the rows at these positions: pandas has an index."""
    return np.asarray(table.index[rows]) if _is_pandas(table) else rows


def in_library(columns: Mapping[Any, NDArray[Any]], library: Any) -> Any:
    import narwhals.stable.v2 as nw

    return nw.from_dict({str(name): _uniform(cells) for name, cells in columns.items()}, backend=library).to_native()


def with_columns(table: TableLike, names: Iterable[str], extra: Mapping[str, NDArray[Any]]) -> Any:
    """Return a DataFrame with more columns, in which NaN is a missing value. An array's own get these names."""
    if not is_frame(table):
        table = new_frame(dict(zip(names, np.atleast_2d(table).T, strict=True)))
    if _is_pandas(table := _as_frame(table)):
        return table.assign(**extra)
    import narwhals.stable.v2 as nw

    frame = _wrapped(table)
    added = nw.from_native(in_library(extra, frame.implementation), eager_only=True).iter_columns()
    return frame.with_columns(s.fill_nan(None) if s.dtype.is_float() else s for s in added).to_native()


def with_changes(table: TableLike, changes: Iterable[Change]) -> Any:
    """Return a changed copy of an array or a DataFrame. A column keeps its type, unless that cannot hold the change."""
    if not is_frame(table):
        array = as_array(table).copy()
        for column, rows, values in changes:
            array = array.astype(object, copy=False) if _has_words(values) else array
            array[rows, column] = values
        return array.reshape(np.shape(table))
    if not _is_pandas(frame := _as_frame(table)):
        frame = _wrapped(frame)
        return frame.with_columns(_changed(frame[:, change.column], change) for change in changes).to_native()
    frame = frame.copy()
    for change in changes:
        frame.isetitem(change.column, _changed_in_pandas(frame.iloc[:, change.column], change))
    return frame.iloc[0].rename(table.name) if _is_row(table) else frame


def selected(table: TableLike, positions: list[int], library: str | None) -> Any:
    """Return some columns as an array or, each with its own type, as a DataFrame of `pandas` or `polars`."""
    if _is_pandas(table) and library != "polars":
        return table.iloc[:, positions] if library else table.iloc[:, positions].to_numpy()
    if is_frame(table) and not _is_pandas(table) and _wrapped(table).implementation.value == library:
        return _wrapped(table)[:, positions].to_native()
    if not is_frame(table) and not (library and table.dtype == object):
        return table[:, positions]
    columns = as_table(table).columns
    cells = {f"x{at}": by_row(columns[at]) for at in positions}
    return in_library(cells, library) if library else np.column_stack(list(cells.values()))


def _is_pandas(table: TableLike, kind: str = "DataFrame") -> bool:
    return "pandas" in sys.modules and isinstance(table, getattr(sys.modules["pandas"], kind))


def _is_row(table: TableLike) -> bool:
    return _is_pandas(table, "Series") and any(isinstance(label, str) for label in table.index[:1])


def _as_frame(table: TableLike) -> Any:
    return table.to_frame().T if _is_row(table) else table


def _wrapped(table: TableLike) -> Any:
    import narwhals.stable.v2 as nw

    try:
        frame = nw.from_native(table, pass_through=True)
    except nw.exceptions.DuplicateError:
        raise InputError("two columns of the table have the same name") from None
    if not isinstance(frame, nw.DataFrame):
        raise InputError(f"this {type(table).__name__} is not a DataFrame or a Table in memory; collect it into one")
    return frame


def _narwhals_series(series: Any) -> Any:
    import narwhals.stable.v2 as nw

    return nw.from_native(series, series_only=True)


def _of_pandas(name: str, series: Any) -> Column:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return of_array(name, np.asarray(series))
    if series.dtype.name == "category":  # A missing cell has the code -1.
        column = of_objects(name, (*series.cat.categories, None))
        return column._replace(codes=column.codes[series.cat.codes], is_categorical=True)
    if series.dtype.kind in "iuf":
        return _of_series(name, _narwhals_series(series))
    return of_objects(name, series.to_numpy(dtype=object, na_value=None))


def _of_series(name: str, series: Any) -> Column:
    import narwhals.stable.v2 as nw

    dtype = series.dtype
    if dtype.is_float() or dtype.is_integer() or (dtype == nw.Boolean and not series.null_count()):
        cells = series.to_numpy()  # Whole numbers with gaps become doubles, and long ones would lose digits.
        if cells.dtype != object and not (dtype.is_integer() and (np.abs(cells) >= _EXACT).any()):
            return of_array(name, cells)
    declared = list(dtype.categories) if dtype == nw.Enum else []
    column = of_objects(name, [*declared, *series.to_list()])
    return column._replace(codes=column.codes[len(declared) :], is_categorical=dtype in (nw.Enum, nw.Categorical))


def _changed(series: Any, change: Change) -> Any:
    import narwhals.stable.v2 as nw

    cells, native = np.fromiter(series.to_list(), dtype=object, count=len(series)), series.to_native()
    library, is_arrow = nw.get_native_namespace(series), series.implementation.is_pyarrow()
    with suppress(TypeError, ValueError, ArithmeticError):
        if series.dtype == nw.Unknown:  # It has only nulls, and so no type to keep.
            raise TypeError
        cells[change.rows] = values = _of_type(change.values, series.dtype)
        if series.dtype == nw.Enum:
            dtype = nw.Enum(dict.fromkeys([*series.dtype.categories, *values]))
            return nw.new_series(series.name, cells.tolist(), dtype, backend=library)
        if is_arrow:
            return _narwhals_series(library.chunked_array([cells.tolist()], native.type)).alias(series.name)
        return _narwhals_series(library.Series(series.name, cells.tolist(), native.dtype))
    cells[change.rows] = change.values
    return nw.new_series(series.name, _uniform(cells), backend=library)


def _changed_in_pandas(series: Any, change: Change) -> Any:
    import pandas as pd

    dtype, (_, rows, values) = series.dtype, change
    if isinstance(dtype, np.dtype) and dtype.kind == "f" and not _has_words(values):
        numbers = series.to_numpy(copy=True)
        numbers[rows] = values
        return pd.Series(numbers, index=series.index)
    cells = series.to_numpy(dtype=object, copy=True)
    cells[rows] = values
    if isinstance(dtype, pd.CategoricalDtype):
        new = pd.Index(values).unique().difference(dtype.categories)
        dtype = pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered) if len(new) else dtype
    with suppress(TypeError, ValueError, ArithmeticError):
        if dtype.name not in ("object", "category", "str", "string"):
            cells[rows] = _of_type(values, _narwhals_series(series).dtype)
        return pd.Series(cells, index=series.index, dtype=dtype)
    return pd.Series(
        cells, index=series.index, dtype="Float64" if dtype.kind in "biu" and not _has_words(values) else None
    )


def _of_type(values: NDArray[Any], dtype: Any) -> list[Any]:
    """Return the values as a column of this Narwhals type holds them.

    Raises:
        TypeError: it cannot.
    """
    import narwhals.stable.v2 as nw

    items = _plain(values)
    if dtype in (nw.String, nw.Enum):
        return list(map(str, items))
    if dtype == nw.Categorical:
        return items
    if _has_words(values):
        raise TypeError
    if dtype == nw.Decimal:
        return [round(Decimal(str(item)), dtype.scale) for item in items]
    held = (
        list(map(bool if dtype == nw.Boolean else int, items)) if dtype == nw.Boolean or dtype.is_integer() else items
    )
    if held != items:
        raise TypeError
    return list(map(float, held)) if dtype.is_float() else held


def _uniform(cells: NDArray[Any]) -> Any:
    """Return values of one type, as polars and Arrow need them: text if any is, and else floats if any is."""
    if cells.dtype != object:
        return cells
    items = _plain(cells)
    kinds = set(map(type, items)) - {type(None)}
    if len(kinds) < 2:
        return items
    convert = float if kinds <= {bool, int, float, Decimal} else str
    return [None if item is None else convert(item) for item in items]


def _plain(values: NDArray[Any]) -> list[Any]:
    return [item.item() if isinstance(item, np.generic) else item for item in values.tolist()]


def _has_words(values: NDArray[Any]) -> bool:
    return values.dtype == object and any(isinstance(value, str) for value in values)
