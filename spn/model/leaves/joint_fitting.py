"""A step of EM for a group of joint Gaussian leaves, whose covariances are drawn to the group's."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Floats
from spn.model.leaves.conditioning import add_moments, room_to_complete
from spn.model.leaves.joint_group import Group
from spn.model.leaves.prior import LEAST_ROWS, Prior

NEGLIGIBLE_COUNT = 0.01  # Of a row. It is dear to count, and next to nothing to learn from.

_EXTRA_ROWS = 5  # A covariance sees its group's in this many imaginary rows, and one more for each variable.
_SCORE_SPREAD = 0.5  # About the standard deviation of the scores of a skewed number.


class Counts(NamedTuple):
    """By leaf of a group."""

    rows: Floats
    known: Floats  # Cells, by variable.
    spikes: Floats  # Those of them that are at the spike.
    sums: Floats  # These two are as `add_moments` leaves them.
    products: Floats


def room_for_counts(group: Group) -> int:
    return len(group.mean) * (1 + (3 + group.width) * group.width)


def split_counts(groups: Sequence[Group], counts: Floats) -> Iterator[Counts]:
    """Yield each group's part of one flat array."""
    for group in groups:
        size, width = group.mean.shape
        rows, cells, products, counts = np.split(counts, size * np.cumsum([1, 3 * width, width * width]))
        known, spikes, sums = cells.reshape(3, size, width)
        yield Counts(rows, known, spikes, sums, products.reshape(size, width, width))


def count_rows(group: Group, x: Floats, shares: Floats, counts: Counts) -> None:
    """Add the rows `x[row, variable]` to `counts`, by `shares[leaf, row]`."""
    z, (rows, known, spikes, sums, products) = group.scores(x), counts
    known += shares @ ~np.isnan(x)
    spikes += shares @ (group.has_spike & (x == group.spike))
    shares[:, np.isnan(z).all(axis=1)] = 0.0  # Such rows would only slow EM down.
    rows += shares.sum(axis=1)
    add_moments(z, shares, group.mean, group.precision, room_to_complete(group.width), sums, products)


def fit_group(group: Group, counts: Counts, prior: Prior, table: Floats) -> None:
    """Write the group's chances, means and covariances into the network's `table`."""
    rows, known, spikes, sums, products = counts
    usual, imagined = (spikes.sum(axis=0) + 0.5) / (known.sum(axis=0) + 1), max(prior.smoothing, 1e-6)
    chance = group.has_spike * (spikes + imagined * usual) / (known + imagined)
    table[group.places[:, 4 * group.width : 5 * group.width]] = chance
    if group.width > 1 and len(rows) > 1:  # A component that has drifted to one stray row stays as it was.
        is_backed = rows > LEAST_ROWS - 1
        rows, sums, products = rows * is_backed, sums * is_backed[:, None], products * is_backed[:, None, None]
    if not rows.any():
        return
    step = sums / np.maximum(rows, NEGLIGIBLE_COUNT)[:, np.newaxis]
    scatter = products - step[:, :, np.newaxis] * sums[:, np.newaxis]
    extra = group.width + _EXTRA_ROWS
    covariance = (scatter + extra * _pooled(group, scatter, rows, prior)) / (rows + extra)[:, None, None]
    covariance *= group.unit * group.unit[:, np.newaxis]
    fitted = (group.mean + step) * group.unit, covariance[:, *group.lower]
    table[group.places[:, 5 * group.width :]] = np.hstack(fitted)


def _pooled(group: Group, scatter: Floats, rows: Floats, prior: Prior) -> Floats:
    """Return the covariance within a group's leaves, kept clear of being singular."""
    spread = np.where(group.scale > 0, _SCORE_SPREAD, prior.spread[group.variables]) / group.unit
    floor = spread * prior.floor[group.variables] / prior.spread[group.variables]
    pooled: Floats = scatter.sum(axis=0) / rows.sum()
    noise = np.maximum(prior.noise[group.variables] * spread**2 / rows.sum(), floor**2 - pooled.diagonal())
    pooled += np.diag(np.maximum(noise, 1e-9 * pooled.diagonal()))  # The last is for columns with wild values.
    return pooled
