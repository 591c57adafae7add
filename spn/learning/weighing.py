"""Hiding known cells, and weighing several ways to fill them by how well they do."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from spn.base.arrays import Bools, Floats, Longs
from spn.model.blend import Score

_ROUNDS = 6  # Each hides another sixth of a row's cells. Hiding more would make the test unlike the table's own gaps.
_TEST_ROWS = 4_000
_DOUBT = 20.0  # A column's weights are drawn to those of all columns of its type, as if by this many cells.
_LEAST_WEIGHT = 0.04  # A member with less is not worth its time and space.

Forecasts = dict[int, Floats]  # By column, a line for each row of a quiz: a mean, or the states' probabilities.


class Quiz(NamedTuple):
    rows: Longs  # Of the table. A small table's come several times.
    cells: Floats
    is_hidden: Bools
    answers: Floats


def make_quiz(cells: Floats, rows: Longs, random: np.random.Generator) -> Quiz:
    rows = rows[:_TEST_ROWS]
    turn = random.integers(_ROUNDS, size=(len(rows), cells.shape[1]))
    rounds = min(_ROUNDS, _TEST_ROWS // len(rows))
    answers = np.tile(cells[rows], (rounds, 1))
    is_hidden = np.concatenate([turn == own for own in range(rounds)]) & ~np.isnan(answers)
    asked = is_hidden.any(axis=1)
    return Quiz(
        np.tile(rows, rounds)[asked], np.where(is_hidden, np.nan, answers)[asked], is_hidden[asked], answers[asked]
    )


def weigh(
    quiz: Quiz, sizes: Longs, usual: Forecasts, forecasts: Sequence[Forecasts]
) -> tuple[Floats, dict[int, Score]]:
    """Return the weights of least squared error by column and forecaster, and the scores of those blends.

    `usual` has one line for each column: its mean, or its states' shares. It stands in for a line that is not finite.
    A forecaster that leaves a column out gets no weight there.
    """
    lines, errors = {}, {}
    for column, fallback in usual.items():
        asked = quiz.is_hidden[:, column]
        given = np.array([own.get(column, fallback.repeat(len(asked), axis=0))[asked] for own in forecasts])
        lines[column] = np.where(np.isfinite(given), given, fallback)
        truth = quiz.answers[asked, column, np.newaxis]
        errors[column] = _products(lines[column] - (truth == np.arange(sizes[column]) if sizes[column] else truth))
    weights, counts = np.zeros((len(sizes), len(forecasts))), quiz.is_hidden.sum(axis=0)
    for columns in filter(len, (np.flatnonzero(sizes == 0).tolist(), np.flatnonzero(sizes).tolist())):
        even = np.full(len(forecasts), 1 / len(forecasts))
        total = sum(counts[column] * errors[column] for column in columns) / max(counts[columns].sum(), 1)
        shared = _least_squares(np.asarray(total), even, 1 / (1 + counts[columns].sum()))
        for column in columns:
            able = np.flatnonzero([column in own for own in forecasts])
            centre = (shared[able] + 1e-9) / (shared[able] + 1e-9).sum()
            pull = _DOUBT / (1 + counts[column])
            weights[column, able] = _least_squares(errors[column][np.ix_(able, able)], centre, pull)
    weights *= weights >= _LEAST_WEIGHT
    weights /= weights.sum(axis=1, keepdims=True)
    return weights, {
        column: _score(
            quiz.answers[quiz.is_hidden[:, column], column],
            np.tensordot(weights[column], own, 1),
            usual[column],
            sizes[column] > 0,
        )
        for column, own in lines.items()
        if counts[column]
    }


def _products(errors: Floats) -> Floats:
    """Return the inner products of the forecasters' errors, in units of the best one's own."""
    errors = errors.reshape(len(errors), -1)
    errors = errors / max(np.abs(errors).max(initial=0.0), 1e-300)
    products = errors @ errors.T
    return np.asarray(products / max(products.diagonal().min(), 1e-12 * products.max(), 1e-300))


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
