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
from padd.numerics.polynomials import flattened
from padd.numerics.precision import checked_values
from padd.plumbing.records import Records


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
        top, bottom = as_number(p).as_integer_ratio()
        scale, value, power = math.lcm(*{each.as_integer_ratio()[1] for each in self.coefficients}), 0, 1
        for coefficient in reversed(self.coefficients):  # In whole numbers, as reducing fractions takes far longer.
            numerator, denominator = coefficient.as_integer_ratio()
            value, power = value * top + numerator * (scale // denominator) * power, power * bottom
        return Fraction(value * bottom, scale * power) if isinstance(p, Fraction) else value * bottom / (scale * power)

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
    scale = math.lcm(*{Fraction(number).denominator for number in set(numbers.tolist())})
    whole = [(number and int(Fraction(number) * scale)) or 0 for number in numbers.tolist()]
    kind = Fraction if flat.is_exact else Unrounded
    coefficients = [kind(digit, scale) for digit in _whole_coefficients(rows, whole)]
    return Univariate(tuple([value.numerator if value.denominator == 1 else value for value in coefficients]))


def _whole_coefficients(rows: Records, numbers: list[int]) -> list[int]:
    """A polynomial is one long integer here, with a digit for each power. Multiplying by p is then a shift."""
    norms = list(map(abs, numbers))  # No coefficient of a row is larger.
    for index, (level, _, low, high) in enumerate(unpacked(rows)):
        if level < FRACTION:
            norms[index] = (norms[low] << (level < LINEAR)) + norms[high]
    width = norms[-1].bit_length() // 8 + 1  # Of a digit, in bytes.
    values, last = numbers.copy(), last_parents(rows, FRACTION).data
    for index, (level, _, low, high) in enumerate(unpacked(rows)):
        if level < FRACTION:
            values[index] = values[low] + (values[high] - (values[low] if level < LINEAR else 0) << 8 * width)
            for child in low, high:
                if last[child] == index:
                    values[child] = 0
    # Adding half the base to each digit makes them all positive, so that they can be read apart.
    count, half = values[-1].bit_length() // (8 * width) + 1 if values[-1] else 0, 1 << 8 * width - 1
    data = (values[-1] + int.from_bytes(half.to_bytes(width) * count)).to_bytes(count * width)
    return [int.from_bytes(data[stop - width : stop]) - half for stop in range(len(data), 0, -width)]
