"""Upper bounds on a conditioned graph: one overall, and one for each state of each variable.

A sum of small enough scope keeps a block: for each state in its scope, its bound under that state, as a share
of its bound overall. Every variable must take some state, so the sum is also bounded by the least, over its
variables, of the largest entry. Nodes without a block take the plain sum or product of their children's
bounds, and a downward pass carries what the blocks and leaves lose under each state up to the root.
With no blocks at all, that is a linear pass.
"""

from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import allocating, inlined, inner
from padd.plumbing.records import Records, record_type
from padd.plumbing.references import by_reference
from spn.base.arrays import Bools, Floats, Ints, Longs
from spn.map.graph.passes import best_edge, combine_children
from spn.map.graph.structure import MAX, Graph, as_int, span
from spn.map.graph.wide import ZERO, Wides, larger, ratio, scaled, smaller, times
from spn.map.tuning import MAX_WORK_PER_CELL, NEGLIGIBLE_PART
from spn.model.circuit import LEAF, PRODUCT

FLOOR = 1e-100  # Shares are rounded up to this, so that underflow cannot lower a bound.
ROUNDING = 1e-11  # What a share found as 1 minus a loss may be off by.

_LAYOUT = record_type(
    low="i4",  # The scope's first position.
    high="i4",  # Past its last; `low + width` if the positions are consecutive.
    width="i4",
    parents="i4",
    block="i8",  # Where the block starts, or -1.
    tight="f8",  # The node's bound, in the units of its block.
)


@by_reference
class Shares(NamedTuple):
    """States are numbered by position, in the order of a tree's leaves, where scopes tend to be consecutive."""

    position: Longs  # By variable, that of its first state.
    is_last: Bools  # By position: it is its variable's last state.
    share: Floats  # By position, the result: the bound under that state, over the bound overall.
    score: Floats  # For branching: as `share` without the top blocks' own tightening, which hides where parts disagree.
    total: Floats  # By position, scratch that is zero between uses.


class Blocks(NamedTuple):
    layout: Records
    cells: Floats
    positions: Ints  # Beside `cells`, for scopes that are not consecutive.


def shares_for(variables: int, slots: int) -> Shares:
    position, is_last = np.empty(variables, np.int64), np.empty(slots, np.bool_)
    return Shares(position, is_last, share=np.empty(slots), score=np.empty(slots), total=np.zeros(slots))


@allocating
def no_blocks() -> Blocks:
    return Blocks(np.empty(0, _LAYOUT), np.empty(0, np.float64), np.empty(0, np.int32))


@inner
def number_states(scope: Longs, slot_start: Longs, shares: Shares) -> int:
    end = 0
    for variable in scope:
        shares.position[variable] = end
        for slot in range(slot_start[variable], slot_start[variable + 1]):
            shares.is_last[end] = slot == slot_start[variable + 1] - 1
            shares.share[end] = shares.score[end] = 1.0
            end += 1
    return end


@allocating
def lay_out(graph: Graph, shares: Shares, old: Blocks, max_cells: int) -> tuple[Blocks, int]:
    """Place the blocks, reusing the memory of `old` if it is large enough. Also return the work that they take."""
    layout = np.empty(len(graph.nodes), _LAYOUT)
    cells, work = _place_blocks(graph, shares, layout, max_cells)
    if cells <= len(old.cells):
        return Blocks(layout, old.cells, old.positions), work
    return Blocks(layout, np.empty(cells, np.float64), np.empty(cells, np.int32)), work


@inner
def _place_blocks(graph: Graph, shares: Shares, layout: Records, max_cells: int) -> tuple[int, int]:
    for n in range(len(graph.nodes)):
        node, own = graph.nodes[n], layout[n]
        own.parents = 0
        if node.kind >= LEAF:
            own.low, own.width = shares.position[node.variable], node.end - node.first
            own.high = own.low + own.width
            continue
        low, high, width = len(shares.share), 0, 0
        for edge in span(node):
            below = layout[graph.child[edge]]
            low, high = min(low, below.low), max(high, below.high)
            width = width + below.width if node.kind == PRODUCT else below.width
            below.parents += 1
        own.low, own.high, own.width = low, high, width
    widest = len(shares.share)
    while True:
        cells = work = 0
        for n in range(len(graph.nodes)):
            node, own = graph.nodes[n], layout[n]
            # A product with one parent is read through, since its shares are just its children's.
            has_block = own.width <= widest and (node.kind < PRODUCT or (node.kind == PRODUCT and own.parents > 1))
            own.block = cells if has_block else -1
            if has_block:
                cells += own.width
                work += own.width * (2 + (node.end - node.first if node.kind < PRODUCT else 0))
        if cells <= max_cells and work <= MAX_WORK_PER_CELL * max_cells:
            return cells, work
        widest //= 2


@inner
def fill_blocks(graph: Graph, shares: Shares, blocks: Blocks, upper: Wides) -> None:
    """Fill the blocks, and replace the `upper` of a plain upward pass with the tighter bounds that they give."""
    for n in range(len(graph.nodes)):
        node, own = graph.nodes[n], blocks.layout[n]
        if node.kind >= LEAF:
            continue
        value = combine_children(graph, n, node.kind == MAX, upper)
        if own.block < 0:
            upper[n] = smaller(graph.cap[n], value) if len(graph.cap) else value
            continue
        listed = own.block if own.high - own.low > own.width else -1
        for edge in span(node):
            below = graph.child[edge]
            weight = 1.0 if node.kind == PRODUCT else ratio(times(graph.weight[edge], upper[below]), value)
            part = graph.nodes[below]
            is_read_through = part.kind == PRODUCT and blocks.layout[below].block < 0
            for step in range(part.first, part.end) if is_read_through else range(edge, edge + 1):
                _accumulate(graph, as_int(graph.child[step]), weight, node.kind == MAX, shares, blocks, upper)
                if listed >= 0 and (edge == node.first or node.kind == PRODUCT):
                    listed = _list_positions(blocks, graph.child[step], listed)
        own.tight = _close_block(shares, blocks, n)
        if len(graph.cap):
            own.tight = max(min(own.tight, ratio(graph.cap[n], value)), FLOOR)
        upper[n] = scaled(value, own.tight)


@inlined
def _accumulate(
    graph: Graph, n: int, weight: float, is_max: bool, shares: Shares, blocks: Blocks, upper: Wides
) -> None:
    """Bring a leaf's or a block's shares, times `weight`, into the running total."""
    node, own = graph.nodes[n], blocks.layout[n]
    total = shares.total[own.low :]
    if node.kind >= LEAF:
        for i in range(own.width):
            term = weight * ratio(graph.table[node.first + i], upper[n])
            total[i] = max(total[i], term) if is_max else total[i] + term
        return
    cells, tight, weight = blocks.cells[own.block :], own.tight, weight / own.tight
    if own.high - own.low > own.width:
        for i in range(own.width):
            at, term = np.uint32(blocks.positions[own.block + i]), weight * min(cells[i], tight)
            shares.total[at] = max(shares.total[at], term) if is_max else shares.total[at] + term
    elif is_max:
        for i in range(own.width):
            total[i] = max(total[i], weight * min(cells[i], tight))
    else:
        for i in range(own.width):
            total[i] += weight * min(cells[i], tight)


@inlined
def _position(blocks: Blocks, n: int, i: int) -> int:
    own = blocks.layout[n]
    return int(blocks.positions[own.block + i] if own.high - own.low > own.width else own.low + i)


@inlined
def _list_positions(blocks: Blocks, n: int, end: int) -> int:
    for i in range(blocks.layout[n].width):
        blocks.positions[end + i] = _position(blocks, n, i)
    return int(end + blocks.layout[n].width)


@inlined
def _close_block(shares: Shares, blocks: Blocks, n: int) -> float:
    """Move the running total into a block. Return the least, over its variables, of the largest entry."""
    cells = blocks.cells[blocks.layout[n].block :]
    tight, largest = 1.0, 0.0
    for i in range(blocks.layout[n].width):
        at = np.uint32(_position(blocks, n, i))
        cells[i], shares.total[at] = max(shares.total[at], FLOOR), 0.0
        largest = max(largest, cells[i])
        if shares.is_last[at]:
            tight, largest = min(tight, largest), 0.0
    return tight


@inner
def bound_states(graph: Graph, shares: Shares, blocks: Blocks, upper: Wides, flow: Floats, positions: int) -> None:
    """Lower the root's shares by what each leaf and top block loses under a state, times its part in the root."""
    for n in range(len(graph.nodes)):
        flow[n] = n == len(graph.nodes) - 1
    for n in range(len(graph.nodes) - 1, -1, -1):
        node, part = graph.nodes[n], flow[n]
        if part < NEGLIGIBLE_PART:
            continue
        if node.kind >= LEAF:
            for at in span(node):
                loss = part * (1.0 - ratio(graph.table[at], upper[n]))
                position = shares.position[node.variable] + at - node.first
                shares.share[position] -= loss * (1.0 - ROUNDING)
                shares.score[position] -= loss
        elif len(blocks.layout) and blocks.layout[n].block >= 0:
            own = blocks.layout[n]
            for i in range(own.width):
                cell, position = blocks.cells[own.block + i], _position(blocks, n, i)
                shares.share[position] -= part * max(1.0 - cell / own.tight, 0.0) * (1.0 - ROUNDING)
                shares.score[position] -= part * (1.0 - cell)
        elif node.kind == PRODUCT:
            for edge in span(node):
                flow[graph.child[edge]] += part
        elif len(graph.cap) and graph.cap[n] == upper[n]:
            continue  # Its cap says nothing about states.
        elif node.kind == MAX:
            # Only the best child's losses count, and only down to the runner-up: the chord bounds that.
            best, runner_up = best_edge(graph, n, upper), ZERO
            for edge in span(node):
                if edge != best:
                    runner_up = larger(runner_up, times(graph.weight[edge], upper[graph.child[edge]]))
            flow[graph.child[best]] += part * (1.0 - ratio(runner_up, upper[n]))
        else:
            for edge in span(node):
                below = graph.child[edge]
                flow[below] += part * ratio(times(graph.weight[edge], upper[below]), upper[n])
    for position in range(positions):
        shares.share[position] = max(shares.share[position], ROUNDING)
