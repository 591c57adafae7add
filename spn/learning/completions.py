"""Completed tables for multiple imputation, each of which rests on another bootstrap sample of the rows.

A network that is learned to be likely is smooth, and so its draws weaken the relations between columns. They are only
the start here. Each column in turn is then regressed, with no shrinking, on the others and on what a mixture says of
it, and each gap takes the cell of a row with nearly the same prediction. That is predictive mean matching, in which the
mixture follows curves and clusters.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from spn.base.arrays import Bools, Floats, Longs, some_of
from spn.inference.evaluator import Evaluator
from spn.inference.evaluators import evaluator_of
from spn.inference.posterior import states_and_means
from spn.inference.sampling import draw_cells
from spn.learning.mixture import Data, count_components, learn_mixture, prepare_mixtures
from spn.learning.natures import find_spikes
from spn.model.domain import Domain
from spn.model.graphical import AnyModel
from spn.model.leaves.prior import make_prior
from spn.model.network import Network

_SWEEPS, _FEWER_SWEEPS, _MANY_CELLS = 5, 3, 500_000  # Each sweep about halves what the start got wrong.
_FEW_GAPS = 0.03  # Of a column's cells. So few hardly sway the other columns, and are drawn only in the last sweep.
_MOST_DONORS = 20_000  # Of one column. Fewer than the table has only make the intervals a little too wide.
_NEAREST = 5  # Donors, of which a gap takes one.
_DONORS_A_SLOPE, _MOST_SLOPES = 4, 200  # With more slopes, a regression would fit its donors' noise.
_MOST_FLAGS, _MOST_STATES = 512, 256  # As regressors in all, and as the targets of one column.
_MOST_DIRECTIONS = 6  # In which donors are matched.
_MIXTURE_ROWS, _MOST_COMPONENTS, _MIXTURE_STEPS = 5_000, 32, 3
_LEAST_GAIN = 6.0  # In chi-square for each slope. A mixture that adds less to the regression is not asked again.
_RIDGE = 1e-9  # Only so that equal regressors can be solved for.


class _Regressors(NamedTuple):
    """Each number, each column of two states or of numeric ones, and a flag for each common word."""

    columns: Longs
    states: Longs  # -1 where it is not a flag.
    values: dict[int, Floats]  # By column, the numeric states.

    def of(self, cells: Floats, chosen: Bools) -> Floats:
        columns, states = self.columns[chosen], self.states[chosen]
        result = np.where(states >= 0, cells[:, columns] == states, cells[:, columns])
        for at, column in enumerate(columns.tolist()):
            if column in self.values:
                result[:, at] = self.values[column][cells[:, column].astype(np.int64)]
        return result


Completer = Callable[[np.random.Generator], Floats]


def completer(network: AnyModel, cells: Floats, random: np.random.Generator, refits: bool) -> Completer:
    """Return the function that gives a copy of `cells` with draws in the gaps. A row of probability 0 keeps its gaps.

    Unless each copy `refits` to the cells, these are the network's own exact draws.
    """
    rows = np.flatnonzero(np.isfinite(evaluator_of(network).log_values(cells)))
    given, data = cells[rows], None
    if refits and np.isnan(given).any():
        prior = make_prior(network.variables, given, 1.0)._replace(spike=find_spikes(network.sizes, given))
        data = prepare_mixtures(network.variables, given, prior, random)
    return partial(_complete, network, cells, rows, data)


def _complete(network: AnyModel, cells: Floats, rows: Longs, data: Data | None, random: np.random.Generator) -> Floats:
    result, drawn = cells.copy(), draw_cells(evaluator_of(network), cells[rows], 1, random)
    result[rows] = _matched(network, data, drawn, random) if data else drawn
    return result


def _matched(network: AnyModel, data: Data, cells: Floats, random: np.random.Generator) -> Floats:
    """Draw the gaps of `data` again in `cells`, which holds a first draw."""
    gaps, regressors = np.isnan(data.cells), _find_regressors(data)
    copies = np.bincount(random.integers(len(cells), size=len(cells)), minlength=len(cells))
    half = random.permutation(len(cells)) % 2
    mixtures = [_mixture(data, np.flatnonzero(half != own), random) for own in range(2)] if len(cells) > 1 else []
    design = regressors.of(cells, np.ones(len(regressors.columns), dtype=np.bool_))
    donors = {
        column: own
        for column in np.flatnonzero(gaps.any(axis=0)).tolist()
        if len(own := some_of(np.flatnonzero(~gaps[:, column] & (copies > 0)), _MOST_DONORS, random)) > 1
    }
    curved = set(donors)
    gappy = {column: own for column, own in donors.items() if gaps[:, column].mean() > _FEW_GAPS}
    for sweep in [gappy] * ((_SWEEPS if cells.size < _MANY_CELLS else _FEWER_SWEEPS) - 1) + [donors]:
        for column, own in sweep.items():
            takers, is_own = np.flatnonzero(gaps[:, column]), regressors.columns == column
            rows, codes = np.append(own, takers), _codes(data, regressors, column)
            known = cells[own, column]
            target = codes[known.astype(np.int64)] if len(codes) else known[:, np.newaxis]
            forecast = np.empty((len(rows), 0))
            if column in curved:
                forecast = _forecast(mixtures, half[rows], cells[rows], column, codes, data)
            prediction, gain = _regress(design[rows][:, ~is_own], forecast, target, copies[own])
            if gain < _LEAST_GAIN:
                curved.discard(column)
            places = _places(prediction, target, copies[own], column in regressors.values)
            chosen = _nearest(places, copies[own], random)
            cells[takers, column] = known[chosen]
            if not len(codes):
                shift = prediction[len(own) :, 0] - prediction[chosen, 0]
                domain = network.domains.get(column, Domain())
                stays = np.isin(known[chosen], (data.prior.spike[column], domain.low, domain.high))
                cells[takers, column] = domain.nearest(known[chosen] + shift * ~stays)
            design[np.ix_(takers, is_own)] = regressors.of(cells[takers], is_own)
    return cells


def _find_regressors(data: Data) -> _Regressors:
    values, plain, flags = {}, [], list[tuple[float, int, int]]()
    shares = np.split(data.prior.shares, data.sizes.cumsum()[:-1])
    for column, variable in enumerate(data.variables):
        if len(variable.states) > 2 and any(isinstance(state, str) for state in variable.states):
            flags += [(share, column, state) for state, share in enumerate(shares[column].tolist())]
        else:
            plain.append((0.0, column, -1))
            if len(variable.states) > 2:
                values[column] = np.array(variable.states, dtype=np.float64)
    _, columns, states = zip(*plain, *sorted(flags, reverse=True)[:_MOST_FLAGS], strict=True)
    return _Regressors(np.array(columns), np.array(states), values)


def _codes(data: Data, regressors: _Regressors, column: int) -> Floats:
    """Return what each state counts as in a regression: its own number if it has one, and flags for all but one."""
    sizes = data.sizes
    common = np.argsort(-data.prior.shares[sizes[:column].sum() :][: sizes[column]])[:_MOST_STATES]
    flags = (np.arange(sizes[column])[:, np.newaxis] == common[int(len(common) > 1) :]).astype(np.float64)
    return np.column_stack((regressors.values[column], flags[:, :-1])) if column in regressors.values else flags


def _mixture(data: Data, rows: Longs, random: np.random.Generator) -> Network:
    some = data.take(some_of(rows, _MIXTURE_ROWS, random))
    return learn_mixture(some, count_components(some, _MOST_COMPONENTS), _MIXTURE_STEPS, random)


def _forecast(mixtures: list[Network], half: Longs, cells: Floats, column: int, codes: Floats, data: Data) -> Floats:
    """Return the column's expected target, given the rest of each row, by the mixture that has not seen that row."""
    result = np.empty((len(cells), codes.shape[1] or 1))
    cells[:, column] = np.nan
    for own, mixture in enumerate(mixtures):
        probabilities, means = states_and_means(Evaluator(mixture), cells[half == own])
        slots = slice(*mixture.slot_start[column : column + 2])
        result[half == own] = probabilities[slots].T @ codes if len(codes) else means[:, [column]]
    if not len(codes):
        result = result.clip(np.nanmin(data.cells[:, column]), np.nanmax(data.cells[:, column]))
    return np.nan_to_num(result)


def _regress(others: Floats, forecast: Floats, target: Floats, copies: Longs) -> tuple[Floats, float]:
    """Fit the first rows to `target`, and predict all. Also return what the forecast adds, as chi-square a slope."""
    count, weights = len(target), copies / copies.sum()
    x = np.hstack((others, forecast))
    x -= weights @ x[:count]
    spread = np.sqrt(weights @ x[:count] ** 2)
    x /= np.where(np.ptp(x[:count], axis=0) > 0, spread, np.inf)
    centre = weights @ target
    unit = np.sqrt(weights @ (target - centre) ** 2).clip(1e-150)
    moments = x[:count].T @ ((target - centre) / unit * weights[:, np.newaxis])
    kept = np.argsort(-np.abs(moments).max(axis=1))[: min(count // _DONORS_A_SLOPE, _MOST_SLOPES)]
    x, moments, is_plain = x[:, kept], moments[kept], kept < others.shape[1]
    rooted = x[:count] * np.sqrt(weights)[:, np.newaxis]
    products = rooted.T @ rooted + _RIDGE * np.eye(len(kept))
    slopes = np.linalg.solve(products, moments)
    plain = np.linalg.solve(products[np.ix_(is_plain, is_plain)], moments[is_plain])
    left, left_by_plain = 1 - (slopes * moments).sum(axis=0), 1 - (plain * moments[is_plain]).sum(axis=0)
    gain = count * ((left_by_plain - left) / left.clip(_RIDGE)).max() / max((~is_plain).sum(), 1)
    return centre + unit * (x @ slopes), float(gain)


def _places(prediction: Floats, target: Floats, copies: Longs, is_ordered: bool) -> Floats:
    """Return the predictions in the few directions in which they tell most of the target.

    Of numeric states, the number comes first. The other directions count only if they tell more than that does, as
    they do where the numbers are mere labels. Otherwise they would only loosen the match.
    """
    if target.shape[1] == 1:
        return np.asarray((prediction - prediction.mean()) / max(float(target.std()), 1e-150))
    spread = np.cov(target.T, aweights=copies, bias=True)
    root = np.linalg.cholesky(spread + np.diag(_RIDGE * spread.diagonal() + _RIDGE))
    white = np.linalg.solve(root, (prediction - prediction.mean(axis=0)).T).T
    first, rest = np.split(white, [int(is_ordered)], axis=1)
    variances, directions = np.linalg.eigh(rest.T @ rest / len(rest))
    is_telling = variances > ((first**2).sum() / len(first) if is_ordered else -np.inf)
    return np.hstack((first, rest @ directions[:, is_telling][:, -_MOST_DIRECTIONS:]))


def _nearest(places: Floats, copies: Longs, random: np.random.Generator) -> Longs:
    """Return a near donor for each of the places that follow the donors'. A donor counts once for each copy."""
    pool = np.repeat(np.arange(len(copies)), copies)
    donors, takers = (own + 1e-7 * random.random(own.shape) for own in (places[pool], places[len(copies) :]))  # Ties.
    _, near = KDTree(donors).query(takers, range(1, min(_NEAREST, len(pool)) + 1))
    return np.asarray(pool[near[np.arange(len(near)), random.integers(near.shape[1], size=len(near))]])
