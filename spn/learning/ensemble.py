"""The default learner: try networks of several kinds on held-out rows, keep the likeliest, and blend them all for gaps.

The rows are dealt into folds. Each recipe is cooked once for each fold, on the other rows, and is judged on that fold.
"""

import bisect
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Floats, Longs, some_of
from spn.base.progress import Report, part_of, silent
from spn.base.workers import Workers
from spn.inference.blending import Forecasts, forecast
from spn.inference.evaluator import Evaluator
from spn.learning.em import iterate
from spn.learning.mixture import Data, count_components, features, flag_view, learn_mixture, without_spikes
from spn.learning.natures import find_ranges
from spn.learning.settings import HCLT, LEARNSPN, Settings
from spn.learning.stacking import learn_forests
from spn.learning.structures import SMOOTHING, average, count_trees, learn_structure
from spn.learning.weighing import Quiz, grade, make_quiz, weigh
from spn.model.blend import AS_IT_IS, IS_GAP, Blend, Member, View, plain_view
from spn.model.network import Network

_FOLDS = 5
_FOLDS_BY_CELLS = (10_000, 300_000)  # Up to the first, all folds get networks; up to the second, three; and then two.
_MOST_ROWS = 20_000  # For one network, whose size does not grow beyond that.
_MIXTURE_STEPS, _LINEAR_STEPS, _FLAG_STEPS = 3, 6, 2
_ROWS_FOR_GAPS = 5_000  # In which to look for telling gaps.
_TELLING_SCORE, _MOST_TELLING = 5.0, 32  # Chance alone hardly ever gives five standard errors.
_LEARNSPN = Settings(LEARNSPN, trees=1, em_steps=2)
_HIDDEN_TREE = Settings(HCLT, hidden_states=10, em_steps=12)
_NETWORKS_SHARE = 0.75  # Of the progress bar. Forests take the rest.
_LEAST_SPLIT = 8  # Rows.
_WORST_LOG = 50.0  # A row counts at most this far behind its best network, so that one wild row cannot decide.

Cooked = tuple[Network, View]
Cook = Callable[[Data, np.random.Generator], Cooked]


class Recipe(NamedTuple):
    cook: Cook
    extrapolates: bool = False
    joined: int = 0  # If it is the likeliest, how many of its networks make the result. 0 if it cannot be the result.


def learn_ensemble(data: Data, random: np.random.Generator, workers: Workers, report: Report) -> Network:
    rows, sizes = len(data.cells), data.sizes
    order, recipes = random.permutation(rows), _recipes(data, random)
    fold = np.argsort(order) % _FOLDS
    folds = min((_FOLDS, 3, 2)[bisect.bisect_left(_FOLDS_BY_CELLS, data.cells.size)], rows)
    quiz = make_quiz(data, order[fold[order] < folds], random)
    ranges = find_ranges(data.cells)

    members: list[list[Member]] = [[] for _ in recipes]
    forecasts: list[Forecasts] = [{} for _ in recipes]
    training = [some_of(np.flatnonzero(fold != turn), _MOST_ROWS, random) for turn in range(folds)]
    trials = [(turn, at, random.spawn(1)[0]) for turn in range(folds) for at in range(len(recipes))]
    results = workers.map(partial(_try, recipes, data, training, ranges, quiz, fold), trials)
    for (member, asked, own), (turn, at, _) in zip(results, trials, strict=True):
        members[at].append(member)
        for column, lines in own.items():
            forecasts[at].setdefault(column, np.full((len(quiz.rows), lines.shape[1]), np.nan))[asked] = lines
        report(_NETWORKS_SHARE * (turn + (at + 1) / len(recipes)) / folds, f"fold {turn + 1} of {folds}")

    weights, answers = weigh(quiz, sizes, forecasts)
    kept = [
        [
            member._replace(weights=shares)
            for at, member in enumerate(cooked)
            if (shares := {i: float(weights[i, at]) / folds for i in member.weights if weights[i, at]})
        ]
        for cooked in zip(*members, strict=True)
    ]
    last_part, by_fold = part_of(report, _NETWORKS_SHARE, 1 - _NETWORKS_SHARE), [Blend(own, ranges, {}) for own in kept]
    forests, answers = learn_forests(data, by_fold, fold, quiz, answers, random, workers, last_part)
    blend = Blend([member for own in kept for member in own], ranges, grade(quiz, sizes, answers), forests)
    held_out = np.unique(quiz.rows)
    candidates = [(recipe, cooked) for recipe, cooked in zip(recipes, members, strict=True) if recipe.joined]
    logs = np.array([_held_out_logs(cooked, data.cells[held_out], fold[held_out]) for _, cooked in candidates])
    recipe, cooked = candidates[int(np.fmax(logs - logs.max(axis=0), -_WORST_LOG).sum(axis=1).argmax())]
    finished = [iterate(member.network, data.cells, data.prior, 1) for member in cooked[: recipe.joined]]
    return replace(average(finished), variables=tuple(data.variables), blend=blend)


def _recipes(data: Data, random: np.random.Generator) -> list[Recipe]:
    (rows, columns), sizes = data.cells.shape, data.sizes
    some = data.take(some_of(np.arange(rows), _ROWS_FOR_GAPS, random))
    recipes = [Recipe(_learnspn, joined=count_trees(rows, columns)), Recipe(_mixture, joined=2), Recipe(_independent)]
    if sizes.any():
        recipes.append(Recipe(_hidden_tree, joined=1))
    if not sizes.all():
        recipes.append(Recipe(partial(_unskewed, _mixture), extrapolates=True, joined=2))
        recipes.append(Recipe(partial(_unskewed, _line), extrapolates=True, joined=1))
    if sizes.any() or not np.isnan(data.prior.spike).all():
        recipes.append(Recipe(partial(_unskewed, _flagged_line), extrapolates=True))
    if len(telling := _telling_gaps(some)):
        recipes.append(Recipe(partial(_with_gaps, telling)))
    return recipes


def _whole(data: Data, network: Network) -> Cooked:
    return network, plain_view(np.arange(len(data.variables)))


def _learnspn(data: Data, random: np.random.Generator) -> Cooked:
    """Forests see to the fine detail, so this tree stops early."""
    settings = replace(_LEARNSPN, min_rows=max(_LEAST_SPLIT, round(math.sqrt(len(data.cells)))))
    return _whole(data, learn_structure(data.variables, data.cells, data.prior, settings, random, silent))


def _independent(data: Data, random: np.random.Generator) -> Cooked:
    """Each column's own mean or shares, which is best where the others only add noise."""
    settings = replace(_LEARNSPN, min_rows=len(data.cells) + 2, em_steps=0)
    return _whole(data, learn_structure(data.variables, data.cells, data.prior, settings, random, silent))


def _hidden_tree(data: Data, random: np.random.Generator) -> Cooked:
    prior = data.prior._replace(smoothing=SMOOTHING[HCLT])
    return _whole(data, learn_structure(data.variables, data.cells, prior, _HIDDEN_TREE, random, silent))


def _unskewed(cook: Cook, data: Data, random: np.random.Generator) -> Cooked:
    return cook(data.unskewed(), random)


def _mixture(data: Data, random: np.random.Generator) -> Cooked:
    return _whole(data, learn_mixture(data, count_components(data), _MIXTURE_STEPS, random))


def _line(data: Data, random: np.random.Generator) -> Cooked:
    return _whole(data, learn_mixture(data, 1, _LINEAR_STEPS, random))


def _flagged_line(data: Data, random: np.random.Generator) -> Cooked:
    """One Gaussian over the numbers and a flag for each common state. It adds up the effects of many columns."""
    view = flag_view(data)
    network = learn_mixture(without_spikes(data).seen_through(view), 1, _FLAG_STEPS, random)
    return network, view


def _telling_gaps(data: Data) -> Longs:
    """Return the columns whose gaps go with other columns' values, as a child's income does, the clearest first."""
    vectors, owner = features(data)
    gaps = np.isnan(data.cells) - np.isnan(data.cells).mean(axis=0)
    is_other = owner != np.arange(len(data.variables))[:, np.newaxis]
    # Each covariance over its own standard error, which a rare state or a wild number cannot make small.
    scores = np.abs(gaps.T @ vectors) / np.sqrt((gaps**2).T @ vectors**2 + 1e-300)
    clearest = (scores * is_other).max(axis=1)
    return np.argsort(-clearest)[: min(np.count_nonzero(clearest > _TELLING_SCORE), _MOST_TELLING)]


def _with_gaps(telling: Longs, data: Data, random: np.random.Generator) -> Cooked:
    """A mixture over the table and, beside it, whether each of these columns is missing."""
    columns = np.arange(len(data.variables))
    view = View(np.append(columns, telling), np.repeat([AS_IT_IS, IS_GAP], [len(columns), len(telling)]))
    return _mixture(data.seen_through(view), random)[0], view


def _try(
    recipes: Sequence[Recipe],
    data: Data,
    training: Sequence[Longs],
    ranges: Floats,
    quiz: Quiz,
    fold: Longs,
    trial: tuple[int, int, np.random.Generator],
) -> tuple[Member, Longs, Forecasts]:
    """Cook one recipe for one fold. Return the member, the fold's rows of the quiz, and the forecasts for those."""
    turn, at, random = trial
    network, view = recipes[at].cook(data.take(training[turn]), random)
    member = Member(network, view, dict.fromkeys(view.columns.tolist(), 1.0), recipes[at].extrapolates)
    rows = np.flatnonzero((fold[quiz.rows] == turn) & quiz.is_hidden[:, list(member.weights)].any(axis=1))
    return member, rows, forecast(member, data.sizes, ranges, quiz.cells[rows], member.weights)


def _held_out_logs(members: Sequence[Member], cells: Floats, fold: Longs) -> Floats:
    logs = np.empty(len(cells))
    for turn, member in enumerate(members):
        logs[fold == turn] = Evaluator(member.network).log_values(cells[fold == turn])
    return logs.clip(-1e300)
