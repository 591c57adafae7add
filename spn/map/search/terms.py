"""A graph as a sum of terms, each relaxed with multipliers of its own.

The components of a mixture break a rule in opposite ways, so that no one multiplier suits them all.
"""

import math
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Floats
from spn.map import tuning
from spn.map.graph.condition import condition, folding_for
from spn.map.graph.domains import Domains
from spn.map.graph.exclusive import split_exclusive
from spn.map.graph.structure import MAX, Graph, as_int
from spn.map.graph.wide import ZERO
from spn.map.search.covers import Working
from spn.map.search.relaxation import relax
from spn.map.search.subproblems import condition_whole
from spn.map.search.workspace import State, Workspace
from spn.model.circuit import LEAF, PRODUCT


class Term(NamedTuple):
    log_bound: float  # Within the domains that it was last relaxed in, and so within all narrower ones.
    multipliers: Floats
    graph: Graph
    may_split: bool = True


def log_total(terms: list[Term]) -> float:
    return float(np.logaddexp.reduce([term.log_bound for term in terms], initial=-math.inf))


def best_first(terms: list[Term]) -> list[Term]:
    return sorted((term for term in terms if term.log_bound > -math.inf), key=lambda term: -term.log_bound)


def split(term: Term, is_alone: bool, state: State) -> Working[tuple[list[Term], bool]]:
    """Return a term for each child of a term's widest sum or, if that does not pay, the term itself.

    Also tell whether they can be searched apart: the term `is_alone`, and they exclude each other.
    """
    domains, _, _, work = state
    graph, first, end, is_exclusive = _sum_to_split(term.graph, domains, work)
    work = work._replace(folding=folding_for(graph))  # Rewriting its exclusive sums has added nodes.
    are_apart, children, edges = is_exclusive and is_alone, [], 0
    for edge in range(first, end):
        yield 0.0
        weight = graph.weight.copy()
        weight[first:end], weight[edge] = ZERO, graph.weight[edge]
        child = condition_whole(graph._replace(weight=weight), domains, work)
        relaxed = relax(child, term.multipliers, tuning.FIRST_SHARPNESSES, state)
        children.append(Term(relaxed.log_bound, relaxed.multipliers, child))
        gain, edges = term.log_bound - log_total(children[-1:] if are_apart else children), edges + len(child.child)
        if gain < tuning.LEAST_SPLIT_GAIN and edges > tuning.FREE_SPLIT_GROWTH * len(graph.child):
            children = []
            break
    return (children, are_apart) if children else ([term._replace(may_split=False)], False)


@kernel
def _sum_to_split(graph: Graph, domains: Domains, work: Workspace) -> tuple[Graph, int, int, bool]:
    """Find the sum with the most variables, among those that every tree passes: the root, or one of its factors.

    Return the graph as conditioned, the range of that sum's edges, and whether its children exclude each other.
    """
    graph = condition(graph, 0, len(graph.nodes) - 1, domains, work.folding)
    if len(graph.nodes) < 2:
        return graph, 0, 0, False
    graph = split_exclusive(graph, len(domains.states))
    width = np.empty(len(graph.nodes), np.int64)
    for n in range(len(graph.nodes)):
        node = graph.nodes[n]
        width[n] = node.kind >= LEAF
        for edge in range(node.first, node.end if node.kind < LEAF else 0):
            width[n] = width[graph.child[edge]] + width[n] * (node.kind == PRODUCT)
    root, widest = graph.nodes[-1], len(graph.nodes) - 1
    for edge in range(root.first, root.end if root.kind == PRODUCT else 0):
        if edge == root.first or width[graph.child[edge]] > width[widest]:
            widest = as_int(graph.child[edge])
    node = graph.nodes[widest]
    return graph, node.first, node.end if node.kind < PRODUCT else node.first, node.kind == MAX
