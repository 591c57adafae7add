"""The range of a diagram over a box of parameters.

A multilinear expression is extreme at corners of the box. Branch and bound finds them, with interval
arithmetic for the bound, and fixes at once every parameter whose derivative keeps one sign.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numba.extending import register_jitable

from padd.core.nodes import FRACTION, LEAF, Records
from padd.core.store import Store
from padd.diagram import Diagram, manager_of
from padd.errors import LimitError
from padd.expression import NUMBERS, Number, as_bit, as_number
from padd.node_arrays import walk
from padd.plumbing.jit import kernel

MOST_BOXES = 1_000_000


def bounds(f: Diagram, box: Mapping[str, Any] | None = None) -> tuple[Number, Number]:
    """Return the least and the greatest value of `f`, over all assignments and all parameters in `box`.

    `box` gives each parameter `(lowest, highest)` or one number. Binary ones may be left out.
    Both values are attained. The problem is NP-hard, so time can be exponential in a leaf's parameters.
    """
    store = manager_of(f)._store
    intervals = {store.names.parameter(name): _interval(store, name, ends) for name, ends in (box or {}).items()}
    with store.lock:
        rows = walk(f)
        leaves = rows["node"][rows["level"] >= LEAF]
        numeric = rows["level"][rows["level"] >= LEAF] >= FRACTION
        numbers: list[Any] = store.codec.decode_all(leaves[numeric])
        least, greatest = min(numbers, default=math.inf), max(numbers, default=-math.inf)
        for leaf in leaves[~numeric].tolist():
            part, values, whole = _polynomial(store, leaf, intervals)
            greatest = _greatest(part, values, whole, greatest)
            least = 0 - _greatest(part, -values, whole, -least)
    return store.codec.coerce(least), store.codec.coerce(greatest)


def _interval(store: Store, name: str, ends: Any) -> list[Number]:
    ends = [ends] * 2 if isinstance(ends, NUMBERS) else list(ends)
    ends = [store.codec.coerce(as_bit(name, end) if store.names.parameter(name) & 1 else end) for end in ends]
    if len(ends) != 2 or not -math.inf < ends[0] <= ends[1] < math.inf:
        raise ValueError(f"{name!r} needs a finite interval (lowest, highest), not {tuple(ends)}")
    return ends  # type: ignore[no-any-return]


def _polynomial(store: Store, leaf: int, intervals: dict[int, list[Number]]) -> tuple[Records, Records, Records]:
    """Return a leaf's rows, whose `node` is a place in the box; the rows' numbers; and the box."""
    rows, kind = store.table.walk(leaf, FRACTION), object if store.codec.exact else float
    numeric = rows["level"] >= FRACTION
    values = np.zeros(len(rows), kind)
    values[numeric] = store.codec.decode_all(rows["node"][numeric])
    levels = np.unique(rows["level"][~numeric])
    rows["node"] = np.searchsorted(levels, rows["level"])
    for level in levels.tolist():
        if level not in intervals and not level & 1:
            raise ValueError(f"the box has no interval for the parameter {store.names.by_level[level]!r}")
    return rows, values, np.array([intervals.get(level, (0, 1)) for level in levels.tolist()], kind)


def _greatest(rows: Records, values: Records, whole: Records, best: Any) -> Any:
    """Return the greatest value over the box `whole`, or `best` if that is greater."""
    enclose: Callable[..., None] = _compiled_enclose if values.dtype == float else _enclose
    spans, boxes = np.empty((len(rows), 2), values.dtype), [whole.copy()]
    for _ in range(MOST_BOXES):
        if not boxes:
            return best
        box = boxes.pop()
        slopes = np.zeros_like(box)
        enclose(rows, values, box, spans, np.zeros_like(spans), slopes)
        if spans[-1, 1] <= best:
            continue
        free = box[:, 0] < box[:, 1]
        rising, falling = free & (slopes[:, 0] >= 0), free & (slopes[:, 1] <= 0)
        if not free.any():
            best = as_number(spans[-1, 1])
        elif rising.any() or falling.any():
            box[rising, 0] = box[rising, 1]
            box[falling, 1] = box[falling, 0]
            boxes.append(box)
        else:
            places = np.flatnonzero(free)
            place = places[(np.diff(slopes[places]) * np.diff(box[places])).argmax()]
            for end in box[place, :: 1 if slopes[place].sum() > 0 else -1]:  # The likelier end comes out first.
                boxes.append(box.copy())
                boxes[-1][place] = end
    raise LimitError(f"the range of a leaf is still open after {MOST_BOXES:,} boxes; narrow or fix parameters")


@register_jitable  # type: ignore[untyped-decorator]
def _add_product(total: Records, at: int, x: Records, i: int, y: Records, j: int) -> None:
    a, b, c, d = x[i, 0] * y[j, 0], x[i, 0] * y[j, 1], x[i, 1] * y[j, 0], x[i, 1] * y[j, 1]
    total[at, 0] += min(min(a, b), min(c, d))
    total[at, 1] += max(max(a, b), max(c, d))


def _enclose(rows: Records, values: Records, box: Records, spans: Records, weights: Records, slopes: Records) -> None:
    """Enclose each row's value in `spans`, and each derivative of the last row in `slopes`."""
    for index in range(len(rows)):
        row = rows[index]
        if row["level"] >= FRACTION:
            spans[index, 0] = spans[index, 1] = values[index]
        else:
            spans[index, 0], spans[index, 1] = spans[row["low"], 0], spans[row["low"], 1]
            _add_product(spans, index, box, row["node"], spans, row["high"])
    weights[-1, 0] = weights[-1, 1] = 1
    for index in range(len(rows) - 1, -1, -1):
        row = rows[index]
        if row["level"] < FRACTION:
            weights[row["low"], 0] += weights[index, 0]
            weights[row["low"], 1] += weights[index, 1]
            _add_product(weights, row["high"], weights, index, box, row["node"])
            _add_product(slopes, row["node"], weights, index, spans, row["high"])


_compiled_enclose = kernel(_enclose)  # Fractions go through the same function uncompiled.
