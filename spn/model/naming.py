"""Finding a variable or a column by its name, as people type it."""

import difflib
import fnmatch
import re
import unicodedata
from bisect import bisect
from collections.abc import Callable, Sequence
from functools import cached_property
from operator import itemgetter

from spn.base.errors import InputError

_GAP = re.compile(r"(?<!\d)[\s_]+|[\s_]+(?!\d)")  # Between digits it counts: q1_1 is not q11.
_NUMBERED = re.compile(r"x(0|[1-9][0-9]{0,8})")
_SPFLOW_COLUMN = re.compile(r"^v(?=\d+$)")


def fold(text: str) -> str:
    """Drop the differences of letter case, and between Unicode's ways to write one letter."""
    return unicodedata.normalize("NFKC", text).casefold()


def bare(text: str) -> str:
    """Drop the spaces around a text, and the `'` after which we write what looks like a formula."""
    text = text.strip()
    return text[1:].strip() if text[:1] == "'" and text[1:].lstrip()[:1] in tuple("=+-@") else text


def numbers_of(names: Sequence[str]) -> list[int] | None:
    """Return the numbers of `x0`, `x1`, ..., which is what variables are called when their file has no names."""
    return [int(name[1:]) for name in names] if all(map(_NUMBERED.fullmatch, names)) else None


def _loose(name: str) -> str:
    return _SPFLOW_COLUMN.sub("x", _GAP.sub("", fold(bare(name))))


_KEYS: tuple[Callable[[str], str], ...] = (str, bare, lambda name: fold(bare(name)), _loose)  # The strictest first.


class Names:
    """Letter case, spaces and underscores count only where they tell names apart. SPFlow's `V3` is `x3`."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._positions: list[dict[str, int | None]] = []  # By key, made on first use. None if names share it.

    def find(self, name: object) -> int | None:
        """Return the position of the one name that `name` means, or None."""
        return self.closest(name)[0]

    def closest(self, name: object) -> tuple[int | None, int]:
        """Return what `find` does, and how loose the match is: 0 if it is exact."""
        for looseness, key in enumerate(_KEYS):
            if looseness == len(self._positions):
                self._positions = [*self._positions[:looseness], self._by(key)]
            if (text := key(str(name))) in self._positions[looseness]:
                return self._positions[looseness][text], looseness
        return None, len(_KEYS)

    def index(self, name: object) -> int:
        """Return the position of a variable.

        Raises:
            InputError: there is no such variable.
        """
        if type(name) is str and self._positions and (position := self._positions[0].get(name)) is not None:
            return position  # A task may name thousands, and nearly always exactly.
        position, names = self.find(name), self._names
        if position is None:
            listed = names if len(names) <= 8 else (*names[:5], "...", names[-1])
            near = difflib.get_close_matches(str(name)[:100], names, 1, 0.8) if len(listed) < len(names) else []
            hint = "".join(f" (is it {own}?)" for own in near)
            raise InputError(f"unknown variable {name}; the variables are {', '.join(listed) or 'none'}{hint}")
        return position

    def matching(self, pattern: str) -> list[str]:
        """Return the names that fit a pattern with `*` and `?`, in its letter case if any does."""
        exact, loose = (re.compile(fnmatch.translate(pattern), flags).match for flags in (0, re.IGNORECASE))
        stem = re.split(r"[*?[]", pattern)[0]  # Thousands of patterns must not each read every name.
        alike = self._sorted[bisect(self._sorted, (stem, -1)) : bisect(self._sorted, (stem + "\U0010ffff", 0))]
        return [*filter(exact, (name for name, _ in sorted(alike, key=itemgetter(1))))] or [*filter(loose, self._names)]

    @cached_property
    def _sorted(self) -> list[tuple[str, int]]:
        return sorted((name, position) for position, name in enumerate(self._names))

    def _by(self, key: Callable[[str], str]) -> dict[str, int | None]:
        positions: dict[str, int | None] = {}
        for position, text in enumerate(map(key, self._names)):
            positions[text] = None if text in positions else position
        return positions
