"""Conditioning a task with the search's kernels, which also give the translation bounds and a good answer."""

import math

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Bools, Floats, offsets, spans
from spn.map.graph.condition import condition
from spn.map.graph.domains import Domains, domains_for, reset
from spn.map.graph.exclusive import split_exclusive
from spn.map.graph.passes import UPPER, fill_values, list_scope
from spn.map.graph.structure import MAX, Graph, graph_of
from spn.map.graph.wide import HUGE, logs_of
from spn.map.programs.problem import Problem
from spn.map.search.bounds import fill_blocks, lay_out, no_blocks, number_states
from spn.map.search.caps import cap_sums
from spn.map.search.frontiers import solve_by_frontiers
from spn.map.search.heuristics import ANY_FLIPS, climb, max_product
from spn.map.search.pareto import Thinning
from spn.map.search.ranking import Ranking, clear, ranking_for
from spn.map.search.workspace import Workspace, workspace_for
from spn.map.tuning import GUESS_WORK
from spn.model.circuit import LEAF, PRODUCT, SUM, Circuit
from spn.model.evidence import MAXIMIZE
from spn.model.leaves import continuous_log_values
from spn.model.network import Network

# In the search's units of work, about a nanosecond each. A solver takes several times as long for an edge.
_CAP_WORK_PER_EDGE, _MOST_CAP_WORK = 20_000.0, 2e8
_WORK_PER_SECOND = 1e9


def prepare(network: Network, cells: Floats, allowed: Bools, cap_seconds: float = 0.0) -> Problem | None:
    """Condition a network on one task's row. None means that the evidence is impossible.

    For up to about `cap_seconds`, sums are bounded by their own maxima, where those are cheap to find.
    """
    source, domains = graph_of(network), domains_for(network)
    work = workspace_for(source, len(cells), len(allowed))
    work.budget.limit = GUESS_WORK
    row = np.array([cells], dtype=np.float64)
    evidence = row[0], allowed, continuous_log_values(network, row)[0]
    ranking = ranking_for(1, len(cells))
    graph = _condition_and_guess(source, *evidence, domains, ranking, work)
    if graph.scale.real == 0:
        return None
    guess = domains.states.copy()
    if len(graph.nodes):
        if cap_seconds > 0:
            graph = graph._replace(cap=np.empty(len(graph.nodes), np.complex128))
            if _fill_caps(graph, cap_seconds, domains, ranking, work):
                guess = domains.states.copy()
        graph = _bound_nodes(graph, domains, work)
    upper = work.upper[: len(graph.nodes)]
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
        guess,
    )


def _fill_caps(graph: Graph, seconds: float, domains: Domains, ranking: Ranking, work: Workspace) -> bool:
    """Find the sums' exact maxima by frontiers, and bound those that frontiers do not reach by short searches.

    Say whether frontiers reached the root. The domains then hold a best assignment.
    """
    turn, work.budget.limit = min(_CAP_WORK_PER_EDGE * len(graph.child), _MOST_CAP_WORK), math.inf
    thinning = Thinning(1, HUGE, work.budget.spent + turn)
    if solve_by_frontiers(graph, thinning, graph.cap, False, domains, None, ranking, work) != HUGE:
        return True
    work.budget.limit = work.budget.spent + seconds * _WORK_PER_SECOND
    cap_sums(graph, graph.cap != HUGE, turn, domains, ranking, work)
    work.budget.limit = math.inf
    return False


@kernel
def _condition_and_guess(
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
    return graph


@kernel
def _bound_nodes(graph: Graph, domains: Domains, work: Workspace) -> Graph:
    number_states(work.scope[: list_scope(graph, work.scope)], domains.slot_start, work.shares)
    graph = split_exclusive(graph, len(domains.states))
    fill_values(graph, 0, len(graph.nodes) - 1, UPPER, domains.states, work.upper)
    fill_blocks(graph, work.shares, lay_out(graph, work.shares, no_blocks(), work.max_block_cells)[0], work.upper)
    return graph
