"""Drives the kernels through one operation: memory for tasks, the cache, and leaves that need Python."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from padd.core import operators, phases, tuning
from padd.core.codec import Codec
from padd.core.nodes import LINEAR, NUMBER, ONE, ZERO
from padd.core.phases import COUNT, DEPTH, DONE, NOBODY, TASK, WAITING
from padd.core.table import Table, enlarged
from padd.errors import NotMultilinearError
from padd.plumbing.records import Records

Entry = tuple[int, int, int]  # The `level`, `node` and `complement` of a row of a mapping.
Entries = tuple[Entry, ...]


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


def _mapping(entries: Iterable[Entry]) -> Records:
    return np.array([*entries, (NUMBER, ZERO, ZERO)], operators.ENTRY)


class Cache:
    """The tasks of the operation under way and of recent ones, with the mappings that they refer to."""

    def __init__(self) -> None:
        state = np.array([0, 0, 0, NOBODY], np.int32)
        self.arrays = (*self._allocate(tuning.FIRST_CAPACITY), state)
        self.state = state.data
        self.mappings: dict[Entries, tuple[int, Records]] = {}
        self.allowance = tuning.TASKS_ALWAYS_KEPT

    @staticmethod
    def _allocate(capacity: int) -> tuple[Records, Records, Records]:
        # A task is stacked when it is made, and at most once more by a parent that waits for it.
        return np.empty(capacity, TASK), np.zeros(2 * capacity, np.int32), np.empty(2 * capacity, np.int32)

    def grow(self) -> None:
        old_tasks, _, old_stack, state = self.arrays
        tasks, task_slots, stack = self._allocate(enlarged(len(old_tasks)))
        tasks.view(np.int32)[: old_tasks.view(np.int32).size] = old_tasks.view(np.int32)
        stack[: state[DEPTH]] = old_stack[: state[DEPTH]]
        phases.index_tasks(tasks, task_slots, self.state[COUNT])
        self.arrays = (tasks, task_slots, stack, state)

    def clear(self) -> None:
        """Forget every task. The arrays stay, unless they are huge or were hardly used."""
        tasks, task_slots, _, state = self.arrays
        state[DEPTH] = 1  # If this is interrupted, the next operation starts it again.
        if len(tasks) // 16 < state[COUNT] < tuning.TASKS_NEVER_KEPT:
            task_slots.fill(0)
        else:
            self.arrays = (*self._allocate(tuning.FIRST_CAPACITY), state)
        self.mappings, self.allowance = {}, tuning.TASKS_ALWAYS_KEPT
        state[:] = (0, 0, 0, NOBODY)


class Engine:
    """Runs calls on the nodes of one table."""

    def __init__(self, table: Table, codec: Codec) -> None:
        self.table, self.codec = table, codec
        self.cache = Cache()
        self._no_mapping = _mapping([])

    def run(self, op: int, a: int, b: int = ZERO, c: int = ZERO, d: int = ZERO, entries: Entries = ()) -> int:
        """Return the node of a call. `entries` are the rows of its mapping, in order."""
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
                if cache.state[COUNT] - start > table.limit + tuning.TASKS_ALWAYS_KEPT:
                    raise table.overflow()
                cache.grow()
        if (work := cache.state[COUNT] - start) > tuning.TASKS_ALWAYS_KEPT // 2:
            cache.allowance = max(cache.allowance, work + work // 4)
            if cache.state[COUNT] >= tuning.TASKS_NEVER_KEPT:
                cache.clear()
        return node

    def decide(self, level: int, low: int, high: int) -> int:
        """Return the node that is `high` if the variable at `level` is 1, and otherwise `low`. They may test any."""
        table = self.table
        if level < min(table.block.level[low], table.block.level[high]):
            return table.make(level, low, high)
        return self.run(operators.ITE, table.make(level, ZERO, ONE), high, low)

    def _settle_leaves(self) -> None:
        """Work out the tasks on fractions, and raise for those that have no answer."""
        (tasks, *_), state = self.cache.arrays, self.cache.state
        op, a, b, c, d, level, low, high = (tasks[field].data for field in ("op", *"abcd", "level", "low", "high"))
        number, encode = self.codec.number, self.codec.encode_number
        while (task := state[WAITING]) != NOBODY:
            state[WAITING] = high[task]
            if op[task] == operators.SQUARE:
                raise NotMultilinearError(self.codec.names.by_level[level[task]], level[task] < LINEAR)
            if op[task] == operators.DOT:
                value = number(a[task]) * number(b[task]) + number(c[task]) * number(d[task])
            else:
                value = _ON_NUMBERS[op[task]](number(a[task]), number(b[task]))
            level[task], low[task] = DONE, encode(value)
