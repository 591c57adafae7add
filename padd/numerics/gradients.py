"""How a diagram's value depends on each parameter and each chance."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from padd.core.nodes import LEAF, LINEAR, NUMBER, as_int64, unsigned
from padd.diagram import Diagram, in_fixed_order, manager_of
from padd.expression import Number
from padd.numerics import precision
from padd.numerics.chances import at_point, distribution
from padd.numerics.polynomials import Polynomials, add_plain_slopes, add_slopes, plain_values
from padd.numerics.precision import EPSILON, SLOPE_ERROR, weighted_sum
from padd.plumbing.jit import inlined, kernel
from padd.plumbing.records import Floats, Ints, Longs, Records

_PLAIN = {float, int, np.float64}


def gradient(f: Diagram, point: Mapping[str, Any]) -> tuple[Number, dict[str, Any]]:
    """Return the value of `f` at `point`, and its derivative by each name there, in two passes over the nodes.

    A variable's value is its probability of being 1, so the value is an expectation. If `f` is a system's failure,
    the derivatives are the Birnbaum importances. A categorical variable has a state, or a chance for each one.
    Its derivative is a dict: the expected value given each state.
    """
    return importances(f, point := dict(point)) or _any_gradient(f, point)


@in_fixed_order
def _any_gradient(f: Diagram, point: Mapping[str, Any]) -> tuple[Number, dict[str, Any]]:
    manager = f._manager
    names, codec = manager._store.names, manager._store.codec
    spreads = {name: distribution(manager, name, point[name]) for name in point if name in names.categoricals}
    flat, axes, inputs = at_point(f, point, spreads)
    first = len(inputs) - sum(axis.states.count for axis in axes)
    owners = map(names.by_level.__getitem__, flat.levels[:first])
    value, slopes = (
        _exact_gradient(flat, flat.numbers.tolist(), inputs) if codec.exact else _float_gradient(flat, inputs)
    )
    value, slopes = codec.coerce(value), list(map(codec.coerce, slopes))

    found: dict[str, Any] = dict.fromkeys(point, codec.coerce(0)) | dict(zip(owners, slopes, strict=False))
    found |= {name: dict.fromkeys(manager.states(name), value) for name in spreads}
    for name, _, states in axes:
        own = slice(first, first := first + states.count)
        skipping = value - sum(x * slope for x, slope in zip(inputs[own], slopes[own], strict=True))
        found[name] = {state: slope + skipping for state, slope in zip(states.values, slopes[own], strict=True)}
    return value, found


def _exact_gradient(flat: Polynomials, numbers: list[Any], point: list[Any]) -> tuple[Any, list[Any]]:
    values, slopes, zeros = plain_values(flat.rows, numbers, point), [0] * len(point), [0] * len(numbers)
    add_plain_slopes(flat.rows, range(len(numbers)), point, values, zeros, zeros.copy(), slopes)
    return values[-1], slopes


def _float_gradient(flat: Polynomials, inputs: list[float]) -> tuple[Any, list[Any]]:
    """The values going up carry their rounding errors, as a slope is often the small difference of two."""
    rows, point, zero = flat.rows, np.array(inputs, float), np.zeros(1, np.int64)
    job = flat, zero + len(rows) - 1, point[np.newaxis], zero
    if not (np.isfinite(flat.numbers).all() and np.isfinite(point).all()):
        return _exact_gradient(flat, flat.numbers.tolist(), inputs)
    (value,), (verdict,), known = precision.compensated_values(*job)
    order, weights = np.arange(len(rows), dtype=np.int32), np.empty(len(rows))

    def slopes_of(point: Records, values: Records, remainders: Records) -> Records:
        add_slopes(rows, order, point, values, remainders, weights, slopes := np.zeros(len(point)))
        return slopes

    slopes, doubt = slopes_of(point, known.values, known.remainders), known.slack[-1]
    if flat.levels and flat.levels[-1] >= LINEAR:  # Only these parameters have terms that cancel.
        doubt += slopes_of(np.abs(point), np.abs(known.values), known.slack)[np.array(flat.levels) >= LINEAR].max()
    allowed = SLOPE_ERROR * np.abs(slopes).max(initial=0)
    if verdict == precision.RIGHT and len(point) * EPSILON * doubt <= allowed:
        return value, slopes.tolist()
    magnitude = plain_values(rows, np.abs(flat.numbers).tolist(), np.abs(point).tolist())[-1]
    with precision.decimal_digits(magnitude + doubt, len(rows)):
        return _exact_gradient(flat, precision.as_decimals(flat.numbers), precision.as_decimals(point))


def importances(f: Diagram, point: Mapping[str, Any]) -> tuple[float, dict[str, Any]] | None:
    """Return the commonest gradient by one kernel on the manager's own table, or `None`, as for any faulty point.

    It takes floats, no parameters but probabilities, and leaves that are not negative. Then no terms cancel, and
    nothing needs listing first: the chance of reaching each node goes down, and values and slopes come up together.
    """
    store, values = manager_of(f)._store, list(point.values())
    names = store.names
    if store.codec.exact or not _PLAIN.issuperset(map(type, values)) or not names.categoricals.keys().isdisjoint(point):
        return None
    with store.lock:
        levels, rows = (
            np.array([names.levels.get(name, LINEAR) for name in point], np.int64),
            store.table.spanning(f._node),
        )
        chances, slopes = np.array(values, float), np.zeros(len(values))
        columns, order = np.zeros(len(names.variables) + len(names.levels), np.int32), np.empty(len(rows), np.int32)
        scratch = columns, np.zeros(len(rows), np.uint8), order, np.empty((len(rows), 2))
        value = _sweep(rows, len(names.variables), levels, chances, *scratch, slopes)
    return None if math.isnan(value) else (value, dict(zip(point, slopes.tolist(), strict=True)))


@inlined
def _place(level: int, bits: int) -> int:
    """Number the variables' levels, and after them those of the probabilities."""
    return unsigned(level if level < LEAF else bits + (level - LEAF) // 2)


@kernel
def _sweep(
    rows: Records,
    bits: int,
    levels: Longs,
    chances: Floats,
    columns: Ints,
    reached: Records,
    order: Ints,
    cells: Floats,
    slopes: Floats,
) -> float:
    """Return the value of the last row, or NaN. A row's `cells` hold its chance, and later its value and remainder."""
    for column in range(len(levels)):
        if levels[column] >= LINEAR or not 0 <= chances[column] <= 1:
            return math.nan
        columns[_place(as_int64(levels[column]), bits)] = column + 1
    root, count = len(rows) - 1, 0
    reached[root], cells[root, 0] = 1, 1.0
    for step in range(len(rows)):
        index = unsigned(root - step)
        if not reached[index]:
            continue
        row = rows[index]
        if row.level == NUMBER and 0 <= row.value < math.inf:
            cells[index, 0], cells[index, 1] = row.value, 0.0
            continue
        if row.level >= LINEAR or not columns[_place(as_int64(row.level), bits)]:
            return math.nan
        x, weight = chances[unsigned(columns[_place(as_int64(row.level), bits)] - 1)], cells[index, 0]
        for child, share in (unsigned(row.low), 1 - x), (unsigned(row.high), x):
            so_far = cells[child, 0]
            cells[child, 0], reached[child] = (so_far if reached[child] else 0.0) + share * weight, 1
        order[count], count = index, count + 1
    for step in range(count):
        index = unsigned(order[unsigned(count - 1 - step)])
        row = rows[index]
        column, low, high = unsigned(columns[_place(as_int64(row.level), bits)] - 1), cells[row.low], cells[row.high]
        slopes[column] += cells[index, 0] * ((high[0] - low[0]) + (high[1] - low[1]))
        cells[index, 0], cells[index, 1], _ = weighted_sum(True, chances[column], low[0], low[1], high[0], high[1])
    value, steepest = float(cells[root, 0] + cells[root, 1]), 0.0
    for slope in slopes:
        steepest = max(steepest, abs(slope))
    return value if not count or (2 * len(levels) * EPSILON) ** 2 * value <= SLOPE_ERROR * steepest else math.nan
