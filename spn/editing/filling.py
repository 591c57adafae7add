"""Filling the gaps of a network's cells: states by the search, and numbers by their means."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Integral, Real
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Bools, Floats, Longs
from spn.base.errors import InputError
from spn.base.progress import Report, in_blocks, part_of
from spn.constraints.forms import Constraints
from spn.editing.searching import STOPPED, best_states
from spn.inference.blending import blended
from spn.inference.evaluator import AnyEvaluator
from spn.inference.evaluators import evaluator_of
from spn.inference.posterior import leading_states, means, state_probabilities
from spn.inference.tilting import tilted, tilted_cells
from spn.map.solve import Options
from spn.model.domain import within_domains
from spn.model.evidence import MAXIMIZE
from spn.model.graphical import AnyModel
from spn.model.network import Network

RULES = ("joint", "each", "max-product")
TIME_LIMIT = 10.0  # Seconds for a row.

CAUSES = {
    "infeasible": "the known cells have probability 0",
    "unknown": "time ran out before any answer, or no numbers were found that keep the rules when written",
}
_VALUES_AT_ONCE = 2**19  # So many marginals fit in the processor's cache.


class Filling(NamedTuple):
    rule: str = "joint"
    constraints: Constraints = Constraints()
    time_limit: float | None = TIME_LIMIT
    jobs: int = 1
    kept: Sequence[int] = ()  # The variables whose gaps stay.
    scheduler: str | None = None  # Only `spn.editing.sharing` uses it.
    places: Mapping[int, int] = MappingProxyType({})  # By variable, if its column holds only so many decimal places.


class Fills(NamedTuple):
    cells: Floats  # By row and variable: what to write in, and NaN elsewhere.
    status: NDArray[Any]
    probability: Floats  # Of the states written in, given the row's known cells. NaN if there are none.

    @property
    def were_stopped(self) -> bool:
        return bool((self.status == STOPPED).any())


def no_fills(cells: Floats, status: str) -> Fills:
    return Fills(np.full(cells.shape, np.nan), np.full(len(cells), status, object), np.full(len(cells), np.nan))


def fill(
    network: AnyModel,
    cells: Floats,
    wanted: Bools,
    method: Filling,
    report: Report | None = None,
    absent: Sequence[int] = (),
) -> Fills:
    """Fill the unknown cells that are wanted, by variable or by cell. The others are summed out.

    The method's constraints are for `spn.editing.completing`, which starts from this.

    The `absent` variables have no column in the table, so that it means nothing that their cells are missing.
    Ctrl-C ends the work, and does not raise: the rows that were not finished get no cells, and the status `STOPPED`.
    """
    gaps = np.isnan(cells) & wanted
    state_gaps = gaps & (network.sizes > 0)
    lacks_states, lacks_numbers = np.asarray(state_gaps.any(axis=1)), (gaps & ~state_gaps).any(axis=1)
    fills = no_fills(cells, STOPPED)
    evaluator, others = evaluator_of(network), np.flatnonzero(~lacks_states)
    numbers = np.full(cells.shape, np.nan)  # Those that the blend gives along with the states.
    share = lacks_states.sum() / max((lacks_states | lacks_numbers).sum(), 1)
    first_part = report and part_of(report, 0.0, share)
    with suppress(KeyboardInterrupt):
        fills.status[others] = np.where(np.isfinite(evaluator.log_values(cells[others])), "filled", "infeasible")
        if isinstance(network, Network) and network.blend and network.sizes.any():
            for_rows = tilted(network)
            for rows, own in _blocks(network, lacks_states, first_part):
                chances, numbers[rows] = blended(network, cells[rows], gaps[rows], absent)
                is_left = _take_lone_states(network, chances, state_gaps[rows], rows, method.rule, fills)
                rows, extended = rows[is_left], tilted_cells(network, cells[rows[is_left]], chances[is_left])
                _take_states(for_rows, extended, state_gaps[rows], rows, method, own, fills)
        else:
            rows = np.flatnonzero(lacks_states)
            _take_states(network, cells[rows], state_gaps[rows], rows, method, first_part, fills)
    is_answered = ~np.isin(fills.status, (STOPPED, *CAUSES))
    fills.status[is_answered & ~lacks_states & ~lacks_numbers] = "complete"

    is_waiting = is_answered & lacks_numbers  # These get their means even after Ctrl-C, unless there is another.
    number_gaps = gaps & ~state_gaps
    is_waiting &= (number_gaps & np.isnan(numbers)).any(axis=1)
    with suppress(KeyboardInterrupt):
        for rows, _ in _blocks(network, is_waiting, report and part_of(report, share, 1 - share)):
            numbers[rows], is_waiting[rows] = expected(network, cells[rows], number_gaps[rows], absent), False
    np.copyto(fills.cells, within_domains(network.domains, numbers, number_gaps), where=number_gaps)
    fills.status[is_waiting], is_answered[is_waiting] = STOPPED, False
    fills.cells[~is_answered], fills.probability[~(is_answered & lacks_states)] = np.nan, np.nan
    return fills


def expected(network: AnyModel, cells: Floats, gaps: Bools, absent: Sequence[int]) -> Floats:
    """Return the means of the gaps: the blend's where there are any, and else the network's own."""
    numbers = np.full(cells.shape, np.nan)
    if isinstance(network, Network) and network.blend:
        numbers = blended(network, cells, gaps, absent)[1]
    is_lacking = gaps & ~np.isfinite(numbers)
    rows = is_lacking.any(axis=1)
    numbers[is_lacking] = means(evaluator_of(network), cells[rows], np.zeros(network.slot_start[-1]))[is_lacking[rows]]
    return numbers


def check_method(method: Filling) -> None:
    rule, constraints, time_limit, jobs, *_ = method
    if rule not in RULES:
        raise InputError(f"the rule is one of {', '.join(RULES)}, not {rule}")
    if constraints.restrict and rule != "joint":
        raise InputError(f"constraints tie a row's cells together, so they need the rule joint, not {rule}")
    if not isinstance(time_limit, Real | None) or not isinstance(jobs, Integral) or not jobs:
        raise InputError(f"time_limit is a number of seconds and jobs one of cores, not {time_limit!r} and {jobs!r}")


def _blocks(network: AnyModel, is_chosen: Bools, report: Report | None) -> Iterator[tuple[Longs, Report | None]]:
    step = max(1, _VALUES_AT_ONCE // int(network.slot_start[-1] + len(network.sizes)))
    return in_blocks(np.flatnonzero(is_chosen), step, report)


def _take_lone_states(network: Network, chances: Floats, gaps: Bools, rows: Longs, rule: str, fills: Fills) -> Bools:
    """Rescaled, a row's only missing state has just the blend's chances, and needs no search. Tell which are left."""
    slots = np.nan_to_num(chances).argmax(axis=1)
    best, states = chances[np.arange(len(slots)), slots], slots - network.slot_start[gaps.argmax(axis=1)]
    is_lone = (gaps.sum(axis=1) == 1) & (best > 0) & (rule != "max-product")
    own = rows[is_lone]
    fills.cells[own], fills.probability[own] = np.where(gaps, states[:, np.newaxis], np.nan)[is_lone], best[is_lone]
    fills.status[own] = "optimal" if rule == "joint" else "filled"
    return np.asarray(~is_lone)


def _take_states(
    network: AnyModel, cells: Floats, gaps: Bools, rows: Longs, method: Filling, report: Report | None, fills: Fills
) -> None:
    """Write the states of these gaps into these `rows` of `fills`. A tilted network has more cells than those."""
    gaps = np.pad(gaps, ((0, 0), (0, cells.shape[1] - gaps.shape[1])))
    if method.rule == "each":
        for some, _ in _blocks(network, np.ones(len(rows), dtype=np.bool_), report):
            _take_modes(evaluator_of(network), cells[some], gaps[some], rows[some], fills)
    elif len(rows):
        _take_best(network, cells, gaps, rows, method, report, fills)


def _take_modes(evaluator: AnyEvaluator, cells: Floats, gaps: Bools, rows: Longs, fills: Fills) -> None:
    probabilities, evidence = state_probabilities(evaluator, cells)
    is_possible = np.isfinite(evidence)
    modes, _, _ = leading_states(evaluator.network, probabilities)
    states = np.where(gaps & is_possible[:, np.newaxis], modes, np.nan)
    ratio = evaluator.log_values(np.fmax(cells, states)) - np.where(is_possible, evidence, np.nan)
    fills.cells[rows], fills.probability[rows] = states[:, : fills.cells.shape[1]], np.exp(np.minimum(ratio, 0.0))
    fills.status[rows] = np.where(is_possible, "filled", "infeasible")


def _take_best(
    network: AnyModel, cells: Floats, gaps: Bools, rows: Longs, method: Filling, report: Report | None, fills: Fills
) -> None:
    name = "auto" if method.rule == "joint" else method.rule
    options = Options(name, method.time_limit, jobs=method.jobs)
    best = best_states(network, np.where(gaps, MAXIMIZE, cells), Constraints(), options, report)
    fills.cells[rows] = np.where(gaps, best.states, np.nan)[:, : fills.cells.shape[1]]
    fills.probability[rows], fills.status[rows] = np.exp(best.log_conditional), best.status
    if (best.status == STOPPED).any():
        raise KeyboardInterrupt
