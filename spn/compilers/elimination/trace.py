"""The trace of an elimination, which is a circuit (Darwiche, 2003).

Where elimination would multiply or add, the trace gets a node. A variable that is kept leaves an indicator in each
term of its sums, which makes those terms exclude each other. Any other variable is summed out for good.
"""

from typing import NamedTuple

import numpy as np

from spn.base.arrays import Floats, Longs
from spn.model.circuit import LEAF, PRODUCT, Circuit, children_first, reorder
from spn.model.flat import LimitError

INDICATOR, GIVEN = LEAF, LEAF + 1  # A given node stands for something of the caller's. Those come first.
NO_NODE = -1


class Trace(NamedTuple):
    """`exp(log_scale)` times the product of the `roots`. Children come before their parents."""

    circuit: Circuit
    state: Longs  # By node: an indicator's state.
    weight: Floats  # By edge.
    roots: Longs
    log_scale: float


def too_large(limit: int) -> LimitError:
    return LimitError(f"the circuit passes the size limit of {limit:,} edges")


def reachable(trace: Trace) -> Trace:
    """Drop the nodes that no root reaches. A given node keeps its old number as its `state`."""
    kind, variable, start, child = trace.circuit
    joined = Circuit(
        np.append(kind, np.uint8(PRODUCT)),
        np.append(variable, np.int32(-1)),
        np.append(start, len(child) + len(trace.roots)),
        np.append(child, trace.roots.astype(np.int32)),
    )
    order = children_first(joined, len(kind))[:-1]
    circuit, edges = reorder(trace.circuit, order)
    place = np.empty(len(kind), np.int64)
    place[order] = np.arange(len(order))
    state = np.where(circuit.kind == GIVEN, order, trace.state[order])
    return Trace(circuit, state, trace.weight[edges], place[trace.roots], trace.log_scale)
