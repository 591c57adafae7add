"""The chances that users give to variables, and a diagram as a polynomial in them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from padd.core.nodes import FRACTION, LINEAR, NODE, NUMBER, renumbered
from padd.core.states import BIT
from padd.diagram import BOOL_OPERAND, Diagram, Operand, in_fixed_order
from padd.expression import NUMBERS
from padd.manager import Manager
from padd.numerics.evaluation import value_for
from padd.numerics.polynomials import Polynomials, flattened
from padd.structure.layers import Axis, entering, tested_axes

SUM_TOLERANCE = 1e-9  # How far the probabilities of a variable's states may miss 1.


def as_chance(manager: Manager, chance: Any) -> Operand:
    if type(chance) is bool:
        raise TypeError(BOOL_OPERAND)
    return chance if isinstance(chance, NUMBERS) else manager.constant(chance)  # type: ignore[return-value]


def distribution(manager: Manager, name: str, given: Any) -> list[Any]:
    """Return the chance of each state of a categorical variable. One state alone is certain."""
    states = manager._store.names.states(name)
    if isinstance(given, float) and given not in states.values:
        raise ValueError(f"{name!r} needs a list or a dict of chances, one for each of {states}, not {given}")
    if isinstance(given, (str, *NUMBERS)):
        return (np.arange(states.count) == states.position(name, given)).astype(int).tolist()  # type: ignore[no-any-return]
    chances = [as_chance(manager, chance) for chance in manager[name]._in_order(given)]
    numbers = [manager._store.codec.value_of(name, chance) for chance in chances if isinstance(chance, NUMBERS)]
    if len(numbers) == len(chances) and not math.isclose(total := sum(numbers), 1, abs_tol=SUM_TOLERANCE):
        raise ValueError(f"the chances of the states of {name!r} add up to {float(total)}, not 1")
    return chances


def state_chances(manager: Manager, axes: list[Axis], chances: Mapping[str, Any]) -> list[list[Any]]:
    """Return for each axis the chance of each of its states, as a number."""
    codec, given = manager._store.codec, {}
    for name, chance in chances.items():
        if manager._store.names.states(name) is BIT:
            given[name] = [1 - (one := codec.value_of(name, chance)), one]
        else:
            given[name] = list(map(codec.coerce, distribution(manager, name, chance)))
    return [value_for(given, axis.name) for axis in axes]


@in_fixed_order
def at_point(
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


def _by_states(flat: Polynomials, axes: list[Axis]) -> Polynomials:
    """Replace the bits of each axis by a sum over its states, which get columns after the present ones."""
    old, zero = flat.rows, len(flat.rows)
    enters, by_level = entering(old, axes), np.argsort(old["level"], kind="stable")
    levels = old["level"][by_level]
    kept, number_row = old.copy(), np.zeros(1, NODE)
    number_row["level"] = NUMBER
    parts, depths = [kept, number_row], [old["level"].astype(float), np.array([float(NUMBER)])]
    count, column = zero + 1, len(flat.levels)
    for axis in axes:
        own = by_level[slice(*levels.searchsorted(np.array([0, axis.states.width], np.int32) + axis.level))]
        entries, size = own[enters[own]], axis.states.count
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
    rows = renumbered(np.concatenate(parts, dtype=NODE), order)
    numbers = np.append(flat.numbers, np.zeros(count - zero, flat.numbers.dtype))[order]
    return Polynomials(rows, numbers, flat.levels + [LINEAR] * (column - len(flat.levels)))
