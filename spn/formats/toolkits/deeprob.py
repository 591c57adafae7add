"""DeeProb-kit's JSON: a graph in NetworkX's node-link layout."""

from itertools import chain, compress
from operator import attrgetter
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import numpy as np
from msgspec import UNSET, Meta, Struct, UnsetType, field
from numpy.typing import NDArray

from spn.base.arrays import Longs, offsets
from spn.base.errors import InputError, NodeError
from spn.formats.blocks import positions
from spn.formats.fields import parse_json
from spn.formats.toolkits.draft import Draft, unsupported
from spn.formats.toolkits.ragged import Ragged, refuse
from spn.model.network import Network

_GAP = "its edges leave a gap in `idx`, as when one child was listed twice"
_BATCH = 4096  # So many nodes stay in the cache from one pass over them to the next.

N = TypeVar("N")
_Whole = Annotated[int, Meta(ge=-(2**53), le=2**53)]
_Column = Annotated[int, Meta(ge=0, le=2**53)]
_LogTable = tuple[tuple[float, float], tuple[float, float]]


class _Parameters(Struct, gc=False):
    """Those of every kind of leaf."""

    p: float | UnsetType = UNSET
    mean: float | UnsetType = UNSET
    stddev: float | UnsetType = UNSET
    start: float | UnsetType = UNSET
    width: float | UnsetType = UNSET
    categories: list[_Whole] | UnsetType = UNSET
    probabilities: list[float] | UnsetType = UNSET
    breaks: list[float] | UnsetType = UNSET
    densities: list[float] | UnsetType = UNSET
    tree: list[_Whole] | UnsetType = UNSET
    params: list[_LogTable] | UnsetType = UNSET


class _Node(Struct, gc=False):
    id: _Whole
    kind: str = field(name="class")
    scope: tuple[_Column, ...] = ()
    weights: list[float] | UnsetType = UNSET
    params: _Parameters | UnsetType = UNSET


class _Vertex(Struct, gc=False):
    """Of a lone Chow-Liu tree."""

    id: _Whole
    scope: _Column
    weight: _LogTable


class _Edge(Struct, gc=False):
    source: _Whole
    target: _Whole
    idx: _Whole = 0


class _Graph(Struct, Generic[N]):
    nodes: list[N]
    edges: list[_Edge] = []
    links: list[_Edge] = []  # Their name before NetworkX 3.6.


class _Entries(NamedTuple):
    """Objects of the file, and the node that each describes."""

    node: Longs
    objects: list[Any]

    def field(self, name: str) -> list[Any]:
        values = [*map(attrgetter(name), self.objects)]
        if UNSET in values:
            raise NodeError(int(self.node[values.index(UNSET)]), f"the field `{name}` is missing")
        return values

    def column(self, name: str, kind: type) -> NDArray[Any]:
        return np.fromiter(self.field(name), kind, len(self.node))

    def lists(self, name: str, kind: Any) -> Ragged:
        length = np.fromiter(map(len, lists := self.field(name)), np.int64, len(lists))
        return Ragged(length, np.fromiter(chain.from_iterable(lists), kind, length.sum()))


@np.errstate(all="ignore")  # Numbers that are not finite are refused with their node.
def read(content: bytes) -> Network:
    is_tree = b'"class"' not in content and b'"weight"' in content
    graph: _Graph[Any] = parse_json(content, _Graph[_Vertex] if is_tree else _Graph[_Node])
    nodes, edges, draft = graph.nodes, graph.links or graph.edges, Draft()
    if not nodes:
        raise InputError("the file has no nodes")
    ids, index, *ends = map(_whole_numbers, (nodes, edges, edges, edges), ("id", "idx", "source", "target"))
    del graph, edges
    first, found = positions(ids, np.concatenate(ends))
    for node in ids[first != np.arange(len(ids))][:1]:
        raise InputError(f"node {node} is defined twice")
    for node in np.concatenate(ends)[found < 0][:1]:
        raise InputError(f"an edge mentions node {node}, which is not defined")
    source, target = np.split(found, 2)
    try:
        if is_tree:
            _add_lone_tree(draft, _Entries(first, nodes), source, target)
        else:
            _add_in_batches(draft, nodes, _children(len(ids), source, target, index))
        return draft.to_network()
    except NodeError as error:
        raise NodeError(int(ids[error.node]), error.cause) from None


def _whole_numbers(objects: list[Any], name: str) -> Longs:
    return np.fromiter(map(attrgetter(name), objects), np.int64, len(objects))


def _add_in_batches(draft: Draft, nodes: list[_Node], children: Ragged) -> None:
    """This empties `nodes`: a batch is freed fastest while it is still in the cache."""
    start = offsets(children.length)
    for first in range(0, len(nodes), _BATCH)[::-1]:
        batch, end = nodes[first:], len(nodes)
        below = Ragged(children.length[first:end], children.values[start[first] : start[end]])
        del nodes[first:]
        kinds = np.array([*map(attrgetter("kind"), batch)], dtype=object)
        for kind in dict.fromkeys(kinds.tolist()):
            chosen = kinds == kind
            entries = _Entries(first + np.flatnonzero(chosen), [*compress(batch, chosen.tobytes())])
            _add_nodes(draft, kind, entries, below.select(chosen))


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


def _add_nodes(draft: Draft, kind: str, entries: _Entries, children: Ragged) -> None:
    node = entries.node
    if kind == "Product":
        return draft.products(node, children)
    if kind == "Sum":
        refuse(node, (weights := entries.lists("weights", float)).length != children.length, _GAP)
        return draft.sums(node, children, weights)
    scope = entries.lists("scope", int)
    is_bad = (scope.length == 0) | (children.length > 0)
    refuse(node, is_bad, "a leaf needs a scope of column numbers, and no children")
    if kind not in ("BinaryCLT", "Bernoulli", "Categorical", "Gaussian", "Uniform", "Isotonic"):
        raise unsupported(node, kind)
    own = _Entries(node, entries.field("params"))
    if kind == "BinaryCLT":
        return draft.trees(node, scope, own.lists("tree", int), own.lists("params", (float, (2, 2))))
    refuse(node, scope.length > 1, f"a {kind} leaf takes one variable")
    return _add_leaves(draft, kind, own, scope.values)


def _add_leaves(draft: Draft, kind: str, own: _Entries, variable: Longs) -> None:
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


def _add_lone_tree(draft: Draft, entries: _Entries, parent: Longs, child: Longs) -> None:
    """The whole file is one leaf, whose faults go by the first node."""
    parents = np.full(len(entries.node), -1)
    parents[child] = parent
    parts = entries.column("scope", np.int64), parents, np.array(entries.field("weight"))
    draft.trees(entries.node[:1], *(Ragged(np.array([len(own)]), own) for own in parts))
