"""The comma-separated format with a ##NODES## section and an ##EDGES## section."""

import numpy as np

from spn.formats import blocks
from spn.formats.records import Records, read_records
from spn.model.network import Network

_KEYWORDS = ("SUM", "PRD", "LEAVE", "BINNODE", "CATNODEPRD")


def read(text: str) -> Network:
    # The section titles pass as comments: a line is a node if it has a keyword, and else an edge.
    records = read_records(text, _KEYWORDS, separators=',;"', keyword_after=1)
    nodes, last_id = blocks.join_blocks(_nodes(records)), records.numbers[records.first[-1:]]
    del records
    return blocks.network_of_blocks(blocks.unless_cut(nodes, text, np.isin(nodes.id, last_id)))


def _nodes(records: Records) -> list[blocks.NodeBlock]:
    records.refuse(records.has("CATNODEPRD"), "a CATNODEPRD leaf cannot be read: its writers disagree on it")
    leaves = records.select(records.has("LEAVE", "BINNODE")).expect("ID,LEAVE,VARIABLE,P0,P1", 4, 1)
    sums = records.select(records.has("SUM")).expect("ID,SUM", 1)
    products = records.select(records.has("PRD")).expect("ID,PRD", 1)
    edges = records.select(records.code == 0).expect("PARENT,CHILD", 2, 1)
    sum_ids, product_ids = sums.whole(0, "id"), products.whole(0, "id")
    leaf_ids = leaves.whole(0, "id")
    ids = np.concatenate((sum_ids, product_ids, leaf_ids))
    inner = len(sum_ids) + len(product_ids)

    edges.refuse(blocks.positions(ids, edges.whole(1, "child"))[1] < 0, "this edge's child is not defined")
    parent = blocks.positions(ids, edges.whole(0, "parent"))[1]
    edges.refuse((parent < 0) | (parent >= inner), "this edge's parent is not a SUM or PRD node")
    weighted = parent < len(sum_ids)
    edges.refuse(weighted & (edges.size != 3), "expected `PARENT,CHILD,WEIGHT` under a sum")
    edges.refuse(~weighted & (edges.size != 2), "expected `PARENT,CHILD` under a product")
    weight = edges.select(weighted).column(2)
    edges.select(weighted).refuse(~(weight >= 0) | np.isinf(weight), "a weight must be finite, from 0 up")

    order = np.argsort(parent, kind="stable")
    sum_degree, product_degree = np.split(np.bincount(parent, minlength=inner), [len(sum_ids)])
    below_sums, below_products = np.split(edges.first[order], [len(weight)])
    numbers = records.numbers
    return [
        blocks.sums(sum_ids, sums.line, sum_degree, numbers[below_sums + 1].astype(int), numbers[below_sums + 2]),
        blocks.products(product_ids, products.line, product_degree, numbers[below_products + 1].astype(int)),
        blocks.tables(leaf_ids, leaves.line, leaves.whole(1, "variable"), leaves.size - 2, leaves.rest(2)),
    ]
