"""The nearest numbers that give each relation its sign, written with few digits.

The nearest point of a polytope comes from Goldfarb and Idnani's dual method, which also shows when there is none. The
gaps are then rounded one at a time, depth first, and the rest are moved again each time. The last gap of an equation is
what the others leave, so the decimals add up as they are written.
"""

import math
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import inner, kernel
from spn.base.arrays import Bools, Bytes, Floats, Longs
from spn.constraints.relations import ABOVE, ANY_SIGN, BELOW, ZERO
from spn.constraints.rules import Lines, Rules
from spn.constraints.truth import ROUNDING, Totals

_DIGITS = 6  # After the first.
_FINEST_DIGITS = 9  # More than those, where a rule needs them. After that comes the double itself.
_WHOLE_TRIES = 200  # Neighbours of a whole number. `100 * tax == 21 * net` needs half as many.
_MOST_TRIES = 2_000  # For a row, beyond one for each gap.
_MET, _MARGIN, _CLASH = 1e-13, 1e-11, 1e-9  # Shares of a relation's size: noise, what `<` keeps off, and no noise.
_DEPENDENT = 1e-20  # The squared sine of an angle that is only noise.
_DEVIATION_RATIO = 1e4  # Within a row. More would drown the smallest in noise.
_ROWS_A_CALL = 4_096  # Ctrl-C arrives between calls.


class Columns(NamedTuple):
    """By variable, what its numbers are like."""

    places: Longs  # The decimal places that it can hold, and -1 for any number of them.
    low: Floats  # Limits that give way to the rules.
    high: Floats
    spread: Floats


class _Problem(NamedTuple):
    """One row's relations, as `matrix @ x + offset` with a set of signs each, and room to solve them."""

    matrix: Floats
    offset: Floats
    size: Floats
    signs: Bytes
    variable: Longs
    target: Floats
    deviation: Floats
    x: Floats
    is_fixed: Bools


class _Room(NamedTuple):
    active: Longs
    direction: Floats  # By active relation: 1 if it holds its total down, and -1 if up.
    multiplier: Floats
    basis: Floats
    triangle: Floats
    slope: Floats


def project(
    rules: Rules, totals: Totals, signs: Bytes, cells: Floats, columns: Columns, target: Floats, deviation: Floats
) -> tuple[Floats, Bools]:
    """Fill the gaps of the relations that have signs, as near to `target` as can be, in units of `deviation`.

    Also tell for which rows there are such numbers. The others stay as they are.
    """
    signs = np.where((totals.gaps > 0) & ~np.isnan(totals.size), signs, np.uint8(ANY_SIGN))
    rows = np.flatnonzero((signs != ANY_SIGN).any(axis=1))
    result, is_found = np.array(cells, order="C"), np.ones(len(cells), dtype=np.bool_)
    if not len(rows):
        return result, is_found
    width = len(np.unique(rules.lines.variable))
    height = len(rules.relations) + 2 * width
    problem = _Problem(
        np.empty((height, width)), *np.empty((2, height)), np.empty(height, np.uint8), np.empty(width, np.int64),
        *np.empty((3, width)), np.empty(width, np.bool_),
    )  # fmt: skip
    room = _Room(
        np.empty(width + 1, np.int64),
        *np.empty((2, width + 1)),
        *np.empty((2, width + 1, width + 1)),
        np.empty(width + 1),
    )
    given = [np.ascontiguousarray(own) for own in (totals.value, totals.size, signs)]
    wishes = [np.require(np.broadcast_to(own, cells.shape), np.float64, "CW") for own in (target, deviation)]
    stack = np.empty(width, np.int64), np.empty(width, np.int64), np.empty(width)
    for first in range(0, len(rows), _ROWS_A_CALL):
        some = rows[first : first + _ROWS_A_CALL]
        _project_rows(some, rules.lines, *given, *wishes, columns, problem, room, *stack, result, is_found)
    return result, is_found


def rounded(numbers: Floats, spread: Floats) -> Floats:
    """Round as `project` does, so that a file holds the very numbers that were checked."""
    with np.errstate(over="ignore", invalid="ignore"):
        unit = 10.0 ** _places(numbers, spread)
        return np.asarray(np.where(unit < np.inf, np.rint(numbers * unit) / unit, numbers) + 0.0)


def _places(numbers: Floats, spread: Floats) -> Floats:
    """Seven digits, or as many as tell numbers apart in a column of this spread."""
    reach = np.minimum(np.maximum(np.abs(numbers), spread / 100), spread * 1_000)
    places: Floats = np.maximum(_DIGITS - np.floor(np.log10(reach)), 0.0)
    return places


_places_of_one = inner(_places)


@kernel
def _project_rows(
    rows: Longs,
    lines: Lines,
    value: Floats,
    size: Floats,
    signs: Bytes,
    target: Floats,
    deviation: Floats,
    columns: Columns,
    problem: _Problem,
    room: _Room,
    order: Longs,
    tries: Longs,
    ideal: Floats,
    cells: Floats,
    is_found: Bools,
) -> None:
    for row in rows:
        height, width = _pose(lines, value[row], size[row], signs[row], cells[row], problem)
        largest, limited = 0.0, height
        for j in range(width):
            largest = max(largest, deviation[row, problem.variable[j]])
        for j in range(width):
            i = problem.variable[j]
            problem.target[j], problem.deviation[j] = target[row, i], max(deviation[row, i], largest / _DEVIATION_RATIO)
            for limit, sign in ((columns.low[i], ZERO | ABOVE), (columns.high[i], BELOW | ZERO)):
                if math.isfinite(limit):
                    _begin(problem, limited, -limit, abs(limit), sign)
                    problem.matrix[limited, j] = 1.0
                    limited += 1
        found = _round_in_turn(problem, limited, width, columns, room, order, tries, ideal)
        if not found and limited > height:
            found = _round_in_turn(problem, height, width, columns, room, order, tries, ideal)
        is_found[row] = found
        for j in range(width * found):
            cells[row, problem.variable[j]] = problem.x[j] + 0.0


@inner
def _pose(lines: Lines, value: Floats, size: Floats, signs: Bytes, cells: Floats, problem: _Problem) -> tuple[int, int]:
    height = width = 0
    for relation in range(len(signs)):
        if signs[relation] == ANY_SIGN:
            continue
        _begin(problem, height, value[relation], size[relation], signs[relation])
        for entry in range(lines.start[relation], lines.start[relation + 1]):
            if math.isnan(cells[lines.variable[entry]]):
                j = 0
                while j < width and problem.variable[j] != lines.variable[entry]:
                    j += 1
                problem.variable[j], problem.matrix[height, j] = lines.variable[entry], lines.coefficient[entry]
                width = max(width, j + 1)
        height += 1
    return height, width


@inner
def _begin(problem: _Problem, i: int, offset: float, size: float, signs: int) -> None:
    problem.offset[i], problem.size[i], problem.signs[i] = offset, size, signs
    for j in range(len(problem.x)):
        problem.matrix[i, j] = 0.0


@inner
def _round_in_turn(
    problem: _Problem, height: int, width: int, columns: Columns, room: _Room, order: Longs, tries: Longs, ideal: Floats
) -> bool:
    for j in range(width):
        problem.is_fixed[j] = False
    depth = 0
    for _ in range(_MOST_TRIES + width):
        if _holds_so_far(problem, height, width) and (depth == width or _move(problem, height, width, room)):
            if depth == width:
                return True
            j = order[depth] = _next_gap(problem, height, width, columns.places)
            ideal[depth], tries[depth], problem.is_fixed[j] = problem.x[j], 0, True
            depth += 1
        while depth:
            j = order[depth - 1]
            i = problem.variable[j]
            problem.x[j] = _candidate(ideal[depth - 1], tries[depth - 1], columns.places[i], columns.spread[i])
            tries[depth - 1] += 1
            is_determined = _equation_of(problem, height, width, j) >= 0
            if math.isfinite(problem.x[j]) and not (is_determined and columns.places[i] >= 0 and tries[depth - 1] > 1):
                break
            problem.is_fixed[j] = False
            depth -= 1
        if not depth:
            return False
    return False


@inner
def _candidate(ideal: float, tries: int, places: int, spread: float) -> float:
    """Return neighbours on either side in turn: ever further if the places are set, and else ever finer. Then NaN."""
    if places >= 0:
        if tries > _WHOLE_TRIES:
            return math.nan
        unit, away = 10.0**places, (tries + 1) // 2 * (2 * (tries % 2) - 1)
    elif tries >= 2 * _FINEST_DIGITS:
        return ideal if tries == 2 * _FINEST_DIGITS else math.nan
    else:
        unit, away = 10.0 ** min(_places_of_one(ideal, spread) + tries // 2, 300.0), tries % 2  # type: ignore[arg-type,assignment]
    nearest = np.rint(ideal * unit)
    return (nearest + (away if ideal * unit >= nearest else -away)) / unit  # type: ignore[no-any-return]


@inner
def _total(problem: _Problem, i: int, width: int) -> tuple[float, float, int]:
    """Return a relation's total, the size of its terms, and how many of them may still move."""
    total, size, free = problem.offset[i], problem.size[i], 0
    for j in range(width):
        if problem.matrix[i, j] != 0.0:
            term = problem.matrix[i, j] * problem.x[j]
            total, size, free = total + term, size + abs(term), free + (not problem.is_fixed[j])
    return total, size, free


@inner
def _holds_so_far(problem: _Problem, height: int, width: int) -> bool:
    """A total must be clear of the edge of `ROUNDING`, so that adding in another order cannot change its sign."""
    for i in range(height):
        total, size, free = _total(problem, i, width)
        slack, signs = ROUNDING * size, problem.signs[i]
        if signs & ZERO:
            is_met = (total <= slack / 2 or signs & ABOVE > 0) and (total >= -slack / 2 or signs & BELOW > 0)
        else:
            is_met = (total > 2 * slack and signs == ABOVE) or (total < -2 * slack and signs == BELOW)
        if not free and not is_met:
            return False
    return True


@inner
def _equation_of(problem: _Problem, height: int, width: int, j: int) -> int:
    """Return an equation in which no other gap is free, or -1."""
    for i in range(height):
        is_own = problem.signs[i] == ZERO and problem.matrix[i, j] != 0.0
        if is_own and _total(problem, i, width)[2] + problem.is_fixed[j] == 1:
            return i
    return -1


@inner
def _next_gap(problem: _Problem, height: int, width: int, places: Longs) -> int:
    """Take a determined gap, and solve for it. Otherwise leave for last those by which a decimal can be divided."""
    best, most = 0, -1
    for j in range(width):
        if problem.is_fixed[j]:
            continue
        equation = _equation_of(problem, height, width, j)
        if equation >= 0:
            problem.x[j] = 0.0
            problem.x[j] = -_total(problem, equation, width)[0] / problem.matrix[equation, j]
            return j
        is_awkward = False
        for i in range(height):
            factor = abs(problem.matrix[i, j])
            if problem.signs[i] == ZERO and factor != 0.0:
                is_awkward |= (
                    factor != 1.0 if places[problem.variable[j]] >= 0 else 1e6 / factor != np.rint(1e6 / factor)
                )
        urgency = 2 * (places[problem.variable[j]] >= 0) + is_awkward
        if urgency > most:
            best, most = j, urgency
    return best


@inner
def _move(problem: _Problem, height: int, width: int, room: _Room) -> bool:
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
            return most < _CLASH
    return True


@inner
def _excess(problem: _Problem, i: int, width: int) -> tuple[float, float, float]:
    """Return by how much a relation with a free gap is missed, what that compares with, and on which side."""
    total, size, free = _total(problem, i, width)
    for j in range(width):
        if not problem.is_fixed[j]:
            size += abs(problem.matrix[i, j]) * (abs(problem.target[j]) + problem.deviation[j])
    signs = problem.signs[i]
    direction = 1.0 if signs & BELOW or (signs == ZERO and total > 0.0) else -1.0
    return (direction * total + (0.0 if signs & ZERO else _MARGIN * size) if free else 0.0), size, direction


@inner
def _enforce(problem: _Problem, width: int, count: int, room: _Room) -> int:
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
def _orthogonalize(problem: _Problem, width: int, k: int, room: _Room) -> None:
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
