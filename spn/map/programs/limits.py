"""The size of a program, found before it is built, and the limits that it must keep."""

from typing import NamedTuple

import numpy as np

from spn.map.programs.node_values import LOG_MAX, values_by_node
from spn.map.programs.problem import Problem
from spn.model.circuit import LEAF, SUM, Circuit

MAX_DEPTH = 800  # Nested binary choices. The pure-Python BDDs of `dd` recurse once for each.
MAX_WIDTH = 4_000  # Summing out the selectors of `by-variable` takes time in the square of this.

_LARGEST_COUNT = 10**18


class Size(NamedTuple):
    columns: int  # An estimate.
    excess: str = ""  # How it would pass a limit.
    exact: bool = True

    @property
    def fits(self) -> bool:
        return not self.excess


def limited(columns: float, limit: int, depth: int = 0, width: int = 0) -> Size:
    columns = int(min(columns, _LARGEST_COUNT))
    for count, most, what in (
        (columns, limit, "columns"),
        (depth, MAX_DEPTH, "nested choices"),
        (width, MAX_WIDTH, "choices open at once"),
    ):
        if count > most:
            about = f"about {count:,}" if count < _LARGEST_COUNT else "over 10^18"
            return Size(columns, f"{about} {what}, past the limit of {most:,}")
    return Size(columns)


def count_binaries(problem: Problem) -> int:
    """Count the states of the maximised variables, and of the joint ones after them."""
    sizes, own = np.diff(problem.slot_start), len(problem.maximized)
    return int(sizes[:own][problem.maximized].sum() + sizes[own:].sum())


def nesting_depth(circuit: Circuit) -> int:
    degree = np.diff(circuit.start)
    choices = np.ceil(np.log2(np.where(circuit.kind == SUM, degree, 1)))
    all_sums = circuit._replace(kind=np.where(circuit.kind >= LEAF, LEAF, SUM).astype(np.uint8))
    return int(values_by_node(all_sums, np.zeros(len(degree)), LOG_MAX, np.repeat(choices, degree)).max(initial=0))
