"""Expectation-maximisation of every weight and leaf of a network, which may be a DAG."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Floats, Longs, owners
from spn.base.progress import Report
from spn.inference.evaluator import Evaluator
from spn.inference.plan import Plan, make_plan
from spn.model.circuit import SUM
from spn.model.leaves import families
from spn.model.leaves.prior import Prior, normalized
from spn.model.network import Network, Parameters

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
    """Expected counts."""

    edges: Floats
    leaves: list[Floats]  # For each family, in a layout of its own.


def distinct_rows(cells: Floats) -> Rows:
    cells = np.ascontiguousarray(cells)
    keys = cells.view(np.dtype((np.void, cells.itemsize * cells.shape[1]))).ravel()
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    return Rows(cells[first], counts.astype(np.float64))


def improve(
    network: Network,
    training: Rows,
    held_out: Rows,
    prior: Prior,
    schedule: Schedule,
    report: Report,
    log_mass: float = 0.0,
) -> Network:
    """Take steps while they help the held-out rows, and then a last one on all rows. The result has mass 1.

    With no rows held out, the training rows decide. `log_mass` is that of the network as it comes.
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
            all_counts = _Counts(counts.edges + extra.edges, [*map(np.add, counts.leaves, extra.leaves)])
        scores.append(score - log_mass * (step == 0))
        if best is None or scores[-1] >= max(scores):
            best = network, all_counts
        report((step + 1) / schedule.steps, f"EM step {step + 1}, log-likelihood {scores[-1]:.4f}")
        earlier, recent = scores[: -schedule.patience], scores[-schedule.patience :]
        if earlier and not max(recent) - max(earlier) > schedule.tolerance * abs(max(earlier)):
            break
        network = _maximize(network, counts, prior)
    return network if best is None else _maximize(*best, prior)


def iterate(network: Network, cells: Floats, prior: Prior, steps: int, plan: Plan | None = None) -> Network:
    """Take just this many steps, on all the rows."""
    plan, rows = Evaluator(network, plan).plan, Rows(cells, np.ones(len(cells)))
    for _ in range(steps):
        network = _maximize(network, _expect(Evaluator(network, plan), rows)[0], prior)
    return network


def fit_to_labels(mixture: Network, plan: Plan, cells: Floats, labels: Longs, prior: Prior) -> Network:
    """Fit a sum of products of leaves to rows of which it is known which product made them."""
    evaluator = Evaluator(mixture, plan)
    counts = _Counts(np.zeros(len(mixture.circuit.child)), [family.no_counts() for family, _ in evaluator.leaves])
    counts.edges[mixture.circuit.start[-2] :] = np.bincount(labels)
    flow = (labels == np.arange(evaluator.plan.bundles)[:, np.newaxis]).astype(np.float64)  # A bundle is a product.
    for (family, uses), own in zip(evaluator.leaves, counts.leaves, strict=True):
        family.count(uses, np.ascontiguousarray(cells.T), flow, own)
    return _maximize(mixture, counts, prior)


def _expect(evaluator: Evaluator, rows: Rows) -> tuple[_Counts, float]:
    """Return the expected counts, and the mean log value of the possible rows."""
    plan, edges = evaluator.plan, len(evaluator.network.circuit.child)
    counts = _Counts(np.zeros(edges), [family.no_counts() for family, _ in evaluator.leaves])
    on_edges, log_values = np.zeros(len(plan.edges)), np.empty(len(rows.cells))
    for block in evaluator.upward(rows.cells):
        flow = evaluator.downward(block, rows.counts[block.rows], on_edges)
        log_values[block.rows] = block.values[-1]
        for (family, uses), own in zip(evaluator.leaves, counts.leaves, strict=True):
            family.count(uses, block.cells, flow, own)
    counts.edges[plan.edges] = on_edges
    possible = np.isfinite(log_values)
    score = np.average(log_values[possible], weights=rows.counts[possible]) if possible.any() else -math.inf
    return counts, float(score)


def _maximize(network: Network, counts: _Counts, prior: Prior) -> Network:
    kind, _, start, _ = network.circuit
    weight, table_start, table = network.parameters
    weight, table = weight.copy(), table.copy()

    # A zero is taken to be part of the structure, and is not smoothed away.
    parent = owners(start)
    edges = np.flatnonzero((kind[parent] == SUM) & (weight > 0))
    weight[edges] = normalized(counts.edges[edges] + _EDGE_SHARE * prior.smoothing, parent[edges], weight[edges])

    for family, own in zip(families(network), counts.leaves, strict=True):
        family.fit(own, prior, table)
    return replace(network, parameters=Parameters(weight, table_start, table), blend=None)
