"""The form in which the MAP kernels hold a network, both before and after conditioning."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from padd.plumbing.jit import inlined, inner
from padd.plumbing.records import Records, record_type
from spn.base.arrays import Ints, offsets
from spn.map.graph.wide import ONE, Wide, Wides, widen
from spn.map.tuning import DENSE_EDGES_PER_NODE
from spn.model.circuit import LEAF, PRODUCT, SUM
from spn.model.leaves import TABLE
from spn.model.network import Network

Indices = NDArray[np.uint32]  # Numba checks a signed index for being negative, which slows the tightest loops.

# Numba compiles a function once for each width of integer that it is passed.
as_int = cast(Callable[[Any], int], np.int64)

MAX = -1  # The kind of a sum whose children exclude each other, so that it equals their weighted maximum.

# An inner node's edges, or a leaf's table, run from `first` to `end`. A continuous leaf is a constant for each
# task, which `first` finds among the task's log densities.
NODE = record_type(kind="i4", variable="i4", first="i4", end="i4")


class Graph(NamedTuple):
    """`scale` times the last node. Without nodes it is the constant `scale`."""

    nodes: Records
    child: Indices
    weight: Wides  # Unset under a product.
    table: Wides  # No leaf is all zero. The last entry is ONE, and belongs to no leaf.
    cap: Wides  # By node, a proven bound on a sum's value, or HUGE. Empty until some are known.
    scale: Wide


_GRAPHS: WeakKeyDictionary[Network, Graph] = WeakKeyDictionary()


def graph_of(network: Network) -> Graph:
    """Return a network's graph, which is made once and lives as long as the network does."""
    if network not in _GRAPHS:
        _GRAPHS[network] = to_graph(network)
    return _GRAPHS[network]


def to_graph(network: Network) -> Graph:
    kind, variable, start, child = network.circuit
    weight, table_start, table = network.parameters
    nodes = np.empty(len(kind), dtype=NODE)
    nodes["kind"], nodes["variable"] = kind, variable
    nodes["first"] = np.where(kind >= LEAF, table_start[:-1], start[:-1])
    nodes["end"] = np.where(kind >= LEAF, table_start[1:], start[1:])
    nodes["first"][kind > TABLE] = np.arange(np.count_nonzero(kind > TABLE))
    leaves = np.flatnonzero(kind == TABLE)
    positives = offsets(table > 0)
    nothing = leaves[positives[table_start[leaves + 1]] == positives[table_start[leaves]]]
    nodes[nothing] = SUM, -1, 0, 0
    tables = widen(np.append(table, 1.0))
    return Graph(nodes, child.view(np.uint32), widen(weight), tables, np.empty(0, dtype=np.complex128), ONE)


def has_layers_of_sums(graph: Graph) -> bool:
    sums = graph.nodes[graph.nodes["kind"] < PRODUCT]
    return bool((sums["end"] - sums["first"]).sum() > DENSE_EDGES_PER_NODE * len(graph.nodes))


@inlined
def span(node: Any) -> range:
    """Return the positions of a node's edges, or of a leaf's table."""
    return range(np.uint32(node.first), np.uint32(node.end))


@inner
def find_lowest(graph: Graph, lowest: Ints) -> None:
    """Give each node the first node that it reaches, so that a pass over its part can start there."""
    for n in range(len(graph.nodes)):
        node = graph.nodes[n]
        lowest[n] = n
        if node.kind < LEAF:
            for edge in span(node):
                lowest[n] = min(lowest[n], lowest[graph.child[edge]])
