"""Moving diagrams to other names and orders, and finding a good order."""

from collections.abc import Iterable, Mapping

import numpy as np

from padd.core import tuning
from padd.core.names import listed
from padd.core.nodes import LEAF, Records
from padd.core.sifting import END, LINKED, SIZE, sift
from padd.diagram import Diagram, manager_of
from padd.manager import Manager
from padd.node_arrays import at_levels, pack, to_arrays, unpack, walk
from padd.operations import replace
from padd.substitution import has_long_sums, substitute


def rename(f: Diagram, names: Mapping[str, str]) -> Diagram:
    """Rename variables and parameters, all at once, so that names may swap. New names are declared."""
    manager = manager_of(f)
    level_of = manager._store.names.level
    replacements = {
        old: manager.variable(new) if level_of(old) < LEAF else manager.parameter(new, manager.is_binary(old))
        for old, new in names.items()
    }
    moved = {old: new for old, new in replacements.items() if level_of(old) >= LEAF}
    if len(moved) > tuning.LONG_SUM and has_long_sums(f):
        return rename(substitute(f, moved), {old: new for old, new in names.items() if old not in moved})
    if len(names) <= tuning.DEEP_DIAGRAM:
        return replace(f, level_of, replacements)
    arrays = pack(f).arrays  # Slower to start, but it can turn a long chain upside down.
    return at_levels(manager, arrays, [level_of(names.get(name, name)) for name in arrays.names])


def transfer(f: Diagram, target: Manager | Iterable[str]) -> Diagram:
    """Return the same function in another manager, or in a new one whose order starts with `target`.

    Names that the other manager lacks are declared.
    """
    source = manager_of(f)
    if not isinstance(target, Manager):
        order, target = listed(target), Manager(exact=source.exact, node_limit=source.node_limit)
        target.declare(*order, *source.order)
    packed = pack(f)
    if sum(name in target for name in packed.parameters) > tuning.LONG_SUM and has_long_sums(f):
        packed = packed._replace(arrays=to_arrays(f))  # Whole expressions go into any order of parameters.
    return unpack(target, packed)


def find_order(*diagrams: Diagram) -> tuple[str, ...]:
    """Return an order of the manager's variables in which the diagrams together are no larger than now.

    It is found by sifting, so it is usually good but need not be the best. Pass it to `transfer`.
    """
    manager = manager_of(*diagrams)
    levels, nodes, count = _copy(manager, diagrams)
    members = np.argsort(nodes["variable"][:count], kind="stable").astype(np.int32)
    starts = np.searchsorted(nodes["variable"][members], np.arange(len(levels) + 1))
    nodes["next"] = np.arange(1, len(nodes) + 1)
    nodes["next"][members[:-1]] = members[1:]
    nodes["next"][members[starts[1:] - 1]] = END
    heads, slots = members[starts[:-1]], np.empty(2 * len(nodes), np.int32)
    state, order = np.array([count, count], np.int32), np.arange(len(levels), dtype=np.int32)
    patience = max(tuning.LEAST_PATIENCE, tuning.SWAPS_PER_ROUND // (4 * len(levels) + 1))
    for _ in range(tuning.SIFTING_ROUNDS):
        before = int(state[SIZE])
        for variable in np.argsort(-np.diff(starts), kind="stable").tolist():  # The widest first.
            sift(nodes, heads, slots, state, order, int((order == variable).argmax()), patience)
        if state[SIZE] > (1 - tuning.SIFTING_LEAST_GAIN) * before:
            break
    names = np.array(manager.order, object)
    names[levels] = names[levels[order]]
    return tuple(names)


def _copy(manager: Manager, diagrams: tuple[Diagram, ...]) -> tuple[Records, Records, int]:
    """Return the levels that are tested, the nodes with room for more, and how many are in use."""
    with manager._store.lock:
        held = np.unique(np.concatenate([walk(f)["node"] for f in diagrams]))
        roots = np.searchsorted(held, [manager._node(f) for f in diagrams])
        level, low, high = (manager._store.table.block.nodes[field][held] for field in ("level", "low", "high"))
    inner = np.flatnonzero(level < LEAF)
    levels = np.unique(level[inner])
    nodes = np.zeros(4 * len(held) + 8, LINKED)  # A swap starts below 1.2 times the size, and can treble it.
    nodes["variable"][: len(held)] = np.searchsorted(levels, level)
    low, high = np.searchsorted(held, low[inner]), np.searchsorted(held, high[inner])
    nodes["low"][inner], nodes["high"][inner] = low, high
    nodes["parents"] = np.bincount(np.concatenate([roots, low, high]), minlength=len(nodes))
    return levels, nodes, len(held)
