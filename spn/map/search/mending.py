"""Turning a candidate that nearly keeps the linear rows into one that does."""

from padd.plumbing.jit import inner
from spn.map.graph.domains import Domains
from spn.map.search.bounds import Shares
from spn.map.search.rules import Rules, row_total

_MAX_CHANGES = 100


@inner
def repair(rules: Rules, domains: Domains, shares: Shares) -> bool:
    """Make the most promising changes that bring each broken row closer. Tell whether there were any."""
    changes = 0
    for row in range(len(rules.rows)):
        lower, upper, total = rules.rows[row, 2], rules.rows[row, 3], row_total(rules, row, domains.states)
        while not lower <= total <= upper and changes < _MAX_CHANGES:
            best_slot, best_total, best_promise = -1, total, -1.0
            for term in range(rules.rows[row, 0], rules.rows[row, 1]):
                variable, first = rules.terms[term, 0], rules.terms[term, 1]
                others = total - rules.coefficients[first + domains.states[variable]]
                for state in range(domains.slot_start[variable + 1] - domains.slot_start[variable]):
                    slot, moved = domains.slot_start[variable] + state, others + rules.coefficients[first + state]
                    is_closer = max(lower - moved, moved - upper) < max(lower - total, total - upper)
                    if is_closer and domains.allowed[slot]:
                        promise = shares.promise[shares.position[variable] + state]
                        if promise > best_promise:
                            best_slot, best_total, best_promise = slot, moved, promise
            if best_slot < 0:
                return False
            variable, total, changes = domains.owner[best_slot], best_total, changes + 1
            domains.states[variable] = best_slot - domains.slot_start[variable]
    return changes > 0
