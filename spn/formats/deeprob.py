"""DeeProb-kit's JSON: a graph in NetworkX's node-link layout."""

from itertools import chain
from typing import Any

import numpy as np

from spn.base.arrays import Longs, offsets
from spn.base.errors import InputError, NodeError
from spn.formats.blocks import positions
from spn.formats.draft import TREE_LAYOUT, Draft, unsupported
from spn.formats.entries import Entries, Ragged, by_kind, field_array, refuse
from spn.formats.fields import field
from spn.model.network import Network

_GAP = "its edges leave a gap in `idx`, as when one child was listed twice"


@np.errstate(all="ignore")  # Numbers that are not finite are refused with their node.
def read(document: dict[str, Any]) -> Network:
    nodes, links = _listed(document, "nodes"), _listed(document, "links" if "links" in document else "edges")
    is_tree = bool(nodes.objects) and not any(isinstance(own, dict) and "class" in own for own in nodes.objects)
    ids = _whole_numbers(nodes, "id")
    ends = np.concatenate([_whole_numbers(links, name) for name in ("source", "target")])
    first, found = positions(ids, ends)
    for node in ids[first != nodes.node][:1]:
        raise InputError(f"node {node} is defined twice")
    for node in ends[found < 0][:1]:
        raise InputError(f"an edge mentions node {node}, which is not defined")
    source, target = np.split(found, 2)
    try:
        if is_tree:
            return _lone_tree(nodes, source, target)
        children, draft = _children(len(ids), source, target, _whole_numbers(links, "idx")), Draft()
        for kind, chosen in by_kind(nodes.column("class", str).tolist()):
            _add_nodes(draft, kind, nodes.select(chosen), children.select(chosen))
        return draft.to_network()
    except NodeError as error:
        raise NodeError(int(ids[error.node]), error.cause) from None


def _listed(document: dict[str, Any], name: str) -> Entries:
    objects = field(document, name, list)
    return Entries(np.arange(len(objects)), objects)


def _whole_numbers(entries: Entries, name: str) -> Longs:
    """Read a field at whose fault no node can be named."""
    try:
        return entries.column(name, int)
    except NodeError as error:
        raise InputError(error.cause) from None


def _children(count: int, child: Longs, parent: Longs, index: Longs) -> Ragged:
    order = np.lexsort((index, parent))
    child, parent, index = child[order], parent[order], index[order]
    repeats = np.flatnonzero((parent[1:] == parent[:-1]) & (index[1:] == index[:-1]))
    for at in repeats[child[repeats] != child[repeats + 1]][:1]:
        raise NodeError(int(parent[at]), f"two of its edges have the idx {index[at]}")
    child, parent, index = (np.delete(own, repeats) for own in (child, parent, index))
    children = Ragged(np.bincount(parent, minlength=count), child)
    refuse(parent, index != children.place, _GAP)
    return children


def _add_nodes(draft: Draft, kind: str, entries: Entries, children: Ragged) -> None:
    node = entries.node
    if kind == "Product":
        return draft.products(node, children)
    if kind == "Sum":
        refuse(node, (weights := entries.lists("weights", float)).length != children.length, _GAP)
        return draft.sums(node, children, weights)
    scope = entries.lists("scope", int)
    is_bad = (scope.length == 0) | (scope.tally(scope.values < 0) > 0) | (children.length > 0)
    refuse(node, is_bad, "a leaf needs a scope of column numbers, and no children")
    if kind not in ("BinaryCLT", "Bernoulli", "Categorical", "Gaussian", "Uniform", "Isotonic"):
        raise unsupported(node, kind)
    own = entries.within("params")
    if kind == "BinaryCLT":
        return draft.trees(node, scope, own.lists("tree", int), _log_tables(node, own.lists("params", list)))
    refuse(node, scope.length > 1, f"a {kind} leaf takes one variable")
    return _add_leaves(draft, kind, own, scope.values)


def _add_leaves(draft: Draft, kind: str, own: Entries, variable: Longs) -> None:
    match kind:
        case "Bernoulli":
            draft.bernoullis(own.node, variable, own.column("p", float))
        case "Categorical":
            draft.categoricals(own.node, variable, own.lists("probabilities", float), own.lists("categories", int))
        case "Gaussian":
            draft.gaussians(own.node, variable, own.column("mean", float), own.column("stddev", float))
        case "Uniform":
            draft.uniforms(own.node, variable, own.column("start", float), own.column("width", float))
        case "Isotonic":
            shapes = _isotonic(own.node, own.lists("breaks", float), own.lists("densities", float))
            draft.histograms(own.node, variable, *shapes, may_count=np.zeros(len(variable), dtype=np.bool_))


def _isotonic(node: Longs, breaks: Ragged, heights: Ragged) -> tuple[Ragged, Ragged]:
    """DeeProb-kit keeps breaks in single precision, leaves the first one out, and scales the area to 1."""
    refuse(node, breaks.length != heights.length + 1, "a histogram needs one more break than densities")
    edges = breaks._replace(values=breaks.values.astype(np.float32).astype(np.float64))
    left, right = edges.pairs()
    area = np.bincount(heights.owner, heights.values * (right - left), len(node))
    refuse(node, ~((area > 0) & (area < np.inf)), "an Isotonic leaf needs rising breaks and a positive density")
    is_first = edges.values == edges.ends()[0][edges.owner]
    edges.values[is_first] = np.nextafter(edges.values[is_first], np.inf)
    return edges, heights._replace(values=heights.values / area[heights.owner])


def _log_tables(node: Longs, tables: Ragged) -> Ragged:
    """Flatten each node's lists of 2 by 2 tables."""
    for kind in list, float:
        refuse(node, tables.tally(np.fromiter(map(len, tables.values), np.int64) != 2) > 0, TREE_LAYOUT)
        if (values := field_array(parts := [*chain.from_iterable(tables.values)], kind)) is None:
            at = next(at for at, part in enumerate(parts) if field_array([part], kind) is None)
            raise NodeError(int(node[offsets(tables.length).searchsorted(at // 2, "right") - 1]), TREE_LAYOUT)
        tables = Ragged(2 * tables.length, values)
    return tables


def _lone_tree(entries: Entries, parent: Longs, child: Longs) -> Network:
    """The whole file is one leaf, whose faults go by the first node."""
    scope, parents, draft = entries.column("scope", int), np.full(len(entries.node), -1), Draft()
    refuse(entries.node, scope < 0, "a `scope` must be a column number")
    logs = _log_tables(entries.node, Ragged.of(entries.column("weight", list))).values
    parents[child] = parent
    draft.trees(entries.node[:1], *(Ragged(np.array([len(own)]), own) for own in (scope, parents, logs)))
    return draft.to_network()
