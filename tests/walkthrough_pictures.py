"""Draw the pictures of docs/walkthrough.md from the page's own code: python -m tests.walkthrough_pictures"""

import contextlib
import itertools
import re
import tempfile
from pathlib import Path

import graphviz

import padd
import spn

DOCS = Path(__file__).parents[1] / "docs"
FONT = {"fontname": "Helvetica"}


def page_names():
    """Run the page up to its last picture."""
    text, names = (DOCS / "walkthrough.md").read_text(encoding="utf-8").rpartition("images/")[0], {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec("".join(re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)), names)
    return names


def graph_picture(neighbours):
    picture = graphviz.Graph(graph_attr={"rankdir": "LR"}, node_attr=FONT)
    picture.edges(sorted((one, other) for one in neighbours for other in neighbours[one] if one < other))
    return picture


def path_picture(path, factor_names):
    picture = graphviz.Digraph(graph_attr={"rankdir": "LR"}, node_attr=FONT | {"shape": "Mrecord"}, edge_attr=FONT)
    for at, (variables, factors) in enumerate(path.clusters):
        picture.node(str(at), f"{', '.join(factor_names[index] for index in factors)} | {', '.join(variables)}")
    for at, (left, right) in enumerate(itertools.pairwise(path.clusters)):
        shared = sorted(set(left.variables) & set(right.variables))
        picture.edge(str(at), str(at + 1), f"μ{at + 1}({', '.join(shared)})")
    return picture


def main():
    page, diagrams = page_names(), ["C1", "A1", "W1", "C2", "A2", "W2"]
    pictures = {name: spn.draw(page[name]) for name in ("network", "binary")}
    pictures |= {name: padd.draw(padd.round(page[name], 3)) for name in (*diagrams, "distribution", "mu1", "mu2")}
    pictures |= {"graph": graph_picture(page["graph"]), "path": path_picture(page["path"], diagrams)}
    for name, picture in pictures.items():
        (DOCS / "images/walkthrough" / f"{name}.svg").write_bytes(picture.pipe("svg"))


if __name__ == "__main__":
    main()
