"""HiGHS through the C interface that python-mip loads.

Its `Model` takes a row at a time, which costs more than solving many of our programs. It also ignores tolerances,
and withholds an optimum that misses them by a rounding error.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from milp.program import Program
from padd.plumbing.records import Floats

_OPTIONS: dict[str, bool | int | float] = {
    "output_flag": False,
    "threads": 1,
    "mip_rel_gap": 0.0,
    "mip_abs_gap": 0.0,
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
# Presolve walks a row once for each of its columns, without a look at the clock. This many steps take about 0.2 s.
_MOST_PRESOLVE_WORK = 1e8


class Highs:
    """One instance of the solver. `binding` is the module `mip.highs`."""

    def __init__(self, binding: Any, tolerance: float) -> None:
        self._library, self._ffi = binding.highslib, binding.ffi
        self._handle = self._library.Highs_create()
        self.set(**_OPTIONS, **{f"{kind}_feasibility_tolerance": tolerance for kind in ("mip", "primal", "dual")})

    def close(self) -> None:
        self._library.Highs_destroy(self._handle)

    def set(self, **options: bool | int | float) -> None:
        for name, value in options.items():
            kind = {bool: "Bool", int: "Int", float: "Double"}[type(value)]
            if getattr(self._library, f"Highs_set{kind}OptionValue")(self._handle, name.encode(), value):
                raise ValueError(f"HiGHS refuses {name} = {value}")

    def load(self, program: Program, costs: Floats, start: Mapping[int, float]) -> bool:
        """Take a program whose costs are to be minimised, and say whether HiGHS accepts it."""
        library, sizes = self._library, (program.columns, program.rows, program.nonzeros)
        if np.square(np.diff(program.start), dtype=np.float64).sum() > _MOST_PRESOLVE_WORK:
            self.set(presolve_reduction_limit=0)
        form = library.kHighsMatrixFormatRowwise, library.kHighsObjSenseMinimize, 0.0
        limits = map(self._doubles, (costs, program.lower, program.upper, program.row_lower, program.row_upper))
        matrix = self._ints(program.start), self._ints(program.column), self._doubles(program.value)
        status = library.Highs_passMip(self._handle, *sizes, *form, *limits, *matrix, self._ints(program.integer))
        if start and status != library.kHighsStatusError:
            library.Highs_setSparseSolution(self._handle, len(start), [*start], [*start.values()])
        return bool(status != library.kHighsStatusError)

    def run(self) -> str:
        """Solve, and return the status under python-mip's name for it."""
        library = self._library
        if library.Highs_run(self._handle) == library.kHighsStatusError:
            return "ERROR"
        status, solution = library.Highs_getModelStatus(self._handle), self._ffi.new("int *")
        if status == library.kHighsModelStatusTimeLimit:
            library.Highs_getIntInfoValue(self._handle, b"primal_solution_status", solution)
            return "FEASIBLE" if solution[0] == library.kHighsSolutionStatusFeasible else "NO_SOLUTION_FOUND"
        return {
            library.kHighsModelStatusOptimal: "OPTIMAL",
            library.kHighsModelStatusInfeasible: "INFEASIBLE",
            library.kHighsModelStatusUnbounded: "UNBOUNDED",
            library.kHighsModelStatusUnboundedOrInfeasible: "UNBOUNDED",
        }.get(status, "ERROR")

    def bound(self) -> float:
        """Return the least cost that the search has not ruled out."""
        bound = self._ffi.new("double *")
        self._library.Highs_getDoubleInfoValue(self._handle, b"mip_dual_bound", bound)
        return float(bound[0])

    def values(self) -> Floats:
        values = np.zeros(self._library.Highs_getNumCol(self._handle))
        self._library.Highs_getSolution(self._handle, self._doubles(values), *[self._ffi.NULL] * 3)
        return values

    def _doubles(self, numbers: ArrayLike) -> Any:
        return self._ffi.from_buffer("double[]", np.ascontiguousarray(numbers, np.float64))

    def _ints(self, numbers: ArrayLike) -> Any:
        return self._ffi.from_buffer("int[]", np.ascontiguousarray(numbers, np.intc))
