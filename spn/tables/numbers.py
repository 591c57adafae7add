"""Numbers as people write them: with a decimal point or comma, and perhaps in groups of three digits."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Floats

_OTHER = {".": ",", ",": "."}
_SPACES = " '\u2019\u00a0\u202f"  # What else groups digits.
_NARROW = str.maketrans("\u2212\uff0d\uff0e\uff0c", "--.,")  # The minus sign, and full-width marks.
_FORMS = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group}{_SPACES}]\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, group in _OTHER.items()
}
_PLAIN = {mark: str.maketrans(mark, ".", group + _SPACES) for mark, group in _OTHER.items()}
_SIMPLE = {mark: re.compile(rf"[-+\d{mark}eE \n]*") for mark in _OTHER}
_DEBIT = {mark: re.compile(rf"\((\d.*[{mark}]\d\d)\)|(\d.*[{mark}]\d\d)-") for mark in _OTHER}  # As in accounts.
_CURRENCY = "[$\u00a2-\u00a5\u20a0-\u20bf]"
_WITH_UNIT = re.compile(rf"[-+]?({_CURRENCY}\s?).*\d|.*\d(\s?(?:{_CURRENCY}|%))")


class Unit(NamedTuple):
    """The currency or percent sign with which a spreadsheet writes a column's numbers."""

    before: str = ""
    after: str = ""
    has_cents: bool = False  # Whether each amount has two decimal places.

    def removed(self, text: str) -> str:
        sign = self.before + self.after
        return text.replace(sign if sign in text else sign.strip(), "", 1)

    def added(self, number: str, decimal: str) -> str:
        if self.has_cents and "e" not in number:
            whole, _, cents = number.partition(decimal)
            number = f"{whole}{decimal}{cents:0<2}"
        return "-" * number.startswith("-") + self.before + number.removeprefix("-") + self.after


def unit_of(texts: Iterable[str]) -> Unit | None:
    """Return the unit of the first text with a digit, if it has one. Texts in other units are not numbers."""
    first = next((text for text in texts if any(map(str.isdigit, text))), "")
    found = _WITH_UNIT.fullmatch(first.strip())
    return Unit(found[1] or "", found[2] or "") if found else None


def with_cents(unit: Unit, amounts: Iterable[str], decimal: str) -> Unit:
    """Return the unit of a column whose numbers are written so."""
    has_cents = re.compile(rf"[{decimal}]\d\d(?!\d)").search
    return unit._replace(has_cents="%" not in unit.after and all(map(has_cents, amounts)))


def parse_number(text: str, decimal: str) -> float:
    """Return the finite number that `text` spells, or NaN. `decimal` settles forms such as `1,234`."""
    text = text.strip() if text.isascii() else text.strip().translate(_NARROW)
    if debit := _DEBIT[decimal].fullmatch(text):
        text = "-" + (debit[1] or debit[2])
    for mark in decimal, _OTHER[decimal]:
        if _FORMS[mark].fullmatch(text):
            number = float(text.translate(_PLAIN[mark]))
            return number if math.isfinite(number) else math.nan
    return math.nan


def parse_all(texts: Sequence[str], decimal: str) -> Floats:
    """`parse_number` each text, many times faster if all are simple numbers."""
    if _SIMPLE[decimal].fullmatch("\n".join(texts)):
        try:
            numbers = np.array(texts if decimal == "." else [t.replace(",", ".") for t in texts], np.float64)
            return np.where(np.isfinite(numbers), numbers, np.nan)
        except ValueError:
            pass
    return np.array([parse_number(text, decimal) for text in texts], dtype=np.float64)


def decimal_mark(texts: Iterable[str]) -> tuple[str | None, str | None]:
    """Return the mark that these texts show, if they show one, and a number with a comma that hangs on it."""
    votes, doubtful = {".": 0, ",": 0}, None
    for text in map(str.strip, texts):
        if "," in text or "." in text:
            text = unit.removed(text).strip() if (unit := unit_of([text])) else text
            marks = [mark for mark, form in _FORMS.items() if form.fullmatch(text)]
            if len(marks) == 1:
                votes[marks[0]] += 1
            elif marks and "," in text:
                doubtful = text
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None, doubtful


def spell(numbers: Floats, decimal: str, spread: float) -> list[str]:
    """Write numbers to six digits, or to as many as tell them apart in a column of this spread."""
    largest = float(np.abs(numbers).max(initial=0.0))
    ratio = largest / spread if spread > 0 else 1.0
    digits = min(17, max(6, 4 + _digits(ratio), _digits(largest) if largest < 1e15 else 0))
    return [f"{number:.{digits}g}".replace(".", decimal) for number in numbers.tolist()]


def spell_exactly(numbers: Floats, decimal: str) -> list[str]:
    """Write each number with the fewest digits that give it back."""
    return [repr(number).removesuffix(".0").replace(".", decimal) for number in numbers.tolist()]


def _digits(number: float) -> int:
    return math.floor(math.log10(min(max(number, 1.0), 1e17))) + 1
