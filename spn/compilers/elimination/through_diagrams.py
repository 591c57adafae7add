"""Elimination on decision diagrams, which stay small where tables have zeros and repeats.

A diagram's leaf is the number of a part of the trace (Chavira and Darwiche, 2007). Equal parts get one number, so
whatever is equal in a table is worked on once.
"""

import math
from array import array
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

import numpy as np

import padd
from padd.plumbing.folding import balanced_fold
from spn.base.arrays import Bools, Floats, Longs
from spn.base.precision import LOG_STEP
from spn.compilers.elimination.trace import INDICATOR, NO_NODE, Trace, too_large
from spn.model.circuit import PRODUCT, SUM, Circuit

ZERO, ONE = 0, 1

_DECIMALS = 12  # Of a weight's log. One product in two orders differs only further down.


def declare_variables(sizes: Longs, order: Longs, node_limit: int) -> padd.Manager:
    """Return a manager in which each discrete variable is named by its number, the first to go on top."""
    manager = padd.Manager(node_limit=node_limit)
    for number in order[sizes[order] > 0].tolist():
        manager.categorical(str(number), int(sizes[number]))
    return manager


class Parts(Protocol):
    """Makes the parts of a trace, and numbers them. `ZERO` and `ONE` exist from the start."""

    def indicator(self, variable: int, state: int) -> int: ...
    def times(self, first: float, second: float) -> int: ...
    def plus(self, first: float, second: float) -> int: ...


class Cells:
    """Parts that are a weight times a node. `limit` bounds the trace's edges and the work on its cells alike."""

    def __init__(self, limit: int) -> None:
        self.limit, self.steps = limit, 0
        self.cells = [(-math.inf, NO_NODE), (0.0, NO_NODE)]  # The log of a weight, and a node.
        self._numbers = {cell: number for number, cell in enumerate(self.cells)}
        self._nodes: dict[tuple[object, ...], int] = {}
        self._kind, self._variable = array("B"), array("i")
        self._state, self._start = array("q"), array("q", [0])
        self._child, self._weight = array("i"), array("d")

    def number(self, log_weight: float, node: int = NO_NODE) -> int:
        number = self._numbers.setdefault((round(log_weight, _DECIMALS), node), len(self.cells))
        if number == len(self.cells):
            self.cells.append((log_weight, node))
        self.steps += 1
        if max(self.steps // 2, len(self._child)) > self.limit:
            raise too_large(self.limit)
        return number

    def table(self, manager: padd.Manager, scope: Sequence[int], table: Floats) -> padd.Diagram:
        """Return the diagram of a table of numbers, which has an axis for each variable."""
        values, places = np.unique(table, return_inverse=True)
        numbers = np.array([self.number(math.log(value)) if value else ZERO for value in values.tolist()])
        return padd.from_table(manager, [*map(str, scope)], numbers[places].reshape(table.shape))

    def indicator(self, variable: int, state: int) -> int:
        return self.number(0.0, self._node(INDICATOR, variable=variable, state=state))

    def times(self, first: float, second: float) -> int:
        if min(first, second) <= ONE:
            return int(max(first, second)) if min(first, second) == ONE else ZERO
        (log_a, a), (log_b, b) = self.cells[int(first)], self.cells[int(second)]
        a, b = min(a, b), max(a, b)
        return self.number(log_a + log_b, b if a == NO_NODE else self._node(PRODUCT, (a, b), (1.0, 1.0)))

    def plus(self, first: float, second: float) -> int:
        if min(first, second) == ZERO:
            return int(max(first, second))
        (low, a), (high, b) = sorted((self.cells[int(first)], self.cells[int(second)]))
        if a == b:
            return self.number(high + math.log1p(math.exp(low - high)), a)
        while low < high - LOG_STEP:
            low, a = low + LOG_STEP, self._node(SUM, (a,), (math.exp(-LOG_STEP),))
        return self.number(high, self._node(SUM, (a, b), (math.exp(round(low - high, _DECIMALS)), 1.0)))

    def trace(self, root: int) -> Trace:
        """Return the trace of a cell, with whatever other nodes were made."""
        log_weight, node = self.cells[root]
        circuit = Circuit(*map(np.array, (self._kind, self._variable, self._start, self._child)))
        roots = np.array([node] * (node != NO_NODE), dtype=np.int64)
        return Trace(circuit, np.array(self._state), np.array(self._weight), roots, log_weight)

    def _node(
        self,
        kind: int,
        children: tuple[int, ...] = (),
        weights: tuple[float, ...] = (),
        variable: int = -1,
        state: int = 0,
    ) -> int:
        node = self._nodes.setdefault((kind, children, weights, variable, state), len(self._kind))
        if node == len(self._kind):
            self._kind.append(kind)
            self._variable.append(variable)
            self._state.append(state)
            self._child.extend(children)
            self._weight.extend(weights)
            self._start.append(len(self._child))
        return node


def eliminate_diagrams(manager: padd.Manager, factors: Sequence[padd.Diagram], parts: Parts, is_kept: Bools) -> int:
    """Eliminate every variable of the manager, from the top down, and return the part that is left."""
    buckets: dict[str | None, list[padd.Diagram]] = {name: [] for name in (*manager.order, None)}

    def place(f: padd.Diagram) -> None:
        buckets[None if f.is_constant else f.variable].append(f)

    for factor in factors:
        place(factor)
    for name in manager.order:
        product = join(manager, parts.times, buckets.pop(name), ONE)
        has_it = not product.is_constant and product.variable == name
        terms = list(product.branches) if has_it else [product] * len(manager.states(name))
        for state, term in enumerate(terms if is_kept[int(name)] else ()):
            terms[state] = padd.map_leaves(partial(parts.times, parts.indicator(int(name), state)), term)
        place(join(manager, parts.plus, terms, ZERO))
    return int(join(manager, parts.times, buckets[None], ONE).value)  # type: ignore[arg-type]


def join(
    manager: padd.Manager, operation: Callable[[float, float], int], diagrams: Sequence[padd.Diagram], empty: int
) -> padd.Diagram:
    return balanced_fold(partial(padd.apply, operation), diagrams, manager.constant(empty))
