"""A network with a factor of each row's own on every state, as soft evidence.

The result is a network too, so the search maximises it with a proof, under constraints or not.
"""

import numpy as np

from spn.base.arrays import Floats, offsets, owners, spans
from spn.inference.evaluator import Evaluator
from spn.inference.posterior import state_probabilities
from spn.model.circuit import PRODUCT, SUM, Circuit
from spn.model.leaves import TABLE, families
from spn.model.leaves.categorical import Categorical
from spn.model.leaves.gaussian import Gaussian
from spn.model.network import Network, Parameters
from spn.model.variables import Variable

_LEAST_LOG = -60.0  # Of a factor, beside the largest of its variable's.


def tilted_cells(network: Network, cells: Floats, chances: Floats) -> Floats:
    """Return the cells for `tilted(network)` that rescale each gap's own probabilities to these `chances`."""
    own, _ = state_probabilities(Evaluator(network), cells)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_factors = np.log(chances.clip(1e-300)) - np.log(own.T)
    return with_factors(network, cells, np.where(np.isfinite(log_factors), log_factors, 0.0))


def with_factors(network: Network, cells: Floats, log_factors: Floats) -> Floats:
    """Return the cells for `tilted(network)`, given `log_factors[row, slot]`. Each variable's lose a constant."""
    is_discrete = network.sizes > 0
    peaks = np.maximum.reduceat(log_factors, network.slot_start[:-1][is_discrete], axis=1)
    below = (log_factors - np.repeat(peaks, network.sizes[is_discrete], axis=1)).clip(_LEAST_LOG)
    return np.hstack((cells, np.sqrt(-2 * below)))  # Where a standard Gaussian has fallen by that much.


def tilted(network: Network) -> Network:
    """Turn each discrete leaf into a sum, over its states, of the state's indicator times a standard Gaussian.

    Each slot's Gaussian has a new variable, whose cell sets the factor. Those cells are always given, so the
    Gaussians are constants, and it does no harm that the sums are not complete.
    """
    (kind, variable, start, child), (weight, table_start, table) = network.circuit, network.parameters
    tables = families(network)[0]
    assert isinstance(tables, Categorical)
    slots, owner = np.arange(network.slot_start[-1]), owners(network.slot_start)
    count, sizes, is_table = len(slots), network.sizes[owner], kind == TABLE
    indicators = spans(np.zeros_like(sizes), sizes) == np.repeat(slots - network.slot_start[owner], sizes)

    # First come the indicators, the Gaussians and their products, and then the old nodes.
    lengths, at = np.diff(table_start), np.repeat(start[tables.nodes], tables.sizes)
    old_child = np.insert(child + 3 * count, at, 2 * count + tables.slots())
    circuit = Circuit(
        np.append(np.repeat([TABLE, Gaussian.kind, PRODUCT], count), np.where(is_table, SUM, kind)).astype(np.uint8),
        np.concatenate(
            (owner, len(network.sizes) + slots, np.full(count, -1), np.where(is_table, -1, variable))
        ).astype(np.int32),
        offsets(np.append(np.repeat([0, 0, 2], count), np.diff(start) + lengths * is_table)),
        np.append(np.column_stack((slots, count + slots)), old_child).astype(np.int32),
    )
    parameters = Parameters(
        np.append(np.ones(2 * count), np.insert(weight, at, table[tables.places()])),
        offsets(np.concatenate((sizes, np.repeat([2, 0], count), lengths * ~is_table))),
        np.concatenate((indicators, np.tile([0.0, 1.0], count), table[np.repeat(~is_table, lengths)])),
    )
    variables = (*network.variables, *(Variable(f"factor {slot}", ()) for slot in range(count)))
    return Network(variables, circuit, parameters)
