"""Making any function decomposable, by eliminating its variables from `padd` diagrams.

A diagram's leaves are the numbers of nodes in the new circuit. Where variable elimination would add or
multiply, it adds a node instead, so its trace is the circuit.
"""

import math
import operator
from collections.abc import Hashable
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

import padd
from padd.plumbing.ordering import MIN_FILL, greedy_order
from spn.base.arrays import Floats, offsets
from spn.base.errors import InputError, NodeError
from spn.compilers.smoothing import smooth
from spn.model.circuit import PRODUCT, SUM, check_decomposable, upward
from spn.model.flat import CONSTANT, CURVE, INDICATOR, STARTER, TABLE, Flat, Values
from spn.model.flat import LimitError as LimitError
from spn.model.network import Network
from spn.semirings.function import Function
from spn.semirings.layout import Term
from spn.semirings.leaf_sums import check_starters, edge_weights
from spn.semirings.networks import from_network
from spn.semirings.semiring import SUM_PRODUCT, Semiring, fold

_ZERO, _ONE = 0, 1


def compile(function: Function | Network, semiring: Semiring, *, limit: int = 1_000_000) -> Function:
    """Return a decomposable function that equals `function` everywhere, in `semiring`.

    The terms of each of its sums exclude each other. So a formula compiled under `BOOLEAN` counts its models
    under `COUNT`, and a network compiled under `SUM_PRODUCT` gives its exact MPE under `MAX_PRODUCT`.
    The cost is exponential in the treewidth of the top product's factors, and less where they have structure.

    Raises:
        LimitError: a diagram or the circuit needs more than `limit` nodes.
        InputError: two factors share a continuous variable.
    """
    flat = (from_network(function, semiring) if isinstance(function, Network) else function).flat
    kind, _, start, child = flat.circuit
    tops = child[start[-2] :].tolist() if kind[-1] == PRODUCT else [len(kind) - 1]
    scopes = _scopes(flat, tops)
    start, scope = offsets([*map(len, scopes)]), np.array([v for scope in scopes for v in scope], dtype=np.int64)
    order = greedy_order(np.log2(flat.sizes.clip(1)), start, scope, MIN_FILL).order.tolist()
    trace = _Trace(semiring, limit)
    try:
        diagrams = _Diagrams(flat, trace, order, limit)
        root = _eliminate(diagrams, diagrams.of(tops), order)
    except padd.LimitError:
        raise trace.too_large() from None
    result = Function(trace.terms[root]).flat.over(flat.variables)
    if flat.curves:
        try:
            check_decomposable(result.circuit, lambda variable: result.variables[variable].name)
        except NodeError as error:
            raise InputError(f"a product {error.cause}, which is continuous; make them one leaf") from None
    return Function.of(result._replace(decomposable=True, deterministic=True))


def to_network(function: Function, semiring: Semiring = SUM_PRODUCT, *, limit: int = 1_000_000) -> Network:
    """Return a function of discrete variables as a network, which the MAP search and the MILP take.

    It undoes `from_network`: if the semiring multiplies by adding, the network is the function's exponential,
    or that of its negative if it adds by `min`. A function is compiled first, within `limit`, if it needs to be.

    Raises:
        InputError: a variable is continuous, a value is negative, or the semiring is not one of numbers.
    """
    in_logs = semiring.multiply is operator.add
    if not (in_logs or semiring.multiply is operator.mul or isinstance(semiring.one, bool)):
        raise InputError("a network needs BOOLEAN, or a semiring that multiplies numbers or adds their logarithms")
    if not function.flat.sizes.all():
        raise InputError(
            f"{function.variables[int(function.flat.sizes.argmin())].name} is continuous, so it has no table"
        )
    # A network adds the terms of a sum, which is the same as choosing one only if they exclude each other.
    if (semiring.is_idempotent and not function.flat.deterministic) or not _is_decomposable(function):
        function = compile(function, semiring, limit=limit)
    flat = function.flat
    check_starters(flat.detail[flat.circuit.kind == STARTER], semiring)

    def logs(values: Values) -> Floats:
        if in_logs:
            return SUM_PRODUCT.row(*values.tolist()) * (-1 if semiring.add is min else 1)
        if not all(isinstance(value, int | float | Fraction) and 0 <= value < math.inf for value in values.tolist()):
            raise InputError("a network's values are numbers from 0 up")
        ratios = (value.as_integer_ratio() for value in values.tolist())  # A count may not fit a double.
        return np.array([math.log(top) - math.log(bottom) if top else -math.inf for top, bottom in ratios])

    weight = edge_weights(flat, semiring)
    return smooth(flat, logs(semiring.elements(flat.table)), None if weight is None else logs(weight))


def _is_decomposable(function: Function) -> bool:
    try:
        return function.decomposable is not None
    except InputError:
        return False


def _scopes(flat: Flat, tops: list[int]) -> list[list[int]]:
    """Return the discrete variables below each of `tops`, in time linear in what lies below it."""
    _, variable, start, child = (column.data for column in flat.circuit)
    scopes = []
    for top in tops:
        queue, seen = [top], {top}
        for node in queue:
            queue += (new := set(child[start[node] : start[node + 1]]) - seen)
            seen |= new
        scopes.append(sorted(v for v in {variable[node] for node in queue} if v >= 0 and flat.sizes[v]))
    return scopes


class _Trace:
    """The new circuit's nodes, by number. Constants are folded, and no node is made twice."""

    def __init__(self, semiring: Semiring, limit: int) -> None:
        self.semiring, self.limit = semiring, limit
        self.terms = [Term(SUM, None, ()), Term(PRODUCT, None, ())]
        self.values: dict[int, Any] = {_ZERO: semiring.zero, _ONE: semiring.one}  # Of the constant nodes.
        self.known: dict[Hashable, int] = {_key(value): node for node, value in self.values.items()}
        self.steps = 0

    def too_large(self) -> LimitError:
        return LimitError(f"compiling this function passes the size limit of {self.limit:,} nodes")

    def add(self, term: Term) -> int:
        if len(self.terms) > self.limit:
            raise self.too_large()
        self.terms.append(term)
        return len(self.terms) - 1

    def constant(self, value: Any) -> int:
        if (key := _key(value)) not in self.known:
            self.known[key] = self.add(Term(CONSTANT, None, (value,)))
            self.values[self.known[key]] = value
        return self.known[key]

    def join(self, kind: int, first: float, second: float) -> int:
        a, b = (int(first), int(second)) if first < second else (int(second), int(first))
        if a == _ZERO:
            return b if kind == SUM else _ZERO
        if a == _ONE and kind == PRODUCT:
            return b
        if a in self.values and b in self.values:
            operation = self.semiring.add if kind == SUM else self.semiring.multiply
            return self.constant(operation(self.values[a], self.values[b]))
        if (kind, a, b) not in self.known:
            self.known[kind, a, b] = self.add(Term(kind, None, (self.terms[a], self.terms[b])))
        return self.known[kind, a, b]


def _key(value: Any) -> Hashable:
    try:
        hash(value)
    except TypeError:
        return id(value)  # It is kept alive as a constant, so its id stays its own.
    return (value,)


class _Diagrams:
    """Diagrams over the bits of the discrete variables. The first variable to be eliminated is on top."""

    def __init__(self, flat: Flat, trace: _Trace, order: list[int], limit: int) -> None:
        self.flat, self.trace = flat, trace
        self.manager = padd.Manager(node_limit=4 * limit + 1000)
        widths = [max(size - 1, 0).bit_length() for size in flat.sizes.tolist()]
        self.bits = [[f"v{number}_{bit}" for bit in range(width)] for number, width in enumerate(widths)]
        self.owner = {name: number for number in order for name in self.bits[number]}
        self.manager.declare(*self.owner)
        self.zero, self.one = self.manager.constant(_ZERO), self.manager.constant(_ONE)

    def join(self, kind: int, f: padd.Diagram, g: padd.Diagram) -> padd.Diagram:
        return padd.apply(partial(self.trace.join, kind), f, g)

    def join_all(self, kind: int, diagrams: list[padd.Diagram]) -> padd.Diagram:
        joined: padd.Diagram = fold(partial(self.join, kind), self.zero if kind == SUM else self.one, diagrams)
        return joined

    def of(self, tops: list[int]) -> list[padd.Diagram]:
        """Return the diagram of each of these nodes."""
        flat, trace, semiring = self.flat, self.trace, self.trace.semiring
        kind, _, start, _ = flat.circuit
        check_starters(flat.detail[kind == STARTER], semiring)
        table = list(map(trace.constant, semiring.elements(flat.table).tolist()))
        weight = edge_weights(flat, semiring)
        diagrams: list[Any] = [self._leaf(node, table) if kind[node] > PRODUCT else None for node in range(len(kind))]
        for node, is_sum, below in upward(flat.circuit, diagrams):
            if node == len(kind) - 1 and not is_sum:
                return below
            if is_sum and weight is not None:
                weights = map(trace.constant, weight[start[node] : start[node + 1]].tolist())
                below = [self.scaled(f, factor) for f, factor in zip(below, weights, strict=True)]
            diagrams[node] = self.join_all(SUM if is_sum else PRODUCT, below)
        return diagrams[-1:]

    def scaled(self, f: padd.Diagram, factor: int) -> padd.Diagram:
        return padd.map_leaves(partial(self.trace.join, PRODUCT, factor), f)

    def _leaf(self, node: int, table: list[int]) -> padd.Diagram:
        flat = self.flat
        kind, number, detail = flat.circuit.kind[node], flat.circuit.variable[node], int(flat.detail[node])
        if kind == CURVE:
            return self.manager.constant(self.trace.add(Term(CURVE, flat.variables[number], flat.curves[detail])))
        if kind in (CONSTANT, STARTER):
            return self.manager.constant(table[detail] if kind == CONSTANT else detail)
        bits = self.bits[number]
        if kind == TABLE:
            row = table[detail : detail + flat.sizes[number]]
            row += [_ZERO] * (2 ** len(bits) - len(row))  # The codes that no state has.
            return padd.from_table(self.manager, bits, np.reshape(row, [2] * len(bits)))
        nested: Any = _ONE
        for place, name in enumerate(reversed(bits)):
            nested = (name, _ZERO, nested) if detail >> place & 1 else (name, nested, _ZERO)
        return padd.reduce(self.manager, nested)

    def cofactors(self, f: padd.Diagram, number: int) -> list[padd.Diagram]:
        """Return `f` in each state of its top variable."""
        parts = [f]
        for name in self.bits[number]:
            halves = ((g.low, g.high) if not g.is_constant and g.variable == name else (g, g) for g in parts)
            parts = [half for pair in halves for half in pair]
        return parts[: self.flat.sizes[number]]


def _eliminate(diagrams: _Diagrams, factors: list[padd.Diagram], order: list[int]) -> int:
    """Sum each variable out of the factors that have it, keeping an indicator for each of its states."""
    buckets: dict[int, list[padd.Diagram]] = {number: [] for number in (*order, -1)}

    def place(f: padd.Diagram) -> None:
        buckets[-1 if f.is_constant else diagrams.owner[f.variable]].append(f)

    for factor in factors:
        place(factor)
    for number in order:
        if bucket := buckets.pop(number):
            variable, terms = diagrams.flat.variables[number], []
            for state, part in enumerate(diagrams.cofactors(diagrams.join_all(PRODUCT, bucket), number)):
                if part != diagrams.zero:
                    terms.append(diagrams.scaled(part, diagrams.trace.add(Term(INDICATOR, variable, state))))
            place(diagrams.join_all(SUM, terms))
    return int(diagrams.join_all(PRODUCT, buckets[-1]).value)  # type: ignore[arg-type]
