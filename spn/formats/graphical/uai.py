"""The format of the UAI inference competitions."""

import math
import re
from collections.abc import Iterator
from typing import Literal

import numpy as np

from spn.base.errors import InputError, NodeError
from spn.base.text import FileError
from spn.formats.graphical.nodes import MAX_IMPLIED
from spn.formats.records import read_records
from spn.model.graphical import MAX_SCOPE, GraphicalModel, bayesian_network, markov_network
from spn.model.variables import MAX_STATES, numbered_variables

_COMMENT = re.compile(r"#.*|^c\s.*", re.MULTILINE)
_PYAGRUM_SCOPE = re.compile(r"[0-9]   # ")


class _Numbers:
    """A file's numbers, taken one after another whatever their lines."""

    def __init__(self, text: str) -> None:
        self.records = read_records(text, ("BAYES", "MARKOV"), comment=_COMMENT)
        self.values, self.position = self.records.numbers, 0

    def line(self, position: int) -> int:
        return int(self.records.line[np.searchsorted(self.records.first, position, side="right") - 1])

    def take(self, count: int, what: str) -> np.ndarray:
        self.position += count
        if self.position > len(self.values):
            raise FileError(int(self.records.line[-1]), f"the file ends within {what}; is it cut short?")
        return self.values[self.position - count : self.position]

    def whole(self, count: int, what: str, least: int = 0, most: float = 2**53) -> list[int]:
        values = self.take(count, what).tolist()
        for at, value in enumerate(values, self.position - count):
            if not least <= value <= most or value % 1:
                raise FileError(self.line(at), f"{value:g} in {what} is not a whole number from {least} to {most:,}")
        return [*map(int, values)]


def read_uai(text: str) -> GraphicalModel:
    numbers = _Numbers(text)
    sizes = numbers.whole(numbers.whole(1, "the count of variables")[0], "the numbers of states", 1, MAX_STATES)
    if sum(sizes) > MAX_IMPLIED + len(text):
        raise FileError(numbers.line(1), f"the variables pass the limit of {MAX_IMPLIED:,} states in no table")
    scopes = []
    for _ in range(numbers.whole(1, "the count of tables")[0]):
        scopes.append(
            numbers.whole(numbers.whole(1, "the length of a scope", 0, MAX_SCOPE)[0], "a scope", 0, len(sizes) - 1)
        )
    tables, positions = [], []
    for number, scope in enumerate(scopes):
        positions.append(numbers.position)
        count, needed = numbers.take(1, "the tables")[0], math.prod([sizes[variable] for variable in scope])
        if count != needed:
            cause = f"table {number} starts with the count {count:g}, but its scope has {needed:,} joint states"
            raise FileError(numbers.line(positions[-1]), f"{cause}; is the table before it of the wrong size?")
        tables.append(numbers.take(needed, f"table {number}"))
    if numbers.position < len(numbers.values):
        raise FileError(numbers.line(numbers.position), "numbers go on after the last table")
    variables, order = numbered_variables(range(len(sizes)), sizes), list(range(len(scopes)))
    is_bayes = numbers.records.has("BAYES").any()
    if is_bayes and max(map(len, scopes), default=0) > 2 and len(_PYAGRUM_SCOPE.findall(text)) == len(scopes):
        raise InputError("these comments are pyAgrum's, which orders a table's rows wrongly in UAI; save it as BIF")
    try:
        if is_bayes and _is_conditional(sizes, scopes, tables, "C"):
            order.sort(key=lambda number: scopes[number][-1])
            return bayesian_network(variables, [scopes[at][:-1] for at in order], [tables[at] for at in order])
        if is_bayes and _is_conditional(sizes, scopes, tables, "F"):
            raise InputError("each table's child varies slowest, as pgmpy writes it, and not fastest; save it as BIF")
        return markov_network(variables, scopes, tables)
    except NodeError as error:
        raise FileError(numbers.line(positions[order[error.node]]), error.cause) from None


def _is_conditional(
    sizes: list[int], scopes: list[list[int]], tables: list[np.ndarray], order: Literal["C", "F"]
) -> bool:
    """Many BAYES files have evidence multiplied into their tables. Those are products like any other."""
    if sorted(scope[-1] if scope else -1 for scope in scopes) != list(range(len(sizes))):
        return False
    totals = [
        table.reshape(-1, sizes[scope[-1]], order=order).sum(axis=1)
        for scope, table in zip(scopes, tables, strict=True)
    ]
    return bool((np.abs(np.concatenate([[1.0], *totals]) - 1) <= 0.01).all())


def write_uai(model: GraphicalModel) -> Iterator[str]:
    scopes = model.scopes
    yield "BAYES\n" if model.is_bayesian else "MARKOV\n"
    for line in [len(model.sizes)], model.sizes.tolist(), [len(scopes)], *([len(own), *own] for own in scopes):
        yield " ".join(map(str, line)) + "\n"
    for table in model.tables:
        yield f"\n{len(table)}\n{' '.join(map(repr, table.tolist()))}\n"
