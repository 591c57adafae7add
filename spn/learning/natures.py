"""What a column of numbers is like: its floor and ceiling, whole numbers or codes, a spike at one value, and skew."""

import math

import numpy as np

from spn.base.arrays import Floats, Longs
from spn.model.domain import Domain

_PILE = 3  # An end that is met this often is a wall, and not a tail.
_SCALE_ENDS, _NEAR_THE_END = (1.0, 100.0), 0.9  # Shares and percentages that come this near their end stop there.
_UNSEEN_SHARE = 0.01  # If fewer cells than this hold a value of their own, the column's values are a closed list.
_MOST_CODES = 2_000
_SPIKE_SHARE, _SPIKE_CELLS, _SPIKE_HEIGHT = 0.05, 10, 3  # The last is over the usual count of the next commonest.
_LEAST_SKEW = 0.5
_SCALES = (0.1, 0.3, 1.0, 3.0)  # Of the mean distance from the shift: from nearly a logarithm to nearly a line.


def known(cells: Floats, column: int) -> Floats:
    return np.asarray(cells[~np.isnan(cells[:, column]), column])


def rounded_down(number: float, spread: float) -> float:
    """Keep a digit or two of the spread, so that a model does not hold the one cell at a column's end."""
    step = 10.0 ** math.floor(math.log10(spread) - 1) if spread > 1e-300 else 0.0
    return min(math.floor(number / step) * step, number) if step else number


def find_ranges(cells: Floats) -> Floats:
    """Return by column two round numbers between which its cells lie."""
    ends = np.nan_to_num([np.fmin.reduce(cells), np.fmax.reduce(cells)]).T.tolist()
    return np.array([(rounded_down(low, high - low), -rounded_down(-high, high - low)) for low, high in ends])


def find_domains(sizes: Longs, cells: Floats) -> dict[int, Domain]:
    columns = {column: known(cells, column) for column in np.flatnonzero(sizes == 0).tolist()}
    return {column: _domain(numbers) for column, numbers in columns.items() if len(numbers)}


def _domain(numbers: Floats) -> Domain:
    values, counts = np.unique(numbers, return_counts=True)
    is_whole = bool((values == np.rint(values)).all())
    low, high = _floor(values, counts, is_whole), -_floor(-values[::-1], counts[::-1], is_whole)
    if values[0] >= 0:
        high = min([high, *(end for end in _SCALE_ENDS if _NEAR_THE_END * end < values[-1] <= end)])
    is_closed = len(values) <= _MOST_CODES and (counts == 1).sum() <= _UNSEEN_SHARE * (len(numbers) - counts.max())
    return Domain(low + 0.0, high + 0.0, is_whole, tuple(values.tolist()) if is_closed else ())


def _floor(values: Floats, counts: Longs, is_whole: bool) -> float:
    """A column that has no negative number gets none, and one that has only positive numbers gets no 0."""
    if counts[0] >= _PILE:
        return float(values[0])
    if values[0] < 0:
        return -math.inf
    return float(np.ceil(values[0] / 10) if is_whole else rounded_down(values[0] / 10, values[0] / 10))


def find_spikes(sizes: Longs, cells: Floats) -> Floats:
    """Return each column's one value that is far commoner than any other, or NaN."""
    spikes = np.full(len(sizes), np.nan)
    for column in np.flatnonzero(sizes == 0).tolist():
        values, counts = np.unique(known(cells, column), return_counts=True)
        if len(values) > 1:
            most, *next_ones = np.sort(counts)[::-1][:4]
            if most >= max(_SPIKE_SHARE * counts.sum(), _SPIKE_CELLS, _SPIKE_HEIGHT * np.median(next_ones)):
                spikes[column] = values[counts.argmax()]
    return spikes


def find_skews(sizes: Longs, cells: Floats, spikes: Floats) -> tuple[Floats, Floats]:
    """Return each column's shift and scale for a joint Gaussian: those under which it is most nearly Gaussian."""
    shift, scale = np.zeros((2, len(sizes)))
    for column in np.flatnonzero(sizes == 0).tolist():
        numbers = known(cells, column)
        numbers = numbers[numbers != spikes[column]]
        if len(numbers) < _SPIKE_CELLS or not (deviation := numbers.std()) > 0:
            continue
        skew = (((numbers - numbers.mean()) / deviation) ** 3).mean()
        if abs(skew) > _LEAST_SKEW:
            side = np.sign(skew)
            edge = rounded_down((side * numbers).min(), deviation)
            shift[column] = side * (0.0 if 0 <= edge < 3 * deviation else edge - deviation * (edge > 0))
            distances = np.abs(numbers - shift[column])
            scale[column] = max(np.mean(distances) * np.array(_SCALES), key=lambda own: _normality(distances, own))
    return shift, scale


def _normality(distances: Floats, scale: float) -> float:
    """Return the mean log density of the best Gaussian over the scores, up to a constant."""
    return float(-np.log(np.arcsinh(distances / scale).std() + 1e-300) - np.log(np.hypot(distances, scale)).mean())
