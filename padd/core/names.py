"""The names of a manager's variables and parameters, and their levels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from padd.core.nodes import LEAF, PAIR
from padd.core.states import BIT, States
from padd.expression import check_name

Kind = Literal["ordinary", "binary"]


def listed(names: str | Iterable[str]) -> list[str]:
    """Return the names as a list. A lone string is one name."""
    return [names] if isinstance(names, str) else list(names)


def kind_at(level: int) -> Kind:
    """Return the kind of the parameter at a level."""
    return "binary" if level & 1 else "ordinary"


class Names:
    """Each new variable goes beneath the others, and each new parameter above the other parameters.

    A sum that gains a new parameter then shares all the nodes of its old terms. A categorical variable has
    a level for each of its bits, one after another; `levels` holds the first.
    """

    def __init__(self) -> None:
        self.levels: dict[str, int] = {}
        self.by_level: dict[int, str] = {}
        self.variables: list[str] = []  # By level.
        self.places: dict[str, int] = {}  # Of the variables, in order.
        self.categoricals: dict[str, States] = {}

    def declare_variable(self, name: str, states: States | None = None) -> None:
        """Without `states`, a new variable is 0 or 1, and a known one stays what it is."""
        check_name(name)
        if name not in self.levels:
            level, place, width = len(self.variables), len(self.places), (states or BIT).width
            self.by_level.update(dict.fromkeys(range(level, level + width), name))
            self.levels[name], self.places[name] = level, place  # Python handles no signal from here to the end.
            self.variables += (name,) * width
            if states is not None and states is not BIT:
                self.categoricals[name] = states
        elif (known := self.states(name)) != (states or known):
            raise ValueError(f"the variable {name!r} was declared with {known}")

    def declare_parameter(self, name: str, kind: Kind) -> int:
        check_name(name)
        level = self.levels.get(name)
        if level is None:
            level = PAIR - 3 - 2 * (len(self.levels) - len(self.places)) + (kind == "binary")
            self.by_level[level], self.levels[name] = name, level
        elif (known := kind_at(self.parameter(name))) != kind:
            raise ValueError(f"the parameter {name!r} was declared with binary={known == 'binary'}")
        return level

    def declare_like(self, name: str, other: "Names", model: str) -> None:
        """Declare `name` as the kind of thing that `model` is among the `other` names."""
        if (level := other.level(model)) < LEAF:
            self.declare_variable(name, other.states(model))
        else:
            self.declare_parameter(name, kind_at(level))

    def variable(self, name: str) -> int:
        level = self.level(name)
        if level >= LEAF:
            raise ValueError(f"{name!r} is a parameter, not a variable")
        return level

    def parameter(self, name: str) -> int:
        level = self.level(name)
        if level < LEAF:
            raise ValueError(f"{name!r} is a variable, not a parameter")
        return level

    def level(self, name: str) -> int:
        level = self.levels.get(name)
        if level is None:
            check_name(name)
            raise ValueError(f"{name!r} is not declared in this manager")
        return level

    def states(self, name: str) -> States:
        self.variable(name)
        return self.categoricals.get(name, BIT)

    def bits(self, name: str) -> range:
        """Return the levels of a variable."""
        first = self.variable(name)
        return range(first, first + self.categoricals.get(name, BIT).width)

    def whole(self, levels: Iterable[int]) -> list[int]:
        """Return `levels` in order, with all the bits of each categorical variable that has one among them."""
        found = set(levels)
        for name in self.categoricals.keys() & map(self.by_level.__getitem__, found) if self.categoricals else ():
            found.update(self.bits(name))
        return sorted(found)

    def spelled(self, names: Sequence[str]) -> list[int]:
        """Return the levels of `names`, in which a categorical variable stands once for each of its bits."""
        levels, met = list(map(self.level, names)), Counter[str]()
        for index, name in enumerate(names):
            if name in self.categoricals:
                levels[index] += met[name]
                met[name] += 1
        for name, count in met.items():
            if count != (width := self.categoricals[name].width):
                raise ValueError(f"{name!r} has {width} bits, so it must be named {width} times, not {count}")
        return levels
