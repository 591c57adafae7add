"""Learning from users' tables."""

import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from spn.api.frames import as_table, as_training_table
from spn.api.known import WITHOUT_IMPOSSIBLE, check_unseen, read_table
from spn.base.errors import InputError
from spn.base.progress import Report, silent
from spn.base.workers import Workers
from spn.constraints import Where, listed
from spn.inference.evaluator import Evaluator
from spn.learning.em import Schedule, distinct_rows, improve
from spn.learning.natures import find_domains
from spn.learning.settings import Settings
from spn.learning.structures import hold_out
from spn.learning.training import train
from spn.model.leaves.prior import make_prior
from spn.model.network import Network, as_network
from spn.model.variables import Variable
from spn.tables.columns import Table, TableLike, TableWarning
from spn.tables.encoding import encode, warn_of_rows
from spn.tables.kinds import ASKED, CONTINUOUS, DISCRETE, IGNORE, Types, classify, modelled
from spn.tables.matching import Sources


def learn(
    table: TableLike,
    *,
    types: Types = None,
    where: Where = (),
    jobs: int = 1,
    scheduler: str | None = None,
    report: Report | None = None,
    **settings: Any,
) -> Network:
    """Learn a network of mass 1 from a DataFrame or an array, whose cells may be missing.

    The same table and settings give the same network. A `TableWarning` names each column that is left out,
    and the spellings that are taken for one state.

    Args:
        types: `discrete`, `continuous`, `ignore` or a list of states, by column name or for all columns.
            `column_types` shows the guesses that this overrides.
        where: rules that true rows keep. The cells of a broken one are left out, and what they determine is added.
        jobs, scheduler: so many cores, or the Dask cluster at this address, share the work of the structure `auto`.
        report: is told the share of the work that is done, and a remark.
        settings: `structure` (`auto`, `learnspn`, `hclt` or `chow-liu`), `seed`, `smoothing`, `min_rows`, `trees`,
            `hidden_states` and `em_steps`.

    Raises:
        InputError: no column can be modelled, or a type or setting is wrong.
    """
    columns, workers = as_training_table(table), Workers(jobs, scheduler)
    return learn_columns(columns, types, where, settings, workers, report or silent)[0]


def learn_columns(
    table: Table,
    types: Types,
    where: Where,
    settings: Mapping[str, Any],
    workers: Workers,
    report: Report,
    warns_of_rows: bool = True,
) -> tuple[Network, Sources]:
    """As `learn`. Also return the column of each variable."""
    known = [field.name for field in fields(Settings)]
    for name in settings.keys() - set(known):
        raise InputError(f"there is no setting {name}; the settings are types, {', '.join(known)}")
    chosen = Settings(**settings)
    if where := listed(where):
        from spn.editing.preparing import encode_trusted, kinds_under_rules  # These bring the search with them.

        variables, sources = choose_variables(table, kinds_under_rules(table, types, where))
        cells, faults = encode_trusted(variables, table, sources, where)
    else:
        variables, sources = choose_variables(table, types)
        cells, faults = encode(variables, table, sources)
    if warns_of_rows:
        warn_of_rows(table, faults, "taken as missing")
    return train(variables, cells, chosen, workers, report), sources


def choose_variables(table: Table, types: Types) -> tuple[list[Variable], Sources]:
    """Return the variables to model and their columns, and warn of the columns that are left out."""
    kinds = classify(table, types)
    variables = [kind.variable for kind in kinds if kind.variable]
    if not table.rows:
        raise InputError(f"{table.source} has no rows to learn from")
    if not variables:
        raise InputError(f"{table.source} has no column to learn from ({kinds[0]})")
    name, count = Counter(variable.name for variable in variables).most_common(1)[0]
    if count > 1:
        raise InputError(f"{table.source} has {count} columns named {name}")
    for kind in kinds:
        if kind.merged or (kind.variable is None and kind.remark != ASKED):
            warnings.warn(str(kind), TableWarning, stacklevel=4)
    return variables, modelled(kinds)


def column_types(table: TableLike) -> Mapping[str, str]:
    """Return the type that `learn` gives each column: `discrete`, `continuous` or `ignore`."""
    return {
        name: IGNORE if variable is None else DISCRETE if variable.states else CONTINUOUS
        for name, variable, *_ in classify(as_table(table))
    }


def refit(
    network: Network,
    table: TableLike,
    *,
    em_steps: int = 50,
    smoothing: float = 0.1,
    seed: int = 0,
    unseen: str = "warn",
) -> Network:
    """Return a network of the same structure, with its weights and leaves fitted to a table by EM.

    Shared nodes stay shared, and a weight or probability of 0 stays 0. Rows of probability 0 are left out.
    A cell that is no state of its variable is taken as missing, with a `TableWarning`; `unseen` may also be `error`, or
    `missing` for no warning.
    From 100 rows up, and with smoothing, a tenth of the rows is held out to decide when to stop.
    The result has no blend, which would still describe the old table.
    """
    Settings(seed=seed, smoothing=smoothing, em_steps=em_steps)
    network = as_network(network)
    check_unseen(unseen, WITHOUT_IMPOSSIBLE)
    cells = read_table(network, table, unseen).cells
    if not len(cells):
        raise InputError("the table has no rows to learn from")
    prior = make_prior(network.variables, cells, smoothing)
    training, held_out = hold_out(cells, prior, np.random.default_rng(seed))
    network = replace(network, domains=find_domains(network.sizes, cells) if network.domains else {})
    schedule, log_mass = Schedule(em_steps, 1e-5, 3), Evaluator(network).log_mass()
    return improve(network, distinct_rows(training), held_out, prior, schedule, silent, log_mass)
