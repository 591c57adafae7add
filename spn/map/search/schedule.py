"""The turns that the exact methods take on a task that resists the first round of search.

No one method suits every network. So they take turns, on allowances that grow fast enough that starting again
wastes little. The loop is plain Python, and each kernel compiles only when some task first reaches it.
"""

from collections.abc import Generator

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Bools
from spn.map import tuning
from spn.map.graph.condition import condition
from spn.map.graph.domains import Domains
from spn.map.graph.passes import list_scope
from spn.map.graph.structure import Graph
from spn.map.graph.wide import HUGE, ZERO, Wide, divided, smaller
from spn.map.search.budget import is_spent
from spn.map.search.caps import cap_sums
from spn.map.search.depth_first import LINEAR, explore
from spn.map.search.frontiers import solve_by_frontiers
from spn.map.search.heuristics import climb
from spn.map.search.pareto import Thinning
from spn.map.search.ranking import Ranking, fathom, ranking_for, threshold
from spn.map.search.rules import Rules
from spn.map.search.workspace import Workspace
from spn.map.tuning import FEW_FLIPS

State = tuple[Domains, Rules | None, Ranking, Workspace]  # The last arguments of every kernel of the search.
Turns = Generator[float, None, None]  # Yields before each turn about the most work that it may take.

_ANY_NUMBER = 1 << 40


def take_turns(graph: Graph, state: State) -> Turns:
    """Go on until the ranking is proven, or the budget says to stop."""
    domains, _, ranking, work = state
    budget = work.budget

    def is_over() -> bool:
        return bool(ranking.summary.unsearched.real == 0 or is_spent(budget) or budget.row <= budget.stop_through)

    allowance, is_early = _first_round(graph), True
    while not is_over():
        graph = _condition_again(graph, domains, work)
        if len(graph.nodes):
            turn = tuning.FIRST_FRONTIER_ROUNDS * _first_round(graph) if is_early else allowance / 2
            yield turn
            graph, is_exact = _try_frontiers(graph, turn, state)
            if not is_early and not is_over():
                yield allowance
                cap_sums(graph, is_exact, allowance, domains, ranking_for(1, len(domains.states)), work)
                _polish(graph, *state)
        allowance *= tuning.SECOND_ROUND_GROWTH if is_early else tuning.ROUND_GROWTH
        if not is_over():
            yield allowance
            _search_again(graph, allowance, *state)
        is_early = False


def _first_round(graph: Graph) -> float:
    return tuning.FIRST_ROUND_WORK * (len(graph.child) + tuning.TURN_OVERHEAD_EDGES)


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
        margin = _bound_by_optimum(ranking, optimum)
        is_narrow = margin.imag == 0 and margin.real <= tuning.WIDEST_MARGIN
        if ranking.summary.unsearched.real > 0 and (rules is None or is_narrow):
            # Under rules a better entry may be no substitute, however many there are.
            rivals = len(ranking.heap) if rules is None else _ANY_NUMBER
            thinning = Thinning(rivals, margin, work.budget.spent + tuning.RUNNERS_UP_TURNS * turn)
            if solve_by_frontiers(graph, thinning, maxima, True, *state) != HUGE:
                ranking.summary.unsearched = ZERO
    return graph, is_exact


@kernel
def _bound_by_optimum(ranking: Ranking, optimum: Wide) -> Wide:
    """Record the optimum without rules as a bound, and return the factor by which it exceeds the last answer.

    Swapping a part for one that beats it by more would lift an answer that ranks above the optimum.
    """
    summary = ranking.summary
    summary.unsearched = ZERO if fathom(ranking, optimum) else smaller(summary.unsearched, optimum)
    return divided(optimum, threshold(ranking)) if threshold(ranking).real > 0 else HUGE


@kernel
def _condition_again(graph: Graph, domains: Domains, work: Workspace) -> Graph:
    return condition(graph, 0, len(graph.nodes) - 1, domains, work.folding)


@kernel
def _polish(graph: Graph, domains: Domains, rules: Rules | None, ranking: Ranking, work: Workspace) -> None:
    """Offer the candidate that another method left in the domains, and climb from it."""
    climb(graph, work.scope[: list_scope(graph, work.scope)], FEW_FLIPS, domains, rules, ranking, work)


@kernel
def _search_again(
    graph: Graph, allowance: float, domains: Domains, rules: Rules | None, ranking: Ranking, work: Workspace
) -> None:
    left = explore(graph, LINEAR, allowance, domains, rules, ranking, work)
    ranking.summary.unsearched = smaller(ranking.summary.unsearched, left)
