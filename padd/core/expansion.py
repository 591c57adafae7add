"""Leaves with probabilities, to and from their terms.

Their nodes mean `(1 - p) * low + p * high`, and their terms need `low + p * (high - low)`. Those differences are
taken exactly, since rounding them would destroy what the nodes keep.
"""

import math
from collections.abc import Callable
from fractions import Fraction

from padd.core.nodes import LINEAR, unpacked
from padd.errors import LimitError
from padd.expression import Monomial, Number, Terms
from padd.plumbing.records import Records

MOST_EXPANDED = 2_000_000  # Terms of all the nodes of a leaf together.

# A term's probabilities are the bits of a mask, and its other parameters a monomial.
Masked = dict[tuple[int, Monomial], Number]


def _too_many(most: int) -> LimitError:
    return LimitError(
        f"converting this leaf's probabilities takes more than {most:,} terms; "
        "evaluate, substitute, gradient and tie work on the diagram without expanding it"
    )


def _plus(first: Masked, second: Masked, sign: int) -> Masked:
    total = first.copy()
    for key, value in second.items():
        if combined := total.pop(key, 0) + sign * value:
            total[key] = combined
    return total


def expanded(
    rows: Records, names: dict[int, str], terms_of: Callable[[int], Terms], most: int
) -> list[tuple[Monomial, Fraction]]:
    """Return the terms of a leaf, whose `rows` end at nodes without probabilities, which `terms_of` lists."""
    if len(rows) > most:
        raise _too_many(most)
    ends = {node: terms_of(node) for level, node, _, _ in unpacked(rows) if level >= LINEAR}
    if not all(-math.inf < value < math.inf for terms in ends.values() for _, value in terms):
        raise LimitError("a leaf with probabilities and an infinite number has no terms; evaluate it")
    scale = math.lcm(*{Fraction(value).denominator for terms in ends.values() for _, value in terms})  # For speed.
    bits = {level: 1 << place for place, level in enumerate(set(rows["level"][rows["level"] < LINEAR].tolist()))}
    found: list[Masked] = []
    work = 0
    for level, node, low, high in unpacked(rows):
        if level >= LINEAR:
            found.append({(0, rest): int(Fraction(value) * scale) for rest, value in ends[node]})
        else:
            slope = _plus(found[high], found[low], -1)
            found.append(found[low] | {(mask | bits[level], rest): value for (mask, rest), value in slope.items()})
        if (work := work + len(found[-1])) > most:
            raise _too_many(most)
    return [
        (tuple(sorted([*rest, *[names[level] for level, bit in bits.items() if mask & bit]])), Fraction(value) / scale)
        for (mask, rest), value in found[-1].items()
    ]


def factored(
    terms: Terms, levels: dict[str, int], encode: Callable[[Terms], int], make: Callable[[int, int, int], int]
) -> int:
    """Return the node of `terms`, whose probabilities have `levels`. `encode` takes terms without any."""
    bits = {name: 1 << place for place, name in enumerate(sorted(levels, key=levels.__getitem__))}
    whole: Masked = {}
    for monomial, value in terms:
        if abs(value) == math.inf:
            raise ValueError("a term with probabilities cannot be infinite; multiply the diagram instead")
        mask = sum(bits.get(name, 0) for name in monomial)
        whole[mask, tuple([name for name in monomial if name not in bits])] = Fraction(value)
    # Going down, each layer lists the distinct polynomials that remain once the probabilities above are 0 or 1.
    layer, splits, work = [whole], [], 0
    for bit in bits.values():
        places: dict[frozenset[tuple[tuple[int, Monomial], Number]], int] = {}
        pairs = []
        for part in layer:
            low = {key: value for key, value in part.items() if not key[0] & bit}
            high = _plus(low, {(mask ^ bit, rest): value for (mask, rest), value in part.items() if mask & bit}, 1)
            pairs.append([places.setdefault(frozenset(half.items()), len(places)) for half in (low, high)])
            if (work := work + len(part)) > MOST_EXPANDED:
                raise _too_many(MOST_EXPANDED)
        layer = list(map(dict, places))
        splits.append(pairs)
    nodes = [encode(tuple([(rest, value) for (_, rest), value in part.items()])) for part in layer]
    for name, pairs in zip(reversed(bits), reversed(splits), strict=True):
        nodes = [make(levels[name], nodes[low], nodes[high]) for low, high in pairs]
    return nodes[0]
