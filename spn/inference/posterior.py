"""Conditional marginals and means of all variables, from one pass up and one pass down."""

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Floats, Longs, offsets, spans
from spn.inference.evaluator import Evaluator
from spn.inference.plan import table_entries
from spn.model.leaves import GAUSSIAN, HISTOGRAM, TABLE
from spn.model.network import Network


def state_probabilities(evaluator: Evaluator, cells: Floats) -> tuple[Floats, Floats]:
    """Return P(state | known cells) by slot and row, and the log value of each row.

    The slots of a known cell, and all slots of an impossible row, mean nothing.
    """
    network, (_, _, member_start, members) = evaluator.network, evaluator.plan
    kind, variable, table_start, table, _, log_mass = evaluator.leaves
    lengths = np.where(kind[members] == TABLE, np.diff(table_start)[members], 0)
    mass = np.repeat(np.exp(log_mass[members]), lengths)
    shares = table[spans(table_start[members], lengths)] / np.where(mass > 0, mass, 1.0)
    slots = spans(network.slot_start[variable[members]], lengths)
    return _expectations(evaluator, cells, offsets(lengths)[member_start], slots, shares, network.slot_start[-1])


def means(evaluator: Evaluator, cells: Floats, state_values: Floats) -> Floats:
    """Return E[variable | known cells] by row and variable, given a value for each slot.

    Known cells and impossible rows get NaN.
    """
    network, (_, _, member_start, members) = evaluator.network, evaluator.plan
    variables = network.circuit.variable[members].astype(np.int64)
    amounts = _leaf_means(network, state_values)[members]
    expected, log_values = _expectations(evaluator, cells, member_start, variables, amounts, cells.shape[1])
    return np.where(np.isnan(cells) & np.isfinite(log_values)[:, np.newaxis], expected.T, np.nan)


def leading_states(network: Network, probabilities: Floats) -> tuple[Floats, Floats, Floats]:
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


def _expectations(
    evaluator: Evaluator, cells: Floats, start: Longs, outputs: Longs, amounts: Floats, size: int
) -> tuple[Floats, Floats]:
    """Average the amounts that each bundle gives to its outputs, by the chance that a row uses the bundle."""
    result, log_values = np.empty((size, len(cells))), np.empty(len(cells))
    for block in evaluator.upward(cells):
        flow, _ = evaluator.downward(block)
        totals = np.zeros((size, flow.shape[1]))
        _spread(start, outputs, amounts, flow, totals)
        result[:, block.rows], log_values[block.rows] = totals, block.values[-1]
    return result, log_values


@kernel
def _spread(start: Longs, outputs: Longs, amounts: Floats, flow: Floats, totals: Floats) -> None:
    for bundle in range(len(start) - 1):
        shares = flow[bundle]
        for entry in range(start[bundle], start[bundle + 1]):
            out, amount = totals[outputs[entry]], amounts[entry]
            for row in range(len(out)):
                out[row] += amount * shares[row]


def _leaf_means(network: Network, state_values: Floats) -> Floats:
    kind = network.circuit.kind
    _, table_start, table = network.parameters
    result = np.zeros(len(kind))
    result[kind == GAUSSIAN] = table[table_start[:-1][kind == GAUSSIAN]]

    entries, slots, owner = table_entries(network)
    mass = np.bincount(owner, table[entries], len(kind))
    moment = np.bincount(owner, table[entries] * state_values[slots], len(kind))
    np.divide(moment, mass, out=result, where=mass > 0)

    for node in np.flatnonzero(kind == HISTOGRAM):
        numbers = table[table_start[node] : table_start[node + 1]]
        breaks, densities = np.split(numbers, [len(numbers) // 2 + 1])
        if densities.any():
            result[node] = np.average((breaks[:-1] + breaks[1:]) / 2, weights=densities * np.diff(breaks))
    return result
