"""Nodes whose leaves carry data values, so that a variable's states are known only once all are read."""

import math
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from spn.base.errors import InputError, NodeError
from spn.base.text import quoted
from spn.model.builder import Builder, implied_cell_limit
from spn.model.leaves import histogram
from spn.model.network import Network
from spn.model.variables import MAX_STATES, Variable


class Sum(NamedTuple):
    children: Sequence[int]
    weights: Sequence[float]


class Product(NamedTuple):
    children: Sequence[int]


class Categorical(NamedTuple):
    variable: Hashable
    labels: Sequence[int]
    probabilities: Sequence[float]


class Gaussian(NamedTuple):
    variable: Hashable
    mean: float
    deviation: float


class Histogram(NamedTuple):
    variable: Hashable
    breaks: Sequence[float]
    densities: Sequence[float]
    counts: bool = False  # It may stand for a height at each whole number, if its variable's other leaves agree.
    family: type[histogram.Histogram] = histogram.LibraryHistogram


Leaf = Categorical | Gaussian | Histogram
Node = Sum | Product | Leaf


def bernoulli(variable: Hashable, p: float) -> Categorical:
    return Categorical(variable, range(2), (1 - p, p))


def uniform(variable: Hashable, start: float, width: float) -> Histogram:
    if width == 0:
        cause = f"this uniform leaf has zero width: it was fitted to the single value {start:g}, and has no density"
        raise InputError(f"{cause}; learn that column with Gaussian or categorical leaves")
    if not width > 0:
        raise InputError("a uniform leaf needs a positive width")
    breaks = start, math.nextafter(start + width, math.inf)  # It includes its right end, which a bin does not.
    return Histogram(variable, breaks, (1 / width,), family=histogram.Histogram)


def unsupported(kind: object) -> InputError:
    known = "Bernoulli, categorical, Gaussian, histogram, uniform and Chow-Liu"
    return InputError(f"a {quoted(kind)} leaf is not supported; the kinds that are: {known}")


def tree_nodes(scope: Sequence[int], parents: Sequence[int], logs: Any, first: int) -> list[Node]:
    """Return a Chow-Liu tree as plain nodes, numbered from `first`, with the root last.

    `logs[i][a][b]` is the log-probability that `scope[i]` is `b` where `scope[parents[i]]` is `a`.
    """
    if not len(scope) == len(parents) == len(logs):
        raise InputError("a Chow-Liu tree needs a parent and a table for each of its variables")
    below: dict[int, list[int]] = {}
    for position, parent in enumerate(parents):
        below.setdefault(parent, []).append(position)
    order = list(below.get(-1, ()))
    for position in order:
        order += below.get(position, ())
    if len(order) != len(scope) or len(below.get(-1, ())) != 1:
        raise InputError("the parents in this Chow-Liu leaf do not form one tree")

    nodes: list[Node] = []

    def add(node: Node) -> int:
        nodes.append(node)
        return first + len(nodes) - 1

    given: dict[int, list[int]] = {}  # A variable's subtree, for each state of its parent.
    for position in reversed(order):
        tables = [[math.exp(log) for log in row] for row in logs[position]]
        tables = tables[:1] if parents[position] == -1 else tables
        if position not in below:
            given[position] = [add(Categorical(scope[position], range(2), table)) for table in tables]
            continue
        branches = [
            add(Product([add(bernoulli(scope[position], state)), *(given[i][state] for i in below[position])]))
            for state in (0, 1)
        ]
        given[position] = [add(Sum(branches, table)) for table in tables]
    return nodes


def to_network(nodes: Sequence[Node], names: dict[Hashable, str] | None = None) -> Network:
    """Return the network. `names` orders the leaves' variables; by default they are column numbers.

    Raises:
        NodeError: something is wrong with a node, which it gives by its position in `nodes`.
    """
    leaves: dict[Any, list[tuple[int, Leaf]]] = {}
    for number, node in enumerate(nodes):
        if not isinstance(node, Sum | Product):
            leaves.setdefault(node.variable, []).append((number, node))
    names = {key: f"x{key}" for key in sorted(leaves)} if names is None else names
    variables = [Variable(name, _mentioned_states(leaves.get(key, []))) for key, name in names.items()]
    position = {key: position for position, key in enumerate(names)}
    room = limit = implied_cell_limit(len(nodes))
    for key, variable in zip(names, variables, strict=True):
        for number, leaf in leaves.get(key, []) if variable.states else []:
            room -= len(variable.states) - (len(leaf.labels) if isinstance(leaf, Categorical) else 0)
            if room < 0:
                raise NodeError(number, f"the leaves' tables pass the limit of {limit:,} numbers")
    builder = Builder(variables)
    for number, node in enumerate(nodes):
        if isinstance(node, Sum):
            builder.sum(*node)
        elif isinstance(node, Product):
            builder.product(*node)
        elif node.variable not in position:
            raise NodeError(number, f"the list of variables lacks {quoted(node.variable)}")
        elif isinstance(node, Gaussian):
            builder.gaussian(position[node.variable], node.mean, node.deviation)
        elif isinstance(node, Histogram) and not variables[position[node.variable]].states:
            builder.leaf(node.family.kind, position[node.variable], _histogram_numbers(number, node))
        else:
            variable = variables[position[node.variable]]
            builder.categorical(position[node.variable], _table(number, node, variable))
    return builder.build()


def _histogram_numbers(number: int, leaf: Histogram) -> list[float]:
    """Leave out the bins that rounding has given no width, since no value falls in them."""
    if len(leaf.breaks) != len(leaf.densities) + 1:
        raise NodeError(number, "a histogram needs one more break than densities")
    wide = [at for at, (left, right) in enumerate(pairwise(leaf.breaks)) if left != right] or range(len(leaf.densities))
    return [*(leaf.breaks[at] for at in wide), leaf.breaks[-1], *(leaf.densities[at] for at in wide)]


def _mentioned_states(leaves: list[tuple[int, Leaf]]) -> Sequence[int]:
    """Return the values that a variable's leaves mention, or none if it is continuous."""
    labels = {label for _, leaf in leaves if isinstance(leaf, Categorical) for label in leaf.labels}
    others = [(number, leaf) for number, leaf in leaves if not isinstance(leaf, Categorical)]
    counting = [(number, leaf) for number, leaf in others if isinstance(leaf, Histogram) and _counts(leaf)]
    if len(counting) < len(others):
        if labels:
            raise NodeError(others[0][0], "this leaf's variable has both discrete and continuous leaves")
        return ()
    low, high = 0, 0
    for number, leaf in counting:
        low, high = min(low, int(leaf.breaks[0])), max(high, int(leaf.breaks[-1]))
        if high - low > MAX_STATES:
            raise NodeError(number, f"this histogram is past the limit of {MAX_STATES:,} states")
    return sorted(labels.union(range(low, high))) if labels else range(low, high)


def _counts(leaf: Histogram) -> bool:
    fits = len(leaf.breaks) == len(leaf.densities) + 1 > 1 and all(a < b for a, b in pairwise(leaf.breaks))
    return leaf.counts and fits and all(float(edge).is_integer() for edge in leaf.breaks)


def _table(number: int, leaf: Categorical | Histogram, variable: Variable) -> Sequence[float]:
    if isinstance(leaf, Categorical) and not len(set(leaf.labels)) == len(leaf.labels) == len(leaf.probabilities):
        raise NodeError(number, "this leaf needs one probability for each of its distinct categories")
    if isinstance(leaf, Categorical) and leaf.labels == variable.states:
        return leaf.probabilities
    table = [0.0] * len(variable.states)
    if isinstance(leaf, Categorical):
        for label, probability in zip(leaf.labels, leaf.probabilities, strict=True):
            table[variable.index(label)] = probability
        return table
    shift = variable.states.index(int(leaf.breaks[0])) - int(leaf.breaks[0])
    for (left, right), density in zip(pairwise(map(int, leaf.breaks)), leaf.densities, strict=True):
        table[left + shift : right + shift] = [density] * (right - left)
    return table
