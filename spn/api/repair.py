"""Finding a table's wrong cells: by the rules that they break, and by how surprising they are."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from spn.api.frames import like, new_frame, row_labels, with_changes
from spn.api.imputation import Unfinished, model_table
from spn.api.known import read_known
from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.base.progress import Report
from spn.base.workers import Workers
from spn.constraints import Where, listed, parse
from spn.editing.filling import TIME_LIMIT, Filling
from spn.editing.searching import STOPPED
from spn.editing.table_repairs import list_changes, repair_table
from spn.inference.evaluators import evaluator_of
from spn.model.evidence import Evidence
from spn.model.graphical import AnyModel, as_model
from spn.tables.columns import Table, TableLike
from spn.tables.decoding import changes
from spn.tables.kinds import Types

ERROR = 0.01  # The chance that a cell is wrong.
EVERY_COLUMN = "*"

Errors = float | Mapping[Any, float]


def repair(
    table: TableLike,
    where: Where = (),
    *,
    error: Errors = ERROR,
    network: AnyModel | None = None,
    time_limit: float | None = TIME_LIMIT,
    jobs: int = 1,
    scheduler: str | None = None,
    types: Types = None,
    seed: int = 0,
    report: Report | None = None,
) -> tuple[Any, Any]:
    """Return a copy of a table in which each row that broke a rule is its likeliest true row, and the changes.

    Gaps stay gaps, but every repaired row can be filled. The changes are a DataFrame of `row`, `column`, `old`, `new`
    and `rules`. A row with no repair is left as it is, and a `TableWarning` names it.

    Args:
        error: the chance that a cell is wrong, or such chances by column name, with `*` for the other columns.
            A column whose chance is 0 is never changed.
        network: judges the rows. The default is learned from the table, without the cells of broken rules.
            The other arguments are as in `impute`.

    Raises:
        InputError: there is no rule, or a rule, a chance or a type is wrong.
        KeyboardInterrupt: on Ctrl-C. Once repairing has begun, its `table` holds both results so far.
    """
    if not (where := listed(where)):
        raise InputError("a repair needs rules, in `where`")
    network, columns, sources, report = model_table(
        network, table, types, seed, where, Workers(jobs, scheduler), report
    )
    method = Filling("joint", parse(network, where), time_limit, jobs, scheduler=scheduler)
    repairs = repair_table(network, columns, sources, method, error_chances(columns, error), report)
    listing = list_changes(network, columns, sources, method, repairs)
    listing["row"] = row_labels(table, listing["row"])
    result = with_changes(table, changes(columns, network, sources, repairs.cells)), new_frame(listing, table)
    if (repairs.status == STOPPED).any():
        raise Unfinished(result)
    return result


def error_chances(table: Table, error: Errors) -> Floats:
    """Return the chance of each of a table's columns."""
    given = dict(error) if isinstance(error, Mapping) else {EVERY_COLUMN: error}
    for chance in given.values():
        if not isinstance(chance, Real) or not 0 <= float(chance) < 1:
            raise InputError(f"the chance of an error is a number from 0 to below 1, not {chance!r}")
    chances = np.full(len(table.columns), float(given.pop(EVERY_COLUMN, ERROR)))
    chances[table.find(given, " to give a chance of error")] = list(given.values())
    return chances


def surprise(network: AnyModel, table: Evidence | TableLike, *, report: Report | None = None) -> Any:
    """Return -log P(cell | the row's other known cells), as an array or DataFrame of rows by variables.

    For a continuous cell that is a density, so compare it with the others of its column. A gap gets NaN, as does a
    cell whose row is impossible without it. A cell that is impossible itself, or is no state, gets infinity.
    """
    known = read_known(as_model(network), table, "missing")
    evaluator, cells = evaluator_of(known.network), known.cells
    whole, result = evaluator.log_values(cells), np.full(cells.shape, np.nan)
    for variable in range(cells.shape[1]):
        rows = np.flatnonzero(~np.isnan(cells[:, variable]))
        others = cells[rows]
        others[:, variable] = np.nan
        with np.errstate(invalid="ignore"):
            result[rows, variable] = evaluator.log_values(others) - whole[rows]
        if report:
            report((variable + 1) / cells.shape[1], "")
    result[:, network.sizes > 0] = result[:, network.sizes > 0].clip(0.0)  # Only rounding could make it less.
    for variable, rows, _, _ in known.unseen():
        result[rows, variable] = np.inf
    return like(table, result, network.names)
