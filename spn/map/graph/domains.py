"""The states that each variable may still take, with a trail to take removals back."""

from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import inner
from padd.plumbing.records import Record, new_record, record_type
from padd.plumbing.references import by_reference
from spn.base.arrays import Bools, Floats, Longs
from spn.model.evidence import MAXIMIZE
from spn.model.leaves import TABLE
from spn.model.network import Network

FREE, SCAN = -1, -2

_TRAIL = record_type(length="i8")


@by_reference
class Domains(NamedTuple):
    slot_start: Longs
    owner: Longs  # By slot, its variable.
    log_densities: Floats  # By continuous leaf, at the task's evidence.
    cells: Floats  # By variable, as in a task; one with a single state left holds that state.
    states: Longs  # By variable: its only state or, while it is free, the state of the latest candidate.
    picks: Longs  # By variable: its only state; FREE if all are allowed and maximised; else its leaves need a SCAN.
    left: Longs  # By variable, how many states are allowed.
    allowed: Bools  # By slot.
    removed: Longs  # The slots ruled out so far, in order,
    trail: Record  # and how many those are.


def domains_for(network: Network) -> Domains:
    variables, slots = len(network.sizes), network.slot_start[-1]
    return Domains(
        slot_start=network.slot_start,
        owner=np.repeat(np.arange(variables), network.sizes),
        log_densities=np.empty(np.count_nonzero(network.circuit.kind > TABLE)),
        cells=np.empty(variables),
        states=np.empty(variables, dtype=np.int64),
        picks=np.empty(variables, dtype=np.int64),
        left=np.empty(variables, dtype=np.int64),
        allowed=np.empty(slots, dtype=np.bool_),
        removed=np.empty(slots, dtype=np.int64),
        trail=new_record(_TRAIL),
    )


def free_slots(domains: Domains) -> Longs:
    """Return the allowed states of the maximised variables that have more than one."""
    return np.flatnonzero(domains.allowed & (domains.left > 1)[domains.owner])


@inner
def reset(domains: Domains, cells: Floats, allowed: Bools, log_densities: Floats) -> None:
    """Start a task."""
    domains.trail.length = 0
    for leaf in range(len(log_densities)):
        domains.log_densities[leaf] = log_densities[leaf]
    for variable in range(len(cells)):
        cell, first = cells[variable], domains.slot_start[variable]
        domains.cells[variable], domains.states[variable], domains.left[variable] = cell, -1, 0
        for slot in range(first, domains.slot_start[variable + 1]):
            domains.allowed[slot] = allowed[slot] and (slot - first == cell or not cell < MAXIMIZE)
            if domains.allowed[slot] and cell >= 0:
                domains.states[variable] = slot - first
                domains.left[variable] += 1
        _refresh(domains, variable)


@inner
def remove(domains: Domains, slot: int) -> bool:
    """Rule out an allowed slot. If it is the last of its variable, leave it and return False."""
    variable = domains.owner[slot]
    if domains.left[variable] == 1:
        return False
    domains.allowed[slot] = False
    domains.removed[domains.trail.length] = slot
    domains.trail.length += 1
    domains.left[variable] -= 1
    _refresh(domains, variable)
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
    """Take back every removal since the trail's length was `mark`."""
    while domains.trail.length > mark:
        domains.trail.length -= 1
        slot = domains.removed[domains.trail.length]
        domains.allowed[slot] = True
        domains.left[domains.owner[slot]] += 1
        _refresh(domains, domains.owner[slot])


@inner
def _refresh(domains: Domains, variable: int) -> None:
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
