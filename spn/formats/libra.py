"""Libra's arithmetic circuits, and its directories that hold a network over such circuits."""

import math
import re
from pathlib import Path

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Bools, Floats, Longs, offsets
from spn.base.errors import InputError
from spn.base.text import FileError, reading
from spn.formats import blocks, maxspn
from spn.formats.records import Records, read_records
from spn.model.network import Network
from spn.model.variables import numbered_variables

_NODE_LINE = re.compile(r"^[^\S\n]*+n[^\S\n]++(\d{1,9})[^\S\n]++(\S++).*", re.MULTILINE | re.IGNORECASE)


def circuit_nodes(records: Records, sizes: Longs, *, normalized: bool = False) -> blocks.NodeBlock:
    """Fold a circuit's constants into the weights of its sums. The root's id is the number of records."""
    size = len(records.code)
    is_sum, is_product, is_constant = records.has("+"), records.has("*"), records.has("n")
    constants = records.select(is_constant).expect("n VALUE", 1)
    value = constants.column(0)
    constants.refuse(~(value >= 0) | np.isinf(value), "a constant must be a finite number from 0 up")
    records.select(is_sum).expect("+ CHILD ...", 1, 1)
    degree = np.where(is_sum | is_product, records.size, 0)
    _, child = records.select(is_sum | is_product).children(0)
    parent = np.repeat(np.arange(size), degree)
    for at in np.flatnonzero(child >= parent)[:1]:
        raise FileError(int(records.line[parent[at]]), f"the child {child[at]} is not defined above this line")

    log_scale, stand_in = np.zeros(size), np.where(is_constant, -1, np.arange(size))
    with np.errstate(divide="ignore"):
        log_scale[is_constant] = np.log(value)
    log_mass = log_scale.copy()
    _lift_constants(is_sum, is_product, offsets(degree), child, stand_in, log_scale, log_mass)
    if stand_in[-1] < 0:
        raise FileError(int(records.line[-1]), "the root depends on no variable")
    if normalized and not math.isfinite(log_mass[-1]):
        raise FileError(int(records.line[-1]), "this circuit has no mass to divide by")

    remains = stand_in == np.arange(size)
    sums, products = np.flatnonzero(is_sum & remains), np.flatnonzero(is_product & remains)
    terms, factors = (is_sum & remains)[parent], (is_product & remains)[parent] & (stand_in[child] >= 0)
    for at in np.flatnonzero(terms & (stand_in[child] < 0))[:1]:
        raise FileError(int(records.line[parent[at]]), "this sum is not complete: one child is a constant")
    # One more sum, above the root, takes the factor that no other could.
    tops = blocks.log_sums(
        np.append(sums, size),
        records.line[np.append(sums, -1)],
        np.append(degree[sums], 1),
        stand_in[np.append(child[terms], -1)],
        np.append(log_scale[child[terms]], log_scale[-1] - (log_mass[-1] if normalized else 0.0)),
    )
    kept = np.bincount(parent[factors], minlength=size)[products]
    folded = blocks.products(products, records.line[products], kept, stand_in[child[factors]])
    return blocks.join_blocks([tops, folded, maxspn.leaf_nodes(records, sizes)])


@kernel
def _lift_constants(
    is_sum: Bools, is_product: Bools, start: Longs, child: Longs, stand_in: Longs, log_scale: Floats, log_mass: Floats
) -> None:
    """Write each node as `exp(log_scale)` times the node `stand_in`, where -1 is the constant one."""
    for node in range(len(is_sum)):
        varying, last = 0, -1
        mass = -math.inf if is_sum[node] else 0.0
        for edge in range(start[node], start[node + 1]):
            below = child[edge]
            if stand_in[below] >= 0:
                varying, last = varying + 1, stand_in[below]
            if is_product[node]:
                mass += log_mass[below]
                log_scale[node] += log_scale[below]
            else:
                mass = np.logaddexp(mass, log_mass[below])
        if is_sum[node] or is_product[node]:
            log_mass[node] = mass
            if varying == 0:
                stand_in[node], log_scale[node] = -1, mass
            elif varying == 1 and is_product[node]:
                stand_in[node] = last


def read_directory(text: str, folder: Path) -> Network:
    """Read the text of `spac.m`, and the circuits in `folder` that it uses."""
    heads = list(_NODE_LINE.finditer(text))
    if not any(int(head[1]) == 0 and head[2].lower() != "null" for head in heads):
        raise InputError("the root, node 0, is not defined")
    parts: list[blocks.NodeBlock] = []
    sizes: dict[int, int] = {}
    spare, line, done = -1, 1, 0
    for head, end in zip(heads, [*(head.start() for head in heads[1:]), len(text)], strict=True):
        line, done = line + text.count("\n", done, head.start()), head.start()
        node, kind = int(head[1]), head[2].lower()
        body = read_records(text[head.end() : end], (), first_line=line)
        needed = {"+": 3, "*": 2, "ac": 1, "null": 0}.get(kind)
        if needed is None:
            raise FileError(line, "expected `n ID TYPE PARENT`, where TYPE is +, *, ac or null")
        if len(body.code) < needed:
            raise FileError(line, f"a node of type {kind} needs {needed} more lines")
        if kind == "null":
            continue
        # Some versions write more at the start of a node's lines, so they are counted from the end.
        from_end = np.arange(len(body.code), 0, -1)
        count, listed = body.select(from_end == needed).children(0)
        ids, lines = np.array([node]), np.array([line])
        if kind == "*":
            parts.append(blocks.products(ids, lines, count, listed))
        elif kind == "+":
            logs = body.select(from_end == 2).expect("a log weight for each child", len(listed)).rest(0)
            parts.append(blocks.log_sums(ids, lines, count, listed, logs, spare))
        else:
            part, local_sizes = _component(folder / f"spac-{node}.ac", listed, line, node, spare)
            parts.append(part)
            for variable, size in zip(listed.tolist(), local_sizes.tolist(), strict=True):
                sizes[variable] = max(size, sizes.get(variable, 0))
        spare = min(spare, int(parts[-1].id.min()) - 1)
    if not sizes:
        raise InputError("no node is of type ac")
    nodes, numbers = blocks.join_blocks(parts), sorted(sizes)
    variable = np.where(nodes.variable >= 0, np.searchsorted(numbers, nodes.variable), -1)
    variables = numbered_variables(numbers, [sizes[number] for number in numbers])
    return blocks.network_of_blocks(nodes._replace(variable=variable), variables, root=0)


def _component(path: Path, scope: Longs, line: int, node: int, spare: int) -> tuple[blocks.NodeBlock, Longs]:
    """Return a circuit of mass 1 over `scope`. Its root has the id `node`, and the rest ids below `spare`."""
    if not path.is_file():
        raise FileError(line, f"this node's circuit {path} is missing")
    with reading(path) as text:
        sizes, records = maxspn.read_frame(text)
        part, root = circuit_nodes(records, sizes, normalized=True), len(records.code)
        blocks.network_of_blocks(part, root=root)  # Any fault is then told with this file's name and line.
    if len(scope) != len(sizes) or len(np.unique(scope)) != len(scope):
        raise FileError(line, f"{path.name} needs a scope of {len(sizes)} different variables")
    shift = spare + int(part.id.min())
    return part._replace(
        id=np.where(part.id == root, node, shift - part.id),
        line=np.full_like(part.line, line),
        variable=np.where(part.variable >= 0, scope[part.variable], -1),
        child=shift - part.child,
    ), sizes
