"""Operations that call a Python function on leaves.

The three phases are separate calls here. Between them only plain data is held, so the function may use
the manager freely.
"""

import builtins
import operator
from collections.abc import Callable
from typing import Any

from padd import operations
from padd.assembly import assemble
from padd.core import operators
from padd.core.nodes import LEAF
from padd.diagram import Diagram, Operand, manager_of
from padd.expression import Expression

_NATIVE: list[tuple[object, Callable[[Any, Any], Diagram]]] = [
    *[(getattr(operator, name),) * 2 for name in ("add", "sub", "mul", "truediv", "lt", "le", "gt", "ge")],
    (operator.eq, operations.equal),
    (min, operations.minimum),
    (max, operations.maximum),
]


def apply(function: Callable[[Any, Any], Operand], f: Operand, g: Operand) -> Diagram:
    """Return the diagram of `function(leaf of f, leaf of g)` at each assignment.

    `function` is called once for each distinct pair of leaves that some assignment reaches. It gets numbers
    and expressions, and returns one. Arithmetic and comparisons from `operator`, `min` and `max` run in the
    engine instead.
    """
    manager = manager_of(f, g)
    for known, native in _NATIVE:
        if function is known:
            return native(manager.constant(f), g)
    store = manager._store
    with store.lock:
        rows = store.table.walk(store.attempt(manager._call, operators.ZIP, f, g), LEAF)
        is_leaf = rows["level"] >= LEAF
        pairs = store.codec.decode_all(rows["low"][is_leaf]), store.codec.decode_all(rows["high"][is_leaf])
    return assemble(manager, rows, is_leaf, list(map(function, *pairs)))


def map_leaves(function: Callable[[Any], Operand], f: Diagram) -> Diagram:
    """Return `f` with `function(leaf)` for each leaf. `function` is called once for each distinct one."""
    store = manager_of(f)._store
    with store.lock:
        rows = store.table.walk(f._node, LEAF)
        is_leaf = rows["level"] >= LEAF
        leaves = store.codec.decode_all(rows["node"][is_leaf])
    return assemble(f._manager, rows, is_leaf, list(map(function, leaves)))


def round(f: Diagram, digits: int = 0) -> Diagram:
    """Round every number and coefficient to `digits` decimal places, merging leaves that become equal."""

    def rounded(leaf: Any) -> Any:
        if isinstance(leaf, Expression):
            terms: Any = [(monomial, builtins.round(value, digits)) for monomial, value in leaf.terms]
            return Expression(terms, leaf.binary)
        return builtins.round(leaf, digits)

    return map_leaves(rounded, f)
