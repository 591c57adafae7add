"""SPFlow 1: modules whose values are shaped (features, channels, repetitions).

Here the channels come last, since most modules sum or multiply over them: (features, repetitions, channels).
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from spn.base.arrays import Floats, Ints
from spn.base.errors import InputError
from spn.formats.converters.layering import ONE, LayerBuilder, class_name, from_layers, numbers, refusal
from spn.model.network import Network

_AXES = 0, 2, 1  # Turns either order into the other.
_AXIS_OF_DIM = {1: 0, 2: 2, 3: 1}  # SPFlow's own numbers count the rows as dimension 0.

# Models that only hand the data on, and the attribute that holds what they hand it to.
_WRAPPERS = {
    "RatSPN": "root_node",
    "Einet": "root_node",
    "NaiveBayes": "root_node",
    "ConvPc": "inputs",
    "ImageWrapper": "module",
}


def from_spflow(model: Any, *, output: int | None = None) -> Network:
    """Return the network of an SPFlow 1 module: the product of its features, if it has several.

    Variable `i` is named `xi`. Where the module has several channels or repetitions, `output` picks one.

    Raises:
        InputError: a network lacks one of its kinds of module.
    """
    if not hasattr(model, "out_shape"):
        raise InputError(f"expected a module of SPFlow 1, not a {class_name(model)}")

    def add(builder: LayerBuilder, module: Any, below: list[Any]) -> Any:
        nodes = _add_module(builder, module, below)
        if module is not model:
            return nodes
        return builder.products((np.concatenate(nodes) if isinstance(nodes, list) else nodes).T)

    return from_layers(model, _inputs, add, output)


def _inputs(module: Any) -> list[Any]:
    if class_name(module) in _WRAPPERS:
        return [getattr(module, _WRAPPERS[class_name(module)])]
    if class_name(module) not in _INNER:
        return []
    return list(module.inputs) if class_name(module.inputs) == "ModuleList" else [module.inputs]


def _add_module(builder: LayerBuilder, module: Any, below: list[Any]) -> Ints | list[Ints]:
    parts = [part for own in below for part in (own if isinstance(own, list) else [own])]  # A split gives several.
    if (kind := class_name(module)) in _INNER:
        return _INNER[kind](builder, module, parts)
    if kind in _WRAPPERS:
        return np.asarray(parts[0])
    if kind not in _LEAVES:
        raise refusal([*_LEAVES, *_INNER, *_WRAPPERS])
    if module.is_conditional:
        raise InputError("a leaf whose parameters are a function of other variables cannot be converted")
    return _LEAVES[kind](builder, module, np.reshape(module.scope.query, (-1, 1, 1))).transpose(_AXES)


def _categorical(builder: LayerBuilder, leaf: Any, variables: Ints) -> Ints:
    return builder.tables(variables, np.exp(numbers(leaf.distribution().logits)))


def _binomial(builder: LayerBuilder, leaf: Any, variables: Ints) -> Ints:
    trials = numbers(leaf.total_count) if class_name(leaf) == "Binomial" else 1
    return builder.binomials(variables, trials, numbers(leaf.logits))


def _normal(builder: LayerBuilder, leaf: Any, variables: Ints) -> Ints:
    return builder.gaussians(variables, numbers(leaf.loc), numbers(leaf.scale))


def _chow_liu_tree(builder: LayerBuilder, leaf: Any, variables: Ints) -> Ints:
    """The first feature holds the whole tree. A table's last two axes become the parent's state and its own."""
    tables, parents = np.exp(numbers(leaf.log_cpt)).swapaxes(-1, -2), np.array(leaf.parents.tolist())
    if np.count_nonzero(parents == -1) != 1:
        raise InputError("this leaf has no tree yet; fit it first")
    nodes = np.full(tables.shape[:3], ONE, dtype=np.int32)
    for channel, repetition in np.ndindex(nodes.shape[1:]):
        nodes[0, channel, repetition] = builder.tree(variables.ravel(), parents, tables[:, channel, repetition])
    return nodes


def _weights(module: Any, *axes: int) -> Floats:
    return np.exp(numbers(module.log_weights)).transpose(axes)  # In single precision, small ones would be 0.


def _mix_channels(builder: LayerBuilder, nodes: Ints, weights: Floats) -> Ints:
    """The weights are (features, repetitions, channels out, channels in)."""
    return builder.sums(nodes[:, :, np.newaxis], weights)


def _sum(builder: LayerBuilder, module: Any, parts: list[Ints]) -> Ints:
    return _mix_channels(builder, parts[0], _weights(module, 0, 3, 2, 1))


def _mix_repetitions(builder: LayerBuilder, module: Any, parts: list[Ints]) -> Ints:
    return builder.sums(parts[0].transpose(_AXES), _weights(module, 0, 1, 2))[:, np.newaxis]


def _elementwise_sum(builder: LayerBuilder, module: Any, parts: list[Ints]) -> Ints:
    children = np.stack(np.broadcast_arrays(*parts), axis=-1)[:, :, :, np.newaxis]
    sums = builder.sums(children, _weights(module, 0, 4, 1, 2, 3))
    return sums.reshape(*sums.shape[:2], -1)


def _linsum(builder: LayerBuilder, module: Any, parts: list[Ints]) -> Ints:
    return _mix_channels(builder, builder.elementwise_products(parts[:2]), _weights(module, 0, 2, 1, 3))


def _einsum(builder: LayerBuilder, module: Any, parts: list[Ints]) -> Ints:
    weights = _weights(module, 0, 2, 1, 3, 4)
    return _mix_channels(builder, builder.outer_products(parts[:2]), weights.reshape(*weights.shape[:3], -1))


def _sum_convolution(builder: LayerBuilder, module: Any, parts: list[Ints]) -> Ints:
    """The kernel tiles a square image. If the image is smaller, every pixel takes the kernel's first weights."""
    side = math.isqrt(len(parts[0]))
    size = module.kernel_size if module.kernel_size <= side else 1
    row, column = np.divmod(np.arange(len(parts[0])), side)
    return _mix_channels(builder, parts[0], _weights(module, 2, 3, 4, 0, 1)[row % size, column % size])


def _product_convolution(builder: LayerBuilder, module: Any, parts: list[Ints]) -> Ints:
    side, rest = math.isqrt(len(parts[0])), parts[0].shape[1:]
    margins = (module.padding_h,) * 2, (module.padding_w,) * 2, (0, 0), (0, 0)
    image = np.pad(parts[0].reshape(side, side, *rest), margins, constant_values=ONE)
    height, width = module.kernel_size_h, module.kernel_size_w
    patches = np.lib.stride_tricks.sliding_window_view(image, (height, width), axis=(0, 1))[::height, ::width]
    return builder.products(patches.reshape(-1, *rest, height * width))


def _factorize(builder: LayerBuilder, module: Any, parts: list[Ints]) -> Ints:
    is_member = numbers(module.indices).transpose(1, 2, 0) > 0  # By feature out, repetition and feature in.
    members = np.argsort(~is_member, axis=-1, kind="stable")[..., : is_member.sum(axis=-1).max()]
    repetition = np.arange(parts[0].shape[1])[:, np.newaxis]
    is_real = np.take_along_axis(is_member, members, axis=-1)[..., np.newaxis]
    return builder.products(np.where(is_real, parts[0][members, repetition], ONE).swapaxes(-1, -2))


def _split_consecutive(_: LayerBuilder, module: Any, parts: list[Ints]) -> list[Ints]:
    axis, size = _AXIS_OF_DIM[module.dim], len(parts[0]) // module.num_splits
    return np.split(parts[0], range(size, parts[0].shape[axis], size), axis)


_LEAVES: dict[str, Callable[[LayerBuilder, Any, Any], Ints]] = {
    "Categorical": _categorical,
    "Bernoulli": _binomial,
    "Binomial": _binomial,
    "Normal": _normal,
    "CLTree": _chow_liu_tree,
}

_INNER: dict[str, Callable[[LayerBuilder, Any, list[Ints]], Ints | list[Ints]]] = {
    "Sum": _sum,
    "ElementwiseSum": _elementwise_sum,
    "RepetitionMixingLayer": _mix_repetitions,
    "Product": lambda builder, _, parts: builder.products(np.moveaxis(parts[0], 0, -1))[np.newaxis],
    "ElementwiseProduct": lambda builder, _, parts: builder.elementwise_products(parts),
    "OuterProduct": lambda builder, _, parts: builder.outer_products(parts),
    "Factorize": _factorize,
    "LinsumLayer": _linsum,
    "EinsumLayer": _einsum,
    "SumConv": _sum_convolution,
    "ProdConv": _product_convolution,
    "Cat": lambda _, module, parts: np.concatenate(parts, _AXIS_OF_DIM[module.dim]),
    "SplitConsecutive": _split_consecutive,
    "SplitInterleaved": lambda _, module, parts: [parts[0][at :: module.num_splits] for at in range(module.num_splits)],
    "SplitByIndex": lambda _, module, parts: [parts[0][group] for group in module.indices],
}
