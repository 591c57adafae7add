"""Combining many values in a balanced tree."""

import operator
from collections.abc import Callable, Iterable
from typing import TypeVar, cast

T = TypeVar("T")


def balanced_fold(combine: Callable[[T, T], T], values: Iterable[T], empty: T) -> T:
    """Combine neighbours in rounds, so that a value which grows is copied only log n times.

    `empty` is the result for no values, and is never combined with any.
    """
    layer = list(values)
    while len(layer) > 2:
        layer = [*map(combine, layer[::2], layer[1::2]), *layer[len(layer) & ~1 :]]
    return combine(*layer) if len(layer) == 2 else layer[0] if layer else empty


def repeated(combine: Callable[[T, T], T], identity: T, value: T, times: int) -> T:
    """Combine `times` copies of `value`, by doubling."""
    if combine is operator.mul and type(value) is int and value == 2:
        return cast(T, 1 << times)
    result = identity
    for digit in f"{times:b}":
        result = combine(result, result)
        if digit == "1":
            result = combine(result, value)
    return result
