"""Cutting a row's possible completions into *cases*, in each of which the rules ask only plain things of the numbers.

A case fixes the states on which the numbers' freedom depends, and then the sign of each relation that matters. So its
numbers lie in a polytope. The cases that fix the same states form a *branch*.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Bytes, Floats, Longs, ranks, spans
from spn.constraints.conditions import Condition, Gate, Test
from spn.constraints.relations import ABOVE, ANY_SIGN, BELOW, ZERO
from spn.constraints.rules import Rules
from spn.constraints.truth import BROKEN, OPEN, ROUNDING, Totals, Verdicts, judge, truth_of
from spn.editing.projection import Columns, project

_SPLITS = {"<=": (BELOW | ZERO, ABOVE, 0), "<": (BELOW, ZERO | ABOVE, 0), "==": (BELOW, ZERO, ABOVE)}
_MANY_TESTS = 6  # Open in one case. Fewer are as quickly taken in turn.


class Cases(NamedTuple):
    origin: Longs  # The row that each came from.
    branch: Longs
    cells: Floats
    signs: Bytes  # By relation.

    def take(self, chosen: Longs | Bools | slice) -> "Cases":
        return Cases._make(field[chosen] for field in self)

    def totals(self, rules: Rules) -> Totals:
        return judge(rules.only(()), self.cells, self.signs).totals


def joined(parts: list[Cases]) -> Cases:
    return Cases._make(map(np.concatenate, zip(*parts, strict=True)))


def whole_rows(rules: Rules, cells: Floats) -> Cases:
    rows = np.arange(len(cells))
    return Cases(rows, rows, cells, np.tile(rules.demanded, (len(cells), 1)))


def split(
    rules: Rules, cells: Floats, columns: Columns, most: int, score: Callable[[Cases], Floats]
) -> tuple[Cases, Bools]:
    """Return the rows' cases, with the numbers that equations determine, and tell by row whether none was left out.

    A row follows only so many open cases at once, those of the highest score.
    """
    cells = deduced(rules, cells, columns, allows_fractions=False)
    cases, width, is_complete = whole_rows(rules, cells), cells.shape[1], np.ones(len(cells), dtype=np.bool_)
    splits = np.array([_SPLITS[relation.operator] for relation in rules.relations], dtype=np.uint8).reshape(-1, 3)
    counts, branches = np.append(rules.sizes, np.count_nonzero(splits, axis=1)), len(cells)
    middle, closed = np.clip(0.0, columns.low, columns.high), [cases.take(slice(0))]
    while len(cases.origin):
        verdicts = judge(rules, cases.cells, cases.signs)
        is_alive = (verdicts.truth != BROKEN).all(axis=1)
        signs = np.where(is_alive[:, np.newaxis], cases.signs, np.uint8(ANY_SIGN))
        is_alive &= project(rules, verdicts.totals, signs, cases.cells, columns, middle, columns.spread)[1]
        wanted = _awaited(rules, verdicts)
        is_open = is_alive & wanted.any(axis=1)
        closed.append(cases.take(is_alive & ~is_open))

        crowded = np.flatnonzero(is_open & (np.bincount(cases.origin, is_open) > most)[cases.origin])
        if len(crowded):
            rank = ranks(cases.origin[crowded], score(cases.take(crowded)))
            is_open[crowded[rank >= most]], is_complete[cases.origin[crowded]] = False, False

        implied = _implied_signs(rules, cases, verdicts.totals, columns, wanted[:, width:] & is_open[:, np.newaxis])
        cases, choice = cases._replace(signs=cases.signs & implied), _next_choice(rules, wanted, implied)[is_open]
        cases = cases.take(np.repeat(np.flatnonzero(is_open), counts[choice]))
        option, choice = spans(np.zeros_like(choice), counts[choice]), np.repeat(choice, counts[choice])
        by_state, by_sign = np.flatnonzero(choice < width), np.flatnonzero(choice >= width)
        cases.cells[by_state, choice[by_state]] = option[by_state]
        cases.branch[by_state], branches = branches + by_state, branches + len(choice)
        relation = choice[by_sign] - width
        cases.signs[by_sign, relation] &= splits[relation, option[by_sign]]
        cases = cases.take((cases.signs != 0).all(axis=1))
    return joined(closed), is_complete


def _implied_signs(rules: Rules, cases: Cases, totals: Totals, columns: Columns, is_wanted: Bools) -> Bytes:
    """Return the signs that follow from a case's intervals. So `x > 9` settles `x > 5`, which then needs no turn."""
    implied, is_wanted = np.full_like(cases.signs, ANY_SIGN), is_wanted & (totals.gaps == 1) & ~np.isnan(totals.size)
    if is_wanted.sum(axis=1).max() < _MANY_TESTS:
        return implied
    low, high = intervals(rules, cases, totals, columns)
    for relation in np.flatnonzero(is_wanted.any(axis=0)).tolist():
        rows = np.flatnonzero(is_wanted[:, relation])
        variable, factor, edge, slack = _edges(rules, cases, totals, relation, rows)
        is_past, is_short = low[rows, variable] > edge + 2 * slack, high[rows, variable] < edge - 2 * slack
        implied[rows, relation] = np.where(
            is_past | is_short, np.where(is_past == (factor > 0), ABOVE, BELOW), ANY_SIGN
        )
    return implied


def _next_choice(rules: Rules, wanted: Bools, implied: Bytes) -> Longs:
    """States come before flags, and a flag before those that hold it. Of many flags, the middle one may settle half."""
    width, first = len(rules.sizes), wanted.argmax(axis=1)
    passed = np.cumsum(wanted[:, width:] & (implied == ANY_SIGN), axis=1)
    if not rules.relations or any(relation.parts for relation in rules.relations):
        return np.asarray(first)
    middle = width + (2 * passed >= passed[:, -1:]).argmax(axis=1)
    return np.asarray(np.where((first >= width) & (passed[:, -1] >= _MANY_TESTS), middle, first))


def _awaited(rules: Rules, verdicts: Verdicts) -> Bools:
    """Tell by row, and by variable or flag, which open ones still matter to a rule in which a flag is open."""
    states, width = verdicts.states, len(rules.sizes)
    found = np.zeros(states.shape, dtype=np.bool_, order="F")

    def visit(condition: Condition, matters: Bools, into: Bools) -> None:
        matters = matters & (truth_of(condition, states) == OPEN)
        if not matters.any():
            return
        if isinstance(condition, Test):
            into[:, condition.variable] |= matters
        elif isinstance(condition, Gate):
            for part in condition.parts:
                visit(part, matters, into)
        else:
            for variable in condition.terms:
                into[:, variable] |= matters & np.isnan(states[:, variable])
            for part, _ in condition.parts:
                visit(part, matters, into)

    own = np.zeros_like(found)
    for rule in np.flatnonzero(rules.mentions[:, width:].any(axis=1)).tolist():
        visit(rules.conditions[rule], verdicts.truth[:, rule] == OPEN, own)
        columns = np.flatnonzero(rules.mentions[rule])
        found[:, columns] |= own[:, columns] & own[:, columns[columns >= width]].any(axis=1, keepdims=True)
        own[:, columns] = False
    for at, relation in reversed(list(enumerate(rules.relations))):
        for variable in relation.terms:
            found[:, variable] |= found[:, width + at] & np.isnan(states[:, variable])
        for part, _ in relation.parts:
            visit(part, found[:, width + at], found)
    return found


def deduced(rules: Rules, cells: Floats, columns: Columns, allows_fractions: bool = True) -> Floats:
    """Fill the last gap of each equation that every row must meet, until none is left.

    A column of whole numbers may get a fraction only from an equation whose known part is one.
    """
    is_equation = rules.demanded == ZERO
    cells, rows = cells.copy(), np.arange(len(cells) * is_equation.any())
    anywhere = columns._replace(low=np.full_like(columns.low, -np.inf), high=np.full_like(columns.high, np.inf))
    while len(rows):
        totals = judge(rules.only(()), cells[rows]).totals
        is_last = is_equation & (totals.gaps == 1) & ~np.isnan(totals.size)
        equations = np.where(is_last, np.uint8(ZERO), np.uint8(ANY_SIGN))
        cells[rows], is_found = project(rules, totals, equations, cells[rows], anywhere, np.zeros(1), columns.spread)
        odd = np.flatnonzero(~is_found & (is_last & (totals.value % 1 != 0)).any(axis=1))
        if allows_fractions and len(odd):
            loose = anywhere._replace(places=np.where(columns.places == 0, -1, columns.places))
            given = Totals._make(field[odd] for field in totals), equations[odd], cells[rows[odd]]
            cells[rows[odd]], is_found[odd] = project(rules, *given, loose, np.zeros(1), columns.spread)
        rows = rows[is_found & is_last.any(axis=1)]
    return cells


def intervals(rules: Rules, cases: Cases, totals: Totals, columns: Columns) -> tuple[Floats, Floats]:
    """Return by case and variable the least and greatest number that the relations with one gap allow."""
    low, high = np.full(cases.cells.shape, -np.inf), np.full(cases.cells.shape, np.inf)
    is_bound = (cases.signs != ANY_SIGN) & (totals.gaps == 1) & ~np.isnan(totals.size)
    for relation in np.flatnonzero(is_bound.any(axis=0)).tolist():
        rows = np.flatnonzero(is_bound[:, relation])
        (variable, factor, edge, slack), signs = (
            _edges(rules, cases, totals, relation, rows),
            cases.signs[rows, relation],
        )
        slack *= np.where(signs & ZERO, 1.0, -1.0)  # So a spike on the edge falls on its proper side.
        has_floor, has_ceiling = (signs & np.where(factor * side > 0, BELOW, ABOVE) == 0 for side in (1, -1))
        low[rows, variable] = np.maximum(low[rows, variable], np.where(has_floor, edge - slack, -np.inf))
        high[rows, variable] = np.minimum(high[rows, variable], np.where(has_ceiling, edge + slack, np.inf))
    is_whole = columns.places == 0
    low[:, is_whole], high[:, is_whole] = np.ceil(low[:, is_whole]), np.floor(high[:, is_whole])
    return low, high


def _edges(
    rules: Rules, cases: Cases, totals: Totals, relation: int, rows: Longs
) -> tuple[Longs, Floats, Floats, Floats]:
    """Return a relation's one gap in these cases, its factor, the number that makes the total 0, and its rounding."""
    variables, coefficients = rules.lines.of(relation)
    gap = np.isnan(cases.cells[np.ix_(rows, variables)]).argmax(axis=1)
    factor = coefficients[gap]
    slack = np.maximum(4 * ROUNDING * totals.size[rows, relation] / np.abs(factor), 1e-300)
    return variables[gap], factor, -totals.value[rows, relation] / factor, slack
