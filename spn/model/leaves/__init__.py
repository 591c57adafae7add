"""The families of leaves, a file each. Nothing outside a family's file knows what its numbers mean.

To add one, subclass `Continuous` with the next kind, and list it in `FAMILIES`.
"""

from weakref import WeakKeyDictionary

import numpy as np

from spn.base.arrays import Floats
from spn.base.errors import NodeError
from spn.model.circuit import LEAF, Circuit
from spn.model.leaves.categorical import Categorical
from spn.model.leaves.family import Continuous, Density, Family, Uses
from spn.model.leaves.gaussian import Gaussian
from spn.model.leaves.histogram import Histogram, LibraryHistogram
from spn.model.leaves.joint import JointGaussian
from spn.model.network import Network, Parameters

FAMILIES: tuple[type[Family], ...] = (Categorical, Gaussian, Histogram, LibraryHistogram, JointGaussian)  # By kind.

TABLE = Categorical.kind  # Every kind above it is continuous.

_LEAST_LOG = -1e290  # Leaves room to add many of them.
_FAMILIES_OF: WeakKeyDictionary[Network, list[Family]] = WeakKeyDictionary()


def find_families(circuit: Circuit, parameters: Parameters) -> list[Family]:
    """Return the families that these arrays have leaves of.

    Raises:
        NodeError: a node is of no known kind.
    """
    kinds = np.flatnonzero(np.bincount(circuit.kind)[LEAF:]).tolist()
    if kinds and kinds[-1] >= len(FAMILIES):
        raise NodeError(int(circuit.kind.argmax()), f"no family of leaves has the kind {circuit.kind.max()}")
    return [FAMILIES[kind](circuit, parameters) for kind in kinds]


def families(network: Network) -> list[Family]:
    """Return a network's families, which are made once and live as long as it does."""
    if network not in _FAMILIES_OF:
        _FAMILIES_OF[network] = find_families(network.circuit, network.parameters)
    return _FAMILIES_OF[network]


def continuous_log_values(network: Network, cells: Floats) -> Floats:
    """Return `[row, leaf]`: the log density of each continuous leaf, in the order of the nodes, at `cells[row]`.

    A cell that is NaN is summed out. A density that is positive stays so, however far out the number is.
    """
    nodes = np.flatnonzero(network.circuit.kind > TABLE)
    values, block = np.zeros((len(nodes), len(cells))), np.array(cells.T, dtype=np.float64, order="C")
    for family in families(network):
        if isinstance(family, Continuous):
            lines = np.searchsorted(nodes, family.nodes)
            family.add_log_values(Uses(np.arange(len(lines)), lines), block, values)
            if family.is_positive:
                values[lines] = np.maximum(values[lines], _LEAST_LOG)
    return np.ascontiguousarray(values.T)


def densities(network: Network) -> list[Density]:
    """Return each continuous leaf as a function of its variable, in the order of the nodes."""
    by_node = {
        node: family.density(leaf)
        for family in families(network)
        if isinstance(family, Continuous)
        for leaf, node in enumerate(family.nodes.tolist())
    }
    return [by_node[node] for node in sorted(by_node)]
