"""The final check of every answer, whichever method found it. It shares no kernel with the search or a solver.

On a graphical model, a complete answer is looked up in the model's tables. Another needs an elimination of its own.
"""

import math

import numpy as np

from spn.base.arrays import Bools, Floats, Ints, Longs
from spn.constraints.forms import hold
from spn.inference.evaluator import AnyEvaluator, Evaluator
from spn.inference.evaluators import evaluator_of
from spn.map.job import Job
from spn.map.results import Results
from spn.model.evidence import MAXIMIZE, allowing
from spn.model.graphical import AnyModel
from spn.model.network import Network

_CELLS_AT_ONCE = 1 << 20
_OVERFLOWED = -1e289  # Stands for a positive density whose log is past a double, where the evaluator gives -inf.
_AGREEMENT = 1e-7  # In logs, relatively once past 1. Far above rounding, so that only a fault can break it.


def check(job: Job, results: Results) -> None:
    """Replace each claimed value with the true one. A row where they disagree loses its proof and its bound."""
    row, rank = np.nonzero(results.log_value > -math.inf)
    claimed, true = results.log_value[row, rank], np.empty(len(row))
    least = np.where(claimed < _OVERFLOWED, claimed, -math.inf)
    step = max(1, _CELLS_AT_ONCE // len(job.network.variables))
    for first in range(0, len(row), step):
        part = slice(first, first + step)
        true[part] = true_log_values(job, row[part], results.states[row[part], rank[part]], least[part])
    results.log_value[row, rank] = true
    is_right = np.abs(true - claimed) <= _AGREEMENT * np.maximum(np.abs(claimed), 1.0)
    if not is_right.all():
        faulty, is_void = row[~is_right], true == -math.inf
        results.proven[faulty], results.log_rest[faulty] = 0, np.fmin(results.log_evidence[faulty], math.inf)
        results.log_value[row[is_void], rank[is_void]], results.states[row[is_void], rank[is_void]] = math.nan, -1


def true_log_values(job: Job, rows: Longs, states: Ints | Longs, least: Floats | float = -math.inf) -> Floats:
    """Return the log of the network's value at each row's evidence and states, or -inf where a constraint breaks."""
    network, cells = job.network, job.tasks.cells[rows]
    np.copyto(cells, states, where=cells == MAXIMIZE)
    log_values = np.maximum(evaluator_within(network, job.tasks.allowed).log_values(cells), least)
    if job.constraints.restrict:
        positions = np.where(network.sizes > 0, np.nan_to_num(cells), 0).astype(np.int64)
        log_values[~hold(job.constraints, network.slot_start, positions)] = -math.inf
    if job.constraints.tests_numbers:
        from spn.constraints.truth import keeps

        assert job.constraints.rules
        log_values[~keeps(job.constraints.rules, cells)] = -math.inf
    return log_values


def evaluator_within(network: AnyModel, allowed: Bools) -> AnyEvaluator:
    """Return an evaluator that counts only the allowed states."""
    whole, within = evaluator_of(network), allowing(network, allowed)
    if isinstance(whole, Evaluator) and isinstance(within, Network) and within is not network:
        return Evaluator(within, whole.plan)
    return evaluator_of(within)
