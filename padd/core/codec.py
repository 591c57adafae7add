"""Leaves as Python values, to and from their nodes."""

from fractions import Fraction
from typing import Any

import numpy as np

from padd.core.expansion import MOST_EXPANDED, expanded, factored
from padd.core.names import Names
from padd.core.nodes import FRACTION, LEAF, LINEAR, NODE, NUMBER, WANTED, ZERO, unpacked
from padd.core.operators import EXACT_BITS
from padd.core.table import Table
from padd.core.tuning import FEW_LEAVES, MOST_CACHED_TERMS
from padd.errors import LimitError
from padd.expression import Expression, Leaf, Number, Terms, Unrounded, as_bit, as_number, from_canonical, terms
from padd.plumbing.records import Ints, Records

MOST_TERMS = 5_000_000


def _is_short(leaf: Leaf) -> bool:
    return not isinstance(leaf, Expression) or len(leaf.terms) <= MOST_CACHED_TERMS


def count_terms(rows: Records) -> int:
    """Return the number of terms of a leaf without probabilities, from its rows."""
    counts: list[int] = []
    for level, node, low, high in unpacked(rows):
        counts.append(counts[low] + counts[high] if level < FRACTION else int(node != ZERO))
    return counts[-1]


class Codec:
    """An exact manager keeps small integers as floats, which kernels handle, and the rest as fractions."""

    def __init__(self, table: Table, names: Names, exact: bool) -> None:
        self.table, self.names, self.exact = table, names, exact
        self.fractions: dict[int, Fraction] = {}
        self._serials: dict[tuple[int, int], int] = {}
        self._last_serial = 0
        self.decoded: dict[int, Leaf] = {}
        self.encoded: dict[Leaf, int] = {}

    def forget_fractions(self) -> None:
        """Drop the fractions that the table no longer holds."""
        nodes = self.table.block.nodes[: len(self.table)]
        held = nodes["level"] == FRACTION
        serials = (nodes["low"][held] | nodes["high"][held].astype(np.int64) << 31).tolist()
        self._serials = {self.fractions[serial].as_integer_ratio(): serial for serial in serials}
        self.fractions = {serial: self.fractions[serial] for serial in serials}

    def coerce(self, value: object) -> Any:
        """Return a number as the kind that this manager's leaves are."""
        number = as_number(value)
        try:
            return Fraction(number) if self.exact else float(number)
        except OverflowError:
            cause = "an exact manager has no infinity" if self.exact else "the number is too large for a float"
            raise ValueError(cause) from None

    def value_of(self, name: str, value: object) -> Any:
        """Return a number that the parameter `name` can be. A variable's is its probability of being 1."""
        level = self.names.level(name)
        number = self.coerce(as_bit(name, value) if level >= LINEAR and level & 1 else value)
        if level < LINEAR and not 0 <= number <= 1:
            raise ValueError(f"{name!r} must be a probability, from 0 to 1, not {value!r}")
        return number

    def encode_number(self, value: object) -> int:
        if not self.exact:
            return self.table.number(self.coerce(value))
        fraction = value if type(value) is Fraction else self.coerce(value)
        numerator, denominator = ratio = fraction.as_integer_ratio()
        if denominator == 1 and abs(numerator) <= 1 << EXACT_BITS:
            return self.table.number(numerator)
        if ratio not in self._serials:
            self._last_serial += 1
            self.fractions[self._last_serial] = fraction
            self._serials[ratio] = self._last_serial
        high, low = divmod(self._serials[ratio], 1 << 31)
        return self.table.make(FRACTION, low, high)

    def encode(self, leaf: Any) -> int:
        try:
            node = self.encoded.get(leaf)
        except TypeError:  # Unhashable, so no number: `encode_number` says so.
            node = None
        if node is None:
            node = self._encode_expression(leaf) if isinstance(leaf, Expression) else self.encode_number(leaf)
            if _is_short(leaf):
                self.encoded[leaf] = node
        return node

    def _encode_expression(self, expression: Expression) -> int:
        """An expression does not say which of its parameters are probabilities. Those declared so are."""
        levels, binary = self.names.levels, expression.binary
        free = expression.parameters - binary if self.names.has_probabilities else ()
        if found := {name: levels[name] for name in free if LEAF <= levels.get(name, 0) < LINEAR}:
            return factored(expression.terms, found, lambda rest: self._encode_terms(rest, binary), self.table.make)
        return self._encode_terms(expression.terms, binary)

    def _encode_terms(self, pairs: Terms, binary: frozenset[str]) -> int:
        declare, make = self.names.declare_parameter, self.table.make
        paths = [
            (
                [*sorted([declare(name, "binary" if name in binary else "ordinary") for name in monomial]), NUMBER],
                coefficient,
            )
            for monomial, coefficient in pairs
        ]
        # Bottom up through the trie of monomials. `sums[i]` is the coefficient so far of `path[:i]`.
        path: list[int] = []
        sums = [ZERO]
        for levels, coefficient in sorted(paths, reverse=True):
            shared = 0
            while shared < len(path) and path[shared] == levels[shared]:
                shared += 1
            while len(path) > shared:
                sums[-2:] = [make(path.pop(), sums[-2], sums[-1])]
            path += levels[shared:-1]
            sums += [ZERO] * (len(levels) - len(sums))
            sums[-1] = self.encode(coefficient)
        while path:
            sums[-2:] = [make(path.pop(), sums[-2], sums[-1])]
        return sums[0]

    def encode_floats(self, values: Any) -> Ints:
        rows = np.empty(len(values), NODE)
        rows["level"], rows["value"] = NUMBER, np.asarray(values, float) + 0.0
        as_number(rows["value"].max(initial=0))  # Refuses NaN.
        made = np.full(len(values), WANTED, np.int32)
        self.table.build(rows, made)
        return made

    def number(self, node: int) -> Number:
        block = self.table.block
        if block.level[node] == FRACTION:
            return self.fractions[block.low[node] | block.high[node] << 31]
        return Fraction(int(block.value[node])) if self.exact else block.value[node]

    def decode(self, node: int) -> Leaf:
        if self.table.block.level[node] >= FRACTION:
            return self.number(node)
        leaf = self.decoded.get(node)
        if leaf is None:
            leaf = self._decode_terms(node) if self.table.block.level[node] >= LINEAR else self.expand(node)
            if _is_short(leaf):
                self.decoded[node] = leaf
        return leaf

    def decode_all(self, nodes: Ints) -> list[Leaf]:
        if len(nodes) > FEW_LEAVES and not self.exact:
            table = self.table.block.nodes
            if (table["level"][nodes] == NUMBER).all():
                return list(table["value"][nodes].tolist())
        return list(map(self.decode, nodes.tolist()))

    def expand(self, root: int, most: int = MOST_EXPANDED) -> Expression:
        """Return a leaf that has probabilities, unless its nodes together have more than `most` terms."""
        found = expanded(self.table.walk(root, LINEAR), self.names.by_level, lambda end: terms(self.decode(end)), most)
        binary = {name for monomial, _ in found for name in monomial if self.names.levels[name] & 1}
        kind = Fraction if self.exact else Unrounded
        return from_canonical(tuple(sorted([(monomial, kind(value)) for monomial, value in found])), frozenset(binary))

    def _decode_terms(self, root: int) -> Leaf:
        block, by_level = self.table.block, self.names.by_level
        found, binary = [], set()
        path: list[str] = []
        stack = [(root, 0)]
        while stack:
            node, degree = stack.pop()
            del path[degree:]
            while (level := block.level[node]) < FRACTION:
                if block.low[node] != ZERO:
                    stack.append((block.low[node], len(path)))
                path.append(by_level[level])
                if level & 1:
                    binary.add(path[-1])
                node = block.high[node]
            found.append((tuple(sorted(path)), self.number(node)))
            if len(found) == 10_000 and count_terms(self.table.walk(root, FRACTION)) > MOST_TERMS:
                raise LimitError(
                    f"a leaf has more than the {MOST_TERMS:,} terms that an Expression may have; "
                    "evaluate, substitute and derivative work on the diagram without expanding it"
                )
        return from_canonical(tuple(sorted(found)), frozenset(binary))
