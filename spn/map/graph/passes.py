"""The linear passes over a conditioned graph: values going up, a best tree and derivatives going down."""

import numpy as np

from padd.plumbing.jit import inlined, inner
from spn.base.arrays import Longs
from spn.map.graph.structure import MAX, Graph, as_int, span
from spn.map.graph.wide import ONE, ZERO, Wide, Wides, divided, from_parts, larger, less, plus, smaller, times
from spn.model.circuit import LEAF, PRODUCT

# What an upward pass computes.
AT_STATES = 0  # The value at an assignment.
MARGINAL = 1  # The sum over all assignments.
UPPER = 2  # A bound on the largest value: each leaf takes its own best state.
MAX_PRODUCT = 3  # The value of the best tree: each sum also takes its best child.


@inlined
def combine_children(graph: Graph, n: int, takes_best: bool, values: Wides) -> Wide:
    """Return a product's value, or a sum's: the weighted total or, if it `takes_best`, the weighted maximum."""
    node = graph.nodes[n]
    if node.kind == PRODUCT:
        value = ONE
        for edge in span(node):
            value = times(value, values[graph.child[edge]])
        return value
    value = times(graph.weight[node.first], values[graph.child[node.first]])
    steps, alike = graph.weight[node.first].imag + values[graph.child[node.first]].imag, 0.0
    for edge in range(np.uint32(node.first + 1), np.uint32(node.end)):
        weight, below = graph.weight[edge], values[graph.child[edge]]
        if weight.imag + below.imag == steps and not takes_best:  # Nearly all terms, which then add as plain numbers.
            alike += weight.real * below.real
        else:
            value = larger(value, times(weight, below)) if takes_best else plus(value, times(weight, below))
    return plus(value, from_parts(alike, steps)) if alike > 0 else value


@inner
def fill_values(graph: Graph, first: int, root: int, rule: int, states: Longs, values: Wides) -> Wide:
    """Fill `values` from `first` to `root`, and return the last, times the graph's scale."""
    is_capped = rule == UPPER and len(graph.cap) > 0
    for n in range(np.uint32(first), np.uint32(root + 1)):
        node = graph.nodes[n]
        if node.kind < LEAF:
            takes_best = rule == MAX_PRODUCT or (rule == UPPER and node.kind == MAX)
            value = combine_children(graph, as_int(n), takes_best, values)
        elif rule == AT_STATES:
            value = graph.table[np.uint32(node.first + states[np.uint32(node.variable)])]
        else:
            value = graph.table[node.first]
            for at in range(np.uint32(node.first + 1), np.uint32(node.end)):
                value = plus(value, graph.table[at]) if rule == MARGINAL else larger(value, graph.table[at])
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
def follow_tree(graph: Graph, root: int, values: Wides, chosen: Longs, states: Longs, scope: Longs) -> int:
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


@inner
def list_scope(graph: Graph, scope: Longs) -> int:
    """List a graph's variables in `scope`, and return how many there are. Any one tree meets them all."""
    count, done, scope[0] = 1, 0, len(graph.nodes) - 1
    while done < count:  # The entries from `done` on are still nodes.
        node = graph.nodes[scope[done]]
        scope[done] = node.variable if node.kind >= LEAF else graph.child[node.first]
        done += node.kind >= LEAF
        for edge in range(node.first + 1, node.end if node.kind == PRODUCT else 0):
            scope[count] = graph.child[edge]
            count += 1
    return count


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
