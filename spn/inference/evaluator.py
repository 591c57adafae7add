"""The two passes behind every query: log values go up the network, and posterior probabilities come down.

Here a table is `cells[row, variable]`: a state's position, a continuous value, or NaN if it is unknown.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Floats, Longs
from spn.base.elementary import exp
from spn.base.progress import Report
from spn.inference.plan import Leaves, Plan, make_plan, take_logs
from spn.model.circuit import LEAF, PRODUCT, Circuit
from spn.model.leaves import GAUSSIAN, TABLE, log_density
from spn.model.network import Network
from spn.model.sweep import LOG_SUM, sweep

_BLOCK_ROWS = 256
_BLOCK_VALUES = 2**23


class Block(NamedTuple):
    """Some rows after the upward pass. The next block overwrites `values`."""

    rows: slice
    cells: Floats  # By variable and row.
    values: Floats  # Logs, by node of the plan and row.


class Evaluator:
    """Runs the passes on one network. Networks of one structure may share a plan."""

    def __init__(self, network: Network, plan: Plan | None = None) -> None:
        self.network = network
        self.plan = plan or make_plan(network.circuit)
        self.leaves, self.log_weight = take_logs(network, self.plan)

    def upward(self, cells: Floats) -> Iterator[Block]:
        if cells.shape[1:] != self.network.sizes.shape:  # Kernels do not check bounds.
            raise ValueError("cells needs one column for each variable")
        nodes = len(self.plan.circuit.kind)
        step = max(1, min(_BLOCK_ROWS, _BLOCK_VALUES // nodes, len(cells)))
        space = np.empty(nodes * step)
        for first in range(0, len(cells), step):
            rows = slice(first, min(first + step, len(cells)))
            block = np.array(cells[rows].T, dtype=np.float64, order="C")
            values = space[: nodes * block.shape[1]].reshape(nodes, -1)
            _fill_bundles(self.plan.member_start, self.plan.members, self.leaves, block, values)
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
def _fill_bundles(member_start: Longs, members: Longs, leaves: Leaves, cells: Floats, values: Floats) -> None:
    kind, variable, table_start, table, log_table, log_mass = leaves
    rows = cells.shape[1]
    for bundle in range(len(member_start) - 1):
        out = values[bundle]
        for row in range(rows):
            out[row] = 0.0
        for member in range(member_start[bundle], member_start[bundle + 1]):
            leaf = members[member]
            x, first, end = cells[variable[leaf]], table_start[leaf], table_start[leaf + 1]
            unknown = log_mass[leaf]
            if kind[leaf] == TABLE and end - first == 2:  # Choosing is faster than looking up.
                low, high = log_table[first], log_table[first + 1]
                for row in range(rows):
                    out[row] += low if x[row] == 0.0 else high if x[row] == 1.0 else unknown
            elif kind[leaf] == TABLE:
                for row in range(rows):
                    known = log_table[np.uint64(first + np.int32(x[row] if x[row] > 0.0 else 0.0))]
                    out[row] += known if x[row] >= 0.0 else unknown
            elif kind[leaf] == GAUSSIAN:
                mean, scale = table[first], min(1.0 / table[first + 1], 1e308)
                peak = log_density(kind[leaf], table, first, end, mean)
                for row in range(rows):
                    distance = (x[row] - mean) * scale
                    out[row] += 0.0 if math.isnan(distance) else peak - 0.5 * distance * distance
            else:
                unknown = log_density(kind[leaf], table, first, end, math.nan)
                for row in range(rows):
                    out[row] += unknown if math.isnan(x[row]) else log_density(kind[leaf], table, first, end, x[row])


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
