"""Solving a program with HiGHS or CBC, through python-mip, set up so that its answers can be trusted."""

import logging
import math
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from milp.program import Floats, Program

SOLVERS = ("highs", "cbc")

Status = Literal["optimal", "feasible", "infeasible", "unbounded", "unknown"]

_TOLERANCE = 1e-9
_SMALLEST_COEFFICIENT = 1e-9
_LARGEST_COST = 1024.0
_HIGHS_OPTIONS: dict[str, bool | int | float] = {
    # python-mip does not pass its own tolerances on to HiGHS.
    "mip_feasibility_tolerance": _TOLERANCE,
    "primal_feasibility_tolerance": _TOLERANCE,
    "dual_feasibility_tolerance": _TOLERANCE,
    "small_matrix_value": 1e-12,
}
# With the default `increment`, CBC discards improvements below 1e-5 even when both gaps are zero.
_CBC_OPTIONS = {"increment": "0", "primalTolerance": str(_TOLERANCE), "dualTolerance": str(_TOLERANCE)}


class Result(NamedTuple):
    """What a solver found. `feasible` is an answer without a proof, and `unknown` is neither."""

    status: Status
    values: dict[str, float]  # By column name, with integers rounded. Empty without an answer.
    objective: float | None
    bound: float  # No answer has a larger objective.


def solve(
    program: Program,
    solver: str = "highs",
    time_limit: float | None = None,
    start: Mapping[str, float] | None = None,
) -> Result:
    """Maximise a program with zero gaps and strict tolerances, silently, on one thread.

    `start` gives a known answer's integer columns. `time_limit` is in seconds, and includes loading.
    The status is `optimal` only if the objective reaches `program.floor`. Ctrl-C stops the solver.
    """
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    if solver.lower() not in SOLVERS:
        raise ValueError(f"unknown solver {solver}; choose from {', '.join(SOLVERS)}")
    if ((np.diff(program.start) == 0) & ((program.row_lower > 0) | (program.row_upper < 0))).any():
        return Result("infeasible", {}, None, -math.inf)
    if not program.columns:
        return Result("optimal", {}, 0.0, 0.0)
    # Solvers' tolerances are absolute, so they get costs of a size that suits them, and minimise.
    largest = float(np.abs(program.objective).max()) or _LARGEST_COST
    unit = largest / _LARGEST_COST if largest < _LARGEST_COST or program.floor > 0 else 1.0
    model = _strict_model(solver.lower())
    columns = _load(model, _without_tiny_coefficients(program), program.objective / -unit, named=False)
    if start and program.integer.any():
        model.start = [(columns[program.index(name)], value) for name, value in start.items()]
    status = _optimize(model, deadline - time.monotonic())
    if status == "INFEASIBLE":
        return Result("infeasible", {}, None, -math.inf)
    if status == "UNBOUNDED":
        return Result("unbounded", {}, None, math.inf)
    bound = _bound_of_columns(program)
    if program.integer.any() and status != "ERROR" and model.objective_bound is not None:
        bound = min(bound, -unit * model.objective_bound)
    if status not in ("OPTIMAL", "FEASIBLE"):
        return Result("unknown", {}, None, max(bound, program.floor))
    values = np.array([column.x for column in columns], dtype=np.float64)
    values = np.where(program.integer, np.round(values), values) + 0.0
    objective = float(program.objective @ values)
    if status == "OPTIMAL" and not program.integer.any():
        bound = objective
    return Result(
        "optimal" if status == "OPTIMAL" and objective >= program.floor else "feasible",
        dict(zip(program.names, values.tolist(), strict=True)),
        objective,
        max(bound, objective, program.floor),
    )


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


def _without_tiny_coefficients(program: Program) -> Program:
    """Drop the terms that are too small for a solver to respect, and loosen their rows to make up for it."""
    ends = program.value * np.stack((program.lower, program.upper))[:, program.column]
    tiny = np.abs(ends).max(axis=0) < _SMALLEST_COEFFICIENT
    least, most = (
        np.bincount(program.row[tiny], end, program.rows) for end in np.sort(ends[:, tiny], axis=0)
    )
    return replace(
        program,
        start=np.searchsorted(program.row[~tiny], np.arange(program.rows + 1)),
        column=program.column[~tiny],
        value=program.value[~tiny],
        row_lower=program.row_lower - most,
        row_upper=program.row_upper - least,
    )


def _bound_of_columns(program: Program) -> float:
    used = program.objective != 0
    return float(
        program.objective[used] @ np.where(program.objective > 0, program.upper, program.lower)[used]
    )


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


def _strict_model(solver: str) -> Any:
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
        for name, value in _HIGHS_OPTIONS.items():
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
        try:
            return str(pool.submit(model.optimize, max_seconds=seconds).result().name)
        except mip.InterfacingError:
            return "ERROR"
        except BaseException:
            stop.set()
            model.solver.set_max_seconds(0.0)  # HiGHS reads its limit afresh at every check.
            raise
