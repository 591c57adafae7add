"""The methods that run on kernels, driven so that a time limit or Ctrl-C can stop them, and progress shows."""

import functools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from spn.base.arrays import Floats
from spn.base.progress import Report
from spn.base.stopwatch import Stopwatch
from spn.map import tuning
from spn.map.graph.domains import domains_for
from spn.map.graph.structure import graph_of
from spn.map.job import Job
from spn.map.results import Results
from spn.map.search.batch import guess_rows, record_row, search_rows
from spn.map.search.depth_first import LINEAR
from spn.map.search.ranking import ranking_for
from spn.map.search.rules import rules_for
from spn.map.search.schedule import State, take_turns
from spn.map.search.workspace import Workspace, workspace_for
from spn.model.leaves import continuous_log_values

# Answers the rows from a given one on, as many as there are rows of log densities.
_SolveSlice = Callable[[Job, Results, State, int, Floats], None]

_POLL_SECONDS = 0.01


def by_search(checking: int, job: Job, report: Report | None, results: Results) -> None:
    _run(functools.partial(_search_slice, checking), job, report, results)


def by_heuristic(is_argmax: bool, job: Job, report: Report | None, results: Results) -> None:
    _run(functools.partial(_guess_slice, is_argmax), job, report, results)


def _search_slice(checking: int, job: Job, results: Results, state: State, first: int, log_densities: Floats) -> None:
    domains, rules, ranking, work = state
    round_work = tuning.FIRST_ROUND_WORK if checking == LINEAR else math.inf  # MaxSearch shares no turns.
    settings, network = (checking, round_work, bool(job.options.local_search)), graph_of(job.network)
    row, end = first, first + len(log_densities)
    while row < end:
        rows = job.tasks, row, log_densities[row - first :]
        row, graph = search_rows(network, *rows, *settings, results, domains, rules, ranking, work)
        if row == end:
            return
        try:
            take_turns(graph, state)
        finally:
            record_row(row, results, ranking, work)
        if work.budget.spent > work.budget.limit:
            return
        row += 1


def _guess_slice(is_argmax: bool, job: Job, results: Results, state: State, first: int, log_densities: Floats) -> None:
    domains, _, ranking, work = state
    settings = is_argmax, bool(job.options.local_search)
    guess_rows(graph_of(job.network), job.tasks, first, log_densities, *settings, results, domains, ranking, work)


def _run(solve_slice: _SolveSlice, job: Job, report: Report | None, results: Results) -> None:
    """Fill `results`. On Ctrl-C they hold what was found so far."""
    network, cells = job.network, job.tasks.cells
    graph, domains = graph_of(network), domains_for(network)
    rules = rules_for(job.constraints, domains) if job.constraints.restrict else None
    work = workspace_for(graph, len(domains.states), len(domains.allowed))
    state = domains, rules, ranking_for(job.options.top, len(domains.states)), work
    budget, step = work.budget, max(1, tuning.MAX_DENSITIES // max(len(domains.log_densities), 1))

    def solve_all() -> None:
        for first in range(0, len(cells), step):
            solve_slice(job, results, state, first, continuous_log_values(network, cells[first : first + step]))
            if budget.spent > budget.limit:
                return

    with Stopwatch() as stopwatch:
        try:
            is_quick = len(cells) == 1 and 60 * len(graph.child) + 20 * len(graph.table) < tuning.QUICK_WORK
            if is_quick:
                budget.limit = tuning.QUICK_WORK
                solve_all()
            if not is_quick or budget.spent > budget.limit:
                budget.limit = math.inf
                _watch(solve_all, job, work, stopwatch, report)
        finally:
            # Kernels have no clock, and wrote each row's work. The batch's time is divided in proportion to that.
            results.seconds[:] *= stopwatch.seconds / max(results.seconds.sum(), 1.0)


def _watch(solve: Callable[[], None], job: Job, work: Workspace, stopwatch: Stopwatch, report: Report | None) -> None:
    """Solve in another thread. This one keeps the time, and is free to hear Ctrl-C."""
    budget, rows, time_limit = work.budget, len(job.tasks.cells), job.options.time_limit
    with ThreadPoolExecutor(1) as pool:
        row, since = 0, stopwatch.seconds
        try:
            future = pool.submit(solve)
            while not wait([future], _POLL_SECONDS).done:
                if budget.row != row:
                    row, since = int(budget.row), stopwatch.seconds
                share = (stopwatch.seconds - since) / max(time_limit, 1e-9) if time_limit is not None else 0.0
                if share >= 1:
                    budget.stop_through = row
                if report:
                    gap = max(work.gap.log_bound - work.gap.log_value, 0.0)
                    report((row + min(share, 1.0)) / rows, f"task {row + 1:,} of {rows:,}, gap {gap:.3g} nats")
            future.result()
        finally:
            budget.limit = -1.0
