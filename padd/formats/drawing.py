"""Diagrams for people: one line of text, or a Graphviz drawing."""

import os
from typing import Any, NamedTuple

from padd.core.codec import Codec, count_terms
from padd.core.nodes import FRACTION, LEAF, LINEAR, unpacked
from padd.core.states import BIT, State
from padd.diagram import Diagram, walk
from padd.errors import LimitError
from padd.expression import show
from padd.plumbing.display import picture_label, write_picture
from padd.structure.layers import axis_of
from padd.structure.queries import size, support

MOST_DRAWN, MOST_INLINE, MOST_SPELLED_OUT = 2000, 150, 9
MOST_NAMES, MOST_SHOWN_TERMS = 6, 32


class _Shown(NamedTuple):
    """A node as people see it: a whole variable with the states that lead to each child, or a leaf."""

    label: str
    children: dict[int, list[State]]
    is_categorical: bool = False


def _shown_nodes(f: Diagram) -> dict[int, _Shown]:
    """Return the nodes by their rows, children first."""
    store = f._manager._store
    found: dict[int, _Shown] = {}
    with store.lock:
        rows = walk(f)
        reached = {len(rows) - 1}
        for row, (level, node, _, _) in reversed(list(enumerate(unpacked(rows)))):
            if row in reached and level < LEAF:
                axis = axis_of(store.names, store.names.variables[level])
                found[row] = _Shown(axis.name, {}, axis.states is not BIT)
                for state, child in axis.branches(rows, row):
                    found[row].children.setdefault(child, []).append(state)
                    reached.add(child)
            elif level >= LEAF:
                found[row] = _Shown(_leaf_text(store.codec, level, node), {})
    return dict(reversed(found.items()))


def _leaf_text(codec: Codec, level: int, node: int) -> str:
    if level < LINEAR:
        try:
            leaf = codec.expand(node, MOST_SHOWN_TERMS**2)
        except LimitError:
            return f"(a polynomial of {len(codec.table.walk(node, FRACTION)):,} nodes)"
        is_long = len(leaf.terms) > MOST_SHOWN_TERMS
    else:
        is_long = level < FRACTION and count_terms(codec.table.walk(node, FRACTION)) > MOST_SHOWN_TERMS
    return f"(more than {MOST_SHOWN_TERMS} terms)" if is_long else show(codec.decode(node))


def _listing(states: list[State]) -> str:
    return ", ".join(map(str, states[:MOST_NAMES])) + ", ..." * (len(states) > MOST_NAMES)


def summary(f: Diagram) -> str:
    """Return a small diagram in full, and a large one's size and variables."""
    rows = walk(f)
    if len(rows) <= MOST_SPELLED_OUT:
        texts: dict[int, str] = {}
        for row, (label, children, is_categorical) in _shown_nodes(f).items():
            if is_categorical:
                cases = "; ".join(f"{_listing(states)}: {texts[child]}" for child, states in children.items())
                texts[row] = f"select({label!r}; {cases})"
            else:
                texts[row] = (
                    f"ite({label!r}, {', '.join(texts[child] for child in reversed(children))})" if children else label
                )
        return f"<Diagram {texts[row]}>"
    names = support(f)
    shown = ", ".join(map(repr, names[:MOST_NAMES]))
    if len(names) > MOST_NAMES:
        shown += f" and {len(names) - MOST_NAMES:,} more"
    leaves = f"{(rows['level'] >= LEAF).sum():,} {'numeric' if f.is_numeric else 'symbolic'} leaves"
    return f"<Diagram of {len(rows):,} nodes with {leaves}, on {shown}>"


def draw(f: Diagram, path: str | os.PathLike[str] | None = None) -> Any:
    """Return a `graphviz.Digraph` of `f`, in which low edges are dashed, and write it if `path` is given.

    The suffix of `path` chooses the format. All but `.dot` and `.gv` need Graphviz's `dot` program.
    """
    import graphviz

    if (count := size(f)) > MOST_DRAWN:
        raise LimitError(f"a drawing may have {MOST_DRAWN:,} nodes, not {count:,}; restrict the diagram first")
    graph = graphviz.Digraph(node_attr={"fontname": "Helvetica", "height": "0.4"}, edge_attr={"arrowsize": "0.6"})
    ranks: dict[str | None, list[str]] = {}
    for index, (label, children, is_categorical) in _shown_nodes(f).items():
        graph.node(str(index), graphviz.nohtml(picture_label(label)), shape="ellipse" if children else "box")
        ranks.setdefault(label if children else None, []).append(str(index))
        for child, states in children.items():
            if is_categorical:
                graph.edge(str(index), str(child), graphviz.nohtml(picture_label(_listing(states))))
            else:
                graph.edge(str(index), str(child), style="solid" if states == [1] else "dashed")
    graph.body += [f"\t{{rank=same {' '.join(members)}}}\n" for members in ranks.values()]
    if path is not None:
        write_picture(graph, path)
    return graph


def inline_svg(f: Diagram) -> str | None:
    """Return what a notebook shows. It falls back on `repr` if the diagram is large or `dot` is missing."""
    import graphviz

    try:
        return draw(f).pipe("svg", encoding="utf-8") if size(f) <= MOST_INLINE else None
    except graphviz.ExecutableNotFound:
        return None
