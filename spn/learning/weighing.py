"""Hiding known cells, and weighing several ways to fill them by how well they do."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from spn.base.arrays import Bools, Floats, Longs, offsets
from spn.inference.blending import Forecasts
from spn.learning.mixture import Data
from spn.model.blend import Score

_ROUNDS = 6  # Each hides another sixth of a row's cells. Hiding more would make the test unlike the table's own gaps.
_TEST_ROWS = 4_000
_DOUBT = 20.0  # A column's weights are drawn to those of all columns of its type, as if by this many cells.
_LEAST_NOISE = 1e-3  # So that forecasters which are all exact still share their weight.
_LEAST_WEIGHT = 0.04  # A member with less is not worth its time and space.


class Quiz(NamedTuple):
    rows: Longs  # Of the table. A small table's come several times.
    cells: Floats
    is_hidden: Bools
    answers: Floats
    usual: Forecasts  # One line for each column: its mean, or its states' shares.


def make_quiz(data: Data, rows: Longs, random: np.random.Generator) -> Quiz:
    cells, rows = data.cells, rows[:_TEST_ROWS]
    width = cells.shape[1]
    turns = min(_ROUNDS, width)
    turn = random.permuted(np.arange(width) + random.integers(turns, size=(len(rows), 1)), axis=1) % turns
    rounds = min(turns, _TEST_ROWS // len(rows))
    answers = np.tile(cells[rows], (rounds, 1))
    is_hidden = np.concatenate([turn == own for own in range(rounds)]) & ~np.isnan(answers)
    asked = is_hidden.any(axis=1)
    questions = np.where(is_hidden, np.nan, answers)
    return Quiz(np.tile(rows, rounds)[asked], questions[asked], is_hidden[asked], answers[asked], _usual(data))


def _usual(data: Data) -> Forecasts:
    shares = np.split(data.prior.shares, offsets(data.sizes)[1:-1])
    means = np.nansum(data.cells, axis=0) / np.maximum((~np.isnan(data.cells)).sum(axis=0), 1)
    return {column: np.atleast_2d(own if len(own) else means[column]) for column, own in enumerate(shares)}


def weigh(quiz: Quiz, sizes: Longs, forecasts: Sequence[Forecasts]) -> tuple[Floats, Forecasts]:
    """Return the weights of least squared error by column and forecaster, and what the blend so weighted forecasts.

    A forecast has a line for each row of the quiz. The usual line stands in for one that is not finite.
    A forecaster that leaves a column out gets no weight there.
    """
    usual = quiz.usual

    def lines(column: int) -> Floats:
        given = np.array([own.get(column, usual[column].repeat(len(quiz.rows), axis=0)) for own in forecasts])
        return np.where(np.isfinite(given), given, usual[column])

    errors, noise = {}, {}
    for column, asked in enumerate(quiz.is_hidden.T):
        truth = quiz.answers[asked, column, np.newaxis]
        truth = truth == np.arange(sizes[column]) if sizes[column] else truth
        errors[column], noise[column] = _products(lines(column)[:, asked] - truth)
    weights, counts = np.zeros((len(sizes), len(forecasts))), quiz.is_hidden.sum(axis=0)
    for columns in filter(len, (np.flatnonzero(sizes == 0).tolist(), np.flatnonzero(sizes).tolist())):
        even = np.full(len(forecasts), 1 / len(forecasts))
        total = sum(counts[column] * errors[column] for column in columns) / max(counts[columns].sum(), 1)
        shared = _least_squares(np.asarray(total), even, 1 / (1 + counts[columns].sum()))
        for column in columns:
            able = np.flatnonzero([column in own for own in forecasts])
            centre = (shared[able] + 1e-9) / (shared[able] + 1e-9).sum()
            pull = _DOUBT * noise[column] / (1 + counts[column])
            weights[column, able] = _least_squares(errors[column][np.ix_(able, able)], centre, pull)
    weights *= weights >= _LEAST_WEIGHT
    weights /= weights.sum(axis=1, keepdims=True)
    return weights, {column: np.tensordot(weights[column], lines(column), 1) for column in usual}


def grade(quiz: Quiz, sizes: Longs, forecasts: Forecasts) -> dict[int, Score]:
    """Return the score of each column that the quiz asks about."""
    return {
        column: _score(quiz.answers[asked, column], forecasts[column][asked], quiz.usual[column], sizes[column] > 0)
        for column, asked in enumerate(quiz.is_hidden.T)
        if asked.any()
    }


def _products(errors: Floats) -> tuple[Floats, float]:
    """Return the inner products of the forecasters' errors, in units of the best one's own.

    Also return how much larger its squared errors are where the forecasters disagree. Only those cells move the
    weights, so that is the noise in them.
    """
    errors = errors.reshape(len(errors), -1)
    errors = errors / max(np.abs(errors).max(initial=0.0), 1e-300)
    products = errors @ errors.T
    squares, discord = errors[products.diagonal().argmin()] ** 2, errors.var(axis=0)
    noise = len(squares) * (squares @ discord) / max(squares.sum() * discord.sum(), 1e-300)
    return products / max(products.diagonal().min(), 1e-12 * products.max(), 1e-300), max(float(noise), _LEAST_NOISE)


def _least_squares(products: Floats, centre: Floats, pull: float) -> Floats:
    """Minimise `w @ products @ w + pull * |w - centre|^2` over weights from 0 up that add up to 1."""
    away = np.eye(len(centre)) - centre[:, np.newaxis]
    values, vectors = np.linalg.eigh(products + pull * away.T @ away)
    root = np.sqrt(values.clip(0.0))[:, np.newaxis] * vectors.T
    # The form is homogeneous, so asking only roughly for a total of 1 changes nothing but the scale.
    weights = nnls(np.vstack((root, np.ones(len(centre)))), np.append(np.zeros(len(centre)), 1.0), maxiter=1000)[0]
    return np.asarray(weights / weights.sum())


def _score(truth: Floats, lines: Floats, usual: Floats, is_discrete: bool) -> Score:
    def error(forecast: Floats) -> float:
        if is_discrete:
            return float((forecast.argmax(axis=1) != truth).mean())
        return float(np.sqrt(((forecast[:, 0] - truth) ** 2).mean()))

    return Score(len(truth), error(lines), error(usual))
