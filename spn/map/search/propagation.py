"""Constraint propagation: removing the states that some rule cannot complete."""

from padd.plumbing.jit import inner
from padd.plumbing.records import Record
from spn.map.graph.domains import Domains, remove
from spn.map.search.budget import must_stop
from spn.map.search.rule_arrays import RuleArrays, row_range, term_range
from spn.map.tuning import UNINTERRUPTED_SWEEPS


@inner
def propagate(rules: RuleArrays | None, domains: Domains, budget: Record) -> tuple[bool, bool]:
    """Propagate to a fixed point. Tell whether the rules can still hold, and whether the budget cut the work short."""
    if rules is None:
        return True, False
    mark, sweeps = -1, 0
    while mark != domains.trail.length:
        if sweeps > UNINTERRUPTED_SWEEPS and must_stop(budget):
            return True, True
        mark, sweeps = domains.trail.length, sweeps + 1
        budget.spent += 10 * (len(rules.coefficients) + len(rules.arcs))
        for at in range(len(rules.rows)):  # To and fro, so that a chain of rows settles in either order.
            if not _propagate_row(rules, rules.rows[at if sweeps % 2 else len(rules.rows) - 1 - at], domains):
                return False, False
        for automaton in rules.automata:
            if not _propagate_automaton(rules, automaton, domains):
                return False, False
    return True, False


@inner
def _propagate_row(rules: RuleArrays, row: Record, domains: Domains) -> bool:
    least, most = row_range(rules, row, domains)
    if least > row.upper or most < row.lower:
        return False
    for at in range(row.first, row.end):
        term = rules.terms[at]
        low, high = term_range(rules, term, domains)
        first = domains.slot_start[term.variable]
        for slot in range(first, domains.slot_start[term.variable + 1]):
            coefficient = rules.coefficients[term.first + slot - first]
            is_hopeless = least - low + coefficient > row.upper or most - high + coefficient < row.lower
            if domains.allowed[slot] and is_hopeless and not remove(domains, slot):
                return False
    return True


@inner
def _propagate_automaton(rules: RuleArrays, automaton: Record, domains: Domains) -> bool:
    marks, arcs, end = rules.marks, rules.arcs, automaton.end
    for node in range(automaton.nodes):
        marks[node].is_reached, marks[node].reaches_end = node == 0, node == automaton.nodes - 1
    for at in range(automaton.first, end):
        marks[arcs[at].target].is_reached |= marks[arcs[at].source].is_reached & domains.allowed[arcs[at].slot]
    if not marks[automaton.nodes - 1].is_reached:
        return False
    while end > automaton.first:  # One layer at a time, from the last.
        variable = arcs[end - 1].variable
        slots = range(domains.slot_start[variable], domains.slot_start[variable + 1])
        for slot in slots:
            marks[slot].is_on_path = False
        while end > automaton.first and arcs[end - 1].variable == variable:
            end -= 1
            arc = arcs[end]
            if marks[arc.source].is_reached and marks[arc.target].reaches_end and domains.allowed[arc.slot]:
                marks[arc.source].reaches_end = marks[arc.slot].is_on_path = True
        for slot in slots:
            if domains.allowed[slot] and not marks[slot].is_on_path:
                remove(domains, slot)
    return True
