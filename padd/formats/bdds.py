"""Diagrams to and from the BDDs of `dd`. No other module imports it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from padd.core.names import listed
from padd.core.states import BIT
from padd.diagram import Diagram
from padd.manager import Manager
from padd.operations import equal
from padd.plumbing.collecting import no_collecting
from padd.structure.arrays import Arrays, from_arrays, to_arrays


def bdd_manager(names: str | Iterable[str] = ()) -> Any:
    """Return a `dd` manager with `names` declared in order and reordering off: CUDD's if `dd` has it."""
    import dd

    if dd.BDD.__module__ == "dd.cudd":
        bdd = dd.BDD(memory_estimate=2**24, initial_cache_size=2**10)  # Starts 50 times sooner, and can grow.
        bdd.configure(loose_up_to=2**22)
    else:
        bdd = dd.BDD()
    bdd.configure(reordering=False)
    bdd.declare(*listed(names))
    return bdd


@no_collecting()
def bdd_arrays(u: Any) -> Arrays:
    """Return a `dd` BDD as arrays without complemented edges. The leaves are 0 and 1."""
    places = {int(u.bdd.false): 0, int(u.bdd.true): 1}
    names: dict[int, str] = {}
    found = [(-1, -1, -1)] * 2
    stack: list[tuple[Any, tuple[Any, Any] | None]] = [(u, None)]
    while stack:
        node, children = stack.pop()
        if children is not None:
            places[int(node)] = len(found)
            names[node.level] = node.var
            found.append((node.level, places[int(children[0])], places[int(children[1])]))
        elif int(node) not in places:
            low, high = (~node.low, ~node.high) if node.negated else (node.low, node.high)
            stack += [(node, (low, high)), (high, None), (low, None)]
    levels = sorted(names)
    variable, low, high = np.array(found, np.int32).T.copy()
    variable[2:] = np.searchsorted(levels, variable[2:])
    return Arrays(tuple(names[level] for level in levels), [0, 1], variable, low, high, places[int(u)])


def from_bdd(manager: Manager, u: Any) -> Diagram:
    """Return a `dd` BDD as a 0/1 diagram. The two orders may differ, and new variables are declared."""
    return _from_bits(manager, bdd_arrays(u))


def _bit_names(manager: Manager, names: Iterable[str]) -> list[str]:
    """Return what `dd` calls the variables. The bits of a categorical `c` are `c.0`, `c.1` and so on."""
    categoricals = manager._store.names.categoricals
    return [
        bit
        for name in dict.fromkeys(names)
        for bit in ([f"{name}.{i}" for i in range(categoricals[name].width)] if name in categoricals else [name])
    ]


def _from_bits(manager: Manager, arrays: Arrays) -> Diagram:
    """Return the diagram of arrays that have `dd`'s names."""
    known = manager._store.names
    owners = {bit: name for name in known.categoricals for bit in _bit_names(manager, [name]) if bit not in manager}
    with manager._store.lock:
        for name in arrays.names:
            if name not in owners:
                known.declare_variable(name, BIT)
    tested = dict.fromkeys(owners.get(bit, bit) for bit in arrays.names)
    places = {bit: place for place, bit in enumerate(_bit_names(manager, tested))}
    variable = np.array([*map(places.get, arrays.names), -1], np.int32)[arrays.variable]
    return from_arrays(manager, arrays._replace(names=[owners.get(bit, bit) for bit in places], variable=variable))


@no_collecting()
def to_bdd(f: Diagram, bdd: Any = None) -> Any:
    """Return the `dd` BDD of where `f` is not 0, in the manager `bdd` or a new one.

    For a threshold or a given leaf, pass `f > t` or `padd.equal(f, leaf)`.
    """
    arrays = to_arrays(equal(f, 0))
    bdd = bdd_manager() if bdd is None else bdd
    bits = _bit_names(f._manager, arrays.names)
    if clash := [bit for bit, name in zip(bits, arrays.names, strict=True) if bit != name and bit in f._manager]:
        raise ValueError(f"{clash[0]!r} would name both a variable and a bit of a categorical one; rename one of them")
    bdd.declare(*bits)
    variables = list(map(bdd.var, bits))
    made = [bdd.false if is_zero else bdd.true for is_zero in arrays.leaves]
    for variable, low, high in np.stack(arrays[2:5], axis=1)[len(made) :].tolist():
        made.append(bdd.ite(variables[variable], made[high], made[low]))
    return made[-1]
