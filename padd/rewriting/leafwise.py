"""Operations that call a Python function on leaves.

The three phases are separate calls here. Between them only plain data is held, so the function may use
the manager freely.
"""

import builtins
import operator
from collections.abc import Callable
from typing import Any

from padd import operations
from padd.core import operators
from padd.core.nodes import FRACTION, LEAF
from padd.diagram import Diagram, Operand, in_fixed_order, manager_of
from padd.structure.assembly import assemble

_NATIVE: list[tuple[object, Callable[[Any, Any], Diagram]]] = [
    *[(getattr(operator, name),) * 2 for name in ("add", "sub", "mul", "truediv", "lt", "le", "gt", "ge")],
    (operator.eq, operations.equal),
    (min, operations.minimum),
    (max, operations.maximum),
]


@in_fixed_order
def apply(function: Callable[[Any, Any], Operand], f: Operand, g: Operand) -> Diagram:
    """Return the diagram of `function(leaf of f, leaf of g)` at each assignment.

    `function` is called once for each distinct pair of leaves that some assignment reaches. It gets numbers
    and expressions, and returns one. Arithmetic and comparisons from `operator`, `min` and `max` run in the
    engine instead.
    """
    manager = manager_of(f, g)
    for known, native in _NATIVE:
        if function is known:
            return native(manager._diagram(manager._node, f), g)
    store = manager._store
    with store.lock:
        rows = store.table.walk(store.attempt(manager._call, operators.ZIP, f, g), LEAF)
        is_leaf = rows["level"] >= LEAF
        pairs = store.codec.decode_all(rows["low"][is_leaf]), store.codec.decode_all(rows["high"][is_leaf])
    return assemble(manager, rows, is_leaf, list(map(function, *pairs)))


@in_fixed_order
def map_leaves(function: Callable[[Any], Operand], f: Diagram) -> Diagram:
    """Return `f` with `function(leaf)` for each leaf. `function` is called once for each distinct one."""
    store = manager_of(f)._store
    with store.lock:
        rows = store.table.walk(f._node, LEAF)
        is_leaf = rows["level"] >= LEAF
        leaves = store.codec.decode_all(rows["node"][is_leaf])
    return assemble(f._manager, rows, is_leaf, list(map(function, leaves)))


@in_fixed_order
def round(f: Diagram, digits: int = 0) -> Diagram:
    """Round every number and coefficient to `digits` decimal places, merging leaves that become equal.

    With probabilities, it rounds the values that a leaf has where each of them is 0 or 1.
    """
    store = manager_of(f)._store
    with store.lock:
        rows = store.table.walk(f._node, FRACTION)
        is_number = rows["level"] >= FRACTION
        numbers: list[Any] = store.codec.decode_all(rows["node"][is_number])
    return assemble(f._manager, rows, is_number, [builtins.round(number, digits) for number in numbers])
