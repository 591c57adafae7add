"""The plan of an elimination: which tables each step multiplies, and the shape of the message that it leaves.

It is made from the scopes alone, so its cost is known before any memory is spent.
"""

import math
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import inner, kernel
from padd.plumbing.records import Records, record_type
from spn.base.arrays import Longs
from spn.model.graphical import Factors

# The factors come first, and then a message for each step. `first` and `end` give a table's scope, and `start` and
# `cells` its numbers. A message sums or maximises `variable` out of the product of the table `input` and those
# that follow it by `next`. -1 ends such a list. `parent` is the message that a table goes into, or -1.
TABLE = record_type(**dict.fromkeys(("first", "end", "start", "cells", "variable", "input", "next", "parent"), "i8"))

_MANY = 2.0**50  # More cells than can be had. Counts stop here, so that they cannot overflow.


class Buckets(NamedTuple):
    sizes: Longs  # By variable.
    tables: Records
    scope: Longs  # A message's variables stand in the order in which they will go.
    factors: int  # The number of the first message.
    work: float  # The cells of all buckets.
    cells: float  # The cells of all tables.


def plan_buckets(sizes: Longs, factors: Factors, order: Longs, most_cells: float = math.inf) -> Buckets:
    """Eliminate the variables of several states in this order.

    A bucket of more than `most_cells` is split into mini-buckets, which follow each other. Each eliminates the
    variable on its own, so the result is then only a bound.
    """
    count, room = len(factors.scope_start) - 1, 8 * (len(factors.scope) + len(sizes))
    while True:
        buckets = Buckets(sizes, np.empty(count + room // 4, TABLE), np.empty(room, np.int64), count, 0.0, 0.0)
        tables, work, cells = _plan(factors, order, most_cells, buckets, np.empty((3, len(sizes)), np.int64))
        if tables >= 0:
            return Buckets(sizes, buckets.tables[:tables], buckets.scope, count, work, cells)
        room *= 4


@kernel
def _plan(factors: Factors, order: Longs, most_cells: float, out: Buckets, scratch: Longs) -> tuple[int, float, float]:
    """Return the number of tables, or -1 if there is no room; and the work and cells."""
    rank, waiting, seen, tables = scratch[0], scratch[1], scratch[2], out.tables
    for place, variable in enumerate(order):
        rank[variable], waiting[variable], seen[variable] = place, -1, -1
    for at in range(len(factors.scope)):
        out.scope[at] = factors.scope[at]
    for number in range(out.factors):
        table = tables[number]
        table.first, table.end = factors.scope_start[number], factors.scope_start[number + 1]
        table.start, table.cells = (
            factors.table_start[number],
            factors.table_start[number + 1] - factors.table_start[number],
        )
        _send(out, number, rank, waiting)
    count, end, work, stored = out.factors, len(factors.scope), 0.0, float(len(factors.table))
    for variable in order:
        is_done = out.sizes[variable] < 2
        while not is_done:
            if count == len(tables) or end + len(order) > len(out.scope):
                return -1, work, stored
            message = tables[count]
            message.first, message.end, message.variable, message.input = end, end, variable, -1
            seen[variable] = count
            cells = _gather(out, count, most_cells / out.sizes[variable], rank, waiting, seen)
            message.start, message.cells = int(min(stored, _MANY)), int(min(cells, _MANY))
            work, stored, end = work + cells * out.sizes[variable], stored + cells, message.end
            _send(out, count, rank, waiting)
            count, is_done = count + 1, waiting[variable] < 0
    return count, work, stored


@inner
def _send(out: Buckets, number: int, rank: Longs, waiting: Longs) -> None:
    """Put a table into the bucket of its first variable to go."""
    table, first = out.tables[number], -1
    table.parent = table.next = -1
    for variable in out.scope[table.first : table.end]:
        first = variable if first < 0 or rank[variable] < rank[first] else first
    if first >= 0:
        table.next, waiting[first] = waiting[first], number


@inner
def _gather(out: Buckets, number: int, most_cells: float, rank: Longs, waiting: Longs, seen: Longs) -> float:
    """Give a message the tables of its bucket that fit, and at least one. Return its cells."""
    message, cells = out.tables[number], 1.0
    candidate, waiting[message.variable], last_left = waiting[message.variable], -1, -1
    while candidate >= 0:
        table, grown = out.tables[candidate], cells
        following = table.next
        for variable in out.scope[table.first : table.end]:
            grown *= out.sizes[variable] if seen[variable] != number else 1
        if grown > max(most_cells, cells) and message.input >= 0:
            if last_left < 0:
                waiting[message.variable] = candidate
            else:
                out.tables[last_left].next = candidate
            table.next, last_left = -1, candidate
        else:
            table.next, table.parent, message.input, cells = message.input, number, candidate, grown
            for variable in out.scope[table.first : table.end]:
                if seen[variable] != number:
                    seen[variable], at = number, message.end
                    while at > message.first and rank[out.scope[at - 1]] > rank[variable]:
                        out.scope[at] = out.scope[at - 1]
                        at -= 1
                    out.scope[at], message.end = variable, message.end + 1
        candidate = following
    return cells
