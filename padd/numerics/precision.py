"""The values of polynomials as floats whose digits are right, or an error.

Terms of opposite signs can cancel, and leave only rounding errors. Each value takes the first way that is safe:

1. Floats. The same sum over absolute values shows how much cancelled.
2. Floats that carry their rounding errors along, which doubles the digits.
3. Decimals, with as many digits as it takes.

That gives the value of the stored coefficients. But those may have been rounded as a float manager built them, and
then no arithmetic can help. So step 2 also moves each such coefficient by its last digit, and if the value moves
too much, `PrecisionError` is raised. A value may always be as unsure as the last digits of the parameters make it,
so that a polynomial can be evaluated where it crosses 0.
"""

import decimal
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from padd.core.nodes import FRACTION, LEAF, LINEAR, unsigned
from padd.core.tuning import FEW_ROWS, VISITS_PER_SLICE
from padd.errors import PrecisionError
from padd.expression import as_number
from padd.numerics.polynomials import Listing, Polynomials, add_slopes, list_rows, new_listing, plain_values
from padd.plumbing.jit import inlined, kernel
from padd.plumbing.records import Floats, Longs, Records

EPSILON = 2.0**-53
HARMLESS_CANCELLATION = 100  # Step 1 may lose two digits.
ARITHMETIC_ERROR = 1e-14  # Step 2 may lose as many.
COEFFICIENT_ERROR = 1e-9  # The share of a value that rounded coefficients may put in doubt.
PARAMETER_ERROR = 1e-13  # The share of a parameter that counts as its last digits.
SLOPE_ERROR = 1e-11  # The share of a gradient's largest slope that rounding may put in doubt.
SPARE_BITS = 16  # A coefficient that ends in this many zero bits is taken for one that was never rounded.
DECIMALS = 350  # Digits after the point in step 3: an error this small is below the smallest float.
MOST_DECIMAL_STEPS = 20_000_000  # About ten seconds of step 3.

RIGHT, NEEDS_DECIMALS, DESTROYED = range(3)


class Compensated(NamedTuple):
    """What step 2 knows of each row."""

    values: Floats
    remainders: Floats  # What the value lacks.
    slack: Floats  # The absolute rounding errors that went into the remainder.
    noise: Floats  # How far the value moves with the last digits of the coefficients.


def as_floats(numbers: NDArray[Any]) -> Floats:
    try:
        return np.asarray(numbers, float)
    except OverflowError:
        raise ValueError("a number is too large for a float; evaluate gives fractions") from None


def harmless_value(rows: Records, value_at: Callable[[int], float]) -> float | None:
    """Do step 1 in Python on a few rows of a float manager, with a parameter's value from its level.

    Returns the value of the last row, or `None` if there are many rows or any of them cancels.
    """
    if len(rows) >= FEW_ROWS:
        return None
    found: list[tuple[float, float]] = []
    for level, _, _, low, high, value in rows.tolist():
        magnitude = abs(value := value if level >= LEAF else 0.0)
        if LEAF <= level < FRACTION:
            x = value_at(level)
            rest = 1 - x if level < LINEAR else 1
            value, magnitude = rest * found[low][0] + x * found[high][0], rest * found[low][1] + abs(x) * found[high][1]
        if not magnitude <= HARMLESS_CANCELLATION * abs(value) < math.inf:
            return None
        found.append((value, magnitude))
    return found[-1][0] + 0.0


def rough_values(polynomials: Polynomials, roots: Longs, points: Floats, point_of: Longs) -> tuple[Floats, Floats]:
    """Return the values of step 1, and their sums over absolute values. Each of `roots` moves down to its leaf.

    The row `roots[i]` is taken at `points[point_of[i]]`. Neighbours at the same point share their work.
    """
    rows, numbers = polynomials.rows, as_floats(polynomials.numbers)
    values, magnitudes, listing = np.empty(len(roots)), np.empty(len(roots)), new_listing(rows)
    by_row, done = (numbers.copy(), np.abs(numbers)), 0
    while done < len(roots):
        done = _evaluate(rows, roots, points, point_of, listing, *by_row, values, magnitudes, done)
    return values, magnitudes


def checked_values(polynomials: Polynomials, roots: Longs, points: Floats, point_of: Longs) -> Floats:
    """As `rough_values`, but return only the values, with their digits right."""
    values, magnitudes = rough_values(polynomials, roots, points, point_of)
    unsure = np.flatnonzero(~(magnitudes / HARMLESS_CANCELLATION <= np.abs(values)) | np.isinf(values))
    if len(unsure):
        unsure = unsure[_is_finite(polynomials, roots[unsure], points, point_of[unsure])]
        values[unsure], verdicts, _ = compensated_values(polynomials, roots[unsure], points, point_of[unsure])
        hard = unsure[verdicts == NEEDS_DECIMALS]
        for point in (needed := np.unique(point_of[hard]).tolist()):
            jobs = hard[point_of[hard] == point]
            with decimal_digits(magnitudes[jobs].max(), len(needed) * len(polynomials.rows)):
                found = plain_values(polynomials.rows, as_decimals(polynomials.numbers), as_decimals(points[point]))
            values[jobs] = [float(found[root]) for root in roots[jobs].tolist()]
    as_number(values.max(initial=0))  # Refuses NaN.
    return values


def _is_finite(polynomials: Polynomials, roots: Longs, points: Floats, point_of: Longs) -> NDArray[np.bool_]:
    """Tell which values no infinite number goes into. The others are left as step 1 found them."""
    numbers = as_floats(polynomials.numbers)
    if np.isfinite(numbers).all() and np.isfinite(points).all():
        return np.ones(len(roots), bool)
    tamed = polynomials._replace(numbers=np.where(np.isinf(numbers), numbers, np.sign(numbers)))
    return np.isfinite(
        rough_values(tamed, roots, np.where(np.abs(points) < math.inf, points.clip(-1, 1), points), point_of)[1]
    )


def compensated_values(
    polynomials: Polynomials, roots: Longs, points: Floats, point_of: Longs
) -> tuple[Floats, NDArray[np.int8], Compensated]:
    """Return the values of step 2, which of them need step 3, and the rows as the last point left them."""
    rows, numbers = polynomials.rows, as_floats(polynomials.numbers)
    known = Compensated(numbers.copy(), *np.zeros((3, len(rows))))
    given = np.flatnonzero(numbers)
    if polynomials.is_exact:
        known.remainders[given] = [exact - Fraction(float(exact)) for exact in polynomials.numbers[given]]
        known.slack[:] = np.abs(known.remainders)
    else:
        known.noise[given] = _last_digits(numbers[given])
    values, verdicts = np.empty(len(roots)), np.empty(len(roots), np.int8)
    scratch, done = (new_listing(rows), new_listing(rows), np.empty(len(rows)), np.zeros(points.shape[1] + 1)), 0
    while done < len(roots):
        done = _compensate(rows, roots, points, point_of, known, *scratch, values, verdicts, done)
    if (verdicts == DESTROYED).any():
        raise PrecisionError("the terms of a leaf cancel, and its coefficients were rounded")
    return values, verdicts, known


def _last_digits(numbers: Floats) -> Floats:
    """Return a made-up rounding error for each number. Numbers of one size come from one sum, and err alike."""
    bits = np.abs(numbers).view(np.uint64)
    is_exact = (bits % (1 << SPARE_BITS) == 0) | (numbers == np.round(numbers))
    is_exact &= np.abs(numbers) < 1 / EPSILON
    digits = bits % (1 << 52)  # Without the exponent, as doubling a number doubles its error.
    digits = (digits ^ digits >> 26) * np.uint64(0x2545F4914F6CDD1D)
    share = np.where(digits >> 63, 1, -1) * (1 + (digits >> 43 & 0xFFFFF) / 2**20)
    return np.where(is_exact, 0, EPSILON * share * numbers)


def decimal_digits(magnitude: float, steps: int) -> Any:
    """Return a context with enough digits for step 3, on terms that add up to `magnitude`."""
    if steps > MOST_DECIMAL_STEPS or not magnitude < math.inf:
        raise PrecisionError("the terms of a leaf cancel or overflow, beyond what longer numbers mend in good time")
    return decimal.localcontext(decimal.Context(DECIMALS + int(math.log10(magnitude + 1)), traps=[]))


def as_decimals(numbers: NDArray[Any]) -> list[Any]:
    return [
        decimal.Decimal(each.numerator) / each.denominator
        if type(each) is Fraction
        else (each and decimal.Decimal(each)) or 0
        for each in numbers.tolist()
    ]


@inlined
def _times(x: float, y: float) -> float:
    return x * y if x != 0 and y != 0 else 0.0


@kernel
def _evaluate(
    rows: Records,
    roots: Longs,
    points: Floats,
    point_of: Longs,
    listing: Listing,
    row_values: Floats,
    row_magnitudes: Floats,
    values: Floats,
    magnitudes: Floats,
    start: int,
) -> int:
    """Do step 1 for the roots from `start` on. Returns the first one that is left."""
    visits, count, latest = 0, 0, -1
    listed = -1  # The root whose rows are all in the listing, if any.
    for job in range(start):
        latest = max(latest, point_of[job])
    for job in range(start, len(roots)):
        if visits > VISITS_PER_SLICE:
            return job
        at, root = point_of[job], roots[job]
        while rows[root].level < LEAF:
            root = rows[root].high if points[at, rows[root].node] else rows[root].low
            visits += 1
        if root != listed:
            count = list_rows(rows, root, at, listing) if rows[root].level < FRACTION else 0
            listed = root if at > latest else -1
        latest = max(latest, at)
        for place in range(count):
            index = unsigned(listing.order[place])
            row, listing.stamps[index] = rows[index], at
            if row.level < FRACTION:
                x = points[at, row.node]
                rest = 1 - x if row.level < LINEAR else 1.0
                row_values[index] = _times(rest, row_values[row.low]) + _times(x, row_values[row.high])
                row_magnitudes[index] = _times(rest, row_magnitudes[row.low]) + _times(abs(x), row_magnitudes[row.high])
        roots[job], values[job], magnitudes[job] = root, row_values[root], row_magnitudes[root]
        visits += count + 1
    return len(roots)


@inlined
def _sum_and_error(x: float, y: float) -> tuple[float, float]:
    """Knuth's two-sum: the results add up to `x + y` exactly."""
    total = x + y
    part = total - x
    return total, (x - (total - part)) + (y - part)


@inlined
def _product_and_error(x: float, y: float) -> tuple[float, float]:
    """Dekker's product: the results add up to `x * y` exactly, as halves of 26 bits multiply without rounding."""
    scaled_x, scaled_y, product = x * (2.0**27 + 1), y * (2.0**27 + 1), x * y
    upper_x, upper_y = scaled_x - (scaled_x - x), scaled_y - (scaled_y - y)
    lower_x, lower_y = x - upper_x, y - upper_y
    return product, ((upper_x * upper_y - product) + upper_x * lower_y + lower_x * upper_y) + lower_x * lower_y


@inlined
def weighted_sum(
    is_chance: bool, x: float, low: float, low_remainder: float, high: float, high_remainder: float
) -> tuple[float, float, float]:
    """Return a row's value and remainder from those of its children, and the size of its own rounding errors."""
    rest, rest_error = _sum_and_error(1.0, -x if is_chance else 0.0)
    first, first_error = _product_and_error(rest, low)
    second, second_error = _product_and_error(x, high)
    value, error = _sum_and_error(first, second)
    rest_error *= low
    remainder = (rest * low_remainder + x * high_remainder) + (rest_error + first_error + second_error + error)
    return value, remainder, abs(rest_error) + abs(first_error) + abs(second_error) + abs(error)


@inlined
def _compensate_row(row: Any, index: int, x: float, known: Compensated) -> None:
    values, remainders, slack, noise = known
    values[index], remainders[index], own_slack = weighted_sum(
        row.level < LINEAR, x, values[row.low], remainders[row.low], values[row.high], remainders[row.high]
    )
    rest = 1 - x if row.level < LINEAR else 1.0
    slack[index] = rest * slack[row.low] + abs(x) * slack[row.high] + own_slack
    noise[index] = rest * noise[row.low] + x * noise[row.high]


@kernel
def _compensate(
    rows: Records,
    roots: Longs,
    points: Floats,
    point_of: Longs,
    known: Compensated,
    shared: Listing,
    own: Listing,
    weights: Floats,
    slopes: Floats,
    values: Floats,
    verdicts: NDArray[np.int8],
    start: int,
) -> int:
    """Do step 2 for the roots from `start` on, and judge each. Returns the first one that is left."""
    visits = 0
    for job in range(start, len(roots)):
        if visits > VISITS_PER_SLICE // 4:
            return job
        root, point = roots[job], points[point_of[job]]
        count = list_rows(rows, root, point_of[job], shared)
        for index in shared.order[:count]:
            if rows[index].level < FRACTION:
                _compensate_row(rows[index], index, point[rows[index].node], known)
        value = values[job] = known.values[root] + known.remainders[root]
        error, noise = 4 * len(point) * EPSILON * known.slack[root], abs(known.noise[root])
        last_digits = 0.0  # How far the value moves with those of the parameters.
        if error > ARITHMETIC_ERROR * abs(value) or noise > COEFFICIENT_ERROR * abs(value):
            order = own.order[: list_rows(rows, root, job, own)]
            add_slopes(rows, order, point, known.values, known.remainders, weights, slopes)
            for index in order:
                if rows[index].level < FRACTION:
                    last_digits += PARAMETER_ERROR * abs(point[rows[index].node] * slopes[rows[index].node])
                    slopes[rows[index].node] = 0
            count += len(order)
        if noise > COEFFICIENT_ERROR * abs(value) + last_digits:
            verdicts[job] = DESTROYED
        else:
            verdicts[job] = RIGHT if error <= ARITHMETIC_ERROR * (abs(value) + last_digits) else NEEDS_DECIMALS
        visits += count + 1
    return len(roots)
