"""Model files: reading every format, told apart by content, and writing three of them."""

import re
import warnings
from pathlib import Path

from padd.plumbing.files import replacing
from spn.base.errors import InputError
from spn.base.text import AnyPath, FileError, line_at, quoted, reading
from spn.formats import blocks, deeprob, juice, libra, maxspn, native, nodes_edges, spflow, usp
from spn.formats.fields import parse_json
from spn.model.builder import assemble
from spn.model.network import Network
from spn.model.variables import numbered_variables

__all__ = ["LossWarning", "load", "save"]

_WRITERS = {"json": native.write, "usp": usp.write, "maxspn": maxspn.write}
_SUFFIXES = {".json": "json", ".spn": "usp", ".spn2l": "usp", ".usp": "usp", ".maxspn": "maxspn"}

_COMMENTS = re.compile(r"(?:\s++|#(?!#(?:NODES|EDGES)##).*+|c(?!\S).*+)*+", re.IGNORECASE)
_FIRST_LINES = {
    "json": r"\{",
    "nodes-edges": r"\"?##NODES##",
    "maxspn": r"\([\d\s]++\)",
    "libra": r"spac\b",
    "spflow": r"\(|(?:[\w.+-]++\s*+\*?\s*+)?\w++\s*+\(|\w++\(",
    "juice": r"(?:psdd|jpc)\b",
    "formula": r"(?:nnf|p\s++(?:w?cnf|edge))\b|[oatf] \d++ 0\b",
    "usp": r"(?:\d++\s++)?(?:[+*li]|indicator|categorical|gaussian)\s",
}


class LossWarning(UserWarning):
    """A format cannot hold the names of a network's variables or states."""


def load(path: AnyPath, *, base: int | None = None) -> Network:
    """Read and check a model file, or a Libra directory. Its content tells its format, not its name.

    `base` says whether a USP file counts its variables and states from 0 or 1, where that is not obvious.

    Raises:
        InputError: the file is broken. The message names the file, the line and the cause.
        OSError: the file cannot be opened.
    """
    if base not in (None, 0, 1):
        raise InputError(f"the base must be 0 or 1, not {base}")
    if Path(path).is_dir() and not Path(path, "spac.m").exists():
        raise InputError(f"{path}: this is a folder, and not a Libra model, which would hold spac.m")
    path = Path(path, "spac.m") if Path(path).is_dir() else Path(path)
    with reading(path) as text:
        family = _family(text)
        if base is not None and family != "usp":
            raise InputError("only USP text takes a base; this format fixes its own")
        match family:
            case "json":
                return _read_json(text)
            case "nodes-edges":
                return nodes_edges.read(text)
            case "maxspn":
                return _read_circuit(text, path)
            case "libra":
                return libra.read_directory(text, path.parent)
            case "spflow":
                return spflow.read_text(text)
            case "juice":
                return juice.read(text)
            case "usp":
                return usp.read(text, base)
        raise InputError("this is a formula or a graph, not a network; `spn sum` reads formulas")


def _family(text: str) -> str:
    comments = _COMMENTS.match(text)
    start = comments.end() if comments else 0
    if start == len(text):
        raise InputError("the file has no nodes")
    for family, pattern in _FIRST_LINES.items():
        if re.compile(pattern, re.IGNORECASE).match(text, start):
            return family
    first = quoted(text[start : start + 100].partition("\n")[0])
    raise FileError(line_at(text, start), f"no model format that is known here starts with {first}")


def _read_json(text: str) -> Network:
    document = parse_json(text)
    if document.get("format") == native.FORMAT:
        arrays = native.unpack(document)
        del document  # Its lists take several times the memory of the arrays.
        return assemble(*arrays)
    if "nodes" in document:
        return deeprob.read(document)
    if len(document) == 1:
        return spflow.read_json(document)
    raise InputError("this JSON is not a network in our layout, DeeProb-kit's or SPFlow's")


def _read_circuit(text: str, path: Path) -> Network:
    sizes, records = maxspn.read_frame(text)
    if records.has("n").any() or path.suffix.lower() == ".ac":
        nodes, root = libra.circuit_nodes(records, sizes), len(records.code)
    else:
        nodes, root = maxspn.nodes(records, sizes), len(records.code) - 1
    del records
    return blocks.to_network(nodes, numbered_variables(range(len(sizes)), sizes.tolist()), root)


def save(network: Network, path: AnyPath, format: str | None = None) -> None:
    """Write a network, whole or not at all, as `json`, `usp` or `maxspn`. By default the suffix chooses.

    Only JSON is lossless. The others number the variables and states, with a `LossWarning` if they had names.

    Raises:
        InputError: the format is unknown, or cannot hold the network's continuous leaves.
    """
    format = _SUFFIXES.get(Path(path).suffix.lower()) if format is None else format
    if format not in _WRITERS:
        known = f"name a format ({', '.join(_WRITERS)}) or use a suffix ({', '.join(_SUFFIXES)})"
        raise InputError(f"{path}: cannot tell what to write; {known}")
    if format != "json":
        _check_fit(network, path, format)
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(_WRITERS[format](network))


def _check_fit(network: Network, path: AnyPath, format: str) -> None:
    for variable in (variable for variable in network.variables if not variable.states):
        raise InputError(f"{path}: {format} cannot hold the continuous variable {variable.name}; use json")
    if any(v.name != f"x{i}" or not isinstance(v.states, range) for i, v in enumerate(network.variables)):
        lost = "the names of variables and states are lost: they become x0, x1, ... and 0, 1, ..., in order"
        warnings.warn(f"{path}: in {format}, {lost}", LossWarning, stacklevel=3)
