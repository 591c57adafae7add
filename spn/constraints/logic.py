"""Conditions that are not linear: a BDD of `dd` first, and from it an automaton over slots."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import padd
from spn.base.arrays import Longs
from spn.base.errors import InputError
from spn.constraints.conditions import Between, Condition, Gate, Test
from spn.constraints.forms import Automaton

MAX_NODES = 200_000
MAX_ARCS = 2_000_000
_MAX_PAIRS = 5_000_000  # Pairs of nodes that one operation on two BDDs might visit.

Bdd = Any


class _TooLarge(Exception):
    pass


def to_automaton(condition: Condition, slot_start: Longs, manager: Any) -> Automaton | bool:
    """Return the automaton of a condition, or whether it holds if that depends on nothing.

    `manager` comes from `padd.bdd_manager`, and may serve one condition after another.

    Raises:
        InputError: the automaton, or a BDD on the way to it, is past the size limit.
    """
    # Variables are ordered as the user wrote them, which tends to keep related ones together.
    bits: dict[int, range] = {}
    count = 0
    for variable in dict.fromkeys(_variables(condition)):
        width = int(slot_start[variable + 1] - slot_start[variable] - 1).bit_length()
        bits[variable], count = range(count, count + width), count + width
    manager.declare(*(f"b{bit}" for bit in range(count)))
    try:
        return _layered(_arrays(_Compiler(manager, bits).bdd(condition)), bits, slot_start)
    except _TooLarge:
        cause = f"needs more than the limit of {MAX_NODES:,} nodes or {MAX_ARCS:,} arcs"
    except RecursionError:
        cause = "has more variables than dd can take without CUDD"
    # Raised out here, so that no traceback keeps BDDs alive past their manager.
    raise InputError(f"this formula {cause}; split it, or write it as linear rows")


def _variables(condition: Condition) -> Iterator[int]:
    if isinstance(condition, Test):
        yield condition.variable
    elif isinstance(condition, Gate):
        for part in condition.parts:
            yield from _variables(part)
    else:
        yield from condition.terms
        for part, _ in condition.parts:
            yield from _variables(part)


class _Compiler:
    """A state is written in binary, high bit first. A code past the last state means the last state."""

    def __init__(self, manager: Any, bits: dict[int, range]) -> None:
        self._manager, self._bits = manager, bits

    def bdd(self, condition: Condition) -> Bdd:
        if isinstance(condition, Test):
            return self._by_state(condition.variable, [*map(self._constant, condition.marks)])
        if isinstance(condition, Between):
            return self._between(condition)
        parts = [*map(self.bdd, condition.parts)] or [self._constant(condition.operator == "&")]
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=False)
            parts = [self._apply(condition.operator, *pair) for pair in pairs] + parts[len(parts) // 2 * 2 :]
        return parts[0]

    def _constant(self, value: bool) -> Bdd:
        return self._manager.true if value else self._manager.false

    def _by_state(self, variable: int, branches: Sequence[Bdd]) -> Bdd:
        bits = self._bits[variable]
        branches = [*branches, *[branches[-1]] * (2 ** len(bits) - len(branches))]
        for bit in reversed(bits):
            test, pairs = self._manager.var(f"b{bit}"), zip(branches[::2], branches[1::2], strict=True)
            branches = [self._manager.ite(test, high, low) for low, high in pairs]
        return branches[0]

    def _by_truth(self, test: Bdd, branches: Sequence[Bdd]) -> Bdd:
        return self._apply("|", self._apply("&", ~test, branches[0]), self._apply("&", test, branches[1]))

    def _apply(self, operator: str, f: Bdd, g: Bdd) -> Bdd:
        if len(f) * len(g) > _MAX_PAIRS:  # An operation cannot be stopped, so bound it beforehand.
            levels = len(self._manager.vars)
            if _widths(f, levels) @ _widths(g, levels) > _MAX_PAIRS:
                raise _TooLarge
        result = self._manager.apply({"&": "and", "|": "or", "^": "xor"}[operator], f, g)
        if len(result) > MAX_NODES:
            raise _TooLarge
        return result

    def _between(self, between: Between) -> Bdd:
        """Find the partial totals that leave the outcome open, top down; then their BDDs, bottom up."""
        steps: list[tuple[Callable[[Any, Sequence[Bdd]], Bdd], Any, list[int]]] = [
            *((self._by_truth, self.bdd(part), [0, coefficient]) for part, coefficient in between.parts),
            *((self._by_state, v, between.terms[v]) for v in sorted(between.terms, key=lambda v: self._bits[v].start)),
        ]
        least, most = between.extremes()
        totals, layers, nodes, arcs = np.zeros(1, dtype=np.int64), [], 0, 0
        for _, _, values in steps:
            nodes, arcs = nodes + len(totals), arcs + len(totals) * len(values)
            if nodes > MAX_NODES or arcs > MAX_ARCS:
                raise _TooLarge
            least, most = least - min(values), most - max(values)
            reached = totals[:, np.newaxis] + np.array(values)
            inside = (reached + least >= between.lower) & (reached + most <= between.upper)
            is_open = ~inside & (reached + most >= between.lower) & (reached + least <= between.upper)
            totals = np.unique(reached[is_open])
            layers.append(np.where(is_open, 2 + np.searchsorted(totals, reached), inside != between.outside))
        below: list[Bdd] = []
        for (choose, subject, _), targets in zip(reversed(steps), reversed(layers), strict=True):
            known = [self._manager.false, self._manager.true, *below]
            below = [choose(subject, [known[target] for target in row]) for row in targets.tolist()]
        return below[0]


def _arrays(bdd: Bdd) -> tuple[Longs, Longs, int]:
    """Return each node's bit, its two children, and the root. Node 0 is false and 1 is true, with bit -1."""
    arrays = padd.bdd_arrays(bdd)
    bits = np.array([*(int(name[1:]) for name in arrays.names), -1])
    return bits[arrays.variable], np.column_stack((arrays.low, arrays.high)).astype(np.int64), arrays.root


def _widths(bdd: Bdd, levels: int) -> Longs:
    """Count, at each bit, the nodes at or below it that have a parent above it."""
    bit, children, _ = _arrays(bdd)
    highest_parent = np.full(len(bit), levels)
    np.minimum.at(highest_parent, children[2:].ravel(), np.repeat(bit[2:], 2))
    highest_parent[-1] = -1
    starts = np.bincount(highest_parent[2:] + 1, minlength=levels + 1)
    return 1 + np.cumsum(starts - np.bincount(bit[2:] + 1, minlength=levels + 1))


def _layered(arrays: tuple[Longs, Longs, int], bits: dict[int, range], slot_start: Longs) -> Automaton | bool:
    bit, children, root = arrays
    if root < 2:
        return bool(root)
    tested = set(bit.tolist())
    layer, first, arcs, count = np.array([root]), 0, [], 0
    for variable in (variable for variable, own in bits.items() if not tested.isdisjoint(own)):
        states = np.arange(slot_start[variable + 1] - slot_start[variable])
        count += len(layer) * len(states)
        if count > MAX_ARCS:
            raise _TooLarge
        reached = np.repeat(layer[:, np.newaxis], len(states), axis=1)
        for own in bits[variable]:
            side = states >> (bits[variable][-1] - own) & 1
            reached = np.where(bit[reached] == own, children[reached, side], reached)
        source, state = np.nonzero(reached)
        following, target = np.unique(reached[source, state], return_inverse=True)
        arcs.append((first + source, first + len(layer) + target, slot_start[variable] + state))
        layer, first = following, first + len(layer)
    return Automaton(first + 1, *map(np.concatenate, zip(*arcs, strict=True)))
