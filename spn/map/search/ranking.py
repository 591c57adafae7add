"""The K best distinct assignments found so far, and a bound on all that the search has given up."""

from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import allocating, inlined, inner
from spn.base.arrays import Ints, Longs
from spn.map.graph.wide import ZERO, Wide, Wides, larger, less, scaled

TOLERANCE = 2e-10  # A part is given up if it cannot beat the answers in hand by more than this, relatively.

_CEILING, _BEST = 0, 1
_ROW, _HEAD, _NEXT, _BUCKET = range(4)


class Ranking(NamedTuple):
    values: Wides  # A heap with the least on top, and ZERO for each answer still missing.
    marks: Wides  # The highest bound that was given up, and the best value.
    states: Ints  # [row, variable]
    links: Longs  # The row of each value; then a chained hash table of the rows, which finds repeats.
    scope: Longs  # The variables that an assignment covers.


def of_size(size: int, variables: int) -> Ranking:
    values, marks = np.empty(size, np.complex128), np.empty(2, np.complex128)
    states, links = np.empty((size, variables), np.int32), np.empty((4, size), np.int64)
    return Ranking(values, marks, states, links, np.arange(variables))


@allocating
def single(variables: int, scope: Longs) -> Ranking:
    """Return an empty ranking of one answer, from within a kernel."""
    values, marks = np.empty(1, np.complex128), np.empty(2, np.complex128)
    ranking = Ranking(values, marks, np.empty((1, variables), np.int32), np.empty((4, 1), np.int64), scope)
    clear(ranking)
    return ranking


@inner
def clear(ranking: Ranking) -> None:
    ranking.marks[_CEILING] = ranking.marks[_BEST] = ZERO
    for at in range(len(ranking.values)):
        ranking.values[at], ranking.links[_ROW, at], ranking.links[_HEAD, at] = ZERO, at, -1


@inlined
def threshold(ranking: Ranking) -> Wide:
    """Return the value that an assignment must beat."""
    return complex(ranking.values[0])


@inlined
def best_value(ranking: Ranking) -> Wide:
    return complex(ranking.marks[_BEST])


@inlined
def ceiling(ranking: Ranking) -> Wide:
    return complex(ranking.marks[_CEILING])


@inlined
def beats(bound: Wide, value: Wide) -> bool:
    return less(scaled(value, 1.0 + TOLERANCE), bound)


@inner
def give_up(ranking: Ranking, bound: Wide) -> bool:
    """Tell whether a part with this bound can be left unsearched, and if so raise the ceiling to it."""
    if beats(bound, threshold(ranking)):
        return False
    ranking.marks[_CEILING] = larger(ceiling(ranking), bound)
    return True


@inner
def offer(ranking: Ranking, value: Wide, states: Longs) -> bool:
    """Keep these states if they are new and among the best, and tell whether they were."""
    if not less(threshold(ranking), value):
        return False
    links, bucket = ranking.links, 0
    for variable in ranking.scope:
        bucket = (bucket * 1_000_003 + states[variable] + 1) % 2_147_483_647
    bucket %= len(ranking.values)
    other = links[_HEAD, bucket]
    while other >= 0:
        if _is_same(ranking.states[other], states, ranking.scope):
            return False
        other = links[_NEXT, other]
    row = links[_ROW, 0]
    if threshold(ranking).real > 0:  # The row's old answer leaves its chain.
        line, at = _HEAD, links[_BUCKET, row]
        while links[line, at] != row:
            line, at = _NEXT, links[line, at]
        links[line, at] = links[_NEXT, row]
    links[_NEXT, row], links[_BUCKET, row], links[_HEAD, bucket] = links[_HEAD, bucket], bucket, row
    for variable in ranking.scope:
        ranking.states[row, variable] = states[variable]
    ranking.marks[_BEST] = larger(best_value(ranking), value)
    _sink(ranking, value, row, len(ranking.values))
    return True


@inner
def sort(ranking: Ranking) -> None:
    """Put the values in falling order, which ends the heap. Rank `r` then has the states of `row_of(ranking, r)`."""
    for last in range(len(ranking.values) - 1, 0, -1):
        value, row = ranking.values[last], row_of(ranking, last)
        ranking.values[last], ranking.links[_ROW, last] = ranking.values[0], row_of(ranking, 0)
        _sink(ranking, value, row, last)


@inlined
def row_of(ranking: Ranking, at: int) -> int:
    return int(ranking.links[_ROW, at])


@inner
def _sink(ranking: Ranking, value: Wide, row: int, size: int) -> None:
    """Replace the top of the heap."""
    values, at = ranking.values, 0
    while 2 * at + 1 < size:
        below = 2 * at + 1 + (2 * at + 2 < size and less(values[2 * at + 2], values[2 * at + 1]))
        if not less(values[below], value):
            break
        values[at], ranking.links[_ROW, at] = values[below], row_of(ranking, below)
        at = below
    values[at], ranking.links[_ROW, at] = value, row


@inlined
def _is_same(row: Ints, states: Longs, scope: Longs) -> bool:
    at = 0
    while at < len(scope) and row[scope[at]] == states[scope[at]]:
        at += 1
    return at == len(scope)
