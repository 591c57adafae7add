"""Exact conditional sampling: walk down from the root, choosing each sum's child by its posterior."""

import math

import numpy as np

from padd.plumbing.jit import inner, kernel
from spn.base.arrays import Floats, Ints, Longs
from spn.base.errors import InputError
from spn.inference.evaluator import Evaluator
from spn.inference.plan import Leaves, Plan
from spn.model.circuit import LEAF, PRODUCT
from spn.model.leaves import GAUSSIAN, TABLE

_CELLS_PER_SLICE = 2**20  # Ctrl-C arrives between slices.


def draw(evaluator: Evaluator, cells: Floats, count: int, random: np.random.Generator) -> Floats:
    """Return `count` completions of each row, one row's after another's.

    Raises:
        InputError: a row has probability 0.
    """
    samples = np.repeat(cells, count, axis=0)
    plan, leaves = evaluator.plan, evaluator.leaves
    stack = np.empty(len(plan.circuit.child) + 1, dtype=np.int32)
    step = max(1, _CELLS_PER_SLICE // cells.shape[1])
    for block in evaluator.upward(cells):
        for row in block.rows.start + np.flatnonzero(~np.isfinite(block.values[-1]))[:1]:
            where = f" of row {row}" if len(cells) > 1 else ""
            raise InputError(f"the evidence{where} has probability 0, so there is nothing to sample")
        end = block.rows.stop * count
        for first in range(block.rows.start * count, end, step):
            out = samples[first : min(first + step, end)]
            sources = np.arange(first, first + len(out)) // count - block.rows.start
            visited = np.full(len(plan.circuit.kind), -1)
            _descend(plan, leaves, evaluator.log_weight, block.values, sources, out, stack, visited, random)
    return samples


@kernel
def _descend(
    plan: Plan,
    leaves: Leaves,
    log_weight: Floats,
    values: Floats,
    sources: Longs,
    samples: Floats,
    stack: Ints,
    visited: Longs,
    random: np.random.Generator,
) -> None:
    kind, _, start, child = plan.circuit
    for sample in range(len(samples)):
        row = sources[sample]
        stack[0], depth = len(kind) - 1, 1
        while depth:
            depth -= 1
            node = stack[depth]
            if kind[node] >= LEAF:
                for member in range(plan.member_start[node], plan.member_start[node + 1]):
                    leaf = plan.members[member]
                    variable, first = leaves.variable[leaf], leaves.table_start[leaf]
                    if not math.isnan(samples[sample, variable]):
                        continue
                    if leaves.kind[leaf] == GAUSSIAN:
                        value = leaves.table[first] + leaves.table[first + 1] * random.standard_normal()
                    elif leaves.kind[leaf] == TABLE:
                        value = _state(leaves.table, first, leaves.table_start[leaf + 1], random.random())
                    else:
                        value = _point(leaves.table, first, leaves.table_start[leaf + 1], random.random())
                    samples[sample, variable] = value
            elif kind[node] == PRODUCT:
                for edge in range(start[node], start[node + 1]):
                    if visited[child[edge]] != sample:  # Only a constant can be reached twice.
                        visited[child[edge]] = sample
                        stack[depth] = child[edge]
                        depth += 1
            else:
                left = random.random()
                for edge in range(start[node], start[node + 1]):
                    share = math.exp(values[child[edge], row] + log_weight[edge] - values[node, row])
                    if share > 0.0:  # If rounding leaves some over, the last possible child takes it.
                        stack[depth] = child[edge]
                        left -= share
                        if left < 0.0:
                            break
                depth += 1


@inner
def _state(table: Floats, first: int, end: int, quantile: float) -> float:
    mass = 0.0
    for entry in range(first, end):
        mass += table[entry]
    left, chosen = quantile * mass, first
    for entry in range(first, end):
        if left >= 0.0 and table[entry] > 0.0:
            left, chosen = left - table[entry], entry
    return float(chosen - first)


@inner
def _point(table: Floats, first: int, end: int, quantile: float) -> float:
    bins = (end - first) // 2
    mass = 0.0
    for low in range(first, first + bins):
        mass += table[low + bins + 1] * (table[low + 1] - table[low])
    left, point = quantile * mass, 0.0
    for low in range(first, first + bins):
        density = table[low + bins + 1]
        if left >= 0.0 and density > 0.0:
            point = table[low] + left / density
            point = point if point < table[low + 1] else table[low]
            left -= density * (table[low + 1] - table[low])
    return point
