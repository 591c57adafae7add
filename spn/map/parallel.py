"""Sharing a batch's rows among the cores of this machine, or among the workers of a Dask cluster."""

import functools
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import closing

import joblib

from spn.base.arrays import Floats
from spn.base.progress import Report, tell_rows
from spn.base.workers import cores, in_parts, parts_of
from spn.map.job import Fill, Job
from spn.map.results import Results, empty_results

_POLL_SECONDS = 0.1


def on_threads(fill: Fill, job: Job, report: Report | None, results: Results) -> None:
    """Fill `results` in place. The kernels release the GIL, so threads do as well as processes and start at once."""
    jobs, count = cores(job.options.jobs), len(job.tasks.cells)
    parts, is_cancelled = parts_of(count, jobs), threading.Event()
    finished: list[slice] = []

    def check_in(share: float, remark: str) -> None:
        if is_cancelled.is_set():
            raise CancelledError

    def solve(rows: slice) -> None:
        try:
            check_in(0.0, "")
            fill(_on_one_core(job).part(rows), check_in, results.view(rows))
            finished.append(rows)
        except CancelledError:
            pass

    # joblib would abandon its threads on Ctrl-C, so it runs in one more, and this one stays to stop them.
    with ThreadPoolExecutor(1) as pool:
        try:
            future = pool.submit(joblib.Parallel(jobs, require="sharedmem"), map(joblib.delayed(solve), parts))
            while not wait([future], _POLL_SECONDS).done:
                tell_rows(report, sum(rows.stop - rows.start for rows in finished), count)
            future.result()
        finally:
            is_cancelled.set()


def on_workers(fill: Fill, job: Job, report: Report | None, results: Results) -> None:
    """Use other processes: those of the job's scheduler, or else of this machine."""
    solve, options = functools.partial(_solve_part, fill, _on_one_core(job).part(slice(0))), job.options
    with closing(in_parts(solve, job.tasks.cells, options.jobs, options.scheduler, report)) as parts:
        for rows, part in parts:
            results.put(rows, part)


def _on_one_core(job: Job) -> Job:
    return job._replace(options=job.options._replace(jobs=1))


def _solve_part(fill: Fill, job: Job, cells: Floats) -> Results:
    results = empty_results(len(cells), job.options.top, cells.shape[1])
    fill(job._replace(tasks=job.tasks._replace(cells=cells)), None, results)
    return results
