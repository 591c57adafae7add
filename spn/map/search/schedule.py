"""The turns that the exact methods take on a task that resists the first round of search.

No one method suits every network. So they take turns, on allowances that grow fast enough that starting again
wastes little. The loop is plain Python, and each kernel compiles only when some task first reaches it.
"""

import math
from collections.abc import Callable

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Bools
from spn.base.workers import cores
from spn.map import tuning
from spn.map.graph.domains import Domains
from spn.map.graph.passes import list_scope
from spn.map.graph.structure import Graph, has_layers_of_sums
from spn.map.graph.wide import HUGE, ZERO, Wide, divided, logs_of, smaller
from spn.map.search.beams import search_by_beams
from spn.map.search.budget import is_stopped
from spn.map.search.caps import cap_sums
from spn.map.search.covers import Working
from spn.map.search.depth_first import LINEAR, explore
from spn.map.search.frontiers import solve_by_frontiers
from spn.map.search.heuristics import climb
from spn.map.search.pareto import Thinning
from spn.map.search.ranking import Ranking, bound_rest, ranking_for, threshold
from spn.map.search.relaxed_search import search_by_relaxation
from spn.map.search.rule_arrays import RuleArrays
from spn.map.search.subproblems import Pool, condition_whole
from spn.map.search.workspace import State, Workspace
from spn.map.tuning import FEW_FLIPS

Turns = Working[None]

_ANY_NUMBER = 1 << 40


def take_turns(graph: Graph, state: State, jobs: int) -> Turns:
    """Go on until the ranking is proven, or the budget says to stop."""
    domains, rules, ranking, work = state
    budget = work.budget

    def is_over() -> bool:
        return bool(ranking.summary.unsearched.real == 0 or is_stopped(budget))

    if is_over():
        return
    allowance = tuning.SECOND_ROUND_GROWTH * _first_round(graph)
    graph = condition_whole(graph, domains, work)
    if len(graph.nodes):
        yield (turn := tuning.FIRST_FRONTIER_ROUNDS * _first_round(graph))
        graph, _ = _try_frontiers(graph, turn, state)
    beams = search_by_beams(graph, graph, state)
    if rules is None and not is_over() and has_layers_of_sums(graph):
        yield (turn := tuning.CAPPED_SEARCH_ROUNDS * _first_round(graph))
        _search_again(graph, turn, *state)
        yield from _go_on(beams, allowance, work, is_over)
    if not is_over():
        yield (turn := allowance if rules is None else min(allowance, tuning.WORK_BETWEEN_RELAXING))
        _search_again(condition_whole(graph, domains, work), turn, *state)
    if is_over():
        return
    yield math.inf
    graph = condition_whole(graph, domains, work)
    pool, beam_turns = Pool(graph, state), tuning.TRAILING_BEAM_TURNS
    relax_in_step = _in_step(search_by_relaxation(graph, state), pool, state, is_over)
    with pool.helped(cores(jobs) - 1):
        while not is_over():
            yield from relax_in_step()
            before = complex(ranking.summary.unsearched)
            has_beams = yield from _go_on(beams, beam_turns * allowance, work, is_over)
            beam_turns = tuning.ROUND_GROWTH if ranking.summary.unsearched != before else tuning.TRAILING_BEAM_TURNS
            if len(graph.nodes) and not (is_over() or (has_beams and rules is None)):
                graph, is_exact = _try_frontiers(graph, allowance / 2, state)
                if not is_over():
                    cap_sums(graph, is_exact, allowance, domains, ranking_for(1, len(domains.states)), work)
                    _polish(graph, *state)
                pool.use(graph)
            allowance *= tuning.ROUND_GROWTH
            limit = budget.spent + allowance
            while budget.spent < limit and not is_over():
                pool.search()
                yield from relax_in_step()


def _first_round(graph: Graph) -> float:
    return tuning.FIRST_ROUND_WORK * (len(graph.child) + tuning.TURN_OVERHEAD_EDGES)


def _go_on(steps: Turns, turn: float, work: Workspace, is_over: Callable[[], bool]) -> Working[bool]:
    """Take a method's next steps for one turn. Tell whether it has more."""
    limit = work.budget.spent + turn
    while work.budget.spent < limit and not is_over():
        if (cost := next(steps, None)) is None:
            return False
        work.budget.spent += cost
        yield cost
    return True


def _in_step(steps: Turns, pool: Pool, state: State, is_over: Callable[[], bool]) -> Callable[[], Turns]:
    """Return a turn in proportion to what other methods have spent since the last: more if the pool's bound lags."""
    _, _, ranking, work = state
    matched = work.budget.spent_before_row

    def take_turn() -> Turns:
        nonlocal matched
        if work.budget.spent - matched > tuning.WORK_BETWEEN_RELAXING:
            lagging, least = logs_of(np.array([pool.bound, ranking.summary.unsearched]))
            share = tuning.LEADING_SHARE if lagging > least + tuning.LEAD_NATS else tuning.TRAILING_SHARE
            yield from _go_on(steps, share * (work.budget.spent - matched), work, is_over)
            matched = work.budget.spent

    return take_turn


def _try_frontiers(graph: Graph, turn: float, state: State) -> tuple[Graph, Bools]:
    """Find the optimum without rules and, if that does not settle the ranking, all that come close enough to it.

    Return the graph with a cap on each sum that was reached, and which those are.
    """
    _, rules, ranking, work = state
    maxima = np.empty(len(graph.nodes), np.complex128)
    optimum = solve_by_frontiers(graph, Thinning(1, HUGE, work.budget.spent + turn), maxima, False, *state)
    is_exact = maxima != HUGE
    graph = graph._replace(cap=np.where(is_exact, maxima, graph.cap if len(graph.cap) else HUGE))
    if optimum != HUGE:
        _polish(graph, *state)
        bound_rest(ranking, optimum)
        margin = _margin(ranking, optimum)
        is_narrow = margin.imag == 0 and margin.real <= tuning.WIDEST_MARGIN
        if ranking.summary.unsearched.real > 0 and (rules is None or is_narrow):
            # Under rules a better entry may be no substitute, however many there are.
            rivals = len(ranking.heap) if rules is None else _ANY_NUMBER
            thinning = Thinning(rivals, margin, work.budget.spent + tuning.RUNNERS_UP_TURNS * turn)
            if solve_by_frontiers(graph, thinning, maxima, True, *state) != HUGE:
                ranking.summary.unsearched = ZERO
    return graph, is_exact


@kernel
def _margin(ranking: Ranking, optimum: Wide) -> Wide:
    """Return the factor by which the optimum without rules exceeds the last answer.

    Swapping a part for one that beats it by more would lift an answer that ranks above the optimum.
    """
    return divided(optimum, threshold(ranking)) if threshold(ranking).real > 0 else HUGE


@kernel
def _polish(graph: Graph, domains: Domains, rules: RuleArrays | None, ranking: Ranking, work: Workspace) -> None:
    """Offer the candidate that another method left in the domains, and climb from it."""
    climb(graph, work.scope[: list_scope(graph, work.scope)], FEW_FLIPS, domains, rules, ranking, work)


@kernel
def _search_again(
    graph: Graph, allowance: float, domains: Domains, rules: RuleArrays | None, ranking: Ranking, work: Workspace
) -> None:
    left = explore(graph, LINEAR, allowance, domains, rules, ranking, work)
    ranking.summary.unsearched = smaller(ranking.summary.unsearched, left)
