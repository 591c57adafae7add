"""SPFlow's two layouts of text: equations, and named nodes. A fault is found in bulk, and only then is its place."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, repeat
from typing import NamedTuple

import numpy as np

from spn.base.arrays import Bools, Bytes, Floats, Longs, offsets
from spn.base.errors import NodeError
from spn.base.text import FileError, line_at, quoted
from spn.formats.draft import Draft
from spn.formats.entries import Ragged, by_kind, numbered, picked, refuse
from spn.formats.spflow_leaves import add_parametric, read_numbers, single_numbers
from spn.model.network import Network

# A name may hold brackets, as in `length (cm)`; the numbers after it hold them only in `np.float64(0.5)`.
# The looks behind keep a search from starting again within a long word or number.
_LEAF = re.compile(r"([A-Za-z](?<!\w\w)\w*+)\s*+\(([^|\n]{1,1000}+)\|([^()]*+(?:\([^()]*+\)[^()]*+)*+)\)")
_WEIGHT = re.compile(r"([-\d.](?<![\d.][\d.])[\d.]*+(?:[eE][-+]?\d++)?)\s*+\*")
_TOKEN = re.compile(rf"{_WEIGHT.pattern}|{_LEAF.pattern}|\S")
_DEFINITION = re.compile(rf"[\s{{}}]*+(\w++)\s++(?:(Sum|Product)Node\s*+\(([^()]*+)\)|{_LEAF.pattern})|(?s:(.+))")
_NAMED_START = re.compile(r"\s*+\w++\s++\w++\s*+\(")
_COMMENT = re.compile(r"#(.*)")
_LAYOUT = "{} \t\n"

# An equation becomes a character for each token. No text that we read holds a zero.
_A_LEAF, _A_WEIGHT = "\0", "\1"


class _Leaves(NamedTuple):
    node: Longs
    kinds: Sequence[str]
    variables: Sequence[str]
    bodies: Sequence[str]


@np.errstate(all="ignore")  # Numbers that are not finite are refused with their node.
def read_text(text: str) -> Network:
    """Read equations or named nodes. A last line `# a;b;c` gives the order of the variables."""
    text, last_comment = _without_comments(text)
    draft, is_named = Draft(), bool(_NAMED_START.match(text))
    try:
        leaves = _read_named(draft, text) if is_named else _read_equation(draft, text)
        names, variable, is_ordered = _columns(leaves, [name.strip() for name in last_comment.split(";")])
        for kind, chosen in by_kind(leaves.kinds):
            _add_leaves(draft, kind, leaves.node[chosen], variable[chosen], picked(leaves.bodies, chosen))
        return replace(draft.to_network(names), is_ordered=is_ordered)
    except NodeError as error:
        place = _definition_place(text, error.node) if is_named else _token_place(text, error.node)
        column = place - text.rfind("\n", 0, place)
        raise FileError(line_at(text, place), f"column {column}: {error.cause}") from None


def _without_comments(text: str) -> tuple[str, str]:
    """Empty the lines that start with `#`. Also return the last one, if nothing follows it."""
    pieces, end, last = [], 0, ""
    for comment in _COMMENT.finditer(text):
        if not text[text.rfind("\n", 0, comment.start()) + 1 : comment.start()].strip():
            pieces.append(text[end : comment.start()])
            end, last = comment.end(), comment[1]
    rest = text[end:]
    return "".join([*pieces, rest]).rstrip(), last if not rest or rest.isspace() else ""


def _columns(leaves: _Leaves, listed: list[str]) -> tuple[list[str], Longs, bool]:
    """Return the names of the variables, each leaf's position among them, and whether the file gives their order."""
    spellings, spelling = numbered(leaves.variables)
    used = [name.strip() for name in spellings]
    is_list = not set(listed).isdisjoint(used)  # Otherwise it is a remark.
    names = [*dict.fromkeys(listed if is_list else used)]
    # V3 is what SPFlow calls a column that has no name.
    is_numbered = all(re.fullmatch(r"V(0|[1-9][0-9]{0,8})", name) for name in names)
    if is_numbered and not is_list:
        names.sort(key=lambda name: int(name[1:]))
    variable = _look_up(used, dict(zip(names, range(len(names)), strict=True)))[spelling]
    for at in np.flatnonzero(variable < 0)[:1]:
        raise NodeError(int(leaves.node[at]), f"the list of variables lacks {quoted(used[spelling[at]])}")
    is_ordered = is_numbered or is_list or len(names) == 1
    return [f"x{name[1:]}" for name in names] if is_numbered else names, variable, is_ordered


def _look_up(names: Sequence[str], numbers: dict[str, int]) -> Longs:
    return np.fromiter(map(numbers.get, names, repeat(-1)), np.int64, len(names))


def _split(texts: Sequence[str], separator: str) -> tuple[Longs, list[str]]:
    """Return the number of parts in each text, and all the parts."""
    counts = np.fromiter(map(str.count, texts, repeat(separator)), np.int64, len(texts))
    return counts + 1, separator.join(texts).split(separator)


def _read_named(draft: Draft, text: str) -> _Leaves:
    """A node's number counts the definitions before it."""
    parts = _DEFINITION.split(text.rstrip(_LAYOUT))
    names, inner, terms, kinds, variables, bodies, rest = columns = [parts[at::8] for at in range(1, 8)]
    if rest[-1]:
        raise NodeError(len(names) - 1, "expected a node, such as `NAME SumNode(0.5*A, 0.5*B)`")
    number = dict(zip(reversed(names), reversed(range(len(names))), strict=True))
    node = np.arange(len(names))
    is_first = np.bincount(np.fromiter(number.values(), np.int64), minlength=len(names)) > 0
    for at in node[~is_first].tolist():
        this, first = ([(column[own] or "").split() for column in columns] for own in (at, number[names[at]]))
        if this != first:
            raise NodeError(at, f"{names[at]} is defined differently above")
    for kind, chosen in by_kind(inner):
        if kind:
            chosen &= is_first
            _add_named(draft, kind == "Sum", node[chosen], picked(terms, chosen), number)
    is_leaf = is_first & np.fromiter(map(bool, kinds), np.bool_)
    return _Leaves(node[is_leaf], *(picked(own, is_leaf) for own in (kinds, variables, bodies)))


def _add_named(draft: Draft, is_sum: bool, node: Longs, terms: list[str], number: dict[str, int]) -> None:
    degree, names = _split(terms, ",")
    owner, (pieces, halves) = np.repeat(node, degree), _split(names, "*")
    refuse(owner, pieces != 1 + is_sum, "each child of a sum takes a weight, and no child of a product does")
    names = [*map(str.strip, halves[is_sum :: 1 + is_sum])]
    children = Ragged(degree, _look_up(names, number))
    for at in np.flatnonzero(children.values < 0)[:1]:
        raise NodeError(int(owner[at]), f"the child {quoted(names[at])} is not defined")
    if not is_sum:
        return draft.products(node, children)
    return draft.sums(node, children, Ragged(degree, single_numbers(owner, halves[::2], "a weight")))


def _definition_place(text: str, node: int) -> int:
    found = next(islice(_DEFINITION.finditer(text), node, None))
    return found.end() - len(found[0].lstrip(_LAYOUT))


def _read_equation(draft: Draft, text: str) -> _Leaves:
    """A node's number is that of a token: a leaf, the bracket that opens a sum, or the first `*` of a product.

    Token 0 is a bracket that is put round the whole text.
    """
    parts = _LEAF.split(text)
    between = _WEIGHT.split(_A_LEAF.join(parts[::4]).replace(_A_WEIGHT, "?"))
    signs = "".join(_A_WEIGHT.join(between[::2]).split())
    token = np.frombuffer(f"({signs})".encode("ascii", "replace"), dtype=np.uint8)
    depth = np.cumsum(_is(token, "(").astype(np.int64) - _is(token, ")"))
    _check_syntax(text, token, depth)
    weight = np.zeros(len(token))
    weight[_is(token, _A_WEIGHT)] = single_numbers(np.flatnonzero(_is(token, _A_WEIGHT)), between[1::2], "a weight")
    _add_terms(draft, token, depth, weight)
    return _Leaves(np.flatnonzero(_is(token, _A_LEAF)), parts[1::4], parts[2::4], parts[3::4])


def _is(token: Bytes, signs: str) -> Bools:
    return np.isin(np.arange(128), [*signs.encode()])[token]


def _check_syntax(text: str, token: Bytes, depth: Longs) -> None:
    wants_node, own = _is(token[:-1], "(*+" + _A_WEIGHT), token[1:]
    fits = np.where(wants_node, _is(own, "(" + _A_LEAF + _A_WEIGHT), _is(own, ")*+")) & (depth[1:] > 0)
    for at in np.flatnonzero(~fits[:-1])[:1].tolist():
        wanted = "a bracket or a leaf such as Bernoulli(V0|p=0.5)" if wants_node[at] else "*, + or a closing bracket"
        place = _token_place(text, at + 1)
        raise NodeError(at + 1, f"expected {wanted}, not {quoted(text[place : place + 20])}")
    if wants_node[-1] or depth[-1]:
        last_open = np.flatnonzero(_is(token, "(") & (depth == depth[-2]))[-1]
        raise NodeError(int(last_open), "the file ends before the expression that starts here does")


def _add_terms(draft: Draft, token: Bytes, depth: Longs, weight: Floats) -> None:
    """Sorted by depth, the tokens within each pair of brackets stand together.

    An opening bracket is there twice: it starts a term inside, and is a factor outside.
    """
    opens, inside = np.flatnonzero(_is(token, "("))[1:], np.flatnonzero(~_is(token, ")"))
    at, level = np.concatenate((inside, opens)), np.concatenate((depth[inside], depth[opens] - 1))
    order = np.argsort(level * len(token) + at)
    at, own = at[order], np.where(order < len(inside), token[at[order]], np.uint8(ord(_A_LEAF)))
    starts = np.flatnonzero(_is(own, "(+"))
    terms = Ragged(np.diff(starts, append=len(at)), at)
    factors, weights, stars = (terms.keep(_is(own, sign)) for sign in (_A_LEAF, _A_WEIGHT, "*"))
    refuse(at[starts], weights.length > 1, "a term takes one weight")
    is_product, term = factors.length > 1, factors.ends()[0]
    term[is_product] = stars.select(is_product).ends()[0]

    firsts = np.flatnonzero(_is(own[starts], "("))
    bracket, groups = at[starts[firsts]], Ragged(np.diff(firsts, append=len(term)), term)
    weights = Ragged(groups.tally(weights.length > 0), weight[weights.values])
    is_sum = (groups.length > 1) | (weights.length > 0)
    node = np.arange(len(token))  # Brackets that hold no sum stand for what they hold.
    node[bracket[~is_sum]] = term[firsts[~is_sum]]
    while not np.array_equal(further := node[node], node):
        node = further
    draft.products(term[is_product], Ragged(factors.length, node[factors.values]).select(is_product))
    draft.sums(bracket[is_sum], Ragged(groups.length, node[term]).select(is_sum), weights.select(is_sum))


def _token_place(text: str, node: int) -> int:
    return next(islice(_TOKEN.finditer(text), node - 1, None)).start() if node else 0


def _add_leaves(draft: Draft, kind: str, node: Longs, variable: Longs, bodies: list[str]) -> None:
    if kind.upper() == "CLTREE":
        raise NodeError(int(node[0]), "SPFlow's text leaves out the edges of a CLTREE leaf; save the model as JSON")
    counts, parts = _split(bodies, ";")
    if kind != "Histogram":
        return add_parametric(draft, kind, node, variable, partial(_field, node, counts, parts))
    refuse(node, (counts < 2) | (counts > 3), "expected Histogram(VARIABLE|[BREAKS];[DENSITIES])")
    numbers, place = read_numbers(np.repeat(node, counts), parts), Ragged(counts, counts).place
    breaks, heights, points = (numbers.select(place == at) for at in range(3))
    may_count = counts == 2
    may_count[counts == 3] = _are_on_states(breaks.select(counts == 3), points)
    return draft.histograms(node, variable, breaks, heights, may_count)


def _are_on_states(breaks: Ragged, points: Ragged) -> Bools:
    """A continuous histogram's bins are represented by their middles, and a discrete one's by states."""
    are_middles = points.length == breaks.length - 1
    (left, right), own = breaks.select(are_middles).pairs(), points.select(are_middles)
    are_middles[are_middles] = own.tally(own.values != (left + right) / 2) == 0
    return np.asarray((points.tally(points.values % 1 != 0) == 0) & ~are_middles)


def _field(node: Longs, counts: Longs, parts: list[str], name: str) -> Ragged:
    """Return the numbers after `name=`, given each leaf's count of parts."""
    pieces, halves = _split(parts, "=")
    keys = offsets(pieces)[:-1]
    is_named = (_look_up([*map(str.strip, map(halves.__getitem__, keys.tolist()))], {name: 0}) == 0) & (pieces == 2)
    found = Ragged(counts, keys + 1).keep(is_named)
    refuse(node, found.length == 0, f"the field `{name}` is missing")
    return read_numbers(node, [*map(halves.__getitem__, found.ends()[1].tolist())])
