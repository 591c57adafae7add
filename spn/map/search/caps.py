"""Caps: proven bounds on inner sums, found by searching each one alone."""

import numpy as np

from padd.plumbing.jit import pasted
from spn.base.arrays import Bools
from spn.map.graph.condition import condition
from spn.map.graph.domains import Domains, undo
from spn.map.graph.passes import list_scope
from spn.map.graph.structure import Graph, as_int, find_lowest
from spn.map.graph.wide import ONE, larger, smaller
from spn.map.search.depth_first import BLOCKS, explore
from spn.map.search.heuristics import FEW_FLIPS, climb
from spn.map.search.ranking import ceiling, single
from spn.map.search.rules import Rules
from spn.map.search.workspace import Workspace, must_stop
from spn.model.circuit import SUM


@pasted
def cap_sums(
    graph: Graph, is_exact: Bools, budget: float, domains: Domains, no_rules: Rules | None, work: Workspace
) -> None:
    """Lower `graph.cap`, bottom-up. Each search starts from the answers below it, which stay in the domains."""
    size, sums = len(graph.nodes), 0
    lowest, whole = np.empty(size, np.int32), np.empty(len(work.scope), np.int64)
    find_lowest(graph, lowest)
    for n in range(size - 1):
        sums += graph.nodes[n].kind == SUM and not is_exact[n]
    unscaled = Graph(graph.nodes, graph.child, graph.weight, graph.table, graph.cap, ONE)
    for n in range(size - 1):
        if graph.nodes[n].kind != SUM or is_exact[n] or must_stop(work.meter):
            continue
        part = condition(unscaled, as_int(lowest[n]), n, domains, work.folding)
        scope = whole[: list_scope(part, work.upper, work.shares.position, whole)]
        alone = single(len(whole), scope)
        climb(part, scope, FEW_FLIPS, domains, no_rules, alone, work)
        mark = domains.trail[0]
        left = explore(part, BLOCKS, budget / sums, domains, no_rules, alone, work)
        undo(domains, mark)
        graph.cap[n] = smaller(graph.cap[n], larger(larger(left, ceiling(alone)), alone.values[0]))
        if alone.values[0].real > 0:
            for variable in scope:
                domains.states[variable] = alone.states[0, variable]
