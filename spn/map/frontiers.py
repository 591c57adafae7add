"""Dynamic programming over Pareto frontiers, for graphs whose products split their variables alike.

Variables are merged into clusters as products need them, narrowest first. A cluster lists joint states, its
entries, and each node whose value is still needed has a column over them. The root only rises with those
columns, so an entry that K others match or beat in all of them is not among the K best, and is dropped.
On hidden Markov models and latent trees a few dozen entries survive, however many variables there are.
Elsewhere the frontiers grow, and the attempt is given up.
"""

import numpy as np

from padd.jit import allocating, inlined, inner
from spn.arrays import Floats, Longs
from spn.circuit import LEAF, PRODUCT, SUM
from spn.map.graph import Graph, Records
from spn.map.ranking import Ranking, offer, threshold
from spn.map.wide import HUGE, ZERO, Wides, larger, less, plus, times
from spn.map.workspace import WORK, must_stop

_MAX_CELLS = 1 << 22  # In one cluster's columns.

# An item is a node or, numbered by its last edge after all the nodes, the product of a node's first children.
_ITEM = np.dtype(
    [
        ("node", "i4"),  # The node that it is or is a part of, or -1 if there is no such item.
        ("width", "i4"),  # Its number of variables.
        ("anchor", "i4"),  # One of them.
        ("uses", "i4"),  # Parents that have yet to read its column.
        ("next", "i4"),  # In the list of items of its width, and later in the list of its cluster.
    ]
)
# A cluster is a variable or, numbered after them, a merger. Its entries pair those of its two parts.
_CLUSTER = np.dtype([("merged", "i8"), ("head", "i8"), ("left", "i8"), ("right", "i8"), ("entry", "i8")])


@allocating
def solve_by_frontiers(
    graph: Graph, budget: float, ranking: Ranking, states: Longs, whole: Longs, meter: Floats
) -> bool:
    """Rank the graph's best assignments, unless that takes more than `budget` work. Tell whether it did.

    Either way, `graph.cap` gets the exact maximum of each sum that was reached, and HUGE for other nodes.
    """
    size, variables, limit = len(graph.nodes), len(states), meter[WORK] + budget
    items, clusters = np.empty(size + len(graph.child), _ITEM), np.empty(2 * variables, _CLUSTER)
    by_width = np.empty(variables + 1, np.int64)
    _list_items(graph, items, by_width, clusters)
    nothing = graph.table[:0]
    columns, survivors = [nothing] * len(items), [by_width] * len(clusters)
    count = cluster = variables
    for item in by_width:
        while item >= 0:
            n, following = items[item].node, items[item].next
            node = graph.nodes[n]
            cluster = _find(clusters, np.int64(items[item].anchor))
            if node.kind >= LEAF:
                column = graph.table[node.first : node.end]
            elif node.kind == PRODUCT:
                left, right = _factors(graph, n, item)
                other = _find(clusters, np.int64(items[right].anchor))
                if other != cluster:
                    if not _merge(
                        cluster,
                        other,
                        count,
                        len(ranking.order),
                        items,
                        clusters,
                        columns,
                        survivors,
                        limit,
                        meter,
                    ):
                        return False
                    cluster, count = count, count + 1
                column, factor = np.empty(len(columns[left]), np.complex128), columns[right]
                for entry, value in enumerate(columns[left]):
                    column[entry] = times(value, factor[entry])
                for used in left, right:
                    items[used].uses -= 1
            else:
                column = np.empty(len(columns[graph.child[node.first]]), np.complex128)
                for edge in range(node.first, node.end):
                    _add_column(column, graph.weight[edge], columns[graph.child[edge]], edge == node.first)
                    items[graph.child[edge]].uses -= 1
            meter[WORK] += 2 * (len(column) + 5) * (node.end - node.first if node.kind < PRODUCT else 1) + 60
            if meter[WORK] > limit or must_stop(meter):
                return False
            columns[item], items[item].next, clusters[cluster].head = column, clusters[cluster].head, item
            if node.kind == SUM:
                graph.cap[item] = _largest(column)
            item = following
    best = _largest(columns[size - 1])
    for entry, value in enumerate(columns[size - 1]):
        if (value == best or len(ranking.order) > 1) and less(threshold(ranking), times(graph.scale, value)):
            clusters[cluster].entry = entry
            for merger in range(count - 1, variables - 1, -1):
                own = clusters[merger]
                pairs = len(survivors[own.right])
                for part, at in (own.left, own.entry // pairs), (own.right, own.entry % pairs):
                    clusters[part].entry = survivors[part][at]
                    if part < variables:
                        states[part] = clusters[part].entry
            if cluster < variables:
                states[cluster] = entry
            offer(ranking, times(graph.scale, value), states, whole)
    return True


@inner
def _list_items(graph: Graph, items: Records, by_width: Longs, clusters: Records) -> None:
    """Describe the items, and link those of each width, children first."""
    size = len(graph.nodes)
    for cluster in range(len(clusters)):
        clusters[cluster].merged, clusters[cluster].head, by_width[(cluster + 1) // 2] = cluster, -1, -1
    for item in range(len(items)):
        items[item].node, items[item].uses = item if item < size else -1, item >= size
    for n in range(size):
        node, own = graph.nodes[n], items[n]
        own.width, own.anchor, graph.cap[n] = 1, node.variable, HUGE
        for edge in range(node.first, node.end if node.kind < LEAF else 0):
            below = items[graph.child[edge]]
            below.uses += 1
            if edge == node.first:
                own.width, own.anchor = below.width, below.anchor
            elif node.kind == PRODUCT:
                own.width += below.width
                if edge < node.end - 1:
                    items[size + edge].node, items[size + edge].width, items[size + edge].anchor = (
                        n,
                        own.width,
                        own.anchor,
                    )
    for step in range(len(items)):
        item = size - 1 - step if step < size else step
        if items[item].node >= 0:
            items[item].next, by_width[items[item].width] = by_width[items[item].width], item


@inlined
def _factors(graph: Graph, n: int, item: int) -> tuple[int, int]:
    node, size = graph.nodes[n], len(graph.nodes)
    edge = node.end - 1 if item == n else item - size
    return graph.child[node.first] if edge == node.first + 1 else size + edge - 1, np.int64(graph.child[edge])


@inlined
def _find(clusters: Records, cluster: int) -> int:
    while clusters[cluster].merged != cluster:
        clusters[cluster].merged = clusters[clusters[cluster].merged].merged
        cluster = clusters[cluster].merged
    return cluster


@inlined
def _add_column(total: Wides, weight: complex, column: Wides, is_first: bool) -> None:
    for entry in range(len(total)):
        total[entry] = (
            times(weight, column[entry]) if is_first else plus(total[entry], times(weight, column[entry]))
        )


@inlined
def _largest(column: Wides) -> complex:
    best = ZERO
    for value in column:
        best = larger(best, value)
    return best


@allocating
def _merge(
    left: int,
    right: int,
    merger: int,
    keep: int,
    items: Records,
    clusters: Records,
    columns: list[Wides],
    survivors: list[Longs],
    limit: float,
    meter: Floats,
) -> bool:
    """Thin two clusters to their frontiers and pair their entries. False means that it would cost too much."""
    live = 0
    for part in left, right:
        item, needed = clusters[part].head, 0
        clusters[part].head = -1
        while item >= 0:
            following = items[item].next
            if items[item].uses:
                items[item].next, clusters[part].head, needed = clusters[part].head, item, needed + 1
            else:
                columns[item] = columns[len(columns) - 1]  # Frees it; the last edge never has a column.
            item = following
        item = clusters[part].head
        points = np.empty((len(columns[item]), needed), np.complex128)
        for axis in range(needed):
            for entry, value in enumerate(columns[item]):
                points[entry, axis] = value
            item = items[item].next
        kept = np.empty(2 * len(points), np.int64)
        survivors[part], live = kept[: _thin(points, keep, kept, limit, meter)], live + needed
    rights = len(survivors[right])
    pairs = len(survivors[left]) * rights
    if pairs == 0 or pairs * live > _MAX_CELLS or meter[WORK] + 3 * pairs * live > limit:
        return False
    meter[WORK] += 3 * pairs * live
    own = clusters[merger]
    own.left, own.right, clusters[left].merged, clusters[right].merged = left, right, merger, merger
    for part in left, right:
        item, kept = clusters[part].head, survivors[part]
        while item >= 0:
            old, new = columns[item], np.empty(pairs, np.complex128)
            for row in range(pairs // rights):
                for at in range(rights):
                    new[row * rights + at] = old[kept[row if part == left else at]]
            columns[item], following = new, items[item].next
            items[item].next, own.head, item = own.head, item, following
    return True


@inner
def _thin(points: Wides, keep: int, kept: Longs, limit: float, meter: Floats) -> int:
    """List in `kept` the points that fewer than `keep` others match or beat. Return how many, or 0 if out of time."""
    count, beaten = 0, kept[len(points) :]
    for point in range(len(points)):
        beaten[point] = at = steps = 0
        if meter[WORK] > limit or must_stop(meter):
            return 0
        while at < count and beaten[point] < keep:
            other, is_above, is_below, axis = kept[at], False, False, 0
            while axis < points.shape[1] and not (is_above and is_below):
                is_above |= less(points[other, axis], points[point, axis])
                is_below |= less(points[point, axis], points[other, axis])
                axis += 1
            steps += axis
            beaten[point] += not is_above
            beaten[other] += is_above and not is_below
            if beaten[other] < keep:
                at += 1
            else:
                count -= 1
                kept[at] = kept[count]
        meter[WORK] += 3 * steps + 10 * at
        if beaten[point] < keep:
            kept[count] = point
            count += 1
    return count
