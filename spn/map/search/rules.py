"""The user's constraints in the form that the search takes, and their propagation through the domains."""

from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import inlined, inner
from spn.base.arrays import Bools, Floats, Longs, offsets, spans
from spn.constraints.forms import Constraints
from spn.map.graph.domains import Domains, remove
from spn.map.search.workspace import WORK, must_stop


class Rules(NamedTuple):
    rows: Longs  # Each is (first term, end term, lower, upper).
    terms: Longs  # Each is (variable, where the coefficients of its states start).
    coefficients: Longs
    norms: Floats  # By row, the length of its coefficients.
    prices: Floats  # By row; see prices.py.
    reaches: Floats  # By row, how far its price's last step aimed, with the sign of that step.
    automata: Longs  # Each is (first arc, end arc, nodes).
    arcs: Longs  # Each is (source, target, slot).
    is_bound: Bools  # By variable: some rule mentions it.
    urgency: Floats  # By variable, how much branching on it would help to settle a broken rule.
    marks: Bools  # Scratch: by node, reached from the start; by node, reaches the end; by slot, is on a path.


def from_constraints(constraints: Constraints, slot_start: Longs, owner: Longs) -> Rules:
    sizes = np.diff(slot_start)
    scopes = [np.unique(owner[row.slots]) for row in constraints.rows]
    variables = np.concatenate([np.empty(0, np.int64), *scopes])
    starts, ends = offsets(sizes[variables]), offsets([len(scope) for scope in scopes])
    coefficients = np.zeros(starts[-1], dtype=np.int64)
    for row, scope, first in zip(constraints.rows, scopes, ends, strict=False):
        slots = spans(slot_start[scope], sizes[scope])
        coefficients[starts[first] + np.searchsorted(slots, row.slots)] = row.coefficients
    rows = [(ends[i], ends[i + 1], row.lower, row.upper) for i, row in enumerate(constraints.rows)]
    arcs = [np.column_stack(automaton[1:]) for automaton in constraints.automata]
    cuts = offsets([len(part) for part in arcs])
    automata = [(cuts[i], cuts[i + 1], automaton.nodes) for i, automaton in enumerate(constraints.automata)]
    all_arcs = np.concatenate([np.empty((0, 3), np.int64), *arcs])
    is_bound = np.zeros(len(sizes), dtype=np.bool_)
    is_bound[variables] = is_bound[owner[all_arcs[:, 2]]] = True
    return Rules(
        np.array(rows, dtype=np.int64).reshape(-1, 4),
        np.column_stack((variables, starts[:-1])),
        coefficients,
        np.array([max(np.linalg.norm(row.coefficients), 1.0) for row in constraints.rows]),
        np.zeros(len(rows)),
        np.zeros(len(rows)),
        np.array(automata, dtype=np.int64).reshape(-1, 3),
        all_arcs,
        is_bound,
        np.zeros(len(sizes)),
        np.empty((3, max([len(owner), *(nodes for _, _, nodes in automata)])), dtype=np.bool_),
    )


def switched_off(rules: Rules) -> Rules:
    """Return rules that allow everything. In place of None, they spare compiling the search a second time."""
    return rules._replace(rows=rules.rows[:0], automata=rules.automata[:0])


@inner
def forget_prices(rules: Rules | None) -> None:
    if rules is not None:
        for row in range(len(rules.prices)):
            rules.prices[row] = rules.reaches[row] = 0.0


@inner
def propagate(rules: Rules | None, domains: Domains, meter: Floats) -> tuple[bool, bool]:
    """Remove the states that some rule cannot complete, until none is left.

    Tell whether the rules can still hold, and whether the meter cut the work short.
    """
    if rules is None:
        return True, False
    mark, sweeps = -1, 0
    while mark != domains.trail[0]:
        if sweeps > 8 and must_stop(meter):
            return True, True
        mark, sweeps = domains.trail[0], sweeps + 1
        meter[WORK] += 10 * (len(rules.coefficients) + len(rules.arcs))
        for at in range(len(rules.rows)):  # To and fro, so that a chain of rows settles in either order.
            if not _propagate_row(rules, at if sweeps % 2 else len(rules.rows) - 1 - at, domains):
                return False, False
        for automaton in range(len(rules.automata)):
            if not _propagate_automaton(rules, automaton, domains):
                return False, False
    return True, False


@inlined
def term_range(rules: Rules, term: int, domains: Domains) -> tuple[int, int]:
    """Return the least and the most that a row's term can be."""
    variable = rules.terms[term, 0]
    shift = rules.terms[term, 1] - domains.slot_start[variable]
    least, most = 1 << 62, -(1 << 62)
    for slot in range(domains.slot_start[variable], domains.slot_start[variable + 1]):
        if domains.allowed[slot]:
            least, most = (min(least, rules.coefficients[slot + shift]), max(most, rules.coefficients[slot + shift]))
    return least, most


@inlined
def row_range(rules: Rules, row: int, domains: Domains) -> tuple[int, int]:
    least = most = 0
    for term in range(rules.rows[row, 0], rules.rows[row, 1]):
        low, high = term_range(rules, term, domains)
        least, most = least + low, most + high
    return least, most


@inlined
def _propagate_row(rules: Rules, row: int, domains: Domains) -> bool:
    least, most = row_range(rules, row, domains)
    lower, upper = rules.rows[row, 2], rules.rows[row, 3]
    if least > upper or most < lower:
        return False
    for term in range(rules.rows[row, 0], rules.rows[row, 1]):
        low, high = term_range(rules, term, domains)
        first = domains.slot_start[rules.terms[term, 0]]
        for slot in range(first, domains.slot_start[rules.terms[term, 0] + 1]):
            coefficient = rules.coefficients[rules.terms[term, 1] + slot - first]
            is_hopeless = least - low + coefficient > upper or most - high + coefficient < lower
            if domains.allowed[slot] and is_hopeless and not remove(domains, slot):
                return False
    return True


@inlined
def _propagate_automaton(rules: Rules, automaton: int, domains: Domains) -> bool:
    first, end, nodes = (rules.automata[automaton, 0], rules.automata[automaton, 1], rules.automata[automaton, 2])
    reached, reaches, used, arcs = rules.marks[0], rules.marks[1], rules.marks[2], rules.arcs
    for node in range(nodes):
        reached[node], reaches[node] = node == 0, node == nodes - 1
    for arc in range(first, end):
        reached[arcs[arc, 1]] |= reached[arcs[arc, 0]] and domains.allowed[arcs[arc, 2]]
    if not reached[nodes - 1]:
        return False
    while end > first:  # One layer at a time, from the last.
        variable = domains.owner[arcs[end - 1, 2]]
        slots = range(domains.slot_start[variable], domains.slot_start[variable + 1])
        for slot in slots:
            used[slot] = False
        while end > first and domains.owner[arcs[end - 1, 2]] == variable:
            end -= 1
            if reached[arcs[end, 0]] and reaches[arcs[end, 1]] and domains.allowed[arcs[end, 2]]:
                reaches[arcs[end, 0]] = used[arcs[end, 2]] = True
        for slot in slots:
            if domains.allowed[slot] and not used[slot]:
                remove(domains, slot)
    return True


@inlined
def row_total(rules: Rules, row: int, states: Longs) -> int:
    total = 0
    for term in range(rules.rows[row, 0], rules.rows[row, 1]):
        total += rules.coefficients[rules.terms[term, 1] + states[rules.terms[term, 0]]]
    return total


@inlined
def row_holds(rules: Rules, row: int, states: Longs) -> bool:
    return bool(rules.rows[row, 2] <= row_total(rules, row, states) <= rules.rows[row, 3])


@inlined
def _automaton_holds(rules: Rules, automaton: int, domains: Domains) -> bool:
    node = 0
    for arc in range(rules.automata[automaton, 0], rules.automata[automaton, 1]):
        variable = domains.owner[rules.arcs[arc, 2]]
        is_taken = rules.arcs[arc, 2] == domains.slot_start[variable] + domains.states[variable]
        node = rules.arcs[arc, 1] if rules.arcs[arc, 0] == node and is_taken else node
    return bool(node == rules.automata[automaton, 2] - 1)


@inner
def obeys(rules: Rules, domains: Domains) -> bool:
    """Tell whether the candidate keeps every rule."""
    fine = True
    for row in range(len(rules.rows)):
        fine = fine and row_holds(rules, row, domains.states)
    for automaton in range(len(rules.automata)):
        fine = fine and _automaton_holds(rules, automaton, domains)
    return fine


@inner
def blame(rules: Rules, scope: Longs, domains: Domains) -> None:
    """Make urgent the variables of each rule that the candidate breaks: the fewer are free, the more."""
    for variable in scope:
        rules.urgency[variable] = 0.0
    for rule in range(len(rules.rows) + len(rules.automata)):
        automaton = rule - len(rules.rows)
        if row_holds(rules, rule, domains.states) if automaton < 0 else _automaton_holds(rules, automaton, domains):
            continue
        limits = rules.rows[rule] if automaton < 0 else rules.automata[automaton]
        free = 0
        for is_counted in False, True:
            previous = -1
            for at in range(limits[0], limits[1]):
                variable = rules.terms[at, 0] if automaton < 0 else domains.owner[rules.arcs[at, 2]]
                if is_counted:
                    rules.urgency[variable] = max(rules.urgency[variable], 1 / max(free, 1))
                else:
                    free += variable != previous and domains.left[variable] > 1
                previous = variable
