"""Deciding what each column of a table is: discrete, continuous, or not for modelling."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.model.naming import bare, fold
from spn.model.variables import State, Variable, has_plain_case
from spn.tables.columns import Column, Table

DISCRETE, CONTINUOUS, IGNORE = TYPES = ("discrete", "continuous", "ignore")
Type = str | Sequence[State]  # One of TYPES, or the states themselves.

# Why a column is not modelled.
ASKED = "asked"
EMPTY = "it is empty"
_IDENTIFIER = "it looks like an identifier"
_DATES = "it holds dates"
_NESTED = "it holds neither text nor numbers"
_TEXT = "it looks like an identifier or free text"

_MOST_LEVELS = 20  # More whole numbers than this are a measurement.
_MOST_CATEGORIES = 256
_MERGES_LISTED = 10
_CODES_SOUGHT = 1000
MAX_LEARNED_STATES = 2_000

_CODE = re.compile(r"0\d+|\d{16,}")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[.]?"
_DATE_FORMS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}",
    r"\d\d?/\d\d?/\d\d",
    rf"(\d\d?[- ]{_MONTH}|{_MONTH} \d\d?,?)[- ]\d\d(\d\d)?",
)
_DATE = re.compile(rf"({'|'.join(_DATE_FORMS)})([ T]\d\d?:.*)?", re.IGNORECASE)
_NUMBERED = r"(account|client|customer|employee|invoice|order|patient|serial)[\W_]?(no\.?|nr\.?|number)"
_IDENTIFIER_NAME = re.compile(rf"(?i:(.*[\W_])?(id|key|index|{_NUMBERED})|unnamed: 0)|.*[a-z]I[dD]")


class Kind(NamedTuple):
    """What a column is taken to be. `variable` is None for one that is passed through."""

    name: str
    variable: Variable | None
    remark: str = ""
    merged: str = ""  # Which spellings became one state.

    def __str__(self) -> str:
        return f"{self.name}: {self.description}"

    @property
    def description(self) -> str:
        if self.variable is None:
            return f"not modelled, as {self.remark}"
        if not (states := self.variable.states):
            return CONTINUOUS
        listed = ", ".join(map(str, states[:6])) + (f", ... {len(states)} in all" if len(states) > 6 else "")
        return f"discrete ({listed}){'; ' * bool(self.merged)}{self.merged}"


Types = Mapping[str, Type] | Type | Sequence[Kind] | None


def classify(table: Table, types: Types = None) -> list[Kind]:
    """Return the kind of each column. `types` overrides the guess, for the named columns or for all.

    It may also be an earlier result of this function, which is then kept.

    Raises:
        InputError: `types` names an unknown column or type, or a column cannot have its type.
    """
    if isinstance(types, list) and (kinds := [kind for kind in types if isinstance(kind, Kind)]):
        return kinds
    if isinstance(types, list | tuple) and types and all(kind in TYPES for kind in types):
        raise InputError("a list is the states of every column; for their types, map the columns' names to them")
    if not isinstance(types, Mapping):
        return [kind_of(column, types) for column in table.columns]  # type: ignore[arg-type]
    wanted = {table.columns[at].name: kind for at, kind in zip(table.find(types), types.values(), strict=True)}
    return [kind_of(column, wanted.get(column.name)) for column in table.columns]


def modelled(kinds: Sequence[Kind]) -> list[int]:
    """Return the column of each variable."""
    return [position for position, kind in enumerate(kinds) if kind.variable]


def kind_of(column: Column, wanted: Type | None = None) -> Kind:
    name = column.name
    if isinstance(wanted, Iterable) and not isinstance(wanted, str):
        return Kind(name, Variable(name, wanted))
    if wanted is not None and wanted not in TYPES:
        raise InputError(f"a column's type is one of {', '.join(TYPES)}, or a list of states, not {wanted}")
    if wanted is None and column.is_categorical and len(column.entries) <= _MOST_CATEGORIES:
        wanted = DISCRETE
    if wanted == IGNORE:
        return Kind(name, None, ASKED)
    if not column.counts().any():
        return Kind(name, None, EMPTY)
    if column.entries.dtype == object and not isinstance(column.entries[column.known.argmax()], Hashable):
        return Kind(name, None, _NESTED)
    column = column.merged()
    is_coded = has_codes(column, _CODES_SOUGHT)
    numbers = column.numbers[column.codes]
    numbers = numbers[~np.isnan(numbers)]
    if wanted == CONTINUOUS and not len(numbers):
        raise InputError(f"{name} cannot be continuous, as it holds no number")
    if wanted is None and _is_identifier(name, numbers):
        return Kind(name, None, _IDENTIFIER)
    if wanted == CONTINUOUS or (wanted is None and not is_coded and _is_measurement(column, numbers)):
        return Kind(name, Variable(name, ()))
    states, merged = _states(column, is_coded or column.unit is not None)
    if wanted is None and _are_dates(states[:100]):
        return Kind(name, None, _DATES)
    if wanted is None and _is_text(name, states, int(column.counts().sum())):
        return Kind(name, None, _TEXT)
    if len(states) > MAX_LEARNED_STATES:
        raise InputError(f"{name} has {len(states):,} states, past the limit of {MAX_LEARNED_STATES:,}")
    return Kind(name, Variable(name, states), merged=merged)


def has_codes(column: Column, among: int | None = None) -> bool:
    """Whether reading the column, or its first entries, as numbers would lose digits."""
    entries = column.entries[:among]
    return entries.dtype == object and any(_CODE.fullmatch(str(entry).strip()) for entry in entries)


def _is_identifier(name: str, numbers: Floats) -> bool:
    if len(numbers) < 3 or (numbers != np.floor(numbers)).any():
        return False
    distinct = len(np.unique(numbers))
    if _IDENTIFIER_NAME.fullmatch(name):
        return distinct == len(numbers) or distinct > _MOST_CATEGORIES
    is_dense = np.ptp(numbers) < len(numbers) * (1 if len(numbers) < 50 else 2)
    return bool(distinct == len(numbers) >= 8 and is_dense)


def _is_measurement(column: Column, numbers: Floats) -> bool:
    """A few words among many numbers are slips or marks for missing cells, and are reported as faults."""
    words = column.counts()[np.isnan(column.numbers)]
    if not len(numbers) or (np.count_nonzero(words) > 2 and words.sum() > len(numbers) / 10):
        return False
    distinct = len(np.unique(numbers))
    if (numbers != np.floor(numbers)).any():
        return bool(not words.any() or distinct > _MOST_LEVELS or len(numbers) > 4 * words.sum())
    if _IDENTIFIER_NAME.fullmatch(column.name):
        return False
    return bool(distinct > _MOST_LEVELS or (distinct > max(2, len(numbers) / 2) and np.ptp(numbers) > 10))


def _are_dates(states: list[State]) -> bool:
    return 2 * sum(bool(_DATE.fullmatch(str(state))) for state in states) > len(states)


def _is_text(name: str, states: list[State], known: int) -> bool:
    if len(states) > _MOST_CATEGORIES:
        return True
    if not any(isinstance(state, str) for state in states):
        return False
    has_sentence = any(len(str(state).split()) > 3 for state in states)
    if len(states) == known:
        return known > 4 or has_sentence or bool(_IDENTIFIER_NAME.fullmatch(name))
    return len(states) > max(known / 2, 4 if has_sentence else 12)


def _states(column: Column, is_coded: bool) -> tuple[list[State], str]:
    """Return the sorted states, and say which spellings became one."""
    numbers: set[int | float] = set()
    words: dict[str, int] = {}
    counts = column.counts() + (column.known & column.is_categorical)
    for position in np.flatnonzero(counts):
        entry, number = column.entries[position], float(column.numbers[position])
        if np.isnan(number) or (is_coded and isinstance(entry, str)):
            word = bare(str(entry))
            words[word] = words.get(word, 0) + counts[position]
        else:
            exact = entry if isinstance(entry, int | np.integer) else number
            numbers.add(int(exact) if number.is_integer() else number)
    if not words and numbers <= {0, 1}:
        return [0, 1], ""  # A flag that was never raised may still be raised.
    spellings: dict[str, list[str]] = {}
    for word in sorted(words, key=lambda word: (words[word], word), reverse=True):
        spellings.setdefault(fold(word), []).append(word)
    # Case is all that tells AA, Aa and aa apart, and mW shows that it means something in MW too.
    groups = [own for own in spellings.values() if len(own) > 1 < len(spellings) and all(map(has_plain_case, own))]
    kept = set(words).difference(*(own[1:] for own in groups))
    cases = (list(dict.fromkeys(unicodedata.normalize("NFC", word) for word in own)) for own in groups)
    merged = [f"{' and '.join(others)} taken as {commonest}" for commonest, *others in cases if others]
    told = ", ".join(merged[:_MERGES_LISTED]) + f" and {len(merged) - _MERGES_LISTED} more" * bool(
        merged[_MERGES_LISTED:]
    )
    return [*sorted(numbers), *sorted(sorted(kept), key=fold if groups else str)], told
