"""What a MAP query returns."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Bools, Floats, Ints, Longs
from spn.model.variables import State, Variable


@dataclass(frozen=True)
class Answer:
    """One answer to one task. Its fields are those of `spn map --json`."""

    task: int
    rank: int
    status: str  # "optimal" (proven), "feasible", "infeasible" or "unknown" (time ran out before any answer).
    assignment: dict[str, State] | None
    log_value: float | None  # The network's value at the answer and the evidence, not divided by Z.
    log_bound: float | None  # No assignment has a higher `log_value`.
    log_conditional: float | None  # Log P(answer | evidence). None too if a graphical model is too wide for it.
    method: str
    seconds: float
    formulation: str | None = None  # The one whose program gave the answer; None for other methods.


@dataclass(frozen=True, eq=False)
class Answers:
    """Answers as arrays, one entry each, in order of task and rank. Indexing and iterating give `Answer`s.

    A log is NaN where an `Answer` has None.
    """

    task: Longs
    rank: Longs
    status: NDArray[np.str_]
    states: Ints  # [answer, variable]: the position of its given or chosen state, else -1.
    log_value: Floats
    log_bound: Floats
    log_conditional: Floats
    method: str
    seconds: Floats
    formulation: NDArray[np.str_]  # "" where an `Answer` has None.
    variables: Sequence[Variable] = field(repr=False)
    maximized: Bools = field(repr=False)  # [task, variable]

    def __len__(self) -> int:
        return len(self.task)

    def __iter__(self) -> Iterator[Answer]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, at: int) -> Answer:
        assignment = None
        if not math.isnan(self.log_value[at]):
            states = self.states[at].tolist()
            chosen = np.flatnonzero(self.maximized[self.task[at]]).tolist()
            assignment = {self.variables[i].name: self.variables[i].states[states[i]] for i in chosen}
        logs = _number(self.log_value[at]), _number(self.log_bound[at]), _number(self.log_conditional[at])
        head = int(self.task[at]), int(self.rank[at]), str(self.status[at]), assignment
        return Answer(*head, *logs, self.method, float(self.seconds[at]), str(self.formulation[at]) or None)


def _number(value: Any) -> float | None:
    return None if math.isnan(value) else float(value)
