"""The engine's kernels: expand calls into tasks, hand leaves to Python, and reduce tasks into nodes.

Tasks stay in a hash table after their operation, as the cache for later ones. A task's `low` and `high`
refer to its halves: a node, or `~index` for a task. All state is in arrays, so a kernel can stop anywhere.
"""

from typing import Any

import numpy as np

from padd.core.nodes import (
    FRACTION,
    LEAF,
    NUMBER,
    ONE,
    PAIR,
    ROOM,
    USED,
    ZERO,
    Ints,
    Records,
    make,
    scramble,
    wide,
)
from padd.core.rules import (
    DERIVE,
    DOT,
    ITE,
    KNOWN,
    MAX_OUT,
    MAXIMUM,
    MIN_OUT,
    MINIMUM,
    SQUARE,
    SQUARES,
    SUM_OUT,
    ZIP,
    Call,
    calculate,
    simplify,
    split,
    summed,
)
from padd.jit import inlined, kernel

TASK = np.dtype([(field, "i4") for field in ("op", "a", "b", "c", "d", "level", "low", "high")])

# Levels of tasks that make no node. A done task has its result in `low`; a forwarding one will have it there.
DONE, FORWARDING = -1, -2

# The cells of `state`. Tasks that await Python form a list, from `WAITING` on through `high`.
COUNT, EXPANDED, DEPTH, WAITING = range(4)
NOBODY = -1

PAUSED, NEEDS_NODES, NEEDS_TASKS, NEEDS_PYTHON = -1, -2, -3, -4
STEPS_PER_SLICE = 1 << 19  # Ctrl-C arrives between slices.


@inlined
def make_number(nodes: Records, slots: Ints, fill: Ints, value: float) -> int:
    bits = np.float64(value).view(np.int64)
    return make(nodes, slots, fill, NUMBER, wide(np.int32(bits)), wide(bits >> 32))


@inlined
def add_task(tasks: Records, stack: Ints, state: Ints, call: Call, level: int) -> int:
    """Queue a task for expansion, and stack it for reduction."""
    index = state[COUNT]
    task = tasks[index]
    task.op, task.a, task.b, task.c, task.d = call
    task.level = level
    stack[state[DEPTH]] = index
    state[COUNT] += 1
    state[DEPTH] += 1
    return ~wide(index)  # type: ignore[no-any-return]


@inlined
def find_task(tasks: Records, seen: Ints, call: Call, fresh: int) -> int:
    """Return the index of the task for `call`. If there is none, enter `fresh` as that index."""
    op, a, b, c, d = call
    code = scramble(op, a << 32 | b, c << 32 | d)
    mask = len(seen) - 1
    slot, tag = code & mask, code & ~mask
    while seen[slot]:
        index = (seen[slot] ^ tag) - 1
        if index < mask:
            task = tasks[index]
            if task.a == a and task.b == b and task.c == c and task.d == d and task.op == op:
                return int(index)
        slot = (slot + 1) & mask
    seen[slot] = tag | (fresh + 1)
    return fresh


@kernel
def index_tasks(tasks: Records, seen: Ints, count: int) -> None:
    for index in range(count):
        task = tasks[index]
        find_task(tasks, seen, (wide(task.op), wide(task.a), wide(task.b), wide(task.c), wide(task.d)), index)


@inlined
def join(nodes: Records, slots: Ints, fill: Ints, mapping: Records, task: Any) -> Call:
    """Return the call that combines a task's finished halves, or `KNOWN` if they are a node's children."""
    op, level, low, high = task.op, wide(task.level), wide(task.low), wide(task.high)
    if op == SQUARES:
        return DOT, low, ONE, high, ONE
    if op == SUM_OUT:
        count = summed(nodes, mapping, task)
        if count:
            weight = make_number(nodes, slots, fill, float(1 << (count - 1)))
            return DOT, low, weight, high, weight
    elif MIN_OUT <= op <= MAX_OUT:
        if mapping[task.d].level == level:
            return MINIMUM if op == MIN_OUT else MAXIMUM, low, high, ZERO, ZERO
    elif op != DERIVE:
        mapped = op != SQUARE and mapping[task.d].level == level
        if mapped or level >= min(nodes[low].level, nodes[high].level):
            weight = wide(mapping[task.d].node) if mapped else make(nodes, slots, fill, level, ZERO, ONE)
            if level < LEAF:
                return ITE, weight, high, low, ZERO
            return DOT, low, ONE, high, weight
    return KNOWN, ZERO, ZERO, ZERO, ZERO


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
        if fill[USED] + 2 > fill[ROOM]:
            return NEEDS_NODES
        if state[COUNT] + 2 > len(tasks):
            return NEEDS_TASKS

        if state[EXPANDED] < state[COUNT]:  # Expand, breadth first.
            task = tasks[state[EXPANDED]]
            state[EXPANDED] += 1
            if task.level >= FRACTION or (task.op == SQUARE and not task.level & 1):
                task.high = state[WAITING]
                state[WAITING] = state[EXPANDED] - 1
                continue
            low_call, high_call = split(nodes, mapping, task)
            for side in range(1 if task.op < 0 else 2):
                call, level = simplify(nodes, mapping, high_call if side else low_call)
                value = np.nan
                if level == NUMBER and KNOWN < call[0] < ZIP:
                    value = calculate(nodes, call, exact)
                if call[0] == KNOWN:
                    half = call[1]
                elif value == value:
                    half = make_number(nodes, slots, fill, value)
                elif call[0] == ZIP and level >= LEAF:
                    half = make(nodes, slots, fill, PAIR, call[1], call[2])
                else:
                    half = ~find_task(tasks, seen, call, wide(state[COUNT]))
                    if ~half == state[COUNT]:
                        add_task(tasks, stack, state, call, level)
                task.high = half
                if not side:
                    task.low = half

        elif state[WAITING] != NOBODY:  # All the leaves that floats cannot do go to Python in one batch.
            return NEEDS_PYTHON

        elif state[DEPTH]:  # Reduce, newest first, which nearly always puts halves before their task.
            task = tasks[stack[state[DEPTH] - 1]]
            if task.level != DONE:
                if task.low < 0 and tasks[~task.low].level == DONE:
                    task.low = tasks[~task.low].low
                if task.high < 0 and tasks[~task.high].level == DONE:
                    task.high = tasks[~task.high].low
                if task.low < 0 or task.high < 0:
                    stack[state[DEPTH]] = ~min(task.low, task.high)
                    state[DEPTH] += 1
                    continue
                if task.level != FORWARDING:
                    if task.op >= SQUARE:
                        call = join(nodes, slots, fill, mapping, task)
                        if call[0] != KNOWN:
                            call = (-call[0], call[1], call[2], call[3], call[4])
                            task.low = task.high = add_task(tasks, stack, state, call, FORWARDING)
                            task.level = FORWARDING
                            continue
                    task.low = make(nodes, slots, fill, wide(task.level), wide(task.low), wide(task.high))
                task.level = DONE
            state[DEPTH] -= 1
            if not state[DEPTH]:
                return wide(task.low)  # type: ignore[no-any-return]

        else:
            add_task(tasks, stack, state, (-op, a, b, c, d), FORWARDING)
    return PAUSED
