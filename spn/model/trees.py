"""A tree-shaped Bayesian network, such as a Chow-Liu tree, as sums and products."""

import numpy as np

from spn.base.arrays import Longs, offsets, owners, spans
from spn.model.circuit import LEAF, PRODUCT, SUM, Circuit


def tree_circuit(parent: Longs, states: Longs) -> Circuit:
    """Return the nodes of some trees, given each vertex's parent, or -1, and its number of states.

    First comes a leaf for each vertex and state, with the vertex as its variable. The products follow. Last comes
    a sum for each vertex and each state of its parent, or a single one for a root, with a child for each of its own.
    """
    is_root, first_leaf = parent < 0, offsets(states)
    first_sum = offsets(np.where(is_root, 1, states[parent]))
    is_fork = np.repeat(np.bincount(parent[~is_root], minlength=len(parent)) > 0, states)
    forks, vertex = np.flatnonzero(is_fork), owners(first_sum)
    counts = len(is_fork), len(forks), len(vertex)
    # A state stands for its leaf, times the sums of the vertex's children at that state.
    option = np.arange(len(is_fork))
    option[forks] = len(is_fork) + np.arange(len(forks))
    below = np.flatnonzero(~is_root[vertex])
    owner = np.append(forks, first_leaf[parent[vertex[below]]] + below - first_sum[vertex[below]])
    factors = np.append(forks, len(is_fork) + len(forks) + below)[np.argsort(owner, kind="stable")]
    return Circuit(
        np.repeat([LEAF, PRODUCT, SUM], counts).astype(np.uint8),
        np.append(owners(first_leaf), np.full(len(forks) + len(vertex), -1)).astype(np.int32),
        offsets(np.concatenate((np.zeros_like(option), np.bincount(owner)[forks], states[vertex]))),
        np.append(factors, option[spans(first_leaf[vertex], states[vertex])]).astype(np.int32),
    )
