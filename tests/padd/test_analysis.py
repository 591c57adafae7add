"""Orders, ranges and SymPy."""

import itertools
import random

import pytest
import sympy

import padd
from padd.structure import assembly
from tests.padd import dense
from tests.padd.dense import NAMES


@pytest.mark.parametrize("deep", [0, assembly.DEEP_DIAGRAM])
def test_transfer_keeps_the_function(trials, deep, monkeypatch):
    monkeypatch.setattr(assembly, "DEEP_DIAGRAM", deep)
    for rng, m in trials:
        s = dense.random_table(rng, "abcs", m.exact)
        other = dense.manager(m.exact, rng.sample(NAMES, 5), rng.sample(dense.PARAMETERS, 5))
        dense.check(padd.transfer(dense.diagram(m, s), other), s)


def test_a_found_order_is_no_worse_and_no_one_swap_improves_it(trials):
    for rng, m in trials:
        f = dense.diagram(m, dense.random_table(rng, "a", m.exact))
        order = padd.find_order(f)
        least = padd.size(padd.transfer(f, order))
        assert sorted(order) == NAMES
        assert least <= padd.size(f)
        tested = [name for name in order if name in padd.support(f)]
        for i in range(len(tested) - 1):
            assert least <= padd.size(padd.transfer(f, [*tested[:i], tested[i + 1], *tested[i:]]))


def test_sifting_brings_pairs_together():
    m = padd.Manager()
    left, right = (m.variables(*(f"{side}{i}" for i in range(10))) for side in "xy")
    f = padd.sum(x * y for x, y in zip(left, right, strict=True)) > 0
    assert padd.size(f) == 2**11
    assert padd.size(padd.transfer(f, padd.find_order(f, ~f, left[0]))) == 22


def test_bounds_are_the_extreme_corners(trials):
    for rng, m in trials:
        s = [dense.add(p, q) for p, q in zip(*(dense.random_table(rng, "abcs", m.exact) for _ in "pq"), strict=True)]
        box = {name: sorted(rng.choices([-2, -0.5, 0, 1, 3], k=2)) for name in "abc"}
        values = [
            dense.scalar(dense.substitute(p, dict(zip("abcs", map(dense.number, corner), strict=True))))
            for p in map(dict, {frozenset(p.items()) for p in s})
            for corner in itertools.product(*box.values(), (0, 1))
        ]
        assert padd.bounds(dense.diagram(m, s), box) == (min(values), max(values))


def test_bounds_of_a_dense_quadratic():
    rng, names = random.Random(0), [f"p{i}" for i in range(10)]
    weights = {pair: rng.randint(-9, 9) for pair in itertools.combinations(range(10), 2)}
    f = padd.Manager().constant(padd.Expression({(names[i], names[j]): w for (i, j), w in weights.items()}))
    corners = itertools.product((-1, 2), repeat=10)
    values = [sum(w * p[i] * p[j] for (i, j), w in weights.items()) for p in corners]
    assert padd.bounds(f, dict.fromkeys(names, (-1, 2))) == (min(values), max(values))


def test_sympy_round_trips(trials):
    for rng, m in itertools.islice(trials, 15):
        s = dense.random_table(rng, "abs", m.exact)
        dense.check(padd.from_sympy(padd.to_sympy(dense.diagram(m, s)), m), s)
        assert padd.from_sympy(padd.to_sympy(dense.expression(s[0])), binary=["s"]) == dense.expression(s[0])


def test_sympy_polynomials():
    a, b = sympy.symbols("a b")
    assert padd.to_sympy(padd.from_sympy((a + b / 3) ** 2 - a**2, binary="b")) == 2 * a * b / 3 + b / 9
    for wrong in a**2, 1 / a, sympy.sin(a), sympy.I * a, "a + b":
        with pytest.raises(ValueError):
            padd.from_sympy(wrong)
