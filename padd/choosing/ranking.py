"""The assignments at which a diagram is largest, or likeliest."""

import bisect
import heapq
import itertools
import math
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from padd.core.nodes import LEAF
from padd.core.states import BIT, State
from padd.diagram import Diagram, in_fixed_order, manager_of, walk
from padd.expression import Number
from padd.numerics.chances import state_chances
from padd.plumbing.records import Floats, Records
from padd.structure.layers import Axis, axis_of, entering, levels_up, walk_with_axes
from padd.structure.queries import covering, leaves, support

Branch = tuple[float, Any, Any]  # The least cost of going on this way, the way's label, and where it leads.


def checked_count(count: int) -> int:
    if operator.index(count) < 0:
        raise ValueError(f"the number of answers cannot be {count}")
    return min(operator.index(count), sys.maxsize)


def checked_axes(f: Diagram, names: str | Iterable[str], purpose: str) -> list[Axis]:
    with f._manager._store.lock:
        f._manager._need_numeric(f._node, purpose)
    axes = [axis_of(f._manager._store.names, name) for name in covering(support(f), names)]
    return sorted(axes, key=lambda axis: axis.level)


def cost_of(weight: Any) -> float:
    """Return minus the log of a weight."""
    if not 0 <= weight < math.inf:
        raise ValueError(f"weighing assignments needs leaves that are finite and not negative, not {weight}")
    if type(weight) is float:
        return -math.log(weight) if weight else math.inf
    numerator, denominator = weight.as_integer_ratio()  # A fraction may be beyond the range of floats.
    return math.log(denominator) - math.log(numerator) if weight else math.inf


def cheapest_paths(root: Any, branches: Callable[[Any], list[Branch]]) -> Iterator[tuple[list[Any], Any]]:
    """Yield the labels and the end of each path of finite cost, the cheapest first. Each takes one descent."""
    serial = itertools.count(0, -1)  # Of equals the newest comes first, as it is the deepest.
    heap: list[tuple[float, int, Any, Any]] = [(0.0, next(serial), root, None)]  # The labels are a chain of pairs.
    while heap:
        regret, _, node, chain = heapq.heappop(heap)
        while options := branches(node):
            cheapest = min(options, key=operator.itemgetter(0))
            for option in reversed(options):
                if option is not cheapest and option[0] < math.inf:
                    heapq.heappush(
                        heap, (regret + (option[0] - cheapest[0]), next(serial), option[2], (option[1], chain))
                    )
            node, chain = cheapest[2], (cheapest[1], chain)
        labels = []
        while chain:
            label, chain = chain
            labels.append(label)
        yield labels[::-1], node


@in_fixed_order
def best(
    f: Diagram, count: int, *, names: str | Iterable[str] | None = None, chances: Mapping[str, Any] | None = None
) -> list[tuple[dict[str, State], Number]]:
    """Return the `count` assignments at which a numeric diagram is largest, with their values, the largest first.

    They are assignments to `names`, by default the support. If there are fewer, all are returned.
    With `chances`, as `gradient` takes them, each value is multiplied by its assignment's probability, and those
    that come to 0 are left out. For a system's failure, these are the likeliest ways to fail.
    """
    axes = checked_axes(f, support(f) if names is None else names, "ranking assignments")
    rows, numbers = walk(f), leaves(f)
    ends, least = np.flatnonzero(rows["level"] >= LEAF), np.empty(len(rows))
    if chances is None:
        weights, least[ends] = [], -np.unique(np.array(numbers), return_inverse=True)[1]
        costs = [[0.0] * axis.states.count for axis in axes]
    else:
        weights, least[ends] = state_chances(f._manager, axes, chances), list(map(cost_of, numbers))
        costs = list(map(_state_costs, weights))
    _fill_least_costs(rows, axes, costs, least)
    least_of = least.data

    def branches(node: tuple[int, int]) -> list[Branch]:
        depth, row = node
        if depth == len(axes):
            return []
        children, own = enumerate(axes[depth].branches(rows, row)), costs[depth]
        return [(own[place] + least_of[child], place, (depth + 1, child)) for place, (_, child) in children]

    paths = cheapest_paths((0, len(rows) - 1), branches) if least[-1] < math.inf else ()
    return [
        (
            {axis.name: axis.states.values[place] for axis, place in zip(axes, places, strict=True)},
            math.prod(map(operator.getitem, weights, places), start=numbers[ends.searchsorted(row)]),
        )
        for places, (_, row) in itertools.islice(paths, checked_count(count))
    ]


def _state_costs(chances: list[Any]) -> list[float]:
    """The likeliest state costs nothing, so that a path which skips the variable needs no care."""
    lowest = cost_of(max(chances))
    return [cost_of(chance) - lowest for chance in chances]


def _fill_least_costs(rows: Records, axes: list[Axis], costs: list[list[float]], least: Floats) -> None:
    """Give each row at which paths enter a variable the least cost from there down. The leaves have theirs."""
    low, high, enters, firsts = rows["low"], rows["high"], entering(rows, axes), [axis.level for axis in axes]
    for level, members in levels_up(rows):
        axis, own = axes[place := bisect.bisect(firsts, level) - 1], costs[place]
        if axis.states is BIT:
            least[members] = np.minimum(least[low[members]] + own[0], least[high[members]] + own[1])
        elif len(members := members[enters[members]]):
            least[members] = (least[axis.children(rows, members)] + own).min(axis=1)


def argmax(f: Diagram) -> tuple[dict[str, State], Number]:
    """Return an assignment to the support at which a numeric diagram is largest, and its value there."""
    return _extreme(f, np.argmax)


def argmin(f: Diagram) -> tuple[dict[str, State], Number]:
    """Return an assignment to the support at which a numeric diagram is smallest, and its value there."""
    return _extreme(f, np.argmin)


def _extreme(f: Diagram, choose: Any) -> tuple[dict[str, State], Number]:
    manager = manager_of(f)
    with manager._store.lock:
        manager._need_numeric(f._node, "the best assignment")
        rows, axes = walk_with_axes(f)
        is_leaf = rows["level"] >= LEAF
        values = np.array(leaves(f)) if manager.exact else rows["value"][is_leaf]
        target = int(np.flatnonzero(is_leaf)[choose(values)])
        value = manager._store.codec.number(int(rows["node"][target]))
    # Rows were listed low branch first, so the path that found the target goes low unless that ended earlier.
    ones = set()
    level, low, high = rows["level"].data, rows["low"].data, rows["high"].data
    row = len(rows) - 1
    while row != target:
        if low[row] < target:
            ones.add(level[row])
        row = high[row] if low[row] < target else low[row]
    assignment = {}
    for name, first, states in axes:
        code = sum(1 << states.width - 1 - bit for bit in range(states.width) if first + bit in ones)
        assignment[name] = states.values[min(code, states.count - 1)]
    return assignment, value
