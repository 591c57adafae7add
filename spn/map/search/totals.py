"""Bounds that know about one linear row: each node holds a bound for each total that its variables can add.

A product takes the max-convolution of its children's, and a sum adds them total by total. A downward pass
then bounds each state. Large coefficients are divided by a unit and rounded, and the row is widened to match.
These passes work in logs, since convolutions only add.
"""

import math
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import allocating, inlined, inner
from padd.plumbing.records import Record
from spn.base.arrays import Floats, Longs
from spn.base.precision import MAX_PRECISE_LOG
from spn.map.graph.domains import Domains
from spn.map.graph.structure import MAX, Graph
from spn.map.graph.wide import ZERO, Wide, Wides, divided, from_log, log_of, ratio, smaller, soft_max, times
from spn.map.search.bounds import FLOOR, Shares
from spn.map.search.budget import must_stop
from spn.map.search.multipliers import bisect_multiplier, excess, fill_penalties, step_multipliers
from spn.map.search.rule_arrays import RuleArrays, row_range, row_total, term_range
from spn.map.search.workspace import Workspace
from spn.map.tuning import BISECTIONS, COARSE_TOTALS, LONG_ROW, MAX_TOTAL_CELLS, MAX_WORK_PER_CELL
from spn.model.circuit import LEAF, PRODUCT


class _Totals(NamedTuple):
    step: Longs  # By slot, what it adds to the total,
    penalties: Floats  # and what the other rows' multipliers take from its log value.
    start: Longs  # By node, where its totals start in `inside` and `outside`.
    inside: Floats  # The node's bound when its variables add that total.
    outside: Floats  # A bound on what the rest of the graph multiplies that by.
    prefixes: Floats  # Scratch: the convolutions of a product's first children, and then of what follows them.
    target: Longs  # By node, the total that the candidate gives it, or -1.
    gain: Floats  # By slot, its bound over the root's.
    best_gain: Floats  # By variable, the same with each leaf at its best state.


@allocating
def bound_by_totals(
    graph: Graph,
    scope: Longs,
    rules: RuleArrays,
    number: int,
    known: Wide,
    aim: Wide,
    domains: Domains,
    work: Workspace,
) -> Wide:
    """Tighten the `known` bound and its shares under a row. Leave a candidate in the domains.

    The multipliers then take a step, which tries to bring the bound down to `aim`. A long row is first bounded
    by its own multiplier alone, which usually leaves few variables for its totals.
    """
    size, slots, row = len(graph.nodes), len(domains.owner), rules.rows[number]
    step, penalties, start = np.empty(slots, np.int64), np.empty(slots, np.float64), np.empty(size + 1, np.int64)
    if abs(log_of(work.upper[size - 1])) > MAX_PRECISE_LOG:
        return known
    is_long = False
    for totals in max(COARSE_TOTALS, row.end - row.first), COARSE_TOTALS, 1:
        lowest, highest, unit = _find_steps(scope, rules, row, totals, domains, step)
        scratch, cost = _lay_out_totals(graph, domains, step, highest, start)
        is_long |= row.multiplier == 0 and totals > LONG_ROW and cost > LONG_ROW * len(graph.child)
        fits = max(start[size], scratch) <= MAX_TOTAL_CELLS and cost <= MAX_WORK_PER_CELL * MAX_TOTAL_CELLS
        if fits and not is_long:
            break
    work.budget.spent += 3 * cost + 50 * len(graph.child)
    exempt = number if unit == 1 else -1  # A rounded row's own multiplier makes up for some of the rounding.
    tables = _Totals(
        step,
        penalties,
        start,
        inside=np.empty(start[size], np.float64),
        outside=np.empty(start[size], np.float64),
        prefixes=np.empty(scratch, np.float64),
        target=np.empty(size, np.int64),
        gain=np.empty(slots, np.float64),
        best_gain=np.empty(len(domains.states), np.float64),
    )
    too_weak, enough = 0.0, math.inf
    for left in range(BISECTIONS * is_long, -1, -1):
        credit = fill_penalties(rules, exempt, scope, domains, penalties)
        _fill_inside(graph, domains, work.upper, tables)
        best = _aim_root(tables, size - 1, lowest)
        if best == -math.inf:
            return ZERO
        _fill_outside(graph, scope, domains, best, tables)
        if not left or must_stop(work.budget) or excess(row, row_total(rules, row, domains.states)) == 0:
            break
        work.budget.spent += 50 * len(graph.child)
        too_weak, enough = bisect_multiplier(rules, row, domains.states, too_weak, enough, left == 1)
    own = times(graph.scale, from_log(best + credit))
    bound = smaller(known, own)
    _lower_shares(scope, domains, ratio(known, bound), log_of(divided(own, bound)), tables, work.shares)
    # Where answers tie, a step would set a bisected multiplier back to 0, and the row would never get its totals.
    step_multipliers(rules, number if is_long else exempt, domains.states, log_of(own) - log_of(aim))
    return bound


@inner
def _find_steps(
    scope: Longs, rules: RuleArrays, row: Record, totals: int, domains: Domains, step: Longs
) -> tuple[int, int, int]:
    """Count from the end of the row's range that needs fewer totals. Return those that may pass, and their unit."""
    least, most = row_range(rules, row, domains)
    lower, upper = max(row.lower, least), min(row.upper, most)
    is_rising = upper - least <= most - lower
    lower, upper = (lower - least, upper - least) if is_rising else (most - upper, most - lower)
    unit = max(1, upper // totals)
    for variable in scope:
        for slot in range(domains.slot_start[variable], domains.slot_start[variable + 1]):
            step[slot] = 0
    for at in range(row.first, row.end):
        term = rules.terms[at]
        low, high = term_range(rules, term, domains)
        first, lost = domains.slot_start[term.variable], 0
        for slot in range(first, domains.slot_start[term.variable + 1]):
            coefficient = rules.coefficients[term.first + slot - first]
            amount = (coefficient - low if is_rising else high - coefficient) if domains.allowed[slot] else 0
            step[slot], lost = amount // unit, max(lost, amount % unit)
        lower -= lost
    return max(0, -(-lower // unit)), upper // unit, unit


@inner
def _lay_out_totals(graph: Graph, domains: Domains, step: Longs, highest: int, start: Longs) -> tuple[int, int]:
    """Lay out the totals. Return the scratch that the widest product needs, and the work of all passes."""
    start[0] = scratch = work = 0
    for n in range(len(graph.nodes)):
        node, reach = graph.nodes[n], 0
        for at in range(node.first, node.end):
            if node.kind >= LEAF:
                reach = max(reach, step[domains.slot_start[node.variable] + at - node.first])
                continue
            length = start[graph.child[at] + 1] - start[graph.child[at]]
            work += length * (min(reach, highest) + 1 if node.kind == PRODUCT else 10)
            reach = reach + length - 1 if node.kind == PRODUCT else max(reach, length - 1)
        start[n + 1] = start[n] + min(reach, highest) + 1
        if node.kind == PRODUCT:
            scratch = max(scratch, (node.end - node.first + 3) * (min(reach, highest) + 1))
    return scratch, work


@inlined
def _totals_of(tables: _Totals, n: int) -> slice:
    return slice(tables.start[n], tables.start[n + 1])


@inner
def _convolve_children(graph: Graph, n: int, tables: _Totals) -> None:
    """Fill row `i` of `prefixes` with the max-convolution of a product's first `i` children."""
    node, length = graph.nodes[n], tables.start[n + 1] - tables.start[n]
    after = tables.prefixes[:length]
    for total in range(length):
        after[total] = -math.inf if total else 0.0
    for edge in range(node.first, node.end):
        at = (edge - node.first + 1) * length
        before, after = after, tables.prefixes[at : at + length]
        part = tables.inside[_totals_of(tables, graph.child[edge])]
        for total in range(length):
            after[total] = before[total] + part[0]
        for added in range(1, len(part)):
            value, shifted = part[added], after[added:]
            for total in range(length - added if value > -math.inf else 0):
                shifted[total] = max(shifted[total], before[total] + value)


@inner
def _fill_inside(graph: Graph, domains: Domains, upper: Wides, tables: _Totals) -> None:
    for n in range(len(graph.nodes)):
        node, own = graph.nodes[n], tables.inside[_totals_of(tables, n)]
        tables.target[n] = -1
        for total in range(len(own)):
            own[total] = tables.outside[tables.start[n] + total] = -math.inf
        if node.kind >= LEAF:
            for at in range(node.first, node.end):
                slot = domains.slot_start[node.variable] + at - node.first
                total = tables.step[slot]
                if total < len(own):
                    own[total] = max(own[total], log_of(graph.table[at]) - tables.penalties[slot])
        elif node.kind == PRODUCT:
            _convolve_children(graph, n, tables)
            for total in range(len(own)):
                own[total] = tables.prefixes[(node.end - node.first) * len(own) + total]
        else:
            for edge in range(node.first, node.end):
                weight, part = log_of(graph.weight[edge]), tables.inside[_totals_of(tables, graph.child[edge])]
                for total in range(len(part)):
                    term = weight + part[total]
                    own[total] = max(own[total], term) if node.kind == MAX else soft_max(own[total], term, 1.0)
            limit = log_of(upper[n])
            for total in range(len(own)):
                own[total] = min(own[total], limit)


@inner
def _aim_root(tables: _Totals, root: int, lowest: int) -> float:
    """Open the root's passing totals, aim the candidate at the best, and return its bound."""
    best = -math.inf
    for at in range(tables.start[root] + lowest, tables.start[root + 1]):
        tables.outside[at] = 0.0
        if tables.inside[at] > best:
            best, tables.target[root] = tables.inside[at], at - tables.start[root]
    return best


@inner
def _fill_outside(graph: Graph, scope: Longs, domains: Domains, best: float, tables: _Totals) -> None:
    for variable in scope:
        tables.best_gain[variable] = 0.0
        for slot in range(domains.slot_start[variable], domains.slot_start[variable + 1]):
            tables.gain[slot] = 0.0
    for n in range(len(graph.nodes) - 1, -1, -1):
        node, own, target = graph.nodes[n], tables.outside[_totals_of(tables, n)], tables.target[n]
        if node.kind == PRODUCT:
            _pass_down_product(graph, n, tables)
            continue
        chosen, chosen_value, largest = -1, -math.inf, 0.0
        for at in range(node.first, node.end):
            if node.kind >= LEAF:
                slot = domains.slot_start[node.variable] + at - node.first
                value = log_of(graph.table[at]) - tables.penalties[slot]
                if tables.step[slot] < len(own) and own[tables.step[slot]] + value > -math.inf:
                    gain = max(math.exp(min(own[tables.step[slot]] + value - best, 200.0)), FLOOR)
                    tables.gain[slot] += gain
                    largest = max(largest, gain)
                value = value if tables.step[slot] == target else -math.inf
            else:
                weight, part = log_of(graph.weight[at]), tables.outside[_totals_of(tables, graph.child[at])]
                for total in range(len(part)):
                    part[total] = soft_max(part[total], own[total] + weight, 1.0)
                fits = 0 <= target < len(part)
                value = weight + tables.inside[tables.start[graph.child[at]] + target] if fits else -math.inf
            if value > chosen_value:
                chosen, chosen_value = at, value
        if node.kind >= LEAF:
            tables.best_gain[node.variable] += largest
            domains.states[node.variable] = chosen - node.first if chosen >= 0 else domains.states[node.variable]
        elif chosen >= 0:
            tables.target[graph.child[chosen]] = target


@inner
def _pass_down_product(graph: Graph, n: int, tables: _Totals) -> None:
    """Take the children from the last. `rest` bounds all that follows, by the total of the children so far."""
    node, length, target = graph.nodes[n], tables.start[n + 1] - tables.start[n], tables.target[n]
    _convolve_children(graph, n, tables)
    at = (node.end - node.first + 1) * length
    rest, spare = tables.prefixes[at : at + length], tables.prefixes[at + length : at + 2 * length]
    for total in range(length):
        rest[total] = tables.outside[tables.start[n] + total]
    for edge in range(node.end - 1, node.first - 1, -1):
        below, before = graph.child[edge], tables.prefixes[(edge - node.first) * length :]
        inside, outside = tables.inside[_totals_of(tables, below)], tables.outside[_totals_of(tables, below)]
        chosen, chosen_value = -1, -math.inf
        for total in range(length):
            spare[total] = -math.inf
        for added in range(len(inside)):
            value, shifted, best = inside[added], rest[added:], -math.inf
            for total in range(length - added if value > -math.inf else 0):
                best = max(best, before[total] + shifted[total])
                spare[total] = max(spare[total], shifted[total] + value)
            outside[added] = soft_max(outside[added], best, 1.0)
            if added <= target and before[target - added] + value > chosen_value:
                chosen, chosen_value = added, before[target - added] + value
        rest, spare = spare, rest
        if chosen >= 0:
            tables.target[below], target = chosen, target - chosen


@inner
def _lower_shares(
    scope: Longs, domains: Domains, rise: float, log_share: float, tables: _Totals, shares: Shares
) -> None:
    """Restate the old shares, by `rise`, as shares of the new bound, and lower them by the gains."""
    for variable in scope:
        first = domains.slot_start[variable]
        for slot in range(first, domains.slot_start[variable + 1]):
            position, gain = shares.position[variable] + slot - first, tables.gain[slot]
            share = max(math.exp(log_share + min(math.log(gain), 0.0)), FLOOR) if gain > 0 else 0.0
            shares.share[position] = min(shares.share[position] * rise, share, 1.0)
            shares.score[position] = gain / tables.best_gain[variable]
