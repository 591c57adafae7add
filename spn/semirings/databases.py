"""The semirings of relational queries: sets of answers, and the polynomials that say where they came from."""

from collections import Counter
from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import Any

from spn.base.errors import InputError
from spn.model.variables import Variable
from spn.semirings.function import Function, leaf
from spn.semirings.semiring import Semiring

Row = frozenset[tuple[str, Hashable]]  # Pairs of a column and its value.
Relation = frozenset[Row]
Monomial = tuple[str, ...]  # Sorted; a name stands as often as its power.
Polynomial = frozenset[tuple[Monomial, int]]


def _join(left: Relation, right: Relation) -> Relation:
    # The factors of a decomposable product share no column, so there is no index to gain from.
    return frozenset(row for a in left for b in right if len(dict(row := a | b)) == len(row))


def _relation(value: Any) -> Relation:
    if not isinstance(value, frozenset):
        raise InputError(f"{value!r} is not a relation; build a query from table(...) and column(...)")
    return value


def column(variable: Variable) -> Function:
    """Return the leaf that puts a variable among the answer's columns, under `RELATIONS`."""
    return leaf(variable, lambda state: frozenset([frozenset([(variable.name, state)])]))


def _collect(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
    coefficients = Counter[Monomial]()
    for monomial, coefficient in terms:
        coefficients[monomial] += coefficient
    return frozenset((+coefficients).items())


def _plus(p: Polynomial, q: Polynomial) -> Polynomial:
    return _collect([*p, *q])


def _times(p: Polynomial, q: Polynomial) -> Polynomial:
    return _collect((tuple(sorted(a + b)), c * d) for a, c in p for b, d in q)


def _polynomial(value: Any) -> Polynomial:
    if isinstance(value, str):
        return _collect([((value,), 1)])
    if isinstance(value, Integral) and int(value) >= 0:
        return _collect([((), int(value))])
    if isinstance(value, frozenset):
        return value
    raise InputError(f"provenance takes the name of a row or a whole number from 0 up, not {value!r}")


RELATIONS = Semiring(frozenset.union, _join, frozenset(), frozenset([frozenset()]), _relation)
PROVENANCE = Semiring(_plus, _times, _polynomial(0), _polynomial(1), _polynomial)
