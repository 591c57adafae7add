"""Dense layers: sums that share their children are a matrix, which BLAS multiplies with a block of rows.

Values stay logs between layers. Within one, each row is divided by its largest child. A sum for which that would
lose digits is not multiplied, and its caller takes it edge by edge.
"""

import math
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import allocating
from spn.base.arrays import Bools, Floats, Ints, Longs, offsets, spans
from spn.base.elementary import exp, log
from spn.model.circuit import SUM, Circuit

# A child below 1e-308 of the largest is rounded to 0. Within these two limits, it has under 1e-278 of any sum.
MAX_WEIGHT = 1e10
_LEAST_SUM = 1e-20
_LARGEST_LOG = 1e6  # The pass down takes differences of logs, which are then still good to ten digits.

_LEAST_SIDE = 4  # A matrix with fewer sums or children than this is no faster than its edges.
_LEAST_EDGES = 2_000  # In all layers together. Below this, loading BLAS takes longer than it usually saves.


class Dense(NamedTuple):
    """What the passes over one block of rows need. A layer's sums stand together, and the first is its *leader*."""

    height: Ints  # By node: the number of sums in the layer that it leads, or 0.
    weight: Floats  # One an edge, in plain scale, and at most `MAX_WEIGHT`.
    is_multiplied: Bools  # By node. The pass up sets it.


def find_layers(circuit: Circuit) -> tuple[Longs, Ints] | None:
    """Group the sums of a sorted circuit that list the same children in the same order, if that is worth it.

    Return an order of the nodes in which each group stands together, and the `height` of the nodes in that order.
    """
    kind, _, start, child = circuit
    degree = np.diff(start)
    sums = np.flatnonzero((kind == SUM) & (degree >= _LEAST_SIDE))
    if degree[sums].sum() < _LEAST_EDGES:
        return None
    # Sums with the same fingerprint are nearly always alike, and the comparison below drops the others.
    marks = np.random.default_rng(0).integers(2**62, size=len(kind))
    prints = np.add.reduceat(marks[child], start[:-1][degree > 0])[np.cumsum(degree > 0)[sums] - 1]
    _, first, group = np.unique(prints, return_index=True, return_inverse=True)
    leader = sums[first[group]]
    is_kept = (degree[sums] == degree[leader]) & (np.bincount(group)[group] >= _LEAST_SIDE)
    sums, leader = sums[is_kept], leader[is_kept]
    if degree[sums].sum() < _LEAST_EDGES:
        return None
    agrees = child[spans(start[sums], degree[sums])] == child[spans(start[leader], degree[sums])]
    is_alike = np.logical_and.reduceat(agrees, offsets(degree[sums])[:-1])
    height = np.bincount(leader[is_alike], minlength=len(kind)).astype(np.int32)
    height[height < _LEAST_SIDE] = 0
    place = np.arange(len(kind))
    place[sums[is_alike]] = leader[is_alike]  # With the leader's children, a sum can stand as early as the leader.
    order = np.argsort(place, kind="stable")
    return order, height[order]


@allocating
def multiply_up(circuit: Circuit, dense: Dense, leader: int, values: Floats) -> None:
    """Fill the log values of a layer's sums, and mark those that are exact."""
    weights, parts, peak = _operands(circuit, dense, leader, values)
    np.dot(weights, parts, values[leader : leader + len(weights)])
    for node in range(leader, leader + len(weights)):
        out, inexact = values[node], 0
        for row in range(len(peak)):
            inexact += ((out[row] < _LEAST_SUM) | (abs(peak[row]) > _LARGEST_LOG)) & (peak[row] > -math.inf)
            out[row] = peak[row] + log(out[row])
        dense.is_multiplied[node] = inexact == 0


@allocating
def multiply_down(
    circuit: Circuit, dense: Dense, leader: int, values: Floats, line: Ints, flow: Floats, totals: Floats
) -> None:
    """Pass the flow of a layer's multiplied sums to their children, and add it to the edges' `totals`, if any.

    A node's flow is `flow[line[node]]`.
    """
    weights, parts, peak = _operands(circuit, dense, leader, values)
    ratios = np.empty((len(weights), len(peak)))  # Each sum's flow over its value.
    for at in range(len(weights)):
        above, whole, out = flow[line[leader + at]], values[leader + at], ratios[at]
        is_multiplied = dense.is_multiplied[leader + at]
        for row in range(len(peak)):
            ratio = above[row] * exp(peak[row] - whole[row])
            out[row] = ratio if is_multiplied else 0.0
    slopes = np.empty(parts.shape)
    np.dot(weights.T, ratios, slopes)
    for at in range(len(parts)):
        below, part, slope = flow[line[circuit.child[circuit.start[leader] + at]]], parts[at], slopes[at]
        for row in range(len(peak)):
            below[row] += part[row] * slope[row]
    if len(totals):
        gradient = np.empty(weights.shape)
        np.dot(ratios, parts.T, gradient)
        out, weight, slope = totals[circuit.start[leader] :], weights.reshape(-1), gradient.reshape(-1)
        for edge in range(len(weight)):
            out[edge] += weight[edge] * slope[edge]


@allocating
def _operands(circuit: Circuit, dense: Dense, leader: int, values: Floats) -> tuple[Floats, Floats, Floats]:
    """Return a layer's matrix, its children's values over each row's largest, and the log of that."""
    first, height, rows = circuit.start[leader], np.int64(dense.height[leader]), values.shape[1]
    children = circuit.child[first : circuit.start[leader + 1]]
    parts, peak = np.empty((len(children), rows)), np.empty(rows)
    for row in range(rows):
        peak[row] = -math.inf
    for at in range(len(children)):
        part = values[children[at]]
        for row in range(rows):
            peak[row] = part[row] if part[row] > peak[row] else peak[row]
    for at in range(len(children)):
        part, out = values[children[at]], parts[at]
        for row in range(rows):
            out[row] = exp(part[row] - peak[row])
    return dense.weight[first : first + height * len(children)].reshape(height, len(children)), parts, peak
