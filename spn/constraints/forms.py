"""Constraints as plain data over slots, in the two forms that the search and the MILP both take."""

from typing import TYPE_CHECKING, NamedTuple

from spn.base.arrays import Longs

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
