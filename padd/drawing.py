"""Diagrams for people: one line of text, or a Graphviz drawing."""

import os
from typing import Any

from padd.core.nodes import FRACTION, LEAF, unpacked
from padd.diagram import Diagram
from padd.errors import LimitError
from padd.expression import show
from padd.node_arrays import walk
from padd.plumbing.display import picture_label, write_picture
from padd.queries import size, support

MOST_DRAWN, MOST_INLINE, MOST_SPELLED_OUT = 2000, 150, 9
MOST_NAMES, MOST_SHOWN_TERMS = 6, 32


def _labelled(f: Diagram) -> list[tuple[str, tuple[int, ...]]]:
    """Return each node's variable or leaf as text, with its children, children first."""
    store = f._manager._store
    found: list[tuple[str, tuple[int, ...]]] = []
    with store.lock:
        for level, node, low, high in unpacked(walk(f)):
            if level < LEAF:
                found.append((store.names.variables[level], (low, high)))
            elif level < FRACTION and store.codec.count_terms(node) > MOST_SHOWN_TERMS:
                found.append((f"(more than {MOST_SHOWN_TERMS} terms)", ()))
            else:
                found.append((show(store.codec.decode(node)), ()))
    return found


def summary(f: Diagram) -> str:
    """Return a small diagram in full, and a large one's size and variables."""
    rows = walk(f)
    if len(rows) <= MOST_SPELLED_OUT:
        texts: list[str] = []
        for label, children in _labelled(f):
            texts.append(f"ite({label!r}, {texts[children[1]]}, {texts[children[0]]})" if children else label)
        return f"<Diagram {texts[-1]}>"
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
    for index, (label, children) in enumerate(_labelled(f)):
        graph.node(str(index), graphviz.nohtml(picture_label(label)), shape="ellipse" if children else "box")
        ranks.setdefault(label if children else None, []).append(str(index))
        for child, style in zip(children, ("dashed", "solid"), strict=False):
            graph.edge(str(index), str(child), style=style)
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
