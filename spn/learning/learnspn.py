"""LearnSPN (Gens and Domingos, 2013): G-tests split the columns, and mixtures of two classes split the rows."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtri

from spn.arrays import Floats, Longs, offsets, spans
from spn.builder import Builder
from spn.learning.clustering import TwoClasses
from spn.learning.dependence import Sketch, g_statistics, make_sketch, some_of
from spn.learning.prior import Prior
from spn.learning.recursive import by_label, grow
from spn.network import Network
from spn.variables import Variable

_TESTED_ROWS = 2000
_CLUSTERED_ROWS = 2000
_FALSE_LINKS = 0.002  # The chance that a column which depends on no other is linked to one.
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
    sizes = np.array([len(variable.states) for variable in variables], dtype=np.int64)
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
    return builder.build()


def _split(
    sketch: Sketch, min_rows: int, random: np.random.Generator, rows: Longs, columns: Longs
) -> list[Longs]:
    if len(rows) < min_rows:
        return [columns]
    statistic, freedom = g_statistics(*sketch.levels_of(some_of(rows, _TESTED_ROWS, random), columns))
    degrees = np.flatnonzero(np.bincount(freedom.ravel()))
    critical = np.empty(degrees[-1] + 1)
    critical[degrees] = chdtri(np.maximum(degrees, 1), _FALSE_LINKS / len(columns))
    is_linked = statistic > critical[freedom]
    if is_linked.sum(axis=1).max() == len(columns):
        return [columns]
    _, labels = connected_components(csr_array(is_linked), directed=False)

    # Many weak links, none significant alone, may tie a group to the rest as firmly as it is tied within.
    is_across = labels[:, np.newaxis] != labels
    excess = statistic - freedom
    np.fill_diagonal(excess, 0.0)
    across = np.bincount(labels, excess.sum(axis=1, where=is_across))
    within = np.bincount(labels, excess.sum(axis=1)) - across
    noise = np.sqrt(2 * np.bincount(labels, freedom.sum(axis=1, where=is_across)))
    is_tied = across > np.maximum(noise, within / 2) + 1e-6
    return by_label(columns, np.where(is_tied[labels], np.bincount(labels).argmax(), labels))


def _cluster(
    sketch: Sketch, min_rows: int, random: np.random.Generator, rows: Longs, columns: Longs
) -> list[Longs]:
    if len(rows) < min_rows or (len(columns) == 1 and sketch.widths[columns[0]]):
        return [rows]
    some = some_of(rows, _CLUSTERED_ROWS, random)
    classes = TwoClasses(sketch, some, columns, random)
    if classes.gain < _NATS_PER_COLUMN * len(columns) + 2:
        return [rows]
    inside = classes.fitted if len(some) == len(rows) else classes.classify(rows)
    return [rows[inside], rows[~inside]]


def _factorized(
    builder: Builder, cells: Floats, sizes: Longs, prior: Prior, rows: Longs, columns: Longs
) -> int:
    """Fit a leaf to each column, and return their product."""
    leaves = []
    if len(discrete := columns[sizes[columns] > 0]):
        starts = offsets(sizes[discrete])
        entries = cells[rows[:, np.newaxis], discrete] + starts[:-1]
        counts = np.bincount(entries[~np.isnan(entries)].astype(np.int64), minlength=starts[-1])
        slots = spans(offsets(sizes)[discrete], sizes[discrete])
        owner = np.repeat(np.arange(len(discrete)), sizes[discrete])
        table = prior.probabilities(counts.astype(np.float64), slots, owner).tolist()
        for variable, first, end in zip(
            discrete.tolist(), starts.tolist(), starts[1:].tolist(), strict=False
        ):
            leaves.append(builder.categorical(variable, table[first:end]))
    if len(continuous := columns[sizes[columns] == 0]):
        values = cells[rows[:, np.newaxis], continuous]
        known = (~np.isnan(values)).sum(axis=0, dtype=np.float64)
        origin = np.where(
            known > 0, np.nansum(values, axis=0) / np.maximum(known, 1), prior.centre[continuous]
        )
        square = np.nansum((values - origin) ** 2, axis=0)
        means, deviations = prior.gaussians(continuous, known, origin, np.zeros_like(known), square)
        leaves += map(builder.gaussian, continuous.tolist(), means, deviations)
    return leaves[0] if len(leaves) == 1 else builder.product(leaves)
