"""Variables with any number of named states."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from padd.core.nodes import ONE, ZERO
from padd.core.states import State
from padd.diagram import Diagram, Operand

if TYPE_CHECKING:
    from padd.manager import Manager


class Categorical:
    """A variable from `Manager.categorical`. Functions take its name, and it makes diagrams that test it."""

    def __init__(self, manager: Manager, name: str) -> None:
        self.manager, self.name = manager, name
        self._states = manager._store.names.categoricals[name]

    @property
    def states(self) -> Sequence[State]:
        return self._states.values

    def __getitem__(self, state: State) -> Diagram:
        """Return the 0/1 diagram of where the variable is in `state`."""
        position, store = self._states.position(self.name, state), self.manager._store
        is_last = position == self._states.count - 1

        def work() -> int:
            node = ONE
            for level, bit in zip(store.names.bits(self.name)[::-1], self._states.code(position)[::-1], strict=True):
                children = (ZERO, node) if bit else (node, ONE if is_last else ZERO)
                node = store.table.make(level, *children)
            return node

        return self.manager._diagram(work)

    def select(self, branches: Iterable[Operand] | Mapping[State, Operand]) -> Diagram:
        """Return the diagram that equals each branch in its state. `branches` is in order, or by state."""
        chosen, manager = self._in_order(branches), self.manager

        def work() -> int:
            nodes = list(map(manager._leaf, chosen))
            last = nodes[-1]
            for level in reversed(manager._store.names.bits(self.name)):
                pairs = zip(nodes[::2], [*nodes[1::2], last], strict=False)
                nodes = [manager._store.engine.decide(level, low, high) for low, high in pairs]
            return nodes[0]

        return manager._diagram(work)

    def _in_order(self, values: Iterable[Any] | Mapping[State, Any]) -> list[Any]:
        """Return one value for each state."""
        if hasattr(values, "items"):
            found = {self._states.position(self.name, state): value for state, value in values.items()}
            values = [found[position] for position in sorted(found)]
        if not isinstance(values, Iterable) or len(values := list(values)) != self._states.count:
            raise ValueError(f"{self.name!r} needs one value for each of {self._states}")
        return list(values)

    def __eq__(self, other: object) -> Any:
        """Return the 0/1 diagram of where the variable is in a state, or in the same one as another variable."""
        if not isinstance(other, Categorical):
            return self[other]
        shared = set(other.states)
        return self.select([other[state] if state in shared else 0 for state in self.states])

    def __ne__(self, other: object) -> Any:
        return ~(self == other)

    __hash__ = object.__hash__
    __iter__ = None  # Or Python would iterate by asking for the states 0, 1, 2...

    def __repr__(self) -> str:
        return f"<Categorical {self.name!r} with {self._states}>"
