"""Rudell's sifting, on a private copy of some diagrams that changes in place.

A node keeps its index and its meaning while variables trade places, so no parent needs updating.
Here each bit is a variable, and the bits of a categorical variable form a block that moves as one.
"""

from typing import NamedTuple

import numpy as np

from padd.core import tuning
from padd.core.nodes import FRACTION, LEAF, NODE, as_int64, hash_triple
from padd.core.tuning import SIFTING_GROWTH
from padd.plumbing.jit import inner, kernel
from padd.plumbing.records import Ints, Records, record_type

# The nodes of a variable form a list through `next`, and so do the free nodes.
LINKED = record_type(variable="i4", low="i4", high="i4", parents="i4", next="i4")
END = -1
FREE, SIZE = 0, 1  # The cells of `state`.


@inner
def _adopt(nodes: Records, heads: Ints, variable: int, index: int) -> None:
    nodes[index].variable, nodes[index].next = variable, heads[variable]
    heads[variable] = index


@inner
def _slot(nodes: Records, slots: Ints, mask: int, low: int, high: int) -> int:
    slot = hash_triple(0, low, high) & mask
    while slots[slot] != END and (nodes[slots[slot]].low != low or nodes[slots[slot]].high != high):
        slot = (slot + 1) & mask
    return slot


@inner
def _child(nodes: Records, index: int, variable: int, side: int) -> int:
    node = nodes[index]
    if node.variable == variable:
        return int(as_int64(node.high)) if side else int(as_int64(node.low))
    return index


@inner
def _swap(nodes: Records, heads: Ints, slots: Ints, state: Ints, upper: int, lower: int) -> bool:
    """Move the variable `upper` beneath `lower`, which is now just beneath it. Tell whether there was room."""
    width, index = 0, heads[upper]
    while index != END:
        width, index = width + 1, nodes[index].next
    if state[SIZE] + 2 * width >= len(nodes):
        return False
    mask = 1
    while mask < 3 * width:
        mask = 2 * mask + 1
    for slot in range(mask + 1):
        slots[slot] = END

    index, moving = as_int64(heads[upper]), END
    heads[upper] = END
    while index != END:
        node = nodes[index]
        following = as_int64(node.next)
        if nodes[node.low].variable == lower or nodes[node.high].variable == lower:
            node.next, moving = moving, index
        else:
            slots[_slot(nodes, slots, mask, as_int64(node.low), as_int64(node.high))] = index
            _adopt(nodes, heads, upper, index)
        index = following

    while moving != END:
        node = nodes[moving]
        old_low, old_high, following = as_int64(node.low), as_int64(node.high), as_int64(node.next)
        nodes[old_low].parents -= 1
        nodes[old_high].parents -= 1
        for side in range(2):
            low, high = _child(nodes, old_low, lower, side), _child(nodes, old_high, lower, side)
            child = low
            if low != high:
                slot = _slot(nodes, slots, mask, low, high)
                if slots[slot] == END:
                    fresh = nodes[state[FREE]]
                    slots[slot], state[FREE] = state[FREE], fresh.next
                    fresh.low, fresh.high, fresh.parents = low, high, 0
                    nodes[low].parents += 1
                    nodes[high].parents += 1
                    _adopt(nodes, heads, upper, as_int64(slots[slot]))
                    state[SIZE] += 1
                child = as_int64(slots[slot])
            nodes[child].parents += 1
            node.low, node.high = node.high, child
        _adopt(nodes, heads, lower, moving)
        moving = following

    index = as_int64(heads[lower])
    heads[lower] = END
    while index != END:  # Only these can have lost their last parent.
        node = nodes[index]
        following = as_int64(node.next)
        if node.parents:
            _adopt(nodes, heads, lower, index)
        else:
            nodes[node.low].parents -= 1
            nodes[node.high].parents -= 1
            node.next, state[FREE] = state[FREE], index
            state[SIZE] -= 1
        index = following
    return True


@kernel
def _sift(
    nodes: Records, heads: Ints, slots: Ints, state: Ints, order: Ints, first_bit: Ints, place: int, patience: int
) -> bool:
    """Move the block at `place` down, then up, and then to where the size was least. Tell whether there was room.

    It turns back when it is `patience` places beyond the best one.
    """
    start, best, least = place, place, state[SIZE]
    for leg in range(3):
        while True:
            step = 1 if leg == 0 or (leg == 2 and place < best) else -1
            if leg == 2:
                if place == best:
                    break
            elif not 0 <= place + step < len(order) or (
                (place - start) * step >= 0
                and (state[SIZE] > SIFTING_GROWTH * least or (place - best) * step >= patience)
            ):
                break
            top = min(place, place + step)
            upper, lower = order[top], order[top + 1]
            for sinking in range(first_bit[upper + 1] - 1, first_bit[upper] - 1, -1):
                for rising in range(first_bit[lower], first_bit[lower + 1]):
                    if not _swap(nodes, heads, slots, state, as_int64(sinking), as_int64(rising)):
                        return False
            order[top], order[top + 1] = lower, upper
            place += step
            if state[SIZE] < least:
                best, least = place, state[SIZE]
    return True


class Sifted(NamedTuple):
    order: list[str]  # Of all the variables. Those that no node tests keep their places.
    nodes: Records  # `variable` is an index into the levels that were sifted.


def sifted(rows: Records, roots: Records, levels: list[int], variables: list[str], rounds: int) -> Sifted:
    """Sift the variables at `levels`, which include all that `rows` test. `variables` has each level's name."""
    owners = [variables[level] for level in levels]
    first_bit = np.array(
        [bit for bit, name in enumerate(owners) if not bit or owners[bit - 1] != name] + [len(levels)], np.int32
    )
    room = tuning.SIFTING_ROOM * len(rows) + 8
    while (order := _sift_all(nodes := _linked(rows, roots, levels, room), len(rows), first_bit, rounds)) is None:
        room *= 2
    moved, tested = (owners[bit] for bit in first_bit[order].tolist()), set(owners)
    return Sifted([next(moved) if name in tested else name for name in dict.fromkeys(variables)], nodes)


def rows_of(nodes: Records, old: Records, levels: list[int]) -> tuple[Records, Records]:
    """Return sifted `nodes` as rows, children first, and the row of each. `levels` has each variable's new level."""
    ends = np.flatnonzero(old["level"] >= LEAF)
    decides = np.flatnonzero((nodes["parents"] > 0) & (nodes["variable"] < len(levels)))
    level = np.array(levels, np.int32)[nodes["variable"][decides]]
    decides, level = decides[order := np.argsort(-level, kind="stable")], level[order]
    place, rows = np.zeros(len(nodes), np.int64), np.empty(len(ends) + len(decides), NODE)
    place[np.concatenate([ends, decides])] = np.arange(len(rows))
    rows[: len(ends)], rows["level"][len(ends) :] = old[ends], level
    has_children = np.flatnonzero(rows["level"] < FRACTION)
    for side in "low", "high":
        rows[side][len(ends) :] = nodes[side][decides]
        rows[side][has_children] = place[rows[side][has_children]]
    return rows, place


def _linked(rows: Records, roots: Records, levels: list[int], room: int) -> Records:
    """Copy `rows`, and count their parents."""
    nodes, decides = np.zeros(room, LINKED), np.flatnonzero(rows["level"] < LEAF)
    nodes["variable"][: len(rows)] = np.searchsorted(levels, rows["level"])
    low, high = rows["low"][decides], rows["high"][decides]
    nodes["low"][decides], nodes["high"][decides] = low, high
    nodes["parents"] = np.bincount(np.concatenate([roots, low, high]), minlength=room)
    return nodes


def _sift_all(nodes: Records, count: int, first_bit: Ints, rounds: int) -> Ints | None:
    """Return the blocks in their new order, or `None` if room ran out."""
    variable, blocks = nodes["variable"][:count], len(first_bit) - 1
    members = np.argsort(variable, kind="stable")
    starts = np.searchsorted(variable[members], np.arange(first_bit[-1] + 1))
    nodes["next"] = np.arange(1, len(nodes) + 1)
    nodes["next"][members[:-1]] = np.where(np.diff(variable[members]), END, members[1:])
    heads = np.where(np.diff(starts), members[starts[:-1]], END).astype(np.int32)
    slots, state = np.empty(2 * len(nodes), np.int32), np.array([count, count], np.int32)
    order = np.arange(blocks, dtype=np.int32)
    swaps = min(tuning.SWAPS_PER_ROUND, tuning.SWAPS_PER_SPARE_NODE * (count - blocks))
    patience = max(tuning.LEAST_PATIENCE, swaps // (4 * blocks + 1))
    for _ in range(rounds):
        before = int(state[SIZE])
        for block in np.argsort(-np.diff(starts[first_bit]), kind="stable").tolist():  # The widest first.
            if not _sift(nodes, heads, slots, state, order, first_bit, int((order == block).argmax()), patience):
                return None
        if state[SIZE] > (1 - tuning.SIFTING_LEAST_GAIN) * before:
            break
    return order
