"""Smoothed estimates of leaves. Each leaf sees a few imaginary rows, spread as its whole column is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Floats, Longs
from spn.base.errors import InputError
from spn.model.variables import Variable

LEAST_ROWS = 3  # Behind a component or a leaf of a tree, so that a model which is shared gives no one row away.

_GAUSSIAN_SHARE = 0.2  # A far-off imaginary row moves a mean and a variance much more than it moves a count.
_NOISE = 0.003  # So little that a straight line stays one.
_LARGEST = 1e100  # Squares of these still add up.


class Prior(NamedTuple):
    smoothing: float  # The number of imaginary rows.
    shares: Floats  # By slot.
    centre: Floats  # The rest are by variable.
    spread: Floats
    floor: Floats  # The least standard deviation.
    noise: Floats  # For a joint Gaussian: the imaginary rows in which the number varies on its own.
    spike: Floats  # The value that new leaves give a probability of its own, or NaN.

    def probabilities(self, counts: Floats, slots: Longs, owner: Longs) -> Floats:
        """Turn the counts of states into probabilities, which add up to 1 for each owner."""
        return normalized(counts + self.smoothing * self.shares[slots], owner, self.shares[slots])

    def gaussians(
        self, variables: Longs, count: Floats, origin: Floats, first: Floats, second: Floats
    ) -> tuple[Floats, Floats]:
        """Return means and standard deviations, given the sums of `x - origin` and of its square."""
        extra = np.where(count > 1e-100, _GAUSSIAN_SHARE * self.smoothing, 1.0)
        offset = self.centre[variables] - origin
        mean = (first + extra * offset) / (count + extra)
        square = (second + extra * (offset**2 + self.spread[variables] ** 2)) / (count + extra)
        return origin + mean, np.maximum(np.sqrt(np.maximum(square - mean**2, 0.0)), self.floor[variables])


def normalized(counts: Floats, owner: Longs, fallback: Floats) -> Floats:
    """Divide by each owner's total. An owner with nothing gets `fallback`, divided likewise."""
    totals = np.bincount(owner, counts)
    if not (totals > 0).all():
        counts = np.where((totals > 0)[owner], counts, fallback)
        totals = np.bincount(owner, counts)
    return np.asarray(counts / np.where(totals > 0, totals, 1.0)[owner])


def make_prior(variables: Sequence[Variable], cells: Floats, smoothing: float) -> Prior:
    shares, shapes = [np.empty(0)], np.ones((3, len(variables)))
    for position, variable in enumerate(variables):
        known = cells[:, position][~np.isnan(cells[:, position])]
        if size := len(variable.states):
            shares.append((np.bincount(known.astype(np.int64), minlength=size) + 1) / (len(known) + size))
        elif len(known) and np.abs(known).max() > _LARGEST:
            raise InputError(f"{variable.name} holds a number past the limit of {_LARGEST:g}")
        elif len(known):
            shapes[:, position] = _shape(known)
    noise, spike = np.full(len(variables), _NOISE), np.full(len(variables), np.nan)
    return Prior(smoothing, np.concatenate(shares), shapes[0], shapes[1], shapes[2], noise, spike)


def _shape(values: Floats) -> tuple[float, float, float]:
    """Return a centre, a spread and a floor that a few wild values do not move."""
    low, centre, high = np.quantile(values, (0.05, 0.5, 0.95))
    spread = (high - low) / 3.3 or values.std()
    if np.ptp(values) < 1 / _LARGEST:
        spread = floor = 1e-3 * max(abs(centre), 1.0)
    else:  # A peak narrower than the column's rounding would describe only that rounding.
        step = np.median(np.diff(np.unique(values)))
        floor = max(1e-3 * spread, 0.3 * min(step, spread), 1 / _LARGEST)
    return float(centre), float(max(spread, floor)), float(floor)
