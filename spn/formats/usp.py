"""USP text: one node a line, in its Python dialect and its two Julia dialects."""

from collections.abc import Iterator

import numpy as np

from spn.formats import blocks
from spn.formats.listing import each_node
from spn.formats.records import Records, read_records
from spn.model.circuit import PRODUCT, SUM
from spn.model.network import Network

KEYWORDS = ("+", "*", "indicator", "l", "i", "categorical", "gaussian")


def read(text: str, base: int | None) -> Network:
    """Read any dialect. Without `base`, numbers count from 0 if a variable or state is 0, and else from 1."""
    return blocks.to_network(blocks.joined(_nodes(read_records(text, KEYWORDS, keyword_after=1), base)))


def _nodes(records: Records, base: int | None) -> list[blocks.Block]:
    records.refuse(records.code == 0, "expected a node: +, *, indicator or categorical")
    records.refuse(records.has("gaussian"), "a gaussian leaf cannot be read from USP text")
    sums = records.select(records.has("+")).expect("+ ID CHILD WEIGHT ...", 3, 2)
    products = records.select(records.has("*")).expect("* ID CHILD ...", 1, 1)
    indicators = records.select(records.has("indicator", "l", "i")).expect("indicator ID VARIABLE STATE", 3)
    tables = records.select(records.has("categorical")).expect("categorical ID VARIABLE PROBABILITY ...", 3, 1)
    if base is None:
        base = int(all(np.all(part > 0) for part in (tables.column(1), indicators.rest(1))))
    return [
        blocks.sums(sums.whole(0, "id"), sums.line, *sums.children(1, 2), sums.rest(2, 2)),
        blocks.products(products.whole(0, "id"), products.line, *products.children(1)),
        blocks.indicators(
            indicators.whole(0, "id"),
            indicators.line,
            indicators.whole(1, "variable", base) - base,
            indicators.whole(2, "state", base) - base,
        ),
        blocks.tables(
            tables.whole(0, "id"),
            tables.line,
            tables.whole(1, "variable", base) - base,
            tables.size - 2,
            tables.rest(2),
        ),
    ]


def write(network: Network) -> Iterator[str]:
    """Yield the lines of the Python dialect, for a network without continuous leaves."""
    for node, (kind, variable, children, numbers) in enumerate(each_node(network)):
        if kind == SUM:
            yield f"+ {node} {' '.join(map('{} {}'.format, children, numbers))}\n"
        elif kind == PRODUCT:
            yield f"* {node} {' '.join(map(str, children))}\n"
        else:
            yield f"categorical {node} {variable} {' '.join(map(str, numbers))}\n"
