"""Depth-first branch and bound. Each step conditions the graph, bounds it, and rules states out or branches."""

from padd.plumbing.jit import allocating
from spn.base.arrays import Longs
from spn.map.graph.condition import condition
from spn.map.graph.domains import Domains, choose, remove, undo
from spn.map.graph.exclusive import split_exclusive
from spn.map.graph.passes import MARGINAL, UPPER, fill_values, follow_tree
from spn.map.graph.structure import Graph
from spn.map.graph.wide import HUGE, ZERO, Wide, larger, log_of, scaled, smaller, times
from spn.map.search.bounds import Blocks, bound_states, fill_blocks, lay_out, no_blocks, number_states
from spn.map.search.branching import filter_states, fix_dominant, pick_branch, suggest
from spn.map.search.budget import must_stop
from spn.map.search.heuristics import climb, try_candidate
from spn.map.search.mending import mend
from spn.map.search.propagation import propagate
from spn.map.search.ranking import Ranking, fathom, offer, threshold
from spn.map.search.rule_arrays import RuleArrays, prioritize_broken, row_holds
from spn.map.search.totals import bound_by_totals
from spn.map.search.workspace import Workspace
from spn.map.tuning import BRANCH_BELOW_SETTLED, FEW_FLIPS, LINEAR_WHILE_SETTLED, MAX_HELD_EDGES, ROOT_MULTIPLIER_STEPS

# How a step bounds. The first two are MaxSearch's. Ours starts LINEAR, and turns to BLOCKS when that stalls.
MARGINAL_CHECK, FORWARD_CHECK, LINEAR, BLOCKS = 0, 1, 2, 3


@allocating
def explore(
    graph: Graph,
    checking: int,
    allowance: float,
    domains: Domains,
    rules: RuleArrays | None,
    ranking: Ranking,
    work: Workspace,
) -> Wide:
    """Search a graph that is conditioned on the domains, and rank its assignments.

    Return a bound on what is left when the `allowance` of work is spent, or ZERO if nothing is. In the first
    case the domains keep only the removals that hold for every assignment that could still rank. However small
    the allowance, it goes on until it has ruled a state out or branched, so that calling it again gets somewhere.
    """
    budget, frames = work.budget, work.frames
    limit, is_shown = budget.spent + allowance, checking != BLOCKS  # Only the searches for caps start with blocks.
    blocks = no_blocks()
    sources = [graph]  # By depth, the graph that the second branch is conditioned from.
    bound, depth, conditioned_at = HUGE, 0, domains.trail.length
    first_mark = domains.trail.length
    frames[0].above, frames[0].held = ZERO, 0
    while True:
        is_open, is_cut_short = propagate(rules, domains, budget)
        if is_cut_short:
            break
        if is_open and conditioned_at != domains.trail.length:
            budget.spent += 8 * len(graph.child) + 8 * len(graph.table) + 500
            graph = condition(graph, 0, len(graph.nodes) - 1, domains, work.folding)
            conditioned_at = domains.trail.length
        if is_open and not len(graph.nodes):
            offer(ranking, graph.scale, domains.states)
            is_open = False
        if is_open:
            passes = ROOT_MULTIPLIER_STEPS if depth == 0 else 1
            unit, scope, blocks = _bound_step(graph, checking, passes, blocks, domains, rules, ranking, work)
            bound = smaller(bound, unit)
            is_open = not fathom(ranking, bound) and filter_states(scope, unit, domains, work.shares, ranking)
        if is_open:
            if checking == BLOCKS and len(ranking.heap) == 1:
                fix_dominant(graph, scope, rules, domains, work.shares)
            dropped = domains.trail.length - conditioned_at
            if checking == LINEAR:
                checking = LINEAR if dropped >= LINEAR_WHILE_SETTLED * len(scope) else BLOCKS
            elif dropped < BRANCH_BELOW_SETTLED * len(scope):
                slot, share = pick_branch(scope, rules, domains, work.shares)
                depth += 1
                frame, held = frames[depth], frames[depth - 1].held + len(graph.child)
                frame.mark, frame.slot = domains.trail.length, slot
                frame.bound = smaller(scaled(unit, share), bound)
                frame.above = larger(frame.bound, frames[depth - 1].above)
                frame.held = held if held <= MAX_HELD_EDGES else frames[depth - 1].held
                sources.append(graph if held <= MAX_HELD_EDGES or depth == 1 else sources[-1])
                choose(domains, slot)
        while not is_open:
            if depth == 0:
                return ZERO
            frame, graph = frames[depth], sources.pop()
            depth -= 1
            undo(domains, frame.mark)
            bound, conditioned_at = frame.bound, -1
            is_open = not fathom(ranking, bound) and remove(domains, frame.slot)
        if is_shown:
            work.gap.log_value = log_of(ranking.summary.best)
            work.gap.log_bound = min(work.gap.log_bound, log_of(larger(bound, frames[depth].above)))
        if (budget.spent > limit and domains.trail.length > first_mark) or must_stop(budget):
            break
    work.stop.depth, work.stop.mark, work.stop.bound = depth, domains.trail.length, bound
    if depth > 0:
        undo(domains, frames[1].mark)
    return larger(bound, frames[depth].above)


@allocating
def _bound_step(
    graph: Graph,
    checking: int,
    passes: int,
    blocks: Blocks,
    domains: Domains,
    rules: RuleArrays | None,
    ranking: Ranking,
    work: Workspace,
) -> tuple[Wide, Longs, Blocks]:
    """Bound a graph and its states, and try the candidates that the bounds suggest.

    Return the bound that the shares are shares of, the free variables, and the blocks for reuse.
    """
    shares, upper, is_ours = work.shares, work.upper, checking >= LINEAR
    shaped = split_exclusive(graph, len(domains.states)) if is_ours else graph
    root = len(shaped.nodes) - 1
    work.budget.spent += 12 * len(shaped.child) + 500
    unit = fill_values(shaped, 0, root, UPPER if is_ours else MARGINAL, domains.states, upper)
    scope = work.scope[: follow_tree(shaped, root, upper, work.scope[:0], domains.states, work.scope)]
    if checking == LINEAR and not fathom(ranking, unit):
        try_candidate(graph, domains, rules, ranking, work)
    if fathom(ranking, unit):
        return unit, scope, blocks
    positions = number_states(scope, domains.slot_start, shares)
    if checking == BLOCKS:
        blocks, cost = lay_out(shaped, shares, blocks, work.max_block_cells)
        work.budget.spent += cost
        fill_blocks(shaped, shares, blocks, upper)
        unit = times(shaped.scale, upper[root])
    if checking != MARGINAL_CHECK:
        bound_states(shaped, shares, blocks, upper, work.flow, positions)
    if is_ours and (suggest(scope, domains, shares) or checking == BLOCKS):
        try_candidate(graph, domains, rules, ranking, work)
    unit = _bound_under_rules(shaped, scope, unit, passes * is_ours, domains, rules, ranking, work)
    if ranking.summary.has_improved and checking == BLOCKS and not fathom(ranking, unit):
        climb(graph, scope, FEW_FLIPS, domains, rules, ranking, work)
    return unit, scope, blocks


@allocating
def _bound_under_rules(
    graph: Graph,
    scope: Longs,
    bound: Wide,
    passes: int,
    domains: Domains,
    rules: RuleArrays | None,
    ranking: Ranking,
    work: Workspace,
) -> Wide:
    """Tighten the bounds by the rows that the candidate breaks, each giving the next candidate."""
    if rules is None:
        return bound
    for turn in range(len(rules.rows) * passes):
        row = turn % len(rules.rows)
        if passes and not row_holds(rules, rules.rows[row], domains.states) and not fathom(ranking, bound):
            bound = bound_by_totals(graph, scope, rules, row, bound, threshold(ranking), domains, work)
            try_candidate(graph, domains, rules, ranking, work)
            passes = 0 if must_stop(work.budget) else passes - 1
    prioritize_broken(rules, scope, domains)
    if mend(rules, domains, work.shares):
        try_candidate(graph, domains, rules, ranking, work)
    return bound
