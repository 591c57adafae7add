"""Thinning a set of points to those that no other, or too few others, beat on every axis."""

from typing import NamedTuple

from padd.plumbing.jit import inlined, inner
from padd.plumbing.records import Record
from spn.base.arrays import Floats, Longs
from spn.map.graph.wide import Wide, Wides, less, times
from spn.map.search.budget import must_stop


class Thinning(NamedTuple):
    """A point goes if `rivals` others match or beat it, or if one beats it by more than the factor `margin`."""

    rivals: int
    margin: Wide
    work_limit: float


@inner
def thin(points: Wides, keys: Floats, thinning: Thinning, kept: Longs, beaten: Longs, budget: Record) -> int:
    """List the rows that stay in `kept`. Return how many, or 0 if out of time.

    `keys` are plain numbers in the order of the points' entries, axis by axis. `beaten` is scratch, by row.
    """
    count = 0
    for point in range(len(points)):
        beaten[point] = at = steps = 0
        while at < count and beaten[point] < thinning.rivals:
            other, above, below = kept[at], 0, 0
            for axis in range(keys.shape[1]):  # Vector instructions do them all sooner than a branch stops early.
                above += keys[point, axis] > keys[other, axis]
                below += keys[point, axis] < keys[other, axis]
            steps += keys.shape[1] // 2 + 10
            if not (above and below):
                loser, winner = (other, point) if above else (point, other)
                beaten[loser] += thinning.rivals if _is_far_below(points, loser, winner, thinning) else 1
            if beaten[other] < thinning.rivals:
                at += 1
            else:
                count -= 1
                kept[at] = kept[count]
        if beaten[point] < thinning.rivals:
            kept[count] = point
            count += 1
        budget.spent += steps
        if budget.spent > thinning.work_limit or must_stop(budget):
            return 0
    return count


@inlined
def _is_far_below(points: Wides, loser: int, winner: int, thinning: Thinning) -> bool:
    axis = 0 if thinning.rivals > 1 else points.shape[1]
    while axis < points.shape[1]:
        if points[loser, axis].real > 0 and not less(times(points[loser, axis], thinning.margin), points[winner, axis]):
            return False
        axis += 1
    return True
