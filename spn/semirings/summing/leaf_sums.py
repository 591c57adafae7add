"""The first half of the sum-product theorem: sum each leaf over its own variable."""

from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Floats, Longs, offsets, spans
from spn.base.errors import InputError
from spn.model.evidence import Evidence, read_evidence
from spn.model.flat import CONSTANT, CURVE, INDICATOR, STARTER, TABLE, Flat, Interval, Values, objects
from spn.model.naming import Names
from spn.semirings.semiring import Semiring, same
from spn.semirings.summing.curves import sum_curve

Given = Evidence | None


class LeafDomain(NamedTuple):
    """The assignments that a sum runs over."""

    slot_start: Longs  # State `s` of variable `i` has the slot `slot_start[i] + s`.
    allowed: Bools  # By slot.
    points: dict[int, float]  # The continuous variables that are given.
    volume: Floats  # By variable: the number of its allowed states, or the length of its interval.
    named: list[int]  # The variables that the evidence names.

    def allows(self, variable: int) -> Bools:
        return self.allowed[self.slot_start[variable] : self.slot_start[variable + 1]]


class Leaves(NamedTuple):
    values: Values  # By node; the inner nodes are left to fill.
    table: Values  # As elements, and zero for a state that is not allowed.
    best: dict[int, float | None]  # By continuous leaf: where it is best.


def leaf_domain(flat: Flat, given: Given) -> LeafDomain:
    """Return the assignments that agree with the evidence."""
    slot_start = offsets(flat.sizes)
    values, sets = read_evidence(flat.variables, Names([v.name for v in flat.variables] if given else ()), given)
    allowed, volume = np.ones(slot_start[-1], dtype=np.bool_), flat.sizes.astype(np.float64)
    domain = LeafDomain(slot_start, allowed, {}, volume, sorted((*values, *sets)))
    for number in np.flatnonzero(flat.sizes == 0).tolist():
        if number in values:
            domain.points[number], volume[number] = values.pop(number), 1
        elif isinstance(interval := flat.variables[number], Interval):
            volume[number] = interval.high - interval.low
    for number, states in (sets | {number: [int(state)] for number, state in values.items()}).items():
        domain.allows(number)[:] = False
        domain.allows(number)[states], volume[number] = True, len(states)
    return domain


def sum_leaves(flat: Flat, semiring: Semiring, domain: LeafDomain) -> Leaves:
    kind, variable = flat.circuit.kind, flat.circuit.variable
    identities, table = semiring.row(semiring.zero, semiring.one), semiring.elements(flat.table)
    values = np.empty(len(kind), dtype=identities.dtype)

    nodes = np.flatnonzero(kind == INDICATOR)
    holds = domain.allowed[domain.slot_start[variable[nodes]] + flat.detail[nodes]]
    values[nodes] = identities[holds.view(np.uint8)]

    if len(table) and not domain.allowed.all():
        nodes = np.flatnonzero(kind == TABLE)
        lengths = flat.sizes[variable[nodes]]
        barred = ~domain.allowed[spans(domain.slot_start[variable[nodes]], lengths)]
        table = table.copy()
        table[spans(flat.detail[nodes], lengths)[barred]] = identities[:1]
    nodes = np.flatnonzero((kind == TABLE) | (kind == CONSTANT))
    values[nodes] = semiring.ufuncs[0].reduceat(table, flat.detail[nodes])

    nodes = np.flatnonzero(kind == STARTER)
    check_starters(flat.detail[nodes], semiring)
    values[nodes] = identities[flat.detail[nodes]]

    nodes, sums, best = np.flatnonzero(kind == CURVE), [], {}
    for node, number, at in np.column_stack((nodes, variable[nodes], flat.detail[nodes])).tolist():
        if number in domain.points:
            value = flat.curves[at].function(domain.points[number])
        else:
            value, best[node] = sum_curve(flat.curves[at], flat.variables[number], semiring)
        sums.append(value)
    values[nodes] = semiring.elements(objects(sums))
    return Leaves(values, table, best)


def check_starters(starters: Longs, semiring: Semiring) -> None:
    """Refuse a 0 or 1 that may come from `sum` or `math.prod`, where it is not the identity."""
    for number in set(starters.tolist()):
        element = semiring.convert(number) if semiring.convert else number
        if not same(element, (semiring.zero, semiring.one)[number]):
            written, builtin, ours = (("0 + f", "sum", "sum"), ("1 * f", "math.prod", "product"))[number]
            raise InputError(
                f"`{written}`, with which {builtin} starts, would change f in this semiring; use "
                f"Function.{ours} instead, or constant({number}) if you mean that value"
            )


def edge_weights(flat: Flat, semiring: Semiring) -> Values | None:
    if flat.weight is None or flat.weight.dtype != object:
        return None if flat.weight is None else semiring.elements(flat.weight)
    present = np.array([weight is not None for weight in flat.weight], dtype=np.bool_)
    weight = np.repeat(semiring.row(semiring.one), len(present))
    weight[present] = semiring.elements(flat.weight[present])
    return weight
