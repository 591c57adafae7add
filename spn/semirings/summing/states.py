"""The sum for each state of each variable, all from one pass up and one pass down."""

from itertools import accumulate
from operator import mul
from typing import Any

import numpy as np

from spn.base.errors import InputError
from spn.model.circuit import LEAF, SUM, Circuit
from spn.model.flat import INDICATOR, TABLE
from spn.model.graphical import AnyModel
from spn.model.variables import State, Variable
from spn.semirings.function import Function
from spn.semirings.networks import as_function
from spn.semirings.semiring import Semiring
from spn.semirings.summing import bottom_up
from spn.semirings.summing.leaf_sums import Given, edge_weights, leaf_domain, sum_leaves
from spn.semirings.summing.summation import total

_ROUNDING = 1e-13


def by_state(function: Function | AnyModel, semiring: Semiring, given: Given = None) -> dict[str, dict[State, Any]]:
    """Return, for each state of each discrete variable, the total with the variable in that state.

    Under `COUNT` these are the per-variable model counts, and under `SUM_PRODUCT` unnormalised marginals.
    """
    if not semiring.is_arithmetic:
        raise InputError("by_state needs COUNT or SUM_PRODUCT; in other semirings, give each state to total")
    function = as_function(function, semiring)
    flat, whole = function.decomposable, total(function, semiring, given).value
    circuit, domain = flat.circuit, leaf_domain(flat, given)
    leaves, gaps = sum_leaves(flat, semiring, domain), bottom_up.find_gaps(flat, semiring, domain)
    values, weigh = (leaves.values.tolist(), bottom_up.weigher(circuit, semiring, edge_weights(flat, semiring), gaps))
    bottom_up.sweep_objects(circuit, values, semiring, weigh, keep=True)
    above = _derivatives(circuit, values, weigh, bottom_up.at_root(semiring, gaps, semiring.one))

    sums, table = [[semiring.zero] * size for size in flat.sizes.tolist()], leaves.table.tolist()
    for node in np.flatnonzero(np.isin(circuit.kind, (INDICATOR, TABLE))).tolist():
        row, detail = sums[circuit.variable[node]], int(flat.detail[node])
        if circuit.kind[node] == INDICATOR:
            row[detail] = row[detail] + above[node] * values[node]
        else:
            row[:] = [before + above[node] * table[at] for at, before in enumerate(row, detail)]
    result = {}
    for number, (variable, row) in enumerate(zip(flat.variables, sums, strict=True)):
        if isinstance(variable, Variable):
            # The terms that do not mention the variable are shared evenly by its allowed states.
            share = _share(whole - sum(row), int(domain.volume[number]), whole)
            shared = (value + share if ok else value for value, ok in zip(row, domain.allows(number), strict=True))
            result[variable.name] = dict(zip(variable.states, shared, strict=True))
    return result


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
    if isinstance(rest, float) and abs(rest) <= _ROUNDING * abs(whole):
        return 0.0
    return rest // states if isinstance(rest, int) else rest / states
