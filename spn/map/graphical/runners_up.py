"""The answers to a task from the best down, by elimination alone (Yanover and Weiss, 2003).

The pass down gives the best value in each state. In a part of the task whose best answer is known, the runner-up
lies in the best state that this answer does not take. Splitting there gives two parts with one known answer each.
"""

import heapq
import math
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Longs, offsets, owners, spans
from spn.compilers.elimination.eliminating import eliminate_weighted
from spn.compilers.elimination.messages import Messages, best_states, send_down
from spn.compilers.elimination.reduction import Reduced


class Ranked(NamedTuple):
    states: Longs  # The model's.
    log_value: float
    log_bound: float  # On all that come later.


def from_the_best(problem: Reduced, order: Longs, is_kept: Bools, messages: Messages) -> Iterator[Ranked]:
    """Yield every assignment of positive value. `messages` are the whole problem's."""
    if (log_bound := problem.log_scale + messages.log_total) == -math.inf:
        return
    best = best_states(messages)
    yield Ranked(problem.original(best), log_bound, log_bound)
    first_slot, numbers = offsets(problem.sizes), count()  # Slots are those of `send_down`.
    owner, variables = owners(first_slot), np.flatnonzero(is_kept & (problem.sizes > 1))
    slots = spans(first_slot[variables], problem.sizes[variables])
    parts: list[tuple[float, int, Bools, Longs, int]] = []

    def solve(allowed: Bools) -> Messages:
        return eliminate_weighted(problem, order, is_kept, allowed[slots].astype(np.float64))

    def add_part(allowed: Bools, found: Messages, known: Longs) -> None:
        shares = send_down(found, by_max=True).by_slot * is_kept[owner]
        shares[first_slot[:-1] + known] = 0.0
        if shares[slot := int(shares.argmax())] > 0:
            log_next = problem.log_scale + found.log_total + math.log(shares[slot])
            heapq.heappush(parts, (-log_next, next(numbers), allowed, known, slot))

    add_part(np.ones(len(owner), np.bool_), messages, best)
    while parts:
        negated, _, allowed, known, slot = heapq.heappop(parts)
        is_it = np.arange(len(owner)) == slot
        taking, leaving = allowed & (is_it | (owner != owner[slot])), allowed & ~is_it
        best = best_states(messages := solve(taking))
        yield Ranked(problem.original(best), problem.log_scale + messages.log_total, -negated)
        add_part(taking, messages, best)
        del messages  # They may take a gigabyte.
        add_part(leaving, solve(leaving), known)
