"""The states of a variable, and the bits that spell them.

A state's code is its position in binary, the highest bit first. Codes past the last state mean the last state.
So any operation on diagrams gives a diagram of states, equal functions have one diagram, and only sums and
counts need to leave the spare codes out.
"""

import math
import numbers
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from padd.expression import as_bit
from padd.plumbing.records import Longs

State = Any  # A string or a number.
MOST_STATES = 1 << 24


class States:
    def __init__(self, states: int | Iterable[State]) -> None:
        if isinstance(states, numbers.Integral):
            states = range(states)
        if isinstance(states, str | set | frozenset) or not isinstance(states, Iterable):
            raise TypeError(f"states must be a list or their number, not {type(states).__name__}")
        self.values: Sequence[State] = states if isinstance(states, range) else tuple(map(_plain_state, states))
        self.count = len(self.values)
        if not 0 < self.count <= MOST_STATES:
            raise ValueError(f"a variable may have from 1 to {MOST_STATES:,} states, not {self.count:,}")
        if not isinstance(states, range) and len(self._positions) < self.count:
            twice = next(state for place, state in enumerate(self.values) if self._positions[state] != place)
            raise ValueError(f"the state {twice!r} is listed twice")
        self.width = max(1, (self.count - 1).bit_length())
        self.has_spare_codes = self.count < 1 << self.width

    @cached_property
    def _positions(self) -> dict[State, int]:
        return dict(zip(self.values, range(self.count), strict=True))

    def position(self, name: str, state: State) -> int:
        try:
            return self._positions[state]
        except (KeyError, TypeError):
            raise ValueError(f"{name!r} has {self}, and not {state!r}") from None

    def code(self, position: int) -> list[int]:
        return [position >> shift & 1 for shift in reversed(range(self.width))]

    def meanings(self) -> Longs:
        """Return the position of the state that each code means."""
        return np.minimum(np.arange(1 << self.width), self.count - 1)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, States) or type(self) is not type(other):
            return False
        return self.values == other.values or tuple(self.values) == tuple(other.values)

    def __str__(self) -> str:
        return "the states " + ", ".join(map(repr, self.values[:8])) + ", ..." * (self.count > 8)


class _Bit(States):
    """The states of a variable that is not categorical."""

    def position(self, name: str, state: State) -> int:
        return as_bit(name, state)

    def __str__(self) -> str:
        return "the values 0 and 1"

    def __reduce__(self) -> str:
        return "BIT"


def _plain_state(state: State) -> State:
    state = state.item() if isinstance(state, np.generic) else state
    if not isinstance(state, str | int | float):
        raise TypeError(f"a state must be a string or a number, not {type(state).__name__}")
    if isinstance(state, float) and not math.isfinite(state):
        raise ValueError(f"a state cannot be {state}")
    return state


BIT = _Bit(2)
