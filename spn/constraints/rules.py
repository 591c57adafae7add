"""The user's constraints one by one, as *rules* that a table's row keeps or breaks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Bytes, Floats, Longs, offsets
from spn.constraints.compiler import Compiler
from spn.constraints.conditions import Condition, Test, conjuncts, variables_of
from spn.constraints.forms import Constraints
from spn.constraints.relations import ABOVE, ANY_SIGN, BELOW, SIGNS, Relation
from spn.constraints.syntax import Expression


class Lines(NamedTuple):
    """The continuous part of each relation. That of relation `r` runs from `start[r]` to `start[r + 1]`."""

    start: Longs
    variable: Longs
    coefficient: Floats

    def of(self, relation: int) -> tuple[Longs, Floats]:
        own = slice(self.start[relation], self.start[relation + 1])
        return self.variable[own], self.coefficient[own]


@dataclass(frozen=True, eq=False)
class Rules:
    sizes: Longs  # Of the model's variables. The flags of the relations follow them.
    written: Sequence[str | Expression]
    conditions: Sequence[Condition]
    relations: Sequence[Relation]

    def only(self, chosen: Iterable[int]) -> "Rules":
        kept = list(chosen)
        return Rules(self.sizes, [self.written[i] for i in kept], [self.conditions[i] for i in kept], self.relations)

    def listed(self, chosen: Iterable[int]) -> str:
        return "; ".join(str(self.written[rule]) for rule in chosen)

    @cached_property
    def lines(self) -> Lines:
        return Lines(
            offsets([len(relation.numbers) for relation in self.relations]),
            np.array([variable for relation in self.relations for variable in relation.numbers], dtype=np.int64),
            np.array([factor for relation in self.relations for factor in relation.numbers.values()], dtype=np.float64),
        )

    @cached_property
    def demanded(self) -> Bytes:
        """By relation, the signs that its total must have in every row. `!=` is two cases, and so is not here."""
        signs = np.full(len(self.relations), ANY_SIGN, dtype=np.uint8)
        for part in (part for whole in self.conditions for part in conjuncts(whole)):
            if isinstance(part, Test) and (at := part.variable - len(self.sizes)) >= 0:
                holding = SIGNS[self.relations[at].operator]
                signs[at] &= holding * part.marks[1] | (ANY_SIGN ^ holding) * part.marks[0]
        return np.where(signs == BELOW | ABOVE, np.uint8(ANY_SIGN), signs)

    @cached_property
    def mentions(self) -> Bools:
        """By rule and by variable or flag, whether the rule depends on it."""
        width = len(self.sizes)
        found = np.zeros((len(self.conditions), width + len(self.relations)), dtype=np.bool_)
        for rule, condition in enumerate(self.conditions):
            found[rule, list(variables_of(condition))] = True
        for at, (numbers, terms, parts, _, _) in reversed(list(enumerate(self.relations))):
            inside = [*numbers, *terms, *(variable for part, _ in parts for variable in variables_of(part))]
            found[:, inside] |= found[:, [width + at]]
        return found

    @cached_property
    def on_flags(self) -> Constraints:
        """What the rules ask of the states, as constraints on the model's variables and the flags."""
        width = len(self.sizes)
        parts = (part for whole in self.conditions for part in conjuncts(whole))
        on_states = (part for part in parts if min(variables_of(part), default=0) < width)
        return (
            Compiler(offsets(np.append(self.sizes, [2] * len(self.relations)).astype(np.int64)))
            .add(*on_states)
            .result()
        )
