"""LearnSPF in the min-sum semiring: a nonconvex function whose global minimum is found in linear time."""

import math
from functools import partial
from statistics import NormalDist

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.sparse.csgraph import connected_components

from spn.base.arrays import Floats, Longs
from spn.base.errors import InputError
from spn.learning.recursive import by_label, grow
from spn.model.flat import CURVE, Curve, Interval
from spn.semirings.function import Function
from spn.semirings.layout import Term
from spn.semirings.learners.examples import read_examples
from spn.tables.columns import TableLike

_FALSE_TIES = 0.05  # The chance that a test ties any pair of independent columns.
_ALWAYS_TIED = 0.95  # A correlation that ties two columns however few the rows.
_NARROWEST = 1e-3  # A bowl's least width, as a share of its column's spread.


def learn_min_sum(table: TableLike, *, min_rows: int = 8, seed: int = 0) -> Function:
    """Learn a decomposable `MIN_SUM` function of a table's numeric columns that is low near its rows.

    Correlation splits the columns, k-means splits more than `min_rows` rows, and a leaf is a quadratic bowl.
    To predict, learn from inputs beside their best outputs, give the inputs to `total`, and take the witness.

    Raises:
        InputError: the table is empty, or a cell is not a finite number.
    """
    columns = read_examples(table)
    for column in (column for column in columns if np.isnan(column.numbers[column.codes]).any()):
        raise InputError(f"{column.name} holds a cell that is not a finite number")
    cells = np.stack([column.numbers[column.codes] for column in columns], axis=1)
    spread = np.where(np.ptp(cells, axis=0) > 0, cells.std(axis=0), 1.0)
    scaled = (cells - cells.mean(axis=0)) / spread
    variables = [Interval(column.name, -math.inf, math.inf) for column in columns]

    def bowls(rows: Longs, chosen: Longs) -> Function:
        part = cells[np.ix_(rows, chosen)]
        # A few rows say little about their width, so it leans towards their share of the whole spread.
        widths = np.hypot(part.std(axis=0), spread[chosen] * max(1 / len(cells), _NARROWEST))
        shapes = zip(chosen.tolist(), part.mean(axis=0).tolist(), widths.tolist(), strict=True)
        return Function.product(
            Function(Term(CURVE, variables[number], Curve(partial(_bowl, middle, width), best=middle)))
            for number, middle, width in shapes
        )

    def mixture(children: list[Function], counts: list[int]) -> Function:
        everything = sum(counts)
        return Function.sum(child * math.log(everything / n) for child, n in zip(children, counts, strict=True))

    random = np.random.RandomState(seed)
    learned = grow(
        cells.shape,
        split=lambda rows, chosen: by_label(chosen, _correlated(scaled[np.ix_(rows, chosen)])),
        cluster=lambda rows, chosen: (
            by_label(rows, _two_means(scaled[np.ix_(rows, chosen)], random)) if len(rows) > min_rows else [rows]
        ),
        leaf=bowls,
        product=Function.product,
        mixture=mixture,
    )
    return Function.of(learned.flat.over(variables)._replace(decomposable=True))


def _bowl(middle: float, width: float, x: float) -> float:
    return (z := (x - middle) / width) * z / 2 + math.log(width)


def _correlated(part: Floats) -> Longs:
    """Label the groups of columns that a significant correlation connects, by Fisher's test."""
    rows, columns = part.shape
    centred = part - part.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    unit = centred / np.where(lengths > 1e-9, lengths, np.inf)
    needed = -NormalDist().inv_cdf(_FALSE_TIES / (columns * (columns - 1)))
    threshold = min(math.tanh(needed / math.sqrt(max(rows - 3, 1))), _ALWAYS_TIED)
    return np.asarray(connected_components(np.abs(unit.T @ unit) > threshold, directed=False)[1])


def _two_means(part: Floats, random: np.random.RandomState) -> Longs:
    if not np.ptp(part, axis=0).any():
        return np.zeros(len(part), dtype=np.int64)
    return np.asarray(kmeans2(part, 2, minit="++", seed=random, check_finite=False)[1])
