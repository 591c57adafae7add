"""Depth-first branch and bound. Each step conditions the graph, bounds it, and rules states out or branches."""

import numpy as np

from padd.plumbing.jit import allocating, pasted
from spn.base.arrays import Longs
from spn.map.graph.condition import condition
from spn.map.graph.domains import Domains, choose, remove, undo
from spn.map.graph.exclusive import split_exclusive
from spn.map.graph.passes import MARGINAL, UPPER, list_scope, upward
from spn.map.graph.structure import Graph
from spn.map.graph.wide import HUGE, ZERO, Wide, larger, log, scaled, smaller, times
from spn.map.search.bounds import LAYOUT, Blocks, fill_blocks, lay_out, number_states, spread
from spn.map.search.branching import drop_hopeless, fix_dominant, pick_branch, suggest
from spn.map.search.heuristics import FEW_FLIPS, climb, try_candidate
from spn.map.search.mending import repair
from spn.map.search.ranking import Ranking, best_value, give_up, offer, threshold
from spn.map.search.rules import Rules, blame, propagate, row_holds
from spn.map.search.totals import bound_by_totals
from spn.map.search.workspace import BLOCK_CELLS, IMPROVED, LOG_BOUND, LOG_VALUE, WORK, Workspace, must_stop

# How a step bounds. The first two are MaxSearch's. Ours starts LINEAR, and turns to BLOCKS when that stalls.
MARGINAL_CHECK, FORWARD_CHECK, LINEAR, BLOCKS = 0, 1, 2, 3

_MAX_HELD_EDGES = 1 << 22  # In the graphs kept for backtracking. Past it, a branch reuses an ancestor's.
_ROOT_PASSES = 8  # Of the bound by totals. At the root it is worth finding good prices; below, one pass does.


@allocating
def explore(
    graph: Graph, checking: int, budget: float, domains: Domains, rules: Rules | None, ranking: Ranking, work: Workspace
) -> Wide:
    """Search a graph that is conditioned on the domains, and rank its assignments.

    Return a bound on what is left when `budget` work is spent, or ZERO if nothing is. In the first
    case the domains keep only the removals that hold for every assignment that could still rank.
    """
    meter, frames = work.meter, work.frames
    limit, is_shown = (meter[WORK] + budget, checking != BLOCKS)  # Only the searches for caps start with blocks.
    blocks = Blocks(np.empty(0, LAYOUT), np.empty(0), np.empty(0, np.int32))
    sources = [graph]  # By depth, the graph that the second branch is conditioned from.
    bound, depth, conditioned_at = HUGE, 0, domains.trail[0]
    frames[0].above, frames[0].held = ZERO, 0
    while True:
        is_open, is_cut_short = propagate(rules, domains, meter)
        if is_cut_short:
            break
        if is_open and conditioned_at != domains.trail[0]:
            meter[WORK] += 8 * len(graph.child) + 8 * len(graph.table) + 500
            graph, conditioned_at = (condition(graph, 0, len(graph.nodes) - 1, domains, work.folding), domains.trail[0])
        if is_open and not len(graph.nodes):
            offer(ranking, graph.scale, domains.states)
            is_open = False
        if is_open:
            passes = _ROOT_PASSES if depth == 0 else 1
            unit, scope, blocks = _bound(graph, checking, passes, blocks, domains, rules, ranking, work)
            bound = smaller(bound, unit)
            is_open = not give_up(ranking, bound) and drop_hopeless(scope, unit, domains, work.shares, ranking)
        if is_open:
            if checking == BLOCKS and len(ranking.values) == 1:
                fix_dominant(graph, scope, rules, domains, work.shares)
            dropped = domains.trail[0] - conditioned_at
            if checking == LINEAR:
                checking = LINEAR if dropped * 4 >= len(scope) else BLOCKS
            elif dropped * 8 < len(scope):
                slot, share = pick_branch(scope, rules, domains, work.shares)
                depth += 1
                frame, held = frames[depth], frames[depth - 1].held + len(graph.child)
                frame.mark, frame.slot = domains.trail[0], slot
                frame.bound = smaller(scaled(unit, share), bound)
                frame.above = larger(frame.bound, frames[depth - 1].above)
                frame.held = held if held <= _MAX_HELD_EDGES else frames[depth - 1].held
                sources.append(graph if held <= _MAX_HELD_EDGES or depth == 1 else sources[-1])
                choose(domains, slot)
        while not is_open:
            if depth == 0:
                return ZERO
            frame, graph = frames[depth], sources.pop()
            depth -= 1
            undo(domains, frame.mark)
            bound, conditioned_at = frame.bound, -1
            is_open = not give_up(ranking, bound) and remove(domains, frame.slot)
        if is_shown:
            meter[LOG_VALUE] = log(best_value(ranking))
            meter[LOG_BOUND] = min(meter[LOG_BOUND], log(larger(bound, frames[depth].above)))
        if meter[WORK] > limit or must_stop(meter):
            break
    if depth > 0:
        undo(domains, frames[1].mark)
    return larger(bound, frames[depth].above)


@pasted
def _bound(
    graph: Graph,
    checking: int,
    passes: int,
    blocks: Blocks,
    domains: Domains,
    rules: Rules | None,
    ranking: Ranking,
    work: Workspace,
) -> tuple[Wide, Longs, Blocks]:
    """Bound a graph and its states, and try the candidates that the bounds suggest.

    Return the bound that the shares are shares of, the free variables, and the blocks for reuse.
    """
    shares, upper, is_ours = work.shares, work.upper, checking >= LINEAR
    shaped = split_exclusive(graph, shares.position) if is_ours else graph
    root = len(shaped.nodes) - 1
    work.meter[WORK] += 12 * len(shaped.child) + 500
    unit = upward(shaped, 0, root, UPPER if is_ours else MARGINAL, domains.states, upper)
    scope = work.scope[: list_scope(shaped, upper, domains.states, work.scope)]
    if checking == LINEAR and not give_up(ranking, unit):
        try_candidate(graph, domains, rules, ranking, work)
    if give_up(ranking, unit):
        return unit, scope, blocks
    positions = number_states(scope, domains.slot_start, shares)
    if checking == BLOCKS:
        blocks, cost = lay_out(shaped, shares, blocks, work.meter[BLOCK_CELLS])
        work.meter[WORK] += cost
        fill_blocks(shaped, shares, blocks, upper)
        unit = times(shaped.scale, upper[root])
    if checking != MARGINAL_CHECK:
        spread(shaped, shares, blocks, upper, work.flow, positions)
    if is_ours and (suggest(scope, domains, shares) or checking == BLOCKS):
        try_candidate(graph, domains, rules, ranking, work)
    unit = _bound_under_rules(shaped, scope, unit, passes * is_ours, domains, rules, ranking, work)
    if work.meter[IMPROVED] and checking == BLOCKS and not give_up(ranking, unit):
        climb(graph, scope, FEW_FLIPS, domains, rules, ranking, work)
    return unit, scope, blocks


@pasted
def _bound_under_rules(
    graph: Graph,
    scope: Longs,
    bound: Wide,
    passes: int,
    domains: Domains,
    rules: Rules | None,
    ranking: Ranking,
    work: Workspace,
) -> Wide:
    """Tighten the bounds by the rows that the candidate breaks, each giving the next candidate."""
    if rules is None:
        return bound
    for turn in range(len(rules.rows) * passes):
        row = turn % len(rules.rows)
        if passes and not row_holds(rules, row, domains.states) and not give_up(ranking, bound):
            bound = bound_by_totals(graph, scope, rules, row, bound, threshold(ranking), domains, work)
            try_candidate(graph, domains, rules, ranking, work)
            passes = 0 if must_stop(work.meter) else passes - 1
    blame(rules, scope, domains)
    if repair(rules, domains, work.shares):
        try_candidate(graph, domains, rules, ranking, work)
    return bound
