"""Counting needs sums whose terms exclude each other: seeing that they do, and clauses that make them."""

import numpy as np

from spn.base.arrays import Longs, offsets
from spn.compilers.cnf.clauses import Clauses
from spn.compilers.cnf.state import HARD
from spn.model.circuit import LEAF, PRODUCT, SUM, upward
from spn.model.flat import Flat


def _literals(flat: Flat) -> Longs:
    return (flat.circuit.variable + 1) * (2 * flat.detail - 1)  # In DIMACS numbers, and 0 at an inner node.


def first_undecided_sum(flat: Flat) -> int | None:
    """Return the first sum of a decomposable NNF whose terms are not told apart by their own literals."""
    kind, start, child = flat.circuit.kind, flat.circuit.start, flat.circuit.child
    degree, literal = np.diff(start), _literals(flat)
    sums = np.flatnonzero((kind == SUM) & (degree > 1))

    # Compilers put a decision's literal first among its products' literals, or at least directly in them.
    lead = literal.copy()
    edges = np.flatnonzero(literal[child])[::-1]
    parents = np.searchsorted(start, edges, side="right") - 1
    lead[parents] = literal[child[edges]] * (kind[parents] == PRODUCT)
    low, high = lead[child[start[sums]]], lead[child[start[sums] + 1]]
    sums = sums[(degree[sums] > 2) | (low == 0) | (low != -high)]

    if not len(sums):
        return None

    possible = [True] * len(kind)
    is_conjunction = [False] * len(kind)  # So is a sum with one possible term, which dsharp leaves behind.
    for node, is_sum, below in upward(flat.circuit, possible, keep=True):
        possible[node] = any(below) if is_sum else all(below)
        is_conjunction[node] = not is_sum or sum(below) == 1
    literals, starts, children = literal.tolist(), start.tolist(), child.data

    def under(node: int) -> list[int]:
        return [below for below in children[starts[node] : starts[node + 1]] if possible[below]]

    def implied(term: int, depth: int) -> set[int]:
        """Return the literals up to `depth` conjunctions below `term`."""
        layer, seen = {term}, {term}
        while layer and depth:
            layer = {below for node in layer if is_conjunction[node] for below in under(node)} - seen
            seen |= layer
            depth -= 1
        return set(map(literals.__getitem__, seen)) - {0}

    for node in sums.tolist():
        if not any(_exclusive([implied(term, depth) for term in under(node)]) for depth in (1, 3, -1)):
            return int(node)
    return None


def _exclusive(terms: list[set[int]]) -> bool:
    """Say whether the terms can be split, again and again, on a variable that all of them fix."""
    groups = [terms]
    for group in groups:
        if len(group) < 2:
            continue
        for literal in min(group, key=len):
            against = [term for term in group if -literal in term]
            if against and len(against) + len(agree := [t for t in group if literal in t]) == len(group):
                groups += against, agree
                break
        else:
            return False
    return True


def to_clauses(flat: Flat) -> Clauses:
    """Return clauses with the same models as any NNF, over its variables and then one for each inner node.

    Each new variable is defined to equal its node, so a model extends in exactly one way.
    """
    kind, _, start, child = flat.circuit
    inner = np.flatnonzero(kind < LEAF)
    literal = _literals(flat)
    literal[inner] = len(flat.sizes) + 1 + np.arange(len(inner))
    sign, degree = np.where(kind[inner] == SUM, 1, -1), np.diff(start)[inner]
    parents, children = sign * literal[inner], np.repeat(sign, degree) * literal[child]
    # A sum needs one of its children, and each child implies it. For a product, every sign is turned.
    long = np.insert(children, offsets(degree)[:-1], -parents)
    short = np.stack((np.repeat(parents, degree), -children), axis=1).ravel()
    lengths = np.concatenate((degree + 1, np.full(len(child), 2), [1]))
    literals = np.concatenate((long, short, literal[-1:]))
    return Clauses(len(flat.sizes) + len(inner), offsets(lengths), literals, np.full(len(lengths), HARD))
