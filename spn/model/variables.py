"""A network's variables, and how users' words for their states become numbers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Bools, Longs
from spn.base.errors import InputError
from spn.model.naming import bare, fold

State = int | float | str

MAX_STATES = 100_000

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,9})?")
_WORD = re.compile(r"[^\W\d_]+")
_TRUTH = {"true": "1", "false": "0"}


@dataclass(frozen=True, init=False)
class Variable:
    """A name and the labels of its states: `range(k)` or just `k` if they have none, and `()` if it is continuous."""

    name: str
    states: Sequence[State]

    def __init__(self, name: str, states: Iterable[State] | int = range(2)) -> None:
        if not isinstance(name, str):
            raise InputError(f"a variable's name is text, not {name!r}")
        if type(states) is not range or states != range(min(states.stop, MAX_STATES)):
            states = _labels(name, states)
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "states", states)

    def find(self, state: object) -> int | None:
        """Return the position of a state, given as its label or as people type it, or None.

        `2`, `2.0` and `"2"` are one state, and `true` is 1. So are `red`, `Red` and `RED`, unless that is what tells
        states apart. Any other mix of cases is taken to mean something: `MW` is not `mW`.
        """
        if type(state) is int and type(self.states) is range:
            return state if 0 <= state < len(self.states) else None
        try:
            if state is None or state in self._positions:
                return self._positions.get(state)
        except TypeError:  # A list, say.
            return None
        text = bare(str(state))
        if text in self._positions:
            return self._positions[text]
        positions = self._loose_positions
        position = next((positions[key] for key in _loose(text) if key in positions), None)
        if position is None:
            return None
        label = bare(str(self.states[position]))
        is_alike = has_plain_case(text) if has_plain_case(label) else text.islower() or _cases(text) == _cases(label)
        return position if is_alike else None

    def index(self, state: object) -> int:
        """Return the position of a state, as `find` does.

        Raises:
            InputError: the variable has no such state.
        """
        position = self.find(state)
        if position is None:
            raise InputError(self.lacks(state))
        return position

    def lacks(self, state: object) -> str:
        """Say that this is no state, or no number."""
        if not self.states:
            return f"{self.name} takes a finite number, not {state}"
        return f"{self.name} has no state {state}; its states are {self.listed()}"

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
            for key in _loose(bare(str(state))):
                positions[key] = None if key in positions else position
        return positions


def numbered_variables(numbers: Iterable[int], sizes: Sequence[int]) -> tuple[Variable, ...]:
    """Return the variables `x0`, `x1`, ... of a file that has no names."""
    states = {size: range(size) for size in set(sizes)}
    return tuple(Variable(f"x{number}", states[size]) for number, size in zip(numbers, sizes, strict=True))


def sizes_of(variables: Iterable[object]) -> Longs:
    """Return the number of states of each variable, and 0 for a continuous one."""
    return np.array([len(v.states) if isinstance(v, Variable) else 0 for v in variables], dtype=np.int64)


def are_values(cells: NDArray[Any], sizes: Longs | int) -> Bools:
    """Tell which cells are the position of one of that many states or, where the size is 0, a finite number."""
    is_state = (cells >= 0) & (cells < sizes) & (cells == np.rint(cells))
    return np.asarray(is_state if np.all(sizes) else is_state | ((sizes == 0) & np.isfinite(cells)))


def has_plain_case(text: str) -> bool:
    """Whether each word is in lower, upper or title case."""
    return all(word in (word.lower(), word.upper(), word.title()) for word in _WORD.findall(text))


def _cases(text: str) -> list[bool]:
    return [letter.isupper() for letter in text if letter.isalpha()]


def _loose(text: str) -> list[object]:
    """Return a text without its case, and then any number that it stands for. A float would confuse long codes."""
    number = _TRUTH.get(text := fold(text), text)
    return [text, Decimal(number)] if _NUMBER.fullmatch(number) else [text]


def _labels(name: str, states: Iterable[State] | int) -> Sequence[State]:
    if isinstance(states, int | np.integer) and states > 0:
        states = range(states)
    if not isinstance(states, Iterable):
        raise InputError(f"the states of {name} are a list of labels, or their number, or () if it is continuous")
    if not isinstance(states, range):
        states = sorted(states, key=str) if isinstance(states, set | frozenset) else list(states)
    if states[MAX_STATES:]:
        raise InputError(f"{name} is past the limit of {MAX_STATES:,} states")
    labels = tuple(state.item() if isinstance(state, np.generic) else state for state in states)
    return range(len(labels)) if labels == tuple(range(len(labels))) else labels
