"""Lines of numbers with at most one keyword each, read in bulk. Most model formats are of this shape."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, repeat
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Bytes, Floats, Longs, offsets, spans
from spn.base.text import FileError, quoted

HASH_COMMENT = re.compile("#.*")

_CHUNK = 1 << 18  # Characters split at a time, so that only their tokens are ever Python objects.
_END, _END_CODE = "\0", 255  # Stands for a line break among the tokens; no text that we read holds it.
_LARGEST_WHOLE = 2**53 - 1


class Records(NamedTuple):
    """Record `r` is the line `line[r]`, and holds the `size[r]` numbers from `numbers[first[r]]` on."""

    keywords: Sequence[str]
    code: Bytes  # One more than the position of its keyword, or 0 if it has none.
    line: Longs
    first: Longs
    size: Longs
    numbers: Floats

    def has(self, *keywords: str) -> Bools:
        return np.isin(self.code, [self.keywords.index(keyword) + 1 for keyword in keywords])

    def select(self, chosen: Bools) -> "Records":
        keywords, code, line, first, size, numbers = self
        return Records(keywords, code[chosen], line[chosen], first[chosen], size[chosen], numbers)

    def refuse(self, bad: Bools, cause: str) -> None:
        if bad.any():
            raise FileError(int(self.line[bad.argmax()]), cause)

    def expect(self, layout: str, size: int, step: int = 0) -> "Records":
        """Check that each record has `size` numbers, and then any count of groups of `step`."""
        extra = self.size - size
        self.refuse((extra < 0) | (extra % step != 0 if step else extra > 0), f"expected `{layout}`")
        return self

    def column(self, position: int) -> Floats:
        return self.numbers[self.first + position]

    def whole(self, position: int, what: str, least: int = 0) -> Longs:
        return _whole(self.column(position), self.line, what, least)

    def rest(self, position: int, step: int = 1) -> Floats:
        """Return every `step`-th number of each record, from `position` on, joined."""
        counts = (self.size - position + step - 1) // step
        within = spans(np.zeros_like(counts), counts)
        places: Longs = np.repeat(self.first + position, counts) + step * within
        return self.numbers[places]

    def children(self, position: int, step: int = 1, what: str = "child") -> tuple[Longs, Longs]:
        """Return how many numbers `rest` takes from each record, and those numbers as whole ones."""
        counts = (self.size - position + step - 1) // step
        return counts, _whole(self.rest(position, step), np.repeat(self.line, counts), what, 0)


def _whole(values: Floats, lines: Longs, what: str, least: int) -> Longs:
    bad = ~((values >= least) & (values <= _LARGEST_WHOLE) & (values == np.floor(values)))
    for at in np.flatnonzero(bad)[:1]:
        cause = f"the {what} {values[at]:.16g} is not a whole number from {least:,} to 2^53"
        raise FileError(int(lines[at]), cause)
    return values.astype(np.int64)


def read_records(
    text: str,
    keywords: Sequence[str],
    *,
    comment: re.Pattern[str] = HASH_COMMENT,
    separators: str = "",
    keyword_after: int = 0,
    first_line: int = 1,
) -> Records:
    """Split `text` at white space and `separators`. Letter case and blank lines change nothing.

    Raises:
        FileError: a token is neither a number nor a keyword, or a keyword follows more than
            `keyword_after` numbers.
    """
    codes = {keyword.lower(): code for code, keyword in enumerate(keywords, 1)} | {_END: _END_CODE}
    parts = []
    for chunk in _chunks(text):
        chunk = comment.sub("", chunk.lower())
        for separator in separators:
            chunk = chunk.replace(separator, " ")
        tokens = chunk.replace("\n", f" {_END} ").split()
        parts.append(_read_tokens(tokens, codes, keywords, keyword_after, first_line))
        first_line += chunk.count("\n")
    code, line, size, numbers = map(np.concatenate, zip(*parts, strict=True))
    return Records(keywords, code, line, offsets(size)[:-1], size, numbers)


def _chunks(text: str) -> Iterator[str]:
    start = 0
    while end := text.find("\n", start + _CHUNK) + 1:
        yield text[start:end]
        start = end
    yield text[start:] + "\n"


def _read_tokens(
    tokens: list[str], codes: dict[str, int], keywords: Sequence[str], keyword_after: int, first_line: int
) -> tuple[Bytes, Longs, Longs, Floats]:
    token_code = np.frombuffer(bytes(map(codes.get, tokens, repeat(0))), dtype=np.uint8)
    ends = np.flatnonzero(token_code == _END_CODE)
    starts = np.concatenate(([0], ends[:-1] + 1))
    try:
        numbers = np.fromiter(map(float, compress(tokens, (token_code == 0).tobytes())), dtype=np.float64)
    except ValueError:
        at = next(at for at, token in enumerate(tokens) if token not in codes and not _is_number(token))
        cause = f"{quoted(tokens[at])} is not a number" + f", or one of {' '.join(keywords)}" * bool(keywords)
        raise FileError(first_line + int(np.searchsorted(ends, at)), cause) from None
    words = np.flatnonzero((token_code != 0) & (token_code != _END_CODE))
    owner = np.searchsorted(ends, words)
    misplaced = (words - starts[owner] > keyword_after) | (np.diff(owner, prepend=-1) == 0)
    for at in np.flatnonzero(misplaced)[:1]:
        raise FileError(first_line + int(owner[at]), f"{quoted(tokens[words[at]])} stands in place of a number")
    code = np.zeros(len(ends), dtype=np.uint8)
    code[owner] = token_code[words]
    filled = np.flatnonzero(ends > starts)
    return code[filled], first_line + filled, (ends - starts - (code > 0))[filled], numbers


def _is_number(token: str) -> bool:
    try:
        float(token)
    except ValueError:
        return False
    return True
