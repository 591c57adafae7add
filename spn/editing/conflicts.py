"""Whether rows can keep the rules at all, and which rules are to blame if not. No model has a say here."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from spn.base.arrays import Bools, Floats, Longs
from spn.constraints.rules import Rules
from spn.constraints.truth import BROKEN, KEPT, OPEN, judge
from spn.editing.cases import deduced
from spn.editing.editor import find_cases, with_flat_variables
from spn.editing.projection import Columns
from spn.editing.searching import STOPPED, best_states
from spn.map.solve import Options
from spn.model.evidence import MAXIMIZE

_SECONDS = 1.0  # For a row. If that finds no answer, the row is given the benefit of the doubt.
_MOST_SETS = 500  # That are tried by rising size, for all rows together.
_CELLS_AT_ONCE = 2**19


def can_keep(rules: Rules, cells: Floats, columns: Columns) -> Bools:
    """Tell which rows have a completion that keeps the rules. Only a row that is shown to have none gets False."""
    truth = judge(rules, cells).truth
    result = np.asarray((truth != BROKEN).all(axis=1))
    rows, step = np.flatnonzero(result & (truth == OPEN).any(axis=1)), _CELLS_AT_ONCE // len(rules.mentions.T) + 1
    for first in range(0, len(rows), step):
        some = rows[first : first + step]
        cases, is_complete = find_cases(rules, cells[some], columns, lambda own: np.zeros(len(own.origin)))
        states, _, truth = judge(rules, cases.cells, cases.signs)
        is_possible = ~is_complete
        is_possible[cases.origin[(truth == KEPT).all(axis=1)]] = True
        if (is_asked := ~is_possible[cases.origin]).any():
            sizes = np.append(rules.sizes, np.full(len(rules.relations), 2))
            flat, tasks = with_flat_variables(None, sizes[sizes > 0]), states[np.ix_(is_asked, sizes > 0)]
            tasks[np.isnan(tasks) & rules.mentions[:, sizes > 0].any(axis=0)] = MAXIMIZE
            answers = best_states(flat, tasks, rules.on_flags, Options(time_limit=_SECONDS))
            if (answers.status == STOPPED).any():
                raise KeyboardInterrupt
            is_possible[cases.origin[is_asked][answers.status != "infeasible"]] = True
        result[some] = is_possible
    return result


def troubled(rules: Rules, cells: Floats, columns: Columns) -> Bools:
    """Tell by row and rule which ones the known cells break, alone or through the gaps that they share."""
    truth = judge(rules, cells).truth
    result, rows = np.asarray(truth == BROKEN), np.flatnonzero((truth == OPEN).any(axis=1))
    known = deduced(rules, cells[rows], columns)
    is_open, later = truth[rows] == OPEN, judge(rules, known).truth == BROKEN
    is_sound = ~later.any(axis=1)
    later[is_sound] = is_open[is_sound] & ~can_keep(rules, known[is_sound], columns)[:, np.newaxis]
    result[rows] |= linked(rules, later & is_open, np.isnan(cells[rows]), is_open)
    return result


def linked(rules: Rules, chosen: Bools, links: Bools, allowed: Bools | bool = True) -> Bools:
    """By row, add to the chosen rules each allowed one that shares a linking variable with them, again and again."""
    while (grown := chosen | (mentioning(rules, mentioned(rules, chosen) & links) & allowed)).sum() > chosen.sum():
        chosen = grown
    return chosen


def mentioned(rules: Rules, chosen: Bools) -> Bools:
    """Return by row the variables of the chosen rules."""
    return np.asarray(chosen @ rules.mentions[:, : len(rules.sizes)].astype(np.float32) > 0)


def mentioning(rules: Rules, variables: Bools) -> Bools:
    """Return by row the rules that mention one of these variables."""
    return np.asarray(variables @ rules.mentions[:, : len(rules.sizes)].T.astype(np.float32) > 0)


def smallest_conflicts(rules: Rules, cells: Floats, columns: Columns) -> list[tuple[int, ...]]:
    """Return for each row a smallest set of rules that it cannot keep together, or none if it can keep all.

    Past `_MOST_SETS` tries, a set is only one from which no rule can be left out.
    """
    truth = judge(rules, cells).truth
    found: list[tuple[int, ...]] = [tuple(np.flatnonzero(own == BROKEN)[:1].tolist()) for own in truth]
    rows = np.flatnonzero(~can_keep(rules, cells, columns) & (truth != BROKEN).all(axis=1))
    growing = {row: _linked_sets(rules, truth[row] == OPEN, np.isnan(cells[row])) for row in rows.tolist()}
    left = _MOST_SETS
    while growing and left > 0:
        asked = defaultdict(list)
        for row, levels in growing.items():
            for own in next(levels, ()):
                asked[own].append(row)
        left -= len(asked) or left
        for own, some in sorted(asked.items()) if left >= 0 else ():
            waiting: Longs = np.array([row for row in some if row in growing], dtype=np.int64)
            for row in waiting[~can_keep(rules.only(own), cells[waiting], columns)].tolist():
                found[row] = own
                del growing[row]
    for row in growing:
        kept = np.flatnonzero(truth[row] == OPEN).tolist()
        for rule in kept.copy():
            rest = [other for other in kept if other != rule]
            kept = kept if can_keep(rules.only(rest), cells[[row]], columns)[0] else rest
        found[row] = tuple(kept)
    return found


def _linked_sets(rules: Rules, is_open: Bools, gaps: Bools) -> Iterator[set[tuple[int, ...]]]:
    """Yield the sets of open rules that shared gaps hold together: those of one rule, then of two, and so on."""
    shared = (rules.mentions[:, : len(gaps)] & gaps & is_open[:, np.newaxis]).astype(np.float32)
    touches, sets = shared @ shared.T > 0, {(rule,) for rule in np.flatnonzero(is_open).tolist()}
    level: set[tuple[int, ...]] = set(sets)
    while level:
        yield level
        near = ((own, np.flatnonzero(touches[list(own)].any(axis=0)).tolist()) for own in level)
        level = {tuple(sorted((*own, rule))) for own, others in near for rule in others if rule not in own}
