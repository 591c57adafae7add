"""Leaves of many terms, which take a path of their own so as to stay linear."""

import random
import tracemalloc
from fractions import Fraction

import pytest

import padd

NAMES = [f"p{i}" for i in range(2000)]
WEIGHTS = {name: i + 1 for i, name in enumerate(NAMES)}


def long_sum(exact=False, binary=False):
    """The node limit is far below what copying the sum for each of its terms would take."""
    m = padd.Manager(exact=exact, node_limit=60_000)
    total = padd.sum(p * WEIGHTS[name] for name, p in zip(NAMES, m.parameters(*NAMES, binary=binary), strict=True))
    return padd.ite(m.variable("x"), total, 7)


def terms(f):
    assert f.low == 7
    return dict(f.high.value.terms)


@pytest.mark.parametrize("exact", [False, True])
def test_substituting_half_of_a_long_sum(exact):
    value = 0.1 if exact else 0.5
    constant = Fraction(value) * sum(WEIGHTS[name] for name in NAMES[::2])
    expected = {(): constant} | {(name,): WEIGHTS[name] for name in NAMES[1::2]}
    assert terms(padd.substitute(long_sum(exact), dict.fromkeys(NAMES[::2], value))) == expected


def test_renaming_and_transferring_into_another_order():
    f, shuffled = long_sum(), random.Random(0).sample(NAMES, len(NAMES))
    names = dict(zip(NAMES, shuffled, strict=True))
    renamed = padd.rename(f, names | {"x": "y"})
    assert (renamed.variable, terms(renamed)) == ("y", {(names[name],): WEIGHTS[name] for name in NAMES})
    other = padd.Manager(node_limit=60_000)
    other.parameters(*shuffled)
    assert terms(padd.transfer(f, other)) == terms(f)


def test_a_long_sum_refuses_what_a_short_one_does():
    with pytest.raises(ValueError, match="must be 0 or 1"):
        padd.substitute(long_sum(binary=True), dict.fromkeys(NAMES[::2], 2))
    with pytest.raises(ValueError, match="is a variable"):
        padd.substitute(long_sum(), dict.fromkeys([*NAMES[::2], "x"], 1))


def test_a_long_product_is_never_expanded():
    m = padd.Manager()
    f = padd.product(1 + p for p in m.parameters(*NAMES))
    g = padd.substitute(f, dict.fromkeys(NAMES[:-2], 0))
    assert g == (1 + m[NAMES[-1]]) * (1 + m[NAMES[-2]])


def test_counting_a_deep_diagram_takes_linear_memory():
    nested = 0, 1
    for i in range(20_000):
        nested = (f"x{i}", *nested), (f"x{i}", *nested[::-1])
    f = padd.reduce(padd.Manager(), nested[0])
    tracemalloc.start()
    try:
        assert padd.count(f) == 2**19_999
        assert tracemalloc.get_traced_memory()[1] < 10_000_000  # All the counts together take 50 MB.
    finally:
        tracemalloc.stop()
