"""`exp` and `log` for the inner loops of kernels, to within a few units in the last place.

A call to the C library stops a loop from being vectorised. These have neither calls nor branches.
"""

import math

import numpy as np

from padd.plumbing.jit import fusing

_LOG_TWO_HIGH = round(math.log(2) * 2**32) / 2**32  # Short enough that its multiples are exact.
_LOG_TWO_LOW = -4.2009150726810846e-11  # What it lacks of log 2.
_ROUNDER = 1.5 * 2**52  # Adding this leaves the nearest integer in the low bits.
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))


@fusing
def exp(x: float) -> float:
    """Return e to the power `x`, for `x` up to 709. Below -708, and for NaN, return 0."""
    shifted = x * (1 / math.log(2)) + _ROUNDER
    twos = shifted - _ROUNDER
    rest = x - twos * _LOG_TWO_HIGH - twos * _LOG_TWO_LOW
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    power = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return series * power if x > -708.0 else 0.0


@fusing
def log(x: float) -> float:
    """Return the log of a positive normal number. For 0, return a finite number."""
    bits = np.float64(x).view(np.int64)
    twos = (bits - _ROOT_HALF_BITS) >> 52
    near_one = np.int64(bits - (twos << 52)).view(np.float64)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = series * (ratio * ratio) + coefficient
    return float(series * ratio + np.int32(twos) * math.log(2))
