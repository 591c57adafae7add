"""Hugin's NET language, as Hugin, SamIam, GeNIe and bnlearn write it."""

import re
from itertools import pairwise

from spn.base.text import FileError, line_at, quoted
from spn.formats.graphical.declarations import STRING, Declaration, blank_out, read_declarations
from spn.formats.graphical.nodes import Nodes, not_modelled, to_numbers
from spn.model.graphical import GraphicalModel

_COMMENTS = re.compile(rf"{STRING}?|%[^\n]*+", re.S)
_CLASS = re.compile(r"\s*+(class)\b", re.I)
_VALUE = rf'(?:[^;"(]++|{STRING}|\([^()"=]*+\)|\()*+'  # pyAgrum's intervals hold a bare `;`.
_ATTRIBUTE = re.compile(rf"\s*+(\w++)\s*+=({_VALUE});|\s*+(\S)", re.S)
_LABEL = re.compile(rf'({STRING})|([^\s()",]++)', re.S)  # pyAgrum leaves out the quotes.
_ROW = re.compile(r"\(([^()]*+)\)")


def read_hugin(text: str) -> GraphicalModel:
    text = _COMMENTS.sub(blank_out, text) if "%" in text else text
    if found := _CLASS.match(text):
        raise FileError(line_at(text, found.start(1)), "this is a Hugin class; save it as a plain network (.net)")
    nodes, potentials = Nodes(len(text)), []
    for declaration in read_declarations(text):
        *kinds, name = declaration.words.split()
        kind = " ".join(kinds).lower()
        if name.lower() == "potential" and not kinds:
            potentials.append(declaration)
        elif kind in ("node", "discrete node"):
            nodes.declare(name, _states(_attributes(declaration)), declaration.line)
        elif kinds:
            raise not_modelled(name, kind, declaration.line)
        elif name.lower() != "net":
            raise FileError(declaration.line, f"expected `node` or `potential`, not {quoted(name)}")
    for declaration in potentials:
        _add_potential(nodes, declaration)
    return nodes.build()


def _attributes(declaration: Declaration) -> dict[str, str]:
    attributes = {}
    for found in _ATTRIBUTE.finditer(declaration.body):
        if found[3]:
            raise FileError(declaration.line_of(found.start(3)), "expected `NAME = VALUE;`")
        attributes[found[1].lower()] = found[2]
    return attributes


def _states(attributes: dict[str, str]) -> list[str] | range:
    """A node of numbers or intervals may leave its labels empty."""
    labels = [bare or text[1:-1].replace('\\"', '"') for text, bare in _LABEL.findall(attributes.get("states", ""))]
    if any(labels):
        return labels
    values = attributes.get("state_values", "").strip().strip("()").split()
    if labels and len(values) == len(labels) + 1:
        return [f"{low} - {high}" for low, high in pairwise(values)]
    return values if len(values) == len(labels) else range(len(labels))


def _add_potential(nodes: Nodes, declaration: Declaration) -> None:
    (children, _, parents), line = declaration.head.partition("|"), declaration.line
    if len(children.split()) != 1:
        raise FileError(line, "expected `potential (CHILD | PARENT ...)`, with one child")
    child, attributes = nodes.find(children.strip(), line), _attributes(declaration)
    if "data" not in attributes:
        raise FileError(line, f"the potential of {child.name} has no `data`, and expressions are not read")
    rows = [*map(str.split, _ROW.findall(data := attributes["data"].replace(",", " ")))]
    for length in sorted({*map(len, rows)} - {len(child.states)})[:1] if len(rows) > 1 else ():
        raise FileError(line, f"a row of {child.name} has {length:,} numbers, not {len(child.states):,}")
    values = to_numbers(data.replace("(", " ").replace(")", " ").split(), line)
    nodes.add_table(child.name, parents.split(), values, line)
