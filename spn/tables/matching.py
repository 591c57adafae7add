"""Finding the column of each of a network's variables."""

import re
import warnings
from collections.abc import Sequence

from spn.base.errors import InputError
from spn.model.naming import numbers_of
from spn.model.network import Model
from spn.tables.columns import Table, TableWarning
from spn.tables.kinds import kind_of

Sources = Sequence[int | None]  # For each variable, its column.

# What pandas, polars, R and SPFlow call a column that has no name.
NUMBERED = re.compile(r"(?:[xv]|column_)?(\d{1,9})", re.IGNORECASE)


def match(network: Model, table: Table) -> Sources:
    """Find each variable's column: by name or, only if the table has no names, by position.

    Raises:
        InputError: there is no telling which column is which.
    """
    if not table.has_names:
        return _by_position(network, table)
    sources = by_name(network, table)
    absent = [name for name, source in zip(network.names, sources, strict=True) if source is None]
    if len(absent) == len(sources):
        raise InputError(f"{table.source}: no column has the name of a variable ({some(absent)}); {_advice(table)}")
    if absent and len(table.columns) > len(sources) - len(absent):
        warnings.warn(f"{table.source} has no column for {some(absent)}, taken as unknown", TableWarning, stacklevel=4)
    return sources


def by_name(network: Model, table: Table) -> Sources:
    """Give each variable the column whose name is closest to its own, if there is one."""
    names, numbers = [column.name for column in table.columns], numbers_of(network.names)
    if numbers:
        numbered = [NUMBERED.fullmatch(name) for name in names]
        if {int(found[1]) for found in numbered if found} == {number + 1 for number in numbers}:
            cause = f"the columns ({some(names)}) seem to count from 1, but the variables are {some(network.names)}"
            raise InputError(f"{table.source}: {cause}; {_advice(table)}")
    candidates: dict[int, list[tuple[int, int]]] = {}
    for column, name in enumerate(names):
        variable, looseness = network.by_name.closest(name)
        if variable is None and numbers and (found := NUMBERED.fullmatch(name)):
            variable = network.by_name.find(f"x{int(found[1])}")
        if variable is not None:
            candidates.setdefault(variable, []).append((looseness, column))
    sources: list[int | None] = [None] * len(network.names)
    for variable, columns in candidates.items():
        best, sources[variable] = min(columns)
        if (count := sum(looseness == best for looseness, _ in columns)) > 1:
            raise InputError(f"{table.source} has {count} columns named {network.names[variable]}")
    return sources


def _by_position(network: Model, table: Table) -> Sources:
    network.check_order(f"give a table whose columns have names ({some(network.names)})")
    width, count, numbers = len(table.columns), len(network.names), numbers_of(network.names)
    if width == count:
        return range(count)
    if numbers and max(numbers) < width:
        # The network may have been learned from such a table, without its identifiers and empty columns.
        if all(kind_of(column).variable is None for column in table.columns[max(numbers) + 1 :]):
            return numbers
    elif width > count and not any(column.known.any() for column in table.columns[count:]):
        return range(count)
    raise InputError(f"{table.source} has {width} columns, but the network has {count} variables")


def _advice(table: Table) -> str:
    way = "give --by-position" if table.is_file else "pass an array"
    return f"rename the columns or, if they are in the variables' order, {way}"


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
