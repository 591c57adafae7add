"""A network as a trellis: a graph in which no step multiplies two unknown values, so that it can be made linear.

A product takes its children one after another, and each child multiplies the value that the earlier ones gave it.
A vertex is thus a node together with the value that it receives. Two paths that bring the same value to the same
node have the same future, and share its vertex. The widest child goes first, where it receives just what the
product does, so a hidden Markov chain has one vertex for each of its nodes.
"""

import itertools
import math
from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

import milp
from spn.base.arrays import Floats, Longs, offsets, owners, spans
from spn.map.programs.formulations.tabulation import Tabulated
from spn.map.programs.problem import leaf_peaks
from spn.model.circuit import LEAF, PRODUCT

Tables = tuple[milp.Table, ...]


class Trellis(NamedTuple):
    """A vertex's value is its tables times the weighted sum of its sources, and lies between 0 and 1.

    Vertex 0 is the constant 1, sources come before their vertices, and the last vertex is the network's root.
    """

    products: list[Tables]  # Each table has a peak of 1, and its `group` is its variable's place among the groups.
    product: Longs  # By vertex.
    start: Longs  # Vertex v has the sources and weights from `start[v]` to `start[v + 1]`.
    source: Longs
    weight: Floats
    log_scale: float  # The network's value is the last vertex's, times this.


class Layer(NamedTuple):
    """The vertices at one distance from the root, and then the values that pass by them to later layers."""

    product: Longs  # By state, for the vertices alone.
    states: int
    edges: Longs  # [edge, 2]: a state of this layer, and one of the layer before.
    weight: Floats


class _Term(NamedTuple):
    """A node as a weight times some sums and some tables, each of which is scaled to be at most 1."""

    log_weight: float
    sums: list["_Sum"]
    tables: Tables


class _Sum(NamedTuple):
    rank: tuple[int, int, int]  # Minus its width, its first variable and its node. Equal scopes thus sort alike.
    terms: list[tuple[list["_Sum"], int]]  # The sums of each, and the number of its product of tables.
    weights: list[float]


def unroll(tabulated: Tabulated, most_edges: float = math.inf) -> Trellis | None:
    """Return the trellis of a problem, or None as soon as it passes `most_edges`."""
    products: dict[Tables, int] = {(): 0}
    root = _scaled(tabulated, products)
    vertices: dict[tuple[int, int], int] = {}  # By what a vertex applies, and to what.
    product, degree = [0], [0]
    source: list[int] = []
    weight: list[float] = []

    def add(key: tuple[int, int], tables: int, sources: list[int], weights: list[float]) -> int:
        vertices[key] = len(product)
        product.append(tables)
        degree.append(len(sources))
        source.extend(sources)
        weight.extend(weights)
        return vertices[key]

    def visit(part: _Sum, received: int) -> Generator[tuple[_Sum, int], None, None]:
        """Add a sum's vertex, after yielding each sum below it that has none yet. The stack may be deep."""
        ends = []
        for sums, tables in part.terms:
            end = received
            for inner in sums:
                if (key := (inner.rank[2], end)) not in vertices:
                    yield inner, end
                end = vertices[key]
            ends.append((vertices.get(key := (-tables, end)) or add(key, tables, [end], [1.0])) if tables else end)
        merged = dict.fromkeys(ends, 0.0)  # Two children may be alike.
        for end, share in zip(ends, part.weights, strict=True):
            merged[end] += share
        add((part.rank[2], received), 0, [*merged], [*merged.values()])

    top = _Sum((0, 0, len(tabulated.problem.log_upper)), [_numbered(root, products)], [1.0])
    stack = [visit(top, 0)]
    while stack and len(source) <= most_edges:
        if inner := next(stack[-1], None):
            stack.append(visit(*inner))
        else:
            stack.pop()
    if len(source) > most_edges:
        return None
    # The vertex of `top` only repeats the one before it.
    arrays = np.array(product[:-1]), offsets(degree[:-1]), np.array(source[:-1], np.int64), np.array(weight[:-1])
    return Trellis(list(products), *arrays, root.log_weight)


def _numbered(term: _Term, products: dict[Tables, int]) -> tuple[list[_Sum], int]:
    return term.sums, products.setdefault(term.tables, len(products))


def _scaled(tabulated: Tabulated, products: dict[Tables, int]) -> _Term:
    """Return the root as nested terms, in which a shared node is one object. Each sum is divided by its bound."""
    problem = tabulated.problem
    kind, variable, start, child = (array.tolist() for array in problem.circuit)
    peaks, log_weight, log_upper = leaf_peaks(problem), problem.log_weight.tolist(), problem.log_upper.tolist()
    values = np.exp(problem.log_table - peaks[owners(problem.table_start)]).tolist()
    table_start = problem.table_start.tolist()
    group = (np.cumsum(np.append(problem.maximized, np.ones(len(tabulated.joints), np.bool_))) - 1).tolist()
    members = [(own,) for own in range(len(problem.maximized))] + tabulated.joints
    terms: list[_Term] = []
    widths: list[int] = []
    firsts: list[int] = []
    for node, peak in enumerate(peaks.tolist()):
        if kind[node] >= LEAF:
            table = milp.Table(group[variable[node]], tuple(values[table_start[node] : table_start[node + 1]]))
            terms.append(_Term(peak, [], (table,) if min(table.values) < 1 else ()))
            widths.append(len(members[variable[node]]))
            firsts.append(members[variable[node]][0])
            continue
        children = child[start[node] : start[node + 1]]
        below = [terms[part] for part in children]
        spanning = children if kind[node] == PRODUCT else children[:1]
        widths.append(sum(widths[part] for part in spanning))
        firsts.append(min((firsts[part] for part in spanning), default=len(members)))
        if kind[node] == PRODUCT:
            sums = sorted((part for term in below for part in term.sums), key=lambda part: part.rank)
            # Equal starts share columns, and a long table is cheapest at the very start.
            tables = tuple(sorted((t for term in below for t in term.tables), key=lambda t: (-len(t.values), t)))
            terms.append(_Term(math.fsum(term.log_weight for term in below), sums, tables))
            continue
        logs = [term.log_weight + w for term, w in zip(below, log_weight[start[node] : start[node + 1]], strict=True)]
        if len(below) == 1:
            terms.append(below[0]._replace(log_weight=logs[0]))
            continue
        scale = min(log_upper[node], float(np.logaddexp.reduce(logs)))
        numbered, weights = [_numbered(term, products) for term in below], [math.exp(log - scale) for log in logs]
        terms.append(_Term(scale, [_Sum((-widths[node], firsts[node], node), numbered, weights)], ()))
    return terms[-1]


def layers(trellis: Trellis) -> Iterator[Layer]:
    """Cut a trellis into layers, towards the root. The constant 1 is the only state before the first."""
    height, last_use = _heights(trellis)
    by_height = np.argsort(-height, kind="stable")
    bounds = offsets(np.bincount(height)[::-1]).tolist()
    state = np.zeros(len(height), np.int64)
    before = by_height[:1]
    for first, end in itertools.pairwise(bounds[1:]):
        own = by_height[first:end]
        passing = before[last_use[before] < height[own[0]]]
        degree = trellis.start[own + 1] - trellis.start[own]
        edges = spans(trellis.start[own], degree)
        targets = np.append(np.repeat(np.arange(len(own)), degree), len(own) + np.arange(len(passing)))
        pairs = np.stack((targets, state[np.append(trellis.source[edges], passing)]), axis=1)
        before = np.append(own, passing)
        state[before] = np.arange(len(before))
        yield Layer(trellis.product[own], len(before), pairs, np.append(trellis.weight[edges], np.ones(len(passing))))


def measure_layers(trellis: Trellis) -> tuple[int, int]:
    """Count the values that only pass by a layer, over all layers, and count the layers."""
    height, last_use = _heights(trellis)
    return int((height - last_use - 1).clip(min=0).sum()), int(height.max())


def _heights(trellis: Trellis) -> tuple[Longs, Longs]:
    """Return each vertex's longest distance to the root, and the least distance of one that uses it.

    Placing vertices as late as possible leaves few values to carry past a layer.
    """
    target, heights = owners(trellis.start), [0] * len(trellis.product)
    for source, user in zip(trellis.source[::-1].tolist(), target[::-1].tolist(), strict=True):
        if heights[source] <= heights[user]:
            heights[source] = heights[user] + 1
    height = np.array(heights)
    last_use = height.copy()
    np.minimum.at(last_use, trellis.source, height[target])
    return height, last_use
