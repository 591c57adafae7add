"""Our format as a NumPy `.npz` archive: the long columns are arrays, and the rest of the document is JSON."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from spn.base.errors import InputError
from spn.base.text import check_zip
from spn.formats import native
from spn.formats.fields import field, items, parse_json
from spn.model.network import Network

_COLUMNS = "counts", "children", "weights", "leaf_variables", "leaf_values"
_START = re.compile(rb"PK\x03\x04.{26}[^\0]*?\.npy", re.DOTALL)
_HEADER_BYTES = 128
_ROW_HEADER = re.compile(
    rb"\x93NUMPY\x01\0v\0\{'descr': '[<>|](?:[iu]|f(?!1))([1248])', "
    rb"'fortran_order': False, 'shape': \((0|[1-9]\d*),\), \} *\n"
)

# What `zipfile` and NumPy raise on broken bytes. A wrong offset is an OSError, and a password a RuntimeError.
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError


def is_archive(path: Path) -> bool:
    if not path.is_file():  # A pipe can be read only once.
        return False
    with path.open("rb") as file:
        return bool(_START.match(file.read(1000)))


def write(network: Network, path: Path) -> None:
    document = native.to_document(network)
    columns = {entry: owner.pop(name) for entry, owner, name in _columns(document)}
    text = json.dumps(document, default=np.ndarray.tolist).encode()
    with path.open("wb") as file:  # Given a name, NumPy would add a suffix to it.
        np.savez(file, document=np.frombuffer(text, dtype=np.uint8), **columns)


def read(path: Path) -> Network:
    try:
        with zipfile.ZipFile(path) as archive:
            check_zip(archive, path.stat().st_size)
            document = _read_document(archive)
    except InputError:
        raise
    except _DAMAGE:
        raise InputError("this .npz file is damaged or cut short") from None
    return native.read(document)


def _columns(document: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Yield each column's entry in the archive, the part of the document that owns it, and its name there."""
    blend = field(document, "blend", dict) if "blend" in document else {"members": [], "forests": []}
    members = items(blend, "members", dict)
    for prefix, owner in ("", document), *((f"member{number}/", own) for number, own in enumerate(members)):
        yield from ((prefix + name, owner, name) for name in _COLUMNS)
    for number, forest in enumerate(items(blend, "forests", dict)):
        yield from ((f"forest{number}/{name}", forest, name) for name in ("tests", "values"))


def _read_document(archive: zipfile.ZipFile) -> dict[str, Any]:
    is_ours = "document.npy" in archive.namelist()
    document = parse_json(_read_array(archive, "document").tobytes(), dict) if is_ours else {}
    if document.get("format") != native.FORMAT:
        raise InputError("this .npz file holds arrays, but not a network as `spn.save` writes it")
    for entry, owner, name in _columns(document):
        owner[name] = _read_array(archive, entry)
    return document


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    try:
        entry = archive.getinfo(f"{name}.npy")
    except KeyError:
        raise InputError(f"the array `{name}` is missing") from None
    with archive.open(entry) as file:
        if not (header := _ROW_HEADER.fullmatch(file.read(_HEADER_BYTES))):
            raise InputError(f"`{name}` must be one row of numbers, as `numpy.savez` writes it")
        width, count = map(int, header.groups())
        if count * width != entry.file_size - _HEADER_BYTES:  # NumPy would allocate what the header says.
            raise InputError(f"`{name}` declares {count:,} numbers, which is not what it holds")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
