"""Solving a program, without taking a solver's word where it is known to be wrong."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from milp.backends import Result, is_available, run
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

    `start` gives the integer columns of a known answer. `time_limit` is in
    seconds, and includes loading. Ctrl-C stops the solver.
    """
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    if (solver := solver.lower()) not in SOLVERS:
        raise ValueError(f"unknown solver {solver}; choose from {', '.join(SOLVERS)}")
    original, program = _with_rows_scaled(program, math.inf), _with_rows_scaled(program, _LARGEST_EXPONENT)
    relaxed = _without_tiny_terms(program)
    in_doubt = program.floor > 0 or relaxed.nonzeros < program.nonzeros
    values: dict[str, float] = {}
    objective, bound = -math.inf, math.inf
    for _ in range(_MOST_ROUNDS):
        claim = _run_and_challenge(relaxed, solver, deadline, start)
        if claim.status in ("infeasible", "unbounded") and not values:
            return _why_no_optimum(relaxed, original, claim, solver, deadline)
        is_finished = claim.status == "optimal"
        is_recomputed = is_finished and (in_doubt or _broken_rows(original, claim.values).any())
        answer = _recompute(program, claim, solver, deadline) if is_recomputed else claim
        if answer.values and (broken := _broken_rows(original, answer.values)).any():
            # A row of integers alone rules this choice out. Another may yet hold at other continuous values.
            broken[original.row[~original.integer[original.column]]] = False
            answer = _NO_ANSWER._replace(status="infeasible" if broken.any() else "unknown")
        if answer.objective is not None and answer.objective > objective:
            values, objective = answer.values, answer.objective
        bound = max(claim.bound if is_finished else min(claim.bound, bound), objective, program.floor)
        is_closed = objective >= program.floor and bound - objective <= _tolerance(program, objective)
        if is_closed and (answer.status == "optimal" or claim.status == "infeasible"):
            return Result("optimal", values, objective, bound)
        if (
            not is_finished
            or answer.status not in ("optimal", "infeasible")
            or bound <= program.floor
            or not _is_binary(program)
        ):
            break
        relaxed, start = _excluding(relaxed, claim.values), None  # Its true value is known now.
    return Result("feasible", values, objective, bound) if values else Result("unknown", {}, None, bound)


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
    if point.values and not _broken_rows(original, point.values).any() and gain > _tolerance(relaxed, 0.0):
        return Result("unbounded", {}, None, math.inf)
    return _NO_ANSWER


def _broken_rows(program: Program, values: Mapping[str, float]) -> NDArray[np.bool_]:
    terms = program.value * np.array(list(values.values()))[program.column]
    totals, sizes = (np.bincount(program.row, each, program.rows) for each in (terms, np.abs(terms)))
    excess = np.maximum(program.row_lower - totals, totals - program.row_upper)
    return np.greater(excess, _VIOLATION + _ROUNDING * sizes)


def _is_binary(program: Program) -> bool:
    return bool((program.lower[program.integer] >= 0).all() and (program.upper[program.integer] <= 1).all())


def _tolerance(program: Program, objective: float) -> float:
    """The gap is relative, except for an objective of either sign that happens to lie near 0."""
    least = 0.0 if program.floor > 0 else min(float(np.abs(program.objective).max(initial=0.0)), 1.0)
    return _GAP * max(abs(objective), least)


def _recompute(program: Program, claim: Result, solver: str, deadline: float) -> Result:
    """Solve for the continuous columns alone. If that is cut short, the claim stands, but unproven."""
    values = np.array(list(claim.values.values()))
    lower, upper = (np.where(program.integer, values, limit) for limit in (program.lower, program.upper))
    answer = run(replace(program, lower=lower, upper=upper, integer=np.zeros_like(program.integer)), solver, deadline)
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
