"""Dividing rows in two, by EM on a mixture of two fully factorised distributions.

Unlike k-means, it takes states and numbers together, and leaves unknown cells out.
"""

import numpy as np

from spn.arrays import Bools, Floats, Longs
from spn.learning.dependence import Singles, Sketch, one_hot

_STEPS = 12
_SETTLED = 0.004  # The mean change in a row's membership at which to stop.
_LEAST_VARIANCE = 1e-3  # Of the slice's own.
_ROWS_AT_ONCE = 4096


class TwoClasses:
    """The mixture, fitted to some rows of a slice. Its log odds are linear in a row's features."""

    def __init__(self, sketch: Sketch, rows: Longs, columns: Longs, random: np.random.Generator) -> None:
        self._sketch = sketch
        self._discrete = columns[sketch.widths[columns] > 0]
        self._continuous = columns[sketch.widths[columns] == 0]
        self._owner = np.repeat(np.arange(len(self._discrete)), sketch.widths[self._discrete])
        values = sketch.cells[np.ix_(rows, self._continuous)].T
        known = np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True), 1)
        self._centre = np.nansum(values, axis=1, keepdims=True) / known
        scale = np.sqrt(np.nansum((values - self._centre) ** 2, axis=1, keepdims=True) / known)
        self._scale = np.where(scale > 0, scale, 1.0)

        features = self._features(rows)
        totals = features.sum(axis=1, dtype=np.float64)
        membership = self._first_guess(features, random)
        for _ in range(_STEPS):
            inside = features @ membership
            logs = self._log_parameters(np.stack((inside, totals - inside)))
            size = float(membership.sum())
            self._slope = (logs[0] - logs[1]).astype(np.float32)
            self._bias = np.float32(np.log((size + 1) / (len(rows) - size + 1)))
            odds = self._slope @ features + self._bias
            previous, membership = membership, 0.5 + 0.5 * np.tanh(0.5 * odds)
            if np.abs(membership - previous).sum() < _SETTLED * len(rows):
                break
        mixed = logs[1] @ totals + (np.logaddexp(odds, 0) - np.logaddexp(self._bias, 0)).sum()
        self.gain = float(mixed - self._log_parameters(totals[np.newaxis])[0] @ totals)
        """How much likelier the rows are than under one class, in nats."""
        self.fitted: Bools = odds > 0

    def classify(self, rows: Longs) -> Bools:
        parts = np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1)
        return np.concatenate([self._slope @ self._features(part) + self._bias > 0 for part in parts])

    def _features(self, rows: Longs) -> Singles:
        """Return a line for each level, and then for each continuous column: is it known, z, and z squared."""
        lines = one_hot(*self._sketch.levels_of(rows, self._discrete))
        if not len(self._continuous):
            return lines
        z = (self._sketch.cells[rows].T[self._continuous] - self._centre) / self._scale
        known = ~np.isnan(z)
        z = np.where(known, z, 0.0).clip(-1e6, 1e6)
        return np.concatenate((lines, known, z, z * z), dtype=np.float32)

    def _first_guess(self, features: Singles, random: np.random.Generator) -> Singles:
        """Cut across the direction in which the rows differ most, as a few power iterations find it."""
        levels, width = len(self._owner), len(self._continuous)
        matters = np.ones(len(features), dtype=np.float32)
        matters[levels : levels + width] = matters[levels + 2 * width :] = 0
        matters[levels + width : levels + 2 * width] = 0.5
        side = random.standard_normal(features.shape[1], dtype=np.float32)
        for _ in range(3):
            side = (features @ (side - side.mean()) * matters) @ features
            side /= np.abs(side).max() + np.float32(1e-30)
        return (side > side.mean()).astype(np.float32)

    def _log_parameters(self, sums: Floats) -> Floats:
        """From the sums of features in each class, return the weights that give a row's log-likelihood."""
        levels = len(self._owner)
        counts = np.maximum(sums[:, :levels], 0.0) + 0.1
        totals = np.stack([np.bincount(self._owner, line) for line in counts])
        tables = np.log(counts / totals[:, self._owner])
        if not len(self._continuous):
            return tables
        known, linear, square = np.split(sums[:, levels:], 3, axis=1)
        known = np.maximum(known, 0.0) + 0.5  # Half an imaginary row, spread as the slice is.
        mean = linear / known
        precision = 1 / np.maximum((square + 0.5) / known - mean**2, _LEAST_VARIANCE)
        constant = 0.5 * (np.log(precision) - mean**2 * precision)
        return np.concatenate((tables, constant, mean * precision, -0.5 * precision), axis=1)
