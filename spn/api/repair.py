"""Finding a table's wrong cells: by the rules that they break, and by how surprising they are."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spn.api.frames import like, new_frame, row_labels, with_changes
from spn.api.imputation import Unfinished, model_table
from spn.api.known import read_known
from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.base.progress import Report
from spn.base.workers import Workers
from spn.constraints import Where, listed, parse
from spn.editing.filling import CAUSES, TIME_LIMIT, Filling, check_method
from spn.editing.preparing import decimal_places, encode_exactly
from spn.editing.repairing import Repairs, repair_rows
from spn.editing.searching import STOPPED
from spn.inference.evaluators import evaluator_of
from spn.map.solve import network_for_task
from spn.model.evidence import Evidence, from_names
from spn.model.graphical import AnyModel, as_model
from spn.model.naming import Names
from spn.tables.columns import Table, TableLike
from spn.tables.decoding import as_whole, changes
from spn.tables.encoding import warn_of_rows
from spn.tables.kinds import Types
from spn.tables.matching import Sources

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
    names = Names([column.name for column in table.columns])
    for name, chance in given.items():
        if (position := names.find(f"x{name}" if isinstance(name, int) and not table.has_names else name)) is None:
            raise InputError(f"{table.source} has no column {name} to give a chance of error")
        chances[position] = chance
    return chances


def repair_table(
    network: AnyModel, table: Table, sources: Sources, method: Filling, chances: Floats, report: Report | None = None
) -> Repairs:
    """Repair every row that can be repaired, and warn of the others. `chances` are by column."""
    check_method(method)
    if not (rules := method.constraints.rules) or not rules.conditions:
        raise InputError("a repair needs at least one rule")
    cells, faults = encode_exactly(network.variables, table, sources)
    warn_of_rows(table, faults, "taken as missing")
    method = method._replace(places=decimal_places(table, sources))
    by_variable = np.array([0.0 if source is None else chances[source] for source in sources])
    repairs = repair_rows(network_for_task(network, from_names(network)), cells, by_variable, method, report)
    causes = CAUSES | {"infeasible": "no change that is allowed makes it possible"}
    failures = {
        row: f"it breaks {rules.listed(np.flatnonzero(repairs.broken[row]))}, and {causes[repairs.status[row]]}"
        for row in np.flatnonzero(np.isin(repairs.status, tuple(causes))).tolist()
    }
    warn_of_rows(table, failures, "left as it is")
    unproven = np.flatnonzero(repairs.status == "feasible").tolist()
    warn_of_rows(table, dict.fromkeys(unproven, "time ran out"), "given the best repair found")
    return repairs


def list_changes(
    network: AnyModel, table: Table, sources: Sources, method: Filling, repairs: Repairs
) -> dict[str, NDArray[Any]]:
    """Return the columns of the list of changes, in the table's own order. Rows count from 0."""
    rules, parts = method.constraints.rules, [[np.empty(0, dtype=np.int64)] * 2 + [np.empty(0, dtype=object)] * 3]
    assert rules
    for source, rows, values in changes(table, network, sources, repairs.cells):
        column, variable = table.columns[source], sources.index(source)
        mentions = rules.mentions[:, variable]
        concerned = repairs.broken[rows] & mentions
        is_indirect = ~concerned.any(axis=1)  # It had to follow another change.
        concerned[is_indirect] = repairs.broken[rows[is_indirect]] | mentions
        kinds, kind = np.unique(concerned, axis=0, return_inverse=True)
        texts = np.array([rules.listed(np.flatnonzero(own)) for own in kinds], dtype=object)[kind]
        old = column.entries[column.codes[rows]]
        old = as_whole(network, variable, old) if old.dtype.kind == "f" else old
        parts.append([rows, np.full(len(rows), source), old.astype(object), values.astype(object), texts])
    row, position, old, new, texts = map(np.concatenate, zip(*parts, strict=True))
    names, order = np.array([column.name for column in table.columns], dtype=object), np.lexsort((position, row))
    return {
        "row": row[order],
        "column": names[position[order]],
        "old": old[order],
        "new": new[order],
        "rules": texts[order],
    }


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
