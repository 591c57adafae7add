"""Non-negative numbers with the precision of a double and no limit on their exponent.

A network's value can lie thousands of nats from 1, and logs would put an `exp` in every inner loop. A wide
number is a pair, stored as a complex: `real * 2 ** (400 * imag)`, with `real` in [2^-200, 2^200). The form
is unique, and nearby numbers nearly always share their `imag`, so arithmetic costs a predictable branch.
"""

import math

import numpy as np
from numpy.typing import NDArray

from padd.plumbing.jit import inlined
from spn.base.arrays import Floats

Wide = complex
Wides = NDArray[np.complex128]

ZERO, ONE, HUGE = complex(0.0, -math.inf), complex(1.0, 0.0), complex(1.0, math.inf)
_LOW, _HIGH, _UP, _DOWN = 2.0**-200, 2.0**200, 2.0**400, 2.0**-400
_LOG_STEP = 400 * math.log(2)


@inlined
def _normalized(real: float, steps: float) -> Wide:
    if real < _LOW:
        return complex(real * _UP, steps - 1.0)
    if real >= _HIGH:
        return complex(real * _DOWN, steps + 1.0)
    return complex(real, steps)


@inlined
def times(a: Wide, b: Wide) -> Wide:
    return _normalized(a.real * b.real, a.imag + b.imag)


@inlined
def scaled(a: Wide, factor: float) -> Wide:
    """Multiply by a plain number between 2^-400 and 2^400."""
    return _normalized(a.real * factor, a.imag)


@inlined
def divided(a: Wide, b: Wide) -> Wide:
    return _normalized(a.real / b.real, a.imag - b.imag)


@inlined
def plus(a: Wide, b: Wide) -> Wide:
    if a.imag == b.imag:
        return _normalized(a.real + b.real, a.imag)
    if a.imag < b.imag:
        a, b = b, a
    return _normalized(a.real + b.real * _DOWN, a.imag) if a.imag - b.imag == 1.0 else a


@inlined
def add_times(totals: Wides, weight: Wide, terms: Wides, is_first: bool) -> None:
    """Add each term times a weight to its total, without a branch. The totals need `from_parts` at the end."""
    for at in range(len(totals)):
        real, steps = weight.real * terms[at].real, weight.imag + terms[at].imag
        old = ZERO if is_first else totals[at]
        most = max(steps, old.imag)
        totals[at] = complex(real * _shift(most - steps) + old.real * _shift(most - old.imag), most)


@inlined
def _shift(steps: float) -> float:
    return 1.0 if steps == 0.0 else _DOWN if steps == 1.0 else _DOWN * _DOWN if steps == 2.0 else 0.0


@inlined
def from_parts(real: float, steps: float) -> Wide:
    """Return the wide number for a `real` that may be as far out of range as a sum of products of two."""
    once = _normalized(real, steps)
    return _normalized(once.real, once.imag)


@inlined
def less(a: Wide, b: Wide) -> bool:
    return a.real < b.real if a.imag == b.imag else a.imag < b.imag


@inlined
def larger(a: Wide, b: Wide) -> Wide:
    if a.imag == b.imag:
        return complex(max(a.real, b.real), a.imag)
    return b if a.imag < b.imag else a


@inlined
def smaller(a: Wide, b: Wide) -> Wide:
    return a if less(a, b) else b


@inlined
def ratio(a: Wide, b: Wide) -> float:
    """Return `a / b` as a plain number, for a positive `b`. Beyond 2^±400 it may saturate to 0 or 2^800."""
    steps = a.imag - b.imag
    if steps == 0.0:
        return a.real / b.real
    if abs(steps) == 1.0:
        return a.real / b.real * (_UP if steps > 0 else _DOWN)
    return _UP * _UP if steps > 0 else 0.0


@inlined
def log_of(a: Wide) -> float:
    return math.log(a.real) + a.imag * _LOG_STEP if a.real > 0 else -math.inf


@inlined
def order_key(a: Wide, largest: Wide) -> float:
    """Return a plain number that sorts as `a` does among those up to `largest`: a multiple or, far below, a log."""
    steps = largest.imag - a.imag
    return a.real * _shift(steps) if steps <= 2.0 else log_of(divided(a, largest))


@inlined
def from_log(x: float) -> Wide:
    if x == -math.inf:
        return ZERO
    steps = np.rint(x / _LOG_STEP)
    return _normalized(math.exp(min(max(x - steps * _LOG_STEP, -_LOG_STEP), _LOG_STEP)), steps)


@inlined
def soft_max(a: float, b: float, sharpness: float) -> float:
    """Combine two logs: into that of their sum at a sharpness of 1, and into the larger at infinity."""
    high, low = max(a, b), min(a, b)
    return high + math.log1p(math.exp(sharpness * (low - high))) / sharpness if low > high - 40 / sharpness else high


def widen(values: Floats) -> Wides:
    """Convert an array of plain numbers, exactly."""
    steps = (np.frexp(values)[1] + 199) // 400
    wide = np.empty(len(values), dtype=np.complex128)
    wide.real = np.ldexp(values, -400 * steps)
    wide.imag = np.where(values > 0, steps, -np.inf)
    return wide


def logs_of(values: Wides) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(values.real) + values.imag * _LOG_STEP)
