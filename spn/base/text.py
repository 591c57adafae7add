"""Reading a user's file as text, and saying where in it a fault lies."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from spn.base.errors import InputError

if TYPE_CHECKING:
    from zipfile import ZipFile

AnyPath = str | os.PathLike[str]

MAX_FILE_BYTES = 2**31

_BYTES_AT_ONCE = 2**20
_ANY_UNPACKED, _MOST_EXPANSION = 2**21, 200  # Model files shrink up to some 30 times, and gzip allows 1,000.
_ANY_ARCHIVE, _ARCHIVE_EXPANSION = 2**25, 100  # The same for a file that declares its size.

_REBUILD = "Load it in the library that saved it, and write it as text or JSON or pass its nodes to spn.Builder"
_CONVERT = 'If you trust it, convert it in Python: spn.save({}, "model.npz")'
_FROM_PYJUICE = _CONVERT.format("spn.from_pyjuice(pyjuice.load(FILE))")
_FROM_SPFLOW = _CONVERT.format('spn.from_spflow(pickle.load(open(FILE, "rb")))')
_FROM_ANY = (
    "If you trust it, load it into its model in Python, pass that to spn.from_cirkit, spn.from_pyjuice or "
    'spn.from_spflow, and spn.save the result as "model.npz". DeeProb-kit and SPFlow 0.x can write JSON instead'
)
_BINARY_KINDS = {
    rb"\x80[\x02-\x05].*?num_node_(?:blocks|groups)": f"a PyJuice pickle, which can run code. {_FROM_PYJUICE}",
    rb"\x80[\x02-\x05].*?spflow\.": f"an SPFlow pickle, which can run code. {_FROM_SPFLOW}",
    rb"\x80[\x02-\x05]": f"a Python pickle, which can run code. {_FROM_ANY}",
    rb"PK\x03\x04.{26}[^\0]*?data\.pkl": f"a PyTorch file, whose pickle can run code. {_FROM_ANY}",
    rb"PK\x03\x04": "a zip archive, such as a spreadsheet or an .npz file, not text; unpack it, or export it as text",
    rb"PAR1[\0-\x1f]": "a Parquet table, where a text file is needed",
    rb"\x93NUMPY": "a NumPy array, where a text file is needed",
    rb"\x89HDF": f"an HDF5 file, as Julia's JLD2 and Keras write. {_REBUILD}",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "a compressed file, and only gzip is read; unpack it",
}


class FileError(InputError):
    """A fault at a line of a file, or with `line` 0 in the file as a whole."""

    def __init__(self, line: int, cause: str, path: AnyPath | None = None) -> None:
        super().__init__(line, cause, path)
        self.line, self.cause, self.path = line, cause, path

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.cause}" if self.line else f"{self.path}: {self.cause}"


@contextmanager
def reading(path: AnyPath) -> Iterator[str]:
    """Yield a file's text, unpacked if it is gzip. An input error inside the block comes out with the file's name."""
    with naming(path):
        yield to_text(read_bytes(Path(path)))


@contextmanager
def naming(path: AnyPath) -> Iterator[None]:
    """Put a file's name on each input error inside the block."""
    try:
        yield
    except FileError as error:
        raise FileError(error.line, error.cause, error.path or path) from None
    except InputError as error:
        raise FileError(0, str(error), path) from None


def to_text(content: bytes) -> str:
    for start, kind in _BINARY_KINDS.items():
        if re.match(start, content[:1000], re.DOTALL):
            raise InputError(f"this is {kind}")
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileError(line, "this is not UTF-8 text; unpack it, or save it as UTF-8") from None
    if "\0" in text:
        raise FileError(line_at(text, text.index("\0")), "this is not UTF-8 text: it holds a zero byte")
    return text


def read_bytes(path: Path) -> bytes:
    """A pipe, a device or a gzip file does not tell its size. So read in pieces, up to the limit."""
    pieces: list[bytes] = []
    size, total = path.stat().st_size, 0
    with path.open("rb") as raw:
        file = gzip.open(raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw  # noqa: SIM115
        whole = size if file is raw and b"\0" not in raw.peek() else 0  # One piece needs no joining.
        try:
            while max(size, total) <= MAX_FILE_BYTES:
                if not (piece := file.read(max(whole - total, _BYTES_AT_ONCE))):
                    return b"".join(pieces)
                total += len(piece)
                if file is not raw and size:
                    check_gzip(total, raw.tell())
                if not pieces or b"\0" not in pieces[-1]:  # Enough is kept to say what the file is.
                    pieces.append(piece)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise InputError("this gzip file is damaged or cut short") from None
    raise InputError(f"the file is past the limit of {MAX_FILE_BYTES:,} bytes")


def check_gzip(unpacked: int, packed: int) -> None:
    """Refuse a stream that has given too many bytes for those that were read."""
    if unpacked > max(_ANY_UNPACKED, _MOST_EXPANSION * packed):
        raise InputError(f"this gzip file expands over {_MOST_EXPANSION} times; unpack it, if you trust it")


def check_unpacked(unpacked: int, packed: int) -> None:
    """Refuse a file that declares too many bytes for its size."""
    if unpacked > (limit := max(packed, _ANY_ARCHIVE, min(_ARCHIVE_EXPANSION * packed, MAX_FILE_BYTES))):
        raise InputError(f"this file unpacks to {unpacked:,} bytes, past the limit of {limit:,} for a file of its size")


def check_zip(archive: "ZipFile", size: int) -> None:
    """`zipfile` unpacks no more than an entry declares, as long as it is stored or deflated."""
    from zipfile import ZIP_DEFLATED, ZIP_STORED

    if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in archive.infolist()):
        raise InputError("this archive is packed in an unusual way; only stored and deflated entries are read")
    check_unpacked(sum(entry.file_size for entry in archive.infolist()), size)


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def quoted(found: object) -> str:
    """Show a piece of a user's file, briefly."""
    text = str(found)
    return repr(text if len(text) <= 40 else text[:37] + "...")
