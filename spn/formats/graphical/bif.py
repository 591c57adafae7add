"""The Bayesian Interchange Format, as JavaBayes, bnlearn, pgmpy and pyAgrum write it."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from spn.base.arrays import Floats
from spn.base.errors import InputError
from spn.base.text import FileError, quoted
from spn.formats.graphical.declarations import STRING, Declaration, blank_out, read_declarations
from spn.formats.graphical.nodes import Nodes, not_modelled, to_numbers
from spn.model.graphical import GraphicalModel, row_label
from spn.model.variables import Variable

_REMARKS = re.compile(
    rf'{STRING}?|//[^\n]*+|/\*.*?(?:\*/|\Z)|(?<![^\s;{{])property\s++(?![,{{|)}}])(?:[^;"]++|"[^"]*+")*+;?', re.S | re.I
)
_TYPE = re.compile(r"\s*+type\s++(\w++)\s*+(?:\[\s*+([0-9]{1,9})\s*+\]\s*+\{(.*)\}[\s;]*+\Z)?", re.S | re.I)
_NAME = re.compile(r'"([^"]*+)"|([^\s,|"]++)')
_ENTRY = re.compile(rf'[\s;]*+(?:\(((?:[^)"]++|{STRING})*+)\)|(table|default)\b|(?=\S)|\Z)([^;]*+)(;?)', re.I)
_BARE = re.compile(r"(?!.*//)[\w.+<>=/-]+")
_QUOTABLE = re.compile(r'[^"\\|\x00-\x1f]+')


def read_bif(text: str) -> GraphicalModel:
    if "//" in text or "/*" in text or "property" in text.lower():
        text = _REMARKS.sub(blank_out, text)
    nodes, tables = Nodes(len(text)), []
    for declaration in read_declarations(text):
        keyword, *name = declaration.words.split(maxsplit=1)
        if keyword.lower() == "variable":
            _declare(nodes, "".join(name).strip('"'), declaration)
        elif keyword.lower() == "probability":
            tables.append(declaration)
        elif keyword.lower() != "network":
            raise FileError(declaration.line, f"expected `variable` or `probability`, not {quoted(keyword)}")
    for declaration in tables:
        child, *parents = _names(declaration.head.replace("|", ",")) or [""]
        family = [nodes.find(name, declaration.line) for name in (*parents, child)]
        rows = nodes.reserve(family, declaration.line) // len(family[-1].states)
        nodes.add_table(child, parents, _read_table(declaration, family[-1], family[:-1], rows), declaration.line)
    return nodes.build()


def _names(text: str, count: int = 0) -> list[str]:
    """Split at commas and white space. If commas alone give `count` names, those may hold spaces."""
    if '"' in text:
        return [in_quotes or bare for in_quotes, bare in _NAME.findall(text)]
    names = text.replace(",", " ").split()
    if count and len(names) != count and text.count(",") + 1 == count:
        return [name.strip() for name in text.split(",")]
    return names


def _declare(nodes: Nodes, name: str, declaration: Declaration) -> None:
    found = _TYPE.match(declaration.body)
    if found and found[1].lower() != "discrete":
        raise not_modelled(name, found[1], declaration.line)
    if not found or found[2] is None:
        raise FileError(declaration.line, f"{name} needs `type discrete [ COUNT ] {{ STATE, ... }};`")
    if len(states := _names(found[3], int(found[2]))) != int(found[2]):
        raise FileError(declaration.line, f"{name} promises {found[2]} states, but lists {len(states)}")
    nodes.declare(name, states, declaration.line)


def _read_table(declaration: Declaration, child: Variable, parents: list[Variable], count: int) -> Floats:
    size, entries = (
        len(child.states),
        _ENTRY.findall(declaration.body)[:-1],
    )  # The last match is the empty one at the end.
    if parents and len(entries) == count:  # Most files label each row just so, which can be checked in bulk.
        labels = ([*map(str, parent.states)] for parent in parents)
        numbered = dict(zip(map(", ".join, itertools.product(*labels)), range(count), strict=True))
        rows = {numbered.get(label.strip()): text for label, _, text, _ in entries}
        if len(rows) == count and None not in rows and entries[-1][3]:
            words = " ; ".join([rows[row] for row in range(count)]).replace(",", " ").split()
            if len(words) + 1 == count * (size + 1) and words[size :: size + 1].count(";") == count - 1:
                del words[size :: size + 1]
                return to_numbers(words, declaration.line)
    return _read_entries(declaration, child, parents, count)


def _read_entries(declaration: Declaration, child: Variable, parents: list[Variable], count: int) -> Floats:
    size, line, position = len(child.states), declaration.body_line, 0
    table, is_set, default = np.empty((count, size)), np.zeros(count, dtype=np.bool_), None
    for entry in _ENTRY.finditer(declaration.body):
        label, keyword, text, end = entry.groups()
        line, position = line + declaration.body.count("\n", position, entry.start(3)), entry.start(3)
        if label is None and not keyword and not text:
            continue
        if not end or (label is None and not keyword and parents):
            raise FileError(
                line, "expected `(STATE, ...) NUMBER, ...;`, `table NUMBER, ...;` or `default NUMBER, ...;`"
            )
        values, is_whole = to_numbers(text.replace(",", " ").split(), line), (keyword or "").lower() == "table"
        if len(values) != (needed := size * count if is_whole else size):
            what = "table" if is_whole else "row"
            raise FileError(line, f"this {what} of {child.name} has {len(values):,} numbers, not {needed:,}")
        if keyword and not is_whole:
            default = values
            continue
        rows = slice(None) if is_whole else _row(label or "", parents, line)
        if is_set[rows].any():
            raise FileError(line, f"this row of {child.name} was given before")
        table[rows], is_set[rows] = values.reshape(size, -1).T, True  # In a `table` the child varies slowest.
    if not is_set.all():
        if default is None:
            missing = row_label(parents, int(is_set.argmin()))
            raise FileError(declaration.line, f"the row of {child.name}{missing} is missing")
        table[~is_set] = default
    return table


def _row(label: str, parents: list[Variable], line: int) -> int:
    if len(states := _names(label, len(parents))) != len(parents):
        raise FileError(line, f"this row names {len(states)} states, for {len(parents)} parents")
    row = 0
    for parent, state in zip(parents, states, strict=True):
        if (position := parent.find(state)) is None:
            raise FileError(line, f"{parent.name} has no state {quoted(state)}; its states are {parent.listed()}")
        row = row * len(parent.states) + position
    return row


def write_bif(model: GraphicalModel) -> Iterator[str]:
    """Yield the text as bnlearn lays it out, which the most programs read."""
    if not model.is_bayesian:
        raise InputError("BIF holds only Bayesian networks; write a Markov network as UAI")
    names, states = [*map(_written, model.names)], [[*map(_written, own.states)] for own in model.variables]
    yield "network unknown {\n}\n"
    for name, own in zip(names, states, strict=True):
        yield f"variable {name} {{\n  type discrete [ {len(own)} ] {{ {', '.join(own)} }};\n}}\n"
    for (*parents, child), table in zip(model.scopes, model.tables, strict=True):
        yield f"probability ( {names[child]}{' | ' * bool(parents)}{', '.join(names[at] for at in parents)} ) {{\n"
        labels = itertools.product(*(states[at] for at in parents))
        for label, row in zip(labels, table.reshape(-1, len(states[child])).tolist(), strict=True):
            yield f"  {'(' + ', '.join(label) + ')' if parents else 'table'} {', '.join(map(repr, row))};\n"
        yield "}\n"


def _written(name: object) -> str:
    if _BARE.fullmatch(text := str(name)) and text.lower() != "property":
        return text
    if not _QUOTABLE.fullmatch(text):
        raise InputError(f"BIF has no way to write the name {quoted(text)}; use UAI, which numbers everything")
    return f'"{text}"'
