"""The PSDD and JPC files of Juice, whose variables count from 1."""

import re

import numpy as np

from spn.base.arrays import Longs, spans
from spn.formats import blocks
from spn.formats.binomials import binomial_probabilities
from spn.formats.records import Records, read_records
from spn.model.leaves.gaussian import Gaussian
from spn.model.network import Network

_KEYWORDS = ("L", "T", "D", "P", "S", "I", "C", "B", "G", "psdd", "jpc")
# A word `c` starts a comment. So does `C`, unless a whole categorical leaf follows it.
_COMMENT = re.compile(r"(?:c(?<!\Sc)(?![^\S\n]++\d++[^\S\n]++\d++[^\S\n]++\d++[^\S\n]++[-\d.])|#).*")


def read(text: str) -> Network:
    nodes = blocks.unless_cut(blocks.join_blocks(_nodes(read_records(text, _KEYWORDS, comment=_COMMENT))), text)
    # Unused leaves are common. An unused inner node means that the file was cut short of its root.
    tops = nodes.id[(nodes.degree > 0) & (blocks.positions(nodes.child, nodes.id)[1] < 0)]
    return blocks.network_of_blocks(nodes, root=int(tops[0]) if len(tops) == 1 else None)


def _nodes(records: Records) -> list[blocks.NodeBlock]:
    records.refuse(records.code == 0, "expected a node: L, T, I, C, B, G, D, P or S")
    products = _with_children(records, "P", "CHILD", 1)
    sums = _with_children(records, "S", "CHILD LOGWEIGHT", 2)
    decisions = _with_children(records, "D", "PRIME SUB LOGWEIGHT", 3)
    elements, primes = decisions.children(3, 3)
    pairs = np.column_stack((primes, decisions.children(4, 3)[1])).ravel()
    element_ids = -1 - np.arange(len(primes))
    degree, child = sums.children(3, 2)
    return [
        _literal_leaves(records.select(records.has("L"))),
        _bernoullis(records.select(records.has("T"))),
        _indicator_leaves(records.select(records.has("I"))),
        _categoricals(records.select(records.has("C"))),
        _binomials(records.select(records.has("B"))),
        _gaussians(records.select(records.has("G"))),
        blocks.products(products.whole(0, "id"), products.line, *products.children(3)),
        blocks.products(element_ids, np.repeat(decisions.line, elements), np.full(len(primes), 2), pairs),
        blocks.log_sums(
            np.concatenate((sums.whole(0, "id"), decisions.whole(0, "id"))),
            np.concatenate((sums.line, decisions.line)),
            np.concatenate((degree, elements)),
            np.concatenate((child, element_ids)),
            np.concatenate((sums.rest(4, 2), decisions.rest(5, 3))),
            spare=-1 - len(primes),
        ),
    ]


def _with_children(records: Records, keyword: str, group: str, step: int) -> Records:
    layout = f"{keyword} ID VTREE K, then K times {group}"
    chosen = records.select(records.has(keyword)).expect(layout, 3 + step, step)
    chosen.refuse(chosen.column(2) != (chosen.size - 3) // step, f"expected `{layout}`")
    return chosen


def _literal_leaves(leaves: Records) -> blocks.NodeBlock:
    literal = leaves.expect("L ID VTREE LITERAL", 3).whole(2, "literal", -(2**53))
    leaves.refuse(literal == 0, "a literal cannot be 0, since variables count from 1")
    table = np.column_stack((literal < 0, literal > 0)).astype(np.float64).ravel()
    return blocks.tables(leaves.whole(0, "id"), leaves.line, abs(literal) - 1, np.full(len(literal), 2), table)


def _variables(leaves: Records) -> Longs:
    return leaves.whole(2, "variable", 1) - 1


def _indicator_leaves(leaves: Records) -> blocks.NodeBlock:
    leaves.expect("I ID VTREE VARIABLE STATE", 4)
    return blocks.indicators(leaves.whole(0, "id"), leaves.line, _variables(leaves), leaves.whole(3, "state"))


def _categoricals(leaves: Records) -> blocks.NodeBlock:
    logs = leaves.expect("C ID VTREE VARIABLE LOGPROBABILITY ...", 4, 1).rest(3)
    with np.errstate(over="ignore"):  # Infinity is refused later, with its line.
        return blocks.tables(leaves.whole(0, "id"), leaves.line, _variables(leaves), leaves.size - 3, np.exp(logs))


def _binomials(leaves: Records) -> blocks.NodeBlock:
    """The file's own comment calls the last number P, but Juice writes its log."""
    trials, log_p = leaves.expect("B ID VTREE VARIABLE N LOGPROBABILITY", 5).whole(3, "N"), leaves.column(4)
    leaves.refuse(~(log_p <= 0), "a log-probability must be a number up to 0")
    # An indicator of the last state has the same size, and is checked against the limits.
    block = blocks.indicators(leaves.whole(0, "id"), leaves.line, _variables(leaves), trials)
    if not len(trials):
        return block
    with np.errstate(divide="ignore"):
        logs = np.repeat(log_p, trials + 1), np.repeat(np.log(-np.expm1(log_p)), trials + 1)
    successes = spans(np.zeros_like(trials), trials + 1)
    return block._replace(table=binomial_probabilities(np.repeat(trials, trials + 1), successes, *logs))


def _gaussians(leaves: Records) -> blocks.NodeBlock:
    numbers = leaves.expect("G ID VTREE VARIABLE MEAN DEVIATION", 5).rest(3)
    block = blocks.tables(leaves.whole(0, "id"), leaves.line, _variables(leaves), leaves.size - 3, numbers)
    return block._replace(kind=np.full_like(block.kind, Gaussian.kind))


def _bernoullis(leaves: Records) -> blocks.NodeBlock:
    """The last number is the log-probability of true. Some writers put that of false before it."""
    leaves.refuse((leaves.size != 4) & (leaves.size != 5), "expected `T ID VTREE VARIABLE LOGPROBABILITY`")
    first, log_true = leaves.column(3), leaves.numbers[leaves.first + leaves.size - 1]
    leaves.refuse(~(np.maximum(first, log_true) <= 0), "a log-probability must be a number up to 0")
    false = np.where(leaves.size == 5, np.exp(first), 0.0 - np.expm1(log_true))
    variable, table = _variables(leaves), np.column_stack((false, np.exp(log_true))).ravel()
    return blocks.tables(leaves.whole(0, "id"), leaves.line, variable, np.full(len(variable), 2), table)
