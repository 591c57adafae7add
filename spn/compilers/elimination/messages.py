"""Elimination on numbers: up the buckets for a total or a maximum, and back down for marginals or an assignment.

Messages hold plain numbers, which is several times faster than logarithms. Each knows its least and largest
positive entry, so it is certain whether a product could leave the range of a double. Only then are logs used.
"""

import math
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import inner, kernel
from padd.plumbing.records import Records, record_type
from spn.base.arrays import Bools, Floats, Longs, offsets
from spn.compilers.elimination.buckets import Buckets
from spn.compilers.elimination.walk import CONSTANT, CONTIGUOUS, Walk, multiply, new_walk, next_block, start_walk

_TINY = 1e-290  # Products within this of 1 keep all their digits, with room for a sum of them.
_DRIFT = 1e8  # A message is rescaled once its largest entry is this far from 1.
_CELLS_PER_CALL = 50_000_000  # Ctrl-C arrives between calls.
_RANGE = record_type(least="f8", most="f8")  # Of the positive entries of a table.


class Messages(NamedTuple):
    buckets: Buckets
    values: Floats  # Of all its tables.
    in_logs: bool
    log_shifts: Floats  # By table: the log of what a message was divided by. A constant message is left at 1.
    log_total: float  # Their sum, which is the result of the elimination.


class Posteriors(NamedTuple):
    by_cell: Floats  # Of each message.
    by_slot: Floats  # State `s` of variable `i` has the slot `offsets(sizes)[i] + s`.


def eliminate(buckets: Buckets, table: Floats, is_max: Bools) -> Messages:
    """Compute each message from the factors' `table`. `is_max` says which variables are maximised, not summed."""
    count = len(buckets.tables)
    messages = Messages(buckets, np.empty(int(buckets.cells)), False, np.zeros(count), 0.0)
    messages.values[: len(table)], ranges, done = table, np.empty(count, _RANGE), 0
    while done < count:
        done = _send_up(messages, is_max, ranges, done)
        if done < 0:
            with np.errstate(divide="ignore"):
                messages.values[: len(table)] = np.log(table)
            messages, done = messages._replace(in_logs=True), buckets.factors
    return Messages(*messages[:-1], float(np.add.reduce(messages.log_shifts)))


@kernel
def _send_up(messages: Messages, is_max: Bools, ranges: Records, first: int) -> int:
    """Go on from the table `first` for a while, and return the next. Return -1 if logs are needed."""
    buckets, values, in_logs, work = messages.buckets, messages.values, messages.in_logs, 0
    walk, tables = new_walk(buckets), buckets.tables
    for number in range(first, len(tables)):
        table, is_message = tables[number], number >= buckets.factors
        own = values[table.start : table.start + table.cells]
        if work > _CELLS_PER_CALL:
            return number
        if is_message:
            block, least, most = start_walk(buckets, number, walk), 1.0, 1.0
            for source in walk.inputs[: walk.shapes[0].inputs]:
                least, most = least * min(ranges[source.table].least, 1.0), most * max(ranges[source.table].most, 1.0)
            if not in_logs and least < _TINY * most:
                return -1
            # Of a variable's mini-buckets only the first may sum, or the bound would count terms twice over.
            is_extra = number > buckets.factors and tables[number - 1].variable == table.variable
            by_max, states = is_max[table.variable] or is_extra, buckets.sizes[table.variable]
            for cell in range(0, table.cells, block):
                _combine(walk, values, states, by_max, in_logs, own[cell : cell + block])
                next_block(walk)
            work += table.cells * states
        if in_logs:
            messages.log_shifts[number] = 0.0
            if table.cells == 1:
                messages.log_shifts[number], own[0] = own[0], 0.0
            continue
        least, most = _positive_range(own)
        if is_message and (table.cells == 1 or not 1 / _DRIFT < most < _DRIFT):
            messages.log_shifts[number] = math.log(most) if most else -math.inf
            scale = 1 / most if most else 1.0
            for cell in range(len(own)):
                own[cell] *= scale
            least, most = least * scale, 1.0
        ranges[number].least, ranges[number].most = least, most
    return len(tables)


@inner
def _positive_range(values: Floats) -> tuple[float, float]:
    """Return the least positive number and the largest. They are compared by their bits, which is vectorised."""
    bits, least, most = values.view(np.uint64), np.uint64(2**62), np.uint64(0)
    for cell in range(len(bits)):
        own = bits[cell] & np.uint64(2**63 - 1)  # A file may hold -0.
        least, most = min(least, own - np.uint64(1)), max(most, own)
    return float(np.uint64(least + np.uint64(1)).view(np.float64)), float(np.uint64(most).view(np.float64))


@inner
def _combine(walk: Walk, values: Floats, states: int, is_max: bool, in_logs: bool, out: Floats) -> None:
    term = walk.term
    for cell in range(len(out)):
        out[cell] = -math.inf if in_logs else 0.0
    for state in range(states):
        if not multiply(walk, values, state, in_logs):
            continue
        if is_max:
            for cell in range(len(out)):
                out[cell] = term[cell] if term[cell] > out[cell] else out[cell]
        elif in_logs:
            for cell in range(len(out)):
                low, high = min(out[cell], term[cell]), max(out[cell], term[cell])
                out[cell] = high + math.log1p(math.exp(low - high)) if low > high - 40 else high
        else:
            for cell in range(len(out)):
                out[cell] += term[cell]


def send_down(messages: Messages, by_max: bool) -> Posteriors:
    """Return the share of the total that goes through each cell of each message, and through each slot.

    After summing, these are probabilities. `by_max`, they are the best value there over the best of all, and are
    rounded up to a positive number wherever some positive assignment passes. The total must not be zero.
    """
    slot_start, done = offsets(messages.buckets.sizes), len(messages.buckets.tables)
    shares = Posteriors(np.zeros(len(messages.values)), np.zeros(slot_start[-1]))
    while done > messages.buckets.factors:
        done = _send_down(messages, slot_start, by_max, shares, done)
    return shares


@kernel
def _send_down(messages: Messages, slot_start: Longs, by_max: bool, shares: Posteriors, end: int) -> int:
    buckets, by_cell, by_slot = messages.buckets, shares.by_cell, shares.by_slot
    walk, values, in_logs, work = new_walk(buckets), messages.values, messages.in_logs, 0
    ratios = np.empty(len(walk.term))
    for number in range(end - 1, buckets.factors - 1, -1):
        if work > _CELLS_PER_CALL:
            return number + 1
        message, block = buckets.tables[number], start_walk(buckets, number, walk)
        shift, term = messages.log_shifts[number], walk.term[:block]
        scale = 1.0 if in_logs else math.exp(-shift)
        if message.parent < 0:
            by_cell[message.start] = 1.0
        for first in range(message.start, message.start + message.cells, block):
            above, own, is_reached = by_cell[first : first + block], values[first : first + block], False
            for cell in range(block):
                is_reached |= above[cell] > 0
                ratios[cell] = scale / own[cell] if above[cell] > 0 else 0.0
            for state in range(buckets.sizes[message.variable] * is_reached):
                if not multiply(walk, values, state, in_logs):
                    continue
                if in_logs or by_max:
                    for cell in range(block):
                        is_positive = above[cell] > 0 and term[cell] > (-math.inf if in_logs else 0.0)
                        part = math.exp(term[cell] - own[cell] - shift) if in_logs else term[cell] * ratios[cell]
                        term[cell] = max(part * above[cell], _TINY * by_max) if is_positive else 0.0
                else:
                    for cell in range(block):
                        term[cell] = term[cell] * ratios[cell] * above[cell]
                share, slot = (
                    _spread(walk, buckets.factors, state, by_max, by_cell),
                    slot_start[message.variable] + state,
                )
                by_slot[slot] = max(by_slot[slot], share) if by_max else by_slot[slot] + share
            next_block(walk)
        work += message.cells * buckets.sizes[message.variable]
    return buckets.factors


@inner
def _spread(walk: Walk, factors: int, state: int, by_max: bool, by_cell: Floats) -> float:
    """Pass the shares in `walk.term` on to the messages below, and return their own sum or maximum."""
    term, whole = walk.term[: walk.shapes[0].block], 0.0
    if by_max:
        whole = _positive_range(term)[1]
    else:
        for cell in range(0, len(term) - 3, 4):  # Four at a time, so as not to wait for each addition.
            whole += (term[cell] + term[cell + 1]) + (term[cell + 2] + term[cell + 3])
        for cell in range(len(term) & ~3, len(term)):
            whole += term[cell]
    for number in range(walk.shapes[0].inputs * (whole > 0)):
        own, places = walk.inputs[number], walk.offsets[number]
        target = by_cell[own.place + state * own.stride :]
        if own.table < factors:
            continue
        if own.layout == CONSTANT:
            target[0] = max(target[0], whole) if by_max else target[0] + whole
        elif by_max:
            for cell in range(len(term)):
                target[np.uint64(places[cell])] = max(target[np.uint64(places[cell])], term[cell])
        elif own.layout == CONTIGUOUS:
            for cell in range(len(term)):
                target[cell] += term[cell]
        else:
            for cell in range(len(term)):
                target[np.uint64(places[cell])] += term[cell]
    return whole


def choose_states(messages: Messages, uniforms: Floats) -> Longs:
    """Go back through the buckets and give each variable a state, once for each row of `uniforms`.

    A number from 0 to 1 draws that variable in proportion to its bucket, and a negative one takes its best state.
    """
    chosen = np.zeros(uniforms.shape, np.int64)
    _choose(messages, uniforms, chosen, np.empty(np.maximum.reduce(messages.buckets.sizes)))
    return chosen


def best_states(messages: Messages) -> Longs:
    return choose_states(messages, np.full((1, len(messages.buckets.sizes)), -1.0)).ravel()


@kernel
def _choose(messages: Messages, uniforms: Floats, chosen: Longs, weights: Floats) -> None:
    buckets, tables, in_logs = messages.buckets, messages.buckets.tables, messages.in_logs
    for row in range(len(chosen)):
        states, number = chosen[row], len(tables) - 1
        while number >= buckets.factors:
            variable = tables[number].variable
            own = weights[: buckets.sizes[variable]]
            for state in range(len(own)):
                own[state] = 0.0 if in_logs else 1.0
            while number >= buckets.factors and tables[number].variable == variable:  # Each of its mini-buckets.
                source = tables[number].input
                while source >= 0:
                    table, place, step, stride = tables[source], tables[source].start, 0, 1
                    for at in range(table.end - 1, table.first - 1, -1):
                        step = stride if buckets.scope[at] == variable else step
                        place += stride * states[buckets.scope[at]]
                        stride *= buckets.sizes[buckets.scope[at]]
                    for state in range(len(own)):
                        value = messages.values[place + state * step]
                        own[state] = own[state] + value if in_logs else own[state] * value
                    source = table.next
                number -= 1
            states[variable] = _pick(own, in_logs, uniforms[row, variable])


@inner
def _pick(weights: Floats, in_logs: bool, uniform: float) -> int:
    best, total = 0, 0.0
    for state in range(len(weights)):
        best = state if weights[state] > weights[best] else best
    if uniform < 0:
        return best
    peak = weights[best]
    for state in range(len(weights)):
        total += math.exp(weights[state] - peak) if in_logs else weights[state]
        weights[state] = total
    for state in range(len(weights)):
        if weights[state] > uniform * total:
            return state
    return best
