"""Rudell's sifting, on a private copy of some diagrams that changes in place.

A node keeps its index and its meaning while variables trade places, so no parent needs updating.
"""

from padd.core.nodes import Ints, Records, as_int64, hash_triple, record
from padd.core.tuning import SIFTING_GROWTH
from padd.plumbing.jit import inner, kernel

# The nodes of a variable form a list through `next`, and so do the free nodes.
LINKED = record([(field, "i4") for field in ("variable", "low", "high", "parents", "next")])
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
def _swap(nodes: Records, heads: Ints, slots: Ints, state: Ints, upper: int, lower: int) -> None:
    """Move the variable `upper` beneath `lower`, which is now just beneath it."""
    width, index = 0, heads[upper]
    while index != END:
        width, index = width + 1, nodes[index].next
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


@kernel
def sift(nodes: Records, heads: Ints, slots: Ints, state: Ints, order: Ints, place: int, patience: int) -> None:
    """Move the variable at `place` down, then up, and then to where the size was least.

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
            _swap(nodes, heads, slots, state, as_int64(order[top]), as_int64(order[top + 1]))
            order[top], order[top + 1] = order[top + 1], order[top]
            place += step
            if state[SIZE] < least:
                best, least = place, state[SIZE]
