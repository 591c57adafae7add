"""Rewriting a network without changing its distribution: normal form, and nodes of two children."""

import math
from dataclasses import replace

import numpy as np

from spn.base.arrays import Bools, Floats, Longs, offsets, spans
from spn.base.errors import InputError
from spn.model.builder import Builder, assemble
from spn.model.circuit import LEAF, PRODUCT, Circuit
from spn.model.leaves import TABLE, families
from spn.model.network import Network, Parameters, as_network
from spn.model.sweep import LOG_SUM, sweep


def normalize(network: Network) -> Network:
    """Return the network divided by its total mass, in normal form.

    Every sum's weights add up to 1, every leaf is a distribution, and a part over one discrete variable
    is a single leaf. Parts of no mass are dropped.

    Raises:
        InputError: the whole network has no mass.
    """
    circuit, weight, table = as_network(network).circuit, network.parameters.weight, network.parameters.table.copy()
    log_mass = np.zeros((len(circuit.kind), 1))
    for family in families(network):
        log_mass[family.nodes, 0] = family.normalize(table)
    with np.errstate(divide="ignore", invalid="ignore"):
        sweep(circuit, log_mass, LOG_SUM, np.log(weight))
        parent = np.repeat(log_mass[:, 0], np.diff(circuit.start))
        share = np.exp(np.log(weight) + log_mass[circuit.child, 0] - parent)
    if log_mass[-1, 0] == -math.inf:
        raise InputError("the network is zero everywhere, so it cannot be normalised")
    return _rebuild(network, table, share, log_mass[:, 0] > -math.inf)


def _rebuild(network: Network, table: Floats, share: Floats, alive: Bools) -> Network:
    leaves = np.split(table, network.parameters.table_start[1:-1])
    kinds, variables, start, child = (array.tolist() for array in network.circuit)
    shares = share.tolist()
    builder = Builder(network.variables)
    tables = {node: (variables[node], numbers) for node, numbers in enumerate(leaves) if kinds[node] == TABLE}
    new: dict[int, int] = {}
    for node in np.flatnonzero(alive).tolist():
        is_product = kinds[node] == PRODUCT
        edges = [edge for edge in range(start[node], start[node + 1]) if is_product or shares[edge] > 0]
        below = [child[edge] for edge in edges]
        weights = [1.0 if is_product else shares[edge] for edge in edges]
        if below and all(part in tables for part in below) and (len(below) == 1 or not is_product):
            tables[node] = tables[below[0]][0], np.dot(weights, [tables[part][1] for part in below])
        if node in tables:
            new[node] = builder.categorical(*tables[node])
        elif kinds[node] >= LEAF:
            new[node] = builder.leaf(kinds[node], variables[node], leaves[node])
        else:
            parts = [new[part] for part in below]
            new[node] = builder.product(parts) if is_product else builder.sum(parts, weights)
    return _with_nodes(network, builder.build(root=new[len(kinds) - 1]))


def binarize(network: Network, products: bool = True) -> Network:
    """Return a network of the same values in which no sum, nor by default any product, has over two children.

    A wide node becomes a balanced tree. The weights stay on the lowest edges, and the new edges weigh 1.
    """
    circuit, (weight, table_start, table) = as_network(network).circuit, network.parameters
    wide = (circuit.kind < LEAF) & (products | (circuit.kind != PRODUCT))
    binary, old_edge = split_in_two(circuit, wide)
    table_start = np.pad(table_start, (0, len(binary.kind) - len(circuit.kind)), mode="edge")
    parameters = Parameters(np.append(weight, 1.0)[old_edge], table_start, table)
    return _with_nodes(network, assemble(binary, parameters, network.variables, root=len(circuit.kind) - 1))


def _with_nodes(network: Network, rewritten: Network) -> Network:
    return replace(network, circuit=rewritten.circuit, parameters=rewritten.parameters)


def split_in_two(circuit: Circuit, chosen: Bools) -> tuple[Circuit, Longs]:
    """Halve the chosen nodes until each has at most two children. The new nodes come last, so it is unsorted.

    Also return the old number of each edge, and -1 for a new one.
    """
    kind, first, degree = circuit.kind, circuit.start[:-1], np.diff(circuit.start)
    size = 0
    kinds, degrees, children, old_edges = [], [], [], []
    while len(kind):  # Each round lays out a generation of nodes, given as runs of old edges.
        size += len(kind)
        is_split = chosen & (degree > 2)
        new_degree = np.where(is_split, 2, degree)
        run_first, run_length = spans(first, new_degree), np.ones(new_degree.sum(), dtype=np.int64)
        left, half = offsets(new_degree)[:-1][is_split], (degree[is_split] + 1) // 2
        run_length[left], run_length[left + 1] = half, degree[is_split] - half
        run_first[left + 1] = first[is_split] + half
        is_new = run_length > 1
        kinds.append(kind)
        degrees.append(new_degree)
        children.append(np.where(is_new, size + np.cumsum(is_new) - 1, circuit.child[run_first]))
        old_edges.append(np.where(is_new, -1, run_first))
        kind, first, degree = np.repeat(kind, new_degree)[is_new], run_first[is_new], run_length[is_new]
        chosen = np.ones(len(kind), dtype=np.bool_)
    variable = np.pad(circuit.variable, (0, size - len(circuit.kind)), constant_values=-1)
    start, child = offsets(np.concatenate(degrees)), np.concatenate(children).astype(np.int32)
    return Circuit(np.concatenate(kinds), variable, start, child), np.concatenate(old_edges)
