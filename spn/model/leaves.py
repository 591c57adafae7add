"""The values of continuous leaves, for kernels. A leaf's numbers are `table[first:end]`."""

import math

from padd.plumbing.jit import inner
from spn.base.arrays import Floats
from spn.model.circuit import LEAF

# The kinds of leaf, and what each keeps in its row of `table`.
TABLE = LEAF  # A value for every state of its variable.
GAUSSIAN = LEAF + 1  # The mean and the standard deviation.
HISTOGRAM = LEAF + 2  # n + 1 rising breaks, then n densities. A bin includes its left end.

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


@inner
def log_density(kind: int, table: Floats, first: int, end: int, x: float) -> float:
    """Return the log of a continuous leaf's density at `x`, or of its mass if `x` is NaN."""
    if kind == GAUSSIAN:
        if math.isnan(x):
            return 0.0
        distance = (x - table[first]) / table[first + 1]
        return float(-0.5 * distance * distance - math.log(table[first + 1]) - _LOG_ROOT_TWO_PI)
    bins = (end - first) // 2
    value = 0.0
    for left in range(first, first + bins):
        if math.isnan(x):
            value += table[left + bins + 1] * (table[left + 1] - table[left])
        elif table[left] <= x < table[left + 1]:
            value = table[left + bins + 1]
    return math.log(value) if value > 0 else -math.inf
