"""The manager: it declares names, and owns the nodes that its diagrams share."""

import math
import operator
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from padd.categorical import Categorical
from padd.core import operators, tuning
from padd.core.names import Names, kind_at
from padd.core.nodes import NOT_BOOLEAN, ONE, SYMBOLIC, ZERO
from padd.core.states import BIT, State, States
from padd.core.store import Store
from padd.diagram import BOOL_OPERAND, Diagram, Operand

DEFAULT_NODE_LIMIT = 50_000_000
_LIMITS = range(8, 2**29)
_NUMERIC_ONLY = {
    operators.DIVIDE: "a divisor",
    operators.MINIMUM: "a minimum",
    operators.MAXIMUM: "a maximum",
    operators.LESS: "a comparison",
    operators.AT_MOST: "a comparison",
}


class Manager:
    """The home of a family of diagrams. Variables are ordered as declared, the first at the root.

    Args:
        exact: Keep numbers as fractions, not floats.
        node_limit: An operation that needs more nodes raises `LimitError`.
        reorder: Look for a better order of the variables whenever the live nodes have doubled. Diagrams keep
            their meaning and identity, but their root, size and paths change.
    """

    def __init__(self, *, exact: bool = False, node_limit: int = DEFAULT_NODE_LIMIT, reorder: bool = False) -> None:
        self._store = Store(bool(exact), DEFAULT_NODE_LIMIT)
        self.node_limit, self.reorder = node_limit, reorder

    @property
    def exact(self) -> bool:
        return self._store.codec.exact

    @property
    def node_limit(self) -> int:
        return self._store.table.limit

    @node_limit.setter
    def node_limit(self, limit: int) -> None:
        if (limit := operator.index(limit)) not in _LIMITS:
            raise ValueError(f"node_limit must be from {_LIMITS[0]} to {_LIMITS[-1]:,}, not {limit:,}")
        with self._store.lock:
            self._store.table.set_limit(limit)

    @property
    def reorder(self) -> bool:
        return self._store.reorder_at < math.inf

    @reorder.setter
    def reorder(self, is_on: bool) -> None:
        with self._store.lock:
            self._store.reorder_at = tuning.FIRST_REORDERING if is_on else math.inf
            self._store.collect_at = int(min(self._store.collect_at, self._store.reorder_at))

    @property
    def order(self) -> tuple[str, ...]:
        """The names of the variables, from the root down."""
        return tuple(self._store.names.places)

    def level(self, name: str) -> int:
        """Return the place of a variable in the order."""
        self._store.names.variable(name)
        return self._store.names.places[name]

    def states(self, name: str) -> Sequence[State]:
        """Return the states of a variable. They are 0 and 1 unless it is categorical."""
        return self._store.names.states(name).values

    def is_binary(self, name: str) -> bool:
        """Return whether a parameter was declared binary."""
        return kind_at(self._store.names.parameter(name)) == "binary"

    def is_probability(self, name: str) -> bool:
        """Return whether a parameter was declared as a probability."""
        return kind_at(self._store.names.parameter(name)) == "probability"

    def declare(self, *names: str) -> None:
        """Put those of the variables that are new at the bottom of the order."""
        with self._store.lock:
            for name in names:
                self._store.names.declare_variable(name)

    def variable(self, name: str) -> Diagram:
        """Return a variable as a 0/1 diagram, declaring it if it is new."""
        with self._store.lock:
            self._store.names.declare_variable(name, BIT)
        return self._diagram(self._symbol, name)

    def variables(self, *names: str) -> tuple[Diagram, ...]:
        return tuple(map(self.variable, names))

    def categorical(self, name: str, states: int | Iterable[State]) -> Categorical:
        """Return a variable that is in one of `states`, declaring it if it is new. A number n means `range(n)`."""
        with self._store.lock:
            self._store.names.declare_variable(name, States(states))
        return Categorical(self, name)

    def parameter(self, name: str, binary: bool = False) -> Diagram:
        """Return a parameter as a constant diagram, declaring it if it is new.

        A binary parameter is only ever 0 or 1, so it is its own square. Squaring any other one raises.
        """
        with self._store.lock:
            self._store.names.declare_parameter(name, "binary" if binary else "ordinary")
        return self._diagram(self._symbol, name)

    def parameters(self, *names: str, binary: bool = False) -> tuple[Diagram, ...]:
        return tuple(self.parameter(name, binary) for name in names)

    def probability(self, name: str) -> Diagram:
        """Return a parameter that lies from 0 to 1, declaring it if it is new.

        Leaves hold it as `(1 - p) * low + p * high`, so the probability of an event is no larger than the event's
        own diagram, and evaluating it subtracts nothing. Long sums of parameters are better off with `parameter`.
        """
        with self._store.lock:
            self._store.names.declare_parameter(name, "probability")
        return self._diagram(self._symbol, name)

    def probabilities(self, *names: str) -> tuple[Diagram, ...]:
        return tuple(map(self.probability, names))

    def constant(self, value: Operand) -> Diagram:
        """Return a number or an expression as a diagram, declaring any new parameters."""
        return self._diagram(self._leaf, value)

    def __contains__(self, name: object) -> bool:
        return name in self._store.names.levels

    def __getitem__(self, name: str) -> Any:
        """Return a variable or a parameter that is already declared: a `Diagram`, or a `Categorical`."""
        return Categorical(self, name) if name in self._store.names.categoricals else self._diagram(self._symbol, name)

    def __len__(self) -> int:
        """The number of nodes held, including garbage that awaits collection."""
        return len(self._store.table)

    def __repr__(self) -> str:
        names = self._store.names
        counts = f"{len(names.places):,} variables, {len(names.levels) - len(names.places):,} parameters"
        return f"<Manager{' (exact)' if self.exact else ''} of {counts}, {len(self):,} nodes>"

    def __deepcopy__(self, memo: object) -> "Manager":
        return self  # Copies of its diagrams are those diagrams, so they stay with it.

    def __getstate__(self) -> tuple[bool, int, bool, Names]:
        return self.exact, self.node_limit, self.reorder, self._store.names

    def __setstate__(self, state: tuple[bool, int, bool, Names]) -> None:
        exact, limit, reorder, names = state
        self._store = Store(exact, limit)
        self._store.names.declare_all(names)
        self.reorder = reorder

    def _diagram(self, work: Callable[..., int], *arguments: Any) -> Diagram:
        """Return the diagram of the node that `work` makes. Only `work` may turn operands into nodes."""
        store = self._store
        with store.lock:
            return self._handle(store.attempt(work, *arguments))

    def _handle(self, node: int) -> Diagram:
        """Return the one diagram of a node. The caller has held the lock since it learned the index."""
        handles = self._store.handles
        reference = handles.get(node)
        diagram: Diagram | None = None if reference is None else reference()
        if diagram is None:
            diagram = object.__new__(Diagram)
            diagram._manager, diagram._node = self, node
            handles[node] = weakref.ref(diagram)
        return diagram

    def _symbol(self, name: str) -> int:
        return self._store.table.make(self._store.names.level(name), ZERO, ONE)

    def _node(self, operand: Operand) -> int:
        if type(operand) is not Diagram:
            if type(operand) is int and ZERO <= operand <= ONE:  # These are their own nodes, and in nearly every call.
                return operand
            if type(operand) is bool:
                raise TypeError(BOOL_OPERAND)
            return self._store.codec.encode(operand)
        if operand._manager is not self:
            raise ValueError("the diagrams belong to two different managers; move one with padd.transfer")
        return operand._node

    def _leaf(self, value: Operand) -> int:
        """As `_node`, for a value in a table or from a function, which may be a bool."""
        return self._node(int(value) if type(value) is bool else value)

    def _call(self, op: int, a: Operand, b: Operand, c: Operand = 0, d: Operand = 0) -> int:
        node = self._node
        first, second = node(a), node(b)
        if op == operators.ITE:
            self._need_boolean(first)
        elif op in _NUMERIC_ONLY:
            self._need_numeric(second, _NUMERIC_ONLY[op])
            if op != operators.DIVIDE:
                self._need_numeric(first, _NUMERIC_ONLY[op])
        return self._store.engine.run(op, first, second, node(c), node(d))

    def _connect(self, op: int, a: Operand, b: Operand) -> int:
        first, second, store = self._node(a), self._node(b), self._store
        self._need_boolean(first)
        self._need_boolean(second)
        return store.connectives.run(op, first, second, len(store.names.variables))

    def _need_boolean(self, node: int) -> None:
        if self._store.table.block.kinds[node] & NOT_BOOLEAN:
            raise ValueError(
                "a condition must have only the leaves 0 and 1; make one with a comparison, in brackets: x | (f >= 2)"
            )

    def _need_numeric(self, node: int, purpose: str) -> None:
        if self._store.table.block.kinds[node] & SYMBOLIC:
            raise ValueError(f"{purpose} needs numeric leaves, not symbolic ones; substitute the parameters first")
