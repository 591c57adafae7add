"""The user's constraints in the form that the search takes, and whether a candidate keeps them."""

from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import inlined, inner
from padd.plumbing.records import Record, Records, record_type
from padd.plumbing.references import by_reference
from spn.base.arrays import Bools, Floats, Longs, offsets, owners, spans
from spn.constraints.forms import Constraints
from spn.map.graph.domains import Domains

# A linear row: its terms, from `first` to `end`, must add up to between `lower` and `upper`.
_ROW = record_type(
    first="i8",
    end="i8",
    lower="i8",
    upper="i8",
    norm="f8",  # The length of its coefficients.
    multiplier="f8",  # Positive for the upper limit, and negative for the lower; see multipliers.py.
    reach="f8",  # How far the multiplier's last step aimed, with the sign of that step.
)
_TERM = record_type(variable="i8", first="i8")  # Its states' coefficients start at `first`.
_AUTOMATON = record_type(first="i8", end="i8", nodes="i8")  # Its arcs run from `first` to `end`.
_ARC = record_type(source="i8", target="i8", slot="i8", variable="i8", price="i8")  # See prices.py for the last.

# `is_on_path` is by slot, and the others by node. The last two are the prices of the dearest paths to it and from it.
_MARKS = record_type(is_reached="u1", reaches_end="u1", is_on_path="u1", before="f8", after="f8")


@by_reference
class RuleArrays(NamedTuple):
    rows: Records
    terms: Records
    coefficients: Longs
    automata: Records
    arcs: Records
    priced: Longs  # The slots that each automaton reads, one automaton's after another's.
    is_mentioned: Bools  # By variable.
    priority: Floats  # By variable, how much branching on it would help to settle a broken rule.
    marks: Records  # Scratch, for one automaton at a time.


def rules_for(constraints: Constraints, domains: Domains) -> RuleArrays:
    slot_start, owner, sizes = domains.slot_start, domains.owner, np.diff(domains.slot_start)
    scopes = [np.unique(owner[row.slots]) for row in constraints.rows]
    variables = np.concatenate([np.empty(0, np.int64), *scopes])
    starts, ends = offsets(sizes[variables]), offsets([len(scope) for scope in scopes])
    terms, coefficients = np.empty(len(variables), _TERM), np.zeros(starts[-1], dtype=np.int64)
    terms["variable"], terms["first"] = variables, starts[:-1]
    rows = np.empty(len(scopes), _ROW)
    for at, (row, scope) in enumerate(zip(constraints.rows, scopes, strict=True)):
        slots = spans(slot_start[scope], sizes[scope])
        coefficients[starts[ends[at]] + np.searchsorted(slots, row.slots)] = row.coefficients
        rows[at] = ends[at], ends[at + 1], row.lower, row.upper, max(np.linalg.norm(row.coefficients), 1.0), 0.0, 0.0
    cuts = offsets([len(automaton.slots) for automaton in constraints.automata])
    automata, arcs = np.empty(len(constraints.automata), _AUTOMATON), np.empty(cuts[-1], _ARC)
    for at, (nodes, source, target, slots) in enumerate(constraints.automata):
        automata[at], own = (cuts[at], cuts[at + 1], nodes), arcs[cuts[at] : cuts[at + 1]]
        own["source"], own["target"], own["slot"], own["variable"] = source, target, slots, owner[slots]
    priced, arcs["price"] = np.unique(owners(cuts) * len(owner) + arcs["slot"], return_inverse=True)
    is_mentioned = np.zeros(len(sizes), dtype=np.bool_)
    is_mentioned[variables] = is_mentioned[arcs["variable"]] = True
    marks = np.empty(automata["nodes"].max(initial=len(owner)), _MARKS)
    priority = np.zeros(len(sizes))
    return RuleArrays(rows, terms, coefficients, automata, arcs, priced % len(owner), is_mentioned, priority, marks)


@inner
def forget_multipliers(rules: RuleArrays | None) -> None:
    if rules is not None:
        for row in rules.rows:
            row.multiplier = row.reach = 0.0


@inlined
def term_range(rules: RuleArrays, term: Record, domains: Domains) -> tuple[int, int]:
    """Return the least and the most that a row's term can be."""
    shift = term.first - domains.slot_start[term.variable]
    least, most = 1 << 62, -(1 << 62)
    for slot in range(domains.slot_start[term.variable], domains.slot_start[term.variable + 1]):
        if domains.allowed[slot]:
            least, most = min(least, rules.coefficients[slot + shift]), max(most, rules.coefficients[slot + shift])
    return least, most


@inlined
def row_range(rules: RuleArrays, row: Record, domains: Domains) -> tuple[int, int]:
    least = most = 0
    for at in range(row.first, row.end):
        low, high = term_range(rules, rules.terms[at], domains)
        least, most = least + low, most + high
    return least, most


@inlined
def row_total(rules: RuleArrays, row: Record, states: Longs) -> int:
    total = 0
    for at in range(row.first, row.end):
        total += rules.coefficients[rules.terms[at].first + states[rules.terms[at].variable]]
    return total


@inlined
def row_holds(rules: RuleArrays, row: Record, states: Longs) -> bool:
    return bool(row.lower <= row_total(rules, row, states) <= row.upper)


@inlined
def _automaton_holds(rules: RuleArrays, automaton: Record, domains: Domains) -> bool:
    node = 0
    for at in range(automaton.first, automaton.end):
        arc = rules.arcs[at]
        is_taken = arc.source == node and arc.slot == domains.slot_start[arc.variable] + domains.states[arc.variable]
        node = arc.target if is_taken else node
    return bool(node == automaton.nodes - 1)


@inner
def satisfies(rules: RuleArrays, domains: Domains) -> bool:
    """Tell whether the candidate keeps every rule."""
    fine = True
    for row in rules.rows:
        fine = fine and row_holds(rules, row, domains.states)
    for automaton in rules.automata:
        fine = fine and _automaton_holds(rules, automaton, domains)
    return fine


@inner
def prioritize_broken(rules: RuleArrays, scope: Longs, domains: Domains) -> None:
    """Give priority to the variables of each rule that the candidate breaks: the fewer are free, the more."""
    for variable in scope:
        rules.priority[variable] = 0.0
    for row in rules.rows:
        if not row_holds(rules, row, domains.states):
            _prioritize(rules.terms, row.first, row.end, domains.left, rules.priority)
    for automaton in rules.automata:
        if not _automaton_holds(rules, automaton, domains):
            _prioritize(rules.arcs, automaton.first, automaton.end, domains.left, rules.priority)


@inner
def _prioritize(parts: Records, first: int, end: int, left: Longs, priority: Floats) -> None:
    """The parts are terms or arcs. Those of one variable stand together."""
    free, previous = 0, -1
    for at in range(first, end):
        free += parts[at].variable != previous and left[parts[at].variable] > 1
        previous = parts[at].variable
    for at in range(first, end):
        priority[parts[at].variable] = max(priority[parts[at].variable], 1 / max(free, 1))
