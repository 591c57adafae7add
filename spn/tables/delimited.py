"""From the bytes of a delimited text file to its records."""

import csv
import gzip
import io
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from spn.base.errors import InputError
from spn.base.text import MAX_FILE_BYTES, check_gzip, naming
from spn.model.network import Model
from spn.tables.outline import SAMPLE, Record, find_names, is_number, is_row_of

_SEPARATORS = "\t;|, "  # Of two that fit equally well, the first: a comma may be a decimal one.
_LONGEST_LINE = 2**26
_CHECKED_EVERY = 2**18  # Characters.


def is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def read_lines(path: Path, encoding: str, advice: str) -> tuple[str, list[str]]:
    """Return a file's byte-order mark, if it has one, and its lines with their ends."""
    lines: list[str] = []
    size, not_text = 0, f"this is not {encoding} text; save it as CSV in UTF-8{advice}"
    try:
        with path.open("rb") as raw:
            file = io.TextIOWrapper(gzip.GzipFile(fileobj=raw) if is_packed(path) else raw, encoding, newline="")
            checked = 0 if is_packed(path) and raw.seekable() else MAX_FILE_BYTES
            while line := file.readline(_LONGEST_LINE):
                size += len(line)
                if "\0" in line:
                    raise InputError(f"{path}:{len(lines) + 1}: {not_text}")
                if size > MAX_FILE_BYTES or len(line) == _LONGEST_LINE:
                    limits = f"{MAX_FILE_BYTES:,} characters, and {_LONGEST_LINE:,} in a line"
                    raise InputError(f"{path}: the file is past the limits of {limits}")
                if size > checked + _CHECKED_EVERY:
                    with naming(path):
                        check_gzip(checked := size, raw.tell())
                lines.append(line)
    except LookupError:
        raise InputError(f"there is no text encoding called {encoding}") from None
    except UnicodeError as error:
        skipped = error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
        raise InputError(f"{path}:{len(lines) + skipped + 1}: {not_text}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: this is not a whole gzip file ({error})") from None
    if lines and lines[0].startswith("\ufeff"):
        return "\ufeff", [lines[0][1:], *lines[1:]]
    return "", lines


def records_of(path: Path | str, lines: Sequence[str], separator: str) -> Iterator[Record]:
    """Yield the records that are not blank lines."""
    # An open quote swallows the extra line at the end, and so gives itself away.
    reader = csv.reader(chain(lines, ["\n"]), delimiter=separator, skipinitialspace=True)
    first = 0
    try:
        for cells in reader:
            if cells and reader.line_num > len(lines):
                raise InputError(f"{path}:{first + 1}: a quote opens here and never closes")
            if cells and ((len(cells) > 1 and separator != " ") or not lines[first].isspace()):
                yield tuple.__new__(Record, (cells, first, reader.line_num))  # A third faster than `Record(...)`.
            first = reader.line_num
    except csv.Error:
        cause = f"a cell is past the limit of {csv.field_size_limit():,} characters; is a quote left open?"
        raise InputError(f"{path}:{first + 1}: {cause}") from None


def find_separator(lines: list[str], network: Model | None) -> str:
    """Choose the separator that gives a network's names or rows, or else the most records of one width."""

    def merit(separator: str) -> tuple[bool, bool, float]:
        top: list[Record] = []
        with suppress(InputError):
            top.extend(islice(records_of("", lines, separator), SAMPLE))
        if network is None or (separator != "," and all(len(cells) == 1 for cells, _, _ in top)):
            return False, False, _agreement(top, separator)
        has_row = any(is_row_of(network, cells) for cells, _, _ in top)
        return find_names(top, network) is not None, has_row, _agreement(top, separator)

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    best = max(merits, key=merits.__getitem__)
    return best if any(merits[best]) else ","


def _agreement(top: list[Record], separator: str) -> float:
    """Return the share of records that have the commonest width, if that is most of them."""
    agreeing = max(Counter(len(cells) for cells, _, _ in top if len(cells) > 1).values(), default=0)
    if not agreeing or 2 * agreeing < len(top):
        return 0.0
    if separator == " ":  # One column of names such as `Ann Lee` must stay one.
        last = top[-1].cells[:SAMPLE]
        if agreeing < len(top) - 1 or (len(last) < 3 and not all(map(is_number, last))):
            return 0.0
    return agreeing / len(top) / (10 if separator == " " else 1)  # Spaces agree in `a, b` too, so they come last.
