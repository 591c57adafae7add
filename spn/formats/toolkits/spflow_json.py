"""SPFlow's nested JSON, in which a node is an object with one key: its class."""

from functools import partial
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Bools, Longs
from spn.base.errors import InputError, NodeError
from spn.base.text import quoted
from spn.formats.blocks import positions
from spn.formats.fields import check_json
from spn.formats.toolkits.draft import TREE_LAYOUT, Draft, unsupported
from spn.formats.toolkits.pieces import Pieces, scanner
from spn.formats.toolkits.ragged import Ragged, refuse
from spn.formats.toolkits.spflow_leaves import add_parametric
from spn.model.network import Network

_QUOTE, _BACKSLASH, _COLON, _COMMA, _OPEN_OBJECT, _END_OBJECT, _OPEN_LIST, _END_LIST = b'"\\:,{}[]'


class _Fields(NamedTuple):
    """Every key of the document, in the file's order."""

    keys: list[str]
    key: Longs  # Its place among `keys`.
    value: Pieces
    holder: Longs  # The field in whose value it lies, or -1.

    def named(self, name: str) -> Bools:
        return np.asarray(self.key == (self.keys.index(name) if name in self.keys else -1))

    def find(self, node: Longs, name: str) -> Longs:
        """Return each node's field of this name, or -1. A node is the field that names its class."""
        own, found = np.flatnonzero(self.named(name)), np.full(len(self.key) + 1, -1, np.int32)
        found[self.holder[own]] = own
        return found[node].astype(np.int64)

    def numbers(self, node: Longs, name: str) -> Ragged:
        """Return a field as numbers, whether it is a number, lists, or an array printed as text."""
        refuse(node, (found := self.find(node, name)) < 0, f"the field `{name}` is missing")
        return self.value.at(found).numbers(node)


@np.errstate(all="ignore")  # Numbers that are not finite are refused with their node.
def read(content: bytes) -> Network:
    fields, draft = _read_fields(content), Draft()
    if np.count_nonzero(fields.holder < 0) > 1:
        raise InputError("a node must be an object with one key, its class")
    node = np.flatnonzero(np.append(fields.named("children"), True)[fields.holder])
    original, is_kept = _without_repeats(fields, node)
    parent = positions(node, fields.holder[fields.holder[node[1:]]])[1]
    try:
        refuse(node[1:], parent < 0, "it lies within `children`, but of no node")
        children = Ragged(np.bincount(parent, minlength=len(node)), original[1:][parent.argsort(kind="stable")])
        for kind in np.unique(kinds := fields.key[node]).tolist():
            chosen = (kinds == kind) & is_kept
            _add_nodes(draft, fields.keys[kind], fields, node[chosen], children.select(chosen))
        return draft.to_network()
    except NodeError as error:
        [found] = fields.find(np.array([error.node]), "id")
        name = "without an id" if found < 0 else fields.value.string(found)[:40]
        raise InputError(f"node {name}: {error.cause}") from None


def _read_fields(content: bytes) -> _Fields:
    check_json(content)
    if b"\\" in content:  # NumPy prints a long array on several lines.
        content = content.replace(b"\\n", b"  ")
    columns = np.empty((6, content.count(b":") + 1), np.int64)
    count = scanner(_scan, content)(content, *columns)
    key_start, key_end, start, end, holder, _ = columns[:, :count]
    return _Fields(*Pieces(content, key_start, key_end).words(), Pieces(content, start, end), holder)


@kernel
def _scan(text: bytes, key_start: Longs, key_end: Longs, start: Longs, end: Longs, holder: Longs, level: Longs) -> int:
    """List the fields of valid JSON, and return their number. A field ends at a comma or a brace of its own level."""
    at, count, depth, current = 0, 0, 0, -1
    while at < len(text):
        byte = text[at]
        if byte == _QUOTE:
            key_start[count] = at = at + 1
            while text[at] != _QUOTE:
                at += 2 if text[at] == _BACKSLASH else 1
            key_end[count] = at
        elif byte == _COLON:
            start[count], holder[count], level[count] = at + 1, current, depth
            current, count = count, count + 1
        elif byte in (_COMMA, _END_OBJECT, _END_LIST):
            if current >= 0 and level[current] == depth:
                end[current], current = at, int(holder[current])
            depth -= byte != _COMMA
        elif byte in (_OPEN_OBJECT, _OPEN_LIST):
            depth += 1
        at += 1
    return count


def _without_repeats(fields: _Fields, node: Longs) -> tuple[Longs, Bools]:
    """Return the node that each stands for, and those that are kept. An equal repeat under the same id is shared."""
    (text, start, end), original, is_kept = fields.value.at(node), node.copy(), np.ones(len(node), dtype=np.bool_)
    named = np.flatnonzero((found := fields.find(node, "id")) >= 0)
    first, after = np.arange(len(node)), start.searchsorted(end)
    first[named] = named[fields.value.at(found[named]).split(b"")[1].firsts()]
    size, kind = after - np.arange(len(node)), fields.key[node]
    for at in np.flatnonzero((node[first] != node) & (size[first] == size) & (kind[first] == kind)).tolist():
        if is_kept[at] and text[start[at] : end[at]].split() == text[start[first[at]] : end[first[at]]].split():
            original[at], is_kept[at : after[at]] = original[first[at]], False
    return original, is_kept


def _add_nodes(draft: Draft, kind: str, fields: _Fields, node: Longs, children: Ragged) -> None:
    numbers = partial(fields.numbers, node)
    if kind in ("Sum", "Product"):
        refuse(node, children.length == 0, "it has no `children`")
        return draft.sums(node, children, numbers("weights")) if kind == "Sum" else draft.products(node, children)
    if children.length.any():
        raise unsupported(node, kind)
    scope = _as_indices(node, numbers("scope"), 0)
    if kind == "CLTree":
        logs = numbers("log_factors")
        refuse(node, logs.length % 4 != 0, TREE_LAYOUT)
        # SPFlow indexes a table by the variable's own state first.
        logs = Ragged(logs.length // 4, logs.values.reshape(-1, 2, 2).swapaxes(1, 2))
        return draft.trees(node, scope, _as_indices(node, numbers("tree"), -1), logs)
    for at in np.flatnonzero(scope.length != 1)[:1]:
        raise unsupported(node[at:], f"{kind} over {scope.length[at]} variables")
    if kind == "Histogram":
        may_count = (found := fields.find(node, "meta_type")) < 0
        words, word = fields.value.at(found[~may_count]).words()
        may_count[~may_count] = np.array([own != '"REAL"' for own in words])[word]
        return draft.histograms(node, scope.values, numbers("breaks"), numbers("densities"), may_count)
    return add_parametric(draft, kind, node, scope.values, numbers)


def _as_indices(node: Longs, numbers: Ragged, least: int) -> Ragged:
    is_bad = (numbers.values % 1 != 0) | (numbers.values < least) | (numbers.values >= 2**53)
    for at in np.flatnonzero(numbers.tally(is_bad))[:1]:
        found = numbers.values[numbers.owner == at].tolist()
        raise NodeError(int(node[at]), f"expected whole numbers from {least} up, not {quoted(found)}")
    return numbers._replace(values=numbers.values.astype(np.int64))
