"""What every formulation gives: its size before it is built, and a program that begins with the same binaries."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

import milp
from spn.base.arrays import Bools, Longs, offsets, owners
from spn.base.errors import InputError
from spn.map.programs.problem import Problem
from spn.model.variables import Variable

_LARGEST_COUNT = 10**18
_SLACK = 1e-3  # How far from 0 or 1 a solver may leave a binary.


class Size(NamedTuple):
    columns: int  # An estimate.
    excess: str = ""  # How it would pass a limit.
    exact: bool = True
    seconds: float = 0.0  # To build it, roughly.

    @property
    def fits(self) -> bool:
        return not self.excess


def limited(columns: float, limit: int, *others: tuple[int, int, str]) -> Size:
    """Compare the columns with their limit, and then each other count, given with its limit and its name."""
    columns = int(min(columns, _LARGEST_COUNT))
    for count, most, what in (columns, limit, "columns"), *others:
        if count > most:
            about = f"about {count:,}" if count < _LARGEST_COUNT else "over 10^18"
            return Size(columns, f"{about} {what}, past the limit of {most:,}")
    return Size(columns)


def count_binaries(problem: Problem) -> int:
    """Count the states of the maximised variables, and of the joint ones after them."""
    sizes, own = np.diff(problem.slot_start), len(problem.maximized)
    return int(sizes[:own][problem.maximized].sum() + sizes[own:].sum())


class Translation(NamedTuple):
    """A program, and how its objective maps to the network's value."""

    program: milp.Program
    log_scale: float
    in_logs: bool = False  # The objective stands for the log of the value, and not for the value.
    # Present if the program only bounds the value: it adds the rows that make it exact at one assignment.
    tighten: Callable[[milp.Builder, Longs], None] | None = None

    def log_value(self, objective: float) -> float:
        if self.in_logs:
            return objective + self.log_scale
        return math.log(objective) + self.log_scale if objective > 0 else -math.inf


class Indicators:
    """A program's first columns: a binary `NAME_STATE` for every state of every maximised variable."""

    def __init__(self, variables: Sequence[Variable], maximized: Bools) -> None:
        sizes = np.array([len(variable.states) for variable in variables])
        self.variables = np.flatnonzero(maximized)
        self.start = offsets(sizes[maximized])  # The columns of `variables[i]` begin at `start[i]`.
        chosen = [variables[index] for index in self.variables.tolist()]
        self.labels = [f"{variable.name}_{state}" for variable in chosen for state in variable.states]
        self.names = milp.portable_names(self.labels)
        self.column = np.full(sizes.sum(), -1)  # By slot, and -1 if its variable is not maximised.
        self.column[np.repeat(maximized, sizes)] = np.arange(len(self.names))

    def groups(self) -> list[list[str]]:
        """Return the names of each variable's columns."""
        return [self.names[first:end] for first, end in zip(self.start, self.start[1:], strict=False)]

    def builder(self) -> milp.Builder:
        """Begin a program with these columns, and the rows that give each variable one state."""
        builder = milp.Builder()
        columns = builder.add_columns(self.names, integer=True)
        builder.add_rows(len(self.variables), owners(self.start), columns, 1.0, 1.0, 1.0)
        return builder

    def chosen(self, states: Longs) -> Longs:
        """Return the columns that are 1 at an assignment."""
        return self.start[:-1] + states[self.variables]

    def values(self, states: Longs) -> dict[str, float]:
        """Return the value of each column at an assignment."""
        return dict.fromkeys(self.names, 0.0) | {self.names[column]: 1.0 for column in self.chosen(states)}

    def states(self, values: Mapping[str, float], others: Longs) -> Longs:
        """Return the assignment that these values spell. Variables that are not maximised get `others`.

        Raises:
            InputError: some variable does not have exactly one column at 1, with the rest at 0.
        """
        states = others.copy()
        for variable, group in zip(self.variables, self.groups(), strict=True):
            chosen = [state for state, name in enumerate(group) if not abs(values.get(name, 0.0)) < _SLACK]
            if len(chosen) != 1 or not abs(values[group[chosen[0]]] - 1) < _SLACK:
                found = ", ".join(f"{group[state]} = {values[group[state]]:g}" for state in chosen[:3])
                rule = f"exactly one of the columns from {group[0]} to {group[-1]} must be 1"
                found = found or "them all at 0; give the same task as for the export"
                raise InputError(f"{rule}, but the solution has {found}")
            states[variable] = chosen[0]
        return states
