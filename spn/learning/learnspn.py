"""LearnSPN (Gens and Domingos, 2013): G-tests split the columns, and two-class mixtures the rows."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtri

from spn.base.arrays import Bools, Floats, Longs, offsets, owners, some_of
from spn.learning.clustering import two_classes
from spn.learning.dependence import Sketch, g_statistics, make_sketch
from spn.learning.recursive import by_label, grow
from spn.model.builder import Builder, unchecked
from spn.model.leaves.categorical import Categorical
from spn.model.leaves.prior import Prior
from spn.model.network import Network
from spn.model.variables import Variable, sizes_of

_TESTED_ROWS = 2000
_FALSE_LINKS = 0.002  # The chance that a column which depends on no other is linked to one.
_SPIKE_DOUBT = 0.5  # Imaginary rows, half of them at the spike.
_NATS_PER_COLUMN = 1.5  # What a second class must gain.


def learn_tree(
    variables: Sequence[Variable],
    cells: Floats,
    prior: Prior,
    min_rows: int,
    random: np.random.Generator,
    report: Callable[[float], None],
) -> Network:
    """Return a tree of mass 1. A slice of fewer than `min_rows` rows is not divided."""
    sizes = sizes_of(variables)
    sketch, builder = make_sketch(cells, sizes), Builder(variables)
    grow(
        (len(cells), len(variables)),
        split=partial(_split, sketch, min_rows, random),
        cluster=partial(_cluster, sketch, min_rows, random),
        leaf=partial(_factorized, builder, sketch.cells, sizes, prior),
        product=builder.product,
        mixture=lambda children, counts: builder.sum(children, np.divide(counts, sum(counts))),
        report=report,
    )
    network = unchecked(builder, variables)
    if sizes.any():
        counted = Categorical(network.circuit, network.parameters)
        table, places = network.parameters.table, counted.places()
        table[places] = prior.probabilities(table[places], counted.slots(), owners(counted.entry_start))
    return network


def _split(sketch: Sketch, min_rows: int, random: np.random.Generator, rows: Longs, columns: Longs) -> list[Longs]:
    if len(rows) < min_rows:
        return []
    statistic, freedom = g_statistics(*sketch.levels_of(some_of(rows, _TESTED_ROWS, random), columns))
    degrees = np.bincount(freedom.ravel()).nonzero()[0]
    critical = np.empty(degrees[-1] + 1)
    critical[degrees] = chdtri(np.maximum(degrees, 1), _FALSE_LINKS / len(columns))
    is_linked = statistic > critical[freedom]
    links = is_linked.sum(axis=1)
    if links.max() == len(columns) - 1:
        return [columns]
    labels = _components(is_linked) if links.any() else np.arange(len(columns))

    # Many weak links, none significant alone, may tie a group to the rest as firmly as it is tied within.
    is_across = labels[:, np.newaxis] != labels
    excess = statistic - freedom
    across = np.bincount(labels, (excess * is_across).sum(axis=1))
    within = np.bincount(labels, excess.sum(axis=1)) - across
    noise = np.sqrt(2 * np.bincount(labels, (freedom * is_across).sum(axis=1)))
    is_tied = across > np.maximum(noise, within / 2) + 1e-6
    if not (links.any() or is_tied.any()) and sketch.widths[columns].all():
        return []
    return by_label(columns, np.where(is_tied[labels], np.bincount(labels).argmax(), labels))


def _components(is_linked: Bools) -> Longs:
    # Given in this form, and as a directed graph, it spares SciPy conversions that cost more than the search.
    ends = np.nonzero(is_linked)[1].astype(np.int32)
    graph = csr_array((np.ones(len(ends)), ends, offsets(is_linked.sum(axis=1)).astype(np.int32)), is_linked.shape)
    return np.asarray(connected_components(graph, connection="strong")[1])


def _cluster(sketch: Sketch, min_rows: int, random: np.random.Generator, rows: Longs, columns: Longs) -> list[Longs]:
    if len(rows) < min_rows or (len(columns) == 1 and sketch.widths[columns[0]]):
        return [rows]
    inside, gain = two_classes(sketch, rows, columns, random)
    return [rows[inside], rows[~inside]] if gain > _NATS_PER_COLUMN * len(columns) + 2 else [rows]


def _factorized(builder: Builder, cells: Floats, sizes: Longs, prior: Prior, rows: Longs, columns: Longs) -> int:
    """Fit a leaf to each column, and return their product. Discrete leaves hold counts, not yet smoothed."""
    leaves = []
    block, widths = cells[rows[:, np.newaxis], columns], sizes[columns]
    if widths.any():
        ends = widths.cumsum()
        entries = (block + (ends - widths))[:, widths > 0]
        counts = np.bincount(entries[entries >= 0].astype(np.int64), minlength=ends[-1]).tolist()
        parts = zip(columns.tolist(), widths.tolist(), ends.tolist(), strict=True)
        leaves += [builder.categorical(column, counts[end - size : end]) for column, size, end in parts if size]
    if not widths.all():
        values, continuous = block[:, widths == 0], columns[widths == 0]
        spikes = prior.spike[continuous]
        chances = ((values == spikes).sum(axis=0) + _SPIKE_DOUBT / 2) / ((~np.isnan(values)).sum(axis=0) + _SPIKE_DOUBT)
        values[values == spikes] = np.nan
        known = (~np.isnan(values)).sum(axis=0, dtype=np.float64)
        origin = np.where(known > 0, np.nansum(values, axis=0) / np.maximum(known, 1), prior.centre[continuous])
        square = np.nansum((values - origin) ** 2, axis=0)
        means, deviations = prior.gaussians(continuous, known, origin, np.zeros_like(known), square)
        for column, mean, deviation, spike, chance in zip(continuous, means, deviations, spikes, chances, strict=True):
            bell = column, mean, deviation
            leaves.append(
                builder.gaussian(*bell) if math.isnan(spike) else builder.spiked_gaussian(*bell, spike, chance)
            )
    return leaves[0] if len(leaves) == 1 else builder.product(leaves)
