"""What the search does with the bounds on states: suggest a candidate, rule states out, and pick a branch."""

from padd.plumbing.jit import inlined, inner
from spn.base.arrays import Longs
from spn.map.graph.domains import Domains, choose, remove
from spn.map.graph.structure import Graph, span
from spn.map.graph.wide import ZERO, Wide, larger, less, scaled
from spn.map.search.bounds import Shares
from spn.map.search.ranking import Ranking, fathom
from spn.map.search.rule_arrays import RuleArrays
from spn.map.tuning import CONSTRAINT_PRIORITY, NO_LOSS
from spn.model.circuit import LEAF


@inlined
def _two_best(variable: int, domains: Domains, shares: Shares) -> tuple[int, float, float]:
    """Return a variable's best-scored allowed slot, its score, and the runner-up's."""
    shift = shares.position[variable] - domains.slot_start[variable]
    best_slot, best, second = -1, -1.0, -1.0
    for slot in range(domains.slot_start[variable], domains.slot_start[variable + 1]):
        score = shares.score[slot + shift]
        if domains.allowed[slot] and score > second:
            best_slot, best, second = (slot, score, best) if score > best else (best_slot, best, score)
    return best_slot, best, second


@inner
def suggest(scope: Longs, domains: Domains, shares: Shares) -> bool:
    """Give the candidate each variable's best-scored state. Tell whether that changed it."""
    changed = False
    for variable in scope:
        state = _two_best(variable, domains, shares)[0] - domains.slot_start[variable]
        changed |= state != domains.states[variable]
        domains.states[variable] = state
    return changed


@inner
def filter_states(scope: Longs, unit: Wide, domains: Domains, shares: Shares, ranking: Ranking) -> bool:
    """Remove the states whose bound, `unit` times their share, cannot rank. False means a variable has none."""
    for variable in scope:
        shift = shares.position[variable] - domains.slot_start[variable]
        for slot in range(domains.slot_start[variable], domains.slot_start[variable + 1]):
            share = shares.share[slot + shift]
            is_hopeless = domains.allowed[slot] and fathom(ranking, scaled(unit, share) if share > 0 else ZERO)
            if is_hopeless and not remove(domains, slot):
                return False
    return True


@inner
def fix_dominant(graph: Graph, scope: Longs, rules: RuleArrays | None, domains: Domains, shares: Shares) -> None:
    """Fix each variable to a state that is best in all its leaves, unless a rule mentions it. Some optimum remains."""
    for node in graph.nodes:
        if node.kind >= LEAF:
            best = graph.table[node.first]
            for at in range(node.first + 1, node.end):
                best = larger(best, graph.table[at])
            for at in span(node):
                shares.total[shares.position[node.variable] + at - node.first] += less(graph.table[at], best)
    for variable in scope:
        is_free = rules is None or not rules.is_mentioned[variable]
        shift = shares.position[variable] - domains.slot_start[variable]
        for slot in range(domains.slot_start[variable], domains.slot_start[variable + 1]):
            if is_free and shares.total[slot + shift] == 0 and domains.allowed[slot]:
                choose(domains, slot)
            shares.total[slot + shift] = 0.0


@inner
def pick_branch(scope: Longs, rules: RuleArrays | None, domains: Domains, shares: Shares) -> tuple[int, float]:
    """Return the slot to try first, and the share that its variable's other states have.

    The best variable is the one that costs the bound most whichever way it goes.
    """
    chosen, chosen_cost = -1, -1.0
    for variable in scope:
        if domains.left[variable] > 1:
            slot, best, second = _two_best(variable, domains, shares)
            cost = (NO_LOSS - best) * (NO_LOSS - second)
            if rules is not None:
                cost += CONSTRAINT_PRIORITY * rules.priority[variable]
            if cost > chosen_cost:
                chosen, chosen_cost = slot, cost
    variable, rest = domains.owner[chosen], 0.0
    for slot in range(domains.slot_start[variable], domains.slot_start[variable + 1]):
        if slot != chosen and domains.allowed[slot]:
            rest = max(rest, shares.share[shares.position[variable] + slot - domains.slot_start[variable]])
    return chosen, rest
