"""Learning from users' tables."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from spn.base.errors import InputError
from spn.base.progress import Report
from spn.learning.em import Schedule, distinct_rows, improve
from spn.learning.settings import Settings
from spn.learning.training import hold_out, silent, train
from spn.model.leaves.prior import make_prior
from spn.model.network import Network
from spn.model.variables import Variable
from spn.tables.columns import Table, TableLike, TableWarning, as_table
from spn.tables.encoding import Encoded, cells_of, encode, warn_of_rows
from spn.tables.kinds import ASKED, CONTINUOUS, DISCRETE, IGNORE, Kind, Types, classify


def learn(table: TableLike, *, types: Types = None, report: Report = silent, **settings: Any) -> Network:
    """Learn a network of mass 1 from a DataFrame or an array, whose cells may be missing.

    The same table and settings give the same network. A `TableWarning` names each column that is left out.

    Args:
        types: `discrete`, `continuous`, `ignore` or a list of states, by column name or for all columns.
            `column_types` shows the guesses that this overrides.
        report: is told the share of the work that is done, and a remark.
        settings: `structure` (`learnspn`, `hclt` or `chow-liu`), `seed`, `smoothing`, `min_rows`, `trees`,
            `hidden_states` and `em_steps`.

    Raises:
        InputError: no column can be modelled, or a type or setting is wrong.
    """
    chosen, table = Settings(**settings), as_table(table)
    kinds = classify(table, types)
    for kind in kinds:
        if kind.variable is None and kind.remark != ASKED:
            warnings.warn(str(kind), TableWarning, stacklevel=2)
    variables, _, (cells, faults) = modelled(table, kinds)
    warn_of_rows(table, faults, "taken as missing")
    return train(variables, cells, chosen, report)


def column_types(table: TableLike) -> Mapping[str, str]:
    """Return the type that `learn` gives each column: `discrete`, `continuous` or `ignore`."""
    return {
        name: IGNORE if variable is None else DISCRETE if variable.states else CONTINUOUS
        for name, variable, _ in classify(as_table(table))
    }


def modelled(table: Table, kinds: Sequence[Kind]) -> tuple[list[Variable], list[int], Encoded]:
    """Return the variables of the columns that are not passed through, those columns, and their cells."""
    if not table.rows:
        raise InputError(f"{table.source} has no rows to learn from")
    variables = [kind.variable for kind in kinds if kind.variable]
    if not variables:
        raise InputError(f"{table.source} has no column to learn from ({kinds[0]})")
    name, count = Counter(variable.name for variable in variables).most_common(1)[0]
    if count > 1:
        raise InputError(f"{table.source} has {count} columns named {name}")
    sources = [position for position, kind in enumerate(kinds) if kind.variable]
    return variables, sources, encode(variables, table, sources)


def refit(network: Network, table: TableLike, *, em_steps: int = 50, smoothing: float = 0.1, seed: int = 0) -> Network:
    """Return a network of the same structure, with its weights and leaves fitted to a table by EM.

    Shared nodes stay shared, and a weight or probability of 0 stays 0. Rows of probability 0 are left out.
    From 100 rows up, and with smoothing, a tenth of the rows is held out to decide when to stop.
    """
    Settings(seed=seed, smoothing=smoothing, em_steps=em_steps)
    cells, _ = cells_of(network, table)
    if not len(cells):
        raise InputError("the table has no rows to learn from")
    prior = make_prior(network.variables, cells, smoothing)
    training, held_out = hold_out(cells, prior, np.random.default_rng(seed))
    return improve(network, distinct_rows(training), held_out, prior, Schedule(em_steps, 1e-5, 3), silent)
