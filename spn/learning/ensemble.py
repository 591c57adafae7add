"""The default learner: try networks of several kinds on held-out rows, keep the likeliest, and blend them all for gaps.

The rows are dealt into folds. Each recipe is cooked once for each fold, on the other rows, and is judged on that fold.
"""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Floats, Longs, offsets
from spn.base.progress import Report
from spn.inference.blending import forecast
from spn.inference.evaluator import Evaluator
from spn.learning.dependence import some_of
from spn.learning.em import iterate
from spn.learning.mixture import Data, count_components, features, flag_view, learn_mixture, without_spikes
from spn.learning.settings import HCLT, LEARNSPN, Settings
from spn.learning.structures import SMOOTHING, average, count_trees, learn_structure, silent
from spn.learning.weighing import Forecasts, Quiz, make_quiz, weigh
from spn.model.blend import AS_IT_IS, IS_GAP, Blend, Member, View, plain_view
from spn.model.network import Network

_FOLDS = 5
_FOLDS_BY_CELLS = (10_000, 500_000)  # Up to the first, all folds get networks; up to the second, three; and then two.
_MOST_ROWS = 20_000  # For one network, whose size does not grow beyond that.
_MIXTURE_STEPS, _LINEAR_STEPS, _FLAG_STEPS = 3, 6, 2
_NEIGHBOURS = (2, 5, 3, 8, 4)  # Of a column in its local mixture, by fold.
_MOST_LOCAL_ROWS, _MOST_LOCAL_COLUMNS, _MOST_LOCAL_COMPONENTS, _LOCAL_STEPS = 5_000, 200, 32, 5
_TELLING_SCORE, _MOST_TELLING = 5.0, 32  # Chance alone hardly ever gives five standard errors.
_LEARNSPN, _HIDDEN_TREE = Settings(LEARNSPN, trees=1, em_steps=4), Settings(HCLT, hidden_states=10, em_steps=12)
_WORST_LOG = 50.0  # A row counts at most this far behind its best network, so that one wild row cannot decide.

Cooked = list[tuple[Network, View, Sequence[int]]]  # Networks, what each sees, and the columns that it is for.
Cook = Callable[[Data, int, np.random.Generator], Cooked]  # Takes the training rows and the fold.


class Recipe(NamedTuple):
    cook: Cook
    extrapolates: bool = False
    joined: int = 0  # If it is the likeliest, how many of its networks make the result. 0 if it cannot be the result.


def learn_ensemble(data: Data, random: np.random.Generator, report: Report) -> Network:
    rows, sizes = len(data.cells), data.sizes
    order, recipes = random.permutation(rows), _recipes(data, random)
    fold = np.argsort(order) % _FOLDS
    folds = min((_FOLDS, 3, 2)[bisect.bisect_left(_FOLDS_BY_CELLS, data.cells.size)], rows)
    quiz = make_quiz(data.cells, order[fold[order] < folds], random)
    ranges = np.column_stack((np.fmin.reduce(data.cells), np.fmax.reduce(data.cells)))
    ranges = np.where(np.isnan(ranges), 0.0, ranges)

    members: list[list[Member]] = [[] for _ in recipes]
    forecasts: list[Forecasts] = [{} for _ in recipes]
    for turn in range(folds):
        training = data.take(some_of(np.flatnonzero(fold != turn), _MOST_ROWS, random))
        for at, recipe in enumerate(recipes):
            for network, view, columns in recipe.cook(training, turn, random):
                member = Member(network, view, dict.fromkeys(columns, 1 / folds), recipe.extrapolates)
                _answer(member, sizes, ranges, quiz, fold[quiz.rows] == turn, forecasts[at])
                members[at].append(member)
            report((turn + (at + 1) / len(recipes)) / folds, f"fold {turn + 1} of {folds}")

    weights, scores = weigh(quiz, sizes, _usual(data), forecasts)
    kept = [
        member._replace(weights=own)
        for at, cooked in enumerate(members)
        for member in cooked
        if (own := {int(i): share * float(weights[i, at]) for i, share in member.weights.items() if weights[i, at]})
    ]
    held_out = np.unique(quiz.rows)
    candidates = [(recipe, cooked) for recipe, cooked in zip(recipes, members, strict=True) if recipe.joined]
    logs = np.array([_held_out_logs(cooked, data.cells[held_out], fold[held_out]) for _, cooked in candidates])
    recipe, cooked = candidates[int(np.fmax(logs - logs.max(axis=0), -_WORST_LOG).sum(axis=1).argmax())]
    finished = [iterate(member.network, data.cells, data.prior, 1) for member in cooked[: recipe.joined]]
    return replace(average(finished), variables=tuple(data.variables), blend=Blend(kept, ranges, scores))


def _recipes(data: Data, random: np.random.Generator) -> list[Recipe]:
    (rows, columns), sizes = data.cells.shape, data.sizes
    some = data.take(some_of(np.arange(rows), _MOST_LOCAL_ROWS, random))
    recipes = [Recipe(_learnspn, joined=count_trees(rows, columns)), Recipe(_mixture, joined=2), Recipe(_independent)]
    if sizes.any():
        recipes.append(Recipe(_hidden_tree, joined=1))
    if not sizes.all():
        recipes.append(Recipe(partial(_unskewed, _mixture), extrapolates=True, joined=2))
        recipes.append(Recipe(partial(_unskewed, _line), extrapolates=True, joined=1))
    if sizes.any() or not np.isnan(data.prior.spike).all():
        recipes.append(Recipe(partial(_unskewed, _flagged_line), extrapolates=True))
    if data.scale.any():
        recipes.append(Recipe(_flagged_line))
    if sizes.any() and 2 < columns <= _MOST_LOCAL_COLUMNS:
        recipes.append(Recipe(partial(_local_mixtures, _closeness(some))))
    if len(telling := _telling_gaps(some)):
        recipes.append(Recipe(partial(_with_gaps, telling)))
    return recipes


def _whole(data: Data, network: Network) -> Cooked:
    columns = range(len(data.variables))
    return [(network, plain_view(np.array(columns)), columns)]


def _learnspn(data: Data, turn: int, random: np.random.Generator) -> Cooked:
    return _whole(data, learn_structure(data.variables, data.cells, data.prior, _LEARNSPN, random, silent))


def _independent(data: Data, turn: int, random: np.random.Generator) -> Cooked:
    """Each column's own mean or shares, which is best where the others only add noise."""
    settings = replace(_LEARNSPN, min_rows=len(data.cells) + 2, em_steps=0)
    return _whole(data, learn_structure(data.variables, data.cells, data.prior, settings, random, silent))


def _hidden_tree(data: Data, turn: int, random: np.random.Generator) -> Cooked:
    prior = data.prior._replace(smoothing=SMOOTHING[HCLT])
    return _whole(data, learn_structure(data.variables, data.cells, prior, _HIDDEN_TREE, random, silent))


def _unskewed(cook: Cook, data: Data, turn: int, random: np.random.Generator) -> Cooked:
    return cook(data.unskewed(), turn, random)


def _mixture(data: Data, turn: int, random: np.random.Generator) -> Cooked:
    return _whole(data, learn_mixture(data, count_components(data), _MIXTURE_STEPS, random))


def _line(data: Data, turn: int, random: np.random.Generator) -> Cooked:
    return _whole(data, learn_mixture(data, 1, _LINEAR_STEPS, random))


def _flagged_line(data: Data, turn: int, random: np.random.Generator) -> Cooked:
    """One Gaussian over the numbers and a flag for each common state. It adds up the effects of many columns."""
    view = flag_view(data)
    network = learn_mixture(without_spikes(data).seen_through(view), 1, _FLAG_STEPS, random)
    return [(network, view, np.unique(view.columns).tolist())]


def _local_mixtures(closeness: Floats, data: Data, turn: int, random: np.random.Generator) -> Cooked:
    """For each discrete column, a mixture over it and a few related ones. That is finer than one over all."""
    cooked: Cooked = []
    data = without_spikes(data.take(some_of(np.arange(len(data.cells)), _MOST_LOCAL_ROWS, random)))
    closeness = closeness * random.lognormal(0.0, 0.5, closeness.shape)  # So that the folds see other neighbours.
    for column in np.flatnonzero(data.sizes).tolist():
        view = plain_view(np.sort(np.argsort(-closeness[column])[: _NEIGHBOURS[turn] + 1]))
        seen = data.seen_through(view)
        network = learn_mixture(seen, count_components(seen, _MOST_LOCAL_COMPONENTS), _LOCAL_STEPS, random)
        cooked.append((network, view, [column]))
    return cooked


def _telling_gaps(data: Data) -> Longs:
    """Return the columns whose gaps go with other columns' values, as a child's income does, the clearest first."""
    vectors, owner = features(data)
    gaps = np.isnan(data.cells) - np.isnan(data.cells).mean(axis=0)
    is_other = owner != np.arange(len(data.variables))[:, np.newaxis]
    # Each covariance over its own standard error, which a rare state or a wild number cannot make small.
    scores = np.abs(gaps.T @ vectors) / np.sqrt((gaps**2).T @ vectors**2 + 1e-300)
    clearest = (scores * is_other).max(axis=1)
    return np.argsort(-clearest)[: min(np.count_nonzero(clearest > _TELLING_SCORE), _MOST_TELLING)]


def _with_gaps(telling: Longs, data: Data, turn: int, random: np.random.Generator) -> Cooked:
    """A mixture over the table and, beside it, whether each of these columns is missing."""
    columns = np.arange(len(data.variables))
    view = View(np.append(columns, telling), np.repeat([AS_IT_IS, IS_GAP], [len(columns), len(telling)]))
    [(network, _, _)] = _mixture(data.seen_through(view), turn, random)
    return [(network, view, columns.tolist())]


def _closeness(data: Data) -> Floats:
    """Return how strongly each pair of columns is related, from the squared correlations of their features."""
    vectors, owner = features(data)
    numbers = (data.sizes == 0).sum()
    vectors, owner = np.hstack((vectors, np.abs(vectors[:, :numbers]))), np.append(owner, owner[:numbers])
    vectors -= vectors.mean(axis=0)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=0), 1e-300)
    belongs = (owner[:, np.newaxis] == np.arange(len(data.variables))) / np.sqrt(np.bincount(owner))
    closeness: Floats = (belongs.T @ ((vectors.T @ vectors) ** 2 - 1 / len(vectors)) @ belongs).clip(1e-5)
    np.fill_diagonal(closeness, np.inf)
    return closeness


def _answer(member: Member, sizes: Longs, ranges: Floats, quiz: Quiz, is_own: np.ndarray, forecasts: Forecasts) -> None:
    rows = np.flatnonzero(is_own & quiz.is_hidden[:, list(member.weights)].any(axis=1))
    for column, lines in forecast(member, sizes, ranges, quiz.cells[rows], member.weights).items():
        if column not in forecasts:
            forecasts[column] = np.full((len(quiz.rows), lines.shape[1]), np.nan)
        forecasts[column][rows] = lines


def _usual(data: Data) -> Forecasts:
    shares = np.split(data.prior.shares, offsets(data.sizes)[1:-1])
    means = np.nansum(data.cells, axis=0) / np.maximum((~np.isnan(data.cells)).sum(axis=0), 1)
    return {column: np.atleast_2d(own if len(own) else means[column]) for column, own in enumerate(shares)}


def _held_out_logs(members: Sequence[Member], cells: Floats, fold: Longs) -> Floats:
    logs = np.empty(len(cells))
    for turn, member in enumerate(members):
        logs[fold == turn] = Evaluator(member.network).log_values(cells[fold == turn])
    return logs.clip(-1e300)
