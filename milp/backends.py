"""One run of HiGHS or CBC through python-mip, with the settings under which they are most often right."""

import functools
import importlib
import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from typing import Any, Literal, NamedTuple

import numpy as np

from milp.highs import Highs
from milp.program import Program
from padd.plumbing.records import Floats

Status = Literal["optimal", "feasible", "infeasible", "unbounded", "unknown"]

_DESTRUCTORS = {"highs": ("highslib", "Highs_destroy"), "cbc": ("cbclib", "Cbc_deleteModel")}
_TOLERANCE = 1e-9
_LONGEST_SECONDS = 1e9  # CBC refuses a limit past 1e12.
_LARGEST_COST = 1024.0
_HUGE_COST = 2.0**40  # Solvers refuse much larger ones, or take them for infinite.
_POLL_SECONDS = 0.05
# With the default `increment`, CBC discards improvements below 1e-5 even when both gaps are zero.
_CBC_OPTIONS = {"increment": "0", "primalTolerance": str(_TOLERANCE), "dualTolerance": str(_TOLERANCE)}


class Result(NamedTuple):
    """What a solver found. `feasible` is an answer without a proof, and `unknown` is neither."""

    status: Status
    values: dict[str, float]  # By column name, with integers rounded. Empty without an answer.
    objective: float | None
    bound: float  # No answer has a larger objective.


class _Claim(NamedTuple):
    status: str  # As python-mip names it.
    values: Floats | None
    least_cost: float | None


_FAILED = _Claim("ERROR", None, None)
_ANSWERED = "OPTIMAL", "FEASIBLE"


def run(program: Program, solver: str, deadline: float, start: Mapping[str, float] | None = None) -> Result:
    """Return what the solver says, unchecked. `deadline` is a time of `time.monotonic`.

    An empty `start` means that the caller has an answer, so that no time should go into finding just any.
    """
    if ((np.diff(program.start) == 0) & ((program.row_lower > 0) | (program.row_upper < 0))).any():
        return Result("infeasible", {}, None, -math.inf)
    if not program.columns:
        return Result("optimal", {}, 0.0, 0.0)
    bound = bound_of_columns(program)
    if time.monotonic() >= deadline:
        return Result("unknown", {}, None, bound)
    # Solvers' tolerances are absolute, so they get costs of a size that suits them, and minimise.
    largest = float(np.abs(program.objective).max()) or _LARGEST_COST
    unit = largest / _LARGEST_COST if largest < _LARGEST_COST or program.floor > 0 else max(largest / _HUGE_COST, 1.0)
    if not is_available(solver):
        raise ValueError(f"the solver {solver} cannot be loaded; OR-Tools, if imported first, is one known cause")
    given = {program.index(name): value for name, value in (start or {}).items() if program.integer.any()}
    by_solver = _by_cbc if solver == "cbc" else _by_highs
    status, values, least_cost = by_solver(
        program, program.objective / -unit, None if start is None else given, deadline
    )
    if status == "INFEASIBLE":
        return Result("infeasible", {}, None, -math.inf)
    if status in ("UNBOUNDED", "INF_OR_UNBD") and bound == math.inf:
        return Result("unbounded", {}, None, math.inf)
    is_searched = program.integer.any() and status in (*_ANSWERED, "NO_SOLUTION_FOUND")
    if is_searched and least_cost is not None:
        bound = min(bound, -unit * least_cost)
    if values is None or not np.isfinite(values).all():
        return Result("unknown", {}, None, bound)
    values = np.where(program.integer, np.round(values), values) + 0.0
    objective = float(program.objective @ values)
    named = dict(zip(program.names, values.tolist(), strict=True))
    if status == "FEASIBLE":
        return Result("feasible", named, objective, max(bound, objective))
    return Result("optimal", named, objective, max(bound, objective) if is_searched else objective)


def add_to_model(program: Program, model: Any) -> dict[str, Any]:
    """Add a program's columns and rows to a `mip.Model`, and return its `mip.Var` for each name.

    The program's objective is added to the model's, which is set to maximise.

    Raises:
        ValueError: the model minimises an objective of its own.
    """
    if model.sense != "MAX" and model.num_cols and model.objective.expr:
        raise ValueError("the model minimises its objective, but a program is maximised")
    if model.solver_name.lower() in _DESTRUCTORS:
        is_available(model.solver_name.lower())  # This prevents a deadlock.
    model.sense = "MAX"
    return dict(zip(program.names, _load(model, program, program.objective, named=True), strict=True))


def _load(model: Any, program: Program, costs: Floats, named: bool) -> list[Any]:
    import mip

    kinds = np.where(program.integer, mip.INTEGER, mip.CONTINUOUS).tolist()
    names = program.names if named else [""] * program.columns
    limits = program.lower.tolist(), program.upper.tolist()
    columns = list(map(model.add_var, names, *limits, costs.tolist(), kinds))
    members = [columns[column] for column in program.column.tolist()]
    values, start = program.value.tolist(), program.start.tolist()
    rows = zip(start, start[1:], program.row_lower.tolist(), program.row_upper.tolist(), strict=False)
    for first, end, lower, upper in rows:
        for sense, limit in (("=", upper),) if lower == upper else ((">", lower), ("<", upper)):
            if math.isfinite(limit):
                terms = (members[first:end], values[first:end]) if end > first else (columns[:1], [0.0])
                model.add_constr(mip.LinExpr(*terms, -limit, sense))
    return columns


def bound_of_columns(program: Program) -> float:
    used = program.objective != 0
    return float(program.objective[used] @ np.where(program.objective > 0, program.upper, program.lower)[used])


@functools.cache
def is_available(solver: str) -> bool:
    """Load a solver's library, and say whether that worked. CBC cannot be loaded after OR-Tools, which has its own."""
    # On import, python-mip logs its failures, and warns that it uses the library of HiGHS that we install.
    logger = logging.getLogger(f"mip.{solver}")
    logger.addFilter(silence := lambda _: False)
    try:
        module = importlib.import_module(f"mip.{solver}")
    finally:
        logger.removeFilter(silence)
    # If the garbage collector is the first to look up the destructor, cffi may be holding its lock: a deadlock.
    library, destructor = _DESTRUCTORS[solver]
    return hasattr(getattr(module, library, None), destructor)


def _by_highs(program: Program, costs: Floats, start: Mapping[int, float] | None, deadline: float) -> _Claim:
    with closing(Highs(importlib.import_module("mip.highs"), _TOLERANCE)) as highs:
        if not highs.load(program, costs, start or {}) or (seconds := _seconds_until(deadline)) <= 0:
            return _FAILED
        highs.set(time_limit=seconds, mip_heuristic_run_feasibility_jump=start is None)
        status = _stoppably(highs.run, lambda: highs.set(time_limit=0.0))  # HiGHS reads its limit at every check.
        return _Claim(status, highs.values() if status in _ANSWERED else None, highs.bound())


def _by_cbc(program: Program, costs: Floats, start: Mapping[int, float] | None, deadline: float) -> _Claim:
    import mip

    model, stop = mip.Model(solver_name="CBC"), threading.Event()
    # Told to use one thread, CBC starts a worker, and now and then waits 10 s for a signal that it has missed.
    model.verbose = model.threads = model.preprocess = model.cuts = 0
    model.max_mip_gap = model.max_mip_gap_abs = 0.0
    model.integer_tol = model.infeas_tol = model.opt_tol = _TOLERANCE
    model.cbc_progress_callback = lambda _: stop.is_set()
    for name, text in _CBC_OPTIONS.items():
        mip.cbc.cbc_set_parameter(model.solver, name, text)
    columns = _load(model, program, costs, named=False)
    if start:
        model.start = [(columns[column], value) for column, value in start.items()]
    if (seconds := _seconds_until(deadline)) <= 0:
        return _FAILED
    try:
        status = _stoppably(lambda: str(model.optimize(max_seconds=seconds).name), stop.set)
    except mip.InterfacingError:
        return _FAILED
    values = np.array([column.x for column in columns], dtype=np.float64) if status in _ANSWERED else None
    return _Claim(status, values, model.objective_bound)


def _seconds_until(deadline: float) -> float:
    return float(min(deadline - time.monotonic(), _LONGEST_SECONDS))


def _stoppably(solve: Callable[[], str], stop: Callable[[], None]) -> str:
    """Solve on another thread, so that this one hears Ctrl-C."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(solve)
        try:
            while wait([running], _POLL_SECONDS).not_done:  # After CBC has run, no signal ends a plain wait.
                pass
        finally:
            while not running.done():
                stop()
                wait([running], _POLL_SECONDS)
    return running.result()
