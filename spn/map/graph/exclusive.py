"""Rewriting sums whose children exclude each other as maxima, which have tighter bounds.

Two nodes are exclusive if one needs a state that the other rules out: at most one of them is then positive.
A sum becomes a maximum over its connected groups of non-exclusive children, and a group becomes
a sum of maxima over mutually exclusive ones. The graph's value does not change.
"""

import numpy as np
from numpy.typing import NDArray

from padd.plumbing.jit import allocating, inlined, inner
from spn.base.arrays import Ints, Longs
from spn.map.graph.structure import MAX, NODE, Graph, span
from spn.map.graph.wide import HUGE, ONE
from spn.model.circuit import LEAF, PRODUCT, SUM

# Past these, some exclusions go unseen, which loosens the bound and nothing else.
_MAX_WORDS = 1 << 24
_MAX_PAIRS = 1 << 24  # Times words; or 64 for each edge.

Supports = NDArray[np.int64]  # [node, word, 0] has the states that a node needs, and [.., 1] those it rules out.


@allocating
def split_exclusive(graph: Graph, bit_of: Longs) -> Graph:
    """Return the graph with its exclusive sums rewritten. `bit_of` is scratch, by variable."""
    size, edges = len(graph.nodes), len(graph.child)
    bits = _number_bits(graph, bit_of, 64 * min(64, _MAX_WORDS // (2 * size + 1)))
    if bits == 0:
        return graph
    supports = np.empty((size, (bits + 63) // 64, 2), np.int64)
    labels = np.empty((3, edges), np.int32)
    widest = _widest_sum(graph, max(_MAX_PAIRS, 64 * edges) // supports.shape[1])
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
    _rewrite(graph, widest, labels, np.empty(size, np.int32), np.empty(edges, np.complex128), new)
    return new


@inner
def _number_bits(graph: Graph, bit_of: Longs, limit: int) -> int:
    """Give bits to the variables that some leaf restricts: one for two states, else one for each."""
    zeros = 0
    for at in range(len(graph.table)):
        zeros += graph.table[at].real == 0
    if zeros == 0:
        return 0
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
    widest = 4096
    while True:
        pairs = 0
        for node in graph.nodes:
            children = node.end - node.first
            pairs += children * children if node.kind == SUM and children <= widest else 0
        if pairs <= budget:
            return widest
        widest //= 2


@inner
def _label(graph: Graph, widest: int, bit_of: Longs, supports: Supports, labels: Ints) -> int:
    """Mark the sums that are plain maxima, label the edges of the rest, and count the nodes to add."""
    extra = 0
    for n in range(len(graph.nodes)):
        node = graph.nodes[n]
        for word in range(supports.shape[1]):
            supports[n, word, 0] = supports[n, word, 1] = -1 if node.kind < PRODUCT else 0
        if node.kind >= LEAF:
            _mark_leaf(graph, n, bit_of[node.variable], supports)
            continue
        for edge in span(node):
            below = graph.child[edge]
            for word in range(supports.shape[1]):
                if node.kind == PRODUCT:
                    supports[n, word, 0] |= supports[below, word, 0]
                    supports[n, word, 1] |= supports[below, word, 1]
                else:
                    supports[n, word, 0] &= supports[below, word, 0]
                    supports[n, word, 1] &= supports[below, word, 1]
        if node.kind == SUM and node.end - node.first <= widest:
            extra += _label_sum(graph, n, supports, labels)
    return extra


@inlined
def _mark_leaf(graph: Graph, n: int, bit: int, supports: Supports) -> None:
    if bit < 0:
        return
    node, positive = graph.nodes[n], 0
    for at in span(node):
        positive += graph.table[at].real > 0
    for at in range(node.first + (node.end - node.first == 2), node.end):
        if graph.table[at].real == 0 or positive == 1:
            supports[n, bit >> 6, int(graph.table[at].real == 0)] |= 1 << (bit & 63)
        bit += 1


@inlined
def _exclusive(supports: Supports, a: int, b: int) -> bool:
    clash = 0
    for word in range(supports.shape[1]):
        clash |= supports[a, word, 0] & supports[b, word, 1] | supports[a, word, 1] & supports[b, word, 0]
    return clash != 0


@inlined
def _label_sum(graph: Graph, n: int, supports: Supports, labels: Ints) -> int:
    """Name each edge's group and clique by their first edges. Cliques are found greedily, in order."""
    node, group, clique, blocked = graph.nodes[n], labels[0], labels[1], labels[2]
    for edge in span(node):
        group[edge], clique[edge], blocked[edge] = edge, edge, -1
        for other in range(node.first, edge):
            low, high = min(group[edge], group[other]), max(group[edge], group[other])
            if low != high and not _exclusive(supports, graph.child[edge], graph.child[other]):
                for member in range(high, edge + 1):
                    group[member] = low if group[member] == high else group[member]
    for edge in span(node):
        for other in range(group[edge], edge):
            if not _exclusive(supports, graph.child[edge], graph.child[other]):
                blocked[clique[other]] = edge
        for other in range(group[edge], edge):
            if clique[other] == other and blocked[other] != edge and group[other] == group[edge]:
                clique[edge] = other
                break
    # Every clique of several edges and every group of several cliques takes a node; the sum is one of them.
    needed, groups = 0, 0
    for edge in span(node):
        blocked[edge] = 0
        groups += group[edge] == edge
        head, flag = (clique[edge], 1) if clique[edge] != edge else (group[edge], 2)
        if head != edge and not blocked[head] & flag:
            blocked[head] |= flag
            needed += 1
    if needed == 0:
        node.kind = MAX
    return max(needed + (groups > 1) - 1, 0)


@inner
def _rewrite(graph: Graph, widest: int, labels: Ints, place: Ints, weight: NDArray[np.complex128], new: Graph) -> None:
    """Copy the graph, merging each sum's edges by clique, then by group, then all."""
    target = labels[2]  # By edge: the new node that it stands for so far, or -1 once it has merged.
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
            for stage in range(0 if is_labelled else 2, 3):
                kind = node.kind if not is_labelled else SUM if stage == 1 else MAX
                for head in span(node):
                    if target[head] < 0:
                        continue
                    end = edges + 1
                    for edge in range(head + 1, node.end):
                        if target[edge] >= 0 and (stage == 2 or labels[1 - stage, edge] == head):
                            new.child[end], new.weight[end], target[edge] = target[edge], weight[edge], -1
                            end += 1
                    if end > edges + 1:
                        new.child[edges], new.weight[edges] = target[head], weight[head]
                        _add(new, count, kind, edges, end)
                        target[head], weight[head], edges = count, ONE, end
                        count += 1
        place[n] = count - 1
        if len(graph.cap):
            new.cap[count - 1] = graph.cap[n]


@inlined
def _add(new: Graph, count: int, kind: int, first: int, end: int) -> None:
    node = new.nodes[count]
    node.kind, node.variable, node.first, node.end = kind, -1, first, end
    if len(new.cap):
        new.cap[count] = HUGE
