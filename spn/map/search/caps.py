"""Caps: proven bounds on inner sums, found by searching each one alone, as in Russian doll search."""

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Bools
from spn.map.graph.condition import condition
from spn.map.graph.domains import Domains, undo
from spn.map.graph.passes import list_scope
from spn.map.graph.structure import Graph, as_int, find_lowest
from spn.map.graph.wide import ONE, larger, smaller
from spn.map.search.budget import must_stop
from spn.map.search.depth_first import BLOCKS, explore
from spn.map.search.heuristics import climb
from spn.map.search.ranking import Ranking, clear
from spn.map.search.workspace import Workspace
from spn.map.tuning import FEW_FLIPS
from spn.model.circuit import SUM


@kernel
def cap_sums(
    graph: Graph, is_exact: Bools, allowance: float, domains: Domains, alone: Ranking, work: Workspace
) -> None:
    """Lower `graph.cap`, bottom-up. Each search starts from the answers below it, which stay in the domains.

    `alone` is scratch: a ranking of one answer.
    """
    size, sums = len(graph.nodes), 0
    lowest = np.empty(size, np.int32)
    find_lowest(graph, lowest)
    for n in range(size - 1):
        sums += graph.nodes[n].kind == SUM and not is_exact[n]
    unscaled = Graph(graph.nodes, graph.child, graph.weight, graph.table, graph.cap, ONE)
    for n in range(size - 1):
        if graph.nodes[n].kind != SUM or is_exact[n] or must_stop(work.budget):
            continue
        part = condition(unscaled, as_int(lowest[n]), n, domains, work.folding)
        clear(alone)
        alone.summary.scope_size = list_scope(part, alone.scope)
        scope, mark = alone.scope[: alone.summary.scope_size], domains.trail.length
        climb(part, scope, FEW_FLIPS, domains, None, alone, work)
        left = explore(part, BLOCKS, allowance / sums, domains, None, alone, work)
        undo(domains, mark)
        graph.cap[n] = smaller(graph.cap[n], larger(larger(left, alone.summary.fathomed), alone.summary.best))
        if alone.summary.best.real > 0:
            for variable in scope:
                domains.states[variable] = alone.states[0, variable]
