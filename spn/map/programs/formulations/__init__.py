"""The table of formulations, the choice among them, and the way from a conditioned problem to a program."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import milp
from spn.base.arrays import Longs
from spn.base.errors import InputError
from spn.constraints.forms import Constraints, hold
from spn.map.programs.formulations.by_variable import ORDERINGS, by_variable_program, by_variable_size
from spn.map.programs.formulations.compact import compact_program, compact_size
from spn.map.programs.formulations.constraint_rows import add_constraints
from spn.map.programs.formulations.flow import log_program, log_size
from spn.map.programs.formulations.tabulation import Tabulated
from spn.map.programs.formulations.translation import Indicators, Size, Translation
from spn.map.programs.problem import Problem, log_values, mixtures


class Formulation(NamedTuple):
    """One way to write a problem as a program. Both functions take the ordering."""

    name: str
    size: Callable[[Tabulated, str, float], Size]  # It may stop counting once building would take so many seconds.
    program: Callable[[Tabulated, Indicators, str], Translation]
    in_logs: bool  # Then no answer is too small for a solver to see.


COMPACT = Formulation("compact", compact_size, compact_program, False)
BY_VARIABLE = Formulation("by-variable", by_variable_size, by_variable_program, False)
LOG = Formulation("log", log_size, log_program, True)
FORMULATIONS = {formulation.name: formulation for formulation in (COMPACT, BY_VARIABLE, LOG)}


class Posed(NamedTuple):
    """A task as a formulation takes it."""

    problem: Problem
    constraints: Constraints
    indicators: Indicators

    def log_value(self, states: Longs) -> float:
        """Return the log of the value at an assignment, or -inf if it breaks a constraint."""
        is_answer = hold(self.constraints, self.problem.slot_start, states[np.newaxis])[0]
        return float(log_values(self.problem, states)[-1]) if is_answer else -math.inf


def check_options(formulation: str, ordering: str = ORDERINGS[0], solver: str = milp.SOLVERS[0]) -> None:
    """Refuse a formulation, ordering or solver that does not exist."""
    for kind, given, known in (
        ("formulation", formulation, ("auto", *FORMULATIONS)),
        ("ordering", ordering, ORDERINGS),
        ("solver", solver, milp.SOLVERS),
    ):
        if given not in known:
            raise InputError(f"unknown {kind} {given}; choose from {', '.join(known)}")


def choose_formulation(tabulated: Tabulated) -> Formulation:
    """Return an exact formulation. Where `log` is exact, it is also the smallest and the best scaled."""
    return COMPACT if mixtures(tabulated.problem).any() else LOG


def check_fits(tabulated: Tabulated, formulation: Formulation, ordering: str = ORDERINGS[0]) -> None:
    """Refuse a formulation that would pass its limit, and name one that does not."""
    if excess := formulation.size(tabulated, ordering, math.inf).excess:
        other = choose_formulation(tabulated)
        is_way_out = other is not formulation and other.size(tabulated, ordering, math.inf).fits
        advice = f"{other.name} formulation fits" if is_way_out else "log formulation fits, but only bounds the optimum"
        raise InputError(f"the {formulation.name} formulation would have {excess}; the {advice}")


def formulate(
    posed: Posed, tabulated: Tabulated, formulation: Formulation, ordering: str = ORDERINGS[0]
) -> Translation:
    """Return the program of a task, with rows for its constraints. `tabulated` is its problem, or a part of it."""
    translation = formulation.program(tabulated, posed.indicators, ordering)
    if not posed.constraints.restrict:
        return translation
    builder = milp.Builder(translation.program)
    add_constraints(builder, posed.constraints, posed.problem, posed.indicators)
    return translation._replace(program=builder.build())
