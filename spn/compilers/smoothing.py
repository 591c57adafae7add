"""From a decomposable function to a network, in which every term of a sum has all of the sum's variables."""

import functools
import math
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.base.precision import LOG_STEP
from spn.model.builder import Builder
from spn.model.circuit import LEAF, upward
from spn.model.flat import CONSTANT, INDICATOR, STARTER, Flat
from spn.model.network import Network
from spn.model.variables import Variable

_MAX_LOG = 1e6  # A larger factor would take thousands of nodes, and leave too few decimals for a proof.


class _Part(NamedTuple):
    """`exp(log_factor)` times a node of the network, or that constant if there is no scope."""

    log_factor: float
    node: int = -1
    first: int = 0  # The scope is the places `first + i`, for each bit `i` that is set in `bits`.
    bits: int = 0


_ZERO = _Part(-math.inf)


def smooth(flat: Flat, log_table: Floats, log_weight: Floats | None) -> Network:
    """Return the network of a decomposable function of discrete variables, given the logs of its numbers.

    Constants fold into the weights of sums, and a variable that a term lacks gets a leaf of ones.

    Raises:
        InputError: it has no variable, or its values span too many orders of magnitude.
    """
    kind, variable, start, _ = flat.circuit
    variables = [own for own in flat.variables if isinstance(own, Variable)]
    if not variables:
        raise InputError("a network needs a variable, and this function has none")
    # In the order of the leaves, a scope tends to be a run of places, which takes few products of ones.
    numbers = [*dict.fromkeys([*variable[variable >= 0].tolist(), *range(len(variables))])]
    maker, place = _Maker(variables, numbers), np.argsort(numbers).tolist()
    parts = [_ZERO] * len(kind)
    for node in np.flatnonzero(kind >= LEAF).tolist():
        number, at = int(variable[node]), int(flat.detail[node])
        if kind[node] in (CONSTANT, STARTER):
            parts[node] = _Part(float(log_table[at])) if kind[node] == CONSTANT else _Part(0.0) if at else _ZERO
        elif kind[node] == INDICATOR:
            parts[node] = maker.indicator(place[number], at)
        else:
            parts[node] = maker.table(place[number], log_table[at : at + flat.sizes[number]])
    for node, is_sum, below in upward(flat.circuit, parts):
        if is_sum and log_weight is not None:
            shifts = log_weight[start[node] : start[node + 1]].tolist()
            below = [p._replace(log_factor=p.log_factor + shift) for p, shift in zip(below, shifts, strict=True)]
        parts[node] = maker.sum(below) if is_sum else maker.product(below)
    root = maker.completed(parts[-1], 0, (1 << len(variables)) - 1)
    return maker.builder.build(maker.scaled(root, parts[-1].log_factor))


class _Maker:
    def __init__(self, variables: list[Variable], numbers: list[int]) -> None:
        self.builder, self.variables, self.numbers = Builder(variables), variables, numbers
        self.ones = functools.cache(self._ones)

    def indicator(self, place: int, state: int) -> _Part:
        return _Part(0.0, self.builder.indicator(self.numbers[place], state), place, 1)

    def table(self, place: int, logs: Floats) -> _Part:
        if (peak := float(logs.max())) == -math.inf:
            return _ZERO
        if logs[logs > -math.inf].min() > peak - LOG_STEP:
            return _Part(peak, self.builder.categorical(self.numbers[place], np.exp(logs - peak)), place, 1)
        return self.sum([self.indicator(place, at)._replace(log_factor=log) for at, log in enumerate(logs.tolist())])

    def product(self, parts: list[_Part]) -> _Part:
        log_factor, factors = sum(part.log_factor for part in parts), [part for part in parts if part.bits]
        if log_factor == -math.inf or not factors:
            return _Part(log_factor)
        node = factors[0].node if len(factors) == 1 else self.builder.product(part.node for part in factors)
        return _Part(log_factor, node, *_union(factors))

    def sum(self, parts: list[_Part]) -> _Part:
        terms = [part for part in parts if part.log_factor > -math.inf]
        if len(terms) < 2:
            return terms[0] if terms else _ZERO
        (first, bits), peak = _union(terms), max(term.log_factor for term in terms)
        if not bits:
            return _Part(peak + math.log(sum(math.exp(term.log_factor - peak) for term in terms)))
        logs = [max(term.log_factor - peak, -LOG_STEP) for term in terms]
        nodes = [
            self.scaled(self.completed(term, first, bits), term.log_factor - peak - log)
            for term, log in zip(terms, logs, strict=True)
        ]
        return _Part(peak, self.builder.sum(nodes, map(math.exp, logs)), first, bits)

    def completed(self, part: _Part, first: int, bits: int) -> int:
        """Return a part's node, times ones for the rest of this scope."""
        if not part.bits:
            return self.ones(first, bits)
        lacking = bits ^ (part.bits << (part.first - first))
        return self.builder.product((part.node, self.ones(first, lacking))) if lacking else part.node

    def scaled(self, node: int, log_factor: float) -> int:
        """Multiply a node by a factor, in steps if that does not fit a double."""
        if log_factor == -math.inf:
            return self.builder.sum([node], [0.0])
        if abs(log_factor) > _MAX_LOG:
            raise InputError(f"a network cannot hold a factor past exp({_MAX_LOG:,.0f}); scale the values down")
        for _ in range(steps := math.ceil(abs(log_factor) / LOG_STEP)):
            node = self.builder.sum([node], [math.exp(log_factor / steps)])
        return node

    def _ones(self, first: int, bits: int) -> int:
        """Return the function that is 1 on a scope. It is halved at round places, so that scopes share parts."""
        if gap := (bits & -bits).bit_length() - 1:
            return self.ones(first + gap, bits >> gap)
        if bits == 1:
            return self.builder.categorical(
                self.numbers[first], [1.0] * len(self.variables[self.numbers[first]].states)
            )
        last = first + bits.bit_length() - 1
        level = (first ^ last).bit_length() - 1
        low = (last >> level << level) - first
        return self.builder.product((self.ones(first, bits & ((1 << low) - 1)), self.ones(first + low, bits >> low)))


def _union(parts: list[_Part]) -> tuple[int, int]:
    first, bits = min((part.first for part in parts if part.bits), default=0), 0
    for part in parts:
        if part.bits:
            bits |= part.bits << (part.first - first)
    return first, bits
