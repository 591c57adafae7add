"""Writers for the formats that the product only reads, for networks over binary variables."""

import json
import math

import spn
from spn.formats.listing import each_node
from spn.model.circuit import PRODUCT, SUM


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


def _deeprob(network):
    nodes, edges = [], []
    for node, (kind, variable, children, numbers) in enumerate(each_node(network)):
        own = {"class": "Sum", "weights": numbers} if kind == SUM else {"class": "Product"}
        if not children:
            own = {
                "class": "Categorical",
                "scope": [variable],
                "params": {"categories": [0, 1], "probabilities": numbers},
            }
            own |= {"class": "Bernoulli", "params": {"p": numbers[1]}} if _is_bernoulli(numbers) else {}
        nodes.append(own | {"id": node})
        edges += [{"idx": at, "source": child, "target": node} for at, child in enumerate(children)]
    yield json.dumps({"directed": True, "nodes": nodes, "edges": edges})


def _is_bernoulli(numbers):
    return sum(numbers) == 1 and numbers[0] > 1e-6


def _spflow_leaf(variable, numbers):
    return (
        f"Bernoulli(V{variable}|p={numbers[1]})" if _is_bernoulli(numbers) else f"Categorical(V{variable}|p={numbers})"
    )


def _spflow_named(network):
    for node, (kind, variable, children, numbers) in reversed([*enumerate(each_node(network))]):
        terms = ", ".join(map("{}*n{}".format, numbers, children) if kind == SUM else map("n{}".format, children))
        inner = f"{'Sum' if kind == SUM else 'Product'}Node({terms})"
        yield f"n{node} {inner if children else _spflow_leaf(variable, numbers)}\n"


def _spflow_equation(network):
    texts = []
    for kind, variable, children, numbers in each_node(network):
        below = [texts[child] for child in children]
        inner = " + ".join(map("{}*({})".format, numbers, below)) if kind == SUM else " * ".join(below)
        texts.append(f"({inner})" if children else _spflow_leaf(variable, numbers))
    yield texts[-1]


def _spflow_json(network):
    nodes = []
    for node, (kind, variable, children, numbers) in enumerate(each_node(network)):
        own = {"id": node} | ({"children": [nodes[child] for child in children]} if children else {"scope": [variable]})
        if children:
            nodes.append({"Sum": own | {"weights": numbers}} if kind == SUM else {"Product": own})
        elif _is_bernoulli(numbers):
            nodes.append({"Bernoulli": own | {"p": numbers[1]}})
        else:
            nodes.append({"Categorical": own | {"p": numbers if node % 2 else str(numbers)}})
    yield json.dumps(nodes[-1])


_WRITERS = {
    "nodes-edges": _nodes_edges,
    "libra": _libra,
    "jpc": _jpc,
    "deeprob": _deeprob,
    "spflow-named": _spflow_named,
    "spflow-equation": _spflow_equation,
    "spflow-json": _spflow_json,
}

FORMATS = ("usp", "maxspn", "json", "npz", *_WRITERS)


def save(network, path, name):
    if name not in _WRITERS:
        return spn.save(network, path, name)
    with open(path, "w") as file:
        return file.writelines(_WRITERS[name](network))
