"""A sum-product network: a circuit with weights on its sums and distributions at its leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from spn.base.arrays import Floats, Longs, offsets
from spn.base.errors import InputError
from spn.model.circuit import Circuit
from spn.model.domain import Domain
from spn.model.naming import Names
from spn.model.variables import Variable, sizes_of

if TYPE_CHECKING:
    from spn.model.blend import Blend


class Parameters(NamedTuple):
    """A network's numbers, in the form that kernels take."""

    weight: Floats  # One an edge, in plain scale; 1 under a product.
    table_start: Longs  # Node n keeps `table[table_start[n]:table_start[n + 1]]`.
    table: Floats


class Model:
    """Whatever has variables, and so can be given evidence and tables."""

    variables: Sequence[Variable]
    is_ordered: bool = True
    domains: Mapping[int, Domain] = MappingProxyType({})

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def sizes(self) -> Longs:
        """The number of states of each variable, and 0 for a continuous one."""
        return sizes_of(self.variables)

    @cached_property
    def slot_start(self) -> Longs:
        """State `s` of variable `i` has the slot `slot_start[i] + s`. The last entry counts the slots."""
        return offsets(self.sizes)

    @cached_property
    def by_name(self) -> Names:
        return Names(self.names)

    def index(self, name: str) -> int:
        """Return the position of a variable, whose name is matched as `Names` does.

        Raises:
            InputError: the network has no such variable.
        """
        return self.by_name.index(name)

    def check_order(self, advice: str) -> None:
        """Refuse to find variables by their positions if those mean nothing."""
        if not self.is_ordered and len(self.variables) > 1:
            raise InputError(f"the network's file does not give the order of its columns; {advice}")


@dataclass(frozen=True, eq=False)
class Network(Model):
    """A complete and decomposable network, not necessarily normalised. Treat its arrays as read-only.

    Get one from `spn.load`, `spn.learn` or `spn.Builder`, which check it.
    """

    variables: Sequence[Variable]
    circuit: Circuit
    parameters: Parameters
    is_ordered: bool = True  # False if its file did not give the order of the columns, so that only names find them.
    domains: Mapping[int, Domain] = field(default_factory=dict)  # By continuous variable, for fills and draws.
    blend: "Blend | None" = None  # Further networks, which only imputation uses.

    def __repr__(self) -> str:
        nodes, edges = len(self.circuit.kind), len(self.circuit.child)
        return f"<Network: {len(self.variables):,} variables, {nodes:,} nodes, {edges:,} edges>"


def as_network(network: object) -> Network:
    """Return the first argument of a function that works on a circuit.

    Raises:
        InputError: it is something else, such as a table or the name of a file.
    """
    if isinstance(network, Model) and not isinstance(network, Network):
        raise InputError("this needs a sum-product network; spn.compile_network makes one of a graphical model")
    if not isinstance(network, Network):
        raise InputError(f"expected a network, from spn.load or spn.learn, not a {type(network).__name__}")
    return network
