"""Making any function decomposable. Each factor becomes a diagram of terms, and their variables are eliminated."""

from collections.abc import Hashable
from functools import partial
from typing import Any, cast

import numpy as np

import padd
from padd.plumbing.folding import balanced_fold
from padd.plumbing.ordering import MIN_FILL, greedy_order
from spn.base.arrays import Longs, offsets
from spn.base.errors import InputError, NodeError
from spn.compilers.elimination.buckets import plan_buckets
from spn.compilers.elimination.messages import eliminate, send_down
from spn.compilers.elimination.through_diagrams import ONE, ZERO, declare_variables, eliminate_diagrams, join
from spn.compilers.elimination.through_tables import trace_tables
from spn.model.circuit import PRODUCT, SUM, check_decomposable, upward
from spn.model.flat import CONSTANT, CURVE, INDICATOR, STARTER, TABLE, Flat
from spn.model.flat import LimitError as LimitError
from spn.model.graphical import AnyModel, Factors
from spn.semirings.diagrams import fold_diagram
from spn.semirings.function import Function
from spn.semirings.layout import Term
from spn.semirings.networks import as_function
from spn.semirings.semiring import Semiring
from spn.semirings.summing.leaf_sums import check_starters, edge_weights

# A diagram costs a few hundred microseconds a variable, whatever its size. Tables are quicker where they are this
# small, once there are enough variables to be worth loading their kernels.
_DENSE_CELLS_PER_VARIABLE, _MANY_VARIABLES = 256, 200


def compile(function: Function | AnyModel, semiring: Semiring, *, limit: int = 1_000_000) -> Function:
    """Return a decomposable function that equals `function` everywhere, in `semiring`.

    The terms of each of its sums exclude each other. So a formula compiled under `BOOLEAN` counts its models
    under `COUNT`, and a network compiled under `SUM_PRODUCT` gives its exact MPE under `MAX_PRODUCT`.
    The cost is exponential in the treewidth of the top product's factors, and less where they have structure.

    Raises:
        LimitError: a diagram or the circuit needs more than `limit` nodes.
        InputError: two factors share a continuous variable.
    """
    flat = as_function(function, semiring).flat
    kind, _, start, child = flat.circuit
    scopes = _scopes(flat, child[start[-2] :].tolist() if kind[-1] == PRODUCT else [])
    members = np.array([number for scope in scopes for number in scope], dtype=np.int64)
    ordering = greedy_order(np.log2(flat.sizes.clip(1)), offsets([*map(len, scopes)]), members, MIN_FILL)
    terms, count = _Terms(flat, semiring, limit), len(flat.sizes)
    try:
        manager = declare_variables(flat.sizes, ordering.order, 4 * limit + 1000)
        factors = _factors(flat, terms, manager)
        if len(factors) == 1:  # Its diagram is the answer, which eliminating would copy for each variable.
            root = fold_diagram(factors[0], int, terms.decision)
        elif count >= _MANY_VARIABLES and ordering.cells <= min(_DENSE_CELLS_PER_VARIABLE * count, limit):
            root = _through_tables(flat.sizes.clip(1), ordering.order, factors, terms)
        else:
            root = eliminate_diagrams(manager, factors, terms, np.ones(count, np.bool_))
    except (padd.LimitError, LimitError):
        raise LimitError(f"compiling this function passes the size limit of {limit:,} nodes") from None
    result = Function(terms.terms[root]).flat.over(flat.variables)
    if flat.curves:
        try:
            check_decomposable(result.circuit, lambda variable: result.variables[variable].name)
        except NodeError as error:
            raise InputError(f"a product {error.cause}, which is continuous; make them one leaf") from None
    return Function.of(result._replace(decomposable=True, deterministic=True))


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


class _Terms:
    """The new function's terms, by number. Constants are folded, and no term is made twice."""

    def __init__(self, flat: Flat, semiring: Semiring, limit: int) -> None:
        self.variables, self.semiring, self.limit = flat.variables, semiring, limit
        self.terms = [Term(SUM, None, ()), Term(PRODUCT, None, ())]
        self.values: dict[int, Any] = {ZERO: semiring.zero, ONE: semiring.one}  # Of the constant terms.
        self.known: dict[Hashable, int] = {_key(value): number for number, value in self.values.items()}

    def add(self, term: Term) -> int:
        if len(self.terms) > self.limit:
            raise LimitError
        self.terms.append(term)
        return len(self.terms) - 1

    def constant(self, value: Any) -> int:
        if (key := _key(value)) not in self.known:
            self.known[key] = self.add(Term(CONSTANT, None, (value,)))
            self.values[self.known[key]] = value
        return self.known[key]

    def indicator(self, variable: int, state: int) -> int:
        if (INDICATOR, variable, state) not in self.known:
            self.known[INDICATOR, variable, state] = self.add(Term(INDICATOR, self.variables[variable], state))
        return self.known[INDICATOR, variable, state]

    def decision(self, name: str, branches: list[int]) -> int:
        terms = [self.times(self.indicator(int(name), state), branch) for state, branch in enumerate(branches)]
        return balanced_fold(self.plus, terms, ZERO)

    def times(self, first: float, second: float) -> int:
        a, b = sorted((int(first), int(second)))
        return ZERO if a == ZERO else b if a == ONE else self._join(PRODUCT, a, b)

    def plus(self, first: float, second: float) -> int:
        a, b = sorted((int(first), int(second)))
        return b if a == ZERO else self._join(SUM, a, b)

    def _join(self, kind: int, a: int, b: int) -> int:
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


def _factors(flat: Flat, terms: _Terms, manager: padd.Manager) -> list[padd.Diagram]:
    """Return a diagram for each factor of the top product. Its leaves are the numbers of terms."""
    kind, variable, start, _ = flat.circuit
    check_starters(flat.detail[kind == STARTER], terms.semiring)
    table = list(map(terms.constant, terms.semiring.elements(flat.table).tolist()))
    weight = edge_weights(flat, terms.semiring)

    def leaf(node: int) -> padd.Diagram:
        number, detail = int(variable[node]), int(flat.detail[node])
        if kind[node] == CURVE:
            return manager.constant(terms.add(Term(CURVE, flat.variables[number], flat.curves[detail])))
        if kind[node] in (CONSTANT, STARTER):
            return manager.constant(table[detail] if kind[node] == CONSTANT else detail)
        own: Any = manager[str(number)]
        return cast(
            padd.Diagram,
            own.select(table[detail : detail + flat.sizes[number]]) if kind[node] == TABLE else own[detail],
        )

    diagrams: list[Any] = [leaf(node) if kind[node] > PRODUCT else None for node in range(len(kind))]
    for node, is_sum, below in upward(flat.circuit, diagrams):
        if node == len(kind) - 1 and not is_sum:
            return below
        if is_sum and weight is not None:
            weights = map(terms.constant, weight[start[node] : start[node + 1]].tolist())
            below = [padd.map_leaves(partial(terms.times, w), f) for f, w in zip(below, weights, strict=True)]
        diagrams[node] = join(manager, terms.plus, below, ZERO) if is_sum else join(manager, terms.times, below, ONE)
    return diagrams[-1:]


def _through_tables(sizes: Longs, order: Longs, diagrams: list[padd.Diagram], terms: _Terms) -> int:
    """Eliminate on tables of 0 and 1 that say where a factor is zero, and whose cells are given as terms."""
    roots = [int(f.value) for f in diagrams if f.is_constant]  # type: ignore[arg-type]
    diagrams = [f for f in diagrams if not f.is_constant]
    scopes, tables = [[*map(int, padd.support(f))] for f in diagrams], [padd.to_table(f) for f in diagrams]
    given, everything = np.concatenate([[], *tables], axis=None).astype(np.int64), np.ones(len(sizes), np.bool_)
    members = np.array([number for scope in scopes for number in scope], dtype=np.int64)
    factors = Factors(offsets([*map(len, scopes)]), members, offsets([t.size for t in tables]), np.sign(given) * 1.0)
    messages = eliminate(plan_buckets(sizes, factors, order), factors.table, everything)
    if messages.log_total == -np.inf:
        return ZERO
    trace = trace_tables(messages, send_down(messages, by_max=True).by_cell, everything, 8 * terms.limit, given=given)
    numbers, (kind, variable, _, _) = list(range(len(trace.state))), trace.circuit
    for node in np.flatnonzero(variable >= 0).tolist():
        numbers[node] = terms.indicator(int(variable[node]), int(trace.state[node]))
    for node, _, below in upward(trace.circuit, numbers, keep=True):
        numbers[node] = terms.add(Term(kind[node], None, tuple(terms.terms[at] for at in below if at != ONE)))
    return balanced_fold(terms.times, [*roots, *(numbers[root] for root in trace.roots)], ONE)
