"""SPFlow's nested JSON, in which a node is an object with one key: its class."""

from functools import partial
from itertools import chain, repeat
from typing import Any

import numpy as np

from spn.base.arrays import Longs
from spn.base.errors import InputError, NodeError
from spn.base.text import quoted
from spn.formats.draft import TREE_LAYOUT, Draft, unsupported
from spn.formats.entries import Entries, Ragged, by_kind, field_array, refuse
from spn.formats.fields import expect
from spn.formats.spflow_leaves import add_parametric, read_numbers
from spn.model.network import Network

_INNER = "Sum", "Product"


@np.errstate(all="ignore")  # Numbers that are not finite are refused with their node.
def read(document: dict[str, Any]) -> Network:
    kinds, objects, children = _flatten(document)
    entries, draft = Entries(np.arange(len(objects)), objects), Draft()
    try:
        for kind, chosen in by_kind(kinds):
            _add_nodes(draft, kind, entries.select(chosen), children.select(chosen))
        return draft.to_network()
    except NodeError as error:
        raise _fault(objects[error.node], error.cause) from None


def _fault(entry: dict[str, Any], cause: str) -> InputError:
    return InputError(f"node {entry.get('id', 'without an id')}: {cause}")


def _flatten(document: dict[str, Any]) -> tuple[list[str], list[dict[str, Any]], Ragged]:
    """List the nodes in the file's order, which is that in memory. An equal repeat under the same id is shared."""
    kinds, entries, numbers, parents = list[str](), list[dict[str, Any]](), [], []
    first_with_id: dict[int, int] = {}
    stack, above = [document], [-1]
    while stack:
        wrapper = stack.pop()
        parents.append(above.pop())
        if type(wrapper) is not dict or len(wrapper) != 1:
            raise InputError("a node must be an object with one key, its class")
        [(kind, entry)] = wrapper.items()
        if type(entry) is not dict:
            expect(entry, dict, f"the node {quoted(kind)}")
        number = new = len(entries)
        if type(name := entry.get("id")) is int:
            number = first_with_id.setdefault(name, new)
        if number != new and kinds[number] == kind and entries[number] == entry:
            numbers.append(number)
            continue
        numbers.append(new)
        kinds.append(kind)
        entries.append(entry)
        if kind in _INNER:
            if type(below := entry.get("children")) is not list:
                raise _fault(entry, "its `children` must be a list")
            stack += below[::-1]
            above += [new] * len(below)
    child, parent = np.array(numbers)[1:], np.array(parents)[1:]
    return kinds, entries, Ragged(np.bincount(parent, minlength=len(entries)), child[parent.argsort(kind="stable")])


def _add_nodes(draft: Draft, kind: str, entries: Entries, children: Ragged) -> None:
    node, numbers = entries.node, partial(_numbers, entries)
    if kind in _INNER:
        return draft.sums(node, children, numbers("weights")) if kind == "Sum" else draft.products(node, children)
    scope = _as_indices(node, numbers("scope"), 0)
    if kind == "CLTree":
        logs = numbers("log_factors")
        refuse(node, logs.length % 4 != 0, TREE_LAYOUT)
        # SPFlow indexes a table by the variable's own state first.
        logs = logs._replace(values=logs.values.reshape(-1, 2, 2).swapaxes(1, 2).ravel())
        return draft.trees(node, scope, _as_indices(node, numbers("tree"), -1), logs)
    for at in np.flatnonzero(scope.length != 1)[:1]:
        raise unsupported(node[at:], f"{kind} over {scope.length[at]} variables")
    if kind == "Histogram":
        may_count = np.array([own.get("meta_type") != "REAL" for own in entries.objects])
        return draft.histograms(node, scope.values, numbers("breaks"), numbers("densities"), may_count)
    return add_parametric(draft, kind, node, scope.values, numbers)


def _numbers(entries: Entries, name: str) -> Ragged:
    """Return a field as numbers, whether it is a number, lists, or an array printed as text."""
    values: list[Any] = [*map(dict.get, entries.objects, repeat(name))]
    if (single := field_array(values, float)) is not None:
        return Ragged.of(single)
    if set(map(type, values)) == {list} and (flat := field_array([*chain.from_iterable(values)], float)) is not None:
        return Ragged(np.fromiter(map(len, values), np.int64), flat)
    refuse(entries.node, np.array([own is None for own in values]), f"the field `{name}` is missing")
    return read_numbers(entries.node, [str(own).replace("'", "") for own in values])


def _as_indices(node: Longs, numbers: Ragged, least: int) -> Ragged:
    is_bad = (numbers.values % 1 != 0) | (numbers.values < least) | (numbers.values >= 2**53)
    for at in np.flatnonzero(numbers.tally(is_bad))[:1]:
        found = numbers.values[numbers.owner == at].tolist()
        raise NodeError(int(node[at]), f"expected whole numbers from {least} up, not {quoted(found)}")
    return numbers._replace(values=numbers.values.astype(np.int64))
