"""The arrays of the search. Literal `2v + s` says that variable `v` takes the state `s`."""

from typing import NamedTuple

from padd.plumbing.records import Record, Records, record_type
from spn.base.arrays import Bools, Bytes, Floats, Ints, Longs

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
    # Two random words for each variable and each clause. A part of the formula is known by the XOR over
    # its open variables and clauses; two parts get one key with probability 2 ** -128.
    variable_key: Records
    clause_key: Records
    is_shown: Bools  # By variable. One that is not is decided last, and only to see that some model exists.
    is_smooth: Bools  # By variable: it is decided even where no clause needs it, so that every model mentions it.


class DecisionPlan(NamedTuple):
    """How to search. A narrow formula follows `order`; a wide one also weighs the open clauses."""

    order: Ints  # The elimination tree, each variable before those below it.
    rank: Ints  # Each variable's place in `order`.
    preference: Floats
    narrow: bool
    best_only: bool  # Drop the branches that cannot hold the least cost.


class Assignment(NamedTuple):
    true: Bytes  # By literal.
    left: Longs  # By clause: its literals that are not false, plus SATISFIED for each true one.
    activity: Floats  # By clause: how much it matters, which grows with the conflicts in it.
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
    height: Record  # The height of every stack, and the steps taken.
    frames: Records
    parts: Records
    entries: Records  # The solved parts, in chains that start from `buckets`. Entry 0 ends a chain.
    buckets: Ints


class Output(NamedTuple):
    kind: Bytes
    detail: Longs  # A constant's cost.
    start: Longs
    child: Ints


class Scratch(NamedTuple):
    now: Assignment
    scan: Scan
    stacks: Stacks
    out: Output


def _longs(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "i8")


KEY = record_type(**_longs("key0 key1"))

HEIGHTS = record_type(**_longs("depth steps stamp trail touched moved parts entries nodes"))

# A connected part of what is left. `floor` is a cost that it cannot avoid; `node` its circuit once solved.
PART = record_type(**_longs("key0 key1 label variable floor node"))

# The search in one part. The fields from `key0` on describe the current branch: its key, the cost of the
# clauses that it falsified, that plus its parts' costs, its next part, and the stacks' heights before it.
FRAME = record_type(
    **_longs("part phase literal second bound cost low high key0 key1 paid spent next trail moved parts")
)

# With `node` FALSE, `cost` is only a lower bound.
ENTRY = record_type(**_longs("key0 key1 cost"), node="i4", next="i4")

# Variables join groups by union-find. The fields from `open` on count only at a group's root.
VARIABLE = record_type(**_longs("seen group key0 key1 floor open part"), score="f8")
