"""From a network's cells back to arrays and DataFrames."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Floats
from spn.model.network import Network
from spn.model.variables import Variable
from spn.tables.columns import Column, Table, TableLike, as_array, is_frame
from spn.tables.encoding import Sources, spellings


def decode(network: Network, cells: Floats, *, frame: bool) -> Any:
    """Return complete rows with states in place of their positions."""
    columns = [_labels(variable, values) for variable, values in zip(network.variables, cells.T, strict=True)]
    if not frame:
        return np.column_stack(columns)
    import pandas as pd

    return pd.DataFrame(dict(zip(network.names, columns, strict=True)))


def _labels(variable: Variable, values: Floats, column: Column | None = None) -> NDArray[Any]:
    if not variable.states:
        if column and column.unit:
            return np.array([column.unit.added(repr(value)) for value in values.tolist()], dtype=object)
        return values
    own = spellings(variable, column) if column else {}
    labels = [own.get(position, state) for position, state in enumerate(variable.states)]
    is_plain = not own and not any(isinstance(label, str) for label in labels)
    return np.array(labels, dtype=None if is_plain else object)[values.astype(np.int64)]


def with_fills(original: TableLike, table: Table, network: Network, sources: Sources, fills: Floats) -> Any:
    """Return a copy of an array or DataFrame, in which the cells of `fills` that are not NaN are written."""
    result: Any = original.copy() if is_frame(original) else as_array(original).copy()
    for variable, source, values in zip(network.variables, sources, fills.T, strict=True):
        rows = np.flatnonzero(~np.isnan(values))
        if source is None or not len(rows):
            continue
        labels = _labels(variable, values[rows], table.columns[source])
        is_text = labels.dtype == object and any(isinstance(label, str) for label in labels)
        if is_frame(result):
            result.isetitem(source, _filled_series(result.iloc[:, source], rows, labels, is_text))
        else:
            result = result.astype(object, copy=False) if is_text else result
            result[rows, source] = labels
    return result if is_frame(result) else result.reshape(np.shape(original))


def _filled_series(series: Any, rows: NDArray[Any], labels: NDArray[Any], is_text: bool) -> Any:
    """Keep the column's type, unless it cannot hold what is filled in."""
    import pandas as pd

    cells = series.to_numpy(dtype=object, copy=True)
    cells[rows] = labels
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        new = pd.Index(labels).unique().difference(dtype.categories)
        dtype = pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered) if len(new) else dtype
    elif dtype.kind in "iub" and not is_text and (labels.astype(np.float64) % 1).any():
        dtype = "Float64"
    elif dtype.kind in "mM" or (dtype.kind in "iubf" and is_text):
        dtype = None
    return pd.Series(cells, index=series.index, dtype=dtype)
