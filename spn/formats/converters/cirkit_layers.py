"""cirkit 0.3: a symbolic circuit, whose trained numbers live in the context that compiled it."""

from functools import partial
from typing import Any

import numpy as np

from spn.base.arrays import Floats, Ints
from spn.base.errors import InputError
from spn.formats.converters.layering import LayerBuilder, class_name, from_layers, logits_of, numbers, refusal
from spn.model.network import Network

_INNER = "SumLayer", "HadamardLayer", "KroneckerLayer"
_INPUTS = "CategoricalLayer", "BinomialLayer", "GaussianLayer", "EmbeddingLayer"


def from_cirkit(circuit: Any, context: Any = None, *, output: int | None = None) -> Network:
    """Return the network of a cirkit circuit, symbolic or compiled, with the numbers that it has now.

    `context` is the `PipelineContext` that compiled it, and by default that of `cirkit.pipeline.compile`.
    Variable `i` is named `xi`. Where the circuit has several outputs, `output` picks one.

    Raises:
        InputError: the context did not compile the circuit, a number is negative, or a network lacks a kind of layer.
    """
    if not hasattr(circuit, "layer_inputs"):
        raise InputError(f"expected a cirkit circuit, not a {class_name(circuit)}")
    if context is None:
        from cirkit.pipeline import _PIPELINE_CONTEXT

        context = _PIPELINE_CONTEXT.get()
    if not hasattr(context, "get_symbolic_circuit"):
        raise InputError(f"expected the PipelineContext that compiled the circuit, not a {class_name(context)}")
    if context.has_symbolic(circuit):
        circuit = context.get_symbolic_circuit(circuit)
    if not context.is_compiled(circuit):
        raise InputError("this context did not compile the circuit; pass the one that did, which has its parameters")

    def inputs(layer: Any) -> Any:
        return circuit.outputs if layer is circuit else circuit.layer_inputs(layer)

    return from_layers(circuit, inputs, partial(_add_layer, context, circuit), output)


def _add_layer(context: Any, circuit: Any, builder: LayerBuilder, layer: Any, below: list[Ints]) -> Ints:
    if layer is circuit:
        return np.concatenate(below)
    if (kind := class_name(layer)) not in _INNER + _INPUTS:
        raise refusal(_INNER + _INPUTS)
    # A reference compiles to a pointer into the trained tensor, however the context has folded and fused the layers.
    own = {name: numbers(context._compiler.compile_parameter(graph.ref())())[0] for name, graph in layer.params.items()}
    if kind == "SumLayer":
        return builder.sums(np.concatenate(below), own["weight"])
    if kind in _INNER:
        return builder.elementwise_products(below) if kind == "HadamardLayer" else builder.outer_products(below)
    return _add_input_layer(builder, layer, own)


def _add_input_layer(builder: LayerBuilder, layer: Any, own: dict[str, Floats]) -> Ints:
    [variable] = layer.scope
    match class_name(layer):
        case "CategoricalLayer":  # cirkit does not normalise its logits.
            return builder.tables(variable, own["probs"] if "probs" in own else np.exp(own["logits"]))
        case "BinomialLayer":
            logits = own["logits"] if "logits" in own else logits_of(own["probs"])
            return builder.binomials(variable, layer.total_count, logits)
        case "EmbeddingLayer":
            return builder.tables(variable, own["weight"])
    bells = builder.gaussians(variable, own["mean"], own["stddev"])
    if "log_partition" not in own:
        return bells
    return builder.sums(bells[:, np.newaxis], np.exp(own["log_partition"])[:, np.newaxis])
