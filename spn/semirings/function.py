"""Sum-product functions as users write them: leaves joined by `+` and `*`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from spn.base.errors import InputError, NodeError
from spn.model.circuit import PRODUCT, SUM, check_decomposable
from spn.model.flat import CONSTANT, CURVE, INDICATOR, STARTER, TABLE, Curve, Flat
from spn.model.flat import Interval as Interval
from spn.model.variables import State, Variable
from spn.semirings.layout import EMBEDDED, Term, in_words, to_flat


class Function:
    """A function from variables to a semiring, which is named only when it is summed.

    `+` and `*` are the semiring's own operations, and any other operand is a constant. `~` negates a literal.
    """

    __array_ufunc__ = None  # So that a NumPy number on the left is a constant too.

    def __init__(self, term: Term) -> None:
        self.term = term

    @classmethod
    def of(cls, flat: Flat) -> "Function":
        return cls(Term(EMBEDDED, None, flat))

    @classmethod
    def sum(cls, terms: Iterable[Any]) -> "Function":
        """Add any number of terms, in any semiring. Python's `sum` would add a 0 to them."""
        return cls(Term(SUM, None, tuple(map(_term, terms))))

    @classmethod
    def product(cls, factors: Iterable[Any]) -> "Function":
        """Multiply any number of factors, in any semiring. `math.prod` would multiply them by a 1."""
        return cls(Term(PRODUCT, None, tuple(map(_term, factors))))

    def __add__(self, other: Any) -> "Function":
        return Function(Term(SUM, None, (self.term, _term(other))))

    def __mul__(self, other: Any) -> "Function":
        return Function(Term(PRODUCT, None, (self.term, _term(other))))

    def __radd__(self, other: Any) -> "Function":
        return Function(Term(SUM, None, (_left_term(other, 0), self.term)))

    def __rmul__(self, other: Any) -> "Function":
        return Function(Term(PRODUCT, None, (_left_term(other, 1), self.term)))

    def __invert__(self) -> "Function":
        variable = self.term.variable
        if self.term.kind != INDICATOR or not isinstance(variable, Variable):
            raise TypeError("only a literal can be negated; push the negation down to the leaves")
        others = (state for state in range(len(variable.states)) if state != self.term.content)
        return _indicators(variable, others)

    def __bool__(self) -> bool:
        raise TypeError("a function has no truth value; join functions with + and *, and sum them with total")

    @cached_property
    def flat(self) -> Flat:
        return to_flat(self.term)

    @cached_property
    def decomposable(self) -> Flat:
        """Its arrays, once they are known to be decomposable.

        Raises:
            InputError: they are not.
        """
        flat = self.flat
        if not flat.decomposable:
            try:
                check_decomposable(flat.circuit, lambda variable: flat.variables[variable].name)
            except NodeError as error:
                way_out = "spn.semirings.compile(function, semiring) returns an equal function that is"
                raise InputError(f"the product {in_words(flat, error.node)} {error.cause}; {way_out}") from None
        return flat

    @property
    def variables(self) -> Sequence[Variable | Interval]:
        return self.flat.variables

    @property
    def size(self) -> int:
        """The number of edges."""
        return len(self.flat.circuit.child)

    def __repr__(self) -> str:
        return f"<Function of {len(self.variables):,} variables, {self.size:,} edges: {in_words(self.flat, -1)}>"


def _term(operand: Any) -> Term:
    return operand.term if isinstance(operand, Function) else Term(CONSTANT, None, (operand,))


def _left_term(operand: Any, starter: int) -> Term:
    return Term(STARTER, None, starter) if type(operand) is int and operand == starter else _term(operand)


def _indicators(variable: Variable, positions: Iterable[int]) -> Function:
    terms = tuple(Term(INDICATOR, variable, position) for position in positions)
    return Function(terms[0] if len(terms) == 1 else Term(SUM, variable, terms))


def constant(value: Any) -> Function:
    """Return the function that is `value` everywhere."""
    return Function(_term(value))


def booleans(*names: str) -> tuple[Function, ...]:
    """Return, for each name, the literal that is one where that 0/1 variable is 1, and zero where it is 0."""
    return tuple(_indicators(Variable(name), [1]) for name in names)


def leaf(variable: Variable | Interval, values: Callable[[Any], Any] | Mapping[State, Any] | Iterable[Any]) -> Function:
    """Return a function of one variable.

    `values` is a callable or, for a discrete variable, a value for each state (in order, or as a mapping),
    or a `set` of the states where the leaf is the semiring's one; elsewhere it is then zero.
    """
    if isinstance(variable, Interval):
        if not callable(values):
            raise InputError(f"{variable.name} is continuous, so its leaf must be a callable")
        return Function(Term(CURVE, variable, Curve(values)))
    states = _states(variable)
    if isinstance(values, set | frozenset):
        return _indicators(variable, sorted({variable.index(state) for state in values}))
    if isinstance(values, Mapping):
        by_position = {variable.index(state): value for state, value in values.items()}
        row = tuple(by_position[position] for position in sorted(by_position))
    else:
        row = tuple(map(values, states) if callable(values) else values)
    if len(row) != len(states):
        raise InputError(f"{variable.name} has {len(states)} states, but its leaf has {len(row)} values")
    return Function(Term(TABLE, variable, row))


def table(variables: Sequence[Variable], rows: Mapping[Sequence[State], Any] | Iterable[Sequence[State]]) -> Function:
    """Return a relation: the sum, over its rows, of the product of their indicators. Other rows are zero.

    Each row is worth the semiring's one or, if `rows` is a mapping, the value that it maps to.
    """
    literals = [[Term(INDICATOR, v, position) for position in range(len(_states(v)))] for v in variables]
    terms = []
    for row in rows.tolist() if isinstance(rows, np.ndarray) else rows:
        if not isinstance(row, Sequence) or len(row) != len(variables):
            raise InputError(f"the row {row!r} needs one state for each of the {len(variables)} variables")
        factors = [own[v.index(state)] for v, own, state in zip(variables, literals, row, strict=True)]
        if isinstance(rows, Mapping):
            factors.append(_term(rows[row]))
        terms.append(Term(PRODUCT, None, tuple(factors)))
    # Without rows it is zero, but still a function of its variables.
    return (
        Function.product(_indicators(v, ()) for v in variables)
        if not terms
        else Function(Term(SUM, None, tuple(terms)))
    )


def _states(variable: Variable) -> Sequence[State]:
    if not isinstance(variable, Variable) or not variable.states:
        raise InputError(f"expected a spn.Variable with states, or for a leaf an Interval, not {variable!r}")
    if not isinstance(variable.states, range) and len(set(variable.states)) < len(variable.states):
        raise InputError(f"{variable.name} lists a state twice")
    return variable.states
