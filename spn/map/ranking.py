"""The K best distinct assignments found so far, and a bound on all that the search has given up."""

from typing import NamedTuple

import numpy as np

from padd.jit import allocating, inlined, inner
from spn.arrays import Ints, Longs
from spn.map.wide import ZERO, Wide, Wides, larger, less, scaled

TOLERANCE = 2e-10  # A part is given up if it cannot beat the answers in hand by more than this, relatively.


class Ranking(NamedTuple):
    values: Wides  # By rank, falling, and ZERO where there is no answer yet. One more entry holds the ceiling.
    order: Longs  # By rank, its row of `states`.
    states: Ints
    scope: Longs  # The variables that an assignment covers.


def of_size(size: int, variables: int) -> Ranking:
    return Ranking(
        np.empty(size + 1, np.complex128), np.arange(size), np.empty((size, variables), np.int32), np.arange(variables)
    )


@allocating
def single(variables: int, scope: Longs) -> Ranking:
    """Return an empty ranking of one answer, from within a kernel."""
    ranking = Ranking(np.empty(2, np.complex128), np.empty(1, np.int64), np.empty((1, variables), np.int32), scope)
    ranking.order[0] = 0
    clear(ranking)
    return ranking


@inner
def clear(ranking: Ranking) -> None:
    for rank in range(len(ranking.values)):
        ranking.values[rank] = ZERO


@inlined
def threshold(ranking: Ranking) -> Wide:
    """Return the value that an assignment must beat."""
    return complex(ranking.values[len(ranking.order) - 1])


@inlined
def ceiling(ranking: Ranking) -> Wide:
    """Return the highest bound that was given up."""
    return complex(ranking.values[len(ranking.order)])


@inlined
def beats(bound: Wide, value: Wide) -> bool:
    return less(scaled(value, 1.0 + TOLERANCE), bound)


@inner
def give_up(ranking: Ranking, bound: Wide) -> bool:
    """Tell whether a part with this bound can be left unsearched, and if so raise the ceiling to it."""
    if beats(bound, threshold(ranking)):
        return False
    ranking.values[len(ranking.order)] = larger(ceiling(ranking), bound)
    return True


@inner
def offer(ranking: Ranking, value: Wide, states: Longs) -> bool:
    """Keep these states if they are new and among the best, and tell whether they were."""
    if not less(threshold(ranking), value):
        return False
    last = rank = len(ranking.order) - 1
    while rank > 0 and less(ranking.values[rank - 1], value):
        rank -= 1
    for step in (-1, 1):  # Rounding can give one assignment two values, but only close ones.
        other = rank - (step < 0)
        while (
            0 <= other <= last and not beats(ranking.values[other], value) and not beats(value, ranking.values[other])
        ):
            if _is_same(ranking.states[ranking.order[other]], states, ranking.scope):
                return False
            other += step
    row = ranking.order[last]
    for moved in range(last, rank, -1):
        ranking.values[moved], ranking.order[moved] = ranking.values[moved - 1], ranking.order[moved - 1]
    ranking.values[rank], ranking.order[rank] = value, row
    for variable in ranking.scope:
        ranking.states[row, variable] = states[variable]
    return True


@inlined
def _is_same(row: Ints, states: Longs, scope: Longs) -> bool:
    at = 0
    while at < len(scope) and row[scope[at]] == states[scope[at]]:
        at += 1
    return at == len(scope)
