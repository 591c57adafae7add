"""Conversion to and from SymPy, which is the optional extra `padd[sympy]`."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import lazy_loader

from padd import operations
from padd.core.names import listed
from padd.diagram import Diagram, Operand
from padd.errors import LimitError
from padd.expression import Expression, Leaf, Number, add_up, terms
from padd.manager import Manager
from padd.structure.arrays import to_arrays

sympy = lazy_loader.load("sympy")  # Without it, only these two functions fail.
MOST_VARIABLES = 1000  # SymPy takes quadratic time over a long chain.


def to_sympy(f: Operand) -> Any:
    """Return a leaf or a diagram as a SymPy polynomial. A decision is `(1 - x) * low + x * high`."""
    if not isinstance(f, Diagram):
        return sympy.Add(*[sympy.Mul(_sympy_number(value), *map(sympy.Symbol, names)) for names, value in terms(f)])
    arrays = to_arrays(f)
    if categorical := f._manager._store.names.categoricals.keys() & arrays.names:
        raise ValueError(f"the categorical variable {min(categorical)!r} is no number; restrict it to a state first")
    if len(arrays.names) > MOST_VARIABLES:
        raise LimitError(f"to_sympy takes {MOST_VARIABLES:,} variables, not {len(arrays.names):,}")
    made = [to_sympy(leaf) for leaf in arrays.leaves]
    for node in range(len(made), len(arrays.variable)):
        x = sympy.Symbol(arrays.names[arrays.variable[node]])
        made.append((1 - x) * made[arrays.low[node]] + x * made[arrays.high[node]])
    return made[-1]


def from_sympy(polynomial: Any, manager: Manager | None = None, binary: Iterable[str] = ()) -> Any:
    """Return a multilinear SymPy polynomial as a leaf, or as a diagram if `manager` is given.

    Symbols that are not yet declared there become parameters: binary ones if `binary` names them.
    """
    idempotent = set(listed(binary))
    root = sympy.sympify(polynomial, strict=True)  # Strict, as SymPy would run text as Python.
    made: dict[Any, Any] = {}
    stack = [root.expand() if manager is None else root]  # Squares may cancel.
    while stack:
        part = stack[-1]
        if not part.is_number and (waiting := [child for child in part.args if child not in made]):
            stack += waiting
            continue
        children: list[Any] = [made.get(child) for child in stack.pop().args]
        if part.is_number:
            made[part] = _plain_number(part) if manager is None else manager.constant(_plain_number(part))
        elif part.is_Symbol:
            made[part] = _symbol(part.name, manager, part.name in idempotent)
        elif part.is_Add:
            made[part] = add_up(children) if manager is None else operations.sum(children)
        elif part.is_Mul:
            made[part] = math.prod(children)
        elif part.is_Pow and part.exp.is_Integer and part.exp >= 0:
            made[part] = made[part.base] ** int(part.exp)
        else:
            raise ValueError(f"{part} is not a polynomial")
    return made[part]


def _sympy_number(value: Number) -> Any:
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return sympy.sympify(int(value) if whole else value, strict=True)


def _plain_number(part: Any) -> Number:
    if part.is_Rational:
        return part.p if part.q == 1 else Fraction(part.p, part.q)
    if not part.is_extended_real:
        raise ValueError(f"{part} is not a real number")
    return float(part)


def _symbol(name: str, manager: Manager | None, binary: bool) -> Leaf | Diagram:
    if manager is None:
        return Expression.parameter(name, binary)
    if name in manager._store.names.categoricals:
        raise ValueError(f"the categorical variable {name!r} is no number")
    return manager[name] if name in manager else manager.parameter(name, binary)
