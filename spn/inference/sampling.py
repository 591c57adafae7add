"""Exact conditional sampling: walk down from the root, choosing each sum's child by its posterior."""

import math

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Floats, Ints, Longs, spans
from spn.base.errors import InputError
from spn.inference.evaluator import AnyEvaluator, Evaluator
from spn.model.circuit import LEAF, PRODUCT, Circuit
from spn.model.domain import within_domains

_CELLS_PER_SLICE = 2**17  # These stay in the processor's cache, and Ctrl-C arrives between slices.


def draw_cells(evaluator: AnyEvaluator, cells: Floats, count: int, random: np.random.Generator) -> Floats:
    """Return `count` completions of each row, one row's after another's, with numbers moved into their domains.

    Raises:
        InputError: a row has probability 0.
    """
    if not isinstance(evaluator, Evaluator):
        return evaluator.draw(cells, count, random)
    samples = np.repeat(cells, count, axis=0)
    plan = evaluator.plan
    firsts = [np.searchsorted(uses.line, np.arange(plan.bundles + 1)) for uses in plan.uses]
    stack = np.empty(len(plan.circuit.child) + 1, dtype=np.int32)
    step = max(1, _CELLS_PER_SLICE // cells.shape[1])
    for block in evaluator.upward(cells):
        for row in block.rows.start + np.flatnonzero(~np.isfinite(block.values[-1]))[:1]:
            raise impossible_row(row, len(cells))
        end = block.rows.stop * count
        for first in range(block.rows.start * count, end, step):
            out = samples[first : min(first + step, end)]
            sources = np.arange(first, first + len(out)) // count - block.rows.start
            visited = np.full(len(plan.circuit.kind), -1)
            bundles, rows = np.empty((2, out.size), dtype=np.int64)  # A sample has at most a bundle for each cell.
            seed = int(random.integers(2**32))  # Numba runs Python to take a generator, where Ctrl-C would crash it.
            size = _choose_bundles(
                plan.circuit, evaluator.log_weight, block.values, sources, stack, visited, seed, bundles, rows
            )
            for (family, uses), start in zip(evaluator.leaves, firsts, strict=True):
                begin = start[bundles[:size]]
                lengths = start[bundles[:size] + 1] - begin
                family.draw(uses.leaf[spans(begin, lengths)], np.repeat(rows[:size], lengths), out, random)
    return within_domains(evaluator.network.domains, samples, np.repeat(np.isnan(cells), count, axis=0))


def impossible_row(row: int, rows: int) -> InputError:
    return InputError(f"the evidence{f' of row {row}' * (rows > 1)} has probability 0, so there is nothing to sample")


@kernel
def _choose_bundles(
    circuit: Circuit,
    log_weight: Floats,
    values: Floats,
    sources: Longs,
    stack: Ints,
    visited: Longs,
    seed: int,
    bundles: Longs,
    samples: Longs,
) -> int:
    """List the bundles that each sample reaches, beside that sample. Return the length of the lists."""
    kind, _, start, child = circuit
    np.random.seed(seed)
    size = 0
    for sample in range(len(sources)):
        row = sources[sample]
        stack[0], depth = len(kind) - 1, 1
        while depth:
            depth -= 1
            node = stack[depth]
            if kind[node] >= LEAF:
                bundles[size], samples[size] = node, sample
                size += 1
            elif kind[node] == PRODUCT:
                for edge in range(start[node], start[node + 1]):
                    if visited[child[edge]] != sample:  # Only a constant can be reached twice.
                        visited[child[edge]] = sample
                        stack[depth] = child[edge]
                        depth += 1
            else:
                left = np.random.random()
                for edge in range(start[node], start[node + 1]):
                    share = math.exp(values[child[edge], row] + log_weight[edge] - values[node, row])
                    if share > 0.0:  # If rounding leaves some over, the last possible child takes it.
                        stack[depth] = child[edge]
                        left -= share
                        if left < 0.0:
                            break
                depth += 1
    return size
