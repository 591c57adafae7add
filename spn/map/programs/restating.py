"""Restating a task under linear constraints, so that the network's largest values lie where the constraints hold.

A count can force the answer many nats below the bounds that scale a program. But where `a @ x + slack == limit`,
the factor `exp(slope * (a @ x + slack - limit))` is 1 at any slope, and it splits into one factor for each variable.
The slope that gives the least bound is the row's Lagrange multiplier. The slack is spelled by new binary variables.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Floats, owners
from spn.constraints.forms import Constraints, Row, hold
from spn.map.job import Job
from spn.map.programs.formulations.constraint_rows import LARGEST_COEFFICIENT, without_given
from spn.map.programs.prepare import prepare
from spn.map.programs.problem import Problem
from spn.model.circuit import LEAF, PRODUCT, Circuit
from spn.model.evidence import MAXIMIZE, Tasks, times_slots
from spn.model.network import Network, Parameters
from spn.model.variables import Variable

# Each row takes a search for its slope, of some twenty passes over the network.
_MOST_ROWS, _MOST_EDGES_TIMES_ROWS = 16, 400_000
_STEEPEST = 50.0  # In nats for a row's largest coefficient.
_SLOPE_STEPS = 18  # Of golden-section search. They find a slope to a hundredth of a nat.
_LEAST_GAIN = 0.5  # In nats. A row that gains less is not worth its slack.
_SLOPE_COST = 0.01  # Where the bound is flat, this picks the gentlest slope, which leaves the fewest tiny numbers.


class _Tilt(NamedTuple):
    row: Row
    slope: float


def with_multipliers(job: Job, problem: Problem) -> tuple[Job, float] | None:
    """Return a job of the same answers, and the log of the factor that its values lack. None means no gain.

    `problem` is the job's one task, conditioned. The rows that its guess breaks are the ones to tilt by.
    """
    log_factors, tilts = np.zeros(problem.slot_start[-1]), []
    guess = problem.guess[np.newaxis]
    broken = [row for row in job.constraints.rows if not hold(Constraints((row,)), problem.slot_start, guess)[0]]
    for row in broken[: min(_MOST_ROWS, 1 + _MOST_EDGES_TIMES_ROWS // (1 + len(job.network.circuit.child)))]:
        if (free := _over_maximized(row, problem)) and (slope := _best_slope(job, free, log_factors)):
            log_factors[free.slots] += slope * free.coefficients
            tilts.append(_Tilt(free, slope))
    return _restated(job, tilts, log_factors) if tilts else None


def _over_maximized(row: Row, problem: Problem) -> Row | None:
    """Take the given variables out of a row, and draw its limits in. None means that it does not suit an equation."""
    slots, coefficients, lower, upper = without_given(row, problem)
    if not 0 < np.abs(coefficients).max(initial=0) <= LARGEST_COEFFICIENT:
        return None
    lower = max(lower, int(coefficients.clip(max=0).sum()))
    upper = min(upper, int(coefficients.clip(min=0).sum()))
    return Row(slots, coefficients, lower, upper) if 0 <= upper - lower <= LARGEST_COEFFICIENT else None


def _best_slope(job: Job, row: Row, log_factors: Floats) -> float:
    """Return the slope that gives the least bound, on top of the factors so far, or 0 if it gains too little."""
    steps, largest = np.zeros(len(log_factors)), np.abs(row.coefficients).max()
    steps[row.slots] = row.coefficients

    def log_bound(slope: float) -> float:
        network, log_offset = _times(job.network, log_factors + slope * steps)
        problem = prepare(network, job.tasks.cells[0], job.tasks.allowed)
        log_upper = math.inf if problem is None else problem.log_upper[-1]
        return float(log_upper + log_offset - slope * _limit(row, slope) + _SLOPE_COST * abs(slope) * largest)

    slope = _least_of_convex(log_bound, -_STEEPEST / largest, _STEEPEST / largest)
    return slope if log_bound(slope) < log_bound(0.0) - _LEAST_GAIN else 0.0


def _least_of_convex(function: Callable[[float], float], near: float, far: float) -> float:
    share = (3 - math.sqrt(5)) / 2
    best = near + share * (far - near)
    least = function(best)
    for _ in range(_SLOPE_STEPS):
        trial = best + share * (far - best)
        if (value := function(trial)) < least:
            near, best, least = best, trial, value
        else:
            near, far = trial, near
    return best


def _limit(row: Row, slope: float) -> int:
    return row.lower if slope > 0 else row.upper


def _restated(job: Job, tilts: list[_Tilt], log_factors: Floats) -> tuple[Job, float]:
    cells, allowed = job.tasks
    rows, log_slacks = list(job.constraints.rows), list[float]()
    for row, slope in tilts:
        steps = (-1 if slope > 0 else 1) * 2 ** np.arange((row.upper - row.lower).bit_length())
        ones = len(allowed) + 2 * (len(log_slacks) + np.arange(len(steps))) + 1
        limit = _limit(row, slope)
        if len(steps):
            rows.append(Row(np.append(row.slots, ones), np.append(row.coefficients, steps), limit, limit))
        log_slacks += (slope * steps).tolist()
    network, log_offset = _times(job.network, log_factors)
    network = _with_slacks(network, np.exp(log_slacks))
    log_offset -= sum(slope * _limit(row, slope) for row, slope in tilts)
    cells = np.append(cells, np.full((1, len(log_slacks)), MAXIMIZE), axis=1)
    tasks = Tasks(cells, np.append(allowed, np.ones(2 * len(log_slacks), np.bool_)))
    return Job(network, tasks, job.constraints._replace(rows=tuple(rows)), job.options), float(log_offset)


def _times(network: Network, log_factors: Floats) -> tuple[Network, float]:
    """Multiply a network by a factor for each slot. Each variable's largest is left out, and their log returned."""
    variable, log_peaks = owners(network.slot_start), np.full(len(network.variables), -math.inf)
    np.maximum.at(log_peaks, variable, log_factors)
    return times_slots(network, np.exp(log_factors - log_peaks[variable])), log_peaks[network.sizes > 0].sum()


def _with_slacks(network: Network, factors: Floats) -> Network:
    """Multiply a network by a leaf `[1, factor]` for each of some new variables."""
    (kind, variable, start, child), (weight, table_start, table) = network.circuit, network.parameters
    count, numbers = len(factors), np.arange(len(factors))
    circuit = Circuit(
        np.append(kind, [LEAF] * count + [PRODUCT]).astype(np.uint8),
        np.concatenate((variable, len(network.variables) + numbers, [-1])).astype(np.int32),
        np.append(start, [start[-1]] * count + [start[-1] + count + 1]),
        np.append(child, len(kind) - 1 + np.arange(count + 1)).astype(np.int32),
    )
    parameters = Parameters(
        np.append(weight, np.ones(count + 1)),
        np.append(table_start, table_start[-1] + 2 * np.append(numbers + 1, count)),
        np.append(table, np.stack((np.ones(count), factors), axis=1)),
    )
    # A name with a space is respelled, so its column never takes the name of one of the user's.
    return Network((*network.variables, *(Variable(f"slack {n}") for n in range(count))), circuit, parameters)
