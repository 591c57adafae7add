"""Running the batch kernel so that a time limit or Ctrl-C can stop it, and progress shows."""

import functools
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from spn.base.arrays import Floats
from spn.base.progress import Report
from spn.constraints.forms import Constraints
from spn.map.graph import domains
from spn.map.graph.structure import from_network
from spn.map.search import ranking, rules, workspace
from spn.map.search.batch import Results, solve_rows
from spn.map.search.workspace import LOG_BOUND, LOG_VALUE, ROW, STOP_THROUGH, WORK_LIMIT
from spn.model.evidence import Tasks
from spn.model.network import Network

_QUICK_WORK = 3e7  # So much is tried on a lone task before paying for a thread.
_POLL_SECONDS = 0.01


def empty_results(rows: int, top: int, variables: int) -> Results:
    """Return results that claim nothing."""
    return Results(
        np.full((rows, top, variables), -1, dtype=np.int32),
        np.full((rows, top), math.nan),
        np.zeros(rows, dtype=np.int64),
        np.full(rows, math.inf),
        np.full(rows, math.nan),
        np.zeros(rows),
    )


def run(
    network: Network,
    tasks: Tasks,
    constraints: Constraints,
    method: int,
    local_search: bool,
    time_limit: float | None,
    report: Report | None,
    results: Results,
) -> None:
    """Fill `results`, whose `work` ends up in seconds. On Ctrl-C they hold what was found so far."""
    graph, scope = from_network(network), domains.for_network(network)
    variables, slots = len(scope.cells), len(scope.owner)
    work = workspace.for_graph(graph, variables, slots)
    compiled = rules.from_constraints(constraints, scope.slot_start, scope.owner) if constraints.restrict else None
    off = compiled and rules.switched_off(compiled)
    best = ranking.of_size(results.log_value.shape[1], variables)

    def solve_from(row: int) -> int:
        return solve_rows(graph, tasks, row, method, local_search, scope, compiled, off, best, work, results)

    meter, rows = work.meter, len(tasks.cells)
    meter[WORK_LIMIT] = _QUICK_WORK
    solve_from(rows)  # Loads or compiles the kernel, off the clock.
    start = time.perf_counter()
    try:
        row = solve_from(0) if rows == 1 and 60 * len(graph.child) + 20 * len(graph.table) < _QUICK_WORK else 0
        if row < rows:
            meter[WORK_LIMIT], meter[ROW] = math.inf, row
            _watch(functools.partial(solve_from, row), meter, rows, time_limit, report)
    finally:
        # A kernel has no clock, so rows share the time as they shared the work.
        results.work[:] *= (time.perf_counter() - start) / max(results.work.sum(), 1.0)


def _watch(solve: Callable[[], int], meter: Floats, rows: int, time_limit: float | None, report: Report | None) -> None:
    """Solve in another thread. This one keeps the time, and is free to hear Ctrl-C."""
    with ThreadPoolExecutor(1) as pool:
        since = time.perf_counter()
        row = meter[ROW]
        try:
            future = pool.submit(solve)
            while not wait([future], _POLL_SECONDS).done:
                now = time.perf_counter()
                if meter[ROW] != row:
                    row, since = meter[ROW], now
                share = (now - since) / max(time_limit, 1e-9) if time_limit is not None else 0.0
                if share >= 1:
                    meter[STOP_THROUGH] = row
                if report:
                    gap = max(meter[LOG_BOUND] - meter[LOG_VALUE], 0.0)
                    report((row + min(share, 1.0)) / rows, f"task {int(row) + 1:,} of {rows:,}, gap {gap:.3g} nats")
            future.result()
        finally:
            meter[WORK_LIMIT] = -1.0
