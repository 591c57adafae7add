"""Sharing rows among the processes of this machine, or among the workers of a Dask cluster."""

import functools
import operator
from collections.abc import Callable, Generator, Iterator
from typing import TypeVar
from uuid import uuid4

import joblib

from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.base.progress import Report, tell_rows

Result = TypeVar("Result")

_PARTS_PER_WORKER = 8  # Rows differ in difficulty, so each worker takes several small parts.
_CONNECT_SECONDS = 10


def in_parts(
    function: Callable[[Floats], Result], cells: Floats, jobs: int, scheduler: str | None, report: Report | None
) -> Generator[tuple[slice, Result], None, None]:
    """Yield each part of the rows with what `function` gives for it, in any order."""
    done = 0
    for rows, result in _on_cluster(function, cells, scheduler) if scheduler else _on_processes(function, cells, jobs):
        yield rows, result
        done += len(cells[rows])
        tell_rows(report, done, len(cells))


def cores(jobs: int) -> int:
    if jobs == 0:
        raise InputError("jobs must be a number of cores, or -1 for all")
    return int(min(joblib.effective_n_jobs(jobs), joblib.cpu_count()))


def parts_of(rows: int, workers: int) -> list[slice]:
    step = max(1, -(-rows // (workers * _PARTS_PER_WORKER)))
    return [slice(first, min(first + step, rows)) for first in range(0, rows, step)]


def _on_processes(function: Callable[[Floats], Result], cells: Floats, jobs: int) -> Iterator[tuple[slice, Result]]:
    parts = parts_of(len(cells), cores(jobs))
    calls = (joblib.delayed(function)(cells[rows]) for rows in parts)
    yield from zip(parts, joblib.Parallel(cores(jobs), return_as="generator")(calls), strict=True)


def _on_cluster(function: Callable[[Floats], Result], cells: Floats, address: str) -> Iterator[tuple[slice, Result]]:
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
        parts = parts_of(len(cells), max(sum(client.nthreads().values()), 1))
        # As a task's result the model is sent once, and can be made again. Scattered data dies with its worker.
        shared = client.submit(functools.partial(functools.partial, function), pure=False)
        rows_of = {client.submit(operator.call, shared, cells[rows], key=f"part-{uuid4()}"): rows for rows in parts}
        for future in as_completed(rows_of, loop=client.loop):
            yield rows_of[future], future.result()
