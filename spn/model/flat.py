"""A sum-product function as arrays: a circuit, and what stands at its leaves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Longs
from spn.base.errors import InputError
from spn.model.circuit import LEAF, PRODUCT, Circuit
from spn.model.variables import Variable, sizes_of

Values = NDArray[Any]  # Floats, or Python objects.

# The kinds of leaf. The first two keep their values in `table`, back to back in the order of the nodes.
TABLE = LEAF  # A value for every state of its variable.
CONSTANT = LEAF + 1  # One value, and no variable.
INDICATOR = LEAF + 2  # One in the state `detail[node]`, and zero in the others.
CURVE = LEAF + 3  # The function `curves[detail[node]]` of a continuous variable.
STARTER = LEAF + 4  # The bare 0 or 1, as `detail[node]`, with which Python's `sum` and `math.prod` start.

DEFAULT_LIMIT = 20_000_000  # Edges of a compiled circuit.


class LimitError(InputError):
    """Compiling would pass the size limit."""


@dataclass(frozen=True)
class Interval:
    """A continuous variable. To be minimised or maximised over, its ends must be finite."""

    name: str
    low: float
    high: float

    def __post_init__(self) -> None:
        if not self.low < self.high:
            raise InputError(f"{self.name} needs a low end below its high end, not {self.low} and {self.high}")


class Curve(NamedTuple):
    """A function of a continuous variable. SciPy finds whatever is not known in closed form."""

    function: Callable[[float], float]
    total: float | None = None  # Its integral, in the semiring that it was made for.
    best: float | None = None  # Where it is best, in that semiring.


class Flat(NamedTuple):
    variables: Sequence[Variable | Interval]  # The sum runs over all of them, mentioned or not.
    sizes: Longs  # The number of states of each, and 0 for a continuous one.
    circuit: Circuit  # Sorted, and its root reaches every node.
    detail: Longs  # For a table or a constant, where it starts in `table`.
    table: Values
    curves: Sequence[Curve] = ()
    weight: Values | None = None  # One an edge, or None there; it multiplies that child of a sum.
    decomposable: bool = False  # Whether that is already known.
    smooth: bool = False  # Likewise: every branch mentions every variable.
    deterministic: bool = False  # Likewise: the terms of each sum exclude each other.

    def over(self, variables: Sequence[Variable | Interval]) -> "Flat":
        """Return the same function of these variables, which include its own, in this order."""
        numbers = {variable.name: number for number, variable in enumerate(variables)}
        renumber = np.array([*(numbers[variable.name] for variable in self.variables), -1], dtype=np.int32)
        circuit = self.circuit._replace(variable=renumber[self.circuit.variable])
        return self._replace(variables=variables, sizes=sizes_of(variables), circuit=circuit, smooth=False)

    def without(self, dropped: Sequence[int] | Longs) -> "Flat":
        """Return a formula over numbered variables with one in place of each literal of the `dropped` ones."""
        if not len(dropped):
            return self
        assert isinstance(self.variables, Numbered)
        is_kept = ~np.isin(np.arange(len(self.sizes)), dropped)
        variable = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, -1), -1).astype(np.int32)[self.circuit.variable]
        kind = np.where((variable < 0) & (self.circuit.variable >= 0), np.uint8(PRODUCT), self.circuit.kind)
        variables = Numbered(np.array(self.variables.numbers)[is_kept].tolist())
        circuit = self.circuit._replace(kind=kind, variable=variable)
        return self._replace(variables=variables, sizes=self.sizes[is_kept], circuit=circuit)


class Numbered(Sequence[Variable]):
    """Binary variables such as `x0` and `x1`, each made only when it is asked for."""

    def __init__(self, numbers: Sequence[int]) -> None:
        self.numbers = numbers

    def __len__(self) -> int:
        return len(self.numbers)

    @overload
    def __getitem__(self, index: int) -> Variable: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Variable]: ...
    def __getitem__(self, index: int | slice) -> Variable | Sequence[Variable]:
        if isinstance(index, slice):
            return Numbered(self.numbers[index])
        return Variable(f"x{self.numbers[index]}")


def objects(items: Sequence[Any]) -> Values:
    """Return a row of Python objects, even if they are sequences themselves."""
    return np.fromiter(items, dtype=object, count=len(items))


def over_booleans(count: int, circuit: Circuit, detail: Longs, constants: Sequence[Any] = ()) -> Flat:
    """Return a decomposable function of `count` numbered binary variables."""
    return Flat(Numbered(range(count)), np.full(count, 2), circuit, detail, objects(constants), decomposable=True)
