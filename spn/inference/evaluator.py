"""The two passes behind every query: log values go up the network, and posterior probabilities come down.

Here a table is `cells[row, variable]`: a state's position, a continuous value, or NaN if it is unknown.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Floats, Ints
from spn.base.elementary import exp
from spn.base.progress import Report
from spn.inference.plan import Plan, make_plan
from spn.model.circuit import LEAF, PRODUCT, Circuit
from spn.model.dense import MAX_WEIGHT, Dense, multiply_down
from spn.model.leaves import families
from spn.model.network import Network
from spn.model.sweep import LOG_SUM, sweep

if TYPE_CHECKING:
    from spn.inference.eliminator import Eliminator

AnyEvaluator: TypeAlias = "Evaluator | Eliminator"  # The second is a graphical model's.

_BLOCK_ROWS = 256
_CACHED_VALUES = 2**16  # A small network takes more rows at once, since these still fit in the processor's cache.
_BLOCK_VALUES = 2**24
_VALUES_AN_EDGE = 3  # A block may be this large too, since each one reads all the weights.
_ROWS_A_STRIDE = 32  # What a vectorised loop takes at once. It takes the rows that are left over one by one.
_FEW_ROWS = 4  # Up to this many go one by one, which is no slower and needs no kernel for blocks.

_PREPARED: WeakKeyDictionary[Network, tuple[Plan, Floats]] = WeakKeyDictionary()


class Block(NamedTuple):
    """Some rows after the upward pass. The next block overwrites `values`."""

    rows: slice
    cells: Floats  # By variable and row.
    values: Floats  # Logs, by node of the plan and row.
    dense: Dense | None


class Evaluator:
    """Runs the passes on one network. Networks of one structure may share a plan.

    The plan and the logs are made once for each network, so a second evaluator costs next to nothing.
    """

    def __init__(self, network: Network, plan: Plan | None = None) -> None:
        if network not in _PREPARED:
            plan = plan or make_plan(network.circuit)
            with np.errstate(divide="ignore"):
                _PREPARED[network] = plan, np.log(network.parameters.weight[plan.edges])
        self.network = network
        self.plan, self.log_weight = _PREPARED[network]
        self.leaves = list(zip(families(network), self.plan.uses, strict=True))
        self._flow = np.empty(0)

    def upward(self, cells: Floats) -> Iterator[Block]:
        if cells.shape[1:] != self.network.sizes.shape:  # Kernels do not check bounds.
            raise ValueError("cells needs one column for each variable")
        nodes, step = len(self.plan.circuit.kind), self._block_rows(len(cells))
        space, dense = np.empty(nodes * step), self._dense() if step > 1 else None
        for first in range(0, len(cells), step):
            rows = slice(first, min(first + step, len(cells)))
            block = np.array(cells[rows].T, dtype=np.float64, order="C")
            values = space[: nodes * block.shape[1]].reshape(nodes, -1)
            _clear(values[: self.plan.bundles])
            for family, uses in self.leaves:
                family.add_log_values(uses, block, values)
            own = dense if block.shape[1] > 1 else None  # A last single row has a loop of its own.
            sweep(self.plan.circuit, values, LOG_SUM, self.log_weight, own)
            yield Block(rows, block, values, own)

    def _block_rows(self, rows: int) -> int:
        nodes = len(self.plan.circuit.kind)
        wanted = max(_BLOCK_ROWS, _CACHED_VALUES // (nodes + len(self.network.sizes)))
        room = max(_BLOCK_VALUES, _VALUES_AN_EDGE * len(self.plan.edges)) // nodes
        room -= room % _ROWS_A_STRIDE if room > _ROWS_A_STRIDE else 0
        return 1 if rows <= _FEW_ROWS else min(wanted, room, rows)

    def _dense(self) -> Dense | None:
        if self.plan.height is None or self.network.parameters.weight.max() > MAX_WEIGHT:
            return None
        weight = self.network.parameters.weight[self.plan.edges]
        return Dense(self.plan.height, weight, np.zeros(len(self.plan.circuit.kind), dtype=np.bool_))

    def downward(self, block: Block, counts: Floats | float = 1.0, totals: Floats | None = None) -> Floats:
        """Return the probability that each row uses each bundle, times its count. It is 0 in an impossible row.

        The next call overwrites the result. What flows along each edge of a sum is added to `totals`.
        """
        plan, whole = self.plan, block.values[-1]
        size = (int(plan.line.max()) + 1) * len(whole)
        if len(self._flow) < size:  # Fresh memory for each block would cost more than the pass.
            self._flow = np.empty(size)
        flow = self._flow[:size].reshape(-1, len(whole))
        _clear(flow)
        flow[plan.line[-1]] = np.where(np.isfinite(whole), counts, 0.0)
        totals = np.empty(0) if totals is None else totals
        share = np.empty_like(whole)
        _flow_down(plan.circuit, self.log_weight, block.dense, block.values, plan.line, flow, totals, share)
        return flow[: plan.bundles]

    def log_values(self, cells: Floats, report: Report | None = None) -> Floats:
        """Return the log of the network's value at each row, not divided by Z."""
        result = np.empty(len(cells))
        for block in self.upward(cells):
            result[block.rows] = block.values[-1]
            if report:
                report(block.rows.stop / len(cells), "")
        return result

    def log_mass(self) -> float:
        """Return log Z."""
        return float(self.log_values(np.full((1, len(self.network.variables)), np.nan))[0])


def _clear(values: Floats) -> None:
    values.view(np.uint8).fill(0)  # NumPy clears bytes much faster than floats.


@kernel
def _flow_down(
    circuit: Circuit,
    log_weight: Floats,
    dense: Dense | None,
    values: Floats,
    line: Ints,
    flow: Floats,
    totals: Floats,
    share: Floats,
) -> None:
    kind, _, start, child = circuit
    rows = len(share)
    for node in range(len(kind) - 1, -1, -1):
        if kind[node] >= LEAF:
            continue
        if dense is not None:  # Numba compiles this only for a network that has layers.
            if dense.height[node]:  # A leader comes last, when all the flow has reached its layer.
                multiply_down(circuit, dense, node, values, line, flow, totals)
            if dense.is_multiplied[node]:
                continue
        above, whole = flow[line[node]], values[node]
        for edge in range(start[node], start[node + 1]):
            below = flow[line[child[edge]]]
            if kind[node] == PRODUCT:
                if line[child[edge]] != line[node]:
                    for row in range(rows):
                        below[row] += above[row]
                continue
            part, shift = values[child[edge]], log_weight[edge]
            for row in range(rows):
                share[row] = above[row] * exp(part[row] + shift - whole[row])
                below[row] += share[row]
            if not len(totals):
                continue
            # Adding halves is vectorised, which a running total is not.
            left = rows
            while left > 1:
                half = left // 2
                left -= half
                upper = share[left:]
                for row in range(half):
                    share[row] += upper[row]
            totals[edge] += share[0]
