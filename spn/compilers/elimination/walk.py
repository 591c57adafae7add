"""Walking the cells of a bucket, a block at a time, and multiplying its tables there.

A message's last few variables make a block, over which the loops are vectorised. Its other variables count up
like an odometer. Each table of the bucket keeps its own place.
"""

import math
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import allocating, inner
from padd.plumbing.records import Records, record_type
from spn.base.arrays import Floats, Longs
from spn.compilers.elimination.buckets import Buckets

_ENOUGH = 96  # Cells of a block: past this, the cost of moving to the next one no longer shows.
_LONGEST = 2048  # It still fits the processor's first cache.
_MOST_AXES = 64
CONSTANT, CONTIGUOUS, SCATTERED = range(3)  # How a table's cells lie within a block.

# In the state `x` of the variable that goes, cell `j` of the block reads `place + x * stride + offsets[input, j]`.
_INPUT = record_type(table="i8", place="i8", stride="i8", layout="i8")
_SHAPE = record_type(inputs="i8", outer_axes="i8", block="i8")


class Walk(NamedTuple):
    shapes: Records  # One record.
    inputs: Records
    offsets: Longs  # [input, cell of the block]
    strides: Longs  # [input, axis of the message]
    lengths: Longs  # By axis.
    digits: Longs
    term: Floats  # The product, by cell of the block.


@allocating
def new_walk(buckets: Buckets) -> Walk:
    most_inputs, block = 1, 1
    for message in buckets.tables[buckets.factors :]:
        inputs, number = 0, message.input
        while number >= 0:
            inputs, number = inputs + 1, buckets.tables[number].next
        most_inputs, block = max(most_inputs, inputs), max(block, min(message.cells, _LONGEST))
    return Walk(
        np.empty(1, _SHAPE),
        np.empty(most_inputs, _INPUT),
        np.empty((most_inputs, block), np.int64),
        np.empty((most_inputs, _MOST_AXES), np.int64),
        np.empty(_MOST_AXES, np.int64),
        np.empty(_MOST_AXES, np.int64),
        np.empty(block),
    )


@inner
def start_walk(buckets: Buckets, number: int, walk: Walk) -> int:
    """Go to the first block of a message, and return the cells of a block."""
    message, shape = buckets.tables[number], walk.shapes[0]
    scope = buckets.scope[message.first : message.end]
    for axis, variable in enumerate(scope):
        walk.lengths[axis], walk.digits[axis] = buckets.sizes[variable], 0
    outer, block = len(scope), 1
    while outer and block < _ENOUGH and block * walk.lengths[outer - 1] <= _LONGEST:
        outer -= 1
        block *= walk.lengths[outer]
    shape.inputs, shape.outer_axes, shape.block = 0, outer, block
    number = message.input
    while number >= 0:
        table, own = buckets.tables[number], walk.inputs[shape.inputs]
        strides, offsets = walk.strides[shape.inputs], walk.offsets[shape.inputs]
        own.table, own.place, stride = number, table.start, table.cells
        for axis in range(len(scope)):
            strides[axis] = 0
        for variable in buckets.scope[table.first : table.end]:
            stride //= buckets.sizes[variable]
            own.stride = stride if variable == message.variable else own.stride
            for axis in range(len(scope)):
                strides[axis] = stride if scope[axis] == variable else strides[axis]
        offsets[0], filled, is_contiguous = 0, 1, True
        for axis in range(len(scope) - 1, outer - 1, -1):
            is_contiguous &= strides[axis] == filled
            for cell in range(filled, filled * walk.lengths[axis]):
                offsets[cell] = offsets[cell - filled] + strides[axis]
            filled *= walk.lengths[axis]
        own.layout = CONSTANT if offsets[block - 1] == 0 else CONTIGUOUS if is_contiguous else SCATTERED
        shape.inputs, number = shape.inputs + 1, table.next
    return block


@inner
def next_block(walk: Walk) -> None:
    shape = walk.shapes[0]
    for axis in range(shape.outer_axes - 1, -1, -1):
        move = 1 if walk.digits[axis] + 1 < walk.lengths[axis] else -walk.digits[axis]
        walk.digits[axis] += move
        for number in range(shape.inputs):
            walk.inputs[number].place += move * walk.strides[number, axis]
        if move > 0:
            return


@inner
def multiply(walk: Walk, values: Floats, state: int, in_logs: bool) -> bool:
    """Fill `walk.term` for one state of the variable that goes. Return False instead if it is plainly all zero."""
    shape = walk.shapes[0]
    term, constant = walk.term[: shape.block], 0.0 if in_logs else 1.0
    for own in walk.inputs[: shape.inputs]:
        if own.layout == CONSTANT:
            value = values[own.place + state * own.stride]
            constant = constant + value if in_logs else constant * value
    if constant == (-math.inf if in_logs else 0.0):
        return False
    for cell in range(len(term)):
        term[cell] = constant
    for number in range(shape.inputs):
        own, offsets = walk.inputs[number], walk.offsets[number]
        source = values[own.place + state * own.stride :]
        if own.layout == CONSTANT:
            continue
        if in_logs:
            for cell in range(len(term)):
                term[cell] += source[np.uint64(offsets[cell])]
        elif own.layout == CONTIGUOUS:
            for cell in range(len(term)):
                term[cell] *= source[cell]
        else:
            for cell in range(len(term)):
                term[cell] *= source[np.uint64(offsets[cell])]
    return True
