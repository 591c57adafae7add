"""A task whose maximised variables cannot all go last. The search closes the gap that this leaves.

The longer they wait, the tighter the search's bounds, and the larger its circuit. So it starts on a circuit that
is quick to make. If that resists, more time goes into the order, and the search starts again for longer.
"""

import math
from collections.abc import Generator, Iterator
from itertools import count, islice

from padd.plumbing.ordering import Ordering
from spn.compilers.elimination.compiling import network_of, through_tables, waiting_order
from spn.compilers.elimination.eliminating import eliminate_kept
from spn.compilers.elimination.messages import Messages, best_states
from spn.compilers.elimination.orders import MAX_CELLS, costs, good_order, order_by
from spn.compilers.elimination.reduction import Reduced
from spn.compilers.elimination.trace import Trace
from spn.map.graphical.exact import by_exact_order
from spn.map.graphical.guessing import improvements
from spn.map.graphical.question import Question
from spn.model.flat import LimitError

_SECONDS_PER_EDGE, _TURN_GROWTH = 1e-6, 24  # The first turn allows the search some twenty steps.
_FEW_EDGES = 30_000  # A smaller circuit is no quicker to search.
_TRIES = 20  # Orders for each degree of patience.
_QUICK_EDGES, _FIRST_TRIES = 400_000, 12  # A larger circuit is worth some tries even before the first turn.
_NATS_PER_DOUBLING = 1.5  # A circuit of twice the size must have a bound this much lower to be searched sooner.
_MOST_CELLS = 2.0**23.5  # In the second round. Each later one may take twice as many.
_IMPROVEMENTS = 60  # Steps between two turns.


def by_waiting(question: Question, problem: Reduced, cheapest: Ordering) -> Iterator[float]:
    """Offer answers, and yield bounds on the rest."""
    is_kept = question.is_kept
    first = waiting_order(problem, is_kept, cheapest)
    messages = eliminate_kept(problem, first.order, is_kept)
    yield problem.log_scale + messages.log_total
    if messages.log_total == -math.inf:
        return
    steps = improvements(question, problem, guess := problem.original(best_states(messages)))
    try:
        trace = through_tables(messages, is_kept, _QUICK_EDGES)
    except LimitError:
        question.try_guess(guess)
        patience, most_cells = cheapest.bits.max(), min(2 * first.cells, MAX_CELLS)
        found = yield from _tightest(question, problem, range(_FIRST_TRIES), patience, most_cells, messages)
        trace = through_tables(found or messages, is_kept)
        del found
    del messages
    for turn in count():
        seconds = _SECONDS_PER_EDGE * max(len(trace.circuit.child), _FEW_EDGES) * _TURN_GROWTH**turn
        yield question.search(network_of(question.model, problem, trace), seconds)
        if turn == 0 and (exact := good_order(problem, is_kept, useful=MAX_CELLS / 2)).cells <= MAX_CELLS / 2:
            yield from by_exact_order(question, problem, exact)
            return
        yield from (math.inf for _ in islice(steps, _IMPROVEMENTS * (len(trace.circuit.child) > _FEW_EDGES)))
        trace = yield from _better_trace(question, problem, cheapest, trace, turn)


def _better_trace(
    question: Question, problem: Reduced, cheapest: Ordering, best: Trace, turn: int
) -> Generator[float, None, Trace]:
    """Try ever more patient orders, until they no longer gain."""
    most_cells, failures = min(max(_MOST_CELLS * 2**turn, 4 * cheapest.cells), MAX_CELLS), 0
    for patience in range(int(cheapest.bits.max()) - 1, int(math.log2(most_cells))):
        tries = range(turn * _TRIES, (turn + 1) * _TRIES)
        tightest = yield from _tightest(question, problem, tries, patience + 0.5, most_cells)
        try:
            trace = through_tables(tightest, question.is_kept) if tightest else best
        except LimitError:
            break
        best = min(best, trace, key=lambda t: _merit(t.log_scale, len(t.circuit.child)))
        failures = 0 if best is trace and tightest else failures + 1
        if failures > 1 and patience > cheapest.bits.max():
            break
    return best


def _tightest(
    question: Question, problem: Reduced, tries: range, patience: float, most_cells: float, best: Messages | None = None
) -> Generator[float, None, Messages | None]:
    """Yield the bound of each order, which numbers tell far sooner than a search would. Return the best to search."""
    for number, cost in enumerate(islice(costs(problem.sizes), tries.start, tries.stop)):
        # Half of the tries go by the size of the bucket, which is what the patience is about.
        cost = cost._replace(bits=1.0, fill=1e-3) if number % 2 else cost
        ordering = order_by(problem, cost._replace(waits=question.is_kept, patience=patience))
        if ordering.cells <= most_cells:
            found = eliminate_kept(problem, ordering.order, question.is_kept)
            best = min(best or found, found, key=lambda m: _merit(m.log_total, m.buckets.work))
            if best is found:
                question.try_guess(problem.original(best_states(found)))
            yield problem.log_scale + found.log_total
    return best


def _merit(log_bound: float, size: float) -> float:
    return log_bound + _NATS_PER_DOUBLING * math.log2(max(size, _FEW_EDGES))
