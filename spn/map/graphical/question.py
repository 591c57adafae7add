"""One task on a graphical model, and the best answers that any way of solving it has found so far."""

import heapq
import math
from itertools import compress
from operator import itemgetter

import numpy as np

from spn.base.arrays import Bools, Longs
from spn.base.progress import Report
from spn.base.stopwatch import Stopwatch
from spn.compilers.elimination.eliminating import eliminate_kept
from spn.compilers.elimination.orders import MAX_CELLS, good_order, too_wide
from spn.compilers.elimination.reduction import Reduced, reduce_model
from spn.constraints.forms import Automaton, Row, each_holds
from spn.map.job import Fill, Job
from spn.map.results import Results, empty_results
from spn.model.evidence import MAXIMIZE
from spn.model.graphical import GraphicalModel
from spn.model.network import Network

TIE = 1e-10  # In logs. An answer this close to a bound meets it, as in the search.


class Question:
    def __init__(self, model: GraphicalModel, job: Job, fill: Fill, clock: Stopwatch, tell: Report | None) -> None:
        self.model, self.job, self._fill, self._clock, self._tell = model, job, fill, clock, tell
        self._started, cells = clock.seconds, job.tasks.cells[0]
        self.allowed, self.is_asked = job.tasks.allowed & model.slots_of(cells), cells == MAXIMIZE
        self.is_kept = self.is_asked  # It may come to include the variables that those determine.
        self.log_rest = math.inf  # A bound on the assignments that were never offered.
        self.log_evidence = math.nan
        self._is_summed = np.isnan(cells)
        self.has_tried = False  # Until then, even a time limit that has passed does not stop the work.
        self._found: dict[bytes, float] = {}

    @property
    def seconds(self) -> float:
        return self._clock.seconds - self._started

    @property
    def seconds_left(self) -> float:
        return math.inf if self.job.options.time_limit is None else self.job.options.time_limit - self.seconds

    @property
    def to_beat(self) -> float:
        """The log value that an assignment needs to be among the answers."""
        top = self.job.options.top
        return sorted(self._found.values())[-top] + TIE if len(self._found) >= top else -math.inf

    @property
    def best(self) -> Longs | None:
        if not self._found:
            return None
        return np.frombuffer(max(self._found, key=self._found.__getitem__), np.int32).astype(np.int64)

    def broken_by(self, states: Longs) -> list[Row | Automaton]:
        if not (constraints := self.job.constraints).restrict:
            return []
        verdicts = each_holds(constraints, self.model.slot_start, states[np.newaxis])
        return list(compress(constraints.rows + constraints.automata, (not holds[0] for holds in verdicts)))

    def offer(self, states: Longs, log_value: float) -> None:
        """Take an assignment that meets the constraints. Its states of summed-out variables do not count."""
        self.has_tried = True
        if log_value > -math.inf:
            self._found[np.where(self._is_summed, -1, states).astype(np.int32).tobytes()] = log_value
        if len(self._found) > 2 * self.job.options.top + 2:  # One more than the answers is kept, as a bound.
            self._found = dict(heapq.nlargest(self.job.options.top + 1, self._found.items(), key=itemgetter(1)))

    def fixing(self, is_fixed: Bools, states: Longs) -> Reduced:
        allowed = self.allowed & self.model.slots_of(np.where(is_fixed, states, np.nan))
        return reduce_model(self.model, allowed, self.is_kept)

    def try_guess(self, states: Longs) -> float:
        """Offer an assignment with its exact value, if it meets the constraints. Return how many cells that took.

        Raises:
            TooWideError: the other variables are too wide to sum out.
        """
        problem, self.has_tried = self.fixing(self.is_asked, states), True
        if problem.log_scale == -math.inf:
            return 0.0
        if (ordering := good_order(problem)).cells > MAX_CELLS:
            raise too_wide(ordering)
        if not self.broken_by(states):
            self.offer(states, problem.log_scale + eliminate_kept(problem, ordering.order, self.is_kept).log_total)
        return ordering.cells

    def check_in(self) -> bool:
        """Show the progress, which is when a batch may be cancelled. Return whether there is time left."""
        if self._tell:
            gap = max(self.log_rest - max(self._found.values(), default=-math.inf), 0.0)
            limit = self.job.options.time_limit
            self._tell(min(self.seconds / limit, 1.0) if limit else 0.0, f"gap {gap:.3g} nats")
        return self.seconds_left > 0

    def is_late(self) -> bool:
        return not self.check_in() and self.has_tried

    def search(self, network: Network, seconds: float = math.inf) -> float:
        """Offer what the method finds in a network compiled for this task. Return a bound on the rest of it."""
        limit = max(min(seconds, self.seconds_left), 0.0)
        options = self.job.options._replace(time_limit=limit if limit < math.inf else None)
        found = empty_results(1, options.top, len(self.is_kept))
        tasks = self.job.tasks._replace(cells=np.where(self.is_kept, MAXIMIZE, self.job.tasks.cells))

        def report(share: float, remark: str) -> None:
            self.check_in()

        try:
            self._fill(Job(network, tasks, self.job.constraints, options), self._tell and report, found)
        finally:
            for states, log_value in zip(found.states[0], found.log_value[0].tolist(), strict=True):
                self.offer(states, log_value)
        return float(min(found.log_rest[0], found.log_value[0, found.proven[0] - 1] if found.proven[0] else math.inf))

    def record(self, results: Results, row: int) -> None:
        ranked, top = sorted(self._found.items(), key=itemgetter(1), reverse=True), self.job.options.top
        for rank, (states, log_value) in enumerate(ranked[:top]):
            results.states[row, rank], results.log_value[row, rank] = np.frombuffer(states, np.int32), log_value
        results.proven[row] = sum(log_value + TIE >= self.log_rest for _, log_value in ranked[:top])
        results.log_rest[row] = max(self.log_rest, ranked[top][1] if len(ranked) > top else -math.inf)
        results.log_evidence[row], results.seconds[row] = self.log_evidence, self.seconds
