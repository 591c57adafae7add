"""What the evaluator does for a network, done for a graphical model: by elimination, on just what each row needs."""

import math
from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from padd.plumbing.ordering import Ordering
from spn.base.arrays import Bools, Floats, Longs, offsets, owners, spans
from spn.base.progress import Report, tell_rows
from spn.compilers.elimination.compiling import compile_if_small, network_of, through_diagrams
from spn.compilers.elimination.eliminating import eliminate_kept
from spn.compilers.elimination.messages import Messages, choose_states, send_down
from spn.compilers.elimination.orders import FEW_CELLS, MAX_CELLS, good_order, too_wide
from spn.compilers.elimination.reduction import Reduced, reduce_model
from spn.inference.evaluator import Evaluator
from spn.inference.posterior import state_probabilities
from spn.inference.sampling import draw_cells, impossible_row
from spn.model.graphical import GraphicalModel
from spn.model.network import Network

_MANY_ROWS = 32  # From here on, compiling a small model once is quicker than eliminating for each row.
_SMALL_CELLS = 2**17  # The evaluator takes as long for a row of such a model as elimination does.
_VALUES_AT_ONCE = 2**18

_COMPILED: WeakKeyDictionary[GraphicalModel, Network | None] = WeakKeyDictionary()


class Eliminator:
    """Its methods take and return the arrays that the functions of the same names do for a network."""

    def __init__(self, model: GraphicalModel) -> None:
        self.network = model
        self._nothing = np.zeros(len(model.sizes), np.bool_)

    def log_mass(self) -> float:
        return 0.0 if self.network.is_bayesian else self.log_total(None)

    def log_total(self, allowed: Bools | None, tries_diagrams: bool = True) -> float:
        """Return the log of the model's sum over the allowed states, or else all."""
        problem = reduce_model(self.network, allowed, self._nothing)
        if problem.log_scale == -math.inf or (problem.sizes == 1).all():
            return problem.log_scale
        # Diagrams need a whole order. Without them, a hopeless one is given up early.
        if (ordering := good_order(problem, useful=MAX_CELLS if tries_diagrams else MAX_CELLS / 2)).cells > MAX_CELLS:
            if not tries_diagrams:
                raise too_wide(ordering)
            return problem.log_scale + through_diagrams(problem, ordering, self._nothing).log_scale
        return problem.log_scale + self._sum(problem, ordering).log_total

    def log_values(self, cells: Floats, report: Report | None = None) -> Floats:
        result, has_gaps = np.empty(len(cells)), np.isnan(cells).any(axis=1)
        if not has_gaps.all():
            result[~has_gaps] = _look_up(self.network, cells[~has_gaps].astype(np.int64))
        rows = np.flatnonzero(has_gaps)
        if evaluator := self._compiled(len(rows)):
            result[rows] = evaluator.log_values(cells[rows], report)
            return result
        for done, row in enumerate(rows, 1):
            result[row] = self.log_total(self.network.slots_of(cells[row]))
            tell_rows(report, done, len(rows))
        return result

    def state_probabilities(self, cells: Floats, is_wanted: Bools | None = None) -> tuple[Floats, Floats]:
        """The slots of a variable that is not wanted may mean nothing."""
        if evaluator := self._compiled(len(cells)):
            return state_probabilities(evaluator, cells)
        is_wanted = ~self._nothing if is_wanted is None else is_wanted
        by_slot, log_values = np.zeros((len(cells), self.network.slot_start[-1])), np.empty(len(cells))
        for row, own in enumerate(cells):
            for problem, ordering in self._parts(self.network.slots_of(own), is_wanted):
                log_values[row] = self._add_marginals(problem, ordering, own, by_slot[row])
        return by_slot.T, log_values

    def means(self, cells: Floats, state_values: Floats) -> Floats:
        by_slot, log_values = self.state_probabilities(cells)
        result = np.add.reduceat(by_slot.T * state_values, self.network.slot_start[:-1], axis=1)
        return np.where(np.isnan(cells) & np.isfinite(log_values)[:, np.newaxis], result, np.nan)

    def draw(self, cells: Floats, count: int, random: np.random.Generator) -> Floats:
        """Draw what the evidence depends on through its buckets, and then the barren variables, parents first."""
        model = self.network
        if evaluator := self._compiled(len(cells)):
            return draw_cells(evaluator, cells, count, random)
        samples, step = np.empty((len(cells), count, len(model.sizes))), max(1, _VALUES_AT_ONCE // len(model.sizes))
        for row, own in enumerate(cells):
            problem = reduce_model(model, model.slots_of(own), self._nothing)
            if problem.log_scale == -math.inf:
                raise impossible_row(row, len(cells))
            if (ordering := good_order(problem)).cells > MAX_CELLS:
                samples[row] = draw_cells(self._through_diagrams(problem, ordering), own[np.newaxis], count, random)
            elif (messages := self._sum(problem, ordering)).log_total == -math.inf:
                raise impossible_row(row, len(cells))
            else:
                for part in (samples[row, first : first + step] for first in range(0, count, step)):
                    part[:] = problem.original(choose_states(messages, random.random(part.shape)))
            samples[row][:, model.heads[problem.barren]] = np.nan
        _draw_barren(model, flat := samples.reshape(-1, len(model.sizes)), random)
        return flat

    def _compiled(self, rows: int) -> Evaluator | None:
        """Return the evaluator of the whole model as a network, if that is the quicker way for so many rows."""
        model = self.network
        if rows >= _MANY_ROWS and model not in _COMPILED:
            _COMPILED[model] = compile_if_small(model, None, ~self._nothing, ~self._nothing, _SMALL_CELLS)
        return Evaluator(network) if rows >= _MANY_ROWS and (network := _COMPILED[model]) else None

    def _sum(self, problem: Reduced, ordering: Ordering) -> Messages:
        return eliminate_kept(problem, ordering.order, self._nothing)

    def _through_diagrams(self, problem: Reduced, ordering: Ordering) -> Evaluator:
        return Evaluator(network_of(self.network, problem, through_diagrams(problem, ordering, ~self._nothing)))

    def _parts(self, allowed: Bools, is_wanted: Bools) -> Iterator[tuple[Reduced, Ordering | None]]:
        """Yield problems that have every wanted variable between them. One without an order is impossible.

        A variable's marginal needs only its own ancestors and the evidence's, which may be far narrower than the whole.
        """
        model = self.network

        def plan(is_needed: Bools) -> tuple[Reduced, Ordering | None]:
            problem = reduce_model(model, allowed, is_needed)
            return problem, good_order(problem) if problem.log_scale > -math.inf else None

        def plan_for(wanted: Longs) -> tuple[Longs, Reduced, Ordering | None]:
            return wanted, *plan(np.isin(np.arange(len(model.sizes)), wanted))

        problem, ordering = plan(is_wanted)
        if ordering is None or ordering.cells <= 4 * FEW_CELLS:
            yield problem, ordering
            return
        barren = reduce_model(model, allowed, self._nothing).barren
        barren, scopes = barren[~np.isin(barren, problem.barren)], model.factors.scope_start
        parents = model.factors.scope[spans(scopes[barren], np.diff(scopes)[barren] - 1)]
        sinks = model.heads[barren][~np.isin(model.heads[barren], parents)]
        stack: list[tuple[Longs, Reduced, Ordering | None]] = [(sinks, problem, ordering)]
        while stack:
            wanted, problem, ordering = stack.pop()
            if ordering and len(wanted) > 1 and ordering.cells > 2 * FEW_CELLS:
                halves = [plan_for(half) for half in np.array_split(wanted, 2)]
                cells = [half.cells if half else 0.0 for _, _, half in halves]
                # One half may still hold all that is wide, and gain only when it is halved again.
                if sum(cells) < ordering.cells + min(cells) / 2 or ordering.cells > MAX_CELLS:
                    stack += halves
                    continue
            yield problem, ordering

    def _add_marginals(self, problem: Reduced, ordering: Ordering | None, cells: Floats, by_slot: Floats) -> float:
        """Write the marginals of a problem's variables, but for the barren ones. Return its log total."""
        model = self.network
        if ordering is None:
            return -math.inf
        is_present = np.ones(len(model.sizes), np.bool_)
        is_present[model.heads[problem.barren]] = False
        if ordering.cells > MAX_CELLS:
            found, log_values = state_probabilities(self._through_diagrams(problem, ordering), cells[np.newaxis])
            np.copyto(by_slot, found[:, 0], where=is_present[model.slot_owner])
            return float(log_values[0])
        if (messages := self._sum(problem, ordering)).log_total > -math.inf:
            owner = owners(offsets(problem.sizes))
            shares = np.where(problem.sizes[owner] > 1, send_down(messages, by_max=False).by_slot, 1.0)
            slots = model.slot_start[owner] + problem.states[spans(model.slot_start[:-1], problem.sizes)]
            by_slot[slots[is_present[owner]]] = shares[is_present[owner]]
        return problem.log_scale + messages.log_total


def _strides(model: GraphicalModel) -> Longs:
    """Return, for each member of each scope, how far apart its states lie in the table."""
    scope_start, scope = model.factors.scope_start, model.factors.scope
    after = np.append(np.cumsum(np.log2(model.sizes[scope])[::-1], dtype=np.longdouble)[::-1], 0)
    return np.array(np.rint(np.exp2(after[1:] - np.repeat(after[scope_start[1:]], np.diff(scope_start)))), np.int64)


def _look_up(model: GraphicalModel, states: Longs) -> Floats:
    """Return the log value of complete rows, straight from the tables."""
    scope_start, scope, table_start, table = model.factors
    result, strides, step = np.empty(len(states)), _strides(model), max(1, _VALUES_AT_ONCE // (len(scope) + 1))
    for first in range(0, len(states), step):
        running = np.zeros((len(part := states[first : first + step]), len(scope) + 1), np.int64)
        np.cumsum(part[:, scope] * strides, axis=1, out=running[:, 1:])
        with np.errstate(divide="ignore"):
            places = table_start[:-1] + running[:, scope_start[1:]] - running[:, scope_start[:-1]]
            result[first : first + step] = np.log(table[places]).sum(axis=1)
    return result


def _draw_barren(model: GraphicalModel, samples: Floats, random: np.random.Generator) -> None:
    """Fill the cells that are NaN, each from its own table."""
    (scope_start, scope, table_start, table), strides = model.factors, _strides(model)
    for factor in reduce_model(model, None, np.zeros(len(model.sizes), np.bool_)).barren[::-1].tolist():
        head, parents = model.heads[factor], slice(scope_start[factor], scope_start[factor + 1] - 1)
        rows, size = np.flatnonzero(np.isnan(samples[:, head])), model.sizes[head]
        places = (samples[np.ix_(rows, scope[parents])] @ strides[parents]).astype(np.int64)
        # Each row of the table adds up to 1, so its running total is a staircase to search in.
        totals = np.cumsum(table[table_start[factor] : table_start[factor + 1]])
        before, after = np.where(places > 0, totals[places - 1], 0.0), totals[places + size - 1]
        points = np.minimum(before + random.random(len(rows)) * (after - before), np.nextafter(after, 0))
        samples[rows, head] = np.searchsorted(totals, points, side="right") - places
