"""What the formats of Bayesian networks share: named nodes and tables, each with its line."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Floats
from spn.base.errors import InputError, NodeError
from spn.base.text import FileError, quoted
from spn.model.graphical import MAX_SCOPE, GraphicalModel, bayesian_network
from spn.model.variables import State, Variable

MAX_IMPLIED = 10_000_000  # Numbers that a file stands for without listing them.


class _Table(NamedTuple):
    parents: list[int]
    values: Floats
    line: int


class Nodes:
    """Collects a Bayesian network. Declare every node before the first table is added."""

    def __init__(self, characters: int) -> None:
        self._room = MAX_IMPLIED + characters  # A file lists no more numbers than it has characters.
        self.variables: list[Variable] = []
        self._numbers: dict[str, int] = {}
        self._lines: list[int] = []
        self._tables: dict[int, _Table] = {}

    def declare(self, name: str, states: Sequence[State], line: int) -> None:
        if not name:
            raise FileError(line, "this variable has no name")
        if name in self._numbers:
            raise FileError(line, f"{name} is declared twice, first on line {self._lines[self._numbers[name]]}")
        if not states or len(set(states)) < len(states):
            raise FileError(line, f"{name} lists a state twice" if states else f"{name} has no states")
        self._numbers[name] = len(self.variables)
        self._lines.append(line)
        try:
            self.variables.append(Variable(name, states))
        except InputError as error:
            raise FileError(line, str(error)) from None

    def find(self, name: str, line: int) -> Variable:
        return self.variables[self._number(name, line)]

    def reserve(self, family: Sequence[Variable], line: int) -> int:
        """Return the cells of a table over these variables, which the file need not list, before it is made."""
        cells = math.prod([len(member.states) for member in family[: MAX_SCOPE + 1]])
        self._room -= cells
        if self._room < 0 or len(family) > MAX_SCOPE:
            limits = f"{MAX_SCOPE} variables, or of {MAX_IMPLIED:,} numbers that the file does not list"
            raise FileError(line, f"the table of {family[-1].name} passes the limit of {limits}")
        return cells

    def add_table(self, child: str, parents: Sequence[str], values: Floats, line: int) -> None:
        """In `values` the child varies fastest, and the first parent slowest."""
        table = _Table([self._number(parent, line) for parent in parents], values, line)
        if (first := self._tables.setdefault(self._number(child, line), table)) is not table:
            raise FileError(line, f"{child} has a second table; the first is on line {first.line}")

    def build(self) -> GraphicalModel:
        for number in sorted(set(range(len(self.variables))) - self._tables.keys())[:1]:
            raise FileError(self._lines[number], f"{self.variables[number].name} has no table; is the file cut short?")
        tables = [self._tables[number] for number in range(len(self.variables))]
        try:
            return bayesian_network(self.variables, [t.parents for t in tables], [t.values for t in tables])
        except NodeError as error:
            raise FileError(tables[error.node].line, error.cause) from None

    def _number(self, name: str, line: int) -> int:
        if name not in self._numbers:
            raise FileError(line, f"the variable {quoted(name)} is not declared")
        return self._numbers[name]


def to_numbers(words: list[str], line: int) -> Floats:
    try:
        return np.array(words, dtype=np.float64)
    except ValueError as error:
        raise FileError(line, f"{str(error).partition(': ')[2][:40]} is not a number") from None


def not_modelled(name: str, kind: str, line: int) -> FileError:
    return FileError(line, f"{name} is a node of the kind `{kind}`, and only discrete chance nodes can be read")
