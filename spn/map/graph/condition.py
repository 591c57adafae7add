"""Conditioning: from a graph and its variables' domains to a smaller graph over the free variables alone.

Fixed and summed-out variables become constants, which fold into weights. Parts of value zero go, nested sums
and products are flattened, and a sum over one variable becomes a leaf. Every node that remains can be positive.
The search conditions again at each step, so its graph shrinks as variables are fixed.

Which leaves are fixed is as good as random, so the first pass lists what survives without branching on it.
"""

from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import allocating, inlined, inner
from padd.plumbing.records import Records, record_type
from padd.plumbing.references import by_reference
from spn.base.arrays import Longs
from spn.map.graph.domains import FREE, SCAN, Domains
from spn.map.graph.structure import NODE, Graph, Indices, as_int, span
from spn.map.graph.wide import HUGE, ONE, ZERO, Wide, Wides, from_log, plus, times
from spn.model.circuit import LEAF, PRODUCT, SUM
from spn.model.evidence import MAXIMIZE
from spn.model.leaves import TABLE

_CONSTANT = -1
_INLINE, _KEEP = 1, 2

_FOLDED = record_type(
    factor="c16",  # A node equals `factor` times the node `stand_in`, or is the constant `factor`.
    stand_in="i4",
    variable="i4",  # The only free variable below the node, or -1.
    fate="i4",  # 0 if nothing needs the node; _INLINE if it merges into its parent; else _KEEP.
    place="i4",  # Its number in the new graph; for an inlined sum of leaves, where its table is.
)


@by_reference
class Folding(NamedTuple):
    """Scratch. A node's surviving edges move to the front of its own range of edges."""

    nodes: Records
    survivors: Indices  # The nodes that stand in for themselves.
    end: Indices  # By node, where its surviving edges end.
    child: Indices
    weight: Wides


def folding_for(graph: Graph) -> Folding:
    nodes, edges = len(graph.nodes), len(graph.child)
    indices = np.empty(nodes, np.uint32), np.empty(nodes, np.uint32), np.empty(edges, np.uint32)
    return Folding(np.empty(nodes, _FOLDED), *indices, np.empty(edges, np.complex128))


@allocating
def condition(graph: Graph, first: int, root: int, domains: Domains, folding: Folding) -> Graph:
    """Condition the part below `root`, which reaches no node before `first`."""
    if root < 0:  # It is a constant already.
        return graph
    scale, count = _fold_constants(graph, first, root, domains, folding)
    survivors = folding.survivors[:count]
    nodes, edges, cells = _decide_fates(graph, folding.nodes[root].stand_in, survivors, domains.slot_start, folding)
    new = Graph(
        np.empty(nodes, NODE),
        np.empty(edges, np.uint32),
        np.empty(edges, np.complex128),
        np.empty(cells + 1, np.complex128),
        np.empty(nodes if len(graph.cap) else 0, np.complex128),
        scale,
    )
    edges = _emit(graph, survivors, domains, folding, new)
    return Graph(new.nodes, new.child[:edges], new.weight, new.table, new.cap, scale)


@inner
def _fold_constants(graph: Graph, first: int, root: int, domains: Domains, folding: Folding) -> tuple[Wide, int]:
    """Find each node's factor and stand-in. Return the root's factor, and how many nodes survive."""
    folded, count, one = folding.nodes, 0, len(graph.table) - 1
    for n in range(np.uint32(first), np.uint32(root + 1)):
        node = graph.nodes[n]
        stand_in, kept, variable, end = _CONSTANT, 0, -1, as_int(node.first)
        if node.kind >= LEAF:
            pick, variable = domains.picks[np.uint32(node.variable)], node.variable
            if pick == SCAN:
                factor, is_free = _scan_leaf(graph, n, domains), domains.cells[variable] == MAXIMIZE
            else:
                is_free = pick == FREE  # Then it reads the table's last entry, which is ONE.
                factor = graph.table[np.uint32(node.first + pick + is_free * (one - node.first - pick))]
            stand_in += is_free * (n + 1)
        elif node.kind == PRODUCT:
            factor = ONE
            for edge in span(node):
                below = folded[graph.child[edge]]
                factor, stand_in = times(factor, below.factor), max(stand_in, below.stand_in)
                folding.child[np.uint32(end + kept)] = np.uint32(below.stand_in)
                kept += below.stand_in != _CONSTANT
            end += kept
            stand_in = n if kept > 1 else stand_in
        else:
            factor = ZERO
            for edge in span(node):
                below = folded[graph.child[edge]]
                term = times(graph.weight[edge], below.factor)
                if term.real > 0:
                    factor = plus(factor, term) if kept or factor.real > 0 else term
                    kept += below.stand_in != stand_in
                    stand_in = below.stand_in
                    folding.child[np.uint32(end)], folding.weight[np.uint32(end)] = np.uint32(below.stand_in), term
                    end += 1
            if kept > 1:
                factor, stand_in, variable = ONE, n, folded[stand_in].variable
        stand_in = stand_in if factor.real > 0 else _CONSTANT
        entry = folded[n]
        entry.factor, entry.stand_in, entry.variable, entry.fate = factor, stand_in, variable, 0
        folding.end[n], folding.survivors[np.uint32(count)] = end, n
        count += stand_in == n
    return times(graph.scale, folded[root].factor), count


@inlined
def _scan_leaf(graph: Graph, n: int, domains: Domains) -> Wide:
    """Return a leaf's density or its mass. If it stays in the graph, return ONE, or ZERO if no state is left."""
    node = graph.nodes[n]
    if node.kind != TABLE:
        return from_log(domains.log_densities[node.first])
    shift, mass = domains.slot_start[node.variable] - node.first, ZERO
    for at in span(node):
        if domains.allowed[np.uint32(at + shift)]:
            mass = plus(mass, graph.table[at]) if mass.real > 0 else graph.table[at]
    return ONE if domains.cells[node.variable] == MAXIMIZE and mass.real > 0 else mass


@inner
def _decide_fates(
    graph: Graph, top: int, survivors: Indices, slot_start: Longs, folding: Folding
) -> tuple[int, int, int]:
    """Decide each node's fate, top down. Return the new graph's numbers of nodes, edges and table cells."""
    folded, nodes, edges, cells = folding.nodes, 0, 0, 0
    if top != _CONSTANT:
        folded[top].fate = _KEEP
    for n in survivors[::-1]:
        entry, node = folded[n], graph.nodes[n]
        if not entry.fate:
            continue
        nodes += entry.fate == _KEEP
        if node.kind >= LEAF:
            cells += node.end - node.first
        elif entry.variable >= 0:
            for edge in range(np.uint32(node.first), folding.end[n]):
                target = folding.child[edge]
                folded[target].fate = max(folded[target].fate, _INLINE * (graph.nodes[target].kind < LEAF))
            cells += slot_start[entry.variable + 1] - slot_start[entry.variable]
        else:
            edges += folding.end[n] - node.first
            for edge in range(np.uint32(node.first), folding.end[n]):
                target = folding.child[edge]
                is_merged = (max(graph.nodes[target].kind, SUM) == max(node.kind, SUM)) & (folded[target].fate == 0)
                is_capped = len(graph.cap) > 0 and graph.cap[target] != HUGE
                folded[target].fate = _KEEP - (is_merged and not is_capped)
    return nodes, edges, cells


@inner
def _emit(graph: Graph, survivors: Indices, domains: Domains, folding: Folding, new: Graph) -> int:
    """Write the new graph, and return its number of edges."""
    count = edges = cells = 0
    for n in survivors:
        entry, kind = folding.nodes[n], max(graph.nodes[n].kind, SUM)  # Maxima are found afresh.
        if entry.variable >= 0 and entry.fate:
            start, kind = cells, TABLE
            end = cells = _emit_table(graph, n, domains, folding, new, start)
            entry.place = start
        elif entry.fate == _KEEP:
            start = edges
            end = edges = _emit_edges(graph, n, folding, new, start)
        if entry.fate == _KEEP:
            node = new.nodes[np.uint32(count)]
            node.kind, node.variable, node.first, node.end = kind, entry.variable, start, end
            if len(graph.cap):
                new.cap[count] = graph.cap[n]
            entry.place = count
            count += 1
    new.table[cells] = ONE
    return edges


@inlined
def _emit_table(graph: Graph, n: int, domains: Domains, folding: Folding, new: Graph, start: int) -> int:
    node, variable = graph.nodes[n], np.uint32(folding.nodes[n].variable)
    slot = domains.slot_start[variable]
    size = domains.slot_start[variable + 1] - slot
    for state in range(size):
        is_copied = node.kind >= LEAF and domains.allowed[np.uint32(slot + state)]
        new.table[np.uint32(start + state)] = graph.table[np.uint32(node.first + state)] if is_copied else ZERO
    for edge in range(np.uint32(node.first), folding.end[n]):
        target = folding.child[edge]
        table, first = new.table, folding.nodes[target].place
        if graph.nodes[target].kind >= LEAF:
            table, first = graph.table, graph.nodes[target].first
        elif folding.nodes[target].fate == _KEEP:
            first = new.nodes[first].first
        for state in range(size):
            if domains.allowed[np.uint32(slot + state)]:
                at, term = (np.uint32(start + state), times(folding.weight[edge], table[np.uint32(first + state)]))
                new.table[at] = plus(new.table[at], term)
    return int(start + size)


@inlined
def _emit_edges(graph: Graph, n: int, folding: Folding, new: Graph, end: int) -> int:
    """Write the edges of a node and of the nodes that merge into it, which wait in a list linked by `place`."""
    is_sum, waiting, multiplier, source = graph.nodes[n].kind != PRODUCT, -1, ONE, as_int(n)
    while source >= 0:
        for edge in range(np.uint32(graph.nodes[source].first), folding.end[source]):
            target = folding.nodes[folding.child[edge]]
            weight = times(multiplier, folding.weight[edge]) if is_sum else ONE
            if target.fate == _INLINE:
                target.factor, target.place, waiting = weight, waiting, folding.child[edge]
            else:
                new.child[np.uint32(end)] = target.place
                if is_sum:
                    new.weight[np.uint32(end)] = weight
                end += 1
        source = waiting
        if source >= 0:
            multiplier, waiting = folding.nodes[source].factor, folding.nodes[source].place
    return end
