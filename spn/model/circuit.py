"""The shape of a sum-product function, whatever its semiring, and the checks on that shape."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from padd.plumbing.jit import kernel
from spn.base.arrays import Bytes, Ints, Longs, offsets, owners, spans
from spn.base.errors import NodeError

SUM, PRODUCT, LEAF = 0, 1, 2  # A kind above LEAF is a leaf too; its owner says of what family.

_NODES_PER_BLOCK = 4096
_VARIABLES_PER_PASS = 16_384


class Circuit(NamedTuple):
    """Nodes as flat arrays. Once sorted, children come before their parents and the root is last.

    Node `n` has the children `child[start[n]:start[n + 1]]`. A product of none is the constant one.
    """

    kind: Bytes
    variable: Ints  # A leaf's variable, and -1 for the other nodes.
    start: Longs
    child: Ints


def children_first(circuit: Circuit, root: int | None = None) -> Longs:
    """Return the nodes that `root` reaches, each after its children. The default is the parentless node.

    Raises:
        NodeError: there is a cycle, or no `root` was given and two nodes have no parent.
    """
    size = len(circuit.kind)
    starts = np.array([root], dtype=np.int64) if root is not None else _parentless_then_all(circuit)
    order = np.empty(size, dtype=np.int64)
    count = _walk(circuit.start, circuit.child, starts, order, np.empty_like(order), np.full(size, -1, dtype=np.int64))
    if count < 0:
        raise NodeError(-1 - count, "this node is its own descendant, and a cycle is not allowed")
    return order[:count]


def _parentless_then_all(circuit: Circuit) -> Longs:
    roots = np.flatnonzero(np.bincount(circuit.child, minlength=len(circuit.kind)) == 0)
    if len(roots) > 1:
        # The stray one is more often a leaf than the top of a second network.
        stray = roots[np.argmin(np.diff(circuit.start)[roots])]
        raise NodeError(int(stray), f"this node is one of {len(roots)} without a parent; only the root may be")
    return np.concatenate((roots, np.arange(len(circuit.kind))))  # What the root misses hangs from a cycle.


@kernel
def _walk(start: Longs, child: Ints, starts: Longs, order: Longs, stack: Longs, next_edge: Longs) -> int:
    """Fill `order` depth first and return its length, or -1 minus a node that lies on a cycle."""
    unseen, done = -1, -2
    count = 0
    for first in starts:
        if next_edge[first] != unseen:
            continue
        depth = 0
        stack[0] = first
        next_edge[first] = start[first]
        while depth >= 0:
            node = stack[depth]
            if next_edge[node] == start[node + 1]:
                next_edge[node] = done
                order[count] = node
                count += 1
                depth -= 1
                continue
            below = child[next_edge[node]]
            next_edge[node] += 1
            if next_edge[below] == unseen:
                next_edge[below] = start[below]
                depth += 1
                stack[depth] = below
            elif next_edge[below] != done:
                return -1 - int(below)
    return count


def reorder(circuit: Circuit, order: Longs) -> tuple[Circuit, Longs]:
    """Keep the nodes of `order`, in that order. Also return the old number of each edge."""
    renumber = np.empty(len(circuit.kind), dtype=np.int32)
    renumber[order] = np.arange(len(order))
    degree = np.diff(circuit.start)[order]
    edges = spans(circuit.start[order], degree)
    child = renumber[circuit.child[edges]]
    return Circuit(circuit.kind[order], circuit.variable[order], offsets(degree), child), edges


def upward(circuit: Circuit, values: list[Any], keep: bool = False) -> Iterator[tuple[int, bool, list[Any]]]:
    """Yield each inner node of a sorted circuit, whether it is a sum, and its children's `values`.

    The caller stores the node's value. Values may be huge, so unless told to `keep` them, this drops each
    from `values` soon after its last use.
    """
    kind, _, start, child = circuit
    last_use = np.zeros(len(kind), dtype=np.int64)
    np.maximum.at(last_use, child, np.arange(len(child)))
    inner = np.flatnonzero(kind < LEAF)
    for first in range(0, len(inner), _NODES_PER_BLOCK):
        nodes = inner[first : first + _NODES_PER_BLOCK]
        low, high = start[nodes[0]], start[nodes[-1] + 1]
        below, begin = child[low:high].tolist(), 0
        for node, is_sum, end in zip(
            nodes.tolist(), (kind[nodes] == SUM).tolist(), (start[nodes + 1] - low).tolist(), strict=True
        ):
            if end - begin == 2:
                yield node, is_sum, [values[below[begin]], values[below[begin + 1]]]
            else:
                yield node, is_sum, list(map(values.__getitem__, below[begin:end]))
            begin = end
        if not keep:
            used = child[low:high]
            for node in used[last_use[used] == np.arange(low, high)].tolist():
                values[node] = None


def scope(circuit: Circuit, node: int) -> set[int]:
    """Return the variables below `node`. Costs a pass over the nodes below it."""
    return set(circuit.variable[children_first(circuit, node)].tolist()) - {-1}


def check_scopes(circuit: Circuit, names: Sequence[str]) -> None:
    """Check, in linear time, that a sorted circuit is complete and decomposable.

    Raises:
        NodeError: a sum's children differ in their variables, or a product's children share one.
    """
    # A scope is fingerprinted by the sum of a random 64-bit number for each variable. If every sum's
    # children agree, one child speaks for them all, and any overlap shows in a single tree of the circuit.
    marks = np.random.default_rng(0).integers(2**63, size=len(names) + 1) * 2 + 1
    fingerprint = np.where(circuit.kind >= LEAF, marks[circuit.variable], 0)
    width = (circuit.kind >= LEAF).astype(np.int64)
    suspect = _find_scope_fault(circuit, fingerprint, width, len(names))
    if suspect < 0:
        if width[-1] == len(np.unique(circuit.variable[circuit.kind >= LEAF])):
            return
        suspect = len(circuit.kind) - 1
    raise _scope_error(circuit, suspect, fingerprint, width, names)


@kernel
def _find_scope_fault(circuit: Circuit, fingerprint: Longs, width: Longs, variables: int) -> int:
    kind, _, start, child = circuit
    for node in range(len(kind)):
        for edge in range(start[node], start[node + 1]):
            if kind[node] == PRODUCT or edge == start[node]:
                fingerprint[node] += fingerprint[child[edge]]
                width[node] += width[child[edge]]
            elif fingerprint[node] != fingerprint[child[edge]] or width[node] != width[child[edge]]:
                return node
        if width[node] > variables:
            return node
    return -1


def _scope_error(circuit: Circuit, node: int, fingerprint: Longs, width: Longs, names: Sequence[str]) -> NodeError:
    """Name the fault at or below `node`, every sum below which is known to be complete."""
    children = circuit.child[circuit.start[node] : circuit.start[node + 1]].tolist()
    odd = [below for below in children if fingerprint[below] != fingerprint[children[0]]]
    tops = [children[0], odd[0]] if circuit.kind[node] == SUM and odd else [node]
    for top in tops:
        if overlap := _find_overlap(circuit, top, width):
            product, variable = overlap
            cause = f"this product is not decomposable: two of its children depend on {names[variable]}"
            return NodeError(product, cause)
    variable = min(scope(circuit, tops[0]) ^ scope(circuit, tops[1]))
    return NodeError(node, f"this sum is not complete: only some of its children depend on {names[variable]}")


def _find_overlap(circuit: Circuit, top: int, width: Longs) -> tuple[int, int] | None:
    """Walk the tree of first choices until a variable comes twice; return where the two paths fork."""
    first_seen: dict[int, int] = {}
    path: list[tuple[int, int]] = []  # Each ancestor, with the time at which it was entered.
    stack, time = [(top, 0)], 0
    while stack:
        node, depth = stack.pop()
        time += 1
        path[depth:] = [(node, time)]
        variable = int(circuit.variable[node])
        if variable >= 0 and first_seen.setdefault(variable, time) != time:
            return next(fork for fork, entered in reversed(path) if entered < first_seen[variable]), variable
        children = circuit.child[circuit.start[node] : circuit.start[node + 1]].tolist()
        chosen = children[:1] if circuit.kind[node] == SUM else children
        stack += [(below, depth + 1) for below in chosen if width[below]]
    return None


def check_decomposable(circuit: Circuit, name: Callable[[int], str]) -> None:
    """Check that no product of a sorted circuit has a variable in two children. Sums need not be complete.

    Scopes are bit sets, so this takes a pass for each 16,384 variables, unless the scopes are nested runs.

    Raises:
        NodeError: a product is not decomposable. `name` gives the word for a variable.
    """
    leaves = np.flatnonzero(circuit.variable >= 0)
    used, place = np.unique(circuit.variable[leaves], return_inverse=True)
    if len(used) > _VARIABLES_PER_PASS and _runs_are_apart(circuit):
        return
    bits = np.array([1 << bit for bit in range(min(len(used), _VARIABLES_PER_PASS))], dtype=object)
    for first in range(0, len(used), _VARIABLES_PER_PASS):
        inside = (first <= place) & (place < first + len(bits))
        marked = np.zeros(len(circuit.kind), dtype=object)
        marked[leaves[inside]] = bits[place[inside] - first]
        scopes = marked.tolist()
        for node, is_sum, parts in upward(circuit, scopes):
            union = 0
            for part in parts:
                if not is_sum and union & part:
                    shared = name(int(used[first + (union & part).bit_length() - 1]))
                    raise NodeError(node, f"is not decomposable: two of its factors depend on {shared}")
                union |= part
            scopes[node] = union


def _runs_are_apart(circuit: Circuit) -> bool:
    """Number the variables depth first, and say whether each product's children span disjoint ranges."""
    met = circuit.variable[children_first(circuit, len(circuit.kind) - 1)]
    seen, first_met = np.unique(met, return_index=True)
    number = first_met[np.searchsorted(seen, circuit.variable).clip(max=len(seen) - 1)]
    low, high = np.where(circuit.variable < 0, len(met), number), np.where(circuit.variable < 0, -1, number)
    _widen(circuit, low, high)
    parent = owners(circuit.start)
    factors = (circuit.kind[parent] == PRODUCT) & (high[circuit.child] >= 0)
    low, high = (parent[factors] * len(met) + ends[circuit.child[factors]] for ends in (low, high))
    return bool((np.sort(low)[1:] > np.sort(high)[:-1]).all())


@kernel
def _widen(circuit: Circuit, low: Longs, high: Longs) -> None:
    for node in range(len(circuit.kind)):
        for edge in range(circuit.start[node], circuit.start[node + 1]):
            low[node] = min(low[node], low[circuit.child[edge]])
            high[node] = max(high[node], high[circuit.child[edge]])
