"""What a blend of networks says of a table's gaps.

A *forecast* for a column has a line for each row: the mean of a number, or the probability of each state.
"""

from collections.abc import Collection, Sequence

import numpy as np

from spn.base.arrays import Bools, Floats, Longs
from spn.inference.evaluator import Evaluator
from spn.inference.posterior import states_and_means
from spn.model.blend import AS_IT_IS, IS_GAP, Blend, Member
from spn.model.forest import named_columns
from spn.model.network import Network

_LEAST_CHANCE = 1e-3  # The mean of a state's flag can be negative.
_ENOUGH_KNOWN = 0.5  # Of a row's cells. With fewer, forests would mostly see guesses, and so they count for less.

Forecasts = dict[int, Floats]  # By column.


def forecast(
    member: Member, sizes: Longs, ranges: Floats, cells: Floats, columns: Collection[int], absent: Sequence[int] = ()
) -> Forecasts:
    """Return one member's forecasts for some of its columns. Only the lines of gaps mean anything.

    That a cell is missing may tell something of its row, but not if the whole column is `absent` from the table.
    """
    network, (sources, states), seen = member.network, member.view, member.view.of(cells)
    seen[:, (states == IS_GAP) & np.isin(sources, absent)] = np.nan
    probabilities, means = states_and_means(Evaluator(network), seen)
    forecasts = {}
    for column in columns:
        own = np.flatnonzero((sources == column) & (states != IS_GAP))
        if states[own[0]] != AS_IT_IS:
            forecasts[column] = from_flags(means[:, own], states[own], int(sizes[column]))
        elif sizes[column]:
            forecasts[column] = probabilities[network.slot_start[own[0]] : network.slot_start[own[0] + 1]].T
        else:
            forecasts[column] = means[:, own] if member.extrapolates else means[:, own].clip(*ranges[column])
    return forecasts


def from_flags(means: Floats, states: Longs, size: int) -> Floats:
    """Turn the means of some states' flags into probabilities. The other states share what is left."""
    chances: Floats = np.repeat((1 - means.sum(axis=1, keepdims=True)) / max(size - len(states), 1), size, axis=1)
    chances[:, states] = means
    chances = chances.clip(_LEAST_CHANCE / size)
    chances /= chances.sum(axis=1, keepdims=True)
    return chances


def blended(network: Network, cells: Floats, gaps: Bools, absent: Sequence[int] = ()) -> tuple[Floats, Floats]:
    """Return what the network's blend says of the gaps: probabilities by row and slot, and means by row and variable.

    They are NaN where there is no gap, and where no member finds the row possible.
    """
    blend, sizes = network.blend, network.sizes
    assert blend is not None
    forests = [forest for forest in blend.forests if gaps[:, forest.column].any()]
    unknown = np.isnan(cells) & gaps.any(axis=1, keepdims=True) if forests else gaps
    forecasts = by_members(blend, sizes, cells, unknown, absent)
    if forests:
        guesses, is_named = completed(cells, sizes, forecasts), named_columns(network.variables)
        sway = (np.mean(~np.isnan(cells), axis=1, keepdims=True) / _ENOUGH_KNOWN).clip(max=1.0)
        before = {column: lines.copy() for column, lines in forecasts.items()}
        for forest in forests:
            column, rows = forest.column, np.flatnonzero(gaps[:, forest.column])
            change = forest.forecast(guesses[rows], is_named, sizes[column]) - before[column][rows]
            forecasts[column][rows] += forest.trust * sway[rows] * change
    chances, means = np.full((len(cells), network.slot_start[-1]), np.nan), np.full(cells.shape, np.nan)
    for column, lines in forecasts.items():
        own = chances[:, slice(*network.slot_start[column : column + 2])] if sizes[column] else means[:, column, None]
        np.copyto(own, lines, where=gaps[:, [column]])
    return chances, means


def by_members(blend: Blend, sizes: Longs, cells: Floats, gaps: Bools, absent: Sequence[int] = ()) -> Forecasts:
    """Return the weighted mean of the members' forecasts for the gaps, and NaN in other lines."""
    columns = np.flatnonzero(gaps.any(axis=0)).tolist()
    totals = {column: np.zeros((len(cells), max(sizes[column], 1))) for column in columns}
    weights = np.zeros(cells.shape)
    for member in blend.members:
        own = [column for column in member.weights if column in totals]
        rows = np.flatnonzero(gaps[:, own].any(axis=1))
        for column, lines in forecast(member, sizes, blend.ranges, cells[rows], own, absent).items() if own else ():
            is_used = gaps[rows, column] & np.isfinite(lines).all(axis=1)
            totals[column][rows[is_used]] += member.weights[column] * lines[is_used]
            weights[rows[is_used], column] += member.weights[column]
    with np.errstate(invalid="ignore"):
        return {column: total / weights[:, [column]] for column, total in totals.items()}


def completed(cells: Floats, sizes: Longs, forecasts: Forecasts) -> Floats:
    """Return the cells with each gap at its forecast's mean or likeliest state."""
    guesses = np.array(cells, order="C")
    for column, lines in forecasts.items():
        np.copyto(
            guesses[:, column], lines.argmax(axis=1) if sizes[column] else lines[:, 0], where=np.isnan(cells[:, column])
        )
    return guesses
