"""Orders in which to eliminate variables, so that few are ever tied together."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

_LONG_SCOPE = 40  # A longer scope counts as a chain; as a clique it would take quadratic time.
_DENSE = 64  # With this many neighbours, a variable is past the help of a careful order.
_EFFORT = 30_000_000  # Pairs of neighbours that the search for least fill-in may look at: about a second.


class Elimination(NamedTuple):
    order: list[int]  # The first to be eliminated comes first.
    parent: list[int]  # By variable: the next of its neighbours to go, or -1.
    width: int  # The most neighbours that a variable has when it goes, counted up to a little past `_DENSE`.
    cost: float  # The joint states of those neighbours, over all variables.


def eliminate(variables: int, scopes: Iterable[Sequence[int]], shallow: bool = False) -> Elimination:
    """Return the cheapest of a few orders: the given one, breadth first, and least fill-in.

    With `shallow`, a long, very thin graph gets a tree of logarithmic depth instead, at some cost in width.
    """
    graph: list[set[int]] = [set() for _ in range(variables)]
    for scope in scopes:
        for clique in [scope] if len(scope) <= _LONG_SCOPE else pairwise(scope):
            for variable in clique:
                graph[variable].update(clique)
    for variable, neighbours in enumerate(graph):
        neighbours.discard(variable)
    best = _follow(graph, list(reversed(range(variables))))
    for heuristic in _breadth_first, _least_fill:
        if best.cost > 64 * variables:  # Otherwise a better order would take longer to find than it saves.
            best = min(best, _follow(graph, list(heuristic(graph))), key=lambda found: found.cost)
    if shallow and best.width <= 3 and variables > 1000:
        balanced = _follow(graph, list(_in_rounds(graph)))
        return balanced if balanced.width <= 10 else best
    return best


def _follow(graph: list[set[int]], order: list[int]) -> Elimination:
    place = [0] * len(order)
    for step, variable in enumerate(order):
        place[variable] = step
    parent, inherited = [-1] * len(order), dict[int, set[int]]()
    width, cost = 0, 0.0
    for step, variable in enumerate(order):
        later = inherited.pop(step, set())
        later.update(place[other] for other in graph[variable] if place[other] > step)
        width, cost = max(width, len(later)), cost + 2.0 ** len(later)
        if len(later) > 2 * _DENSE:  # The rest is treated as one clique.
            for below, above in pairwise(order[step:]):
                parent[below] = above
            return Elimination(order, parent, width, cost * (len(order) - step))
        if later:
            later.remove(first := min(later))
            parent[variable] = order[first]
            inherited.setdefault(first, set()).update(later)
    return Elimination(order, parent, width, cost)


def _breadth_first(graph: list[set[int]]) -> Iterator[int]:
    """Sweep each connected part from one end, which suits grids and other long, thin graphs."""

    def sweep(first: int) -> list[int]:
        queue, seen = [first], {first}
        for variable in queue:
            queue += sorted(graph[variable] - seen, key=lambda other: len(graph[other]))
            seen |= graph[variable]
        return queue

    done: set[int] = set()
    for variable in range(len(graph)):
        if variable not in done:
            part = sweep(sweep(variable)[-1])
            done.update(part)
            yield from reversed(part)


def _least_fill(original: list[set[int]]) -> Iterator[int]:
    """Always eliminate the variable that ties the fewest new pairs of its neighbours."""
    graph = [set(neighbours) for neighbours in original]
    effort = sum(min(len(neighbours), _DENSE) ** 2 for neighbours in graph)

    def priority(variable: int) -> tuple[int, int, int]:
        nonlocal effort
        near, tied = graph[variable], 0
        pairs = len(near) * (len(near) - 1)
        if len(near) <= _DENSE and effort < _EFFORT:  # After that the degree alone decides.
            tied = sum(len(near & graph[other]) for other in near)
            effort += pairs
        return pairs - tied, len(near), variable

    current = {variable: priority(variable) for variable in range(len(graph))}
    heap = sorted(current.values())
    while heap:
        key = heapq.heappop(heap)
        fill, _, variable = key
        if current.get(variable) != key:
            continue
        if fill > _DENSE**2 // 4 or effort > 2 * _EFFORT:
            break
        del current[variable]
        yield variable
        effort += 2 * len(graph[variable]) ** 2
        for other in _remove(graph, variable):
            if (key := priority(other)) != current[other]:
                current[other] = key
                heapq.heappush(heap, key)
    yield from sorted(current, key=lambda variable: len(graph[variable]))


def _in_rounds(original: list[set[int]]) -> Iterator[int]:
    """In each round, eliminate variables of low degree that are not neighbours. That halves a chain."""
    graph = [set(neighbours) for neighbours in original]
    left = dict.fromkeys(range(len(graph)))
    for _ in range(8 * len(graph).bit_length()):
        degree = 2 * min((len(graph[variable]) for variable in left if graph[variable]), default=0) + 3
        blocked: set[int] = set()
        for variable in list(left):
            if variable not in blocked and len(graph[variable]) <= degree:
                blocked |= _remove(graph, variable)
                del left[variable]
                yield variable
    yield from left


def _remove(graph: list[set[int]], variable: int) -> set[int]:
    """Tie a variable's neighbours to each other in its place, and return them."""
    near = graph[variable]
    for other in near:
        graph[other] |= near
        graph[other] -= {variable, other}
    return near


def top_down(elimination: Elimination) -> tuple[list[int], list[int]]:
    """Return the elimination tree's variables depth first, and the depth of each variable."""
    children: list[list[int]] = [[] for _ in range(len(elimination.order) + 1)]  # The last holds the roots.
    for variable in elimination.order:
        children[elimination.parent[variable]].append(variable)
    order, depth, stack = [], [0] * len(children), children[-1]
    while stack:
        order.append(variable := stack.pop())
        depth[variable] = depth[elimination.parent[variable]] + 1
        stack += children[variable]
    return order, depth[:-1]
