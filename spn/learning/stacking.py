"""The second stage of a blend: for each column, a forest that learns from rows which the first stage has completed."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Floats, Longs, some_of
from spn.base.progress import Report
from spn.base.workers import Workers
from spn.inference.blending import Forecasts, by_members, completed
from spn.learning.forests import Predictors, as_predictors, grow_forest
from spn.learning.mixture import Data
from spn.learning.weighing import Quiz, weigh
from spn.model.blend import Blend
from spn.model.forest import Forest, named_columns
from spn.model.leaves.prior import LEAST_ROWS

_TRIAL_TREES = 6  # For each column and fold. They find out how far trees are to be trusted with it.
_TREES = 100  # For a column in the end, times that trust.
_FEW_CELLS, _MOST_TIMES = 20_000, 3  # A smaller table gets more trees in the same time, up to so many times more.
_MOST_ROWS = 10_000  # To complete for all the trees.
_TREE_ROWS, _TREE_CELLS = 2_500, 100_000  # At most, for one tree. These bound the time and the file.
_MOST_COLUMNS = 500  # With more, a tree would have too few rows to find the few columns that matter.


class _Grower(NamedTuple):
    predictors: Predictors
    sizes: Longs
    gaps: Bools
    fold: Longs

    def grow(self, task: tuple[int, int, int, np.random.Generator]) -> Forest:
        """Grow so many trees for a column, on the rows outside one fold."""
        column, trees, fold, random = task
        rows = np.flatnonzero((self.fold != fold) & ~self.gaps[:, column])
        samples = [some_of(rows, min(_TREE_ROWS, _TREE_CELLS // len(self.sizes)), random) for _ in range(trees)]
        return grow_forest(self.predictors, column, int(self.sizes[column]), samples, random)


def learn_forests(
    data: Data,
    by_fold: Sequence[Blend],
    fold: Longs,
    quiz: Quiz,
    answers: Forecasts,
    random: np.random.Generator,
    workers: Workers,
    report: Report,
) -> tuple[list[Forest], Forecasts]:
    """Return the forests that improve on the blend's `answers` to the quiz, and the answers with them."""
    sizes, is_named = data.sizes, named_columns(data.variables)
    if not 1 < len(sizes) <= _MOST_COLUMNS:
        return [], answers
    pool, guesses = some_of(np.arange(len(fold)), _MOST_ROWS, random), completed(quiz.cells, sizes, answers)
    gaps, turns = np.isnan(cells := data.cells[pool]), np.unique(fold[quiz.rows]).tolist()
    # One fold's members complete each row, which is several times quicker than all of them, and as good.
    parts = [fold[pool] % len(by_fold) == turn for turn in range(len(by_fold))]
    own_cells = [*enumerate(cells[rows] for rows in parts)]
    for own, rows in zip(workers.map(partial(_completed, by_fold, sizes), own_cells), parts, strict=True):
        cells[rows] = own
    grower = _Grower(as_predictors(cells, sizes, is_named, data.prior.spread), sizes, gaps, fold[pool])
    times = np.clip(_FEW_CELLS / cells.size, 1, _MOST_TIMES)

    known = np.min([(~gaps[fold[pool] != turn]).sum(axis=0) for turn in turns], axis=0)
    trials: dict[int, list[Forest]] = {column: [] for column in np.flatnonzero(known >= LEAST_ROWS).tolist()}
    votes = {column: np.full((len(quiz.rows), sizes[column] or 1), np.nan) for column in trials}
    trees = math.ceil(times * _TRIAL_TREES)
    tasks = [(column, trees, turn, random.spawn(1)[0]) for column in trials for turn in turns]
    for forest, (column, _, turn, _) in zip(workers.map(grower.grow, tasks), tasks, strict=True):
        asked = quiz.is_hidden[:, column] & (fold[quiz.rows] == turn)
        votes[column][asked] = forest.forecast(guesses[asked], is_named, sizes[column])
        trials[column].append(forest)
        report((column + 1) / len(sizes), "trees")

    weights, answers = weigh(quiz, sizes, [answers, votes])
    wanted = {at: math.ceil(times * _TREES * trust) for at, trust in enumerate(weights[:, 1]) if trust}
    kept = {column: trials[column][: math.ceil(count / trees)] for column, count in wanted.items()}
    lacking = {column: count - trees * len(turns) for column, count in wanted.items()}
    tasks = [(column, count, -1, random.spawn(1)[0]) for column, count in lacking.items() if count > 0]
    for forest in workers.map(grower.grow, tasks):
        kept[forest.column].append(forest)
    forests = []
    for column, grown in kept.items():
        share = float(weights[column, 1]) / sum(forest.trees for forest in grown)
        forests += [forest._replace(trust=min(share * forest.trees, 1.0)) for forest in grown]
    return forests, answers


def _completed(by_fold: Sequence[Blend], sizes: Longs, task: tuple[int, Floats]) -> Floats:
    turn, cells = task
    return completed(cells, sizes, by_members(by_fold[turn], sizes, cells, np.isnan(cells)))
