"""Filling in the missing cells of a table."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from numpy.typing import NDArray

from spn.api.fitting import learn_columns
from spn.api.frames import as_table, as_training_table, with_changes, with_columns
from spn.base.errors import InputError
from spn.base.progress import Report, part_of, silent
from spn.base.workers import Workers
from spn.constraints import Where, listed, parse
from spn.editing.filling import TIME_LIMIT, Filling, Fills
from spn.editing.table_fills import draw_tables, fill_table
from spn.model.graphical import AnyModel, as_model
from spn.model.network import Model
from spn.tables.columns import Table, TableLike
from spn.tables.decoding import changes
from spn.tables.kinds import Types
from spn.tables.matching import Sources, match

MAX_IMPUTATIONS = 10_000

_LEARNING_SHARE = 0.5  # Of the progress, where no network is given.


class Unfinished(KeyboardInterrupt):
    """Ctrl-C during `impute`. In `table`, the finished rows are filled and the others are as they were."""

    def __init__(self, table: Any) -> None:
        super().__init__("the rows that were finished are in this exception's `table`")
        self.table = table


def impute(
    network: AnyModel | TableLike,
    table: TableLike = None,
    *,
    rule: str = "joint",
    where: Where = (),
    keep: str | Iterable[str] = (),
    details: bool = False,
    time_limit: float | None = TIME_LIMIT,
    jobs: int = 1,
    scheduler: str | None = None,
    types: Types = None,
    seed: int = 0,
    report: Report | None = None,
) -> Any:
    """Return a copy of a DataFrame or an array with its missing cells filled in.

    Call it as `impute(network, table)`, or as `impute(table)` to learn from the table itself. A continuous cell takes
    its conditional mean, or the nearest value that its column can hold. A row with nothing known is left empty. A row
    with an unseen state, or of probability 0, is left as it is, and a `TableWarning` names it.

    Args:
        rule: for a row's discrete cells, `joint` takes their most probable combination, with a proof;
            `each` takes each cell's own most probable state; `max-product` is the usual heuristic.
        where: constraints that every filled row must meet, under the rule `joint`.
        keep: the names of columns that inform the others, but keep their gaps.
        details: return a DataFrame with two more columns, each row's `probability` and `status`.
        time_limit: seconds for each row, after which it takes the best answer so far.
        jobs: the number of cores, or -1 for all.
        scheduler: the address of a Dask scheduler, whose workers then share the learning and the rows.
        types, seed: as in `learn`, where no network is given.
        report: is told the share of the work that is done, and a remark.

    Raises:
        InputError: the columns do not match the variables, or the rule or a constraint is wrong.
        KeyboardInterrupt: on Ctrl-C. Once filling has begun, its `table` holds the result so far.
    """
    if isinstance(table, Model):
        raise InputError("the network comes first: call impute(network, table)")
    if table is None and not isinstance(network, Model):
        network, table = None, network
    elif network is None or table is None:
        raise InputError("call impute(table), or impute(network, table)")
    where, workers = listed(where), Workers(jobs, scheduler)
    network, columns, sources, report = model_table(network, table, types, seed, where, workers, report)
    method = Filling(rule, parse(network, where), time_limit, jobs, kept_variables(columns, sources, keep), scheduler)
    fills = fill_table(network, columns, sources, method, report)
    result = with_changes(table, changes(columns, network, sources, fills.cells))
    if details:
        result = with_columns(result, (column.name for column in columns.columns), detail_columns(columns, fills))
    if fills.were_stopped:
        raise Unfinished(result)
    return result


def impute_many(
    table: TableLike,
    count: int = 5,
    *,
    where: Where = (),
    keep: str | Iterable[str] = (),
    network: AnyModel | None = None,
    time_limit: float | None = TIME_LIMIT,
    jobs: int = 1,
    scheduler: str | None = None,
    types: Types = None,
    seed: int = 0,
    report: Report | None = None,
) -> list[Any]:
    """Return `count` copies of a table, each with its own random draws in the gaps, for multiple imputation.

    Each copy comes from another fit to a bootstrap sample of the rows, so the copies differ by as much as the table
    leaves in doubt. Analyse each, and pool the results by Rubin's rules. Unlike `impute`, this fills a row with
    nothing known too.

    Args:
        network: draw exactly from this one instead. The copies then show no doubt about the network itself.
        seed: the same table and seed give the same copies. The other arguments are as in `impute`.

    Raises:
        InputError: the count, a type or a constraint is wrong, or the columns do not match the network's variables.
        KeyboardInterrupt: on Ctrl-C. Once drawing has begun, its `table` is the list of the finished copies.
    """
    if not isinstance(count, Integral) or not 1 <= count <= MAX_IMPUTATIONS:
        raise InputError(f"call impute_many(table, count), with a whole count from 1 to {MAX_IMPUTATIONS:,}")
    refits, copies = network is None, []
    where, workers = listed(where), Workers(jobs, scheduler)
    network, columns, sources, report = model_table(network, table, types, seed, where, workers, report)
    method = Filling(
        "joint", parse(network, where), time_limit, jobs, kept_variables(columns, sources, keep), scheduler
    )
    try:
        for fills in draw_tables(network, columns, sources, method, count, seed, refits, report):
            copies.append(with_changes(table, changes(columns, network, sources, fills.cells)))
    except KeyboardInterrupt:
        raise Unfinished(copies) from None
    return copies


def model_table(
    network: AnyModel | None,
    table: TableLike,
    types: Types,
    seed: int,
    where: Where,
    workers: Workers,
    report: Report | None,
) -> tuple[AnyModel, Table, Sources, Report]:
    """Return the network, which is learned if there is none, the table's columns, and the column of each variable.

    The last result is the report for the rest of the work.
    """
    report = report or silent
    if network is None:
        columns, first = as_training_table(table), part_of(report, 0.0, _LEARNING_SHARE)
        network, sources = learn_columns(columns, types, where, {"seed": seed}, workers, first, warns_of_rows=False)
        return network, columns, sources, part_of(report, _LEARNING_SHARE, 1 - _LEARNING_SHARE)
    if types is not None:
        raise InputError("a network is used as it is, so `types` does not go with it")
    columns = as_table(table, as_model(network))
    return network, columns, match(network, columns), report


def kept_variables(table: Table, sources: Sources, keep: str | Iterable[str]) -> list[int]:
    """Return the variables of the named columns. A column that is not modelled keeps its gaps anyway."""
    chosen = set(table.find([keep] if isinstance(keep, str | int) else keep, " to keep"))
    return [variable for variable, source in enumerate(sources) if source in chosen]


def detail_columns(table: Table, fills: Fills) -> dict[str, NDArray[Any]]:
    """Return the two extra columns."""
    return dict(zip(free_names(table, "probability", "status"), (fills.probability, fills.status), strict=True))


def free_names(table: Table, *names: str) -> tuple[str, ...]:
    """Return names for extra columns that hide none of the table's own."""
    taken = {column.name.casefold() for column in table.columns}
    while taken.intersection(names):
        names = tuple(f"spn_{name}" for name in names)
    return names
