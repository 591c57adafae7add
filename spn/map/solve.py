"""The one MAP driver: choose a method, run it here or on other cores, check what it found, and say so."""

import functools
import math
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Longs
from spn.base.errors import InputError
from spn.base.progress import Report, part_of
from spn.base.workers import cores
from spn.constraints import check_constraints
from spn.constraints.forms import Constraints
from spn.map.answers import Answers
from spn.map.check import check
from spn.map.job import Fill, Job
from spn.map.job import Options as Options
from spn.map.results import Results, empty_results
from spn.map.screen import is_worth_screening, screen
from spn.map.search.depth_first import FORWARD_CHECK, LINEAR, MARGINAL_CHECK
from spn.map.search.runner import by_heuristic, by_search
from spn.model.evidence import MAXIMIZE, Tasks
from spn.model.graphical import AnyModel, GraphicalModel
from spn.model.network import Network

MAX_TOP = 100_000
MAX_ANSWER_CELLS = 1 << 30

_MAX_LOG = 1e9  # Evidence far in a Gaussian's tail leaves a value too few decimals for a proof.
_STATUSES = np.array(["optimal", "feasible", "infeasible", "unknown"])
_OPTIMAL, _FEASIBLE, _INFEASIBLE, _UNKNOWN = range(4)


class Method(NamedTuple):
    fill: Fill
    is_exact: bool = True  # Only then does it take constraints, and rank several answers.
    releases_gil: bool = True  # Then threads can share a batch, and otherwise it takes processes.


def _by_milp(job: Job, report: Report | None, results: Results) -> None:
    from spn.map.programs.by_milp import by_milp  # The solvers are slow to import.

    by_milp(job, report, results)


METHODS = {
    "search": Method(functools.partial(by_search, LINEAR)),
    "milp": Method(_by_milp, releases_gil=False),
    "max-product": Method(functools.partial(by_heuristic, False), is_exact=False),
    "argmax-product": Method(functools.partial(by_heuristic, True), is_exact=False),
    "maxsearch-mc": Method(functools.partial(by_search, MARGINAL_CHECK)),
    "maxsearch-fc": Method(functools.partial(by_search, FORWARD_CHECK)),
}


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the answers so far. A task that had not started is `unknown`, with an infinite bound."""

    def __init__(self, answers: Answers) -> None:
        super().__init__()
        self.answers = answers


def solve(
    network: AnyModel,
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
    # The MILP wins only now and then, under hundreds of constraints, and nothing tells those tasks apart beforehand.
    is_auto = options.method == "auto"
    job = Job(network, tasks, constraints, options._replace(method="search") if is_auto else options)
    _check_options(job)
    check_constraints(network, tasks, constraints)
    if isinstance(network, GraphicalModel):
        from spn.map.graphical.dispatch import batch_network

        job = job._replace(network=batch_network(network, tasks) or network)
    is_screened = is_auto and not isinstance(job.network, GraphicalModel) and is_worth_screening(job)
    results = empty_results(len(tasks.cells), options.top, len(network.variables))
    run = _run_by_numbers if constraints.tests_numbers else _screen_then_run if is_screened else _run_method
    try:
        run(job, report, results)
    except KeyboardInterrupt:
        raise Interrupted(_checked_answers(job, results)) from None
    return _checked_answers(job, results)


def network_for_task(model: AnyModel, tasks: Tasks) -> Network:
    """Return a network on which the first task has the same answers: the model itself, unless it is graphical."""
    if isinstance(model, Network):
        return model
    from spn.map.graphical.dispatch import task_network

    return task_network(model, tasks)


def _check_options(job: Job) -> None:
    options, cells = job.options, job.tasks.cells.size
    if options.method not in METHODS:
        raise InputError(f"unknown method {options.method}; choose from auto, {', '.join(METHODS)}")
    if not 1 <= options.top <= MAX_TOP or options.top * cells > max(MAX_ANSWER_CELLS, cells):
        raise InputError(f"top must be from 1 to {MAX_TOP:,}, and all answers at most {MAX_ANSWER_CELLS:,} states")
    if options.time_limit is not None and not options.time_limit >= 0:
        raise InputError(f"the time limit must be 0 or more seconds, not {options.time_limit}")
    cores(options.jobs)
    if not METHODS[options.method].is_exact and (options.top > 1 or job.constraints.restrict):
        raise InputError(f"{options.method} gives one answer and knows no constraints; use an exact method")


def _screen_then_run(job: Job, report: Report | None, results: Results) -> None:
    screen(job, report, results)
    rows = np.flatnonzero(results.proven == 0)
    _run_on_rows(job, rows, report, results)


def _run_by_numbers(job: Job, report: Report | None, results: Results) -> None:
    """Answer together the tasks whose given numbers ask the same of the states."""
    from spn.constraints.substitution import for_given_numbers

    done = 0
    for rows, constraints in for_given_numbers(job.constraints, job.tasks.cells):
        own = report and part_of(report, done / len(results.proven), len(rows) / len(results.proven))
        _run_on_rows(job._replace(constraints=constraints), rows, own, results)
        done += len(rows)


def _run_on_rows(job: Job, rows: Longs, report: Report | None, results: Results) -> None:
    part = empty_results(len(rows), job.options.top, len(job.network.variables))
    try:
        _run_method(job.part(rows), report, part)
    finally:
        results.put(rows, part)


def _run_method(job: Job, report: Report | None, results: Results) -> None:
    method, options, rows = METHODS[job.options.method], job.options, len(job.tasks.cells)
    if isinstance(job.network, GraphicalModel):
        from spn.map.graphical.dispatch import by_compiling, by_elimination

        method = method._replace(
            fill=functools.partial(by_elimination if options.method == "search" else by_compiling, method.fill)
        )
    if options.scheduler or (options.jobs != 1 and rows > 1):
        from spn.map.parallel import on_threads, on_workers

        share = on_threads if method.releases_gil and not options.scheduler else on_workers
        share(method.fill, job, report, results)
    elif rows:
        method.fill(job, report, results)


def _checked_answers(job: Job, results: Results) -> Answers:
    check(job, results)
    listed = results.log_value > -math.inf
    listed[:, 0] = True
    task, rank = np.nonzero(listed)
    log_value, log_rest = results.log_value[listed], results.log_rest[task]
    is_proven = (rank < results.proven[task]) & (log_value >= -_MAX_LOG)
    status = np.where(
        np.isnan(log_value),
        np.where(log_rest > -math.inf, _UNKNOWN, _INFEASIBLE),
        np.where(is_proven, _OPTIMAL, _FEASIBLE),
    )
    return Answers(
        task=task,
        rank=rank,
        status=_STATUSES[status],
        states=results.states[listed],
        log_value=log_value,
        log_bound=np.where(status == _INFEASIBLE, math.nan, np.fmax(results.log_value[task, 0], log_rest)),
        log_conditional=np.minimum(log_value - results.log_evidence[task], 0.0),
        method=job.options.method,
        seconds=results.seconds[task],
        formulation=results.formulation[task],
        variables=job.network.variables,
        maximized=job.tasks.cells == MAXIMIZE,
    )
