"""The second stage of a blend: for each column, a forest that learns from rows which the first stage has completed."""

import math

import numpy as np

from spn.base.arrays import Floats, Longs
from spn.base.progress import Report
from spn.inference.blending import Forecasts, by_members, completed
from spn.learning.dependence import some_of
from spn.learning.forests import as_predictors, grow_forest
from spn.learning.mixture import Data
from spn.learning.weighing import Quiz, weigh
from spn.model.blend import Blend
from spn.model.forest import Forest, named_columns
from spn.model.leaves.prior import LEAST_ROWS

_TRIAL_TREES = 24  # For each column, over all folds. They find out how far trees are to be trusted with it.
_MORE_TREES = 80  # From all the rows, times that trust.
_FEW_CELLS, _MOST_TIMES = 20_000, 3  # A smaller table gets more trees in the same time, up to so many times more.
_MOST_ROWS = 10_000  # To complete for all the trees.
_TREE_ROWS, _TREE_CELLS = 2_500, 100_000  # At most, for one tree. These bound the time and the file.
_MOST_COLUMNS = 500  # With more, a tree would have too few rows to find the few columns that matter.


def learn_forests(
    data: Data, blend: Blend, fold: Longs, quiz: Quiz, answers: Forecasts, random: np.random.Generator, report: Report
) -> tuple[list[Forest], Forecasts]:
    """Return the forests that improve on the blend's `answers` to the quiz, and the answers with them."""
    sizes, is_named = data.sizes, named_columns(data.variables)
    if not 1 < len(sizes) <= _MOST_COLUMNS:
        return [], answers
    pool, guesses = some_of(np.arange(len(fold)), _MOST_ROWS, random), completed(quiz.cells, sizes, answers)
    gaps, turns = np.isnan(cells := data.cells[pool]), np.unique(fold[quiz.rows]).tolist()
    complete = completed(cells, sizes, by_members(blend, sizes, cells, gaps))
    predictors = as_predictors(complete, sizes, is_named, data.prior.spread)
    times, most_rows = np.clip(_FEW_CELLS / cells.size, 1, _MOST_TIMES), min(_TREE_ROWS, _TREE_CELLS // len(sizes))

    def grow(column: int, rows: Longs, trees: float) -> Forest:
        samples = [some_of(rows, most_rows, random) for _ in range(math.ceil(times * trees))]
        return grow_forest(predictors, column, int(sizes[column]), samples, random)

    trials: dict[int, list[Forest]] = {}
    votes: dict[int, Floats] = {}
    for column, size in enumerate(sizes.tolist()):
        known = [np.flatnonzero((fold[pool] != turn) & ~gaps[:, column]) for turn in turns]
        if min(map(len, known)) >= LEAST_ROWS:
            trials[column] = [grow(column, rows, _TRIAL_TREES / len(turns)) for rows in known]
            votes[column] = np.full((len(quiz.rows), size or 1), np.nan)
            for turn, forest in zip(turns, trials[column], strict=True):
                asked = quiz.is_hidden[:, column] & (fold[quiz.rows] == turn)
                votes[column][asked] = forest.forecast(guesses[asked], is_named, size)
        report((column + 1) / len(sizes), "trees")

    weights, answers = weigh(quiz, sizes, [answers, votes])
    forests = []
    for column in np.flatnonzero(trust := weights[:, 1]).tolist():
        own = [*trials[column], grow(column, np.flatnonzero(~gaps[:, column]), _MORE_TREES * trust[column])]
        share = float(trust[column]) / sum(forest.trees for forest in own)
        forests += [forest._replace(trust=min(share * forest.trees, 1.0)) for forest in own]
    return forests, answers
