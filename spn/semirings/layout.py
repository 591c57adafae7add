"""From the terms that users join to flat arrays, and from those back to words."""

from array import array
from collections.abc import Iterator
from typing import Any

import numpy as np

from spn.base.errors import InputError
from spn.model.circuit import LEAF, SUM, Circuit
from spn.model.flat import CONSTANT, CURVE, INDICATOR, STARTER, TABLE, Curve, Flat, Interval, objects
from spn.model.variables import Variable, sizes_of

EMBEDDED = STARTER + 1  # A whole `Flat`.


class Term:
    """A node. `content` is a tuple of terms or of values, a state, a `Curve` or a `Flat`, as `kind` says."""

    __slots__ = ("content", "kind", "variable")

    def __init__(self, kind: int, variable: Variable | Interval | None, content: Any) -> None:
        self.kind, self.variable, self.content = kind, variable, content


def to_flat(root: Term) -> Flat:
    """Return the arrays of a term. A chain such as `a + b + c` becomes one node, unless part is shared."""
    if root.kind == EMBEDDED:
        flat: Flat = root.content
        return flat
    shared, arrays = _shared(root), _Arrays()
    made: dict[Term, int] = {}
    # Each open term, its operands to come, and the nodes of those done. A merged one fills its parent's list.
    stack: list[tuple[Term | None, Iterator[Term], list[int]]] = [(None, iter([root]), [])]
    while stack:
        parent, operands, nodes = stack[-1]
        for term in operands:
            if term in made:
                nodes.append(made[term])
            elif term.kind >= LEAF:
                nodes.append(made.setdefault(term, arrays.add_leaf(term)))
            else:
                if term.variable is not None:
                    arrays.number(term.variable)
                merges = parent is not None and parent.kind == term.kind and term not in shared
                stack.append((term, iter(term.content), nodes if merges else []))
                break
        else:
            stack.pop()
            if parent is not None and nodes is not stack[-1][2]:
                made[parent] = arrays.add(parent.kind, -1, 0, nodes)
                stack[-1][2].append(made[parent])
    return arrays.finish()


def _shared(root: Term) -> set[Term]:
    seen, shared, stack = set(), set(), [root]
    while stack:
        term = stack.pop()
        if term in seen:
            shared.add(term)
        elif term.kind < LEAF:
            seen.add(term)
            stack += term.content
    return shared


class _Arrays:
    def __init__(self) -> None:
        self.variables: list[Variable | Interval] = []
        self.numbers: dict[str, int] = {}
        self.kind, self.variable, self.detail = array("B"), array("i"), array("q")
        self.start, self.child = array("q", [0]), array("i")
        self.table: list[Any] = []
        self.curves: list[Curve] = []
        self.weights: list[tuple[int, Any]] = []  # Of embedded networks, each with its first edge.

    def number(self, variable: Variable | Interval) -> int:
        number = self.numbers.setdefault(variable.name, len(self.variables))
        if number == len(self.variables):
            self.variables.append(variable)
        elif self.variables[number] is not variable and self.variables[number] != variable:
            raise InputError(f"two variables with different domains are named {variable.name}")
        return number

    def add(self, kind: int, variable: int, detail: int, children: list[int]) -> int:
        self.kind.append(kind)
        self.variable.append(variable)
        self.detail.append(detail)
        self.child.extend(children)
        self.start.append(len(self.child))
        return len(self.kind) - 1

    def add_leaf(self, term: Term) -> int:
        if term.kind == EMBEDDED:
            return self._embed(term.content)
        detail = term.content
        if term.kind in (TABLE, CONSTANT):
            detail = len(self.table)
            self.table += term.content
        elif term.kind == CURVE:
            detail = len(self.curves)
            self.curves.append(term.content)
        return self.add(term.kind, -1 if term.variable is None else self.number(term.variable), detail, [])

    def _embed(self, flat: Flat) -> int:
        kind, variable, start, child = flat.circuit
        numbers = np.array([*map(self.number, flat.variables), -1])
        shift = np.isin(kind, (TABLE, CONSTANT)) * len(self.table) + (kind == CURVE) * len(self.curves)
        if flat.weight is not None:
            self.weights.append((len(self.child), flat.weight))
        self.start.extend((start[1:] + len(self.child)).tolist())
        self.child.extend((child + len(self.kind)).tolist())
        self.kind.extend(kind.tolist())
        self.variable.extend(numbers[variable].tolist())
        self.detail.extend((flat.detail + shift).tolist())
        self.table += flat.table.tolist()
        self.curves += flat.curves
        return len(self.kind) - 1

    def finish(self) -> Flat:
        weight = np.full(len(self.child) if self.weights else 0, None)
        for first, weights in self.weights:
            weight[first : first + len(weights)] = weights
        return Flat(
            self.variables,
            sizes_of(self.variables),
            Circuit(np.array(self.kind), np.array(self.variable), np.array(self.start), np.array(self.child)),
            np.array(self.detail, dtype=np.int64),
            objects(self.table),
            self.curves,
            weight if self.weights else None,
        )


def in_words(flat: Flat, node: int, depth: int = 2) -> str:
    """Write a node as a formula, cut to a few terms and levels."""
    kind, variable, start, child = flat.circuit
    node %= len(kind)
    detail = int(flat.detail[node])
    if kind[node] < LEAF:
        children = child[start[node] : start[node + 1]].tolist()
        if not children:
            return "zero" if kind[node] == SUM else "one"
        words = [in_words(flat, below, depth - 1) for below in children[: 4 if depth else 0]]
        words += ["..."] * (len(words) < len(children))
        return f"({' + '.join(words)})" if kind[node] == SUM else " * ".join(words)
    if variable[node] < 0:
        return repr(flat.table[detail])[:20] if kind[node] == CONSTANT else str(detail)
    own = flat.variables[variable[node]]
    if kind[node] != INDICATOR or not isinstance(own, Variable):
        return f"leaf({own.name})"
    return "~" * (1 - detail) + own.name if own.states == range(2) else f"[{own.name}={own.states[detail]}]"
