"""The names of a manager's variables and parameters, and their levels."""

from collections.abc import Iterable

from padd.core.nodes import LEAF, PAIR
from padd.expression import check_name


def listed(names: str | Iterable[str]) -> list[str]:
    """Return the names as a list. A lone string is one name."""
    return [names] if isinstance(names, str) else list(names)


class Names:
    """Each new variable goes beneath the others, and each new parameter above the other parameters.

    A sum that gains a new parameter then shares all the nodes of its old terms.
    """

    def __init__(self) -> None:
        self.levels: dict[str, int] = {}
        self.by_level: dict[int, str] = {}
        self.variables: list[str] = []

    def declare_variable(self, name: str) -> int:
        check_name(name)
        if name not in self.levels:
            level = len(self.variables)
            self.by_level[level], self.levels[name] = name, level
            self.variables += (name,)  # Python handles no signal between these two lines.
        return self.variable(name)

    def declare_parameter(self, name: str, binary: bool) -> int:
        check_name(name)
        level = self.levels.get(name)
        if level is None:
            level = PAIR - 3 - 2 * (len(self.levels) - len(self.variables)) + binary
            self.by_level[level], self.levels[name] = name, level
        elif self.parameter(name) & 1 != binary:
            raise ValueError(f"the parameter {name!r} was declared with binary={not binary}")
        return level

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
