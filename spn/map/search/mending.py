"""Turning a candidate that nearly keeps the linear rows into one that does."""

from padd.plumbing.jit import inner
from spn.map.graph.domains import Domains
from spn.map.search.bounds import Shares
from spn.map.search.rule_arrays import RuleArrays, row_total
from spn.map.tuning import MAX_MENDING_CHANGES


@inner
def mend(rules: RuleArrays, domains: Domains, shares: Shares) -> bool:
    """Make the best-scored changes that bring each broken row closer. Tell whether there were any."""
    changes = 0
    for row in rules.rows:
        lower, upper, total = row.lower, row.upper, row_total(rules, row, domains.states)
        while not lower <= total <= upper and changes < MAX_MENDING_CHANGES:
            best_slot, best_total, best_score = -1, total, -1.0
            for at in range(row.first, row.end):
                variable, first = rules.terms[at].variable, rules.terms[at].first
                others = total - rules.coefficients[first + domains.states[variable]]
                for state in range(domains.slot_start[variable + 1] - domains.slot_start[variable]):
                    slot, moved = domains.slot_start[variable] + state, others + rules.coefficients[first + state]
                    is_closer = max(lower - moved, moved - upper) < max(lower - total, total - upper)
                    if is_closer and domains.allowed[slot]:
                        score = shares.score[shares.position[variable] + state]
                        if score > best_score:
                            best_slot, best_total, best_score = slot, moved, score
            if best_slot < 0:
                return False
            variable, total, changes = domains.owner[best_slot], best_total, changes + 1
            domains.states[variable] = best_slot - domains.slot_start[variable]
    return changes > 0
