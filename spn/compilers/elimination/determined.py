"""Finding the summed-out variables whose states follow from those of the kept ones.

At most one state of such a variable is positive, so its sum is its maximum and it may be kept as well. It then need
not go before the others, which can make an exact order far narrower, and a bound far tighter.
"""

import numpy as np

from padd.plumbing.jit import inner, kernel
from spn.base.arrays import Bools, Floats, Longs, offsets, owners
from spn.compilers.elimination.reduction import Reduced
from spn.model.graphical import Factors


def with_determined(problem: Reduced, is_kept: Bools) -> Bools:
    """Add each variable that some table makes a function of kept ones, again and again."""
    factors, wider = problem.factors, is_kept.copy()
    owner, count = owners(factors.scope_start), len(factors.scope_start) - 1
    use, use_start = owner[np.argsort(factors.scope)], offsets(np.bincount(factors.scope, minlength=len(wider)))
    summed = np.bincount(owner[~is_kept[factors.scope]], minlength=count)
    _spread_keeping(factors, problem.sizes, use_start, use, summed, wider, np.empty(count, np.int64))
    return wider


@kernel
def _spread_keeping(
    factors: Factors, sizes: Longs, use_start: Longs, use: Longs, summed: Longs, is_kept: Bools, stack: Longs
) -> None:
    """`summed` counts the variables of each factor that are not kept."""
    waiting = 0
    for factor in range(len(summed)):
        stack[waiting] = factor
        waiting += summed[factor] == 1
    while waiting:
        waiting -= 1
        table = factors.table[factors.table_start[stack[waiting]] : factors.table_start[stack[waiting] + 1]]
        stride = len(table)
        for variable in factors.scope[factors.scope_start[stack[waiting]] : factors.scope_start[stack[waiting] + 1]]:
            stride //= sizes[variable]
            if not is_kept[variable] and _is_function(table, sizes[variable], stride):
                is_kept[variable] = True
                for other in use[use_start[variable] : use_start[variable + 1]]:
                    summed[other] -= 1
                    if summed[other] == 1:
                        stack[waiting] = other
                        waiting += 1


@inner
def _is_function(table: Floats, size: int, stride: int) -> bool:
    for first in range(0, len(table), size * stride):
        for cell in range(first, first + stride):
            positive = 0
            for state in range(size):
                positive += table[cell + state * stride] > 0
            if positive > 1:
                return False
    return True
