"""What is asked of a network: which variables are given, maximised and summed out."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Floats
from spn.base.errors import InputError
from spn.model.flat import Interval
from spn.model.graphical import AnyModel, GraphicalModel
from spn.model.leaves import families
from spn.model.leaves.categorical import Categorical
from spn.model.naming import Names
from spn.model.network import Model, Network
from spn.model.variables import Variable, are_values

MAXIMIZE, SUM_OUT = math.inf, math.nan

Evidence = Mapping[str, object]


class Tasks(NamedTuple):
    """Tasks on one network, a row each."""

    cells: Floats  # By variable: a state's position, a continuous value, MAXIMIZE or SUM_OUT.
    allowed: Bools  # By slot, for all rows: the states that a maximised or summed-out variable may take.


class Given(NamedTuple):
    """Evidence, by the positions of its variables."""

    values: dict[int, float]  # A state's position, or a continuous value.
    sets: dict[int, list[int]]  # The positions of the states that are allowed.


def read_evidence(variables: Sequence[Variable | Interval], names: Names, evidence: Evidence | None) -> Given:
    """Read a mapping from names to states or numbers. A set, list or tuple allows any of its states.

    Raises:
        InputError: a variable or state is unknown, a set is empty, or a variable is given in two ways.
    """
    if evidence is not None and not hasattr(evidence, "items"):
        raise InputError(f"evidence maps names to states, as in {{'x0': 1}}; this is a {type(evidence).__name__}")
    given = Given({}, {})
    for name, state in () if evidence is None else evidence.items():
        position = names.index(name)
        meaning = _meaning(variables[position], state)
        if position in given.values or position in given.sets:
            if given.values.get(position, given.sets.get(position)) != meaning:
                raise InputError(f"{variables[position].name} is given twice, in different ways")
        elif isinstance(meaning, list):
            given.sets[position] = meaning
        else:
            given.values[position] = meaning
    return given


def _meaning(variable: Variable | Interval, state: object) -> float | list[int]:
    if isinstance(variable, Interval):
        if not variable.low <= (number := _number(state)) <= variable.high:
            raise InputError(f"{variable.name} is a number from {variable.low} to {variable.high}, not {state}")
        return number
    if not variable.states:
        if math.isnan(number := _number(state)):
            raise InputError(f"{variable.name} is continuous and takes a finite number, not {state}")
        return number
    if type(state) in (int, str) and (position := variable.find(state)) is not None:
        return position
    if isinstance(state, np.ndarray):
        state = state.tolist()
    if isinstance(state, str) or not isinstance(state, Collection) or variable.find(state) is not None:
        return variable.index(state)
    if not len(state):
        raise InputError(f"no state is given for {variable.name}")
    return sorted(set(map(variable.index, state)))


def _number(value: object) -> float:
    """Return NaN unless it is a finite number."""
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return number if math.isfinite(number) else math.nan


def from_cells(network: Model, cells: Floats) -> Tasks:
    """Return the tasks of these rows, with every state allowed.

    Raises:
        InputError: a cell is not a state of its variable, or asks to maximise a continuous one.
    """
    cells = np.ascontiguousarray(cells, dtype=np.float64)
    sizes = network.sizes
    if cells.ndim != 2 or cells.shape[1] != len(sizes):
        raise InputError(f"a task needs one cell for each of the {len(sizes)} variables")
    fits = are_values(cells, sizes) | np.isnan(cells) | ((cells == MAXIMIZE) & (sizes > 0))
    if not fits.all():
        row, position = np.argwhere(~fits)[0]
        variable, cell = network.variables[position], cells[row, position]
        raise _continuous(variable.name) if cell == MAXIMIZE else InputError(variable.lacks(f"{cell:g}"))
    return Tasks(cells, np.ones(network.slot_start[-1], dtype=np.bool_))


def from_names(
    network: Model, evidence: Evidence | None = None, sum_out: Iterable[str] = (), maximize: Iterable[str] | None = None
) -> Tasks:
    """Return one task. A variable that is not named is maximised, unless it is continuous or `maximize` is given.

    A variable with a set of states in `evidence` is still maximised or summed out, over them.

    Raises:
        InputError: a variable or state is unknown, or a variable has two roles.
    """
    cells = np.where(network.sizes > 0, MAXIMIZE if maximize is None else SUM_OUT, SUM_OUT)
    values, sets = read_evidence(network.variables, network.by_name, evidence)
    summed = list(map(network.by_name.index, _listed(sum_out)))
    maximized = list(map(network.by_name.index, _listed(maximize)))
    for position in (position for position in maximized if not network.variables[position].states):
        raise _continuous(network.names[position])
    for roles, clash in (
        ("summed out and given", values.keys() & summed),
        ("maximised and given", values.keys() & maximized),
        ("maximised and summed out", maximized and set(maximized).intersection(summed)),
    ):
        if clash:
            raise InputError(f"{network.names[min(clash)]} cannot be both {roles}")
    cells[[*values, *summed, *maximized]] = [*values.values(), *[SUM_OUT] * len(summed), *[MAXIMIZE] * len(maximized)]
    allowed = np.ones(network.slot_start[-1], dtype=np.bool_)
    for position, states in sets.items():
        slots = allowed[network.slot_start[position] : network.slot_start[position + 1]]
        slots[:], slots[states] = False, True
    return Tasks(cells[np.newaxis], allowed)


def allowing(network: AnyModel, allowed: Bools) -> AnyModel:
    """Return the network that is 0 wherever a variable takes a state that is not allowed, and else the same."""
    if allowed.all():
        return network
    factors = allowed.astype(np.float64)
    return network.times(factors) if isinstance(network, GraphicalModel) else times_slots(network, factors)


def times_slots(network: Network, factors: Floats) -> Network:
    """Return the network times a factor for each state of each variable."""
    table = network.parameters.table.copy()
    for family in families(network):
        if isinstance(family, Categorical):
            table[family.places()] *= factors[family.slots()]
    return replace(network, parameters=network.parameters._replace(table=table))


def _listed(names: Iterable[str] | None) -> Iterable[str]:
    return () if names is None else names if isinstance(names, Iterable) and not isinstance(names, str) else (names,)


def _continuous(name: str) -> InputError:
    return InputError(f"{name} is continuous and cannot be maximised; give its value or sum it out")
