"""Nodes in bulk, under the ids that a file gives them, and joining them into a checked network."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Bytes, Floats, Longs, offsets, owners, spans
from spn.base.errors import InputError, NodeError
from spn.base.precision import LOG_STEP
from spn.base.text import FileError, line_at
from spn.model.builder import assemble, implied_cell_limit, narrow
from spn.model.circuit import PRODUCT, SUM, Circuit
from spn.model.leaves import TABLE
from spn.model.network import Network, Parameters
from spn.model.variables import MAX_STATES, Variable

MAX_LOG_WEIGHT = 20_000  # A log weight below minus this stands for a weight of 0.
_ROUNDING, _SINGLE_ROUNDING = 1e-3, 1e-6  # How far from 1 short decimals, and single precision, leave a total.


class RepeatError(FileError):
    """An id is defined twice, in different ways."""


class NodeBlock(NamedTuple):
    """Nodes that name their children by id. A node that has no id in its file takes a negative one."""

    id: Longs
    line: Longs
    kind: Bytes
    variable: Longs
    degree: Longs
    child: Longs
    weight: Floats  # One an edge.
    length: Longs
    table: Floats


def _block(ids: Longs, lines: Longs, kind: int) -> NodeBlock:
    none, zero = np.empty(0), np.broadcast_to(np.int64(0), len(ids))
    kinds, variables = np.full(len(ids), kind, dtype=np.uint8), np.broadcast_to(np.int64(-1), len(ids))
    return NodeBlock(ids, lines, kinds, variables, zero, none.astype(np.int64), none, zero, none)


def sums(ids: Longs, lines: Longs, degree: Longs, child: Longs, weight: Floats) -> NodeBlock:
    return _block(ids, lines, SUM)._replace(degree=degree, child=child, weight=weight)


def products(ids: Longs, lines: Longs, degree: Longs, child: Longs) -> NodeBlock:
    ones = np.broadcast_to(1.0, len(child))
    return _block(ids, lines, PRODUCT)._replace(degree=degree, child=child, weight=ones)


def tables(ids: Longs, lines: Longs, variable: Longs, length: Longs, table: Floats) -> NodeBlock:
    return _block(ids, lines, TABLE)._replace(variable=variable, length=length, table=table)


def indicators(ids: Longs, lines: Longs, variable: Longs, state: Longs) -> NodeBlock:
    for at in np.flatnonzero(state >= MAX_STATES)[:1]:
        raise FileError(int(lines[at]), f"the state {state[at]} is past the limit of {MAX_STATES:,} states")
    ends, limit = np.cumsum(state + 1), implied_cell_limit(len(ids))
    for at in np.flatnonzero(ends > limit)[:1]:
        raise FileError(int(lines[at]), f"the leaves' tables pass the limit of {limit:,} numbers")
    table = np.zeros(ends.max(initial=0))
    table[ends - 1] = 1.0
    return tables(ids, lines, variable, state + 1, table)


def log_sums(ids: Longs, lines: Longs, degree: Longs, child: Longs, logs: Floats, spare: int = -1) -> NodeBlock:
    """Return sums with these log weights. One that a double cannot hold is spread over a chain of sums,
    whose ids count down from `spare`.
    """
    for at in np.flatnonzero(~(logs <= MAX_LOG_WEIGHT))[:1]:
        cause = f"the log weight {logs[at]} is not a number up to {MAX_LOG_WEIGHT:,}"
        raise FileError(int(np.repeat(lines, degree)[at]), cause)
    logs = np.where(logs < -MAX_LOG_WEIGHT, -math.inf, logs)
    child, links = child.copy(), []
    while len(far := np.flatnonzero((np.abs(logs) > LOG_STEP) & np.isfinite(logs))):
        step, new = np.copysign(LOG_STEP, logs[far]), spare - np.arange(len(far))
        links.append(sums(new, np.repeat(lines, degree)[far], np.ones_like(far), child[far], np.exp(step)))
        child[far], logs[far], spare = new, logs[far] - step, spare - len(far)
    return join_blocks([sums(ids, lines, degree, child, np.exp(logs)), *links])


def join_blocks(blocks: Sequence[NodeBlock]) -> NodeBlock:
    return NodeBlock(*map(np.concatenate, zip(*blocks, strict=True)))


def unless_cut(nodes: NodeBlock, text: str, last: Bools | None = None) -> NodeBlock:
    """Return the nodes, unless their file stops in mid-line at the only node whose shares do not add up to 1.

    `last` marks the nodes that the last line speaks of, if that is not the line that defines them.
    """
    if not text[text.rfind("\n") + 1 :].strip():
        return nodes
    line = line_at(text, len(text))
    last = nodes.line == line if last is None else last
    owner = np.concatenate((owners(offsets(nodes.degree)), owners(offsets(nodes.length))))
    numbers = np.concatenate((nodes.weight, nodes.table))
    errors = np.abs(np.bincount(owner, numbers, len(last)) - 1)
    has_shares = np.bincount(owner, (numbers > 0) & (numbers < 1), len(last)) > 0
    others, is_suspect = errors[has_shares & ~last], last & (nodes.kind != PRODUCT)
    if not len(others) or not others.max() < _ROUNDING or (numbers[last[owner]] > 1).any():
        return nodes
    if (errors[is_suspect] > max(10 * others.max(), _SINGLE_ROUNDING)).any():
        cause = "the file seems cut short: it stops within this line, and only this node's numbers do not add up to 1"
        raise FileError(line, f"{cause}. If the file is whole, end it with a line break")
    return nodes


def network_of_blocks(
    nodes: NodeBlock, variables: Sequence[Variable] | None = None, root: int | None = None
) -> Network:
    """Return the network below the id `root`, by default the only parentless node. Equal repeats merge.

    Raises:
        FileError: something is wrong with a node, whose line it gives.
    """
    if not len(nodes.id):
        raise InputError("the file has no nodes")
    original, child = positions(nodes.id, nodes.child)
    for at in np.flatnonzero(child < 0)[:1]:
        line = np.repeat(nodes.line, nodes.degree)[at]
        raise FileError(int(line), f"the child {nodes.child[at]} is not defined")
    repeated = original != np.arange(len(original))
    if repeated.any():
        _check_repeats(nodes, np.flatnonzero(repeated), original[repeated])
        return network_of_blocks(_select(nodes, ~repeated), variables, root)
    circuit = Circuit(nodes.kind, narrow(nodes.variable), offsets(nodes.degree), narrow(child))
    parameters = Parameters(nodes.weight, offsets(nodes.length), nodes.table)
    top, lines = None if root is None else int(np.argmax(nodes.id == root)), nodes.line
    del nodes, original, child  # A third of the peak memory.
    try:
        return assemble(circuit, parameters, variables, top)
    except NodeError as error:
        raise FileError(int(lines[error.node]), error.cause) from None


def positions(ids: Longs, wanted: Longs) -> tuple[Longs, Longs]:
    """Return where each of `ids`, and each of `wanted`, first stands in `ids`; -1 if nowhere."""
    keys = np.concatenate((ids, wanted))
    keys -= keys.min(initial=0)
    if keys.max(initial=0) > 4 * len(keys):  # Too sparse for a direct table.
        keys = np.unique(keys, return_inverse=True)[1]
    first = np.full(keys.max(initial=0) + 1, len(ids))
    np.minimum.at(first, keys[: len(ids)], np.arange(len(ids)))
    first[first == len(ids)] = -1
    return first[keys[: len(ids)]], first[keys[len(ids) :]]


def _check_repeats(nodes: NodeBlock, repeats: Longs, originals: Longs) -> None:
    def refuse(differs: Bools, owner: Longs) -> None:
        for at in owner[differs][:1]:
            first, second = sorted(nodes.line[[repeats[at], originals[at]]].tolist())
            raise RepeatError(second, f"node {nodes.id[repeats[at]]} is defined differently on line {first}")

    each = np.arange(len(repeats))
    for field in (nodes.kind, nodes.variable, nodes.degree, nodes.length):
        refuse(field[repeats] != field[originals], each)
    for counts, entries in ((nodes.degree, nodes.child), (nodes.degree, nodes.weight), (nodes.length, nodes.table)):
        start, count = offsets(counts), counts[repeats]
        these, those = entries[spans(start[repeats], count)], entries[spans(start[originals], count)]
        refuse((these != those) & ~(np.isnan(these) & np.isnan(those)), np.repeat(each, count))


def _select(nodes: NodeBlock, kept: Bools) -> NodeBlock:
    edges, cells = np.repeat(kept, nodes.degree), np.repeat(kept, nodes.length)
    masks = (kept, kept, kept, kept, kept, edges, edges, kept, cells)
    return NodeBlock._make(np.asarray(field)[mask] for field, mask in zip(nodes, masks, strict=True))
