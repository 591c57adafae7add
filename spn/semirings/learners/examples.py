"""The tables that LearnSPF learns from."""

from collections import Counter

from spn.api.frames import as_table
from spn.base.errors import InputError
from spn.tables.columns import Column, TableLike


def read_examples(table: TableLike) -> list[Column]:
    """Return the columns of a table that has rows, distinct names and no missing cell."""
    examples = as_table(table)
    if not examples.rows:
        raise InputError("the table has no rows")
    name, count = Counter(column.name for column in examples.columns).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} columns are named {name}")
    for column in examples.columns:
        if not (known := column.known[column.codes]).all():
            raise InputError(f"{examples.place(int(known.argmin()))} has no value for {column.name}")
    return list(examples.columns)
