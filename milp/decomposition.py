"""The domain graph of some factors, and path decompositions of it."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

import padd

Scope = Sequence[str]
Factor = padd.Diagram | Scope
Bits = Mapping[str, float]  # By variable: the log, to base 2, of its number of states.

_MOST_SWEEPS = 8
_SIFTING_WORK = 200_000_000


class Cluster(NamedTuple):
    """One step of an elimination. Its variables that the next cluster lacks are summed out after it."""

    variables: tuple[str, ...]
    factors: tuple[int, ...]  # Positions in the list of factors.


class Path(NamedTuple):
    """Clusters in order. Each factor lies in one, and the clusters that hold a variable are adjacent."""

    clusters: tuple[Cluster, ...]

    @property
    def width(self) -> int:
        """The number of variables in the largest cluster."""
        return max((len(cluster.variables) for cluster in self.clusters), default=0)


def domain_graph(factors: Sequence[Factor]) -> dict[str, set[str]]:
    """Return each variable's neighbours: the variables with which it shares a factor."""
    graph: dict[str, set[str]] = defaultdict(set)
    for scope in _scopes(factors):
        for variable in scope:
            graph[variable].update(scope)
    return {variable: others - {variable} for variable, others in graph.items()}


def decompose(factors: Sequence[Factor], ordering: str = "frontier") -> Path:
    """Put factors in an order, and return the path that multiplies them in that order.

    A factor is a diagram, or just the names of its variables. The orderings are:

    - `given`: as listed.
    - `degree`: the factors with the fewest variables first, as in Katague's thesis.
    - `min-degree`: as the min-degree heuristic on the domain graph comes to them.
    - `frontier`: always the factor that leaves the fewest variables open, and then improved by sifting.

    The last two count a categorical variable by the bits that its states take, where the factors are diagrams.
    Except under `given`, a factor of one variable waits until that variable is about to be summed out.
    """
    if ordering not in ORDERINGS:
        raise ValueError(f"unknown ordering {ordering}; choose from {', '.join(ORDERINGS)}")
    scopes = _scopes(factors)
    if ordering == "given":
        return _path(scopes, range(len(scopes)))
    wide = [index for index, scope in enumerate(scopes) if len(scope) > 1]
    bits = {name: 1.0 for scope in scopes for name in scope}
    for factor, scope in zip(factors, scopes, strict=True):
        if isinstance(factor, padd.Diagram):
            bits |= {name: math.log2(len(factor.manager.states(name))) for name in scope}
    order = [wide[position] for position in _HEURISTICS[ordering]([scopes[index] for index in wide], bits)]
    return _path(scopes, _with_narrow_factors(scopes, order))


def _scopes(factors: Sequence[Factor]) -> list[Scope]:
    return [padd.support(factor) if isinstance(factor, padd.Diagram) else factor for factor in factors]


def _users(scopes: Sequence[Scope]) -> dict[str, list[int]]:
    users = defaultdict(list)
    for index, scope in enumerate(scopes):
        for variable in scope:
            users[variable].append(index)
    return users


def _with_narrow_factors(scopes: Sequence[Scope], order: list[int]) -> list[int]:
    waiting = _users([scope if len(scope) == 1 else () for scope in scopes])
    backwards: list[int] = []
    for index in reversed(order):
        # Read forwards, the variable lowest in the diagrams is summed out first, which keeps messages small.
        for variable in scopes[index]:
            backwards += reversed(waiting.pop(variable, []))
        backwards.append(index)
    alone = [index for users in waiting.values() for index in users]
    return [index for index, scope in enumerate(scopes) if not scope] + alone + backwards[::-1]


def _path(scopes: Sequence[Scope], order: Sequence[int]) -> Path:
    last = {variable: index for index in order for variable in scopes[index]}
    clusters: list[tuple[tuple[str, ...], list[int]]] = []
    open_variables: dict[str, None] = {}
    finished: list[str] = []
    for index in order:
        before = len(open_variables)
        open_variables.update(dict.fromkeys(scopes[index]))
        if finished or not clusters or len(open_variables) > before:
            clusters.append((tuple(open_variables), []))
        clusters[-1][1].append(index)
        finished = [variable for variable in scopes[index] if last[variable] == index]
        for variable in finished:
            del open_variables[variable]
    return Path(tuple(Cluster(variables, tuple(members)) for variables, members in clusters))


def _by_degree(scopes: Sequence[Scope], _bits: Bits) -> list[int]:
    return sorted(range(len(scopes)), key=lambda index: len(scopes[index]))


def _twins(scopes: Sequence[Scope], bits: Bits) -> tuple[list[list[str]], Bits]:
    """Keep one of the variables that lie in the same factors. Also return the bits that each stands for."""
    classes = defaultdict(list)
    for variable, users in _users(scopes).items():
        classes[tuple(users)].append(variable)
    count = {members[0]: sum(map(bits.__getitem__, members)) for members in classes.values()}
    return [[variable for variable in scope if variable in count] for scope in scopes], count


def _by_min_degree(scopes: Sequence[Scope], bits: Bits) -> list[int]:
    from padd.plumbing.ordering import MIN_DEGREE, greedy_order  # It loads Numba.

    scopes, bits = _twins(scopes, bits)
    names, users = sorted(bits), _users(scopes)
    numbers = {name: number for number, name in enumerate(names)}
    members = np.array([numbers[name] for scope in scopes for name in scope], np.int64)
    sizes, start = np.array([bits[name] for name in names]), np.cumsum([0, *map(len, scopes)])
    order: dict[int, None] = {}
    for number in greedy_order(sizes, start, members, MIN_DEGREE).order if names else ():
        order.update(dict.fromkeys(sorted(users[names[number]], key=lambda index: len(scopes[index]))))
    return list(order)


def _by_frontier(scopes: Sequence[Scope], bits: Bits) -> list[int]:
    """Take the factor that opens the fewest variables, less those that it finishes; on a tie, a near one."""
    pending = {variable: set(users) for variable, users in _users(scopes).items()}
    growth = [sum(bits[variable] for variable in scope if len(pending[variable]) > 1) for scope in scopes]
    queue = sorted((value, 0, index) for index, value in enumerate(growth))
    order: dict[int, None] = {}
    opened: set[str] = set()
    while len(order) < len(scopes):
        _, _, index = heapq.heappop(queue)
        if index in order:
            continue
        order[index] = None
        touched: set[int] = set()
        for variable in scopes[index]:
            pending[variable].remove(index)
            if saving := (variable not in opened) + (len(pending[variable]) == 1):
                touched |= pending[variable]
                for other in pending[variable]:
                    growth[other] -= saving * bits[variable]
            opened.add(variable)
        for other in touched:
            heapq.heappush(queue, (growth[other], -len(order), other))
    return _sifted(scopes, bits, list(order))


def _sifted(scopes: Sequence[Scope], bits: Bits, order: list[int]) -> list[int]:
    """Move one factor at a time to where the clusters' total size is least, for as long as work allows."""
    scopes, count = _twins(scopes, bits)
    size = len(order)
    sweeps = min(_MOST_SWEEPS, _SIFTING_WORK // max(size * size * len(count), 1))
    if size < 3 or not sweeps:
        return order
    holds = np.array([np.isin([*count], scope) for scope in scopes])
    weight, place = np.array([*count.values()]), np.arange(size)
    for _ in range(sweeps):
        before = list(order)
        for index in before:
            old = order.index(index)
            others = holds[order[:old] + order[old + 1 :]]
            shared = others.any(axis=0)
            first, last = others.argmax(axis=0), size - 2 - others[::-1].argmax(axis=0)
            # Inserted at a place, the factor lengthens the spans that cover it, and stretches its own.
            opens = np.bincount(first + 1, weight * shared, size) - np.bincount(last + 1, weight * shared, size)
            own = shared & holds[index]
            early = np.cumsum(np.bincount(first[own], weight[own], size)[::-1])[::-1]
            late = np.cumsum(np.bincount(last[own] + 1, weight[own], size))
            cost = np.cumsum(opens) + np.cumsum(early[::-1])[::-1] + np.cumsum(late)
            order.insert(int(np.argmin(cost + (place != old) / 2)), order.pop(old))
        if order == before:
            break
    return order


_HEURISTICS: dict[str, Callable[[Sequence[Scope], Bits], list[int]]] = {
    "degree": _by_degree,
    "min-degree": _by_min_degree,
    "frontier": _by_frontier,
}
ORDERINGS = ("given", *_HEURISTICS)
