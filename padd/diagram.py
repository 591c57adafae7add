"""The diagram: a small immutable handle on a node, with Python's operators."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeAlias, TypeVar

from padd.core import operators
from padd.core.connectives import AND, OR, XOR
from padd.core.nodes import LEAF, NOT_BOOLEAN, SYMBOLIC
from padd.errors import LimitError
from padd.expression import NUMBERS, Expression, Leaf, power
from padd.plumbing.records import Records

if TYPE_CHECKING:
    from padd.manager import Manager

P = ParamSpec("P")
T = TypeVar("T")


class Diagram:
    """A function from discrete variables to numbers or multilinear expressions.

    `==` asks whether two diagrams are the same function, in constant time. `<`, `<=`, `>` and `>=` compare
    at each assignment, and give 0/1 diagrams, on which `&`, `|`, `^` and `~` work.
    """

    __slots__ = ("__weakref__", "_manager", "_node")
    __array_priority__ = 1  # NumPy scalars leave mixed arithmetic to us.
    _manager: Manager
    _node: int

    def __init__(self) -> None:
        raise TypeError("diagrams come from a Manager: try Manager().variables('x')")

    @property
    def manager(self) -> Manager:
        return self._manager

    @property
    def is_constant(self) -> bool:
        """Whether the diagram is one leaf, numeric or symbolic."""
        return self._field("level") >= LEAF

    @property
    def is_numeric(self) -> bool:
        """Whether no leaf has a parameter."""
        return not self._field("kinds") & SYMBOLIC

    @property
    def is_boolean(self) -> bool:
        """Whether every leaf is 0 or 1."""
        return not self._field("kinds") & NOT_BOOLEAN

    @property
    def value(self) -> Leaf:
        """The leaf of a constant diagram."""
        if not self.is_constant:
            raise ValueError(f"the diagram has no one value: it depends on {self.variable!r}")
        store = self._manager._store
        with store.lock:
            return store.codec.decode(self._node)

    @property
    def variable(self) -> str:
        """The name of the variable that the root tests."""
        store = self._manager._store
        with store.lock:
            if (level := store.table.block.level[self._node]) >= LEAF:
                raise ValueError("a constant diagram tests no variable")
            return store.names.variables[level]

    @property
    def low(self) -> Diagram:
        """The diagram where the root's variable is 0."""
        return self._manager._diagram(self._child, "low")

    @property
    def high(self) -> Diagram:
        """The diagram where the root's variable is 1."""
        return self._manager._diagram(self._child, "high")

    @property
    def branches(self) -> list[Diagram]:
        """The diagram in each state of the root's variable, in the order of the states."""
        store = self._manager._store
        with store.lock:
            name, block, nodes = self.variable, store.table.block, [self._node]
            for level in store.names.bits(name):
                pairs = ((block.low[n], block.high[n]) if block.level[n] == level else (n, n) for n in nodes)
                nodes = [half for pair in pairs for half in pair]
            return list(map(self._manager._handle, nodes[: store.names.states(name).count]))

    def _field(self, field: str) -> int:
        store = self._manager._store
        with store.lock:
            return getattr(store.table.block, field)[self._node]  # type: ignore[no-any-return]

    def _child(self, side: str) -> int:
        if self.variable in self._manager._store.names.categoricals:
            raise ValueError(f"{self.variable!r} is categorical, so its node has `branches`, not `low` and `high`")
        return self._field(side)

    def _operate(self, op: int, other: object, a: Any, b: Any, c: Any = 0, d: Any = 0) -> Diagram:
        if not isinstance(other, OPERANDS):
            return NotImplemented  # type: ignore[no-any-return]
        manager = self._manager
        return manager._diagram(manager._call, op, a, b, c, d)

    def _connect(self, op: int, other: object) -> Diagram:
        if not isinstance(other, OPERANDS):
            return NotImplemented  # type: ignore[no-any-return]
        return self._manager._diagram(self._manager._connect, op, self, other)

    def __add__(self, other: Operand) -> Diagram:
        return self._operate(operators.DOT, other, self, 1, other, 1)

    __radd__ = __add__

    def __sub__(self, other: Operand) -> Diagram:
        return self._operate(operators.DOT, other, self, 1, other, -1)

    def __rsub__(self, other: Operand) -> Diagram:
        return self._operate(operators.DOT, other, other, 1, self, -1)

    def __mul__(self, other: Operand) -> Diagram:
        return self._operate(operators.DOT, other, self, other)

    __rmul__ = __mul__

    def __neg__(self) -> Diagram:
        return self * -1

    def __pos__(self) -> Diagram:
        return self

    def __abs__(self) -> Diagram:
        return self._operate(operators.MAXIMUM, self, self, -self)

    def __pow__(self, exponent: int) -> Diagram:
        return power(self, exponent, self._manager.constant(1))  # type: ignore[no-any-return]

    def __truediv__(self, other: Operand) -> Diagram:
        return self._operate(operators.DIVIDE, other, self, other)

    def __rtruediv__(self, other: Operand) -> Diagram:
        return self._operate(operators.DIVIDE, other, other, self)

    def __lt__(self, other: Operand) -> Diagram:
        return self._operate(operators.LESS, other, self, other)

    def __le__(self, other: Operand) -> Diagram:
        return self._operate(operators.AT_MOST, other, self, other)

    def __gt__(self, other: Operand) -> Diagram:
        return self._operate(operators.LESS, other, other, self)

    def __ge__(self, other: Operand) -> Diagram:
        return self._operate(operators.AT_MOST, other, other, self)

    def __invert__(self) -> Diagram:
        return self._connect(XOR, 1)

    def __and__(self, other: Operand) -> Diagram:
        return self._connect(AND, other)

    __rand__ = __and__

    def __or__(self, other: Operand) -> Diagram:
        return self._connect(OR, other)

    __ror__ = __or__

    def __xor__(self, other: Operand) -> Diagram:
        return self._connect(XOR, other)

    __rxor__ = __xor__

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Diagram):
            if other._manager is not self._manager and self.is_constant and other.is_constant:
                return self.value == other.value
            self._manager._node(other)  # Refuses another manager's diagram.
            return self is other  # A node has one handle.
        if isinstance(other, OPERANDS):
            comparable = self.is_constant and (self.is_numeric or isinstance(other, Expression))
            return comparable and bool(self.value == other)
        return NotImplemented

    def __hash__(self) -> int:
        try:
            return hash(self.value) if self.is_constant else object.__hash__(self)
        except LimitError:  # The leaf is too long to be compared with an expression.
            return object.__hash__(self)

    def __bool__(self) -> bool:
        raise TypeError("a diagram has no truth value: use &, | and ~, or compare it with == 0")

    def __float__(self) -> float:
        if isinstance(value := self.value, Expression):
            raise TypeError("the diagram is not a number: its leaf has parameters")
        return float(value)

    def __copy__(self) -> Diagram:
        return self

    def __deepcopy__(self, memo: object) -> Diagram:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        from padd.structure.arrays import pack, unpack

        return unpack, (self._manager, pack(self))

    def __repr__(self) -> str:
        from padd.formats.drawing import summary

        return summary(self)

    def _repr_svg_(self) -> str | None:
        from padd.formats.drawing import inline_svg

        return inline_svg(self)


Operand: TypeAlias = Diagram | Leaf
OPERANDS = (Diagram, Expression, *NUMBERS)
BOOL_OPERAND = (
    "an operand is a bool, as `==` and `!=` give when they compare whole diagrams; "
    "compare at each assignment with padd.equal(f, g), or write 0 or 1"
)


def in_fixed_order(function: Callable[P, T]) -> Callable[P, T]:
    """Keep the manager among the arguments from moving any level while `function`, which holds some, runs."""

    @functools.wraps(function)
    def pinned(*arguments: P.args, **keywords: P.kwargs) -> T:
        for argument in *arguments, *keywords.values():
            if store := getattr(argument._manager if type(argument) is Diagram else argument, "_store", None):
                pin = object()
                try:
                    with store.lock:  # Waits for a move that another thread has begun.
                        store.pins.add(pin)
                    return function(*arguments, **keywords)
                finally:
                    store.pins.discard(pin)
        return function(*arguments, **keywords)

    return pinned


def manager_of(*operands: object) -> Manager:
    """Return the manager of the first diagram among `operands`."""
    for operand in operands:
        if isinstance(operand, Diagram):
            return operand._manager
    if bool in map(type, operands):
        raise TypeError(BOOL_OPERAND)
    kinds = " and ".join(sorted({type(operand).__name__ for operand in operands})) or "nothing"
    raise TypeError(f"expected a Diagram, not {kinds}")


def walk(f: Diagram, floor: int = LEAF) -> Records:
    """List the nodes of `f`, children first. Those from the level `floor` down count as leaves."""
    store = manager_of(f)._store
    with store.lock:
        return store.table.walk(f._node, floor)
