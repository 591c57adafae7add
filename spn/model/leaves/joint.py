"""One Gaussian over several numbers, each of which may be skewed, and may have a spike at one value.

A number x takes its `spike` with the probability `chance`, and then says nothing of the others. Otherwise its score,
asinh((x - shift) / scale), is part of the Gaussian; with a scale of 0 the score is x itself. So the leaf's value is a
probability in the numbers that are at their spikes, and a density in the rest.

Over d numbers, a leaf holds d each of: variables, shifts, scales, spikes, chances and means. Then comes the lower
triangle of the covariance, row by row.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Bools, Floats, Longs, spans
from spn.base.errors import InputError
from spn.model.circuit import LEAF
from spn.model.leaves.conditioning import (
    Completion,
    Lanes,
    add_moments,
    complete,
    draw_gaps,
    log_densities,
    log_densities_in_turn,
    room_to_complete,
)
from spn.model.leaves.family import Continuous, Density, Truncated, Uses
from spn.model.leaves.gaussian import LOG_ROOT_TWO_PI, normal_masses
from spn.model.leaves.prior import Prior
from spn.model.leaves.truncation import Bells, truncate
from spn.model.variables import Variable

MAX_WIDTH = 1_000

_FIELDS = 6  # With an entry for each variable.
_FARTHEST = 1e100  # In standard deviations. Sums of such squares stay finite.
_DECADES_A_GROUP = 60  # Variances that are further apart cannot share a unit.
_LEAST_EIGENVALUE = 1e-13  # Of the correlations. Below it, the precision has hardly a right digit.
_NEGLIGIBLE_FLOW = 1e-14  # It moves a mean no more than rounding does.
_NEGLIGIBLE_COUNT = 0.01  # Of a row. It is dear to count, and next to nothing to learn from.
_LEAST_LANES = 5  # Fewer leaves are not worth vectorising over.
_EXTRA_ROWS = 5  # A covariance sees its group's in this many imaginary rows, and one more for each variable.
_SCORE_SPREAD = 0.5  # About the standard deviation of the scores of a skewed number.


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


class _Group:
    """Leaves that differ only in their chances, means and covariances. They are evaluated and fitted together.

    Kernels see scores in units of the first leaf's standard deviations, so that no scale can overflow.
    """

    def __init__(self, numbers: Floats, places: Longs, width: int) -> None:
        fields = numbers[:, : _FIELDS * width].reshape(len(numbers), _FIELDS, width)
        self.places, self.width = places, width  # The places in the network's table, by leaf.
        self.variables = fields[0, 0].astype(np.int64)
        self.shift, self.scale, self.spike = (np.array(field) for field in fields[0, 1:4])
        self.chance = np.ascontiguousarray(fields[:, 4])
        self.has_spike: Bools = self.chance[0] > 0
        self.lower = _lower_triangle(width)
        self.covariance = np.empty((len(numbers), width, width))
        self.covariance[:, *self.lower] = self.covariance[:, *self.lower[::-1]] = numbers[:, _FIELDS * width :]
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
        return Lanes(self.mean.T.copy(), self.precision.transpose(1, 2, 0).copy(), self.log_peak)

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
        if len(self.mean) >= _LEAST_LANES:
            logs = log_densities(z, self.lanes)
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


class JointGaussian(Continuous):
    kind, letter, is_positive = LEAF + 4, "j", True

    @cached_property
    def _widths(self) -> Longs:
        """Solve length = 6 d + d (d + 1) / 2."""
        return np.asarray((np.sqrt(169 + 8 * (self.end - self.first)) - 13) // 2, dtype=np.int64)

    @cached_property
    def _grouping(self) -> tuple[list[_Group], Longs, Longs]:
        """The groups, and each leaf's group and its position there."""
        groups: list[_Group] = []
        number, position = np.empty((2, len(self.nodes)), dtype=np.int64)
        for width in np.unique(self._widths).tolist():
            leaves = np.flatnonzero(self._widths == width)
            places = self.first[leaves, np.newaxis] + np.arange((self.end - self.first)[leaves[0]])
            numbers = self.table[places]
            variances = numbers[:, _FIELDS * width + np.arange(1, width + 1).cumsum() - 1]
            magnitudes = np.rint(np.log10(np.abs(variances) + 1e-310) / _DECADES_A_GROUP) + 0.0
            keys = np.hstack((numbers[:, : 4 * width], numbers[:, 4 * width : 5 * width] > 0, magnitudes))
            alike: dict[bytes, list[int]] = {}
            for at, key in enumerate(keys):
                alike.setdefault(key.tobytes(), []).append(at)
            for chosen in alike.values():
                number[leaves[chosen]], position[leaves[chosen]] = len(groups), np.arange(len(chosen))
                groups.append(_Group(numbers[chosen], places[chosen], width))
        return groups, number, position

    def _by_group(self, leaf: Longs, other: Longs) -> Iterator[tuple[_Group, Longs, Longs]]:
        """Divide pairs by the groups of their leaves, which become positions in those groups."""
        groups, number, position = self._grouping
        numbers = number[leaf]
        for at, group in enumerate(groups):
            chosen = np.flatnonzero(numbers == at)
            yield group, position[leaf[chosen]], other[chosen]

    def _flows(self, uses: Uses, flow: Floats, least: float) -> Iterator[tuple[_Group, Floats]]:
        """Yield each group with the flow through its leaves, by leaf and row. What is under `least` is 0."""
        for group, leaves, lines in self._by_group(*uses):
            shares = np.zeros((len(group.mean), flow.shape[1]))
            if len(leaves) == len(shares):  # No leaf is shared.
                shares[leaves] = flow[lines]
            else:
                np.add.at(shares, leaves, flow[lines])
            shares *= shares > least
            yield group, shares

    def variable_places(self) -> tuple[Longs, Longs]:
        return np.repeat(self.nodes, self._widths), spans(self.first, self._widths)

    def check(self) -> None:
        widths = self._widths
        is_misshapen = (widths < 1) | (_FIELDS * widths + widths * (widths + 1) // 2 != self.end - self.first)
        self.refuse(is_misshapen, "a joint Gaussian over d variables needs 6 d + d (d + 1) / 2 numbers")
        self.refuse(widths > MAX_WIDTH, f"this leaf is past the limit of {MAX_WIDTH:,} variables")
        self.refuse(self.table[self.first] != self.variable, "this leaf's variable must be the first that it lists")
        groups, number, _ = self._grouping
        is_bad, is_singular = np.zeros((2, len(self.nodes)), dtype=np.bool_)
        for at, group in enumerate(groups):
            is_bad[number == at] = ((group.chance < 0) | (group.chance >= 1) | (group.scale < 0)).any(axis=1)
            with np.errstate(all="ignore"):
                deviation = np.sqrt(group.covariance.diagonal(axis1=1, axis2=2))
                correlation = group.covariance / deviation[:, np.newaxis] / deviation[:, :, np.newaxis]
            least = np.linalg.eigvalsh(np.nan_to_num(correlation).clip(-2, 2))[:, 0]
            is_singular[number == at] = ~(deviation > 0).all(axis=1) | (least < _LEAST_EIGENVALUE)
        self.refuse(is_bad, "a scale cannot be negative, and the chance of a spike is from 0 to below 1")
        self.refuse(is_singular, "the covariance must be positive definite")

    def add_log_values(self, uses: Uses, cells: Floats, values: Floats) -> None:
        for group, leaves, lines in self._by_group(*uses):
            values[lines] += group.log_values(cells[group.variables].T).T[leaves]  # A product has at most one of them.

    def density(self, leaf: int) -> Density:
        groups, number, position = self._grouping
        group, at = groups[number[leaf]], position[leaf]
        if group.width > 1 or group.scale.any():
            cause = "this network has joint Gaussian leaves, which are not functions of one number each"
            raise InputError(f"{cause}; learn it with --structure learnspn (structure=)")

        def log_value(x: float) -> float:
            return float(group.log_values(np.array([[x]]))[0, at])

        return Density(log_value, 0.0, float(max(group.mean[at, 0] * group.unit[0], group.spike[0], key=log_value)))

    def masses_between(self, low: Floats, high: Floats) -> Floats:
        groups, number, _ = self._grouping
        masses = np.empty(len(self.nodes))
        for at, group in enumerate(groups):
            ends = np.array([low[group.variables], high[group.variables]])
            if np.isfinite(ends).any(axis=0).sum() > 1:
                raise ValueError("the mass of a joint Gaussian has a closed form only with one variable bounded")
            deviation = np.sqrt(group.covariance.diagonal(axis1=1, axis2=2))
            scores = to_scores(ends, group.shift, group.scale) / group.unit
            inside = normal_masses(*((end - group.mean) / deviation for end in scores))
            has_spike = (ends[0] <= group.spike) & (group.spike <= ends[1])
            masses[number == at] = (inside + group.chance * (has_spike - inside)).prod(axis=1)
        return masses

    def truncated(self, cells: Floats, low: Floats, high: Floats) -> Iterator[Truncated]:
        groups, number, _ = self._grouping
        for at, group in enumerate(groups):
            if (is_gap := np.isnan(x := cells[group.variables].T)).any():
                ends = np.array([low[group.variables].T, high[group.variables].T])
                bells = Bells(
                    group.mean, group.precision, group.chance, group.spike, group.unit, group.shift, group.scale
                )
                scores = to_scores(ends, group.shift, group.scale) / group.unit
                yield truncate(
                    np.flatnonzero(number == at), group.variables, bells, group.scores(x), is_gap, ends, scores
                )

    def add_means(self, uses: Uses, cells: Floats, flow: Floats, state_values: Floats, totals: Floats) -> None:
        for group, shares in self._flows(uses, flow, _NEGLIGIBLE_FLOW):
            x = cells[group.variables].T
            z, expected = group.scores(x), np.zeros(x.shape)
            is_blank = np.isnan(z).all(axis=1)
            rows = np.flatnonzero(np.isnan(x).any(axis=1) & ~is_blank)
            gaussians = group.mean, group.precision, 1 - group.chance, group.unit, group.scale
            _add_expected(z, rows, shares, *gaussians, room_to_complete(group.width), expected)
            if is_blank.any():
                expected[is_blank] = shares[:, is_blank].T @ ((1 - group.chance) * group.unshifted_means())
            at_spike, shift = shares.T @ group.chance, np.where(group.scale > 0, group.shift, 0.0)
            expected += at_spike * group.spike + (shares.sum(axis=0)[:, np.newaxis] - at_spike) * shift
            totals[group.variables] += expected.T

    def draw(self, leaf: Longs, row: Longs, samples: Floats, random: np.random.Generator) -> None:
        for group, leaves, rows in self._by_group(leaf, row):
            x = samples[rows[:, np.newaxis], group.variables]
            z, noise = group.scores(x), random.standard_normal(x.shape)
            draw_gaps(z, leaves, group.mean, group.precision, noise, room_to_complete(group.width))
            z *= group.unit
            is_skewed = group.scale > 0
            with np.errstate(over="ignore"):
                z[:, is_skewed] = group.shift[is_skewed] + group.scale[is_skewed] * np.sinh(z[:, is_skewed])
            z = np.where(random.random(x.shape) < group.chance[leaves], group.spike, z)
            samples[rows[:, np.newaxis], group.variables] = np.where(np.isnan(x), z, x)

    def no_counts(self) -> Floats:
        return np.zeros(sum(len(group.mean) * (1 + (3 + group.width) * group.width) for group in self._grouping[0]))

    def _split_counts(self, counts: Floats) -> Iterator[tuple[Floats, Floats, Floats, Floats, Floats]]:
        """For each group, by leaf: its rows, its known cells and those at a spike, and the sums of `add_moments`."""
        for group in self._grouping[0]:
            size, width = group.mean.shape
            rows, cells, products, counts = np.split(counts, size * np.cumsum([1, 3 * width, width * width]))
            known, spikes, sums = cells.reshape(3, size, width)
            yield rows, known, spikes, sums, products.reshape(size, width, width)

    def count(self, uses: Uses, cells: Floats, flow: Floats, counts: Floats) -> None:
        for (group, shares), (rows, known, spikes, sums, products) in zip(
            self._flows(uses, flow, _NEGLIGIBLE_COUNT), self._split_counts(counts), strict=True
        ):
            x = cells[group.variables].T
            z = group.scores(x)
            known += shares @ ~np.isnan(x)
            spikes += shares @ (group.has_spike & (x == group.spike))
            shares[:, np.isnan(z).all(axis=1)] = 0.0  # Such rows would only slow EM down.
            rows += shares.sum(axis=1)
            add_moments(z, shares, group.mean, group.precision, room_to_complete(group.width), sums, products)

    def fit(self, counts: Floats, prior: Prior, table: Floats) -> None:
        for group, (rows, known, spikes, sums, products) in zip(
            self._grouping[0], self._split_counts(counts), strict=True
        ):
            usual, imagined = (spikes.sum(axis=0) + 0.5) / (known.sum(axis=0) + 1), max(prior.smoothing, 1e-6)
            chance = group.has_spike * (spikes + imagined * usual) / (known + imagined)
            table[group.places[:, 4 * group.width : 5 * group.width]] = chance
            if not rows.any():
                continue
            step = sums / np.maximum(rows, _NEGLIGIBLE_COUNT)[:, np.newaxis]
            scatter = products - step[:, :, np.newaxis] * sums[:, np.newaxis]
            extra = group.width + _EXTRA_ROWS
            covariance = (scatter + extra * _pooled(group, scatter, rows, prior)) / (rows + extra)[:, None, None]
            covariance *= group.unit * group.unit[:, np.newaxis]
            fitted = (group.mean + step) * group.unit, covariance[:, *group.lower]
            table[group.places[:, 5 * group.width :]] = np.hstack(fitted)

    def describe(self, leaf: int, variables: Sequence[Variable]) -> list[str]:
        groups, number, position = self._grouping
        group, at = groups[number[leaf]], position[leaf]
        scores = group.mean[at] * group.unit
        with np.errstate(over="ignore", invalid="ignore"):
            medians = np.where(group.scale > 0, group.shift + group.scale * np.sinh(scores), scores)
        lines = [
            f"{variables[variable].name}: near {median:.3g}" + f", or {spike:g} ({chance:.0%})" * bool(chance)
            for variable, median, spike, chance in zip(
                group.variables, medians, group.spike, group.chance[at], strict=True
            )
        ]
        return lines if len(lines) <= 5 else [*lines[:4], f"and {len(lines) - 4} more"]


def _pooled(group: _Group, scatter: Floats, rows: Floats, prior: Prior) -> Floats:
    """Return the covariance within a group's leaves, kept clear of being singular."""
    spread = np.where(group.scale > 0, _SCORE_SPREAD, prior.spread[group.variables]) / group.unit
    floor = spread * prior.floor[group.variables] / prior.spread[group.variables]
    pooled: Floats = scatter.sum(axis=0) / rows.sum()
    noise = np.maximum(prior.noise[group.variables] * spread**2 / rows.sum(), floor**2 - pooled.diagonal())
    pooled += np.diag(np.maximum(noise, 1e-9 * pooled.diagonal()))  # The last is for columns with wild values.
    return pooled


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
