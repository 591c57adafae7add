"""What `spn info` says of a network."""

import math
from typing import Any

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Ints, Longs
from spn.inference.evaluator import Evaluator
from spn.map.programs.sizes import estimate_sizes
from spn.model.circuit import LEAF, PRODUCT, SUM
from spn.model.network import Network


def summarize(network: Network) -> dict[str, Any]:
    """Return a network's size, shape, mass and variables, and the sizes of its MILPs, as plain JSON data."""
    kind, _, start, child = network.circuit
    log_z = Evaluator(network).log_mass()
    return {
        "variables": len(network.variables),
        "continuous": int(np.sum(network.sizes == 0)),
        "nodes": len(kind),
        "sums": int(np.sum(kind == SUM)),
        "products": int(np.sum(kind == PRODUCT)),
        "leaves": int(np.sum(kind >= LEAF)),
        "edges": len(child),
        "depth": _depth(start, child, np.zeros(len(kind), dtype=np.int64)),
        "shared": int(np.sum(np.bincount(child) > 1)),
        "log_z": log_z if math.isfinite(log_z) else None,
        "milp": estimate_sizes(network),
        "states": {
            variable.name: len(variable.states) if isinstance(variable.states, range) else variable.states
            for variable in network.variables
        },
    }


@kernel
def _depth(start: Longs, child: Ints, height: Longs) -> int:
    for node in range(len(height)):
        for edge in range(start[node], start[node + 1]):
            height[node] = max(height[node], height[child[edge]] + 1)
    return int(height[-1])
