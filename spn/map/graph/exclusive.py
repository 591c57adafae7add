"""Rewriting sums whose children exclude each other as maxima, which have tighter bounds.

Two nodes are exclusive if one needs a state that the other rules out: at most one of them is then positive.
A sum becomes a maximum over its connected groups of non-exclusive children, and a group becomes
a sum of maxima over mutually exclusive ones. The graph's value does not change.
"""

from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import allocating, inlined, inner
from padd.plumbing.records import Records, record_type
from spn.base.arrays import Ints
from spn.map.graph.structure import MAX, NODE, Graph, as_int, span
from spn.map.graph.wide import HUGE, ONE, Wides
from spn.map.tuning import MAX_COMPARED_CHILDREN, MAX_COMPARED_WORDS, MAX_SUPPORT_WORDS, MAX_WORDS_PER_NODE
from spn.model.circuit import LEAF, PRODUCT, SUM

# By node and word, a bit for each state.
_SUPPORT = record_type(needs="i8", forbids="i8")

# By state: the last sum with a child that allows it. A variable's first state also counts that sum's children.
_CLAIM = record_type(owner="i4", counted_for="i4", children="i4")

_HEADS_CLIQUE, _HEADS_GROUP = 1, 2
_BY_CLIQUE, _BY_GROUP, _ALL = range(3)


class _Labels(NamedTuple):
    """By edge. Groups and cliques are named by their first edges."""

    group: Ints
    clique: Ints
    blocked_for: Ints  # The last edge that this clique was found not to exclude.
    heads: Ints  # Whether the edge is the first of a clique of several edges, and of a group of several cliques.


@allocating
def split_exclusive(graph: Graph, variables: int) -> Graph:
    """Return the graph with its exclusive sums rewritten."""
    size, edges, bit_of = len(graph.nodes), len(graph.child), np.empty(variables, np.int32)
    if not _has_zeros(graph) or _mark_decisions(graph, bit_of, np.empty(len(graph.table), _CLAIM)):
        return graph
    bits = _number_bits(graph, bit_of, 64 * min(MAX_WORDS_PER_NODE, MAX_SUPPORT_WORDS // (2 * size + 1)))
    if bits == 0:
        return graph
    words = (bits + 63) // 64
    supports, spare = np.empty((size, words), _SUPPORT), np.empty(5 * edges + size, np.int32)
    labels = _Labels(spare[:edges], spare[edges:], spare[2 * edges :], spare[3 * edges :])
    widest = _widest_sum(graph, max(MAX_COMPARED_WORDS, MAX_WORDS_PER_NODE * edges) // words)
    extra = _label(graph, widest, bit_of, supports, labels)
    if extra == 0:
        return graph
    new = Graph(
        np.empty(size + extra, NODE),
        np.empty(edges + extra, np.uint32),
        np.empty(edges + extra, np.complex128),
        graph.table,
        np.empty(size + extra if len(graph.cap) else 0, np.complex128),
        graph.scale,
    )
    _rewrite(graph, widest, labels, spare[5 * edges :], spare[4 * edges :], np.empty(edges, np.complex128), new)
    return new


@inner
def _has_zeros(graph: Graph) -> bool:
    zeros = 0
    for at in range(len(graph.table)):
        zeros += graph.table[at].real == 0
    return zeros > 0


@inner
def _mark_decisions(graph: Graph, claims_at: Ints, claims: Records) -> bool:
    """Mark as maxima the sums whose children have leaves for different states of one variable. Tell whether all are.

    That takes no bit sets, and so no limit on the number of states.
    """
    for node in graph.nodes:
        if node.kind >= LEAF:
            claims_at[node.variable] = node.first  # One of its tables serves to number its states.
            for at in span(node):
                claims[at].owner = claims[at].counted_for = -1
    are_all = True
    for n in range(len(graph.nodes)):
        node, edge = graph.nodes[n], as_int(graph.nodes[n].first)
        if node.kind == SUM:
            while edge < node.end and _claim_states(graph, n, edge, claims_at, claims):
                edge += 1
            node.kind = MAX if edge == node.end else SUM
            are_all &= edge == node.end
    return are_all


@inlined
def _claim_states(graph: Graph, n: int, edge: int, claims_at: Ints, claims: Records) -> bool:
    """Tell whether some variable has a leaf in each child up to this one, with no state positive in two of them."""
    child, is_apart = graph.nodes[graph.child[edge]], False
    for step in range(child.first, child.end if child.kind == PRODUCT else 0):
        leaf = graph.nodes[graph.child[step]]
        if leaf.kind >= LEAF:
            tally, is_free = claims[claims_at[leaf.variable]], True
            for at in span(leaf):
                claim = claims[claims_at[leaf.variable] + at - leaf.first]
                if graph.table[at].real > 0:
                    is_free, claim.owner = is_free and claim.owner != n, n
            tally.children, tally.counted_for = tally.children * (tally.counted_for == n) + is_free, n
            is_apart |= tally.children == edge + 1 - graph.nodes[n].first
    return is_apart


@inner
def _number_bits(graph: Graph, bit_of: Ints, limit: int) -> int:
    """Give bits to the variables that some leaf restricts: one for two states, else one for each."""
    for node in graph.nodes:
        if node.kind >= LEAF:
            bit_of[node.variable] = -1
    bits = 0
    for node in graph.nodes:
        if node.kind >= LEAF and bit_of[node.variable] < 0:
            states, positive = node.end - node.first, 0
            for at in span(node):
                positive += graph.table[at].real > 0
            needed = states if states > 2 else 1
            if positive == 1 and bits + needed <= limit:
                bit_of[node.variable] = bits
                bits += needed
    return bits


@inner
def _widest_sum(graph: Graph, budget: int) -> int:
    """Return the most children that a sum may have for its pairs of them to be compared."""
    widest = MAX_COMPARED_CHILDREN
    while True:
        pairs = 0
        for node in graph.nodes:
            children = node.end - node.first
            pairs += children * children if node.kind == SUM and children <= widest else 0
        if pairs <= budget:
            return widest
        widest //= 2


@inner
def _label(graph: Graph, widest: int, bit_of: Ints, supports: Records, labels: _Labels) -> int:
    """Mark the sums that are plain maxima, label the edges of the rest, and count the nodes to add."""
    extra = 0
    for n in range(len(graph.nodes)):
        node = graph.nodes[n]
        for word in range(supports.shape[1]):
            supports[n, word].needs = supports[n, word].forbids = -1 if node.kind < PRODUCT else 0
        if node.kind >= LEAF:
            _mark_leaf(graph, n, as_int(bit_of[node.variable]), supports)
            continue
        for edge in span(node):
            below = graph.child[edge]
            for word in range(supports.shape[1]):
                if node.kind == PRODUCT:
                    supports[n, word].needs |= supports[below, word].needs
                    supports[n, word].forbids |= supports[below, word].forbids
                else:
                    supports[n, word].needs &= supports[below, word].needs
                    supports[n, word].forbids &= supports[below, word].forbids
        if node.kind == SUM and node.end - node.first <= widest:
            extra += _label_sum(graph, n, supports, labels)
    return extra


@inlined
def _mark_leaf(graph: Graph, n: int, bit: int, supports: Records) -> None:
    if bit < 0:
        return
    node, positive = graph.nodes[n], 0
    for at in span(node):
        positive += graph.table[at].real > 0
    for at in range(node.first + (node.end - node.first == 2), node.end):
        support, mask = supports[n, bit >> 6], as_int(1) << (bit & 63)
        if graph.table[at].real == 0:
            support.forbids |= mask
        elif positive == 1:
            support.needs |= mask
        bit += 1


@inlined
def _are_exclusive(supports: Records, a: int, b: int) -> bool:
    clash = 0
    for word in range(supports.shape[1]):
        clash |= (
            supports[a, word].needs & supports[b, word].forbids | supports[a, word].forbids & supports[b, word].needs
        )
    return clash != 0


@inlined
def _label_sum(graph: Graph, n: int, supports: Records, labels: _Labels) -> int:
    """Find each edge's group, and its clique greedily, in order. Return how many nodes the sum needs beside itself."""
    node, group, clique, blocked = graph.nodes[n], labels.group, labels.clique, labels.blocked_for
    for edge in span(node):
        group[edge], clique[edge], blocked[edge] = edge, edge, -1
        for other in range(node.first, edge):
            low, high = min(group[edge], group[other]), max(group[edge], group[other])
            if low != high and not _are_exclusive(supports, graph.child[edge], graph.child[other]):
                for member in range(high, edge + 1):
                    group[member] = low if group[member] == high else group[member]
    for edge in span(node):
        for other in range(group[edge], edge):
            if not _are_exclusive(supports, graph.child[edge], graph.child[other]):
                blocked[clique[other]] = edge
        for other in range(group[edge], edge):
            if clique[other] == other and blocked[other] != edge and group[other] == group[edge]:
                clique[edge] = other
                break
    # Every clique of several edges and every group of several cliques takes a node; the sum is one of them.
    needed, groups = 0, 0
    for edge in span(node):
        labels.heads[edge] = 0
        groups += group[edge] == edge
        head, flag = (clique[edge], _HEADS_CLIQUE) if clique[edge] != edge else (group[edge], _HEADS_GROUP)
        if head != edge and not labels.heads[head] & flag:
            labels.heads[head] |= flag
            needed += 1
    if needed == 0:
        node.kind = MAX
    return max(needed + (groups > 1) - 1, 0)


@inner
def _rewrite(graph: Graph, widest: int, labels: _Labels, place: Ints, target: Ints, weight: Wides, new: Graph) -> None:
    """Copy the graph, merging each sum's edges by clique, then by group, then all.

    `place` gets each node's new number. By edge, `target` is the new node that it stands for so far, or -1 once
    it has merged, and `weight` goes with that.
    """
    count = edges = 0
    for n in range(len(graph.nodes)):
        node = graph.nodes[n]
        if node.kind >= LEAF:
            new.nodes[count] = node
            count += 1
        else:
            for edge in span(node):
                target[edge], weight[edge] = place[graph.child[edge]], graph.weight[edge]
            is_labelled = node.kind == SUM and node.end - node.first <= widest
            for stage in range(_BY_CLIQUE if is_labelled else _ALL, _ALL + 1):
                kind = node.kind if not is_labelled else SUM if stage == _BY_GROUP else MAX
                label = labels.clique if stage == _BY_CLIQUE else labels.group
                for head in span(node):
                    if target[head] < 0:
                        continue
                    end = edges + 1
                    for edge in range(head + 1, node.end):
                        if target[edge] >= 0 and (stage == _ALL or label[edge] == head):
                            new.child[end], new.weight[end], target[edge] = target[edge], weight[edge], -1
                            end += 1
                    if end > edges + 1:
                        new.child[edges], new.weight[edges] = target[head], weight[head]
                        _append_node(new, count, kind, edges, end)
                        target[head], weight[head], edges = count, ONE, end
                        count += 1
        place[n] = count - 1
        if len(graph.cap):
            new.cap[count - 1] = graph.cap[n]


@inlined
def _append_node(new: Graph, count: int, kind: int, first: int, end: int) -> None:
    node = new.nodes[count]
    node.kind, node.variable, node.first, node.end = kind, -1, first, end
    if len(new.cap):
        new.cap[count] = HUGE
