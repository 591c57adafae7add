"""The polynomial in one variable that a diagram becomes when all its probabilities are the same."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from padd.core.nodes import FRACTION, LINEAR, last_parents, unpacked
from padd.diagram import Diagram, in_fixed_order, manager_of
from padd.expression import NUMBERS, Number, Unrounded, as_number, show
from padd.polynomials import flattened
from padd.precision import checked_values


@dataclass(frozen=True)
class Univariate:
    """A polynomial in `p`. `coefficients[k]` belongs to `p**k`, and is exact, as such terms cancel heavily."""

    coefficients: tuple[Number, ...]

    def __call__(self, p: Any) -> Any:
        """Return the value at a number, or at each of an array. It is rounded only at the end, to a float.

        At a fraction it is a fraction.
        """
        if not isinstance(p, NUMBERS):
            return np.vectorize(self.__call__, [float])(p)
        x, value = Fraction(as_number(p)), Fraction(0)
        for coefficient in reversed(self.coefficients):
            value = value * x + Fraction(coefficient)
        return value if isinstance(p, Fraction) else float(value)

    def derivative(self) -> "Univariate":
        return Univariate(tuple([power * value for power, value in enumerate(self.coefficients)][1:]))

    def __repr__(self) -> str:
        powers = ["", "*p", *[f"*p**{power}" for power in range(2, len(self.coefficients))]]
        parts = [show(value) + power for value, power in zip(self.coefficients, powers, strict=False) if value]
        return re.sub(r"(?<![^ -])(?<!e-)1\*", "", " + ".join(parts).replace("+ -", "- ")) or "0"


@in_fixed_order
def tie(f: Diagram) -> Univariate:
    """Return `f` when every parameter is `p`, and every variable is 1 with probability `p`, independently.

    For the condition that a system works, this is its reliability polynomial.
    """
    store = manager_of(f)._store
    with store.lock:
        flat = rows, numbers, levels = flattened(store.codec, store.table.walk(f._node, FRACTION))
    if categorical := store.names.categoricals.keys() & map(store.names.by_level.__getitem__, levels):
        raise ValueError(f"{min(categorical)!r} is categorical; average over it first, with padd.expectation")
    if not flat.is_exact and not np.isfinite(numbers).all():
        raise ValueError("a polynomial cannot have infinite coefficients")
    if levels and levels[0] >= LINEAR and not flat.is_exact:  # Raises if rounded coefficients have spoilt it.
        checked_values(flat, np.full(2, len(rows) - 1), np.repeat([[0.5], [0.9]], len(levels), 1), np.arange(2))
    # A polynomial is one long integer, with a digit of `width` bits for each power. Multiplying by p is a shift.
    scale = math.lcm(*{Fraction(number).denominator for number in set(numbers.tolist())})
    values = [(number and int(Fraction(number) * scale)) or 0 for number in numbers.tolist()]
    width, last = max(map(abs, values)).bit_length() + 2 * len(levels) + 2, last_parents(rows, FRACTION).data
    for index, (level, _, low, high) in enumerate(unpacked(rows)):
        if level < FRACTION:
            values[index] = values[low] + (values[high] - (values[low] if level < LINEAR else 0) << width)
            for child in low, high:
                if last[child] == index:
                    values[child] = 0
    rest, kind = values[-1], Fraction if flat.is_exact else Unrounded
    coefficients: list[Number] = []
    while rest:
        rest, digit = divmod(rest + (1 << width - 1), 1 << width)
        value = kind(digit - (1 << width - 1), scale)
        coefficients.append(value.numerator if value.denominator == 1 else value)
    return Univariate(tuple(coefficients))
