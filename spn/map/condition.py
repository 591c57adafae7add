"""Conditioning: from a graph and its variables' domains to a smaller graph over the free variables alone.

Fixed and summed-out variables become constants, which fold into weights. Parts of value zero go, nested sums
and products are flattened, and a sum over one variable becomes a leaf. Every node that remains can be positive.
The search conditions again at each step, so its graph shrinks as variables are fixed.
"""

import numpy as np

from padd.jit import allocating, inlined, inner
from spn.circuit import LEAF, PRODUCT, SUM
from spn.leaves import log_density
from spn.map.domains import Domains
from spn.map.graph import NODE, Graph, Records
from spn.map.task import MAXIMIZE
from spn.map.wide import HUGE, ONE, ZERO, Wide, exp, plus, times
from spn.network import TABLE

_CONSTANT = -1
_INLINE, _KEEP = 1, 2

FOLDED = np.dtype(
    [
        ("factor", "c16"),  # A node equals `factor` times the node `stand_in`, or is the constant `factor`.
        ("stand_in", "i4"),
        ("variable", "i4"),  # The only free variable below the node, or -1.
        ("fate", "i4"),  # 0 if nothing needs the node; _INLINE if it merges into its parent; else _KEEP.
        ("place", "i4"),  # Its number in the new graph; for an inlined sum of leaves, where its table is.
    ]
)


@allocating
def condition(graph: Graph, first: int, root: int, domains: Domains, folded: Records) -> Graph:
    """Condition the part below `root`, which reaches no node before `first`. `folded` is scratch, by node."""
    scale = fold(graph, first, root, domains, folded)
    top = folded[root].stand_in
    nodes, edges, cells = _plan(graph, first, top, domains, folded)
    new = Graph(
        np.empty(nodes, NODE),
        np.empty(edges, np.int32),
        np.empty(edges, np.complex128),
        np.empty(cells, np.complex128),
        np.empty(nodes if len(graph.cap) else 0, np.complex128),
        scale,
    )
    edges = _emit(graph, first, top, domains, folded, new)
    return Graph(new.nodes, new.child[:edges], new.weight, new.table, new.cap, scale)


@inner
def fold(graph: Graph, first: int, root: int, domains: Domains, folded: Records) -> Wide:
    """Find each node's factor and stand-in. With no variable free, the result is the value of `root`."""
    child, weight = graph.child, graph.weight
    for n in range(first, root + 1):
        node = graph.nodes[n]
        stand_in, kept, variable = _CONSTANT, 0, -1
        if node.kind >= LEAF:
            factor = _leaf_factor(graph, n, domains)
            if domains.cells[node.variable] == MAXIMIZE:
                stand_in, variable = n, node.variable
        elif node.kind == PRODUCT:
            factor = ONE
            for edge in range(node.first, node.end):
                below = folded[child[edge]]
                factor = times(factor, below.factor)
                kept += below.stand_in != _CONSTANT
                stand_in = max(stand_in, below.stand_in)
            if kept > 1:
                stand_in = n
        else:
            factor = ZERO
            for edge in range(node.first, node.end):
                below = folded[child[edge]]
                term = times(weight[edge], below.factor)
                if term.real > 0:
                    factor = plus(factor, term) if factor.real > 0 else term
                    kept += below.stand_in != stand_in
                    stand_in = below.stand_in
            if kept > 1:
                factor, stand_in, variable = ONE, n, folded[stand_in].variable
        entry = folded[n]
        entry.factor, entry.variable, entry.fate = factor, variable, 0
        entry.stand_in = stand_in if factor.real > 0 else _CONSTANT
    return times(graph.scale, folded[root].factor)


@inlined
def _leaf_factor(graph: Graph, n: int, domains: Domains) -> Wide:
    node = graph.nodes[n]
    cell = domains.cells[node.variable]
    if node.kind != TABLE:
        return exp(log_density(node.kind, domains.numbers, node.first, node.end, cell))
    if cell < MAXIMIZE:
        return complex(graph.table[node.first + int(cell)])
    shift = domains.slot_start[node.variable] - node.first
    mass = ZERO
    for at in range(node.first, node.end):
        if domains.allowed[at + shift] and graph.table[at].real > 0:
            if cell == MAXIMIZE:
                return ONE
            mass = plus(mass, graph.table[at])
    return mass


@inlined
def _counts(graph: Graph, is_product: bool, edge: int, folded: Records) -> bool:
    """Tell whether an edge is part of the new graph."""
    return bool(
        folded[graph.child[edge]].stand_in != _CONSTANT and (is_product or graph.weight[edge].real > 0)
    )


@inner
def _plan(graph: Graph, first: int, top: int, domains: Domains, folded: Records) -> tuple[int, int, int]:
    """Decide each node's fate, top down. Return the new graph's numbers of nodes, edges and table cells."""
    nodes = edges = cells = 0
    if top != _CONSTANT:
        folded[top].fate = _KEEP
    for n in range(top, first - 1, -1):
        entry, node = folded[n], graph.nodes[n]
        if not entry.fate:
            continue
        nodes += entry.fate == _KEEP
        if entry.variable >= 0:
            cells += domains.slot_start[entry.variable + 1] - domains.slot_start[entry.variable]
        if node.kind >= LEAF:
            continue
        is_product = node.kind == PRODUCT
        for edge in range(node.first, node.end):
            if not _counts(graph, is_product, edge, folded):
                continue
            target = folded[graph.child[edge]].stand_in
            below, kind = folded[target], graph.nodes[target].kind
            if entry.variable >= 0:
                below.fate = max(below.fate, _INLINE if kind < LEAF else 0)
                continue
            edges += 1
            alike = kind == PRODUCT if is_product else kind <= SUM
            capped = len(graph.cap) > 0 and graph.cap[target] != HUGE
            below.fate = _INLINE if alike and not below.fate and not capped else _KEEP
    return nodes, edges, cells


@inner
def _emit(graph: Graph, first: int, top: int, domains: Domains, folded: Records, new: Graph) -> int:
    """Write the new graph, and return its number of edges."""
    count = edges = cells = 0
    for n in range(first, top + 1):
        entry, kind = folded[n], graph.nodes[n].kind
        if entry.variable >= 0 and entry.fate:
            start, kind = cells, TABLE
            end = cells = _emit_table(graph, n, domains, folded, new, start)
            entry.place = start
        elif entry.fate == _KEEP:
            start, kind = edges, max(kind, SUM)
            end = edges = _emit_edges(graph, n, folded, new, start)
        if entry.fate == _KEEP:
            node = new.nodes[count]
            node.kind, node.variable, node.first, node.end = kind, entry.variable, start, end
            if len(graph.cap):
                new.cap[count] = graph.cap[n]
            entry.place = count
            count += 1
    return edges


@inlined
def _emit_table(graph: Graph, n: int, domains: Domains, folded: Records, new: Graph, start: int) -> int:
    node, slot = graph.nodes[n], domains.slot_start[folded[n].variable]
    size = domains.slot_start[folded[n].variable + 1] - slot
    for state in range(size):
        is_copied = node.kind >= LEAF and domains.allowed[slot + state]
        new.table[start + state] = graph.table[node.first + state] if is_copied else ZERO
    if node.kind >= LEAF:
        return int(start + size)
    for edge in range(node.first, node.end):
        if _counts(graph, node.kind == PRODUCT, edge, folded):
            below = folded[graph.child[edge]]
            weight, target = times(graph.weight[edge], below.factor), below.stand_in
            table, first = new.table, folded[target].place
            if graph.nodes[target].kind >= LEAF:
                table, first = graph.table, graph.nodes[target].first
            elif folded[target].fate == _KEEP:
                first = new.nodes[first].first
            for state in range(size):
                if domains.allowed[slot + state] and table[first + state].real > 0:
                    new.table[start + state] = plus(
                        new.table[start + state], times(weight, table[first + state])
                    )
    return int(start + size)


@inlined
def _emit_edges(graph: Graph, n: int, folded: Records, new: Graph, end: int) -> int:
    """Write the edges of a node and of the nodes that merge into it, which wait in a list linked by `place`."""
    is_product = graph.nodes[n].kind == PRODUCT
    waiting, multiplier = -1, ONE
    while True:
        for edge in range(graph.nodes[n].first, graph.nodes[n].end):
            if not _counts(graph, is_product, edge, folded):
                continue
            below = folded[graph.child[edge]]
            target = folded[below.stand_in]
            weight = ONE if is_product else times(multiplier, times(graph.weight[edge], below.factor))
            if target.fate == _INLINE:
                target.factor, target.place, waiting = weight, waiting, below.stand_in
            else:
                new.child[end] = target.place
                if not is_product:
                    new.weight[end] = weight
                end += 1
        if waiting < 0:
            return end
        n, multiplier, waiting = waiting, folded[waiting].factor, folded[waiting].place
