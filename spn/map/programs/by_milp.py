"""Proven answers from a MILP solver, whose word is taken only where an exact evaluation bears it out."""

import math

import numpy as np

import milp
from spn.base.arrays import Longs
from spn.base.progress import Report
from spn.base.stopwatch import Stopwatch
from spn.map.job import Job, Options
from spn.map.programs.formulations import (
    FORMULATIONS,
    LOG,
    Formulation,
    Posed,
    check_fits,
    check_options,
    choose_formulation,
    formulate,
)
from spn.map.programs.formulations.by_variable import ORDERINGS
from spn.map.programs.formulations.tabulation import tabulate
from spn.map.programs.formulations.translation import Translation
from spn.map.programs.posing import log_evidence, pose, well_scaled
from spn.map.programs.problem import prune
from spn.map.results import Results

Assignment = tuple[int, ...]

_GAP = 9e-7  # In logs. A proof is promised to 1e-6, and the rest is left for the solver's own error.
_LOG_NEGLIGIBLE = math.log(1e-7)
_MOST_MISSES = 2  # Answers that an exact program may overrate before it is given up.


def by_milp(job: Job, report: Report | None, results: Results) -> None:
    check_options(job.options.formulation, solver=job.options.solver)
    rows = len(job.tasks.cells)
    results.log_evidence[:] = results.log_rest[:] = log_evidence(job)
    for row in range(rows):
        if report:
            report(row / rows, f"task {row + 1:,} of {rows:,}")
        with Stopwatch() as stopwatch:
            if plain := pose(task := job.part(slice(row, row + 1))):
                ledger = _Ledger(plain, job.options, stopwatch)
                try:
                    _solve(task, ledger)
                finally:  # Ctrl-C keeps what was found.
                    ledger.record(results, row)


def _solve(job: Job, ledger: "_Ledger") -> None:
    """Find the best assignments of one task. Only `auto` hands on to `log` what it cannot prove.

    Raises:
        InputError: a formulation that is named would pass its size limit.
    """
    named, tabulated = FORMULATIONS.get(job.options.formulation), tabulate(ledger.plain.problem)
    if named:
        check_fits(tabulated, named)
    if not (named or choose_formulation(tabulated)).in_logs:
        posed, guess = well_scaled(job, ledger.plain, ledger.seconds_left())
        ledger.offer(guess)
        _attempt(ledger, posed, named)
    if not named or named.in_logs:
        _attempt(ledger, ledger.plain, LOG)


class _Ledger:
    """What is known so far, whichever program found it."""

    def __init__(self, plain: Posed, options: Options, stopwatch: Stopwatch) -> None:
        self.plain, self.top, self.solver, self._stopwatch = plain, options.top, options.solver, stopwatch
        self._time_limit = math.inf if options.time_limit is None else options.time_limit
        self.formulation = ""  # Of the last program that a solver was given.
        self.proven: dict[Assignment, float] = {}
        self.candidates: dict[Assignment, float] = {}  # Answers not yet proven, with their exact values.
        self.log_rest = float(plain.problem.log_upper[-1])  # A bound on every other assignment.
        self.offer(plain.problem.guess)

    @property
    def best_value(self) -> float:
        return max(self.candidates.values(), default=-math.inf)

    @property
    def is_over(self) -> bool:
        return len(self.proven) == self.top or self.log_rest == -math.inf or self.seconds_left() <= 0

    def seconds_left(self) -> float:
        return self._time_limit - self._stopwatch.seconds

    def log_negligible(self, log_floor: float) -> float:
        """Return an amount that is too small to matter to any answer that a program with this floor could prove."""
        known = self.best_value if len(self.proven) + 1 == self.top else -math.inf
        return max(known, log_floor) + _LOG_NEGLIGIBLE

    def offer(self, states: Longs) -> Assignment:
        """Evaluate an assignment exactly, and keep it if it is an answer."""
        value, assignment = self.plain.log_value(states), tuple(states.tolist())
        if value > -math.inf and assignment not in self.proven:
            self.candidates[assignment] = value
        return assignment

    def record_bound(self, log_rest: float) -> list[Assignment]:
        """Record a bound on the assignments not yet met, and return the candidates that it proves."""
        self.log_rest = min(self.log_rest, log_rest)
        ranked = _best_first(self.candidates)[: self.top - len(self.proven)]
        fresh = [each for each in ranked if self.candidates[each] + _GAP >= self.log_rest]
        self.proven |= {each: self.candidates.pop(each) for each in fresh}
        return fresh

    def record(self, results: Results, row: int) -> None:
        values = self.proven | self.candidates
        for rank, each in enumerate((_best_first(self.proven) + _best_first(self.candidates))[: self.top]):
            results.states[row, rank], results.log_value[row, rank] = each, values[each]
        results.log_rest[row] = min(max(self.log_rest, self.best_value), results.log_rest[row])
        results.proven[row], results.formulation[row] = len(self.proven), self.formulation
        results.seconds[row] = self._stopwatch.seconds


def _best_first(values: dict[Assignment, float]) -> list[Assignment]:
    return sorted(values, key=values.__getitem__, reverse=True)


def _attempt(ledger: _Ledger, posed: Posed, named: Formulation | None) -> None:
    """Prove what one formulation can, unless it would be built too late. Without a name, it must suit the task."""
    if ledger.is_over:
        return
    log_floor = -math.inf if named and named.in_logs else posed.problem.log_upper[-1] + math.log(milp.RELATIVE_FLOOR)
    # A good answer that lies below the program's floor is a sign that the best one does too.
    if not named and -math.inf < ledger.best_value < log_floor:
        return
    pruned, log_dropped = prune(posed.problem, ledger.log_negligible(float(log_floor)))
    tabulated = tabulate(pruned)
    formulation = named or choose_formulation(tabulated)
    size = formulation.size(tabulated, ORDERINGS[0], ledger.seconds_left())
    if (named or size.fits) and size.seconds < ledger.seconds_left():
        translation = formulate(posed, tabulated, formulation)
        ledger.formulation = formulation.name
        _solve_in_rounds(ledger, translation, log_dropped)


def _solve_in_rounds(ledger: _Ledger, translation: Translation, log_dropped: float) -> None:
    """Solve, enter the result in the ledger, and tighten, until the program can prove no more."""
    indicators, guess = ledger.plain.indicators, ledger.plain.problem.guess
    builder = milp.Builder(translation.program)
    excluded: set[Assignment] = set()
    tight = {tuple(guess.tolist())}
    settled, misses = list(ledger.proven), 0
    while misses <= _MOST_MISSES and not ledger.is_over:
        for assignment in settled:
            columns = indicators.chosen(np.array(assignment)).tolist()
            builder.add_row(columns, [1.0] * len(columns), upper=len(columns) - 1)
        excluded.update(settled)
        known = [each for each in _best_first(ledger.candidates) if each not in excluded][:1]
        start = indicators.values(np.array(known[0])) if known else None
        result = milp.solve(builder.build(), ledger.solver, ledger.seconds_left(), start)
        found = ledger.offer(indicators.states(result.values, guess)) if result.values else None
        log_bound = float(np.logaddexp(translation.log_value(result.bound), log_dropped))
        if any(value > log_bound + _GAP for each, value in ledger.candidates.items() if each not in excluded):
            return  # An answer refutes the solver's bound.
        settled = ledger.record_bound(log_bound)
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
