"""How large each formulation's program would be, found before it is built, and the choice among them."""

import math
from typing import Any, NamedTuple

import numpy as np

import milp
from spn.base.arrays import Bools, owners
from spn.base.errors import InputError
from spn.map.programs.by_variable import ORDERINGS, selectors, with_binary_sums
from spn.map.programs.node_values import COUNT, LOG_MAX, fold, mixtures
from spn.map.programs.prepare import prepare
from spn.map.programs.problem import Problem
from spn.map.programs.tabulation import Tabulated, tabulate
from spn.model.circuit import LEAF, SUM, Circuit
from spn.model.evidence import from_names
from spn.model.network import Network
from spn.model.sweep import ADD, MAX, MIN, MULTIPLY, Operators

FORMULATIONS = ("compact", "by-variable", "log")

# A DAG may unroll to this many columns, or to twice its own size. A tree always fits.
UNROLLED_COLUMNS = 40_000
BY_VARIABLE_COLUMNS = 200_000
MAX_DEPTH = 800  # Nested binary choices. The pure-Python BDDs of `dd` recurse once for each.
MAX_WIDTH = 4_000  # Summing out the selectors of `by-variable` takes time in the square of this.

_SAMPLED_STEPS = 64
_LARGEST_COUNT = 10**18


class Size(NamedTuple):
    columns: int  # An estimate.
    excess: str = ""  # How it would pass a limit.
    exact: bool = True

    @property
    def fits(self) -> bool:
        return not self.excess


def estimate_sizes(network: Network) -> dict[str, Any]:
    """Describe each formulation with every discrete variable maximised, and name the pick of `auto`."""
    tasks = from_names(network)
    sizes, choice = dict.fromkeys(FORMULATIONS, Size(0)), "log"
    if problem := prepare(network, tasks.cells[0], tasks.allowed):
        tabulated = tabulate(problem)
        sizes, choice = {name: estimate(tabulated, name) for name in FORMULATIONS}, choose(tabulated)
    described = {name: {"columns": s.columns, "fits": s.fits, "exact": s.exact} for name, s in sizes.items()}
    return {"auto": choice, "formulations": described}


def estimate(tabulated: Tabulated, formulation: str, ordering: str = ORDERINGS[0]) -> Size:
    if formulation == "log":
        return _log(tabulated.problem)
    compact = _compact(tabulated.problem)
    if formulation == "compact":
        return compact
    size = _by_variable(tabulated.source, ordering)
    # Its guards unroll a DAG too.
    return size if compact.fits or not size.fits else compact


def choose(tabulated: Tabulated) -> str:
    """Return an exact formulation if one fits. Where `log` is exact, it is also the best scaled."""
    return "compact" if mixtures(tabulated.problem).any() and _compact(tabulated.problem).fits else "log"


def check_options(formulation: str, ordering: str = ORDERINGS[0], solver: str = milp.SOLVERS[0]) -> None:
    """Refuse a formulation, ordering or solver that does not exist."""
    for kind, given, known in (
        ("formulation", formulation, ("auto", *FORMULATIONS)),
        ("ordering", ordering, ORDERINGS),
        ("solver", solver, milp.SOLVERS),
    ):
        if given not in known:
            raise InputError(f"unknown {kind} {given}; choose from {', '.join(known)}")


def check_fits(tabulated: Tabulated, formulation: str, ordering: str = ORDERINGS[0]) -> None:
    """Refuse a formulation that would pass its limit, and name one that does not."""
    size = estimate(tabulated, formulation, ordering)
    if not size.fits:
        other = "compact" if _compact(tabulated.problem).fits else "log"
        raise InputError(f"the {formulation} formulation would have {size.excess}; the {other} formulation fits")


def _limited(columns: float, limit: int, depth: int = 0, width: int = 0) -> Size:
    columns = int(min(columns, _LARGEST_COUNT))
    for count, most, what in (
        (columns, limit, "columns"),
        (depth, MAX_DEPTH, "nested choices"),
        (width, MAX_WIDTH, "choices open at once"),
    ):
        if count > most:
            about = f"about {count:,}" if count < _LARGEST_COUNT else "over 10^18"
            return Size(columns, f"{about} {what}, past the limit of {most:,}")
    return Size(columns)


def _binaries(problem: Problem) -> int:
    """Count the states of the maximised variables, and of the joint ones after them."""
    sizes, own = np.diff(problem.slot_start), len(problem.maximized)
    return int(sizes[:own][problem.maximized].sum() + sizes[own:].sum())


def _depth(circuit: Circuit) -> int:
    degree = np.diff(circuit.start)
    choices = np.ceil(np.log2(np.where(circuit.kind == SUM, degree, 1)))
    all_sums = circuit._replace(kind=np.where(circuit.kind >= LEAF, LEAF, SUM).astype(np.uint8))
    return int(fold(all_sums, np.zeros(len(degree)), LOG_MAX, np.repeat(choices, degree)).max(initial=0))


def _log(problem: Problem) -> Size:
    kind, _, start, child = problem.circuit
    states = np.bincount(owners(problem.table_start), problem.log_table > -math.inf)
    entropies, joins = mixtures(problem).sum(), (np.bincount(child) > 1).sum()
    columns = np.diff(start)[kind == SUM].sum() + joins + states[states > 1].sum() + entropies
    return Size(_binaries(problem) + int(columns), exact=not entropies)


def _compact(problem: Problem) -> Size:
    """Count a column for each use of a sum or a leaf, and one more for each state of a long table."""
    circuit = problem.circuit
    states, degree = np.diff(problem.table_start), np.diff(circuit.start)
    leaf_cost = np.where(states > milp.MOST_LEVELS + 1, states + 1, states > 0)
    edge_cost = np.repeat((circuit.kind == SUM) / np.maximum(degree, 1), degree)
    unrolled = fold(circuit, leaf_cost, COUNT, edge_cost)[-1]
    plain = leaf_cost[circuit.child].sum() + edge_cost.sum() + leaf_cost[-1]
    limit = max(UNROLLED_COLUMNS, _binaries(problem) + int(2 * plain))
    return _limited(_binaries(problem) + unrolled, limit, _depth(circuit))


def _by_variable(problem: Problem, ordering: str) -> Size:
    """Count the leaves of the messages, which are one for each way to choose among the open sums."""
    binary = with_binary_sums(problem)
    circuit, names = binary.circuit, selectors(binary)
    ones = np.ones(len(circuit.kind))
    # Every use of a leaf costs a column, and a sum keeps one open for each of its variables.
    widths = fold(circuit, ones, Operators(MAX, ADD, 0.0, 0.0))
    least = max(fold(circuit, ones, COUNT)[-1], widths[list(names)].sum())
    if least > BY_VARIABLE_COLUMNS or not problem.maximized.any():
        return _limited(least, BY_VARIABLE_COLUMNS)
    scopes = _scopes(circuit, names)
    path = milp.decompose([*scopes.values()], ordering)
    order = [index for cluster in path.clusters for index in cluster.factors]
    step = np.zeros(len(problem.maximized))
    step[np.array([*scopes])[order]] = range(len(order))
    first = fold(circuit, step[circuit.variable], Operators(MIN, MIN, math.inf, math.inf))
    last = fold(circuit, step[circuit.variable], Operators(MAX, MAX, -math.inf, -math.inf))
    sample = np.unique(np.linspace(0, len(order) - 1, _SAMPLED_STEPS).round())
    leaves = sum(_selections(circuit, (first <= at) & (at <= last)) for at in sample) / len(sample)
    return _limited(_binaries(problem) + leaves * len(order), BY_VARIABLE_COLUMNS, _depth(circuit), path.width)


def _selections(circuit: Circuit, is_open: Bools) -> float:
    closed = circuit._replace(kind=np.where(is_open, circuit.kind, LEAF).astype(np.uint8))
    return float(fold(closed, np.ones(len(is_open)), Operators(ADD, MULTIPLY, 0.0, 1.0))[-1])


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
