import math
import operator
import random
from fractions import Fraction

import numpy as np
import pytest

import spn
from spn import semirings as sr
from tests.spn.semirings import expressions as ex

DIVISORS = sr.Semiring(math.lcm, math.gcd, 1, 0)  # Idempotent, but a sum need not equal any of its terms.
CASES = {
    "boolean": (sr.BOOLEAN, lambda rng: rng.random() < 0.7),
    "count": (sr.COUNT, lambda rng: rng.choice([0, 1, 2, 10**20])),
    "fractions": (sr.COUNT, lambda rng: Fraction(rng.randint(-3, 3), 7)),
    "sum-product": (sr.SUM_PRODUCT, lambda rng: rng.choice([0.0, rng.random(), -1.0])),
    "log-sum": (sr.LOG_SUM, lambda rng: rng.choice([-math.inf, rng.gauss(0, 500), 1.0])),
    "max-product": (sr.MAX_PRODUCT, lambda rng: rng.choice([0.0, 0.5, rng.random()])),
    "max-sum": (sr.MAX_SUM, lambda rng: rng.choice([-math.inf, 1.0, rng.gauss(0, 1)])),
    "min-sum": (sr.MIN_SUM, lambda rng: rng.choice([math.inf, 1.0, rng.gauss(0, 1)])),
    "fuzzy": (sr.FUZZY, lambda rng: rng.choice([0.0, 1.0, rng.random()])),
    "own numbers": (sr.Semiring(min, max, math.inf, -math.inf), lambda rng: rng.gauss(0, 1)),
    "own objects": (sr.Semiring(min, operator.add, math.inf, 0), lambda rng: 10**20 + rng.randrange(5)),
    "divisors": (DIVISORS, lambda rng: rng.randint(1, 30)),
}


def close(value):
    return pytest.approx(value, rel=1e-9, abs=1e-9) if isinstance(value, float) else value


@pytest.mark.parametrize("name", CASES)
def test_totals_and_witnesses_match_enumeration(name):
    (semiring, draw), rng = CASES[name], random.Random(name)
    for _ in range(150):
        sizes = ex.random_sizes(rng)
        expression = ex.random_expression(rng, sizes, draw)
        given = ex.random_given(rng, expression, sizes)
        result = sr.total(ex.to_function(expression, sizes), semiring, given)
        assert result.value == close(ex.total(expression, semiring, sizes, given))
        if semiring is not DIVISORS:
            assert (result.witness is not None) == (semiring.is_idempotent and result.value != semiring.zero)
        if result.witness is not None:
            assert result.witness in ex.worlds(expression, sizes, given)
            assert ex.value(expression, semiring, result.witness) == close(result.value)


@pytest.mark.parametrize("name", ["count", "fractions", "sum-product"])
def test_totals_by_state_match_enumeration(name):
    (semiring, draw), rng = CASES[name], random.Random(1)
    for _ in range(100):
        sizes = ex.random_sizes(rng)
        expression = ex.random_expression(rng, sizes, draw)
        given = ex.random_given(rng, expression, sizes)
        found = sr.by_state(ex.to_function(expression, sizes), semiring, given)
        terms = [(world, ex.value(expression, semiring, world)) for world in ex.worlds(expression, sizes, given)]
        assert found == {
            name: {s: close(sum((v for w, v in terms if w[name] == s), semiring.zero)) for s in range(sizes[name])}
            for name in ex.scope(expression)
        }


@pytest.mark.parametrize("name", CASES)
def test_only_what_is_not_decomposable_is_refused_and_it_compiles(name):
    (semiring, draw), rng = CASES[name], random.Random(name)
    for _ in range(30):
        sizes = ex.random_sizes(rng, 4)
        expression = ex.random_expression(rng, sizes, draw, decomposable=False)
        function, expected = ex.to_function(expression, sizes), ex.total(expression, semiring, sizes)
        if ex.is_decomposable(expression):
            assert sr.total(function, semiring).value == close(expected)
        else:
            with pytest.raises(spn.InputError, match="not decomposable"):
                sr.total(function, semiring)
        compiled = sr.compile(function, semiring)
        assert sr.total(compiled, semiring).value == close(expected)
        world = rng.choice(ex.worlds(expression, sizes))
        assert sr.total(compiled * sr.constant(semiring.one), semiring, world).value == close(
            ex.value(expression, semiring, world)
        )


def test_a_refusal_names_the_product_the_variable_and_the_way_forward():
    x, y, z = sr.booleans("x", "y", "z")
    with pytest.raises(spn.InputError, match=r"product \(x \+ y\) \* \(~x \+ z\) is not .* on x; .*compile"):
        sr.total(z + (x + y) * (~x + z), sr.BOOLEAN)


@pytest.mark.parametrize("name", CASES)
def test_compiling_through_tables(name, monkeypatch):
    monkeypatch.setattr("spn.semirings.compilation._MANY_VARIABLES", 1)
    test_only_what_is_not_decomposable_is_refused_and_it_compiles(name)


def test_compiling_stops_at_its_limit():
    bits = sr.booleans(*(f"b{i}" for i in range(40)))
    rng = random.Random(0)
    hard = sr.Function.product(sum(rng.sample(bits, 3)) for _ in range(200))
    with pytest.raises(sr.LimitError, match="limit of 2,000"):
        sr.compile(hard, sr.BOOLEAN, limit=2000)


def test_a_chain_of_many_variables_needs_no_recursion():
    bits = sr.booleans(*(f"b{i}" for i in range(20_000)))
    some = bits[0]
    for bit in bits[1:]:
        some = bit + ~bit * some
    assert sr.total(some, sr.COUNT).value == 2**20_000 - 1
    assert any(sr.total(some, sr.BOOLEAN).witness.values())
    with pytest.raises(spn.InputError, match="depend on b0"):
        sr.total(some * bits[0], sr.COUNT)


def test_the_zero_and_one_that_python_starts_from_never_change_an_answer():
    f, g = (sr.leaf(spn.Variable(name), [3.0, 2.0]) for name in "fg")
    assert sr.total(sum([f, g]), sr.SUM_PRODUCT).value == 20
    assert sr.total(math.prod([f, g]), sr.COUNT).value == 25
    for wrong in sum([f, g]), math.prod([f, g]):
        for use in sr.total, sr.compile:
            with pytest.raises(spn.InputError, match=r"use Function\."):
                use(wrong, sr.MIN_SUM)
    assert sr.total(np.float64(1) * sr.Function.product([f, g]), sr.MIN_SUM).value == 5


def test_empty_sums_products_and_tables():
    assert sr.total(sr.Function.sum([]), sr.MIN_SUM).value == math.inf
    assert sr.total(sr.Function.product([]), sr.MIN_SUM).witness == {}
    assert sr.total(sr.table([spn.Variable("x")], []) + 1, sr.COUNT, {"x": {0, 1}}).value == 2


def test_numpy_integers_do_not_overflow():
    leaves = (sr.leaf(spn.Variable(f"x{i}"), np.array([7, 3])) for i in range(30))
    assert sr.total(sr.Function.product(leaves), sr.COUNT).value == 10**30


def test_a_semiring_of_arrays():
    both = sr.Semiring(np.add, np.multiply, np.zeros(2), np.ones(2))
    x, y = sr.booleans("x", "y")
    function = (x * np.array([1.0, 2.0]) + y) * (y + ~x)
    assert sr.total(sr.compile(function, both), both).value.tolist() == [4, 5]


@pytest.mark.parametrize("entry", [1e-200, 1e200])
def test_leaving_the_range_of_a_double_is_refused(entry):
    function = sr.Function.product(sr.leaf(spn.Variable(name), [entry, 0]) for name in "abc")
    for semiring in sr.SUM_PRODUCT, sr.MAX_PRODUCT:
        with pytest.raises(spn.InputError, match="on logarithms"):
            sr.total(function, semiring)
        assert sr.total(function, semiring, {"a": 1}).value == 0


X = spn.Variable("x", ["low", "high"])


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: sr.leaf(X, [1, 2, 3]), "2 states, but its leaf has 3"),
        (lambda: sr.leaf(X, {"low": 1}), "2 states, but its leaf has 1"),
        (lambda: sr.leaf(X, {"middle"}), "no state middle"),
        (lambda: sr.leaf("x", [1, 2]), "expected a spn.Variable"),
        (lambda: sr.table([X], [("low", "high")]), "one state for each"),
        (lambda: sr.total(sr.leaf(X, [1, 2]) * sr.booleans("x")[0], sr.COUNT), "different domains"),
        (lambda: sr.total(sr.leaf(X, [1, 2]), sr.COUNT, {"y": 0}), "unknown variable y"),
        (lambda: sr.total(sr.leaf(X, [1, 2]), sr.COUNT, {"x": []}), "no state is given"),
        (lambda: sr.total(sr.leaf(X, [1, 2]), sr.FUZZY), "2.0 is outside"),
        (lambda: sr.total(sr.leaf(X, [1, -2]), sr.MAX_PRODUCT), "-2.0 is outside"),
        (lambda: sr.total(sr.leaf(X, [1, math.nan]), sr.MIN_SUM), "nan is outside"),
        (lambda: sr.total(sr.leaf(X, [1, -math.inf]), sr.MIN_SUM), "-inf is outside"),
        (lambda: sr.total(sr.leaf(X, [1, "a"]), sr.MIN_SUM), "takes numbers"),
        (lambda: sr.by_state(sr.leaf(X, [1, 2]), sr.MIN_SUM), "needs COUNT"),
        (lambda: sr.Interval("t", 1, 1), "low end below"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(spn.InputError, match=message):
        attempt()
