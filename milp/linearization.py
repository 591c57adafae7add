"""Columns and rows that stand for products of choices.

Every new column lies between 0 and 1, and its rows bound it from above only. That is enough, because
all coefficients are positive and the objective is maximised, so it pushes each column up to its true value.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import padd
from milp.program import Builder

Leaf = float | Fraction | padd.Expression

MOST_LEVELS = 8  # Past this many distinct values, a row for each would take quadratic space.
_MOST_TERMS = 200  # A longer leaf gets a column, since carrying it through every step costs its length.
_ONE = -1  # In place of a column: the constant 1.


class Table(NamedTuple):
    """A function of one choice: its value for each parameter of the group `choices[group]`."""

    group: int
    values: tuple[float, ...]


Monomial = tuple[float, tuple[Table, ...]]  # A number times tables whose largest values are 1.


class Linearizer:
    """Multiplies the leaves of messages, which are linear in columns, by the leaves of factors."""

    def __init__(
        self,
        choices: Sequence[Sequence[str]],
        binary: frozenset[str],
        products: Mapping[str, Sequence[Table]],
        ceiling: float,
    ) -> None:
        self._binary = binary  # The choices that the manager knows as binary parameters.
        self.builder = Builder()
        self._choices, self._products, self._ceiling = choices, products, ceiling
        self._groups = [self.builder.add_columns(group, integer=True).tolist() for group in choices]
        for columns in self._groups:
            self.builder.add_row(columns, [1.0] * len(columns), 1.0, 1.0)
        self._group_of = {name: group for group, names in enumerate(choices) for name in names}
        self._columns = {name: column for column, name in enumerate(self.builder.names)}
        self._prefix = "m"
        while any(name.removeprefix(self._prefix).isdigit() for name in self._group_of if name[:1] == "m"):
            self._prefix += "m"
        self._monomials: dict[padd.Expression, list[Monomial]] = {}
        self._sums: dict[tuple[tuple[int, float], ...], int] = {}
        self._shares: dict[tuple[int, int], list[int]] = {}
        self._steps: dict[tuple[int, tuple[Table, ...]], int] = {}

    def multiply(self, message: Leaf, factor: Leaf) -> Leaf:
        """Return the product, again linear in columns."""
        if not isinstance(factor, padd.Expression):
            if isinstance(message, padd.Expression) and len(message.terms) > _MOST_TERMS:
                size, column = self._as_column(message)
                message = padd.Expression([(self._monomial_of(column), size)], self._binary)
            if factor == 1:
                return message
            return message * _checked(factor) if factor else 0.0
        if factor not in self._monomials:
            self._monomials[factor] = self._expand(factor)
        if not isinstance(message, padd.Expression) and not message:
            return 0.0
        size, column = self._as_column(message)
        terms: dict[tuple[str, ...], float] = defaultdict(float)
        for scale, tables in self._monomials[factor]:
            if column == _ONE and len(tables) == 1:  # Linear as it is.
                for name, value in zip(self._choices[tables[0].group], tables[0].values, strict=True):
                    terms[name,] += size * scale * value
            else:
                terms[self._monomial_of(self._times(column, tables))] += size * scale
        return padd.Expression(terms, self._binary) if any(terms.values()) else 0.0

    def set_objective(self, leaf: Leaf) -> float:
        """Make a leaf the objective, and return its upper bound."""
        terms = padd.terms(leaf)
        for names, coefficient in terms:
            column = self._columns[names[0]] if names else self._new_column(lower=1.0)
            self.builder.add_objective([column], [float(coefficient)])
        return self._upper_bound(leaf)

    def _monomial_of(self, column: int) -> tuple[str, ...]:
        if column == _ONE:
            return ()
        name = self.builder.names[column]
        self._columns[name] = column
        return (name,)

    def _new_column(self, lower: float = 0.0) -> int:
        return self.builder.add_column(f"{self._prefix}{len(self.builder.names)}", lower)

    def _upper_bound(self, leaf: Leaf) -> float:
        largest: dict[int | tuple[str, ...], float] = defaultdict(float)  # A group counts only once.
        for names, coefficient in padd.terms(leaf):
            key = self._group_of.get(names[0], names) if names else names
            largest[key] = max(largest[key], float(coefficient))
        return min(sum(largest.values()), self._ceiling)

    def _as_column(self, leaf: Leaf) -> tuple[float, int]:
        """Write a message's leaf as a number times one column."""
        terms = [(self._columns[names[0]] if names else _ONE, float(c)) for names, c in padd.terms(leaf)]
        if len(terms) == 1:
            return terms[0][1], terms[0][0]
        size = self._upper_bound(leaf)
        key = tuple((column, coefficient / size) for column, coefficient in terms)
        if key not in self._sums:
            self._sums[key] = self._new_column()
            self._at_most(self._sums[key], key)
        return size, self._sums[key]

    def _at_most(self, column: int, terms: Iterable[tuple[int, float]]) -> None:
        columns, coefficients, constant = [column], [1.0], 0.0
        for other, coefficient in terms:
            if other == _ONE:
                constant += coefficient
            elif coefficient > 0:
                columns.append(other)
                coefficients.append(-coefficient)
        self.builder.add_row(columns, coefficients, upper=constant)

    def _times(self, column: int, tables: tuple[Table, ...]) -> int:
        """Return a column for this one times some tables. Equal products share their columns."""
        tests = []
        for table in tables:
            if _is_test(table):
                tests.append(table)
            else:
                column = self._step(column, (table,))
        return self._step(column, tuple(tests)) if tests else column

    def _step(self, source: int, tables: tuple[Table, ...]) -> int:
        """Multiply by one table, or by any number that hold only 0 and 1."""
        target = self._steps.get((source, tables))
        if target is not None:
            return target
        target = self._steps[source, tables] = self._new_column()
        if source != _ONE:
            self.builder.add_row((target, source), (1.0, -1.0), upper=0.0)
        for group, values in tables:
            choices = self._groups[group]
            levels = [0.0] if source == _ONE else sorted(set(values))[:-1]
            if len(levels) > MOST_LEVELS:
                self._at_most(target, zip(self._split(source, group), values, strict=True))
                continue
            # Together these rows are the concave envelope, and the row of the chosen value is exact.
            for level in levels:
                excess = [value - level for value in values]
                self._at_most(target, [(source, level), *zip(choices, excess, strict=True)])
        return target

    def _split(self, source: int, group: int) -> list[int]:
        """Return columns for the source times each choice."""
        if (source, group) in self._shares:
            return self._shares[source, group]
        choices = self._groups[group]
        shares = self._shares[source, group] = [self._new_column() for _ in choices]
        self.builder.add_row([source, *shares], [-1.0] + [1.0] * len(shares), upper=0.0)
        for share, choice in zip(shares, choices, strict=True):
            self.builder.add_row((share, choice), (1.0, -1.0), upper=0.0)
        return shares

    def _expand(self, leaf: Leaf) -> list[Monomial]:
        """Write a factor's leaf as a sum of products of tables."""
        if not isinstance(leaf, padd.Expression):
            return [(_checked(leaf), ())] if leaf else []
        groups = {self._group_of.get(name) for name in leaf.parameters}
        if len(groups) == 1 and (group := groups.pop()) is not None:
            coefficients = {names: float(coefficient) for names, coefficient in leaf.terms}
            constant = coefficients.get((), 0.0)
            values = tuple(constant + coefficients.get((name,), 0.0) for name in self._choices[group])
            return _normalized(1.0, [Table(group, values)])
        if all(coefficient > 0 for _, coefficient in leaf.terms):
            return [
                monomial
                for names, coefficient in leaf.terms
                for monomial in _normalized(float(coefficient), [t for n in names for t in self._tables(n)])
            ]
        # The terms cancel, so split on a choice until they no longer do.
        if not (chosen := leaf.parameters & self._group_of.keys()):
            raise ValueError(f"the factor leaf {leaf} may be negative, and factors must not be")
        group_names = self._choices[self._group_of[min(chosen)]]
        return [
            (scale, (*self._tables(name), *tables))
            for name in group_names
            for scale, tables in self._expand(leaf.substitute({n: int(n == name) for n in group_names}))
        ]

    def _tables(self, name: str) -> Sequence[Table]:
        if name in self._products:
            return self._products[name]
        if name not in self._group_of:
            raise ValueError(f"the parameter {name} is in no group of choices")
        group = self._group_of[name]
        return [Table(group, tuple(float(other == name) for other in self._choices[group]))]


def _is_test(table: Table) -> bool:
    return table.values.count(0.0) + table.values.count(1.0) == len(table.values)


def _checked(number: float | Fraction) -> float:
    if not 0 <= number < math.inf:
        raise ValueError(f"a factor takes the value {number}, but must be finite and not negative")
    return float(number)


def _normalized(scale: float, tables: Iterable[Table]) -> list[Monomial]:
    """Move the largest value of each table into the scale, and leave out those that are constant."""
    kept = []
    for table in tables:
        least, largest = _checked(min(table.values)), max(table.values)
        scale *= largest
        if least < largest:
            kept.append(table if largest == 1 else Table(table.group, tuple(v / largest for v in table.values)))
    return [(scale, tuple(kept))] if scale else []
