"""The engine's kernels: expand calls into tasks, hand leaves to Python, and reduce tasks into nodes.

Tasks stay in a hash table after their operation, as the cache for later ones. A task's `low` and `high`
refer to its halves: a node, or `~index` for a task. A forwarding task has just one half, and a negative `op`
if it is a call that awaits simplifying. All state is in arrays, so a kernel can stop anywhere.
"""

from typing import Any

import numpy as np

from padd.core.nodes import (
    FRACTION,
    LEAF,
    NUMBER,
    PAIR,
    ROOM,
    USED,
    ZERO,
    as_int64,
    float_halves,
    hash_triple,
    make,
    prefetch_slot,
    unsigned,
)
from padd.core.operators import KNOWN, SQUARE, ZIP, Call, calculate, join, simplify, split, top_level
from padd.core.prefetch import prefetch
from padd.core.tuning import BATCHES_PER_SLICE, PREFETCH_DISTANCE
from padd.plumbing.jit import inlined, kernel
from padd.plumbing.records import Ints, Records, record_type

TASK = record_type(op="i4", a="u4", b="u4", c="u4", d="u4", level="i4", low="i4", high="i4")

# Levels of tasks that make no node. The result is in `low`, or will be.
DONE, FORWARDING = -1, -2

# The cells of `state`. Tasks that await Python form a list, from `WAITING` on through `high`.
COUNT, EXPANDED, DEPTH, WAITING = range(4)
NOBODY = -1

PAUSED, NEEDS_NODES, NEEDS_TASKS, NEEDS_PYTHON = -1, -2, -3, -4


@inlined
def set_call(task: Any, call: Call, level: int) -> None:
    task.op, task.a, task.b, task.c, task.d = call
    task.level, task.high = level, ZERO


@inlined
def call_of(task: Any) -> Call:
    return as_int64(task.op), as_int64(task.a), as_int64(task.b), as_int64(task.c), as_int64(task.d)


@inlined
def hash_call(call: Call) -> int:
    op, a, b, c, d = call
    return hash_triple(op, a << 32 | b, c << 32 | d)


@inlined
def add_task(tasks: Records, stack: Ints, state: Ints, call: Call, level: int) -> None:
    """Queue a task for expansion, and stack it for reduction."""
    set_call(tasks[unsigned(state[COUNT])], call, level)
    stack[unsigned(state[DEPTH])] = state[COUNT]
    state[COUNT] += 1
    state[DEPTH] += 1


@inlined
def find_task(tasks: Records, task_slots: Ints, call: Call, code: int, fresh: int) -> int:
    """Return the index of the task for `call`. If there is none, enter `fresh` as that index."""
    mask = unsigned(len(task_slots) - 1)
    slot, tag = code & mask, code & ~mask
    while task_slots[slot]:
        index = unsigned((task_slots[slot] ^ tag) - 1)
        if index < mask and call_of(tasks[index]) == call:
            return index
        slot = (slot + 1) & mask
    task_slots[slot] = tag | (fresh + 1)
    return fresh


@kernel
def index_tasks(tasks: Records, task_slots: Ints, count: int) -> None:
    """Fill an empty hash table."""
    for index in range(count):
        prefetch(
            task_slots, hash_call(call_of(tasks[min(index + PREFETCH_DISTANCE, count - 1)])) & (len(task_slots) - 1)
        )
        find_task(tasks, task_slots, call_of(tasks[index]), hash_call(call_of(tasks[index])), index)


@inlined
def set_half(tasks: Records, place: int, half: int) -> None:
    task = tasks[place >> 1]
    task.low, task.high = (task.low, half) if place & 1 else (half, task.high)


@inlined
def expand_tasks(
    nodes: Records, slots: Ints, tasks: Records, task_slots: Ints, state: Ints, mapping: Records, exact: bool, most: int
) -> int:
    """Split the next tasks. Halves that need a hash table are noted after the last task; returns their end.

    A note is a call, or a leaf to make if its `op` is `KNOWN`. Its `low` says which half of which task it is,
    and its `high` is the call's hash. Noting a batch first lets the table's memory arrive meanwhile.
    """
    first, end = unsigned(state[EXPANDED]), unsigned(state[COUNT])
    state[EXPANDED] = min(end, first + most)
    for index in range(first, state[EXPANDED]):
        task = tasks[index]
        if task.level >= FRACTION or (task.op == SQUARE and not task.level & 1):
            task.high, state[WAITING] = state[WAITING], index
            continue
        low_call, high_call = split(nodes, mapping, call_of(task), as_int64(task.level))
        for side in range(1 if task.level == FORWARDING else 2):
            call, level = simplify(nodes, mapping, high_call if side else low_call)
            op, a, b, c, d = call
            if op == KNOWN:
                set_half(tasks, 2 * index + side, a)
                continue
            if level == NUMBER:
                value = calculate(nodes, call, exact)
                if value == value:
                    op, (a, b) = KNOWN, float_halves(value)
            if op == ZIP and level >= LEAF:
                op, level = KNOWN, PAIR
            note = tasks[unsigned(end)]
            set_call(note, (op, a, b, c, d), level)
            note.low = 2 * index + side
            if op == KNOWN:
                prefetch_slot(slots, level, a, b)
            else:
                note.high = hash_call(call)
                prefetch(task_slots, note.high & (len(task_slots) - 1))
            end += 1
    return int(end)


@inlined
def look_up(
    nodes: Records, slots: Ints, fill: Ints, tasks: Records, task_slots: Ints, stack: Ints, state: Ints, end: int
) -> None:
    """Turn the notes of `expand_tasks` into leaves, known tasks and new tasks."""
    for index in range(unsigned(state[COUNT]), end):
        note = tasks[index]
        call, level, place = call_of(note), as_int64(note.level), unsigned(note.low)
        if note.op == KNOWN:
            half = make(nodes, slots, fill, level, as_int64(note.a), as_int64(note.b))
        else:
            half = ~find_task(tasks, task_slots, call, unsigned(note.high), as_int64(state[COUNT]))
            if ~half == state[COUNT]:
                add_task(tasks, stack, state, call, level)
        set_half(tasks, place, half)


@inlined
def resolve(tasks: Records, half: int) -> int:
    """Return a half as a node, if it is done."""
    return int(as_int64(tasks[~half].low)) if half < 0 and tasks[~half].level == DONE else half


@inlined
def reduce_tasks(
    nodes: Records,
    slots: Ints,
    fill: Ints,
    tasks: Records,
    stack: Ints,
    state: Ints,
    mapping: Records,
    exact: bool,
    most: int,
) -> None:
    """Finish tasks from the top of the stack, until one needs a further call.

    The newest come first, which nearly always puts halves before their task.
    """
    for _ in range(most):
        depth = unsigned(state[DEPTH])
        if depth > PREFETCH_DISTANCE:
            soon = tasks[unsigned(stack[depth - PREFETCH_DISTANCE])]
            prefetch_slot(
                slots, as_int64(soon.level), resolve(tasks, as_int64(soon.low)), resolve(tasks, as_int64(soon.high))
            )
        elif not depth:
            return
        task = tasks[unsigned(stack[depth - 1])]
        level = as_int64(task.level)
        if level != DONE:
            low, high = resolve(tasks, as_int64(task.low)), resolve(tasks, as_int64(task.high))
            if low < 0 or high < 0:
                stack[depth] = ~min(low, high)
                state[DEPTH] += 1
                continue
            if level != FORWARDING and task.op >= SQUARE:
                op, a, b, c, d = call = join(nodes, slots, fill, mapping, call_of(task), level, low, high)
                value = np.nan
                if op != KNOWN and top_level(nodes, call) == NUMBER:  # Spares a task.
                    value = calculate(nodes, call, exact)
                if value == value:
                    level, (low, high) = NUMBER, float_halves(value)
                elif op != KNOWN:
                    task.level, task.low, task.high = FORWARDING, ~state[COUNT], ZERO
                    add_task(tasks, stack, state, (-op, a, b, c, d), FORWARDING)
                    return
            if level != FORWARDING:
                low = make(nodes, slots, fill, level, low, high)
            task.level, task.low = DONE, low
        state[DEPTH] -= 1


@kernel
def advance(
    nodes: Records,
    slots: Ints,
    fill: Ints,
    tasks: Records,
    task_slots: Ints,
    stack: Ints,
    state: Ints,
    mapping: Records,
    exact: bool,
    op: int,
    a: int,
    b: int,
    c: int,
    d: int,
) -> int:
    """Start the call, or go on with the one under way. Returns its node, or the reason for stopping."""
    for _ in range(BATCHES_PER_SLICE):
        # A task makes at most two nodes or two tasks at a time.
        most = min(PREFETCH_DISTANCE, (fill[ROOM] - fill[USED]) >> 1, (len(tasks) - state[COUNT]) >> 1)
        if most <= 0:
            return NEEDS_NODES if fill[USED] + 2 > fill[ROOM] else NEEDS_TASKS
        if not state[DEPTH]:
            add_task(tasks, stack, state, (-op, a, b, c, d), FORWARDING)
        elif state[EXPANDED] < state[COUNT]:
            end = expand_tasks(nodes, slots, tasks, task_slots, state, mapping, exact, most)
            look_up(nodes, slots, fill, tasks, task_slots, stack, state, end)
        elif state[WAITING] != NOBODY:
            return NEEDS_PYTHON
        else:
            reduce_tasks(nodes, slots, fill, tasks, stack, state, mapping, exact, most)
            if not state[DEPTH]:
                return int(as_int64(tasks[stack[0]].low))
    return PAUSED
