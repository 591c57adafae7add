"""Expectation-maximisation of every weight and leaf of a network, which may be a DAG."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Floats, Longs, owners
from spn.base.progress import Report
from spn.inference.evaluator import Evaluator
from spn.inference.plan import Leaves, make_plan, table_entries
from spn.learning.prior import Prior, normalized
from spn.model.circuit import SUM
from spn.model.leaves import GAUSSIAN, HISTOGRAM, TABLE
from spn.model.network import Network, Parameters

_NEGLIGIBLE = 1e-6  # Of a row. Most rows reach few of the leaves, and skipping the rest saves most of the time.
_EDGE_SHARE = 0.1  # Of the imaginary rows, for each child of a sum.


class Rows(NamedTuple):
    """Rows of cells, and how often each occurs."""

    cells: Floats
    counts: Floats


class Schedule(NamedTuple):
    steps: int
    tolerance: float  # Stop when `patience` steps together gain less than this share of the log-likelihood.
    patience: int


class _Counts(NamedTuple):
    """Expected counts, laid out as the network's own numbers are."""

    edges: Floats
    table: Floats  # For a Gaussian, the sums of the distances from its mean and of their squares.
    known: Floats  # By node: the rows that reach a Gaussian with their cell known.


def distinct_rows(cells: Floats) -> Rows:
    cells = np.ascontiguousarray(cells)
    keys = cells.view(np.dtype((np.void, cells.itemsize * cells.shape[1]))).ravel()
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    return Rows(cells[first], counts.astype(np.float64))


def improve(
    network: Network, training: Rows, held_out: Rows, prior: Prior, schedule: Schedule, report: Report
) -> Network:
    """Take steps while they help the held-out rows, and then a last one on all rows. The result has mass 1.

    With no rows held out, the training rows decide.
    """
    plan = make_plan(network.circuit)
    scores: list[float] = []
    best = None
    for step in range(schedule.steps):
        evaluator = Evaluator(network, plan)
        counts, score = _expect(evaluator, training)
        all_counts = counts
        if len(held_out.cells):
            extra, score = _expect(evaluator, held_out)
            all_counts = _Counts(*map(np.add, counts, extra))
        scores.append(score - evaluator.log_mass() if step == 0 else score)
        if best is None or scores[-1] >= max(scores):
            best = network, all_counts
        report((step + 1) / schedule.steps, f"EM step {step + 1}, log-likelihood {scores[-1]:.4f}")
        earlier, recent = scores[: -schedule.patience], scores[-schedule.patience :]
        if earlier and not max(recent) - max(earlier) > schedule.tolerance * abs(max(earlier)):
            break
        network = _maximize(network, counts, prior)
    return network if best is None else _maximize(*best, prior)


def _expect(evaluator: Evaluator, rows: Rows) -> tuple[_Counts, float]:
    """Return the expected counts, and the mean log value of the possible rows."""
    plan, (weight, _, table) = evaluator.plan, evaluator.network.parameters
    counts = _Counts(np.zeros(len(weight)), np.zeros(len(table)), np.zeros(len(evaluator.leaves.kind)))
    on_edges, log_values = np.zeros(len(plan.edges)), np.empty(len(rows.cells))
    for block in evaluator.upward(rows.cells):
        flow, totals = evaluator.downward(block, rows.counts[block.rows])
        on_edges += totals
        log_values[block.rows] = block.values[-1]
        active = np.empty(flow.shape[1], dtype=np.uint32)
        _count_leaves(plan.member_start, plan.members, evaluator.leaves, block.cells, flow, active, counts)
    counts.edges[plan.edges] = on_edges
    possible = np.isfinite(log_values)
    score = np.average(log_values[possible], weights=rows.counts[possible]) if possible.any() else -math.inf
    return counts, float(score)


@kernel
def _count_leaves(
    member_start: Longs,
    members: Longs,
    leaves: Leaves,
    cells: Floats,
    flow: Floats,
    active: np.ndarray,
    counts: _Counts,
) -> None:
    kind, variable, table_start, table, _, _ = leaves
    _, sums, known = counts
    for bundle in range(len(member_start) - 1):
        shares, size = flow[bundle], 0
        for row in range(len(shares)):
            active[size] = row
            size += shares[row] > _NEGLIGIBLE
        if size == 0:
            continue
        for member in range(member_start[bundle], member_start[bundle + 1]):
            leaf = members[member]
            x, first, end = cells[variable[leaf]], table_start[leaf], table_start[leaf + 1]
            if kind[leaf] == GAUSSIAN:
                count = linear = square = 0.0
                for entry in range(size):
                    share, distance = shares[active[entry]], x[active[entry]] - table[first]
                    share, distance = (0.0, 0.0) if math.isnan(distance) else (share, distance)
                    count += share
                    linear += share * distance
                    square += share * distance * distance
                known[leaf] += count
                sums[first] += linear
                sums[first + 1] += square
            elif kind[leaf] == TABLE and end - first == 2:  # Totals in registers are faster than in memory.
                low = high = 0.0
                for entry in range(size):
                    share, state = shares[active[entry]], x[active[entry]]
                    low += share * (state == 0.0)
                    high += share * (state == 1.0)
                sums[first] += low
                sums[first + 1] += high
            elif kind[leaf] == TABLE:
                for entry in range(size):
                    if x[active[entry]] >= 0.0:
                        sums[np.uint64(first + np.int32(x[active[entry]]))] += shares[active[entry]]
            else:
                bins = (end - first) // 2
                for entry in range(size):
                    for left in range(first, first + bins):
                        if table[left] <= x[active[entry]] < table[left + 1]:
                            sums[left + bins + 1] += shares[active[entry]]


def _maximize(network: Network, counts: _Counts, prior: Prior) -> Network:
    kind, variable, start, _ = network.circuit
    weight, table_start, table = network.parameters
    weight, table = weight.copy(), table.copy()

    # A zero is taken to be part of the structure, such as an indicator's, and is not smoothed away.
    parent = owners(start)
    edges = np.flatnonzero((kind[parent] == SUM) & (weight > 0))
    weight[edges] = normalized(counts.edges[edges] + _EDGE_SHARE * prior.smoothing, parent[edges], weight[edges])

    entries, slots, owner = table_entries(network)
    free = table[entries] > 0
    table[entries[free]] = prior.probabilities(counts.table[entries[free]], slots[free], owner[free])

    nodes = np.flatnonzero(kind == GAUSSIAN)
    at = table_start[nodes]
    table[at], table[at + 1] = prior.gaussians(
        variable[nodes].astype(np.int64), counts.known[nodes], table[at], counts.table[at], counts.table[at + 1]
    )

    for node in np.flatnonzero(kind == HISTOGRAM):
        first, end = table_start[node : node + 2]
        bins = slice(end - (end - first) // 2, end)
        widths = np.diff(table[first : bins.start])
        imagined = (table[bins] > 0) * prior.smoothing / len(widths)
        masses = normalized(counts.table[bins] + imagined, np.zeros(len(widths), np.int64), table[bins] * widths)
        table[bins] = masses / widths
    return replace(network, parameters=Parameters(weight, table_start, table))
