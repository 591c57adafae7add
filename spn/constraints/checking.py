"""Whether assignments keep the constraints, in plain NumPy."""

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Bools, Longs, owners
from spn.constraints.forms import Automaton, Constraints


def hold(constraints: Constraints, slot_start: Longs, states: NDArray[np.integer]) -> Bools:
    """Tell for each row of `states`, the positions of its variables' states, whether all the constraints hold."""
    owner, result = owners(slot_start), np.ones(len(states), dtype=np.bool_)
    for slots, coefficients, lower, upper in constraints.rows:
        totals = (states[:, owner[slots]] == slots - slot_start[owner[slots]]) @ coefficients
        result &= (lower <= totals) & (totals <= upper)
    for automaton in constraints.automata:
        result &= _accepts(automaton, owner, states + slot_start[:-1])
    return result


def _accepts(automaton: Automaton, owner: Longs, chosen_slots: Longs) -> Bools:
    keys = automaton.source * len(owner) + automaton.slots
    order, variables = np.argsort(keys), owner[automaton.slots]
    keys, targets = np.append(keys[order], -1), np.append(automaton.target[order], automaton.nodes)
    node = np.zeros(len(chosen_slots), dtype=np.int64)
    for variable in variables[np.diff(variables, prepend=-1) != 0].tolist():  # One for each layer.
        wanted = node * len(owner) + chosen_slots[:, variable]
        arc = np.searchsorted(keys[:-1], wanted)
        node = np.where(keys[arc] == wanted, targets[arc], automaton.nodes)  # No arc leaves this extra node.
    return np.asarray(node == automaton.nodes - 1)
