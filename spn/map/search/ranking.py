"""The K best distinct assignments found so far, and bounds on all the others."""

from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import inlined, inner, kernel
from padd.plumbing.records import Record, Records, new_record, record_type
from padd.plumbing.references import by_reference
from spn.base.arrays import Ints, Longs
from spn.map.graph.wide import HUGE, ZERO, Wide, larger, less, scaled, smaller

TOLERANCE = 2e-10  # A part is fathomed if it cannot beat the answers in hand by more than this, relatively.

_SUMMARY = record_type(
    best="c16",  # The best value found.
    fathomed="c16",  # The highest bound of a part that was found unable to rank.
    unsearched="c16",  # A bound on what is neither ranked nor fathomed. ZERO means that the ranking is proven.
    scope_size="i8",
    has_improved="i8",  # A candidate has ranked since the last local search.
    taken="i8",  # How many answers have ever ranked. Each one's `serial` is this count as it came.
)
_ANSWER = record_type(value="c16", row="i8")
_LINK = record_type(first="i8", next="i8", bucket="i8", serial="i8")  # `first` is by bucket, and the others by row.


@by_reference
class Ranking(NamedTuple):
    summary: Record
    heap: Records  # The least answer is on top. One that is still missing has the value ZERO.
    states: Ints  # [row, variable]
    links: Records  # A chained hash table of the rows, which finds repeats.
    scope: Longs  # Its first `scope_size` are the variables that an assignment covers.


def ranking_for(size: int, variables: int) -> Ranking:
    summary, states = new_record(_SUMMARY, scope_size=variables), np.empty((size, variables), np.int32)
    return Ranking(summary, np.empty(size, _ANSWER), states, np.empty(size, _LINK), np.arange(variables))


@inner
def clear(ranking: Ranking) -> None:
    summary = ranking.summary
    summary.best, summary.fathomed, summary.unsearched, summary.has_improved = ZERO, ZERO, HUGE, False
    for at in range(len(ranking.heap)):
        ranking.heap[at].value, ranking.heap[at].row, ranking.links[at].first = ZERO, at, -1


@inlined
def threshold(ranking: Ranking) -> Wide:
    """Return the value that an assignment must beat."""
    return complex(ranking.heap[0].value)


@inlined
def beats(bound: Wide, value: Wide) -> bool:
    return less(scaled(value, 1.0 + TOLERANCE), bound)


@inner
def fathom(ranking: Ranking, bound: Wide) -> bool:
    """Tell whether a part with this bound can be left unsearched, and if so record the bound."""
    if beats(bound, threshold(ranking)):
        return False
    ranking.summary.fathomed = larger(ranking.summary.fathomed, bound)
    return True


@kernel
def bound_rest(ranking: Ranking, bound: Wide) -> None:
    """Record a bound on every assignment that has not been offered."""
    ranking.summary.unsearched = ZERO if fathom(ranking, bound) else smaller(ranking.summary.unsearched, bound)


@inner
def offer(ranking: Ranking, value: Wide, states: Longs) -> bool:
    """Keep these states if they are new and among the best, and tell whether they were."""
    if not less(threshold(ranking), value):
        return False
    links, scope, size, bucket = ranking.links, ranking.scope, ranking.summary.scope_size, 0
    for at in range(size):
        bucket = (bucket * 1_000_003 + states[scope[at]] + 1) % 2_147_483_647
    bucket %= len(links)
    other = links[bucket].first
    while other >= 0:
        at = 0
        while at < size and ranking.states[other, scope[at]] == states[scope[at]]:
            at += 1
        if at == size:
            return False
        other = links[other].next
    row = ranking.heap[0].row
    if threshold(ranking).real > 0:
        _unlink(links, row)
    links[row].next, links[row].bucket, links[bucket].first = links[bucket].first, bucket, row
    links[row].serial = ranking.summary.taken
    ranking.summary.taken += 1
    for at in range(size):
        ranking.states[row, scope[at]] = states[scope[at]]
    ranking.summary.best = larger(ranking.summary.best, value)
    _replace_top(ranking.heap, value, row, len(links))
    return True


@inlined
def _unlink(links: Records, row: int) -> None:
    bucket = links[links[row].bucket]
    if bucket.first == row:
        bucket.first = links[row].next
        return
    before = bucket.first
    while links[before].next != row:
        before = links[before].next
    links[before].next = links[row].next


@inner
def sort_answers(heap: Records) -> None:
    """Put the answers in falling order, after which they are no longer a heap."""
    for last in range(len(heap) - 1, 0, -1):
        value, row = heap[last].value, heap[last].row
        heap[last].value, heap[last].row = heap[0].value, heap[0].row
        _replace_top(heap, value, row, last)


@inner
def _replace_top(heap: Records, value: Wide, row: int, size: int) -> None:
    at = 0
    while 2 * at + 1 < size:
        below = 2 * at + 1 + (2 * at + 2 < size and less(heap[2 * at + 2].value, heap[2 * at + 1].value))
        if not less(heap[below].value, value):
            break
        heap[at].value, heap[at].row = heap[below].value, heap[below].row
        at = below
    heap[at].value, heap[at].row = value, row
