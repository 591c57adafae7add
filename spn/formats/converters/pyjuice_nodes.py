"""PyJuice 2: vectors of nodes, joined block by block."""

from typing import Any

import numpy as np

from spn.base.arrays import Floats, Ints, offsets
from spn.base.errors import InputError
from spn.formats.converters.layering import LayerBuilder, class_name, from_layers, numbers, refusal
from spn.model.network import Network

_DISTRIBUTIONS = "Categorical", "Bernoulli", "Gaussian", "Literal"


def from_pyjuice(circuit: Any, *, output: int | None = None) -> Network:
    """Return the network of a compiled PyJuice circuit, or of its root nodes, as `pyjuice.load` returns them.

    Variable `i` is named `xi`. Where the root has several nodes, `output` picks one.

    Raises:
        InputError: the circuit has no parameters yet, or a kind of node that a network lacks.
    """
    if hasattr(circuit, "root_ns"):
        circuit.update_parameters()  # Training changes only the compiled copy.
        circuit = circuit.root_ns
    if not hasattr(circuit, "num_node_blocks"):
        raise InputError(f"expected a PyJuice circuit or its root nodes, not a {class_name(circuit)}")
    return from_layers(circuit, lambda nodes: nodes.chs, _add_nodes, output)


def _add_nodes(builder: LayerBuilder, nodes: Any, below: list[Ints]) -> Ints:
    match class_name(nodes):
        case "InputNodes":
            return _add_inputs(builder, nodes)
        case "ProdNodes":
            edges, size = np.asarray(nodes.edge_ids.cpu()), nodes.block_size if nodes.is_block_sparse() else 1
            return builder.elementwise_products(
                [own.reshape(-1, size)[edges[:, at]].ravel() for at, own in enumerate(below)]
            )
        case "SumNodes":
            return _add_sum_blocks(builder, nodes, np.concatenate(below).reshape(-1, nodes.ch_block_size))
    raise refusal(["InputNodes", "ProdNodes", "SumNodes"])


def _add_inputs(builder: LayerBuilder, nodes: Any) -> Ints:
    kind = class_name(nodes.dist)
    if kind not in _DISTRIBUTIONS or len(nodes.scope) != 1:
        raise InputError(f"a {kind} cannot be converted; these can, over one variable: {', '.join(_DISTRIBUTIONS)}")
    [variable] = nodes.scope
    if kind == "Literal":
        return builder.tables(variable, np.eye(1, max(2, nodes.dist.lit + 1), nodes.dist.lit)).repeat(nodes.num_nodes)
    values = _parameters(nodes).reshape(nodes.num_nodes, -1)
    if kind == "Gaussian":
        return builder.gaussians(variable, *values.T)
    return builder.tables(variable, values if kind == "Categorical" else np.hstack((1 - values, values)))


def _add_sum_blocks(builder: LayerBuilder, nodes: Any, child_blocks: Ints) -> Ints:
    """An edge joins a block of sums with a block of children, and has a matrix of weights."""
    (parent, child), weights = np.asarray(nodes.edge_ids.cpu()), _parameters(nodes)
    by_parent, degree = np.argsort(parent, kind="stable"), np.bincount(parent, minlength=nodes.num_node_blocks)
    sums = np.empty((len(degree), nodes.block_size), dtype=np.int32)
    for count in np.unique(degree):
        blocks = np.flatnonzero(degree == count)
        edges = by_parent[offsets(degree)[blocks, np.newaxis] + np.arange(count)]
        matrices = weights[edges].swapaxes(1, 2).reshape(len(blocks), nodes.block_size, -1)
        sums[blocks] = builder.sums(child_blocks[child[edges]].reshape(len(blocks), 1, -1), matrices)
    return sums.ravel()


def _parameters(nodes: Any) -> Floats:
    if (tensor := nodes.get_source_ns().get_params()) is None:
        raise InputError("these nodes have no parameters yet; train the circuit, or call `init_parameters` on its root")
    return numbers(tensor)
