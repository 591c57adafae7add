"""Managers that reorder their variables during a build."""

import itertools
import math
import pickle

import numpy as np
import pytest

import padd
from padd.core import tuning
from tests.padd import dense


@pytest.fixture
def restless(monkeypatch):
    """Managers sift whenever they collect garbage."""
    monkeypatch.setattr(tuning, "FIRST_REORDERING", 0)
    monkeypatch.setattr(tuning, "REORDERING_GROWTH", 0)


def test_diagrams_keep_their_meaning(trials, restless):
    orders = set()
    for rng, plain in itertools.islice(trials, 10):
        m = dense.manager(plain.exact, probabilities="a", reorder=True)
        s, t = dense.random_table(rng, "abs", m.exact), dense.random_table(rng, "cs", m.exact)
        f, g = dense.diagram(m, s), dense.diagram(m, t)
        held, paths = {f: "f"}, padd.paths(f)
        first = next(paths)
        products = list(map(dense.multiply, s, t))
        dense.check(padd.apply(lambda p, q, f=f: (f * 3 + 1, p * q)[1], f, g), products)
        dense.check(padd.contract(f, g, "x"), dense.eliminate(products, "x", lambda ps: dense.add(*ps)))
        for tests, leaf in [first, *paths]:
            assert padd.restrict(f, tests) == m.constant(leaf)
        assert held[dense.diagram(m, s)] == "f"
        orders.add(m.order)
    assert len(orders) > 3


def test_a_categorical_variable_moves_whole(restless):
    m, rng = padd.Manager(reorder=True), np.random.default_rng(0)
    names = [m.categorical(name, 5).name for name in "abcxyz"]
    tables = rng.integers(3, size=(3, 5, 5))
    f = padd.sum(
        padd.from_table(m, pair, table) for pair, table in zip(map(list, ["ax", "by", "cz"]), tables, strict=True)
    )
    for _ in range(20):
        f = f + 1
    assert m.order != tuple(names)
    expected = np.log(np.einsum("ax,by,cz->abcxyz", *np.exp(tables))).round() + 20
    assert np.array_equal(padd.to_table(f, names), expected)


def test_a_build_that_the_given_order_cannot_finish():
    m = padd.Manager(reorder=True, node_limit=200_000)
    left, right = (m.variables(*(f"{side}{i}" for i in range(40))) for side in "xy")
    f = m.constant(0)
    for x, y in zip(left, right, strict=True):
        f |= x & y
    assert padd.count(f) == 4**40 - 3**40
    assert pickle.loads(pickle.dumps(f)).manager.reorder
    assert math.isclose(padd.expectation(f, dict.fromkeys(m.order, 0.5)).value, 1 - 0.75**40)
