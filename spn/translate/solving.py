"""Proven answers from a MILP solver, whose word is taken only where an exact evaluation bears it out."""

import math
import time
from collections.abc import Sequence

import numpy as np

import milp
from spn.arrays import Longs
from spn.constraints import holds
from spn.constraints.model import Constraints
from spn.map.problem import Outcome, Problem
from spn.translate.build import translate
from spn.translate.passes import log_values, prune
from spn.translate.sizes import check_fits, check_options, choose_for_solving
from spn.translate.translation import Indicators, Translation
from spn.variables import Variable

Assignment = tuple[int, ...]

_GAP = 5e-7  # In logs. A proof is promised to 1e-6, and the rest is left for the solver's own error.
_LOG_NEGLIGIBLE = math.log(1e-7)
_MOST_MISSES = 3  # Answers that an exact program may overrate before it is given up.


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
    """
    check_options(formulation, solver=solver)
    if formulation != "auto":
        check_fits(problem, formulation)
    ledger = _Ledger(problem, constraints, Indicators(names, problem.maximized), top)
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    for attempt in dict.fromkeys((formulation, "log")):
        if ledger.is_complete or time.monotonic() >= deadline:
            break
        pruned, log_dropped = prune(problem, ledger.log_negligible(attempt))
        if attempt == "auto" and (attempt := choose_for_solving(pruned)) == "log":
            continue
        translation = translate(pruned, constraints, ledger.indicators, attempt)
        # A good answer that lies below the program's floor is a sign that the best one does too.
        guess = max(ledger.best_value, log_values(problem, problem.guess)[-1])
        if not -math.inf < guess < translation.log_value(translation.program.floor):
            _prove(ledger, translation, log_dropped, solver, deadline)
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

    def log_negligible(self, formulation: str) -> float:
        """Return an amount that is too small to matter to any answer that this formulation could prove."""
        known = self.best_value if len(self.proven) + 1 == self.top else -math.inf
        floor = (
            -math.inf if formulation == "log" else self.problem.log_upper[-1] + math.log(milp.RELATIVE_FLOOR)
        )
        return float(max(known, floor)) + _LOG_NEGLIGIBLE

    def offer(self, states: Longs) -> None:
        value, assignment = float(log_values(self.problem, states)[-1]), tuple(states.tolist())
        is_answer = value > -math.inf and holds(self.constraints, self.problem.slot_start, states)
        if is_answer and assignment not in self.proven:
            self.candidates[assignment] = value

    def record_bound(self, log_rest: float) -> list[Assignment]:
        """Record a bound on the assignments not yet met, and return the candidates that it proves."""
        self.log_rest = min(self.log_rest, log_rest)
        ranked = _best_first(self.candidates)[: self.top - len(self.proven)]
        fresh = [each for each in ranked if self.candidates[each] + _GAP >= self.log_rest]
        self.proven |= {each: self.candidates.pop(each) for each in fresh}
        return fresh

    def outcome(self) -> Outcome:
        ranked = (_best_first(self.proven) + _best_first(self.candidates))[: self.top]
        return Outcome(
            [np.array(each) for each in ranked], len(self.proven), max(self.log_rest, self.best_value)
        )


def _best_first(values: dict[Assignment, float]) -> list[Assignment]:
    return sorted(values, key=values.__getitem__, reverse=True)


def _prove(
    ledger: _Ledger, translation: Translation, log_dropped: float, solver: str, deadline: float
) -> None:
    """Solve again and again, until the ledger is complete, time is up, or the program can prove no more."""
    indicators, builder = ledger.indicators, milp.Builder(translation.program)
    excluded: set[Assignment] = set()
    tightened = {tuple(ledger.problem.guess.tolist())}
    to_exclude, misses = list(ledger.proven), 0
    while not ledger.is_complete and misses <= _MOST_MISSES:
        for assignment in set(to_exclude) - excluded:
            columns = indicators.chosen(np.array(assignment)).tolist()
            builder.add_row(columns, [1.0] * len(columns), upper=len(columns) - 1)
        excluded.update(to_exclude)
        known = max(ledger.candidates.keys() - excluded, key=ledger.candidates.__getitem__, default=None)
        start = None if known is None else indicators.values(np.array(known))
        result = milp.solve(builder.build(), solver, deadline - time.monotonic(), start)
        if result.values:
            states = indicators.states(result.values, ledger.problem.guess)
            ledger.offer(states)
        log_bound = float(np.logaddexp(translation.log_value(result.bound), log_dropped))
        if any(value > log_bound + _GAP for each, value in ledger.candidates.items() if each not in excluded):
            return  # The solver's bound is refuted.
        if to_exclude := ledger.record_bound(log_bound):
            continue
        if result.status != "optimal":
            return
        assignment = tuple(states.tolist())
        if translation.tighten and assignment not in tightened:
            tightened.add(assignment)
            translation.tighten(builder, states)
        else:
            to_exclude = [assignment]
            misses += translation.formulation != "log"
