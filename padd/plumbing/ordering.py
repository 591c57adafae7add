"""Greedy orders in which to eliminate variables, so that few are ever tied together.

Two variables are neighbours if they share a scope. A variable's bucket is itself and its neighbours, and
eliminating it ties those neighbours to each other. The new ties are its fill-in, which is kept up to date edge by
edge (Kask, Gelfand, Otten and Dechter, 2011).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from padd.plumbing.jit import inner, kernel
from padd.plumbing.records import Floats, Longs, Record, Records, record_type

_MAX_EDGES = 1 << 23  # About 300 MB.
_MAX_EFFORT = 200_000_000  # Look-ups of edges: a second or two.
_POSTPONED = 1e12  # Added to a cost. It is above any fill-in that can be afforded, and leaves three decimals.


class Cost(NamedTuple):
    """What it costs to eliminate a variable now. The cheapest goes next, and on a tie the first."""

    fill: float = 0.0  # For each new tie, times the `weight` of both its ends.
    bits: float = 0.0  # For each bit of its bucket.
    height: float = 0.0  # For each level of the elimination tree below it.
    bias: ArrayLike = 0.0  # By variable. Alone, it gives the order outright.
    weight: ArrayLike = 1.0  # By variable: whole numbers from 1 up.
    waits: ArrayLike = False  # By variable: it waits while a variable that does not has a small bucket.
    patience: float = math.inf  # The most bits of a small bucket.


MIN_DEGREE = Cost(bits=1.0)
MIN_FILL = Cost(fill=1.0, bits=1 / 128)  # The smaller bucket breaks a tie.


class Ordering(NamedTuple):
    """If the loop gave up, `order` is still whole, but the other fields stop short of it."""

    order: Longs
    bits: Floats  # By step: the log to base 2 of the bucket's joint states.
    start: Longs  # Step `s` ties the variables `neighbours[start[s]:start[s + 1]]`.
    neighbours: Longs
    cells: float  # The joint states of all buckets. Each step that was not taken counts as the least that was left.


_VERTEX = record_type(
    **dict.fromkeys(("bits", "weight", "bias", "cost", "fill", "near_bits", "near_weight"), "f8"),
    **dict.fromkeys(("first_arc", "degree", "height"), "i4"),
    **dict.fromkeys(("waits", "is_gone", "is_stale"), "?"),
)
_ARC = record_type(target="i4", next="i4")  # Arc 0 ends a list.
_STATE = record_type(
    **dict.fromkeys(("per_fill", "per_bit", "per_level", "patience", "widest"), "f8"),
    **dict.fromkeys(("arcs", "stale", "effort", "is_full"), "i8"),
)


class _Graph(NamedTuple):
    state: Record
    vertices: Records
    arcs: Records  # Each vertex's neighbours, as a linked list that may still hold some that are gone.
    edges: Longs  # A hash set.
    stale: Longs  # The vertices whose cost has changed.
    winners: Longs  # A tournament: entry `i` is the cheaper of entries `2i` and `2i + 1`.


def greedy_order(bits: Floats, start: Longs, scope: Longs, cost: Cost, widest: float = math.inf) -> Ordering:
    """Order the variables, of which number `v` has `2 ** bits[v]` states. Scope `s` is `scope[start[s]:start[s + 1]]`.

    It gives up at a bucket of more than `widest` bits, or after a second or two. The rest then go by their buckets.
    """
    count, room = len(bits), min(_MAX_EDGES, 4 << (len(scope) + 16).bit_length())
    while True:
        state = np.array([(cost.fill, cost.bits, cost.height, cost.patience, widest, 1, 0, 0, 0)], _STATE)[0]
        vertices = np.zeros(count, _VERTEX)
        vertices["bits"], vertices["weight"] = bits, cost.weight
        vertices["bias"], vertices["waits"] = cost.bias, cost.waits
        stale, winners = np.empty(count, np.int64), np.empty(2 * count, np.int64)
        graph = _Graph(state, vertices, np.empty(2 * room, _ARC), np.zeros(2 * room, np.int64), stale, winners)
        order, sizes, ends = np.empty(count, np.int64), np.empty(count), np.zeros(count + 1, np.int64)
        neighbours = np.empty(room, np.int64)
        steps, cells = _eliminate_all(graph, start, scope, Ordering(order, sizes, ends, neighbours, 0.0))
        if steps == count or not state.is_full or room == _MAX_EDGES:
            break
        room = min(_MAX_EDGES, 8 * room)
    if steps < count:
        left = np.flatnonzero(~vertices["is_gone"])
        buckets = (vertices["bits"] + vertices["near_bits"])[left]
        order[steps:] = left[np.argsort(buckets, kind="stable")]
        cells += len(left) * 2.0 ** min(max(buckets.min(), min(widest, 64.0)), 900.0)
    return Ordering(order, sizes[:steps], ends[: steps + 1], neighbours[: ends[steps]], cells)


@kernel
def _eliminate_all(graph: _Graph, start: Longs, scope: Longs, out: Ordering) -> tuple[int, float]:
    """Return the number of steps taken, and their buckets' joint states."""
    state, vertices, count, cells = graph.state, graph.vertices, len(graph.vertices), 0.0
    for number in range(len(start) - 1):
        if not _tie_all(graph, scope, start[number], start[number + 1]):
            return 0, cells
    for variable in range(count):
        graph.winners[count + variable] = variable
        _update_cost(graph, variable)
    for place in range(count - 1, 0, -1):
        _play(graph, place)
    state.stale = 0
    for step in range(count):
        variable = graph.winners[1]
        own, end = vertices[variable], out.start[step]
        arc = own.first_arc
        while arc:
            if not vertices[graph.arcs[arc].target].is_gone:
                out.neighbours[end] = graph.arcs[arc].target
                end += 1
            arc = graph.arcs[arc].next
        bits = own.bits + own.near_bits
        if bits > state.widest or (own.fill > 0 and not _tie_all(graph, out.neighbours, out.start[step], end)):
            return step, cells
        out.order[step], out.bits[step], out.start[step + 1], own.is_gone = variable, bits, end, True
        cells += 2.0 ** min(bits, 900.0)
        _mark_stale(graph, variable)
        for place in range(out.start[step], end):
            other = vertices[out.neighbours[place]]
            other.near_bits -= own.bits
            other.near_weight -= own.weight
            other.fill -= own.weight * (other.near_weight + other.weight - own.near_weight)
            other.degree -= 1
            other.height = max(other.height, own.height + 1)
            _mark_stale(graph, out.neighbours[place])
        while state.stale:
            state.stale -= 1
            variable = graph.stale[state.stale]
            _update_cost(graph, variable)
            place = (count + variable) >> 1
            while place:
                _play(graph, place)
                place >>= 1
    return count, cells


@inner
def _update_cost(graph: _Graph, variable: int) -> None:
    state, own = graph.state, graph.vertices[variable]
    bits = math.floor((own.bits + own.near_bits) * 4096 + 0.5) / 4096  # Rounding must not break ties.
    cost = own.bias + state.per_fill * own.fill + state.per_bit * bits + state.per_level * own.height
    is_postponed = own.waits or (bits > state.patience and own.fill > 0)
    own.cost, own.is_stale = math.inf if own.is_gone else cost + _POSTPONED * is_postponed, False


@inner
def _play(graph: _Graph, place: int) -> None:
    a, b = graph.winners[2 * place], graph.winners[2 * place + 1]
    a, b = min(a, b), max(a, b)
    graph.winners[place] = b if graph.vertices[b].cost < graph.vertices[a].cost else a


@inner
def _mark_stale(graph: _Graph, variable: int) -> None:
    if not graph.vertices[variable].is_stale:
        graph.vertices[variable].is_stale = True
        graph.stale[graph.state.stale] = variable
        graph.state.stale += 1


@inner
def _find_edge(edges: Longs, a: int, b: int) -> tuple[int, int]:
    """Return an edge's key, and the place that holds it or is free for it."""
    low, high, mask = min(a, b), max(a, b), len(edges) - 1
    key, mixed = (low << 32) + high, (low * 0x61C88647) ^ (high * 0x7FEB352D)  # Odd multipliers that scatter bits.
    place = (mixed ^ (mixed >> 19)) & mask
    while edges[place] and edges[place] != key:
        place = (place + 1) & mask
    return key, place


@inner
def _tie_all(graph: _Graph, members: Longs, first: int, end: int) -> bool:
    """Tie these variables to each other. Return False if the room or the effort runs out."""
    state = graph.state
    for at in range(first, end):
        state.effort += at - first
        for before in range(first, at):
            key, place = _find_edge(graph.edges, members[at], members[before])
            if not graph.edges[place] and members[at] != members[before]:
                state.is_full = state.arcs + 2 > len(graph.arcs)
                if state.is_full:
                    return False
                graph.edges[place] = key
                _tie(graph, members[at], members[before])
        if state.effort > _MAX_EFFORT:
            return False
    return True


@inner
def _tie(graph: _Graph, a: int, b: int) -> None:
    state, vertices, arcs = graph.state, graph.vertices, graph.arcs
    if vertices[a].degree > vertices[b].degree:
        a, b = b, a
    arc, last, common = vertices[a].first_arc, 0, 0.0
    while arc:
        other: Any = np.int64(arcs[arc].target)
        state.effort += 1
        if vertices[other].is_gone and last:
            arcs[last].next = arcs[arc].next
        else:
            last = arc
            if not vertices[other].is_gone and graph.edges[_find_edge(graph.edges, other, b)[1]]:
                common += vertices[other].weight
                vertices[other].fill -= vertices[a].weight * vertices[b].weight
                _mark_stale(graph, other)
        arc = arcs[arc].next
    for _ in range(2):
        own, new = vertices[a], vertices[b]
        own.fill += new.weight * (own.near_weight - common)
        own.near_weight += new.weight
        own.near_bits += new.bits
        own.degree += 1
        arcs[state.arcs].target, arcs[state.arcs].next = b, own.first_arc
        own.first_arc = state.arcs
        state.arcs += 1
        _mark_stale(graph, a)
        a, b = b, a
