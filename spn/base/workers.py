"""Sharing work among the cores of this machine, or among the workers of a Dask cluster."""

import functools
import operator
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.base.progress import Report, tell_rows

Item = TypeVar("Item")
Result = TypeVar("Result")

_PARTS_PER_WORKER = 8  # Rows differ in difficulty, so each worker takes several small parts.
_CONNECT_SECONDS = 10


class Workers(NamedTuple):
    """So many threads of this machine, or the cluster at this address."""

    jobs: int = 1
    scheduler: str | None = None

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield the results in order. This suits a function that soon ends, and spends its time in kernels."""
        if self.scheduler:
            with _connected(self.scheduler) as client:
                futures = deque(_submitted(client, function, items))
                while futures:  # The cluster forgets a result with its future.
                    yield futures.popleft().result()
        elif self.jobs == 1:
            yield from map(function, items)
        else:
            from concurrent.futures import ThreadPoolExecutor

            from threadpoolctl import threadpool_limits

            with threadpool_limits(1), ThreadPoolExecutor(cores(self.jobs)) as pool:
                yield from pool.map(function, items)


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
    if not isinstance(jobs, Integral) or jobs == 0:
        raise InputError("jobs must be a number of cores, or -1 for all")
    if jobs == 1:
        return 1
    import joblib  # One core should not wait for this.

    return int(min(joblib.effective_n_jobs(jobs), joblib.cpu_count()))


def parts_of(rows: int, workers: int) -> list[slice]:
    step = max(1, -(-rows // (workers * _PARTS_PER_WORKER)))
    return [slice(first, min(first + step, rows)) for first in range(0, rows, step)]


def _on_processes(function: Callable[[Floats], Result], cells: Floats, jobs: int) -> Iterator[tuple[slice, Result]]:
    import joblib

    parts = parts_of(len(cells), cores(jobs))
    # A read-only map of a large array would have each kernel compiled again.
    calls = (joblib.delayed(function)(cells[rows]) for rows in parts)
    yield from zip(parts, joblib.Parallel(cores(jobs), return_as="generator", mmap_mode="c")(calls), strict=True)


def _on_cluster(function: Callable[[Floats], Result], cells: Floats, address: str) -> Iterator[tuple[slice, Result]]:
    with _connected(address) as client:
        from distributed import as_completed

        parts = parts_of(len(cells), max(sum(client.nthreads().values()), 1))
        rows_of = dict(zip(_submitted(client, function, (cells[rows] for rows in parts)), parts, strict=True))
        for future in as_completed(rows_of, loop=client.loop):
            yield rows_of[future], future.result()


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask; install this project with its extra, as '.[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # It advises scattering.
        yield client


def _submitted(client: Any, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Any]:
    """Return a future for each item. Dask runs those of a lost worker again."""
    # As a task's result the model is sent once, and can be made again. Scattered data dies with its worker.
    shared = client.submit(functools.partial(functools.partial, function), pure=False)
    return [client.submit(operator.call, shared, item, key=f"part-{uuid4()}") for item in items]
