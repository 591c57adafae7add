"""Tracing an elimination through dense tables, after its numbers are known.

Each cell of a message is its number times a node. Only cells that a positive assignment reaches get a node, and
equal nodes are made once.
"""

import math
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import inner, kernel
from padd.plumbing.records import Record, new_record, record_type
from spn.base.arrays import Bools, Bytes, Floats, Ints, Longs
from spn.base.precision import LOG_STEP
from spn.compilers.elimination.messages import Messages
from spn.compilers.elimination.trace import GIVEN, INDICATOR, NO_NODE, Trace, too_large
from spn.compilers.elimination.walk import Walk, new_walk, next_block, start_walk
from spn.model.circuit import PRODUCT, SUM, Circuit

_CELLS_PER_CALL = 5_000_000  # Ctrl-C arrives between calls.
_COUNTS = record_type(nodes="i8", entries="i8")


class _Output(NamedTuple):
    counts: Record
    kind: Bytes
    variable: Ints
    state: Longs
    start: Longs
    child: Ints
    weight: Floats
    known: Ints  # A hash set of the nodes of one step, which can equal no others.


class _Job(NamedTuple):
    is_kept: Bools  # By variable.
    is_traced: Bools  # By table: whether its cells have nodes.
    shares: Floats  # By cell, from `send_down`.
    least_share: float
    nodes: Ints  # By cell.
    indicators: Ints  # By state of the variable that goes.
    terms: Ints  # The nodes of one sum,
    weights: Floats  # and their weights.


def trace_tables(
    messages: Messages, shares: Floats, is_kept: Bools, limit: int, least_share: float = 0.0, given: Longs | None = None
) -> Trace:
    """Return the trace, without the terms whose share by `send_down` is under `least_share`.

    With `given`, each cell of a factor is also multiplied by the given node of that number.

    Raises:
        LimitError: it has more than `limit` edges.
    """
    buckets = messages.buckets
    tables, widest = buckets.tables, int(buckets.sizes.max())
    nodes, is_traced = np.empty(len(shares), np.int32), np.zeros(len(tables), np.bool_)
    first = 0 if given is None else int(given.max(initial=-1)) + 1
    if given is not None:
        nodes[: len(given)], is_traced[: buckets.factors] = given, True
    indicators, terms = np.empty((2, widest), np.int32)
    job = _Job(is_kept, is_traced, shares, least_share, nodes, indicators, terms, np.empty(widest))
    # The operating system provides only the pages that come to be used.
    edges = int(min(limit, 64 * buckets.work + 2 * len(tables) * widest)) + 1000
    room = first + edges + int(buckets.sizes.sum()) + 1
    kind, variable, (state, start) = np.empty(room, np.uint8), np.empty(room, np.int32), np.empty((2, room), np.int64)
    known = np.empty(_places(min(edges, (widest + 1) * int(tables["cells"].max(initial=1)))), np.int32)
    child, weight = np.empty(edges, np.int32), np.empty(edges)
    out = _Output(new_record(_COUNTS, nodes=first), kind, variable, state, start, child, weight, known)
    out.kind[:first], out.variable[:first], out.start[: first + 1] = GIVEN, -1, 0
    done = buckets.factors
    while 0 <= done < len(tables):
        done = _trace_steps(messages, job, out, done)
    count = int(out.counts.nodes)
    if done < 0 or out.start[count] > limit:
        raise too_large(limit)
    edges = int(out.start[count])
    circuit = Circuit(out.kind[:count], out.variable[:count], out.start[: count + 1], out.child[:edges])
    roots = nodes[tables["start"][is_traced & (tables["parent"] < 0)]].astype(np.int64)
    return Trace(circuit, out.state[:count], out.weight[:edges], roots, messages.log_total)


def _places(entries: int) -> int:
    return 2 << int(entries).bit_length()


@kernel
def _trace_steps(messages: Messages, job: _Job, out: _Output, first: int) -> int:
    """Go on from the message `first` for a while, and return the next. Return -1 if there is no room."""
    buckets, walk, work = messages.buckets, new_walk(messages.buckets), 0
    for number in range(first, len(buckets.tables)):
        if work > _CELLS_PER_CALL:
            return number
        message, source = buckets.tables[number], buckets.tables[number].input
        job.is_traced[number] = job.is_kept[message.variable]
        while source >= 0:
            job.is_traced[number] |= job.is_traced[source]
            source = buckets.tables[source].next
        if not job.is_traced[number]:
            continue
        block, states, reached, places = start_walk(buckets, number, walk), buckets.sizes[message.variable], 0, 2
        for cell in range(message.start, message.start + message.cells):
            reached += job.shares[cell] > job.least_share
        while places < min(2 * reached * (states + 1), len(out.known)):
            places *= 2
        known = out.known[:places]
        for place in range(places):
            known[place] = NO_NODE
        for state in range(states):
            job.indicators[state] = NO_NODE
        for cell in range(message.cells):
            job.nodes[message.start + cell] = NO_NODE
            is_reached = job.shares[message.start + cell] > job.least_share
            if is_reached and not _trace_cell(messages, number, cell, walk, job, out, known):
                return -1
            if cell % block == block - 1:
                next_block(walk)
        work += message.cells * states
    return len(buckets.tables)


@inner
def _trace_cell(messages: Messages, number: int, cell: int, walk: Walk, job: _Job, out: _Output, known: Ints) -> bool:
    buckets = messages.buckets
    message, shape, values, in_logs = buckets.tables[number], walk.shapes[0], messages.values, messages.in_logs
    within, own, shift, terms = cell % shape.block, values[message.start + cell], messages.log_shifts[number], 0
    states, is_kept = buckets.sizes[message.variable], job.is_kept[message.variable]
    whole = own + shift if in_logs else own * math.exp(shift) if shift else own
    for state in range(states):
        first = end = out.start[out.counts.nodes]
        if end + shape.inputs + states + 2 > len(out.child):
            return False
        weight = 0.0 if in_logs else 1.0
        for at in range(shape.inputs):
            source = walk.inputs[at]
            place = source.place + state * source.stride + walk.offsets[at, within]
            weight = weight + values[place] if in_logs else weight * values[place]
            if job.is_traced[source.table]:
                out.child[end], out.weight[end] = job.nodes[place], 1.0
                end += 1
        if weight == (-math.inf if in_logs else 0.0):
            continue
        steps = int((whole - weight) / LOG_STEP) if in_logs else 0
        weight = math.exp(weight - whole + steps * LOG_STEP) if in_logs else weight / whole
        is_minor = job.least_share > 0 and (steps > 0 or weight * job.shares[message.start + cell] <= job.least_share)
        for edge in range(first, end):
            is_minor |= out.child[edge] == NO_NODE  # By rounding, a share just at the limit went both ways.
        if is_minor:
            continue
        if is_kept:
            if job.indicators[state] == NO_NODE:
                job.indicators[state] = _add_node(out, INDICATOR, first)
                out.variable[job.indicators[state]], out.state[job.indicators[state]] = message.variable, state
            out.child[end], out.weight[end] = job.indicators[state], 1.0
            end += 1
        node = out.child[first] if end == first + 1 else _find_node(out, known, PRODUCT, end)
        for _ in range(steps):
            end = out.start[out.counts.nodes]
            if end + states + 2 > len(out.child):
                return False
            out.child[end], out.weight[end] = node, math.exp(-LOG_STEP)
            node = _add_node(out, SUM, end + 1)
        place = terms if is_kept else 0
        while place < terms and job.terms[place] != node:
            place += 1
        job.terms[place], job.weights[place] = node, weight + (job.weights[place] if place < terms else 0.0)
        terms += place == terms
    first = out.start[out.counts.nodes]
    for at in range(terms):
        out.child[first + at], out.weight[first + at] = job.terms[at], job.weights[at]
    if terms:  # The weights are shares of the cell's own number, so a lone one is 1.
        job.nodes[message.start + cell] = job.terms[0]
    if terms > 1:
        job.nodes[message.start + cell] = _find_node(out, known, SUM, first + terms)
    return True


@inner
def _add_node(out: _Output, kind: int, end: int) -> int:
    """Add a node whose edges are written up to `end`."""
    node = out.counts.nodes
    out.kind[node], out.variable[node], out.start[node + 1] = kind, -1, end
    out.counts.nodes += 1
    return int(node)


@inner
def _find_node(out: _Output, known: Ints, kind: int, end: int) -> int:
    """As `_add_node`, unless there is an equal one."""
    first, mixed = out.start[out.counts.nodes], kind
    for edge in range(first, end):
        mixed = ((mixed ^ out.child[edge] ^ int(out.weight[edge] * 2.0**30)) & 0x7FFFFFFF) * 0x61C88647 >> 16
    place = mixed & (len(known) - 1)
    while known[place] != NO_NODE:
        node = known[place]
        shift = out.start[node] - first
        is_equal, edge = out.kind[node] == kind and out.start[node + 1] == end + shift, first
        while is_equal and edge < end:
            is_equal = out.child[edge] == out.child[edge + shift] and out.weight[edge] == out.weight[edge + shift]
            edge += 1
        if is_equal:
            return int(node)
        place = (place + 1) & (len(known) - 1)
    known[place] = _add_node(out, kind, end)
    return int(known[place])
