"""Conditioning a task with the search's kernels, which also give the translation bounds and a good answer."""

import math

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Bools, Floats, offsets, spans
from spn.map.graph.condition import condition
from spn.map.graph.domains import Domains, domains_for, reset
from spn.map.graph.exclusive import split_exclusive
from spn.map.graph.passes import UPPER, fill_values
from spn.map.graph.structure import MAX, Graph, graph_of
from spn.map.graph.wide import logs_of
from spn.map.programs.problem import Problem
from spn.map.search.bounds import fill_blocks, lay_out, no_blocks, number_states
from spn.map.search.heuristics import ANY_FLIPS, climb, max_product
from spn.map.search.ranking import Ranking, clear, ranking_for
from spn.map.search.workspace import Workspace, workspace_for
from spn.map.tuning import GUESS_WORK
from spn.model.circuit import LEAF, PRODUCT, SUM, Circuit
from spn.model.evidence import MAXIMIZE
from spn.model.leaves import continuous_log_values
from spn.model.network import Network


def prepare(network: Network, cells: Floats, allowed: Bools) -> Problem | None:
    """Condition a network on one task's row. None means that the evidence is impossible."""
    source, domains = graph_of(network), domains_for(network)
    work = workspace_for(source, len(cells), len(allowed))
    work.budget.limit = GUESS_WORK
    row = np.array([cells], dtype=np.float64)
    evidence = row[0], allowed, continuous_log_values(network, row)[0]
    graph = _condition_and_bound(source, *evidence, domains, ranking_for(1, len(cells)), work)
    upper = work.upper[: len(graph.nodes)]
    if graph.scale.real == 0:
        return None
    kind, variable, first, end = (graph.nodes[field] for field in ("kind", "variable", "first", "end"))
    lengths = np.where(kind >= LEAF, end - first, 0)
    degrees = end - first - lengths
    edges = spans(first, degrees)
    log_weight = np.zeros(len(edges))
    is_weighted = np.repeat(kind != PRODUCT, degrees)
    log_weight[is_weighted] = logs_of(graph.weight[edges[is_weighted]])
    log_table, log_scale = logs_of(graph.table[spans(first, lengths)]), logs_of(np.array([graph.scale]))[0]
    # A variable with one allowed state is no longer in the graph. It returns as a leaf, under a new top.
    settled = np.flatnonzero((cells == MAXIMIZE) & ~np.isin(np.arange(len(cells)), variable))
    size, added, sizes = len(kind), len(settled), network.sizes[settled]
    factors = np.arange(max(size - 1, 0), size + added)
    log_top = logs_of(upper[-1:]).sum()
    return Problem(
        Circuit(
            np.concatenate((np.maximum(kind, SUM), [LEAF] * added, [PRODUCT, SUM])).astype(np.uint8),
            np.concatenate((variable, settled, [-1, -1])).astype(np.int32),
            offsets(np.concatenate((degrees, [0] * added, [len(factors), 1])).astype(np.int64)),
            np.concatenate((graph.child[edges], factors, [size + added])).astype(np.int32),
        ),
        np.concatenate((log_weight, np.zeros(len(factors)), [log_scale])),
        offsets(np.concatenate((lengths, sizes, [0, 0]))),
        np.concatenate((log_table, np.where(allowed[spans(network.slot_start[settled], sizes)], 0.0, -math.inf))),
        np.concatenate((logs_of(upper), np.zeros(added), [log_top, log_top + log_scale])),
        np.concatenate((kind == MAX, np.zeros(added + 1, dtype=np.bool_), [True])),
        network.slot_start,
        cells == MAXIMIZE,
        domains.states,
    )


@kernel
def _condition_and_bound(
    source: Graph,
    cells: Floats,
    allowed: Bools,
    log_densities: Floats,
    domains: Domains,
    ranking: Ranking,
    work: Workspace,
) -> Graph:
    reset(domains, cells, allowed, log_densities)
    graph = condition(source, 0, len(source.nodes) - 1, domains, work.folding)
    if len(graph.nodes):
        clear(ranking)
        free = work.scope[: max_product(graph, domains, work)]
        climb(graph, free, ANY_FLIPS, domains, None, ranking, work)
        graph = split_exclusive(graph, len(cells))
        fill_values(graph, 0, len(graph.nodes) - 1, UPPER, domains.states, work.upper)
        number_states(free, domains.slot_start, work.shares)
        fill_blocks(graph, work.shares, lay_out(graph, work.shares, no_blocks(), work.max_block_cells)[0], work.upper)
    return graph
