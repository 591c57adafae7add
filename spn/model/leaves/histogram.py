"""A histogram over one number: n + 1 rising breaks, and then n densities. A bin includes its left end."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from padd.plumbing.jit import inner, kernel
from spn.base.arrays import Bools, Floats, Longs, offsets, owners, spans
from spn.model.circuit import LEAF
from spn.model.leaves.family import Continuous, Density, Truncated, Uses, add_scaled
from spn.model.leaves.prior import Prior, normalized
from spn.model.variables import Variable


class Histogram(Continuous):
    """The bins of all the leaves stand back to back: those of leaf `i` run from `_start[i]` to `_start[i + 1]`."""

    kind, letter, is_positive = LEAF + 2, "h", False
    least_log: ClassVar[float] = -math.inf  # No value is lower, in the bins or outside them.

    @cached_property
    def _start(self) -> Longs:
        return offsets((self.end - self.first) // 2)

    @cached_property
    def _owner(self) -> Longs:
        return owners(self._start)

    @cached_property
    def _ends(self) -> tuple[Floats, Floats]:
        left = spans(self.first, np.diff(self._start))
        return self.table[left], self.table[left + 1]

    @cached_property
    def _places(self) -> Longs:
        """Where each bin's density is in the network's table."""
        return spans(self.end - np.diff(self._start), np.diff(self._start))

    @cached_property
    def _logs(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.table[self._places])

    @cached_property
    def _log_areas(self) -> Floats:
        """By bin. In plain scale, an area could overflow."""
        left, right = self._ends
        return np.asarray(self._logs + np.log(right - left))

    @cached_property
    def _log_masses(self) -> Floats:
        """What each leaf counts as when it is summed out."""
        return np.asarray(np.logaddexp.reduceat(self._log_areas, self._start[:-1]))

    @cached_property
    def _shares(self) -> Floats:
        log_totals = np.logaddexp.reduceat(self._log_areas, self._start[:-1])
        return np.asarray(np.exp(self._log_areas - np.where(log_totals > -np.inf, log_totals, 0.0)[self._owner]))

    def _totals(self, by_bin: Floats | Bools) -> Floats:
        return np.add.reduceat(by_bin, self._start[:-1], dtype=np.float64)

    def check(self) -> None:
        lengths = self.end - self.first
        self.refuse((lengths < 3) | (lengths % 2 == 0), "a histogram needs one more break than densities, and a bin")
        left, right = self._ends
        with np.errstate(over="ignore"):
            self.refuse(self._totals(right - left == np.inf) > 0, "a bin is wider than a double can hold")
        self.refuse(self._totals(left == right) > 0, "this histogram has a bin of no width, which is not a density")
        is_bad = (left > right) | (self.table[self._places] < 0)
        self.refuse(self._totals(is_bad) > 0, "a histogram needs rising breaks and densities from 0 up")

    def add_log_values(self, uses: Uses, cells: Floats, values: Floats) -> None:
        _add_bin_logs(
            *uses, self.variable, self._start, *self._ends, self._logs, self.least_log, self._log_masses, cells, values
        )

    def density(self, leaf: int) -> Density:
        bins = slice(*self._start[leaf : leaf + 2])
        logs = [self.least_log, *np.maximum(self._logs[bins], self.least_log).tolist(), self.least_log]
        breaks = self.numbers(leaf)[: len(logs) - 1]
        mode = float(breaks[self._logs[bins].argmax()])
        return Density(lambda x: logs[int(breaks.searchsorted(x, "right"))], float(self._log_masses[leaf]), mode)

    def masses_between(self, low: Floats, high: Floats) -> Floats:
        (left, right), variable = self._ends, self.variable[self._owner]
        inside = np.minimum(right, high[variable]) - np.maximum(left, low[variable])
        return self._totals(self._shares * np.maximum(inside, 0.0) / (right - left))

    def truncated(self, cells: Floats, low: Floats, high: Floats) -> Iterator[Truncated]:
        for variable, leaves in self.by_open_variable(cells):
            rows, sizes = np.flatnonzero(np.isnan(cells[variable])), np.diff(self._start)[leaves]
            bins, firsts = spans(self._start[leaves], sizes), offsets(sizes)[:-1]
            left, right = (ends[bins, np.newaxis] for ends in self._ends)
            first, last = (ends.clip(low[variable, rows], high[variable, rows]) for ends in (left, right))
            shares, middle = self._shares[bins, np.newaxis] * (last - first) / (right - left), first / 2 + last / 2
            mass = np.add.reduceat(shares, firsts)
            shares = np.where(np.repeat(mass, sizes, axis=0) > 0, shares, 1.0)  # The nearest end stands in for no bin.
            shares /= np.repeat(np.add.reduceat(shares, firsts), sizes, axis=0)
            mean = np.add.reduceat(shares * middle, firsts)
            squares = (middle - np.repeat(mean, sizes, axis=0)) ** 2 + (last - first) ** 2 / 12
            with np.errstate(divide="ignore"):
                moments = np.log(mass), mean, np.add.reduceat(shares * squares, firsts)
            yield Truncated(leaves, rows, np.full(len(rows), variable), *moments)

    @cached_property
    def _means(self) -> Floats:
        left, right = self._ends
        return self._totals(self._shares * (left / 2 + right / 2))

    def add_means(self, uses: Uses, cells: Floats, flow: Floats, state_values: Floats, totals: Floats) -> None:
        add_scaled(uses.line, self.variable[uses.leaf], self._means[uses.leaf], flow, totals)

    def draw(self, leaf: Longs, row: Longs, samples: Floats, random: np.random.Generator) -> None:
        is_unknown = np.isnan(samples[row, self.variable[leaf]])
        leaf, row = leaf[is_unknown], row[is_unknown]
        reached, possible = np.append(0.0, np.cumsum(self._shares)), np.flatnonzero(self._shares)
        low, high = reached[self._start[leaf]], reached[self._start[leaf + 1]]
        point = np.minimum(low + (high - low) * random.random(len(leaf)), np.nextafter(high, 0.0))
        chosen = possible[np.searchsorted(reached[possible], point, "right") - 1]
        left, right = (ends[chosen] for ends in self._ends)
        drawn = left + (right - left) * random.random(len(leaf))
        samples[row, self.variable[leaf]] = np.where(drawn < right, drawn, left)

    def no_counts(self) -> Floats:
        return np.zeros(self._start[-1])

    def count(self, uses: Uses, cells: Floats, flow: Floats, counts: Floats) -> None:
        _count_bins(*uses, self.variable, self._start, *self._ends, cells, flow, counts)

    def fit(self, counts: Floats, prior: Prior, table: Floats) -> None:
        left, right = self._ends
        imagined = (self._logs > -np.inf) * prior.smoothing / np.diff(self._start)[self._owner]
        table[self._places] = normalized(counts + imagined, self._owner, self._shares) / (right - left)

    def normalize(self, table: Floats) -> Floats:
        left, right = self._ends
        table[self._places] = self._shares / (right - left)
        return self._log_masses

    def describe(self, leaf: int, variables: Sequence[Variable]) -> list[str]:
        numbers = self.numbers(leaf)
        bins = len(numbers) // 2
        return [variables[self.variable[leaf]].name, f"{bins} bins, {numbers[0]:.3g} to {numbers[bins]:.3g}"]


class LibraryHistogram(Histogram):
    """A histogram as SPFlow and DeeProb-kit take it: summed out it is 1, whatever its area, and it is never 0.

    SPFlow's smoothing leaves areas far from 1, so its weights mean what they should only under this reading.
    """

    kind, letter, least_log = LEAF + 3, "u", math.log(2**-52)

    @cached_property
    def _log_masses(self) -> Floats:
        return np.zeros(len(self.nodes))

    def check(self) -> None:
        super().check()
        self.refuse(self._totals(self._shares) == 0, "this histogram needs a positive density")

    def normalize(self, table: Floats) -> Floats:
        return self._log_masses


@inner
def _find_bin(left: Floats, right: Floats, first: int, end: int, x: float) -> int:
    """Return the bin that holds `x`, or -1."""
    while end - first > 1:
        middle = (first + end) // 2
        first, end = (middle, end) if left[middle] <= x else (first, middle)
    return first if left[first] <= x < right[first] else -1


@kernel
def _add_bin_logs(
    leaves: Longs,
    lines: Longs,
    variable: Longs,
    start: Longs,
    left: Floats,
    right: Floats,
    logs: Floats,
    least_log: float,
    log_masses: Floats,
    cells: Floats,
    values: Floats,
) -> None:
    for use in range(len(leaves)):
        leaf = leaves[use]
        x, out = cells[variable[leaf]], values[lines[use]]
        for row in range(len(out)):
            found = _find_bin(left, right, start[leaf], start[leaf + 1], x[row])
            known = max(logs[found], least_log) if found >= 0 else least_log
            out[row] += log_masses[leaf] if math.isnan(x[row]) else known


@kernel
def _count_bins(
    leaves: Longs,
    lines: Longs,
    variable: Longs,
    start: Longs,
    left: Floats,
    right: Floats,
    cells: Floats,
    flow: Floats,
    counts: Floats,
) -> None:
    for use in range(len(leaves)):
        leaf = leaves[use]
        x, shares = cells[variable[leaf]], flow[lines[use]]
        for row in range(len(shares)):
            found = _find_bin(left, right, start[leaf], start[leaf + 1], x[row])
            if found >= 0:
                counts[found] += shares[row]
