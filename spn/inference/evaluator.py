"""The two passes behind every query: log values go up the network, and posterior probabilities come down.

Here a table is `cells[row, variable]`: a state's position, a continuous value, or NaN if it is unknown.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Floats
from spn.base.elementary import exp
from spn.base.progress import Report
from spn.inference.plan import Plan, make_plan
from spn.model.circuit import LEAF, PRODUCT, Circuit
from spn.model.leaves import families
from spn.model.network import Network
from spn.model.sweep import LOG_SUM, sweep

if TYPE_CHECKING:
    from spn.inference.eliminator import Eliminator

AnyEvaluator: TypeAlias = "Evaluator | Eliminator"  # The second is a graphical model's.

_BLOCK_ROWS = 256
_CACHED_VALUES = 2**16  # A small network takes more rows at once, since these still fit in the processor's cache.
_BLOCK_VALUES = 2**23
_FEW_ROWS = 4  # Up to this many go one by one, which is no slower and needs no kernel for blocks.

_PREPARED: WeakKeyDictionary[Network, tuple[Plan, Floats]] = WeakKeyDictionary()


class Block(NamedTuple):
    """Some rows after the upward pass. The next block overwrites `values`."""

    rows: slice
    cells: Floats  # By variable and row.
    values: Floats  # Logs, by node of the plan and row.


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

    def upward(self, cells: Floats) -> Iterator[Block]:
        if cells.shape[1:] != self.network.sizes.shape:  # Kernels do not check bounds.
            raise ValueError("cells needs one column for each variable")
        nodes = len(self.plan.circuit.kind)
        wanted = max(_BLOCK_ROWS, _CACHED_VALUES // (nodes + cells.shape[1]))
        step = 1 if len(cells) <= _FEW_ROWS else max(1, min(wanted, _BLOCK_VALUES // nodes, len(cells)))
        space = np.empty(nodes * step)
        for first in range(0, len(cells), step):
            rows = slice(first, min(first + step, len(cells)))
            block = np.array(cells[rows].T, dtype=np.float64, order="C")
            values = space[: nodes * block.shape[1]].reshape(nodes, -1)
            values[: self.plan.bundles] = 0.0
            for family, uses in self.leaves:
                family.add_log_values(uses, block, values)
            sweep(self.plan.circuit, values, LOG_SUM, self.log_weight)
            yield Block(rows, block, values)

    def downward(self, block: Block, counts: Floats | float = 1.0) -> tuple[Floats, Floats]:
        """Return the probability that each row uses each node, times its count, and the total on each edge.

        Nothing flows in an impossible row. Only the edges of sums get totals.
        """
        flow = np.zeros_like(block.values)
        flow[-1] = np.where(np.isfinite(block.values[-1]), counts, 0.0)
        totals = np.zeros(len(self.log_weight))
        _flow_down(self.plan.circuit, self.log_weight, block.values, flow, totals, np.empty(flow.shape[1]))
        return flow, totals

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


@kernel
def _flow_down(
    circuit: Circuit, log_weight: Floats, values: Floats, flow: Floats, totals: Floats, share: Floats
) -> None:
    kind, _, start, child = circuit
    rows = len(share)
    for node in range(len(kind) - 1, -1, -1):
        if kind[node] >= LEAF:
            continue
        above, whole = flow[node], values[node]
        for edge in range(start[node], start[node + 1]):
            below = flow[child[edge]]
            if kind[node] == PRODUCT:
                for row in range(rows):
                    below[row] += above[row]
                continue
            part, shift = values[child[edge]], log_weight[edge]
            for row in range(rows):
                share[row] = above[row] * exp(part[row] + shift - whole[row])
                below[row] += share[row]
            # Adding halves is vectorised, which a running total is not.
            left = rows
            while left > 1:
                half = left // 2
                left -= half
                upper = share[left:]
                for row in range(half):
                    share[row] += upper[row]
            totals[edge] = share[0]
