"""Filling in the missing cells of a table."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spn.api.frames import with_fills
from spn.base.arrays import Bools, Floats
from spn.base.errors import InputError
from spn.base.progress import Report
from spn.constraints import Where, parse
from spn.constraints.forms import Constraints
from spn.inference.evaluator import Evaluator
from spn.inference.posterior import leading_states, means, state_probabilities
from spn.map.easy_rows import is_worth_trying, prove_easy_rows, rows_at_once
from spn.model.network import Network
from spn.tables.columns import Table, TableLike, as_table, is_frame
from spn.tables.encoding import Sources, encode, match, warn_of_rows

RULES = ("joint", "each", "max-product")
TIME_LIMIT = 10.0  # Seconds for a row.

_CAUSES = {"infeasible": "the known cells have probability 0", "unknown": "time ran out before any answer"}


class Method(NamedTuple):
    rule: str = "joint"
    constraints: Constraints = Constraints()
    time_limit: float | None = TIME_LIMIT
    jobs: int = 1


class Fills(NamedTuple):
    cells: Floats  # By row and variable: what to write in, and NaN elsewhere.
    status: NDArray[Any]
    probability: Floats  # Of the states written in, given the row's known cells.


def impute(
    network: Network,
    table: TableLike,
    *,
    rule: str = "joint",
    where: Where = (),
    details: bool = False,
    time_limit: float | None = TIME_LIMIT,
    jobs: int = 1,
) -> Any:
    """Return a copy of a DataFrame or an array with its missing cells filled in.

    Continuous cells take their conditional mean. A row with nothing known is left empty. A row with an
    unseen state, or of probability 0, is left as it is, and a `TableWarning` names it.

    Args:
        rule: for a row's discrete cells, `joint` takes their most probable combination, with a proof;
            `each` takes each cell's own most probable state; `max-product` is the usual heuristic.
        where: constraints that every filled row must meet, under the rule `joint`.
        details: return a DataFrame with two more columns, each row's `probability` and `status`.
        time_limit: seconds for each row, after which it takes the best answer so far.
        jobs: the number of cores, or -1 for all.

    Raises:
        InputError: the columns do not match the variables, or the rule or a constraint is wrong.
    """
    columns = as_table(table)
    sources = match(network, columns)
    method = Method(rule, parse(network, where), time_limit, jobs)
    fills = fill_table(network, columns, sources, method)
    result = with_fills(table, columns, network, sources, fills.cells)
    if not details:
        return result
    import pandas as pd

    names = [column.name for column in columns.columns]
    result = result if is_frame(result) else pd.DataFrame(np.atleast_2d(result), columns=names)
    return result.assign(**dict(zip(detail_names(columns), (fills.probability, fills.status), strict=True)))


def detail_names(table: Table) -> list[str]:
    """Name the two extra columns so that they hide none of the table's own."""
    names, taken = ["probability", "status"], {column.name.casefold() for column in table.columns}
    while taken.intersection(names):
        names = [f"spn_{name}" for name in names]
    return names


def fill_table(network: Network, table: Table, sources: Sources, method: Method, report: Report | None = None) -> Fills:
    """Fill every row that can be filled, and warn of the others."""
    cells, faults = encode(network.variables, table, sources)
    status = np.full(table.rows, "empty", dtype=object)
    chosen = np.zeros(table.rows, dtype=np.bool_)
    for column in table.columns:
        chosen |= column.known[column.codes]
    chosen |= ~np.isnan(cells).all(axis=1)
    chosen[list(faults)], status[list(faults)] = False, "unseen"

    fills = Fills(np.full(cells.shape, np.nan), status, np.full(table.rows, np.nan))
    wanted = np.array([source is not None for source in sources])
    _write(fills, chosen, fill(network, cells[chosen], wanted, method, report))
    causes = dict(_CAUSES)
    if method.constraints.variables:
        causes["infeasible"] = "no row of positive probability has these known cells and meets the constraints"
    for name, cause in causes.items():
        faults |= dict.fromkeys(np.flatnonzero(status == name).tolist(), cause)
    warn_of_rows(table, faults, "left as it is")
    if method.rule == "joint":
        unproven = dict.fromkeys(
            np.flatnonzero(status == "feasible").tolist(), "time ran out, or a number is far out of range"
        )
        warn_of_rows(table, unproven, "filled with the best answer found")
    return fills


def fill(network: Network, cells: Floats, wanted: Bools, method: Method, report: Report | None = None) -> Fills:
    """Fill the unknown cells that are wanted, by variable or by cell. The others are summed out."""
    rule, constraints = method.rule, method.constraints
    if rule not in RULES:
        raise InputError(f"the rule is one of {', '.join(RULES)}, not {rule}")
    is_constrained = constraints.restrict
    if is_constrained and rule != "joint":
        raise InputError(f"constraints tie a row's cells together, so they need the rule joint, not {rule}")
    evaluator = Evaluator(network)
    gaps = np.isnan(cells) & wanted
    discrete_gaps = gaps & (network.sizes > 0)
    fills = Fills(
        np.full(cells.shape, np.nan),
        np.where(gaps.any(axis=1), "filled", "complete").astype(object),
        np.ones(len(cells)),
    )
    is_asked = np.asarray(discrete_gaps.any(axis=1) | is_constrained)
    others = np.flatnonzero(~is_asked)
    fills.status[others[~np.isfinite(evaluator.log_values(cells[others]))]] = "infeasible"
    if rule == "each" or (rule == "joint" and not is_constrained and is_worth_trying(network, len(cells))):
        asked = np.flatnonzero(is_asked)
        step = rows_at_once(network)
        for first in range(0, len(asked), step):
            rows = asked[first : first + step]
            _write(fills, rows, (_each if rule == "each" else _easy)(evaluator, cells[rows], discrete_gaps[rows]))
            if report:
                report((first + len(rows)) / len(asked), "")
        is_asked = fills.status == "unknown"
    if is_asked.any():
        _write(fills, is_asked, _search(network, cells[is_asked], discrete_gaps[is_asked], method, report))
    has_failed = (fills.status == "infeasible") | (fills.status == "unknown")
    fills.probability[has_failed] = np.nan

    continuous_gaps = gaps & ~discrete_gaps & ~has_failed[:, np.newaxis]
    if (rows := continuous_gaps.any(axis=1)).any():
        # Constraints may force unlikely states, and then the numbers must go with those.
        given = np.fmax(cells[rows], fills.cells[rows]) if is_constrained else cells[rows]
        expected = means(evaluator, given, np.zeros(network.slot_start[-1]))
        fills.cells[continuous_gaps] = expected[continuous_gaps[rows]]
    return fills


def _write(fills: Fills, rows: NDArray[Any], part: Fills) -> None:
    fills.cells[rows], fills.status[rows], fills.probability[rows] = part


def _easy(evaluator: Evaluator, cells: Floats, gaps: Bools) -> Fills:
    states, log_conditional, is_proven = prove_easy_rows(evaluator, cells, gaps)
    return Fills(states, np.where(is_proven, "optimal", "unknown"), np.exp(log_conditional))


def _search(network: Network, cells: Floats, gaps: Bools, method: Method, report: Report | None) -> Fills:
    from spn.map.solve import Options, solve
    from spn.model.evidence import MAXIMIZE, from_cells

    # Not "auto", which would screen these rows a second time.
    options = Options("search" if method.rule == "joint" else method.rule, method.time_limit, jobs=method.jobs)
    tasks = from_cells(network, np.where(gaps, MAXIMIZE, cells))
    answers = solve(network, tasks, method.constraints, options, report)
    is_answered = ~np.isnan(answers.log_value)
    status = np.where(is_answered & ~gaps.any(axis=1), "filled", answers.status)
    status[is_answered & ~np.isnan(cells).any(axis=1)] = "complete"
    states = np.where(gaps & is_answered[:, np.newaxis], answers.states, np.nan)
    return Fills(states, status, np.exp(answers.log_conditional))


def _each(evaluator: Evaluator, cells: Floats, gaps: Bools) -> Fills:
    probabilities, evidence = state_probabilities(evaluator, cells)
    is_possible = np.isfinite(evidence)
    modes, _, _ = leading_states(evaluator.network, probabilities)
    states = np.where(gaps & is_possible[:, np.newaxis], modes, np.nan)
    ratio = evaluator.log_values(np.fmax(cells, states)) - np.where(is_possible, evidence, np.nan)
    return Fills(states, np.where(is_possible, "filled", "infeasible"), np.exp(np.minimum(ratio, 0.0)))
