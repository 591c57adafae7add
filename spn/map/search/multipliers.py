"""Lagrange multipliers, which let a bound that follows one linear row feel the others.

An assignment that keeps a row has no slack below zero, so multiplying its value by `exp(multiplier * slack)` cannot
lower it. The factor splits over the variables and so folds into the leaves. Any multipliers give a valid bound;
subgradient steps look for good ones.
"""

import math

from padd.plumbing.jit import inner
from padd.plumbing.records import Record
from spn.base.arrays import Floats, Longs
from spn.map.graph.domains import Domains
from spn.map.search.rule_arrays import RuleArrays, row_range, row_total, term_range
from spn.map.tuning import LEAST_REACH


@inner
def fill_penalties(rules: RuleArrays, exempt: int, scope: Longs, domains: Domains, penalties: Floats) -> float:
    """Find what each slot's log value loses, from 0 up, to all rows but `exempt`. Return what the whole's gains."""
    for variable in scope:
        for slot in range(domains.slot_start[variable], domains.slot_start[variable + 1]):
            penalties[slot] = 0.0
    credit = 0.0
    for number in range(len(rules.rows)):
        row = rules.rows[number]
        least, most = row_range(rules, row, domains)
        is_upper = row.multiplier > 0
        if number == exempt or row.multiplier == 0 or not (row.upper < most if is_upper else row.lower > least):
            continue
        credit += row.multiplier * (row.upper - least if is_upper else row.lower - most)
        for at in range(row.first, row.end):
            term = rules.terms[at]
            low, high = term_range(rules, term, domains)
            first = domains.slot_start[term.variable]
            for slot in range(first, domains.slot_start[term.variable + 1]):
                coefficient = rules.coefficients[term.first + slot - first]
                penalties[slot] += row.multiplier * (coefficient - (low if is_upper else high))
    return credit * (1 + 1e-13)  # The penalties cancel most of it, but not its rounding.


@inner
def step_multipliers(rules: RuleArrays, exempt: int, states: Longs, gap: float) -> None:
    """Take Polyak's step from the candidate of a bound that lies `gap` nats above where it should."""
    length = 0.0
    for number in range(len(rules.rows)):
        slope = excess(rules.rows[number], row_total(rules, rules.rows[number], states)) / rules.rows[number].norm
        length += slope * slope if number != exempt else 0.0
    for number in range(len(rules.rows) if length > 0 else 0):
        if number != exempt:
            row = rules.rows[number]
            over = excess(row, row_total(rules, row, states))
            # A step that fell short is doubled, and one that overshot is quartered.
            reach = min(2 * abs(row.reach), length) if row.reach * over > 0 else abs(row.reach) / 4
            row.reach = math.copysign(max(reach, LEAST_REACH), over)
            aim = min(max(gap, 0.0), abs(row.reach))
            new = row.multiplier + aim / max(length, 0.1) * over / (row.norm * row.norm)
            row.multiplier = new if row.multiplier * new >= 0 else 0.0


@inner
def bisect_multiplier(
    rules: RuleArrays, row: Record, states: Longs, too_weak: float, enough: float, is_last: bool
) -> tuple[float, float]:
    """Narrow the sizes between which a row's best multiplier lies, given its candidate, and set the next to try."""
    over, size = excess(row, row_total(rules, row, states)), abs(row.multiplier)
    too_weak, enough = (size, enough) if over * row.multiplier >= 0 else (too_weak, size)
    if enough == math.inf:
        size = max(4 * size, math.sqrt(row.end - row.first) / row.norm)  # At first a nat for a typical coefficient.
    else:
        size = enough if is_last else (too_weak + enough) / 2
    row.multiplier = math.copysign(size, row.multiplier if row.multiplier else over)
    return too_weak, enough


@inner
def excess(row: Record, total: float) -> float:
    """Return how far a total lies above the limit that has a multiplier, or that it breaks."""
    nearest = min(max(total, row.lower), row.upper)
    return float(total - (row.upper if row.multiplier > 0 else row.lower if row.multiplier < 0 else nearest))
