"""Conditional marginals and means of all variables, from one pass up and one pass down."""

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Bools, Floats, Longs, spans
from spn.inference.evaluator import AnyEvaluator, Evaluator
from spn.model.leaves.categorical import Categorical
from spn.model.leaves.family import add_scaled
from spn.model.network import Model

_SLIGHT_FLOW = 1e-3  # Beside that of the row's likeliest component.


def state_probabilities(
    evaluator: AnyEvaluator, cells: Floats, is_wanted: Bools | None = None
) -> tuple[Floats, Floats]:
    """Return P(state | known cells) by slot and row, and the log value of each row.

    The slots of a known cell or of a variable that is not wanted, and all slots of an impossible row, mean nothing.
    """
    if not isinstance(evaluator, Evaluator):
        return evaluator.state_probabilities(cells, is_wanted)
    probabilities, _, log_values = _posterior(evaluator, cells, None, wants_states=True)
    return probabilities, log_values


def means(evaluator: AnyEvaluator, cells: Floats, state_values: Floats) -> Floats:
    """Return E[variable | known cells] by row and variable, given a value for each slot.

    Known cells and impossible rows get NaN.
    """
    if not isinstance(evaluator, Evaluator):
        return evaluator.means(cells, state_values)
    return _posterior(evaluator, cells, state_values, wants_states=False)[1]


def states_and_means(evaluator: Evaluator, cells: Floats) -> tuple[Floats, Floats]:
    """Return the probabilities of the states and the means of the continuous variables. Impossible rows get NaN.

    These are for forecasts, so the means leave out the components of a mixture that a row hardly uses.
    """
    probabilities, expected, log_values = _posterior(evaluator, cells, np.zeros(1), True, _SLIGHT_FLOW)
    probabilities[:, ~np.isfinite(log_values)] = np.nan
    return probabilities, expected


def _posterior(
    evaluator: Evaluator, cells: Floats, state_values: Floats | None, wants_states: bool, least_flow: float = 0.0
) -> tuple[Floats, Floats, Floats]:
    slot_start, (tables, uses) = evaluator.network.slot_start, evaluator.leaves[0]
    probabilities = np.empty((slot_start[-1] * wants_states, len(cells)))
    expected, log_values = np.empty((len(cells), cells.shape[1] * (state_values is not None))), np.empty(len(cells))
    if len(probabilities):
        assert isinstance(tables, Categorical)
        sizes = tables.sizes[uses.leaf]
        lines, slots = np.repeat(uses.line, sizes), spans(slot_start[tables.variable[uses.leaf]], sizes)
        shares = tables.shares[spans(tables.entry_start[uses.leaf], sizes)]
    for block in evaluator.upward(cells):
        flow = evaluator.downward(block)
        log_values[block.rows] = block.values[-1]
        if len(probabilities):
            totals = np.zeros((len(probabilities), flow.shape[1]))
            add_scaled(lines, slots, shares, flow, totals)
            probabilities[:, block.rows] = totals
        if state_values is not None:
            if least_flow and flow.sum(axis=0).max() < 1 + least_flow:  # Each row uses one bundle.
                flow *= flow > least_flow * flow.max(axis=0)
                flow /= flow.sum(axis=0).clip(least_flow)
            totals = np.zeros_like(block.cells)
            for family, own in evaluator.leaves:
                family.add_means(own, block.cells, flow, state_values, totals)
            expected[block.rows] = np.where(np.isnan(block.cells) & np.isfinite(block.values[-1]), totals, np.nan).T
    return probabilities, expected, log_values


def leading_states(network: Model, probabilities: Floats) -> tuple[Floats, Floats, Floats]:
    """Return by row and variable the likeliest state, its probability, and that of the next likeliest."""
    results = np.zeros((3, len(network.sizes), probabilities.shape[1]))
    _rank(network.slot_start, probabilities, *results)
    return results[0].T, results[1].T, results[2].T


@kernel
def _rank(slot_start: Longs, probabilities: Floats, modes: Floats, first: Floats, second: Floats) -> None:
    for variable in range(len(modes)):
        for slot in range(slot_start[variable], slot_start[variable + 1]):
            for row in range(modes.shape[1]):
                share, leader = probabilities[slot, row], first[variable, row]
                second[variable, row] = max(second[variable, row], min(share, leader))
                if share > leader:
                    modes[variable, row], first[variable, row] = slot - slot_start[variable], share
