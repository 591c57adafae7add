"""Constraints as more tables of a graphical model, so that elimination keeps them.

A constraint reads its variables one after another. A new variable after each holds what must be remembered so far: a
row's running total, or an automaton's node. A table of 0 and 1 ties it to the last one and to the state read.
"""

import math
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Floats, Longs, offsets
from spn.compilers.elimination.buckets import Buckets, plan_buckets
from spn.compilers.elimination.orders import MAX_CELLS, good_order
from spn.compilers.elimination.reduction import Reduced, reduce_model
from spn.constraints.forms import Automaton, Constraints, Row
from spn.model.graphical import Factors, GraphicalModel, with_tables

_MOST_CELLS = 2**24  # In the new tables of a whole model. The elimination would take many times more.
_SURE = math.inf  # The total of a row that holds, whatever follows.


class _Reading(NamedTuple):
    variables: list[int]
    follow: Callable[[int, float, int], float | None]  # From a step, a memory and a slot to the next memory, if any.


def constrained(
    model: GraphicalModel, constraints: Constraints, cells: Floats, most_cells: float = math.inf
) -> tuple[GraphicalModel, Floats] | None:
    """Return a model that is 0 where a constraint breaks, and the rows with a gap for each of its new variables.

    Return None if the new tables are too large, or if summing the first row would pass `most_cells`.
    """
    is_mentioned = np.isin(np.arange(len(model.sizes)), constraints.variables)
    first = cells[0] if len(cells) else np.full(len(model.sizes), np.nan)
    problem, buckets = reduce_model(model, model.slots_of(first), is_mentioned), None
    if problem.log_scale > -math.inf and (ordering := good_order(problem)).cells <= MAX_CELLS:
        buckets = plan_buckets(problem.sizes, problem.factors, ordering.order)
    whole = Reduced(model.sizes, model.slot_start, model.slot_state, np.empty(0, np.int64), model.factors, 0.0)
    wider = ConstraintTables(whole, model.slot_owner, buckets).add(constraints.rows + constraints.automata, _MOST_CELLS)
    if wider is None:
        return None
    if wider.log_scale == -math.inf:
        return model.times(np.zeros(model.slot_start[-1])), cells
    model, added = model.extended(wider.sizes, wider.factors), (0, len(wider.sizes) - len(model.sizes))
    if most_cells < math.inf:
        allowed = model.slots_of(np.pad(first, added, constant_values=np.nan))
        problem = reduce_model(model, allowed, np.zeros(len(model.sizes), np.bool_))
        if problem.log_scale > -math.inf and good_order(problem, useful=most_cells).cells > most_cells:
            return None
    return model, np.pad(cells, ((0, 0), added), constant_values=np.nan)


class ConstraintTables:
    """Collects the tables of some constraints. `buckets`, of the problem without them, give the order of reading."""

    def __init__(self, problem: Reduced, slot_owner: Longs, buckets: Buckets | None) -> None:
        self._problem, self._owner = problem, slot_owner
        self._place = _depth_first_places(buckets) if buckets else range(len(problem.sizes))
        self._sizes: list[int] = problem.sizes.tolist()
        self._scopes: list[list[int]] = []
        self._ends = [0]  # Of the tables.
        self._ones: list[int] = []

    def add(self, constraints: Iterable[Row | Automaton], most_cells: float) -> Reduced | None:
        """Return the problem under these constraints and the earlier ones, or None if the tables pass `most_cells`."""
        problem = self._problem
        for constraint in constraints:
            reading = self._of_row(constraint) if isinstance(constraint, Row) else self._of_automaton(constraint)
            if not reading.variables or not self._add_chain(reading, most_cells):
                return None if self._ends[-1] > most_cells else problem._replace(log_scale=-math.inf)
        table, sizes = np.zeros(self._ends[-1]), np.array(self._sizes)
        table[self._ones] = 1.0
        members = np.array([variable for scope in self._scopes for variable in scope], np.int64)
        added = Factors(offsets([*map(len, self._scopes)]), members, np.array(self._ends), table)
        memories = offsets(sizes[len(problem.sizes) :])
        return problem._replace(
            sizes=sizes,
            slot_start=np.append(problem.slot_start, len(problem.states) + memories[1:]),
            states=np.append(problem.states, np.zeros(memories[-1], np.int64)),
            factors=with_tables(problem.factors, added),
        )

    def _add_chain(self, reading: _Reading, most_cells: float) -> bool:
        """Return False if the constraint cannot hold, or the tables have grown too large."""
        memories: dict[float, int] = {0: 0}
        before = -1
        for step, variable in enumerate(reading.variables):
            slots, reached = self._slots(variable), dict[float, int]()
            arcs = [
                (at * len(slots) + state, reached.setdefault(following, len(reached)))
                for memory, at in memories.items()
                for state, slot in enumerate(slots)
                if (following := reading.follow(step, memory, slot)) is not None
            ]
            if not arcs:
                return False
            after, shape = len(self._sizes), (len(memories), len(slots), len(reached))
            self._sizes += [len(reached)] * (len(reached) > 1)
            if len(arcs) < math.prod(shape):
                self._scopes.append([v for v, size in zip((before, variable, after), shape, strict=True) if size > 1])
                self._ones += [self._ends[-1] + row * len(reached) + target for row, target in arcs]
                self._ends.append(self._ends[-1] + math.prod(shape))
            if self._ends[-1] > most_cells:
                return False
            memories, before = reached, after
        return True

    def _slots(self, variable: int) -> list[int]:
        first = self._problem.slot_start[variable]
        return list((first + self._problem.states[first : first + self._sizes[variable]]).tolist())

    def _of_row(self, row: Row) -> _Reading:
        variables = sorted(set(self._owner[row.slots].tolist()), key=self._place.__getitem__)
        coefficient = dict(zip(row.slots.tolist(), row.coefficients.tolist(), strict=True))
        choices = [[coefficient.get(slot, 0) for slot in self._slots(variable)] for variable in reversed(variables)]
        least, most = ([*accumulate(map(extreme, choices), initial=0)][-2::-1] for extreme in (min, max))

        def follow(step: int, total: float, slot: int) -> float | None:
            total += coefficient.get(slot, 0)
            if total == _SURE or row.lower - least[step] <= total <= row.upper - most[step]:
                return _SURE
            return total if row.lower - most[step] <= total <= row.upper - least[step] else None

        return _Reading(variables, follow)

    def _of_automaton(self, automaton: Automaton) -> _Reading:
        arcs = zip(automaton.source.tolist(), automaton.slots.tolist(), strict=True)
        target = dict(zip(arcs, automaton.target.tolist(), strict=True))
        variables = list(dict.fromkeys(self._owner[automaton.slots].tolist()))
        return _Reading(variables, lambda step, node, slot: target.get((node, slot)))


def _depth_first_places(buckets: Buckets) -> list[int]:
    """Number the variables so that each subtree of buckets is a run. A total then enters and leaves it just once.

    A variable without a bucket comes first.
    """
    messages = buckets.tables[buckets.factors :]
    parents = np.where(messages["parent"] < 0, len(messages), messages["parent"] - buckets.factors).tolist()
    lengths, first_free = [1] * (len(parents) + 1), [0] * (len(parents) + 1)
    for number, parent in enumerate(parents):
        lengths[parent] += lengths[number]
    places = [-1] * len(buckets.sizes)
    for number, variable in reversed(list(enumerate(messages["variable"].tolist()))):
        places[variable] = first_free[parents[number]]
        first_free[number] = places[variable] + 1
        first_free[parents[number]] += lengths[number]
    return places
