"""The two ends of every method that is not a kernel: conditioning a task, and checking an answer."""

import math
import time

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Bools, Floats, Longs, offsets, spans
from spn.map.answers import Answer
from spn.map.graph import domains
from spn.map.graph.condition import condition
from spn.map.graph.domains import Domains, reset
from spn.map.graph.exclusive import split_exclusive
from spn.map.graph.passes import MARGINAL, UPPER, upward
from spn.map.graph.structure import MAX, Graph, from_network
from spn.map.graph.wide import log, logs
from spn.map.programs.problem import Problem
from spn.map.search import workspace
from spn.map.search.bounds import LAYOUT, Blocks, fill_blocks, lay_out, number_states
from spn.map.search.heuristics import ANY_FLIPS, climb, max_product
from spn.map.search.ranking import Ranking, clear, of_size
from spn.map.search.workspace import BLOCK_CELLS, WORK_LIMIT, Workspace
from spn.model.circuit import LEAF, PRODUCT, SUM, Circuit
from spn.model.evidence import MAXIMIZE
from spn.model.network import Network

_GUESS_WORK = 2e8


def prepare(network: Network, cells: Floats, allowed: Bools) -> Problem | None:
    """Condition a network on one task's row. None means that the evidence is impossible."""
    graph, upper, states, _ = _run(network, cells, allowed)
    if graph.scale.real == 0:
        return None
    kind, variable, first, end = (graph.nodes[field] for field in ("kind", "variable", "first", "end"))
    lengths = np.where(kind >= LEAF, end - first, 0)
    degrees = end - first - lengths
    edges = spans(first, degrees)
    log_weight = np.zeros(len(edges))
    is_weighted = np.repeat(kind != PRODUCT, degrees)
    log_weight[is_weighted] = logs(graph.weight[edges[is_weighted]])
    log_table, log_scale = logs(graph.table[spans(first, lengths)]), logs(np.array([graph.scale]))[0]
    # A variable with one allowed state is no longer in the graph. It returns as a leaf, under a new top.
    settled = np.flatnonzero((cells == MAXIMIZE) & ~np.isin(np.arange(len(cells)), variable))
    size, added, sizes = len(kind), len(settled), network.sizes[settled]
    factors = np.arange(max(size - 1, 0), size + added)
    log_top = logs(upper[-1:]).sum()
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
        np.concatenate((logs(upper), np.zeros(added), [log_top, log_top + log_scale])),
        np.concatenate((kind == MAX, np.zeros(added + 1, dtype=np.bool_), [True])),
        network.slot_start,
        cells == MAXIMIZE,
        states,
    )


def log_mass(network: Network, cells: Floats, allowed: Bools, states: Longs | None = None) -> float:
    """Return the log of the network's value at the evidence and at `states`, or summed over them if there are none."""
    is_maximized, row = cells == MAXIMIZE, np.array(cells)
    row[is_maximized] = math.nan if states is None else states[is_maximized]
    if states is not None and not allowed[(network.slot_start[:-1] + states)[is_maximized]].all():
        return -math.inf
    return _run(network, row, allowed)[3]


def check(network: Network, cells: Floats, allowed: Bools, states: Longs) -> Answer:
    """Recompute an assignment's value on the original network. Its bound is that of the evidence alone."""
    start = time.perf_counter()
    log_value, log_evidence = log_mass(network, cells, allowed, states), log_mass(network, cells, allowed)
    if log_value == -math.inf:
        return Answer(0, 0, "infeasible", None, None, None, None, "milp", time.perf_counter() - start)
    chosen = np.flatnonzero(cells == MAXIMIZE).tolist()
    assignment = {network.names[i]: network.variables[i].states[int(states[i])] for i in chosen}
    logs = log_value, max(log_evidence, log_value), min(log_value - log_evidence, 0.0)
    return Answer(0, 0, "feasible", assignment, *logs, "milp", time.perf_counter() - start)


def _run(network: Network, cells: Floats, allowed: Bools) -> tuple[Graph, np.ndarray, Longs, float]:
    source, scope = from_network(network), domains.for_network(network)
    work = workspace.for_graph(source, len(cells), len(allowed))
    work.meter[WORK_LIMIT] = _GUESS_WORK
    row = np.array(cells, dtype=np.float64)
    graph, log_evidence = _condition_and_bound(source, row, allowed, scope, of_size(1, len(cells)), work)
    return graph, work.upper[: len(graph.nodes)], scope.states, log_evidence


@kernel
def _condition_and_bound(
    source: Graph, cells: Floats, allowed: Bools, scope: Domains, ranking: Ranking, work: Workspace
) -> tuple[Graph, float]:
    reset(scope, cells, allowed)
    graph = condition(source, 0, len(source.nodes) - 1, scope, work.folding)
    log_evidence = log(upward(graph, 0, len(graph.nodes) - 1, MARGINAL, scope.states, work.values))
    if len(graph.nodes):
        clear(ranking)
        free = work.scope[: max_product(graph, scope, work)]
        climb(graph, free, ANY_FLIPS, scope, None, ranking, work)
        graph = split_exclusive(graph, work.shares.position)
        upward(graph, 0, len(graph.nodes) - 1, UPPER, scope.states, work.upper)
        number_states(free, scope.slot_start, work.shares)
        no_blocks = Blocks(np.empty(0, LAYOUT), np.empty(0), np.empty(0, np.int32))
        fill_blocks(graph, work.shares, lay_out(graph, work.shares, no_blocks, work.meter[BLOCK_CELLS])[0], work.upper)
    return graph, log_evidence
