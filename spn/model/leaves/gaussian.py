"""A Gaussian over one number: its mean, and then its standard deviation."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Floats, Longs
from spn.model.circuit import LEAF
from spn.model.leaves.family import Continuous, Density, Truncated, Uses, add_scaled, list_reached, room_for_rows
from spn.model.leaves.prior import Prior
from spn.model.leaves.truncation import LOG_ROOT_TWO_PI, Bells, truncate
from spn.model.variables import Variable


class Gaussian(Continuous):
    kind, letter, is_positive = LEAF + 1, "g", True

    @cached_property
    def mean(self) -> Floats:
        return self.table[self.first]

    @cached_property
    def deviation(self) -> Floats:
        return self.table[self.first + 1]

    @cached_property
    def _log_peak(self) -> Floats:
        return -np.log(self.deviation) - LOG_ROOT_TWO_PI

    def check(self) -> None:
        self.refuse(self.end - self.first != 2, "a Gaussian needs two numbers: its mean and standard deviation")
        self.refuse(self.deviation <= 0, "a standard deviation must be positive")

    def add_log_values(self, uses: Uses, cells: Floats, values: Floats) -> None:
        _add_bell_logs(*uses, self.variable, self.mean, self.deviation, self._log_peak, cells, values)

    def density(self, leaf: int) -> Density:
        (mean, deviation), peak = self.numbers(leaf).tolist(), float(self._log_peak[leaf])
        return Density(lambda x: peak - (z := (x - mean) / deviation) * z / 2, 0.0, mean)

    def masses_between(self, low: Floats, high: Floats) -> Floats:
        return normal_masses(*((end[self.variable] - self.mean) / self.deviation for end in (low, high)))

    def truncated(self, cells: Floats, low: Floats, high: Floats) -> Iterator[Truncated]:
        for variable, leaves in self.by_open_variable(cells):
            deviation, x = self.deviation[leaves].reshape(-1, 1, 1), cells[[variable]].T
            unit, zero = np.exp(np.log(deviation).mean(axis=(0, 1))), np.zeros(1)
            mean, ends = self.mean[leaves, np.newaxis] / unit, np.array([low[[variable]].T, high[[variable]].T])
            bells = Bells(mean, (unit / deviation) ** 2, np.zeros_like(mean), zero, unit, zero, zero)
            yield truncate(leaves, np.array([variable]), bells, x, np.isnan(x), ends, ends / unit)

    def add_means(self, uses: Uses, cells: Floats, flow: Floats, state_values: Floats, totals: Floats) -> None:
        add_scaled(uses.line, self.variable[uses.leaf], self.mean[uses.leaf], flow, totals)

    def draw(self, leaf: Longs, row: Longs, samples: Floats, random: np.random.Generator) -> None:
        is_unknown = np.isnan(samples[row, self.variable[leaf]])
        leaf, row = leaf[is_unknown], row[is_unknown]
        samples[row, self.variable[leaf]] = self.mean[leaf] + self.deviation[leaf] * random.standard_normal(len(leaf))

    def no_counts(self) -> Floats:
        return np.zeros((3, len(self.nodes)))

    def count(self, uses: Uses, cells: Floats, flow: Floats, counts: Floats) -> None:
        _count_moments(*uses, self.variable, self.mean, cells, flow, room_for_rows(flow), *counts)

    def fit(self, counts: Floats, prior: Prior, table: Floats) -> None:
        known, distances, squares = counts
        table[self.first], table[self.first + 1] = prior.gaussians(self.variable, known, self.mean, distances, squares)

    def describe(self, leaf: int, variables: Sequence[Variable]) -> list[str]:
        return [variables[self.variable[leaf]].name, f"mean {self.mean[leaf]:.3g}, sd {self.deviation[leaf]:.3g}"]


def normal_masses(low: Floats, high: Floats) -> Floats:
    """Return the standard Gaussian's mass between these ends."""
    from scipy.special import ndtr

    # In the upper tail, both cumulative values would round to 1.
    return np.asarray(np.where(low > 0, ndtr(-low) - ndtr(-high), ndtr(high) - ndtr(low)).clip(0.0))


@kernel
def _add_bell_logs(
    leaves: Longs,
    lines: Longs,
    variable: Longs,
    means: Floats,
    deviations: Floats,
    log_peaks: Floats,
    cells: Floats,
    values: Floats,
) -> None:
    for use in range(len(leaves)):
        leaf = leaves[use]
        x, out = cells[variable[leaf]], values[lines[use]]
        mean, scale, peak = means[leaf], min(1.0 / deviations[leaf], 1e308), log_peaks[leaf]
        for row in range(len(out)):
            distance = (x[row] - mean) * scale
            out[row] += 0.0 if math.isnan(distance) else peak - 0.5 * distance * distance


@kernel
def _count_moments(
    leaves: Longs,
    lines: Longs,
    variable: Longs,
    means: Floats,
    cells: Floats,
    flow: Floats,
    rows: np.ndarray,
    known: Floats,
    distances: Floats,
    squares: Floats,
) -> None:
    """Count each leaf's known cells, and sum their distances from its mean, and the squares of those."""
    size = 0
    for use in range(len(leaves)):
        if use == 0 or lines[use] != lines[use - 1]:
            size = list_reached(flow[lines[use]], rows)
        if size == 0:
            continue
        leaf = leaves[use]
        x, shares, mean = cells[variable[leaf]], flow[lines[use]], means[leaf]
        count = linear = square = 0.0
        for at in range(size):
            share, distance = shares[rows[at]], x[rows[at]] - mean
            share, distance = (0.0, 0.0) if math.isnan(distance) else (share, distance)
            count += share
            linear += share * distance
            square += share * distance * distance
        known[leaf] += count
        distances[leaf] += linear
        squares[leaf] += square
