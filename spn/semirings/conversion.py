"""From a function to a network, and so to the MAP search and the MILP."""

import math
import operator
from fractions import Fraction

import numpy as np

from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.compilers.smoothing import smooth
from spn.model.flat import STARTER, Values
from spn.model.network import Network
from spn.semirings.compilation import compile
from spn.semirings.function import Function
from spn.semirings.semiring import SUM_PRODUCT, Semiring
from spn.semirings.summing.leaf_sums import check_starters, edge_weights


def to_network(function: Function, semiring: Semiring = SUM_PRODUCT, *, limit: int = 1_000_000) -> Network:
    """Return a function of discrete variables as a network, which the MAP search and the MILP take.

    It undoes `from_network`: if the semiring multiplies by adding, the network is the function's exponential,
    or that of its negative if it adds by `min`. A function is compiled first, within `limit`, if it needs to be.

    Raises:
        InputError: a variable is continuous, a value is negative, or the semiring is not one of numbers.
    """
    in_logs = semiring.multiply is operator.add
    if not (in_logs or semiring.multiply is operator.mul or isinstance(semiring.one, bool)):
        raise InputError("a network needs BOOLEAN, or a semiring that multiplies numbers or adds their logarithms")
    if not function.flat.sizes.all():
        raise InputError(
            f"{function.variables[int(function.flat.sizes.argmin())].name} is continuous, so it has no table"
        )
    # A network adds the terms of a sum, which is the same as choosing one only if they exclude each other.
    if (semiring.is_idempotent and not function.flat.deterministic) or not _is_decomposable(function):
        function = compile(function, semiring, limit=limit)
    flat = function.flat
    check_starters(flat.detail[flat.circuit.kind == STARTER], semiring)

    def logs(values: Values) -> Floats:
        if in_logs:
            return SUM_PRODUCT.row(*values.tolist()) * (-1 if semiring.add is min else 1)
        if not all(isinstance(value, int | float | Fraction) and 0 <= value < math.inf for value in values.tolist()):
            raise InputError("a network's values are numbers from 0 up")
        ratios = (value.as_integer_ratio() for value in values.tolist())  # A count may not fit a double.
        return np.array([math.log(top) - math.log(bottom) if top else -math.inf for top, bottom in ratios])

    weight = edge_weights(flat, semiring)
    return smooth(flat, logs(semiring.elements(flat.table)), None if weight is None else logs(weight))


def _is_decomposable(function: Function) -> bool:
    try:
        return function.decomposable is not None
    except InputError:
        return False
