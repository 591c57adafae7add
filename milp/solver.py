"""Solving a program, without taking a solver's word where it is known to be wrong."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from milp.backends import Result, bound_of_columns, is_available, run
from milp.program import Program

SOLVERS = ("highs", "cbc")

_NO_ANSWER = Result("unknown", {}, None, math.inf)
_GAP = 7e-7
_MOST_ROUNDS = 4
_CHEAP_NONZEROS = 2_500
_CHALLENGE_SECONDS = 0.5
# With terms down to 1e-7, HiGHS cuts off the optimum of about one badly scaled program in a thousand.
_SMALLEST_TERM = 1e-6
_LARGEST_EXPONENT = 14  # Of 2, in a row. Past it, a coefficient's rounding error nears the solvers' tolerances.
_VIOLATION, _ROUNDING = 1e-6, 1e-14  # A row may be off by the first, plus the second times the size of its terms.


def solve(
    program: Program, solver: str = "highs", time_limit: float | None = None, start: Mapping[str, float] | None = None
) -> Result:
    """Maximise a program with zero gaps and strict tolerances, silently, on one thread.

    The solver sees a relaxation without the tiny terms that mislead it, and its answer is then recomputed on
    the program itself. The status is `optimal` only if that value reaches `program.floor` and agrees with
    the solver's bound to 1e-6. On a small program, the other solver also tries to do better.

    `start` gives integer columns of a known answer, and the solver then looks only for a better one.
    `time_limit` is in seconds, and includes loading. Ctrl-C stops the solver.
    """
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    if (solver := solver.lower()) not in SOLVERS:
        raise ValueError(f"unknown solver {solver}; choose from {', '.join(SOLVERS)}")
    original, program = _with_rows_scaled(program, math.inf), _with_rows_scaled(program, _LARGEST_EXPONENT)
    relaxed = _without_tiny_terms(program)
    in_doubt = program.floor > 0 or relaxed.nonzeros < program.nonzeros
    best = _checked(original, _complete(program, start, solver, deadline)) if start else _NO_ANSWER
    bound, cutoff = bound_of_columns(program), -math.inf
    if _is_closed(program, best, bound):
        return best._replace(status="optimal", bound=max(bound, _worth(best)))
    settled = best.values if best.status == "optimal" and program.integer.any() else {}
    for _ in range(_MOST_ROUNDS):
        if settled and _is_binary(program):
            relaxed = _excluding(relaxed, settled)
            if best.values and _worth(best) >= program.floor:
                # Only a better answer is of use now. From a row that says so, presolve can fix many columns.
                cutoff = _worth(best) + _tolerance(program, _worth(best)) / 2
                relaxed = relaxed.with_row(_costs(program), lower=cutoff)
        claim = _run_and_challenge(relaxed, solver, deadline, {} if cutoff > -math.inf else best.values or None)
        if claim.status == "unbounded" or (claim.status == "infeasible" and not best.values):
            return _why_no_optimum(relaxed, original, claim, solver, deadline)
        is_finished = claim.status in ("optimal", "infeasible")
        bound = max(claim.bound if is_finished else min(claim.bound, bound), cutoff, program.floor)
        answer = _checked(original, claim)
        if claim.status == "optimal" and (in_doubt or not answer.values):
            answer = _checked(original, _recompute(program, claim, solver, deadline))
        best, settled = max(best, answer, key=_worth), claim.values
        if not is_finished or answer.status not in ("optimal", "infeasible"):
            break
        if _is_closed(program, best, bound):
            return best._replace(status="optimal", bound=max(bound, _worth(best)))
        if not settled or bound <= program.floor or not _is_binary(program):
            break
    return best._replace(status="feasible" if best.values else "unknown", bound=max(bound, _worth(best)))


def _worth(result: Result) -> float:
    return -math.inf if result.objective is None else result.objective


def _costs(program: Program) -> dict[str, float]:
    return {program.names[column]: program.objective[column] for column in program.objective.nonzero()[0]}


def _checked(program: Program, answer: Result) -> Result:
    """Return the answer, or none if it breaks a row by more than a solver's tolerance should let it."""
    if not answer.values:
        return answer
    terms = program.value * np.array(list(answer.values.values()))[program.column]
    totals, sizes = (np.bincount(program.row, each, program.rows) for each in (terms, np.abs(terms)))
    broken = np.maximum(program.row_lower - totals, totals - program.row_upper) > _VIOLATION + _ROUNDING * sizes
    if not broken.any():
        return answer
    # A row of integers alone rules this choice of them out. Another may yet hold at other continuous values.
    broken[program.row[~program.integer[program.column]]] = False
    return _NO_ANSWER._replace(status="infeasible" if broken.any() else "unknown")


def _run_and_challenge(program: Program, solver: str, deadline: float, start: Mapping[str, float] | None) -> Result:
    """Where it is cheap, let the other solver try to refute a proof, since a few are false."""
    began = time.monotonic()
    claim = run(program, solver, deadline, start)
    is_doubtful = program.nonzeros <= _CHEAP_NONZEROS or not _is_binary(program)
    if claim.status not in ("optimal", "infeasible") or not program.integer.any() or not is_doubtful:
        return claim
    now, other = time.monotonic(), SOLVERS[1 - SOLVERS.index(solver)]
    if not is_available(other):
        return claim
    rival = run(program, other, min(deadline, now + _CHALLENGE_SECONDS + 2 * (now - began)))
    is_refuted = rival.objective is not None and rival.objective - _tolerance(program, rival.objective) > claim.bound
    return rival if is_refuted else claim


def _why_no_optimum(relaxed: Program, original: Program, claim: Result, solver: str, deadline: float) -> Result:
    """Tell infeasible from unbounded, which solvers confuse. The second takes an answer, and a ray that improves it."""
    is_limited = np.isfinite(np.where(relaxed.objective > 0, relaxed.upper, relaxed.lower))
    if is_limited[relaxed.objective != 0].all():
        return claim
    point = _run_and_challenge(replace(relaxed, objective=np.zeros(relaxed.columns)), solver, deadline, None)
    if point.status == "infeasible":
        return point
    directions = replace(
        relaxed,
        lower=-1.0 * np.isinf(relaxed.lower),
        upper=1.0 * np.isinf(relaxed.upper),
        integer=np.zeros_like(relaxed.integer),
        row_lower=np.where(np.isinf(relaxed.row_lower), -math.inf, 0.0),
        row_upper=np.where(np.isinf(relaxed.row_upper), math.inf, 0.0),
    )
    gain = run(directions, solver, deadline).objective or 0.0
    if _checked(original, point).values and gain > _tolerance(relaxed, 0.0):
        return Result("unbounded", {}, None, math.inf)
    return _NO_ANSWER


def _is_binary(program: Program) -> bool:
    return bool((program.lower[program.integer] >= 0).all() and (program.upper[program.integer] <= 1).all())


def _tolerance(program: Program, objective: float) -> float:
    """The gap is relative, except for an objective of either sign that happens to lie near 0."""
    least = 0.0 if program.floor > 0 else min(float(np.abs(program.objective).max(initial=0.0)), 1.0)
    return _GAP * max(abs(objective), least)


def _is_closed(program: Program, best: Result, bound: float) -> bool:
    objective = best.objective
    return objective is not None and objective >= program.floor and bound - objective <= _tolerance(program, objective)


def _complete(program: Program, values: Mapping[str, float], solver: str, deadline: float) -> Result:
    """Fix the integer columns that have a value, and solve for the others."""
    given = np.full(program.columns, math.nan)
    given[list(map(program.index, values))] = list(values.values())
    is_fixed = program.integer & (program.lower <= given.round()) & (given.round() <= program.upper)
    lower, upper = (np.where(is_fixed, given.round(), limit) for limit in (program.lower, program.upper))
    return run(replace(program, lower=lower, upper=upper, integer=program.integer & ~is_fixed), solver, deadline)


def _recompute(program: Program, claim: Result, solver: str, deadline: float) -> Result:
    """Solve for the continuous columns alone. If that is cut short, the claim stands, but unproven."""
    answer = _complete(program, claim.values, solver, deadline)
    return claim._replace(status="feasible") if answer.status == "unknown" else answer


def _excluding(program: Program, values: Mapping[str, float]) -> Program:
    signs = {program.names[column]: 2 * values[program.names[column]] - 1 for column in program.integer.nonzero()[0]}
    return program.with_row(signs, upper=sum(sign > 0 for sign in signs.values()) - 1)


def _with_rows_scaled(program: Program, most: float) -> Program:
    """Bring each row's largest coefficient to between about 1 and `2**most`, by a power of two, which is exact."""
    largest = np.zeros(program.rows)
    np.maximum.at(largest, program.row, np.abs(program.value))
    exponent = np.frexp(largest)[1]
    shift = np.clip(exponent, 0, most).astype(np.int32) - exponent
    lower, upper = np.ldexp(program.row_lower, shift), np.ldexp(program.row_upper, shift)
    return replace(program, value=np.ldexp(program.value, shift[program.row]), row_lower=lower, row_upper=upper)


def _without_tiny_terms(program: Program) -> Program:
    """Drop the terms that are tiny at any value of their column, and loosen their rows to make up for it."""
    ends = np.sort(program.value * np.stack((program.lower, program.upper))[:, program.column], axis=0)
    tiny = np.abs(ends).max(axis=0) < _SMALLEST_TERM
    least, most = (np.bincount(program.row[tiny], end[tiny], program.rows) for end in ends)
    return replace(
        program,
        start=np.searchsorted(program.row[~tiny], np.arange(program.rows + 1)),
        column=program.column[~tiny],
        value=program.value[~tiny],
        row_lower=program.row_lower - most,
        row_upper=program.row_upper - least,
    )
