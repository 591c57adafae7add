"""Making drawn rows keep the user's rules."""

import numpy as np

from spn.base.arrays import Bools, Floats, Longs
from spn.constraints.checking import hold
from spn.inference.evaluators import evaluator_of
from spn.inference.sampling import draw
from spn.map.filling import Fills, Method, fill
from spn.model.graphical import AnyModel

_TRIES = 50  # A row whose rules hold in one draw of ten is left to the search once in 200 times.


def within_rules(
    network: AnyModel, cells: Floats, drawn: Floats, wanted: Bools, method: Method, random: np.random.Generator
) -> Fills:
    """Return the wanted gaps of `cells` as they are in `drawn`, where a row of probability 0 still has its gaps.

    A row that breaks a rule is drawn again from the network. If that keeps failing, it takes its likeliest states.
    """
    gaps, evaluator = np.isnan(cells) & wanted, evaluator_of(network)
    is_possible = ~np.isnan(drawn).any(axis=1)
    status = np.where(is_possible, np.where(gaps.any(axis=1), "filled", "complete"), "infeasible").astype(object)

    def breaking(rows: Longs) -> Longs:
        states = (drawn[rows] * (network.sizes > 0)).astype(np.int64)
        return np.asarray(rows[~hold(method.constraints, network.slot_start, states)])

    if method.constraints.restrict:
        rows = breaking(np.flatnonzero(is_possible))
        for _ in range(_TRIES):
            drawn[rows] = draw(evaluator, cells[rows], 1, random)
            rows = breaking(rows)
        best = fill(network, cells[rows], wanted & (network.sizes > 0), method)
        if best.were_stopped:
            raise KeyboardInterrupt
        is_found = ~np.isin(best.status, ("infeasible", "unknown"))
        status[rows], drawn[rows] = best.status, np.nan
        drawn[rows[is_found]] = draw(evaluator, np.fmax(cells[rows], best.cells)[is_found], 1, random)
    return Fills(np.where(gaps, drawn, np.nan), status, np.full(len(cells), np.nan))
