"""The methods that run on kernels, driven so that a time limit or Ctrl-C can stop them, and progress shows."""

import functools
import itertools
import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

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
from spn.map.search.schedule import Turns, take_turns
from spn.map.search.setup import for_kernels, set_up
from spn.map.search.workspace import State, Workspace
from spn.model.leaves import continuous_log_values

# Answers the rows from a given one on, as many as there are rows of log densities.
_SolveSlice = Callable[[Graph, Job, Results, State, int, Floats], Turns]

_POLL_SECONDS = 0.01


def by_search(checking: int, job: Job, report: Report | None, results: Results) -> None:
    _run(functools.partial(_search_slice, checking), job, report, results)


def by_heuristic(is_argmax: bool, job: Job, report: Report | None, results: Results) -> None:
    _run(functools.partial(_guess_slice, is_argmax), job, report, results)


def _search_slice(
    checking: int, network: Graph, job: Job, results: Results, state: State, first: int, log_densities: Floats
) -> Turns:
    domains, rules, ranking, work = state
    round_work = tuning.FIRST_ROUND_WORK if checking == LINEAR else math.inf  # MaxSearch shares no turns.
    settings = checking, round_work, bool(job.options.local_search)
    row, end = first, first + len(log_densities)
    while row < end:
        yield (end - row) * _most_work(network, round_work)
        rows = job.tasks, row, log_densities[row - first :]
        row, graph = search_rows(network, *rows, *settings, results, domains, rules, ranking, work)
        if row == end:
            return
        try:
            yield from take_turns(graph, state, job.options.jobs)
        finally:
            record_row(row, results, ranking, work)
        if is_spent(work.budget):
            return
        row += 1


def _guess_slice(
    is_argmax: bool, network: Graph, job: Job, results: Results, state: State, first: int, log_densities: Floats
) -> Turns:
    domains, _, ranking, work = state
    settings = is_argmax, bool(job.options.local_search)
    yield len(log_densities) * _most_work(network, math.inf if any(settings) else 0.0)
    guess_rows(network, job.tasks, first, log_densities, *settings, results, domains, ranking, work)


def _most_work(network: Graph, round_work: float) -> float:
    """Estimate a row's work from above: its round, and the conditioning and the one step that nothing cuts short."""
    return (round_work + 60) * (len(network.child) + tuning.TURN_OVERHEAD_EDGES) + 20 * len(network.table)


def _run(solve_slice: _SolveSlice, job: Job, report: Report | None, results: Results) -> None:
    """Fill `results`. On Ctrl-C they hold what was found so far."""
    network, cells = job.network, job.tasks.cells

    def all_turns(graph: Graph, state: State) -> Turns:
        domains, _, _, work = state
        continuous = len(domains.log_densities)
        step = max(1, tuning.MAX_DENSITIES // max(continuous, 1))
        for first in range(0, len(cells), step):
            if first and is_spent(work.budget):
                return
            rows = cells[first : first + step]
            log_densities = continuous_log_values(network, rows) if continuous else np.empty((len(rows), 0))
            yield from solve_slice(graph, job, for_kernels(results), state, first, log_densities)

    with Stopwatch() as stopwatch, set_up(job) as (graph, state):
        try:
            with closing(all_turns(graph, state)) as turns:
                if any(work > tuning.QUICK_WORK for work in itertools.accumulate(turns)):
                    _watch(turns, job, state[-1], stopwatch, report)
        finally:
            # Kernels have no clock, and wrote each row's work. The batch's time is divided in proportion to that.
            seconds = results.seconds
            seconds *= stopwatch.seconds / max(np.add.reduce(seconds), 1.0)


def _watch(turns: Turns, job: Job, work: Workspace, stopwatch: Stopwatch, report: Report | None) -> None:
    """Take the remaining turns in another thread. This one keeps the time, and is free to hear Ctrl-C."""
    budget, rows, time_limit = work.budget, len(job.tasks.cells), job.options.time_limit
    with ThreadPoolExecutor(1) as pool:
        row, since = int(budget.row), 0.0
        try:
            future = pool.submit(deque, turns, 0)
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
