"""The Lagrangian relaxation of all the rules at once, with multipliers tuned until its bound is nearly the least.

The bound has corners wherever two states tie. So the multipliers are tuned on a smooth function just above it, in
which each maximum is a soft one. That only guides: the bound itself is the search's own, on the reweighted graph.
"""

import math
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import inlined, inner, kernel
from spn.base.arrays import Floats, Longs
from spn.base.elementary import exp
from spn.map import tuning
from spn.map.graph.condition import condition
from spn.map.graph.domains import Domains
from spn.map.graph.exclusive import split_exclusive
from spn.map.graph.passes import UPPER, fill_values, follow_tree, list_scope
from spn.map.graph.structure import MAX, Graph, span
from spn.map.graph.wide import from_log, log_of, logs_of, times
from spn.map.search.bounds import bound_states, fill_blocks, lay_out, no_blocks, number_states
from spn.map.search.budget import is_stopped
from spn.map.search.multipliers import excess, fill_penalties
from spn.map.search.prices import charge_automata
from spn.map.search.rule_arrays import RuleArrays, row_range
from spn.map.search.workspace import State, Workspace
from spn.model.circuit import LEAF, PRODUCT

_MAX_MULTIPLIER = 1e3  # Times its row's norm. Larger penalties would cancel the digits that a proof needs.
_SURE_LOSS = 1e-3  # Far above what rounding can do to a total of such penalties.


class Relaxed(NamedTuple):
    """What the relaxation says of a graph, within the domains."""

    log_bound: float
    multipliers: Floats  # By row, times its norm; and then the automata's prices.
    log_bounds: Floats  # By slot, the bound under that state.
    usage: Floats  # By slot, how much of the smooth bound takes that state.
    reweighted: Graph  # At least the graph wherever the rules hold.


class _Smooth(NamedTuple):
    """A graph's numbers in logs, and the scratch of the passes over them."""

    weight: Floats
    table: Floats
    values: Floats  # By node.
    edge_share: Floats  # How much of its node's value an edge gives,
    cell_share: Floats  # or a state of a leaf.
    penalties: Floats
    usage: Floats


def relax(graph: Graph, start: Floats, sharpnesses: tuple[float, ...], state: State) -> Relaxed:
    """Tune the multipliers from `start`, on ever sharper maxima. The rules must be propagated."""
    from scipy.optimize import fmin_l_bfgs_b  # It is slow to import.

    domains, rules, _, work = state
    assert rules is not None
    slots, limits = len(domains.allowed), np.empty((len(start), 2))
    graph, scope, log_scale = _prepare(graph, domains, rules, limits, work)
    usage, log_bounds = domains.allowed.astype(np.float64), np.full(slots, log_scale)
    if not len(graph.nodes):
        return Relaxed(log_scale, start, log_bounds, usage, graph)
    with np.errstate(all="ignore"):  # The weights under a product are not set.
        weight, table = logs_of(graph.weight), logs_of(graph.table)
    values, penalties = np.empty(len(graph.nodes)), np.zeros(slots)
    smooth = _Smooth(weight, table, values, np.empty_like(weight), np.empty_like(table), penalties, usage)
    is_live = limits[:, 0] < limits[:, 1]
    multipliers, slopes = np.clip(start, *limits.T), np.empty(len(start))

    def objective(live: Floats, sharpness: float) -> tuple[float, Floats]:
        multipliers[is_live] = live
        value = _smooth_bound(graph, smooth, scope, multipliers, sharpness, slopes, domains, rules, work)
        return value, slopes[is_live] * (not is_stopped(work.budget))  # A slope of zero ends the descent.

    for sharpness in sharpnesses if is_live.any() else ():
        settings = {"bounds": limits[is_live], "maxfun": tuning.TUNING_STEPS, "maxls": tuning.TUNING_STEPS}
        multipliers[is_live] = fmin_l_bfgs_b(objective, multipliers[is_live], args=(sharpness,), **settings)[0]
    objective(multipliers[is_live], sharpnesses[-1])
    reweighted, log_bound = _bound(
        graph, scope, multipliers[len(rules.rows) :], penalties, log_bounds, domains, rules, work
    )
    return Relaxed(log_bound, multipliers, np.minimum(log_bounds, log_bound), usage, reweighted)


@kernel
def _prepare(
    graph: Graph, domains: Domains, rules: RuleArrays, limits: Floats, work: Workspace
) -> tuple[Graph, Longs, float]:
    """Condition the graph. Give each multiplier its limits: a side of a row that cannot be passed needs none."""
    work.budget.spent += 20 * len(graph.child) + 8 * len(graph.table) + tuning.NUMPY_STEP_WORK
    graph = condition(graph, 0, len(graph.nodes) - 1, domains, work.folding)
    for number in range(len(rules.rows)):
        least, most = row_range(rules, rules.rows[number], domains)
        limits[number, 0] = -_MAX_MULTIPLIER * (least < rules.rows[number].lower)
        limits[number, 1] = _MAX_MULTIPLIER * (most > rules.rows[number].upper)
    for at, slot in enumerate(rules.priced):
        most = _MAX_MULTIPLIER * (domains.allowed[slot] and domains.left[domains.owner[slot]] > 1)
        limits[len(rules.rows) + at, 0], limits[len(rules.rows) + at, 1] = -most, most
    scope = np.empty(len(work.scope), np.int64)
    if not len(graph.nodes):
        return graph, scope, log_of(graph.scale)
    return split_exclusive(graph, len(scope)), scope[: list_scope(graph, scope)], math.inf


@kernel
def _smooth_bound(
    graph: Graph,
    smooth: _Smooth,
    scope: Longs,
    multipliers: Floats,
    sharpness: float,
    slopes: Floats,
    domains: Domains,
    rules: RuleArrays,
    work: Workspace,
) -> float:
    """Return the log of the smooth bound, less the graph's scale, and fill its `slopes` by the multipliers."""
    size = len(graph.child) + len(graph.table) + len(rules.coefficients) + 5 * len(rules.arcs) + 20 * len(multipliers)
    work.budget.spent += 12 * size + tuning.TUNING_STEP_WORK
    for number in range(len(rules.rows)):
        rules.rows[number].multiplier = multipliers[number] / rules.rows[number].norm
    credit = fill_penalties(rules, -1, scope, domains, smooth.penalties)
    prices, taken = multipliers[len(rules.rows) :], slopes[len(rules.rows) :]
    credit += charge_automata(rules, prices, sharpness, domains, smooth.penalties, taken)
    _pass_up(graph, smooth, sharpness, domains.slot_start)
    _pass_down(graph, smooth, scope, domains.slot_start, work.flow)
    for number in range(len(rules.rows)):
        row, total = rules.rows[number], 0.0
        for at in range(row.first, row.end):
            term = rules.terms[at]
            first = domains.slot_start[term.variable]
            for slot in range(first, domains.slot_start[term.variable + 1]):
                total += rules.coefficients[term.first + slot - first] * smooth.usage[slot]
        slopes[number] = -excess(row, total) / row.norm
    for at in range(len(taken)):
        taken[at] -= smooth.usage[rules.priced[at]]
    return float(smooth.values[len(graph.nodes) - 1] + credit)


@inner
def _pass_up(graph: Graph, smooth: _Smooth, sharpness: float, slot_start: Longs) -> None:
    for n in range(len(graph.nodes)):
        node, value = graph.nodes[n], 0.0
        if node.kind >= LEAF:
            for at in span(node):
                slot = slot_start[node.variable] + at - node.first
                smooth.cell_share[at] = smooth.table[at] - smooth.penalties[slot]
            value = _soften(smooth.cell_share[node.first : node.end], sharpness)
        elif node.kind == PRODUCT:
            for edge in span(node):
                value += smooth.values[graph.child[edge]]
                smooth.edge_share[edge] = 1.0
        else:
            for edge in span(node):
                smooth.edge_share[edge] = smooth.weight[edge] + smooth.values[graph.child[edge]]
            value = _soften(smooth.edge_share[node.first : node.end], sharpness if node.kind == MAX else 1.0)
        smooth.values[n] = value


@inlined
def _soften(terms: Floats, sharpness: float) -> float:
    """Return the soft maximum of some logs, and replace each with its share in that."""
    peak, total = -math.inf, 0.0
    for term in terms:
        peak = max(peak, term)
    for at in range(len(terms)):
        terms[at] = exp(sharpness * (terms[at] - peak))
        total += terms[at]
    for at in range(len(terms)):
        terms[at] /= total
    return peak + math.log(total) / sharpness if total > 1 else peak


@inner
def _pass_down(graph: Graph, smooth: _Smooth, scope: Longs, slot_start: Longs, flow: Floats) -> None:
    for variable in scope:
        for slot in range(slot_start[variable], slot_start[variable + 1]):
            smooth.usage[slot] = 0.0
    for n in range(len(graph.nodes)):
        flow[n] = n == len(graph.nodes) - 1
    for n in range(len(graph.nodes) - 1, -1, -1):
        node = graph.nodes[n]
        for at in range(node.first, node.end if flow[n] > tuning.NEGLIGIBLE_PART else 0):
            if node.kind >= LEAF:
                smooth.usage[slot_start[node.variable] + at - node.first] += flow[n] * smooth.cell_share[at]
            else:
                flow[graph.child[at]] += flow[n] * smooth.edge_share[at]


@kernel
def _bound(
    graph: Graph,
    scope: Longs,
    prices: Floats,
    penalties: Floats,
    log_bounds: Floats,
    domains: Domains,
    rules: RuleArrays,
    work: Workspace,
) -> tuple[Graph, float]:
    """Reweight the graph, changing its tables in place. Return it with its log bound, and fill those of the states."""
    credit, shares, root = fill_penalties(rules, -1, scope, domains, penalties), work.shares, len(graph.nodes) - 1
    credit += charge_automata(rules, prices, math.inf, domains, penalties, np.empty(len(prices), np.float64))
    if _are_broken(scope, penalties, credit, domains):
        return graph, -math.inf
    for node in graph.nodes:
        for at in range(node.first, node.end if node.kind >= LEAF else 0):
            penalty = penalties[domains.slot_start[node.variable] + at - node.first]
            graph.table[at] = times(graph.table[at], from_log(-penalty))
    graph = Graph(graph.nodes, graph.child, graph.weight, graph.table, graph.cap, times(graph.scale, from_log(credit)))
    fill_values(graph, 0, root, UPPER, domains.states, work.upper)
    follow_tree(graph, root, work.upper, scope[:0], domains.states, work.scope)
    positions = number_states(work.scope[: len(scope)], domains.slot_start, shares)
    blocks, cost = lay_out(graph, shares, no_blocks(), work.max_block_cells)
    work.budget.spent += cost + 30 * len(graph.table)
    fill_blocks(graph, shares, blocks, work.upper)
    bound_states(graph, shares, blocks, work.upper, work.flow, positions)
    log_bound = log_of(times(graph.scale, work.upper[root]))
    for variable in scope:
        first = domains.slot_start[variable]
        for slot in range(first, domains.slot_start[variable + 1]):
            log_bounds[slot] = log_bound + math.log(shares.share[shares.position[variable] + slot - first])
    return graph, log_bound


@inner
def _are_broken(scope: Longs, penalties: Floats, credit: float, domains: Domains) -> bool:
    """Tell whether every assignment pays more than it gets back, so that none can keep the rules (Farkas's lemma)."""
    least = 0.0
    for variable in scope:
        cheapest = math.inf
        for slot in range(domains.slot_start[variable], domains.slot_start[variable + 1]):
            cheapest = min(cheapest, penalties[slot]) if domains.allowed[slot] else cheapest
        least += cheapest
    return least > credit + _SURE_LOSS
