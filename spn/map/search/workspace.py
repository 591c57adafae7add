"""Everything that the search changes as it runs, allocated once for a batch."""

import math
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import inlined
from spn.base.arrays import Floats, Longs
from spn.map.graph.condition import Folding, folding_for
from spn.map.graph.structure import Graph, Records
from spn.map.graph.wide import Wides
from spn.map.search.bounds import Shares

# The meter's entries. Another thread may read them all, and write STOP_THROUGH.
WORK = 0  # Edges and cells visited so far, each about a nanosecond's worth.
WORK_LIMIT = 1
ROW = 2
STOP_THROUGH = 3  # Rows up to this one end with what they have.
LOG_VALUE = 4  # The current row's best answer
LOG_BOUND = 5  # and its bound.
FIRST_ROUND = 6  # The work for each edge that the search does before it tries other ways.
BLOCK_CELLS = 7  # The most that the bound's blocks may hold.
IMPROVED = 8  # A candidate has ranked since the last local search.

FIRST_ROUND_WORK = 150.0
MAX_BLOCK_CELLS = 1 << 24  # Past this, the widest nodes do without. A long chain would need its length squared.

# A branching: the slot tried first, the trail before it, the bound on the other branch, the highest such bound
# from the root down to here, and the edges held for backtracking.
FRAME = np.dtype([("slot", "i8"), ("mark", "i8"), ("bound", "c16"), ("above", "c16"), ("held", "i8")])


class Workspace(NamedTuple):
    meter: Floats
    folding: Folding
    upper: Wides  # These three are by node,
    values: Wides
    flow: Floats
    flipped: Wides  # these two by slot,
    frames: Records
    scope: Longs  # and this one by variable.
    shares: Shares


def for_graph(graph: Graph, variables: int, slots: int) -> Workspace:
    # Rewriting exclusive sums can add a node for each edge. Pages that are never touched cost nothing.
    nodes = len(graph.nodes) + len(graph.child)
    return Workspace(
        np.array([0.0, math.inf, 0.0, -1.0, -math.inf, math.inf, FIRST_ROUND_WORK, MAX_BLOCK_CELLS, 0.0]),
        folding_for(graph),
        np.empty(nodes, np.complex128),
        np.empty(nodes, np.complex128),
        np.empty(nodes),
        np.empty(slots, np.complex128),
        np.empty(slots + 1, FRAME),
        np.empty(variables, np.int64),
        Shares(
            np.empty(variables, np.int64), np.empty(slots, np.bool_), np.empty(slots), np.empty(slots), np.zeros(slots)
        ),
    )


@inlined
def must_stop(meter: Floats) -> bool:
    return bool(meter[WORK] > meter[WORK_LIMIT] or meter[ROW] <= meter[STOP_THROUGH])
