"""Proving the most probable completion of many easy rows at once.

No completion that gives a variable some state is likelier than that state's marginal. So once a good
completion is known, most states can be ruled out, and a few branches settle the rest. The bound is looser
than that of `spn.map`, which gets the rows that stay open, but a pass over many rows costs far less for each.
"""

from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Floats, Longs, spans
from spn.inference.evaluator import Evaluator
from spn.inference.posterior import leading_states, state_probabilities
from spn.model.network import Network

_BRANCHES = 64  # For a row. By then `spn.map` would have been as quick.
_LEAST_SHARE = 0.01  # A completion with less of its branch's probability rules out too little.
_TIE = 1e-11
_MAX_LOG = 1e5  # A larger log, from a value far in a Gaussian's tail, keeps too few decimals for a proof.


class Completions(NamedTuple):
    states: Floats  # By row and variable, and NaN outside the gaps.
    log_conditional: Floats
    is_proven: Bools  # The other two mean nothing for a row that is not.


def is_worth_trying(network: Network, rows: int) -> bool:
    """With few edges a variable, `spn.map` is faster. A small job still gains, by not compiling it."""
    variables = len(network.variables)
    return len(network.circuit.child) > 16 * variables or rows * variables < 50_000


def rows_at_once(network: Network) -> int:
    """Return how many rows' marginals fit in the processor's cache."""
    return max(1, 2**19 // int(network.slot_start[-1] + len(network.sizes)))


def prove_easy_rows(evaluator: Evaluator, cells: Floats, gaps: Bools) -> Completions:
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
        is_proven[owner[~(to_beat[:, 0] > _LEAST_SHARE) | (np.abs(log_values) > _MAX_LOG)]] = False
        is_doubtful = is_open & (second > to_beat)
        goes_on = is_proven[owner] & is_doubtful.any(axis=1) & ~(is_open & (first <= to_beat)).any(axis=1)

        parents = np.flatnonzero(goes_on)
        variables = np.where(is_doubtful, second, 0.0)[parents].argmax(axis=1)
        parents, variables, states = _options(network.slot_start, probabilities, to_beat, parents, variables)
        spent += np.bincount(owner[parents], minlength=len(cells))
        is_proven &= spent <= _BRANCHES
        kept = is_proven[owner[parents]]
        owner, branches = owner[parents[kept]], np.where(is_doubtful, np.nan, guesses)[parents[kept]]
        branches[np.arange(len(owner)), variables[kept]] = states[kept]
    log_conditional = np.subtract(best_value, log_evidence, where=is_proven, out=np.full(len(cells), np.nan))
    return Completions(np.where(gaps, best, np.nan), np.minimum(log_conditional, 0.0), is_proven)


def _options(
    slot_start: Longs, probabilities: Floats, to_beat: Floats, parents: Longs, variables: Longs
) -> tuple[Longs, Longs, Longs]:
    """List the states of each parent's variable that might still win, as parent, variable and state."""
    sizes = np.diff(slot_start)[variables]
    slots = spans(slot_start[variables], sizes)
    parents, variables = np.repeat(parents, sizes), np.repeat(variables, sizes)
    might_win = probabilities[slots, parents] > to_beat[parents, 0]
    return parents[might_win], variables[might_win], (slots - slot_start[variables])[might_win]
