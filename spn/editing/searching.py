"""The best states of many rows: by trying them all where they are few, and else by the search."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Bools, Floats, Longs, offsets, spans
from spn.base.precision import MAX_PRECISE_LOG
from spn.base.progress import Report
from spn.constraints.forms import Constraints, hold
from spn.inference.evaluator import Evaluator
from spn.map.solve import Interrupted, Options, solve
from spn.model.evidence import MAXIMIZE, from_cells
from spn.model.graphical import AnyModel
from spn.model.network import Network

STOPPED = "interrupted"  # The status of a row that Ctrl-C left as it was.

_FEW_COMBINATIONS = 6  # Trying so many costs less than a search and its check.
_SMALL_WORK = 5e7  # Combinations times the network's numbers: a moment, which spares a first run compiling the search.
_CELLS_AT_ONCE = 2**19


class Best(NamedTuple):
    """By row, as in `Answers`."""

    states: NDArray[Any]
    log_value: Floats
    log_conditional: Floats
    status: NDArray[Any]


def best_states(
    network: AnyModel, cells: Floats, constraints: Constraints, options: Options, report: Report | None = None
) -> Best:
    """Maximise over the cells that say so. After Ctrl-C, the status of at least one row is `STOPPED`."""
    log_value, log_conditional = np.full((2, len(cells)), np.nan)
    best = Best(np.full(cells.shape, -1, np.int32), log_value, log_conditional, np.full(len(cells), STOPPED, object))
    if isinstance(network, Network) and options.method == "auto":
        _try_all(network, cells, constraints, best)
    if len(rows := np.flatnonzero(best.status == STOPPED)):
        for whole, part in zip(best, _search(network, cells[rows], constraints, options, report), strict=True):
            whole[rows] = part
    return best


def _try_all(network: Network, cells: Floats, constraints: Constraints, best: Best) -> None:
    is_free, numbers = cells == MAXIMIZE, len(network.circuit.child) + len(network.parameters.table) + cells.shape[1]
    counts = np.rint(np.exp((is_free @ np.log(network.sizes.clip(1))).clip(max=50.0)))
    rows: Longs = np.flatnonzero((counts <= _FEW_COMBINATIONS) | (counts.sum() * numbers <= _SMALL_WORK))
    log_evidence = Evaluator(network).log_values(np.where(is_free[rows], np.nan, cells[rows]))
    is_precise = np.abs(log_evidence) < MAX_PRECISE_LOG
    rows, log_evidence = rows[is_precise], log_evidence[is_precise]
    part = np.cumsum(counts[rows]) * cells.shape[1] // _CELLS_AT_ONCE
    for own in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(part)) + 1) if len(rows) else ():
        some, start = rows[own], offsets(counts[rows[own]].astype(np.int64))
        tried = _combinations(network.sizes, cells[some], is_free[some], np.diff(start))
        states = np.where((network.sizes > 0) & (tried >= 0), tried, -1).astype(np.int64)
        is_allowed, values = hold(constraints, network.slot_start, states.clip(0)), np.full(len(tried), -np.inf)
        values[is_allowed] = Evaluator(network).log_values(tried[is_allowed])
        highest = np.maximum.reduceat(values, start[:-1])
        winners = np.flatnonzero(values == np.repeat(highest, np.diff(start)))
        is_found = highest > -np.inf
        best.states[some[is_found]] = states[winners[np.searchsorted(winners, start[:-1])][is_found]]
        best.log_value[some[is_found]] = highest[is_found]
        best.log_conditional[some] = np.minimum(best.log_value[some] - log_evidence[own], 0.0)
        best.status[some] = np.where(is_found, "optimal", "infeasible")


def _combinations(sizes: Longs, cells: Floats, is_free: Bools, counts: Longs) -> Floats:
    """Return each row once for each combination of its free states, of which it has `counts`."""
    tried, left = np.repeat(cells, counts, axis=0), spans(np.zeros_like(counts), counts)
    for variable in np.flatnonzero(is_free.any(axis=0)).tolist():
        own = np.repeat(is_free[:, variable], counts)
        left[own], tried[own, variable] = np.divmod(left[own], sizes[variable])
    return tried


def _search(
    network: AnyModel, cells: Floats, constraints: Constraints, options: Options, report: Report | None
) -> Best:
    is_cut = np.zeros(len(cells), dtype=np.bool_)
    try:
        answers = solve(network, from_cells(network, cells), constraints, options, report)
    except Interrupted as interruption:
        answers = interruption.answers
        is_cut = np.isposinf(answers.log_bound) & np.isnan(answers.log_value)
        # Of the rows without a proof, the one in hand is that before a row that had not started, or the last.
        unproven = np.flatnonzero(np.isin(answers.status, ("feasible", "unknown")))
        is_cut[unproven] |= np.append(is_cut[unproven], True)[1:]
        is_cut[-1] |= not is_cut.any()
    return Best(answers.states, answers.log_value, answers.log_conditional, np.where(is_cut, STOPPED, answers.status))
