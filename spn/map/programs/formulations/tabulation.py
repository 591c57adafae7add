"""Replacing each small part of a network by one table over the joint states of its variables."""

import math
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Floats, Longs, offsets, owners, spans
from spn.map.programs.problem import COUNT, Problem, mixtures, values_by_node, with_edges
from spn.model.circuit import LEAF, PRODUCT, SUM, Circuit, children_first
from spn.model.sweep import MAX, MULTIPLY, Operators

MAX_JOINT_STATES = 64


class Tabulated(NamedTuple):
    """A problem in which some leaves are over joint variables, which are numbered after the network's own."""

    source: Problem  # As it was before.
    problem: Problem
    joints: list[tuple[int, ...]]  # The members of each. The last member's state changes fastest.

    def extend(self, states: Longs) -> Longs:
        """Append the states of the joint variables."""
        sizes = np.diff(self.problem.slot_start)
        joint = [np.ravel_multi_index(states[[*members]], sizes[[*members]]) for members in self.joints]
        return np.append(states, joint).astype(np.int64)

    def links(self) -> tuple[Longs, Longs, Longs]:
        """For each joint state and each member, return the joint variable, its slot and the member's."""
        start, sizes = self.problem.slot_start, np.diff(self.problem.slot_start)
        parts = [np.empty((3, 0), dtype=np.int64)]
        for joint, members in enumerate(self.joints, len(self.problem.maximized)):
            grid = np.indices(sizes[[*members]].tolist()).reshape(len(members), -1)
            columns = joint, np.arange(start[joint], start[joint + 1]), grid + start[[*members], np.newaxis]
            parts.append(np.reshape(np.broadcast_arrays(*columns), (3, -1)))
        joints, joint_slots, slots = np.hstack(parts)
        return joints, joint_slots, slots


def tabulate(problem: Problem, most_states: float = math.inf) -> Tabulated:
    """Return a problem of the same values, whose small parts are leaves."""
    if not mixtures(problem).any():  # Then `log` is exact already, and tables would only make it larger.
        return Tabulated(problem, problem, [])
    circuit, is_small = problem.circuit, _small_parts(problem, min(most_states, MAX_JOINT_STATES))
    parent = owners(circuit.start)
    # A part counts only if it lies in no larger one.
    above = circuit._replace(start=offsets(~is_small[parent])[circuit.start], child=circuit.child[~is_small[parent]])
    nodes = np.intersect1d(children_first(above, len(is_small) - 1), np.flatnonzero(is_small))
    parts = _tables(problem, nodes.tolist())
    joints = list(dict.fromkeys(scope for scope, _ in parts if len(scope) > 1))
    numbers = {scope: number for number, scope in enumerate(joints, len(problem.maximized))}
    kind, variable = circuit.kind.copy(), circuit.variable.copy()
    kind[nodes], variable[nodes] = LEAF, [numbers.get(scope, scope[0]) for scope, _ in parts]
    first, lengths = problem.table_start[:-1].copy(), np.diff(problem.table_start)
    lengths[nodes] = [table.size for _, table in parts]
    first[nodes] = len(problem.log_table) + offsets(lengths[nodes])[:-1]
    log_table = np.concatenate([problem.log_table, *(table.ravel() for _, table in parts)])
    sizes = np.diff(problem.slot_start)
    joined = problem._replace(
        circuit=Circuit(kind, variable, circuit.start, circuit.child),
        table_start=offsets(lengths),
        log_table=log_table[spans(first, lengths)],
        slot_start=offsets([*sizes, *(sizes[[*scope]].prod() for scope in joints)]),
    )
    return Tabulated(problem, with_edges(joined, kind[parent] < LEAF), joints)


def _small_parts(problem: Problem, most_states: float) -> Bools:
    """Mark the sums whose table is small, and no longer than the number of leaves that it replaces."""
    circuit, sizes = problem.circuit, np.append(np.diff(problem.slot_start), 1)
    states = values_by_node(circuit, sizes[circuit.variable], Operators(MAX, MULTIPLY, 1.0, 1.0))
    leaves = values_by_node(circuit, np.ones(len(states)), COUNT)
    is_sum: Bools = circuit.kind == SUM
    return is_sum & (states > 1) & (states <= np.minimum(leaves, most_states))


def _tables(problem: Problem, nodes: list[int]) -> list[tuple[tuple[int, ...], Floats]]:
    """Return the variables of each node, rising, and the logs of its values with an axis for each."""
    kind, variable, start, child = (array.tolist() for array in problem.circuit)
    table_start, sizes = problem.table_start.tolist(), np.diff(problem.slot_start).tolist()
    needed, stack = set(nodes), list(nodes)
    while stack:
        node = stack.pop()
        fresh = set(child[start[node] : start[node + 1]]) - needed
        needed |= fresh
        stack += fresh
    parts: dict[int, tuple[tuple[int, ...], Floats]] = {}
    for node in sorted(needed):
        below = [parts[part] for part in child[start[node] : start[node + 1]]]
        if kind[node] >= LEAF:
            parts[node] = (variable[node],), problem.log_table[table_start[node] : table_start[node + 1]]
        elif kind[node] == PRODUCT:
            scope = tuple(sorted(member for members, _ in below for member in members))
            spread = (table.reshape([sizes[i] if i in own else 1 for i in scope]) for own, table in below)
            parts[node] = scope, sum(spread, np.zeros(()))
        else:
            terms = np.array([table for _, table in below]).T + problem.log_weight[start[node] : start[node + 1]]
            parts[node] = below[0][0], np.logaddexp.reduce(terms.T)
    return [parts[node] for node in nodes]
