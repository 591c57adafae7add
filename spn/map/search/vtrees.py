"""A graph as a sum of parts, in each of which every product over the same variables splits them alike.

Such a part follows a vtree: a binary tree over its variables. An assignment gives each node of that tree a
vector, which is the entrywise product of its children's vectors, times a matrix. Hidden Markov models and hidden
trees are one part; a mixture of hidden trees, or a RAT-SPN of several repetitions, has a part for each.
"""

from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Floats, Longs, spans
from spn.map.graph.passes import MARGINAL, fill_values
from spn.map.graph.structure import Graph, span
from spn.map.graph.wide import Wide, Wides, ratio, times
from spn.map.search.bounds import FLOOR
from spn.map.tuning import MAX_VTREE_CELLS, MAX_VTREE_PARTS
from spn.model.circuit import LEAF, PRODUCT

_PRIME = 2_147_483_647


class Fork(NamedTuple):
    """An inner node. Its children come after it."""

    left: int
    right: int
    matrix: Floats | None  # None stands for the identity.


class Tip(NamedTuple):
    variable: int
    states: Longs  # Those that can have a positive value,
    vectors: Floats  # and a row for each.


class Part(NamedTuple):
    """At any assignment, the root's vector times `weights` is at least the part's share of the graph's mass."""

    nodes: list[Fork | Tip]
    weights: Floats


class _Normalized(NamedTuple):
    """The graph with each node divided by its mass."""

    graph: Graph
    weight: Floats  # By edge of a sum.
    table: Floats
    shape: Longs  # By node, a hash of how it splits its variables. It only suggests which nodes belong together.


def split_into_parts(graph: Graph) -> tuple[list[Part], Wide]:
    """Return the parts, or none if one follows no vtree or they are too large; and the graph's mass."""
    size = len(graph.nodes)
    if not size:
        return [], graph.scale
    normal = _Normalized(graph, np.empty(len(graph.child)), np.empty(len(graph.table)), np.empty(size, np.int64))
    mass = _normalize(*normal, np.empty(size, np.complex128))
    tops, weights = _below_sums(normal, np.array([size - 1]), MAX_VTREE_CELLS)
    shapes, part_of = np.unique(normal.shape[tops], return_inverse=True)
    parts = []
    for number in range(len(shapes) if 0 < len(shapes) <= MAX_VTREE_PARTS else 0):
        nodes = _follow_vtree(normal, tops[part_of == number], MAX_VTREE_CELLS // len(shapes))
        if not nodes:
            return [], mass
        parts.append(Part(nodes, np.ones(1) if weights is None else weights[part_of == number, 0]))
    return parts, mass


def _follow_vtree(normal: _Normalized, tops: Longs, cells: int) -> list[Fork | Tip]:
    """List the vtree under these nodes of the graph, parents first. It is empty if there is none within `cells`."""
    graph = normal.graph
    nodes: list[Fork | Tip] = []
    wanted = [tops[:, np.newaxis]]  # By node of the vtree, a row for each entry of its vector: the factors of that.
    for factors in wanted:
        matrix = None
        if factors.shape[1] == 1:
            below, matrix = _below_sums(normal, factors[:, 0], cells)
            found = graph.nodes[below]
            widths = found["end"] - found["first"]
            cells -= int(widths.sum()) + (0 if matrix is None else matrix.size)
            if cells < 0 or not len(found) or np.ptp(found["variable"]) or np.ptp(widths):
                return []
            places = found["first"][:, np.newaxis] + np.arange(widths[0])
            if found["kind"][0] >= LEAF:
                states = np.flatnonzero(graph.table.real[places].any(axis=0))
                vectors = np.maximum(normal.table[places[:, states]].T, FLOOR)
                nodes.append(Tip(int(found["variable"][0]), states, vectors if matrix is None else vectors @ matrix))
                continue
            factors = graph.child[places]
            factors = np.take_along_axis(factors, np.argsort(normal.shape[factors], axis=1, kind="stable"), axis=1)
        nodes.append(Fork(len(wanted), len(wanted) + 1, matrix))
        wanted += [factors[:, :-1], factors[:, -1:]]
    return nodes


def _below_sums(normal: _Normalized, tops: Longs, cells: int) -> tuple[Longs, Floats | None]:
    """Return the products and leaves that these nodes are sums of, and the weights, with a column for each node.

    The weights are None if none is a sum. If they would take more than `cells`, return no nodes.
    """
    graph, matrix = normal.graph, None
    while (is_sum := graph.nodes["kind"][tops] < PRODUCT).any():
        sums = graph.nodes[tops[is_sum]]
        widths = sums["end"] - sums["first"]
        edges, others = spans(sums["first"], widths), np.flatnonzero(~is_sum)
        below, rows = np.unique(np.concatenate([graph.child[edges], tops[others]]), return_inverse=True)
        if len(below) * max(len(tops), 0 if matrix is None else matrix.shape[1]) > cells:
            return tops[:0], None
        places = rows * len(tops) + np.concatenate([np.repeat(np.flatnonzero(is_sum), widths), others])
        weights = np.concatenate([normal.weight[edges], np.ones(len(others))])
        step = np.bincount(places, weights, len(below) * len(tops)).reshape(len(below), len(tops))
        tops, matrix = below, np.maximum(step if matrix is None else step @ matrix, FLOOR)
    return tops, matrix


@kernel
def _normalize(graph: Graph, weight: Floats, table: Floats, shape: Longs, masses: Wides) -> Wide:
    mass = fill_values(graph, 0, len(graph.nodes) - 1, MARGINAL, shape, masses)
    for n in range(len(graph.nodes)):
        node = graph.nodes[n]
        total = node.variable + 2
        for at in span(node):
            if node.kind >= LEAF:
                table[at] = ratio(graph.table[at], masses[n])
            elif node.kind == PRODUCT:
                total = (total + shape[graph.child[at]]) % _PRIME
            else:
                weight[at] = ratio(times(graph.weight[at], masses[graph.child[at]]), masses[n])
        mixed = (total * 1_000_003 % _PRIME) ** 2 % _PRIME ^ total
        shape[n] = shape[graph.child[node.first]] if node.kind < PRODUCT else mixed
    return mass
