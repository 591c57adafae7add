"""Proven answers from a MILP solver, whose word is taken only where an exact evaluation bears it out."""

import itertools
import math
import time
from collections.abc import Iterator, Sequence

import numpy as np

import milp
from spn.base.arrays import Longs
from spn.constraints import holds
from spn.constraints.forms import Constraints
from spn.map.programs.by_variable import ORDERINGS
from spn.map.programs.formulations import (
    FORMULATIONS,
    LOG,
    Formulation,
    check_fits,
    check_options,
    choose_formulation,
    formulate,
)
from spn.map.programs.node_values import log_values, prune
from spn.map.programs.problem import Outcome, Problem
from spn.map.programs.tabulation import tabulate
from spn.map.programs.translation import Indicators, Translation
from spn.model.variables import Variable

Assignment = tuple[int, ...]

_GAP = 9e-7  # In logs. A proof is promised to 1e-6, and the rest is left for the solver's own error.
_LOG_NEGLIGIBLE = math.log(1e-7)
_MOST_MISSES = 2  # Answers that an exact program may overrate before it is given up.
_SCOUTING_SECONDS = 5.0


class Stopped(KeyboardInterrupt):
    """Ctrl-C, with what had been found."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__()
        self.outcome = outcome


def solve_problem(
    problem: Problem,
    constraints: Constraints,
    names: Sequence[Variable],
    *,
    formulation: str = "auto",
    solver: str = "highs",
    time_limit: float | None = None,
    top: int = 1,
) -> Outcome:
    """Return the `top` best assignments. Whatever the formulation cannot resolve is handed on to `log`.

    Raises:
        InputError: the formulation would pass its size limit.
        Stopped: on Ctrl-C.
    """
    seconds, started = math.inf if time_limit is None else time_limit, time.monotonic()
    check_options(formulation, solver=solver)
    named = FORMULATIONS.get(formulation)
    if named and named is not LOG:
        check_fits(tabulate(problem), named)
    ledger = _Ledger(problem, constraints, Indicators(names, problem.maximized), top)
    try:
        if named is not LOG and not ledger.candidates:
            # The guess is no answer. One round of `log` finds a good one, which the others are slow to do.
            _attempt(ledger, LOG, solver, started + min(seconds / 3, _SCOUTING_SECONDS), rounds=1)
        if named is not LOG:
            _attempt(ledger, named, solver, started + seconds)
        _attempt(ledger, LOG, solver, started + seconds)
    except KeyboardInterrupt:
        raise Stopped(ledger.outcome()) from None
    return ledger.outcome()


class _Ledger:
    """What is known so far, whichever program found it."""

    def __init__(self, problem: Problem, constraints: Constraints, indicators: Indicators, top: int) -> None:
        self.problem, self.constraints, self.indicators, self.top = problem, constraints, indicators, top
        self.proven: dict[Assignment, float] = {}
        self.candidates: dict[Assignment, float] = {}  # Answers not yet proven, with their exact values.
        self.log_rest = float(problem.log_upper[-1])  # A bound on every other assignment.
        self.offer(problem.guess)

    @property
    def best_value(self) -> float:
        return max(self.candidates.values(), default=-math.inf)

    @property
    def is_complete(self) -> bool:
        return len(self.proven) == self.top or self.log_rest == -math.inf

    def log_negligible(self, in_logs: bool) -> float:
        """Return an amount that is too small to matter to any answer that this formulation could prove."""
        known = self.best_value if len(self.proven) + 1 == self.top else -math.inf
        floor = -math.inf if in_logs else self.problem.log_upper[-1] + math.log(milp.RELATIVE_FLOOR)
        return float(max(known, floor)) + _LOG_NEGLIGIBLE

    def offer(self, states: Longs) -> Assignment:
        """Evaluate an assignment exactly, and keep it if it is an answer."""
        value, assignment = float(log_values(self.problem, states)[-1]), tuple(states.tolist())
        is_answer = value > -math.inf and holds(self.constraints, self.problem.slot_start, states)
        if is_answer and assignment not in self.proven:
            self.candidates[assignment] = value
        return assignment

    def record_bound(self, log_rest: float) -> list[Assignment]:
        """Record a bound on the assignments not yet met, and return the candidates that it proves."""
        self.log_rest = min(self.log_rest, log_rest)
        ranked = _best_first(self.candidates)[: self.top - len(self.proven)]
        fresh = [each for each in ranked if self.candidates[each] + _GAP >= self.log_rest]
        self.proven |= {each: self.candidates.pop(each) for each in fresh}
        return fresh

    def outcome(self) -> Outcome:
        ranked = (_best_first(self.proven) + _best_first(self.candidates))[: self.top]
        return Outcome([np.array(each) for each in ranked], len(self.proven), max(self.log_rest, self.best_value))


def _best_first(values: dict[Assignment, float]) -> list[Assignment]:
    return sorted(values, key=values.__getitem__, reverse=True)


def _attempt(
    ledger: _Ledger, named: Formulation | None, solver: str, deadline: float, rounds: int | None = None
) -> None:
    """Prove what one formulation can. It is passed over if it would be built too late, or be badly scaled."""
    if ledger.is_complete or time.monotonic() >= deadline:
        return
    pruned, log_dropped = prune(ledger.problem, ledger.log_negligible(bool(named and named.in_logs)))
    tabulated = tabulate(pruned)
    formulation = named or choose_formulation(tabulated)
    if not named and formulation is LOG:
        return
    if time.monotonic() + formulation.size(tabulated, ORDERINGS[0]).columns * formulation.seconds_per_column > deadline:
        return
    translation = formulate(tabulated, ledger.constraints, ledger.indicators, formulation)
    # A good answer that lies below the program's floor is a sign that the best one does too.
    if -math.inf < ledger.best_value < translation.log_value(translation.program.floor):
        return
    for _ in itertools.islice(_rounds(ledger, translation, log_dropped, solver, deadline), rounds):
        if ledger.is_complete or time.monotonic() >= deadline:
            break


def _rounds(
    ledger: _Ledger, translation: Translation, log_dropped: float, solver: str, deadline: float
) -> Iterator[None]:
    """Solve, enter the result in the ledger, yield, and tighten, until the program can prove no more."""
    indicators, builder = ledger.indicators, milp.Builder(translation.program)
    excluded: set[Assignment] = set()
    tight = {tuple(ledger.problem.guess.tolist())}
    settled, misses = list(ledger.proven), 0
    while misses <= _MOST_MISSES:
        for assignment in settled:
            columns = indicators.chosen(np.array(assignment)).tolist()
            builder.add_row(columns, [1.0] * len(columns), upper=len(columns) - 1)
        excluded.update(settled)
        known = [each for each in _best_first(ledger.candidates) if each not in excluded][:1]
        start = indicators.values(np.array(known[0])) if known else None
        result = milp.solve(builder.build(), solver, deadline - time.monotonic(), start)
        found = ledger.offer(indicators.states(result.values, ledger.problem.guess)) if result.values else None
        log_bound = float(np.logaddexp(translation.log_value(result.bound), log_dropped))
        if any(value > log_bound + _GAP for each, value in ledger.candidates.items() if each not in excluded):
            return  # An answer refutes the solver's bound.
        settled = ledger.record_bound(log_bound)
        yield
        if settled:
            continue
        if found is None or result.bound <= translation.program.floor:
            return
        if translation.tighten and found not in tight:
            tight.add(found)
            translation.tighten(builder, np.array(found))
        else:
            settled = [found]
            misses += not translation.in_logs
