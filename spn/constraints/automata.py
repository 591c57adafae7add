"""Conditions that are not linear: a 0/1 diagram of `padd` first, and from it an automaton over slots."""

import operator
from collections.abc import Callable, Sequence

import numpy as np

import padd
from padd.plumbing.folding import balanced_fold
from spn.base.arrays import Longs
from spn.base.errors import InputError
from spn.constraints.conditions import Between, Condition, Test, variables_of
from spn.constraints.forms import Automaton

MAX_NODES = 200_000
MAX_ARCS = 2_000_000
_MAX_HELD = 10 * MAX_NODES  # The nodes of all the diagrams on the way, and the steps of one operation.
_CONNECTIVES = {"&": operator.and_, "|": operator.or_, "^": operator.xor}

Selector = Callable[[Sequence[padd.Diagram]], padd.Diagram]


def to_automaton(condition: Condition, slot_start: Longs) -> Automaton | bool:
    """Return the automaton of a condition, or whether it holds if that depends on nothing.

    Raises:
        InputError: the automaton, or a diagram on the way to it, is past the size limit.
    """
    manager = padd.Manager(node_limit=_MAX_HELD)
    # Variables are ordered as the user wrote them, which tends to keep related ones together.
    for variable in dict.fromkeys(variables_of(condition)):
        manager.categorical(str(variable), int(slot_start[variable + 1] - slot_start[variable]))
    try:
        return _layered(_diagram(manager, condition), slot_start)
    except padd.LimitError:
        cause = f"needs more than the limit of {MAX_NODES:,} nodes or {MAX_ARCS:,} arcs"
        raise InputError(f"this formula {cause}; split it, or write it as linear rows") from None


def _diagram(manager: padd.Manager, condition: Condition) -> padd.Diagram:
    if isinstance(condition, Test):
        variable: padd.Categorical = manager[str(condition.variable)]
        return variable.select(map(int, condition.marks))
    if isinstance(condition, Between):
        return _between(manager, condition)
    parts = [_diagram(manager, part) for part in condition.parts]
    return balanced_fold(_CONNECTIVES[condition.operator], parts, manager.constant(int(condition.operator == "&")))


def _by_truth(test: padd.Diagram) -> Selector:
    fails = ~test
    return lambda branches: fails & branches[0] | test & branches[1]


def _between(manager: padd.Manager, between: Between) -> padd.Diagram:
    """Find the partial totals that leave the outcome open, top down; then their diagrams, bottom up."""
    in_order = sorted(between.terms, key=lambda variable: manager.level(str(variable)))
    steps: list[tuple[Selector, list[int]]] = [
        *((_by_truth(_diagram(manager, part)), [0, coefficient]) for part, coefficient in between.parts),
        *((manager[str(variable)].select, between.terms[variable]) for variable in in_order),
    ]
    least, most = between.extremes()
    totals, layers, nodes, arcs = np.zeros(1, dtype=np.int64), [], 0, 0
    for _, values in steps:
        nodes, arcs = nodes + len(totals), arcs + len(totals) * len(values)
        if nodes > MAX_NODES or arcs > MAX_ARCS:
            raise padd.LimitError
        least, most = least - min(values), most - max(values)
        reached = totals[:, np.newaxis] + np.array(values)
        inside = (reached + least >= between.lower) & (reached + most <= between.upper)
        is_open = ~inside & (reached + most >= between.lower) & (reached + least <= between.upper)
        totals = np.unique(reached[is_open])
        layers.append(np.where(is_open, 2 + np.searchsorted(totals, reached), inside != between.outside))
    below: list[padd.Diagram] = []
    for (select, _), targets in zip(reversed(steps), reversed(layers), strict=True):
        known = [manager.constant(0), manager.constant(1), *below]
        below = [select([known[target] for target in row]) for row in targets.tolist()]
    return below[0]


def _layered(f: padd.Diagram, slot_start: Longs) -> Automaton | bool:
    """Keep the nodes of each layer from which the condition can still hold."""
    if f.is_constant:
        return f == 1
    if padd.size(f) > MAX_NODES:
        raise padd.LimitError
    layers, count = [], 0
    for layer in padd.to_layers(f):
        if (count := count + layer.children.size) > MAX_ARCS:
            raise padd.LimitError
        layers.append(layer)
    alive = [np.array(padd.leaves(f)) == 1]
    for layer in reversed(layers):
        alive.append(alive[-1][layer.children].any(axis=1))
    first, arcs = 0, []
    for (name, children), here, below in zip(layers, alive[:0:-1], alive[-2::-1], strict=True):
        children, following = children[here], first + int(here.sum())
        source, state = np.nonzero(below[children])
        target = (np.cumsum(below) - 1)[children[source, state]]
        arcs.append((first + source, following + target, slot_start[int(name)] + state))
        first = following
    return Automaton(first + 1, *map(np.concatenate, zip(*arcs, strict=True)))
