"""Constraints as plain data over slots, in the two forms that every method takes, and whether assignments keep them."""

from collections.abc import Iterator
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Bools, Longs, owners

if TYPE_CHECKING:
    from spn.constraints.rules import Rules


class Row(NamedTuple):
    """`lower <= sum of coefficient * [slot is chosen] <= upper`, in exact integers.

    Slots rise and do not repeat; a slot that is not listed counts 0. Both limits are always finite.
    """

    slots: Longs
    coefficients: Longs
    lower: int
    upper: int


class Automaton(NamedTuple):
    """Holds if the chosen slots trace a path of arcs from node 0 to node `nodes - 1`.

    There is one layer of arcs for each variable that it mentions, and every path crosses every layer.
    Arcs are sorted by layer, and two arcs from one node have different slots.
    """

    nodes: int
    source: Longs
    target: Longs
    slots: Longs


class Constraints(NamedTuple):
    """All of these must hold. A plain contradiction is a row without slots whose limits exclude 0.

    The rows and automata lack whatever tests a continuous variable, until `for_given_numbers` adds it.
    """

    rows: tuple[Row, ...] = ()
    automata: tuple[Automaton, ...] = ()
    variables: tuple[int, ...] = ()  # Every variable that the user's text mentions.
    rules: "Rules | None" = None  # All of them, one by one.

    @property
    def tests_numbers(self) -> bool:
        return self.rules is not None and bool(self.rules.relations)

    @property
    def restrict(self) -> bool:
        """Whether any is left to enforce. One that always holds only mentions its variables."""
        return bool(self.rows or self.automata) or self.tests_numbers


def hold(constraints: Constraints, slot_start: Longs, states: NDArray[np.integer]) -> Bools:
    """Tell for each row of `states`, the positions of its variables' states, whether all the constraints hold."""
    return reduce(np.logical_and, each_holds(constraints, slot_start, states), np.ones(len(states), dtype=np.bool_))


def each_holds(constraints: Constraints, slot_start: Longs, states: NDArray[np.integer]) -> Iterator[Bools]:
    """As `hold`, for each linear row in turn and then for each automaton."""
    owner, chosen_slots = owners(slot_start), states + slot_start[:-1]
    for slots, coefficients, lower, upper in constraints.rows:
        totals = (chosen_slots[:, owner[slots]] == slots) @ coefficients
        yield (lower <= totals) & (totals <= upper)
    for automaton in constraints.automata:
        yield _accepts(automaton, owner, chosen_slots)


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
