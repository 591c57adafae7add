"""Summing a decomposable function over all its variables, and finding where the sum is attained."""

import math
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from spn.base.errors import InputError
from spn.model.circuit import PRODUCT, SUM
from spn.model.flat import CURVE, INDICATOR, TABLE, Flat, Values
from spn.model.graphical import AnyModel
from spn.model.variables import State, Variable
from spn.semirings.function import Function
from spn.semirings.networks import as_function
from spn.semirings.semiring import BOOLEAN, COUNT, SUM_PRODUCT, Semiring, same
from spn.semirings.summing import bottom_up
from spn.semirings.summing.leaf_sums import Given, LeafDomain, Leaves, edge_weights, leaf_domain, sum_leaves

Witness = dict[str, State] | None


@dataclass(frozen=True)
class Total:
    """The sum of a function, and an assignment that attains it."""

    value: Any
    _find_witness: Callable[[], Witness] = field(default=lambda: None, repr=False, compare=False)

    @cached_property
    def witness(self) -> Witness:
        """A state or a number for every variable, at which the function equals `value`.

        It is None if `value` is the semiring's zero, or if adding does not choose one of its terms.
        """
        return self._find_witness()

    def __bool__(self) -> bool:
        raise TypeError("a Total has no truth value; ask for its .value")


def total(function: Function | AnyModel, semiring: Semiring, given: Given = None) -> Total:
    """Sum a decomposable function over every assignment that agrees with `given`, in linear time.

    `given` maps a name to a state, a set of states or a number. With every variable given, this evaluates.

    Raises:
        InputError: a product is not decomposable, a value is outside the semiring, or a product of
            floats leaves the range of a double.
    """
    flat = as_function(function, semiring).decomposable
    domain = leaf_domain(flat, given)
    if semiring == COUNT and (count := _count_in_doubles(flat, domain)) is not None:
        return Total(count)
    leaves, weight = sum_leaves(flat, semiring, domain), edge_weights(flat, semiring)
    gaps = bottom_up.find_gaps(flat, semiring, domain)
    values: Any = leaves.values
    if semiring.operators:
        value = bottom_up.sweep_numbers(flat.circuit, values, semiring, weight, gaps)
        _check_range(flat, semiring, leaves, weight, value)
        value = bool(value) if isinstance(semiring.one, bool) else value
    else:
        values, weigh = values.tolist(), bottom_up.weigher(flat.circuit, semiring, weight, gaps)
        try:
            bottom_up.sweep_objects(flat.circuit, values, semiring, weigh, keep=semiring.is_idempotent)
            value = bottom_up.at_root(semiring, gaps, values[-1])
        except OverflowError:
            raise InputError("a float meets a count outside the range of a double; use fractions, or LOG_SUM") from None
    if not semiring.is_idempotent or same(value, semiring.zero):
        return Total(value)
    return Total(value, partial(_descend, flat, semiring, domain, leaves._replace(values=values), weight))


def _count_in_doubles(flat: Flat, domain: LeafDomain) -> int | None:
    """Count a large formula on the compiled sweep, which is exact as long as the result is below 2^53."""
    if len(flat.circuit.child) <= bottom_up.FEW_EDGES or len(flat.table) or flat.curves or flat.weight is not None:
        return None
    values, gaps = sum_leaves(flat, SUM_PRODUCT, domain).values, bottom_up.find_gaps(flat, SUM_PRODUCT, domain)
    count = bottom_up.sweep_numbers(flat.circuit, values, SUM_PRODUCT, None, gaps)
    return int(count) if count < 2**53 else None


def _check_range(flat: Flat, semiring: Semiring, leaves: Leaves, weight: Values | None, value: float) -> None:
    """Refuse an infinity, a NaN or a zero that comes only from the range of a double."""
    if semiring.multiply is not operator.mul or sys.float_info.min <= abs(value) < math.inf:
        return
    if value == 0:
        inner = flat.circuit.kind <= PRODUCT
        if leaves.values[~inner].min(initial=0) < 0:
            return  # Its terms may cancel.
        support = (leaves.values != 0).astype(np.float64)
        if not bottom_up.sweep_numbers(flat.circuit, support, BOOLEAN, None if weight is None else np.sign(weight), []):
            return
    in_logs = "LOG_SUM on logarithms, or COUNT" if semiring.add is operator.add else "MAX_SUM on logarithms"
    raise InputError(f"the sum is infinite, or outside the range of a double; use {in_logs}")


def _descend(flat: Flat, semiring: Semiring, domain: LeafDomain, leaves: Leaves, weight: Values | None) -> Witness:
    """Follow a child that equals each sum, and all children of each product, down to the leaves."""
    kind, variable, start, child = flat.circuit
    values, chosen = leaves.values, dict[int, Any](domain.points)
    stack, seen = [len(kind) - 1], set()
    while stack:
        node = stack.pop()
        if node in seen:  # Only constants can come twice, but those might exponentially often.
            continue
        seen.add(node)
        own, number, first = kind[node], int(variable[node]), flat.detail[node]
        children = child[start[node] : start[node + 1]].tolist()
        if own == PRODUCT:
            stack += children
        elif own == SUM:
            terms = map(values.__getitem__, children)
            if weight is not None:
                terms = map(semiring.multiply, terms, weight[start[node] : start[node + 1]])
            stack.append(next((c for c, term in zip(children, terms, strict=True) if same(term, values[node])), -1))
            if stack[-1] < 0:
                return None
        elif own == TABLE:
            row = leaves.table[first : first + flat.sizes[number]]
            chosen[number] = next((state for state, entry in enumerate(row) if same(entry, values[node])), -1)
            if chosen[number] < 0:
                return None
        elif own in (INDICATOR, CURVE):
            chosen.setdefault(number, first if own == INDICATOR else leaves.best.get(node))
    witness: dict[str, State] = {}
    for number, own in enumerate(flat.variables):  # One that the chosen term lacks may take any allowed value.
        if isinstance(own, Variable):
            witness[own.name] = own.states[chosen[number] if number in chosen else int(domain.allows(number).argmax())]
        else:
            witness[own.name] = chosen.get(number, min(max(0.0, own.low), own.high))
    return witness
