"""Dividing rows in two, by EM on a mixture of two fully factorised distributions.

Unlike k-means, it takes states and numbers together, and leaves unknown cells out. A row's log-likelihood
is linear in its features: a line for each level of each discrete column, and then, for the continuous
columns, lines for whether the cell is known, for its standard score z, and for z squared.
"""

import math

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Bools, Floats, Longs, some_of
from spn.learning.dependence import Singles, Sketch, by_column, one_hot

_FITTED_ROWS = 2000
_ROWS_AT_ONCE = 4096
_STEPS = 12
_SETTLED = 0.004  # The mean change in a row's membership at which to stop.
_LEAST_VARIANCE = 1e-3  # Of the slice's own.


def two_classes(sketch: Sketch, rows: Longs, columns: Longs, random: np.random.Generator) -> tuple[Bools, float]:
    """Return each row's class, and by how many nats two classes beat one on the rows that were fitted."""
    discrete, continuous = columns[sketch.widths[columns] > 0], columns[sketch.widths[columns] == 0]
    fitted = some_of(rows, _FITTED_ROWS, random)
    scales = _scales(by_column(sketch.cells, fitted, continuous)) if len(continuous) else None

    def features_of(some: Longs) -> tuple[Singles, Longs]:
        lines, starts = one_hot(*sketch.levels_of(some, discrete))
        if scales is None:
            return lines, starts
        z = (by_column(sketch.cells, some, continuous) - scales[0]) / scales[1]
        known = ~np.isnan(z)
        z = np.where(known, z, 0.0).clip(-1e6, 1e6)
        return np.concatenate((lines, known, z, z * z), dtype=np.float32), starts

    features, starts = features_of(fitted)
    slope, bias, gain = _fit_two_classes(features, starts, _first_guess(features, starts[-1], random))
    if len(fitted) == len(rows):
        return slope @ features > -bias, gain
    parts = np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1)
    return np.concatenate([slope @ features_of(part)[0] > -bias for part in parts]), gain


def _scales(values: Floats) -> tuple[Floats, Floats]:
    known = np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True), 1)
    centre = np.nansum(values, axis=1, keepdims=True) / known
    spread = np.sqrt(np.nansum((values - centre) ** 2, axis=1, keepdims=True) / known)
    return centre, np.where(spread > 0, spread, 1.0)


def _first_guess(features: Singles, levels: int, random: np.random.Generator) -> Singles:
    """Cut across the direction in which the rows differ most, as a few power iterations find it."""
    width, rows = (len(features) - levels) // 3, features.shape[1]
    matters = np.repeat(np.array([1, 0, 0.5, 0], dtype=np.float32) / rows, (levels, width, width, width))
    side = np.asarray(random.standard_normal(rows), dtype=np.float32)
    for _ in range(3):
        side = (features @ (side - side.sum() / rows) * matters) @ features
    return np.asarray(side > side.sum() / rows, dtype=np.float32)


def _fit_two_classes(features: Singles, starts: Longs, membership: Singles) -> tuple[Singles, float, float]:
    """Return the slope and bias of the log odds of the first class, and the gain over one class."""
    rows = features.shape[1]
    sums, logs = np.empty((3, len(features))), np.empty((3, len(features)))  # Each class, and both as one.
    sums[2] = features.sum(axis=1)
    for _ in range(_STEPS):
        sums[0] = features @ membership
        sums[1] = sums[2] - sums[0]
        _log_parameters(sums, starts, logs)
        size = float(membership.sum())
        slope, bias = (logs[0] - logs[1]).astype(np.float32), math.log((size + 1) / (rows - size + 1))
        odds = slope @ features + bias
        previous, membership = membership, 0.5 + 0.5 * np.tanh(0.5 * odds)
        if np.abs(membership - previous).sum() < _SETTLED * rows:
            break
    mixing = np.logaddexp(odds, 0).sum(dtype=np.float64) - rows * math.log1p(math.exp(bias))
    return slope, bias, float((logs[1] - logs[2]) @ sums[2] + mixing)


@kernel
def _log_parameters(sums: Floats, starts: Longs, logs: Floats) -> None:
    """From the sums of the features in each class, find the weights that give a row's log-likelihood."""
    width = (sums.shape[1] - starts[-1]) // 3
    for group in range(len(sums)):
        seen, out = sums[group], logs[group]
        for column in range(len(starts) - 1):
            total = 0.0
            for level in range(starts[column], starts[column + 1]):
                out[level] = max(seen[level], 0.0) + 0.1
                total += out[level]
            for level in range(starts[column], starts[column + 1]):
                out[level] = math.log(out[level] / total)
        for line in range(starts[-1], starts[-1] + width):
            known = max(seen[line], 0.0) + 0.5  # Half an imaginary row, spread as the slice is.
            mean = seen[line + width] / known
            precision = 1 / max((seen[line + 2 * width] + 0.5) / known - mean * mean, _LEAST_VARIANCE)
            out[line] = 0.5 * (math.log(precision) - mean * mean * precision)
            out[line + width], out[line + 2 * width] = mean * precision, -0.5 * precision
