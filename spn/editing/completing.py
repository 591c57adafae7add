"""Filling gaps under rules. The plain fill comes first, and only the rows to which the rules matter are done again."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from spn.base.arrays import Bools, Floats, Longs
from spn.base.progress import Report, in_blocks, part_of
from spn.constraints.forms import Constraints
from spn.constraints.truth import BROKEN, KEPT, OPEN, judge, keeps
from spn.editing.cases import deduced
from spn.editing.choosing import Starts, choose_states
from spn.editing.conflicts import can_keep, linked, mentioned
from spn.editing.editor import Editor
from spn.editing.filling import CAUSES, Filling, Fills, check_method, expected, fill, no_fills
from spn.editing.searching import STOPPED
from spn.editing.settling import settle, written
from spn.editing.sharing import share_rows
from spn.inference.blending import blended
from spn.inference.evaluators import evaluator_of
from spn.inference.tilting import tilted_cells
from spn.model.domain import within_domains
from spn.model.graphical import AnyModel
from spn.model.network import Network

_PLAIN_SHARE = 0.5  # Of the progress bar.
_VALUES_AT_ONCE = 2**23  # Rows times the cells of each one's task. A row may have a few cases.
_MOST_ROWS = 16_384


def fill_within_rules(
    network: AnyModel,
    cells: Floats,
    wanted: Bools,
    method: Filling,
    report: Report | None = None,
    absent: Sequence[int] = (),
) -> Fills:
    """As `fill`, but every row that is filled keeps the method's constraints."""
    check_method(method)
    work = partial(_fill_part, network, wanted, absent)
    if wanted.ndim > 1:  # It would have to be cut with the rows.
        return work(cells, method, report)
    return share_rows(work, network, cells, method, report, partial(no_fills, cells, STOPPED))


def _fill_part(
    network: AnyModel, wanted: Bools, absent: Sequence[int], cells: Floats, method: Filling, report: Report | None
) -> Fills:
    if not method.constraints.restrict:
        return fill(network, cells, wanted, method, report, absent)
    editor, is_state = Editor(network, method), network.sizes > 0
    rules, needed = editor.rules, np.broadcast_to(wanted | editor.is_ruled, cells.shape)
    known = deduced(rules, cells, editor.columns)
    truth = judge(rules, known).truth
    rows = np.flatnonzero((truth != BROKEN).all(axis=1))
    fills = no_fills(cells, "infeasible")
    without, share = method._replace(constraints=Constraints()), _PLAIN_SHARE
    plain = fill(network, known[rows], needed[rows], without, report and part_of(report, 0.0, share), absent)
    fills.cells[rows], fills.status[rows], fills.probability[rows] = plain
    fills.cells[:] = written(editor, np.where(is_state, np.fmax(known, fills.cells), known), fills.cells)

    has_gap = np.isnan(known) & needed
    lacks_states, lacks_numbers = ((has_gap & own).any(axis=1) for own in (is_state, ~is_state))
    is_open = truth == OPEN
    is_tested = np.asarray((mentioned(rules, is_open) & has_gap & ~is_state).any(axis=1))
    # A learned model's states stand unless they have a part in breaking a rule.
    at_stake = judge(rules, fills.cells).truth != KEPT
    at_stake = mentioned(rules, linked(rules, at_stake, has_gap, is_open))
    is_doubted = (at_stake & has_gap & is_state).any(axis=1) | (is_tested & (not editor.is_learned))
    is_answered = ~np.isin(fills.status, (STOPPED, "infeasible"))
    is_chosen = is_answered & lacks_states & (is_doubted | (fills.status == "unknown"))
    is_due = is_chosen | (is_answered & (is_tested | (lacks_states & lacks_numbers & (not editor.has_blend))))

    before, rows = fills.status.copy(), np.flatnonzero(is_due)
    fills.status[rows] = STOPPED
    with suppress(KeyboardInterrupt):
        last_part, step = report and part_of(report, share, 1 - share), rows_at_once(editor, editor.has_blend)
        for some, own in () if plain.were_stopped else in_blocks(rows, step, last_part):
            part = Fills(fills.cells[some], before[some], fills.probability[some])
            _fill_again(
                editor, known[some], has_gap[some], np.flatnonzero(is_chosen[some]), is_tested[some], part, absent, own
            )
            fills.cells[some], fills.status[some], fills.probability[some] = part
            if part.were_stopped:
                break

    is_answered = ~np.isin(fills.status, (STOPPED, *CAUSES))
    rows = np.flatnonzero(is_answered & ~keeps(rules, fills.cells))  # The last check, of the very numbers.
    if len(rows):
        fills.status[rows] = np.where(can_keep(rules, known[rows], editor.columns), "unknown", "infeasible")
    is_new = np.isnan(cells) & wanted & ~np.isin(fills.status, (STOPPED, *CAUSES))[:, np.newaxis]
    fills.status[(fills.status == "complete") & is_new.any(axis=1)] = "filled"
    fills.cells[~is_new], fills.probability[~is_new.any(axis=1)] = np.nan, np.nan
    return fills


def rows_at_once(editor: Editor, is_tilted: bool) -> int:
    width = len(editor.searched(is_tilted and bool(editor.model.sizes.any())).sizes)
    return int(np.clip(_VALUES_AT_ONCE // width, 1, _MOST_ROWS))


def _fill_again(
    editor: Editor,
    known: Floats,
    gaps: Bools,
    chosen: Longs,
    is_tested: Bools,
    fills: Fills,
    absent: Sequence[int],
    report: Report | None,
) -> None:
    """Choose the states of some rows anew, and then settle the numbers. `fills` holds whole rows."""
    network, is_state = editor.model, editor.model.sizes > 0
    states, is_stale = np.where(is_state, fills.cells, known), np.full(len(known), not editor.has_blend)
    if len(chosen):
        cells, is_free, factors = known[chosen], gaps[chosen] & is_state, None
        extended, evaluator = cells, evaluator_of(network)
        if isinstance(network, Network) and network.blend:
            extended = tilted_cells(network, cells, blended(network, cells, is_free, absent)[0])
            factors, evaluator = extended[:, editor.width :], evaluator_of(editor.tilted)
        starts = Starts(np.arange(len(cells)), cells, is_free, np.zeros(len(cells)), factors)
        choice = choose_states(editor, starts, len(cells), report)
        is_stale[chosen] |= ((choice.cells != states[chosen]) & is_free).any(axis=1)
        states[chosen], fills.status[chosen] = choice.cells, choice.status
        log_value = evaluator.log_values(np.hstack((choice.cells, extended[:, editor.width :])))
        fills.probability[chosen] = np.exp(np.minimum(log_value - evaluator.log_values(extended), 0.0))

    is_answered, number_gaps = ~np.isin(fills.status, (STOPPED, *CAUSES)), gaps & ~is_state
    # Rules may force unlikely states, and then the numbers must go with those.
    rows = np.flatnonzero(is_answered & is_stale & number_gaps.any(axis=1))
    if len(rows):
        numbers = expected(network, states[rows], number_gaps[rows], absent)
        fills.cells[rows] = within_domains(network.domains, numbers, number_gaps[rows])
    fills.cells[:] = written(editor, states, fills.cells)
    rows = np.flatnonzero(is_answered & is_tested)
    if len(rows):
        fills.cells[rows] = settle(editor, states[rows], fills.cells[rows])
