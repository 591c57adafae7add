"""Largest independent sets and cliques as MAP queries, by the reduction of Conaty, Mauá and de Campos."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from spn.base.arrays import Bools, offsets
from spn.base.errors import InputError
from spn.base.text import AnyPath, FileError, quoted, reading
from spn.model.builder import assemble
from spn.model.circuit import PRODUCT, SUM, Circuit
from spn.model.leaves import TABLE
from spn.model.network import Network, Parameters

MAX_VERTICES = 5_000  # The network has an edge for every pair of vertices.

_LARGEST_POWER, _MOST_DENSITY = 13, 100  # Past these, a hard graph is too large, or has every edge that it may.
_OFF, _ON, _EITHER = range(3)


def read_graph(path: AnyPath) -> Bools:
    """Read a DIMACS graph, or bare pairs of vertices counted from 1, as an adjacency matrix.

    Vertex weights, loops and repeated edges are ignored.

    Raises:
        InputError: the file is not such a graph.
    """
    declared: list[int] = []
    edges: list[list[int]] = []
    with reading(path) as text:
        for line, content in enumerate(text.split("\n"), 1):
            words = content.lower().split()
            if not words or words[0][0] in "c#%" or words[0] == "n":
                continue
            if words[0] == "p":
                if declared or edges or words[1:2] not in (["edge"], ["edges"], ["col"]):
                    raise FileError(line, "expected one `p edge VERTICES EDGES`, before the edges")
                declared = _pair(words[2:], line, content)
                if not 1 <= declared[0] <= MAX_VERTICES:
                    raise FileError(line, f"a graph may have from 1 to {MAX_VERTICES:,} vertices")
                continue
            edges.append(_pair(words[words[0] == "e" :], line, content))
            most = declared[0] if declared else MAX_VERTICES
            if not 1 <= min(edges[-1]) <= max(edges[-1]) <= most:
                raise FileError(line, f"the vertices must count from 1 to {most:,}")
        if not declared and not edges:
            raise InputError("the file holds no graph")
        if declared and 2 * len(edges) != declared[1] > len(edges):  # Some files count both directions.
            raise InputError(f"the file declares {declared[1]:,} edges, but lists {len(edges):,}")
    ends = np.array(edges, dtype=np.int64).reshape(-1, 2) - 1
    size = declared[0] if declared else ends.max() + 1
    graph = np.zeros((size, size), dtype=np.bool_)
    graph[ends[:, 0], ends[:, 1]] = True
    return _undirected(graph)


def _pair(words: list[str], line: int, content: str) -> list[int]:
    if len(words) != 2 or not all(word.isdecimal() and len(word) < 19 for word in words):
        raise FileError(line, f"expected two whole numbers, as in `e 1 2`, not {quoted(content.strip())}")
    return [int(word) for word in words]


def complement(graph: ArrayLike) -> Bools:
    """Return the graph of the missing edges. Its independent sets are the original's cliques."""
    return _undirected(~_undirected(graph))


def hard_graph(cliques: int, *, a: float = 0.8, p: float = 0.25, r: float | None = None, seed: int = 0) -> Bools:
    """Return a random graph of Ke Xu's model, whose largest independent set is hard to find and has `cliques` vertices.

    With n for `cliques`, it has n disjoint cliques of `n**a` vertices. Then, `r * n * log(n)` times, two of them get
    a share `p` of the edges between them, but never the one that joins two vertices of a hidden set.
    By default `r` is at the threshold where such graphs are hardest, `-a / log(1 - p)`.

    Raises:
        InputError: a setting is out of range, or the graph would pass the limit on vertices.
    """
    if not (2 <= cliques <= MAX_VERTICES and 0 < a <= _LARGEST_POWER and 0 < p < 1):
        raise InputError(f"a hard graph needs 2 cliques or more, 0 < a <= {_LARGEST_POWER} and 0 < p < 1")
    size, r = round(cliques**a), -a / math.log1p(-p) if r is None else r
    if cliques * size > MAX_VERTICES:
        raise InputError(f"this graph would have {cliques * size:,} vertices, past the limit of {MAX_VERTICES:,}")
    if not 0 <= r <= _MOST_DENSITY:
        raise InputError(f"r must be from 0 to {_MOST_DENSITY}, not {r:g}")
    rng = np.random.default_rng(seed)
    hidden = rng.integers(size, size=cliques)
    graph = np.kron(np.eye(cliques, dtype=np.bool_), np.ones((size, size), dtype=np.bool_))
    for _ in range(round(r * cliques * math.log(cliques))):
        first, second = rng.choice(cliques, 2, replace=False)
        pairs = rng.choice(size * size - 1, min(round(p * size * size), size * size - 1), replace=False)
        pairs += pairs >= hidden[first] * size + hidden[second]
        graph[first * size + pairs // size, second * size + pairs % size] = True
    return _undirected(graph)


def independent_set_network(graph: ArrayLike) -> Network:
    """Return a network whose largest value is the size of a largest independent set of an adjacency matrix.

    Its value counts the vertices that are 1 while all their neighbours are 0. It is left unnormalised:
    as a distribution it has weights in proportion to 2^(n - degree - 1), which overflow on large graphs.
    """
    adjacent = _undirected(graph)
    size = len(adjacent)
    role = np.where(adjacent, _OFF, _EITHER).astype(np.int32)
    np.fill_diagonal(role, _ON)
    leaves = 3 * size
    circuit = Circuit(
        np.repeat([TABLE, PRODUCT, SUM], [leaves, size, 1]).astype(np.uint8),
        np.append(np.arange(leaves) // 3, [-1] * (size + 1)).astype(np.int32),
        offsets(np.repeat([0, size], [leaves, size + 1])),
        np.append(role + 3 * np.arange(size), leaves + np.arange(size)).astype(np.int32),
    )
    table_start = offsets(np.repeat([2, 0], [leaves, size + 1]))
    table = np.tile([1.0, 0.0, 0.0, 1.0, 1.0, 1.0], size)
    return assemble(circuit, Parameters(np.ones(len(circuit.child)), table_start, table), root=leaves + size)


def independent_set(graph: ArrayLike, assignment: Mapping[str, object]) -> list[int]:
    """Return the vertices, from 0, that count at an assignment: those at 1 with no neighbour at 1."""
    adjacent = _undirected(graph)
    on = np.array([assignment[f"x{vertex}"] == 1 for vertex in range(len(adjacent))])
    return np.flatnonzero(on & ~adjacent[on].any(axis=0)).tolist()


def _undirected(graph: ArrayLike) -> Bools:
    matrix = np.asarray(graph, dtype=np.bool_)
    if matrix.ndim != 2 or not 1 <= matrix.shape[0] == matrix.shape[1] <= MAX_VERTICES:
        raise InputError(f"a graph is a square adjacency matrix of 1 to {MAX_VERTICES:,} vertices")
    return (matrix | matrix.T) & ~np.eye(len(matrix), dtype=np.bool_)
