"""The `log` formulation: one unit of flow from the root to the chosen states, of linear size for any DAG.

The log of a network's value is the largest sum, over such flows, of flow times log weight, plus the entropy
of each sum's split. Entropy is concave, so each tangent to it is a valid row.
"""

import math
from functools import partial

import numpy as np

import milp
from spn.base.arrays import Bools, Floats, Longs, owners
from spn.map.programs.formulations.tabulation import Tabulated
from spn.map.programs.formulations.translation import Indicators, Size, Translation, count_binaries
from spn.map.programs.problem import LOG_MAX, forks, leaf_peaks, log_values, mixtures, values_by_node
from spn.model.circuit import SUM, Circuit

_LEAST_SHARE = 1e-12  # A tangent at a share of 0 would be infinitely steep.


def log_program(tabulated: Tabulated, indicators: Indicators, _ordering: str) -> Translation:
    """Return a program whose objective, plus a constant, is at least the log of the network's value.

    The two are equal if every sum is exclusive.
    """
    problem = tabulated.problem
    circuit, parent = problem.circuit, owners(problem.circuit.start)
    builder = indicators.builder()
    node_flow, edge_flow = _add_flow(builder, circuit)
    # Costs are counted from each node's heaviest tree, which keeps them small and the objective near 0.
    best = values_by_node(circuit, leaf_peaks(problem), LOG_MAX, problem.log_weight)
    costs = np.where(circuit.kind[parent] == SUM, problem.log_weight + best[circuit.child] - best[parent], 0.0)
    builder.add_objective(edge_flow.tolist(), costs.tolist())
    _add_leaves(builder, tabulated, indicators, node_flow, best)
    tighten = None
    if (is_mixture := mixtures(problem)).any():
        # A column holds the entropy plus the flow, so that no tangent has a coefficient near 0.
        most = 1 + np.log(np.diff(circuit.start)[is_mixture])
        entropy = np.full(len(is_mixture), -1)
        entropy[is_mixture] = builder.add_columns(_names(builder, "h", len(most)), upper=most, objective=1.0)
        builder.add_objective(node_flow[is_mixture].tolist(), [-1.0] * len(most))
        _add_tangents(builder, circuit, entropy, edge_flow, np.zeros(len(costs)))
        _add_tangents(builder, circuit, entropy, edge_flow, costs)
        tighten = partial(_tighten, tabulated, entropy, edge_flow)
        tighten(builder, problem.guess)
    return Translation(builder.build(), float(best[-1]), in_logs=True, tighten=tighten)


def _names(builder: milp.Builder, letter: str, count: int) -> list[str]:
    return [f"{letter}{column}" for column in range(len(builder.names), len(builder.names) + count)]


def _add_equalities(builder: milp.Builder, totals: Longs, row: Longs, parts: Longs) -> None:
    """Make the column `totals[r]` equal the sum of the `parts` whose `row` is `r`."""
    signs = np.repeat([1.0, -1.0], [len(parts), len(totals)])
    builder.add_rows(len(totals), np.append(row, np.arange(len(totals))), np.append(parts, totals), signs, 0, 0)


def _ranks(mask: Bools) -> Longs:
    return np.cumsum(mask) - 1


def _add_flow(builder: milp.Builder, circuit: Circuit) -> tuple[Longs, Longs]:
    """Return the column of the flow through each node and each edge. Only forks and joins need new ones."""
    size, parent = len(circuit.kind), owners(circuit.start)
    is_fork = forks(circuit)
    is_join = np.bincount(circuit.child, minlength=size) > 1
    is_branch, is_inlet = is_fork[parent], is_join[circuit.child]
    branches = builder.add_columns(_names(builder, "f", is_branch.sum()))
    node_flow = np.full(size, -1)
    node_flow[circuit.child[is_branch]] = branches
    node_flow[is_join] = builder.add_columns(_names(builder, "f", is_join.sum()))
    node_flow[-1] = builder.add_column("root", lower=1.0)
    source = np.arange(size)  # The nearest node at or above this one that has a column.
    inherits = node_flow[circuit.child] < 0
    source[circuit.child[inherits]] = parent[inherits]
    while (node_flow[source] < 0).any():
        source = source[source]
    node_flow = node_flow[source]
    edge_flow = node_flow[parent]
    edge_flow[is_branch] = branches
    _add_equalities(builder, node_flow[is_fork], _ranks(is_fork)[parent[is_branch]], branches)
    _add_equalities(builder, node_flow[is_join], _ranks(is_join)[circuit.child[is_inlet]], edge_flow[is_inlet])
    return node_flow, edge_flow


def _add_leaves(
    builder: milp.Builder, tabulated: Tabulated, indicators: Indicators, node_flow: Longs, peaks: Floats
) -> None:
    """Split each leaf's flow among its possible states, and equate the flow into a state with its binary."""
    problem = tabulated.problem
    entry = np.flatnonzero(problem.log_table > -math.inf)
    leaf = owners(problem.table_start)[entry]
    slot = problem.slot_start[problem.circuit.variable[leaf]] + entry - problem.table_start[leaf]
    is_fork = np.bincount(leaf, minlength=len(node_flow)) > 1
    flow, is_split = node_flow[leaf], is_fork[leaf]
    # The flow into a joint state goes on to the state of each member.
    joint_flow = builder.add_columns(_names(builder, "j", problem.slot_start[-1] - len(indicators.column)))
    _, joint_slot, member_slot = tabulated.links()
    totals = np.append(np.arange(len(indicators.names)), joint_flow)
    row = np.append(indicators.column, len(indicators.names) + np.arange(len(joint_flow)))
    into = row[np.append(slot, member_slot)]
    is_whole = is_split & (np.bincount(into)[row[slot]] == 1)  # All of a state's flow, which has a column already.
    flow[is_whole] = totals[row[slot[is_whole]]]
    flow[is_split & ~is_whole] = builder.add_columns(_names(builder, "s", (is_split & ~is_whole).sum()))
    builder.add_objective(flow.tolist(), (problem.log_table[entry] - peaks[leaf]).tolist())
    _add_equalities(builder, node_flow[is_fork], _ranks(is_fork)[leaf[is_split]], flow[is_split])
    parts, is_total = np.append(flow, totals[row[joint_slot]]), ~np.isin(totals, flow[is_whole])
    _add_equalities(builder, totals[is_total], _ranks(is_total)[into[is_total[into]]], parts[is_total[into]])


def _tighten(tabulated: Tabulated, entropy: Longs, edge_flow: Longs, builder: milp.Builder, states: Longs) -> None:
    """Add the tangents at the posterior of an assignment, where they are exact."""
    problem = tabulated.problem
    values = log_values(problem, tabulated.extend(states))
    logs = problem.log_weight + values[problem.circuit.child]
    _add_tangents(builder, problem.circuit, np.where(values > -math.inf, entropy, -1), edge_flow, logs)


def _add_tangents(builder: milp.Builder, circuit: Circuit, entropy: Longs, edge_flow: Longs, logs: Floats) -> None:
    """For each sum with an entropy column, add the tangent at shares in proportion to `exp(logs)`."""
    parent, chosen = owners(circuit.start), entropy >= 0
    edges = np.flatnonzero(chosen[parent])
    row, count = _ranks(chosen)[parent[edges]], int(chosen.sum())
    largest = np.full(count, -math.inf)
    np.maximum.at(largest, row, logs[edges])
    shares = np.maximum(np.exp(logs[edges] - largest[row]), _LEAST_SHARE)
    slopes = 1 - np.log(shares / np.bincount(row, shares, count)[row])
    columns = np.append(edge_flow[edges], entropy[chosen])
    builder.add_rows(count, np.append(row, np.arange(count)), columns, np.append(-slopes, np.ones(count)), upper=0)


def log_size(tabulated: Tabulated, _ordering: str, _seconds: float) -> Size:
    problem = tabulated.problem
    kind, _, start, child = problem.circuit
    states = np.bincount(owners(problem.table_start), problem.log_table > -math.inf)
    entropies, joins = mixtures(problem).sum(), (np.bincount(child) > 1).sum()
    columns = np.diff(start)[kind == SUM].sum() + joins + states[states > 1].sum() + entropies
    return Size(count_binaries(problem) + int(columns), exact=not entropies)
