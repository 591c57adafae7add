"""The two XML formats: XMLBIF, and GeNIe's XDSL."""

import functools
import math
import re
from itertools import count
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.base.text import FileError, quoted
from spn.formats.graphical.nodes import Nodes, not_modelled, to_numbers
from spn.model.graphical import GraphicalModel
from spn.model.variables import Variable

MAX_ELEMENTS = 1_000_000  # Enough for 100,000 nodes.

_MOST_DECLARED = 100  # Attributes in a DTD. The parser goes through them for each element.
_OTHER_ROOTS = {"probmodelxml": "OpenMarkov's PGMX", "analysisnotebook": "Microsoft's XBN", "opsa-mef": "a fault tree"}
_LATE_PROLOG = re.compile(rb"\A(\s++)(<\?xml[^>]*+>)")
_BAD_REMARK = re.compile(rb"<!- OUTCOME [^<>\n]*+>")  # Some releases of pyAgrum write it, with one dash.
_LINE = " line"  # No attribute of a file can have this name.


def read_xml(content: bytes) -> GraphicalModel:
    root = _parse(_BAD_REMARK.sub(b"", _LATE_PROLOG.sub(rb"\2\1", content)))
    if root.tag == "smile":
        if b"created by pyAgrum" in content[:200] and any(len(_words(n, "parents")) > 1 for n in root.iter("cpt")):
            raise InputError("pyAgrum orders a table's rows in XDSL otherwise than GeNIe does; save it as BIF instead")
        return _read_xdsl(root, Nodes(len(content)))
    return _read_xmlbif(root, Nodes(len(content)))


def _check_root(tag: str) -> None:
    if tag not in ("smile", "bif", "network"):
        kind = _OTHER_ROOTS.get(tag, f"XML that starts with {quoted(tag)}")
        raise InputError(f"this is {kind}; of XML formats, only XMLBIF and GeNIe's XDSL hold networks that can be read")


def _parse(content: bytes) -> Element:
    """Return the tree, with its names in lower case and each element's line."""
    builder, parser, elements, declared = TreeBuilder(), expat.ParserCreate(), count(), count()

    def start(tag: str, attributes: dict[str, str]) -> None:
        if not (number := next(elements)):
            _check_root(tag.lower())
        elif number == MAX_ELEMENTS:
            raise FileError(parser.CurrentLineNumber, f"the file passes the limit of {MAX_ELEMENTS:,} XML elements")
        lowered = {name.lower(): value for name, value in attributes.items()}
        builder.start(tag.lower(), {_LINE: str(parser.CurrentLineNumber), **lowered})

    def refuse_entity(name: str, *_: object) -> None:
        raise FileError(parser.CurrentLineNumber, f"the XML entity {quoted(name)} is not read; write it out")

    def declare_attribute(*_: object) -> None:
        if next(declared) == _MOST_DECLARED:
            raise FileError(parser.CurrentLineNumber, f"the DTD passes the limit of {_MOST_DECLARED} attributes")

    parser.buffer_text = parser.specified_attributes = True  # A DTD's defaults would be copied to every element.
    parser.AttlistDeclHandler = declare_attribute
    parser.StartElementHandler, parser.EndElementHandler = start, builder.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        raise FileError(error.lineno, f"this is not well-formed XML: {expat.ErrorString(error.code)}") from None
    except (LookupError, ValueError) as error:
        raise error if isinstance(error, InputError) else FileError(1, f"its XML cannot be read: {error}") from None
    return builder.close()


def _line(element: Element) -> int:
    return int(element.attrib[_LINE])


def _texts(element: Element, *tags: str) -> list[str]:
    return [(child.text or "").strip() for child in element if child.tag in tags]


def _words(element: Element, tag: str) -> list[str]:
    return " ".join(_texts(element, tag)).replace(",", " ").split()


def _read_xmlbif(root: Element, nodes: Nodes) -> GraphicalModel:
    for variable in root.iter("variable"):
        name = "".join(_texts(variable, "name"))
        if (kind := variable.get("type", "nature").lower()) not in ("nature", "chance", "discrete"):
            raise not_modelled(name, kind, _line(variable))
        nodes.declare(name, _texts(variable, "outcome", "value"), _line(variable))
    for table in (*root.iter("definition"), *root.iter("probability")):
        values = to_numbers(_words(table, "table"), _line(table))
        nodes.add_table(" ".join(_texts(table, "for")), _texts(table, "given"), values, _line(table))
    return nodes.build()


def _read_xdsl(root: Element, nodes: Nodes) -> GraphicalModel:
    elements = root.findall("nodes/*")
    for element in elements:
        name, is_dynamic = element.get("id", ""), element.get("dynamic") is not None
        if element.tag not in _XDSL_TABLES or is_dynamic:
            raise not_modelled(name, "dynamic" if is_dynamic else element.tag, _line(element))
        nodes.declare(name, [state.get("id", "") for state in element.findall("state")], _line(element))
    for element in elements:
        name, parents, line = element.attrib["id"], _words(element, "parents"), _line(element)
        family = [nodes.find(member, line) for member in (*parents, name)]
        nodes.reserve(family, line)
        nodes.add_table(name, parents, _XDSL_TABLES[element.tag](element, family[-1], family[:-1]), line)
    return nodes.build()


def _listed(element: Element, child: Variable, parents: list[Variable]) -> Floats:
    return to_numbers(_words(element, "probabilities"), _line(element))


def _deterministic(element: Element, child: Variable, parents: list[Variable]) -> Floats:
    results = _words(element, "resultingstates")
    if len(results) != (rows := math.prod(len(parent.states) for parent in parents)):
        raise FileError(_line(element), f"{child.name} has {len(results):,} resulting states, not {rows:,}")
    table = np.zeros((len(results), len(child.states)))
    for row, state in enumerate(results):
        if (position := child.find(state)) is None:
            raise FileError(_line(element), f"{child.name} has no state {quoted(state)}")
        table[row, position] = 1.0
    return table


def _noisy_max(element: Element, child: Variable, parents: list[Variable]) -> Floats:
    """Each parent, and a leak, causes a state on its own. The child takes the first of its states that is caused."""
    line, size, start = _line(element), len(child.states), np.cumsum([0, *(len(parent.states) for parent in parents)])
    strengths, numbers = (to_numbers(_words(element, tag), line) for tag in ("strengths", "parameters"))
    orders = np.split(strengths, start[1:])[:-1]  # Each lists a parent's states, in the order of their parameters.
    is_complete = all(sorted(order) == [*range(len(p.states))] for order, p in zip(orders, parents, strict=True))
    if not is_complete or len(strengths) != start[-1] or len(numbers) != size * (start[-1] + 1):
        raise FileError(
            line, f"{child.name} needs a strength and {size} parameters for each parent's state, and a leak"
        )
    if not (numbers >= 0).all():
        raise FileError(line, f"a parameter of {child.name} is not a number from 0 up")
    from_here_on = np.cumsum(numbers.reshape(-1, size)[:, ::-1], axis=1)[:, ::-1]
    causes = [from_here_on[first + np.argsort(order)] for first, order in zip(start, orders, strict=False)]
    joint = functools.reduce(lambda a, b: (a[:, None] * b).reshape(-1, size), causes, from_here_on[-1:])
    table: Floats = -np.diff(joint, append=0.0) + 0.0
    return table


_XDSL_TABLES = {"cpt": _listed, "deterministic": _deterministic, "noisymax": _noisy_max}
