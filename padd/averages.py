"""A diagram's expected value when its variables are independent, and how that depends on each chance."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from padd import precision
from padd.assembly import assemble
from padd.core import operators
from padd.core.nodes import FRACTION, LEAF, LINEAR, NODE, NUMBER, Records
from padd.core.states import BIT
from padd.diagram import BOOL_OPERAND, Diagram, Operand, in_fixed_order, manager_of
from padd.evaluation import value_for
from padd.expression import NUMBERS, Number
from padd.importance import importances
from padd.layers import Axis, tested_axes
from padd.manager import Manager
from padd.node_arrays import walk
from padd.operations import chance_entry, contract
from padd.polynomials import Polynomials, add_plain_slopes, add_slopes, flattened, plain_values

SUM_TOLERANCE = 1e-9  # How far the probabilities of a variable's states may miss 1.


def expectation(f: Diagram, chances: Mapping[str, Any]) -> Diagram:
    """Average `f` over the named variables, each of which is 1 with its chance, independently.

    A chance is a number, an expression, or a diagram on other variables. A categorical variable has a list of them,
    or a dict by state. Where each chance is its own probability, the result has no more nodes than `f`.
    """
    manager = manager_of(f)
    store = manager._store
    spreads = {
        name: _distribution(manager, name, chances[name]) for name in chances if name in store.names.categoricals
    }
    plain = {name: _as_chance(manager, chances[name]) for name in chances if name not in spreads}
    with store.lock:
        in_order, averaged = sorted(chances, key=store.names.variable), set(chances)
        used = [level for name in in_order for level in _levels_in(manager, spreads.get(name) or [plain[name]])]
        names = list(map(store.names.by_level.__getitem__, used))
        if not averaged.isdisjoint(names):
            cause = f"a chance depends on {min(averaged.intersection(names))!r}, which is averaged over too"
            raise ValueError(f"{cause}; average over that variable afterwards")
        store.align_probabilities([name for name, level in zip(names, used, strict=True) if LEAF <= level < LINEAR])
    if len(averaged) == len(store.names.places) and f.is_numeric:
        found = _relabelled(f, plain, names) if names else _mean(f, plain, spreads)
        if found is not None:
            return found
    for name in reversed(in_order):
        if name in spreads:
            f = contract(f, manager[name].select(spreads[name]), name)

    def work() -> int:
        entries = tuple(sorted([chance_entry(manager, name, chance) for name, chance in plain.items()]))
        return store.engine.run(operators.COMPOSE, f._node, entries=entries)

    return manager._diagram(work) if plain else f


def _mean(f: Diagram, plain: Mapping[str, Operand], spreads: dict[str, list[Any]]) -> Diagram | None:
    """Return the expectation over every variable in one pass over the nodes, if the chances are numbers."""
    if not spreads:
        return None if (found := importances(f, plain)) is None else f._manager.constant(found[0])
    if not all(isinstance(chance, NUMBERS) for chance in itertools.chain(plain.values(), *spreads.values())):
        return None
    flat, _, inputs = _at_point(f, plain, spreads)
    return f._manager.constant(plain_values(flat.rows, flat.numbers.tolist(), inputs)[-1])


@in_fixed_order
def _relabelled(f: Diagram, chances: Mapping[str, Operand], names: list[str]) -> Diagram | None:
    """Return `f` with `names` in the places of all the variables, if they are its chances: probabilities, in order."""
    manager = f._manager
    levels = np.array(list(map(manager._store.names.level, names)), np.int32)
    if len(names) != len(manager.order) or (np.diff(levels, prepend=LEAF - 1, append=LINEAR) <= 0).any():
        return None
    if any(chances.get(variable) is not manager[name] for variable, name in zip(manager.order, names, strict=True)):
        return None
    with manager._store.lock:
        rows = walk(f)
        is_leaf = rows["level"] >= LEAF
        numbers = manager._store.codec.decode_all(rows["node"][is_leaf])
    rows["level"][~is_leaf] = levels[rows["level"][~is_leaf]]
    return assemble(manager, rows, is_leaf, numbers)


def _as_chance(manager: Manager, chance: Any) -> Operand:
    if type(chance) is bool:
        raise TypeError(BOOL_OPERAND)
    return chance if isinstance(chance, NUMBERS) else manager.constant(chance)  # type: ignore[return-value]


def _levels_in(manager: Manager, chances: Iterable[Operand]) -> list[int]:
    """Return the levels that the chances depend on, having checked that their numeric leaves are probabilities."""
    store, levels = manager._store, set()
    for chance in chances:
        if isinstance(chance, Diagram):
            rows = store.table.walk(chance._node, FRACTION)
            levels.update(rows["level"].tolist())
            if chance.is_numeric:
                numbers: list[Any] = store.codec.decode_all(rows["node"][rows["level"] >= FRACTION])
                if min(numbers) < -SUM_TOLERANCE or max(numbers) > 1 + SUM_TOLERANCE:
                    raise ValueError(f"a chance must be from 0 to 1, not from {min(numbers)} to {max(numbers)}")
    return sorted(level for level in levels if level < FRACTION)


def _distribution(manager: Manager, name: str, given: Any) -> list[Any]:
    """Return the chance of each state of a categorical variable. One state alone is certain."""
    states = manager._store.names.states(name)
    if isinstance(given, (str, *NUMBERS)):
        return (np.arange(states.count) == states.position(name, given)).astype(int).tolist()  # type: ignore[no-any-return]
    chances = [_as_chance(manager, chance) for chance in manager[name]._in_order(given)]
    numbers = [manager._store.codec.value_of(name, chance) for chance in chances if isinstance(chance, NUMBERS)]
    if len(numbers) == len(chances) and not math.isclose(total := sum(numbers), 1, abs_tol=SUM_TOLERANCE):
        raise ValueError(f"the chances of the states of {name!r} add up to {float(total)}, not 1")
    return chances


def gradient(f: Diagram, point: Mapping[str, Any]) -> tuple[Number, dict[str, Any]]:
    """Return the value of `f` at `point`, and its derivative by each name there, in two passes over the nodes.

    A variable's value is its probability of being 1, so the value is an expectation. If `f` is a system's failure,
    the derivatives are the Birnbaum importances. A categorical variable has a state, or a chance for each one.
    Its derivative is a dict: the expected value given each state.
    """
    return importances(f, point := dict(point)) or _any_gradient(f, point)


@in_fixed_order
def _at_point(
    f: Diagram, chances: Mapping[str, Any], spreads: dict[str, list[Any]]
) -> tuple[Polynomials, list[Axis], list[Any]]:
    """Return `f` as a polynomial, the variables whose states are its last columns, and each column's value."""
    store = f._manager._store
    names, codec = store.names, store.codec
    given = {name: codec.value_of(name, chance) for name, chance in chances.items() if name not in spreads}
    with store.lock:
        flat = flattened(codec, store.table.walk(f._node, FRACTION))
    inputs = [0 if name in spreads else value_for(given, name) for name in map(names.by_level.__getitem__, flat.levels)]
    axes = [axis for axis in tested_axes(names, flat.rows) if axis.states is not BIT] if spreads else []
    inputs += [codec.coerce(chance) for axis in axes for chance in spreads[axis.name]]
    return _by_states(flat, axes) if axes else flat, axes, inputs


@in_fixed_order
def _any_gradient(f: Diagram, point: Mapping[str, Any]) -> tuple[Number, dict[str, Any]]:
    manager = f._manager
    names, codec = manager._store.names, manager._store.codec
    spreads = {name: _distribution(manager, name, point[name]) for name in point if name in names.categoricals}
    flat, axes, inputs = _at_point(f, point, spreads)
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


def _by_states(flat: Polynomials, axes: list[Axis]) -> Polynomials:
    """Replace the bits of each axis by a sum over its states, which get columns after the present ones."""
    old, zero = flat.rows, len(flat.rows)
    highest_parent, has_children = np.full(len(old), -1), old["level"] < FRACTION
    highest_parent[:-1] = NUMBER
    for side in "low", "high":
        np.minimum.at(highest_parent, old[side][has_children], old["level"][has_children])
    kept, number_row = old.copy(), np.zeros(1, NODE)
    number_row["level"] = NUMBER
    parts, depths = [kept, number_row], [old["level"].astype(float), np.array([float(NUMBER)])]
    count, column = zero + 1, len(flat.levels)
    for axis in axes:
        own = np.flatnonzero((old["level"] >= axis.level) & (old["level"] < axis.level + axis.states.width))
        entries, size = own[highest_parent[own] < axis.level], axis.states.count
        sums = np.zeros((size, len(entries)), NODE)  # Each adds one state to the sum before it.
        sums["level"], sums["high"] = LINEAR, axis.children(old, entries).T
        sums["node"], sums["low"] = column + np.arange(size)[:, np.newaxis], zero
        sums["low"][1:] = count + np.arange(sums[1:].size).reshape(size - 1, len(entries))
        kept["low"][own] = kept["high"][own] = zero
        kept[entries], depths[0][entries] = sums[-1], axis.level - 0.5
        parts.append(sums[:-1].ravel())
        depths.append(np.full(sums[:-1].size, float(axis.level)))
        count, column = count + sums[:-1].size, column + size
    order = np.argsort(-np.concatenate(depths), kind="stable")
    rows, place = np.concatenate(parts, dtype=NODE)[order], np.argsort(order)
    for side in "low", "high":
        rows[side] = place[np.where(rows["level"] < FRACTION, rows[side], 0)]
    numbers = np.append(flat.numbers, np.zeros(count - zero, flat.numbers.dtype))[order]
    return Polynomials(rows, numbers, flat.levels + [LINEAR] * (column - len(flat.levels)))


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
    allowed = precision.SLOPE_ERROR * np.abs(slopes).max(initial=0)
    if verdict == precision.RIGHT and len(point) * precision.EPSILON * doubt <= allowed:
        return value, slopes.tolist()
    magnitude = plain_values(rows, np.abs(flat.numbers).tolist(), np.abs(point).tolist())[-1]
    with precision.decimal_digits(magnitude + doubt, len(rows)):
        return _exact_gradient(flat, precision.as_decimals(flat.numbers), precision.as_decimals(point))
