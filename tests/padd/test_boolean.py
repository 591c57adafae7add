"""The connectives, and BDDs through `dd`, with CUDD and without."""

import functools
import itertools
import operator

import dd
import numpy as np
import pytest

import padd
from tests.padd import dense
from tests.padd.dense import NAMES, WORLDS


@pytest.fixture(autouse=True, params=["dd.cudd", "dd.autoref"])
def backend(request, monkeypatch):
    monkeypatch.setattr(dd, "BDD", pytest.importorskip(request.param).BDD)


def test_bdds_agree_with_tables_in_any_order(trials):
    for rng, m in trials:
        s = dense.random_table(rng, exact=m.exact)
        f, bdd = dense.diagram(m, s), padd.bdd_manager(rng.sample(NAMES, rng.randint(0, 5)))
        u = padd.to_bdd(f > 1, bdd)
        bdd.declare(*NAMES)
        for world, p in zip(WORLDS, s, strict=True):
            assert (bdd.let(dict(zip(NAMES, map(bool, world), strict=True)), u) == bdd.true) == (dense.scalar(p) > 1)
        dense.check(padd.from_bdd(m, ~u), [dense.number(dense.scalar(p) <= 1) for p in s])


def test_the_bdd_of_a_symbolic_leaf():
    m = padd.Manager()
    (x, y), a = m.variables("x", "y"), m.parameter("a")
    f, bdd = x * a + y, padd.bdd_manager()
    assert padd.to_bdd(padd.equal(f, a + 1), bdd) == bdd.add_expr("x & y")
    assert padd.to_bdd(f, bdd) == bdd.add_expr("x | y")


def test_deep_bdds_need_no_recursion():
    m = padd.Manager()
    chain = ~padd.product(m.variables(*(f"x{i}" for i in range(3000))))
    assert padd.from_bdd(m, padd.to_bdd(chain)) == chain


def test_connectives_against_truth_tables(trials):
    for rng, m in itertools.islice(trials, 10):
        tables = [np.reshape(rng.choices([0, 1], k=2**9), [2] * 9) for _ in range(3)]
        names = [f"x{i}" for i in range(0, 900, 100)]
        m.declare(*(f"x{i}" for i in range(900)))
        pool = [(padd.from_table(m, names, table), table) for table in tables]
        for _ in range(12):
            (f, s), (g, t) = rng.choices(pool, k=2)
            connect = rng.choice([operator.and_, operator.or_, operator.xor])
            pool.append((connect(~f, g), connect(1 - s, t)))
            assert pool[-1][0] == padd.from_table(m, names, pool[-1][1])


def test_a_connective_past_the_limit_leaves_the_manager_usable():
    m = padd.Manager(node_limit=1000)
    left, right = (m.variables(*(f"{side}{i}" for i in range(12))) for side in "xy")
    with pytest.raises(padd.LimitError):
        functools.reduce(operator.or_, map(operator.and_, left, right))
    assert padd.count(left[0] & right[0] | left[1] & right[1]) == 7 << 20
