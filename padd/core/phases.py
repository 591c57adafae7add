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
    Ints,
    Records,
    expect,
    float_halves,
    make,
    natural,
    scramble,
    wide,
)
from padd.core.operators import KNOWN, SQUARE, ZIP, Call, calculate, join, simplify, split, top
from padd.core.prefetch import AHEAD, prefetch
from padd.plumbing.jit import inlined, kernel

TASK = np.dtype([("op", "i4"), *[(name, "u4") for name in "abcd"], ("level", "i4"), ("low", "i4"), ("high", "i4")])

# Levels of tasks that make no node. The result is in `low`, or will be.
DONE, FORWARDING = -1, -2

# The cells of `state`. Tasks that await Python form a list, from `WAITING` on through `high`.
COUNT, EXPANDED, DEPTH, WAITING = range(4)
NOBODY = -1

PAUSED, NEEDS_NODES, NEEDS_TASKS, NEEDS_PYTHON = -1, -2, -3, -4
STEPS_PER_SLICE = 1 << 16  # Ctrl-C arrives between slices.


@inlined
def write(task: Any, call: Call, level: int) -> None:
    task.op, task.a, task.b, task.c, task.d = call
    task.level, task.high = level, ZERO


@inlined
def read(task: Any) -> Call:
    return wide(task.op), wide(task.a), wide(task.b), wide(task.c), wide(task.d)


@inlined
def hash_call(call: Call) -> int:
    op, a, b, c, d = call
    return scramble(op, a << 32 | b, c << 32 | d)


@inlined
def add_task(tasks: Records, stack: Ints, state: Ints, call: Call, level: int) -> None:
    """Queue a task for expansion, and stack it for reduction."""
    write(tasks[natural(state[COUNT])], call, level)
    stack[natural(state[DEPTH])] = state[COUNT]
    state[COUNT] += 1
    state[DEPTH] += 1


@inlined
def find_task(tasks: Records, seen: Ints, call: Call, code: int, fresh: int) -> int:
    """Return the index of the task for `call`. If there is none, enter `fresh` as that index."""
    mask = natural(len(seen) - 1)
    slot, tag = code & mask, code & ~mask
    while seen[slot]:
        index = natural((seen[slot] ^ tag) - 1)
        if index < mask and read(tasks[index]) == call:
            return index
        slot = (slot + 1) & mask
    seen[slot] = tag | (fresh + 1)
    return fresh


@kernel
def index_tasks(tasks: Records, seen: Ints, count: int) -> None:
    """Fill an empty hash table."""
    for index in range(count):
        prefetch(seen, hash_call(read(tasks[min(index + AHEAD, count - 1)])) & (len(seen) - 1))
        find_task(tasks, seen, read(tasks[index]), hash_call(read(tasks[index])), index)


@inlined
def set_half(tasks: Records, place: int, half: int) -> None:
    if place & 1:
        tasks[place >> 1].high = half
    else:
        tasks[place >> 1].low = half


@inlined
def expand(
    nodes: Records, slots: Ints, tasks: Records, seen: Ints, state: Ints, mapping: Records, exact: bool, most: int
) -> int:
    """Split the next tasks. Halves that need a hash table are noted after the last task; returns their end.

    A note is a call, or a leaf to make if its `op` is `KNOWN`. Its `low` says which half of which task it is,
    and its `high` is the call's hash. Noting a batch first lets the table's memory arrive meanwhile.
    """
    first, end = natural(state[EXPANDED]), natural(state[COUNT])
    state[EXPANDED] = min(end, first + most)
    for index in range(first, state[EXPANDED]):
        task = tasks[index]
        if task.level >= FRACTION or (task.op == SQUARE and not task.level & 1):
            task.high, state[WAITING] = state[WAITING], index
            continue
        low_call, high_call = split(nodes, mapping, read(task), wide(task.level))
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
            note = tasks[natural(end)]
            write(note, (op, a, b, c, d), level)
            note.low = 2 * index + side
            if op == KNOWN:
                expect(slots, level, a, b)
            else:
                note.high = hash_call(call)
                prefetch(seen, note.high & (len(seen) - 1))
            end += 1
    return int(end)


@inlined
def look_up(
    nodes: Records, slots: Ints, fill: Ints, tasks: Records, seen: Ints, stack: Ints, state: Ints, end: int
) -> None:
    """Turn the notes of `expand` into leaves, known tasks and new tasks."""
    for index in range(natural(state[COUNT]), end):
        note = tasks[index]
        call, level, place = read(note), wide(note.level), natural(note.low)
        if call[0] == KNOWN:
            half = make(nodes, slots, fill, level, call[1], call[2])
        else:
            half = ~find_task(tasks, seen, call, natural(note.high), wide(state[COUNT]))
            if ~half == state[COUNT]:
                add_task(tasks, stack, state, call, level)
        set_half(tasks, place, half)


@inlined
def resolve(tasks: Records, half: int) -> int:
    """Return a half as a node, if it is done."""
    return int(wide(tasks[~half].low)) if half < 0 and tasks[~half].level == DONE else half


@inlined
def reduce(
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
        depth = natural(state[DEPTH])
        if depth > AHEAD:
            soon = tasks[natural(stack[depth - AHEAD])]
            expect(slots, wide(soon.level), resolve(tasks, wide(soon.low)), resolve(tasks, wide(soon.high)))
        elif not depth:
            return
        task = tasks[natural(stack[depth - 1])]
        level = wide(task.level)
        if level != DONE:
            low, high = resolve(tasks, wide(task.low)), resolve(tasks, wide(task.high))
            if low < 0 or high < 0:
                stack[depth] = ~min(low, high)
                state[DEPTH] += 1
                continue
            if level != FORWARDING and task.op >= SQUARE:
                op, a, b, c, d = call = join(nodes, slots, fill, mapping, read(task), level, low, high)
                value = np.nan
                if op != KNOWN and top(nodes, call) == NUMBER:  # Spares a task.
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
    seen: Ints,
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
    for _ in range(STEPS_PER_SLICE):
        # A task makes at most two nodes or two tasks at a time.
        most = min(AHEAD, (fill[ROOM] - fill[USED]) >> 1, (len(tasks) - state[COUNT]) >> 1)
        if most <= 0:
            return NEEDS_NODES if fill[USED] + 2 > fill[ROOM] else NEEDS_TASKS
        if not state[DEPTH]:
            add_task(tasks, stack, state, (-op, a, b, c, d), FORWARDING)
        elif state[EXPANDED] < state[COUNT]:
            end = expand(nodes, slots, tasks, seen, state, mapping, exact, most)
            look_up(nodes, slots, fill, tasks, seen, stack, state, end)
        elif state[WAITING] != NOBODY:
            return NEEDS_PYTHON
        else:
            reduce(nodes, slots, fill, tasks, stack, state, mapping, exact, most)
            if not state[DEPTH]:
                return int(wide(tasks[stack[0]].low))
    return PAUSED
