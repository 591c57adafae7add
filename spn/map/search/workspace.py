"""The search's scratch memory, allocated once for a batch."""

import math
from typing import NamedTuple

import numpy as np

from padd.plumbing.records import Record, Records, new_record, record_type
from padd.plumbing.references import by_reference
from spn.base.arrays import Floats, Longs
from spn.map import tuning
from spn.map.graph.condition import Folding, folding_for
from spn.map.graph.domains import Domains
from spn.map.graph.structure import Graph
from spn.map.graph.wide import Wides
from spn.map.search.bounds import Shares, shares_for
from spn.map.search.budget import BUDGET
from spn.map.search.ranking import Ranking
from spn.map.search.rule_arrays import RuleArrays

_GAP = record_type(log_value="f8", log_bound="f8")

# Where the depth-first search last ran out of time: its depth, the trail's length, and the bound on that branch.
_STOP = record_type(depth="i8", mark="i8", bound="c16")

# A branching of the depth-first search.
_FRAME = record_type(
    slot="i8",  # The one tried first.
    mark="i8",  # The length of the trail before that.
    bound="c16",  # On the other branch.
    above="c16",  # The highest such bound from the root down to here.
    held="i8",  # Edges in the graphs that are kept for backtracking.
)


@by_reference
class Workspace(NamedTuple):
    budget: Record
    gap: Record  # The current row's best answer and its bound, for the progress bar.
    folding: Folding
    upper: Wides  # By node: its bound,
    values: Wides  # its value at the candidate,
    slopes: Wides  # the root's derivative by that value,
    flow: Floats  # and its part in the root's bound.
    flipped: Wides  # By slot: the root's value if the candidate took that state.
    frames: Records  # By depth.
    stop: Record
    scope: Longs  # The free variables, and then unused room.
    shares: Shares
    max_block_cells: int


State = tuple[Domains, RuleArrays | None, Ranking, Workspace]  # The last arguments of every kernel of the search.


def workspace_for(graph: Graph, variables: int, slots: int) -> Workspace:
    # Rewriting exclusive sums can add a node for each edge. Pages that are never touched cost nothing.
    nodes = len(graph.nodes) + len(graph.child)
    return Workspace(
        budget=new_record(BUDGET, limit=math.inf, stop_through=-1),
        gap=new_record(_GAP),
        folding=folding_for(graph),
        upper=np.empty(nodes, np.complex128),
        values=np.empty(nodes, np.complex128),
        slopes=np.empty(nodes, np.complex128),
        flow=np.empty(nodes),
        flipped=np.empty(slots, np.complex128),
        frames=np.empty(slots + 1, _FRAME),
        stop=new_record(_STOP),
        scope=np.empty(variables, np.int64),
        shares=shares_for(variables, slots),
        max_block_cells=tuning.MAX_BLOCK_CELLS,
    )
