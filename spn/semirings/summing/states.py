"""The sum for each state of each variable, all from one pass up and one pass down."""

from decimal import Decimal, localcontext
from itertools import accumulate
from operator import mul
from typing import Any

import numpy as np

from spn.base.errors import InputError
from spn.model.circuit import LEAF, SUM, Circuit
from spn.model.flat import INDICATOR, TABLE, Flat, LimitError
from spn.model.graphical import AnyModel
from spn.model.variables import State, Variable
from spn.semirings.function import Function
from spn.semirings.networks import as_function
from spn.semirings.semiring import Semiring
from spn.semirings.summing import bottom_up
from spn.semirings.summing.decimals import DECIMALS, LONG
from spn.semirings.summing.leaf_sums import Given, LeafDomain, edge_weights, leaf_domain, sum_leaves
from spn.semirings.summing.summation import total

_ROUNDING = {float: 1e-13, Decimal: Decimal(10) ** (20 - LONG.prec)}
_MOST_BITS = 2**31


def by_state(function: Function | AnyModel, semiring: Semiring, given: Given = None) -> dict[str, dict[State, Any]]:
    """Return, for each state of each discrete variable, the total with the variable in that state.

    Under `COUNT` these are the per-variable model counts, and under `SUM_PRODUCT` unnormalised marginals.
    """
    if not semiring.is_arithmetic:
        raise InputError("by_state needs COUNT or SUM_PRODUCT; in other semirings, give each state to total")
    function = as_function(function, semiring)
    flat, whole = function.decomposable, total(function, semiring, given).value
    if isinstance(whole, int) and whole.bit_length() * int(flat.sizes.sum()) > _MOST_BITS:
        raise LimitError(f"the counts of all the states together pass the limit of {_MOST_BITS:,} bits")
    domain = leaf_domain(flat, given)
    leaves, gaps = sum_leaves(flat, semiring, domain), bottom_up.find_gaps(flat, semiring, domain)
    numbers = [leaves.values, leaves.table, edge_weights(flat, semiring)]
    if flat.smooth or not semiring.operators:
        rows = _totals(flat, semiring, domain, gaps, *numbers)
    else:  # What the terms that lack a variable add is found by subtracting, in which floats lose a rare state.
        leaves.values[flat.circuit.kind < LEAF] = 0
        gaps = [gap._replace(unit=Decimal(gap.unit)) for gap in gaps]
        with localcontext(LONG):
            long = _totals(flat, DECIMALS, domain, gaps, *(x if x is None else DECIMALS.elements(x) for x in numbers))
        rows = [list(map(float, row)) for row in long]
    pairs = zip(flat.variables, rows, strict=True)
    return {v.name: dict(zip(v.states, row, strict=True)) for v, row in pairs if isinstance(v, Variable)}


def _totals(
    flat: Flat, semiring: Semiring, domain: LeafDomain, gaps: list[bottom_up.Gap], leaves: Any, table: Any, weight: Any
) -> list[list[Any]]:
    circuit, values, table = flat.circuit, leaves.tolist(), table.tolist()
    weigh, at_root = bottom_up.weigher(circuit, semiring, weight, gaps), bottom_up.at_root(semiring, gaps, semiring.one)
    bottom_up.sweep_objects(circuit, values, semiring, weigh, keep=True)
    whole, sums = values[-1] * at_root, [[semiring.zero] * size for size in flat.sizes.tolist()]
    above = _derivatives(circuit, values, weigh, at_root)
    for node in np.flatnonzero(np.isin(circuit.kind, (INDICATOR, TABLE))).tolist():
        row, detail = sums[circuit.variable[node]], int(flat.detail[node])
        if circuit.kind[node] == INDICATOR:
            row[detail] = row[detail] + above[node] * values[node]
        else:
            row[:] = [before + above[node] * table[at] for at, before in enumerate(row, detail)]
    for number, row in enumerate(sums):
        if row and not flat.smooth:  # The terms that lack the variable are shared evenly by its allowed states.
            share = _share(whole - sum(row), int(domain.volume[number]), whole)
            row[:] = [value + share if ok else value for value, ok in zip(row, domain.allows(number), strict=True)]
    return sums


def _derivatives(circuit: Circuit, values: list[Any], weigh: bottom_up.Weigh, at_root: Any) -> list[Any]:
    """Return the derivative of the total by each leaf's value."""
    above = [0] * (len(values) - 1) + [at_root]
    kind, start, child = circuit.kind.tolist(), circuit.start.data, circuit.child.data
    for node in reversed(np.flatnonzero(circuit.kind < LEAF).tolist()):
        children = child[start[node] : start[node + 1]]
        if kind[node] == SUM:
            shares = weigh(node, [above[node]] * len(children))
        else:
            factors = [values[below] for below in children]
            after = [*accumulate(factors[:0:-1], mul, initial=1)][::-1]
            shares = list(map(mul, accumulate(factors, mul, initial=above[node]), after))
        for below, share in zip(children, shares, strict=False):
            above[below] = above[below] + share
        above[node] = values[node] = None
    return above


def _share(rest: Any, states: int, whole: Any) -> Any:
    if type(rest) in _ROUNDING and abs(rest) <= _ROUNDING[type(rest)] * abs(whole):
        return 0
    return rest // states if isinstance(rest, int) else rest / states
