"""The `compact` formulation: the network as a chain of factors, one many-valued selector for each link."""

import math
from dataclasses import replace

import numpy as np

import milp
import padd
from spn.base.arrays import Longs, offsets, owners
from spn.map.programs.formulations.tabulation import Tabulated
from spn.map.programs.formulations.translation import Indicators, Size, Translation, count_binaries, limited
from spn.map.programs.formulations.trellis import Trellis, layers, measure_layers, unroll
from spn.map.programs.problem import forks
from spn.model.circuit import LEAF

# For a DAG. At either limit, building takes about half a minute and 2 GB.
COMPACT_COLUMNS = 1_500_000
COMPACT_EDGES = 4_000_000
_SECONDS_PER_COLUMN, _SECONDS_PER_EDGE, _SECONDS_PER_LAYER = 2e-5, 5e-6, 7e-4  # To build a program, roughly.


def compact_program(tabulated: Tabulated, indicators: Indicators, _ordering: str) -> Translation:
    """Return an exact program whose objective is the network's value, divided by the search's bound on it."""
    problem = tabulated.problem
    own, sizes = len(problem.maximized), np.diff(problem.slot_start)
    joints = [[f"j{i - own}.{state}" for state in range(sizes[i])] for i in range(own, len(sizes))]
    trellis = unroll(tabulated)
    assert trellis is not None
    factors, scopes = _factors(trellis)
    products = {f"p{number}": tables for number, tables in enumerate(trellis.products)}
    path = milp.decompose(scopes, "given")
    program = milp.eliminate(factors, path, indicators.groups() + joints, products=products, ceiling=1.0)
    return Translation(_link_joints(program, tabulated, indicators), trellis.log_scale)


def _factors(trellis: Trellis) -> tuple[list[padd.Diagram], list[list[str]]]:
    """Return two factors for each layer, and their scopes. The layer's selector says which of its states is meant.

    One factor holds the weights from the layer before, and the other names each state's product of tables.
    """
    manager, chain = padd.Manager(), list(layers(trellis))
    selectors = [f"y{number}" for number in range(len(chain), 0, -1)]
    for name, layer in zip(selectors[::-1], chain[::-1], strict=True):  # What is summed out first lies lowest.
        manager.categorical(name, layer.states)
    products = [padd.Expression.parameter(f"p{number}") for number in range(len(trellis.products))]
    factors, scopes = [], []
    for at, (name, layer) in enumerate(zip(selectors, chain, strict=True)):
        scope = [name, selectors[at - 1]] if at else [name]
        leaves = [*map(products.__getitem__, layer.product.tolist()), *[1.0] * (layer.states - len(layer.product))]
        factors.append(padd.from_entries(manager, scope, layer.edges[:, : len(scope)], layer.weight))
        factors.append(padd.from_table(manager, [name], leaves))
        scopes += [scope, [name]]
    return factors, scopes


def compact_size(tabulated: Tabulated, _ordering: str, seconds: float) -> Size:
    """Count a column for each use of a sum or a table, and one more for each state of a long table."""
    problem, circuit = tabulated.problem, tabulated.problem.circuit
    binaries, leaf_cost = count_binaries(problem), _table_columns(np.diff(problem.table_start))
    if (np.bincount(circuit.child, minlength=len(leaf_cost))[circuit.kind < LEAF] <= 1).all():
        count = binaries + int(leaf_cost[circuit.child].sum() + forks(circuit).sum())
        return Size(count, seconds=count * _SECONDS_PER_COLUMN)  # A tree always fits.
    trellis = unroll(tabulated, min(COMPACT_EDGES, seconds / _SECONDS_PER_EDGE))
    passing, depth = (0, 0) if trellis is None else measure_layers(trellis)
    if trellis is None or (edges := len(trellis.source) + passing) > COMPACT_EDGES:
        return Size(COMPACT_EDGES, f"over {COMPACT_EDGES:,} terms in its sums, which is the limit", seconds=math.inf)
    lengths = np.array([len(table.values) for tables in trellis.products for table in tables], np.int64)
    counts = np.array(list(map(len, trellis.products)))
    costs = np.bincount(owners(offsets(counts)), _table_columns(lengths), len(counts))
    is_first = trellis.source[trellis.start[1:-1]] == 0  # A table that multiplies the constant 1 needs no states.
    columns = np.where(is_first, counts[trellis.product[1:]], costs[trellis.product[1:]]).clip(min=1)
    size = limited(binaries + columns.sum(), COMPACT_COLUMNS)
    work = max(size.columns * _SECONDS_PER_COLUMN, edges * _SECONDS_PER_EDGE)
    return size._replace(seconds=work + depth * _SECONDS_PER_LAYER)


def _table_columns(states: Longs) -> Longs:
    return np.where(states > milp.MOST_LEVELS + 1, states + 1, states > 0)


def _link_joints(program: milp.Program, tabulated: Tabulated, indicators: Indicators) -> milp.Program:
    """Make each joint variable agree with its members, which leaves it no need to be declared an integer."""
    joint, joint_slot, slot = tabulated.links()
    pairs, row = np.unique(np.stack((joint, slot)), axis=1, return_inverse=True)
    count, binaries = pairs.shape[1], len(indicators.names)
    builder = milp.Builder(replace(program, integer=np.arange(program.columns) < binaries))
    columns = np.append(joint_slot - len(indicators.column) + binaries, indicators.column[pairs[1]])
    builder.add_rows(count, np.append(row, np.arange(count)), columns, np.repeat([1, -1], [len(row), count]), 0, 0)
    return builder.build()
