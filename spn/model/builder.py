"""Making a checked network, node by node or from raw arrays."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike

from spn.base.arrays import Bools, Ints, Longs, offsets, spans
from spn.base.errors import InputError, NodeError
from spn.model.circuit import LEAF, PRODUCT, SUM, Circuit, check_scopes, children_first, reorder
from spn.model.leaves import TABLE, find_families
from spn.model.leaves.gaussian import Gaussian
from spn.model.leaves.histogram import Histogram
from spn.model.leaves.joint import JointGaussian
from spn.model.leaves.joint_group import pack, pack_one
from spn.model.network import Network, Parameters
from spn.model.variables import MAX_STATES, Variable, numbered_variables

MAX_VARIABLES = 10_000_000
MAX_TABLE_CELLS = 200_000_000


class Builder:
    """Collects nodes. Each method returns its node's number, counted from 0; a child may be added later.

    Variables are given by position. Without `variables` they are named `x0`, `x1`, ..., and
    each has as many states as its longest leaf.
    """

    def __init__(self, variables: Sequence[Variable] | None = None) -> None:
        self._variables = variables
        self._kind, self._variable = array("B"), array("q")
        self._start, self._child, self._weight = array("q", [0]), array("q"), array("d")
        self._table_start, self._table = array("q", [0]), array("d")

    def __len__(self) -> int:
        return len(self._kind)

    def sum(self, children: Iterable[int], weights: Iterable[float]) -> int:
        self._child.extend(children)
        self._weight.extend(weights)
        if len(self._child) != len(self._weight):
            del self._child[self._start[-1] :], self._weight[self._start[-1] :]
            raise NodeError(len(self), "a sum needs one weight for each child")
        return self._add(SUM, -1, ())

    def product(self, children: Iterable[int]) -> int:
        self._child.extend(children)
        self._weight.extend(repeat(1.0, len(self._child) - len(self._weight)))
        return self._add(PRODUCT, -1, ())

    def categorical(self, variable: int, probabilities: Iterable[float]) -> int:
        return self._add(TABLE, variable, probabilities)

    def indicator(self, variable: int, state: int) -> int:
        if not 0 <= state < MAX_STATES or len(self._table) > MAX_TABLE_CELLS:
            limits = f"{MAX_STATES:,} states a variable and {MAX_TABLE_CELLS:,} in all leaves"
            raise NodeError(len(self), f"state {state} is negative or past the limits of {limits}")
        self._table.frombytes(bytes(8 * state))
        return self._add(TABLE, variable, (1.0,))

    def gaussian(self, variable: int, mean: float, deviation: float) -> int:
        return self.leaf(Gaussian.kind, variable, (mean, deviation))

    def histogram(self, variable: int, breaks: Sequence[float], densities: Sequence[float]) -> int:
        if len(breaks) != len(densities) + 1:
            raise NodeError(len(self), "a histogram needs one more break than densities")
        return self.leaf(Histogram.kind, variable, (*breaks, *densities))

    def joint_gaussian(self, variables: Sequence[int], mean: ArrayLike, covariance: ArrayLike) -> int:
        """Add one Gaussian over several continuous variables."""
        mean, covariance = np.asarray(mean, dtype=np.float64), np.asarray(covariance, dtype=np.float64)
        width = len(variables)
        if not width or mean.shape != (width,) or covariance.shape != (width, width):
            raise NodeError(len(self), "a joint Gaussian needs a mean, and a row and column of covariance, a variable")
        if not np.allclose(covariance, covariance.T, atol=1e-9 * np.abs(covariance).max(), equal_nan=True):
            raise NodeError(len(self), "a covariance must be symmetric")
        none = np.zeros(width)
        numbers = pack(np.array(variables), none, none, none, none, mean, covariance)
        return self.leaf(JointGaussian.kind, variables[0], numbers)

    def spiked_gaussian(self, variable: int, mean: float, deviation: float, spike: float, chance: float) -> int:
        """Add a number that is exactly `spike` with the probability `chance`, and otherwise Gaussian."""
        if not deviation > 0:
            raise NodeError(len(self), "a standard deviation must be positive")
        return self.leaf(JointGaussian.kind, variable, pack_one(variable, mean, deviation, spike, chance))

    def leaf(self, kind: int, variable: int, numbers: Iterable[float]) -> int:
        """Add a leaf of any family, given its numbers as the network stores them."""
        return self._add(kind, variable, numbers)

    def build(self, root: int | None = None) -> Network:
        """Check the nodes and return the network below `root`, by default the only parentless node."""
        return assemble(*self._arrays(), self._variables, root)

    def _arrays(self) -> tuple[Circuit, Parameters]:
        circuit = Circuit(
            np.array(self._kind, dtype=np.uint8),
            narrow(self._variable),
            np.array(self._start, dtype=np.int64),
            narrow(self._child),
        )
        parameters = Parameters(
            np.array(self._weight), np.array(self._table_start, dtype=np.int64), np.array(self._table)
        )
        return circuit, parameters

    def _add(self, kind: int, variable: int, table: Iterable[float]) -> int:
        self._kind.append(kind)
        self._variable.append(variable)
        self._start.append(len(self._child))
        self._table.extend(table)
        self._table_start.append(len(self._table))
        return len(self._kind) - 1


def unchecked(builder: Builder, variables: Sequence[Variable]) -> Network:
    """Return the network of a learner, which adds children first, whole tables, and nothing that the root misses."""
    return Network(tuple(variables), *builder._arrays())


def implied_cell_limit(nodes: int) -> int:
    """How many table cells this many nodes may imply without listing them, so that a tiny file stays tiny."""
    return min(MAX_TABLE_CELLS, max(10_000_000, 1_000 * nodes))


def narrow(numbers: ArrayLike) -> Ints:
    return np.asarray(np.clip(numbers, -1, 2**31 - 1), dtype=np.int32)  # Too large stays too large.


def assemble(
    circuit: Circuit, parameters: Parameters, variables: Sequence[Variable] | None = None, root: int | None = None
) -> Network:
    """Check raw arrays, whose nodes may come in any order, and return the network below `root`.

    Short tables are padded with zeros. A variable that no leaf mentions is left out.

    Raises:
        NodeError: something is wrong with a node, which it gives by its number in `circuit`.
    """
    if not len(circuit.kind):
        raise InputError("the network has no nodes")
    if root is not None and not 0 <= root < len(circuit.kind):
        raise InputError(f"the root {root} is not a node")
    _check_nodes(circuit, parameters, MAX_VARIABLES if variables is None else len(variables))
    order = children_first(circuit, root)
    circuit, parameters = _in_order(circuit, parameters, order)
    lengths, numbers = np.diff(parameters.table_start), parameters.table
    listing, places = _listed_variables(circuit, parameters)
    leaves = circuit.kind >= LEAF
    used, renumbered = np.unique(np.append(circuit.variable[leaves], narrow(numbers[places])), return_inverse=True)
    circuit.variable[leaves], numbers[places] = np.split(renumbered, [leaves.sum()])
    spelled, origin = _spell_out(circuit, listing, narrow(numbers[places]))
    try:
        kept = (
            _name_variables(circuit, lengths, used) if variables is None else tuple(variables[i] for i in used.tolist())
        )
        _check_variables(kept)
        sizes = np.array([len(variable.states) for variable in kept])[spelled.variable]
        _refuse((spelled.kind > TABLE) & (sizes > 0), "this leaf is continuous, but its variable is discrete")
        check_scopes(spelled, [variable.name for variable in kept])
    except NodeError as error:
        raise NodeError(int(order[origin[error.node]]), error.cause) from None
    try:
        table_start = _lay_out_tables(circuit, lengths, sizes[len(listing) :])
    except NodeError as error:
        raise NodeError(int(order[error.node]), error.cause) from None
    if table_start[-1] > len(numbers):
        padded = np.zeros(table_start[-1])
        padded[spans(table_start[:-1], lengths)] = numbers
        parameters = Parameters(parameters.weight, table_start, padded)
    return Network(kept, circuit, parameters)


def _in_order(circuit: Circuit, parameters: Parameters, order: Longs) -> tuple[Circuit, Parameters]:
    """Return the nodes of `order`, with their variables and tables in new arrays. A saved network is in order."""
    weight, table_start, table = parameters
    if np.array_equal(order, np.arange(len(circuit.kind))):
        return circuit._replace(variable=circuit.variable.copy()), parameters._replace(table=table.copy())
    circuit, edges = reorder(circuit, order)
    lengths = np.diff(table_start)[order]
    return circuit, Parameters(weight[edges], offsets(lengths), table[spans(table_start[order], lengths)])


def _listed_variables(circuit: Circuit, parameters: Parameters) -> tuple[Longs, Longs]:
    """Return the node of each variable that a leaf lists among its numbers, and its place in the table."""
    listed = [family.variable_places() for family in find_families(circuit, parameters)]
    nodes, places = zip((circuit.start[:0],) * 2, *listed, strict=True)
    order = np.argsort(np.concatenate(places))
    return np.concatenate(nodes)[order], np.concatenate(places)[order]


def _spell_out(circuit: Circuit, listing: Longs, variables: Ints) -> tuple[Circuit, Longs]:
    """For the checks on scopes, turn each leaf that lists its variables into a product of new leaves, which come first.

    Also return the old node of each new one.
    """
    origin = np.append(listing, np.arange(len(circuit.kind)))
    if not len(listing):
        return circuit, origin
    kind, variable = circuit.kind[origin], np.append(variables, circuit.variable)
    kind[len(listing) + listing], variable[len(listing) + listing] = PRODUCT, -1
    degree = np.diff(circuit.start) + np.bincount(listing, minlength=len(circuit.kind))
    child = np.insert(circuit.child + len(listing), circuit.start[listing], np.arange(len(listing)))
    return Circuit(kind, variable, offsets(np.pad(degree, (len(listing), 0))), child), origin


def _refuse(bad: Bools, cause: str, values: np.ndarray | None = None, start: Longs | None = None) -> None:
    """Raise for the first bad node or, with `start`, for the node that owns the first bad entry."""
    if bad.any():
        first = int(bad.argmax())
        node = first if start is None else int(np.searchsorted(start, first, side="right")) - 1
        raise NodeError(node, cause if values is None else cause.format(values[first]))


def _check_nodes(circuit: Circuit, parameters: Parameters, variable_limit: int) -> None:
    kind, variable, start, child = circuit
    weight, table_start, table = parameters
    _refuse((child < 0) | (child >= len(kind)), "its child {} is not defined", child, start)
    _refuse((kind == SUM) & (np.diff(start) == 0), "a sum needs a child")
    _refuse(~(weight >= 0) | np.isinf(weight), "the weight {} is not a finite number from 0 up", weight, start)
    outside = (kind >= LEAF) & ((variable < 0) | (variable >= variable_limit))
    _refuse(outside, f"its variable is not among the {variable_limit:,} that there can be")
    _refuse(~np.isfinite(table), "the leaf value {} is not a finite number", table, table_start)
    for family in find_families(circuit, parameters):
        family.check()
        nodes, places = family.variable_places()
        for at in np.flatnonzero((table[places] % 1 != 0) | (table[places] < 0) | (table[places] >= variable_limit))[
            :1
        ]:
            raise NodeError(int(nodes[at]), f"{table[places[at]]:g} is not among the {variable_limit:,} variables")


def _name_variables(circuit: Circuit, lengths: Longs, numbers: Ints) -> tuple[Variable, ...]:
    tables = circuit.kind == TABLE
    sizes = np.zeros(len(numbers), dtype=np.int64)
    np.maximum.at(sizes, circuit.variable[tables], lengths[tables])
    return numbered_variables(numbers.tolist(), sizes.tolist())


def _check_variables(variables: Sequence[Variable]) -> None:
    if not variables:
        raise InputError("the network has no variables")
    name, count = Counter(variable.name for variable in variables).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} variables are named {name}")
    for variable in variables:
        if not isinstance(variable.states, range) and len(set(variable.states)) < len(variable.states):
            raise InputError(f"{variable.name} lists a state twice")


def _lay_out_tables(circuit: Circuit, lengths: Longs, sizes: Longs) -> Longs:
    tables = circuit.kind == TABLE
    _refuse(tables & (lengths > sizes), "this leaf has more states than the {} of its variable", sizes)
    table_start = offsets(np.where(tables, sizes, lengths))
    limit = min(MAX_TABLE_CELLS, int(lengths.sum()) + implied_cell_limit(len(lengths)))
    _refuse(table_start[1:] > limit, f"the leaves' tables pass the limit of {limit:,} numbers")
    return table_start
