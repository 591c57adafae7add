"""The search for the point at which each of some polynomials is greatest.

A multilinear polynomial is greatest at a vertex: of a box, or of its slice on which groups of parameters add up
to 1. One pass over all the leaves bounds them by intervals, and guesses one vertex. That settles the leaves that
reach their bound there, as monotone and linear ones do. The rest go to branch and bound, many boxes at a time,
which fixes every parameter whose derivative keeps one sign.

The same code runs compiled on floats, and uncompiled on fractions.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from padd.core import tuning
from padd.core.nodes import FRACTION, LINEAR
from padd.errors import LimitError
from padd.numerics.polynomials import Listing, Polynomials, list_rows, new_listing
from padd.numerics.precision import rough_values
from padd.plumbing.jit import kernel
from padd.plumbing.records import Longs, Records

Array = NDArray[Any]
Groups = list[Longs]  # The columns of each.

MOST_BOXES = 1_000_000
TIE = 1e-14  # Floats that differ by this share are taken to be equal.


class Intervals(NamedTuple):
    """Arrays of one shape. As boxes, they have a row for each box and a column for each parameter."""

    least: Array
    most: Array

    def take(self, index: Any) -> "Intervals":
        return Intervals(self.least[index], self.most[index])


class Enclosure(NamedTuple):
    """What intervals tell of a polynomial, or a sum of several, over each box."""

    slopes: Intervals
    rise: Array  # How much the nodes of a parameter that prefer its upper end gain by it.
    fall: Array  # Likewise for the lower end.


@register_jitable  # type: ignore[untyped-decorator]
def _product(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any]:
    """Multiply the interval from `a` to `b` by that from `c` to `d`."""
    if a >= 0:  # The usual case, in which fractions are spared half their products.
        return (a if c >= 0 else b) * c, (b if d >= 0 else a) * d
    ac, ad, bc, bd = a * c, a * d, b * c, b * d
    return min(min(ac, ad), min(bc, bd)), max(max(ac, ad), max(bc, bd))


def _enclose(
    rows: Records,
    numbers: Array,
    roots: Longs,
    boxes: Intervals,
    listing: Listing,
    spans: Intervals,
    weights: Intervals,
    bounds: Array,
    found: Enclosure,
) -> None:
    """Put an upper bound on each root in `bounds`. Each has its own box, or they all share one.

    If `found` has room for no box, the slopes are left out.
    """
    order, stamps, share = listing.order, listing.stamps, len(roots) // len(boxes.least)
    count = 0
    for box in range(len(boxes.least)):
        own = roots[box * share : (box + 1) * share]
        if not box or own[0] != roots[box - 1]:
            for index in order[:count]:
                stamps[index] = -1
            count = 0
            for root in own:
                count += list_rows(rows, root, 0, Listing(order[count:], listing.stack, stamps))
        for index in order[:count]:
            row = rows[index]
            weights.least[index] = weights.most[index] = 0
            if row.level >= FRACTION:
                spans.least[index] = spans.most[index] = numbers[index]
                continue
            x, y = boxes.least[box, row.node], boxes.most[box, row.node]
            rest_x, rest_y = (1 - x, 1 - y) if row.level < LINEAR else (x * 0 + 1, x * 0 + 1)
            a, b, c, d = spans.least[row.low], spans.most[row.low], spans.least[row.high], spans.most[row.high]
            if x == y and a == b and c == d:
                spans.least[index] = spans.most[index] = rest_x * a + x * c
                continue
            spans.least[index] = min(rest_x * a + x * (c if x >= 0 else d), rest_y * a + y * (c if y >= 0 else d))
            spans.most[index] = max(rest_x * b + x * (d if x >= 0 else c), rest_y * b + y * (d if y >= 0 else c))
        for place in range(share):
            bounds[box * share + place] = spans.most[own[place]]
            weights.least[own[place]] = weights.most[own[place]] = 1
        for index in order[: count if len(found.rise) else 0][::-1]:
            row = rows[index]
            if row.level >= FRACTION:
                continue
            x, y = boxes.least[box, row.node], boxes.most[box, row.node]
            light, heavy, c, d = weights.least[index], weights.most[index], spans.least[row.high], spans.most[row.high]
            least, most = _product(light, heavy, x, y)
            weights.least[row.high] += least
            weights.most[row.high] += most
            if row.level < LINEAR:  # Only probabilities lie above, so no weight is negative.
                rise = heavy * (d - spans.most[row.low])
                least, most = _product(light, heavy, c - spans.most[row.low], d - spans.least[row.low])
                light, heavy, fall = light * (1 - y), heavy * (1 - x), -rise
            else:
                least, most = _product(light, heavy, c, d)
                rise, fall = most, -least
            weights.least[row.low] += light
            weights.most[row.low] += heavy
            found.slopes.least[box, row.node] += least
            found.slopes.most[box, row.node] += most
            found.rise[box, row.node] += max(rise, 0)
            found.fall[box, row.node] += max(fall, 0)
    for index in order[:count]:
        stamps[index] = -1


_enclose_floats = kernel(_enclose)


class VertexSearch:
    """The best point so far of each of `roots`. With `as_one`, only the greatest of them all is sought."""

    def __init__(self, flat: Polynomials, roots: Longs, box: Intervals, groups: Groups, as_one: bool) -> None:
        self.flat, self.roots, self.groups, self.as_one = flat, roots, groups, as_one
        self.tie = 0 if flat.is_exact else TIE
        self.is_alone = np.ones(len(box.least), bool)
        for group in groups:
            self.is_alone[group] = False
        spans, weights = (Intervals(*np.zeros((2, len(flat.rows)), flat.numbers.dtype)) for _ in range(2))
        self.scratch = new_listing(flat.rows), spans, weights
        self.box = Intervals(box.least[np.newaxis], box.most[np.newaxis])
        bounds, found = self._enclosed(roots, self.box)
        self.guess = self._guessed(self.box, found)
        self.values = self._values(roots, self.guess)
        self.improved: dict[int, Array] = {}  # The points of the leaves that do better than at the shared guess.
        self.unsettled = np.flatnonzero(self._may_improve(np.arange(len(roots)), bounds))

    def points(self) -> tuple[Array, Longs]:
        """Return some points, and which of them each root takes."""
        point_of = np.zeros(len(self.roots), np.int64)
        point_of[list(self.improved)] = 1 + np.arange(len(self.improved))
        return np.vstack([self.guess, *self.improved.values()]), point_of

    def finished(self) -> "VertexSearch":
        """Branch and bound, depth first but a batch of boxes at a time."""
        width = len(self.is_alone) + sum(len(group) ** 2 for group in self.groups)
        batch = max(1, min(tuning.INPUTS_PER_BATCH // (width + 1), tuning.VISITS_PER_SLICE // len(self.flat.rows)))
        spent, count = np.zeros(len(self.roots), np.int64), len(self.unsettled)
        stack = [(self.unsettled, Intervals(*(np.broadcast_to(ends, (count, ends.size)) for ends in self.box)))]
        while stack:
            leaves, boxes = stack.pop()
            if len(leaves) > batch:
                stack.append((leaves[batch:], boxes.take(slice(batch, None))))
            if len(leaves := leaves[:batch]):
                np.add.at(spent, leaves, 1)
                if spent[leaves].max() > MOST_BOXES:
                    raise LimitError(
                        f"the range of a leaf is still open after {MOST_BOXES:,} boxes; narrow or fix parameters"
                    )
                stack.append(self._step(leaves, boxes.take(np.arange(len(leaves)))))
        return self

    def _step(self, leaves: Longs, boxes: Intervals) -> tuple[Longs, Intervals]:
        """Try a vertex of each box, and return the smaller boxes that might hold a better one."""
        bounds, found = self._enclosed(self.roots[leaves], boxes)
        guesses = self._guessed(boxes, found)
        values = self._values(self.roots[leaves], guesses)
        for job in np.flatnonzero(values > self.values[leaves]).tolist():
            if values[job] > self.values[leaf := int(leaves[job])]:
                self.values[leaf], self.improved[leaf] = values[job], guesses[job].copy()
        was_free = (boxes.least < boxes.most).sum(axis=1)
        self._narrow(boxes, found.slopes)
        is_free = boxes.least < boxes.most
        is_open = self._may_improve(leaves, bounds) & (was_free > 0)
        again, splits = (
            np.flatnonzero(is_open & (is_free.sum(axis=1) < was_free)),
            is_open & (is_free.sum(axis=1) == was_free),
        )
        parents, parts = self._branches(np.flatnonzero(splits), boxes, found)
        parents = np.concatenate([again, parents])
        order = np.argsort(parents, kind="stable")  # Neighbours of one leaf share its list of rows.
        joined = Intervals(*(np.vstack([ends[again], more]) for ends, more in zip(boxes, parts, strict=True)))
        return leaves[parents[order]], joined.take(order)

    def _may_improve(self, leaves: Longs, bounds: Array) -> NDArray[np.bool_]:
        return np.asarray(bounds - self.tie * abs(bounds) > (self.values.max() if self.as_one else self.values[leaves]))

    def _enclosed(self, roots: Longs, boxes: Intervals) -> tuple[Array, Enclosure]:
        bounds, found = self._by_intervals(roots, boxes)
        for group in self.groups:  # A group's slopes do not depend on its own values, so fixing those tightens them.
            if (boxes.least[:, group] < boxes.most[:, group]).any():
                most = boxes.most.copy()
                most[:, group] = boxes.least[:, group]
                tight = self._by_intervals(roots, Intervals(boxes.least, most))[1].slopes
                found.slopes.least[:, group], found.slopes.most[:, group] = tight.take((slice(None), group))
        return bounds, found

    def _by_intervals(self, roots: Longs, boxes: Intervals, with_slopes: bool = True) -> tuple[Array, Enclosure]:
        rows, numbers, _ = self.flat
        least, most, rise, fall = np.zeros((4, len(boxes.least) * with_slopes, len(self.is_alone)), numbers.dtype)
        bounds, found = np.empty(len(roots), numbers.dtype), Enclosure(Intervals(least, most), rise, fall)
        (_enclose if self.flat.is_exact else _enclose_floats)(rows, numbers, roots, boxes, *self.scratch, bounds, found)
        return bounds, found

    def _values(self, roots: Longs, points: Array) -> Array:
        if self.flat.is_exact:
            return self._by_intervals(roots, Intervals(points, points), with_slopes=False)[0]
        return rough_values(self.flat, roots.copy(), points, np.arange(len(roots)) % len(points))[0]

    def _guessed(self, boxes: Intervals, found: Enclosure) -> Array:
        """Return a promising vertex of each box. In a group, the steepest members take what they can."""
        points = np.where(found.rise > found.fall, boxes.most, boxes.least)
        each = np.arange(len(points))[:, np.newaxis]
        for group in self.groups:
            ranked = each, group[np.argsort(-sum(found.slopes.take((slice(None), group))), axis=1, kind="stable")]
            least, most = boxes.take(ranked)
            left = 1 - least.sum(axis=1, keepdims=True) - (np.cumsum(most - least, axis=1) - (most - least))
            points[ranked] = np.minimum(least + np.maximum(left, 0), most)
        return points

    def _narrow(self, boxes: Intervals, slopes: Intervals) -> None:
        """Shrink each box in place, keeping a best point."""
        np.copyto(boxes.least, boxes.most, where=self.is_alone & (slopes.least >= 0))
        np.copyto(boxes.most, boxes.least, where=self.is_alone & (slopes.most <= 0))
        for group in self.groups:
            # A member has all that it can take, or else every flatter one has as little as it can.
            least, most = boxes.take((slice(None), group))
            steeper, widths = _steeper(slopes.take((slice(None), group))), (most - least)[:, np.newaxis]
            spare = 1 - least.sum(axis=1, keepdims=True)
            at_least = most + spare - (~steeper * widths).sum(axis=2)
            at_most = least + spare - (steeper.transpose(0, 2, 1) * widths).sum(axis=2)
            lower, upper = (np.minimum(np.maximum(ends, least), most) for ends in (at_least, at_most))
            boxes.least[:, group], boxes.most[:, group] = np.where(upper - lower > self.tie, lower, upper), upper

    def _branches(self, splits: Longs, boxes: Intervals, found: Enclosure) -> tuple[Longs, Intervals]:
        """Split boxes at the parameter whose nodes disagree most. Returns each part's box, and the parts."""
        whole, slopes = boxes.take(splits), found.slopes.take(splits)
        is_free, conflict = whole.least < whole.most, np.minimum(found.rise, found.fall)[splits]
        conflict = np.where(self.is_alone, conflict, (slopes.most - slopes.least) / 4)
        chosen = np.where(is_free, conflict * (whole.most - whole.least), -1).argmax(axis=1)
        alone = np.flatnonzero(self.is_alone[chosen])
        choices = [(alone, chosen[alone], ends[alone, chosen[alone]]) for ends in whole]
        for group in self.groups:  # Any free member that no other is surely steeper than may be the steepest.
            own = np.flatnonzero(np.isin(chosen, group))
            members = np.ix_(own, group)
            is_beaten = (_steeper(slopes.take(members)) & is_free[members][:, :, np.newaxis]).any(axis=1)
            least, most = whole.take(members)
            full = np.minimum(least + np.maximum(1 - least.sum(axis=1, keepdims=True), 0), most)
            box, member = np.nonzero(is_free[members] & ~is_beaten)
            choices.append((own[box], group[member], full[box, member]))
        parents, columns, values = map(np.concatenate, zip(*choices, strict=True))
        parts = whole.take(parents)
        parts.least[np.arange(len(parents)), columns] = parts.most[np.arange(len(parents)), columns] = values
        return splits[parents], parts


def _steeper(slopes: Intervals) -> NDArray[np.bool_]:
    """Tell, for each box and members i and j, whether i's slope is never below j's. Of equals, the first is."""
    never_below = slopes.least[:, :, np.newaxis] >= slopes.most[:, np.newaxis, :]
    return np.asarray(never_below & ~(never_below.transpose(0, 2, 1) & np.tri(never_below.shape[1], dtype=bool)))
