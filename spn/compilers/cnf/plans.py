"""The orders in which the search may decide a formula's variables."""

import math

import numpy as np

from padd.plumbing.ordering import MIN_FILL, Cost, Ordering, greedy_order
from spn.base.arrays import Bools, Floats, Ints, Longs, offsets, owners, spans
from spn.compilers.cnf.state import Assignment, DecisionPlan, Formula

_LONG_CLAUSE = 40  # A longer clause counts as a chain; as a clique it would take quadratic time.
_WIDEST = 128  # With this many neighbours, a variable is past the help of a careful order.
_CHEAP = 128  # Joint states a variable. Below this, a better order would take longer to find than it saves.
_NARROW = 16  # Up to this width, following the tree is sure to be quick.
_THIN = 8  # So it usually is with this many variables for each one of the width.
_LAST = 1e13  # More than any activity, which grows by one with each conflict.
_SHALLOW = Cost(bits=1.0, height=2.0)  # A neighbour of what has just gone must wait, which halves a chain each round.


def given_plan(formula: Formula, best_only: bool) -> DecisionPlan:
    """Follow the file's own order."""
    return _plan(formula, np.arange(len(formula.is_shown), dtype=np.int32), np.zeros(len(formula.is_shown)), best_only)


def tree_plans(formula: Formula, now: Assignment, best_only: bool) -> tuple[list[DecisionPlan], bool]:
    """Order the variables by the clauses left open. Return the likelier plan first, and whether the tree is narrow."""
    lengths = np.diff(formula.clause_start)
    is_open = (now.left <= lengths) & (now.left > 1)
    variable = formula.literal[np.repeat(is_open, lengths) & (now.true[formula.literal ^ 1] == 0)] // 2
    ordering = _best_ordering(formula.is_shown, *_chain_long_scopes(now.left[is_open], variable.astype(np.int64)))
    order, depth = _top_down(ordering)
    width = _width(ordering)
    thinness = np.count_nonzero(np.bincount(variable)) / (width + 1)
    # The wider the tree, the less its order counts against the number of open clauses.
    narrow = _plan(formula, order, -3 * depth / depth.max() * math.exp(0.3 * min(thinness, 10)), best_only)
    plans = [narrow, narrow._replace(narrow=False)]
    return plans if width <= _NARROW or (thinness > _THIN and not best_only) else plans[::-1], width <= _NARROW


def _plan(formula: Formula, order: Ints, preference: Floats, best_only: bool) -> DecisionPlan:
    """Put the shown variables first, so that the two branches of a decision never share a projected model."""
    order = order[np.argsort(~formula.is_shown[order], kind="stable")]
    return DecisionPlan(
        order, np.argsort(order).astype(np.int32), preference - _LAST * ~formula.is_shown, True, best_only
    )


def _chain_long_scopes(lengths: Longs, scope: Longs) -> tuple[Longs, Longs]:
    is_long, start = lengths > _LONG_CLAUSE, offsets(lengths)
    links = spans(start[:-1][is_long], lengths[is_long] - 1)
    pairs = np.column_stack((scope[links], scope[links + 1])).ravel()
    start = offsets(np.append(lengths[~is_long], np.full(len(links), 2)))
    return start, np.append(scope[np.repeat(~is_long, lengths)], pairs)


def _best_ordering(is_shown: Bools, start: Longs, scope: Longs) -> Ordering:
    """Return the cheapest of the file's order, breadth first and least fill-in."""
    count = len(is_shown)

    def ordered(cost: Cost) -> Ordering:
        return greedy_order(np.ones(count), start, scope, cost._replace(waits=is_shown & ~is_shown.all()), _WIDEST)

    best = ordered(Cost(bias=-np.arange(count)))
    if best.cells > _CHEAP * count:
        rivals = ordered(Cost(bias=-_breadth_first(count, start, scope))), ordered(MIN_FILL)
        best = min(best, *rivals, key=lambda ordering: ordering.cells)
    # A long, very thin formula gains more from a tree of logarithmic depth than it loses in width.
    if count > 1000 and _width(best) <= 3 and _width(shallow := ordered(_SHALLOW)) <= 10:
        return shallow
    return best


def _width(ordering: Ordering) -> int:
    return int(ordering.bits.max()) - 1 if len(ordering.bits) == len(ordering.order) else _WIDEST


def _breadth_first(count: int, start: Longs, scope: Longs) -> Longs:
    """Return each variable's place in a sweep of its connected part from one end, which suits long, thin graphs."""
    ends, members = start.tolist(), scope.tolist()
    use_start = offsets(np.bincount(scope, minlength=count)).tolist()
    uses = owners(start)[np.argsort(scope, kind="stable")].tolist()

    def reach(first: int) -> list[int]:
        queue, seen = [first], {first}
        for variable in queue:
            scopes = uses[use_start[variable] : use_start[variable + 1]]
            new = {other for at in scopes for other in members[ends[at] : ends[at + 1]]} - seen
            queue += sorted(new, key=lambda other: use_start[other + 1] - use_start[other])
            seen |= new
        return queue

    place, done = np.full(count, -1), 0
    for variable in range(count):
        if place[variable] < 0:
            part = reach(reach(variable)[-1])
            place[part] = np.arange(done, done + len(part))
            done += len(part)
    return place


def _top_down(ordering: Ordering) -> tuple[Ints, Ints]:
    """Return the elimination tree's variables depth first, and the depth of each variable."""
    count, steps = len(ordering.order), len(ordering.bits)
    # By step, the step of its first neighbour to go. What the order gave up on is a chain.
    above = np.append(np.full(steps, count), np.arange(steps + 1, count + 1))
    np.minimum.at(above, owners(ordering.start), np.argsort(ordering.order)[ordering.neighbours])
    parent, children = above.tolist(), [list[int]() for _ in range(count + 1)]  # The last holds the roots.
    for step in range(count):
        children[parent[step]].append(step)
    visited, depth, stack = [], [0] * (count + 1), children[count]
    while stack:
        visited.append(step := stack.pop())
        depth[step] = depth[parent[step]] + 1
        stack += children[step]
    return ordering.order[visited].astype(np.int32), np.array(depth, np.int32)[np.argsort(ordering.order)]
