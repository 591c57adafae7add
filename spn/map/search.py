"""Depth-first branch and bound. Each step conditions the graph, bounds it, and rules states out or branches."""

import numpy as np

from padd.jit import allocating
from spn.arrays import Longs
from spn.map.bounds import LAYOUT, Blocks, fill_blocks, lay_out, number_states, spread
from spn.map.branching import drop_hopeless, fix_dominant, pick_branch, suggest
from spn.map.condition import condition
from spn.map.domains import Domains, choose, remove, undo
from spn.map.exclusive import split_exclusive
from spn.map.graph import Graph
from spn.map.heuristics import FEW_FLIPS, climb, try_candidate
from spn.map.passes import MARGINAL, UPPER, list_scope, upward
from spn.map.ranking import Ranking, give_up, offer
from spn.map.rules import Rules, obeys, propagate, row_holds
from spn.map.totals import bound_by_totals
from spn.map.wide import HUGE, ZERO, Wide, larger, log, scaled, smaller, times
from spn.map.workspace import BLOCK_CELLS, LOG_BOUND, LOG_VALUE, WORK, Workspace, must_stop

# How a step bounds. The first two are MaxSearch's marginal and forward checking.
MARGINAL_CHECK, FORWARD_CHECK, LINEAR, BLOCKS = 0, 1, 2, 3

_MAX_HELD_EDGES = 1 << 22  # In the graphs kept for backtracking. Past it, a branch reuses an ancestor's.


@allocating
def explore(
    graph: Graph,
    checking: int,
    budget: float,
    domains: Domains,
    rules: Rules | None,
    ranking: Ranking,
    whole: Longs,
    work: Workspace,
) -> Wide:
    """Search a graph that is conditioned on the domains, ranking assignments to the variables in `whole`.

    Return a bound on what is left when `budget` work is spent, or ZERO if nothing is. In the first
    case the domains keep only the removals that hold for every assignment that could still rank.
    """
    meter, frames, shares, upper = work.meter, work.frames, work.shares, work.upper
    limit, is_top = meter[WORK] + budget, checking != BLOCKS
    blocks = no_blocks = Blocks(np.empty(0, LAYOUT), np.empty(0), np.empty(0, np.int32))
    is_bound = is_blamed = shares.is_last[:0]
    if rules is not None:
        is_bound, is_blamed = rules.is_bound, rules.is_blamed
    sources = [graph]
    bound, depth, conditioned_at, has_improved = HUGE, 0, domains.trail[0], False
    frames[0].bound, frames[0].held = ZERO, 0
    while True:
        is_open = rules is None or propagate(rules, domains)
        if is_open and conditioned_at != domains.trail[0]:
            meter[WORK] += 12 * len(graph.child) + 500
            graph, conditioned_at = (
                condition(graph, 0, len(graph.nodes) - 1, domains, work.folding),
                domains.trail[0],
            )
        if is_open and not len(graph.nodes):
            offer(ranking, graph.scale, domains.states, whole)
            is_open = False
        slot, rest = -1, ZERO
        if is_open:
            shaped = split_exclusive(graph, shares.position) if checking >= LINEAR else graph
            root = len(shaped.nodes) - 1
            meter[WORK] += 12 * len(shaped.child) + 500
            unit = upward(shaped, 0, root, UPPER if checking >= LINEAR else MARGINAL, domains.states, upper)
            is_open = not give_up(ranking, unit)
        if is_open:
            scope = work.scope[: list_scope(shaped, upper, domains.states, work.scope)]
            if checking == LINEAR:
                has_improved |= try_candidate(graph, domains, rules, ranking, whole, work)
                is_open = not give_up(ranking, unit)
        if is_open:
            positions = number_states(scope, domains.slot_start, shares)
            if checking == BLOCKS:
                blocks, cost = lay_out(shaped, shares, blocks, meter[BLOCK_CELLS])
                meter[WORK] += cost
                fill_blocks(shaped, shares, blocks, upper)
                unit = times(shaped.scale, upper[root])
            if checking != MARGINAL_CHECK:
                spread(
                    shaped, shares, blocks if checking == BLOCKS else no_blocks, upper, work.flow, positions
                )
            bound = smaller(unit, bound)
            if checking >= LINEAR and (suggest(scope, domains, shares) or checking == BLOCKS):
                has_improved |= try_candidate(graph, domains, rules, ranking, whole, work)
            if rules is not None:
                for variable in scope:
                    is_blamed[variable] = False
                for row in range(len(rules.rows) if checking >= LINEAR else 0):
                    if not row_holds(rules, row, domains.states) and not give_up(ranking, bound):
                        by_totals, cost = bound_by_totals(shaped, scope, rules, row, domains, upper, shares)
                        meter[WORK] += cost
                        bound = smaller(by_totals, bound)
                        has_improved |= try_candidate(graph, domains, rules, ranking, whole, work)
                obeys(rules, domains, True)
            if has_improved and checking == BLOCKS and not give_up(ranking, bound):
                has_improved = False
                climb(graph, scope, FEW_FLIPS, domains, rules, ranking, whole, work)
            mark = domains.trail[0]
            is_open = not give_up(ranking, bound) and drop_hopeless(scope, unit, domains, shares, ranking)
        if is_open:
            if checking == BLOCKS and len(ranking.order) == 1:
                fix_dominant(graph, scope, is_bound, domains, shares)
            dropped = domains.trail[0] - mark
            if checking == LINEAR:
                checking = LINEAR if dropped * 8 >= positions else BLOCKS
            elif dropped * 16 < positions:
                slot, share = pick_branch(scope, is_blamed, domains, shares)
                rest = smaller(scaled(unit, share), bound)
        if slot >= 0:
            depth += 1
            frame, held = frames[depth], frames[depth - 1].held + len(graph.child)
            frame.bound, frame.mark, frame.slot = rest, domains.trail[0], slot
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
        left = bound
        for level in range(1, depth + 1):
            left = larger(left, frames[level].bound)
        if is_top:
            meter[LOG_VALUE], meter[LOG_BOUND] = log(ranking.values[0]), min(meter[LOG_BOUND], log(left))
        if meter[WORK] > limit or must_stop(meter):
            if depth > 0:
                undo(domains, frames[1].mark)
            return left
