"""What the kernels need before a job, and what is kept of it for the network's next one."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

import numpy as np

from spn.map import tuning
from spn.map.graph.domains import Domains, domains_for
from spn.map.graph.structure import Graph, to_graph
from spn.map.job import Job
from spn.map.results import Results, empty_results
from spn.map.search.batch import search_rows
from spn.map.search.depth_first import LINEAR
from spn.map.search.ranking import ranking_for
from spn.map.search.rule_arrays import rules_for
from spn.map.search.workspace import State, Workspace, workspace_for
from spn.model.evidence import from_names
from spn.model.network import Network

_SIMPLIFIED: WeakKeyDictionary[Network, Graph] = WeakKeyDictionary()
_SPARE_MEMORY: WeakKeyDictionary[Network, tuple[Domains, Workspace]] = WeakKeyDictionary()


@contextmanager
def set_up(job: Job) -> Iterator[tuple[Graph, State]]:
    """Yield the network's graph, and a state that no other thread is using."""
    network, variables = job.network, len(job.network.variables)
    known = _SIMPLIFIED.get(network)
    graph = known or to_graph(network)
    spare = _SPARE_MEMORY.pop(network, None)
    domains, work = spare or (domains_for(network), workspace_for(graph, variables, network.slot_start[-1]))
    for field, value in ("spent", 0.0), ("limit", math.inf), ("row", 0), ("stop_through", -1):
        work.budget[field] = value
    rules = rules_for(job.constraints, domains) if job.constraints.restrict else None
    state = domains, rules, ranking_for(job.options.top, variables), work
    if not known:
        graph = _SIMPLIFIED.setdefault(network, _simplify(network, graph, state))
    yield graph, state
    if len(graph.child) + len(graph.table) <= tuning.MAX_KEPT_EDGES:
        _SPARE_MEMORY[network] = domains, work


def for_kernels(results: Results) -> Results:
    """Leave out the array of text, which Numba is slow to recognise at every call."""
    return Results(*results[:-1], formulation=None)  # type: ignore[arg-type]


def _simplify(network: Network, graph: Graph, state: State) -> Graph:
    """Condition on nothing, which flattens the graph and joins indicators into tables, once for all tasks."""
    if not network.sizes.all():  # Continuous leaves would be summed out for good.
        return graph
    unused = for_kernels(empty_results(1, 1, len(network.sizes)))
    _, simple = search_rows(graph, from_names(network), 0, np.empty((1, 0)), LINEAR, 0.0, False, unused, *state)
    return simple if len(simple.nodes) else graph
