"""What a query is told: the known cells of a table's rows, or one row of evidence."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spn.api.frames import as_array, as_table, is_frame
from spn.base.arrays import Floats, Longs
from spn.base.errors import InputError
from spn.model.evidence import Evidence, allowing, from_names
from spn.model.graphical import AnyModel
from spn.model.variables import are_values
from spn.tables.columns import Table, TableLike
from spn.tables.encoding import encode, warn_of_rows
from spn.tables.matching import Sources, match

UNSEEN = ("error", "warn", "missing", "impossible")
WITHOUT_IMPOSSIBLE = UNSEEN[:-1]  # Nothing follows from an impossible row.


class Known(NamedTuple):
    network: AnyModel  # It is 0 outside the sets of states that the evidence allows.
    cells: Floats  # By row and variable: a state's position, a continuous value, or NaN.
    faulty: tuple[int, ...] = ()  # The rows with a cell that is no value of its variable, and so is NaN here.
    table: Table | None = None
    sources: Sources = ()

    def unseen(self) -> Iterator[tuple[int, Longs, NDArray[Any], Floats]]:
        """Yield each variable that has such cells, their rows, and the cells as they were given and as numbers."""
        for position, source in enumerate(self.sources if self.faulty else ()):
            if self.table and source is not None:
                column = self.table.columns[source]
                rows = np.flatnonzero(column.known[column.codes] & np.isnan(self.cells[:, position]))
                if len(rows):
                    yield position, rows, column.entries[column.codes[rows]], column.numbers[column.codes[rows]]


def check_unseen(unseen: str, choices: tuple[str, ...]) -> None:
    if unseen not in choices:
        raise InputError(f"unseen is one of {', '.join(choices)}, not {unseen}")


def read_known(network: AnyModel, given: Evidence | TableLike, unseen: str, choices: tuple[str, ...] = UNSEEN) -> Known:
    """Read a mapping from names to states as one row, and anything else as `read_table` does."""
    check_unseen(unseen, choices)
    if not isinstance(given, Mapping):
        return read_table(network, given, unseen)
    cells, allowed = from_names(network, given, maximize=())
    return Known(allowing(network, allowed), cells)


def read_table(network: AnyModel, table: TableLike, unseen: str) -> Known:
    """Match and encode a table. `unseen` says whether a cell that is no state is an `error`, or worth a `warn`ing.

    Raises:
        InputError: the columns do not match the variables, or there is such an error.
    """
    if not isinstance(table, Table) and not is_frame(table):
        table = as_array(table)
        if _holds_cells(network, table):
            return Known(network, np.asarray(table, dtype=np.float64))
    table = as_table(table, network)
    return encoded(network, table, match(network, table), unseen)


def encoded(network: AnyModel, table: Table, sources: Sources, unseen: str) -> Known:
    cells, faults = encode(network.variables, table, sources)
    if faults and unseen == "error":
        raise InputError(f"{table.place(min(faults))}: {faults[min(faults)]}")
    if unseen == "warn":
        warn_of_rows(table, faults, "taken as missing")
    return Known(network, cells, tuple(faults), table, sources)


def _holds_cells(network: AnyModel, array: Floats) -> bool:
    """Whether an array needs no translation, as when all states are numbered from 0."""
    if array.dtype == object or array.shape[1] != len(network.sizes) or not network.is_ordered:
        return False
    if not all(isinstance(variable.states, range) for variable in network.variables):
        return False
    return bool((are_values(array, network.sizes) | np.isnan(array)).all())
