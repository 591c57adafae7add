"""A network given that a row's missing numbers lie in intervals of that row's own.

Each continuous leaf is multiplied by its mass within them. As in `tilting`, the factor is a Gaussian over a new
variable, whose cell is always given. So the result is a network too, which the search maximises with a proof.
"""

import math
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Floats, Longs, offsets, spans
from spn.inference.evaluator import Evaluator
from spn.model.circuit import PRODUCT, Circuit
from spn.model.leaves import TABLE, families
from spn.model.leaves.family import Continuous
from spn.model.leaves.gaussian import Gaussian
from spn.model.network import Network, Parameters
from spn.model.variables import Variable

_LEAST_LOG = -1e7  # Of a mass. The rules may force a number where a leaf has none, and proofs still have their digits.
_VALUES_AT_ONCE = 2**20


class Within(NamedTuple):
    """By row."""

    cells: Floats  # For the truncated network.
    log_value: Floats
    mean: Floats  # These two are by variable, for the missing numbers.
    variance: Floats
    is_exact: Bools  # Whether no leaf has two bounded gaps.


class Truncator:
    """Truncates a network's first `width` variables. Any others are always given."""

    def __init__(self, network: Network, width: int) -> None:
        self.source, self.width = network, width
        self.nodes = np.flatnonzero((network.circuit.kind > TABLE) & (network.circuit.variable < width))
        self.network = _with_masses(network, self.nodes)

    def within(self, cells: Floats, low: Floats, high: Floats) -> Within:
        """`low` and `high` are by row and variable. They are infinite but for gaps."""
        rows, step = len(cells), max(16, _VALUES_AT_ONCE // max(len(self.nodes), 1))
        extended = np.hstack((cells, np.zeros((rows, len(self.nodes)))))
        mean, variance = np.zeros((2, rows, self.width))
        result = Within(extended, np.empty(rows), mean, variance, np.ones(rows, dtype=np.bool_))
        for first in range(0, rows, step):
            part = slice(first, first + step)
            self._fill(low[part].T, high[part].T, Within._make(field[part] for field in result))
        return result

    def _fill(self, low: Floats, high: Floats, out: Within) -> None:
        rows, evaluator = len(out.cells), Evaluator(self.network)
        log_masses, shares = np.zeros((2, len(self.nodes), rows))
        is_bounded, pieces = np.isfinite(low) | np.isfinite(high), []
        for family in families(self.source):
            for piece in (
                family.truncated(out.cells[:, : self.width].T, low, high) if isinstance(family, Continuous) else ()
            ):
                lines = np.searchsorted(self.nodes, family.nodes[piece.leaves])
                own, firsts = np.unique(piece.rows, return_index=True)
                log_masses[np.ix_(lines, own)] = np.add.reduceat(piece.log_mass, firsts, axis=1)
                out.is_exact[own] &= np.add.reduceat(is_bounded[piece.variables, piece.rows], firsts, dtype=int) < 2
                pieces.append((lines, piece))
        out.cells[:, len(self.source.variables) :] = np.sqrt(-log_masses.clip(_LEAST_LOG, 0.0) / math.pi).T

        factors = [uses for family, uses in evaluator.leaves if isinstance(family, Gaussian)]
        for block in evaluator.upward(out.cells):
            out.log_value[block.rows] = block.values[-1]
            if pieces:  # The new Gaussians are the first of their family, and each stands under one product.
                [(leaves, lines)] = factors
                is_new = leaves < len(self.nodes)
                shares[leaves[is_new], block.rows] = evaluator.downward(block)[lines[is_new]]
        weights = [shares[np.ix_(lines, piece.rows)] for lines, piece in pieces]
        with np.errstate(over="ignore", invalid="ignore"):
            for weight, (_, piece) in zip(weights, pieces, strict=True):
                out.mean[piece.rows, piece.variables] += np.sum(weight * piece.mean, axis=0, where=weight > 0)
            for weight, (_, piece) in zip(weights, pieces, strict=True):
                squares = piece.variance + (piece.mean - out.mean[piece.rows, piece.variables]) ** 2
                out.variance[piece.rows, piece.variables] += np.sum(weight * squares, axis=0, where=weight > 0)


def _with_masses(network: Network, nodes: Longs) -> Network:
    """First come the new Gaussians, which peak at 1, and copies of these leaves. Each leaf becomes their product."""
    (kind, variable, start, child), (weight, table_start, table) = network.circuit, network.parameters
    count, lengths = len(nodes), np.diff(table_start)
    is_moved = np.zeros(len(kind), dtype=np.bool_)
    is_moved[nodes] = True
    new, at = np.arange(count), np.repeat(start[nodes], 2)
    circuit = Circuit(
        np.concatenate(([Gaussian.kind] * count, kind[nodes], np.where(is_moved, PRODUCT, kind))).astype(np.uint8),
        np.concatenate((len(network.sizes) + new, variable[nodes], np.where(is_moved, -1, variable))).astype(np.int32),
        offsets(np.append(np.zeros(2 * count, dtype=np.int64), np.diff(start) + 2 * is_moved)),
        np.insert(child + 2 * count, at, np.column_stack((new, count + new)).ravel()).astype(np.int32),
    )
    bells, copies = np.tile([0.0, (2 * math.pi) ** -0.5], count), table[spans(table_start[nodes], lengths[nodes])]
    parameters = Parameters(
        np.insert(weight, at, 1.0),
        offsets(np.concatenate((np.full(count, 2), lengths[nodes], lengths * ~is_moved))),
        np.concatenate((bells, copies, table[np.repeat(~is_moved, lengths)])),
    )
    return Network((*network.variables, *(Variable(f"mass {leaf}", ()) for leaf in range(count))), circuit, parameters)
