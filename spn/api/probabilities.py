"""Queries on users' tables.

A table is a DataFrame, whose columns are matched by name, or an array with a column for each variable. Its cells hold
states or numbers, and NaN and None are unknown. In place of a table, `{name: state}` is one row of evidence.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from spn.api.frames import is_frame, like, new_frame
from spn.api.known import WITHOUT_IMPOSSIBLE, Known, read_known, read_table
from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.base.progress import Report
from spn.constraints import Where, parse
from spn.inference.evaluators import evaluator_of
from spn.inference.posterior import means, state_probabilities
from spn.inference.sampling import draw_cells
from spn.model.evidence import Evidence
from spn.model.graphical import AnyModel, as_model
from spn.tables.columns import TableLike
from spn.tables.decoding import all_labels

MAX_SAMPLED_CELLS = 10**9


def cells_of(network: AnyModel, table: TableLike) -> Floats:
    """Return a table by row and variable: the positions of states, continuous values, and NaN for unknown.

    Raises:
        InputError: the columns do not match the variables, or a cell is not a state.
    """
    return read_table(as_model(network), table, "error").cells


def log_probability(
    network: AnyModel,
    table: Evidence | TableLike,
    *,
    raw: bool = False,
    unseen: str = "error",
    jobs: int = 1,
    scheduler: str | None = None,
    report: Report | None = None,
) -> Floats:
    """Return the log-probability of each row's known cells, a density where some are continuous.

    Args:
        raw: do not divide by Z.
        unseen: a cell that is not a state of its variable is an `error`, is `impossible`, is `missing`, or is missing
            with a warning (`warn`).
        jobs, scheduler: so many processes share the rows, or the Dask cluster at this address. That pays where a
            row takes milliseconds, as on a large Bayesian network.
        report: is told the share of the rows that is done, and a remark.

    Raises:
        InputError: the columns do not match the variables, a cell is not a state, or Z is 0.
    """
    network = as_model(network)
    return score_known(network, read_known(network, table, unseen), raw, unseen, jobs, scheduler, report)


def score_known(
    network: AnyModel, known: Known, raw: bool, unseen: str, jobs: int, scheduler: str | None, report: Report | None
) -> Floats:
    evaluator = evaluator_of(network)
    log_mass = 0.0 if raw else evaluator.log_mass()
    if log_mass == -math.inf:
        raise InputError("the network is 0 everywhere, so it gives no probabilities")
    is_whole = known.network is network
    if jobs == 1 and not scheduler:
        result = (evaluator if is_whole else evaluator_of(known.network)).log_values(known.cells, report) - log_mass
    else:
        from spn.base.workers import in_parts

        result = np.empty(len(known.cells))
        for rows, logs in in_parts(partial(_log_values, known.network), known.cells, jobs, scheduler, report):
            result[rows] = logs - log_mass
    if is_whole and not raw:
        result[np.isnan(known.cells).all(axis=1)] = 0.0  # Exactly, whatever the rounding.
    if unseen == "impossible":
        result[list(known.faulty)] = -math.inf
    return result


def _log_values(network: AnyModel, cells: Floats) -> Floats:
    return evaluator_of(network).log_values(cells)


def marginals(
    network: AnyModel,
    table: Evidence | TableLike | None = None,
    *,
    unseen: str = "warn",
    jobs: int = 1,
    scheduler: str | None = None,
    report: Report | None = None,
) -> dict[str, Any]:
    """Return P(state | the row's known cells) for every discrete variable, from one pass up and one down.

    Each name maps to an array of rows by states or, for a DataFrame, to a DataFrame with the states as its
    columns. A known cell has probability 1, and a row of probability 0 NaN. Options are as in `log_probability`.
    """
    network, cells, *_ = read_known(as_model(network), {} if table is None else table, unseen, WITHOUT_IMPOSSIBLE)
    if jobs == 1 and not (scheduler or report):
        by_slot, log_values = _state_probabilities(network, cells)
    else:
        from spn.base.workers import in_parts

        by_slot, log_values = np.empty((network.slot_start[-1], len(cells))), np.empty(len(cells))
        for rows, own in in_parts(partial(_state_probabilities, network), cells, jobs, scheduler, report):
            by_slot[:, rows], log_values[rows] = own
    results = {}
    for variable, given, part in zip(
        network.variables, cells.T, np.split(by_slot, network.slot_start[1:-1]), strict=True
    ):
        if variable.states:
            shares = np.where(np.isnan(given), part, given == np.arange(len(part))[:, np.newaxis])
            shares[:, ~np.isfinite(log_values)] = np.nan
            results[variable.name] = like(table, shares.T, variable.states)
    return results


def _state_probabilities(network: AnyModel, cells: Floats) -> tuple[Floats, Floats]:
    return state_probabilities(evaluator_of(network), cells)


def conditional_means(network: AnyModel, table: Evidence | TableLike, *, unseen: str = "warn") -> Any:
    """Return E[variable | the row's known cells], as an array or DataFrame of rows by variables.

    A known cell is its own mean. A variable with a state that is not a number gets NaN, as do the
    unknown cells of a row of probability 0. `unseen` is as in `log_probability`.
    """
    known = read_known(as_model(network), table, unseen, WITHOUT_IMPOSSIBLE)
    network, cells = known.network, known.cells
    values = np.zeros(network.slot_start[-1])
    for variable, first in zip(network.variables, network.slot_start, strict=False):
        is_named = any(isinstance(state, str) for state in variable.states)
        values[first : first + len(variable.states)] = np.nan if is_named else variable.states
    result = np.where(np.isnan(cells), means(evaluator_of(network), cells, values), cells)
    rows, variables = np.nonzero(~np.isnan(cells) & (network.sizes > 0))
    result[rows, variables] = values[network.slot_start[variables] + cells[rows, variables].astype(np.int64)]
    for position, rows, _, numbers in known.unseen():
        result[rows, position] = np.where(np.isnan(numbers), result[rows, position], numbers)
    return like(table, result, network.names)


def sample(
    network: AnyModel,
    count: int = 1,
    evidence: Evidence | TableLike | None = None,
    *,
    where: Where = (),
    seed: int | np.random.Generator | None = None,
    unseen: str = "warn",
) -> Any:
    """Draw rows from the network's distribution given the evidence, exactly and without rejection.

    `evidence` is `{name: state}`, or a table, each row of which is completed `count` times in turn. The result has a
    column for each variable. It is of the table's type, and else a pandas DataFrame. A table's cell that is not a state
    stays as it is and says nothing of the others, unless `unseen` is `error`.

    Every row keeps the constraints in `where`. Those that break one are drawn again.

    Raises:
        InputError: the evidence names an unknown variable or state, has probability 0, or breaks a constraint.
    """
    evidence = {} if evidence is None else evidence
    known = read_known(as_model(network), evidence, unseen, WITHOUT_IMPOSSIBLE)
    most = MAX_SAMPLED_CELLS // max(known.cells.size, 1)
    if not isinstance(count, Integral) or not 0 <= count <= most:
        raise InputError(f"the count is a whole number from 0 to {most:,}; evidence comes after it")
    try:
        random = np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"the seed is a whole number from 0 up, or a NumPy generator, not {seed!r}") from None
    samples = sampler(known, where, random)(count)
    columns = all_labels(known.network, samples)
    for position, rows, entries, _ in known.unseen():
        columns[position] = columns[position].astype(np.result_type(columns[position], entries))
        columns[position].reshape(len(known.cells), count)[rows] = entries[:, np.newaxis]
    if isinstance(evidence, Mapping) or is_frame(evidence):
        return new_frame(dict(zip(known.network.names, columns, strict=True)), evidence)
    return np.column_stack(columns)


def sampler(known: Known, where: Where, random: np.random.Generator) -> Callable[[int], Floats]:
    """Return the function that draws so many completions of each known row."""
    if not (constraints := parse(known.network, where)).restrict:
        return lambda count: draw_cells(evaluator_of(known.network), known.cells, count, random)
    from spn.editing.redrawing import Redrawer  # It brings the search with it.
    from spn.map.filling import Filling

    return Redrawer(known.network, known.cells, Filling(constraints=constraints), random).sample
