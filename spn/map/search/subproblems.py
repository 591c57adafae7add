"""The open subproblems of a long search, which any number of threads take turns at.

A thread takes the one with the highest bound, searches it depth first for a while, and puts back the branches
that it leaves open. So it never starts again from the root, and the bound falls steadily.
"""

import copy
import heapq
import itertools
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Longs
from spn.map import tuning
from spn.map.graph.condition import condition
from spn.map.graph.domains import Domains, remove, undo
from spn.map.graph.structure import Graph
from spn.map.graph.wide import HUGE, ZERO, Wide, larger, logs_of
from spn.map.search.budget import is_spent
from spn.map.search.depth_first import LINEAR, explore
from spn.map.search.ranking import Ranking, bound_rest, fathom, offer
from spn.map.search.rule_arrays import RuleArrays
from spn.map.search.workspace import State, Workspace, workspace_for


class _Subproblem(NamedTuple):
    """The assignments that use none of the slots in `removed`, nor `last` unless that is -1."""

    priority: tuple[float, float]  # The least comes first.
    number: int
    bound: Wide
    removed: Longs
    last: int


class Pool:
    """Every assignment that could still rank is in a subproblem that waits or that a thread has taken."""

    def __init__(self, graph: Graph, state: State) -> None:
        self._state, self._ranking = state, copy.deepcopy(state[2])
        self._waiting: list[_Subproblem] = []
        self._taken: dict[int, _Subproblem] = {}
        self._numbers, self._changed = itertools.count(), threading.Condition()
        self._merged: Counter[tuple[int, int]] = Counter()
        self.bound = HUGE  # On its subproblems, at the last update.
        self.use(graph)
        self._add(HUGE, np.empty(0, np.int64), -1, HUGE)

    def use(self, graph: Graph) -> None:
        """Go on with this graph's lower caps. They are copied, since other methods lower them in place."""
        self._graph = graph._replace(cap=graph.cap.copy())

    def search(self) -> None:
        """Work for a while, and bring the ranking of the main state up to date."""
        domains, rules, ranking, work = self._state
        self._work_once((domains, rules, ranking, work._replace(gap=copy.deepcopy(work.gap))))
        self.update()

    def update(self) -> None:
        _, _, ranking, work = self._state
        with self._changed:
            self._merge(self._ranking, ranking)
            first = min([*self._waiting[:1], *self._taken.values()], default=None)
            self.bound = first.bound if first else ZERO
            bound_rest(ranking, self.bound)
        work.gap.log_value, work.gap.log_bound = logs_of(np.array([ranking.summary.best, ranking.summary.unsearched]))

    @contextmanager
    def helped(self, threads: int) -> Iterator[None]:
        """Let more threads work meanwhile, each with a state of its own."""
        sizes = len(self._state[0].states), len(self._state[0].allowed)
        states = [(*copy.deepcopy(self._state[:3]), workspace_for(self._graph, *sizes)) for _ in range(threads)]
        with ThreadPoolExecutor(max(threads, 1)) as executor:
            futures = [executor.submit(self._help, state) for state in states]
            try:
                yield
            finally:
                for state in states:
                    state[-1].budget.limit = -1.0
                for future in futures:
                    future.result()
                self.update()

    def _help(self, state: State) -> None:
        main = self._state[-1].budget
        try:
            while not is_spent(state[-1].budget) and self._work_once(state):
                pass
        finally:
            main.stop_through = main.row  # It may be in the middle of another method's turn.

    def _work_once(self, state: State) -> bool:
        """Search one subproblem, if there is one soon. False means that none is left anywhere."""
        (domains, _, ranking, work), graph = state, self._graph
        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting, tuning.IDLE_SECONDS):
                return bool(self._taken)
            problem = heapq.heappop(self._waiting)
            self._taken[problem.number] = problem
            self._merge(self._ranking, ranking)
        mark = domains.trail.length
        allowance = max(tuning.LEAST_SLICE_WORK, tuning.SLICE_WORK * len(graph.child))
        is_open = _explore_within(graph, problem.removed, problem.last, problem.bound, allowance, *state)
        with self._changed:
            self._merge(ranking, self._ranking)
            del self._taken[problem.number]
            if is_open:
                removed = domains.removed[mark : work.stop.mark].copy()
                self._add(work.stop.bound, removed, -1, problem.bound)
                for frame in work.frames[1 : work.stop.depth + 1]:
                    self._add(frame.bound, removed[: frame.mark - mark], frame.slot, problem.bound)
            self._changed.notify_all()
        return True

    def _merge(self, source: Ranking, target: Ranking) -> None:
        """Offer only the answers that are new since the last time, as there may be 100,000."""
        _offer_since(source, self._merged[id(source), id(target)], target)
        self._merged[id(source), id(target)] = int(source.summary.taken)

    def _add(self, own_bound: Wide, removed: Longs, last: int, parent_bound: Wide) -> None:
        priority, bound = max(((-bound.imag, -bound.real), bound) for bound in {own_bound, parent_bound})
        heapq.heappush(self._waiting, _Subproblem(priority, next(self._numbers), bound, removed, last))


def explore_briefly(graph: Graph, allowance: float, state: State) -> bool:
    """Search within the domains, and leave them as they were. Tell whether a part is still open."""
    return _explore_within(graph, np.empty(0, np.int64), -1, HUGE, allowance, *state)


@kernel
def condition_whole(graph: Graph, domains: Domains, work: Workspace) -> Graph:
    work.budget.spent += 8 * len(graph.child)
    return condition(graph, 0, len(graph.nodes) - 1, domains, work.folding)


@kernel
def back_to(domains: Domains, mark: int) -> None:
    undo(domains, mark)


@kernel
def _explore_within(
    graph: Graph,
    removed: Longs,
    last: int,
    bound: Wide,
    allowance: float,
    domains: Domains,
    rules: RuleArrays | None,
    ranking: Ranking,
    work: Workspace,
) -> bool:
    """Search a subproblem, and leave the domains as they were. Tell whether a part of it is still open."""
    if fathom(ranking, bound):
        return False
    mark = domains.trail.length
    for slot in removed:
        remove(domains, slot)
    is_open = last < 0 or remove(domains, last)
    if is_open:
        work.budget.spent += 8 * len(graph.child)
        part = condition(graph, 0, len(graph.nodes) - 1, domains, work.folding)
        is_open = part.scale.real > 0 and explore(part, LINEAR, allowance, domains, rules, ranking, work).real > 0
    undo(domains, mark)
    return is_open


@kernel
def _offer_since(source: Ranking, serial: int, target: Ranking) -> None:
    states = np.empty(source.states.shape[1], np.int64)
    for answer in source.heap:
        if answer.value.real > 0 and source.links[answer.row].serial >= serial:
            for variable in range(len(states)):
                states[variable] = source.states[answer.row, variable]
            offer(target, answer.value, states)
    target.summary.fathomed = larger(target.summary.fathomed, source.summary.fathomed)
