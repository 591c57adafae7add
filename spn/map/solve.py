"""From tasks to answers, by any method."""

import functools
import math
from typing import NamedTuple

import numpy as np

from spn.base.errors import InputError
from spn.base.progress import Report
from spn.constraints import check_constraints
from spn.constraints.forms import Constraints
from spn.map.answers import Answers
from spn.map.search import batch
from spn.map.search.batch import Results
from spn.map.search.runner import empty_results, run
from spn.model.evidence import MAXIMIZE, Tasks
from spn.model.network import Network

MAX_TOP = 100_000
MAX_ANSWER_CELLS = 1 << 30

_BULK_ROWS = 256
_MAX_LOG = 1e9  # Evidence far in a Gaussian's tail leaves a value too few decimals for a proof.
_KERNEL_METHODS = {
    "search": batch.SEARCH,
    "maxsearch-mc": batch.MAXSEARCH_MC,
    "maxsearch-fc": batch.MAXSEARCH_FC,
    "max-product": batch.MAX_PRODUCT,
    "argmax-product": batch.ARGMAX_PRODUCT,
}
_STATUSES = np.array(["optimal", "feasible", "infeasible", "unknown"])


class Options(NamedTuple):
    method: str = "auto"
    time_limit: float | None = None  # For each task.
    top: int = 1
    local_search: bool = False
    formulation: str = "auto"
    solver: str = "highs"
    jobs: int = 1
    scheduler: str | None = None


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the answers so far. A task that had not started is `unknown`, with an infinite bound."""

    def __init__(self, answers: Answers) -> None:
        super().__init__()
        self.answers = answers


def solve(
    network: Network,
    tasks: Tasks,
    constraints: Constraints = Constraints(),  # noqa: B008  It is immutable.
    options: Options = Options(),  # noqa: B008
    report: Report | None = None,
) -> Answers:
    """Answer every task, in order. `report(share done, remark)` is called now and then during long work.

    Raises:
        InputError: the options do not fit each other, or a constraint mentions a summed-out variable.
        Interrupted: on Ctrl-C.
    """
    is_plain = options.method == "auto" and options.top == 1 and not constraints.restrict
    # The search is faster than the MILP on every kind of task that we have measured, constrained or not.
    options = options._replace(method="search") if options.method == "auto" else options
    _check_options(options, tasks, constraints)
    check_constraints(network, tasks, constraints)
    results = empty_results(len(tasks.cells), options.top, len(network.variables))
    try:
        if is_plain and len(tasks.cells) >= _BULK_ROWS and tasks.allowed.all():
            _fill_bulk(network, tasks, options, report, results)
        else:
            _fill_anywhere(network, constraints, options, tasks, report, results)
    except KeyboardInterrupt:
        raise Interrupted(_collect(network, tasks, options.method, results)) from None
    return _collect(network, tasks, options.method, results)


def _fill_bulk(network: Network, tasks: Tasks, options: Options, report: Report | None, results: Results) -> None:
    from spn.map.easy_rows import is_worth_trying
    from spn.map.screen import screen

    is_worth = is_worth_trying(network, len(tasks.cells))
    rows = screen(network, tasks, report, results) if is_worth else np.arange(len(tasks.cells))
    part = empty_results(len(rows), 1, len(network.variables))
    try:
        _fill_anywhere(network, Constraints(), options, Tasks(tasks.cells[rows], tasks.allowed), report, part)
    finally:
        results.put(rows, part)


def _fill_anywhere(
    network: Network, constraints: Constraints, options: Options, tasks: Tasks, report: Report | None, results: Results
) -> None:
    fill = functools.partial(_fill_here, network, constraints, options)
    if options.scheduler or (options.jobs != 1 and len(tasks.cells) > 1):
        from spn.map import parallel

        if options.scheduler:
            parallel.on_cluster(fill, tasks, options.scheduler, report, results)
        else:
            share = parallel.on_processes if options.method == "milp" else parallel.on_threads
            share(fill, tasks, options.jobs, report, results)
    elif len(tasks.cells):
        fill(tasks, report, results)


def _fill_here(
    network: Network, constraints: Constraints, options: Options, tasks: Tasks, report: Report | None, results: Results
) -> None:
    if options.method == "milp":
        from spn.map.programs.by_milp import run_milp

        run_milp(network, tasks, constraints, options.formulation, options.solver, options.time_limit, report, results)
    else:
        method = _KERNEL_METHODS[options.method]
        run(network, tasks, constraints, method, options.local_search, options.time_limit, report, results)


def _check_options(options: Options, tasks: Tasks, constraints: Constraints) -> None:
    if options.method != "milp" and options.method not in _KERNEL_METHODS:
        raise InputError(f"unknown method {options.method}; choose from auto, milp, {', '.join(_KERNEL_METHODS)}")
    if not 1 <= options.top <= MAX_TOP or options.top * tasks.cells.size > max(MAX_ANSWER_CELLS, tasks.cells.size):
        raise InputError(f"top must be from 1 to {MAX_TOP:,}, and all answers at most {MAX_ANSWER_CELLS:,} states")
    if options.time_limit is not None and not options.time_limit >= 0:
        raise InputError(f"the time limit must be 0 or more seconds, not {options.time_limit}")
    if options.jobs == 0:
        raise InputError("jobs must be a number of cores, or -1 for all")
    if options.method.endswith("max-product") and (options.top > 1 or constraints.restrict):
        raise InputError(f"{options.method} gives one answer and knows no constraints; use an exact method")


def _collect(network: Network, tasks: Tasks, method: str, results: Results) -> Answers:
    listed = results.log_value > -math.inf
    listed[:, 0] = True
    task, rank = np.nonzero(listed)
    log_value, log_rest = results.log_value[listed], results.log_rest[task]
    is_missing = np.isnan(log_value)
    status = np.where(is_missing, 2 + (log_rest > -math.inf), (rank >= results.proven[task]) | (log_value < -_MAX_LOG))
    log_bound = np.where(status == 2, math.nan, np.fmax(results.log_value[task, 0], log_rest))
    log_conditional = np.minimum(log_value - results.log_evidence[task], 0.0)
    columns = _STATUSES[status], results.states[listed], log_value, log_bound, log_conditional
    return Answers(task, rank, *columns, method, results.work[task], network.variables, tasks.cells == MAXIMIZE)
