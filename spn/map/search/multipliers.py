"""Lagrangian prices, which let a bound that follows one linear row feel the others.

An assignment that keeps a row has no slack below zero, so multiplying its value by `exp(price * slack)` cannot
lower it. The factor splits over the variables and so folds into the leaves. Any prices give a valid bound;
subgradient steps look for good ones.
"""

import math

from padd.plumbing.jit import inlined, inner
from spn.base.arrays import Floats, Longs
from spn.map.graph.domains import Domains
from spn.map.search.rules import Rules, row_range, row_total, term_range

# The best answer so far may be poor, so a step aims only this many nats down, and more while steps fall short.
_LEAST_REACH = 2.0


@inner
def charge(rules: Rules, exempt: int, scope: Longs, domains: Domains, charges: Floats) -> float:
    """Fill `charges` with what each slot's log value loses, from 0 up. Return what the whole's log value gains."""
    for variable in scope:
        for slot in range(domains.slot_start[variable], domains.slot_start[variable + 1]):
            charges[slot] = 0.0
    credit = 0.0
    for row in range(len(rules.rows)):
        price = rules.prices[row]  # Positive for the upper limit, negative for the lower.
        least, most = row_range(rules, row, domains)
        is_binding = rules.rows[row, 3] < most if price > 0 else rules.rows[row, 2] > least
        if row == exempt or price == 0 or not is_binding:
            continue
        credit += price * (rules.rows[row, 3] - least if price > 0 else rules.rows[row, 2] - most)
        for term in range(rules.rows[row, 0], rules.rows[row, 1]):
            low, high = term_range(rules, term, domains)
            first = domains.slot_start[rules.terms[term, 0]]
            for slot in range(first, domains.slot_start[rules.terms[term, 0] + 1]):
                coefficient = rules.coefficients[rules.terms[term, 1] + slot - first]
                charges[slot] += price * (coefficient - (low if price > 0 else high))
    return credit * (1 + 1e-13)  # The charges cancel most of it, but not its rounding.


@inner
def adjust_prices(rules: Rules, exempt: int, states: Longs, gap: float) -> None:
    """Take Polyak's step from the candidate of a bound that lies `gap` nats above where it should."""
    length = 0.0
    for row in range(len(rules.rows)):
        length += (_excess(rules, row, states) / rules.norms[row]) ** 2 if row != exempt else 0.0
    for row in range(len(rules.rows) if length > 0 else 0):
        if row != exempt:
            old, excess, reach = rules.prices[row], _excess(rules, row, states), rules.reaches[row]
            reach = min(2 * abs(reach), length) if reach * excess > 0 else abs(reach) / 4
            rules.reaches[row] = math.copysign(max(reach, _LEAST_REACH), excess)
            aim = min(max(gap, 0.0), abs(rules.reaches[row]))
            new = old + aim / max(length, 0.1) * excess / rules.norms[row] ** 2
            rules.prices[row] = new if old * new >= 0 else 0.0


@inlined
def _excess(rules: Rules, row: int, states: Longs) -> float:
    """Return how far the candidate lies above the limit that is priced, or that it breaks."""
    total, price, lower, upper = (
        row_total(rules, row, states),
        rules.prices[row],
        rules.rows[row, 2],
        rules.rows[row, 3],
    )
    return float(total - (upper if price > 0 else lower if price < 0 else min(max(total, lower), upper)))
