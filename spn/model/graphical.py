"""A Bayesian or Markov network: a product of tables over discrete variables."""

import graphlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Floats, Longs, offsets, owners, spans
from spn.base.errors import InputError, NodeError
from spn.model.network import Model, Network
from spn.model.variables import Variable

MAX_TABLE_CELLS = 1 << 27  # In all of a model's tables: a gigabyte.
MAX_SCOPE = 32  # Variables in one table. So many of two states already pass the limit above.

_ROUNDING = 0.005  # What a probability that is written to two decimals may be off by.
_MOST_ROUNDING = 0.05  # A row that misses 1 by more than this is a mistake, however long it is.
_EXACT = 1e-14  # Rows that add up to 1 this closely may be skipped, even where nothing says that they must.


class Factors(NamedTuple):
    """Table `f` is `table[table_start[f]:table_start[f + 1]]`. The last variable of its scope varies fastest."""

    scope_start: Longs
    scope: Longs
    table_start: Longs
    table: Floats


@dataclass(frozen=True, eq=False)
class GraphicalModel(Model):
    """A Bayesian or Markov network, which every query takes in place of a `Network`. Treat its arrays as read-only.

    Get one from `spn.load`, `spn.from_pgmpy` or `spn.from_pyagrum`, which check it.
    """

    variables: Sequence[Variable]
    factors: Factors
    heads: Longs  # By factor: its last variable, if the table is a distribution of that one given the others; else -1.
    is_bayesian: bool  # Then factor `i` is the table of variable `i`.
    use_start: Longs  # Variable `i` occurs in the factors `use[use_start[i]:use_start[i + 1]]`.
    use: Longs

    @cached_property
    def slot_owner(self) -> Longs:
        return owners(self.slot_start)

    @cached_property
    def slot_state(self) -> Longs:
        return np.arange(self.slot_start[-1]) - self.slot_start[self.slot_owner]

    def slots_of(self, cells: Floats) -> Bools:
        """Return the slots that agree with a row, in which a cell that is not finite allows every state."""
        own = cells[self.slot_owner]
        return np.asarray((own == self.slot_state) | ~np.isfinite(own))

    def times(self, by_slot: Floats) -> "GraphicalModel":
        """Return the model times a number for each state. It is no longer normalised."""
        changed = np.unique(self.slot_owner[by_slot != 1])
        added = by_slot[spans(self.slot_start[changed], self.sizes[changed])]
        return self.extended(self.sizes, with_unary_tables(self.factors, changed, self.sizes[changed], added))

    def extended(self, sizes: Longs, factors: Factors) -> "GraphicalModel":
        """Return a model whose variables and tables start with this one's. The further variables have no names."""
        variables = [*self.variables, *(Variable("", size) for size in sizes[len(self.sizes) :].tolist())]
        heads = np.pad(self.heads, (0, len(factors.scope_start) - 1 - len(self.heads)), constant_values=-1)
        return _model(variables, factors, heads, False)

    @property
    def scopes(self) -> list[list[int]]:
        members = self.factors.scope.tolist()
        return [members[first:end] for first, end in pairwise(self.factors.scope_start.tolist())]

    @property
    def tables(self) -> list[Floats]:
        """Each is flat, and the last variable of its scope varies fastest."""
        return [self.factors.table[first:end] for first, end in pairwise(self.factors.table_start.tolist())]

    def __repr__(self) -> str:
        kind = "Bayesian" if self.is_bayesian else "Markov"
        return f"<GraphicalModel: a {kind} network of {len(self.variables):,} variables, {len(self.heads):,} tables>"


AnyModel = Network | GraphicalModel


def as_model(model: object) -> AnyModel:
    """Return the first argument of a query.

    Raises:
        InputError: it is something else, such as a table or the name of a file.
    """
    if not isinstance(model, AnyModel):
        library = type(model).__module__.partition(".")[0].lower()
        source = f"spn.from_{library}" if library in ("pgmpy", "pyagrum") else "spn.load or spn.learn"
        raise InputError(f"expected a network, from {source}, not a {type(model).__name__}")
    return model


def bayesian_network(
    variables: Sequence[Variable], parents: Sequence[Sequence[int]], tables: Sequence[Floats]
) -> GraphicalModel:
    """Return the network in which each variable has these parents and this table, with its rows normalised.

    Raises:
        NodeError: there is a cycle, or a table is wrong. It gives the variable's position.
    """
    factors, sizes = _join(variables, [[*own, child] for child, own in enumerate(parents)], tables)
    if not all(parent < child for child, own in enumerate(parents) for parent in own):
        try:
            graphlib.TopologicalSorter(dict(enumerate(parents))).prepare()
        except graphlib.CycleError as error:
            cycle = " -> ".join(variables[number].name for number in error.args[1])
            raise NodeError(error.args[1][0], f"the arcs {cycle} form a cycle") from None
    totals, row_start = _row_totals(factors, sizes)
    lengths = np.repeat(sizes, np.diff(row_start))
    for row in np.flatnonzero(np.abs(totals - 1) > np.minimum(_ROUNDING * lengths, _MOST_ROUNDING) + _EXACT)[:1]:
        child = int(owners(row_start)[row])
        named = row_label([variables[parent] for parent in parents[child]], int(row - row_start[child]))
        raise NodeError(child, f"the probabilities of {variables[child].name}{named} add up to {totals[row]:g}, not 1")
    factors.table[:] /= np.repeat(totals, lengths)
    return _model(variables, factors, np.arange(len(variables)), True)


def markov_network(
    variables: Sequence[Variable], scopes: Sequence[Sequence[int]], tables: Sequence[Floats]
) -> GraphicalModel:
    """Return the product of these tables.

    Raises:
        NodeError: a table is wrong. It gives the table's position.
    """
    factors, sizes = _join(variables, scopes, tables)
    last = np.array([scope[-1] if len(scope) else -1 for scope in scopes], dtype=np.int64)
    totals, row_start = _row_totals(factors, np.append(sizes, 1)[last])
    last[owners(row_start)[np.abs(totals - 1) > _EXACT]] = -1
    return _model(variables, factors, last, False)


def with_tables(factors: Factors, added: Factors) -> Factors:
    return Factors(
        np.concatenate((factors.scope_start, len(factors.scope) + added.scope_start[1:])),
        np.concatenate((factors.scope, added.scope)),
        np.concatenate((factors.table_start, len(factors.table) + added.table_start[1:])),
        np.concatenate((factors.table, added.table)),
    )


def with_unary_tables(factors: Factors, variables: Longs, sizes: Longs, table: Floats) -> Factors:
    """Append a factor over each of these variables. Their numbers stand back to back in `table`."""
    return with_tables(factors, Factors(np.arange(len(variables) + 1), variables, offsets(sizes), table))


def row_label(parents: Sequence[Variable], row: int) -> str:
    """Name a row of a table by its parents' states, for a message."""
    states = map(int, np.unravel_index(row, [len(parent.states) for parent in parents]))
    given = ", ".join(f"{parent.name}={parent.states[state]}" for parent, state in zip(parents, states, strict=True))
    return f" given {given}" if given else ""


def _join(
    variables: Sequence[Variable], scopes: Sequence[Sequence[int]], tables: Sequence[Floats]
) -> tuple[Factors, Longs]:
    sizes = [len(variable.states) for variable in variables]
    if not variables or not all(sizes):
        raise InputError(f"{variables[sizes.index(0)].name} has no states" if sizes else "the network has no variables")
    for number, (scope, table) in enumerate(zip(scopes, tables, strict=True)):
        if len(scope) > MAX_SCOPE:
            raise NodeError(number, f"the table has {len(scope):,} variables, and the limit is {MAX_SCOPE}")
        if len(set(scope)) < len(scope) or table.size != math.prod([sizes[member] for member in scope]):
            names = ", ".join(variables[member].name for member in scope)
            needed = math.prod([sizes[member] for member in scope])
            fault = "names a variable twice" if table.size == needed else f"has {table.size:,} numbers, not {needed:,}"
            raise NodeError(number, f"the table over {names} {fault}")
    table_start = offsets([table.size for table in tables])
    if table_start[-1] > MAX_TABLE_CELLS:
        raise InputError(f"the tables pass the limit of {MAX_TABLE_CELLS:,} numbers")
    table = np.concatenate([np.empty(0), *tables], axis=None)
    if not (table.min(initial=0) >= 0 and table.max(initial=0) < math.inf):
        at = int((~(table >= 0) | np.isinf(table)).argmax())
        number = int(np.searchsorted(table_start, at, side="right")) - 1
        raise NodeError(number, f"the table holds {table[at]:g}, which is not a finite number from 0 up")
    members = np.fromiter(chain.from_iterable(scopes), np.int64)
    return Factors(offsets([*map(len, scopes)]), members, table_start, table), np.array(sizes)


def _row_totals(factors: Factors, lengths: Longs) -> tuple[Floats, Longs]:
    """Add up the rows of each table, which have these lengths. Also return where each table's totals start."""
    rows = np.diff(factors.table_start) // lengths
    with np.errstate(over="ignore"):
        return np.add.reduceat(factors.table, offsets(np.repeat(lengths, rows))[:-1]), offsets(rows)


def _model(variables: Sequence[Variable], factors: Factors, heads: Longs, is_bayesian: bool) -> GraphicalModel:
    use = owners(factors.scope_start)[np.argsort(factors.scope, kind="stable")]
    use_start = offsets(np.bincount(factors.scope, minlength=len(variables)))
    return GraphicalModel(tuple(variables), factors, heads, is_bayesian, use_start, use)
