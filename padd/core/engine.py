"""Drives the kernels through one operation: memory for tasks, the cache, and leaves that need Python."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from padd.core import operators, phases
from padd.core.codec import Codec
from padd.core.nodes import NUMBER, ZERO, Records
from padd.core.phases import COUNT, DEPTH, DONE, NOBODY, TASK, WAITING
from padd.core.table import MODEST, Table, enlarged
from padd.errors import NotMultilinearError

SMALLEST = 1 << 12
ALWAYS_KEPT, NEVER_KEPT = 1 << 16, 2 * MODEST  # Between these, the cache outlasts its largest operation.

Entries = tuple[tuple[int, int], ...]


def _divide(x: Any, y: Any) -> Any:
    if y == 0:
        raise ZeroDivisionError("the divisor is 0 at some assignment")
    return x / y


_ON_NUMBERS: dict[int, Callable[[Any, Any], Any]] = {
    operators.DIVIDE: _divide,
    operators.MINIMUM: min,
    operators.MAXIMUM: max,
    operators.LESS: operator.lt,
    operators.AT_MOST: operator.le,
}


def _mapping(entries: Iterable[tuple[int, int]]) -> Records:
    return np.array([*entries, (NUMBER, ZERO)], operators.ENTRY)


class Cache:
    """The tasks of the operation under way and of recent ones, with the mappings that they refer to."""

    def __init__(self) -> None:
        state = np.array([0, 0, 0, NOBODY], np.int32)
        self.arrays = (*self._allocate(SMALLEST), state)
        self.state = state.data
        self.mappings: dict[Entries, tuple[int, Records]] = {}
        self.allowance = ALWAYS_KEPT

    @staticmethod
    def _allocate(capacity: int) -> tuple[Records, Records, Records]:
        # A task is stacked when it is made, and at most once more by a parent that waits for it.
        return np.empty(capacity, TASK), np.zeros(2 * capacity, np.int32), np.empty(2 * capacity, np.int32)

    def grow(self) -> None:
        old_tasks, _, old_stack, state = self.arrays
        tasks, seen, stack = self._allocate(enlarged(len(old_tasks)))
        tasks.view(np.int32)[: old_tasks.view(np.int32).size] = old_tasks.view(np.int32)
        stack[: state[DEPTH]] = old_stack[: state[DEPTH]]
        phases.index_tasks(tasks, seen, self.state[COUNT])
        self.arrays = (tasks, seen, stack, state)

    def clear(self) -> None:
        """Forget every task. The arrays stay, unless they are huge or were hardly used."""
        tasks, seen, _, state = self.arrays
        state[DEPTH] = 1  # If this is interrupted, the next operation starts it again.
        if len(tasks) // 16 < state[COUNT] < NEVER_KEPT:
            seen.fill(0)
        else:
            self.arrays = (*self._allocate(SMALLEST), state)
        self.mappings, self.allowance = {}, ALWAYS_KEPT
        state[:] = (0, 0, 0, NOBODY)


class Engine:
    """Runs calls on the nodes of one table."""

    def __init__(self, table: Table, codec: Codec) -> None:
        self.table, self.codec = table, codec
        self.cache = Cache()
        self._no_mapping = _mapping([])

    def run(self, op: int, a: int, b: int = ZERO, c: int = ZERO, d: int = ZERO, entries: Entries = ()) -> int:
        """Return the node of a call. `entries` are the `(level, node)` rows of its mapping, in order."""
        table, cache = self.table, self.cache
        if cache.state[DEPTH] or cache.state[COUNT] > cache.allowance:  # Cut short by an error, or stale.
            cache.clear()
        mapping = self._no_mapping
        if entries:
            if entries not in cache.mappings:
                cache.mappings[entries] = (len(cache.mappings) + 1, _mapping(entries))
                cache.allowance -= len(entries)
            c, mapping = cache.mappings[entries]
        start, exact = cache.state[COUNT], self.codec.exact
        while (node := phases.advance(*table.block.arrays, *cache.arrays, mapping, exact, op, a, b, c, d)) < 0:
            if node == phases.NEEDS_PYTHON:
                self._settle_leaves()
            elif node == phases.NEEDS_NODES:
                table.grow()
            elif node == phases.NEEDS_TASKS:
                if cache.state[COUNT] - start > table.limit + ALWAYS_KEPT:
                    raise table.overflow()
                cache.grow()
        if (work := cache.state[COUNT] - start) > ALWAYS_KEPT // 2:
            cache.allowance = max(cache.allowance, work + work // 4)
            if cache.state[COUNT] >= NEVER_KEPT:
                cache.clear()
        return node

    def _settle_leaves(self) -> None:
        """Work out the tasks on fractions, and raise for those that have no answer."""
        tasks, state = self.cache.arrays[0], self.cache.state
        cells, width = tasks.view(np.int32).data, TASK.itemsize // 4
        number, encode = self.codec.number, self.codec.encode_number
        while state[WAITING] != NOBODY:
            task = cells[width * state[WAITING] : width * (state[WAITING] + 1)]
            op, a, b, c, d, level, _, state[WAITING] = task
            if op == operators.SQUARE:
                raise NotMultilinearError(self.codec.names.by_level[level])
            if op == operators.DOT:
                value = number(a) * number(b) + number(c) * number(d)
            else:
                value = _ON_NUMBERS[op](number(a), number(b))
            task[-3], task[-2] = DONE, encode(value)
