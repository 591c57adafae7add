"""The arrays of the search. Literal `2v + s` says that variable `v` takes the state `s`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spn.base.arrays import Bytes, Floats, Ints, Longs

Records = NDArray[np.void]

HARD = 2**61  # The weight of a clause that must hold, and the cost of what is impossible.
SATISFIED = 2**32
FALSE = 0  # Node 0 is the empty sum.
FIRST_LITERAL = 1  # Literal `l` is node `FIRST_LITERAL + l`.
DECIDE, SPLIT, SOLVE = range(3)  # What a frame does next.


class Formula(NamedTuple):
    clause_start: Longs
    literal: Ints
    use_start: Longs  # Literal `l` occurs in the clauses `use[use_start[l]:use_start[l + 1]]`.
    use: Ints
    weight: Longs
    # Two random words for each variable, then for each clause. A part of the formula is known by the XOR over
    # its open variables and clauses; two parts get one key with probability 2 ** -128.
    mark: Longs


class Plan(NamedTuple):
    """How to search. A narrow formula follows `order`; a wide one also weighs the open clauses."""

    order: Ints  # The elimination tree, each variable before those below it.
    rank: Ints  # Each variable's place in `order`.
    preference: Floats
    narrow: bool
    best_only: bool  # Drop the branches that cannot hold the least cost.


class Assignment(NamedTuple):
    true: Bytes  # By literal.
    left: Longs  # By clause: its literals that are not false, plus SATISFIED for each true one.
    blame: Floats  # By clause: how much it matters, which grows with the conflicts in it.
    trail: Ints  # The true literals, oldest first.
    touched: Ints  # The clauses that the last decision changed.
    owner: Longs  # By variable: the label of its part.
    moved: Ints  # The variables that got a new owner, oldest first.


class Scan(NamedTuple):
    """The workspace for finding connected parts."""

    variables: Records
    clause_seen: Longs
    queue: Ints


class Stacks(NamedTuple):
    at: Records  # One record: the height of every stack.
    frames: Records
    parts: Records
    entries: Records  # The solved parts, in chains that start from `buckets`. Entry 0 ends a chain.
    buckets: Ints


class Output(NamedTuple):
    kind: Bytes
    detail: Longs  # A constant's cost.
    start: Longs
    child: Ints


def _record(longs: str, *others: tuple[str, type]) -> np.dtype[np.void]:
    return np.dtype([*((name, np.int64) for name in longs.split()), *others], align=True)


AT = _record("depth steps stamp trail touched moved parts entries nodes")

# A connected part of what is left. `floor` is a cost that it cannot avoid; `node` its circuit once solved.
PART = _record("key0 key1 label variable floor node")

# The search in one part. The fields from `key0` on describe the current branch: its key, the cost of the
# clauses that it falsified, that plus its parts' costs, its next part, and the stacks' heights before it.
FRAME = _record("part phase literal second bound cost low high key0 key1 paid spent next trail moved parts")

# With `node` FALSE, `cost` is only a lower bound.
ENTRY = _record("key0 key1 cost", ("node", np.int32), ("next", np.int32))

# Variables join groups by union-find. The fields from `open` on count only at a group's root.
VARIABLE = _record("seen group key0 key1 floor open part", ("score", np.float64))
