"""Sharing the rows of a table among processes or a cluster, each of which does all the work on its own rows."""

from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any, TypeVar

from spn.base.arrays import Floats
from spn.base.progress import Report
from spn.base.workers import in_parts
from spn.editing.filling import Filling
from spn.model.graphical import AnyModel
from spn.model.network import Network

Result = TypeVar("Result", bound=tuple[Any, ...])  # Of arrays by row.

_LEAST_CELLS = 600_000  # On fewer, two processes save less time than it takes to start them.


def share_rows(
    work: Callable[[Floats, Filling, Report | None], Result],
    network: AnyModel,
    cells: Floats,
    method: Filling,
    report: Report | None,
    unfinished: Callable[[], Result],
) -> Result:
    """Return `work(cells, method, report)`. After Ctrl-C, a row that was not finished is as `unfinished` has it.

    Without a blend or rules, nearly all the work is the search, whose own threads start at once.
    """
    has_more_work = method.constraints.restrict or (isinstance(network, Network) and network.blend)
    if not method.scheduler and (method.jobs == 1 or cells.size < _LEAST_CELLS or not has_more_work):
        return work(cells, method, report)
    result, alone = unfinished(), partial(_on_one_core, work, method._replace(jobs=1, scheduler=None))
    with suppress(KeyboardInterrupt), closing(in_parts(alone, cells, method.jobs, method.scheduler, report)) as parts:
        for rows, part in parts:
            for whole, own in zip(result, part, strict=True):
                whole[rows] = own
    return result


def _on_one_core(work: Callable[[Floats, Filling, None], Result], method: Filling, cells: Floats) -> Result:
    return work(cells, method, None)
