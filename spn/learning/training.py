"""From a table's cells to a fitted network, by the structure that the settings ask for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spn.base.arrays import Floats, some_of
from spn.base.errors import InputError
from spn.base.progress import Report
from spn.base.workers import Workers
from spn.learning.natures import find_domains, find_spikes
from spn.learning.settings import AUTO, LEARNSPN, Settings
from spn.learning.structures import SMOOTHING, learn_structure
from spn.model.leaves.prior import make_prior
from spn.model.network import Network
from spn.model.variables import Variable, sizes_of

MAX_COLUMNS = 5_000  # Every pair of columns is tested.

_ENOUGH_ROWS = 100_000  # For a network of the default size, which does not grow with the table.
_LEAST_TO_CHOOSE_ON = 4  # Rows.


def train(
    variables: Sequence[Variable], cells: Floats, settings: Settings, workers: Workers, report: Report
) -> Network:
    """Return a network of mass 1 over all the variables."""
    if len(variables) > MAX_COLUMNS:
        raise InputError(f"{len(variables):,} columns are past the limit of {MAX_COLUMNS:,} for learning")
    cells = cells[~np.isnan(cells).all(axis=1)]
    sizes = sizes_of(variables)
    is_binary = bool(((sizes > 0) & (sizes <= 2)).all())
    if settings.structure == AUTO and (settings.tunes_a_tree or is_binary or len(cells) < _LEAST_TO_CHOOSE_ON):
        settings = replace(settings, structure=LEARNSPN)
    smoothing = SMOOTHING.get(settings.structure, 1.0) if settings.smoothing is None else settings.smoothing
    prior = make_prior(variables, cells, smoothing)._replace(spike=find_spikes(sizes, cells))
    domains, random = find_domains(sizes, cells), np.random.default_rng(settings.seed)
    if settings.min_rows is None and smoothing:
        cells = cells[some_of(np.arange(len(cells)), _ENOUGH_ROWS, random)]
    if settings.structure != AUTO:
        return replace(learn_structure(variables, cells, prior, settings, random, report), domains=domains)
    from spn.learning.ensemble import learn_ensemble  # SciPy's optimisers are slow to import.
    from spn.learning.mixture import prepare_mixtures

    data = prepare_mixtures(variables, cells, prior, random)
    return replace(learn_ensemble(data, random, workers, report), domains=domains)
