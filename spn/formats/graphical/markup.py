"""The two XML formats: XMLBIF, and GeNIe's XDSL."""

import functools
import math
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.base.text import FileError, quoted
from spn.formats.graphical.nodes import Nodes, not_modelled, to_numbers
from spn.model.graphical import GraphicalModel, check_cells
from spn.model.variables import Variable

_LINE = " line"  # No attribute of a file can have this name.


def read_xml(content: bytes) -> GraphicalModel:
    root = _parse(content)
    if root.tag == "smile":
        return _read_xdsl(root)
    if root.tag in ("bif", "network"):
        return _read_xmlbif(root)
    known = {"probmodelxml": "OpenMarkov's PGMX", "analysisnotebook": "Microsoft's XBN", "opsa-mef": "a fault tree"}
    kind = known.get(root.tag, f"XML that starts with {quoted(root.tag)}")
    raise InputError(f"this is {kind}; of XML formats, only XMLBIF and GeNIe's XDSL hold networks that can be read")


def _parse(content: bytes) -> Element:
    """Return the tree, with its names in lower case and each element's line."""
    builder, parser = TreeBuilder(), expat.ParserCreate()

    def start(tag: str, attributes: dict[str, str]) -> None:
        lowered = {name.lower(): value for name, value in attributes.items()}
        builder.start(tag.lower(), {_LINE: str(parser.CurrentLineNumber), **lowered})

    def refuse_entity(name: str, *_: object) -> None:
        raise FileError(parser.CurrentLineNumber, f"the XML entity {quoted(name)} is not read; write it out")

    parser.buffer_text = True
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


def _read_xmlbif(root: Element) -> GraphicalModel:
    nodes = Nodes()
    for variable in root.iter("variable"):
        name = "".join(_texts(variable, "name"))
        if (kind := variable.get("type", "nature").lower()) not in ("nature", "chance", "discrete"):
            raise not_modelled(name, kind, _line(variable))
        nodes.declare(name, _texts(variable, "outcome", "value"), _line(variable))
    for table in (*root.iter("definition"), *root.iter("probability")):
        values = to_numbers(_words(table, "table"), _line(table))
        nodes.add_table(" ".join(_texts(table, "for")), _texts(table, "given"), values, _line(table))
    return nodes.build()


def _read_xdsl(root: Element) -> GraphicalModel:
    nodes, elements = Nodes(), root.findall("nodes/*")
    for element in elements:
        name, is_dynamic = element.get("id", ""), element.get("dynamic") is not None
        if element.tag not in _XDSL_TABLES or is_dynamic:
            raise not_modelled(name, "dynamic" if is_dynamic else element.tag, _line(element))
        nodes.declare(name, [state.get("id", "") for state in element.findall("state")], _line(element))
    for element in elements:
        name, parents, line = element.attrib["id"], _words(element, "parents"), _line(element)
        table = _XDSL_TABLES[element.tag](element, nodes.find(name, line), [nodes.find(p, line) for p in parents])
        nodes.add_table(name, parents, table, line)
    return nodes.build()


def _listed(element: Element, child: Variable, parents: list[Variable]) -> Floats:
    return to_numbers(_words(element, "probabilities"), _line(element))


def _deterministic(element: Element, child: Variable, parents: list[Variable]) -> Floats:
    results = _words(element, "resultingstates")
    check_cells(len(results) * len(child.states))
    table = np.zeros((len(results), len(child.states)))
    for row, state in enumerate(results):
        if (position := child.find(state)) is None:
            raise FileError(_line(element), f"{child.name} has no state {quoted(state)}")
        table[row, position] = 1.0
    return table


def _noisy_max(element: Element, child: Variable, parents: list[Variable]) -> Floats:
    """Each parent, and a leak, causes a state on its own. The child takes the first of its states that is caused."""
    line, size, start = _line(element), len(child.states), np.cumsum([0, *(len(parent.states) for parent in parents)])
    check_cells(size * math.prod(len(parent.states) for parent in parents))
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
