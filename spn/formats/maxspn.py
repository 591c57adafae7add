"""MaxSPN text: domain sizes, then one node a line with log weights, up to EOF. Libra shares its frame."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from spn.base.arrays import Longs
from spn.base.text import FileError, line_at
from spn.formats import blocks
from spn.formats.listing import each_node
from spn.formats.records import Records, read_records
from spn.model.circuit import PRODUCT, SUM
from spn.model.network import Network
from spn.model.variables import MAX_STATES

HEADER = re.compile(r"(?:\s|#.*)*+\(([\d\s]*+)\)")
_EOF = re.compile(r"\n[^\S\n]*+EOF\b", re.IGNORECASE)


def read_frame(text: str) -> tuple[Longs, Records]:
    """Return the domain sizes and the node lines. A node's id is its position among them."""
    header = HEADER.match(text)
    if not header or not header[1].strip():
        raise FileError(1, "expected the variables' sizes, such as (2 2 3)")
    line = line_at(text, header.end())
    sizes = np.array(header[1].split(), dtype=np.float64)
    if not np.all((sizes >= 1) & (sizes <= MAX_STATES)):
        raise FileError(line, f"a variable's size is outside the limits of 1 to {MAX_STATES:,} states")
    end = _EOF.search(text, header.end())
    if not end:  # The root is the last node, so a file that was cut short could pass for a smaller network.
        raise FileError(line_at(text, len(text.rstrip())), "the file ends without its EOF line")
    records = read_records(text[header.end() : end.start()], ("v", "+", "*", "n"), first_line=line)
    records.refuse(records.code == 0, "expected a node: v, +, * or n")
    if not len(records.code):
        raise FileError(line, "no node follows the variables' sizes")
    return sizes.astype(np.int64), records


def leaf_nodes(records: Records, sizes: Longs) -> blocks.NodeBlock:
    leaves = records.select(records.has("v")).expect("v VARIABLE STATE", 2)
    variable, state = leaves.whole(0, "variable"), leaves.whole(1, "state")
    leaves.refuse(variable >= len(sizes), f"the first line declares only the variables 0 to {len(sizes) - 1}")
    leaves.refuse(state >= sizes[variable], "the first line declares fewer states for this variable")
    return blocks.indicators(np.flatnonzero(records.has("v")), leaves.line, variable, state)


def nodes(records: Records, sizes: Longs) -> blocks.NodeBlock:
    is_sum, is_product = records.has("+"), records.has("*")
    sums = records.select(is_sum).expect("+ CHILD LOGWEIGHT ...", 2, 2)
    products = records.select(is_product)
    return blocks.join_blocks(
        [
            leaf_nodes(records, sizes),
            blocks.log_sums(np.flatnonzero(is_sum), sums.line, *sums.children(0, 2), sums.rest(1, 2)),
            blocks.products(np.flatnonzero(is_product), products.line, *products.children(0)),
        ]
    )


def write(network: Network) -> Iterator[str]:
    """Yield the lines for a network without continuous leaves. A leaf becomes a sum of indicators."""
    sizes, slot_start = network.sizes.tolist(), network.slot_start.tolist()
    yield f"({' '.join(map(str, sizes))})\n"
    yield from (f"v {variable} {state}\n" for variable, size in enumerate(sizes) for state in range(size))
    written: list[int] = []  # Each node's number in the file.
    count, root = slot_start[-1], len(network.circuit.kind) - 1
    for kind, variable, children, numbers in each_node(network):
        if kind == PRODUCT:
            yield f"* {' '.join([str(written[child]) for child in children])}\n"
        elif kind == SUM:
            yield _sum([written[child] for child in children], numbers)
        elif numbers.count(0.0) == len(numbers) - 1 and 1.0 in numbers and len(written) != root:
            written.append(slot_start[variable] + numbers.index(1.0))
            continue
        else:
            yield _sum(range(slot_start[variable], slot_start[variable + 1]), numbers)
        written.append(count)
        count += 1
    yield "EOF\n"


def _sum(children: Sequence[int], weights: list[float]) -> str:
    logs = [math.log(weight) if weight else -math.inf for weight in weights]
    return f"+ {' '.join(map('{} {}'.format, children, logs))}\n"
