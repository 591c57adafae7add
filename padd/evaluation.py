"""The value of a diagram at one point, or at a whole array of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from padd.core.names import Names
from padd.core.nodes import FRACTION, LEAF, NUMBER, Ints, Records, unpacked
from padd.core.states import BIT
from padd.core.tuning import VISITS_PER_SLICE
from padd.diagram import Diagram, manager_of
from padd.expression import Number, as_bit, as_number
from padd.node_arrays import walk
from padd.plumbing.jit import kernel


def _given(values: Mapping[str, Any], name: str) -> Any:
    if name not in values:
        raise ValueError(f"no value is given for {name!r}; restrict and substitute take some of the names")
    return values[name]


def evaluate(f: Diagram, values: Mapping[str, Any]) -> Number:
    """Return the number at an assignment of variables and parameters. Those that it skips may be left out."""
    store = manager_of(f)._store
    names, codec = store.names, store.codec
    if not values.keys() <= names.levels.keys():
        names.level(next(name for name in values if name not in names.levels))  # Raises.
    with store.lock:
        block, node = store.table.block, f._node
        while (level := block.level[node]) < LEAF:
            name = names.variables[level]
            states = names.categoricals.get(name, BIT)
            shift = names.levels[name] + states.width - 1 - level
            node = block.high[node] if states.position(name, _given(values, name)) >> shift & 1 else block.low[node]
        if level >= FRACTION:
            return codec.number(node)
        given: dict[int, Number] = {}
        results: list[Number] = []
        for level, part, low, high in unpacked(store.table.walk(node, FRACTION)):
            if level >= FRACTION:
                results.append(codec.number(part))
                continue
            if level not in given:
                name = names.by_level[level]
                value = _given(values, name)
                given[level] = codec.coerce(as_bit(name, value) if level & 1 else value)
            factor, slope = given[level], results[high]
            results.append(results[low] + factor * slope if factor and slope else results[low])
    return as_number(results[-1])


def evaluate_many(f: Diagram, values: Mapping[str, ArrayLike]) -> NDArray[np.float64]:
    """Return `f` at many points, as floats. Each name has a number or an array, and these broadcast.

    `values` may be a DataFrame. Every variable and parameter that occurs in `f` needs a value.
    """
    store = manager_of(f)._store
    with store.lock:
        rows = walk(f, FRACTION)
        for row in np.flatnonzero(rows["level"] == FRACTION).tolist():
            rows["level"][row], rows["value"][row] = NUMBER, store.codec.number(int(rows["node"][row]))
    levels = np.unique(rows["level"][rows["level"] < FRACTION])
    rows["node"] = np.searchsorted(levels, rows["level"])  # From here on, the row's column of inputs.
    given = {name: _as_array(store.names, name, values[name]) for name in values}
    shape = np.broadcast_shapes(*{array.shape for array in given.values()})
    columns = [np.broadcast_to(_column(store.names, level, given), shape).reshape(-1) for level in levels.tolist()]
    out = np.empty(int(np.prod(shape)))
    steps = len(levels) + np.count_nonzero((rows["level"] >= LEAF) & (rows["level"] < FRACTION)) + 1
    batch = max(1, min(VISITS_PER_SLICE // int(steps), max(1 << 12, (1 << 17) // (len(levels) + 1))))
    results, stamps, stack = np.empty(len(rows)), np.full(len(rows), -1), np.empty(len(rows), np.int32)
    for start in range(0, len(out), batch):
        part = out[start : start + batch]
        inputs = np.array([column[start : start + batch] for column in columns], float).reshape(-1, len(part))
        _evaluate_points(rows, inputs, start, part, results, stamps, stack)
    as_number(out.max(initial=0))  # Refuses NaN.
    return out.reshape(shape)


def _as_array(names: Names, name: str, values: ArrayLike) -> NDArray[Any]:
    """Return the values of a name, and for a categorical variable the positions of its states."""
    if (states := names.categoricals.get(name)) is None:
        return np.asarray(values)
    cells = np.asarray(values, object)
    return np.array([states.position(name, state) for state in cells.ravel().tolist()], np.int64).reshape(cells.shape)


def _column(names: Names, level: int, given: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    """Return the checked values of the bit or parameter at `level`."""
    name = names.by_level[level]
    array: NDArray[Any] = _given(given, name)
    if name in names.categoricals:
        return np.asarray(array >> names.bits(name)[-1] - level & 1)
    binary = level < LEAF or level & 1
    if array.dtype.kind not in "biuf":
        array = np.array([as_number(value) for value in array.ravel().tolist()], float).reshape(array.shape)
    wrong = (array != 0) & (array != 1) if binary else np.isnan(array)
    if wrong.any():
        raise ValueError(f"{name!r} must be {'0 or 1' if binary else 'a number'}, not {array[wrong].flat[0]}")
    return array


@kernel
def _evaluate_points(
    rows: Records, inputs: Records, first: int, out: Records, results: Records, stamps: Records, stack: Ints
) -> None:
    """A row's entry in `results` is good for the point whose number is in `stamps`."""
    for point in range(len(out)):
        leaf = len(rows) - 1
        while rows[leaf].level < LEAF:
            row = rows[leaf]
            leaf = row.high if inputs[row.node, point] else row.low
        if rows[leaf].level == NUMBER:
            out[point] = rows[leaf].value
            continue
        stamp, depth = first + point, 1
        stack[0] = leaf
        while depth:
            index = stack[depth - 1]
            row = rows[index]
            if row.level == NUMBER:
                results[index] = row.value
            elif stamps[row.low] != stamp or stamps[row.high] != stamp:
                stack[depth] = row.low if stamps[row.low] != stamp else row.high
                depth += 1
                continue
            else:
                factor, slope = inputs[row.node, point], results[row.high]
                results[index] = results[row.low] + (factor * slope if factor != 0 and slope != 0 else 0.0)
            stamps[index] = stamp
            depth -= 1
        out[point] = results[leaf]
