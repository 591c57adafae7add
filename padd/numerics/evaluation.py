"""The value of a diagram at one point, or at a whole array of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from padd.core import tuning
from padd.core.names import Names, kind_at
from padd.core.nodes import FRACTION, LEAF, LINEAR, unsigned
from padd.core.states import BIT
from padd.core.tuning import LANES
from padd.diagram import Diagram, manager_of
from padd.expression import Number, as_number
from padd.numerics.polynomials import flattened, plain_values
from padd.numerics.precision import as_floats, checked_values, harmless_value
from padd.plumbing.jit import kernel
from padd.plumbing.records import Floats, Records

_RULES = {"binary": "0 or 1", "probability": "a probability, from 0 to 1", "ordinary": "a number"}


def value_for(values: Mapping[str, Any], name: str) -> Any:
    if name not in values:
        raise ValueError(f"no value is given for {name!r}; restrict, substitute and expectation take some of the names")
    return values[name]


def evaluate(f: Diagram, values: Mapping[str, Any]) -> Number:
    """Return the number at an assignment of variables and parameters. Those that it skips may be left out.

    Raises:
        PrecisionError: The terms of the leaf cancel, and rounding has destroyed what is left.
    """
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
            node = block.high[node] if states.position(name, value_for(values, name)) >> shift & 1 else block.low[node]
        if level >= FRACTION:
            return codec.number(node)
        rows = store.table.walk(node, FRACTION)

        def value_at(level: int) -> Any:
            return codec.value_of(name := names.by_level[level], value_for(values, name))

        if not codec.exact and (value := harmless_value(rows, value_at)) is not None:
            return value
        leaf = flattened(codec, rows)
        point = list(map(value_at, leaf.levels))
    if codec.exact:
        return codec.coerce(plain_values(leaf.rows, leaf.numbers.tolist(), point)[-1])  # type: ignore[no-any-return]
    return float(checked_values(leaf, np.array([len(leaf.rows) - 1]), np.array([point]), np.zeros(1, np.int64))[0])


def evaluate_many(f: Diagram, values: Mapping[str, ArrayLike]) -> Floats:
    """Return `f` at many points, as floats. Each name has a number or an array, and these broadcast.

    `values` may be a DataFrame. Every variable and parameter that occurs in `f` needs a value.
    """
    store = manager_of(f)._store
    given = {name: _as_array(store.names, name, values[name]) for name in values}
    shape = np.broadcast_shapes(*{array.shape for array in given.values()})
    with store.lock:
        flat = flattened(store.codec, store.table.walk(f._node, FRACTION))
        columns = [np.broadcast_to(_column(store.names, level, given), shape).reshape(-1) for level in flat.levels]
    out = np.empty(int(np.prod(shape)))
    batch = max(tuning.LEAST_POINTS, max(tuning.INPUTS_PER_BATCH, 4 * len(flat.rows)) // (len(columns) + 1))
    numbers, levels = as_floats(flat.numbers), flat.levels or [0]
    is_mixture = levels[0] >= LEAF and levels[-1] < LINEAR and numbers.min() >= 0 and numbers.max() < np.inf
    for start in range(0, len(out), batch):
        count = min(batch, len(out) - start)
        points = np.array([column[start : start + batch] for column in columns], float).reshape(-1, count)
        out[start : start + batch] = (
            _mixture_values(flat.rows, numbers, points)
            if is_mixture
            else checked_values(flat, np.full(count, len(flat.rows) - 1), points.T.copy(), np.arange(count))
        )
    return out.reshape(shape)


def _mixture_values(rows: Records, numbers: Floats, points: Floats) -> Floats:
    """Evaluate a leaf with only probabilities and no negative number, where nothing cancels. A point is a column."""
    count, cells = points.shape[1], np.repeat(numbers[:, np.newaxis], LANES, axis=1)
    blocks = np.pad(points, ((0, 0), (0, -count % LANES))).reshape(len(points), -1, LANES).transpose(1, 0, 2).copy()
    out, step = np.empty((len(blocks), LANES)), 1 + tuning.VISITS_PER_SLICE // (LANES * len(rows))
    for start in range(0, len(blocks), step):
        _mix(rows, blocks[start : start + step], cells, out[start : start + step])
    return out.ravel()[:count]


@kernel
def _mix(rows: Records, blocks: Floats, cells: Floats, out: Floats) -> None:
    for block in range(len(blocks)):
        for index in range(len(rows)):
            if rows[index].level < FRACTION:
                column, low, high = unsigned(rows[index].node), rows[index].low, rows[index].high
                for lane in range(LANES):
                    x = blocks[block, column, lane]
                    cells[index, lane] = (1 - x) * cells[low, lane] + x * cells[high, lane]
        for lane in range(LANES):
            out[block, lane] = cells[-1, lane]


def _as_array(names: Names, name: str, values: ArrayLike) -> NDArray[Any]:
    """Return the values of a name, and for a categorical variable the positions of its states."""
    if (states := names.categoricals.get(name)) is None:
        return np.asarray(values)
    cells = np.asarray(values, object)
    return np.array([states.position(name, state) for state in cells.ravel().tolist()], np.int64).reshape(cells.shape)


def _column(names: Names, level: int, given: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    """Return the checked values of the bit or parameter at `level`."""
    name = names.by_level[level]
    array: NDArray[Any] = value_for(given, name)
    if name in names.categoricals:
        return np.asarray(array >> names.bits(name)[-1] - level & 1)
    if array.dtype.kind not in "biuf":
        array = np.array([as_number(value) for value in array.ravel().tolist()], float).reshape(array.shape)
    kind = "binary" if level < LEAF else kind_at(level)
    wrong = (array != 0) & (array != 1) if kind == "binary" else np.isnan(array)
    if kind == "probability":
        wrong |= (array < 0) | (array > 1)
    if wrong.any():
        hint = "; for chances, evaluate the expectation over m.probabilities" * (level < LEAF)
        raise ValueError(f"{name!r} must be {_RULES[kind]}, not {array[wrong].flat[0]}{hint}")
    return array
