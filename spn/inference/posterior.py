"""Conditional marginals and means of all variables, from one pass up and one pass down."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from spn.arrays import Floats, offsets, spans
from spn.inference.passes import Block, Evaluator
from spn.network import GAUSSIAN, HISTOGRAM, TABLE, Network


def state_probabilities(evaluator: Evaluator, cells: Floats) -> Iterator[tuple[slice, Floats]]:
    """Yield blocks of rows with P(state | known cells) by slot and row, which is NaN in an impossible row."""
    network, members = evaluator.network, evaluator.plan.members
    kind, variable, table_start, table, _, log_mass = evaluator.leaves
    lengths = np.where(kind[members] == TABLE, np.diff(table_start)[members], 0)
    mass = np.repeat(np.exp(log_mass[members]), lengths)
    shares = table[spans(table_start[members], lengths)] / np.where(mass > 0, mass, 1.0)
    slots = spans(network.slot_start[variable[members]], lengths)
    shape = len(evaluator.plan.member_start) - 1, network.slot_start[-1]
    by_bundle = csr_array((shares, slots, offsets(lengths)[evaluator.plan.member_start]), shape=shape)
    owner = np.repeat(np.arange(len(network.sizes)), network.sizes)
    state = (np.arange(len(owner)) - network.slot_start[owner])[:, np.newaxis]
    for block, expected in _expectations(evaluator, cells, by_bundle):
        given = block.cells[owner]
        yield block.rows, _unless_impossible(block, np.where(np.isnan(given), expected, given == state))


def means(evaluator: Evaluator, cells: Floats, state_values: Floats) -> Floats:
    """Return E[variable | known cells] for the unknown cells, by row and variable, with a value for each slot.

    Known cells and impossible rows get NaN.
    """
    network, (_, _, member_start, members) = evaluator.network, evaluator.plan
    entries = _leaf_means(network, state_values)[members], network.circuit.variable[members], member_start
    by_bundle = csr_array(entries, shape=(len(member_start) - 1, len(network.sizes)))
    result = np.empty(cells.shape)
    for block, expected in _expectations(evaluator, cells, by_bundle):
        result[block.rows] = _unless_impossible(block, np.where(np.isnan(block.cells), expected, np.nan)).T
    return result


def modes(evaluator: Evaluator, cells: Floats) -> Floats:
    """Return each discrete variable's most probable state given the known cells, and NaN where there is none."""
    network = evaluator.network
    result = np.full(cells.shape, np.nan)
    discrete = np.flatnonzero(network.sizes)
    groups = [(discrete[network.sizes[discrete] == size], size) for size in set(network.sizes[discrete])]
    for rows, probabilities in state_probabilities(evaluator, cells):
        for variables, size in groups:
            table = probabilities[network.slot_start[variables][:, np.newaxis] + np.arange(size)]
            result[rows, variables] = np.where(np.isnan(table[:, 0]), np.nan, table.argmax(axis=1)).T
    return result


def _expectations(
    evaluator: Evaluator, cells: Floats, by_bundle: csr_array
) -> Iterator[tuple[Block, Floats]]:
    """Average what each bundle says of its variables, by the probability that a row uses that bundle."""
    by_output = by_bundle.T.tocsr()
    for block in evaluator.upward(cells):
        flow, _ = evaluator.downward(block)
        yield block, by_output @ flow[: by_bundle.shape[0]]


def _unless_impossible(block: Block, results: Floats) -> Floats:
    results[:, ~np.isfinite(block.values[-1])] = np.nan
    return results


def _leaf_means(network: Network, state_values: Floats) -> Floats:
    kind, variable, _, _ = network.circuit
    _, table_start, table = network.parameters
    result = np.zeros(len(kind))
    result[kind == GAUSSIAN] = table[table_start[:-1][kind == GAUSSIAN]]

    tables = np.flatnonzero(kind == TABLE)
    lengths = network.sizes[variable[tables]]
    owner, shares = np.repeat(tables, lengths), table[spans(table_start[tables], lengths)]
    values = state_values[spans(network.slot_start[variable[tables]], lengths)]
    mass = np.bincount(owner, shares, len(kind))
    np.divide(np.bincount(owner, shares * values, len(kind)), mass, out=result, where=mass > 0)

    for node in np.flatnonzero(kind == HISTOGRAM):
        numbers = table[table_start[node] : table_start[node + 1]]
        breaks, densities = np.split(numbers, [len(numbers) // 2 + 1])
        if densities.any():
            result[node] = np.average((breaks[:-1] + breaks[1:]) / 2, weights=densities * np.diff(breaks))
    return result
