"""Sums on long decimals: for where floats have too few digits, and fractions would grow with the formula."""

import operator
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from fractions import Fraction
from typing import Any

from spn.semirings.semiring import Semiring

# A difference that is lost in these digits is too small for a float, if what was subtracted is near 1.
LONG = Context(prec=360, Emin=MIN_EMIN, Emax=MAX_EMAX)
UNROUNDED = Context(prec=MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX)

_SHORT_BITS = 4096


def as_decimal(number: Any, context: Context = LONG) -> Decimal:
    """Convert an integer, a fraction or a float. `Decimal` itself takes quadratic time over a long integer."""
    if isinstance(number, Fraction):
        top = as_decimal(number.numerator, context)
        return top if number.denominator == 1 else context.divide(top, as_decimal(number.denominator, context))
    if not isinstance(number, int) or number.bit_length() <= _SHORT_BITS:
        return Decimal(number)
    if number < 0:
        return as_decimal(-number, context).copy_negate()
    half = number.bit_length() // 2
    high, low = as_decimal(number >> half, context), as_decimal(number & (1 << half) - 1, context)
    return context.fma(high, context.power(2, half), low)


DECIMALS = Semiring(operator.add, operator.mul, Decimal(0), Decimal(1), as_decimal)  # Within `localcontext(LONG)`.
