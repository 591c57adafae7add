"""The names of a manager's variables and parameters, and their levels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from padd.core.nodes import LEAF, LINEAR, PAIR
from padd.core.states import BIT, States
from padd.expression import check_name

Kind = Literal["ordinary", "binary", "probability"]


def listed(names: str | Iterable[str]) -> list[str]:
    """Return the names as a list. A lone string is one name."""
    return [names] if isinstance(names, str) else list(names)


def kind_at(level: int) -> Kind:
    """Return the kind of the parameter at a level."""
    return "probability" if level < LINEAR else "binary" if level & 1 else "ordinary"


class Names:
    """Each new variable goes beneath the other variables, and each new probability beneath the other probabilities.

    Any other parameter goes above the others, so that a sum which gains one shares all the nodes of its old terms.
    A categorical variable has a level for each of its bits, one after another; `levels` holds the first.
    """

    def __init__(self) -> None:
        self.levels: dict[str, int] = {}
        self.by_level: dict[int, str] = {}
        self.variables: list[str] = []  # By level.
        self.places: dict[str, int] = {}  # Of the variables, in order.
        self.categoricals: dict[str, States] = {}
        self.has_probabilities = False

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
            if kind == "probability":
                level, self.has_probabilities = LEAF + 2 * len(self.levels), True
            self.by_level[level], self.levels[name] = name, level
        elif (known := kind_at(self.parameter(name))) != kind:
            if "probability" in (known, kind):
                raise ValueError(
                    f"the parameter {name!r} was {'' if known == 'probability' else 'not '}declared as a probability"
                )
            raise ValueError(f"the parameter {name!r} was declared with binary={known == 'binary'}")
        return level

    def declare_parameters(self, kinds: dict[str, Kind]) -> None:
        """Declare parameters so that the new ones lie in the given order, from the root down."""
        for name in [*[name for name, kind in kinds.items() if kind == "probability"], *reversed(kinds)]:
            self.declare_parameter(name, kinds[name])

    def declare_all(self, other: "Names") -> None:
        """Declare all of the `other` names, in their order."""
        for name in other.places:
            self.declare_variable(name, other.states(name))
        levels = sorted(level for level in other.levels.values() if level >= LEAF)
        self.declare_parameters({other.by_level[level]: kind_at(level) for level in levels})

    def rearranged(self, order: Iterable[str], probabilities: dict[str, int]) -> "Names":
        """Return the same names with the variables in another order, and some probabilities at other levels."""
        moved = Names()
        for name in order:
            moved.declare_variable(name, self.states(name))
        moved.levels = self.levels | moved.levels | probabilities
        moved.by_level |= {level: name for name, level in moved.levels.items()}
        return moved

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
