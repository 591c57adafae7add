"""What rows with gaps make of the rules: each is kept, broken, or still open. All of it is vectorised across rows."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from padd.plumbing.jit import kernel
from spn.base.arrays import Bools, Bytes, Floats, Longs
from spn.constraints.conditions import Condition, Gate, Test
from spn.constraints.relations import ABOVE, ANY_SIGN, BELOW, SIGNS, ZERO
from spn.constraints.rules import Rules

BROKEN, OPEN, KEPT = 0, 1, 2  # In this order, `&` is the least and `|` the greatest.

# A total counts as 0 if it is within this share of the sizes of its terms. That is eight roundings of a double, so
# 0.1 + 0.2 == 0.3, and a slip in the fourteenth digit still shows.
ROUNDING = 2.0**-50

Truths = NDArray[np.int8]


class Totals(NamedTuple):
    """By row and relation, what the known cells add up to. NaN where a state or a condition in it is open."""

    value: Floats
    size: Floats  # The sum of the terms' sizes.
    gaps: Longs  # How many of its numbers are unknown.


class Verdicts(NamedTuple):
    states: Floats  # The cells, and then the flags. NaN is open.
    totals: Totals
    truth: Truths  # By row and rule.


def judge(rules: Rules, cells: Floats, signs: Bytes | None = None) -> Verdicts:
    """Apply three-valued logic. `signs[row, relation]` are those that an open total is assumed to take."""
    rows, width = cells.shape
    states = np.empty((rows, width + len(rules.relations)), order="F")
    states[:, :width] = cells
    totals = Totals(*(np.empty((len(rules.relations), rows), dtype=kind).T for kind in (float, float, np.int64)))
    for at, relation in enumerate(rules.relations):
        value, size, gaps = totals.value[:, at], totals.size[:, at], totals.gaps[:, at]
        value[:], size[:] = float(relation.constant), abs(float(relation.constant))
        for term in _state_terms(rules, at, states):
            value += term
            size += np.abs(term)
        assumed = np.full(rows, ANY_SIGN if signs is None else signs[:, at], dtype=np.uint8)
        _add_numbers(
            states.T, *rules.lines.of(at), assumed, SIGNS[relation.operator], value, size, gaps, states[:, width + at]
        )
    truth = np.empty((rows, len(rules.conditions)), dtype=np.int8, order="F")
    for rule, condition in enumerate(rules.conditions):
        truth[:, rule] = truth_of(condition, states)
    return Verdicts(states, totals, truth)


@kernel
def _add_numbers(
    cells: Floats,
    variables: Longs,
    coefficients: Floats,
    assumed: Bytes,
    holding: int,
    value: Floats,
    size: Floats,
    gaps: Longs,
    flag: Floats,
) -> None:
    """Finish one relation's totals from `cells[variable, row]`, and tell whether their signs are among `holding`."""
    for row in range(len(value)):
        total, reach, missing = value[row], size[row], 0
        for at in range(len(variables)):
            term = coefficients[at] * cells[variables[at], row]
            if math.isnan(term):
                missing += 1
            else:
                total, reach = total + term, reach + abs(term)
        slack = min(ROUNDING * reach, 1e300)
        signs = ABOVE if total > slack else BELOW if total < -slack else ZERO
        signs = ANY_SIGN if math.isnan(reach) else assumed[row] if missing else signs
        flag[row] = 1.0 if signs & holding == signs else math.nan if signs & holding else 0.0
        value[row], size[row], gaps[row] = total, reach, missing


def keeps(rules: Rules, cells: Floats) -> Bools:
    """Tell which rows keep every rule, whatever their gaps hold."""
    return np.asarray((judge(rules, cells).truth == KEPT).all(axis=1))


def _state_terms(rules: Rules, at: int, states: Floats) -> Iterator[Floats]:
    for variable, values in rules.relations[at].terms.items():
        yield _looked_up(np.array([*values, np.nan], dtype=np.float64), states[:, variable])
    for part, factor in rules.relations[at].parts:
        yield np.array([0.0, np.nan, factor], dtype=np.float64)[truth_of(part, states)]


def _looked_up(table: NDArray[Any], states: Floats) -> NDArray[Any]:
    """The last entry is for an unknown state."""
    return table[np.fmin(states, len(table) - 1).astype(np.intp)]


def truth_of(condition: Condition, states: Floats) -> Truths:
    if isinstance(condition, Test):
        marks = condition.marks
        table = np.array([*(KEPT * mark for mark in marks), all(marks) + any(marks)], dtype=np.int8)
        return _looked_up(table, states[:, condition.variable])
    if isinstance(condition, Gate):
        result = np.full(len(states), KEPT * (condition.operator == "&"), dtype=np.int8)
        for part in condition.parts:
            own = truth_of(part, states)
            if condition.operator == "^":
                result = np.where((own == OPEN) | (result == OPEN), np.int8(OPEN), result ^ own)
            else:
                result = (np.minimum if condition.operator == "&" else np.maximum)(result, own)
        return result
    least, most = np.zeros((2, len(states)), dtype=np.int64)
    for variable, values in condition.terms.items():
        least += _looked_up(np.array([*values, min(values)]), states[:, variable])
        most += _looked_up(np.array([*values, max(values)]), states[:, variable])
    for part, factor in condition.parts:
        own = truth_of(part, states)
        least += np.array([0, min(factor, 0), factor])[own]
        most += np.array([0, max(factor, 0), factor])[own]
    is_sure = (condition.lower <= least) & (most <= condition.upper)
    inside = is_sure.astype(np.int8) + ((condition.lower <= most) & (least <= condition.upper))
    return np.asarray(KEPT - inside if condition.outside else inside, dtype=np.int8)
