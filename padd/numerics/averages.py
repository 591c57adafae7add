"""A diagram's expected value when its variables are independent."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from padd.core import operators
from padd.core.nodes import FRACTION, LEAF, LINEAR
from padd.diagram import Diagram, Operand, in_fixed_order, manager_of, walk
from padd.expression import NUMBERS
from padd.manager import Manager
from padd.numerics.chances import SUM_TOLERANCE, as_chance, at_point, distribution
from padd.numerics.gradients import importances
from padd.numerics.polynomials import plain_values
from padd.operations import chance_entry, contract
from padd.structure.assembly import assemble


def expectation(f: Diagram, chances: Mapping[str, Any]) -> Diagram:
    """Average `f` over the named variables, each of which is 1 with its chance, independently.

    A chance is a number, an expression, or a diagram on other variables. A categorical variable has a list of them,
    or a dict by state. Where each chance is its own probability, the result has no more nodes than `f`.
    """
    manager = manager_of(f)
    store = manager._store
    spreads = {name: distribution(manager, name, chances[name]) for name in chances if name in store.names.categoricals}
    plain = {name: as_chance(manager, chances[name]) for name in chances if name not in spreads}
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
    flat, _, inputs = at_point(f, plain, spreads)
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
