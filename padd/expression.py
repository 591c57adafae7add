"""Multilinear expressions: the public form of a symbolic leaf."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from padd.errors import NotMultilinearError
from padd.plumbing.folding import repeated

Number: TypeAlias = float | Fraction
Monomial: TypeAlias = tuple[str, ...]
Terms: TypeAlias = tuple[tuple[Monomial, Number], ...]

NUMBERS = (float, int, numbers.Real, np.bool_, Decimal)
_PLAIN_SUM = 4  # This few terms are as the user wrote them, and add up as Python's floats do.
HEAVY_CANCELLATION = 1e4  # Where terms are this many times their sum, floats are not trusted unchecked.
_NAME_HINTS = {
    "Diagram": '; write "x", and not the x that m.variable("x") gave',
    "Categorical": '; write "c", and not the c that m.categorical("c", ...) gave',
    "list": "; unpack several, as in m.variables(*names)",
}
_NONE: frozenset[str] = frozenset()


def _keeping_exact(operation: Callable[[Any, Any], Any]) -> Any:
    def operate(self: Unrounded, other: Any) -> Any:
        if not isinstance(other, int | float | Fraction):
            return NotImplemented
        if isinstance(other, float) and not math.isfinite(other):
            return operation(float(self), other)
        return Unrounded(operation(Fraction(self), Fraction(other)))

    return operate


class Unrounded(Fraction):
    """A coefficient of a float manager's leaf with probabilities, where terms cancel too much to be rounded.

    It prints as the nearest float, and its arithmetic is exact even with floats.
    """

    __slots__ = ()
    __add__ = __radd__ = _keeping_exact(operator.add)
    __mul__ = __rmul__ = _keeping_exact(operator.mul)
    __sub__, __rsub__ = _keeping_exact(operator.sub), _keeping_exact(lambda x, y: y - x)
    __truediv__ = _keeping_exact(operator.truediv)

    def __neg__(self) -> Unrounded:
        return Unrounded(-self.numerator, self.denominator)

    def __repr__(self) -> str:
        return repr(float(self))

    __str__ = __repr__


def as_number(value: Any) -> Number:
    """Return any kind of real number as an int, a float or a fraction. NaN is refused."""
    if type(value) not in (float, int, Fraction, Unrounded):
        if not isinstance(value, NUMBERS):
            raise TypeError(f"expected a real number, not {type(value).__name__}")
        if isinstance(value, numbers.Integral | np.bool_):
            value = int(value)
        elif isinstance(value, numbers.Rational):
            value = Fraction(int(value.numerator), int(value.denominator))
        else:
            value = Fraction(value) if isinstance(value, Decimal) and value.is_finite() else float(value)
    if value != value:
        raise ValueError("a value is NaN, which diagrams and expressions cannot hold")
    return value  # type: ignore[no-any-return]


def check_name(name: object) -> None:
    if not isinstance(name, str):
        hint = _NAME_HINTS.get(kind := type(name).__name__, "")
        raise TypeError(f"a name must be a string, not {kind}{hint}")


def as_bit(name: str, value: Any) -> int:
    """Return the value of a variable or a binary parameter as 0 or 1."""
    if not isinstance(value, NUMBERS) or value not in (0, 1):
        hint = "; for a chance, see expectation and gradient" if isinstance(value, float) and 0 < value < 1 else ""
        raise ValueError(f"{name!r} must be 0 or 1, not {value!r}{hint}")
    return int(value == 1)


class Expression:
    """An immutable sum of terms, each a number times distinct parameters.

    Expressions belong to no manager. Arithmetic that leaves no parameter returns a plain number.

    >>> a, b = Expression.parameter("a"), Expression.parameter("b")
    >>> (1 - a) * b
    b - a*b
    """

    __slots__ = ("_binary", "_hash", "_terms")
    _terms: Terms
    _binary: frozenset[str]
    _hash: int | None

    def __init__(
        self, terms: Mapping[Monomial, Number] | Iterable[tuple[Iterable[str], Number]] = (), binary: Iterable[str] = ()
    ) -> None:
        """Add up `(monomial, coefficient)` pairs, given in any order. `binary` names the 0/1 parameters."""
        idempotent = frozenset([binary] if isinstance(binary, str) else binary)
        sums: dict[Monomial, Number] = {}
        for names, coefficient in terms.items() if isinstance(terms, Mapping) else terms:
            factors = (names,) if isinstance(names, str) else tuple(names)
            for name in factors:
                check_name(name)
            monomial = _monomial(factors, idempotent)
            sums[monomial] = sums.get(monomial, 0) + as_number(coefficient)
        self._terms, self._binary = _canonical(sums, idempotent)
        self._hash = None

    @staticmethod
    def parameter(name: str, binary: bool = False) -> Expression:
        """Return one parameter. A binary one is only ever 0 or 1, so it is its own square."""
        check_name(name)
        return from_canonical((((name,), 1),), frozenset([name]) if binary else _NONE)

    @property
    def terms(self) -> Terms:
        """The `(monomial, coefficient)` pairs: names sorted, monomials sorted, no coefficient 0."""
        return self._terms

    @property
    def parameters(self) -> frozenset[str]:
        return frozenset(name for monomial, _ in self._terms for name in monomial)

    @property
    def binary(self) -> frozenset[str]:
        """Those of the parameters that are binary."""
        return self._binary

    @property
    def constant(self) -> Number:
        """The term without parameters."""
        return self._terms[0][1] if self._terms and not self._terms[0][0] else 0

    @property
    def degree(self) -> int:
        return max((len(monomial) for monomial, _ in self._terms), default=0)

    def substitute(self, values: Mapping[str, Leaf]) -> Leaf:
        """Replace parameters by numbers or expressions, all at once. Names that do not occur are ignored."""
        parts = self._substituted_terms(values)
        total = add_up(parts)
        if len(parts) <= _PLAIN_SUM or not _cancels(parts, total):
            return total
        from padd import Manager, substitute  # Diagrams know how to keep the digits right.

        f = Manager().constant(self)
        return substitute(f, {name: value for name, value in values.items() if name in f.manager}).value

    def _substituted_terms(self, values: Mapping[str, Leaf]) -> list[Leaf]:
        parts = []
        for monomial, coefficient in self._terms:
            kept = tuple(name for name in monomial if name not in values)
            part = _leaf({kept: coefficient}, self._binary)
            for name in monomial:
                if name in values:
                    value = values[name]
                    if not isinstance(value, Expression):
                        value = as_bit(name, value) if name in self._binary else as_number(value)
                    part = part * value if part != 0 and value != 0 else 0
            parts.append(part)
        return parts

    def derivative(self, name: str) -> Leaf:
        """Return the partial derivative by the parameter `name`."""
        sums = {
            tuple(other for other in monomial if other != name): coefficient
            for monomial, coefficient in self._terms
            if name in monomial
        }
        return _leaf(sums, self._binary)

    def __add__(self, other: Leaf) -> Leaf:
        return add_up((self, other)) if isinstance(other, _OPERANDS) else NotImplemented

    __radd__ = __add__

    def __neg__(self) -> Expression:
        return from_canonical(tuple((monomial, -value) for monomial, value in self._terms), self._binary)

    def __sub__(self, other: Leaf) -> Leaf:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        return self + -(other if isinstance(other, Expression) else as_number(other))

    def __rsub__(self, other: Leaf) -> Leaf:
        return (-self).__add__(other)

    def __mul__(self, other: Leaf) -> Leaf:
        if isinstance(other, Expression):
            binary = _binary_of((self, other))
            sums: dict[Monomial, Number] = {}
            for left, x in self._terms:
                for right, y in other._terms:
                    monomial = _monomial(left + right, binary)
                    sums[monomial] = sums.get(monomial, 0) + x * y
            return _leaf(sums, binary)
        if not isinstance(other, NUMBERS):
            return NotImplemented
        factor = as_number(other)
        if factor == 0:
            return factor
        return _leaf({monomial: value * factor for monomial, value in self._terms}, self._binary)

    __rmul__ = __mul__

    def __truediv__(self, other: Number) -> Leaf:
        if not isinstance(other, NUMBERS):
            return NotImplemented
        divisor = as_number(other)
        if isinstance(divisor, int):
            divisor = Fraction(divisor)  # An integer coefficient then stays exact.
        return _leaf({monomial: value / divisor for monomial, value in self._terms}, self._binary)

    def __pow__(self, exponent: int) -> Leaf:
        return power(self, exponent, 1)  # type: ignore[no-any-return]

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Expression):
            return self._terms == other._terms and self._binary == other._binary
        if isinstance(other, NUMBERS):
            return not _is_symbolic(self._terms) and bool(self.constant == other)
        return NotImplemented

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(self._terms if _is_symbolic(self._terms) else self.constant)
        return self._hash

    def __bool__(self) -> bool:
        return bool(self._terms)

    def __reduce__(self) -> tuple[Any, ...]:
        return from_canonical, (self._terms, self._binary)

    def __repr__(self) -> str:
        pieces = []
        for monomial, coefficient in sorted(self._terms, key=lambda term: len(term[0])):
            factors = [name if name.isidentifier() else repr(name) for name in monomial]
            if abs(coefficient) != 1 or not monomial:
                factors.insert(0, show(max(coefficient, -coefficient)))
            pieces += [" - " if coefficient < 0 else " + ", "*".join(factors)]
        return ("-" if pieces[0] == " - " else "") + "".join(pieces[1:]) if pieces else "0"


Leaf: TypeAlias = float | Fraction | Expression
_OPERANDS = (Expression, *NUMBERS)


def terms(leaf: Leaf) -> Terms:
    """Return the canonical terms of an expression or a number. Zero has none."""
    if isinstance(leaf, Expression):
        return leaf.terms
    number = as_number(leaf)
    return (((), number),) if number else ()


def show(leaf: Leaf) -> str:
    """Return a leaf as people write it, with every digit."""
    return str(leaf).removesuffix(".0")


def power(base: Any, exponent: int, one: Any) -> Any:
    """Raise an expression or a diagram to a whole power, by repeated squaring."""
    if not isinstance(exponent, numbers.Integral) or exponent < 0:
        raise ValueError(f"an exponent must be a whole number of at least 0, not {exponent!r}")
    return repeated(operator.mul, one, base, int(exponent))


def from_canonical(canonical: Terms, binary: frozenset[str]) -> Expression:
    expression = object.__new__(Expression)
    expression._terms, expression._binary, expression._hash = canonical, binary or _NONE, None
    return expression


def _is_symbolic(canonical: Terms) -> bool:
    return bool(canonical and canonical[-1][0])


def _monomial(names: Monomial, binary: frozenset[str]) -> Monomial:
    distinct = set(names)
    if len(distinct) < len(names):
        for name in sorted(distinct - binary):
            if names.count(name) > 1:
                raise NotMultilinearError(name)
    return tuple(sorted(distinct))


def _canonical(sums: dict[Monomial, Number], binary: frozenset[str]) -> tuple[Terms, frozenset[str]]:
    canonical = tuple(sorted([term for term in sums.items() if as_number(term[1])]))
    if binary:
        binary = binary.intersection([name for monomial, _ in canonical for name in monomial])
    return canonical, binary


def _leaf(sums: dict[Monomial, Number], binary: frozenset[str]) -> Leaf:
    canonical, binary = _canonical(sums, binary)
    return from_canonical(canonical, binary) if _is_symbolic(canonical) else sums.get((), 0)


def _binary_of(leaves: Iterable[Leaf]) -> frozenset[str]:
    expressions = [leaf for leaf in leaves if isinstance(leaf, Expression)]
    binary = _NONE.union(*[expression.binary for expression in expressions])
    for expression in expressions if binary else ():
        if len(expression.binary) < len(binary) and (mixed := (expression.parameters & binary) - expression.binary):
            raise ValueError(f"the parameter {min(mixed)!r} is binary in one expression and not in another")
    return binary


def _cancels(parts: Sequence[Leaf], total: Leaf) -> bool:
    """Tell whether some coefficient of `total` is much smaller than a float that went into it."""
    sums: dict[Monomial, Any] = dict(terms(total))
    return any(
        type(value) is float and abs(value) > HEAVY_CANCELLATION * abs(sums.get(monomial, 0))
        for part in parts
        for monomial, value in terms(part)
    )


def add_up(leaves: Sequence[Leaf]) -> Leaf:
    """Return the sum of any number of leaves, in time linear in their terms."""
    sums: dict[Monomial, Number] = {}
    for leaf in leaves:
        for monomial, coefficient in terms(leaf):
            sums[monomial] = sums.get(monomial, 0) + coefficient
    return _leaf(sums, _binary_of(leaves))
