"""Reading a user's file as text, and saying where in it a fault lies."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spn.base.errors import InputError

AnyPath = str | os.PathLike[str]

MAX_FILE_BYTES = 2**31

_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


class FileError(InputError):
    """A fault at a line of a file, or with `line` 0 in the file as a whole."""

    def __init__(self, line: int, cause: str, path: AnyPath | None = None) -> None:
        super().__init__(line, cause, path)
        self.line, self.cause, self.path = line, cause, path

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.cause}" if self.line else f"{self.path}: {self.cause}"


@contextmanager
def reading(path: AnyPath) -> Iterator[str]:
    """Yield a file's text. An input error inside the block comes out with the file's name."""
    try:
        yield _read(Path(path))
    except FileError as error:
        raise FileError(error.line, error.cause, error.path or path) from None
    except InputError as error:
        raise FileError(0, str(error), path) from None


def _read(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"the file is past the limit of {MAX_FILE_BYTES:,} bytes")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        if error.object.startswith(_PICKLE_STARTS):
            raise InputError("this is a Python pickle, which can run code; save it as JSON or text") from None
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileError(line, "this is not UTF-8 text; unpack it, or save it as UTF-8") from None
    if "\0" in text:
        raise FileError(line_at(text, text.index("\0")), "this is not UTF-8 text: it holds a zero byte")
    return text


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def quoted(found: object) -> str:
    """Show a piece of a user's file, briefly."""
    text = str(found)
    return repr(text if len(text) <= 40 else text[:37] + "...")
