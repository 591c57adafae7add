"""Sharing a batch's rows among the cores of this machine, or among the workers of a Dask cluster."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait

import joblib

from spn.base.errors import InputError
from spn.base.progress import Report
from spn.map.search.batch import Results
from spn.map.search.runner import empty_results
from spn.model.evidence import Tasks

Fill = Callable[[Tasks, Report | None, Results], None]

_PARTS_PER_WORKER = 8  # Rows differ in difficulty, so each worker takes several small parts.
_POLL_SECONDS, _CONNECT_SECONDS = 0.1, 10


def on_threads(fill: Fill, tasks: Tasks, jobs: int, report: Report | None, results: Results) -> None:
    """Fill `results` in place. The kernels release the GIL, so threads do as well as processes and start at once."""
    jobs = _cores(jobs)
    parts, is_cancelled = _parts(tasks, jobs), threading.Event()
    finished: list[slice] = []

    def check_in(share: float, remark: str) -> None:
        if is_cancelled.is_set():
            raise CancelledError

    def solve(rows: slice) -> None:
        try:
            check_in(0.0, "")
            fill(Tasks(tasks.cells[rows], tasks.allowed), check_in, results.view(rows))
            finished.append(rows)
        except CancelledError:
            pass

    # joblib would abandon its threads on Ctrl-C, so it runs in one more, and this one stays to stop them.
    with ThreadPoolExecutor(1) as pool:
        try:
            future = pool.submit(joblib.Parallel(jobs, require="sharedmem"), map(joblib.delayed(solve), parts))
            while not wait([future], _POLL_SECONDS).done:
                _tell(report, len(finished), len(parts))
            future.result()
        finally:
            is_cancelled.set()


def on_processes(fill: Fill, tasks: Tasks, jobs: int, report: Report | None, results: Results) -> None:
    jobs = _cores(jobs)
    parts, top = _parts(tasks, jobs), results.log_value.shape[1]
    calls = (joblib.delayed(_solve_part)(fill, Tasks(tasks.cells[rows], tasks.allowed), top) for rows in parts)
    for done, part in enumerate(joblib.Parallel(jobs, return_as="generator")(calls)):
        results.put(parts[done], part)
        _tell(report, done + 1, len(parts))


def on_cluster(fill: Fill, tasks: Tasks, address: str, report: Report | None, results: Results) -> None:
    """Dask runs the parts of a lost worker again."""
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InputError("a scheduler needs Dask; install this project with its extra, as '.[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        parts, top = _parts(tasks, max(sum(client.nthreads().values()), 1)), results.log_value.shape[1]
        # As a task's result the network is sent once, and can be made again. Scattered data dies with its worker.
        shared = client.submit(functools.partial(functools.partial, fill), pure=False)
        rows_of = {
            client.submit(_solve_part, shared, Tasks(tasks.cells[rows], tasks.allowed), top, pure=False): rows
            for rows in parts
        }
        for done, future in enumerate(as_completed(rows_of, loop=client.loop)):
            results.put(rows_of[future], future.result())
            _tell(report, done + 1, len(parts))


def _cores(jobs: int) -> int:
    return int(min(joblib.effective_n_jobs(jobs), joblib.cpu_count()))


def _parts(tasks: Tasks, workers: int) -> list[slice]:
    step = max(1, -(-len(tasks.cells) // (workers * _PARTS_PER_WORKER)))
    return [slice(first, first + step) for first in range(0, len(tasks.cells), step)]


def _solve_part(fill: Fill, tasks: Tasks, top: int) -> Results:
    results = empty_results(len(tasks.cells), top, tasks.cells.shape[1])
    fill(tasks, None, results)
    return results


def _tell(report: Report | None, done: int, parts: int) -> None:
    if report:
        report(done / parts, f"{done} of {parts} parts")
