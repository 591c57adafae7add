"""What `spn info` says of a network."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Ints, Longs
from spn.inference.evaluators import evaluator_of
from spn.map.programs.sizes import estimate_sizes
from spn.model.circuit import LEAF, PRODUCT, SUM
from spn.model.graphical import AnyModel, GraphicalModel
from spn.model.network import Network


def summarize(model: AnyModel) -> dict[str, Any]:
    """Return a model's size, shape, mass and variables, and the sizes of a network's MILPs, as plain JSON data."""
    facts = _of_network(model) if isinstance(model, Network) else _of_graphical(model)
    return facts | {
        "states": {v.name: len(v.states) if isinstance(v.states, range) else v.states for v in model.variables}
    }


def _of_graphical(model: GraphicalModel) -> dict[str, Any]:
    from spn.compilers.elimination.orders import MAX_CELLS, TooWideError, good_order, width_of
    from spn.compilers.elimination.reduction import reduce_model

    whole = reduce_model(model, None, np.ones(len(model.sizes), np.bool_))
    ordering, log_z = good_order(whole) if whole.log_scale > -math.inf else None, math.nan
    with suppress(TooWideError):
        log_z = evaluator_of(model).log_mass()
    return {
        "kind": "Bayesian" if model.is_bayesian else "Markov",
        "variables": len(model.variables),
        "continuous": 0,
        "tables": len(model.heads),
        "numbers": len(model.factors.table),
        "zeros": int(np.sum(model.factors.table == 0)),
        "width": width_of(ordering) if ordering else 0,
        "cells": ordering.cells if ordering else 0.0,
        "too_wide": bool(ordering and ordering.cells > MAX_CELLS),
        "log_z": log_z if math.isfinite(log_z) else None,
    }


def _of_network(network: Network) -> dict[str, Any]:
    kind, _, start, child = network.circuit
    log_z = evaluator_of(network).log_mass()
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
    }


@kernel
def _depth(start: Longs, child: Ints, height: Longs) -> int:
    for node in range(len(height)):
        for edge in range(start[node], start[node + 1]):
            height[node] = max(height[node], height[child[edge]] + 1)
    return int(height[-1])
