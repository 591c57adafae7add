"""The methods that run on kernels, driven so that a time limit or Ctrl-C can stop them, and progress shows."""

import functools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from spn.base.arrays import Floats
from spn.base.progress import Report
from spn.base.stopwatch import Stopwatch
from spn.map import tuning
from spn.map.graph.structure import Graph
from spn.map.job import Job
from spn.map.results import Results
from spn.map.search.batch import guess_rows, record_row, search_rows
from spn.map.search.budget import is_spent
from spn.map.search.depth_first import LINEAR
from spn.map.search.schedule import State, take_turns
from spn.map.search.setup import for_kernels, is_small, set_up
from spn.map.search.workspace import Workspace
from spn.model.leaves import continuous_log_values

# Answers the rows from a given one on, as many as there are rows of log densities.
_SolveSlice = Callable[[Graph, Job, Results, State, int, Floats], None]

_POLL_SECONDS = 0.01


def by_search(checking: int, job: Job, report: Report | None, results: Results) -> None:
    _run(functools.partial(_search_slice, checking), job, report, results)


def by_heuristic(is_argmax: bool, job: Job, report: Report | None, results: Results) -> None:
    _run(functools.partial(_guess_slice, is_argmax), job, report, results)


def _search_slice(
    checking: int, network: Graph, job: Job, results: Results, state: State, first: int, log_densities: Floats
) -> None:
    domains, rules, ranking, work = state
    round_work = tuning.FIRST_ROUND_WORK if checking == LINEAR else math.inf  # MaxSearch shares no turns.
    settings = checking, round_work, bool(job.options.local_search)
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
        if is_spent(work.budget):
            return
        row += 1


def _guess_slice(
    is_argmax: bool, network: Graph, job: Job, results: Results, state: State, first: int, log_densities: Floats
) -> None:
    domains, _, ranking, work = state
    settings = is_argmax, bool(job.options.local_search)
    guess_rows(network, job.tasks, first, log_densities, *settings, results, domains, ranking, work)


def _run(solve_slice: _SolveSlice, job: Job, report: Report | None, results: Results) -> None:
    """Fill `results`. On Ctrl-C they hold what was found so far."""
    network, cells = job.network, job.tasks.cells

    def solve_all() -> None:
        continuous = len(domains.log_densities)
        step = max(1, tuning.MAX_DENSITIES // max(continuous, 1))
        for first in range(0, len(cells), step):
            rows = cells[first : first + step]
            log_densities = continuous_log_values(network, rows) if continuous else np.empty((len(rows), 0))
            solve_slice(graph, job, for_kernels(results), state, first, log_densities)
            if is_spent(budget):
                return

    with Stopwatch() as stopwatch, set_up(job) as (graph, state):
        domains, _, _, work = state
        budget = work.budget
        try:
            budget["limit"] = tuning.QUICK_WORK
            is_quick = len(cells) == 1 and is_small(graph)
            if is_quick:
                solve_all()
            if not is_quick or is_spent(budget):
                budget.limit = math.inf
                _watch(solve_all, job, work, stopwatch, report)
        finally:
            # Kernels have no clock, and wrote each row's work. The batch's time is divided in proportion to that.
            seconds = results.seconds
            seconds *= stopwatch.seconds / max(np.add.reduce(seconds), 1.0)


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
