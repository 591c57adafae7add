"""Largest independent sets and cliques as MAP queries, by the reduction of Conaty, Mauá and de Campos."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spn.base.arrays import Bools, Longs, offsets, spans
from spn.base.errors import InputError
from spn.base.text import AnyPath, FileError, line_at, reading
from spn.formats.records import read_records
from spn.model.builder import assemble
from spn.model.circuit import PRODUCT, SUM, Circuit
from spn.model.leaves import TABLE
from spn.model.network import Network, Parameters

MAX_VERTICES, MAX_SPARSE_VERTICES = 5_000, 1_000_000  # For a NumPy matrix, and for a sparse one of SciPy.

_LARGEST_POWER, _MOST_DENSITY = 13, 100  # Past these, a hard graph is too large, or has every edge that it may.
_MOST_FLAT_GROWTH = 32  # Up to so many edges of the network for one of the graph, each product lists all its leaves.
_HEADER = re.compile(r"(?im)^[ \t]*+p\b(?:[ \t]++(?:edges?|col)[ \t]++(\d{1,18})[ \t]++(\d{1,18})[ \t]*+$)?")
_NO_EDGE = re.compile(r"(?m)^[ \t]*+(?:[c#%]|[np]\b).*")
_OFF, _ON, _EITHER = range(3)


def read_graph(path: AnyPath) -> Bools:
    """Read a DIMACS graph, or bare pairs of vertices counted from 1, as an adjacency matrix.

    Vertex weights, loops and repeated edges are ignored.

    Raises:
        InputError: the file is not such a graph.
    """
    with reading(path) as text:
        size, declared = _read_header(text)
        try:
            edges = read_records(text, ("e",), comment=_NO_EDGE).expect("e 1 2", 2)
        except FileError as error:
            raise FileError(error.line, "expected two whole numbers, as in `e 1 2`") from None
        ends, most = np.stack([edges.whole(at, "vertex") for at in (0, 1)]), size or MAX_VERTICES
        edges.refuse((ends.min(axis=0) < 1) | (ends.max(axis=0) > most), f"the vertices must count from 1 to {most:,}")
        if not size and not ends.size:
            raise InputError("the file holds no graph")
        if 2 * len(edges.line) != declared > len(edges.line):  # Some files count both directions.
            raise InputError(f"the file declares {declared:,} edges, but lists {len(edges.line):,}")
    graph = np.zeros((size or ends.max(),) * 2, dtype=np.bool_)
    graph[ends[0] - 1, ends[1] - 1] = True
    return _undirected(graph)


def _read_header(text: str) -> tuple[int, int]:
    """Return the numbers of vertices and of edges, or zeros if the file does not declare them."""
    size = edges = 0
    for found in _HEADER.finditer(text):
        if size or not found[1]:
            raise FileError(line_at(text, found.start()), "expected one `p edge VERTICES EDGES`")
        size, edges = int(found[1]), int(found[2])
        if not 1 <= size <= MAX_VERTICES:
            raise FileError(line_at(text, found.start()), f"a graph may have from 1 to {MAX_VERTICES:,} vertices")
    return size, edges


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
    size, vertex, other = _neighbourhoods(graph)
    # Each vertex has a product, of a leaf for each of its neighbours and itself, and of constants for the gaps.
    marks = np.where(vertex == other, _ON, _OFF) * size + other
    is_first = np.diff(vertex, prepend=-1) > 0
    owner = np.append(vertex, np.arange(size))
    low = np.append(np.where(is_first, 0, np.roll(other, 1) + 1), other[np.roll(is_first, -1)] + 1)
    high = np.append(other, np.full(size, size))
    parts, pairs = [(vertex * size + other, marks)], []
    first, count, width, nodes = _EITHER * size, size, 1, 3 * size
    # In a sparse graph, the gaps share products of 2, 4, 8, ... constants, which keeps the network near its size.
    while count > 1 and size * size > _MOST_FLAT_GROWTH * len(vertex):
        for end, is_odd in (low, (low % 2 == 1) & (low < high)), (high - 1, (high % 2 == 1) & (low < high)):
            parts.append((owner[is_odd] * size + end[is_odd] * width, first + end[is_odd]))
        low, high = (low + 1) // 2, high // 2
        pairs.append(first + np.arange(count // 2 * 2))
        first, count, width, nodes = nodes, count // 2, 2 * width, nodes + count // 2
    rest = spans(low, lengths := (high - low).clip(min=0))
    parts.append((np.repeat(owner, lengths) * size + rest * width, first + rest))
    place, factor = map(np.concatenate, zip(*parts, strict=True))
    degrees = [0] * 3 * size, [2] * (nodes - 3 * size), np.bincount(place // size), [size]
    circuit = Circuit(
        np.repeat([TABLE, PRODUCT, SUM], [3 * size, nodes - 2 * size, 1]).astype(np.uint8),
        np.append(np.arange(3 * size) % size, np.full(nodes - 2 * size + 1, -1)).astype(np.int32),
        offsets(np.concatenate(degrees).astype(np.int64)),
        np.concatenate((*pairs, factor[place.argsort(kind="stable")], nodes + np.arange(size))).astype(np.int32),
    )
    table_start = offsets(2 * (circuit.kind == TABLE))
    table = np.repeat([[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]], size, axis=0).ravel()
    return assemble(circuit, Parameters(np.ones(len(circuit.child)), table_start, table), root=nodes + size)


def independent_set(graph: ArrayLike, assignment: Mapping[str, object]) -> list[int]:
    """Return the vertices, from 0, that count at an assignment: those at 1 with no neighbour at 1."""
    size, vertex, other = _neighbourhoods(graph)
    on = np.array([assignment[f"x{own}"] == 1 for own in range(size)])
    return np.flatnonzero(on & (np.bincount(vertex, on[other]) == 1)).tolist()


def _neighbourhoods(graph: ArrayLike) -> tuple[int, Longs, Longs]:
    """Return the number of vertices, and each vertex with each of its neighbours and itself, in order."""
    matrix = _square(graph)
    size, (first, second) = matrix.shape[0], np.array(matrix.nonzero(), np.int64)
    keys = np.sort(np.concatenate((first * size + second, second * size + first, np.arange(size) * (size + 1))))
    return size, *np.divmod(keys[np.diff(keys, prepend=-1) > 0], size)


def _square(graph: Any) -> Any:
    is_sparse = hasattr(graph, "tocoo")
    matrix, most = (graph, MAX_SPARSE_VERTICES) if is_sparse else (np.asarray(graph, dtype=np.bool_), MAX_VERTICES)
    if matrix.ndim != 2 or not 1 <= matrix.shape[0] == matrix.shape[1] <= most:
        raise InputError(f"a graph is a square adjacency matrix of 1 to {most:,} vertices")
    return matrix


def _undirected(graph: ArrayLike) -> Bools:
    matrix = _square(graph)
    if not isinstance(matrix, np.ndarray):
        raise InputError("this needs a NumPy matrix, as from the `toarray` of a sparse one")
    return np.asarray((matrix | matrix.T) & ~np.eye(len(matrix), dtype=np.bool_))
