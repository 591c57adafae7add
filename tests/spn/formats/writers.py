"""Writers for the formats that the product only reads, for networks over binary variables."""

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


_WRITERS = {"nodes-edges": _nodes_edges, "libra": _libra, "jpc": _jpc}

FORMATS = ("usp", "maxspn", "json", "npz", *_WRITERS)


def save(network, path, name):
    if name not in _WRITERS:
        return spn.save(network, path, name)
    with open(path, "w") as file:
        return file.writelines(_WRITERS[name](network))
