"""Linear relations that hold a continuous variable.

In a condition each stands as a *flag*: one more binary variable, after the model's own, which is 1 if the relation
holds. So all the logic, and its compiler, know only of states.
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from spn.constraints.conditions import Condition, LinearTotal, Test
from spn.constraints.syntax import Number, PlacedError

BELOW, ZERO, ABOVE = 1, 2, 4  # The signs of a total, as bits of a set.
ANY_SIGN = BELOW | ZERO | ABOVE
SIGNS = {"<": BELOW, "<=": BELOW | ZERO, "==": ZERO, "!=": BELOW | ABOVE, ">=": ZERO | ABOVE, ">": ABOVE}

_MOST_WHOLE = 10**6  # Larger whole coefficients would only push the totals past a double's whole numbers.
_RANGE = 10**100  # Products of such a coefficient with any sensible cell stay finite.


class Relation(NamedTuple):
    """A total is `<= 0`, `< 0` or `== 0`. It adds numbers times coefficients to what `LinearTotal` adds up."""

    numbers: dict[int, Number]
    terms: dict[int, list[Number]]
    parts: tuple[tuple[Condition, Number], ...]
    constant: Number
    operator: str


class Relations:
    """Gives each distinct relation its flag. A relation's parts mention only earlier flags."""

    def __init__(self, first_flag: int) -> None:
        self._first_flag = first_flag
        self._found: dict[str, tuple[int, Relation]] = {}

    def listed(self) -> list[Relation]:
        return [relation for _, relation in self._found.values()]

    def compare(self, total: LinearTotal, operator: str, place: int | None) -> Condition:
        """Return the condition `total OPERATOR 0`."""
        numbers = {variable: factor for variable, factor in sorted(total.numbers.items()) if factor}
        if not numbers:
            return total.compared(operator, place)
        scale = _scale(list(numbers.values()))
        if scale < 0:
            operator = operator.translate(str.maketrans("<>", "><"))
        opposite = {">": "<=", ">=": "<", "!=": "=="}.get(operator)
        relation = Relation(
            {variable: factor * scale for variable, factor in numbers.items()},
            {variable: [value * scale for value in values] for variable, values in total.terms.items()},
            tuple((part, factor * scale) for part, factor in total.parts),
            total.constant * scale,
            opposite or operator,
        )
        values = [relation.constant, *(factor for _, factor in relation.parts)]
        values += [value for own in relation.terms.values() for value in own]
        if max(_sizes(values)) > _RANGE**3 or min(_sizes(relation.numbers.values())) * _RANGE < 1:
            raise PlacedError("these numbers differ too much in size to compare with a continuous variable", place)
        flag, _ = self._found.setdefault(repr(relation), (self._first_flag + len(self._found), relation))
        return Test(flag, (bool(opposite), not opposite))


def _sizes(numbers: Iterable[Number]) -> list[Number]:
    return [max(number, -number) for number in numbers]


def _scale(factors: list[Number]) -> Fraction:
    """Make the coefficients whole and coprime if they stay small, and the first positive. `0.1 * x` is then exact."""
    scale = Fraction(math.lcm(*(own.denominator for own in factors)), math.gcd(*(own.numerator for own in factors)))
    largest = max(_sizes(factors))
    scale = scale if largest * scale <= _MOST_WHOLE else 1 / Fraction(largest)
    return scale if factors[0] > 0 else -scale
