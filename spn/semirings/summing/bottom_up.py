"""The second half of the sum-product theorem: one pass up the circuit, compiled or on Python objects."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from padd.plumbing.folding import balanced_fold, repeated
from spn.base.arrays import Floats, Ints
from spn.base.errors import InputError
from spn.model.circuit import SUM, Circuit, upward
from spn.model.flat import Flat, Values
from spn.model.sweep import ADD, MAX, Operators, sweep
from spn.semirings.semiring import Semiring
from spn.semirings.summing.leaf_sums import LeafDomain

FEW_EDGES = 200_000  # Up to here, Python is done before Numba has loaded a kernel.

Weigh = Callable[[int, list[Any]], list[Any]]  # From a sum and its children's values to its terms.


class Gap(NamedTuple):
    """What makes up for the variables of one volume that a branch does not mention."""

    unit: Any  # The sum of one over such a variable.
    by_edge: Ints  # How many of them each edge lacks.
    at_root: int


def find_gaps(flat: Flat, semiring: Semiring, domain: LeafDomain) -> list[Gap]:
    """Return a gap for each distinct volume. Each takes one pass, and none needs the scopes themselves.

    A node's width is the most variables that one of its terms mentions. If each child of a sum is raised to
    the sum's width, and the root to all the variables, every term is raised by just those that it lacks.
    """
    if flat.smooth or semiring.is_idempotent:
        return []
    circuit, gaps = flat.circuit, []
    degree = np.diff(circuit.start)
    under_sum = np.repeat(circuit.kind == SUM, degree)
    for volume in set(domain.volume.tolist()) - {1.0}:
        members = domain.volume == volume
        width = _widths(circuit, np.append(members, False)[circuit.variable], semiring.operators is not None)
        by_edge = (np.repeat(width, degree) - width[circuit.child]) * under_sum
        if (at_root := int(members.sum() - width[-1])) or by_edge.any():
            gaps.append(Gap(_unit(volume, semiring), by_edge, at_root))
    return gaps


def _widths(circuit: Circuit, counts: Values, compiled: bool) -> Ints:
    if compiled or len(circuit.child) > FEW_EDGES:
        width = counts.astype(np.float64)
        sweep(circuit, width[:, np.newaxis], Operators(MAX, ADD, 0.0, 0.0))
        return width.astype(np.int32)
    widths = counts.tolist()
    for node, is_sum, below in upward(circuit, widths, keep=True):
        widths[node] = max(below, default=0) if is_sum else sum(below)
    return np.array(widths, dtype=np.int32)


def _unit(volume: float, semiring: Semiring) -> Any:
    if semiring.operators:
        return volume if semiring.multiply is operator.mul else math.log(volume)
    if not volume.is_integer():
        raise InputError("this semiring cannot sum over a continuous variable; give its value")
    return repeated(semiring.add, semiring.zero, semiring.one, int(volume))


def sweep_numbers(
    circuit: Circuit, values: Floats, semiring: Semiring, weight: Floats | None, gaps: Sequence[Gap]
) -> float:
    """Fill `values` on the compiled sweep, and return the total."""
    assert semiring.operators is not None
    power = np.power if semiring.multiply is operator.mul else np.multiply
    with np.errstate(all="ignore"):  # The caller looks at the result.
        for unit, by_edge, _ in gaps:
            factors = power(unit, np.arange(by_edge.max(initial=0) + 1.0))
            factors[0] = semiring.one
            weight = factors[by_edge] if weight is None else semiring.multiply(weight, factors[by_edge])
        sweep(circuit, values[:, np.newaxis], semiring.operators, weight)
        lacking = [power(gap.unit, gap.at_root) for gap in gaps if gap.at_root]
        return float(balanced_fold(semiring.multiply, [values[-1], *lacking], semiring.one))


def weigher(circuit: Circuit, semiring: Semiring, weight: Values | None, gaps: Sequence[Gap]) -> Weigh:
    """Return what multiplies a sum's children by their weights and their gaps."""
    multiply, start = semiring.multiply, circuit.start.data
    powers = [
        (by_edge.data, functools.lru_cache(256)(functools.partial(repeated, multiply, semiring.one, unit)))
        for unit, by_edge, _ in gaps
    ]

    def weigh(node: int, terms: list[Any]) -> list[Any]:
        edges = slice(start[node], start[node + 1])
        if weight is not None:
            terms = list(map(multiply, terms, weight[edges]))
        for by_edge, power in powers:
            for place, lacking in enumerate(by_edge[edges]):
                if lacking:
                    terms[place] = multiply(terms[place], power(lacking))
        return terms

    return weigh


def at_root(semiring: Semiring, gaps: Sequence[Gap], value: Any) -> Any:
    for gap in gaps:
        value = semiring.multiply(value, repeated(semiring.multiply, semiring.one, gap.unit, gap.at_root))
    return value


def sweep_objects(circuit: Circuit, values: list[Any], semiring: Semiring, weigh: Weigh, keep: bool) -> None:
    """Fill `values` in Python. Unless told to `keep` them all, only the root's is sure to remain."""
    add, multiply, zero, one = semiring.add, semiring.multiply, semiring.zero, semiring.one
    for node, is_sum, below in upward(circuit, values, keep):
        if is_sum:
            values[node] = balanced_fold(add, weigh(node, below), zero)
        elif multiply is operator.mul and len(below) < 1000:
            values[node] = math.prod(below, start=one) if type(one) is int else balanced_fold(multiply, below, one)
        else:
            values[node] = balanced_fold(multiply, below, one)
