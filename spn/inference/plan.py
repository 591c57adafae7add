"""A network arranged for many rows at once.

Most nodes of a learned network are leaves under a product. Adding up their logs as one *bundle* keeps the
values of a block of rows small enough for the processor's cache.
"""

from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Ints, Longs, offsets, owners, spans
from spn.model.circuit import LEAF, PRODUCT, Circuit, reorder
from spn.model.dense import find_layers
from spn.model.leaves.family import Uses

_SMALLEST_BUNDLE = 2


class Plan(NamedTuple):
    """The part that depends on the structure alone."""

    circuit: Circuit  # Its first nodes are the bundles, and it has no other leaves.
    edges: Longs  # For each of its edges, the network's edge.
    bundles: int
    uses: list[Uses]  # For each of the network's families, its leaves and their bundles.
    line: Ints  # By node: where the pass down keeps its flow. A bundle's line is its own number.
    height: Ints | None  # As in `Dense`, if the circuit has dense layers.


def make_plan(circuit: Circuit) -> Plan:
    kind, _, start, child = circuit
    is_leaf = kind >= LEAF
    parent = owners(start)
    bundled = is_leaf[child] & (kind[parent] == PRODUCT)
    sizes = np.bincount(parent[bundled], minlength=len(kind))
    bundled &= sizes[parent] >= _SMALLEST_BUNDLE
    sizes = sizes[sizes >= _SMALLEST_BUNDLE]

    # A leaf that any other edge reaches is a bundle by itself.
    is_single = np.zeros(len(kind), dtype=np.bool_)
    is_single[child[~bundled]] = is_single[-1] = True
    singles, joints = np.flatnonzero(is_single & is_leaf), np.flatnonzero(~is_leaf)
    bundles = len(sizes) + len(singles)
    number = np.zeros(len(kind), dtype=np.int32)
    number[np.concatenate((singles, joints))] = len(sizes) + np.arange(len(singles) + len(joints))

    # The first edge of a bundle stands for all of it.
    target, kept = number[child], ~bundled
    first_edges = np.flatnonzero(bundled)[offsets(sizes)[:-1]]
    target[first_edges], kept[first_edges] = np.arange(len(sizes)), True
    degree = np.bincount(number[parent[kept]], minlength=bundles + len(joints))
    kinds = np.concatenate((np.full(bundles, LEAF, dtype=np.uint8), kind[joints]))
    members = np.concatenate((child[bundled], singles))
    lines = np.repeat(np.arange(bundles), np.concatenate((sizes, np.ones(len(singles), dtype=np.int64))))
    planned = Circuit(kinds, np.full(len(kinds), -1, dtype=np.int32), offsets(degree), target[kept])
    edges, height = np.flatnonzero(kept), None
    if layers := find_layers(planned):
        order, height = layers
        planned, moved = reorder(planned, order)
        edges = edges[moved]
    uses = [_uses(kind == own, members, lines) for own in np.flatnonzero(np.bincount(kind[is_leaf]))]
    return Plan(planned, edges, bundles, uses, _flow_lines(planned, bundles), height)


def _flow_lines(circuit: Circuit, bundles: int) -> Ints:
    """A node whose only parent is a product has that product's flow. They share a line, if possible a bundle's."""
    kind, _, start, child = circuit
    products = np.flatnonzero(kind == PRODUCT)
    degree = np.diff(start)[products]
    factors, top = child[spans(start[products], degree)], np.arange(len(kind))
    is_only = np.bincount(child, minlength=len(kind))[factors] == 1
    top[factors[is_only]] = np.repeat(products, degree)[is_only]
    while not np.array_equal(higher := top[top], top):
        top = higher
    line = np.full(len(kind), -1, dtype=np.int32)
    line[top[:bundles]] = np.arange(bundles)
    lacking = np.flatnonzero((top == np.arange(len(kind))) & (line < 0))
    line[lacking] = bundles + np.arange(len(lacking))
    return np.concatenate((np.arange(bundles, dtype=np.int32), line[top[bundles:]]))


def _uses(in_family: Bools, members: Longs, lines: Longs) -> Uses:
    chosen = in_family[members]
    return Uses(np.cumsum(in_family)[members[chosen]] - 1, lines[chosen])
