"""The numbers of joint Gaussian leaves, and their values, means and draws, for many alike leaves at once.

Over d numbers, a leaf holds d each of: variables, shifts, scales, spikes, chances and means. Then comes the lower
triangle of the covariance, row by row.
"""

import math
from functools import cache, cached_property

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Bools, Floats, Longs
from spn.model.leaves.conditioning import (
    Completion,
    Lanes,
    as_lanes,
    complete,
    draw_gaps,
    log_densities,
    log_densities_in_turn,
    room_to_complete,
)
from spn.model.leaves.truncation import LOG_ROOT_TWO_PI

FIELDS = 6  # With an entry for each variable.
_FARTHEST = 1e100  # In standard deviations. Sums of such squares stay finite.
# Fewer leaves are quicker in turn. Unless they are also wide, that gain is not worth compiling a second kernel.
_LEAST_LANES, _WIDE = 5, 32

_lower_triangle = cache(np.tril_indices)


def pack(
    variables: Longs, shift: Floats, scale: Floats, spike: Floats, chance: Floats, mean: Floats, covariance: Floats
) -> Floats:
    """Return a leaf's numbers."""
    return np.concatenate((variables, shift, scale, spike, chance, mean, covariance[_lower_triangle(len(mean))]))


def pack_one(variable: int, mean: float, deviation: float, spike: float, chance: float) -> list[float]:
    """Return the numbers of a Gaussian over one variable, with a spike."""
    return [variable, 0.0, 0.0, spike, chance, mean, deviation**2]


def to_scores(x: Floats, shift: Floats, scale: Floats) -> Floats:
    is_skewed = scale > 0
    if not is_skewed.any():
        return x
    with np.errstate(over="ignore"):
        return np.where(is_skewed, np.arcsinh((x - shift) / np.where(is_skewed, scale, 1.0)), x)


class Group:
    """Leaves that differ only in their chances, means and covariances. They are evaluated and fitted together.

    Kernels see scores in units of the first leaf's standard deviations, so that no scale can overflow.
    """

    def __init__(self, numbers: Floats, places: Longs, width: int) -> None:
        fields = numbers[:, : FIELDS * width].reshape(len(numbers), FIELDS, width)
        self.places, self.width = places, width  # The places in the network's table, by leaf.
        self.variables = fields[0, 0].astype(np.int64)
        self.shift, self.scale, self.spike = (np.array(field) for field in fields[0, 1:4])
        self.chance = np.ascontiguousarray(fields[:, 4])
        self.has_spike: Bools = self.chance[0] > 0
        self.lower = _lower_triangle(width)
        self.covariance = np.empty((len(numbers), width, width))
        self.covariance[:, *self.lower] = self.covariance[:, *self.lower[::-1]] = numbers[:, FIELDS * width :]
        self.unit = np.sqrt(np.abs(self.covariance[0].diagonal()))
        with np.errstate(all="ignore"):  # `check` refuses what goes wrong here.
            self.mean = (fields[:, 5] / self.unit).clip(-_FARTHEST, _FARTHEST)
            self.covariance /= self.unit * self.unit[:, np.newaxis]

    @cached_property
    def precision(self) -> Floats:
        inverse = np.linalg.inv(self.covariance)
        return np.asarray((inverse + inverse.transpose(0, 2, 1)) / 2)

    @cached_property
    def log_peak(self) -> Floats:
        return np.asarray(0.5 * np.linalg.slogdet(self.precision)[1] - self.width * LOG_ROOT_TWO_PI)

    @cached_property
    def lanes(self) -> Lanes:
        return as_lanes(self.mean, self.precision, self.log_peak)

    def unshifted_means(self) -> Floats:
        """Return by leaf what `_add_expected` finds for a row in which nothing is known."""
        mean, half = self.mean * self.unit, self.covariance.diagonal(axis1=1, axis2=2) * self.unit**2 / 2
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(np.where(self.scale > 0, self.scale * np.sinh(mean) * np.exp(half), mean))

    def scores(self, x: Floats) -> Floats:
        """Return the scores of `x[row, variable]`, with NaN for what is unknown or at its spike."""
        with np.errstate(over="ignore"):
            z: Floats = (to_scores(x, self.shift, self.scale) / self.unit).clip(-_FARTHEST, _FARTHEST)
        if self.has_spike.any():
            z[self.has_spike & (x == self.spike)] = np.nan
        return np.asarray(z, order="C")

    def log_values(self, x: Floats) -> Floats:
        """Return `[row, leaf]`."""
        z = self.scores(x)
        is_scored = ~np.isnan(z)
        if len(self.mean) >= _LEAST_LANES or self.width < _WIDE:
            logs = log_densities(z, self.lanes)[:, : len(self.mean)]
        else:
            logs = np.empty((len(z), len(self.mean)))
            log_densities_in_turn(z, self.mean, self.precision, self.log_peak, room_to_complete(self.width), logs)
        logs -= (is_scored @ np.log(self.unit))[:, np.newaxis]
        if (is_skewed := self.scale > 0).any():  # The slope of x in its score z is scale * cosh(z).
            size = np.abs(z[:, is_skewed]) * self.unit[is_skewed]
            log_slopes = size + np.log1p(np.exp(-2 * size)) + np.log(self.scale[is_skewed] / 2)
            logs -= np.nansum(log_slopes, axis=1, keepdims=True)
        if self.has_spike.any():
            chance = self.chance[:, self.has_spike].T
            logs += (x == self.spike)[:, self.has_spike] @ np.log(chance)
            logs += is_scored[:, self.has_spike] @ np.log1p(-chance)
        return logs

    def weighted_means(self, x: Floats, shares: Floats) -> Floats:
        """Return the means of the gaps of `x[row, variable]`, added up over the leaves by `shares[leaf, row]`."""
        z, expected = self.scores(x), np.zeros(x.shape)
        is_blank = np.isnan(z).all(axis=1)
        rows = np.flatnonzero(np.isnan(x).any(axis=1) & ~is_blank)
        gaussians = self.mean, self.precision, 1 - self.chance, self.unit, self.scale
        _add_expected(z, rows, shares, *gaussians, room_to_complete(self.width), expected)
        if is_blank.any():
            expected[is_blank] = shares[:, is_blank].T @ ((1 - self.chance) * self.unshifted_means())
        at_spike, shift = shares.T @ self.chance, np.where(self.scale > 0, self.shift, 0.0)
        expected += at_spike * self.spike + (shares.sum(axis=0)[:, np.newaxis] - at_spike) * shift
        return expected

    def draw(self, x: Floats, leaves: Longs, random: np.random.Generator) -> Floats:
        """Return `x[row, variable]` with each row's gaps drawn from its own one of `leaves`."""
        z, noise = self.scores(x), random.standard_normal(x.shape)
        draw_gaps(z, leaves, self.mean, self.precision, noise, room_to_complete(self.width))
        z *= self.unit
        is_skewed = self.scale > 0
        with np.errstate(over="ignore"):
            z[:, is_skewed] = self.shift[is_skewed] + self.scale[is_skewed] * np.sinh(z[:, is_skewed])
        z = np.where(random.random(x.shape) < self.chance[leaves], self.spike, z)
        return np.where(np.isnan(x), z, x)


@kernel
def _add_expected(
    z: Floats,
    rows: Longs,
    shares: Floats,
    mean: Floats,
    precision: Floats,
    off_spike: Floats,
    unit: Floats,
    scale: Floats,
    room: Completion,
    expected: Floats,
) -> None:
    """Add up the means of the gaps, less any shift, by `shares[leaf, row]` and the chances of missing the spikes."""
    gaps, distance, covariance = room.gaps, room.distance, room.covariance
    for leaf in range(len(shares)):
        for row in rows:
            if shares[leaf, row] == 0.0:
                continue
            for at in range(complete(z[row], mean[leaf], precision[leaf], room)):
                i = gaps[at]
                value = (mean[leaf, i] + distance[i]) * unit[i]
                if scale[i] > 0.0:  # As for a log-normal number, in each of the two halves of sinh.
                    half = 0.5 * covariance[at, at] * unit[i] ** 2
                    value = 0.5 * scale[i] * (math.exp(half + value) - math.exp(half - value))
                expected[row, i] += shares[leaf, row] * off_spike[leaf, i] * value
