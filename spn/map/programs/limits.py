"""The size of a program, found before it is built, and the limits that it must keep."""

from typing import NamedTuple

import numpy as np

from spn.map.programs.problem import Problem

_LARGEST_COUNT = 10**18


class Size(NamedTuple):
    columns: int  # An estimate.
    excess: str = ""  # How it would pass a limit.
    exact: bool = True

    @property
    def fits(self) -> bool:
        return not self.excess


def limited(columns: float, limit: int, *others: tuple[int, int, str]) -> Size:
    """Compare the columns with their limit, and then each other count, given with its limit and its name."""
    columns = int(min(columns, _LARGEST_COUNT))
    for count, most, what in (columns, limit, "columns"), *others:
        if count > most:
            about = f"about {count:,}" if count < _LARGEST_COUNT else "over 10^18"
            return Size(columns, f"{about} {what}, past the limit of {most:,}")
    return Size(columns)


def count_binaries(problem: Problem) -> int:
    """Count the states of the maximised variables, and of the joint ones after them."""
    sizes, own = np.diff(problem.slot_start), len(problem.maximized)
    return int(sizes[:own][problem.maximized].sum() + sizes[own:].sum())
