"""The nearest numbers that give each relation its sign, written with few digits.

From the nearest point of the polytope, the gaps are rounded one at a time, depth first, and the rest are moved again
each time. The last gap of an equation is what the others leave, so the decimals add up as they are written.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from padd.plumbing.jit import inner, kernel
from spn.base.arrays import Bools, Bytes, Floats, Longs
from spn.constraints.relations import ABOVE, ANY_SIGN, BELOW, ZERO
from spn.constraints.rules import Lines, Rules
from spn.constraints.truth import ROUNDING, Totals
from spn.editing.polytope import Polytope, Room, empty_problem, move, total_of

_DIGITS = 6  # After the first.
_FINEST_DIGITS = 14  # More than those, where a rule needs them. After that comes the double itself.
_SUM_DIGITS = 13  # Of an equation's largest number. With more, rounding errors would reach the last one.
_WHOLE_TRIES = 200  # Neighbours of a whole number. `100 * tax == 21 * net` needs half as many.
_MOST_TRIES = 2_000  # For some tied gaps, beyond one for each gap.
_DEVIATION_RATIO = 1e4  # Among tied gaps. More would drown the smallest in noise.
_ROWS_A_CALL = 4_096  # Ctrl-C arrives between calls.


class Columns(NamedTuple):
    """By variable, what its numbers are like."""

    places: Longs  # The decimal places that it can hold, and -1 for any number of them.
    low: Floats  # Limits that give way to the rules.
    high: Floats
    spread: Floats


class _Rows(NamedTuple):
    value: Floats  # These three are by row and relation.
    size: Floats
    signs: Bytes
    target: Floats  # These two are by row and variable.
    deviation: Floats


class _Path(NamedTuple):
    """By depth: the gap that is rounded, how many candidates it has had, and where it would lie unrounded."""

    gap: Longs
    tries: Longs
    ideal: Floats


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
    problem, room = empty_problem(len(rules.relations) + 2 * width, width)
    target, deviation = (
        np.array(np.broadcast_to(own, cells.shape), np.float64, order="C") for own in (target, deviation)
    )
    given = _Rows(
        np.ascontiguousarray(totals.value),
        np.ascontiguousarray(totals.size),
        np.ascontiguousarray(signs),
        target,
        deviation,
    )
    path = _Path(np.empty(width, np.int64), np.empty(width, np.int64), np.empty(width))
    for first in range(0, len(rows), _ROWS_A_CALL):
        _project_rows(
            rows[first : first + _ROWS_A_CALL], rules.lines, given, columns, problem, room, path, result, is_found
        )
    result[~is_found] = cells[~is_found]
    return result, is_found


def rounded(numbers: Floats, spread: Floats) -> Floats:
    """Round as `project` does, so that a file holds the very numbers that were checked."""
    with np.errstate(over="ignore", invalid="ignore"):
        unit = 10.0 ** _places(numbers, spread)
        return np.asarray(np.where(unit < np.inf, np.rint(numbers * unit) / unit, numbers) + 0.0)


def _places(numbers: Any, spread: Any) -> Any:
    """Seven digits, or as many as tell numbers apart in a column of this spread."""
    reach = np.minimum(np.maximum(np.abs(numbers), spread / 100), spread * 1_000)
    return np.maximum(_DIGITS - np.floor(np.log10(reach)), 0.0)


_places_of_one = inner(_places)


@kernel
def _project_rows(
    rows: Longs,
    lines: Lines,
    given: _Rows,
    columns: Columns,
    problem: Polytope,
    room: Room,
    path: _Path,
    cells: Floats,
    is_found: Bools,
) -> None:
    for row in rows:
        for relation in range(given.signs.shape[1]):
            if given.signs[row, relation] == ANY_SIGN or not is_found[row]:
                continue
            height, width = _pose(lines, given, row, relation, cells[row], problem)
            limited = _add_wishes(given.target[row], given.deviation[row], columns, height, width, problem)
            _find_reaches(problem, height, width)
            is_found[row] = _round_in_turn(problem, limited, width, columns, room, path)
            if not is_found[row] and limited > height:
                is_found[row] = _round_in_turn(problem, height, width, columns, room, path)
            for j in range(width):
                cells[row, problem.variable[j]] = problem.x[j] + 0.0


@inner
def _pose(lines: Lines, given: _Rows, row: int, first: int, cells: Floats, problem: Polytope) -> tuple[int, int]:
    """Take the `first` relation, and all that shared gaps tie to it, out of the row's signs and into the problem."""
    signs, height, width, before = given.signs[row], 0, 0, -1
    while height > before:
        before = height
        for relation in range(first, len(signs)):
            if signs[relation] == ANY_SIGN:
                continue
            is_tied = relation == first
            for entry in range(lines.start[relation], lines.start[relation + 1]):
                is_tied |= _place_of(lines.variable[entry], problem, width) < width
            if not is_tied:
                continue
            _begin(problem, height, given.value[row, relation], given.size[row, relation], signs[relation])
            for entry in range(lines.start[relation], lines.start[relation + 1]):
                if math.isnan(cells[lines.variable[entry]]):
                    j = _place_of(lines.variable[entry], problem, width)
                    problem.variable[j], problem.matrix[height, j] = lines.variable[entry], lines.coefficient[entry]
                    width = max(width, j + 1)
            height, signs[relation] = height + 1, ANY_SIGN
    return height, width


@inner
def _place_of(variable: int, problem: Polytope, width: int) -> int:
    j = 0
    while j < width and problem.variable[j] != variable:
        j += 1
    return j


@inner
def _add_wishes(target: Floats, deviation: Floats, columns: Columns, height: int, width: int, problem: Polytope) -> int:
    """Set the targets, and add the columns' own limits after the relations. Return the new height."""
    largest = 0.0
    for j in range(width):
        largest = max(largest, deviation[problem.variable[j]])
    for j in range(width):
        i = problem.variable[j]
        problem.target[j], problem.deviation[j] = target[i], max(deviation[i], largest / _DEVIATION_RATIO)
        for limit, sign in ((columns.low[i], ZERO | ABOVE), (columns.high[i], BELOW | ZERO)):
            if math.isfinite(limit):
                _begin(problem, height, -limit, abs(limit), sign)
                problem.matrix[height, j] = 1.0
                height += 1
    return height


@inner
def _begin(problem: Polytope, i: int, offset: float, size: float, signs: int) -> None:
    problem.offset[i], problem.size[i], problem.signs[i] = offset, size, signs
    for j in range(len(problem.x)):
        problem.matrix[i, j] = 0.0


@inner
def _find_reaches(problem: Polytope, height: int, width: int) -> None:
    for j in range(width):
        problem.x[j], problem.reach[j] = problem.target[j], 0.0
    has_grown = True
    while has_grown:
        has_grown = False
        for i in range(height):
            if problem.signs[i] == ZERO:
                largest = total_of(problem, i, width)[1]
                for j in range(width):
                    largest = max(largest, problem.reach[j] * (problem.matrix[i, j] != 0.0))
                for j in range(width):
                    if problem.matrix[i, j] != 0.0 and problem.reach[j] < largest:
                        problem.reach[j], has_grown = largest, True


@inner
def _round_in_turn(problem: Polytope, height: int, width: int, columns: Columns, room: Room, path: _Path) -> bool:
    order, tries, ideal = path
    for j in range(width):
        problem.is_fixed[j] = False
    depth = 0
    for _ in range(_MOST_TRIES + width):
        holds = _holds_so_far(problem, height, width)
        if holds and depth and _equation_of(problem, height, width, order[depth - 1]) >= 0:
            tries[depth - 1] = _MOST_TRIES  # Finer candidates would be this same number again.
        if holds and (depth == width or move(problem, height, width, room)):
            if depth == width:
                return True
            j = order[depth] = _next_gap(problem, height, width, columns.places)
            ideal[depth], tries[depth], problem.is_fixed[j] = problem.x[j], 0, True
            depth += 1
        while depth:
            j = order[depth - 1]
            i = problem.variable[j]
            usual = _places_of_one(ideal[depth - 1], columns.spread[i])
            usual = min(usual, max(np.floor(_SUM_DIGITS - np.log10(problem.reach[j])), 0.0))
            problem.x[j] = _candidate(ideal[depth - 1], tries[depth - 1], columns.places[i], usual)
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
def _candidate(ideal: float, tries: int, places: int, usual_places: float) -> float:
    """Return neighbours on either side in turn: ever further if the places are set, and else ever finer. Then NaN."""
    if places >= 0:
        if tries > _WHOLE_TRIES:
            return math.nan
        unit, away = 10.0**places, (tries + 1) // 2 * (2 * (tries % 2) - 1)
    elif tries >= 2 * _FINEST_DIGITS:
        return ideal if tries == 2 * _FINEST_DIGITS else math.nan
    else:
        unit, away = 10.0 ** min(usual_places + tries // 2, 300.0), tries % 2
    nearest = np.rint(ideal * unit)
    return (nearest + (away if ideal * unit >= nearest else -away)) / unit  # type: ignore[no-any-return]


@inner
def _holds_so_far(problem: Polytope, height: int, width: int) -> bool:
    """A total must be clear of the edge of `ROUNDING`, so that adding in another order cannot change its sign."""
    for i in range(height):
        total, size, free = total_of(problem, i, width)
        slack, signs = ROUNDING * size, problem.signs[i]
        if signs & ZERO:
            is_met = (total <= slack / 2 or signs & ABOVE > 0) and (total >= -slack / 2 or signs & BELOW > 0)
        else:
            is_met = (total > 2 * slack and signs == ABOVE) or (total < -2 * slack and signs == BELOW)
        if not free and not is_met:
            return False
    return True


@inner
def _equation_of(problem: Polytope, height: int, width: int, j: int) -> int:
    """Return an equation in which no other gap is free, or -1."""
    for i in range(height):
        is_own = problem.signs[i] == ZERO and problem.matrix[i, j] != 0.0
        if is_own and total_of(problem, i, width)[2] + problem.is_fixed[j] == 1:
            return i
    return -1


@inner
def _next_gap(problem: Polytope, height: int, width: int, places: Longs) -> int:
    """Take a determined gap, and solve for it. Otherwise leave for last those by which a decimal can be divided."""
    best, most = 0, -1
    for j in range(width):
        if problem.is_fixed[j]:
            continue
        equation = _equation_of(problem, height, width, j)
        if equation >= 0:
            problem.x[j] = 0.0
            problem.x[j] = -total_of(problem, equation, width)[0] / problem.matrix[equation, j]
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
