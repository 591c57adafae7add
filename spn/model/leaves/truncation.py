"""What is left of a Gaussian when its gaps must lie in intervals.

With one bounded gap this is exact. Several are cut in turn, and after each cut the others are taken to be Gaussian
again, with the right mean and covariance.
"""

import math
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import inner, kernel
from spn.base.arrays import Floats, Longs
from spn.model.leaves.conditioning import Completion, complete, room_to_complete
from spn.model.leaves.family import Truncated

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_FAR = 8.5  # In standard deviations. A tail beyond it is lost in rounding.
_NARROW = 1e-5  # The density is as good as flat over an interval of this width.
_SERIES_FROM = 30.0  # Soon after, `erfc` would underflow.
_FARTHEST = 1e100


class Bells(NamedTuple):
    """Gaussians over the scores of the same variables, as `joint` defines them, in the given units."""

    mean: Floats  # These three are by Gaussian.
    precision: Floats
    chance: Floats
    spike: Floats  # These are by variable.
    unit: Floats
    shift: Floats
    scale: Floats


def truncate(
    leaves: Longs, variables: Longs, bells: Bells, z: Floats, is_gap: np.ndarray, ends: Floats, scores: Floats
) -> Truncated:
    """`z` holds the known scores by row and variable. `ends` and their `scores` are by end, row and variable."""
    rows, places = np.nonzero(is_gap)
    entry = np.full(z.shape, -1)
    entry[rows, places] = np.arange(len(rows))
    has_spike = (ends[0] <= bells.spike) & (bells.spike <= ends[1])
    out = np.empty((3, len(leaves), len(rows)))
    z, low, high, has_spike = (np.ascontiguousarray(own) for own in (z, *scores, has_spike))
    _truncate(np.unique(rows), entry, z, low, high, has_spike, bells, room_to_complete(z.shape[1]), *out)
    return Truncated(leaves, rows, variables[places], *out)


@kernel
def _truncate(
    rows: Longs,
    entry: Longs,
    z: Floats,
    low: Floats,
    high: Floats,
    has_spike: np.ndarray,
    bells: Bells,
    room: Completion,
    log_mass: Floats,
    mean: Floats,
    variance: Floats,
) -> None:
    gaps, distance, covariance = room.gaps, room.distance, room.covariance
    for leaf in range(len(bells.mean)):
        for row in rows:
            missing = complete(z[row], bells.mean[leaf], bells.precision[leaf], room)
            for turn in range(2 * missing):  # First the bounded gaps, and then the others.
                a = turn - missing * (turn >= missing)
                i = gaps[a]
                is_free = low[row, i] == -math.inf and high[row, i] == math.inf
                if entry[row, i] < 0 or is_free != (turn >= missing):
                    continue
                own = max(covariance[a, a], 1e-300)
                centre, deviation = bells.mean[leaf, i] + distance[i], math.sqrt(own)
                first, last = (low[row, i] - centre) / deviation, (high[row, i] - centre) / deviation
                log_share, step, spread = _cut(first, last)
                value, square = (centre + deviation * step) * bells.unit[i], spread * own * bells.unit[i] ** 2
                if bells.scale[i] > 0.0:  # Each half of sinh is a Gaussian moved by its own deviation.
                    s, middle = deviation * bells.unit[i], centre * bells.unit[i]
                    up = math.exp(s * s / 2 + middle + _cut(first - s, last - s)[0] - log_share)
                    down = math.exp(s * s / 2 - middle + _cut(first + s, last + s)[0] - log_share)
                    value = bells.scale[i] * (up - down) / 2
                    value, square = bells.shift[i] + value, square * (bells.scale[i] ** 2 + value**2)
                chance, off = bells.chance[leaf, i], 1.0
                if chance > 0.0 and has_spike[row, i]:
                    off = (1 - chance) * math.exp(log_share)
                    log_share, off, apart = math.log(chance + off), off / (chance + off), value - bells.spike[i]
                    value, square = bells.spike[i] + off * apart, off * (square + (1 - off) * apart**2)
                elif chance > 0.0:
                    log_share += math.log1p(-chance)
                at = entry[row, i]
                log_mass[leaf, at], mean[leaf, at], variance[leaf, at] = log_share, value, square
                shrink = off * (1 - spread - (1 - off) * step**2) / own
                for b in range(missing * (step != 0.0 or spread != 1.0)):
                    if b != a:
                        distance[gaps[b]] += covariance[a, b] * off * step / deviation
                        for c in range(missing):
                            covariance[b, c] -= shrink * covariance[a, b] * covariance[a, c] * (c != a)


@inner
def _cut(low: float, high: float) -> tuple[float, float, float]:
    """Return the log mass, the mean and the variance of the standard Gaussian between these ends."""
    if low < -_FAR and high > _FAR:
        return 0.0, 0.0, 1.0
    low, high = min(max(low, -_FARTHEST), _FARTHEST), min(max(high, -_FARTHEST), _FARTHEST)
    side = 1.0 if low + high >= 0.0 else -1.0
    a, b = min(side * low, side * high), max(side * low, side * high)  # The mass is now mostly above 0.
    if (b - a) * max(a, 1.0) < _NARROW:
        return math.log(max(b - a, 1e-300)) - a * a / 2 - LOG_ROOT_TWO_PI, side * (a + b) / 2, (b - a) ** 2 / 12
    if a < _SERIES_FROM:
        mass = (math.erfc(a / math.sqrt(2)) - (math.erfc(b / math.sqrt(2)) if b < _FARTHEST else 0.0)) / 2
        at_a = math.exp(-a * a / 2 - LOG_ROOT_TWO_PI) / mass
        at_b = math.exp(-b * b / 2 - LOG_ROOT_TWO_PI) / mass if b < _FARTHEST else 0.0
        return math.log(mass), side * (at_a - at_b), min(max(1 + a * at_a - b * at_b - (at_a - at_b) ** 2, 0.0), 1.0)
    fall = math.exp((a - b) * (a + b) / 2)
    ratio = _mills_ratio(a) - fall * _mills_ratio(b)
    mean = min(max((1 - fall) / ratio, a), b)
    return math.log(ratio) - a * a / 2 - LOG_ROOT_TWO_PI, side * mean, min(1 / a**2, (b - a) ** 2 / 12)


@inner
def _mills_ratio(x: float) -> float:
    """Return the upper tail over the density, by Laplace's continued fraction."""
    return 1 / (x + 1 / (x + 2 / (x + 3 / (x + 4 / (x + 5 / x)))))
