"""What is asked of a network: which variables are given, maximised and summed out."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Floats
from spn.base.errors import InputError
from spn.model.network import Network

MAXIMIZE, SUM_OUT = math.inf, math.nan

Evidence = Mapping[str, object]

_SETS = set, frozenset, list, tuple, range


class Tasks(NamedTuple):
    """Tasks on one network, a row each."""

    cells: Floats  # By variable: a state's position, a continuous value, MAXIMIZE or SUM_OUT.
    allowed: Bools  # By slot, for all rows: the states that a maximised or summed-out variable may take.


def from_cells(network: Network, cells: Floats) -> Tasks:
    """Return the tasks of these rows, with every state allowed.

    Raises:
        InputError: a cell is not a state of its variable, or asks to maximise a continuous one.
    """
    cells = np.ascontiguousarray(cells, dtype=np.float64)
    sizes = network.sizes
    if cells.ndim != 2 or cells.shape[1] != len(sizes):
        raise InputError(f"a task needs one cell for each of the {len(sizes)} variables")
    is_state = (cells >= 0) & (cells < sizes) & (cells == np.floor(cells))
    fits = np.isnan(cells) | np.where(sizes > 0, is_state | (cells == MAXIMIZE), np.isfinite(cells))
    for row, variable in np.argwhere(~fits)[:1]:
        name, cell = network.names[variable], cells[row, variable]
        raise _continuous(name) if cell == MAXIMIZE else InputError(f"{name} has no state {cell:g}")
    return Tasks(cells, np.ones(network.slot_start[-1], dtype=np.bool_))


def from_names(
    network: Network,
    evidence: Evidence | None = None,
    sum_out: Iterable[str] = (),
    maximize: Iterable[str] | None = None,
) -> Tasks:
    """Return one task. A variable that is not named is maximised, unless it is continuous or `maximize` is given.

    A set, list or tuple in `evidence` allows those states: the variable is still maximised or summed out, over them.

    Raises:
        InputError: a variable or state is unknown, or a variable has two roles.
    """
    cells = np.where(network.sizes > 0, MAXIMIZE if maximize is None else SUM_OUT, SUM_OUT)
    allowed = np.ones(network.slot_start[-1], dtype=np.bool_)
    roles: dict[int, str] = {}
    chosen: dict[int, float] = {}

    def assign(variable: int, role: str, cell: float) -> None:
        if roles.setdefault(variable, role) != role or (role == "given" and cell != chosen.get(variable, cell)):
            raise InputError(f"{network.names[variable]} cannot be both {roles[variable]} and {role}")
        chosen[variable] = cell

    for name in _names(sum_out):
        assign(network.index(name), "summed out", SUM_OUT)
    for name in _names(() if maximize is None else maximize):
        if not network.sizes[network.index(name)]:
            raise _continuous(name)
        assign(network.index(name), "maximised", MAXIMIZE)
    for name, state in (evidence or {}).items():
        position = network.index(name)
        variable = network.variables[position]
        if not variable.states:
            assign(position, "given", _number(name, state))
        elif isinstance(state, _SETS):
            slots = allowed[network.slot_start[position] : network.slot_start[position + 1]]
            slots &= np.isin(np.arange(len(slots)), [variable.index(member) for member in state])
        else:
            assign(position, "given", variable.index(state))
    cells[list(chosen)] = list(chosen.values())
    return Tasks(cells[np.newaxis], allowed)


def _names(names: Iterable[str]) -> Iterable[str]:
    return (names,) if isinstance(names, str) else names


def _number(name: str, value: object) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{name} is continuous and takes a finite number, not {value}")
    return number


def _continuous(name: str) -> InputError:
    return InputError(f"{name} is continuous and cannot be maximised; give its value or sum it out")
