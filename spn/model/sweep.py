"""The compiled pass from a circuit's leaves to its root, in any numeric semiring, on a block of rows."""

import math
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import inner, kernel
from spn.base.arrays import Floats
from spn.base.elementary import exp, log
from spn.model.circuit import LEAF, PRODUCT, Circuit
from spn.model.dense import Dense, multiply_up

ADD, MULTIPLY, MAX, MIN, LOG_ADD = range(5)


class Operators(NamedTuple):
    """A numeric semiring: the codes of its two operations, and their identities."""

    add: int
    multiply: int
    zero: float
    one: float


LOG_SUM = Operators(LOG_ADD, ADD, -math.inf, 0.0)


def sweep(
    circuit: Circuit, values: Floats, operators: Operators, weight: Floats | None = None, dense: Dense | None = None
) -> None:
    """Fill `values[node, row]` for the sums and products of a sorted circuit, from the values of its leaves.

    `values` is the caller's workspace: a C-ordered float64 array, in which the caller has filled the leaves.
    `weight` has one semiring element an edge (a log, under `LOG_SUM`), which multiplies that child of a sum.
    Blocks of 64 to 1,024 rows are fastest, and a single row has a loop of its own.
    Under `LOG_SUM`, a block goes through the `dense` layers as matrices.
    """
    if values.ndim != 2 or len(values) != len(circuit.kind):  # Kernels do not check bounds.
        raise ValueError("values needs one line for each node")
    if weight is not None and weight.shape != circuit.child.shape:
        raise ValueError("weight needs one entry for each edge")
    if LOG_ADD in operators[:2] and operators != LOG_SUM:
        raise ValueError("LOG_ADD goes only with ADD, as in LOG_SUM")
    add, multiply, zero, one = operators
    weight = np.empty(0) if weight is None else weight
    rows = values.shape[1]
    if rows == 1:
        _sweep_row(circuit, values[:, 0], weight, add, multiply, float(zero), float(one), np.empty(256))
    elif add == LOG_ADD:
        _sweep_logs(circuit, values, weight, dense, np.empty(rows))
    else:
        _sweep_block(circuit, values, weight, add, multiply, float(zero), float(one), np.empty(rows))


@inner
def _apply(code: int, a: float, b: float) -> float:
    if code == ADD:
        return a + b
    if code == MULTIPLY:
        return a * b
    if code == MIN:
        return b if b < a else a
    return b if b > a else a  # The first half of LOG_ADD, too.


@kernel
def _sweep_row(
    circuit: Circuit, values: Floats, weight: Floats, add: int, multiply: int, zero: float, one: float, terms: Floats
) -> None:
    kind, _, start, child = circuit
    weighted = len(weight) > 0
    for node in range(len(kind)):
        if kind[node] >= LEAF:
            continue
        edges = range(np.uint64(start[node]), np.uint64(start[node + 1]))  # Unsigned indices need no check.
        if kind[node] == PRODUCT:
            value = one
            for edge in edges:
                value = _apply(multiply, value, values[np.uint32(child[edge])])
        else:
            value, nonzero_terms = zero, 0
            for edge in edges:
                term = values[np.uint32(child[edge])]
                nonzero_terms += term != zero
                value = _apply(add, value, _apply(multiply, term, weight[edge]) if weighted else term)
            if add == LOG_ADD and nonzero_terms > 1 and math.isfinite(value):
                total = 0.0
                for first in range(start[node], start[node + 1], len(terms)):
                    count = min(len(terms), start[node + 1] - first)
                    for at in range(count):
                        place = np.uint64(first + at)
                        terms[at] = values[np.uint32(child[place])] + (weight[place] if weighted else 0.0) - value
                    for at in range(count):  # Apart from the look-ups and the total, this is vectorised.
                        terms[at] = exp(terms[at])
                    for at in range(count):
                        total += terms[at]
                value += math.log(total)
        values[node] = value


@inner
def _combine_rows(code: int, out: Floats, terms: Floats) -> None:
    # With a constant code, each loop is compiled to vector instructions.
    if code == ADD:
        for row in range(len(out)):
            out[row] = _apply(ADD, out[row], terms[row])
    elif code == MULTIPLY:
        for row in range(len(out)):
            out[row] = _apply(MULTIPLY, out[row], terms[row])
    elif code == MIN:
        for row in range(len(out)):
            out[row] = _apply(MIN, out[row], terms[row])
    else:
        for row in range(len(out)):
            out[row] = _apply(MAX, out[row], terms[row])


@kernel
def _sweep_block(
    circuit: Circuit, values: Floats, weight: Floats, add: int, multiply: int, zero: float, one: float, term: Floats
) -> None:
    kind, _, start, child = circuit
    for node in range(len(kind)):
        if kind[node] >= LEAF:
            continue
        out = values[node]
        is_product = kind[node] == PRODUCT
        for row in range(len(out)):
            out[row] = one if is_product else zero
        for edge in range(start[node], start[node + 1]):
            if is_product or len(weight) == 0:
                _combine_rows(multiply if is_product else add, out, values[child[edge]])
            else:
                factor = weight[edge]
                for row in range(len(out)):
                    term[row] = factor
                _combine_rows(multiply, term, values[child[edge]])
                _combine_rows(add, out, term)


@kernel
def _sweep_logs(circuit: Circuit, values: Floats, weight: Floats, dense: Dense | None, total: Floats) -> None:
    kind, _, start, child = circuit
    rows = len(total)
    for node in range(len(kind)):
        if kind[node] >= LEAF:
            continue
        out = values[node]
        if kind[node] == PRODUCT:
            for row in range(rows):
                out[row] = 0.0
            for edge in range(start[node], start[node + 1]):
                below = values[child[edge]]
                for row in range(rows):
                    out[row] += below[row]
            continue
        if dense is not None:  # Numba compiles this only for a network that has layers.
            if dense.height[node]:
                multiply_up(circuit, dense, node, values)
            if dense.is_multiplied[node]:
                continue
        for row in range(rows):
            out[row], total[row] = -math.inf, 0.0
        for edge in range(start[node], start[node + 1]):
            below, shift = values[child[edge]], weight[edge] if len(weight) else 0.0
            for row in range(rows):
                term = below[row] + shift
                out[row] = term if term > out[row] else out[row]
        for edge in range(start[node], start[node + 1]):
            below, shift = values[child[edge]], weight[edge] if len(weight) else 0.0
            for row in range(rows):
                total[row] += exp(below[row] + shift - out[row])
        for row in range(rows):
            out[row] += log(total[row])  # Where the largest term is infinite, this adds a finite number.
