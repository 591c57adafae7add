"""Chow-Liu trees, plain or with a hidden variable behind each column (Liu and Van den Broeck, 2021).

These functions give a structure and a starting point. EM fits the numbers.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from spn.base.arrays import Floats, Longs, offsets, some_of
from spn.base.errors import InputError
from spn.learning.dependence import MOST_TESTED_ROWS, g_statistics, make_sketch
from spn.model.builder import Builder, unchecked
from spn.model.leaves.prior import Prior
from spn.model.network import Network
from spn.model.variables import Variable, sizes_of

MAX_EDGES = 20_000_000


def _strongest_tree(cells: Floats, sizes: Longs, random: np.random.Generator) -> tuple[Longs, Longs]:
    """Return the columns, parents first, and their parents in the tree of greatest mutual information."""
    rows = some_of(np.arange(len(cells)), MOST_TESTED_ROWS, random)
    statistic, _ = g_statistics(*make_sketch(cells, sizes).levels_of(rows, np.arange(len(sizes))))
    tree = minimum_spanning_tree(statistic.max() + 1 - statistic)  # To SciPy, a cost of 0 is no edge.
    order, parent = breadth_first_order(tree, 0, directed=False)
    return order, parent


def chow_liu(
    variables: Sequence[Variable],
    cells: Floats,
    prior: Prior,
    hidden_states: int,
    is_hidden: bool,
    random: np.random.Generator,
) -> Network:
    """Return the tree as a network. Even in a plain tree, a continuous column has a hidden variable."""
    sizes = sizes_of(variables)
    order, parent = _strongest_tree(cells, sizes, random)
    states = np.where(is_hidden | (sizes == 0), hidden_states, sizes)
    if (edges := states[order[1:]] @ states[parent[order[1:]]]) > MAX_EDGES:
        raise InputError(f"this tree would have {edges:,} edges, past the limit of {MAX_EDGES:,}")
    # Each hidden state starts out near one row of the table, the same row for all columns.
    examples = cells[random.choice(len(cells), hidden_states, replace=len(cells) < hidden_states)]
    builder, slot_start = Builder(variables), offsets(sizes)
    below: list[list[list[int]]] = [[] for _ in variables]  # For each child, a node for each state.
    for column in order[::-1].tolist():
        shares = prior.shares[slot_start[column] : slot_start[column + 1]]
        if not sizes[column]:
            means = np.where(np.isnan(examples[:, column]), prior.centre[column], examples[:, column])
            means += 0.1 * prior.spread[column] * random.standard_normal(hidden_states)
            spread, spike = prior.spread[column], prior.spike[column]
            if np.isnan(spike):
                leaves = [builder.gaussian(column, mean, spread) for mean in means]
            else:
                chances = np.where(examples[:, column] == spike, 0.8, 0.2)
                leaves = [
                    builder.spiked_gaussian(column, a, spread, spike, b) for a, b in zip(means, chances, strict=True)
                ]
        elif is_hidden:
            tables = shares * random.uniform(0.5, 1.5, (hidden_states, len(shares)))
            tables += 2 * (examples[:, [column]] == np.arange(len(shares)))
            leaves = [builder.categorical(column, table / table.sum()) for table in tables]
        else:
            leaves = [builder.indicator(column, state) for state in range(sizes[column])]
        options = leaves
        if below[column]:
            options = [builder.product(factors) for factors in zip(leaves, *below[column], strict=True)]
        contexts = states[parent[column]] if parent[column] >= 0 else 1
        weights = np.ones((contexts, len(options)))
        if is_hidden:
            weights = random.exponential(size=weights.shape) + (contexts - 1) * np.eye(*weights.shape)
        sums = [builder.sum(options, (line / line.sum()).tolist()) for line in weights]
        if parent[column] >= 0:
            below[parent[column]].append(sums)
    return unchecked(builder, variables) if is_hidden else builder.build()  # That pads the indicators.
