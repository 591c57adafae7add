"""Moving diagrams to other names and orders, and finding a good order."""

from collections.abc import Iterable, Mapping

import numpy as np

from padd.core import tuning
from padd.core.names import listed
from padd.core.nodes import LEAF
from padd.core.sifting import sifted
from padd.diagram import Diagram, manager_of, walk
from padd.manager import Manager
from padd.operations import replace
from padd.rewriting.substitution import has_long_sums, substitute
from padd.structure.arrays import at_names, pack, to_arrays, unpack


def rename(f: Diagram, names: Mapping[str, str]) -> Diagram:
    """Rename variables and parameters, all at once, so that names may swap. New names are declared."""
    manager = manager_of(f)
    known = manager._store.names
    with manager._store.lock:
        for old, new in names.items():
            known.declare_like(new, known, old)
    replacements = {old: manager[new] for old, new in names.items()}
    moved = {old: new for old, new in replacements.items() if old not in known.places}
    if len(moved) > tuning.LONG_SUM and has_long_sums(f):
        return rename(substitute(f, moved), {old: new for old, new in names.items() if old not in moved})
    if len(names) <= tuning.DEEP_DIAGRAM or known.categoricals:
        return replace(f, known.level, replacements)
    arrays = pack(f).arrays  # Slower to start, but it can turn a long chain upside down.
    return at_names(manager, arrays, [names.get(name, name) for name in arrays.names])


def transfer(f: Diagram, target: Manager | Iterable[str]) -> Diagram:
    """Return the same function in another manager, or in a new one whose order starts with `target`.

    Names that the other manager lacks are declared.
    """
    source = manager_of(f)
    if not isinstance(target, Manager):
        order, target = listed(target), Manager(exact=source.exact, node_limit=source.node_limit)
        for name in [*order, *source.order]:
            target._store.names.declare_variable(name, source._store.names.categoricals.get(name))
    packed = pack(f)
    if sum(name in target for name in packed.parameters) > tuning.LONG_SUM and has_long_sums(f):
        packed = packed._replace(arrays=to_arrays(f))  # Whole expressions go into any order of parameters.
    return unpack(target, packed)


def find_order(*diagrams: Diagram) -> tuple[str, ...]:
    """Return an order of the manager's variables in which the diagrams together are no larger than now.

    It is found by sifting, so it is usually good but need not be the best. Pass it to `transfer`.
    """
    manager = manager_of(*diagrams)
    store = manager._store
    with store.lock:
        held = np.unique(np.concatenate([walk(f)["node"] for f in diagrams]))
        roots = np.searchsorted(held, list(map(manager._node, diagrams)))
        rows, names = store.table.block.nodes[held], store.names.variables.copy()
        levels = store.names.whole(np.unique(rows["level"][rows["level"] < LEAF]).tolist())
    for side in "low", "high":
        rows[side] = np.searchsorted(held, rows[side])
    return tuple(sifted(rows, roots, levels, names, tuning.SIFTING_ROUNDS).order)
