"""Sharing a batch's rows among the cores of this machine, or among the workers of a Dask cluster."""

import functools
import operator
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from uuid import uuid4

import joblib

from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.base.progress import Report
from spn.map.job import Fill, Job
from spn.map.results import Results, empty_results
from spn.map.tuning import PARTS_PER_WORKER

_POLL_SECONDS, _CONNECT_SECONDS = 0.1, 10


def on_threads(fill: Fill, job: Job, report: Report | None, results: Results) -> None:
    """Fill `results` in place. The kernels release the GIL, so threads do as well as processes and start at once."""
    jobs = _cores(job.options.jobs)
    parts, is_cancelled = _parts(job, jobs), threading.Event()
    finished: list[slice] = []

    def check_in(share: float, remark: str) -> None:
        if is_cancelled.is_set():
            raise CancelledError

    def solve(rows: slice) -> None:
        try:
            check_in(0.0, "")
            fill(job.part(rows), check_in, results.view(rows))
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


def on_processes(fill: Fill, job: Job, report: Report | None, results: Results) -> None:
    jobs = _cores(job.options.jobs)
    parts = _parts(job, jobs)
    calls = (joblib.delayed(_solve_part)(fill, job.part(slice(0)), job.tasks.cells[rows]) for rows in parts)
    for done, part in enumerate(joblib.Parallel(jobs, return_as="generator")(calls)):
        results.put(parts[done], part)
        _tell(report, done + 1, len(parts))


def on_cluster(fill: Fill, job: Job, report: Report | None, results: Results) -> None:
    """Dask runs the parts of a lost worker again."""
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InputError("a scheduler needs Dask; install this project with its extra, as '.[dask]'") from None
    address = job.options.scheduler
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        parts = _parts(job, max(sum(client.nthreads().values()), 1))
        # As a task's result the network is sent once, and can be made again. Scattered data dies with its worker.
        shared = client.submit(functools.partial(functools.partial, _solve_part, fill, job.part(slice(0))), pure=False)
        rows_of = {
            client.submit(operator.call, shared, job.tasks.cells[rows], key=f"solve_part-{uuid4()}"): rows
            for rows in parts
        }
        for done, future in enumerate(as_completed(rows_of, loop=client.loop)):
            results.put(rows_of[future], future.result())
            _tell(report, done + 1, len(parts))


def _cores(jobs: int) -> int:
    return int(min(joblib.effective_n_jobs(jobs), joblib.cpu_count()))


def _parts(job: Job, workers: int) -> list[slice]:
    step = max(1, -(-len(job.tasks.cells) // (workers * PARTS_PER_WORKER)))
    return [slice(first, first + step) for first in range(0, len(job.tasks.cells), step)]


def _solve_part(fill: Fill, job: Job, cells: Floats) -> Results:
    results = empty_results(len(cells), job.options.top, cells.shape[1])
    fill(job._replace(tasks=job.tasks._replace(cells=cells)), None, results)
    return results


def _tell(report: Report | None, done: int, parts: int) -> None:
    if report:
        report(done / parts, f"{done} of {parts} parts")
