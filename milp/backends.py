"""One run of HiGHS or CBC through python-mip, with the settings under which they are most often right."""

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

_TOLERANCE = 1e-9
_LARGEST_COST = 1024.0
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
    """Return what the solver says, unchecked. `deadline` is a time of `time.monotonic`."""
    if ((np.diff(program.start) == 0) & ((program.row_lower > 0) | (program.row_upper < 0))).any():
        return Result("infeasible", {}, None, -math.inf)
    if not program.columns:
        return Result("optimal", {}, 0.0, 0.0)
    bound = _bound_of_columns(program)
    if time.monotonic() >= deadline:
        return Result("unknown", {}, None, bound)
    # Solvers' tolerances are absolute, so they get costs of a size that suits them, and minimise.
    largest = float(np.abs(program.objective).max()) or _LARGEST_COST
    unit = largest / _LARGEST_COST if largest < _LARGEST_COST or program.floor > 0 else 1.0
    model = _strict_model(solver, has_start=bool(start))
    columns = _load(model, program, program.objective / -unit, named=False)
    if start and program.integer.any():
        model.start = [(columns[program.index(name)], value) for name, value in start.items()]
    status = _optimize(model, deadline - time.monotonic())
    if status == "INFEASIBLE":
        return Result("infeasible", {}, None, -math.inf)
    if status == "UNBOUNDED" and bound == math.inf:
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
    _prevent_deadlock(model.solver_name.lower())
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


def _bound_of_columns(program: Program) -> float:
    used = program.objective != 0
    return float(program.objective[used] @ np.where(program.objective > 0, program.upper, program.lower)[used])


def _prevent_deadlock(solver: str) -> None:
    """Look up the destructor now. If the garbage collector does so first, cffi may be holding its lock."""
    if solver == "cbc":
        import mip.cbc

        _ = mip.cbc.cbclib.Cbc_deleteModel
    elif solver == "highs":
        # python-mip warns on import that it uses its second choice of library, which is the one we install.
        logger = logging.getLogger("mip.highs")
        logger.addFilter(only_errors := lambda record: record.levelno >= logging.ERROR)
        import mip.highs

        logger.removeFilter(only_errors)
        _ = mip.highs.highslib.Highs_destroy


def _strict_model(solver: str, has_start: bool) -> Any:
    import mip

    _prevent_deadlock(solver)
    model = mip.Model(solver_name=solver.upper())
    model.verbose, model.threads = 0, 1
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
        running = pool.submit(model.optimize, max_seconds=seconds)
        try:
            while wait([running], _POLL_SECONDS).not_done:  # After CBC has run, no signal ends a plain wait.
                pass
        finally:
            stop.set()
            while not running.done():
                model.solver.set_max_seconds(0.0)  # HiGHS reads its limit afresh at every check.
                wait([running], _POLL_SECONDS)
    return "ERROR" if isinstance(running.exception(), mip.InterfacingError) else str(running.result().name)
