"""A conditioned task in the form that a translation starts from, and what a solver makes of it."""

from typing import NamedTuple

from spn.base.arrays import Bools, Floats, Longs
from spn.model.circuit import Circuit


class Problem(NamedTuple):
    """A network over the maximised variables alone, whose value is the original's at the evidence.

    Its leaves are tables, and its weights positive. With nothing to maximise it is a constant:
    a sum over one empty product. Variables and slots keep the numbers that they have in the original.
    """

    circuit: Circuit
    log_weight: Floats  # One an edge; 0 under a product.
    table_start: Longs
    log_table: Floats  # -inf where a state is impossible or not allowed.
    log_upper: Floats  # By node: the search's bound on its value at any assignment. Constraints play no part.
    exclusive: Bools  # By node: it is a sum with at most one positive child at any assignment.
    slot_start: Longs
    maximized: Bools  # By variable.
    guess: Longs  # By variable: a good state if maximised, the given state if given, else -1. May break constraints.


class Outcome(NamedTuple):
    """The best assignments that a method found, best first, before they are checked on the network."""

    states: list[Longs]  # Each as `Problem.guess`.
    proven: int  # So many of the first are proven to hold their rank.
    log_bound: float  # On every assignment that is not among the proven. -inf: there is no other.
    formulation: str  # Of the last program that a solver was given, or "".
