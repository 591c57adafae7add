"""Pictures of networks, through Graphviz."""

import os
from typing import Any

import graphviz

from padd.plumbing.display import picture_label, write_picture
from spn.base.errors import InputError
from spn.model.circuit import PRODUCT, SUM
from spn.model.graphical import AnyModel, GraphicalModel, as_model
from spn.model.leaves import families
from spn.model.network import Network

MAX_EDGES = 1_000  # Graphviz lays out this many in seconds, and ten times as many in hours.


def draw(network: AnyModel, path: str | os.PathLike[str] | None = None, *, max_edges: int = MAX_EDGES) -> Any:
    """Return a `graphviz.Digraph` of the network, which a notebook shows, and write it to `path` if given.

    The suffix chooses the format. All but `.dot` and `.gv` need Graphviz's `dot` program.
    Of a network with more than `max_edges`, the top is drawn, and dashed outlines mark where it goes on.
    A graphical model is drawn as its variables, and the arcs or tables that join them.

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
    if isinstance(network := as_model(network), Network):
        _add_circuit(graph, network, max_edges)
    else:
        _add_variables(graph, network, max_edges)
    if count_edges(network) > max_edges:
        graph.attr(label=f"The top {max_edges:,} of {count_edges(network):,} edges", fontname="Helvetica")
    if path is not None:
        try:
            write_picture(graph, path)
        except ValueError as error:
            raise InputError(str(error)) from None
    return graph


def count_edges(network: AnyModel) -> int:
    return len(network.circuit.child) if isinstance(network, Network) else len(_links(network))


def _add_circuit(graph: Any, network: Network, max_edges: int) -> None:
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


def _links(model: GraphicalModel) -> list[tuple[str, str]]:
    """Return the arcs of a Bayesian network. In a Markov network, a table of more than two variables is a node."""
    links = []
    for number, scope in enumerate(model.scopes):
        if model.is_bayesian or len(scope) == 2:
            links += [(str(parent), str(scope[-1])) for parent in scope[:-1]]
        elif len(scope) > 2:
            links += [(f"t{number}", str(member)) for member in scope]
    return links


def _add_variables(graph: Any, model: GraphicalModel, max_edges: int) -> None:
    links = _links(model)
    drawn, cut = ({end for link in part for end in link} for part in (links[:max_edges], links[max_edges:]))
    alone = [node for node in map(str, range(len(model.names))) if node not in drawn and node not in cut]
    for node in sorted(drawn.union(alone[: max(max_edges, MAX_EDGES)]), key=lambda node: (len(node), node)):
        style = "filled" + ",dashed" * (node in cut)
        if node.startswith("t"):
            graph.node(node, "", shape="square", width="0.12", fillcolor="black", style=style)
        else:
            graph.node(node, graphviz.nohtml(picture_label(model.names[int(node)])), fillcolor="#e6f2e0", style=style)
    for tail, head in links[:max_edges]:
        graph.edge(tail, head, dir="forward" if model.is_bayesian else "none")


def _look(network: Network, node: int) -> dict[str, str]:
    kind = network.circuit.kind[node]
    if kind in (SUM, PRODUCT):
        label, colour = ("+", "#fde9c8") if kind == SUM else ("\u00d7", "#d6e6f8")
        return {"label": label, "shape": "circle", "fillcolor": colour, "width": "0.35", "fixedsize": "true"}
    [family] = (family for family in families(network) if family.kind == kind)
    lines = family.describe(int(family.nodes.searchsorted(node)), network.variables)
    return {"label": graphviz.nohtml(r"\n".join(map(picture_label, lines))), "shape": "box", "fillcolor": "#e6f2e0"}
