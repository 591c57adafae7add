"""A conditioned task in the form that every formulation starts from, and the passes over it that they share."""

import math
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Floats, Longs, offsets, owners, spans
from spn.model.circuit import LEAF, SUM, Circuit, children_first, reorder
from spn.model.sweep import ADD, LOG_SUM, MAX, Operators, sweep

LOG_MAX = Operators(MAX, ADD, -math.inf, 0.0)
COUNT = Operators(ADD, ADD, 0.0, 0.0)  # Adds up over the tree into which a DAG unrolls.


class Problem(NamedTuple):
    """A network over the maximised variables alone, whose value is the original's at the evidence.

    Its leaves are tables, and its weights positive. With nothing to maximise it is a constant:
    a sum over one empty product. Variables and slots keep the numbers that they have in the original.
    """

    circuit: Circuit
    log_weight: Floats  # One an edge; 0 under a product.
    table_start: Longs
    log_table: Floats  # -inf where a state is impossible or not allowed.
    log_upper: Floats  # By node: the search's bound on its value at any assignment. Constraints play no part.
    exclusive: Bools  # By node: it is a sum with at most one positive child at any assignment.
    slot_start: Longs
    maximized: Bools  # By variable.
    guess: Longs  # By variable: a good state if maximised, the given state if given, else -1. May break constraints.


def values_by_node(circuit: Circuit, leaves: Floats, operators: Operators, weight: Floats | None = None) -> Floats:
    """Return a value for every node, from an array by node that holds those of the leaves."""
    values = np.array(leaves, dtype=np.float64)
    sweep(circuit, values[:, np.newaxis], operators, weight)
    return values


def leaf_peaks(problem: Problem) -> Floats:
    """Return, by node, the log of each leaf's largest value."""
    return by_leaf(problem, np.maximum)


def by_leaf(problem: Problem, combine: np.ufunc) -> Floats:
    """Return, by node, the logs of each leaf's values combined into one."""
    logs, leaves = np.zeros(len(problem.circuit.kind)), problem.circuit.kind >= LEAF
    logs[leaves] = combine.reduceat(problem.log_table, problem.table_start[:-1][leaves])
    return logs


def log_values(problem: Problem, states: Longs) -> Floats:
    """Return the log of every node's value where each variable has its state."""
    circuit = problem.circuit
    leaves = circuit.kind >= LEAF
    values = np.zeros(len(leaves))
    values[leaves] = problem.log_table[problem.table_start[:-1][leaves] + states[circuit.variable[leaves]]]
    return values_by_node(circuit, values, LOG_SUM, problem.log_weight)


def forks(circuit: Circuit) -> Bools:
    """Mark the sums of several children."""
    is_sum: Bools = circuit.kind == SUM
    return is_sum & (np.diff(circuit.start) > 1)


def mixtures(problem: Problem) -> Bools:
    """Mark the sums that can have two positive children at once."""
    return forks(problem.circuit) & ~problem.exclusive


def below(problem: Problem, root: int) -> Problem:
    """Keep the nodes that `root` reaches, children first."""
    order = children_first(problem.circuit, root)
    circuit, edges = reorder(problem.circuit, order)
    lengths = np.diff(problem.table_start)[order]
    return problem._replace(
        circuit=circuit,
        log_weight=problem.log_weight[edges],
        table_start=offsets(lengths),
        log_table=problem.log_table[spans(problem.table_start[order], lengths)],
        log_upper=problem.log_upper[order],
        exclusive=problem.exclusive[order],
    )


def with_edges(problem: Problem, kept: Bools) -> Problem:
    """Keep these edges, and the nodes that the root still reaches."""
    circuit = problem.circuit
    circuit = circuit._replace(start=offsets(kept)[circuit.start], child=circuit.child[kept])
    return below(problem._replace(circuit=circuit, log_weight=problem.log_weight[kept]), len(circuit.kind) - 1)


def prune(problem: Problem, log_budget: float) -> tuple[Problem, float]:
    """Drop the branches that together add less than the budget to the value, at any assignment.

    Return what is left, and the log of the most that the dropped ones could add.
    """
    circuit, upper = problem.circuit, problem.log_upper
    parent = owners(circuit.start)
    under_sum = circuit.kind[parent] == SUM
    together = np.bincount(parent, upper[circuit.child], len(upper))[parent]
    gain = np.exp(np.where(under_sum, problem.log_weight + upper[circuit.child], together) - upper[parent])
    # A node's share bounds the part of the root's value that passes through it, in units of the root's bound.
    shares = [0.0] * (len(upper) - 1) + [1.0]
    for node, child, factor in zip(*(part[::-1].tolist() for part in (parent, circuit.child, gain)), strict=True):
        shares[child] += shares[node] * factor
    loss = np.where(under_sum, np.array(shares)[parent] * gain + np.finfo(np.float64).tiny, math.inf)
    order = np.argsort(loss)
    dropped = order[: np.searchsorted(np.cumsum(loss[order]), math.exp(log_budget - upper[-1]))]
    log_weight = problem.log_weight.copy()
    log_weight[dropped] = -math.inf
    alive = values_by_node(circuit, np.zeros(len(upper)), LOG_MAX, log_weight) > -math.inf
    if not len(dropped) or not alive[-1]:
        return problem, -math.inf
    kept = (log_weight > -math.inf) & alive[circuit.child]
    return with_edges(problem, kept), math.log(loss[dropped].sum()) + upper[-1]
