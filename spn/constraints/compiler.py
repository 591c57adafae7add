"""From conditions on states to rows and automata."""

import numpy as np

from spn.base.arrays import Longs
from spn.constraints.automata import to_automaton
from spn.constraints.conditions import FALSE, Between, Condition, Gate, LinearTotal, Test, conjuncts
from spn.constraints.forms import Automaton, Constraints, Row

_CONTRADICTION = Row(np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64), 1, 1)


class Compiler:
    """Collects conditions on states. Whatever is linear becomes a row, and the rest an automaton."""

    def __init__(self, slot_start: Longs) -> None:
        self._slot_start = slot_start
        self._rows: dict[bytes, Row] = {}
        self._automata: list[Automaton] = []

    def add(self, *conditions: Condition) -> "Compiler":
        for whole in conditions:
            for condition in conjuncts(whole):
                self._add_condition(condition)
        return self

    def result(self) -> Constraints:
        rows = tuple(self._rows.values())
        if any(row.lower > row.upper for row in rows) or b"" in self._rows:
            return Constraints((_CONTRADICTION,))
        return Constraints(rows, tuple(self._automata))

    def _add_condition(self, condition: Condition) -> None:
        if isinstance(condition, Gate) and condition.operator == "|":
            condition = _as_count(condition)
        if isinstance(condition, Test):
            if not all(condition.marks):
                self._add_row({condition.variable: [int(not mark) for mark in condition.marks]}, 0, 0)
        elif isinstance(condition, Between) and not condition.outside and not condition.parts:
            self._add_row(condition.terms, condition.lower, condition.upper)
        else:
            is_constant = isinstance(condition, Gate) and not condition.parts
            found = condition != FALSE if is_constant else to_automaton(condition, self._slot_start)
            if isinstance(found, Automaton):
                self._automata.append(found)
            elif not found:
                self._rows[b""] = _CONTRADICTION

    def _add_row(self, terms: dict[int, list[int]], lower: int, upper: int) -> None:
        """Add a row, or tighten one with the same terms, such as the other half of `1 <= total <= 2`."""
        entries = [
            (self._slot_start[variable] + state, value)
            for variable in sorted(terms)
            for state, value in enumerate(terms[variable])
            if value
        ]
        slots, coefficients = np.array(entries, dtype=np.int64).T.copy()
        if coefficients[0] < 0:
            coefficients, lower, upper = -coefficients, -upper, -lower
        key = slots.tobytes() + coefficients.tobytes()
        if known := self._rows.get(key):
            lower, upper = max(lower, known.lower), min(upper, known.upper)
        self._rows[key] = Row(slots, coefficients, lower, upper)


def _as_count(clause: Gate) -> Condition:
    """A choice among tests on states is linear: at least one of them holds."""
    if not all(isinstance(part, Test) for part in clause.parts):
        return clause
    total = LinearTotal()
    total.constant = -1
    for part in clause.parts:
        total.add_condition(part, 1)
    return total.compared(">=")
