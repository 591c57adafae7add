"""The layout of a node, and the kernels that make, copy and list nodes.

One table holds decisions and leaves alike. A node's level says which it is, from the root down:

| Level | The node means |
| --- | --- |
| below `LEAF` | `high if variable else low`, where `low != high` |
| from `LEAF`, below `LINEAR` | `(1 - probability) * low + probability * high`, where `low != high` |
| from `LINEAR`, below `PAIR` | `low + parameter * high`, where `high != 0`. Binary parameters have odd levels |
| `PAIR` | the leaves `low` and `high`, on their way to a Python function |
| `FRACTION` | the Python fraction whose serial number is `low + 2**31 * high` |
| `NUMBER` | the float `value`, which lies in the bytes of `low` and `high` |

Children have smaller indices than their parents.
"""

from collections.abc import Iterator
from typing import Any

import numba
import numpy as np

from padd.core.prefetch import prefetch
from padd.core.tuning import PREFETCH_DISTANCE
from padd.plumbing.jit import inlined, kernel
from padd.plumbing.records import Ints, Longs, Records

# Arguments are widened so that each function compiles for one signature. Uncompiled, nothing may overflow.
as_int64: Any = int if numba.config.DISABLE_JIT else np.int64
# A hash must be unsigned: the compiler assumes that signed products do not overflow, and may then change them.
_as_uint64: Any = int if numba.config.DISABLE_JIT else np.uint64
_MIX_X, _MIX_Y, _MIX_Z = map(_as_uint64, (0x2545F4914F6CDD1D, 0x5851F42D4C957F2D, 0x369DEA0F31A53F85))

LEAF = 2**30
LINEAR = LEAF + 2**28
NUMBER = 2**31 - 1
FRACTION = NUMBER - 1
PAIR = NUMBER - 2

ZERO, ONE = 0, 1  # Every table starts with these two numbers.

# The bits of `kinds`, which say what kinds of leaf lie beneath a node.
NOT_BOOLEAN, SYMBOLIC = 1, 2
KIND_BITS = 2


# "Rows" are nodes copied out of a table: `low` and `high` index the rows, and `node` the table.
NODE = np.dtype(
    (
        np.record,
        {
            "names": ["level", "kinds", "node", "low", "high", "value"],
            "formats": ["i4", "i4", "i4", "u4", "u4", "f8"],
            "offsets": [0, 4, 4, 8, 12, 8],
        },
    )
)

USED, ROOM = 0, 1  # The cells of a table's `fill`.
WANTED, UNWANTED = -1, -2  # Rows that `build` is to make, and to skip.


def unpacked(rows: Records) -> Iterator[tuple[int, int, int, int]]:
    """Yield each row's `level`, `node`, `low` and `high`, for a loop in Python."""
    return zip(rows["level"].data, rows["node"].data, rows["low"].data, rows["high"].data, strict=True)


def renumbered(rows: Records, order: Longs) -> Records:
    """Return `rows` in another order, in which each still has its children."""
    rows, place = rows[order], np.argsort(order)
    parents = np.flatnonzero(rows["level"] < FRACTION)
    for side in "low", "high":
        rows[side][parents] = place[rows[side][parents]]
    return rows


def last_parents(rows: Records, floor: int) -> Longs:
    """Return the last row that has each row as a child, after which a pass can drop what it knows of that."""
    parents, last = np.flatnonzero(rows["level"] < floor), np.zeros(len(rows), np.int64)
    for side in "low", "high":
        np.maximum.at(last, rows[side][parents], parents)
    return last


@inlined
def hash_triple(x: int, y: int, z: int) -> int:
    """Hash to 31 bits. The low ones choose a slot; the rest are kept in it, to spare most comparisons."""
    code = _as_uint64(x) * _MIX_X + _as_uint64(y) * _MIX_Y + _as_uint64(z) * _MIX_Z
    return unsigned((code ^ code >> _as_uint64(32)) * _MIX_X >> _as_uint64(33))


@inlined
def unsigned(index: int) -> int:
    """Tell the compiler that an index is not negative, so that it spends nothing on counting from the end."""
    return as_int64(index) & 0x7FFFFFFF  # type: ignore[no-any-return]


@inlined
def float_halves(value: float) -> tuple[int, int]:
    """Return the `low` and `high` of a number's node."""
    bits = as_int64(np.float64(value).view(np.int64))
    return bits & 0xFFFFFFFF, bits >> 32 & 0xFFFFFFFF


@inlined
def prefetch_slot(slots: Ints, level: int, low: int, high: int) -> None:
    """Start loading the slot that `make` will look at."""
    prefetch(slots, hash_triple(level, low, high) & (len(slots) - 1))


@inlined
def make(nodes: Records, slots: Ints, fill: Ints, level: int, low: int, high: int) -> int:
    """Return the one node with this meaning, adding it if it is new. The caller has checked for room."""
    if level < PAIR and high == (low if level < LINEAR else ZERO):
        return low
    code = hash_triple(level, low, high)
    mask = unsigned(len(slots) - 1)
    slot, tag = code & mask, code & ~mask
    while slots[slot]:
        index = unsigned((slots[slot] ^ tag) - 1)
        if index < mask:
            node = nodes[index]
            if node.level == level and node.low == low and node.high == high:
                return int(index)
        slot = (slot + 1) & mask
    index = unsigned(fill[USED])
    fill[USED] = index + 1
    slots[slot] = tag | (index + 1)
    node = nodes[index]
    node.level, node.low, node.high = level, low, high
    if level < LEAF:
        node.kinds = nodes[unsigned(low)].kinds | nodes[unsigned(high)].kinds
    elif level < PAIR:
        node.kinds = NOT_BOOLEAN | SYMBOLIC
    else:
        node.kinds = NOT_BOOLEAN if index > ONE else 0
    return int(index)


@kernel
def make_one(nodes: Records, slots: Ints, fill: Ints, level: int, low: int, high: int) -> int:
    """`make`, for Python."""
    return make(nodes, slots, fill, level, low, high)


@kernel
def build(nodes: Records, slots: Ints, fill: Ints, rows: Records, made: Ints, start: int) -> int:
    """Replace each `WANTED` in `made` by its row's node. Returns the row at which room ran out."""
    for first in range(start, len(made), 2 * PREFETCH_DISTANCE):
        for making in range(2):  # Each batch is prefetched first.
            for index in range(first, min(first + 2 * PREFETCH_DISTANCE, len(made))):
                if made[index] != WANTED:
                    continue
                row = rows[index]
                low, high = row.low, row.high
                if row.level < FRACTION:
                    low, high = made[low], made[high]
                if not making:
                    prefetch_slot(slots, as_int64(row.level), as_int64(low), as_int64(high))
                elif fill[USED] < fill[ROOM]:
                    made[index] = make(nodes, slots, fill, as_int64(row.level), as_int64(low), as_int64(high))
                else:
                    return index
    return len(made)


@kernel
def mark_children(nodes: Records, made: Ints) -> None:
    """Spread `WANTED` from parents to children."""
    for index in range(len(made) - 1, ONE, -1):
        node = nodes[index]
        if made[index] == WANTED and node.level < FRACTION:
            made[node.low] = made[node.high] = WANTED


@kernel
def walk(nodes: Records, root: int, floor: int, rows: Records, stack: Ints) -> int:
    """Copy what `root` reaches into `rows`, children first, without going beneath the level `floor`.

    Returns the number of rows, or 0 if they do not fit. Meanwhile the spare bits of `kinds` hold a row.
    """
    count, depth = 0, 1
    stack[0] = root
    while depth and count + depth < len(rows):
        node = nodes[stack[depth - 1]]
        low, high = node.low, node.high
        if node.level < floor:
            low, high = (nodes[low].kinds >> KIND_BITS) - 1, (nodes[high].kinds >> KIND_BITS) - 1
            if low < 0 or high < 0:
                stack[depth] = node.low if low < 0 else node.high
                depth += 1
                continue
        depth -= 1
        row = rows[count]
        row.level, row.node, row.low, row.high = node.level, stack[depth], low, high
        count += 1
        node.kinds |= count << KIND_BITS
    for index in range(count):
        nodes[rows[index].node].kinds &= NOT_BOOLEAN | SYMBOLIC
    return 0 if depth else count
