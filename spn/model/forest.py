"""Decision trees that tell one column from the rest of a complete row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import inlined, kernel
from spn.base.arrays import Bools, Floats, Ints, Longs
from spn.base.errors import InputError
from spn.model.variables import Variable

NO_TEST = -1


class Forest(NamedTuple):
    """The roots are the first nodes. The children of the other nodes follow in pairs, in the order of their parents."""

    column: int
    trust: float  # Its share in what the blend says of the column.
    tests: Ints  # By node, the column that it looks at, or NO_TEST for a leaf.
    values: Floats  # By node, what a cell is compared with, or else the leaf's number or state.

    @property
    def trees(self) -> int:
        return len(self.tests) - 2 * int(np.count_nonzero(self.tests != NO_TEST))

    def first_children(self) -> Longs:
        """Return by node the child for a row that passes its test. The other child is the next node."""
        return np.asarray(self.trees + 2 * np.cumsum(self.tests != NO_TEST) - 2)

    def check(self, sizes: Longs) -> None:
        """Raise an `InputError` unless these are trees for variables of these sizes."""
        is_leaf = self.tests == NO_TEST
        if not 0 <= self.column < len(sizes) or ((self.tests < NO_TEST) | (self.tests >= len(sizes))).any():
            raise InputError("a forest mentions a column that the network lacks")
        if self.trees < 1 or (self.first_children() <= np.arange(len(is_leaf)))[~is_leaf].any():
            raise InputError("a forest needs two children, further on, for each node with a test")
        are_states = not sizes[self.column] or np.isin(self.values[is_leaf], np.arange(sizes[self.column])).all()
        if not (np.isfinite(self.values).all() and are_states and 0 < self.trust <= 1):
            raise InputError("a forest needs finite numbers, its column's states, and a trust above 0 and up to 1")

    def forecast(self, cells: Floats, is_named: Bools, size: int) -> Floats:
        """Return by row the mean of the trees' numbers or, for a column of `size` states, the shares of their votes."""
        leaves = np.empty((self.trees, len(cells)))
        _find_leaves(self.tests, self.values, self.first_children(), is_named, np.ascontiguousarray(cells), leaves)
        if not size:
            return np.asarray(leaves.mean(axis=0)[:, np.newaxis])
        votes = (leaves.astype(np.int64) + size * np.arange(len(cells))).ravel()
        return np.bincount(votes, minlength=size * len(cells)).reshape(-1, size) / len(leaves)


def named_columns(variables: Sequence[Variable]) -> Bools:
    """Tell which variables have states with no order."""
    return np.array([any(isinstance(state, str) for state in own.states) for own in variables], dtype=np.bool_)


@inlined
def passes(cell: float, value: float, is_named: bool) -> bool:
    return (cell == value) | ((cell < value) & (not is_named))


@kernel
def _find_leaves(tests: Ints, values: Floats, first: Longs, is_named: Bools, cells: Floats, leaves: Floats) -> None:
    for tree in range(len(leaves)):
        for row in range(len(cells)):
            node = tree
            while tests[node] != NO_TEST:
                node = first[node] + 1 - passes(cells[row, tests[node]], values[node], is_named[tests[node]])
            leaves[tree, row] = values[node]
