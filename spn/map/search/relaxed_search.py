"""Best-first search on the Lagrangian relaxation, for tasks whose rules fight the network in many places.

A step splits a term of the highest open branch, while that lowers its bound. Otherwise it rules states out by the sum
of the terms' bounds, gives the depth-first search a brief chance to finish, and branches.
"""

import copy
import heapq
import itertools
import math
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Floats, Longs, ranks
from spn.base.precision import MAX_PRECISE_LOG
from spn.map import tuning
from spn.map.graph.domains import Domains, free_slots, remove
from spn.map.graph.structure import Graph, has_layers_of_sums
from spn.map.graph.wide import from_log
from spn.map.search.beams import search_by_beams
from spn.map.search.covers import Working
from spn.map.search.diving import dive
from spn.map.search.propagation import propagate
from spn.map.search.ranking import Ranking, bound_rest, fathom
from spn.map.search.relaxation import relax
from spn.map.search.rule_arrays import RuleArrays
from spn.map.search.subproblems import back_to, explore_briefly
from spn.map.search.terms import Term, best_first, log_total, split
from spn.map.search.workspace import State, Workspace


class _Branch(NamedTuple):
    """The assignments that use none of the slots in `removed`, and at which `graph` is positive."""

    removed: Longs
    graph: Graph
    terms: list[Term]  # They add up to the graph. The highest bound comes first.


def search_by_relaxation(graph: Graph, state: State) -> Working[None]:
    """Rank assignments and lower the bound on the others, until none is left. Without rules, do nothing."""
    if state[1] is None or not len(graph.nodes):
        return
    domains, rules = copy.deepcopy(state[:2])  # Other methods narrow their own between the steps.
    ranking, work = state[2], state[3]._replace(gap=copy.deepcopy(state[3].gap))
    state, mark, budget = (domains, rules, ranking, work), int(domains.trail.length), work.budget
    assert rules is not None
    yield 0.0
    if not _remove_all(np.empty(0, np.int64), domains, rules, work):
        _bound_rest(ranking, -math.inf)
        return
    graph = graph._replace(cap=graph.cap[:0])  # Caps do not hold once it is reweighted.
    relaxed = relax(graph, np.zeros(len(rules.rows) + len(rules.priced)), tuning.FIRST_SHARPNESSES, state)
    if MAX_PRECISE_LOG < abs(relaxed.log_bound) < math.inf:
        return
    whole = Term(relaxed.log_bound, relaxed.multipliers, graph)
    _bound_rest(ranking, whole.log_bound)
    if has_layers_of_sums(graph) and whole.log_bound > -math.inf:
        yield from dive(graph, whole, state)
        yield from search_by_beams(graph, relaxed.reweighted, state)
    waiting = [(-whole.log_bound, 0, _Branch(np.empty(0, np.int64), graph, best_first([whole])))]
    numbers, room, dive_credit = itertools.count(1), tuning.MAX_HELD_EDGES, 0.0
    while waiting:
        yield 0.0
        priority, _, problem = heapq.heappop(waiting)
        back_to(domains, mark)
        if not _is_hopeless(ranking, -priority) and _remove_all(problem.removed, domains, rules, work):
            start = budget.spent
            yield from dive(problem.graph, problem.terms[0], state) if dive_credit >= 0 else ()
            middle = budget.spent
            if (at := _next_to_split(problem.terms)) is not None and room > 0:
                parts = yield from _split_term(problem, at, state)
                room -= sum(map(_edges, parts)) - _edges(problem)
            else:
                parts = yield from _narrow_and_branch(problem, mark, state)
            dive_credit += tuning.DIVING_SHARE * (budget.spent - middle) - (middle - start)
            for part in parts:  # Of equal bounds, the latest comes first.
                heapq.heappush(waiting, (max(priority, -log_total(part.terms)), -next(numbers), part))
        _bound_rest(ranking, -waiting[0][0] if waiting else -math.inf)


def _edges(problem: _Branch) -> int:
    return sum(len(term.graph.child) for term in problem.terms)


def _next_to_split(terms: list[Term]) -> int | None:
    least = log_total(terms) + math.log(tuning.NEGLIGIBLE_TERM)
    return next((at for at, term in enumerate(terms) if term.may_split and term.log_bound > least), None)


def _split_term(problem: _Branch, at: int, state: State) -> Working[list[_Branch]]:
    terms = problem.terms
    children, are_apart = yield from split(terms[at], len(terms) == 1, state)
    if are_apart:
        return [problem._replace(graph=child.graph, terms=[child]) for child in children]
    return [problem._replace(terms=best_first([*terms[:at], *children, *terms[at + 1 :]]))]


def _narrow_and_branch(problem: _Branch, mark: int, state: State) -> Working[list[_Branch]]:
    """Relax again the terms that matter. Return what is left of the branch, in two."""
    domains, rules, ranking, work = state
    fresh: list[Term] = []
    stale, before = problem.terms, work.budget.spent
    log_bounds, usage = np.full(len(domains.allowed), -math.inf), np.zeros(len(domains.allowed))
    while stale and log_total(stale) >= log_total(fresh) + math.log(tuning.NEGLIGIBLE_TERM):
        yield 0.0
        term, *stale = stale
        relaxed = relax(term.graph, term.multipliers, tuning.LATER_SHARPNESSES, state)
        fresh.append(term._replace(log_bound=min(relaxed.log_bound, term.log_bound), multipliers=relaxed.multipliers))
        if _is_hopeless(ranking, log_total(fresh + stale)):
            return []
        if fresh[-1].log_bound > -math.inf:
            log_bounds = np.logaddexp(log_bounds, np.minimum(relaxed.log_bounds, term.log_bound))
            usage += (relaxed.usage - usage) * math.exp(fresh[-1].log_bound - log_total(fresh))
    slots, log_bounds = free_slots(domains), np.logaddexp(log_bounds, log_total(stale))
    if not _remove_all(_hopeless(slots, log_bounds, ranking), domains, rules, work):
        return []
    if not explore_briefly(problem.graph, tuning.BRIEF_SEARCH * (work.budget.spent - before), state):
        return []
    removed, terms = domains.removed[mark : domains.trail.length], best_first(fresh + stale)
    branches = _branches(usage, log_total(terms) - log_bounds, domains)
    return [_Branch(np.append(removed, branch), problem.graph, terms) for branch in branches]


def _branches(usage: Floats, losses: Floats, domains: Domains) -> list[Longs]:
    """Return the slots that each of two branches removes: a variable's most used state, and its others.

    The best variable is the one that costs the bound most whichever way it goes. Where the relaxation is torn between
    two states, neither has a loss yet, but both will once the multipliers have moved.
    """
    slots = free_slots(domains)
    if not len(slots):  # The search was stopped just short of the only assignment.
        return [slots]
    place = ranks(domains.owner[slots], usage[slots])
    first, second = slots[place == 0], slots[place == 1]
    doubt = usage[first] * (1 - usage[first]) + tuning.NO_LOSS - 1
    slot = first[((doubt + losses[first]) * (doubt + losses[second])).argmax()]
    return [np.array([slot]), slots[(domains.owner[slots] == domains.owner[slot]) & (slots != slot)]]


@kernel
def _remove_all(slots: Longs, domains: Domains, rules: RuleArrays | None, work: Workspace) -> bool:
    """Rule these out, and propagate. False means that nothing is left."""
    for slot in slots:
        if domains.allowed[slot] and not remove(domains, slot):
            return False
    return propagate(rules, domains, work.budget)[0]


@kernel
def _hopeless(slots: Longs, log_bounds: Floats, ranking: Ranking) -> Longs:
    """Keep those of the `slots` whose bounds cannot rank."""
    count = 0
    for slot in slots:
        slots[count] = slot
        count += fathom(ranking, from_log(log_bounds[slot]))
    return slots[:count]


@kernel
def _is_hopeless(ranking: Ranking, log_bound: float) -> bool:
    return fathom(ranking, from_log(log_bound))


@kernel
def _bound_rest(ranking: Ranking, log_bound: float) -> None:
    bound_rest(ranking, from_log(log_bound))
