"""A table of hash-consed nodes, and how it grows and sheds garbage."""

import struct

import numpy as np

from padd.core import nodes as kernels
from padd.core import tuning
from padd.core.nodes import FRACTION, NODE, NUMBER, ONE, ROOM, UNWANTED, USED, WANTED
from padd.errors import LimitError
from padd.plumbing.records import Ints, Records

_FLOAT, _HALVES = struct.Struct("d"), struct.Struct("II")


def enlarged(capacity: int) -> int:
    return capacity * (4 if capacity < tuning.MODEST_CAPACITY // 8 else 2)


class Block:
    """The arrays of a table at one capacity, with views that Python reads quickly."""

    def __init__(self, least: int) -> None:
        self.capacity = max(tuning.FIRST_CAPACITY, 1 << (least - 1).bit_length())
        self.nodes = np.empty(self.capacity, NODE)
        self.slots = np.zeros(2 * self.capacity, np.int32)
        fill = np.array([0, self.capacity], np.int32)
        self.arrays = (self.nodes, self.slots, fill)
        self.fill = fill.data
        self.level, self.kinds = self.nodes["level"].data, self.nodes["kinds"].data
        self.low, self.high = self.nodes["low"].data, self.nodes["high"].data
        self.value = self.nodes["value"].data

    def build(self, rows: Records, made: Ints, start: int = 0) -> int:
        """Make the wanted rows from `start` on, and return the row at which room ran out."""
        for stop in range(start, len(made), tuning.ROWS_PER_SLICE):
            part = made[: stop + tuning.ROWS_PER_SLICE]
            start = kernels.build(*self.arrays, rows, part, start)
            if start < len(part):
                break
        return start


class Table:
    """Nodes in flat arrays. A new block replaces the old in one step, so an interrupt leaves no half."""

    def __init__(self, limit: int) -> None:
        self.block = Block(tuning.FIRST_CAPACITY)
        self._spare: Block | None = None
        self.set_limit(limit)
        self.number(0.0)
        self.number(1.0)

    def __len__(self) -> int:
        return self.block.fill[USED]

    def set_limit(self, limit: int) -> None:
        self.limit = limit
        self.block.fill[ROOM] = min(self.block.capacity, limit)

    def make(self, level: int, low: int, high: int) -> int:
        fill = self.block.fill
        if fill[USED] >= fill[ROOM]:
            self.grow()
        return kernels.make_one(*self.block.arrays, level, low, high)

    def number(self, value: float) -> int:
        return self.make(NUMBER, *_HALVES.unpack(_FLOAT.pack(value + 0.0)))  # Adding 0 turns -0.0 into 0.0.

    def build(self, rows: Records, made: Ints) -> None:
        """Replace each `WANTED` in `made` by the node of its row."""
        done = 0
        while (done := self.block.build(rows, made, done)) < len(made):
            self.grow(len(made) - done)

    def walk(self, root: int, floor: int) -> Records:
        """List what `root` reaches, children first. Nodes from the level `floor` down count as leaves."""
        for room in *tuning.WALK_ROOMS, root + 2:
            if len(rows := self._walked(root, floor, min(room, root + 2))):
                break
        return rows

    def spanning(self, root: int) -> Records:
        """Return nodes, children first, that end with `root` and include all that it reaches. They are not a copy."""
        room = root // tuning.SKIPS_PER_VISIT
        if room > tuning.FEW_ROWS and len(rows := self._walked(root, FRACTION, room)):
            return rows
        return self.block.nodes[: root + 1]

    def _walked(self, root: int, floor: int, room: int) -> Records:
        """As `walk`, but return no rows unless they fit in `room`."""
        rows = np.empty(room, NODE)
        return rows[: kernels.walk(self.block.nodes, root, floor, rows, np.empty(room, np.int32))]

    def rows(self) -> Records:
        """Return a copy of every node."""
        rows = self.block.nodes[: len(self)].copy()
        rows["node"] = np.arange(len(rows))
        return rows

    def grow(self, expected: int = 0) -> None:
        """Move to a larger block, in which every node keeps its index."""
        if self.block.capacity >= self.limit:
            raise self.overflow()
        least = max(enlarged(self.block.capacity), len(self) + expected // 2)
        self.block = self._built(self.block.nodes, np.full(len(self), WANTED, np.int32), min(least, self.limit))

    def compacted(self, roots: list[int]) -> tuple[Block, Ints]:
        """Return a block of only what `roots` reach, and the new index of each such node."""
        made = np.full(len(self), UNWANTED, np.int32)
        made[: ONE + 1] = made[roots] = WANTED
        kernels.mark_children(self.block.nodes, made)
        live = int(np.count_nonzero(made == WANTED))
        least = max(live + min(3 * live, tuning.MODEST_CAPACITY), len(self) // 2)
        return self._built(self.block.nodes, made, max(live, min(least, self.limit))), made

    def rebuilt(self, rows: Records) -> Block:
        """Return a block in which each of `rows`, which are all different, has its own index."""
        return self._built(rows, np.full(len(rows), WANTED, np.int32), max(len(rows), self.block.capacity))

    def _built(self, rows: Records, made: Ints, least: int) -> Block:
        old, new = self.block, self._spare
        self._spare = None
        if new is not None and new is not old and least <= new.capacity <= 8 * least:
            new.slots.fill(0)  # Much quicker than fresh memory, which faults on every page.
            new.fill[USED], new.fill[ROOM] = 0, new.capacity
        else:
            new = Block(least)
        new.build(rows, made)
        new.fill[ROOM] = min(new.capacity, self.limit)
        if old.capacity <= 2 * tuning.MODEST_CAPACITY:
            self._spare = old
        return new

    def overflow(self) -> LimitError:
        return LimitError(
            f"the operation needs more than the limit of {self.limit:,} nodes; "
            "raise the manager's node_limit, drop diagrams, or try another variable order"
        )
