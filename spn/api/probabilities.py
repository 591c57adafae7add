"""Queries on users' tables.

A table is a DataFrame, whose columns are matched by name, or an array with a column for each variable.
Its cells hold states or numbers. NaN, None and marks such as `NA` and `?` are unknown.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from spn.api.frames import decode
from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.base.progress import Report
from spn.inference.evaluator import Evaluator
from spn.inference.posterior import means, state_probabilities
from spn.inference.sampling import draw
from spn.model.network import Network
from spn.tables.columns import TableLike, is_frame
from spn.tables.encoding import cells_of

UNSEEN = ("error", "missing", "impossible")
MAX_SAMPLED_CELLS = 10**9


def encode(network: Network, table: TableLike) -> Floats:
    """Return a table by row and variable: the positions of states, continuous values, and NaN for unknown.

    Raises:
        InputError: the columns do not match the variables, or a cell is not a state.
    """
    return cells_of(network, table).cells


def log_probability(
    network: Network, table: TableLike, *, raw: bool = False, unseen: str = "error", report: Report | None = None
) -> Floats:
    """Return the log-probability of each row's known cells, a density where some are continuous.

    Args:
        raw: do not divide by Z.
        unseen: a cell that is not a state of its variable is an `error`, is `missing`, or is `impossible`.
        report: is told the share of the rows that is done, and a remark.

    Raises:
        InputError: the columns do not match the variables, a cell is not a state, or Z is 0.
    """
    if unseen not in UNSEEN:
        raise InputError(f"unseen is one of {', '.join(UNSEEN)}, not {unseen}")
    cells, faults = cells_of(network, table, strict=unseen == "error")
    evaluator = Evaluator(network)
    log_mass = 0.0 if raw else evaluator.log_mass()
    if log_mass == -math.inf:
        raise InputError("the network is 0 everywhere, so it gives no probabilities")
    result = evaluator.log_values(cells, report) - log_mass
    if not raw:
        result[np.isnan(cells).all(axis=1)] = 0.0  # Exactly, whatever the rounding.
    if unseen == "impossible":
        result[list(faults)] = -math.inf
    return result


def marginals(network: Network, table: TableLike) -> dict[str, Any]:
    """Return P(state | the row's known cells) for every discrete variable, from one pass up and one down.

    Each name maps to an array of rows by states or, for a DataFrame, to a DataFrame with the states as its
    columns. A known cell has probability 1, and a row of probability 0 gets NaN.
    """
    cells = encode(network, table)
    by_slot, log_values = state_probabilities(Evaluator(network), cells)
    results = {}
    for variable, given, part in zip(
        network.variables, cells.T, np.split(by_slot, network.slot_start[1:-1]), strict=True
    ):
        if variable.states:
            shares = np.where(np.isnan(given), part, given == np.arange(len(part))[:, np.newaxis])
            shares[:, ~np.isfinite(log_values)] = np.nan
            results[variable.name] = _like(table, shares.T, list(variable.states))
    return results


def conditional_means(network: Network, table: TableLike) -> Any:
    """Return E[variable | the row's known cells], as an array or DataFrame of rows by variables.

    A known cell is its own mean. A variable with a state that is not a number gets NaN, as do the
    unknown cells of a row of probability 0.
    """
    cells = encode(network, table)
    values = np.zeros(network.slot_start[-1])
    for variable, first in zip(network.variables, network.slot_start, strict=False):
        is_named = any(isinstance(state, str) for state in variable.states)
        values[first : first + len(variable.states)] = np.nan if is_named else variable.states
    result = np.where(np.isnan(cells), means(Evaluator(network), cells, values), cells)
    rows, variables = np.nonzero(~np.isnan(cells) & (network.sizes > 0))
    result[rows, variables] = values[network.slot_start[variables] + cells[rows, variables].astype(np.int64)]
    return _like(table, result, list(network.names))


def sample(
    network: Network,
    count: int = 1,
    evidence: Mapping[str, object] | TableLike | None = None,
    *,
    seed: int | np.random.Generator | None = None,
) -> Any:
    """Draw rows from the network's distribution given the evidence, exactly and without rejection.

    `evidence` is `{name: state}`, or a table, each row of which is completed `count` times in turn.
    The result has a column for each variable. It is a DataFrame, unless the evidence is an array.

    Raises:
        InputError: the evidence names an unknown variable or state, or has probability 0.
    """
    is_table = evidence is not None and not isinstance(evidence, Mapping)
    cells = encode(network, evidence) if is_table else given_cells(network, evidence or {})
    if not 0 <= count * cells.size <= MAX_SAMPLED_CELLS:
        raise InputError(f"the count must be from 0 to {MAX_SAMPLED_CELLS // max(cells.size, 1):,}")
    samples = draw(Evaluator(network), cells, count, np.random.default_rng(seed))
    return decode(network, samples, frame=not is_table or is_frame(evidence))


def given_cells(network: Network, evidence: Mapping[str, object]) -> Floats:
    """Return one row that holds this evidence."""
    from spn.model.evidence import from_names

    cells, allowed = from_names(network, evidence, maximize=())
    if not allowed.all():
        raise InputError("sampling takes one state for each given variable, not a set of them")
    return cells


def _like(table: Any, values: Floats, columns: list[Any]) -> Any:
    if not is_frame(table):
        return values
    import pandas as pd

    return pd.DataFrame(values, index=table.index, columns=columns)
