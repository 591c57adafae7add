"""Proving the most probable completion of many easy rows at once.

No completion that gives a variable some state is likelier than that state's marginal. So once a good
completion is known, most states can be ruled out, and a few branches settle the rest. The bound is looser
than the search's, which gets the rows that stay open, but a pass over many rows costs far less for each.
"""

from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Floats, Longs, spans
from spn.base.precision import MAX_PRECISE_LOG
from spn.base.progress import Report
from spn.base.stopwatch import Stopwatch
from spn.inference.evaluator import Evaluator
from spn.inference.posterior import leading_states, state_probabilities
from spn.map import tuning
from spn.map.job import Job
from spn.map.results import Results
from spn.model.evidence import MAXIMIZE

_TIE = 1e-11


class _Completions(NamedTuple):
    cells: Floats  # With their gaps filled.
    log_value: Floats
    log_evidence: Floats
    is_proven: Bools  # The first two mean nothing for a row that is not.


def is_worth_screening(job: Job) -> bool:
    rows, variables = job.tasks.cells.shape
    if rows < tuning.LEAST_SCREENED_ROWS or job.options.top > 1 or job.constraints.restrict:
        return False
    is_dense = len(job.network.circuit.child) > tuning.LEAST_SCREENED_EDGES * variables
    return bool(job.tasks.allowed.all()) and (is_dense or rows * variables < tuning.SMALL_BATCH_CELLS)


def screen(job: Job, report: Report | None, results: Results) -> None:
    """Fill `results` for the rows that can be proven in bulk."""
    network, cells = job.network, job.tasks.cells
    evaluator, first, step = Evaluator(network), 0, tuning.FIRST_SCREENED_ROWS
    while first < len(cells):
        gaps = cells[first : first + step] == MAXIMIZE
        with Stopwatch() as stopwatch:
            best = _prove_easy_rows(evaluator, np.where(gaps, np.nan, cells[first : first + step]), gaps)
        rows, filled = first + np.flatnonzero(best.is_proven), best.cells[best.is_proven]
        results.states[rows, 0] = np.where(np.isnan(filled) | (network.sizes == 0), -1, filled)
        results.log_value[rows, 0] = results.log_rest[rows] = best.log_value[best.is_proven]
        results.log_evidence[rows] = best.log_evidence[best.is_proven]
        results.proven[rows], results.seconds[rows] = 1, stopwatch.seconds / len(gaps)
        first, step = first + len(gaps), max(1, tuning.SCREENED_CELLS // int(network.slot_start[-1] + cells.shape[1]))
        if report:
            report(first / len(cells), f"{first:,} of {len(cells):,} tasks")
        if best.is_proven.mean() < tuning.LEAST_SCREENED_SHARE:
            return


def _prove_easy_rows(evaluator: Evaluator, cells: Floats, gaps: Bools) -> _Completions:
    """Maximise over the gaps, which are unknown discrete cells. The other unknown cells are summed out."""
    network = evaluator.network
    best, best_value = cells.copy(), np.full(len(cells), -np.inf)
    is_proven, spent = np.ones(len(cells), dtype=np.bool_), np.zeros(len(cells), dtype=np.int64)
    owner, branches, log_evidence = np.arange(len(cells)), cells, np.empty(0)
    while len(owner):
        probabilities, log_values = state_probabilities(evaluator, branches)
        log_evidence = log_evidence if len(log_evidence) else log_values
        modes, first, second = leading_states(network, probabilities)
        is_open = gaps[owner] & np.isnan(branches)
        guesses = np.where(is_open, modes, branches)
        values = evaluator.log_values(guesses)
        np.maximum.at(best_value, owner, values)
        is_best = values == best_value[owner]
        best[owner[is_best]] = guesses[is_best]

        with np.errstate(invalid="ignore", over="ignore"):  # An impossible row gives NaN, and is not proven.
            to_beat = np.exp(best_value[owner] - log_values + _TIE)[:, np.newaxis]
        is_precise = np.abs(log_values) <= MAX_PRECISE_LOG
        is_proven[owner[~(is_precise & (to_beat[:, 0] > tuning.LEAST_COMPLETION_SHARE))]] = False
        is_doubtful = is_open & (second > to_beat)
        goes_on = is_proven[owner] & is_doubtful.any(axis=1) & ~(is_open & (first <= to_beat)).any(axis=1)

        parents = np.flatnonzero(goes_on)
        variables = np.where(is_doubtful, second, 0.0)[parents].argmax(axis=1)
        parents, variables, states = _list_branches(network.slot_start, probabilities, to_beat, parents, variables)
        spent += np.bincount(owner[parents], minlength=len(cells))
        is_proven &= spent <= tuning.MAX_SCREEN_BRANCHES
        kept = is_proven[owner[parents]]
        owner, branches = owner[parents[kept]], np.where(is_doubtful, np.nan, guesses)[parents[kept]]
        branches[np.arange(len(owner)), variables[kept]] = states[kept]
    return _Completions(best, best_value, log_evidence, is_proven)


def _list_branches(
    slot_start: Longs, probabilities: Floats, to_beat: Floats, parents: Longs, variables: Longs
) -> tuple[Longs, Longs, Longs]:
    """List the states of each parent's variable that might still win, as parent, variable and state."""
    sizes = np.diff(slot_start)[variables]
    slots = spans(slot_start[variables], sizes)
    parents, variables = np.repeat(parents, sizes), np.repeat(variables, sizes)
    might_win = probabilities[slots, parents] > to_beat[parents, 0]
    return parents[might_win], variables[might_win], (slots - slot_start[variables])[might_win]
