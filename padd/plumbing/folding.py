"""Combining many values in a balanced tree."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def balanced_fold(combine: Callable[[T, T], T], values: Iterable[T], empty: T) -> T:
    """Combine neighbours in rounds, so that a value which grows is copied only log n times.

    `empty` is the result for no values, and is never combined with any.
    """
    layer = list(values)
    while len(layer) > 2:
        layer = [*map(combine, layer[::2], layer[1::2]), *layer[len(layer) & ~1 :]]
    return combine(*layer) if len(layer) == 2 else layer[0] if layer else empty
