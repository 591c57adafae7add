"""Good assignments without a proof: Max-Product, Argmax-Product and local search."""

import numpy as np

from padd.plumbing.jit import allocating, inner
from spn.base.arrays import Longs
from spn.map.graph.domains import Domains
from spn.map.graph.passes import AT_STATES, MAX_PRODUCT, fill_values, flip_values, follow_tree
from spn.map.graph.structure import Graph, as_int, find_lowest
from spn.map.graph.wide import ZERO, less
from spn.map.search.budget import must_stop
from spn.map.search.ranking import Ranking, beats, offer, threshold
from spn.map.search.rule_arrays import RuleArrays, satisfies
from spn.map.search.workspace import Workspace
from spn.model.circuit import LEAF, PRODUCT

ANY_FLIPS = 1 << 62


@inner
def max_product(graph: Graph, domains: Domains, work: Workspace) -> int:
    """Leave the states of the best tree in the domains, and its variables in `work.scope`. Return their number."""
    root = len(graph.nodes) - 1
    fill_values(graph, 0, root, MAX_PRODUCT, domains.states, work.upper)
    return follow_tree(graph, root, work.upper, work.scope[:0], domains.states, work.scope)


@allocating
def argmax_product(graph: Graph, domains: Domains, work: Workspace) -> None:
    """As `max_product`, but each sum takes the child whose own answer is best for the whole sum. Quadratic."""
    size = len(graph.nodes)
    chosen, lowest = np.empty(size, np.int64), np.empty(size, np.int32)
    find_lowest(graph, lowest)
    for n in range(size):
        node, best = graph.nodes[n], ZERO
        chosen[n] = node.first
        for edge in range(node.first, node.end if node.kind < LEAF and node.kind != PRODUCT else 0):
            if must_stop(work.budget):
                break
            follow_tree(graph, as_int(graph.child[edge]), work.upper, chosen, domains.states, work.scope)
            value = fill_values(graph, as_int(lowest[n]), n, AT_STATES, domains.states, work.values)
            work.budget.spent += 4 * (n - lowest[n])
            if less(best, value):
                best, chosen[n] = value, edge
    follow_tree(graph, size - 1, work.upper, chosen, domains.states, work.scope)


@inner
def try_candidate(graph: Graph, domains: Domains, rules: RuleArrays | None, ranking: Ranking, work: Workspace) -> None:
    """Offer the candidate in the domains."""
    if rules is not None and not satisfies(rules, domains):
        return
    work.budget.spent += 2 * len(graph.child)
    value = fill_values(graph, 0, len(graph.nodes) - 1, AT_STATES, domains.states, work.values)
    if offer(ranking, value, domains.states):
        ranking.summary.has_improved = True


@inner
def climb(
    graph: Graph,
    scope: Longs,
    flips: int,
    domains: Domains,
    rules: RuleArrays | None,
    ranking: Ranking,
    work: Workspace,
) -> None:
    """Make the candidate's best single change while that gains, up to `flips` times. Offer it and its neighbours."""
    states, flipped, ranking.summary.has_improved = domains.states, work.flipped, False
    for flip in range(flips + 1):
        work.budget.spent += 12 * len(graph.child)
        best = fill_values(graph, 0, len(graph.nodes) - 1, AT_STATES, states, work.values)
        if rules is None or satisfies(rules, domains):
            offer(ranking, best, states)
        else:
            best = ZERO
        if flip == flips or must_stop(work.budget):
            return
        flip_values(graph, work.values, work.slopes, domains.slot_start, flipped)
        best_slot = -1
        for variable in scope:
            first, current = domains.slot_start[variable], states[variable]
            for slot in range(first, domains.slot_start[variable + 1]):
                gains = beats(flipped[slot], best)
                if slot - first == current or not (gains or less(threshold(ranking), flipped[slot])):
                    continue
                if rules is not None:
                    work.budget.spent += len(rules.terms) + len(rules.arcs)
                states[variable] = slot - first
                if rules is None or satisfies(rules, domains):
                    if len(ranking.heap) > 1:
                        offer(ranking, flipped[slot], states)
                    if gains:
                        best, best_slot = flipped[slot], slot
            states[variable] = current
            if must_stop(work.budget):
                break
        if best_slot < 0:
            return
        states[domains.owner[best_slot]] = best_slot - domains.slot_start[domains.owner[best_slot]]
