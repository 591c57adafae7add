"""The choices that a user may make in learning. This is light enough for `spn --help` to load."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from spn.base.errors import InputError

LEARNSPN, HCLT, CHOW_LIU, AUTO = STRUCTURES = ("learnspn", "hclt", "chow-liu", "auto")

_RANGES = {"min_rows": (2, 10**9), "trees": (1, 100), "hidden_states": (1, 256), "em_steps": (0, 10**6)}


@dataclass(frozen=True)
class Settings:
    """None leaves a choice to the structure and the size of the table."""

    structure: str = AUTO
    seed: int = 0
    smoothing: float | None = None  # How many imaginary rows each leaf sees.
    min_rows: int | None = None  # LearnSPN does not divide fewer rows.
    trees: int | None = None  # How many networks to learn and average.
    hidden_states: int = 16  # Behind each column of a hidden Chow-Liu tree.
    em_steps: int | None = None  # At most.

    @property
    def tunes_a_tree(self) -> bool:
        """Whether a setting is given that `auto` has no use for, and that therefore asks for LearnSPN."""
        return (self.smoothing, self.min_rows, self.trees, self.em_steps) != (None,) * 4

    def __post_init__(self) -> None:
        if self.structure not in STRUCTURES:
            raise InputError(f"the structure is one of {', '.join(STRUCTURES)}, not {self.structure}")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"the seed is a whole number from 0 up, not {self.seed}")
        if self.smoothing is not None and not (isinstance(self.smoothing, Real) and 0 <= self.smoothing < math.inf):
            raise InputError(f"smoothing is a number from 0 up, not {self.smoothing}")
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and least <= int(value) <= most):
                raise InputError(f"{name} is a whole number from {least} to {most:,}, not {value}")
