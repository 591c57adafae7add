"""The mathematics of each operation: when it is settled, how it splits, and how the halves join.

A call is a tuple `(op, a, b, c, d)`. Operands are nodes, and unused ones are `ZERO`. Operations from
`SUM_OUT` on also read a mapping, whose rows are in order and end with the level `NUMBER`.
For them `c` is the mapping's serial number, and `d` the first of its rows that is still ahead.
In a row that replaces a probability, or averages over a variable, `complement` is 1 minus `node`.
"""

import numpy as np

from padd.core.nodes import FRACTION, LEAF, LINEAR, NUMBER, ONE, ZERO, as_int64, float_halves, make
from padd.plumbing.jit import inlined
from padd.plumbing.records import Ints, Records, record_type

Call = tuple[int, int, int, int, int]

KNOWN = 0  # The answer is a.
DOT = 1  # a * b + c * d, which serves sums, differences and products too.
ITE = 2  # b if a else c
DIVIDE, MINIMUM, MAXIMUM, LESS, AT_MOST, EQUAL = range(3, 9)
ZIP = 9  # The diagram of the pairs of leaves of a and b.
SQUARE = 10  # a * b, where both start with the same parameter.
SQUARES = 11  # a * b + c * d, where either product is a SQUARE.
SUM_OUT = 12  # The sum of a * b over the mapping's variables.
MIN_OUT, MAX_OUT = 13, 14
COMPOSE = 15  # a with the mapping's nodes in place of its variables and parameters.
REORDER = 16  # a, whose nodes may be in any order, as a diagram.
DERIVE = 17  # The derivative of a by the mapping's one parameter, whose `node` is -1.

ENTRY = record_type(level="i4", node="i4", complement="i4")
NO_COMPLEMENT = -1
EXACT_BITS = 52  # Floats add and multiply integers of this many bits without rounding.


@inlined
def seek(mapping: Records, start: int, level: int) -> int:
    """Return the first row of `mapping`, from `start` on, that is not above `level`."""
    stop = len(mapping) - 1
    while start < stop:
        middle = (start + stop) >> 1
        if mapping[middle].level < level:
            start = middle + 1
        else:
            stop = middle
    return start


@inlined
def cofactors(nodes: Records, index: int, level: int) -> tuple[int, int]:
    node = nodes[index]
    if node.level == level:
        return as_int64(node.low), as_int64(node.high)
    return index, index


@inlined
def top_level(nodes: Records, call: Call) -> int:
    """Return the highest level among four operands."""
    _, a, b, c, d = call
    return int(as_int64(min(min(nodes[a].level, nodes[b].level), min(nodes[c].level, nodes[d].level))))


@inlined
def simplify(nodes: Records, mapping: Records, call: Call) -> tuple[Call, int]:
    """Return the call in the one form under which it is remembered, and the level at which it splits."""
    op, a, b, c, d = call
    level = min(nodes[a].level, nodes[b].level)
    if op == SUM_OUT:
        ahead = len(mapping) - 1 - d
        if a == ZERO or b == ZERO or ahead == 0:
            op, c, d = DOT, ZERO, ZERO
        elif ahead == 1 and mapping[d].level <= level:  # The last variable needs no product built.
            a, c = cofactors(nodes, a, as_int64(mapping[d].level))
            b, d = cofactors(nodes, b, as_int64(mapping[d].level))
            op = DOT
        else:
            level = min(level, mapping[d].level)
    elif op > SUM_OUT:
        while level < FRACTION and op != REORDER:
            d = seek(mapping, d, as_int64(level))
            chosen = mapping[d].node
            if op != COMPOSE or mapping[d].level != level or chosen > (ONE if level < LINEAR else ZERO):
                break
            a = nodes[a].high if chosen else nodes[a].low
            level = nodes[a].level
        if level >= FRACTION or (op != REORDER and mapping[d].level == NUMBER):
            op, a = KNOWN, ZERO if op == DERIVE else a
        elif op == DERIVE and mapping[d].level == level:
            low, a = nodes[a].low if level < LINEAR else ZERO, nodes[a].high
            op, b, c, d = DOT, ONE, low, mapping[d].node
    elif op == ITE:
        if a <= ONE or b == c:
            op, a = KNOWN, b if a else c
        elif b == ONE and c == ZERO:
            op = KNOWN
        level = min(level, nodes[c].level)
    elif op == EQUAL:
        if a == b or level >= LEAF:
            op, a = KNOWN, ONE if a == b else ZERO
    elif (op == DIVIDE and b == ONE) or (MINIMUM <= op <= MAXIMUM and a == b):
        op = KNOWN
    if op == DOT:
        a, b, c, d = max(a, b), min(a, b), max(c, d), min(c, d)
        if d == ZERO:
            c = ZERO
        if b == ZERO:
            a = ZERO
        if a < c:
            a, b, c, d = c, d, a, b
        if c == ZERO and b <= ONE:
            op = KNOWN
        level = top_level(nodes, (op, a, b, c, d))
        if LEAF <= level < FRACTION and (
            nodes[a].level == nodes[b].level == level or nodes[c].level == nodes[d].level == level
        ):
            op = SQUARE if c == ZERO else SQUARES
    return (op, a, b, c, d), as_int64(level)


@inlined
def calculate(nodes: Records, call: Call, exact: bool) -> float:
    """Return the result of a call on floats, or NaN if Python must work it out or refuse it."""
    op, a, b, c, d = call
    if op >= ZIP or op == ITE:
        return np.nan
    x, y = nodes[a].value, nodes[b].value
    if op == DOT:
        x, y = x * y, nodes[c].value * nodes[d].value  # 0 times infinity goes on to `simplify`, as NaN.
        return np.nan if exact and abs(x) + abs(y) > 2.0**EXACT_BITS else float(x + y + 0.0)
    if op == DIVIDE:
        return np.nan if exact or y == 0 else float(x / y + 0.0)
    if op <= MAXIMUM:
        return float(x if (x < y) == (op == MINIMUM) else y)
    return 1.0 if x < y or (op == AT_MOST and x == y) else 0.0


@inlined
def summed(nodes: Records, mapping: Records, call: Call, level: int) -> int:
    """Return how many variables a `SUM_OUT` disposes of: its own, or a run that neither operand tests."""
    _, a, b, _, d = call
    if mapping[d].level != level:
        return 0
    tested = as_int64(min(nodes[a].level, nodes[b].level))
    return max(1, min(seek(mapping, d, tested) - d, EXACT_BITS))


@inlined
def split(nodes: Records, mapping: Records, call: Call, level: int) -> tuple[Call, Call]:
    """Return the calls for the low and the high half of a call."""
    op, a, b, c, d = call
    if op < 0:  # A call that is not simplified yet: both halves are the call itself.
        return (-op, a, b, c, d), (-op, a, b, c, d)
    if op == SQUARES:
        return (DOT, a, b, ZERO, ZERO), (DOT, c, d, ZERO, ZERO)
    a0, a1 = cofactors(nodes, a, level)
    b0, b1 = cofactors(nodes, b, level)
    if op == SQUARE:  # As p * p = p, (a0 + p * a1) * b = a0 * b + p * (a1 * b0 + a1 * b1).
        return (DOT, a0, b, ZERO, ZERO), (DOT, a1, b0, a1, b1)
    if op >= SUM_OUT:
        d += summed(nodes, mapping, call, level) if op == SUM_OUT else 0
        return (op, a0, b0, c, d), (op, a1, b1, c, d)
    c0, c1 = cofactors(nodes, c, level)
    d0, d1 = cofactors(nodes, d, level)
    if level >= LINEAR:  # A product without the parameter adds nothing to its coefficient.
        if a0 == a and b0 == b:
            a1 = ZERO
        if c0 == c and d0 == d:
            c1 = ZERO
    return (op, a0, b0, c0, d0), (op, a1, b1, c1, d1)


@inlined
def join(
    nodes: Records, slots: Ints, fill: Ints, mapping: Records, call: Call, level: int, low: int, high: int
) -> Call:
    """Return the call that combines finished halves, or `KNOWN` if they are simply a node's children."""
    op, _, _, _, d = call
    if op == SQUARES:
        return DOT, low, ONE, high, ONE
    mapped = op != SQUARE and mapping[d].level == level
    if MIN_OUT <= op <= MAX_OUT and mapped:
        return MINIMUM if op == MIN_OUT else MAXIMUM, low, high, ZERO, ZERO
    if not mapped and level < min(nodes[low].level, nodes[high].level):
        return KNOWN, ZERO, ZERO, ZERO, ZERO
    if op == SUM_OUT:
        weight, skipped = ONE, summed(nodes, mapping, call, level) - 1
        if skipped:
            first, second = float_halves(float(1 << skipped))
            weight = make(nodes, slots, fill, NUMBER, first, second)
        return DOT, low, weight, high, weight
    # The level's variable or parameter is replaced, or now belongs further down.
    selector = as_int64(mapping[d].node) if mapped else make(nodes, slots, fill, level, ZERO, ONE)
    complement = as_int64(mapping[d].complement) if mapped else NO_COMPLEMENT
    if level >= LINEAR:
        complement = ONE
    elif level >= LEAF and not mapped:
        complement = make(nodes, slots, fill, level, ONE, ZERO)
    if complement == NO_COMPLEMENT:
        return ITE, selector, high, low, ZERO
    return DOT, low, complement, high, selector
