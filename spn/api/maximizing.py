"""The MAP queries that Python users call."""

from collections.abc import Iterable
from typing import Any, TypedDict, Unpack

import numpy as np

from spn.base.progress import Report
from spn.constraints import Where, parse
from spn.map.answers import Answer, Answers
from spn.map.solve import Interrupted, Options, solve
from spn.model.evidence import MAXIMIZE, Evidence, Tasks, from_cells, from_names
from spn.model.graphical import AnyModel, as_model


class MapSettings(TypedDict, total=False):
    """How to solve. Each is as the option of `spn map` with the same name."""

    method: str
    time_limit: float | None
    local_search: bool
    formulation: str
    solver: str
    jobs: int


def maximize(
    network: AnyModel,
    evidence: Evidence | None = None,
    sum_out: Iterable[str] = (),
    *,
    maximize: Iterable[str] | None = None,
    where: Where = (),
    **settings: Unpack[MapSettings],
) -> Answer:
    """Return the most likely states of the variables that are neither given nor summed out, under `where`.

    With `maximize`, just those are maximised and the rest summed out. A set in `evidence` allows any of its states.
    The default method is exact, and the problem NP-hard: `time_limit` or Ctrl-C gives the best so far, with a bound.

    Raises:
        InputError: a variable, state, constraint or setting is wrong.
    """
    return _solve(network, from_names(as_model(network), evidence, sum_out, maximize), where, Options(**settings))[0]


def best_answers(
    network: AnyModel,
    top: int,
    evidence: Evidence | None = None,
    sum_out: Iterable[str] = (),
    *,
    maximize: Iterable[str] | None = None,
    where: Where = (),
    **settings: Unpack[MapSettings],
) -> list[Answer]:
    """Return the `top` best distinct answers to the task of `maximize`, or as many as have positive probability."""
    return list(
        _solve(network, from_names(as_model(network), evidence, sum_out, maximize), where, Options(top=top, **settings))
    )


def maximize_rows(
    network: AnyModel,
    table: Any,
    sum_out: Iterable[str] = (),
    *,
    maximize: Iterable[str] | None = None,
    where: Where = (),
    top: int = 1,
    scheduler: str | None = None,
    report: Report | None = None,
    **settings: Unpack[MapSettings],
) -> Answers:
    """Maximise the missing discrete cells of each row of an array or DataFrame, except in the columns of `sum_out`.

    With `maximize`, just those are maximised and the rest summed out. A variable without a column is missing.
    `jobs` cores share the rows, or the Dask cluster at the address `scheduler`. `report` is told the share of the
    rows that is done, and a remark.
    """
    tasks = tasks_of_cases(as_model(network), table, sum_out, maximize)
    return _solve(network, tasks, where, Options(top=top, scheduler=scheduler, **settings), report)


def tasks_of_cases(network: AnyModel, table: Any, sum_out: Iterable[str], maximize: Iterable[str] | None) -> Tasks:
    """Return a task for each row of a table, in which the known cells are given."""
    from spn.api.known import read_table

    is_maximized = from_names(network, None, sum_out, maximize).cells == MAXIMIZE
    cells = read_table(network, table, "error").cells
    return from_cells(network, np.where(np.isnan(cells) & is_maximized, MAXIMIZE, cells))


def _solve(network: AnyModel, tasks: Tasks, where: Where, options: Options, report: Report | None = None) -> Answers:
    try:
        return solve(network, tasks, parse(network, where), options, report)
    except Interrupted as interruption:
        if np.isposinf(interruption.answers.log_bound).all():  # Nothing had started, so there is nothing to keep.
            raise
        return interruption.answers
