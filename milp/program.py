"""A mixed-integer linear program as plain arrays, and the way to put one together."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from padd.plumbing.records import Floats, Longs


@dataclass(frozen=True, eq=False)
class Program:
    """Maximise `objective @ x`, with `row_lower <= A @ x <= row_upper` and `lower <= x <= upper`.

    Row `r` of `A` has the coefficients `value[start[r]:start[r + 1]]`, in the columns that `column` lists
    there. Treat the arrays as read-only.
    """

    names: tuple[str, ...]
    lower: Floats
    upper: Floats
    integer: NDArray[np.bool_]
    objective: Floats
    start: Longs
    column: Longs
    value: Floats
    row_lower: Floats
    row_upper: Floats
    floor: float = -math.inf  # An objective below this is lost in a solver's tolerances, and proves nothing.
    comment: str = ""  # Heads a written file.

    def __post_init__(self) -> None:
        if not (np.isfinite(self.value).all() and np.isfinite(self.objective).all()):
            raise ValueError("a program's coefficients must be finite")
        for lower, upper in (self.lower, self.upper), (self.row_lower, self.row_upper):
            if not ((lower <= upper) & (lower < math.inf) & (upper > -math.inf)).all():
                raise ValueError("a lower limit must be a number that is at most its upper limit")
        if len(set(self.names)) < len(self.names):
            raise ValueError(f"two columns are named {Counter(self.names).most_common(1)[0][0]}")

    @property
    def columns(self) -> int:
        return len(self.names)

    @property
    def rows(self) -> int:
        return len(self.row_lower)

    @property
    def nonzeros(self) -> int:
        return len(self.value)

    @cached_property
    def row(self) -> Longs:
        """The row of each coefficient."""
        return np.repeat(np.arange(self.rows), np.diff(self.start))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def index(self, name: str) -> int:
        """Return the position of a column."""
        if name not in self._positions:
            raise ValueError(f"the program has no column {name}")
        return self._positions[name]

    def with_row(
        self, coefficients: Mapping[str, float], lower: float = -math.inf, upper: float = math.inf
    ) -> "Program":
        """Return this program with one more row. To add many, use a `Builder`."""
        builder = Builder(self)
        builder.add_row(map(self.index, coefficients), coefficients.values(), lower, upper)
        return builder.build()

    def __repr__(self) -> str:
        columns = f"{self.columns:,} columns ({self.integer.sum():,} integer)"
        return f"<Program: {columns}, {self.rows:,} rows, {self.nonzeros:,} nonzeros>"


class Builder:
    """Collects columns and rows, singly or in bulk, on top of those of `base`. Columns count from 0."""

    def __init__(self, base: Program | None = None) -> None:
        self.names: list[str] = []
        self._base = base
        self._lower, self._upper, self._objective = array("d"), array("d"), array("d")
        self._integer = array("b")
        self._length, self._column, self._value = array("q"), array("q"), array("d")
        self._row_lower, self._row_upper = array("d"), array("d")
        if base is not None:
            self.add_columns(base.names, base.lower, base.upper, base.integer, base.objective)
            self.add_rows(base.rows, base.row, base.column, base.value, base.row_lower, base.row_upper)

    def add_column(
        self, name: str, lower: float = 0.0, upper: float = 1.0, integer: bool = False, objective: float = 0.0
    ) -> int:
        self.names.append(name)
        self._lower.append(lower)
        self._upper.append(upper)
        self._integer.append(integer)
        self._objective.append(objective)
        return len(self.names) - 1

    def add_columns(
        self,
        names: Sequence[str],
        lower: ArrayLike = 0.0,
        upper: ArrayLike = 1.0,
        integer: ArrayLike = False,
        objective: ArrayLike = 0.0,
    ) -> Longs:
        self.names += names
        _extend(self._lower, lower, len(names))
        _extend(self._upper, upper, len(names))
        _extend(self._integer, integer, len(names))
        _extend(self._objective, objective, len(names))
        return np.arange(len(self.names) - len(names), len(self.names))

    def add_objective(self, columns: Iterable[int], coefficients: Iterable[float]) -> None:
        for column, coefficient in zip(columns, coefficients, strict=True):
            self._objective[column] += coefficient

    def add_row(
        self, columns: Iterable[int], coefficients: Iterable[float], lower: float = -math.inf, upper: float = math.inf
    ) -> None:
        """Add a row. The coefficients of a column that comes twice add up."""
        before = len(self._column)
        self._column.extend(columns)
        self._value.extend(coefficients)
        if len(self._column) != len(self._value):
            del self._column[before:], self._value[before:]
            raise ValueError("a row needs one coefficient for each of its columns")
        self._length.append(len(self._column) - before)
        self._row_lower.append(lower)
        self._row_upper.append(upper)

    def add_rows(
        self,
        count: int,
        row: Longs,
        column: Longs,
        value: ArrayLike,
        lower: ArrayLike = -math.inf,
        upper: ArrayLike = math.inf,
    ) -> None:
        """Add `count` rows from their entries, which come in any order. `row` counts from 0 among them."""
        order = np.argsort(row, kind="stable")
        _extend(self._length, np.bincount(row, minlength=count), count)
        _extend(self._column, column[order], len(order))
        _extend(self._value, np.broadcast_to(value, len(order))[order], len(order))
        _extend(self._row_lower, lower, count)
        _extend(self._row_upper, upper, count)

    def build(self) -> Program:
        width, rows, column = len(self.names), len(self._length), np.array(self._column)
        if ((column < 0) | (column >= width)).any():
            raise ValueError(f"a row mentions a column outside the program's {width}")
        cells, cell = np.unique(np.repeat(np.arange(rows), self._length) * width + column, return_inverse=True)
        value = np.bincount(cell, self._value, len(cells)).astype(np.float64)
        row, column = np.divmod(cells[value != 0], max(width, 1))
        program = Program(
            names=tuple(self.names),
            lower=np.array(self._lower),
            upper=np.array(self._upper),
            integer=np.array(self._integer, dtype=np.bool_),
            objective=np.array(self._objective),
            start=np.searchsorted(row, np.arange(rows + 1)),
            column=column,
            value=value[value != 0],
            row_lower=np.array(self._row_lower),
            row_upper=np.array(self._row_upper),
        )
        base = self._base
        return program if base is None else replace(program, floor=base.floor, comment=base.comment)


def _extend(target: "array[Any]", values: ArrayLike, count: int) -> None:
    target.frombytes(np.broadcast_to(values, count).astype(target.typecode).tobytes())
