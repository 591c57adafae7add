"""The most probable states under the rules.

What is maximised is P(states, the rules hold | known cells), in which the missing numbers are summed out. For one
branch that is a sum over its cases, and each case is a task for the search.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Bools, Floats, Longs, ranks
from spn.base.progress import Report
from spn.constraints.relations import ANY_SIGN
from spn.constraints.rules import Rules
from spn.constraints.truth import judge
from spn.editing.cases import Cases, whole_rows
from spn.editing.editor import Editor
from spn.editing.searching import STOPPED, best_states
from spn.model.evidence import MAXIMIZE

_TURNS = (1, 4, np.inf)  # Of a row's branches, by their bounds: each turn searches those that may still win.
_NEGLIGIBLE = -20.0  # The log of a share that the search's own tolerance would hide.


class Starts(NamedTuple):
    """Versions of rows that compete. Those of one row stand together."""

    row: Longs
    cells: Floats
    is_free: Bools  # The states to choose.
    log_prior: Floats
    factors: Floats | None = None  # The further cells of the tilted network.
    is_ignored: Bools | None = None  # In a repair: the missing numbers that need only be possible.

    def take(self, chosen: Bools) -> "Starts":
        return Starts._make(field if field is None else field[chosen] for field in self)


class Choice(NamedTuple):
    """By row."""

    log_value: Floats  # Of the version that won, with its prior. -inf if none did.
    cells: Floats  # Its cells, with the chosen states.
    status: NDArray[Any]  # As the search says, but `filled` where a case's probability is only an estimate.


def choose_states(editor: Editor, starts: Starts, rows: int, report: Report | None = None) -> Choice:
    """Choose each row's version and states. After Ctrl-C, the rows that were not finished are `STOPPED`."""
    rules, width = editor.rules, editor.width
    if rules.relations:
        cases, is_complete = editor.cases(starts.cells, starts.factors)
        flags = np.nan_to_num(judge(rules.only(()), cases.cells, cases.signs).states[:, width:])
        if starts.is_ignored is not None:
            cases, kept = _ignoring(rules, cases, starts.is_ignored)
            flags = flags[kept]
        weighed = editor.weigh(cases, starts.factors)
        tasks, bound = np.hstack((weighed.cells, flags)), weighed.log_value
        shift = weighed.log_rest + starts.log_prior[cases.origin]
        is_exact = weighed.is_exact & is_complete[cases.origin]
        if starts.is_ignored is not None:  # Other versions know these equations' numbers, and count their density.
            shift -= weighed.log_width
    else:
        cases, is_complete = whole_rows(rules, starts.cells), np.ones(len(starts.row), dtype=np.bool_)
        tasks = starts.cells.copy() if starts.factors is None else np.hstack((starts.cells, starts.factors))
        bound, shift, is_exact = np.full(len(tasks), np.inf), starts.log_prior, is_complete
    is_free = starts.is_free[cases.origin] & np.isnan(cases.cells)
    tasks[:, :width][is_free] = MAXIMIZE

    is_first = (np.diff(cases.origin, prepend=-1) != 0) | (np.diff(cases.branch, prepend=-1) != 0)
    firsts, branch, row = np.flatnonzero(is_first), np.cumsum(is_first) - 1, starts.row[cases.origin]
    is_due = np.asarray(
        is_free.any(axis=1) | (not rules.relations)
    )  # With nothing to choose, a case is worth its bound.
    value, status = np.where(is_due, -np.inf, bound + shift), np.full(len(tasks), "optimal", dtype=object)
    most = np.logaddexp.reduceat(bound + shift, firsts)
    rank, states = ranks(row[firsts], most), cases.cells.copy()
    for turn in _TURNS:
        best = np.full(rows, -np.inf)
        np.maximum.at(best, row[firsts], np.logaddexp.reduceat(value, firsts))
        some = np.flatnonzero(is_due & ((rank < turn) & (most > best[row[firsts]]))[branch])
        if (status == STOPPED).any():
            status[some] = STOPPED
        elif len(some):
            network = editor.searched(starts.factors is not None)
            answers = best_states(network, tasks[some], rules.on_flags, editor.options, report)
            status[some], value[some] = answers.status, np.fmax(answers.log_value, -np.inf) + shift[some]
            states[some] = np.where(is_free[some], answers.states[:, :width], states[some])
        is_due[some], report = False, None

    totals = np.logaddexp.reduceat(value, firsts)
    is_leading = (ranks(row[firsts], totals) == 0)[branch] & (value > -np.inf)
    winners = np.flatnonzero(is_leading & (ranks(branch, value) == 0))
    choice = Choice(np.full(rows, -np.inf), np.full((rows, width), np.nan), np.full(rows, "infeasible", dtype=object))
    choice.log_value[row[winners]], choice.status[row[winners]] = totals[branch[winners]], "optimal"
    choice.cells[row[winners]] = np.where(rules.sizes > 0, states[winners], starts.cells[cases.origin[winners]])

    # A branch's total is reached only if its cases agree on the states.
    disagrees = ((states != choice.cells[row]) & is_free).any(axis=1) & (value > totals[branch] + _NEGLIGIBLE)
    is_found = choice.log_value > -np.inf
    for doubtful, if_found, if_not in (
        (row[~is_exact | (is_leading & disagrees)], "filled", "infeasible"),
        (starts.row[~is_complete], "filled", "unknown"),
        (row[np.isin(status, ("feasible", "unknown"))], "feasible", "unknown"),
        (row[status == STOPPED], STOPPED, STOPPED),
    ):
        choice.status[doubtful] = np.where(is_found[doubtful], if_found, if_not)
    choice.log_value[choice.status == STOPPED] = -np.inf
    return choice


def _ignoring(rules: Rules, cases: Cases, is_ignored: Bools) -> tuple[Cases, Longs]:
    """Free the relations that hold an ignored number, and keep one of the cases that then agree. Also say which."""
    is_freed = np.logical_or.reduceat(is_ignored[:, rules.lines.variable], rules.lines.start[:-1], axis=1)
    cases = cases._replace(signs=np.where(is_freed[cases.origin], np.uint8(ANY_SIGN), cases.signs))
    _, kept = np.unique(np.column_stack((cases.origin, cases.branch, cases.signs)), axis=0, return_index=True)
    return cases.take(kept), kept
