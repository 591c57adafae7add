"""Probabilities among other parameters, expectations and gradients, against dense tables of polynomials."""

import functools
import itertools
import math
import operator
import pickle
from fractions import Fraction

import numpy as np
import pytest

import padd
from padd.structure.arrays import pack
from tests.benchmarks import diagrams_boolean
from tests.padd import dense
from tests.padd.dense import NAMES, WORLDS

QUARTERS = [0, Fraction(1, 4), Fraction(1, 2), 1]


@pytest.fixture
def mixed(trials):
    """Managers in which `a` and `b` are probabilities, `c` is ordinary, and `s` and `t` are binary."""
    return (
        (rng, dense.manager(m.exact, parameters=rng.sample(dense.PARAMETERS, 5), probabilities="ab"))
        for rng, m in itertools.islice(trials, 20)
    )


def at_least(least, parts):
    return diagrams_boolean.at_least(least, list(parts))


def binomial_tail(least, count, p):
    return sum(
        math.comb(count, k) * Fraction(p) ** k * (1 - Fraction(p)) ** (count - k) for k in range(least, count + 1)
    )


def test_arithmetic(mixed):
    for rng, m in mixed:
        s, t, u = (dense.random_table(rng, names, m.exact) for names in ("acs", "bs", "abc"))
        f, g, h = (dense.diagram(m, table) for table in (s, t, u))
        expected = list(map(dense.add, map(dense.multiply, s, t), u))
        dense.check(f * g + h, expected)
        dense.check(padd.marginalize(f * g + h, "x"), dense.eliminate(expected, "x", lambda ps: dense.add(*ps)))
        dense.check(padd.map_leaves(lambda leaf: leaf * 2, h), list(map(dense.add, u, u)))
        for name in "abc":
            slopes = [{names - {name}: value for names, value in p.items() if name in names} for p in u]
            dense.check(padd.derivative(h, name), slopes)


def test_substituting_and_renaming(mixed):
    for rng, m in mixed:
        s = dense.random_table(rng, "abc", m.exact)
        f, number = dense.diagram(m, s), rng.choice(QUARTERS)
        for values in [
            {"a": dense.number(number)},
            {"a": {frozenset("b"): 1}, "b": {frozenset("a"): 1}},
            {"c": {frozenset("a"): 2}, "a": {frozenset("c"): -1, frozenset(): 1}},
        ]:
            given = {name: dense.expression(p) for name, p in values.items()}
            dense.check(padd.substitute(f, given), [dense.substitute(p, values) for p in s])
        assert padd.rename(f, {"a": "b", "b": "a"}) == padd.substitute(f, {"a": m["b"], "b": m["a"]})


def test_files_pickles_and_other_orders(mixed, tmp_path):
    for rng, m in mixed:
        s = dense.random_table(rng, "abcs", m.exact)
        f = dense.diagram(m, s)
        padd.save(f, tmp_path / "f.json")
        other = dense.manager(m.exact, NAMES[::-1], rng.sample(dense.PARAMETERS, 5), "ab")
        for g in padd.load(tmp_path / "f.json"), pickle.loads(pickle.dumps(f)), padd.transfer(f, other):
            dense.check(g, s)
            assert all(g.manager.is_probability(name) == (name in "ab") for name in padd.parameters(g))


def test_terms_lose_nothing_in_floats():
    m = padd.Manager()
    p, q = m.probabilities("p", "q")
    f = (1 - p) * 0.1 + p * ((1 - q) * 0.7 + q * 1e-30)
    assert m.constant(f.value) == f == padd.map_leaves(lambda leaf: leaf * 3 / 3, f)
    assert repr(f) == "<Diagram 0.1 + 0.6*p - 0.7*p*q>"
    assert padd.round(f, 3) == (1 - p) * 0.1 + p * (1 - q) * 0.7


def test_expectation_and_gradient(mixed):
    for rng, m in mixed:
        s = dense.random_table(rng, "cs", m.exact)
        f, number = dense.diagram(m, s), rng.choice(QUARTERS)
        chances = {"w": dense.number(number), "z": {frozenset("a"): 1}, "v": {frozenset("b"): Fraction(1, 2)}}
        expected = s
        for name, chance in chances.items():
            weights = dense.add(dense.number(1), dense.multiply(dense.number(-1), chance)), chance
            expected = dense.eliminate(expected, name, lambda ps, w=weights: dense.add(*map(dense.multiply, ps, w)))
        dense.check(padd.expectation(f, {"w": number, "z": m["a"], "v": m["b"].value / 2}), expected)

        def mean(point, table=expected):
            values = {name: dense.number(point[name]) for name in dense.PARAMETERS}
            weights = [
                math.prod(point[n] if bit else 1 - point[n] for n, bit in zip(NAMES, w, strict=True)) for w in WORLDS
            ]
            return sum(
                weight * dense.scalar(dense.substitute(p, values)) for weight, p in zip(weights, table, strict=True)
            )

        point = {name: rng.choice(QUARTERS) for name in [*NAMES, "a", "b"]} | {"c": -3, "s": 1, "t": 0}
        slopes = {name: mean(point | {name: 1}) - mean(point | {name: 0}) for name in point}
        assert padd.gradient(dense.diagram(m, expected), point) == (mean(point), slopes)


def test_averaging_over_every_variable(mixed):
    for rng, m in mixed:
        table = np.reshape(rng.choices([rng.choice([-1, 0]), 0, 1, 3], k=len(WORLDS)), [2] * len(NAMES))
        f, point = padd.from_table(m, NAMES, table), {name: rng.randrange(5) / 4 for name in NAMES}

        def mean(point, table=table):
            return functools.reduce(lambda t, p: t[0] * (1 - p) + t[1] * p, map(point.get, NAMES), table)

        slopes = {name: mean(point | {name: 1}) - mean(point | {name: 0}) for name in NAMES}
        assert padd.gradient(f, point) == (mean(point), slopes)
        assert padd.expectation(f, point) == mean(point)
        chances = {name: m.probability(f"p{name}") for name in rng.sample(NAMES, len(NAMES))}
        given = {f"p{name}": x for name, x in point.items()}
        assert padd.gradient(padd.expectation(f, chances), given) == (mean(point), {f"p{n}": slopes[n] for n in NAMES})
        flipped = padd.expectation(f, chances | {"x": 1 - chances["x"]})
        assert padd.evaluate(flipped, given) == mean(point | {"x": 1 - point["x"]})


def test_a_chance_may_depend_on_other_variables():
    m = padd.Manager()
    x, y, z = m.variables("x", "y", "z")
    f, chance = 3 * x + 8 * y * z + y, padd.ite(z, 0.25, 0.5)
    assert padd.expectation(f, {"y": chance}) == padd.contract(f, padd.ite(y, chance, 1 - chance), "y")


@pytest.mark.parametrize("exact", [False, True])
def test_categorical_chances(exact):
    m, rng = padd.Manager(exact=exact), np.random.default_rng(0)
    m.categorical("c", ["r", "g", "b"]), m.variable("x"), m.categorical("d", 5), m.categorical("idle", 2)
    c, x, d = np.array([1, 2, 5]) / 8, np.array([0.75, 0.25]), np.array([1, 0, 3, 2, 2]) / 8
    point = {"c": dict(zip("rgb", c, strict=True)), "x": 0.25, "d": d, "idle": 1}
    for _ in range(20):
        table = np.broadcast_to(rng.integers(2, size=[rng.choice([1, n, n]) for n in (3, 2, 5)]), (3, 2, 5))
        f = padd.from_table(m, ["c", "x", "d"], table)
        value, slopes = padd.gradient(f, point)
        assert value == padd.expectation(f, point) == np.einsum("cxd,c,x,d", table, c, x, d)
        assert slopes["c"] == dict(zip("rgb", np.einsum("cxd,x,d", table, x, d), strict=True))
        assert slopes["d"] == dict(enumerate(np.einsum("cxd,c,x", table, c, x)))
        assert slopes["x"] == np.einsum("cxd,c,x,d", table, c, [-1, 1], d)
        assert slopes["idle"] == {0: value, 1: value}


def test_small_chances_and_importances_keep_their_digits():
    m = padd.Manager()
    works = at_least(25, m.variables(*(f"x{i}" for i in range(50))))
    chances = {name: m.probability(f"p_{name}") for name in m.order}
    point = dict.fromkeys(padd.parameters(failure := padd.expectation(~works, chances)), 0.9)
    assert padd.evaluate(failure, point) == pytest.approx(1 - binomial_tail(25, 50, 0.9), rel=1e-12, abs=0)
    importance = binomial_tail(24, 49, 0.9) - binomial_tail(25, 49, 0.9)
    assert padd.gradient(1 - failure, point)[1] == pytest.approx(dict.fromkeys(point, importance), rel=1e-9, abs=0)
    assert "polynomial of 652 nodes" in repr(failure)


def test_a_polynomial_has_the_nodes_of_its_event_in_any_order_of_declaration():
    m, size = padd.Manager(), 12
    names = [f"{side}{i}" for i in range(size) for side in "xy"]
    variables = m.variables(*names)
    event = functools.reduce(operator.or_, map(operator.and_, variables[::2], variables[1::2]))
    chances = {name: m.probability(f"p_{name}") for name in sorted(names)}
    polynomial = padd.expectation(event, chances)
    assert len(pack(polynomial).arrays.low) == padd.size(event) == 2 * size + 2
    assert padd.evaluate(polynomial, {f"p_{name}": 0.5 for name in names}) == pytest.approx(1 - 0.75**size)
    # Now a live leaf holds the order, and another use of the same probabilities must live with it.
    swapped = padd.expectation(event, dict(zip(names, reversed([chances[name] for name in names]), strict=True)))
    assert swapped == polynomial


@pytest.mark.parametrize("declare", [padd.Manager.probability, padd.Manager.parameter])
def test_tying_gives_the_reliability_polynomial(declare):
    m = padd.Manager()
    works = at_least(2, m.variables("x", "y", "z"))
    chances = {name: declare(m, f"p_{name}") for name in m.order}
    polynomial = padd.tie(padd.expectation(works, chances))
    assert polynomial == padd.tie(works) == padd.Univariate((0, 0, 3, -2))
    assert (repr(polynomial), repr(padd.tie(works * 0.1 + 1))) == (
        "3*p**2 - 2*p**3",
        "1 + 0.30000000000000027*p**2 - 0.20000000000000018*p**3",
    )
    assert polynomial.derivative()([0, 0.5]).tolist() == [0, 1.5]
    many = padd.tie(at_least(50, m.variables(*map(str, range(100)))))
    assert many(Fraction(9, 10)) == binomial_tail(50, 100, Fraction(9, 10))
    with pytest.raises(padd.NotMultilinearError, match=r"padd\.tie") as caught:
        padd.substitute(padd.expectation(works, chances), {"p_x": m["p_y"]})
    assert ("binary=True" in str(caught.value)) != m.is_probability("p_x")
    assert padd.substitute(m["p_x"] + m["p_y"], {"p_x": m["p_y"]}) == 2 * m["p_y"]


@pytest.mark.parametrize(
    ("name", "chance", "importance"), [("baobab1", 1.017081e-4, 1.011701e-2), ("das9207", 0.3466959, 0.6599031)]
)
def test_published_fault_trees(data, name, chance, importance):
    tree, m = diagrams_boolean.read_tree(name), padd.Manager()
    value, slopes = padd.gradient(diagrams_boolean.top_event(tree, m.variables(*tree.chances)), tree.chances)
    assert (value, max(slopes.values())) == pytest.approx((chance, importance), rel=1e-6)


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda m, x, p: padd.evaluate(p, {"p": 1.5}), "from 0 to 1, not 1.5"),
        (lambda m, x, p: padd.evaluate_many(p, {"p": [0, -1]}), "from 0 to 1, not -1"),
        (lambda m, x, p: padd.substitute(p, {"p": 30}), "from 0 to 1, not 30"),
        (lambda m, x, p: padd.bounds(p, {"p": (0, 2)}), "from 0 to 1, not 2"),
        (lambda m, x, p: padd.expectation(x, {"x": 30}), "from 0 to 1, not 30"),
        (lambda m, x, p: padd.expectation(x, {"x": 2 * m.variable("y")}), "from 0 to 1"),
        (lambda m, x, p: padd.expectation(x, {"x": x}), "depends on 'x'"),
        (lambda m, x, p: padd.expectation(x, {"p": 0.5}), "'p' is a parameter"),
        (lambda m, x, p: padd.expectation(m.categorical("c", 2)[0], {"c": [0.5, 0.6]}), "add up to 1.1"),
        (lambda m, x, p: padd.gradient(x * p, {"x": 0.5}), "no value is given for 'p'"),
        (lambda m, x, p: padd.gradient(m.categorical("c", 2)[0], {}), "no value is given for 'c'"),
        (lambda m, x, p: p * (1 - p), "not multilinear"),
        (lambda m, x, p: m.parameter("p"), "was declared as a probability"),
    ],
)
def test_what_is_no_probability_is_refused(action, words):
    m = padd.Manager()
    with pytest.raises(ValueError, match=words):
        action(m, m.variable("x"), m.probability("p"))


@pytest.mark.parametrize("shape", [(), (0,), (3, 7), (5000,)])
def test_a_polynomial_is_evaluated_at_any_number_of_points(shape):
    m = padd.Manager()
    x, y, z = m.variables(*"xyz")
    polynomial = padd.expectation(2 * (x | y & z), dict(zip("xyz", m.probabilities(*"pqr"), strict=True)))
    p, q = np.random.default_rng(0).random((2, *shape))
    assert padd.evaluate_many(polynomial, {"p": p, "q": q, "r": 0.25}) == pytest.approx(2 * (p + (1 - p) * q / 4))
