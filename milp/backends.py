"""One run of HiGHS or CBC through python-mip, with the settings under which they are most often right."""

import functools
import importlib
import logging
import math
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, Literal, NamedTuple

import numpy as np

from milp.program import Floats, Program

Status = Literal["optimal", "feasible", "infeasible", "unbounded", "unknown"]

_DESTRUCTORS = {"highs": ("highslib", "Highs_destroy"), "cbc": ("cbclib", "Cbc_deleteModel")}
_TOLERANCE = 1e-9
_LONGEST_SECONDS = 1e9  # CBC refuses a limit past 1e12.
_LARGEST_COST = 1024.0
_HUGE_COST = 2.0**40  # Solvers refuse much larger ones, or take them for infinite.
_POLL_SECONDS = 0.05
_HIGHS_OPTIONS: dict[str, bool | int | float] = {
    # python-mip does not pass its own tolerances on to HiGHS.
    "mip_feasibility_tolerance": _TOLERANCE,
    "primal_feasibility_tolerance": _TOLERANCE,
    "dual_feasibility_tolerance": _TOLERANCE,
    "small_matrix_value": 1e-12,  # Left equal to the tolerances, it makes false optima ten times as common.
    # With few binaries over a large relaxation, these cost more time than they save.
    "mip_allow_restart": False,
    "mip_detect_symmetry": False,
    "mip_pscost_minreliable": 0,
    "mip_heuristic_effort": 0.0,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_root_reduced_cost": False,
}
# With the default `increment`, CBC discards improvements below 1e-5 even when both gaps are zero.
_CBC_OPTIONS = {"increment": "0", "primalTolerance": str(_TOLERANCE), "dualTolerance": str(_TOLERANCE)}


class Result(NamedTuple):
    """What a solver found. `feasible` is an answer without a proof, and `unknown` is neither."""

    status: Status
    values: dict[str, float]  # By column name, with integers rounded. Empty without an answer.
    objective: float | None
    bound: float  # No answer has a larger objective.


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
    model = _strict_model(solver, has_start=start is not None)
    columns = _load(model, program, program.objective / -unit, named=False)
    if start and program.integer.any():
        model.start = [(columns[program.index(name)], value) for name, value in start.items()]
    status = _optimize(model, deadline - time.monotonic())
    if status == "INFEASIBLE":
        return Result("infeasible", {}, None, -math.inf)
    if status in ("UNBOUNDED", "INF_OR_UNBD") and bound == math.inf:
        return Result("unbounded", {}, None, math.inf)
    is_searched = program.integer.any() and status in ("OPTIMAL", "FEASIBLE", "NO_SOLUTION_FOUND")
    if is_searched and model.objective_bound is not None:
        bound = min(bound, -unit * model.objective_bound)
    if status not in ("OPTIMAL", "FEASIBLE"):
        return Result("unknown", {}, None, bound)
    values = np.array([column.x for column in columns], dtype=np.float64)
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


def _strict_model(solver: str, has_start: bool) -> Any:
    import mip

    if not is_available(solver):
        raise ValueError(f"the solver {solver} cannot be loaded; OR-Tools, if imported first, is one known cause")
    model = mip.Model(solver_name=solver.upper())
    # Told to use one thread, CBC starts a worker, and now and then waits 10 s for a signal that it has missed.
    model.verbose, model.threads = 0, 0 if solver == "cbc" else 1
    model.max_mip_gap = model.max_mip_gap_abs = 0.0
    if solver == "cbc":
        model.integer_tol = model.infeas_tol = model.opt_tol = _TOLERANCE
        model.preprocess = model.cuts = 0
        for name, text in _CBC_OPTIONS.items():
            mip.cbc.cbc_set_parameter(model.solver, name, text)
    else:
        for name, value in (_HIGHS_OPTIONS | {"mip_heuristic_run_feasibility_jump": not has_start}).items():
            kind = {bool: "bool", int: "int", float: "double"}[type(value)]
            getattr(model.solver, f"_set_{kind}_option_value")(name, value)
    return model


def _optimize(model: Any, seconds: float) -> str:
    """Return the name of python-mip's status. The solver runs on a thread, so that this one hears Ctrl-C."""
    import mip

    if seconds <= 0:
        return "ERROR"
    stop = threading.Event()
    if model.solver_name == "CBC":
        model.cbc_progress_callback = lambda _: stop.is_set()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(model.optimize, max_seconds=min(seconds, _LONGEST_SECONDS))
        try:
            while wait([running], _POLL_SECONDS).not_done:  # After CBC has run, no signal ends a plain wait.
                pass
        finally:
            stop.set()
            while not running.done():
                model.solver.set_max_seconds(0.0)  # HiGHS reads its limit afresh at every check.
                wait([running], _POLL_SECONDS)
    return "ERROR" if isinstance(running.exception(), mip.InterfacingError) else str(running.result().name)
