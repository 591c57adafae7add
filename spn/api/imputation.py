"""Filling in the missing cells of a table."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spn.api.fitting import learn_columns
from spn.api.frames import as_table, as_training_table, with_changes, with_columns
from spn.base.arrays import Bools, Floats
from spn.base.errors import InputError
from spn.base.progress import Report, part_of, silent
from spn.base.workers import Workers
from spn.constraints import Where, listed, parse
from spn.editing.completing import fill_within_rules
from spn.editing.conflicts import smallest_conflicts
from spn.editing.editor import Editor
from spn.editing.filling import CAUSES, TIME_LIMIT, Filling, Fills, check_method, no_fills
from spn.editing.preparing import decimal_places, encode_exactly
from spn.editing.redrawing import CHAINED, Redrawer
from spn.learning.settings import Settings
from spn.model.graphical import AnyModel, as_model
from spn.model.naming import Names
from spn.model.network import Model
from spn.tables.columns import Table, TableLike
from spn.tables.decoding import changes
from spn.tables.encoding import ROWS_LISTED, encode, warn_of_rows
from spn.tables.kinds import Types
from spn.tables.matching import Sources, match

MAX_IMPUTATIONS = 10_000

_LEARNING_SHARE = 0.5  # Of the progress, where no network is given.


class _Gaps(NamedTuple):
    """What there is to fill in a table."""

    cells: Floats
    faults: dict[int, str]  # For each row with a cell that could not be read, why.
    is_chosen: Bools  # By row.
    wanted: Bools  # By variable.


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
    names, chosen = Names([column.name for column in table.columns]), set()
    for name in [keep] if isinstance(keep, str) else keep:
        if (position := names.find(name)) is None:
            raise InputError(f"{table.source} has no column {name} to keep")
        chosen.add(position)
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


def fill_table(
    network: AnyModel, table: Table, sources: Sources, method: Filling, report: Report | None = None
) -> Fills:
    """Fill every row that can be filled, and warn of the others. Ctrl-C is as in `fill`."""
    gaps = _find_gaps(network, table, sources, method, takes_empty_rows=False)
    absent = [variable for variable, source in enumerate(sources) if source is None]
    method = method._replace(places=decimal_places(table, sources))
    chosen = fill_within_rules(network, gaps.cells[gaps.is_chosen], gaps.wanted, method, report, absent)
    fills = _for_all_rows(gaps, chosen, method)
    _warn(network, table, gaps, fills, method)
    return fills


def draw_tables(
    network: AnyModel,
    table: Table,
    sources: Sources,
    method: Filling,
    count: int,
    seed: int,
    refits: bool,
    report: Report,
) -> Iterator[Fills]:
    """Yield `count` draws of a table's gaps. If the network was learned from this table, each `refits` to it."""
    from spn.learning.completions import completer  # SciPy's search trees are slow to import.

    check_method(method)
    gaps = _find_gaps(network, table, sources, method, takes_empty_rows=True)
    cells, random = gaps.cells[gaps.is_chosen], np.random.default_rng(Settings(seed=seed).seed)
    method, is_gap = method._replace(places=decimal_places(table, sources)), np.isnan(cells) & gaps.wanted
    redrawer = Redrawer(network, cells, method._replace(jobs=1, scheduler=None), random)
    draw = partial(_draw_gaps, completer(network, redrawer.known, random, refits), redrawer, is_gap)
    for turn, (drawn, status) in enumerate(Workers(method.jobs, method.scheduler).map(draw, random.spawn(count))):
        chosen = no_fills(cells, "")._replace(status=status)
        chosen.cells[is_gap], status[(status == "filled") & ~is_gap.any(axis=1)] = drawn, "complete"
        fills = _for_all_rows(gaps, chosen, method)
        if not turn:
            _warn(network, table, gaps, fills, method)
        yield fills
        report((turn + 1) / count, f"table {turn + 1} of {count}")


def _draw_gaps(
    complete: Callable[[np.random.Generator], Floats], redrawer: Redrawer, is_gap: Bools, random: np.random.Generator
) -> tuple[Floats, NDArray[Any]]:
    drawn = complete(random)
    status = redrawer.using(random).mend(np.arange(len(drawn)), drawn)
    return drawn[is_gap], status


def _find_gaps(network: AnyModel, table: Table, sources: Sources, method: Filling, takes_empty_rows: bool) -> _Gaps:
    cells, faults = (encode_exactly if method.constraints.tests_numbers else encode)(network.variables, table, sources)
    is_chosen = np.asarray(~np.isnan(cells).all(axis=1) | takes_empty_rows)
    for column in table.columns:
        is_chosen |= column.known[column.codes]
    is_chosen[list(faults)] = False
    wanted = np.array([source is not None for source in sources])
    wanted[list(method.kept)] = False
    return _Gaps(cells, faults, is_chosen, wanted)


def _for_all_rows(gaps: _Gaps, chosen: Fills, method: Filling) -> Fills:
    fills = no_fills(gaps.cells, "empty")
    fills.cells[gaps.is_chosen], fills.status[gaps.is_chosen], fills.probability[gaps.is_chosen] = chosen
    fills.status[list(gaps.faults)] = "unseen"
    for variable in method.places.keys() - set(method.constraints.variables):  # Rules have rounded their own.
        fills.cells[:, variable] = fills.cells[:, variable].round(method.places[variable]) + 0.0
    return fills


def _warn(network: AnyModel, table: Table, gaps: _Gaps, fills: Fills, method: Filling) -> None:
    faults, causes = dict(gaps.faults), dict(CAUSES)
    if method.constraints.restrict:
        causes["infeasible"] = "no row of positive probability has these known cells and meets the constraints"
    for name, cause in causes.items():
        faults |= dict.fromkeys(np.flatnonzero(fills.status == name).tolist(), cause)
    rows = np.flatnonzero(fills.status == "infeasible")[:ROWS_LISTED]
    if method.constraints.restrict and len(rows) and not fills.were_stopped:
        editor = Editor(network, method)
        for row, own in zip(
            rows.tolist(), smallest_conflicts(editor.rules, gaps.cells[rows], editor.columns), strict=True
        ):
            if own:
                faults[row] = f"no row with these known cells meets the constraints: {editor.rules.listed(own)}"
    warn_of_rows(table, faults, "left as it is")
    chained = np.flatnonzero(fills.status == CHAINED).tolist()
    warn_of_rows(table, dict.fromkeys(chained, "hardly any draw keeps the rules"), "drawn by a Markov chain")
    if method.rule == "joint":
        unproven = np.flatnonzero(fills.status == "feasible").tolist()
        cause = "time ran out, or a number is far out of range"
        warn_of_rows(table, dict.fromkeys(unproven, cause), "filled with the best answer found")
