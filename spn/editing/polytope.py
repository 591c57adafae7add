"""The nearest point of a small polytope, by Goldfarb and Idnani's dual method, which also shows when there is none."""

import math
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import inner
from spn.base.arrays import Bools, Bytes, Floats, Longs
from spn.constraints.relations import BELOW, ZERO

_MET, _MARGIN, _CLASH = 1e-14, 3e-13, 1e-13  # Shares of a relation's size: noise, what `<` keeps off, and no noise.
_DEPENDENT = 1e-20  # The squared sine of an angle that is only noise.


class Polytope(NamedTuple):
    """One row's relations, as `matrix @ x + offset` with a set of signs each."""

    matrix: Floats
    offset: Floats  # These three are by relation.
    size: Floats
    signs: Bytes
    variable: Longs  # The rest are by gap.
    target: Floats
    deviation: Floats
    x: Floats
    reach: Floats  # The size of the largest equation that equations tie it to. Its digits end where that one's do.
    is_fixed: Bools


class Room(NamedTuple):
    """By active relation."""

    active: Longs
    direction: Floats  # 1 if it holds its total down, and -1 if up.
    multiplier: Floats
    basis: Floats
    triangle: Floats
    slope: Floats


def empty_problem(height: int, width: int) -> tuple[Polytope, Room]:
    (offset, size), (target, deviation, x, reach) = np.zeros((2, height)), np.zeros((4, width))
    signs, variable, is_fixed = np.zeros(height, np.uint8), np.zeros(width, np.int64), np.zeros(width, np.bool_)
    (direction, multiplier, slope), (basis, triangle) = np.zeros((3, width + 1)), np.zeros((2, width + 1, width + 1))
    return (
        Polytope(np.zeros((height, width)), offset, size, signs, variable, target, deviation, x, reach, is_fixed),
        Room(np.zeros(width + 1, np.int64), direction, multiplier, basis, triangle, slope),
    )


@inner
def total_of(problem: Polytope, i: int, width: int) -> tuple[float, float, int]:
    """Return a relation's total, the size of its terms, and how many of them may still move."""
    total, size, free = problem.offset[i], problem.size[i], 0
    for j in range(width):
        if problem.matrix[i, j] != 0.0:
            term = problem.matrix[i, j] * problem.x[j]
            total, size, free = total + term, size + abs(term), free + (not problem.is_fixed[j])
    return total, size, free


@inner
def move(problem: Polytope, height: int, width: int, room: Room) -> bool:
    """Put the free gaps at the nearest point that meets the relations, and tell whether there is one."""
    for j in range(width):
        problem.x[j] = problem.x[j] if problem.is_fixed[j] else problem.target[j]
    count = 0
    for _ in range(4 * (height + width)):  # Only noise could make it go round.
        worst, most = -1, _MET
        for i in range(height):
            excess, size, _ = _excess(problem, i, width)
            is_new = True
            for k in range(count):
                is_new &= room.active[k] != i
            if is_new and excess > most * size:
                worst, most = i, excess / size
        if worst < 0:
            break
        room.active[count], room.direction[count], room.multiplier[count] = (
            worst,
            _excess(problem, worst, width)[2],
            0.0,
        )
        count = _enforce(problem, width, count, room)
        if count < 0:
            excess, size, _ = _excess(problem, worst, width)
            for j in range(width):
                excess -= _MET * abs(problem.matrix[worst, j]) * problem.reach[j]
            return excess < _CLASH * size
    return True


@inner
def _excess(problem: Polytope, i: int, width: int) -> tuple[float, float, float]:
    """Return by how much a relation with a free gap is missed, what that compares with, and on which side."""
    total, size, free = total_of(problem, i, width)
    for j in range(width):
        if not problem.is_fixed[j]:
            size += abs(problem.matrix[i, j]) * (abs(problem.target[j]) + problem.deviation[j])
    signs = problem.signs[i]
    direction = 1.0 if signs & BELOW or (signs == ZERO and total > 0.0) else -1.0
    return (direction * total + (0.0 if signs & ZERO else _MARGIN * size) if free else 0.0), size, direction


@inner
def _enforce(problem: Polytope, width: int, count: int, room: Room) -> int:
    """Move until the relation after the `count` active ones is met too. Return how many are then active, or -1."""
    active, direction, multiplier, basis, triangle, slope = room
    while True:
        for k in range(count + 1):
            _orthogonalize(problem, width, k, room)
        whole = 0.0
        for k in range(count + 1):
            whole += triangle[k, count] ** 2
        step, leaving = math.inf, -1
        for k in range(count - 1, -1, -1):  # How each multiplier falls as the new one rises.
            slope[k] = triangle[k, count]
            for later in range(k + 1, count):
                slope[k] -= triangle[k, later] * slope[later]
            slope[k] /= triangle[k, k]
            falls = problem.signs[active[k]] != ZERO and slope[k] * triangle[k, k] > math.sqrt(_DEPENDENT * whole)
            if falls and multiplier[k] / slope[k] < step:
                step, leaving = multiplier[k] / slope[k], k
        length = triangle[count, count]
        if count < width and length**2 > _DEPENDENT * whole:
            full = _excess(problem, active[count], width)[0] / length**2
            step, leaving = (full, -1) if full <= step else (step, leaving)
            for j in range(width):
                problem.x[j] -= step * length * basis[count, j] * problem.deviation[j]
        elif leaving < 0:
            return -1
        for k in range(count):
            multiplier[k] -= step * slope[k]
        multiplier[count] += step
        if leaving < 0:
            return count + 1
        for k in range(leaving, count):
            active[k], direction[k], multiplier[k] = active[k + 1], direction[k + 1], multiplier[k + 1]
        count -= 1


@inner
def _orthogonalize(problem: Polytope, width: int, k: int, room: Room) -> None:
    """One step of Gram and Schmidt, in units of the deviations. The second round removes the first one's noise."""
    basis, triangle = room.basis, room.triangle
    for j in range(width):
        entry = room.direction[k] * problem.matrix[room.active[k], j] * problem.deviation[j]
        basis[k, j] = 0.0 if problem.is_fixed[j] else entry
    for turn in range(2):
        for earlier in range(k):
            along = 0.0
            for j in range(width):
                along += basis[earlier, j] * basis[k, j]
            for j in range(width):
                basis[k, j] -= along * basis[earlier, j]
            triangle[earlier, k] = along + (triangle[earlier, k] if turn else 0.0)
    square = 0.0
    for j in range(width):
        square += basis[k, j] ** 2
    triangle[k, k] = math.sqrt(square)
    for j in range(width):
        basis[k, j] /= triangle[k, k]
