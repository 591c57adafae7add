"""The answers to a task from the best down, by elimination alone (Yanover and Weiss, 2003).

The pass down gives the best value in each state. In a part of the task whose best answer is known, the runner-up
lies in the best state that this answer does not take. Splitting there gives two parts with one known answer each.
"""

import heapq
import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from spn.base.arrays import Bools, Longs, offsets, owners, spans
from spn.compilers.elimination.compiling import eliminate_weighted
from spn.compilers.elimination.messages import Messages, choose_states, send_down
from spn.compilers.elimination.reduction import Reduced
from spn.map.graphical.question import Question


def by_splitting(question: Question, problem: Reduced, order: Longs, messages: Messages) -> Iterator[float]:
    """Offer those that meet the constraints, and yield bounds on the rest. `messages` are the whole problem's."""
    first_slot, numbers = offsets(problem.sizes), count()  # Slots are those of `send_down`.
    owner, variables = owners(first_slot), np.flatnonzero(question.is_kept & (problem.sizes > 1))
    slots = spans(first_slot[variables], problem.sizes[variables])
    parts: list[tuple[float, int, Bools, Longs, int]] = []

    def add_part(allowed: Bools, found: Messages, best: Longs | None) -> None:
        log_best = problem.log_scale + found.log_total
        if best is None:
            best = choose_states(found, np.full((1, len(problem.sizes)), -1.0))[0]
            if question.admits(states := problem.original(best)):
                question.offer(states, log_best)
        shares = send_down(found, by_max=True).by_slot * question.is_kept[owner]
        shares[first_slot[:-1] + best] = 0.0
        if shares[slot := int(shares.argmax())] > 0:
            heapq.heappush(parts, (-log_best - math.log(shares[slot]), next(numbers), allowed, best, slot))

    add_part(np.ones(len(owner), np.bool_), messages, None)
    while parts:
        yield -parts[0][0]
        _, _, allowed, best, slot = heapq.heappop(parts)
        is_it = np.arange(len(owner)) == slot
        for part, known in (allowed & (is_it | (owner != owner[slot])), None), (allowed & ~is_it, best):
            add_part(part, eliminate_weighted(problem, order, question.is_kept, part[slots] * 1.0), known)
    yield -math.inf
