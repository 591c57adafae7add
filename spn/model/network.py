"""A sum-product network: a circuit with weights on its sums and distributions at its leaves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Floats, Longs, offsets
from spn.base.errors import InputError
from spn.model.circuit import Circuit
from spn.model.variables import Variable


class Parameters(NamedTuple):
    """A network's numbers, in the form that kernels take."""

    weight: Floats  # One an edge, in plain scale; 1 under a product.
    table_start: Longs  # Node n keeps `table[table_start[n]:table_start[n + 1]]`.
    table: Floats


@dataclass(frozen=True, eq=False)
class Network:
    """A complete and decomposable network, not necessarily normalised. Treat its arrays as read-only.

    Get one from `spn.load`, `spn.learn` or `spn.Builder`, which check it.
    """

    variables: Sequence[Variable]
    circuit: Circuit
    parameters: Parameters
    is_ordered: bool = True  # False if its file did not give the order of the columns, so that only names find them.

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def sizes(self) -> Longs:
        """The number of states of each variable, and 0 for a continuous one."""
        return np.array([len(variable.states) for variable in self.variables], dtype=np.int64)

    @cached_property
    def slot_start(self) -> Longs:
        """State `s` of variable `i` has the slot `slot_start[i] + s`. The last entry counts the slots."""
        return offsets(self.sizes)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def _folded_positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(name.casefold(), []).append(position)
        return positions

    def index(self, name: str) -> int:
        """Return the position of a variable. Letter case counts only where it tells variables apart.

        Raises:
            InputError: the network has no such variable.
        """
        if name in self._positions:
            return self._positions[name]
        matches = self._folded_positions.get(str(name).strip().casefold(), [])
        if len(matches) != 1:
            listed = self.names if len(self.names) <= 8 else (*self.names[:5], "...", self.names[-1])
            raise InputError(f"unknown variable {name}; the network has {', '.join(listed)}")
        return matches[0]

    def __repr__(self) -> str:
        nodes, edges = len(self.circuit.kind), len(self.circuit.child)
        return f"<Network: {len(self.variables):,} variables, {nodes:,} nodes, {edges:,} edges>"
