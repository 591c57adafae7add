"""The user's constraints as rows of a program."""

import numpy as np

import milp
from spn.base.arrays import Bools, Longs
from spn.constraints.forms import Automaton, Constraints, Row
from spn.map.programs.formulations.translation import Indicators
from spn.map.programs.problem import Problem

# A solver cannot tell 10^9 from 10^9 + 1, so longer coefficients are written digit by digit in this base.
LARGEST_COEFFICIENT = _BASE = 10_000


def add_constraints(builder: milp.Builder, constraints: Constraints, problem: Problem, indicators: Indicators) -> None:
    """Add rows that hold exactly where the constraints do, with the given variables at their states."""
    for row in constraints.rows:
        _add_row(builder, without_given(row, problem), indicators)
    for automaton in constraints.automata:
        _add_automaton(builder, automaton, indicators, problem)


def _is_given(slots: Longs, problem: Problem) -> Bools:
    variable = problem.slot_start.searchsorted(slots, "right") - 1
    return np.asarray(~problem.maximized[variable] & (slots - problem.slot_start[variable] == problem.guess[variable]))


def without_given(row: Row, problem: Problem) -> Row:
    """Return a row over the maximised variables alone."""
    is_free = problem.maximized[problem.slot_start.searchsorted(row.slots, "right") - 1]
    known = sum(row.coefficients[_is_given(row.slots, problem)].tolist())
    return Row(row.slots[is_free], row.coefficients[is_free], int(row.lower) - known, int(row.upper) - known)


def _add_row(builder: milp.Builder, row: Row, indicators: Indicators) -> None:
    columns, coefficients, lower, upper = indicators.column[row.slots].tolist(), row.coefficients.tolist(), *row[2:]
    least, most = sum(min(c, 0) for c in coefficients), sum(max(c, 0) for c in coefficients)
    if max(lower, least) > min(upper, most):
        builder.add_row([], [], lower=1.0)
    elif lower == upper and max(map(abs, coefficients), default=0) <= LARGEST_COEFFICIENT:
        builder.add_row(columns, coefficients, lower, upper)
    else:
        if upper < most:
            _add_at_most(builder, columns, coefficients, upper)
        if lower > least:
            _add_at_most(builder, columns, [-c for c in coefficients], -lower)


def _add_at_most(builder: milp.Builder, columns: list[int], coefficients: list[int], limit: int) -> None:
    """Add an inequality as long addition: a row for each digit, each with an integer carry to the next.

    The half unit changes nothing for integers, and keeps rounding errors from making a tight row infeasible.
    """
    carry: list[int] = []
    while max(map(abs, coefficients)) > _BASE:
        digits = [c % _BASE for c in coefficients] + [1] * len(carry) + [-_BASE]
        carry.append(builder.add_column(f"c{len(builder.names)}", 0.0, len(columns) + 1.0, integer=True))
        builder.add_row(columns + carry, digits, upper=limit % _BASE + 0.5)
        coefficients, limit, carry = [c // _BASE for c in coefficients], limit // _BASE, carry[-1:]
    builder.add_row(columns + carry, coefficients + [1] * len(carry), upper=limit + 0.5 * len(carry))


def _add_automaton(builder: milp.Builder, automaton: Automaton, indicators: Indicators, problem: Problem) -> None:
    """Send one unit of flow from the first node to the last, along the arcs of chosen states only."""
    nodes, source, target, slots = automaton
    usable = (indicators.column[slots] >= 0) | _is_given(slots, problem)
    source, target, binary = source[usable], target[usable], indicators.column[slots[usable]]
    first = len(builder.names)
    arcs = builder.add_columns([f"a{column}" for column in range(first, first + len(source))])
    supply = (np.arange(nodes) == 0) * 1.0 - (np.arange(nodes) == nodes - 1)
    signs = np.repeat([1.0, -1.0], len(arcs))
    builder.add_rows(nodes, np.append(source, target), np.tile(arcs, 2), signs, supply, supply)
    used, row = np.unique(binary[binary >= 0], return_inverse=True)
    signs = np.repeat([1.0, -1.0], [len(row), len(used)])
    builder.add_rows(
        len(used), np.append(row, np.arange(len(used))), np.append(arcs[binary >= 0], used), signs, upper=0
    )
