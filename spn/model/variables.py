"""A network's variables, and how users' words for their states become numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spn.base.errors import InputError

State = int | float | str

MAX_STATES = 100_000


@dataclass(frozen=True)
class Variable:
    """A name and the labels of its states: `range(k)` if they have none, and `()` if it is continuous."""

    name: str
    states: Sequence[State] = range(2)

    def __post_init__(self) -> None:
        if len(self.states) > MAX_STATES:
            raise InputError(f"{self.name} has {len(self.states):,} states, past the limit of {MAX_STATES:,}")
        if not isinstance(self.states, range) or self.states != range(len(self.states)):
            labels = tuple(state.item() if isinstance(state, np.generic) else state for state in self.states)
            numbers = range(len(labels))
            object.__setattr__(self, "states", numbers if labels == tuple(numbers) else labels)

    def find(self, state: object) -> int | None:
        """Return the position of a state, given as its label or as people type it, or None.

        `2`, `2.0` and `"2"` are one state, `true` is 1, and case counts only where it tells states apart.
        """
        if type(state) is int and type(self.states) is range:
            return state if 0 <= state < len(self.states) else None
        exact = self._positions.get(state.strip() if isinstance(state, str) and state not in self._positions else state)
        return exact if exact is not None else self._loose_positions.get(_loosen(state))

    def index(self, state: object) -> int:
        """Return the position of a state, as `find` does.

        Raises:
            InputError: the variable has no such state.
        """
        position = self.find(state)
        if position is None:
            raise InputError(f"{self.name} has no state {state}; its states are {self.listed()}")
        return position

    def listed(self) -> str:
        """Return the first states, for a message."""
        return ", ".join(map(str, self.states[:12])) + (", ..." if len(self.states) > 12 else "")

    @cached_property
    def _positions(self) -> dict[object, int]:
        return {state: position for position, state in enumerate(self.states)}

    @cached_property
    def _loose_positions(self) -> dict[object, int | None]:
        positions: dict[object, int | None] = {}
        for position, state in enumerate(self.states):
            key = _loosen(state)
            positions[key] = None if key in positions else position
        return positions


def numbered_variables(numbers: Iterable[int], sizes: Sequence[int]) -> tuple[Variable, ...]:
    """Return the variables `x0`, `x1`, ... of a file that has no names."""
    states = {size: range(size) for size in set(sizes)}
    return tuple(Variable(f"x{number}", states[size]) for number, size in zip(numbers, sizes, strict=True))


def _loosen(state: object) -> object:
    text = str(state).strip().casefold()
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text
