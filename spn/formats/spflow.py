"""SPFlow's three layouts: equations, text with named nodes, and nested JSON."""

import re
from collections.abc import Hashable
from dataclasses import replace
from itertools import pairwise
from typing import Any

from spn.base.errors import InputError, NodeError
from spn.base.text import FileError, line_at, quoted
from spn.formats import draft
from spn.formats.fields import expect, field, items, log_tables
from spn.model.network import Network

# A name may hold brackets, as in `length (cm)`; the numbers after it hold them only in `np.float64(0.5)`.
_LEAF = r"(?P<kind>[A-Za-z]\w*+)\s*+\((?P<variable>[^|\n]{1,1000}+)\|(?P<body>(?:[^()]++|\([^()]*+\))*+)\)"
_EQUATION_TOKEN = re.compile(rf"\s*+(?:(?P<weight>-?[\d.]++(?:[eE][-+]?\d++)?)\s*+\*|{_LEAF}|(?P<sign>\S))")
_DEFINITION = re.compile(
    rf"[\s{{}}]*+(?:(?P<name>\w++)\s++(?:(?P<inner>Sum|Product)Node\s*+\((?P<terms>[^()]*+)\)|{_LEAF})|(?P<sign>\S))"
)
_NAMED_START = re.compile(r"\s*+\w++\s++\w++\s*+\(")
_COMMENT = re.compile(r"^[^\S\n]*+#(.*)", re.MULTILINE)
_NUMPY_WRAPPING = re.compile(r"np\.\w+|[][(),]")


def read_text(text: str) -> Network:
    """Read equations or named nodes. A last line `# a;b;c` gives the order of the variables."""
    comments = list(_COMMENT.finditer(text))
    listed = comments[-1][1].split(";") if comments and not text[comments[-1].end() :].strip() else []
    text = _COMMENT.sub("", text).rstrip()
    nodes, places = (_read_named if _NAMED_START.match(text) else _read_equation)(text)
    names, is_ordered = _column_names(nodes, [name.strip() for name in listed])
    try:
        return replace(draft.to_network(nodes, names), is_ordered=is_ordered)
    except NodeError as error:
        raise _fault(text, places[error.node], error.cause) from None


def _column_names(nodes: list[draft.Node], listed: list[str]) -> tuple[dict[Hashable, str], bool]:
    """Return the name of each leaf variable, and whether the file gives their order."""
    used = {str(node.variable): 0 for node in nodes if not isinstance(node, draft.Sum | draft.Product)}
    is_list = any(name in used for name in listed)  # Otherwise it is a remark.
    names = listed if is_list else list(used)
    if not all(re.fullmatch(r"V(0|[1-9][0-9]{0,8})", name) for name in names):
        return {name: name for name in names}, is_list or len(names) == 1
    # V3 is what SPFlow calls a column that has no name.
    names = names if is_list else sorted(names, key=lambda name: int(name[1:]))
    return {name: f"x{name[1:]}" for name in names}, True


def _fault(text: str, place: int, cause: str) -> FileError:
    column = place - text.rfind("\n", 0, place)
    return FileError(line_at(text, place), f"column {column}: {cause}")


def _start(token: re.Match[str]) -> int:
    return token.end() - len(token[0].lstrip("{} \t\n") or token[0][-1])


def _read_named(text: str) -> tuple[list[draft.Node], list[int]]:
    definitions: dict[str, re.Match[str]] = {}
    for token in _DEFINITION.finditer(text.rstrip("{} \t\n")):
        if token["sign"]:
            raise _fault(text, _start(token), "expected a node, such as `NAME SumNode(0.5*A, 0.5*B)`")
        first = definitions.setdefault(token["name"], token)
        if first is not token and first[0].lstrip("{} \t\n").split() != token[0].lstrip("{} \t\n").split():
            raise _fault(text, _start(token), f"{token['name']} is defined differently above")
    position = {name: position for position, name in enumerate(definitions)}
    nodes: list[draft.Node] = []
    for token in definitions.values():
        try:
            nodes.append(_named_inner(token, position) if token["inner"] else _text_leaf(token))
        except InputError as error:
            raise _fault(text, _start(token), str(error)) from None
    return nodes, [*map(_start, definitions.values())]


def _named_inner(token: re.Match[str], position: dict[str, int]) -> draft.Node:
    terms = [term.rpartition("*") for term in token["terms"].split(",")]
    for name in (name.strip() for _, _, name in terms if name.strip() not in position):
        raise InputError(f"the child {quoted(name)} is not defined")
    children = [position[name.strip()] for _, _, name in terms]
    if any(bool(weight.strip()) != (token["inner"] == "Sum") for weight, _, _ in terms):
        raise InputError("each child of a sum takes a weight, and no child of a product does")
    if token["inner"] == "Product":
        return draft.Product(children)
    return draft.Sum(children, _numbers(" ".join(weight for weight, _, _ in terms)))


def _read_equation(text: str) -> tuple[list[draft.Node], list[int]]:
    nodes: list[draft.Node] = []
    places: list[int] = []

    def add(node: draft.Node, place: int) -> int:
        nodes.append(node)
        places.append(place)
        return len(nodes) - 1

    def close(place: int, weights: list[float], terms: list[list[int]]) -> int:
        children = [factors[0] if len(factors) == 1 else add(draft.Product(factors), place) for factors in terms]
        return add(draft.Sum(children, weights), place) if weights or len(terms) > 1 else children[0]

    # For each open bracket: its place, its weights, and the factors of each of its terms.
    groups: list[tuple[int, list[float], list[list[int]]]] = [(0, [], [[]])]
    wants_node = True
    for token in _EQUATION_TOKEN.finditer(text):
        (_, weights, terms), sign, place = groups[-1], token["sign"], _start(token)
        try:
            if wants_node and token["weight"] and len(weights) == len(terms) - 1:
                weights += _numbers(token["weight"])
            elif wants_node and sign == "(":
                groups.append((place, [], [[]]))
            elif wants_node and token["kind"]:
                terms[-1].append(add(_text_leaf(token), place))
                wants_node = False
            elif not wants_node and sign in ("*", "+"):
                terms += [[]] if sign == "+" else []
                wants_node = True
            elif not wants_node and sign == ")" and len(groups) > 1:
                closed = close(*groups.pop())
                groups[-1][2][-1].append(closed)
            else:
                wanted = (
                    "a bracket or a leaf such as Bernoulli(V0|p=0.5)" if wants_node else "*, + or a closing bracket"
                )
                raise InputError(f"expected {wanted}, not {quoted(text[place : place + 20])}")
        except InputError as error:
            raise _fault(text, place, str(error)) from None
    if wants_node or len(groups) > 1:
        raise _fault(text, groups[-1][0], "the file ends before the expression that starts here does")
    close(*groups[0])
    return nodes, places


def _text_leaf(token: re.Match[str]) -> draft.Leaf:
    kind, variable, parts = token["kind"], token["variable"].strip(), token["body"].split(";")
    if kind.upper() == "CLTREE":
        raise InputError("SPFlow's text leaves out the edges of a CLTREE leaf; save the model as JSON")
    if kind == "Histogram":
        if len(parts) not in (2, 3):
            raise InputError("expected Histogram(VARIABLE|[BREAKS];[DENSITIES])")
        breaks, densities, *points = map(_numbers, parts)
        return draft.Histogram(variable, breaks, densities, not points or _on_states(breaks, points[0]))
    return _parametric(kind, variable, {key.strip(): value for key, _, value in (p.partition("=") for p in parts)})


def _on_states(breaks: list[float], points: list[float]) -> bool:
    """A continuous histogram's bins are represented by their middles, and a discrete one's by states."""
    return all(map(float.is_integer, points)) and points != [(a + b) / 2 for a, b in pairwise(breaks)]


def _parametric(kind: str, variable: Hashable, fields: dict[str, Any]) -> draft.Leaf:
    def number(name: str) -> float:
        values = _field_numbers(fields, name)
        if len(values) != 1:
            raise InputError(f"`{name}` must be one number")
        return values[0]

    if kind == "Bernoulli":
        return draft.bernoulli(variable, number("p"))
    if kind == "Categorical":
        probabilities = _field_numbers(fields, "p")
        return draft.Categorical(variable, range(len(probabilities)), probabilities)
    if kind == "Gaussian":
        return draft.Gaussian(variable, number("mean"), number("stdev"))
    if kind == "Uniform":
        return draft.uniform(variable, number("start"), number("end") - number("start"))
    raise draft.unsupported(kind)


def _field_numbers(fields: dict[str, Any], name: str) -> list[float]:
    """Return a field as numbers, whether it is a number, a list, or an array printed as text."""
    if isinstance(fields.get(name), str):
        return _numbers(fields[name])
    return items(fields, name, float) if isinstance(fields.get(name), list) else [field(fields, name, float)]


def _numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in _NUMPY_WRAPPING.sub(" ", text).split()]
    except ValueError:
        raise InputError(f"expected numbers, not {quoted(text.strip())}") from None


def read_json(document: dict[str, Any]) -> Network:
    """Read the nested layout. A node that is written out again under its id is shared."""
    nodes: list[draft.Node] = []
    ids: list[object] = []
    shared: dict[str, int] = {}  # By id and content, so that ids need not be trusted.
    finished: list[int] = []
    stack: list[tuple[Any, bool]] = [(document, False)]
    while stack:
        wrapper, entered = stack.pop()
        if len(expect(wrapper, dict, "a node")) != 1:
            raise InputError("a node must be an object with one key, its class")
        [(kind, entry)] = wrapper.items()
        name = expect(entry, dict, f"the node {quoted(kind)}").get("id", "without an id")
        try:
            below = field(entry, "children", list) if kind in ("Sum", "Product") else []
            if below and not entered:
                stack += [(wrapper, True), *((child, False) for child in reversed(below))]
                continue
            children = [finished.pop() for _ in below][::-1]
            key = repr((kind, children, {key: value for key, value in entry.items() if key != "children"}))
            if key not in shared:
                nodes += _json_nodes(kind, entry, children, len(nodes))
                ids += [name] * (len(nodes) - len(ids))
                shared[key] = len(nodes) - 1
            finished.append(shared[key])
        except InputError as error:
            raise InputError(f"node {name}: {error}") from None
    try:
        return draft.to_network(nodes)
    except NodeError as error:
        raise InputError(f"node {ids[error.node]}: {error.cause}") from None


def _json_nodes(kind: str, entry: dict[str, Any], children: list[int], first: int) -> list[draft.Node]:
    if kind == "Sum":
        return [draft.Sum(children, _field_numbers(entry, "weights"))]
    if kind == "Product":
        return [draft.Product(children)]
    columns = entry.get("scope")
    scope = _as_indices(_numbers(" ".join(map(str, columns)) if isinstance(columns, list) else str(columns)), 0)
    if kind == "CLTree":
        logs = _numbers(str(entry.get("log_factors")))
        # SPFlow indexes a table by the variable's own state first.
        tables = log_tables([[logs[at : at + 4 : 2], logs[at + 1 : at + 4 : 2]] for at in range(0, len(logs), 4)])
        return draft.tree_nodes(scope, _as_indices(_field_numbers(entry, "tree"), -1), tables, first)
    if len(scope) != 1:
        raise draft.unsupported(f"{kind} over {len(scope)} variables")
    if kind == "Histogram":
        breaks, densities = _field_numbers(entry, "breaks"), _field_numbers(entry, "densities")
        return [draft.Histogram(scope[0], breaks, densities, entry.get("meta_type") != "REAL")]
    return [_parametric(kind, scope[0], entry)]


def _as_indices(numbers: list[float], least: int) -> list[int]:
    if not all(number.is_integer() and least <= number < 2**53 for number in numbers):
        raise InputError(f"expected whole numbers from {least} up, not {quoted(numbers)}")
    return [int(number) for number in numbers]
