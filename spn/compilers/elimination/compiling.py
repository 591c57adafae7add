"""From a graphical model to a network, compiled for one question.

The network has all of the model's variables, so tasks and constraints mean the same on both. A variable that was
summed out, or that the question leaves only one state, has just one indicator, under the root.
"""

import math
from itertools import pairwise

import numpy as np

from padd.plumbing.ordering import Ordering
from spn.base.arrays import Bools, Floats, offsets
from spn.base.precision import LOG_STEP
from spn.compilers.elimination.eliminating import eliminate_kept
from spn.compilers.elimination.messages import Messages, send_down
from spn.compilers.elimination.orders import MAX_CELLS, exact_order, good_order, too_wide
from spn.compilers.elimination.reduction import Reduced, reduce_model
from spn.compilers.elimination.through_tables import trace_tables
from spn.compilers.elimination.trace import INDICATOR, Trace, reachable
from spn.model.builder import MAX_TABLE_CELLS
from spn.model.circuit import LEAF, PRODUCT, SUM, Circuit
from spn.model.flat import DEFAULT_LIMIT, LimitError
from spn.model.graphical import AnyModel, GraphicalModel, as_model
from spn.model.network import Network, Parameters

# Diagrams cannot tell their size in advance. Within these limits, a failure takes about a second.
_DIAGRAM_EDGES, _DIAGRAM_NODES, _DIAGRAM_TABLES = 100_000, 300_000, 3_000
_LEAST_REPEATS = 0.25  # The share of entries that are 0 or equal to the one before, below which diagrams are no use.

_NOTHING = Trace(
    Circuit(np.empty(0, np.uint8), np.empty(0, np.int32), np.zeros(1, np.int64), np.empty(0, np.int32)),
    *(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64), -math.inf),
)


def compile_network(model: AnyModel) -> Network:
    """Compile a Bayesian or Markov network into an equal sum-product network. One of those is returned as it is.

    Queries need no such step, and are often far quicker without it, since they compile only what they ask about.

    Raises:
        InputError: the model is too wide, or its network would have more than 20 million edges.
    """
    model = as_model(model)
    return compile_question(model) if isinstance(model, GraphicalModel) else model


def compile_question(
    model: GraphicalModel, allowed: Bools | None = None, is_kept: Bools | None = None, waits: Bools | None = None
) -> Network:
    """Return a network of the model's values in the allowed states, with all but the kept variables summed out.

    By default it equals the model, and the terms of each sum exclude each other. `waits` marks the kept variables
    that will be maximised, if the others will only be given.

    Raises:
        LimitError: the model is too wide, or the network too large.
    """
    is_kept = np.ones(len(model.sizes), np.bool_) if is_kept is None else is_kept
    problem = reduce_model(model, allowed, is_kept)
    if problem.log_scale == -math.inf:
        return network_of(model, problem, _NOTHING)
    ordering, waits, is_exact = exact_order(problem, is_kept if waits is None else waits)
    if not is_exact:
        ordering = waiting_order(problem, waits, ordering)
    if ordering.cells > MAX_CELLS:
        return network_of(model, problem, through_diagrams(problem, ordering, is_kept))
    return network_of(model, problem, through_tables(eliminate_kept(problem, ordering.order, is_kept), is_kept))


def compile_if_small(
    model: GraphicalModel, allowed: Bools | None, is_kept: Bools, waits: Bools, most_cells: float
) -> Network | None:
    """As `compile_question`, unless an exact order would pass `most_cells`."""
    problem = reduce_model(model, allowed, is_kept)
    if problem.log_scale == -math.inf or good_order(problem, waits, useful=most_cells).cells > most_cells:
        return None
    return compile_question(model, allowed, is_kept, waits)


def waiting_order(problem: Reduced, is_kept: Bools, cheapest: Ordering) -> Ordering:
    """Let the kept variables wait while that makes no bucket larger. The later they go, the tighter a bound."""
    if cheapest.cells > MAX_CELLS:
        return cheapest
    waiting = good_order(problem, is_kept, max(cheapest.bits.max(), 8.0))
    return waiting if waiting.cells <= min(MAX_CELLS, 8 * cheapest.cells + 2**15) else cheapest


def through_tables(messages: Messages, is_kept: Bools, limit: int = DEFAULT_LIMIT) -> Trace:
    if messages.log_total == -math.inf:
        return _NOTHING
    return trace_tables(messages, send_down(messages, by_max=True).by_cell, is_kept, limit)


def through_diagrams(problem: Reduced, ordering: Ordering, is_kept: Bools) -> Trace:
    """Trace a problem that is too wide for tables.

    Raises:
        TooWideError: it has too little structure for diagrams as well.
    """
    import padd
    from spn.compilers.elimination.through_diagrams import Cells, declare_variables, eliminate_diagrams

    (scope_start, scope, table_start, table), sizes = problem.factors, problem.sizes
    repeats = np.count_nonzero((table[1:] == 0) | (table[1:] == table[:-1])) / max(len(table), 1)
    if repeats < _LEAST_REPEATS or len(scope_start) > _DIAGRAM_TABLES or len(table) > _DIAGRAM_NODES:
        raise too_wide(ordering)
    cells, manager = Cells(_DIAGRAM_EDGES), declare_variables(sizes * (sizes > 1), ordering.order, _DIAGRAM_NODES)
    scopes = [scope[first:end] for first, end in pairwise(scope_start)]
    try:
        tables = zip(scopes, np.split(table, table_start[1:])[:-1], strict=True)
        factors = [cells.table(manager, own.tolist(), numbers.reshape(sizes[own])) for own, numbers in tables]
        return reachable(cells.trace(eliminate_diagrams(manager, factors, cells, is_kept)))
    except (LimitError, padd.LimitError):
        raise too_wide(ordering) from None


def network_of(model: GraphicalModel, problem: Reduced, trace: Trace, log_leaves: Floats | None = None) -> Network:
    """Return a problem's trace as a network. An indicator is 1 or, by the problem's slots, `exp(log_leaves)`."""
    kind, variable, start, child = trace.circuit
    leaves, is_alone = np.flatnonzero(kind == INDICATOR), np.ones(len(model.sizes), np.bool_)
    is_alone[variable[leaves]] = False
    alone, log_scale = np.flatnonzero(is_alone), trace.log_scale + problem.log_scale
    steps = math.ceil(abs(log_scale) / LOG_STEP) if log_scale > -math.inf else 1

    # After the trace come the lone indicators, the product of all parts, and the sums that scale it.
    product = len(kind) + len(alone)
    parts = np.append(trace.roots, np.arange(len(kind), product))
    circuit = Circuit(
        np.concatenate((kind, np.repeat(np.array([LEAF, PRODUCT, SUM], np.uint8), [len(alone), 1, steps]))),
        np.concatenate((variable, alone, np.full(1 + steps, -1)), dtype=np.int32),
        np.concatenate((start, np.full(len(alone), len(child)), len(child) + len(parts) + np.arange(1 + steps))),
        np.concatenate((child, parts, product + np.arange(steps)), dtype=np.int32),
    )
    weight = np.concatenate((trace.weight, np.ones(len(parts)), np.full(steps, math.exp(log_scale / max(steps, 1)))))
    slots = np.append(model.slot_start[variable[leaves]] + trace.state[leaves], model.slot_start[alone])
    leaves, lengths = np.append(leaves, np.arange(len(kind), product)), np.zeros(len(circuit.kind), np.int64)
    lengths[leaves] = model.sizes[circuit.variable[leaves]]
    table_start = offsets(lengths)
    if table_start[-1] > MAX_TABLE_CELLS:
        raise LimitError(f"the network's leaves pass the limit of {MAX_TABLE_CELLS:,} numbers")
    table, states = np.zeros(table_start[-1]), problem.states[slots] if log_scale > -math.inf else 0
    table[table_start[leaves] + states] = 1.0 if log_leaves is None else np.exp(log_leaves[slots])
    return Network(model.variables, circuit, Parameters(weight, table_start, table))
