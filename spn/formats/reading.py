"""Reading a model file of any format, which is told by its content."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from padd.plumbing.collecting import no_collecting
from spn.base.errors import InputError
from spn.base.text import AnyPath, FileError, line_at, naming, quoted, read_bytes, to_text
from spn.formats import archive, blocks, juice, libra, maxspn, native, nodes_edges, usp
from spn.formats.fields import parse_json
from spn.formats.graphical import bif, hugin, markup, uai
from spn.formats.toolkits import deeprob, spflow_json, spflow_text
from spn.model.graphical import AnyModel
from spn.model.network import Network
from spn.model.variables import numbered_variables

_COMMENTS = re.compile(r"(?:\s++|#(?!#(?:NODES|EDGES)##).*+|c(?!\S).*+)*+", re.IGNORECASE)
_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s*+<[?!a-zA-Z]")
_REMARKS = r"(?:\s++|(?://|%).*+|/\*(?s:.*?)\*/)*+"  # Of BIF, Hugin and Netica.


class Source(NamedTuple):
    """A file to be read."""

    path: Path
    text: str
    start: int  # Where its first comments end.
    base: int | None


class Format(NamedTuple):
    """A row of `FORMATS`."""

    recognises: Callable[[Source], bool]
    read: Callable[[Source], AnyModel]


def load(path: AnyPath, *, base: int | None = None) -> AnyModel:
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
    with naming(path), no_collecting():
        if archive.is_archive(path) and base is None:  # It is read in place, and never as a whole.
            return archive.read(path)
        if _XML.match(content := read_bytes(path)) and base is None:  # XML names its own encoding.
            return markup.read_xml(content)
        if content.startswith(b"{") and base is None:  # This spares a large file its copy as text.
            return _read_json(content)
        text = to_text(content)
        del content
        comments = _COMMENTS.match(text)
        source = Source(path, text, comments.end() if comments else 0, base)
        name = _recognise(source)
        if base is not None and name != "usp":
            raise InputError("only USP text takes a base; this format fixes its own")
        return FORMATS[name].read(source)


def _recognise(source: Source) -> str:
    _, text, start, _ = source
    if start == len(text):
        raise InputError("the file has no nodes")
    for name, format in FORMATS.items():
        if format.recognises(source):
            return name
    for pattern, kind in _OTHER_KINDS.items():
        if _starts(pattern)(source):
            raise InputError(f"this is {kind}")
    first = quoted(text[start : start + 100].partition("\n")[0])
    raise FileError(line_at(text, start), f"no model format that is known here starts with {first}")


def _starts(pattern: str) -> Callable[[Source], bool]:
    return lambda source: bool(re.compile(pattern, re.IGNORECASE).match(source.text, source.start))


def _read_json(content: bytes) -> Network:
    if re.match(rb'\s*+\{\s*+"[A-Z]\w*+"\s*+:\s*+\{', content):  # The name of a class.
        return spflow_json.read(content)
    if native.FORMAT.encode() not in content and b'"nodes"' in content:
        return deeprob.read(content)
    if (document := parse_json(content, dict)).get("format") != native.FORMAT:
        raise InputError("this JSON is not a network in our layout, DeeProb-kit's or SPFlow's")
    return native.read(document)


def _read_circuit(source: Source) -> Network:
    sizes, records = maxspn.read_frame(source.text)
    if records.has("n").any() or source.path.suffix.lower() == ".ac":
        nodes, root = libra.circuit_nodes(records, sizes), len(records.code)
    else:
        nodes, root = maxspn.nodes(records, sizes), len(records.code) - 1
    del records
    return blocks.network_of_blocks(nodes, numbered_variables(range(len(sizes)), sizes.tolist()), root)


# The first row that recognises a file reads it.
FORMATS = {
    "json": Format(_starts(r"\{"), lambda source: _read_json(source.text.encode())),
    "nodes-edges": Format(_starts(r"\"?##NODES##"), lambda source: nodes_edges.read(source.text)),
    "maxspn": Format(_starts(r"\([\d\s]++\)"), _read_circuit),
    "uai": Format(_starts(r"(?:bayes|markov)\s"), lambda source: uai.read_uai(source.text)),
    "bif": Format(
        _starts(_REMARKS + r"(?:network|variable)\b[^{;,\n]*+\s*+\{"), lambda source: bif.read_bif(source.text)
    ),
    "hugin": Format(
        _starts(_REMARKS + r"(?:net|(?:class|(?:discrete\s++)?node)\s++\w++)" + _REMARKS + r"\{"),
        lambda source: hugin.read_hugin(source.text),
    ),
    "libra": Format(_starts(r"spac\b"), lambda source: libra.read_directory(source.text, source.path.parent)),
    "spflow": Format(
        _starts(r"\(|(?:[\w.+-]++\s*+\*?\s*+)?\w++\s*+\(|\w++\("), lambda source: spflow_text.read(source.text)
    ),
    "juice": Format(_starts(r"(?:psdd|jpc)\b"), lambda source: juice.read(source.text)),
    "usp": Format(
        _starts(r"(?:\d++\s++)?(?:[+*li]|indicator|categorical|gaussian)\s"),
        lambda source: usp.read(source.text, source.base),
    ),
}

# Files that people mistake for a network, by how they start.
_EXPORT = "save it as BIF, Hugin .net, XMLBIF, GeNIe .xdsl or UAI"
_OTHER_KINDS = {
    _REMARKS + r"bnet\s": f"a Netica .dne file; {_EXPORT}",
    _REMARKS + r"belief\s++network\b": f"a Microsoft .dsc file; {_EXPORT}",
    _REMARKS + r"net\s++\w++\s*+\{": f"a GeNIe .dsl file; {_EXPORT}",
    r"(?:nnf|p\s++w?cnf)\b|[oatf] \d++ 0\b": "a formula, not a network; `spn sum` reads formulas",
    r"p\s++(?:edges?|col|clq)\b": "a DIMACS graph, not a network; in Python, `spn.graphs.read_graph` reads it",
    r"sdd\s++\d": "an SDD, which is a formula without probabilities; learn a PSDD from it, and give that file",
    r"vtree\s++\d": "a vtree, which only orders variables; give the .psdd or .jpc file that goes with it",
    r"(?:[^\n,;\t]*+[,;\t]){1,}+[^\n]*+\n[^\n,;\t]*+[,;\t]": "a table, not a network; `spn learn` makes one from it",
}
