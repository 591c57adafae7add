"""What every method writes its findings into, before they are checked and become `Answers`."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from padd.plumbing.references import by_reference
from spn.base.arrays import Floats, Ints, Longs


@by_reference
class Results(NamedTuple):
    states: Ints  # [row, rank, variable]: the position of its given or chosen state, else -1.
    log_value: Floats  # [row, rank], NaN where there is no answer.
    proven: Longs  # By row: so many of the first answers are proven to hold their rank.
    log_rest: Floats  # By row: a bound on the assignments that are not among its answers.
    log_evidence: Floats
    seconds: Floats
    formulation: NDArray[np.str_]  # By row: the one whose program gave the answer, or "".

    def put(self, rows: slice | Longs, part: "Results") -> None:
        for name in self._fields:
            getattr(self, name)[rows] = getattr(part, name)

    def view(self, rows: slice) -> "Results":
        return Results._make(column[rows] for column in self)


def empty_results(rows: int, top: int, variables: int) -> Results:
    """Return results that claim nothing."""
    return Results(
        states=np.full((rows, top, variables), -1, dtype=np.int32),
        log_value=np.full((rows, top), math.nan),
        proven=np.zeros(rows, dtype=np.int64),
        log_rest=np.full(rows, math.inf),
        log_evidence=np.full(rows, math.nan),
        seconds=np.zeros(rows),
        formulation=np.zeros(rows, dtype="U16"),
    )
