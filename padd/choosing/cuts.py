"""Minimal cut sets, by Rauzy's recursion.

The sets are kept as a zero-suppressed diagram, in which a path's high edges are the members of one set. The nodes
of ordinary parameters already reduce by that rule, so they serve, in a table of their own.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from padd.choosing.ranking import Branch, cheapest_paths, checked_count, cost_of
from padd.core import tuning
from padd.core.codec import count_terms
from padd.core.nodes import (
    FRACTION,
    LEAF,
    LINEAR,
    NODE,
    ONE,
    ROOM,
    USED,
    ZERO,
    as_int64,
    hash_triple,
    make,
    renumbered,
    unsigned,
)
from padd.core.states import BIT, State
from padd.core.table import Table
from padd.core.tuning import ROWS_PER_SLICE
from padd.diagram import Diagram, manager_of
from padd.expression import Number
from padd.manager import Manager
from padd.numerics.chances import state_chances
from padd.plumbing.jit import inlined, kernel
from padd.plumbing.records import Ints, Longs, Record, Records, new_record, record_type
from padd.structure.layers import Axis, entering, levels_up, walk_with_axes

CutSet = tuple[str | tuple[str, State], ...]

# A call `without(sets, rivals)` keeps those of the sets that contain no rival. `high` is its finished high half.
_CALL = record_type(sets="i4", rivals="i4", stage="i4", high="i4")
_KNOWN = record_type(sets="i4", rivals="i4", node="i4")
_PROGRESS = record_type(row="i8", depth="i8", result="i8")
_NEW, _HAS_ONE_HIGH, _HAS_HIGH, _HAS_LOW = range(4)


class CutSets:
    """What `cut_sets` returns. Iterating gives each set as a tuple, the smallest sets first."""

    def __init__(self, manager: Manager, rows: Records, axes: list[Axis]) -> None:
        self._manager, self._rows, self._axes = manager, rows, axes
        self._members = [
            name if states is BIT else (name, state) for name, _, states in axes for state in states.values[1:]
        ]

    @cached_property
    def count(self) -> int:
        """How many there are."""
        return count_terms(self._rows)

    def __iter__(self) -> Iterator[CutSet]:
        return self._cheapest([1.0] * len(self._members))

    def likeliest(self, count: int, chances: Mapping[str, Any]) -> list[tuple[CutSet, Number]]:
        """Return the `count` sets with the largest product of their members' chances, and those products, if not 0."""
        own = [chance for each in state_chances(self._manager, self._axes, chances) for chance in each[1:]]
        given, one = dict(zip(self._members, own, strict=True)), self._manager._store.codec.coerce(1)
        cuts = itertools.islice(self._cheapest(list(map(cost_of, own))), checked_count(count))
        return [(cut, math.prod(map(given.__getitem__, cut), start=one)) for cut in cuts]

    def __repr__(self) -> str:
        shown = [*map(repr, itertools.islice(self, 3)), *["..."] * (self.count > 3)]
        return f"<CutSets: {', '.join(shown) or 'none'}>"

    def _cheapest(self, costs: list[float]) -> Iterator[CutSet]:
        rows = self._rows
        low, high, least = rows["low"], rows["high"], np.where(rows["node"] == ZERO, math.inf, 0.0)
        for level, members in levels_up(rows, FRACTION):
            least[members] = np.minimum(least[low[members]], least[high[members]] + costs[level - LINEAR])

        def branches(row: int) -> list[Branch]:
            if (level := rows["level"].item(row)) >= FRACTION:
                return []
            without, within, place = low.item(row), high.item(row), level - LINEAR
            return [(least.item(without), None, without), (least.item(within) + costs[place], place, within)]

        for places, _ in cheapest_paths(len(rows) - 1, branches) if least[-1] < math.inf else ():
            yield tuple([self._members[place] for place in places if place is not None])


def cut_sets(f: Diagram) -> CutSets:
    """Return the minimal sets of variables that make the 0/1 diagram `f` 1, when they are 1 and all others are 0.

    A categorical variable's first state counts as 0, and a set holds any other as `(name, state)`.
    The sets are not listed until asked for, so there may be any number of them.
    """
    manager = manager_of(f)
    with manager._store.lock:
        manager._need_boolean(f._node)
        rows, axes = walk_with_axes(f)
    firsts = LINEAR + np.cumsum([0, *[axis.states.count - 1 for axis in axes]])
    rows = _by_members(rows, axes, firsts)
    table, progress, made = Table(manager.node_limit), new_record(_PROGRESS), rows["node"].copy()
    calls = np.zeros(firsts[-1] - LINEAR + 2, _CALL)
    known = np.zeros(min(4 << len(rows).bit_length(), tuning.MOST_KNOWN_CUTS), _KNOWN)
    while not _minimize(*table.block.arrays, rows, made, calls, known, progress):
        if len(table) + 2 > table.block.fill[ROOM]:
            table.grow()
        elif len(known) < tuning.MOST_KNOWN_CUTS:
            known = np.zeros(2 * len(known), _KNOWN)
    return CutSets(manager, table.walk(int(made[-1]), FRACTION), axes)


def _by_members(old: Records, axes: list[Axis], firsts: Longs) -> Records:
    """Return rows that test each state but the first in turn. Those of an axis have the levels from its `firsts` on."""
    rows, decides = old.copy(), old["level"] < LEAF
    place = np.searchsorted([axis.level for axis in axes], old["level"], side="right") - 1
    rows["level"][decides] = firsts[place[decides]]
    if all(axis.states is BIT for axis in axes):
        return rows
    enters, parts, count = entering(old, axes), [rows], len(rows)
    rows["low"][~enters] = rows["high"][~enters] = 0  # No path leads to these any more.
    for level, members in levels_up(rows, FRACTION):
        axis, entries = axes[place[members[0]]], members[enters[members]]
        children = axis.children(old, entries).T
        tests = np.zeros(children[1:].shape, NODE)  # By state and entry.
        tests["level"], tests["high"] = level + np.arange(len(tests))[:, np.newaxis], children[1:]
        tests["low"][:-1], tests["low"][-1] = count + np.arange(tests[1:].size).reshape(tests[1:].shape), children[0]
        rows[entries], count = tests[0], count + tests[1:].size
        parts.append(tests[1:].ravel())
    rows = np.concatenate(parts, dtype=NODE)
    order = np.argsort(-rows["level"], kind="stable")
    return renumbered(rows, order)


@inlined
def _push(calls: Records, progress: Record, sets: int, rivals: int) -> None:
    call = calls[progress.depth]
    call.sets, call.rivals, call.stage = sets, rivals, _NEW
    progress.depth += 1


@kernel
def _minimize(
    nodes: Records, slots: Ints, fill: Ints, rows: Records, made: Ints, calls: Records, known: Records, progress: Record
) -> bool:
    """Put each row's minimal sets in `made`. Tell whether it is done; it stops for room, and as `known` fills."""
    for _ in range(min(8 * len(known), ROWS_PER_SLICE)):
        if progress.row == len(rows) or fill[USED] + 2 > fill[ROOM]:
            break
        row = rows[progress.row]
        if row.level >= FRACTION:
            progress.row += 1
            continue
        if not progress.depth:
            _push(calls, progress, as_int64(made[row.high]), as_int64(made[row.low]))
        call = calls[progress.depth - 1]
        own = nodes[call.sets]
        while call.sets > ONE and nodes[call.rivals].level < own.level:  # No set has that variable.
            call.rivals = nodes[call.rivals].low
        sets, rivals, result = as_int64(call.sets), as_int64(call.rivals), as_int64(progress.result)
        shared = nodes[rivals].level == own.level
        lacking = as_int64(nodes[rivals].low) if shared else rivals
        entry = known[unsigned(hash_triple(0, sets, rivals) & len(known) - 1)]
        if call.stage == _HAS_LOW:
            result = make(nodes, slots, fill, as_int64(own.level), result, as_int64(call.high))
            entry.sets, entry.rivals, entry.node = sets, rivals, result
        elif (rivals == ONE) | (rivals == sets):
            result = ZERO
        elif rivals == ZERO or sets <= ONE:  # The rivals are minimal, so the empty set is not one among others.
            result = sets
        elif entry.sets == sets and entry.rivals == rivals:
            result = as_int64(entry.node)
        else:
            if call.stage == _NEW:
                call.stage = _HAS_ONE_HIGH if shared else _HAS_HIGH
                _push(calls, progress, as_int64(own.high), lacking)
            elif call.stage == _HAS_ONE_HIGH:
                call.stage = _HAS_HIGH
                _push(calls, progress, result, as_int64(nodes[rivals].high))
            else:
                call.stage, call.high = _HAS_LOW, result
                _push(calls, progress, as_int64(own.low), lacking)
            continue
        progress.depth, progress.result = progress.depth - 1, result
        if not progress.depth:
            made[progress.row] = make(nodes, slots, fill, as_int64(row.level), as_int64(made[row.low]), result)
            progress.row += 1
    return bool(progress.row == len(rows))
