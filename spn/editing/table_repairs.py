"""Repairing a whole table, warning of the rows that are left, and listing the changes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.base.progress import Report
from spn.editing.filling import CAUSES, Filling, check_method
from spn.editing.repairing import Repairs, repair_rows
from spn.map.solve import network_for_task
from spn.model.evidence import from_names
from spn.model.graphical import AnyModel
from spn.tables.columns import Table
from spn.tables.decoding import as_whole, changes
from spn.tables.encoding import decimal_places, encode_exactly, warn_of_rows
from spn.tables.matching import Sources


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
