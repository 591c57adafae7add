"""SPFlow's two layouts of text: equations, and named nodes. A fault is found in bulk, and only then is its place."""

import re
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Bools, Bytes, Floats, Longs, offsets
from spn.base.errors import NodeError
from spn.base.text import FileError, line_at, quoted
from spn.formats.toolkits.draft import Draft
from spn.formats.toolkits.pieces import SPACE, Pieces, scanner
from spn.formats.toolkits.ragged import Ragged, refuse
from spn.formats.toolkits.spflow_leaves import add_parametric, single
from spn.model.network import Network

# A name may hold brackets, as in `length (cm)`; the numbers after it hold them only in `np.float64(0.5)`.
# The looks behind keep a search from starting again within a long word or number.
_LEAF = re.compile(r"([A-Za-z](?<!\w\w)\w*+)\s*+\(([^|\n]{1,1000}+)\|([^()]*+(?:\([^()]*+\)[^()]*+)*+)\)")
_WEIGHT = re.compile(r"([-\d.](?<![\d.][\d.])[\d.]*+(?:[eE][-+]?\d++)?)\s*+\*")
_TOKEN = re.compile(rf"{_WEIGHT.pattern}|{_LEAF.pattern}|\S")
_NAMED_START = re.compile(r"\s*+\w++\s++\w++\s*+\(")
_COMMENT = re.compile(r"#(.*)")
_OPEN, _CLOSE, _OPEN_BRACE, _CLOSE_BRACE, _BAR, _LINE_END = b"(){}|\n"
_NODE = tuple(b"Node")

# An equation becomes a character for each token. No text that we read holds a zero.
_A_LEAF, _A_WEIGHT = "\0", "\1"


class _Leaves(NamedTuple):
    node: Longs
    kinds: Pieces
    variables: Pieces
    bodies: Pieces


@np.errstate(all="ignore")  # Numbers that are not finite are refused with their node.
def read(text: str) -> Network:
    """Read equations or named nodes. A last line `# a;b;c` gives the order of the variables."""
    text, last_comment = _without_comments(text)
    draft, is_named = Draft(), bool(_NAMED_START.match(text))
    try:
        leaves, ids = _read_named(draft, text.encode()) if is_named else (_read_equation(draft, text), None)
        names, variable, is_ordered = _columns(leaves, [name.strip() for name in last_comment.split(";")])
        for kind, chosen in leaves.kinds.by_kind():
            _add_leaves(draft, kind, leaves.node[chosen], variable[chosen], leaves.bodies.at(chosen))
        return replace(draft.to_network(names, ids), is_ordered=is_ordered)
    except NodeError as error:
        place = _definition_place(text.encode(), error.node) if is_named else _token_place(text, error.node)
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
    used, spelling = leaves.variables.words()
    is_list = not set(listed).isdisjoint(used)  # Otherwise it is a remark.
    names = [*dict.fromkeys(listed if is_list else used)]
    # V3 is what SPFlow calls a column that has no name.
    is_numbered = all(re.fullmatch(r"V(0|[1-9][0-9]{0,8})", name) for name in names)
    if is_numbered and not is_list:
        names.sort(key=lambda name: int(name[1:]))
    place = {name: at for at, name in enumerate(names)}
    variable = np.array([place.get(name, -1) for name in used], np.int64)[spelling]
    for at in np.flatnonzero(variable < 0)[:1]:
        raise NodeError(int(leaves.node[at]), f"the list of variables lacks {quoted(used[spelling[at]])}")
    is_ordered = is_numbered or is_list or len(names) == 1
    return [f"x{name[1:]}" for name in names] if is_numbered else names, variable, is_ordered


def _read_named(draft: Draft, text: bytes) -> tuple[_Leaves, Longs]:
    """Also return an id for each node's name. A node's number counts the definitions before it."""
    count, places = _definitions(text)
    if places[0, count] < len(text):
        raise NodeError(count, "expected a node, such as `NAME SumNode(0.5*A, 0.5*B)`")
    node, (first, name_end, kind_start, kind_end, opening, bar, closing) = np.arange(count), places[:, :count]
    kinds, is_leaf = Pieces(text, kind_start, kind_end), bar > opening
    inner, is_sum = node[~is_leaf], np.zeros(count, dtype=np.bool_)
    for kind, chosen in kinds.at(inner).by_kind():
        refuse(inner, chosen & (kind not in ("SumNode", "ProductNode")), f"a {quoted(kind)} is not supported")
        is_sum[inner[chosen]] = kind == "SumNode"
    degree, terms = Pieces(text, opening + 1, closing).at(inner).split(b",")
    owner, (counts, halves) = np.repeat(inner, degree), terms.split(b"*")
    cause = "each child of a sum takes a weight, and no child of a product does"
    refuse(owner, counts != 1 + is_sum[owner], cause)
    names, weights = halves.at(counts.cumsum() - 1), halves.at(offsets(counts)[:-1][is_sum[owner]])
    ids = Pieces(text, np.append(first, names.start), np.append(name_end, names.end)).firsts()
    children, weighted, is_sum = Ragged(degree, ids[count:]), owner[is_sum[owner]], is_sum[inner]
    for at in np.flatnonzero(children.values >= count)[:1]:
        raise NodeError(int(owner[at]), f"the child {quoted(names.string(at))} is not defined")
    shares = Ragged(degree[is_sum], single(weighted, weights.numbers(weighted), "a weight"))
    draft.sums(inner[is_sum], children.select(is_sum), shares)
    draft.products(inner[~is_sum], children.select(~is_sum))
    parts = kinds, Pieces(text, opening + 1, bar), Pieces(text, bar + 1, closing)
    return _Leaves(node[is_leaf], *(own.at(is_leaf) for own in parts)), ids[:count]


def _definitions(text: bytes) -> tuple[int, Longs]:
    places = np.empty((7, text.count(b"(") + 1), np.int64)
    return scanner(_find_definitions, text)(text, places), places


@kernel
def _find_definitions(text: bytes, places: Longs) -> int:
    """Count the whole definitions `NAME KIND(VARIABLE|BODY)` and `NAME KINDNode(BODY)`, and list their places.

    These are both ends of the name and of the kind, the bracket, the bar or else the bracket again, and the closing
    bracket. The name of one more starts at the first thing that is no definition, or at the end.
    """
    at, size = 0, len(text)
    for count in range(places.shape[1]):
        for row in 0, 2, 4:
            while at < size and (text[at] <= SPACE or (row == 0 and text[at] in (_OPEN_BRACE, _CLOSE_BRACE))):
                at += 1
            places[row, count] = at
            while row < 4 and at < size and text[at] > SPACE and text[at] != _OPEN:
                at += 1
            places[row + 1, count] = at
        if at == size or text[at] != _OPEN or places[2, count] == at:
            break
        end = int(places[3, count])
        if end < 4 or (text[end - 4], text[end - 3], text[end - 2], text[end - 1]) != _NODE:
            while at < size and text[at] != _BAR and text[at] != _LINE_END:
                at += 1
            if at == size or text[at] != _BAR:
                break
        places[5, count], depth = at, 1
        while depth and at + 1 < size:
            at += 1
            depth += int(text[at] == _OPEN) - int(text[at] == _CLOSE)
        if depth:
            break
        places[6, count], at = at, at + 1
    return count


def _definition_place(text: bytes, node: int) -> int:
    return len(text[: _definitions(text)[1][0, node]].decode())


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
    weight, weighted = np.zeros(len(token)), np.flatnonzero(_is(token, _A_WEIGHT))
    weight[weighted] = single(weighted, Pieces.of(between[1::2]).numbers(weighted), "a weight")
    _add_terms(draft, token, depth, weight)
    return _Leaves(np.flatnonzero(_is(token, _A_LEAF)), *(Pieces.of(parts[at::4]) for at in (1, 2, 3)))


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


def _add_leaves(draft: Draft, kind: str, node: Longs, variable: Longs, bodies: Pieces) -> None:
    if kind.upper() == "CLTREE":
        raise NodeError(int(node[0]), "SPFlow's text leaves out the edges of a CLTREE leaf; save the model as JSON")
    counts, parts = bodies.split(b";")
    if kind != "Histogram":
        return add_parametric(draft, kind, node, variable, partial(_field, node, counts, parts))
    refuse(node, (counts < 2) | (counts > 3), "expected Histogram(VARIABLE|[BREAKS];[DENSITIES])")
    place, owner = Ragged(counts, counts).place, np.repeat(node, counts)
    breaks, heights, points = (parts.at(place == at).numbers(owner[place == at]) for at in range(3))
    may_count = counts == 2
    may_count[counts == 3] = _are_on_states(breaks.select(counts == 3), points)
    return draft.histograms(node, variable, breaks, heights, may_count)


def _are_on_states(breaks: Ragged, points: Ragged) -> Bools:
    """A continuous histogram's bins are represented by their middles, and a discrete one's by states."""
    are_middles = points.length == breaks.length - 1
    (left, right), own = breaks.select(are_middles).pairs(), points.select(are_middles)
    are_middles[are_middles] = own.tally(own.values != (left + right) / 2) == 0
    return np.asarray((points.tally(points.values % 1 != 0) == 0) & ~are_middles)


def _field(node: Longs, counts: Longs, parts: Pieces, name: str) -> Ragged:
    """Return the numbers after `name=`, given each leaf's count of parts."""
    sides, halves = parts.split(b"=")
    keys = offsets(sides)[:-1]
    words, word = halves.at(keys).words()
    found = Ragged(counts, keys + 1).keep(np.array([own == name for own in words])[word] & (sides == 2))
    refuse(node, found.length == 0, f"the field `{name}` is missing")
    return halves.at(found.ends()[1]).numbers(node)
