"""Flat mixtures, each of whose components is a joint Gaussian over the numbers times a leaf for each discrete column.

Unlike leaves over one number each, these follow a straight line exactly.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Floats, Longs, offsets, owners, some_of, spans
from spn.inference.evaluator import Evaluator
from spn.inference.posterior import means
from spn.learning.em import fit_to_labels, iterate
from spn.learning.natures import find_skews
from spn.model.blend import AS_IT_IS, IS_GAP, View, plain_view
from spn.model.circuit import PRODUCT, SUM, Circuit
from spn.model.leaves import TABLE
from spn.model.leaves.joint import JointGaussian
from spn.model.leaves.joint_group import pack, to_scores
from spn.model.leaves.prior import LEAST_ROWS, Prior
from spn.model.network import Network, Parameters
from spn.model.variables import Variable, numbered_variables, sizes_of

_ROWS_A_COMPONENT, _MOST_COMPONENTS, _MOST_NUMBERS = 20, 100, 150_000  # The last is of parameters in a mixture.
_WIDEST = 160  # Numbers in one leaf, whose cost grows with their square. More are divided among several.
_STATE_DISTANCE = 1.4  # In standard deviations: what makes two states as far apart as two numbers usually are.
_FLAG_NOISE = 30.0  # Imaginary rows that keep a flag's many slopes small.
_GUESSING_ROWS, _GUESSING_STEPS = 4_000, 20
_MOST_LEVELS = 16  # Of a column, in the first clustering.


class Data(NamedTuple):
    """A table, with all that a mixture needs to know of its columns."""

    variables: Sequence[Variable]
    cells: Floats
    guesses: Floats  # The cells, with a rough guess in each gap of a number.
    prior: Prior
    shift: Floats  # These two are by column, as a joint Gaussian has them.
    scale: Floats

    def take(self, rows: Longs) -> "Data":
        return self._replace(cells=self.cells[rows], guesses=self.guesses[rows])

    def unskewed(self) -> "Data":
        return self._replace(shift=np.zeros_like(self.shift), scale=np.zeros_like(self.scale))

    @property
    def sizes(self) -> Longs:
        return sizes_of(self.variables)

    def seen_through(self, view: View) -> "Data":
        columns, is_flag, is_gap = view.columns, view.states >= 0, view.states == IS_GAP
        sizes, first = view.sizes(self.sizes), offsets(self.sizes)[columns]
        smoothing, shares, *by_column = self.prior
        own_shares = np.append(shares, [0.5, 0.5])[spans(np.where(is_gap, len(shares), first), sizes)]
        prior = Prior(smoothing, own_shares, *(own[columns] for own in by_column))
        prior.centre[is_flag] = shares[(first + view.states)[is_flag]]
        prior.spread[is_flag], prior.floor[is_flag], prior.noise[is_flag] = 0.5, 1e-3, _FLAG_NOISE
        cells, guesses = view.of(self.cells), view.of(self.guesses)
        guesses[:, is_gap] = cells[:, is_gap]
        guesses[:, is_flag] = np.where(np.isnan(guesses), prior.centre, guesses)[:, is_flag]
        variables = numbered_variables(range(len(columns)), sizes.tolist())
        return Data(variables, cells, guesses, prior, self.shift[columns], self.scale[columns])


def prepare_mixtures(variables: Sequence[Variable], cells: Floats, prior: Prior, random: np.random.Generator) -> Data:
    """Find the columns' skews, and guess the missing numbers from one Gaussian over all numbers."""
    sizes = sizes_of(variables)
    guesses = np.where(np.isnan(cells) & (sizes == 0), prior.centre, cells)
    data = Data(variables, cells, guesses, prior, *find_skews(sizes, cells, prior.spike))
    numbers = np.flatnonzero(sizes == 0)
    if len(numbers) > 1 and np.isnan(given := cells[:, numbers]).any():
        plain = without_spikes(data.unskewed()).take(some_of(np.arange(len(cells)), _GUESSING_ROWS, random))
        line = learn_mixture(plain.seen_through(plain_view(numbers)), 1, _GUESSING_STEPS, random)
        guesses[:, numbers] = np.where(np.isnan(given), means(Evaluator(line), given, np.zeros(1)), given)
    return data


def without_spikes(data: Data) -> Data:
    return data._replace(prior=data.prior._replace(spike=np.full(len(data.variables), np.nan)))


def flag_view(data: Data) -> View:
    """Return the numbers, and flags for the states that vary most, as many as one leaf has room for."""
    sizes, shares = data.sizes, data.prior.shares
    numbers, owner = np.flatnonzero(sizes == 0), owners(offsets(sizes))
    states = spans(np.zeros_like(sizes), sizes)
    variance = shares * (1 - shares) * ((sizes[owner] != 2) | (states == 1))  # One flag tells two states apart.
    slots = np.sort(np.argsort(-variance)[: min(np.count_nonzero(variance), max(_WIDEST - len(numbers), 0))])
    return View(np.append(numbers, owner[slots]), np.append(np.full(len(numbers), AS_IT_IS), states[slots]))


def count_components(data: Data, most: int = _MOST_COMPONENTS) -> int:
    numbers = (data.sizes == 0).sum() ** 2 + data.sizes.sum()
    return max(1, min(len(data.cells) // _ROWS_A_COMPONENT, most, _MOST_NUMBERS // numbers))


def learn_mixture(data: Data, components: int, steps: int, random: np.random.Generator) -> Network:
    """Cluster the rows round random ones, fit a component to each cluster, and take some steps of EM."""
    labels = _clusters(data, components, random) if components > 1 else np.zeros(len(data.cells), dtype=np.int64)
    network = _skeleton(data, int(labels.max()) + 1)
    plan = Evaluator(network).plan
    network = fit_to_labels(network, plan, data.guesses, labels, data.prior)
    if components > 1:
        return iterate(network, data.cells, data.prior, steps, plan)
    for _ in range(steps):  # There is no doubt about which component made a row.
        network = fit_to_labels(network, plan, data.cells, labels, data.prior)
    return network


def features(data: Data) -> tuple[Floats, Longs]:
    """Return the rows as centred vectors, and the column of each of their entries. A gap is at the centre."""
    sizes = data.sizes
    numbers, discrete = np.flatnonzero(sizes == 0), np.flatnonzero(sizes)
    scores = to_scores(data.guesses[:, numbers], data.shift[numbers], data.scale[numbers])
    scores = scores - scores.mean(axis=0)
    scores /= np.maximum(scores.std(axis=0), 1e-300)
    start, shares = offsets(sizes), data.prior.shares
    slots = np.concatenate(
        [start[:0], *(start[i] + np.argsort(-shares[start[i] : start[i + 1]])[:_MOST_LEVELS] for i in discrete)]
    )
    owner = np.searchsorted(start, slots, side="right") - 1
    states = data.cells[:, owner]
    flags = np.where(np.isnan(states), 0.0, (states == slots - start[owner]) - shares[slots])
    return np.hstack((scores, _STATE_DISTANCE * flags)), np.concatenate((numbers, owner))


def _clusters(data: Data, count: int, random: np.random.Generator) -> Longs:
    """Give each row its nearest centre. The columns count by random weights, so that mixtures differ more."""
    vectors, owner = features(data)
    vectors *= random.exponential(size=len(data.variables))[owner]
    centres = vectors[random.choice(len(vectors), count, replace=False)]
    closeness = vectors @ centres.T - 0.5 * (centres**2).sum(axis=1)
    closeness[:, np.bincount(closeness.argmax(axis=1), minlength=count) < LEAST_ROWS] = -np.inf
    return np.unique(closeness.argmax(axis=1), return_inverse=True)[1]


def _skeleton(data: Data, count: int) -> Network:
    """Return a mixture of equal components: the leaves, then their products, and then the sum."""
    sizes = data.sizes
    numbers, discrete = np.flatnonzero(sizes == 0), np.flatnonzero(sizes)
    blocks = np.array_split(numbers, -(-len(numbers) // _WIDEST)) if len(numbers) else []
    tables = [*(_wide_gaussian(data, block) for block in blocks), *(np.ones(size) for size in sizes[discrete])]
    kinds = [JointGaussian.kind] * len(blocks) + [TABLE] * len(discrete)
    variables = [*(block[0] for block in blocks), *discrete]
    leaves, joints = count * len(tables), np.full(count + 1, -1)
    circuit = Circuit(
        np.concatenate((np.tile(kinds, count), np.full(count, PRODUCT), [SUM])).astype(np.uint8),
        np.concatenate((np.tile(variables, count), joints)).astype(np.int32),
        offsets(np.concatenate((np.zeros(leaves, dtype=np.int64), np.full(count, len(tables)), [count]))),
        np.arange(leaves + count, dtype=np.int32),
    )
    lengths = np.concatenate((np.tile([*map(len, tables)], count), joints + 1))
    parameters = Parameters(np.ones(leaves + count), offsets(lengths), np.tile(np.concatenate(tables), count))
    return Network(data.variables, circuit, parameters)


def _wide_gaussian(data: Data, columns: Longs) -> Floats:
    shift, scale, spike = data.shift[columns], data.scale[columns], data.prior.spike[columns]
    centre = to_scores(data.prior.centre[columns], shift, scale)
    covariance = np.diag(np.where(scale > 0, 1.0, data.prior.spread[columns] ** 2))
    return pack(columns, shift, scale, np.nan_to_num(spike), 0.5 * ~np.isnan(spike), centre, covariance)
