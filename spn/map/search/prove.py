"""The exact method as a whole: search; while the task resists, try frontiers, cap its sums, and search again."""

import numpy as np

from padd.plumbing.jit import pasted
from spn.map.graph.condition import condition
from spn.map.graph.domains import Domains
from spn.map.graph.passes import list_scope
from spn.map.graph.structure import Graph
from spn.map.graph.wide import HUGE, ZERO, Wide, divided, less, smaller
from spn.map.search.caps import cap_sums
from spn.map.search.depth_first import LINEAR, explore
from spn.map.search.frontiers import solve_by_frontiers
from spn.map.search.heuristics import FEW_FLIPS, climb
from spn.map.search.pareto import Thinning
from spn.map.search.ranking import Ranking, give_up, single, threshold
from spn.map.search.rules import Rules
from spn.map.search.workspace import FIRST_ROUND, WORK, Workspace, must_stop

_WIDEST_MARGIN = complex(2.0)  # Past it, too many entries would survive on the margin alone.


@pasted
def prove(
    graph: Graph,
    checking: int,
    domains: Domains,
    rules: Rules | None,
    no_rules: Rules | None,
    ranking: Ranking,
    work: Workspace,
) -> Wide:
    """Rank the best assignments. Return a bound on what is left, which is ZERO unless it was stopped.

    No one way suits every network, so they take turns, on budgets that grow fast enough that starting
    again wastes little. Frontiers get an early turn, because where they work at all they work at once.
    """
    meter, left, is_early = work.meter, HUGE, True
    budget = meter[FIRST_ROUND] * (len(graph.child) + 1000) if checking == LINEAR else np.inf
    while True:
        left = smaller(left, explore(graph, checking, budget, domains, rules, ranking, work))
        if left.real == 0 or must_stop(meter):
            return left
        graph = condition(graph, 0, len(graph.nodes) - 1, domains, work.folding)
        size, known = len(graph.nodes), graph.cap
        if size == 0:
            continue
        cap, is_exact = np.empty(size, np.complex128), np.empty(size, np.bool_)
        graph = Graph(graph.nodes, graph.child, graph.weight, graph.table, cap, graph.scale)
        turn = 4 * meter[FIRST_ROUND] * (len(graph.child) + 1000) if is_early else budget / 2
        if _try_frontiers(graph, turn, domains, rules, no_rules, ranking, work):
            return ZERO
        for n in range(size):
            is_exact[n] = cap[n] != HUGE
            cap[n] = known[n] if len(known) and not is_exact[n] else cap[n]
        if not is_early and not must_stop(meter):
            cap_sums(graph, is_exact, budget, domains, no_rules, work)
            scope = work.scope[: list_scope(graph, work.upper, work.shares.position, work.scope)]
            climb(graph, scope, FEW_FLIPS, domains, rules, ranking, work)
        budget, is_early = budget * (30 if is_early else 6), False


@pasted
def _try_frontiers(
    graph: Graph,
    turn: float,
    domains: Domains,
    rules: Rules | None,
    no_rules: Rules | None,
    ranking: Ranking,
    work: Workspace,
) -> bool:
    """Find the optimum without rules and, if that does not settle the ranking, all that come close enough to it."""
    alone, thinning = single(len(work.scope), ranking.scope), Thinning(1, HUGE, work.meter[WORK] + turn)
    if not solve_by_frontiers(graph, thinning, domains, no_rules, alone, work.meter):
        return False
    scope = work.scope[: list_scope(graph, work.upper, work.shares.position, work.scope)]
    climb(graph, scope, FEW_FLIPS, domains, rules, ranking, work)
    if give_up(ranking, alone.values[0]):
        return True
    # Swapping an entry for one that beats it by this factor would lift an answer that ranks above the optimum.
    margin = divided(alone.values[0], threshold(ranking)) if threshold(ranking).real > 0 else HUGE
    if rules is not None and less(_WIDEST_MARGIN, margin):
        return False
    # Under rules a better entry may be no substitute, however many there are.
    thinning = Thinning(len(ranking.values) if rules is None else 1 << 40, margin, work.meter[WORK] + 4 * turn)
    cap = np.empty(len(graph.nodes), np.complex128)
    again = Graph(graph.nodes, graph.child, graph.weight, graph.table, cap, graph.scale)
    return solve_by_frontiers(again, thinning, domains, rules, ranking, work.meter)
