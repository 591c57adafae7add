"""From the user's constraints to rows and automata."""

import numpy as np

from spn.base.errors import InputError
from spn.base.text import FileError
from spn.constraints.conditions import FALSE, Between, Condition, Gate, Test, Total
from spn.constraints.forms import Automaton, Constraints, Row
from spn.constraints.logic import to_automaton
from spn.constraints.meaning import Reader
from spn.constraints.syntax import Expression, PlacedError
from spn.model.network import Model

_CONTRADICTION = Row(np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64), 1, 1)
_CONTEXT = 60  # Characters shown on each side of a fault.


class Compiler:
    """Collects constraints on one network. Whatever is linear becomes a row, and the rest an automaton."""

    def __init__(self, network: Model) -> None:
        self._slot_start = network.slot_start
        self._reader = Reader(network)
        self._rows: dict[bytes, Row] = {}
        self._automata: list[Automaton] = []

    def add_text(self, text: str, *, is_file: bool = False) -> None:
        """Add a constraint for each line that is not blank or a comment."""
        from spn.constraints.grammar import read

        for number, line in enumerate(text.split("\n"), 1):
            if line.strip() and not line.lstrip().startswith("#"):
                try:
                    self.add(read(line))
                except InputError as error:
                    cause = _pointed(line, error)
                    raise FileError(number, cause) if is_file else InputError(cause) from None

    def add(self, expression: Expression) -> None:
        whole = self._reader.condition(expression)
        for condition in whole.parts if isinstance(whole, Gate) and whole.operator == "&" else [whole]:
            self._add_condition(condition)

    def result(self) -> Constraints:
        rows = tuple(self._rows.values())
        if any(row.lower > row.upper for row in rows) or b"" in self._rows:
            return Constraints((_CONTRADICTION,), (), tuple(sorted(self._reader.mentioned)))
        return Constraints(rows, tuple(self._automata), tuple(sorted(self._reader.mentioned)))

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
    total = Total()
    total.constant = -1
    for part in clause.parts:
        total.add_condition(part, 1)
    return total.compared(">=")


def _pointed(line: str, error: InputError) -> str:
    """Return the cause, then the constraint, then a mark under the place of the fault."""
    place = error.place if isinstance(error, PlacedError) else None
    start = max((place or 0) - _CONTEXT, 0)
    shown = "".join(c if c.isprintable() else " " for c in line[start : (place or 0) + _CONTEXT])
    if place is None:
        return f"{error}\n    {shown}"
    return f"column {place + 1}: {error}\n    {shown}\n    {' ' * (place - start)}^"
