"""The likeliest true row behind one that breaks a rule.

Each cell is wrong with a small chance of its column's own. A wrong state is any of the others alike. A wrong number is
either a slip of the true one's decimal point or sign, or has nothing to do with it. The search chooses the states, as
soft evidence. The sets of wrong numbers are listed, by rising size, and compete as versions of the row.
"""

from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Bools, Floats, Longs, owners, ranks
from spn.base.progress import Report, in_blocks
from spn.constraints.relations import ZERO
from spn.constraints.truth import BROKEN, KEPT, judge, keeps
from spn.editing.cases import deduced
from spn.editing.choosing import Choice, Starts, choose_states
from spn.editing.completing import rows_at_once
from spn.editing.conflicts import linked, mentioned, mentioning, troubled
from spn.editing.editor import Editor
from spn.editing.filling import Filling, expected
from spn.editing.searching import STOPPED
from spn.editing.settling import settle
from spn.editing.sharing import share_rows
from spn.inference.evaluators import evaluator_of
from spn.inference.tilting import with_factors
from spn.model.domain import within_domains
from spn.model.network import Network, as_network

SOUND, REPAIRED = "sound", "repaired"

_SLIPS = ((1, 1), (1, -1), (1, 2), (1, -2), (1, 3), (1, -3), (-1, 0))  # The true number's sign and power of ten.
_SLIP_SHARE = 0.5  # Of the wrong numbers.
_LOG_FRACTION = -7.0  # Of the chance that a fraction in a column of whole numbers is right.
_MOST_SETS = 48  # Of one size, for one row: those that leave the fewest rules broken.
_TURNS = (2, 8, np.inf)  # Of a row's versions, by their bounds: each turn tries those that may still win.
_UNPROVEN = ("feasible", "unknown")
_VERSIONS_A_ROW = 16  # About, for the size of a block.


class Repairs(NamedTuple):
    cells: Floats  # By row and variable: what to write in, and NaN elsewhere.
    status: NDArray[Any]  # `SOUND`, `REPAIRED`, or as in `Choice` for a row with no repair or one that ran out of time.
    broken: Bools  # By row and rule.


def repair_rows(network: Network, cells: Floats, chances: Floats, method: Filling, report: Report | None) -> Repairs:
    """`chances` are by variable. Ctrl-C does not raise: the rows that were not finished are `STOPPED`."""

    def unfinished() -> Repairs:
        assert method.constraints.rules
        broken = np.zeros((len(cells), len(method.constraints.rules.conditions)), dtype=np.bool_)
        return Repairs(np.full(cells.shape, np.nan), np.full(len(cells), STOPPED, dtype=object), broken)

    return share_rows(partial(_repair_part, network, chances), network, cells, method, report, unfinished)


def _repair_part(network: Network, chances: Floats, cells: Floats, method: Filling, report: Report | None) -> Repairs:
    editor = Editor(network, method)
    broken = troubled(editor.rules, cells, editor.columns)
    rows = np.flatnonzero(broken.any(axis=1))
    repairs = Repairs(np.full(cells.shape, np.nan), np.full(len(cells), SOUND, dtype=object), broken)
    repairs.status[rows] = STOPPED
    step = max(1, rows_at_once(editor, True) // (_VERSIONS_A_ROW if editor.rules.relations else 1))
    with suppress(KeyboardInterrupt):
        for some, own in in_blocks(rows, step, report):
            repairs.cells[some], repairs.status[some] = _repair(editor, cells[some], broken[some], chances, own)
            if (repairs.status[some] == STOPPED).any():
                break
    return repairs


def _repair(
    editor: Editor, cells: Floats, broken: Bools, chances: Floats, report: Report | None
) -> tuple[Floats, NDArray[Any]]:
    rules, is_state = editor.rules, editor.model.sizes > 0
    is_unsure = ~np.isnan(cells) & (chances > 0)
    may_change = is_unsure & mentioned(rules, linked(rules, broken, is_unsure | np.isnan(cells)))
    starts = _versions(editor, cells, may_change, chances, *_wrong_numbers(editor, cells, may_change))
    choice = _choose_in_turn(editor, starts, len(cells), report)
    # The list of sets misses a chain of changes that a state sets off, and a conflict that another one hides.
    if len(rows := np.flatnonzero(choice.status == "infeasible")):
        unkept = judge(rules, cells[rows]).truth != KEPT
        may_change[rows] = is_unsure[rows] & mentioned(
            rules, linked(rules, unkept, (is_unsure | np.isnan(cells))[rows])
        )
        everything = np.arange(len(rows)), may_change[rows] & ~is_state
        again = choose_states(editor, _versions(editor, cells[rows], may_change[rows], chances, *everything), len(rows))
        choice.log_value[rows], choice.cells[rows], choice.status[rows] = again
        _restore(editor, choice.cells, cells, rows[again.log_value > -np.inf])

    has_won, true = choice.log_value > -np.inf, choice.cells
    rows = np.flatnonzero(has_won)
    gaps = np.isnan(true[rows]) & ~is_state & editor.is_ruled
    if gaps.any():
        plain = within_domains(editor.model.domains, expected(editor.model, true[rows], gaps, ()), gaps)
        true[rows] = settle(editor, true[rows], plain)
    is_found = has_won & keeps(rules, true)  # The last check, of the very numbers.
    status = np.where(is_found & (choice.status != "feasible"), REPAIRED, choice.status)
    status[has_won & ~is_found] = "unknown"
    return np.where(is_found[:, np.newaxis] & may_change & (true != cells), true, np.nan), status


def _choose_in_turn(editor: Editor, starts: Starts, rows: int, report: Report | None) -> Choice:
    """As `choose_states`. Rules only take from a version's value, so most lose before they are cut into cases."""
    known, network = deduced(editor.rules, starts.cells, editor.columns, allows_fractions=False), editor.model
    if starts.factors is not None:
        known, network = np.hstack((known, starts.factors)), editor.tilted
    bound = evaluator_of(network).log_values(known) + starts.log_prior
    rank, is_tried = ranks(starts.row, bound), np.zeros(len(bound), dtype=np.bool_)
    choice = Choice(np.full(rows, -np.inf), np.full((rows, editor.width), np.nan), np.full(rows, "infeasible", object))
    for turn in _TURNS:
        is_due = ~is_tried & (rank < turn) & (bound > choice.log_value[starts.row])
        if (choice.status == STOPPED).any():
            choice.status[starts.row[is_due]], choice.log_value[starts.row[is_due]] = STOPPED, -np.inf
        elif is_due.any():
            rival = choose_states(editor, starts.take(is_due), rows, report)
            is_doubtful = np.isin(choice.status, _UNPROVEN) | np.isin(rival.status, _UNPROVEN)
            wins = (rival.log_value > choice.log_value) | (rival.status == STOPPED)
            for own, better in zip(choice, rival, strict=True):
                own[wins] = better[wins]
            is_doubtful &= choice.status != STOPPED
            choice.status[is_doubtful] = np.where(choice.log_value[is_doubtful] > -np.inf, *_UNPROVEN)
        is_tried, report = is_tried | is_due, None
    return choice


def _restore(editor: Editor, true: Floats, cells: Floats, rows: Longs) -> None:
    """Give these rows back each of their own numbers that the rules can do with."""
    for variable in np.flatnonzero((np.isnan(true[rows]) & ~np.isnan(cells[rows])).any(axis=0)).tolist():
        tried = true[rows]
        tried[:, variable] = cells[rows, variable]
        is_fine = ~troubled(editor.rules, tried, editor.columns).any(axis=1)
        true[rows[is_fine]] = tried[is_fine]


def _wrong_numbers(editor: Editor, cells: Floats, may_change: Bools) -> tuple[Longs, Bools]:
    """List sets of numbers that may be the wrong ones, each beside its row. One grows until it mends the row alone."""
    rules, is_state = editor.rules, editor.model.sizes > 0
    row, is_wrong = np.arange(len(cells)), np.zeros(cells.shape, dtype=np.bool_)
    found = []
    while len(row):
        broken = troubled(rules, np.where(is_wrong, np.nan, cells[row]), editor.columns)
        is_listed = ranks(row, -broken.sum(axis=1).astype(np.float64)) < _MOST_SETS
        row, is_wrong, suspects = row[is_listed], is_wrong[is_listed], mentioned(rules, broken[is_listed])
        suspects &= may_change[row]
        found.append((row, is_wrong))
        if len(found) == 1:  # A changed state may break another rule, which a number then mends.
            near = mentioned(rules, mentioning(rules, suspects & is_state)) & may_change & ~suspects
            found.append(_grown(row, is_wrong, near & ~is_state))
        row, is_wrong = _grown(row, is_wrong, suspects & ~is_state & ~is_wrong)
    row, is_wrong = map(np.concatenate, zip(*found, strict=True))
    return row, is_wrong


def _grown(row: Longs, sets: Bools, additions: Bools) -> tuple[Longs, Bools]:
    parent, variable = np.nonzero(additions)
    sets = sets[parent]
    sets[np.arange(len(parent)), variable] = True
    _, kept = np.unique(np.column_stack((row[parent], np.packbits(sets, axis=1))), axis=0, return_index=True)
    return row[parent[kept]], sets[kept]


@np.errstate(over="ignore", invalid="ignore")  # A cell may be as large as a double.
def _versions(editor: Editor, cells: Floats, may_change: Bools, chances: Floats, row: Longs, is_wrong: Bools) -> Starts:
    """Return the rows without each set of numbers, and again with one of those put right as a slip."""
    sizes, log_odds = editor.model.sizes, np.log(chances.clip(1e-300)) - np.log1p(-chances)
    is_free = (sizes > 0) & (may_change | (np.isnan(cells) & editor.is_ruled))
    is_suspect = np.zeros(cells.shape, dtype=np.bool_)
    np.logical_or.at(is_suspect, row, is_wrong)
    log_strays = log_odds + np.log1p(-_SLIP_SHARE) + _log_stray_densities(editor, cells, is_suspect)
    is_odd = is_suspect & (editor.columns.places == 0) & (cells % 1 != 0)
    log_strays -= is_odd * _LOG_FRACTION
    blank, log_prior = np.where(is_wrong | is_free[row], np.nan, cells[row]), (is_wrong * log_strays[row]).sum(axis=1)

    versions = [(row, blank, log_prior)]
    parent, variable = np.nonzero(is_wrong & (cells[row] != 0))
    seen, places = cells[row[parent], variable], editor.columns.places[variable]
    for sign, power in _SLIPS if len(parent) else ():
        # Through text, so that 0.07 gives 0.7 and not its neighbour.
        true = np.char.mod("%.15g", sign * seen * 10.0**power).astype(np.float64)
        slipped = blank[parent]
        slipped[np.arange(len(parent)), variable] = true
        unit = 10.0 ** places.clip(0)
        is_possible = np.isfinite(true) & ((places < 0) | (np.rint(true * unit) / unit == true))
        is_possible &= (judge(editor.rules, slipped).truth != BROKEN).all(axis=1)
        log_slip = log_odds[variable] + np.log(_SLIP_SHARE / len(_SLIPS)) + (places != 0) * power * np.log(10)
        log_slip -= is_odd[row[parent], variable] * _LOG_FRACTION
        log_weight = log_prior[parent] - log_strays[row[parent], variable] + log_slip
        versions.append((row[parent][is_possible], slipped[is_possible], log_weight[is_possible]))
    row, blank, log_prior = map(np.concatenate, zip(*versions, strict=True))
    order = np.argsort(row, kind="stable")
    row, factors = row[order], None
    if sizes.any():
        start = editor.model.slot_start
        owner = owners(start)
        is_other = may_change[:, owner] & (cells[:, owner] != np.arange(len(owner)) - start[owner])
        log_factors = is_other * (log_odds[owner] - np.log(np.maximum(sizes[owner] - 1, 1)))
        factors = with_factors(as_network(editor.model), cells, log_factors)[row, editor.width :]
    # A gap may mean that the question did not apply, so what it would have to hold says nothing against a version.
    is_ignored, lines = np.isnan(cells), editor.rules.lines
    is_ignored[:, lines.variable[np.repeat(editor.rules.demanded == ZERO, np.diff(lines.start))]] = False
    return Starts(row, blank[order], is_free[row], log_prior[order], factors, is_ignored[row])


def _log_stray_densities(editor: Editor, cells: Floats, is_asked: Bools) -> Floats:
    """A stray number is as likely to be another row's as to come from a distribution with very long tails."""
    rows, variables = np.nonzero(is_asked)
    alone, result = np.full((len(rows), editor.width), np.nan), np.zeros(cells.shape)
    alone[np.arange(len(rows)), variables] = seen = cells[rows, variables]
    evaluator, (centre, spread) = evaluator_of(editor.model), (own[variables] for own in editor.moments)
    score = np.arcsinh((seen - centre) / spread).clip(-1e3, 1e3)
    log_wild = -np.log(np.pi * (1 + score**2) * spread) - np.logaddexp(score, -score) + np.log(2)
    result[rows, variables] = np.logaddexp(evaluator.log_values(alone) - evaluator.log_mass(), log_wild) - np.log(2)
    return result
