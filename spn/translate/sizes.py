"""How large each formulation's program would be, found before it is built, and the choice among them."""

import math
from typing import Any, NamedTuple

import numpy as np

import milp
from spn.arrays import Floats
from spn.circuit import LEAF, SUM, Circuit, children_first
from spn.errors import InputError
from spn.map.prepare import prepare
from spn.map.problem import Problem
from spn.map.task import from_names
from spn.network import Network
from spn.sweep import ADD, MAX, MIN, MULTIPLY, Operators
from spn.translate.by_variable import ORDERINGS, selectors, with_binary_sums
from spn.translate.passes import LOG_MAX, fold, mixtures, owners
from spn.translate.tabulation import COUNT, joint_states, small_parts

FORMULATIONS = ("compact", "by-variable", "log")

# `compact` may always have this many columns, and beyond that twice what it would need if nothing unrolled.
COMPACT_COLUMNS = 40_000
BY_VARIABLE_COLUMNS = 200_000
MAX_DEPTH = 800  # Nested binary choices. The pure-Python BDDs of `dd` recurse once for each.

_SAMPLED_STEPS = 64
_LARGEST_COUNT = 1e18


class Size(NamedTuple):
    columns: int  # An estimate.
    limit: float
    exact: bool = True
    depth: int = 0

    @property
    def fits(self) -> bool:
        return self.columns <= self.limit and self.depth <= MAX_DEPTH


def estimate_sizes(network: Network) -> dict[str, Any]:
    """Describe each formulation with every discrete variable maximised, and name those that `auto` picks."""
    tasks = from_names(network)
    problem = prepare(network, tasks.cells[0], tasks.allowed)
    sizes = {name: Size(0, 0) if problem is None else estimate(problem, name) for name in FORMULATIONS}
    return {
        "auto": "log" if problem is None else choose_for_solving(problem),
        "export": "log" if problem is None else choose_for_export(problem),
        "formulations": {
            name: {"columns": size.columns, "fits": size.fits, "exact": size.exact}
            for name, size in sizes.items()
        },
    }


def estimate(problem: Problem, formulation: str, ordering: str = ORDERINGS[0]) -> Size:
    if formulation == "by-variable":
        return _by_variable(problem, ordering)
    return _compact(problem) if formulation == "compact" else _log(problem)


def choose_for_export(problem: Problem, ordering: str = ORDERINGS[0]) -> str:
    """Return an exact formulation if one fits. Where `log` is exact, it is also the best scaled."""
    if not mixtures(problem).any() or _log(problem).exact:
        return "log"
    return next(name for name in FORMULATIONS if estimate(problem, name, ordering).fits)


def choose_for_solving(problem: Problem) -> str:
    """`log` need not be exact here, since a solve can tighten it; but `compact` closes much sooner."""
    return "log" if _log(problem).exact or not _compact(problem).fits else "compact"


def check_options(formulation: str, ordering: str = ORDERINGS[0], solver: str = milp.SOLVERS[0]) -> None:
    """Refuse a formulation, ordering or solver that does not exist."""
    for kind, given, known in (
        ("formulation", formulation, ("auto", *FORMULATIONS)),
        ("ordering", ordering, ORDERINGS),
        ("solver", solver, milp.SOLVERS),
    ):
        if given not in known:
            raise InputError(f"unknown {kind} {given}; choose from {', '.join(known)}")


def check_fits(problem: Problem, formulation: str, ordering: str = ORDERINGS[0]) -> None:
    """Refuse a formulation that would pass its limit, and name one that does not."""
    size = estimate(problem, formulation, ordering)
    if not size.fits:
        excess = f"nest {size.depth:,} choices, past the limit of {MAX_DEPTH:,}"
        if size.columns > size.limit:
            count = (
                f"about {size.columns:,}" if size.columns < _LARGEST_COUNT else f"over {_LARGEST_COUNT:.0e}"
            )
            excess = f"have {count} columns, past the limit of {size.limit:,}"
        other = "compact" if _compact(problem).fits else "log"
        raise InputError(f"the {formulation} formulation would {excess}; the {other} formulation fits")


def _whole(count: float) -> int:
    return int(min(count, _LARGEST_COUNT))


def _cut(problem: Problem) -> tuple[Circuit, np.ndarray]:
    """Return the circuit with its small parts as leaves, and the nodes that its root then reaches."""
    circuit, is_small = problem.circuit, small_parts(problem)
    kept = ~is_small[owners(circuit.start)]
    kind = np.where(is_small, LEAF, circuit.kind).astype(np.uint8)
    cut = Circuit(kind, circuit.variable, np.append(0, np.cumsum(kept))[circuit.start], circuit.child[kept])
    return cut, children_first(cut, len(kind) - 1)


def _as_sums(circuit: Circuit) -> Circuit:
    return circuit._replace(kind=np.where(circuit.kind >= LEAF, LEAF, SUM).astype(np.uint8))


def _depth(circuit: Circuit) -> int:
    degree = np.diff(circuit.start)
    choices = np.repeat(np.ceil(np.log2(np.where(circuit.kind == SUM, np.maximum(degree, 1), 1))), degree)
    return int(fold(_as_sums(circuit), np.zeros(len(degree)), LOG_MAX, choices).max())


def _binaries(problem: Problem) -> int:
    return int(np.diff(problem.slot_start)[problem.maximized].sum())


def _log(problem: Problem) -> Size:
    is_mixture, circuit, nodes = mixtures(problem), problem.circuit, np.arange(len(problem.circuit.kind))
    if is_mixture.any():
        circuit, nodes = _cut(problem)
    kind, degree = circuit.kind[nodes], np.diff(circuit.start)[nodes]
    possible = np.bincount(owners(problem.table_start), problem.log_table > -math.inf, len(is_mixture))
    states = np.where(problem.circuit.kind >= LEAF, possible, joint_states(problem))[nodes[kind >= LEAF]]
    joins = (np.bincount(circuit.child, minlength=len(is_mixture))[nodes] > 1).sum()
    entropies = (is_mixture[nodes] & (kind == SUM)).sum()
    columns = degree[kind == SUM].sum() + joins + states[states > 1].sum() + entropies
    return Size(_binaries(problem) + int(columns), math.inf, exact=not entropies)


def _compact(problem: Problem) -> Size:
    circuit, nodes = _cut(problem)
    states, degree = joint_states(problem), np.diff(circuit.start)
    leaf_cost = np.where(circuit.kind < LEAF, 0, np.where(states > milp.MOST_LEVELS + 1, states + 1, 1))
    edge_cost = np.repeat((circuit.kind == SUM) / np.maximum(degree, 1), degree)  # One column for each sum.
    unrolled = fold(_as_sums(circuit), leaf_cost, COUNT, edge_cost)[-1]
    uses = np.isin(owners(circuit.start), nodes)
    plain = (leaf_cost[circuit.child] + edge_cost)[uses].sum() + leaf_cost[-1]
    binaries = _binaries(problem)
    return Size(
        _whole(binaries + unrolled), max(COMPACT_COLUMNS, int(binaries + 2 * plain)), depth=_depth(circuit)
    )


def _by_variable(problem: Problem, ordering: str) -> Size:
    """Count the leaves of the messages, which are one for each way to choose among the open sums."""
    binary = with_binary_sums(problem)
    circuit, names = binary.circuit, selectors(binary)
    ones = np.ones(len(circuit.kind))
    # Every use of a leaf costs a column, and a sum keeps one open for each of its variables.
    uses = fold(circuit, ones, COUNT)[-1]
    least = max(uses, fold(circuit, ones, Operators(MAX, ADD, 0.0, 0.0))[list(names)].sum())
    if least > BY_VARIABLE_COLUMNS:
        return Size(_whole(least), BY_VARIABLE_COLUMNS)
    scopes = _scopes(circuit, names)
    clusters = milp.decompose(list(scopes.values()), ordering).clusters
    step = np.zeros(len(problem.maximized) + 1)
    step[np.array(list(scopes), dtype=np.int64)[[i for c in clusters for i in c.factors]]] = range(
        len(scopes)
    )
    first = fold(circuit, step[circuit.variable], Operators(MIN, MIN, math.inf, math.inf))
    last = fold(circuit, step[circuit.variable], Operators(MAX, MAX, -math.inf, -math.inf))
    steps = np.unique(np.linspace(0, max(len(scopes) - 1, 0), _SAMPLED_STEPS).round())
    columns = (
        sum(_selections(circuit, (first <= at) & (at <= last)) for at in steps) * len(scopes) / len(steps)
    )
    return Size(_whole(_binaries(problem) + columns), BY_VARIABLE_COLUMNS, depth=_depth(circuit))


def _selections(circuit: Circuit, is_open: np.ndarray) -> float:
    closed = circuit._replace(kind=np.where(is_open, circuit.kind, LEAF).astype(np.uint8))
    counts: Floats = fold(closed, np.ones(len(is_open)), Operators(ADD, MULTIPLY, 0.0, 1.0))
    return float(counts[-1])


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
