"""Semirings, and the usual ones."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spn.base.errors import InputError
from spn.model import sweep
from spn.model.flat import Values, objects

Operation = Callable[[Any, Any], Any]

_CODES: dict[object, int] = {
    operator.add: sweep.ADD,
    operator.mul: sweep.MULTIPLY,
    max: sweep.MAX,
    min: sweep.MIN,
    np.logaddexp: sweep.LOG_ADD,
}
_UFUNCS: Sequence[np.ufunc] = np.add, np.multiply, np.maximum, np.minimum, np.logaddexp  # By code.


@dataclass(frozen=True)
class Semiring:
    """Two commutative operations and their identities. `multiply` must distribute over `add`.

    It runs on the compiled sweep if the identities are floats or bools and each operation is `operator.add`,
    `operator.mul`, `min` or `max`. Otherwise it runs on Python objects, which it must not change in place.
    `convert` makes an element of whatever users write at a leaf.
    """

    add: Operation
    multiply: Operation
    zero: Any
    one: Any
    convert: Callable[[Any], Any] | None = None

    @cached_property
    def operators(self) -> sweep.Operators | None:
        """Its form for the compiled sweep, if it has one."""
        identities = {type(self.zero), type(self.one)}
        if identities <= {float, bool} and self.add in _CODES and self.multiply in _CODES:
            return sweep.Operators(_CODES[self.add], _CODES[self.multiply], float(self.zero), float(self.one))
        return None

    @cached_property
    def ufuncs(self) -> tuple[np.ufunc, np.ufunc]:
        """Its two operations, on the arrays that `elements` returns."""
        if self.operators:
            return _UFUNCS[self.operators.add], _UFUNCS[self.operators.multiply]
        return np.frompyfunc(self.add, 2, 1), np.frompyfunc(self.multiply, 2, 1)

    @cached_property
    def is_idempotent(self) -> bool:
        """Whether `a + a = a`, so that a variable which a term lacks changes nothing."""
        return same(self.add(self.one, self.one), self.one)

    @property
    def is_arithmetic(self) -> bool:
        return self.add is operator.add and self.multiply is operator.mul

    def row(self, *elements: Any) -> Values:
        return np.array(elements, dtype=np.float64) if self.operators else objects(elements)

    def elements(self, values: Values) -> Values:
        """Return users' values as an array of elements.

        Raises:
            InputError: a value is outside the semiring.
        """
        if self.operators is None:
            if self.convert is None:
                return values.astype(object, copy=False)
            return objects([self.convert(value) for value in values.tolist()])
        try:
            converted = values if self.convert is None else [self.convert(value) for value in values.tolist()]
            numbers = np.asarray(converted, dtype=np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"this semiring takes numbers that fit a double ({error})") from None
        if isinstance(self.one, bool):
            return np.minimum(np.ceil(np.abs(self._checked(numbers, -math.inf, math.inf))), 1.0)
        low = self.zero if self.add is max else self.one if self.multiply is max else -math.inf
        high = self.zero if self.add is min else self.one if self.multiply is min else math.inf
        return self._checked(numbers, low, high)

    def _checked(self, numbers: Values, low: float, high: float) -> Values:
        for value in (numbers.min(), numbers.max()) if len(numbers) else ():
            if not low <= value <= high or (math.isinf(value) and value not in (self.zero, self.one)):
                raise InputError(f"the value {value} is outside this semiring")
        return numbers


def same(a: Any, b: Any) -> bool:
    equal = a == b
    return equal if isinstance(equal, bool) else bool(np.all(equal))


def _exact(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value  # NumPy's integers overflow.


BOOLEAN = Semiring(max, min, False, True)
COUNT = Semiring(operator.add, operator.mul, 0, 1, _exact)  # Integers, fractions and symbolic expressions.
SUM_PRODUCT = Semiring(operator.add, operator.mul, 0.0, 1.0)
LOG_SUM = Semiring(np.logaddexp, operator.add, -math.inf, 0.0)
MAX_PRODUCT = Semiring(max, operator.mul, 0.0, 1.0)
MAX_SUM = Semiring(max, operator.add, -math.inf, 0.0)
MIN_SUM = Semiring(min, operator.add, math.inf, 0.0)
FUZZY = Semiring(max, min, 0.0, 1.0)
