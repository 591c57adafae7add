"""Queries on users' tables.

A table is a DataFrame, whose columns are matched by name, or an array with a column for each variable. Its cells hold
states or numbers, and NaN and None are unknown. In place of a table, `{name: state}` is one row of evidence.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from itertools import compress
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from spn.api.frames import is_frame, like, new_frame
from spn.api.known import WITHOUT_IMPOSSIBLE, Known, read_known
from spn.base.arrays import Bools, Floats
from spn.base.errors import InputError
from spn.base.progress import Report
from spn.base.workers import in_parts
from spn.constraints import Where, parse
from spn.inference.evaluators import evaluator_of
from spn.inference.posterior import means, state_probabilities
from spn.inference.sampling import draw_cells
from spn.model.evidence import Evidence
from spn.model.flat import LimitError
from spn.model.graphical import AnyModel, GraphicalModel, as_model
from spn.tables.columns import TableLike
from spn.tables.decoding import all_labels

MAX_SAMPLED_CELLS = 10**9

_CELLS_BEFORE_REDRAWING = 2.0**25  # Summing so many under constraints takes a tenth of a second, however rare they are.

Result = TypeVar("Result")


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
        result = np.empty(len(known.cells))
        for rows, logs in _shared(partial(_log_values, known.network), known.cells, jobs, scheduler, report):
            result[rows] = logs - log_mass
    if is_whole and not raw:
        result[np.isnan(known.cells).all(axis=1)] = 0.0  # Exactly, whatever the rounding.
    if unseen == "impossible":
        result[list(known.faulty)] = -math.inf
    return result


def _log_values(network: AnyModel, cells: Floats) -> Floats:
    return evaluator_of(network).log_values(cells)


def _shared(
    function: Callable[[Floats], Result], cells: Floats, jobs: int, scheduler: str | None, report: Report | None
) -> Iterable[tuple[slice, Result]]:
    if jobs == 1 and not (scheduler or report):
        return [(slice(None), function(cells))]
    return in_parts(function, cells, jobs, scheduler, report)


def marginals(
    network: AnyModel,
    table: Evidence | TableLike | None = None,
    *,
    of: Iterable[str] | None = None,
    where: Where = (),
    unseen: str = "warn",
    jobs: int = 1,
    scheduler: str | None = None,
    report: Report | None = None,
) -> dict[str, Any]:
    """Return P(state | the row's known cells) for every discrete variable, or for those named in `of`.

    Each name maps to an array of rows by states or, for a DataFrame, to a DataFrame with the states as its
    columns. A known cell has probability 1, and a row of probability 0 NaN. Options are as in `log_probability`.
    On a graphical model, a few variables may cost far less than all, and `where` is taken as more evidence.
    """
    network, cells, *_ = read_known(as_model(network), {} if table is None else table, unseen, WITHOUT_IMPOSSIBLE)
    is_wanted = network.sizes > 0
    if of is not None:
        is_wanted = np.isin(np.arange(len(is_wanted)), [*map(network.index, [of] if isinstance(of, str) else of)])
    for position in np.flatnonzero(is_wanted & (network.sizes == 0))[:1]:
        raise InputError(f"{network.names[position]} is continuous, so it has no states to give the probabilities of")
    if (constraints := parse(network, where)).restrict:
        if not isinstance(network, GraphicalModel):
            raise InputError("marginals under constraints need a Bayesian or Markov network; draw samples instead")
        from spn.constraints.factors import constrained

        if not (under := constrained(network, constraints, cells)):
            raise InputError("these constraints have too many running totals to sum under; draw samples instead")
        network, cells = under
        is_wanted = np.pad(is_wanted, (0, len(network.sizes) - len(is_wanted)))
    found = [np.empty((size, len(cells))) for size in network.sizes[is_wanted].tolist()]
    for rows, parts in _shared(partial(_wanted_shares, network, is_wanted), cells, jobs, scheduler, report):
        for whole, part in zip(found, parts, strict=True):
            whole[:, rows] = part
    variables = compress(network.variables, is_wanted)
    return {own.name: like(table, shares.T, own.states) for own, shares in zip(variables, found, strict=True)}


def _wanted_shares(network: AnyModel, is_wanted: Bools, cells: Floats) -> list[Floats]:
    """Return for each wanted variable its probabilities, by state and row."""
    by_slot, log_values = state_probabilities(evaluator_of(network), cells, is_wanted)
    parts = list(compress(np.split(by_slot, network.slot_start[1:-1]), is_wanted))
    for part, given in zip(parts, compress(cells.T, is_wanted), strict=True):
        part[:] = np.where(np.isnan(given), part, given == np.arange(len(part))[:, np.newaxis])
    by_slot[:, ~np.isfinite(log_values)] = np.nan
    return parts


def conditional_means(
    network: AnyModel,
    table: Evidence | TableLike,
    *,
    unseen: str = "warn",
    jobs: int = 1,
    scheduler: str | None = None,
    report: Report | None = None,
) -> Any:
    """Return E[variable | the row's known cells], as an array or DataFrame of rows by variables.

    A known cell is its own mean. A variable with a state that is not a number gets NaN, as do the
    unknown cells of a row of probability 0. Options are as in `log_probability`.
    """
    known = read_known(as_model(network), table, unseen, WITHOUT_IMPOSSIBLE)
    network, cells = known.network, known.cells
    values = np.zeros(network.slot_start[-1])
    for variable, first in zip(network.variables, network.slot_start, strict=False):
        is_named = any(isinstance(state, str) for state in variable.states)
        values[first : first + len(variable.states)] = np.nan if is_named else variable.states
    result = np.empty_like(cells)
    for part, own in _shared(partial(_means, network, values), cells, jobs, scheduler, report):
        result[part] = np.where(np.isnan(cells[part]), own, cells[part])
    rows, variables = np.nonzero(~np.isnan(cells) & (network.sizes > 0))
    result[rows, variables] = values[network.slot_start[variables] + cells[rows, variables].astype(np.int64)]
    for position, rows, _, numbers in known.unseen():
        result[rows, position] = np.where(np.isnan(numbers), result[rows, position], numbers)
    return like(table, result, network.names)


def _means(network: AnyModel, values: Floats, cells: Floats) -> Floats:
    return means(evaluator_of(network), cells, values)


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

    Every row keeps the constraints in `where`. Those that break one are drawn again, unless elimination can keep it.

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
    if isinstance(known.network, GraphicalModel):
        from spn.constraints.factors import constrained

        under = constrained(known.network, constraints, known.cells, _CELLS_BEFORE_REDRAWING)
        with suppress(LimitError):  # A later row may be wider than the first.
            if under and np.isfinite((evaluator := evaluator_of(under[0])).log_values(under[1])).all():
                return lambda count: draw_cells(evaluator, under[1], count, random)[:, : known.cells.shape[1]]
    from spn.editing.filling import Filling
    from spn.editing.redrawing import Redrawer  # It brings the search with it.

    return Redrawer(known.network, known.cells, Filling(constraints=constraints), random).sample
