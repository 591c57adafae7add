"""Making drawn rows keep the user's rules.

A row that breaks one is drawn again, which is exact. An equation would hardly ever hold by chance, so each draw is
first moved onto those that its states demand. Where the rules hold too rarely, a Markov chain takes over.
"""

import copy
import warnings
from functools import cached_property

import numpy as np

from spn.base.arrays import Bools, Floats, Longs
from spn.base.errors import InputError
from spn.constraints.relations import ABOVE, ANY_SIGN, BELOW, ZERO
from spn.constraints.truth import BROKEN, judge, keeps
from spn.editing.cases import deduced
from spn.editing.completing import fill_within_rules
from spn.editing.conflicts import can_keep, smallest_conflicts
from spn.editing.editor import Editor
from spn.editing.filling import CAUSES, Filling
from spn.editing.projection import project
from spn.editing.settling import written
from spn.inference.evaluator import AnyEvaluator
from spn.inference.evaluators import evaluator_of
from spn.inference.sampling import draw_cells
from spn.model.domain import within_domains
from spn.model.graphical import AnyModel
from spn.tables.columns import TableWarning

CHAINED = "chained"  # The status of a row that the Markov chain drew.

_TRIES = 100  # For each row, at the least.
_MOST_CELLS = 2**23  # Drawn again for all rows together, if that allows more tries.
_CELLS_AT_ONCE = 2**18
_STEPS = 300  # Of the chain.


class Redrawer:
    """Mends draws for the gaps of some rows. Make those from `known`, which adds the numbers that rules determine."""

    def __init__(self, network: AnyModel, cells: Floats, method: Filling, random: np.random.Generator) -> None:
        self.known, self._network, self._method, self._random = cells, network, method, random
        if method.constraints.restrict:
            self._editor = editor = Editor(network, method)
            self._given = cells
            self.known = deduced(editor.rules, cells, editor.columns)
            self._is_possible = can_keep(editor.rules, self.known, editor.columns)

    @cached_property
    def _evaluator(self) -> AnyEvaluator:
        return evaluator_of(self._network)

    def using(self, random: np.random.Generator) -> "Redrawer":
        """Return a copy for another thread."""
        other = copy.copy(self)
        other._random = random
        return other

    def mend(self, origin: Longs, drawn: Floats) -> np.ndarray:
        """Make `drawn`, which completes the rows `origin`, keep the rules in place, and return each row's status.

        A row that has no such completion, or that still has gaps since its probability is 0, becomes NaN.
        """
        is_possible = ~np.isnan(drawn).any(axis=1)
        if not self._method.constraints.restrict:
            return np.where(is_possible, "filled", "infeasible").astype(object)
        is_possible &= self._is_possible[origin]
        status, rows = np.where(is_possible, "filled", "infeasible").astype(object), np.flatnonzero(is_possible)
        drawn[rows], is_kept = self._on_equations(self.known[origin[rows]], drawn[rows])
        rows, tries, spent, width = rows[~is_kept], 0, 0, drawn.shape[1]
        while len(rows) and (tries < _TRIES or spent < _MOST_CELLS):
            copies = max(1, min(tries, _CELLS_AT_ONCE // (len(rows) * width)))
            if len(self.known) == 1:
                tried = draw_cells(self._evaluator, self.known, copies * len(rows), self._random)
            else:
                tried = draw_cells(self._evaluator, self.known[origin[rows]], copies, self._random)
            tried, is_kept = self._on_equations(np.repeat(self.known[origin[rows]], copies, axis=0), tried)
            by_row = is_kept.reshape(len(rows), copies)
            drawn[rows] = tried[copies * np.arange(len(rows)) + by_row.argmax(axis=1)]
            rows, tries, spent = rows[~by_row.any(axis=1)], tries + copies, spent + tried.size
        if len(rows):
            distinct, position = np.unique(origin[rows], return_inverse=True)
            cells = self.known[distinct]
            best = fill_within_rules(self._editor.model, cells, np.ones(width, dtype=np.bool_), self._method)
            if best.were_stopped:
                raise KeyboardInterrupt
            status[rows] = np.where(np.isin(best.status, tuple(CAUSES)), best.status, CHAINED)[position]
            is_found = status[rows] == CHAINED
            rows, position = rows[is_found], position[is_found]
            drawn[rows] = self._walk(cells[position], np.fmax(cells, best.cells)[position])
        drawn[np.isin(status, tuple(CAUSES))] = np.nan
        return status

    def sample(self, count: int) -> Floats:
        """Return `count` completions of each row, one row's after another's.

        Raises:
            InputError: a row has none that keeps the rules.
        """
        drawn, origin = (
            draw_cells(self._evaluator, self.known, count, self._random),
            np.arange(len(self.known)).repeat(count),
        )
        status = self.mend(origin, drawn)
        for row in origin[np.isin(status, tuple(CAUSES))][:1].tolist():
            rules = self._editor.rules
            [conflict] = smallest_conflicts(rules, self._given[[row]], self._editor.columns)
            cause = f"no row that fits the evidence{f' of row {row}' * (len(self.known) > 1)} meets the constraints"
            raise InputError(f"{cause}: {rules.listed(conflict)}" if conflict else f"{cause}, as far as was found")
        if (status == CHAINED).any():
            cause = "hardly any draw keeps the rules, so some rows come from a Markov chain, which is not exact"
            warnings.warn(cause, TableWarning, stacklevel=3)
        return drawn

    def _on_equations(self, cells: Floats, drawn: Floats) -> tuple[Floats, Bools]:
        """Round the draws in the gaps of `cells`, and move them onto the equations. Tell which then keep the rules."""
        editor, rules = self._editor, self._editor.rules
        states = np.where(rules.sizes > 0, drawn, cells)
        result = written(editor, states, drawn)
        is_kept = keeps(rules, result)
        equations = [at for at, relation in enumerate(rules.relations) if relation.operator == "=="]
        if equations and len(rows := np.flatnonzero(~is_kept)):
            signs = np.full((len(rows), len(rules.relations)), ANY_SIGN, dtype=np.uint8)
            signs[:, rules.demanded == ZERO] = ZERO
            for at in (at for at in equations if rules.demanded[at] != ZERO):  # Only some states demand these.
                own = rules.only(np.flatnonzero(rules.mentions[:, editor.width + at]))
                unless = np.where(np.arange(signs.shape[1]) == at, np.uint8(BELOW | ABOVE), np.uint8(ANY_SIGN))
                is_demanded = (judge(own, states[rows], unless[np.newaxis]).truth == BROKEN).any(axis=1)
                signs[is_demanded, at] = ZERO
            # Large numbers vary more, so they give way first.
            deviation = np.abs(drawn[rows]).clip(editor.columns.spread / 100, editor.columns.spread)
            totals = judge(rules.only(()), states[rows]).totals
            moved, _ = project(rules, totals, signs, states[rows], editor.columns, drawn[rows], deviation)
            result[rows] = written(editor, moved, drawn[rows])
            is_kept[rows] = keeps(rules, result[rows])
        return result, is_kept

    def _walk(self, cells: Floats, current: Floats) -> Floats:
        """Take Metropolis steps: draw a few gaps again given all else, and nudge the numbers that rules mention."""
        editor, random, gaps = self._editor, self._random, np.isnan(cells)
        is_ruled = gaps & editor.is_ruled
        is_nudged, share = is_ruled & (editor.rules.sizes == 0), 1 / is_ruled.sum(axis=1, keepdims=True).clip(1)
        for _ in range(_STEPS * bool(len(cells))):
            is_drawn = random.random(cells.shape) < np.where(
                is_ruled, (share * random.uniform(1, 6)).clip(0, 0.7), gaps
            )
            given = np.where(is_drawn, np.nan, current)
            tried, is_kept = self._on_equations(given, draw_cells(self._evaluator, given, 1, random))
            current[is_kept] = tried[is_kept]
            if is_nudged.any():
                is_moved = is_nudged & (random.random(cells.shape) < 2 * share)
                steps = editor.columns.spread * 10 ** random.uniform(-2, 0.3) * random.standard_normal(cells.shape)
                tried = current + is_moved * steps
                is_inside = ~((tried < editor.columns.low) | (tried > editor.columns.high)) | (tried == current)
                is_moved &= is_inside
                tried = within_domains(editor.model.domains, np.where(is_moved, tried, current), is_moved)
                tried, is_kept = self._on_equations(np.where(is_moved, np.nan, current), tried)
                gain = self._evaluator.log_values(tried) - self._evaluator.log_values(current)
                is_kept &= gain > -random.exponential(size=len(cells))
                current[is_kept] = tried[is_kept]
        return current
