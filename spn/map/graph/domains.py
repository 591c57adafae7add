"""The states that each variable may still take, with a trail to take removals back."""

from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import inner
from spn.base.arrays import Bools, Floats, Longs
from spn.model.evidence import MAXIMIZE
from spn.model.network import Network

FREE, SCAN = -1, -2


class Domains(NamedTuple):
    slot_start: Longs
    owner: Longs  # By slot, its variable.
    numbers: Floats  # The network's own leaf tables, which continuous leaves are read from.
    cells: Floats  # By variable, as in a task; one with a single state left holds that state.
    states: Longs  # By variable: its only state or, while it is free, the state of the latest candidate.
    picks: Longs  # By variable: its only state; FREE if all are allowed and maximised; else its leaves need a SCAN.
    left: Longs  # By variable, how many states are allowed.
    allowed: Bools  # By slot.
    trail: Longs  # The number of removed slots, and then those slots.


def for_network(network: Network) -> Domains:
    variables, slots = len(network.sizes), network.slot_start[-1]
    return Domains(
        network.slot_start,
        np.repeat(np.arange(variables), network.sizes),
        network.parameters.table,
        np.empty(variables),
        np.empty(variables, dtype=np.int64),
        np.empty(variables, dtype=np.int64),
        np.empty(variables, dtype=np.int64),
        np.empty(slots, dtype=np.bool_),
        np.empty(slots + 1, dtype=np.int64),
    )


@inner
def reset(domains: Domains, cells: Floats, allowed: Bools) -> None:
    """Start a task."""
    domains.trail[0] = 0
    for variable in range(len(cells)):
        cell, first = cells[variable], domains.slot_start[variable]
        domains.cells[variable], domains.states[variable], domains.left[variable] = cell, -1, 0
        for slot in range(first, domains.slot_start[variable + 1]):
            domains.allowed[slot] = allowed[slot] and (slot - first == cell or not np.isfinite(cell))
            if domains.allowed[slot] and not np.isnan(cell):
                domains.states[variable] = slot - first
                domains.left[variable] += 1
        _settle(domains, variable)


@inner
def remove(domains: Domains, slot: int) -> bool:
    """Rule out an allowed slot. If it is the last of its variable, leave it and return False."""
    variable = domains.owner[slot]
    if domains.left[variable] == 1:
        return False
    domains.allowed[slot] = False
    domains.trail[0] += 1
    domains.trail[domains.trail[0]] = slot
    domains.left[variable] -= 1
    _settle(domains, variable)
    return True


@inner
def choose(domains: Domains, slot: int) -> None:
    """Rule out the other states of an allowed slot's variable."""
    variable = domains.owner[slot]
    for other in range(domains.slot_start[variable], domains.slot_start[variable + 1]):
        if other != slot and domains.allowed[other]:
            remove(domains, other)


@inner
def undo(domains: Domains, mark: int) -> None:
    """Take back every removal since `trail[0]` was `mark`."""
    while domains.trail[0] > mark:
        slot = domains.trail[domains.trail[0]]
        domains.trail[0] -= 1
        domains.allowed[slot] = True
        domains.left[domains.owner[slot]] += 1
        _settle(domains, domains.owner[slot])


@inner
def _settle(domains: Domains, variable: int) -> None:
    """Bring what follows from a variable's allowed states up to date."""
    first, left = domains.slot_start[variable], domains.left[variable]
    domains.picks[variable] = SCAN
    if left == 1:
        state = 0
        while not domains.allowed[first + state]:
            state += 1
        domains.cells[variable] = domains.states[variable] = domains.picks[variable] = state
    elif left > 1:
        domains.cells[variable] = MAXIMIZE
        if left == domains.slot_start[variable + 1] - first:
            domains.picks[variable] = FREE
