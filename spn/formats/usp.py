"""USP text: one node a line, in its Python dialect and its two Julia dialects."""

import re
from collections.abc import Iterator

import numpy as np

from spn.base.text import FileError, line_at
from spn.formats import blocks
from spn.formats.listing import each_node
from spn.formats.records import Records, read_records
from spn.model.circuit import PRODUCT, SUM
from spn.model.network import Network

KEYWORDS = ("+", "*", "indicator", "l", "i", "categorical", "gaussian")

# The root comes last, so without these two comments a file that was cut short could pass for a smaller network.
_OPENING, _CLOSING = "# A sum-product network, up to the line `# end`.", "# end"
_OPENED, _CLOSED = re.compile(r"\s*+#.*`#\s*end`", re.IGNORECASE), re.compile(r"#[^\S\n]*+end\b(?!`)", re.IGNORECASE)


def read(text: str, base: int | None) -> Network:
    """Read any dialect. Without `base`, numbers count from 0 if a variable or state is 0, and else from 1."""
    if _OPENED.match(text) and not _CLOSED.search(text):
        raise FileError(line_at(text, len(text.rstrip())), f"the file is cut short: it lacks its last line, {_CLOSING}")
    return blocks.network_of_blocks(
        blocks.unless_cut(blocks.join_blocks(_nodes(read_records(text, KEYWORDS, keyword_after=1), base)), text)
    )


def _nodes(records: Records, base: int | None) -> list[blocks.NodeBlock]:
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
    yield f"{_OPENING}\n"
    for node, (kind, variable, children, numbers) in enumerate(each_node(network)):
        if kind == SUM:
            yield f"+ {node} {' '.join(map('{} {}'.format, children, numbers))}\n"
        elif kind == PRODUCT:
            yield f"* {node} {' '.join(map(str, children))}\n"
        else:
            yield f"categorical {node} {variable} {' '.join(map(str, numbers))}\n"
    yield f"{_CLOSING}\n"
