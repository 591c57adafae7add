"""Gaussians over several numbers, given the numbers that a row knows.

Everything works from the precision matrix P, the inverse of the covariance, so that a row solves only for its gaps:
given the rest, they have the covariance inverse(P[gaps, gaps]). A row is `z[row]`, with NaN in its gaps.
"""

import math
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import fusing, inlined, inner, kernel
from spn.base.arrays import Floats, Longs
from spn.base.elementary import log

_PIVOTS_AT_ONCE = 8  # Their product stays within a double.
_STRIDE = 16  # What a vectorised loop takes at once. It would take the lanes that are left over one by one.


class Lanes(NamedTuple):
    """Gaussians over the same numbers, with the Gaussian as the last index, along which loops are vectorised."""

    mean: Floats
    precision: Floats
    log_peak: Floats


class Completion(NamedTuple):
    """One row under one Gaussian. `complete` fills it."""

    gaps: Longs
    distance: Floats  # From the Gaussian's mean: of each known number, and of each gap's conditional mean.
    covariance: Floats  # Of the gaps, in the order of `gaps`.
    pull: Floats  # By gap, the slope of the quadratic form where the gaps are at the mean.
    pivots: Floats  # By gap. Their product is the determinant of P[gaps, gaps].


def as_lanes(mean: Floats, precision: Floats, log_peak: Floats) -> Lanes:
    """The first Gaussians come again at the end, to fill the last stride."""
    chosen = np.arange(len(mean) + -len(mean) % _STRIDE) % len(mean)
    return Lanes(mean[chosen].T.copy(), precision[chosen].transpose(1, 2, 0).copy(), log_peak[chosen])


def log_densities(z: Floats, lanes: Lanes) -> Floats:
    """Return `[row, Gaussian]`: the log density of the known numbers."""
    width, count = lanes.mean.shape
    most_gaps = max(1, int(np.isnan(z).sum(axis=1).max(initial=0)))
    result = np.zeros((len(z), count))
    scratch = np.empty((width, count)), np.empty((most_gaps, most_gaps, count)), np.empty((3, count))
    _log_densities(z, *lanes, np.empty((2, width), dtype=np.uint64), *scratch, result)
    return result


@kernel
def _log_densities(
    z: Floats,
    mean: Floats,
    precision: Floats,
    log_peak: Floats,
    places: np.ndarray,
    distance: Floats,
    factor: Floats,
    lines: Floats,
    result: Floats,
) -> None:
    """Eliminate each gap from the quadratic form, by a Cholesky `factor` whose diagonal holds reciprocals."""
    known, gaps = places[0], places[1]
    square, term, pivots = lines[0], lines[1], lines[2]
    lanes = len(log_peak)
    for row in range(len(z)):
        size = missing = 0
        for i in range(z.shape[1]):
            if math.isnan(z[row, i]):
                gaps[missing] = i
                missing += 1
            else:
                for k in range(lanes):
                    distance[size, k] = z[row, i] - mean[i, k]
                known[size] = i
                size += 1
        if size == 0:
            continue
        out = result[row]
        for k in range(lanes):
            out[k], square[k], pivots[k] = log_peak[k] + missing * 0.5 * math.log(2 * math.pi), 0.0, 1.0
        for a in range(size):
            for k in range(lanes):
                term[k] = 0.5 * precision[known[a], known[a], k] * distance[a, k]
            _add_products(term, precision[known[a]], known, distance, a)
            _add_product(square, 2.0, term, distance[a])
        for a in range(missing):
            pull = distance[size + a]  # The lines after those of the known numbers are free.
            for k in range(lanes):
                pull[k] = 0.0
            _add_products(pull, precision[gaps[a]], known, distance, size)
            for b in range(a + 1):
                entry, given = factor[a, b], precision[gaps[a], gaps[b]]
                for k in range(lanes):
                    term[k] = given[k]
                for c in range(b):
                    _add_product(term, -1.0, factor[a, c], factor[b, c])
                if b < a:
                    for k in range(lanes):
                        entry[k] = term[k] * factor[b, b, k]
                    _add_product(pull, -1.0, entry, distance[size + b])
                else:
                    for k in range(lanes):
                        entry[k] = 1.0 / math.sqrt(term[k])
                    for k in range(lanes):
                        pull[k] *= entry[k]
                        pivots[k] *= entry[k]
            _add_product(square, -1.0, pull, pull)
            if a % _PIVOTS_AT_ONCE == _PIVOTS_AT_ONCE - 1 or a == missing - 1:
                for k in range(lanes):
                    out[k], pivots[k] = out[k] + log(pivots[k]), 1.0
        for k in range(lanes):
            out[k] -= 0.5 * max(square[k], 0.0)


@inlined
def _add_product(total: Floats, sign: float, these: Floats, those: Floats) -> None:
    for k in range(len(total)):
        total[k] += sign * these[k] * those[k]


@fusing
def _add_products(total: Floats, these: Floats, chosen: np.ndarray, those: Floats, count: int) -> None:
    """Add `these[chosen[b]] * those[b]` for the first `b`. Four at once spare most loads and stores of the total."""
    for b in range(3, count, 4):
        p, q, r, s = these[chosen[b - 3]], these[chosen[b - 2]], these[chosen[b - 1]], these[chosen[b]]
        w, x, y, z = those[b - 3], those[b - 2], those[b - 1], those[b]
        for k in range(len(total)):
            total[k] = total[k] + p[k] * w[k] + q[k] * x[k] + r[k] * y[k] + s[k] * z[k]
    for b in range(count - count % 4, count):
        _add_product(total, 1.0, these[chosen[b]], those[b])


def room_to_complete(width: int) -> Completion:
    return Completion(np.empty(width, dtype=np.int64), np.empty(width), np.empty((width, width)), *np.empty((2, width)))


@inner
def complete(z: Floats, mean: Floats, precision: Floats, room: Completion) -> int:
    """Fill `room` for one row, and return the number of its gaps."""
    gaps, distance, covariance, pull, pivots = room
    missing = 0
    for i in range(len(z)):
        gaps[missing] = i
        missing += math.isnan(z[i])
        distance[i] = 0.0 if math.isnan(z[i]) else z[i] - mean[i]
    for a in range(missing):
        line = precision[gaps[a]]
        pull[a] = _dot(line, distance, len(z))
        for b in range(missing):
            covariance[a, b] = line[gaps[b]]
    for a in range(missing):  # Gauss-Jordan inversion in place, which needs no pivoting for such a matrix.
        line = covariance[a]
        pivots[a], scale, line[a] = line[a], 1.0 / line[a], 1.0
        for b in range(missing):
            line[b] *= scale
        for c in range(missing):
            if c != a:
                other = covariance[c]
                times, other[a] = other[a], 0.0
                for b in range(missing):
                    other[b] -= times * line[b]
    for a in range(missing):
        distance[gaps[a]] = -_dot(covariance[a], pull, missing)
    return missing


@inlined
def _dot(these: Floats, those: Floats, size: int) -> float:
    """Four totals keep the processor busy, where one would make each addition wait for the last."""
    a = b = c = d = 0.0
    for i in range(3, size, 4):
        a, b = a + these[i - 3] * those[i - 3], b + these[i - 2] * those[i - 2]
        c, d = c + these[i - 1] * those[i - 1], d + these[i] * those[i]
    for i in range(size - size % 4, size):
        a += these[i] * those[i]
    return (a + b) + (c + d)


@kernel
def log_densities_in_turn(
    z: Floats, mean: Floats, precision: Floats, log_peak: Floats, room: Completion, result: Floats
) -> None:
    """As `log_densities`, one Gaussian after another, which is faster for a few."""
    distance, width = room.distance, z.shape[1]
    for k in range(len(mean)):
        for row in range(len(z)):
            missing, value = complete(z[row], mean[k], precision[k], room), log_peak[k]
            for i in range(width):
                value -= distance[i] * (_dot(precision[k, i], distance, i) + 0.5 * precision[k, i, i] * distance[i])
            for a in range(missing):
                value += 0.5 * log(2 * math.pi / room.pivots[a])
            result[row, k] = value if missing < width else 0.0


@kernel
def add_moments(
    z: Floats, shares: Floats, mean: Floats, precision: Floats, room: Completion, sums: Floats, products: Floats
) -> None:
    """Add up the expected distances from each Gaussian's mean, and the lower triangle of their products.

    The rows count by `shares[Gaussian, row]`.
    """
    gaps, distance, covariance = room.gaps, room.distance, room.covariance
    for k in range(len(shares)):
        for row in range(len(z)):
            share = shares[k, row]
            if share == 0.0:
                continue
            missing = complete(z[row], mean[k], precision[k], room)
            for i in range(len(distance)):
                line, weighted = products[k, i], share * distance[i]
                sums[k, i] += weighted
                for j in range(i + 1):
                    line[j] += weighted * distance[j]
            for a in range(missing):
                for b in range(a + 1):
                    products[k, gaps[a], gaps[b]] += share * covariance[a, b]


@kernel
def draw_gaps(z: Floats, chosen: Longs, mean: Floats, precision: Floats, noise: Floats, room: Completion) -> None:
    """Fill each row's gaps in turn from its `chosen` Gaussian, given standard Gaussian `noise` of the shape of `z`."""
    gaps, distance, covariance = room.gaps, room.distance, room.covariance
    for row in range(len(z)):
        missing = complete(z[row], mean[chosen[row]], precision[chosen[row]], room)
        for a in range(missing):
            variance = max(covariance[a, a], 1e-300)
            step = math.sqrt(variance) * noise[row, a]
            z[row, gaps[a]] = mean[chosen[row], gaps[a]] + distance[gaps[a]] + step
            for b in range(a + 1, missing):
                slope = covariance[a, b] / variance
                distance[gaps[b]] += slope * step
                for c in range(b, missing):
                    covariance[b, c] -= slope * covariance[a, c]
