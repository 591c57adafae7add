"""And, or and exclusive or on 0/1 diagrams, one level at a time.

Going down, each level turns the requests that wait for it into tasks, one for each distinct pair of operands, and
those request their halves from the levels below. Coming up, each level's tasks become nodes. All that a level
touches lies close together, and mostly stays in the processor's cache. That makes this several times faster than
the general engine, whose one hash table holds every task.
"""

from typing import NamedTuple

import numpy as np

from padd.core import tuning
from padd.core.nodes import ONE, ROOM, USED, ZERO, as_int64, hash_triple, make, prefetch_slot, unsigned
from padd.core.operators import cofactors
from padd.core.phases import NEEDS_NODES, NEEDS_TASKS, PAUSED, set_half
from padd.core.prefetch import prefetch
from padd.core.table import Table, enlarged
from padd.core.tuning import CHUNK, LEVELS_PER_GROUP, PREFETCH_DISTANCE, ROWS_PER_SLICE
from padd.plumbing.jit import inlined, kernel
from padd.plumbing.records import Ints, Records, record_type

AND, OR, XOR = 1, 2, 3
NONE = -1

# A half is a node, or `~index` for a task. A finished task has its node in `low`. Task 0 only receives the answer.
PAIRING = record_type(a="u4", b="u4", low="i4", high="i4")
# `place` is twice the task that asks, plus 1 for its high half.
REQUEST = record_type(a="u4", b="u4", place="u4")
# A level's requests fill a list of chunks, the newest first. `group_busy` counts, in the first level of each group,
# the group's levels that have requests. Once expanded, a level knows its first task, and the level expanded before it.
QUEUE = record_type(requests="i4", chunk="i4", group_busy="i4", first_task="i4", above="i4")
# The latest results near the root, which later operations may meet again.
RESULT = record_type(op="u4", a="u4", b="u4", node="u4")
# With levels `busy`, `level` is the last one expanded; after that, it is the one being reduced.
PROGRESS = record_type(tasks="i8", busy="i8", level="i8", chunks="i8", free_chunk="i8", wanted="i8")


@inlined
def _settled(op: int, a: int, b: int) -> int:
    """Return the answer for `a >= b` if it takes no work, and otherwise `NONE`."""
    if a == b:
        return ZERO if op == XOR else a
    if b > ONE or (b == ONE and op == XOR):
        return NONE
    return b if b == (ZERO if op == AND else ONE) else a


@inlined
def _request(
    nodes: Records, queues: Records, requests: Records, links: Ints, progress: Records, a: int, b: int, place: int
) -> None:
    state, level = progress[0], unsigned(min(nodes[a].level, nodes[b].level))
    queue = queues[level]
    offset = queue.requests & CHUNK - 1
    if not offset:
        if not queue.requests:
            queues[level & -LEVELS_PER_GROUP].group_busy += 1
            state.busy += 1
        chunk = state.free_chunk
        if chunk == NONE:
            chunk = state.chunks
            state.chunks += 1
        else:
            state.free_chunk = links[chunk]
        links[chunk], queue.chunk = queue.chunk, chunk
    request = requests[unsigned(queue.chunk * CHUNK + offset)]
    request.a, request.b, request.place = a, b, place
    queue.requests += 1


@inlined
def _next_busy(queues: Records, level: int) -> int:
    while not queues[level].requests:
        is_idle_group = not level & LEVELS_PER_GROUP - 1 and not queues[level].group_busy
        level += LEVELS_PER_GROUP if is_idle_group else 1
    return level


@inlined
def _merge_requests(
    tasks: Records, seen: Ints, queues: Records, requests: Records, links: Ints, progress: Records, level: int
) -> None:
    """Give each distinct request of a level a task, and free the level's chunks."""
    state, queue = progress[0], queues[level]
    left, chunk, count = as_int64(queue.requests), as_int64(queue.chunk), as_int64(state.tasks)
    mask = 3
    while mask < 2 * left - 1:
        mask = 2 * mask + 1
    for slot in range(mask + 1):
        seen[slot] = 0
    while left:
        first, filled = unsigned(chunk * CHUNK), (left - 1 & CHUNK - 1) + 1
        for index in range(first, first + filled):
            request = requests[index]
            a, b = as_int64(request.a), as_int64(request.b)
            slot = unsigned(hash_triple(0, a, b) & mask)
            found = unsigned(seen[slot])
            while found and (tasks[found].a != a or tasks[found].b != b):
                slot = unsigned(slot + 1 & mask)
                found = unsigned(seen[slot])
            if not found:
                found, count = count, count + 1
                seen[slot], tasks[found].a, tasks[found].b = found, a, b
            set_half(tasks, unsigned(request.place), ~found)
        following = as_int64(links[chunk])
        links[chunk], state.free_chunk = state.free_chunk, chunk
        left, chunk = left - filled, following
    queue.requests, queue.first_task, queue.above = 0, state.tasks, state.level
    queues[level & -LEVELS_PER_GROUP].group_busy -= 1
    state.tasks, state.busy, state.level = count, state.busy - 1, level


@inlined
def _request_halves(
    nodes: Records,
    tasks: Records,
    queues: Records,
    requests: Records,
    links: Ints,
    results: Records,
    progress: Records,
    op: int,
) -> None:
    """Split the tasks of the level that was just merged."""
    level, stop = unsigned(progress[0].level), unsigned(progress[0].tasks)
    for index in range(unsigned(queues[level].first_task), stop):
        if index + PREFETCH_DISTANCE < stop:
            later, soon = tasks[index + PREFETCH_DISTANCE], tasks[index + PREFETCH_DISTANCE // 2]
            prefetch(nodes, later.a)
            prefetch(nodes, later.b)
            for child in cofactors(nodes, as_int64(soon.a), level) + cofactors(nodes, as_int64(soon.b), level):
                prefetch(nodes, child)
        task = tasks[index]
        a, b = as_int64(task.a), as_int64(task.b)
        known = results[unsigned(hash_triple(0, a, b) & len(results) - 1)]
        if known.a == a and known.b == b and known.op == op:
            task.low = task.high = known.node
            continue
        (a0, a1), (b0, b1) = cofactors(nodes, a, level), cofactors(nodes, b, level)
        a, b = max(a0, b0), min(a0, b0)
        task.low = _settled(op, a, b)
        if task.low == NONE:
            _request(nodes, queues, requests, links, progress, a, b, 2 * index)
        a, b = max(a1, b1), min(a1, b1)
        task.high = _settled(op, a, b)
        if task.high == NONE:
            _request(nodes, queues, requests, links, progress, a, b, 2 * index + 1)


@inlined
def _node_of(tasks: Records, half: int) -> int:
    return unsigned(tasks[unsigned(~half)].low if half < 0 else half)


@inlined
def _reduce_batch(
    nodes: Records,
    slots: Ints,
    fill: Ints,
    tasks: Records,
    results: Records,
    op: int,
    level: int,
    start: int,
    stop: int,
) -> None:
    for index in range(start, stop):
        task = tasks[index]
        low, high = _node_of(tasks, as_int64(task.low)), _node_of(tasks, as_int64(task.high))
        for operand in as_int64(task.a), as_int64(task.b):  # Often it is the answer, which spares a look-up.
            node = nodes[operand]
            if (node.low == low) & (node.high == high) & (node.level == level):
                low = high = operand
        task.low, task.high = low, high
        if low != high:
            prefetch_slot(slots, level, low, high)
    for index in range(start, stop):
        task = tasks[index]
        task.low = make(nodes, slots, fill, level, unsigned(task.low), unsigned(task.high))
        if index < len(results):
            known = results[unsigned(hash_triple(0, task.a, task.b) & len(results) - 1)]
            known.op, known.a, known.b, known.node = op, task.a, task.b, task.low


@kernel
def _connect(
    nodes: Records,
    slots: Ints,
    fill: Ints,
    tasks: Records,
    seen: Ints,
    queues: Records,
    requests: Records,
    links: Ints,
    results: Records,
    progress: Records,
    op: int,
    a: int,
    b: int,
) -> int:
    """Start the operation, or go on with the one under way. Returns its node, or the reason for stopping."""
    state, budget = progress[0], ROWS_PER_SLICE
    if not state.tasks:
        a, b = max(a, b), min(a, b)
        if _settled(op, a, b) != NONE:
            return _settled(op, a, b)
        state.tasks, state.level, state.chunks, state.free_chunk = 1, NONE, 0, NONE
        _request(nodes, queues, requests, links, progress, a, b, 0)
    while state.busy:
        level = _next_busy(queues, state.level + 1)
        state.wanted = wanted = as_int64(queues[level].requests)
        if (
            state.tasks + wanted > len(tasks)
            or 2 * wanted > len(seen)
            or state.chunks + 2 * wanted // CHUNK + min(2 * wanted, len(queues)) + 2 > len(links)
        ):
            return NEEDS_TASKS
        if budget < 0:
            return PAUSED
        budget -= wanted
        _merge_requests(tasks, seen, queues, requests, links, progress, level)
        _request_halves(nodes, tasks, queues, requests, links, results, progress, op)
    while state.level != NONE:
        queue, stop = queues[state.level], unsigned(state.tasks)
        start = unsigned(max(queue.first_task, stop - min(2 * PREFETCH_DISTANCE, fill[ROOM] - fill[USED])))
        if start >= stop:
            return NEEDS_NODES
        if budget < 0:
            return PAUSED
        budget -= stop - start
        _reduce_batch(nodes, slots, fill, tasks, results, op, as_int64(state.level), start, stop)
        state.tasks = start
        if start == queue.first_task:
            state.level = queue.above
    state.tasks = 0
    return _node_of(tasks, as_int64(tasks[0].low))


def _at_least(array: Records, length: int, kept: int = 0) -> Records:
    """Return `array`, or a longer one that starts with its first `kept` items."""
    if length <= len(array):
        return array
    longer = np.empty(enlarged(1 << (length - 1).bit_length()), array.dtype)  # Untouched pages cost nothing.
    longer[:kept].view(np.int32)[:] = array[:kept].view(np.int32)
    return longer


class _Scratch(NamedTuple):
    tasks: Records
    seen: Ints
    queues: Records
    requests: Records
    links: Ints
    results: Records
    progress: Records


class Connectives:
    """Runs `_connect` on the nodes of one table."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._levels = 0  # That the queues have room for.
        self._scratch: _Scratch | None = None

    def clear(self) -> None:
        """Forget all results, and any operation that was cut short."""
        self._levels = 0

    def run(self, op: int, a: int, b: int, levels: int) -> int:
        """Return the node of `a op b`. `levels` is the number of the manager's levels of variables."""
        table, scratch = self.table, self._scratch
        if scratch is None or self._levels <= levels or self._task_count[0]:
            scratch = self._start_afresh(2 * levels + LEVELS_PER_GROUP)
        while (node := _connect(*table.block.arrays, *scratch, op, a, b)) < 0:
            if node == NEEDS_NODES:
                table.grow(self._task_count[0])
            elif node == NEEDS_TASKS:
                scratch = self._scratch = self._enlarged(scratch)
        return node

    def _start_afresh(self, levels: int) -> _Scratch:
        self._levels = 0  # If this is interrupted, the next operation starts it again.
        if (old := self._scratch) is not None and len(old.tasks) <= tuning.TASKS_NEVER_KEPT:
            tasks, seen, requests, links = old.tasks, old.seen, old.requests, old.links
        else:
            tasks, seen = np.empty(tuning.FIRST_CAPACITY, PAIRING), np.empty(tuning.FIRST_CAPACITY, np.int32)
            requests, links = np.empty(CHUNK, REQUEST), np.empty(1, np.int32)
        results, progress = np.zeros(tuning.CACHED_RESULTS, RESULT), np.zeros(1, PROGRESS)
        self._scratch = scratch = _Scratch(tasks, seen, np.zeros(levels, QUEUE), requests, links, results, progress)
        self._task_count, self._levels = progress["tasks"].data, levels
        return scratch

    def _enlarged(self, old: _Scratch) -> _Scratch:
        count, wanted, chunks = (int(old.progress[field][0]) for field in ("tasks", "wanted", "chunks"))
        if count > self.table.limit + tuning.TASKS_ALWAYS_KEPT:
            raise self.table.overflow()
        most_chunks = chunks + 2 * wanted // CHUNK + min(2 * wanted, len(old.queues)) + 2
        requests = _at_least(old.requests, most_chunks * CHUNK, chunks * CHUNK)
        links = np.resize(old.links, len(requests) // CHUNK)
        tasks, seen = _at_least(old.tasks, count + wanted, count), _at_least(old.seen, 2 * wanted)
        return old._replace(tasks=tasks, seen=seen, requests=requests, links=links)
