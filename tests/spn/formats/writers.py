"""Writers for the formats that the product only reads, laid out as their own libraries do it.

All take networks over binary variables. Those of SPFlow and DeeProb-kit also take other leaves.
"""

import json
import math
from itertools import pairwise

import spn
from spn.formats.listing import each_node
from spn.model.circuit import PRODUCT, SUM
from spn.model.leaves import TABLE
from spn.model.leaves.gaussian import Gaussian


def _log(weight):
    return math.log(weight) if weight else -math.inf


def _nodes_edges(network):
    yield "##NODES##\n"
    for node, (kind, variable, _, numbers) in enumerate(each_node(network)):
        leaf = f"LEAVE,{variable},{','.join(map(str, numbers))}"
        yield f"{node},{'SUM' if kind == SUM else 'PRD' if kind == PRODUCT else leaf}\n"
    yield "##EDGES##\n"
    for node, (kind, _, children, weights) in enumerate(each_node(network)):
        for child, weight in zip(children, weights, strict=False):
            yield f"{node},{child},{weight}\n" if kind == SUM else f"{node},{child}\n"


def _libra(network):
    width = len(network.variables)
    yield f"({' '.join('2' * width)})\n"
    yield from (f"v {slot // 2} {slot % 2}\n" for slot in range(2 * width))
    place, count = [], 2 * width
    for kind, variable, children, numbers in each_node(network):
        below = [place[child] for child in children] if children else [2 * variable, 2 * variable + 1]
        if kind != PRODUCT:
            for position, (child, weight) in enumerate(zip(below, numbers, strict=True)):
                yield f"n {weight}\n* {count} {child}\n"
                below[position], count = count + 1, count + 2
        yield f"{'*' if kind == PRODUCT else '+'} {' '.join(map(str, below))}\n"
        place.append(count)
        count += 1
    yield "EOF\n"


def _jpc(network):
    size = len(network.circuit.kind)
    yield f"jpc {size}\n"
    for variable in range(len(network.variables)):
        yield f"L {size + 2 * variable} 0 -{variable + 1}\nL {size + 2 * variable + 1} 0 {variable + 1}\n"
    for node, (kind, variable, children, numbers) in enumerate(each_node(network)):
        below = children or [size + 2 * variable, size + 2 * variable + 1]
        terms = below if kind == PRODUCT else map("{} {}".format, below, map(_log, numbers))
        yield f"{'P' if kind == PRODUCT else 'S'} {node} 0 {len(below)} {' '.join(map(str, terms))}\n"


def _described(network):
    """Yield each node's class as SPFlow names it, its variables, its children and its numbers by name."""
    scopes = []
    for node, (kind, variable, children, numbers) in enumerate(each_node(network)):
        spanning = children if kind == PRODUCT else children[:1]
        scopes.append([own for child in spanning for own in scopes[child]] or [variable])
        if children:
            name, own = ("Sum", {"weights": numbers}) if kind == SUM else ("Product", {})
        elif kind == Gaussian.kind:
            name, own = "Gaussian", {"mean": numbers[0], "stdev": numbers[1]}
        elif kind != TABLE:
            breaks, densities = numbers[: len(numbers) // 2 + 1], numbers[len(numbers) // 2 + 1 :]
            middles = [(left + right) / 2 for left, right in pairwise(breaks)]
            name, own = "Histogram", {"breaks": breaks, "densities": densities, "bin_repr_points": middles}
        elif len(numbers) == 2 and sum(numbers) == 1 and numbers[0] > 1e-6:
            name, own = "Bernoulli", {"p": numbers[1]}
        else:
            name, own = "Categorical", {"p": numbers}
        yield name, scopes[node], children, own


def _deeprob(network):
    nodes, edges = [], []
    for node, (name, scope, children, own) in enumerate(_described(network)):
        if name == "Categorical":
            own = {"categories": [*range(len(own["p"]))], "probabilities": own["p"]}
        elif name == "Gaussian":
            own = {"mean": own["mean"], "stddev": own["stdev"]}
        elif name == "Histogram":
            name, own = "Isotonic", {"densities": own["densities"], "breaks": own["breaks"]}
        nodes.append({"class": name, "scope": scope} | (own if children else {"params": own}) | {"id": node})
        edges += [{"idx": at, "source": child, "target": node} for at, child in enumerate(children)]
    yield json.dumps({"directed": True, "multigraph": False, "graph": {}, "nodes": nodes, "edges": edges})


def _spflow_leaf(name, scope, own):
    if name == "Histogram":
        fields = ("[" + ",".join(f"{number:.4f}" for number in numbers) + "]" for numbers in own.values())
    else:
        fields = map("{0[0]}={0[1]}".format, own.items())
    return f"{name}(V{scope[0]}|{';'.join(fields)})"


def _spflow_named(network):
    nodes = [*_described(network)]
    labels = [f"{name}Node_{node}" for node, (name, *_) in enumerate(nodes)]
    stack = [(len(nodes) - 1, 0)]
    while stack:
        node, depth = stack.pop()
        if node is None:
            yield "\t" * depth + "}\n"
            continue
        name, scope, children, own = nodes[node]
        terms = [labels[child] for child in children]
        terms = map("{}*{}".format, own["weights"], terms) if name == "Sum" else terms
        body = f"{name}Node({', '.join(terms)}){{" if children else _spflow_leaf(name, scope, own)
        yield "\t" * depth + f"{labels[node]} {body}\n"
        stack += [(child, depth + 1) for child in [*children, None][::-1] if children]


def _spflow_equation(network):
    texts = []
    for name, scope, children, own in _described(network):
        below = [texts[child] for child in children]
        inner = " + ".join(map("{}*({})".format, own["weights"], below)) if name == "Sum" else " * ".join(below)
        texts.append(f"({inner})" if children else _spflow_leaf(name, scope, own))
    yield texts[-1]


def _spflow_json(network):
    nodes = []
    for node, (name, scope, children, own) in enumerate(_described(network)):
        if children:
            own |= {"children": [nodes[child] for child in children]}
        elif name == "Histogram":
            own |= {"meta_type": "REAL", "type": "CATEGORICAL"}
        elif name == "Categorical" and node % 2:  # It prints an array that a user gave it.
            own = {"p": str(own["p"]).replace(",", "")}
        nodes.append({name: own | {"id": node, "scope": scope}})
    yield json.dumps(nodes[-1], sort_keys=True)


_WRITERS = {
    "nodes-edges": _nodes_edges,
    "libra": _libra,
    "jpc": _jpc,
    "deeprob": _deeprob,
    "spflow-named": _spflow_named,
    "spflow-equation": _spflow_equation,
    "spflow-json": _spflow_json,
}

WITH_ANY_LEAVES = ("deeprob", "spflow-named", "spflow-equation", "spflow-json")
FORMATS = ("usp", "maxspn", "json", "npz", *_WRITERS)


def save(network, path, name):
    if name not in _WRITERS:
        return spn.save(network, path, name)
    with open(path, "w") as file:
        return file.writelines(_WRITERS[name](network))
