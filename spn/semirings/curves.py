"""Summing a leaf over a continuous variable, with SciPy. The manual says what is and is not guaranteed."""

import math
from collections.abc import Callable

import numpy as np

from spn.base.errors import InputError
from spn.model.flat import Curve, Interval
from spn.semirings.semiring import LOG_SUM, SUM_PRODUCT, Semiring

_GRID = 1025  # Points at which a leaf is tried before it is minimised.
_REFINED = 8  # The lowest local minima of the grid that are then refined.
_PIECES = 32  # A finite interval is integrated in this many pieces, so that a narrow peak is seen.


def sum_curve(curve: Curve, interval: Interval, semiring: Semiring) -> tuple[float, float | None]:
    """Return a leaf's sum over its variable and, for a minimum or maximum, the point that attains it."""
    function = curve.function
    if semiring.add in (min, max):
        sign = 1 if semiring.add is min else -1
        best = curve.best if curve.best is not None else _lowest(lambda x: sign * function(x), interval)
        return function(best), best
    if curve.total is not None:
        return curve.total, None
    if semiring == SUM_PRODUCT:
        return _integral(function, interval), None
    if semiring == LOG_SUM:
        peak = function(_lowest(lambda x: -function(x), interval))
        area = _integral(lambda x: math.exp(function(x) - peak), interval) if peak > -math.inf else 0.0
        return (peak + math.log(area) if area else -math.inf), None
    raise InputError(f"this semiring cannot sum over the continuous variable {interval.name}; give its value")


def _lowest(function: Callable[[float], float], interval: Interval) -> float:
    from scipy.optimize import minimize_scalar

    if not math.isfinite(interval.high - interval.low):
        raise InputError(f"{interval.name} needs finite ends for its leaves to be minimised or maximised")
    points = np.linspace(interval.low, interval.high, _GRID).tolist()
    heights = np.array([math.inf, *map(function, points), math.inf], dtype=np.float64)
    if np.isnan(heights).any():
        raise InputError(f"a leaf of {interval.name} is not a number at {points[np.isnan(heights).argmax() - 1]}")
    left, middle, right = heights[:-2], heights[1:-1], heights[2:]
    dips = np.flatnonzero((middle < left) & (middle <= right))
    found = [(middle.min(), points[middle.argmin()])]
    for dip in dips[np.argsort(middle[dips])[:_REFINED]]:
        # Brent's tolerance is relative to the argument, so the search runs on the distance from the dip.
        here = points[dip]
        bounds = points[max(dip - 1, 0)] - here, points[min(dip + 1, _GRID - 1)] - here
        options = {"xatol": (bounds[1] - bounds[0]) * 1e-9}
        with np.errstate(invalid="ignore"):  # An infinite value spoils only one step.
            result = minimize_scalar(lambda step, x: function(x + step), None, bounds, (here,), options=options)
        found.append((result.fun, here + float(result.x)))
    return float(min(found)[1])


def _integral(function: Callable[[float], float], interval: Interval) -> float:
    from scipy.integrate import quad

    low, high = interval.low, interval.high
    cuts = np.linspace(low, high, _PIECES + 1)[1:-1] if math.isfinite(high - low) else None
    area, error, report, *trouble = quad(
        function, low, high, points=cuts, limit=1000, epsabs=0, epsrel=1e-10, full_output=True
    )
    # An integral that cancels to about zero misses any relative tolerance, so its pieces set the scale.
    # One that diverges is extrapolated to a number far from the sum of its pieces.
    pieces = report["rlist"][: report["last"]]
    if not math.isfinite(area) or (trouble and not error + abs(area - pieces.sum()) <= 1e-7 * abs(pieces).sum()):
        raise InputError(f"the integral of a leaf over {interval.name} does not converge")
    return float(area)
