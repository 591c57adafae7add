"""A leaf over a discrete variable: a value for each of its states."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Floats, Longs, offsets, spans
from spn.model.circuit import LEAF
from spn.model.leaves.family import Family, Uses, add_scaled, list_reached, room_for_rows
from spn.model.leaves.prior import Prior
from spn.model.variables import MAX_STATES, Variable

_STATES_SHOWN = 4


class Categorical(Family):
    """An *entry* is one state of one leaf. The entries of all the leaves stand back to back."""

    kind, letter = LEAF, "c"

    @cached_property
    def sizes(self) -> Longs:
        return self.end - self.first

    @cached_property
    def entry_start(self) -> Longs:
        return offsets(self.sizes)

    def places(self) -> Longs:
        """Return where each entry is in the network's table."""
        return spans(self.first, self.sizes)

    def slots(self) -> Longs:
        """Return each entry's slot."""
        sizes = np.zeros(self.variable.max() + 1, dtype=np.int64)
        sizes[self.variable] = self.sizes
        return spans(offsets(sizes)[self.variable], self.sizes)

    @cached_property
    def _values(self) -> Floats:
        return self.table if self.entry_start[-1] == len(self.table) else self.table[self.places()]

    @cached_property
    def _logs(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self._values)

    @cached_property
    def log_masses(self) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            logs: Floats = np.log(self._totals(self._values))
        for leaf in np.flatnonzero(logs == np.inf).tolist():  # The plain sum overflowed.
            logs[leaf] = np.logaddexp.reduce(self._logs[self.entry_start[leaf] : self.entry_start[leaf + 1]])
        return logs

    @cached_property
    def shares(self) -> Floats:
        """Each entry over its leaf's mass, or 0 in a leaf of no mass."""
        peaks = np.maximum.reduceat(self._values, self.entry_start[:-1])
        scaled = self._values / np.repeat(np.where(peaks > 0, peaks, 1.0), self.sizes)
        return np.asarray(scaled / np.repeat(np.maximum(self._totals(scaled), 1.0), self.sizes))

    def _totals(self, entries: Floats) -> Floats:
        return np.add.reduceat(entries, self.entry_start[:-1])

    def check(self) -> None:
        self.refuse(self.sizes < 1, "this leaf has too few numbers")
        self.refuse(self.sizes > MAX_STATES, f"this leaf is past the limit of {MAX_STATES:,} states")
        least = np.minimum.reduceat(self._values, self.entry_start[:-1])
        self.refuse(least < 0, f"the probability {least[(least < 0).argmax()]} is negative")

    def add_log_values(self, uses: Uses, cells: Floats, values: Floats) -> None:
        _add_state_logs(*uses, self.variable, self.entry_start, self._logs, self.log_masses, cells, values)

    def masses_between(self, low: Floats, high: Floats) -> Floats:
        state, variable = spans(np.zeros_like(self.sizes), self.sizes), np.repeat(self.variable, self.sizes)
        return self._totals(self.shares * ((low[variable] <= state) & (state <= high[variable])))

    def add_means(self, uses: Uses, cells: Floats, flow: Floats, state_values: Floats, totals: Floats) -> None:
        if state_values.any():
            means = self._totals(self.shares * state_values[self.slots()])
            add_scaled(uses.line, self.variable[uses.leaf], means[uses.leaf], flow, totals)

    def draw(self, leaf: Longs, row: Longs, samples: Floats, random: np.random.Generator) -> None:
        _draw_states(leaf, row, self.variable, self.entry_start, self.shares, random.random(len(leaf)), samples)

    def no_counts(self) -> Floats:
        return np.zeros(self.entry_start[-1])

    def count(self, uses: Uses, cells: Floats, flow: Floats, counts: Floats) -> None:
        _count_states(*uses, self.variable, self.entry_start, cells, flow, room_for_rows(flow), counts)

    def fit(self, counts: Floats, prior: Prior, table: Floats) -> None:
        # A zero is taken to be part of the structure, such as an indicator's, and is not smoothed away.
        free = self._values > 0
        owner = np.repeat(np.arange(len(self.nodes)), self.sizes)
        table[self.places()[free]] = prior.probabilities(counts[free], self.slots()[free], owner[free])

    def normalize(self, table: Floats) -> Floats:
        table[self.places()] = self.shares
        return self.log_masses

    def describe(self, leaf: int, variables: Sequence[Variable]) -> list[str]:
        variable, numbers = variables[self.variable[leaf]], self.numbers(leaf).tolist()
        likeliest = sorted((state for state, p in enumerate(numbers) if p), key=lambda state: -numbers[state])
        if [numbers[state] for state in likeliest] == [1.0]:
            return [f"{variable.name} = {variable.states[likeliest[0]]}"]
        shown = [f"{variable.states[state]}: {numbers[state]:.3g}" for state in sorted(likeliest[:_STATES_SHOWN])]
        return [variable.name, *shown, *["..."] * (len(likeliest) > _STATES_SHOWN)]


@kernel
def _add_state_logs(
    leaves: Longs,
    lines: Longs,
    variable: Longs,
    start: Longs,
    logs: Floats,
    log_masses: Floats,
    cells: Floats,
    values: Floats,
) -> None:
    for use in range(len(leaves)):
        leaf = leaves[use]
        x, out, first, unknown = cells[variable[leaf]], values[lines[use]], start[leaf], log_masses[leaf]
        if start[leaf + 1] - first == 2:  # Choosing is faster than looking up.
            low, high = logs[first], logs[first + 1]
            for row in range(len(out)):
                out[row] += low if x[row] == 0.0 else high if x[row] == 1.0 else unknown
        else:
            for row in range(len(out)):
                known = logs[np.uint64(first + np.int32(x[row] if x[row] > 0.0 else 0.0))]
                out[row] += known if x[row] >= 0.0 else unknown


@kernel
def _count_states(
    leaves: Longs,
    lines: Longs,
    variable: Longs,
    start: Longs,
    cells: Floats,
    flow: Floats,
    rows: np.ndarray,
    counts: Floats,
) -> None:
    size = 0
    for use in range(len(leaves)):
        if use == 0 or lines[use] != lines[use - 1]:
            size = list_reached(flow[lines[use]], rows)
        if size == 0:
            continue
        leaf = leaves[use]
        x, shares, first = cells[variable[leaf]], flow[lines[use]], start[leaf]
        if start[leaf + 1] - first == 2:  # Totals in registers are faster than in memory.
            low = high = 0.0
            for at in range(size):
                share, state = shares[rows[at]], x[rows[at]]
                low += share * (state == 0.0)
                high += share * (state == 1.0)
            counts[first] += low
            counts[first + 1] += high
        else:
            for at in range(size):
                if x[rows[at]] >= 0.0:
                    counts[np.uint64(first + np.int32(x[rows[at]]))] += shares[rows[at]]


@kernel
def _draw_states(
    leaves: Longs, rows: Longs, variable: Longs, start: Longs, shares: Floats, quantiles: Floats, samples: Floats
) -> None:
    for at in range(len(leaves)):
        leaf, left, chosen = leaves[at], quantiles[at], 0
        if samples[rows[at], variable[leaf]] >= 0.0:
            continue
        for entry in range(start[leaf], start[leaf + 1]):
            if left >= 0.0 and shares[entry] > 0.0:  # If rounding leaves some over, the last possible state takes it.
                left, chosen = left - shares[entry], entry - start[leaf]
        samples[rows[at], variable[leaf]] = chosen
