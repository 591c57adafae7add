"""The syntax tree of a constraint. Text is parsed into it, and Python's operators build it."""

import math
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from numbers import Rational, Real
from typing import Any

from spn.base.errors import InputError

Number = int | Fraction

MAX_DEPTH = 100
_MAX_BITS = 4_000


class PlacedError(InputError):
    """A fault in a constraint, at an offset into its text if it has one."""

    def __init__(self, cause: str, place: int | None) -> None:
        super().__init__(cause)
        self.place = place


class Expression:
    """A formula over variables' names. Start from `spn.var`, and pass the result as `where`.

    Arithmetic is `+ - * /`, comparisons are `< <= == != >= >`, and logic is `~ & | ^`, `implies` and `iff`.
    As in NumPy, put a comparison in brackets before joining it: `(var("a") == "red") | var("b")`.
    """

    __slots__ = ("operands", "operator", "place")
    __array_ufunc__ = None  # Makes NumPy's numbers defer to the reflected operators.
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, operator: str, *operands: Any, place: int | None = None) -> None:
        # A leaf is a "variable", a bare "word" or "quoted" text, with that text; or a "number", with
        # its value and how it was written.
        self.operator, self.operands, self.place = operator, operands, place

    def isin(self, states: Iterable[object]) -> "Expression":
        """Test whether this variable takes one of `states`."""
        return Expression("in", self, *map(lift, [states] if isinstance(states, str) else states))

    def implies(self, other: object) -> "Expression":
        return ~self | other

    def iff(self, other: object) -> "Expression":
        return ~(self ^ other)

    def __add__(self, other: object) -> "Expression":
        return Expression("+", self, lift(other))

    def __sub__(self, other: object) -> "Expression":
        return self + -lift(other)

    def __rsub__(self, other: object) -> "Expression":
        return -self + other

    def __neg__(self) -> "Expression":
        return self * -1

    def __mul__(self, other: object) -> "Expression":
        return multiply(self, lift(other))

    def __truediv__(self, other: object) -> "Expression":
        return multiply(self, reciprocal(lift(other)))

    def __lt__(self, other: object) -> "Expression":
        return Expression("<", self, lift(other))

    def __le__(self, other: object) -> "Expression":
        return Expression("<=", self, lift(other))

    def __gt__(self, other: object) -> "Expression":
        return Expression(">", self, lift(other))

    def __ge__(self, other: object) -> "Expression":
        return Expression(">=", self, lift(other))

    def __eq__(self, other: object) -> "Expression":  # type: ignore[override]
        return Expression("==", self, lift(other))

    def __ne__(self, other: object) -> "Expression":  # type: ignore[override]
        return Expression("!=", self, lift(other))

    def __invert__(self) -> "Expression":
        return Expression("~", self)

    def __and__(self, other: object) -> "Expression":
        return Expression("&", self, lift(other))

    def __or__(self, other: object) -> "Expression":
        return Expression("|", self, lift(other))

    def __xor__(self, other: object) -> "Expression":
        return Expression("^", self, lift(other))

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def __bool__(self) -> bool:
        raise TypeError("a constraint has no truth value yet: use & | ~, and write a <= b <= c as two")

    def __repr__(self) -> str:
        return _show(self, 0)


def var(name: str) -> Expression:
    """Return a variable, to build constraints from: `var("x0") + 2 * var("x3") <= 1`."""
    return Expression("variable", name)


def lift(value: object) -> Expression:
    """Return a number or a state as an expression. A float means the decimal that it prints as."""
    if isinstance(value, Expression):
        return value
    if isinstance(value, str):
        return Expression("quoted", value)
    if isinstance(value, Rational):
        return number(Fraction(int(value.numerator), int(value.denominator)))
    if isinstance(value, Real | Decimal):
        if not math.isfinite(value):
            raise InputError(f"a constraint cannot hold the number {value}")
        return number(Fraction(str(value)), written=str(value))
    raise TypeError(f"a constraint is made of spn.var, numbers and states, not {type(value).__name__}")


def number(value: Number, place: int | None = None, written: str | None = None) -> Expression:
    return Expression("number", bounded(value, place), written, place=place)


def bounded(value: Number, place: int | None) -> Number:
    if max(value.numerator.bit_length(), value.denominator.bit_length()) > _MAX_BITS:
        raise PlacedError("this number is past the limit of about 1,000 digits", place)
    return value.numerator if value.denominator == 1 else value


def multiply(left: Expression, right: Expression, place: int | None = None) -> Expression:
    """Return a product, with its number first."""
    factor, other = (left, right) if left.operator == "number" else (right, left)
    if factor.operator != "number":
        raise PlacedError("a product of variables is not linear; for `both`, write a & b", place)
    if other.operator == "number":
        return number(factor.operands[0] * other.operands[0], left.place)
    return Expression("*", factor, other, place=place)


def reciprocal(divisor: Expression, place: int | None = None) -> Expression:
    if divisor.operator != "number" or not divisor.operands[0]:
        raise PlacedError("a divisor must be a number other than 0", place)
    return number(1 / Fraction(divisor.operands[0]), place)


def chained(expression: Expression) -> list[Expression]:
    """Return the operands of a chain such as `a + b + c`, however it was bracketed, without recursion."""
    found, stack = [], [expression]
    while stack:
        part = stack.pop()
        if part.operator == expression.operator:
            stack += reversed(part.operands)
        else:
            found.append(part)
    return found


def _show(expression: Expression, depth: int) -> str:
    operator, operands = expression.operator, expression.operands
    if operator == "number":
        return str(operands[1] or operands[0])
    if operator in ("variable", "word", "quoted"):
        return {"variable": "`{}`", "quoted": '"{}"'}.get(operator, "{}").format(operands[0])
    if depth > MAX_DEPTH:
        return "..."
    parts = [_show(part, depth + 1) for part in (chained(expression) if operator in "+&|^" else operands)]
    if operator == "~":
        return f"~{parts[0]}"
    text = f"{parts[0]} in {{{', '.join(parts[1:])}}}" if operator == "in" else f" {operator} ".join(parts)
    return f"({text})" if depth else text
