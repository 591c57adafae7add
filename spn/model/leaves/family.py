"""What every family of leaves can do, and the helpers that the families share.

Kernels take a block of rows as `cells[variable, row]`: a state's position, a number, or NaN if it is unknown.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from padd.plumbing.jit import inner, kernel
from spn.base.arrays import Bools, Floats, Longs
from spn.base.errors import NodeError
from spn.model.circuit import Circuit
from spn.model.leaves.prior import Prior
from spn.model.network import Parameters
from spn.model.variables import Variable

_NEGLIGIBLE = 1e-6  # Of a row. Most rows reach few of the leaves, and skipping the rest saves most of EM's time.


class Uses(NamedTuple):
    """Pairs of a leaf, counted within its family, and a line of an array. Pairs of one line stand together."""

    leaf: Longs
    line: Longs


class Density(NamedTuple):
    """One continuous leaf as a function of its variable."""

    log_value: Callable[[float], float]
    log_mass: float
    mode: float


class Truncated(NamedTuple):
    """Leaves over the same variables, given that their gaps lie in intervals. The gaps are in the order of the rows."""

    leaves: Longs
    rows: Longs  # These two are by gap.
    variables: Longs
    log_mass: Floats  # These three are by leaf and gap. Those of a row's gaps add up to the log of the leaf's share.
    mean: Floats
    variance: Floats


class Family(ABC):
    """All the leaves of one kind in a network. Leaf `i` is the node `nodes[i]`, and holds `table[first[i]:end[i]]`."""

    kind: ClassVar[int]
    letter: ClassVar[str]  # In our JSON.

    def __init__(self, circuit: Circuit, parameters: Parameters) -> None:
        self.nodes = np.flatnonzero(circuit.kind == self.kind)
        self.variable = circuit.variable[self.nodes].astype(np.int64)
        self.first, self.end = parameters.table_start[self.nodes], parameters.table_start[self.nodes + 1]
        self.table = parameters.table

    def numbers(self, leaf: int) -> Floats:
        return self.table[self.first[leaf] : self.end[leaf]]

    def refuse(self, is_bad: Bools, cause: str) -> None:
        """Raise for the first bad leaf."""
        if is_bad.any():
            raise NodeError(int(self.nodes[is_bad.argmax()]), cause)

    def variable_places(self) -> tuple[Longs, Longs]:
        """If leaves list their variables, as one over several must: each entry's node, and its place in the table."""
        return self.nodes[:0], self.nodes[:0]

    @abstractmethod
    def check(self) -> None:
        """Raise a `NodeError` unless each leaf's numbers, which are finite, make a leaf of this family."""

    @abstractmethod
    def add_log_values(self, uses: Uses, cells: Floats, values: Floats) -> None:
        """Add each leaf's log value in each row to `values[line, row]`. An unknown cell is summed out."""

    @abstractmethod
    def masses_between(self, low: Floats, high: Floats) -> Floats:
        """Return the share of each leaf's mass that lies from `low` to `high`, which are by variable."""

    @abstractmethod
    def add_means(self, uses: Uses, cells: Floats, flow: Floats, state_values: Floats, totals: Floats) -> None:
        """Add each leaf's mean, times `flow[line, row]`, to `totals[variable, row]`.

        `state_values` says by slot what each state counts as.
        """

    @abstractmethod
    def draw(self, leaf: Longs, row: Longs, samples: Floats, random: np.random.Generator) -> None:
        """For each pair of a leaf and a row, draw the leaf's unknown cells of `samples[row, variable]`."""

    @abstractmethod
    def count(self, uses: Uses, cells: Floats, flow: Floats, counts: Floats) -> None:
        """Add to `counts`, which began as `no_counts()`, what `fit` needs of rows weighted by `flow[line, row]`."""

    def no_counts(self) -> Floats:
        return np.zeros(len(self.table))

    @abstractmethod
    def fit(self, counts: Floats, prior: Prior, table: Floats) -> None:
        """Write into `table` the leaves of mass 1 that best explain the counted rows."""

    def normalize(self, table: Floats) -> Floats:
        """Write into `table`, which holds a copy of the leaves, those of mass 1. Return their log masses."""
        return np.zeros(len(self.nodes))

    @abstractmethod
    def describe(self, leaf: int, variables: Sequence[Variable]) -> list[str]:
        """Return a few short lines for a drawing."""


class Continuous(Family):
    """A family of densities."""

    is_positive: ClassVar[bool]  # Whether a density of 0 can only be an underflow.

    @abstractmethod
    def density(self, leaf: int) -> Density:
        """Return one leaf as a function."""

    @abstractmethod
    def truncated(self, cells: Floats, low: Floats, high: Floats) -> Iterator[Truncated]:
        """Describe the leaves that have gaps, given that these lie from `low` to `high`, which are like `cells`."""

    def by_open_variable(self, cells: Floats) -> Iterator[tuple[int, Longs]]:
        """Yield each variable that has both gaps and leaves, with those leaves."""
        for variable in np.intersect1d(np.flatnonzero(np.isnan(cells).any(axis=1)), self.variable).tolist():
            yield variable, np.flatnonzero(self.variable == variable)


@kernel
def add_scaled(line: Longs, target: Longs, amount: Floats, flow: Floats, totals: Floats) -> None:
    """For each entry, add `amount` times `flow[line]` to `totals[target]`."""
    for entry in range(len(line)):
        shares, out, factor = flow[line[entry]], totals[target[entry]], amount[entry]
        for row in range(len(out)):
            out[row] += factor * shares[row]


@inner
def list_reached(shares: Floats, rows: np.ndarray) -> int:
    """List the rows whose share is worth counting, and return their number."""
    size = 0
    for row in range(len(shares)):
        rows[size] = row
        size += shares[row] > _NEGLIGIBLE
    return size


def room_for_rows(flow: Floats) -> np.ndarray:
    """Return the array for `list_reached`. An unsigned index spares Numba a check."""
    return np.empty(flow.shape[1], dtype=np.uint32)
