"""Many pieces of one text, as arrays of positions. A million of them as Python strings would cost seconds."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache
from typing import NamedTuple, TypeVar, cast

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Bools, Floats, Ints, Longs, offsets
from spn.base.errors import NodeError
from spn.base.text import quoted
from spn.formats.toolkits.ragged import Ragged

F = TypeVar("F", bound=Callable[..., object])

SPACE = ord(" ")  # No byte up to this is a part of a word.
_PLUS, _MINUS, _POINT, _ZERO, _NINE, _SMALL_E, _BIG_E = b"+-.09eE"
_BETWEEN_NUMBERS = bytes(range(SPACE + 1)) + b"[](),'\""
_SHORT_TEXT = 2**15  # Bytes that plain Python scans in milliseconds, where compiling would take a second.
_USUAL_PARTS = 6  # With more to a piece on average, splitting takes a second pass.
_MOST_POWER = 250  # Of ten. Within it, no part of a product leaves the range of a double.


def scanner(function: F, text: bytes) -> F:
    """Return a kernel, or its plain Python if the text is short."""
    return function if len(text) > _SHORT_TEXT else cast(F, getattr(function, "py_func", function))


class Pieces(NamedTuple):
    """Piece `i` is `text[start[i] : end[i]]`."""

    text: bytes
    start: Longs
    end: Longs

    @classmethod
    def of(cls, strings: list[str]) -> "Pieces":
        """No string may hold a zero."""
        text = "\0".join([*strings, ""]).encode()
        end = np.flatnonzero(np.frombuffer(text, np.uint8) == 0)
        return cls(text, np.append(0, end + 1)[:-1], end)

    def at(self, chosen: Bools | Longs) -> "Pieces":
        return Pieces(self.text, self.start[chosen], self.end[chosen])

    def string(self, index: int) -> str:
        return self.text[self.start[index] : self.end[index]].decode(errors="replace").strip()

    def split(self, separators: bytes, keep_empty: bool = True) -> tuple[Longs, "Pieces"]:
        """Return the number of parts in each piece, and all the parts, without white space at their ends."""
        is_separator, counts = bytes(byte in separators for byte in range(256)), np.zeros_like(self.start)
        room, total = -1, _USUAL_PARTS * len(counts)
        while room < total:
            start, end = np.empty((2, room := total), np.int64)
            total = scanner(_split, self.text)(*self, is_separator, keep_empty, counts, start, end)
        return counts, Pieces(self.text, *(own[:total] for own in (start, end)))

    def firsts(self) -> Longs:
        """Return, for each piece, the first that is equal to it."""
        first, slots = np.empty_like(self.start), np.zeros(2 << len(self.start).bit_length(), np.int32)
        scanner(_find_firsts, self.text)(*self, slots, first)
        return first

    def words(self) -> tuple[list[str], Longs]:
        """Return the distinct pieces, in the order in which they appear, and the number of each piece among them."""
        first = self.firsts()
        is_new = first == np.arange(len(first))
        return [*map(self.string, np.flatnonzero(is_new).tolist())], offsets(is_new)[first]

    def by_kind(self) -> Iterator[tuple[str, Bools]]:
        """Yield each distinct piece, and where it stands."""
        distinct, numbers = self.words()
        return ((kind, numbers == number) for number, kind in enumerate(distinct))

    def numbers(self, node: Longs) -> Ragged:
        """Return the numbers in each node's piece, as Python or NumPy prints them: `[np.float64(0.25), 0.75]`."""
        counts, words = self.split(_BETWEEN_NUMBERS, keep_empty=False)
        found = Ragged(counts, np.full(len(words.start), np.nan))
        scanner(_parse, self.text)(*words, _powers_of_ten(), found.values)
        left, is_number = np.flatnonzero(np.isnan(found.values)), np.ones(len(found.values), dtype=np.bool_)
        starts = np.frombuffer(self.text, np.uint8).take(words.start[left, np.newaxis] + np.arange(3), mode="clip")
        is_number[left] = (starts != [*b"np."]).any(axis=1)
        for at in left[is_number[left]].tolist():
            try:
                found.values[at] = float(words.string(at))
            except ValueError:
                owner = found.owner[at]
                raise NodeError(int(node[owner]), f"expected numbers, not {quoted(self.string(owner))}") from None
        return found if is_number.all() else found.keep(is_number)


@kernel
def _split(
    text: bytes, start: Longs, end: Longs, is_separator: bytes, keep_empty: bool, counts: Longs, low: Longs, high: Longs
) -> int:
    """Count the parts of each piece, list as many as there is room for, and return their total."""
    total = 0
    for piece in range(len(start)):
        before, at, stop = total, int(start[piece]), int(end[piece])
        while at <= stop:
            first = at
            while at < stop and not is_separator[text[at]]:
                at += 1
            if keep_empty or first < at:
                if total < len(low):
                    last = at
                    while first < last and text[first] <= SPACE:
                        first += 1
                    while first < last and text[last - 1] <= SPACE:
                        last -= 1
                    low[total], high[total] = first, last
                total += 1
            at += 1
        counts[piece] = total - before
    return total


@kernel
def _find_firsts(text: bytes, start: Longs, end: Longs, slots: Ints, first: Longs) -> None:
    """`slots` is a hash table, in which a piece is one more than its number."""
    mask = len(slots) - 1
    for piece in range(len(start)):
        low, high, slot = int(start[piece]), int(end[piece]), 0
        for at in range(low, high):
            slot = (slot ^ text[at]) * 16_777_619 & 0xFFFF_FFFF  # FNV-1a.
        slot, first[piece] = (slot ^ slot >> 15) & mask, -1
        while first[piece] < 0:
            if not slots[slot]:
                slots[slot] = piece + 1
            other, at = int(slots[slot]) - 1, low
            shift = int(start[other]) - low
            if end[other] - shift == high:
                while at < high and text[at] == text[at + shift]:
                    at += 1
                if at == high:
                    first[piece] = other
            slot = (slot + 1) & mask


@cache
def _powers_of_ten() -> Floats:
    """Each power is the sum of three doubles, of which the first two have 26 bits."""
    powers = [Fraction(10) ** power for power in range(-_MOST_POWER, _MOST_POWER + 1)]
    nearest, rest = np.array([(float(own), float(own - Fraction(float(own)))) for own in powers]).T
    high = (spread := nearest * (2**27 + 1)) - (spread - nearest)
    return np.column_stack((high, nearest - high, rest))


@kernel
def _parse(text: bytes, start: Longs, end: Longs, powers: Floats, values: Floats) -> None:
    """Fill in each plain decimal of up to 18 digits. Leave any other word, and any number whose rounding is in doubt.

    The digits are multiplied by the power of ten in twice the precision of a double, by Dekker's method.
    """
    for word in range(len(start)):
        at, stop, digits, power, exponent, count, point = int(start[word]), int(end[word]), 0, 0, 0, 0, 0
        sign = -1.0 if text[at] == _MINUS else 1.0
        at += sign < 0
        while at < stop and digits < 10**17 and (_ZERO <= text[at] <= _NINE or (text[at] == _POINT and not point)):
            if text[at] == _POINT:
                point = 1
            else:
                digits, power, count = 10 * digits + text[at] - _ZERO, power - point, count + 1
            at += 1
        if at + 2 < stop and text[at] in (_SMALL_E, _BIG_E) and text[at + 1] in (_PLUS, _MINUS):
            direction, at = -1 if text[at + 1] == _MINUS else 1, at + 2
            while at < stop and exponent <= _MOST_POWER and _ZERO <= text[at] <= _NINE:
                exponent, at = 10 * exponent + text[at] - _ZERO, at + 1
            power += direction * exponent
        if at < stop or not count or abs(power) > _MOST_POWER:
            continue
        row, nearest = power + _MOST_POWER, float(digits)
        ten_high, ten_low, spread = powers[row, 0], powers[row, 1], nearest * (2**27 + 1)
        high, ten = spread - (spread - nearest), ten_high + ten_low
        low, product = nearest - high, nearest * ten
        error = high * ten_high - product + high * ten_low + low * ten_high + low * ten_low
        error += nearest * powers[row, 2] + (digits - int(nearest)) * ten
        doubt = product * 2.0**-90
        if product + (error - doubt) == product + (error + doubt):
            values[word] = sign * (product + error)
