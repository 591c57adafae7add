"""One Gaussian over several numbers, each of which may be skewed, and may have a spike at one value.

A number x takes its `spike` with the probability `chance`, and then says nothing of the others. Otherwise its score,
asinh((x - shift) / scale), is part of the Gaussian; with a scale of 0 the score is x itself. So the leaf's value is a
probability in the numbers that are at their spikes, and a density in the rest.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from spn.base.arrays import Floats, Longs, spans
from spn.base.errors import InputError
from spn.model.circuit import LEAF
from spn.model.leaves.family import Continuous, Density, Truncated, Uses
from spn.model.leaves.gaussian import normal_masses
from spn.model.leaves.joint_fitting import NEGLIGIBLE_COUNT, count_rows, fit_group, room_for_counts, split_counts
from spn.model.leaves.joint_group import FIELDS, Group, to_scores
from spn.model.leaves.prior import Prior
from spn.model.leaves.truncation import Bells, truncate
from spn.model.variables import Variable

MAX_WIDTH = 1_000

_DECADES_A_GROUP = 60  # Variances that are further apart cannot share a unit.
_LEAST_EIGENVALUE = 1e-13  # Of the correlations. Below it, the precision has hardly a right digit.
_NEGLIGIBLE_FLOW = 1e-14  # It moves a mean no more than rounding does.


class JointGaussian(Continuous):
    kind, letter, is_positive = LEAF + 4, "j", True

    @cached_property
    def _widths(self) -> Longs:
        """Solve length = 6 d + d (d + 1) / 2."""
        return np.asarray((np.sqrt(169 + 8 * (self.end - self.first)) - 13) // 2, dtype=np.int64)

    @cached_property
    def _grouping(self) -> tuple[list[Group], Longs, Longs]:
        """The groups, and each leaf's group and its position there."""
        groups: list[Group] = []
        number, position = np.empty((2, len(self.nodes)), dtype=np.int64)
        for width in np.unique(self._widths).tolist():
            leaves = np.flatnonzero(self._widths == width)
            places = self.first[leaves, np.newaxis] + np.arange((self.end - self.first)[leaves[0]])
            numbers = self.table[places]
            variances = numbers[:, FIELDS * width + np.arange(1, width + 1).cumsum() - 1]
            magnitudes = np.rint(np.log10(np.abs(variances) + 1e-310) / _DECADES_A_GROUP) + 0.0
            keys = np.hstack((numbers[:, : 4 * width], numbers[:, 4 * width : 5 * width] > 0, magnitudes))
            alike: dict[bytes, list[int]] = {}
            for at, key in enumerate(keys):
                alike.setdefault(key.tobytes(), []).append(at)
            for chosen in alike.values():
                number[leaves[chosen]], position[leaves[chosen]] = len(groups), np.arange(len(chosen))
                groups.append(Group(numbers[chosen], places[chosen], width))
        return groups, number, position

    def _by_group(self, leaf: Longs, other: Longs) -> Iterator[tuple[Group, Longs, Longs]]:
        """Divide pairs by the groups of their leaves, which become positions in those groups."""
        groups, number, position = self._grouping
        numbers = number[leaf]
        for at, group in enumerate(groups):
            chosen = np.flatnonzero(numbers == at)
            yield group, position[leaf[chosen]], other[chosen]

    def _flows(self, uses: Uses, flow: Floats, least: float) -> Iterator[tuple[Group, Floats]]:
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
        is_misshapen = (widths < 1) | (FIELDS * widths + widths * (widths + 1) // 2 != self.end - self.first)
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
            totals[group.variables] += group.weighted_means(cells[group.variables].T, shares).T

    def draw(self, leaf: Longs, row: Longs, samples: Floats, random: np.random.Generator) -> None:
        for group, leaves, rows in self._by_group(leaf, row):
            places = rows[:, np.newaxis], group.variables
            samples[places] = group.draw(samples[places], leaves, random)

    def no_counts(self) -> Floats:
        return np.zeros(sum(map(room_for_counts, self._grouping[0])))

    def count(self, uses: Uses, cells: Floats, flow: Floats, counts: Floats) -> None:
        flows = self._flows(uses, flow, NEGLIGIBLE_COUNT)
        for (group, shares), own in zip(flows, split_counts(self._grouping[0], counts), strict=True):
            count_rows(group, cells[group.variables].T, shares, own)

    def fit(self, counts: Floats, prior: Prior, table: Floats) -> None:
        for group, own in zip(self._grouping[0], split_counts(self._grouping[0], counts), strict=True):
            fit_group(group, own, prior, table)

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
