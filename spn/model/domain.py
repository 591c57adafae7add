"""The values that a column of numbers can hold. Fills and draws are moved to the nearest of them."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Floats


class Domain(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    is_whole: bool = False
    values: tuple[float, ...] = ()  # If there are any, then only these, in rising order.

    def nearest(self, x: Floats) -> Floats:
        if self.values:
            values = np.array(self.values)
            return np.where(np.isnan(x), np.nan, values[np.searchsorted(values[:-1] / 2 + values[1:] / 2, x)])
        nearest: Floats = (np.rint(x) if self.is_whole else x).clip(self.low, self.high)
        return nearest + 0.0  # This turns -0 into 0.


def within_domains(domains: Mapping[int, Domain], cells: Floats, is_new: Bools) -> Floats:
    """Move the new ones among `cells[row, variable]` into their variables' domains, in place, and return them all."""
    for variable, domain in domains.items():
        cells[is_new[:, variable], variable] = domain.nearest(cells[is_new[:, variable], variable])
    return cells
