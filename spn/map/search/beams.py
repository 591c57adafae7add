"""Beam search along vtrees, with a bound on all that the beam leaves out.

Each round is wider than the last. It narrows each part's covers, by a pass up and a pass down, and then lists the
part's best assignments. Any other assignment is worth at most the sum, over the parts, of the best that each left out.
So a mixture is proven once its parts are listed a little below their own optima, as in Fagin's threshold algorithm.
"""

import math

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Floats, Longs
from spn.map import tuning
from spn.map.graph.domains import Domains
from spn.map.graph.structure import Graph
from spn.map.graph.wide import Wide, divided, from_log, log_of, times
from spn.map.search.covers import Vectors, Working, best_pairs, cover, multiplied, rescaled, transformed
from spn.map.search.heuristics import try_candidate
from spn.map.search.ranking import TOLERANCE, Ranking, bound_rest, threshold
from spn.map.search.rule_arrays import RuleArrays
from spn.map.search.vtrees import Fork, Part, Tip, split_into_parts
from spn.map.search.workspace import State, Workspace

_Covers = dict[int, Vectors]  # By node of the vtree.


def search_by_beams(graph: Graph, above: Graph, state: State) -> Working[None]:
    """Rank assignments and lower the bound on the others, until the beams would be too wide.

    The beams run on `above`, which is at least the graph wherever the rules hold.
    """
    domains, rules, ranking, work = state
    domains = domains._replace(states=domains.states.copy())  # Other methods fix variables between the steps.
    yield 20.0 * len(graph.child)
    parts, mass = split_into_parts(above)
    outsides: list[_Covers] = [{} for _ in parts]
    log_shares, width = np.full(len(parts), -math.inf), 1
    while parts and width <= tuning.MAX_COVER_WIDTH:
        log_bests, log_rests = np.empty(len(parts)), np.empty(len(parts))
        for at, part in enumerate(parts):
            log_least = _log_needed(ranking, mass) + log_shares[at]
            insides = yield from _cover_insides(part, outsides[at], log_least, width)
            yield from _cover_outsides(part, insides, outsides[at], log_least, width)
            beam = width * tuning.BEAM_PER_COVER
            candidates, log_bests[at], log_rests[at] = yield from _list_best(part, outsides[at], log_least, beam)
            variables = [node.variable for node in part.nodes if isinstance(node, Tip)]
            for candidate in candidates:
                yield 0.0
                domains.states[variables] = candidate
                _offer(graph, domains, rules, ranking, work)
        bound_rest(ranking, _part_of(mass, np.logaddexp.reduce(log_rests)))
        if width == 1:
            # To rank, an assignment must beat some part's share of the threshold. Any fixed shares will do.
            log_shares = log_bests - np.logaddexp.reduce(log_bests)
        width *= tuning.COVER_GROWTH


def _cover_insides(part: Part, outsides: _Covers, log_least: float, width: int) -> Working[_Covers]:
    insides: _Covers = {}
    for at, node in reversed(list(enumerate(part.nodes))):
        first, second, matrix = _inputs(node, insides)
        size = (second.rows if matrix is None else matrix).shape[1]
        outside = outsides.get(at) or rescaled(np.ones((1, size)))  # The first round drops nothing.
        pairs, _ = yield from best_pairs(first, second, _before(outside, matrix), log_least)
        insides[at] = yield from cover(transformed(multiplied(first, second, pairs), matrix), outside, width)
    return insides


def _cover_outsides(part: Part, insides: _Covers, outsides: _Covers, log_least: float, width: int) -> Working[None]:
    """Replace the outside covers. That of a tip only rules out its states, so it stays once it is wide beside them."""
    outsides[0] = rescaled(part.weights[np.newaxis])
    for at, node in enumerate(part.nodes):
        if isinstance(node, Fork):
            above = _before(outsides[at], node.matrix)
            for own, other in (node.left, node.right), (node.right, node.left):
                child = part.nodes[own]
                if isinstance(child, Fork) or width <= tuning.COVER_GROWTH * len(child.states):
                    pairs, _ = yield from best_pairs(above, insides[other], insides[own], log_least)
                    outsides[own] = yield from cover(multiplied(above, insides[other], pairs), insides[own], width)


def _list_best(part: Part, outsides: _Covers, log_least: float, beam: int) -> Working[tuple[Longs, float, float]]:
    """Return the best assignments found, with a column for each tip; the first's value; and a bound on all others."""
    insides: _Covers = {}
    kept, log_rest = {}, log_least
    for at, node in reversed(list(enumerate(part.nodes))):
        first, second, matrix = _inputs(node, insides)
        pairs, scores = yield from best_pairs(first, second, _before(outsides[at], matrix), log_least, beam + 1)
        kept[at], log_rest = pairs[:beam], scores[beam:].max(initial=log_rest)
        insides[at] = transformed(multiplied(first, second, kept[at]), matrix)
    chosen, columns = {0: np.arange(len(kept[0]))}, []
    for at, node in enumerate(part.nodes):
        pairs = kept[at][chosen.pop(at)]
        if isinstance(node, Tip):
            columns.append(node.states[pairs])
        else:
            chosen[node.left], chosen[node.right] = np.divmod(pairs, max(len(kept[node.right]), 1))
    return np.column_stack(columns), scores.max(initial=log_least), log_rest


def _inputs(node: Fork | Tip, insides: _Covers) -> tuple[Vectors, Vectors, Floats | None]:
    """Return the two lists of vectors whose pairs a node multiplies, and its matrix."""
    if isinstance(node, Tip):
        return rescaled(node.vectors), Vectors(np.ones((1, node.vectors.shape[1])), 0), None
    return insides[node.left], insides[node.right], node.matrix


def _before(outside: Vectors, matrix: Floats | None) -> Vectors:
    return transformed(outside, None if matrix is None else matrix.T)


@kernel
def _log_needed(ranking: Ranking, mass: Wide) -> float:
    """Return the share of the mass that an answer must beat. Half the tolerance lets ties go, with room to round."""
    return log_of(divided(threshold(ranking), mass)) + TOLERANCE / 2


@kernel
def _part_of(mass: Wide, log_share: float) -> Wide:
    return times(mass, from_log(log_share))


@kernel
def _offer(graph: Graph, domains: Domains, rules: RuleArrays | None, ranking: Ranking, work: Workspace) -> None:
    try_candidate(graph, domains, rules, ranking, work)
