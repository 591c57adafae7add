"""The `by-variable` formulation of Katague's thesis: a diagram for each variable, and one for each sum."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

import milp
import padd
from spn.base.arrays import Bools, owners
from spn.map.programs.formulations.tabulation import Tabulated
from spn.map.programs.formulations.translation import Indicators, Size, Translation, count_binaries, limited
from spn.map.programs.problem import COUNT, LOG_MAX, Problem, below, by_leaf, forks, leaf_peaks, values_by_node
from spn.model.circuit import LEAF, SUM, Circuit
from spn.model.sweep import ADD, LOG_SUM, MAX, MIN, MULTIPLY, Operators
from spn.model.transform import split_in_two

ORDERINGS = ("frontier", "degree", "min-degree")
BY_VARIABLE_COLUMNS = 200_000
MAX_DEPTH = 800  # Nested binary choices. The pure-Python BDDs of `dd` recurse once for each.
MAX_WIDTH = 4_000  # Summing out the selectors of `by-variable` takes time in the square of this.

_SAMPLED_STEPS = 64
_SECONDS_PER_COLUMN = 1e-4  # To build a program, roughly.


class ThesisFactors(NamedTuple):
    """At any choice, the diagrams' product, summed over their variables, is the network's value over the scale."""

    diagrams: list[padd.Diagram]  # One for each maximised variable, and then one for each sum from the root down.
    choices: list[list[str]]  # The parameters `NAME_STATE` of each maximised variable.
    log_scale: float


def by_variable_program(tabulated: Tabulated, indicators: Indicators, ordering: str) -> Translation:
    """Return an exact program for the network's value, with each leaf scaled to a peak of 1."""
    diagrams, choices, log_scale = factors(tabulated.source, indicators)
    return Translation(milp.eliminate(diagrams, milp.decompose(diagrams, ordering), choices), log_scale)


def with_binary_sums(problem: Problem) -> Problem:
    """Split the wide sums. The new nodes get no bounds."""
    circuit, old_edge = split_in_two(problem.circuit, problem.circuit.kind == SUM)
    added = 0, len(circuit.kind) - len(problem.circuit.kind)
    binary = problem._replace(
        circuit=circuit,
        log_weight=np.append(problem.log_weight, 0.0)[old_edge],
        table_start=np.pad(problem.table_start, added, mode="edge"),
        log_upper=np.pad(problem.log_upper, added, constant_values=math.inf),
        exclusive=np.pad(problem.exclusive, added),
    )
    return below(binary, len(problem.circuit.kind) - 1)


def selectors(binary: Problem) -> dict[int, str]:
    """Name a Boolean variable for each sum of two children, from the root down. 0 selects the first child."""
    nodes = np.flatnonzero(forks(binary.circuit))
    return {node: f"y{number}" for number, node in enumerate(nodes[::-1].tolist(), 1)}


def factors(problem: Problem, indicators: Indicators, normal: bool = False) -> ThesisFactors:
    """Return the diagrams, with each leaf divided by its peak or, if `normal`, by its mass.

    Each sum's weights are made to add up to 1, so that summing out the selector of a sum that is not reached
    changes nothing.
    """
    binary = with_binary_sums(problem)
    circuit, names = binary.circuit, selectors(binary)
    log_divisors = by_leaf(binary, np.logaddexp) if normal else leaf_peaks(binary)
    scales = values_by_node(circuit, log_divisors, LOG_SUM, binary.log_weight)
    log_shares = binary.log_weight + scales[circuit.child] - scales[owners(circuit.start)]
    values = np.exp(binary.log_table - scales[owners(binary.table_start)]).tolist()
    manager = padd.Manager()
    manager.declare(*names.values())
    groups = dict(zip(indicators.variables.tolist(), indicators.groups(), strict=True))
    terms: dict[int, list[padd.Diagram]] = defaultdict(list)
    for node, guard in _leaf_guards(binary, names).items():
        variable, table = (int(circuit.variable[node]), values[binary.table_start[node] : binary.table_start[node + 1]])
        leaf = padd.Expression(((name,), value) for name, value in zip(groups[variable], table, strict=True))
        terms[variable].append(padd.ite(padd.from_bdd(manager, guard), leaf, 0.0))
    diagrams = [padd.sum(terms[variable]) for variable in groups]
    for node, name in names.items():
        # If they add up to exactly 1, the leaves that this sum does not reach need not be rewritten.
        low, high = np.exp(log_shares[circuit.start[node] : circuit.start[node + 1]]).tolist()
        diagrams.append(padd.from_table(manager, [name], [low, 1 - low] if low < high else [1 - high, high]))
    return ThesisFactors(diagrams, indicators.groups(), float(scales[-1]))


def _leaf_guards(binary: Problem, names: dict[int, str]) -> dict[int, Any]:
    """Return, for each leaf, the BDD of the selections that lead to it."""
    kind, _, start, child = (array.tolist() for array in binary.circuit)
    bdd = padd.bdd_manager(list(names.values()))
    guards = {len(kind) - 1: bdd.true}
    for node in reversed(range(len(kind))):
        if kind[node] < LEAF:
            guard = guards.pop(node)
            for side, part in enumerate(child[start[node] : start[node + 1]]):
                selected = guard & bdd.cube({names[node]: bool(side)}) if node in names else guard
                guards[part] = guards[part] | selected if part in guards else selected
    return guards


def least_size(binary: Problem) -> Size:
    """Return the size that no ordering can avoid."""
    circuit, ones = binary.circuit, np.ones(len(binary.circuit.kind))
    # Every use of a leaf costs a column, and a sum keeps one open for each of its variables.
    widths = values_by_node(circuit, ones, Operators(MAX, ADD, 0.0, 0.0))
    least = max(values_by_node(circuit, ones, COUNT)[-1], widths[forks(circuit)].sum())
    return limited(least, BY_VARIABLE_COLUMNS, (_nesting_depth(circuit), MAX_DEPTH, "nested choices"))


def by_variable_size(tabulated: Tabulated, ordering: str, _seconds: float) -> Size:
    """Count the leaves of the messages, which are one for each way to choose among the open sums."""
    problem, binary = tabulated.source, with_binary_sums(tabulated.source)
    circuit, names, least = binary.circuit, selectors(binary), least_size(binary)
    if not least.fits or not problem.maximized.any():
        return least._replace(seconds=least.columns * _SECONDS_PER_COLUMN)
    scopes = _scopes(circuit, names)
    path = milp.decompose([*scopes.values()], ordering)
    order = [index for cluster in path.clusters for index in cluster.factors]
    step = np.zeros(len(problem.maximized))
    step[np.array([*scopes])[order]] = range(len(order))
    first = values_by_node(circuit, step[circuit.variable], Operators(MIN, MIN, math.inf, math.inf))
    last = values_by_node(circuit, step[circuit.variable], Operators(MAX, MAX, -math.inf, -math.inf))
    sample = np.unique(np.linspace(0, len(order) - 1, _SAMPLED_STEPS).round())
    leaves = sum(_selections(circuit, (first <= at) & (at <= last)) for at in sample) / len(sample)
    columns = count_binaries(problem) + leaves * len(order)
    size = limited(columns, BY_VARIABLE_COLUMNS, (path.width, MAX_WIDTH, "choices open at once"))
    return size._replace(seconds=columns * _SECONDS_PER_COLUMN)


def _selections(circuit: Circuit, is_open: Bools) -> float:
    closed = circuit._replace(kind=np.where(is_open, circuit.kind, LEAF).astype(np.uint8))
    return float(values_by_node(closed, np.ones(len(is_open)), Operators(ADD, MULTIPLY, 0.0, 1.0))[-1])


def _scopes(circuit: Circuit, names: dict[int, str]) -> dict[int, list[str]]:
    """Return, for each variable, the selectors above its leaves, from the root down."""
    kind, variable, start, child = (array.tolist() for array in circuit)
    below: list[frozenset[int]] = []
    for node, own in enumerate(variable):
        parts = [below[part] for part in child[start[node] : start[node + 1]]]
        below.append(parts[0] if kind[node] == SUM else frozenset([own] if own >= 0 else ()).union(*parts))
    scopes: dict[int, list[str]] = {own: [] for own in sorted(below[-1])}
    for node, name in names.items():
        for own in below[node]:
            scopes[own].append(name)
    return scopes


def _nesting_depth(circuit: Circuit) -> int:
    degree = np.diff(circuit.start)
    choices = np.ceil(np.log2(np.where(circuit.kind == SUM, degree, 1)))
    all_sums = circuit._replace(kind=np.where(circuit.kind >= LEAF, LEAF, SUM).astype(np.uint8))
    return int(values_by_node(all_sums, np.zeros(len(degree)), LOG_MAX, np.repeat(choices, degree)).max(initial=0))
