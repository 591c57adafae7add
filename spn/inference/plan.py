"""A network arranged for many rows at once.

Most nodes of a learned network are leaves under a product. Adding up their logs as one *bundle* keeps the
values of a block of rows small enough for the processor's cache.
"""

from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bytes, Floats, Ints, Longs, offsets, owners, spans
from spn.model.circuit import LEAF, PRODUCT, Circuit
from spn.model.leaves import TABLE
from spn.model.network import Network

_SMALLEST_BUNDLE = 2


class Plan(NamedTuple):
    """The part that depends on the structure alone."""

    circuit: Circuit  # Its first nodes are the bundles, and it has no other leaves.
    edges: Longs  # For each of its edges, the network's edge.
    member_start: Longs  # Bundle `b` is the product of `members[member_start[b]:member_start[b + 1]]`.
    members: Longs  # Leaves of the network.


class Leaves(NamedTuple):
    """The network's leaves as kernels take them, by the network's node numbers."""

    kind: Bytes
    variable: Ints
    table_start: Longs
    table: Floats
    log_table: Floats  # These two mean nothing for a continuous leaf.
    log_mass: Floats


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
    return Plan(
        Circuit(kinds, np.full(len(kinds), -1, dtype=np.int32), offsets(degree), target[kept]),
        np.flatnonzero(kept),
        offsets(np.concatenate((sizes, np.ones(len(singles), dtype=np.int64)))),
        np.concatenate((child[bundled], singles)),
    )


def take_logs(network: Network, plan: Plan) -> tuple[Leaves, Floats]:
    """Return the leaves, and the log weight of each edge of the plan."""
    kind, variable, _, _ = network.circuit
    weight, table_start, table = network.parameters
    leaves = np.flatnonzero(kind >= TABLE)
    mass = np.ones(len(kind))
    with np.errstate(all="ignore"):
        mass[leaves] = np.add.reduceat(table, table_start[leaves])
        return Leaves(kind, variable, table_start, table, np.log(table), np.log(mass)), np.log(weight[plan.edges])


def table_entries(network: Network) -> tuple[Longs, Longs, Longs]:
    """List the numbers of all discrete leaves: where each is in `table`, its slot, and its leaf."""
    nodes = np.flatnonzero(network.circuit.kind == TABLE)
    variables = network.circuit.variable[nodes]
    sizes = network.sizes[variables]
    entries = spans(network.parameters.table_start[nodes], sizes)
    return entries, spans(network.slot_start[variables], sizes), np.repeat(nodes, sizes)
