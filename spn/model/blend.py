"""The further networks that a learned one carries for filling gaps, and how much each is trusted with each column.

In a plain mixture, one member would take nearly all the weight for any given row. Averaging what the members say of a
gap, given the row's known cells, is far more accurate. Forests then look at the row as the members have completed it,
and add the sharp borders and the look-alike rows that smooth networks miss.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Floats, Longs
from spn.model.forest import Forest
from spn.model.network import Network

AS_IT_IS, IS_GAP = -1, -2


class View(NamedTuple):
    """Some columns of a table, as the variables of a network."""

    columns: Longs
    # AS_IT_IS; or a state, for a number that is 1 in that state and 0 in the others; or IS_GAP, for a binary
    # variable that says whether the cell is missing.
    states: Longs

    def of(self, cells: Floats) -> Floats:
        chosen = cells[:, self.columns]
        is_flag, is_gap = self.states >= 0, self.states == IS_GAP
        flagged = chosen[:, is_flag]
        chosen[:, is_flag] = np.where(np.isnan(flagged), np.nan, flagged == self.states[is_flag])
        chosen[:, is_gap] = np.isnan(chosen[:, is_gap])
        return chosen

    def sizes(self, table_sizes: Longs) -> Longs:
        """Return the number of states of each variable."""
        return np.where(self.states == AS_IT_IS, table_sizes[self.columns], 2 * (self.states == IS_GAP))


def plain_view(columns: Longs) -> View:
    return View(columns, np.full(len(columns), AS_IT_IS))


class Member(NamedTuple):
    network: Network
    view: View
    weights: dict[int, float]  # By column. Those of one column add up to 1 over the members.
    extrapolates: bool  # Otherwise its means are kept within the range of their columns.


class Score(NamedTuple):
    """How well a column's held-out cells were filled: a root mean square error, or the share of wrong states."""

    cells: int
    error: float
    baseline: float  # The same for the column's mean or mode.


class Blend(NamedTuple):
    members: Sequence[Member]
    ranges: Floats  # By column, round numbers just beyond the least and the greatest cell.
    scores: dict[int, Score]  # By column.
    forests: Sequence[Forest] = ()
