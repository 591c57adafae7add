"""Summing a leaf over a continuous variable, with SciPy. The manual says what is and is not guaranteed.

A leaf is only a callable, so it is first probed on a grid, and SciPy is then sent where the grid saw something.
"""

import math
from collections.abc import Callable

import numpy as np

from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.model.flat import Curve, Interval
from spn.semirings.semiring import LOG_SUM, SUM_PRODUCT, Semiring

Callback = Callable[[float], float]

_EVEN_STEPS = 1024
_GROWTH = 1.02  # Near 0 and the ends, each point is this much farther out than the last.
_NEAREST, _FARTHEST = 1e-6, 1e18  # From 0 or an end. The first shrinks with an interval shorter than 1.
_STEPS_PER_PIECE = 32  # The integral is taken in pieces of this many steps of the grid.
_NEGLIGIBLE = 1e-15  # A step with less of the mass needs no piece of its own.
_PEAKS = 64  # The heaviest peaks that are too narrow for the grid are closed in on.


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


def _grid(interval: Interval) -> Floats:
    """Return even points with the finite ends, and ever finer ones towards 0 and those ends."""
    low, high = interval.low, interval.high
    step = (high - low) / _EVEN_STEPS
    nearest, farthest = _NEAREST * min(high - low, 1.0), min(step / (_GROWTH - 1), _FARTHEST)
    distances = np.geomspace(nearest, farthest, int(math.log(farthest / nearest, _GROWTH)))
    anchors = [anchor for anchor in {low, 0.0, high} if math.isfinite(anchor) and low <= anchor <= high]
    even = np.linspace(low, high, _EVEN_STEPS + 1) if math.isfinite(step) else anchors
    points = np.concatenate([even, *(anchor + sign * distances for anchor in anchors for sign in (-1, 1))])
    return np.unique(points[(low <= points) & (points <= high)])


def _lowest(function: Callback, interval: Interval) -> float:
    from scipy.optimize import minimize_scalar

    if not math.isfinite(interval.high - interval.low):
        raise InputError(f"{interval.name} needs finite ends for its leaves to be minimised or maximised")
    points = _grid(interval).tolist()
    heights = np.array([math.inf, *map(function, points), math.inf], dtype=np.float64)
    if np.isnan(heights).any():
        raise InputError(f"a leaf of {interval.name} is not a number at {points[np.isnan(heights).argmax() - 1]}")
    left, middle, right = heights[:-2], heights[1:-1], heights[2:]
    found = [(middle.min(), points[middle.argmin()])]
    for dip in np.flatnonzero((middle < left) & (middle <= right)):
        # Brent's tolerance is relative to the argument, so the search runs on the distance from the dip.
        here = points[dip]
        bounds = points[max(dip - 1, 0)] - here, points[min(dip + 1, len(points) - 1)] - here
        options = {"xatol": (bounds[1] - bounds[0]) * 1e-9}
        with np.errstate(invalid="ignore"):  # An infinite value spoils only one step.
            result = minimize_scalar(lambda step, x: function(x + step), None, bounds, (here,), options=options)
        found.append((result.fun, here + float(result.x)))
    return float(min(found)[1])


def _integral(function: Callback, interval: Interval) -> float:
    from scipy.integrate import quad

    def beyond(edge: float, stride: float) -> Callback:
        def stretched(t: float) -> float:
            try:
                return function(edge + stride * t) * abs(stride)
            except OverflowError:
                raise InputError(f"a leaf of {interval.name} overflows far out; give it closer ends") from None

        return stretched

    cuts = _cuts(function, interval)
    reach = max(cuts[-1] - cuts[0], abs(cuts[0]), abs(cuts[-1]))
    tails = [beyond(cuts[0], -reach)] * math.isinf(interval.low) + [beyond(cuts[-1], reach)] * math.isinf(interval.high)
    jobs = [(function, cuts[0], cuts[-1], cuts[1:-1]), *((tail, 0.0, math.inf, None) for tail in tails)]
    total = doubt = scale = 0.0
    for part, low, high, points in jobs:
        area, error, report, *trouble = quad(
            part, low, high, points=points, limit=1000 + len(cuts), epsabs=1e-12 * scale, epsrel=1e-10, full_output=True
        )
        # An integral that cancels to about zero misses any relative tolerance, so its pieces set the scale.
        # One that diverges is extrapolated to a number far from the sum of its pieces.
        pieces = report["rlist"][: report["last"]]
        doubt += abs(area) if points is None and abs(area) > scale / 100 else 0.0  # The grid covers all but a trace.
        total, scale = total + area, scale + abs(pieces).sum()
        doubt += error + abs(area - pieces.sum()) if trouble else 0.0
        if not math.isfinite(total) or not doubt <= 1e-7 * scale:
            raise InputError(f"the integral of a leaf over {interval.name} does not converge")
    return float(total)


def _cuts(function: Callback, interval: Interval) -> list[float]:
    """Return the ends of pieces that cover the finite ends and all that the grid sees, and resolve its peaks."""
    edges = _grid(interval)
    points, widths = edges[:-1] + np.diff(edges) / 2, np.diff(edges)
    heights = _magnitudes(function, points)
    if not heights.any() and widths.max() > 1:
        cause = "is zero wherever it was tried, and the interval is too long to be sure; give it closer ends"
        raise InputError(f"a leaf of {interval.name} {cause}")
    mass = heights / max(heights.max(), 1e-300) * widths
    pieces = np.unique(np.flatnonzero(mass >= _NEGLIGIBLE * mass.sum()) // _STEPS_PER_PIECE) * _STEPS_PER_PIECE
    cuts = edges[np.append(pieces, pieces + _STEPS_PER_PIECE).clip(max=len(points))].tolist()
    left, middle, right = heights[:-2], heights[1:-1], heights[2:]
    peaks = 1 + np.flatnonzero((middle > left) & (middle >= right) & (np.minimum(left, right) < 0.9 * middle))
    for peak in peaks[np.argsort(-mass[peaks], kind="stable")[:_PEAKS]]:
        cuts += _close_in(function, points[peak - 1], points[peak + 1])
    return sorted({*cuts, *filter(math.isfinite, (interval.low, interval.high))})


def _close_in(function: Callback, low: float, high: float) -> list[float]:
    """Return ever closer pairs of points around a peak, until the function is level between them."""
    cuts: list[float] = []
    for _ in range(12):  # Each round is four times as close.
        points = np.linspace(low, high, 9)
        heights = _magnitudes(function, points)
        cuts += low, high
        if heights.min() > heights.max() / 2:
            break
        best = 1 + int(heights[1:-1].argmax())
        low, high = points[best - 1], points[best + 1]
    return cuts


def _magnitudes(function: Callback, points: Floats) -> Floats:
    def magnitude(x: float) -> float:
        try:
            return abs(function(x))
        except ArithmeticError:  # At a pole, or far out. If that matters, the integral itself will meet it.
            return 0.0

    with np.errstate(all="ignore"):
        return np.nan_to_num(np.array([*map(magnitude, points.tolist())], dtype=np.float64), posinf=0.0)
