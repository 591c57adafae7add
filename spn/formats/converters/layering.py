"""Turning a library's graph of layers into a network, a whole layer at a time.

A converted layer is an array of node numbers, in whatever shape its library gives to the layer's values.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spn.base.arrays import Floats, Ints, Longs, offsets
from spn.base.errors import InputError, NodeError
from spn.formats.binomials import binomial_probabilities
from spn.model.builder import MAX_TABLE_CELLS, assemble
from spn.model.circuit import PRODUCT, SUM, Circuit
from spn.model.leaves import TABLE
from spn.model.leaves.gaussian import Gaussian
from spn.model.network import Network, Parameters
from spn.model.trees import tree_circuit

MAX_EDGES = 200_000_000

ONE = 0  # The node of the constant one, which pads a product.

_Array = NDArray[Any]
_NONE = np.empty(0, dtype=np.int32)


class LayerBuilder:
    """Collects arrays of nodes. A node's children or numbers lie along the last axis, and the other axes broadcast."""

    def __init__(self) -> None:
        self.size = self._edges = self._cells = 0
        self._parts: list[tuple[ArrayLike, ...]] = []  # Views, so that tied and shared arrays are copied only once.
        self._add(PRODUCT, ())

    def sums(self, children: Ints, weights: Floats) -> Ints:
        children, weights = np.broadcast_arrays(children, weights)
        self._reserve(edges=weights.size)
        is_kept = weights != 0
        if 2 * np.count_nonzero(is_kept) > weights.size:  # With its few zeros, the layer stays a matrix.
            return self._add(SUM, weights.shape[:-1], degree=weights.shape[-1], child=children, weight=weights)
        is_kept[..., 0] |= ~is_kept.any(axis=-1)
        degree = is_kept.sum(axis=-1)
        return self._add(SUM, degree.shape, degree=degree, child=children[is_kept], weight=weights[is_kept])

    def products(self, children: Ints) -> Ints:
        """A product of a single node is that node."""
        self._reserve(edges=children.size)
        is_factor = children != ONE
        degree, nodes = is_factor.sum(axis=-1), np.array(children.max(axis=-1))
        is_new = degree > 1
        child = children[is_factor & is_new[..., np.newaxis]]
        nodes[is_new] = self._add(PRODUCT, degree[is_new].shape, degree=degree[is_new], child=child, weight=1.0)
        return nodes

    def elementwise_products(self, factors: Sequence[Ints]) -> Ints:
        return self.products(np.stack(np.broadcast_arrays(*factors), axis=-1))

    def outer_products(self, factors: Sequence[Ints]) -> Ints:
        """Multiply one node from the last axis of each factor, in every way. The last factor's varies fastest."""
        self._reserve(edges=factors[0][..., 0].size * np.prod([own.shape[-1] for own in factors], dtype=float))
        axes = range(-len(factors), 0)
        spread = [np.expand_dims(own, [a for a in axes if a != axis]) for axis, own in zip(axes, factors, strict=True)]
        nodes = self.elementwise_products(spread)
        return nodes.reshape(*nodes.shape[: -len(factors)], -1)

    def tables(self, variable: ArrayLike, values: Floats) -> Ints:
        self._reserve(cells=values.size)
        return self._add(TABLE, values.shape[:-1], variable=variable, table=values)

    def binomials(self, variable: ArrayLike, trials: ArrayLike, logits: Floats) -> Ints:
        """Unlike the other methods, this and `gaussians` take one number a node."""
        successes = np.arange(int(np.max(trials)) + 1)
        self._reserve(cells=logits.size * len(successes))
        log_p, log_q = -np.logaddexp(0, -logits), -np.logaddexp(0, logits)
        trials, log_p, log_q = (np.expand_dims(own, -1) for own in (trials, log_p, log_q))
        return self.tables(variable, binomial_probabilities(trials, successes, log_p, log_q))

    def gaussians(self, variable: ArrayLike, mean: Floats, deviation: Floats) -> Ints:
        table = np.stack(np.broadcast_arrays(mean, deviation), axis=-1)
        return self._add(Gaussian.kind, table.shape[:-1], variable=variable, table=table)

    def tree(self, variables: Ints, parent: Longs, tables: Floats) -> int:
        """Add a tree with one root. A variable's table is by its parent's state, and then by its own."""
        count, states, _ = tables.shape
        self._reserve(edges=tables.size + 2 * count * states)
        kind, _, start, child = tree_circuit(parent, np.full(count, states))
        child += self.tables(variables[:, np.newaxis], np.tile(np.eye(states), (count, 1, 1)))[0, 0]
        degree, weights = (
            np.diff(start)[kind == PRODUCT],
            tables[(parent[:, np.newaxis] >= 0) | (np.arange(states) == 0)],
        )
        self._add(PRODUCT, degree.shape, degree=degree, child=child[: degree.sum()])
        return int(self.sums(child[degree.sum() :].reshape(weights.shape), weights)[states * parent.argmin()])

    def build(self, root: int) -> Network:
        """Check the nodes and return the network below `root`. This empties the builder."""
        types = np.uint8, np.int32, np.int64, np.int32, np.float64, np.int64, np.float64
        kind, variable, degree, child, weight, lengths, table = (
            np.concatenate(column, axis=None, dtype=own, casting="unsafe")
            for column, own in zip(zip(*self._parts, strict=True), types, strict=True)
        )
        self._parts.clear()
        circuit = Circuit(kind, variable, offsets(degree), child)
        return assemble(circuit, Parameters(weight, offsets(lengths), table), root=root)

    def _reserve(self, edges: float = 0, cells: int = 0) -> None:
        """Refuse a layer before its arrays are made."""
        if self._edges + edges > MAX_EDGES:
            raise InputError(f"the circuit passes the limit of {MAX_EDGES:,} edges")
        if self._cells + cells > MAX_TABLE_CELLS:
            raise InputError(f"the leaves' tables pass the limit of {MAX_TABLE_CELLS:,} numbers")

    def _add(
        self,
        kind: int,
        shape: tuple[int, ...],
        variable: ArrayLike = -1,
        degree: ArrayLike = 0,
        child: _Array = _NONE,
        weight: ArrayLike = 1.0,
        table: _Array = _NONE,
    ) -> Ints:
        kinds, variable, degree, lengths = (np.full(shape, own) for own in (kind, variable, degree, table.shape[-1]))
        self._parts.append((kinds, variable, degree, child, np.broadcast_to(weight, child.shape), lengths, table))
        self.size, self._edges, self._cells = self.size + kinds.size, self._edges + child.size, self._cells + table.size
        return np.arange(self.size - kinds.size, self.size, dtype=np.int32).reshape(shape)


def from_layers(
    top: Any,
    inputs: Callable[[Any], Sequence[Any]],
    add: Callable[[LayerBuilder, Any, list[Any]], Any],
    output: int | None,
) -> Network:
    """Return the network of one node of the `top` layer. `add` converts a layer, given its converted `inputs`.

    Raises:
        InputError: a layer cannot be converted, and the message names its class; or `output` picks no node.
    """
    builder, converted, ends, names = LayerBuilder(), dict[int, Any](), [], []
    for layer in _inputs_first(top, inputs):
        names.append(class_name(layer))
        try:
            converted[id(layer)] = add(builder, layer, [converted[id(below)] for below in inputs(layer)])
        except InputError as error:
            raise InputError(f"{names[-1]}: {error}") from None
        ends.append(builder.size)
    roots = np.ravel(converted[id(top)])
    if output is None and len(roots) > 1:
        raise InputError(f"the circuit has {len(roots)} outputs, such as one for each class; pick one with `output=0`")
    if not isinstance(output or 0, Integral) or not 0 <= (output or 0) < len(roots):
        raise InputError(f"`output` is a whole number from 0 to {len(roots) - 1}, not {output!r}")
    try:
        return builder.build(int(roots[output or 0]))
    except NodeError as error:
        raise InputError(f"{names[bisect_right(ends, error.node)]}: {error.cause}") from None


def _inputs_first(top: Any, inputs: Callable[[Any], Sequence[Any]]) -> Iterator[Any]:
    """The libraries' own walks recurse, which a long chain does not survive."""
    stack, seen = [(top, iter(inputs(top)))], {id(top)}
    while stack:
        below = next((own for own in stack[-1][1] if id(own) not in seen), None)
        if below is None:
            yield stack.pop()[0]
        else:
            seen.add(id(below))
            stack.append((below, iter(inputs(below))))


def class_name(layer: object) -> str:
    """Layers are told apart by this, and not by `isinstance`: a subclass may compute something else."""
    return type(layer).__name__


def refusal(known: Sequence[str]) -> InputError:
    return InputError(f"this kind of layer cannot be converted; the kinds that can: {', '.join(known)}")


def numbers(tensor: Any) -> Floats:
    """Return a torch tensor of any device and precision as an array."""
    if tensor.is_complex():
        raise InputError("its parameters are complex numbers, and a network's are real and not negative")
    return np.asarray(tensor.detach().cpu().double().numpy())


def logits_of(probabilities: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):  # A NaN is refused with the leaf.
        return np.log(probabilities) - np.log1p(-probabilities)
