"""The `compact` formulation: depth first through the network, so that a message has few leaves."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import milp
import padd
from spn.base.arrays import owners
from spn.map.programs.limits import Size, count_binaries, limited, nesting_depth
from spn.map.programs.node_values import COUNT, leaf_peaks, values_by_node
from spn.map.programs.problem import Problem
from spn.map.programs.tabulation import Tabulated
from spn.map.programs.translation import Indicators, Translation
from spn.model.circuit import LEAF, PRODUCT, SUM

# A DAG may unroll to this many columns, or to twice its own size. A tree always fits.
UNROLLED_COLUMNS = 40_000
# A message keeps a leaf for each finished child of an open sum, so wider sums are nested.
_MOST_CHILDREN = 16


class _Term(NamedTuple):
    """A weight times some sums and some tables, each of which is scaled to be at most 1."""

    log_weight: float
    sums: list["_Sum"]
    tables: list[milp.Table]


class _Sum(NamedTuple):
    terms: list[_Term]
    size: int


def compact_program(tabulated: Tabulated, indicators: Indicators, _ordering: str) -> Translation:
    """Return an exact program whose objective is the network's value, divided by the search's bound on it."""
    problem = tabulated.problem
    own, sizes = len(problem.maximized), np.diff(problem.slot_start)
    joints = range(own, len(sizes))
    choices = indicators.groups() + [[f"j{i - own}.{state}" for state in range(sizes[i])] for i in joints]
    top = _scaled(problem, {variable: group for group, variable in enumerate([*indicators.variables, *joints])})
    factors = _Factors()
    factors.add_all(_Sum([top._replace(log_weight=0.0)], 0))
    path = milp.decompose(factors.scopes, "given")
    program = milp.eliminate(factors.diagrams, path, choices, products=factors.products, ceiling=1.0)
    return Translation(_link_joints(program, tabulated, indicators), top.log_weight)


def _scaled(problem: Problem, groups: dict[int, int]) -> _Term:
    """Return the root as nested terms. A shared node is one object, which is visited once for each use."""
    kind, variable, start, child = (array.tolist() for array in problem.circuit)
    peaks, log_weight, log_upper = (leaf_peaks(problem), problem.log_weight.tolist(), problem.log_upper.tolist())
    values = np.exp(problem.log_table - peaks[owners(problem.table_start)]).tolist()
    table_start = problem.table_start.tolist()
    terms: list[_Term] = []
    for node, peak in enumerate(peaks.tolist()):
        if kind[node] >= LEAF:
            table = milp.Table(groups[variable[node]], tuple(values[table_start[node] : table_start[node + 1]]))
            terms.append(_Term(peak, [], [table] if min(table.values) < 1 else []))
            continue
        below = [terms[part] for part in child[start[node] : start[node + 1]]]
        if kind[node] == PRODUCT:
            # The largest sum goes first, where it is multiplied by nothing. Equal orders share their columns.
            sums = sorted((part for term in below for part in term.sums), key=lambda part: -part.size)
            tables = sorted(table for term in below for table in term.tables)
            terms.append(_Term(math.fsum(term.log_weight for term in below), sums, tables))
            continue
        logs = [term.log_weight + w for term, w in zip(below, log_weight[start[node] : start[node + 1]], strict=True)]
        if len(below) == 1:
            terms.append(below[0]._replace(log_weight=logs[0]))
        else:
            scale = min(log_upper[node], float(np.logaddexp.reduce(logs)))
            scaled = [_Term(log - scale, term.sums, term.tables) for log, term in zip(logs, below, strict=True)]
            terms.append(_Term(scale, [_nested(scaled)], []))
    return terms[-1]


def _nested(terms: list[_Term]) -> _Sum:
    while len(terms) > _MOST_CHILDREN:
        firsts = range(0, len(terms), _MOST_CHILDREN)
        terms = [_Term(0.0, [_nested(terms[first : first + _MOST_CHILDREN])], []) for first in firsts]
    return _Sum(terms, sum(len(term.tables) + sum(part.size for part in term.sums) for term in terms))


class _Factors:
    """One factor for each use of a sum, after those of the sums below it.

    A sum's selectors spell the number of a child in binary, and its guard says that its ancestors select it.
    Under the guard, its factor is each child's weight and tables. Elsewhere it sums to 1 over the selectors.
    """

    def __init__(self) -> None:
        self.diagrams: list[padd.Diagram] = []
        self.scopes: list[tuple[str, ...]] = []
        self.products: dict[str, list[milp.Table]] = {}
        self._manager, self._bdd = padd.Manager(), padd.bdd_manager([])
        self._selectors = 0

    def add_all(self, root: _Sum) -> None:
        stack = [self._add(root, self._bdd.true, ())]
        while stack:
            if inner := next(stack[-1], None):
                stack.append(self._add(*inner))
            else:
                stack.pop()

    def _add(self, part: _Sum, guard: Any, above: tuple[str, ...]) -> Iterator[tuple[_Sum, Any, tuple[str, ...]]]:
        """Yield the sums below this one, with their guards, and then add its own factor."""
        selectors = [f"y{self._selectors + bit}" for bit in range((len(part.terms) - 1).bit_length())]
        self._selectors += len(selectors)
        self._manager.declare(*selectors)
        scope = (*above, *selectors)
        for number, term in enumerate(part.terms):
            if term.sums:
                self._bdd.declare(*selectors)
                bits = {name: bool(number >> bit & 1) for bit, name in enumerate(reversed(selectors))}
                selected = guard & self._bdd.cube(bits)
                yield from ((inner, selected, scope) for inner in term.sums)
        inside = _tree(selectors, [self._leaf(term) for term in part.terms])
        branches = (padd.reduce(self._manager, nested) for nested in (inside, _tree(selectors, [1.0])))
        self.diagrams.append(padd.ite(padd.from_bdd(self._manager, guard), *branches))
        self.scopes.append(scope)

    def _leaf(self, term: _Term) -> float | padd.Expression:
        weight = math.exp(term.log_weight)
        if not term.tables or not weight:
            return weight
        name = f"p{len(self.products)}"
        self.products[name] = term.tables
        return padd.Expression([((name,), weight)])


def _tree(selectors: list[str], leaves: list[Any]) -> Any:
    """Nest leaves under the selectors that spell their positions. The positions left over get 0."""
    if not selectors or not leaves:
        return leaves[0] if leaves else 0.0
    half = 2 ** (len(selectors) - 1)
    return selectors[0], _tree(selectors[1:], leaves[:half]), _tree(selectors[1:], leaves[half:])


def _link_joints(program: milp.Program, tabulated: Tabulated, indicators: Indicators) -> milp.Program:
    """Make each joint variable agree with its members, which leaves it no need to be declared an integer."""
    joint, joint_slot, slot = tabulated.links()
    pairs, row = np.unique(np.stack((joint, slot)), axis=1, return_inverse=True)
    count, binaries = pairs.shape[1], len(indicators.names)
    builder = milp.Builder(replace(program, integer=np.arange(program.columns) < binaries))
    columns = np.append(joint_slot - len(indicators.column) + binaries, indicators.column[pairs[1]])
    builder.add_rows(count, np.append(row, np.arange(count)), columns, np.repeat([1, -1], [len(row), count]), 0, 0)
    return builder.build()


def compact_size(tabulated: Tabulated, _ordering: str) -> Size:
    """Count a column for each use of a sum or a leaf, and one more for each state of a long table."""
    problem, circuit = tabulated.problem, tabulated.problem.circuit
    states, degree = np.diff(problem.table_start), np.diff(circuit.start)
    leaf_cost = np.where(states > milp.MOST_LEVELS + 1, states + 1, states > 0)
    edge_cost = np.repeat((circuit.kind == SUM) / np.maximum(degree, 1), degree)
    unrolled = values_by_node(circuit, leaf_cost, COUNT, edge_cost)[-1]
    plain = leaf_cost[circuit.child].sum() + edge_cost.sum() + leaf_cost[-1]
    limit = max(UNROLLED_COLUMNS, count_binaries(problem) + int(2 * plain))
    return limited(count_binaries(problem) + unrolled, limit, nesting_depth(circuit))
