"""A network node by node, as plain Python values, for whatever writes it out."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spn.model.circuit import LEAF
from spn.model.network import Network

_SLICE = 1 << 16


def each_node(network: Network) -> Iterator[tuple[int, int, list[int], list[float]]]:
    """Yield each node's kind, variable, children, and weights or table, children first."""
    kinds, variables, start, child = network.circuit
    weight, table_start, table = network.parameters
    children, weights, cells = _values(child), _values(weight), _values(table)
    columns = _values(kinds), _values(variables), _values(np.diff(start)), _values(np.diff(table_start))
    for kind, variable, degree, length in zip(*columns, strict=True):
        if kind >= LEAF:
            yield kind, variable, [], list(islice(cells, length))
        else:
            yield kind, variable, list(islice(children, degree)), list(islice(weights, degree))


def slices(array: NDArray[Any]) -> Iterator[list[Any]]:
    """Yield an array as short lists, since a whole one takes four times the array's memory."""
    return (array[first : first + _SLICE].tolist() for first in range(0, len(array), _SLICE))


def _values(array: NDArray[Any]) -> Iterator[Any]:
    return chain.from_iterable(slices(array))
