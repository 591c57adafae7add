"""Cutting a graphical model down to what one question needs.

Three things go. A variable that is summed out of a distribution, and of nothing else, only gives 1: it is barren.
A state that some table makes impossible goes, again and again (arc consistency). And a variable leaves each table
that no longer depends on it.
"""

import math
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import inner, kernel
from spn.base.arrays import Bools, Floats, Longs
from spn.model.graphical import Factors, GraphicalModel


class Reduced(NamedTuple):
    """`exp(log_scale)` times the product of `factors`. Variables keep their numbers, but states are counted anew."""

    sizes: Longs  # By variable, its states that are left. With just one, it is in no scope.
    slot_start: Longs  # The model's own.
    states: Longs  # The state that is now number `s` of variable `i` was `states[slot_start[i] + s]`.
    barren: Longs  # The factors that went with their barren variables, children first. Those have the size 1.
    factors: Factors
    log_scale: float  # Minus infinity if nothing is possible, and then the other fields mean nothing.

    def original(self, chosen: Longs) -> Longs:
        """Return the model's states for the problem's, which the last axis gives by variable."""
        return np.take(self.states, self.slot_start[:-1] + chosen)


class _Scratch(NamedTuple):
    users: Longs  # By variable: the factors that have it and are not dropped.
    is_dropped: Bools  # By factor.
    is_queued: Bools
    queue: Longs
    is_supported: Bools  # By slot.
    digits: Longs  # By axis of one table, as are the next two.
    strides: Longs
    lengths: Longs


def reduce_model(model: GraphicalModel, allowed: Bools | None, is_needed: Bools) -> Reduced:
    """Keep the `allowed` slots, or else all. A variable that `is_needed`, or is restricted, is never barren."""
    allowed = np.ones(model.slot_start[-1], np.bool_) if allowed is None else allowed
    count, tables, whole = len(model.sizes), len(model.heads), model.factors
    new = Factors(
        np.zeros(tables + 1, np.int64),
        np.empty_like(whole.scope),
        np.zeros(tables + 1, np.int64),
        np.empty_like(whole.table),
    )
    arrays = np.empty(count, np.int64), model.slot_start, np.empty(len(allowed), np.int64), np.empty(tables, np.int64)
    kept, barren, log_scale = _reduce(
        whole, model.heads, model.use_start, model.use, allowed, is_needed, Reduced(*arrays, new, 0.0)
    )
    scope_start, table_start = new.scope_start[: kept + 1], new.table_start[: kept + 1]
    factors = Factors(scope_start, new.scope[: scope_start[-1]], table_start, new.table[: table_start[-1]])
    return Reduced(*arrays[:-1], arrays[-1][:barren], factors, log_scale)


@kernel
def _reduce(
    whole: Factors, heads: Longs, use_start: Longs, use: Longs, allowed: Bools, is_needed: Bools, out: Reduced
) -> tuple[int, int, float]:
    """Fill `out`. Return its numbers of factors and of barren ones, and its `log_scale`."""
    count, tables = len(out.sizes), len(heads)
    scratch = _Scratch(
        np.empty(count, np.int64),
        np.empty(tables, np.bool_),
        np.empty(tables, np.bool_),
        np.empty(tables + len(use) + 1, np.int64),
        np.empty(len(allowed), np.bool_),
        np.empty(count + 1, np.int64),
        np.empty(count + 1, np.int64),
        np.empty(count + 1, np.int64),
    )
    for variable in range(count):
        first, size = out.slot_start[variable], 0
        for slot in range(first, out.slot_start[variable + 1]):
            out.states[first + size] = slot - first
            size += allowed[slot]
        if size == 0:
            return 0, 0, -math.inf
        out.sizes[variable], scratch.users[variable] = size, use_start[variable + 1] - use_start[variable]
    barren = _drop_barren(whole, heads, use_start, use, is_needed, out, scratch)
    if not _drop_impossible(whole, use_start, use, out, scratch):
        return 0, 0, -math.inf
    kept, log_scale = 0, 0.0
    for factor in range(tables):
        if not scratch.is_dropped[factor]:
            if _append_slice(whole, factor, kept, out, scratch):
                kept += 1
            else:
                log_scale += math.log(out.factors.table[out.factors.table_start[kept]])
    return kept, barren, log_scale


@inner
def _drop_barren(
    whole: Factors, heads: Longs, use_start: Longs, use: Longs, is_needed: Bools, out: Reduced, scratch: _Scratch
) -> int:
    waiting, count = len(heads), 0
    for factor in range(len(heads)):
        scratch.is_dropped[factor], scratch.queue[factor] = False, factor
    while waiting:
        waiting -= 1
        factor = scratch.queue[waiting]
        head = heads[factor]
        if head < 0 or scratch.is_dropped[factor] or is_needed[head] or scratch.users[head] > 1:
            continue
        if out.sizes[head] < out.slot_start[head + 1] - out.slot_start[head]:
            continue
        scratch.is_dropped[factor], out.barren[count], out.sizes[head] = True, factor, 1
        count += 1
        for variable in whole.scope[whole.scope_start[factor] : whole.scope_start[factor + 1]]:
            scratch.users[variable] -= 1
            for other in use[use_start[variable] : use_start[variable + 1] * (scratch.users[variable] == 1)]:
                if not scratch.is_dropped[other]:
                    scratch.queue[waiting] = other
                    waiting += 1
    return count


@inner
def _drop_impossible(whole: Factors, use_start: Longs, use: Longs, out: Reduced, scratch: _Scratch) -> bool:
    """Return False if a table has only zeros left."""
    queue, head, waiting = scratch.queue, 0, 0
    for factor in range(len(scratch.is_dropped)):
        scratch.is_queued[factor], queue[waiting] = True, factor
        waiting += not scratch.is_dropped[factor]
    while waiting:
        factor = queue[head]
        head, waiting = (head + 1) % len(queue), waiting - 1
        if not _mark_supported(whole, factor, out, scratch):
            return False
        for variable in whole.scope[whole.scope_start[factor] : whole.scope_start[factor + 1]]:
            first, size = out.slot_start[variable], 0
            for slot in range(first, first + out.sizes[variable]):
                out.states[first + size] = out.states[slot]
                size += scratch.is_supported[slot]
            if size < out.sizes[variable]:
                out.sizes[variable] = size
                for other in use[use_start[variable] : use_start[variable + 1]]:
                    if not scratch.is_queued[other]:
                        scratch.is_queued[other], queue[(head + waiting) % len(queue)] = True, other
                        waiting += 1
        scratch.is_queued[factor] = False
    return True


@inner
def _first_row(whole: Factors, factor: int, scope: Longs, out: Reduced, scratch: _Scratch) -> int:
    """Return where the first row that is left of a table starts. A row runs over the last variable."""
    row, stride = whole.table_start[factor], 1
    for axis in range(len(scope) - 1, -1, -1):
        first = out.slot_start[scope[axis]]
        scratch.digits[axis], scratch.strides[axis] = 0, stride
        row += stride * out.states[first] * (axis < len(scope) - 1)
        stride *= out.slot_start[scope[axis] + 1] - first
    return int(row)


@inner
def _next_row(row: int, scope: Longs, out: Reduced, scratch: _Scratch) -> int:
    """Return where the next row within `scratch.lengths` starts, or -1."""
    for axis in range(len(scope) - 2, -1, -1):
        first, old = out.slot_start[scope[axis]], scratch.digits[axis]
        new = scratch.digits[axis] = old + 1 if old + 1 < scratch.lengths[axis] else 0
        row += scratch.strides[axis] * (out.states[first + new] - out.states[first + old])
        if new:
            return int(row)
    return -1


@inner
def _mark_supported(whole: Factors, factor: int, out: Reduced, scratch: _Scratch) -> bool:
    """Mark the states that have a positive entry in a table. Return whether there is one."""
    scope, unmarked = whole.scope[whole.scope_start[factor] : whole.scope_start[factor + 1]], 0
    if not len(scope):
        return bool(whole.table[whole.table_start[factor]] > 0)
    for axis, variable in enumerate(scope):
        scratch.lengths[axis] = out.sizes[variable]
        unmarked += out.sizes[variable]
        for state in range(out.sizes[variable]):
            scratch.is_supported[out.slot_start[variable] + state] = False
    row, first, is_possible = _first_row(whole, factor, scope, out, scratch), out.slot_start[scope[-1]], False
    while row >= 0 and unmarked:
        is_positive = False
        for slot in range(first, first + out.sizes[scope[-1]]):
            if whole.table[row + out.states[slot]] > 0:
                unmarked -= not scratch.is_supported[slot]
                scratch.is_supported[slot] = is_positive = is_possible = True
        for axis in range((len(scope) - 1) * is_positive):
            slot = out.slot_start[scope[axis]] + scratch.digits[axis]
            unmarked -= not scratch.is_supported[slot]
            scratch.is_supported[slot] = True
        row = _next_row(row, scope, out, scratch)
    return is_possible


@inner
def _append_slice(whole: Factors, factor: int, number: int, out: Reduced, scratch: _Scratch) -> bool:
    """Write what is left of a table as the factor `number`. Return False if that is a constant."""
    scope, new = whole.scope[whole.scope_start[factor] : whole.scope_start[factor + 1]], out.factors
    table, members, cells = new.table[new.table_start[number] :], new.scope_start[number], 0
    if not len(scope):
        table[0] = whole.table[whole.table_start[factor]]
        return False
    for axis, variable in enumerate(scope):
        scratch.lengths[axis] = out.sizes[variable]
    row, first = _first_row(whole, factor, scope, out, scratch), out.slot_start[scope[-1]]
    while row >= 0:
        for state in out.states[first : first + out.sizes[scope[-1]]]:
            table[cells] = whole.table[row + state]
            cells += 1
        row = _next_row(row, scope, out, scratch)
    stride = cells
    for variable in scope:
        size = out.sizes[variable]
        stride //= size
        if size > 1 and _depends(table[:cells], size, stride):
            new.scope[members] = variable
            members += 1
        elif size > 1:
            cells //= size
            for cell in range(cells):
                table[cell] = table[cell // stride * stride * size + cell % stride]
    new.scope_start[number + 1], new.table_start[number + 1] = members, new.table_start[number] + cells
    return cells > 1


@inner
def _depends(table: Floats, size: int, stride: int) -> bool:
    for first in range(0, len(table), size * stride):
        for cell in range(first + stride, first + size * stride):
            if table[cell] != table[cell - stride]:
                return True
    return False
