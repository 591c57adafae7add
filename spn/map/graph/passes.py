"""The linear passes over a conditioned graph: values going up, a best tree and derivatives going down."""

import numpy as np

from padd.plumbing.jit import inlined, inner
from spn.base.arrays import Longs
from spn.map.graph.structure import MAX, Graph, span
from spn.map.graph.wide import ONE, ZERO, Wide, Wides, divided, larger, less, plus, smaller, times
from spn.model.circuit import LEAF, PRODUCT

# What an upward pass computes.
AT_STATES = 0  # The value at an assignment.
MARGINAL = 1  # The sum over all assignments.
UPPER = 2  # A bound on the largest value: each leaf takes its own best state.
MAX_PRODUCT = 3  # The value of the best tree: each sum also takes its best child.


@inlined
def node_value(graph: Graph, n: int, rule: int, states: Longs, values: Wides) -> Wide:
    node = graph.nodes[n]
    if node.kind >= LEAF:
        if rule == AT_STATES:
            return complex(graph.table[np.uint32(node.first + states[np.uint32(node.variable)])])
        value: Wide = graph.table[node.first]
        for at in range(np.uint32(node.first + 1), np.uint32(node.end)):
            value = plus(value, graph.table[at]) if rule == MARGINAL else larger(value, graph.table[at])
    elif node.kind == PRODUCT:
        value = ONE
        for edge in span(node):
            value = times(value, values[graph.child[edge]])
    else:
        takes_best = rule == MAX_PRODUCT or (rule == UPPER and node.kind == MAX)
        value = times(graph.weight[node.first], values[graph.child[node.first]])
        for edge in range(np.uint32(node.first + 1), np.uint32(node.end)):
            term = times(graph.weight[edge], values[graph.child[edge]])
            value = larger(value, term) if takes_best else plus(value, term)
    return value


@inner
def upward(graph: Graph, first: int, root: int, rule: int, states: Longs, values: Wides) -> Wide:
    """Fill `values` from `first` to `root`, and return the last, times the graph's scale."""
    is_capped = rule == UPPER and len(graph.cap) > 0
    for n in range(np.uint32(first), np.uint32(root + 1)):
        value = node_value(graph, n, rule, states, values)
        values[n] = smaller(graph.cap[n], value) if is_capped else value
    return times(graph.scale, values[root]) if root >= 0 else graph.scale


@inlined
def best_edge(graph: Graph, n: int, values: Wides) -> int:
    best, best_term = graph.nodes[n].first, ZERO
    for edge in range(graph.nodes[n].first, graph.nodes[n].end):
        term = times(graph.weight[edge], values[graph.child[edge]])
        if less(best_term, term):
            best, best_term = edge, term
    return int(best)


@inner
def decode(graph: Graph, root: int, values: Wides, chosen: Longs, states: Longs, scope: Longs) -> int:
    """Follow a tree from `root`, giving each leaf its best state. Return how many variables it met.

    A sum takes its edge from `chosen` or, if that is empty, the best by `values`. The variables go
    into `scope` in depth-first order; its far end is the stack, since no node is without a variable.
    """
    count, top = 0, len(scope) - 1
    scope[top] = root
    while top < len(scope):
        n = scope[top]
        node = graph.nodes[n]
        top += 1
        if node.kind >= LEAF:
            best = node.first
            for at in range(node.first + 1, node.end):
                best = at if less(graph.table[best], graph.table[at]) else best
            states[node.variable], scope[count] = best - node.first, node.variable
            count += 1
        elif node.kind == PRODUCT:
            for edge in range(node.end - 1, node.first - 1, -1):
                top -= 1
                scope[top] = graph.child[edge]
        else:
            top -= 1
            scope[top] = graph.child[chosen[n] if len(chosen) else best_edge(graph, n, values)]
    return count


@inlined
def list_scope(graph: Graph, values: Wides, states: Longs, scope: Longs) -> int:
    """Decode the whole graph's best tree by `values`. Whatever they hold, that lists its variables."""
    return decode(graph, len(graph.nodes) - 1, values, scope[:0], states, scope)


@inner
def flip_values(graph: Graph, values: Wides, slopes: Wides, slot_start: Longs, flipped: Wides) -> None:
    """From the `values` at an assignment, find by slot the graph's value if that one variable changed."""
    for n in range(len(graph.nodes)):
        node = graph.nodes[n]
        slopes[n] = graph.scale if n == len(graph.nodes) - 1 else ZERO
        if node.kind >= LEAF:
            for slot in range(slot_start[node.variable], slot_start[node.variable + 1]):
                flipped[slot] = ZERO
    for n in range(len(graph.nodes) - 1, -1, -1):
        node, slope = graph.nodes[n], slopes[n]
        if slope.real == 0:
            continue
        if node.kind >= LEAF:
            for at in span(node):
                slot = slot_start[node.variable] + at - node.first
                flipped[slot] = plus(flipped[slot], times(slope, graph.table[at]))
            continue
        zeros = 0
        if node.kind == PRODUCT:
            for edge in span(node):
                value = values[graph.child[edge]]
                zeros += value.real == 0
                slope = times(slope, value) if value.real > 0 else slope
        for edge in span(node):
            below = graph.child[edge]
            if node.kind != PRODUCT:
                slopes[below] = plus(slopes[below], times(slope, graph.weight[edge]))
            elif zeros == 0:
                slopes[below] = plus(slopes[below], divided(slope, values[below]))
            elif zeros == 1 and values[below].real == 0:
                slopes[below] = plus(slopes[below], slope)
