"""Dynamic programming over Pareto frontiers, for graphs whose products split their variables alike.

Variables are merged into clusters as products need them, narrowest first. A cluster lists joint states, its
entries, and each node whose value is still needed has a column over them. The root only rises with those
columns, so an entry that another matches or beats in all of them is not needed for the optimum.
On hidden Markov models and latent trees a few dozen entries survive, however many variables there are.
Elsewhere the frontiers grow, and the attempt is given up.
"""

from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import allocating, inlined, inner, kernel
from padd.plumbing.records import Record, Records, record_type
from spn.base.arrays import Longs
from spn.map.graph.domains import Domains
from spn.map.graph.structure import Graph, as_int, span
from spn.map.graph.wide import HUGE, Wide, Wides, add_times, from_parts, less, order_key, times
from spn.map.search.budget import must_stop
from spn.map.search.pareto import Thinning, thin
from spn.map.search.ranking import Ranking, offer, threshold
from spn.map.search.rule_arrays import RuleArrays, satisfies
from spn.map.search.workspace import Workspace
from spn.map.tuning import CACHED_FRONTIER_CELLS, MAX_FRONTIER_CELLS
from spn.model.circuit import LEAF, PRODUCT, SUM

# An item is a node or, numbered by its last edge after all the nodes, the product of a node's first children.
_ITEM = record_type(
    node="i8",  # The node that it is or is a part of, or -1 if there is no such item.
    width="i4",  # Its number of variables.
    anchor="i4",  # One of them.
    uses="i4",  # Parents that have yet to read its column.
    next="i4",  # In the list of items of its width, and later in the list of its cluster.
)
# A cluster is a variable or, numbered after them, a merger, whose entries pair the survivors of its parts.
_CLUSTER = record_type(merged="i8", head="i8", left="i8", right="i8", entry="i8")


class _Frontiers(NamedTuple):
    items: Records
    clusters: Records
    columns: list[Wides]  # By item.
    survivors: list[Longs]  # By cluster.


@kernel
def solve_by_frontiers(
    graph: Graph,
    thinning: Thinning,
    maxima: Wides,
    is_ranking: bool,
    domains: Domains,
    rules: RuleArrays | None,
    ranking: Ranking,
    work: Workspace,
) -> Wide:
    """Return the optimum without rules, or HUGE if the work passes its limit.

    If `is_ranking`, offer all the assignments that survive thinning, and otherwise leave the best in the domains.
    Either way, `maxima` gets the exact maximum of each sum that was reached, and HUGE for other nodes.
    """
    size, variables, budget = len(graph.nodes), len(domains.states), work.budget
    for n in range(size):
        maxima[n] = HUGE
    items, clusters = np.empty(size + len(graph.child), _ITEM), np.empty(2 * variables, _CLUSTER)
    by_width = np.empty(variables + 1, np.int64)
    _list_items(graph, items, by_width, clusters)
    frontiers = _Frontiers(items, clusters, [graph.table[:0]] * (len(items) + 1), [by_width] * len(clusters))
    count = cluster = variables
    for width in range(len(by_width)):
        item = as_int(by_width[width])
        while item >= 0:
            node, following = graph.nodes[items[item].node], items[item].next
            cluster = _find_cluster(items, clusters, item)
            other = _find_cluster(items, clusters, _halves(graph, items, item)[1]) if node.kind == PRODUCT else cluster
            if other != cluster:
                if not _merge_clusters(cluster, other, count, frontiers, thinning, budget):
                    return HUGE
                cluster, count = count, count + 1
            column = frontiers.columns[item] = _column(graph, item, frontiers)
            items[item].next, clusters[cluster].head = clusters[cluster].head, item
            if node.kind == SUM:
                maxima[item] = column[_largest_entry(column)]
            budget.spent += (len(column) + 10) * (node.end - node.first if node.kind == SUM else 2) + 60
            if budget.spent > thinning.work_limit or must_stop(budget):
                return HUGE
            item = following
    column = frontiers.columns[size - 1]
    best = _largest_entry(column)
    for entry in range(len(column) if is_ranking else 0):
        value = times(graph.scale, column[entry])
        if less(threshold(ranking), value):
            _unpair(cluster, entry, frontiers, domains.states)
            if rules is None or satisfies(rules, domains):
                offer(ranking, value, domains.states)
            if must_stop(budget):
                return HUGE
    _unpair(cluster, best, frontiers, domains.states)
    return times(graph.scale, column[best])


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
        own.width, own.anchor = 1, node.variable
        for edge in range(node.first, node.end if node.kind < LEAF else 0):
            below = items[graph.child[edge]]
            below.uses += 1
            if edge == node.first:
                own.width, own.anchor = below.width, below.anchor
            elif node.kind == PRODUCT:
                own.width += below.width
                part = items[size + edge]
                part.node, part.width, part.anchor = n if edge < node.end - 1 else -1, own.width, own.anchor
    for step in range(len(items)):
        item = size - 1 - step if step < size else step
        if items[item].node >= 0:
            items[item].next, by_width[items[item].width] = by_width[items[item].width], item


@inlined
def _halves(graph: Graph, items: Records, item: int) -> tuple[int, int]:
    node, size = graph.nodes[items[item].node], len(graph.nodes)
    edge = node.end - 1 if item < size else item - size
    return graph.child[node.first] if edge == node.first + 1 else size + edge - 1, as_int(graph.child[edge])


@inlined
def _find_cluster(items: Records, clusters: Records, item: int) -> int:
    cluster = as_int(items[item].anchor)
    while clusters[cluster].merged != cluster:
        clusters[cluster].merged = clusters[clusters[cluster].merged].merged
        cluster = clusters[cluster].merged
    return cluster


@inlined
def _largest_entry(column: Wides) -> int:
    best = 0
    for entry in range(len(column)):
        best = entry if less(column[best], column[entry]) else best
    return best


@allocating
def _column(graph: Graph, item: int, frontiers: _Frontiers) -> Wides:
    node = graph.nodes[frontiers.items[item].node]
    if node.kind >= LEAF:
        return graph.table[node.first : node.end]
    if node.kind == PRODUCT:
        left, right = _halves(graph, frontiers.items, item)
        frontiers.items[left].uses -= 1
        frontiers.items[right].uses -= 1
        first, second = frontiers.columns[left], frontiers.columns[right]
        column = np.empty(len(first), np.complex128)
        for entry in range(len(column)):
            column[entry] = times(first[entry], second[entry])
        return column
    column = np.empty(len(frontiers.columns[graph.child[node.first]]), np.complex128)
    for edge in span(node):
        frontiers.items[graph.child[edge]].uses -= 1
        add_times(column, graph.weight[edge], frontiers.columns[graph.child[edge]], edge == node.first)
    for entry in range(len(column)):
        column[entry] = from_parts(column[entry].real, column[entry].imag)
    return column


@allocating
def _merge_clusters(
    left: int, right: int, merger: int, frontiers: _Frontiers, thinning: Thinning, budget: Record
) -> bool:
    """Thin two clusters to their frontiers and pair their entries. False means that it would cost too much."""
    items, clusters, columns, survivors = frontiers
    live = 0
    for part in left, right:
        item, needed, clusters[part].head = clusters[part].head, 0, -1
        while item >= 0:
            following = items[item].next
            if items[item].uses:
                items[item].next, clusters[part].head, needed = clusters[part].head, item, needed + 1
            else:
                columns[item] = columns[len(items)]  # The spare, empty one.
            item = following
        item = clusters[part].head
        points = np.empty((len(columns[item]), needed), np.complex128)
        keys = np.empty((len(points), needed))
        for axis in range(needed):
            column, item = columns[item], items[item].next
            largest = column[_largest_entry(column)]
            for entry in range(len(column)):
                points[entry, axis], keys[entry, axis] = column[entry], order_key(column[entry], largest)
        kept, beaten = np.empty(len(points), np.int64), np.empty(len(points), np.int64)
        survivors[part], live = kept[: thin(points, keys, thinning, kept, beaten, budget)], live + needed
    rights = len(survivors[right])
    pairs = len(survivors[left]) * rights
    cost = pairs * live * (3 if pairs * live < CACHED_FRONTIER_CELLS else 100)
    if pairs == 0 or pairs * live > MAX_FRONTIER_CELLS or budget.spent + cost > thinning.work_limit:
        return False
    budget.spent += cost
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
            items[item].next, own.head = own.head, item
            item = following
    return True


@allocating
def _unpair(top: int, entry: int, frontiers: _Frontiers, states: Longs) -> None:
    """Write the states of an entry of the last cluster."""
    frontiers.clusters[top].entry = entry
    if top < len(states):
        states[top] = entry
    for merger in range(top, len(states) - 1, -1):
        own = frontiers.clusters[merger]
        rights = len(frontiers.survivors[own.right])
        for part, at in (own.left, own.entry // rights), (own.right, own.entry % rights):
            frontiers.clusters[part].entry = frontiers.survivors[part][at]
            if part < len(states):
                states[part] = frontiers.survivors[part][at]
