"""DeeProb-kit's JSON: a graph in NetworkX's node-link layout."""

import math
from array import array
from itertools import pairwise
from typing import Any

from spn.base.errors import InputError, NodeError
from spn.formats import draft
from spn.formats.fields import field, items, log_tables
from spn.model.network import Network


def read(document: dict[str, Any]) -> Network:
    entries = items(document, "nodes", dict)
    links = items(document, "links" if "links" in document else "edges", dict)
    ids = [field(entry, "id", int) for entry in entries]
    position = {node: position for position, node in enumerate(ids)}
    if len(position) < len(ids):
        raise InputError(f"node {next(n for at, n in enumerate(ids) if position[n] != at)} is defined twice")
    ends = [(field(link, "source", int), field(link, "target", int)) for link in links]
    for node in (node for pair in ends for node in pair if node not in position):
        raise InputError(f"an edge mentions node {node}, which is not defined")
    if entries and not any("class" in entry for entry in entries):
        return _lone_tree(entries, {position[child]: position[parent] for parent, child in ends})

    children: list[dict[int, int]] = [{} for _ in entries]
    for link, (child, parent) in zip(links, ends, strict=True):
        if children[position[parent]].setdefault(field(link, "idx", int), position[child]) != position[child]:
            raise InputError(f"node {parent}: two of its edges have the idx {link['idx']}")
    nodes: list[draft.Node] = [draft.Product(())] * len(entries)
    for number, entry in enumerate(entries):
        try:
            *parts, nodes[number] = _nodes(entry, children[number], len(nodes))
        except InputError as error:
            raise NodeError(ids[number], str(error)) from None
        nodes += parts
        ids += [ids[number]] * len(parts)
    try:
        return draft.to_network(nodes)
    except NodeError as error:
        raise NodeError(ids[error.node], error.cause) from None


def _nodes(entry: dict[str, Any], children: dict[int, int], first: int) -> list[draft.Node]:
    """Return an entry's node, after any others that it needs, which are numbered from `first`."""
    kind = field(entry, "class", str)
    if kind in ("Sum", "Product"):
        weights = items(entry, "weights", float) if kind == "Sum" else None
        if sorted(children) != list(range(len(children if weights is None else weights))):
            raise InputError("its edges leave a gap in `idx`, as when one child was listed twice")
        ordered = [children[index] for index in range(len(children))]
        return [draft.Product(ordered) if weights is None else draft.Sum(ordered, weights)]
    scope = items(entry, "scope", int)
    if min(scope, default=-1) < 0 or children:
        raise InputError("a leaf needs a scope of column numbers, and no children")
    if kind == "BinaryCLT":
        parameters = field(entry, "params", dict)
        tables = log_tables(field(parameters, "params", list))
        return draft.tree_nodes(scope, items(parameters, "tree", int), tables, first)
    leaf = _leaf(kind, scope[0], entry.get("params"))
    if len(scope) > 1:
        raise InputError(f"a {kind} leaf takes one variable")
    return [leaf]


def _leaf(kind: str, variable: int, parameters: Any) -> draft.Leaf:
    if kind == "Bernoulli":
        return draft.bernoulli(variable, field(parameters, "p", float))
    if kind == "Categorical":
        labels = items(parameters, "categories", int)
        return draft.Categorical(variable, labels, items(parameters, "probabilities", float))
    if kind == "Gaussian":
        return draft.Gaussian(variable, field(parameters, "mean", float), field(parameters, "stddev", float))
    if kind == "Uniform":
        return draft.uniform(variable, field(parameters, "start", float), field(parameters, "width", float))
    if kind == "Isotonic":
        return _isotonic(variable, items(parameters, "breaks", float), items(parameters, "densities", float))
    raise draft.unsupported(kind)


def _isotonic(variable: int, breaks: list[float], heights: list[float]) -> draft.Histogram:
    """DeeProb-kit keeps breaks in single precision, leaves the first one out, and scales the area to 1."""
    edges = array("f", breaks).tolist()
    area = sum(height * (b - a) for height, (a, b) in zip(heights, pairwise(edges), strict=False))
    if not 0 < area < math.inf:
        raise InputError("an Isotonic leaf needs rising breaks and a positive density")
    edges = [math.nextafter(edge, math.inf) if edge == edges[0] else edge for edge in edges]
    return draft.Histogram(variable, edges, [height / area for height in heights])


def _lone_tree(entries: list[dict[str, Any]], parent: dict[int, int]) -> Network:
    scope = [field(entry, "scope", int) for entry in entries]
    if min(scope) < 0:
        raise InputError("a `scope` must be a column number")
    tables = log_tables([field(entry, "weight", list) for entry in entries])
    return draft.to_network(draft.tree_nodes(scope, [parent.get(i, -1) for i in range(len(scope))], tables, 0))
