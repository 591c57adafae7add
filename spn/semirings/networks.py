"""A sum-product network as the probabilistic case of a sum-product function."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import padd
from spn.base.arrays import Floats, offsets, spans
from spn.model.circuit import SUM
from spn.model.flat import CURVE, Curve, Flat, Interval, Values, objects
from spn.model.graphical import AnyModel
from spn.model.leaves import TABLE, densities
from spn.model.leaves.family import Density
from spn.model.network import Network
from spn.model.variables import Variable
from spn.semirings.function import Function
from spn.semirings.semiring import SUM_PRODUCT, Semiring


def from_network(network: AnyModel, semiring: Semiring = SUM_PRODUCT) -> Function:
    """Return a network as a function to sum in `semiring`. It shares the network's circuit.

    If the semiring multiplies by adding, each number becomes its log, negated if it adds by `min`.
    A graphical model is compiled first.
    """
    if not isinstance(network, Network):
        from spn.compilers.elimination.compiling import compile_network

        network = compile_network(network)
    if semiring.multiply is not operator.add:
        return Function.of(_flatten(network, lambda numbers: numbers, np.exp))
    sign = -1.0 if semiring.add is min else 1.0
    with np.errstate(divide="ignore"):
        return Function.of(_flatten(network, lambda numbers: sign * np.log(numbers), lambda log: sign * log))


def as_function(function: Function | AnyModel, semiring: Semiring) -> Function:
    return function if isinstance(function, Function) else from_network(function, semiring)


def symbolic(network: Network) -> tuple[Function, dict[str, float]]:
    """Return a network with the `padd` parameter `wN_K` as the weight of sum N's child K, and their values.

    Its total under `COUNT` is the network's polynomial, which has a term for each tree in the network.
    """
    flat, (kind, _, start, _) = from_network(network).flat, network.circuit
    sums = np.flatnonzero(kind == SUM)
    degree = np.diff(start)[sums]
    names = [f"w{node}_{place}" for node, count in zip(sums, degree, strict=True) for place in range(count)]
    edges, weight = spans(start[sums], degree), np.full(start[-1], None)
    weight[edges] = objects([padd.Expression.parameter(name) for name in names])
    values = dict(zip(names, network.parameters.weight[edges].tolist(), strict=True))
    return Function.of(flat._replace(weight=weight)), values


def _flatten(network: Network, from_plain: Callable[[Floats], Values], from_log: Callable[[float], Any]) -> Flat:
    circuit, (weight, table_start, table) = network.circuit, network.parameters
    variables: Sequence[Variable | Interval] = network.variables
    detail, curves = table_start[:-1], []
    if not network.sizes.all():
        lengths, continuous = np.diff(table_start), circuit.kind > TABLE
        curves = [_curve(density, from_log) for density in densities(network)]
        table = table[np.repeat(~continuous, lengths)]
        detail = np.where(continuous, np.cumsum(continuous) - 1, offsets(lengths * ~continuous)[:-1])
        circuit = circuit._replace(kind=np.where(continuous, np.uint8(CURVE), circuit.kind))
        variables = [v if v.states else Interval(v.name, -math.inf, math.inf) for v in network.variables]
    return Flat(variables, network.sizes, circuit, detail, from_plain(table), curves, from_plain(weight), True, True)


def _curve(density: Density, from_log: Callable[[float], Any]) -> Curve:
    return Curve(lambda x: from_log(density.log_value(x)), from_log(density.log_mass), density.mode)
