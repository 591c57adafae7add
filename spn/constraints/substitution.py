"""Constraints on states alone, for tasks that give every number that the rules test."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from spn.base.arrays import Floats, Longs, offsets
from spn.constraints.compiler import Compiler
from spn.constraints.conditions import FALSE, TRUE, Condition, Gate, LinearTotal, Test, gate, opposite
from spn.constraints.forms import Constraints
from spn.constraints.rules import Rules
from spn.constraints.truth import judge


def for_given_numbers(constraints: Constraints, cells: Floats) -> Iterator[tuple[Longs, Constraints]]:
    """Yield each group of tasks whose numbers ask the same of the states, with what they ask."""
    rules = constraints.rules
    assert rules is not None
    width = len(rules.sizes)
    flags = judge(rules, np.where(rules.sizes > 0, np.nan, cells)).states[:, width:]
    is_mixed = np.isnan(flags).any(axis=0)  # Such a relation adds states to numbers, so the numbers themselves matter.
    numbers = [variable for at in np.flatnonzero(is_mixed).tolist() for variable in rules.relations[at].numbers]
    _, group = np.unique(np.hstack((np.nan_to_num(flags, nan=2.0), cells[:, numbers])), axis=0, return_inverse=True)
    order = np.argsort(group, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(group[order])) + 1) if len(order) else ():
        meanings = _meanings(rules, cells[rows[0]], flags[rows[0]])
        compiler = Compiler(offsets(rules.sizes)).add(*(_replaced(own, width, meanings) for own in rules.conditions))
        yield rows, compiler.result()._replace(variables=constraints.variables)


def _meanings(rules: Rules, cells: Floats, flags: Floats) -> list[Condition]:
    meanings: list[Condition] = []
    for (numbers, terms, parts, constant, operator), flag in zip(rules.relations, flags.tolist(), strict=True):
        if flag in (0, 1):
            meanings.append(TRUE if flag else FALSE)
            continue
        total = LinearTotal()
        total.constant = constant + sum(Fraction(repr(float(cells[at]))) * factor for at, factor in numbers.items())
        total.terms = dict(terms)
        for part, factor in parts:
            total.add_condition(_replaced(part, len(rules.sizes), meanings), factor)
        meanings.append(total.compared(operator))
    return meanings


def _replaced(condition: Condition, width: int, meanings: Sequence[Condition]) -> Condition:
    """Put each flag's meaning in its place."""
    if isinstance(condition, Test):
        if condition.variable < width:
            return condition
        meaning = meanings[condition.variable - width]
        return [[FALSE, meaning], [opposite(meaning), TRUE]][condition.marks[0]][condition.marks[1]]
    if isinstance(condition, Gate):
        parts = [_replaced(part, width, meanings) for part in condition.parts]
        decisive = {"&": FALSE, "|": TRUE}.get(condition.operator)
        return decisive if decisive is not None and decisive in parts else gate(condition.operator, parts)
    total = LinearTotal()
    for variable, values in condition.terms.items():
        if variable < width:
            total.add_values(variable, values, 1)
        else:
            total.constant += values[0]
            total.add_condition(meanings[variable - width], values[1] - values[0])
    for part, factor in condition.parts:
        total.add_condition(_replaced(part, width, meanings), factor)
    total.constant -= condition.lower
    above_lower = total.compared(">=")
    total.constant -= condition.upper - condition.lower
    inside = gate("&", [above_lower, total.compared("<=")])
    return opposite(inside) if condition.outside else inside
