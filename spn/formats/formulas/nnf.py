"""Negation normal form as c2d, dsharp and d4 write it."""

import re
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Floats, Longs, offsets, owners
from spn.base.errors import InputError, NodeError
from spn.base.text import FileError, line_at
from spn.formats.formulas.literals import COMMENT, count_variables
from spn.formats.records import read_records
from spn.model.circuit import PRODUCT, SUM, Circuit, children_first, reorder
from spn.model.flat import INDICATOR, Flat, over_booleans

# A tool's own chatter may stand before the header, on its line.
C2D_HEADER = re.compile(r"nnf[ \t]++([0-9]{1,18}+)[ \t]++[0-9]++[ \t]++([0-9]{1,18}+)[ \t]*+$", re.I | re.M)


class Nnf(NamedTuple):
    flat: Flat  # Not yet checked to be decomposable.
    line: Longs  # By node.
    guessed: bool = False  # Whether nothing stated the number of variables.


def read_c2d(text: str, header: re.Match[str], variables: int | None) -> Nnf:
    header_line, promised = line_at(text, header.start()), int(header[1])
    records = read_records(text[header.end() :], "LAO", comment=COMMENT, first_line=header_line)
    if not len(records.code):
        raise FileError(header_line, "the file has no nodes")
    records.refuse(records.code == 0, "expected a node: `L`, `A` or `O`")
    is_literal, is_sum = records.has("L"), records.has("O")
    literals = records.select(is_literal).expect("L LITERAL", 1)
    count = count_variables(literals.column(0), literals.line, variables, int(header[2]), header_line)

    # Past a sum's decision variable, which nothing relies on, sums and products are laid out alike.
    inner = records._replace(first=records.first + is_sum, size=records.size - is_sum).select(~is_literal)
    inner.expect("A COUNT CHILD ...` or `O VARIABLE COUNT CHILD ...", 1, 1)
    inner.refuse(inner.column(0) != inner.size - 1, "the count differs from the number of children after it")
    degree = np.zeros(len(is_sum), dtype=np.int64)
    degree[~is_literal], child = inner.children(1)
    parent = np.repeat(np.arange(len(degree)), degree)
    for at in np.flatnonzero(child >= parent)[:1]:
        raise FileError(int(records.line[parent[at]]), f"the child {child[at]} is not among the nodes above")
    # Headers often miscount, so a shortfall is a fault only if the last node does not look like a root.
    if len(degree) < promised and (is_literal[-1] or not np.bincount(child, minlength=len(degree))[:-1].all()):
        raise FileError(header_line, f"the header promises {promised:,} nodes, but the file has {len(degree):,}")
    literal = np.zeros(len(degree))
    literal[is_literal] = literals.column(0)
    return _assemble(count, is_sum, literal, degree, child, records.line)


def read_d4(text: str, variables: int | None) -> Nnf:
    records = read_records(text, "oatf", comment=COMMENT)
    nodes = records.select(records.code > 0).expect("o|a|t|f NODE 0", 2)
    edges = records.select(records.code == 0).expect("PARENT CHILD LITERAL ... 0", 3, 1)
    records.refuse(records.numbers[records.first + records.size - 1] != 0, "this line does not end with 0")
    edges = edges._replace(size=edges.size - 1)
    names, lengths, found = nodes.whole(0, "node", 1), edges.size - 2, edges.rest(2)
    count = count_variables(found, np.repeat(edges.line, lengths), variables)

    by_name = np.argsort(names, kind="stable")
    for at in by_name[1:][np.diff(names[by_name]) == 0][:1]:
        raise FileError(int(nodes.line[at]), f"node {names[at]} is declared twice")
    if 1 not in names:
        raise InputError("the root, node 1, is not declared")
    ends = np.stack([edges.whole(0, "node"), edges.whole(1, "node")])
    parent, below = places = by_name[np.searchsorted(names[by_name], ends).clip(max=len(names) - 1)]
    for edge, end in np.argwhere((names[places] != ends).T)[:1]:
        raise FileError(int(edges.line[edge]), f"node {ends[end, edge]} is not declared")
    edges.refuse(nodes.has("t", "f")[parent], "a `t` or `f` node cannot have a child")
    degree = np.bincount(parent, minlength=len(names))
    nodes.refuse(nodes.has("o", "a") & (degree == 0), "this node has no child; is the file cut short?")

    # The nodes are: the literals; the declared nodes; and for each edge, its child times its literals.
    literals, literal_node = np.unique(found, return_inverse=True)
    first_edge = len(literals) + len(names)
    factors = np.insert(literal_node, offsets(lengths)[:-1], len(literals) + below)
    nothing = np.zeros(len(literals), dtype=np.int64)
    raw = _assemble(
        count,
        np.concatenate((nothing, nodes.has("o", "f"), np.zeros_like(lengths))).astype(np.bool_),
        np.concatenate((literals, np.zeros(len(names) + len(lengths)))),
        np.concatenate((nothing, degree, lengths + 1)),
        np.concatenate((first_edge + np.argsort(parent, kind="stable"), factors)),
        np.concatenate((nothing, nodes.line, edges.line)),
    )
    finished = nodes.line.copy()
    np.maximum.at(finished, parent, edges.line)
    nnf = _sort(raw, np.concatenate((nothing, 2 * finished + 1, 2 * edges.line)), len(literals) + by_name[0])
    return nnf._replace(guessed=variables is None)


def _assemble(count: int, is_sum: Bools, literal: Floats, degree: Longs, child: Longs, line: Longs) -> Nnf:
    kind = np.where(literal != 0, INDICATOR, np.where(is_sum, SUM, PRODUCT)).astype(np.uint8)
    circuit = Circuit(kind, np.abs(literal).astype(np.int32) - 1, offsets(degree), child.astype(np.int32))
    return Nnf(over_booleans(count, circuit, (literal > 0).astype(np.int64))._replace(decomposable=False), line)


def _sort(nnf: Nnf, finished: Longs, root: int) -> Nnf:
    """Put children first. d4 itself finishes them first, and then no walk is needed."""
    order = np.argsort(finished, kind="stable")
    circuit = reorder(nnf.flat.circuit, order)[0]
    if order[-1] != root or (circuit.child >= owners(circuit.start)).any():
        try:
            order = children_first(nnf.flat.circuit, root)
        except NodeError as error:
            raise FileError(int(nnf.line[error.node]), error.cause) from None
        circuit = reorder(nnf.flat.circuit, order)[0]
    return Nnf(nnf.flat._replace(circuit=circuit, detail=nnf.flat.detail[order]), nnf.line[order])
