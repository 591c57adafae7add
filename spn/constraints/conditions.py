"""What a constraint says of a network's states, once its names are gone, and exact linear arithmetic."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

from spn.constraints.syntax import Number, PlacedError

MAX_TOTAL = 2**61  # Leaves the search room to add two totals.


class Test(NamedTuple):
    """A variable takes one of the states marked true."""

    variable: int
    marks: tuple[bool, ...]


class Gate(NamedTuple):
    """All of the parts hold (&), at least one does (|), or an odd number do (^)."""

    operator: str
    parts: tuple["Condition", ...]


class Between(NamedTuple):
    """`lower <= total <= upper` or, if `outside`, the opposite.

    The total adds `terms[variable][state]` for each variable, and the coefficient of each part that holds.
    """

    terms: dict[int, list[int]]
    parts: tuple[tuple["Condition", int], ...]
    lower: int
    upper: int
    outside: bool = False

    def extremes(self) -> tuple[int, int]:
        choices = [*self.terms.values(), *([0, coefficient] for _, coefficient in self.parts)]
        return sum(map(min, choices)), sum(map(max, choices))


Condition = Test | Gate | Between

TRUE, FALSE = Gate("&", ()), Gate("|", ())


def gate(operator: str, parts: Iterable[Condition]) -> Condition:
    """Join conditions, flattening gates of the same kind and merging the tests on each variable."""
    tests: dict[int, Test] = {}
    others: list[Condition] = []
    combine = {"&": bool.__and__, "|": bool.__or__, "^": bool.__xor__}[operator]
    for whole in parts:
        for part in whole.parts if isinstance(whole, Gate) and whole.operator == operator else [whole]:
            if not isinstance(part, Test):
                others.append(part)
            elif known := tests.get(part.variable):
                tests[part.variable] = Test(part.variable, tuple(map(combine, known.marks, part.marks)))
            else:
                tests[part.variable] = part
    joined = (*tests.values(), *others)
    return joined[0] if len(joined) == 1 else Gate(operator, joined)


def opposite(condition: Condition) -> Condition:
    if isinstance(condition, Test):
        return Test(condition.variable, tuple(not mark for mark in condition.marks))
    if isinstance(condition, Between):
        return _simplest(condition._replace(outside=not condition.outside))
    if condition.operator == "^":
        return Gate("^", (opposite(condition.parts[0]), *condition.parts[1:]))
    return gate("|" if condition.operator == "&" else "&", map(opposite, condition.parts))


def variables_of(condition: Condition) -> Iterator[int]:
    """Yield each variable as often as it is written."""
    if isinstance(condition, Test):
        yield condition.variable
    elif isinstance(condition, Gate):
        for part in condition.parts:
            yield from variables_of(part)
    else:
        yield from condition.terms
        for part, _ in condition.parts:
            yield from variables_of(part)


def conjuncts(condition: Condition) -> tuple[Condition, ...]:
    return condition.parts if isinstance(condition, Gate) and condition.operator == "&" else (condition,)


class LinearTotal:
    """A linear expression that is being added up."""

    def __init__(self) -> None:
        self.constant: Number = 0
        self.terms: dict[int, list[Number]] = {}
        self.parts: list[tuple[Condition, Number]] = []
        self.numbers: dict[int, Number] = {}  # The coefficients of continuous variables. See `relations`.

    def add_values(self, variable: int, values: Iterable[Number], factor: Number) -> None:
        added = [factor * value if value else 0 for value in values]
        known = self.terms.get(variable)
        self.terms[variable] = [a + b for a, b in zip(known, added, strict=True)] if known else added

    def add_condition(self, condition: Condition, factor: Number) -> None:
        if isinstance(condition, Test):
            self.add_values(condition.variable, condition.marks, factor)
        elif condition == TRUE:
            self.constant += factor
        elif condition != FALSE and factor:
            self.parts.append((condition, factor))

    def compared(self, relation: str, place: int | None = None) -> Condition:
        """Return the condition `self RELATION 0`, in whole numbers. No continuous variable may count."""
        if relation in ("<", ">", "!="):
            return opposite(self.compared({"<": ">=", ">": "<=", "!=": "=="}[relation], place))
        # Measured from each variable's first state, equal rows look equal and have a larger common divisor.
        bound = -self.constant - sum(values[0] for values in self.terms.values())
        shifted = {
            variable: [value - values[0] for value in values] if values[0] else values
            for variable, values in self.terms.items()
            if min(values) != max(values)
        }
        choices = [*shifted.values(), *([0, factor] for _, factor in self.parts)]
        whole, scale, slack = _in_whole_numbers(choices, place)
        parts = tuple((part, values[1]) for (part, _), values in zip(self.parts, whole[len(shifted) :], strict=True))
        lower = -MAX_TOTAL if relation == "<=" else math.ceil(bound * scale - slack)
        upper = MAX_TOTAL if relation == ">=" else math.floor(bound * scale + slack)
        return _simplest(Between(dict(zip(shifted, whole, strict=False)), parts, lower, upper))


def _in_whole_numbers(choices: list[list[Number]], place: int | None) -> tuple[list[list[int]], Fraction, Fraction]:
    """Scale to whole numbers. Also return the scale, and how far rounding can move a total: 0 if it fits."""
    denominator = math.lcm(*{value.denominator for values in choices for value in values})
    whole = [[value.numerator * (denominator // value.denominator) for value in values] for values in choices]
    divisor = math.gcd(*(value for values in whole for value in values)) or 1
    reach = sum(max(map(abs, values)) for values in whole)
    if reach < divisor * MAX_TOTAL:
        reduced = [[value // divisor for value in values] for values in whole]
        return reduced, Fraction(denominator, divisor), Fraction(0)
    shrink = Fraction(MAX_TOTAL // 2, reach)
    smallest = min(abs(value) for values in whole for value in values if value)
    if shrink * smallest <= len(whole):  # It would be lost in the rounding of the others.
        raise PlacedError("these coefficients have too many digits, and differ too much in size, to compare", place)
    rounded = [[round(value * shrink) if value else 0 for value in values] for values in whole]
    return rounded, denominator * shrink, Fraction(len(whole), 2)


def _simplest(between: Between) -> Condition:
    least, most = between.extremes()
    terms, parts, lower, upper, outside = between
    lower, upper = max(lower, least), min(upper, most)
    if lower > upper or (lower, upper) == (least, most):
        return TRUE if (lower > upper) == outside else FALSE
    if len(terms) == 1 and not parts:
        [(variable, values)] = terms.items()
        return Test(variable, tuple((lower <= value <= upper) != outside for value in values))
    if outside and lower == least:
        return Between(terms, parts, upper + 1, most)
    if outside and upper == most:
        return Between(terms, parts, least, lower - 1)
    return Between(terms, parts, lower, upper, outside)
