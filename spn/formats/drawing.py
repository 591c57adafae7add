"""Pictures of networks, through Graphviz."""

import os
from typing import Any

import graphviz

from padd.plumbing.display import picture_label, write_picture
from spn.base.errors import InputError
from spn.model.circuit import PRODUCT, SUM
from spn.model.leaves import families
from spn.model.network import Network

MAX_EDGES = 1_000  # Graphviz lays out this many in seconds, and ten times as many in hours.


def draw(network: Network, path: str | os.PathLike[str] | None = None, *, max_edges: int = MAX_EDGES) -> Any:
    """Return a `graphviz.Digraph` of the network, which a notebook shows, and write it to `path` if given.

    The suffix chooses the format. All but `.dot` and `.gv` need Graphviz's `dot` program.
    Of a network with more than `max_edges`, the top is drawn, and dashed outlines mark where it goes on.

    Raises:
        InputError: the suffix is unknown, or Graphviz is needed and missing.
    """
    if max_edges < 0:
        raise InputError(f"the number of edges to draw cannot be {max_edges}")
    graph = graphviz.Digraph(
        graph_attr={"ordering": "out", "nslimit": "5", "mclimit": "0.5"},
        node_attr={"fontname": "Helvetica", "fontsize": "11", "style": "filled"},
        edge_attr={"fontname": "Helvetica", "fontsize": "9", "arrowsize": "0.6"},
    )
    kind, _, start, child = network.circuit
    queue, room = [len(kind) - 1], max_edges
    seen = set(queue)
    for node in queue:  # Breadth first.
        edges = range(start[node], start[node + 1])
        graph.node(str(node), **_look(network, node), style="filled" + ",dashed" * (len(edges) > room))
        for edge in edges[:room]:
            weight = f" {network.parameters.weight[edge]:.3g}" if kind[node] == SUM else None
            graph.edge(str(node), str(child[edge]), label=weight)
            if child[edge] not in seen:
                seen.add(child[edge])
                queue.append(child[edge])
        room = max(room - len(edges), 0)
    if len(child) > max_edges:
        graph.attr(label=f"The top {max_edges:,} of {len(child):,} edges", fontname="Helvetica")
    if path is not None:
        try:
            write_picture(graph, path)
        except ValueError as error:
            raise InputError(str(error)) from None
    return graph


def _look(network: Network, node: int) -> dict[str, str]:
    kind = network.circuit.kind[node]
    if kind in (SUM, PRODUCT):
        label, colour = ("+", "#fde9c8") if kind == SUM else ("\u00d7", "#d6e6f8")
        return {"label": label, "shape": "circle", "fillcolor": colour, "width": "0.35", "fixedsize": "true"}
    [family] = (family for family in families(network) if family.kind == kind)
    lines = family.describe(int(family.nodes.searchsorted(node)), network.variables)
    return {"label": graphviz.nohtml(r"\n".join(map(picture_label, lines))), "shape": "box", "fillcolor": "#e6f2e0"}
