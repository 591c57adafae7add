"""The worked examples of section 2.3 of Katague's thesis, and small inputs that other libraries get wrong."""

import math
import operator
import pickle
from fractions import Fraction

import numpy as np
import pytest

import padd


@pytest.fixture
def m():
    return padd.Manager()


def test_thesis_conjunction_is_a_path(m):
    assert padd.size(padd.product(m.variables("X1", "X2", "X3"))) == 5


def test_thesis_order_changes_the_size(m):
    x1, x2, x3, x4 = m.variables("X1", "X2", "X3", "X4")
    f = x1 & x2 | x3 & x4
    assert (padd.size(f), padd.size(padd.transfer(f, ["X1", "X3", "X2", "X4"]))) == (6, 8)


def test_thesis_apply_reduce_and_restrict(m):
    x1, x2, x3 = m.variables("X1", "X2", "X3")
    f1, f2 = ~(x1 & x3), x2 & x3
    f3 = padd.apply(lambda p, q: p or q, f1, f2)
    assert f3 == f1 | f2 == ~(x1 & ~x2 & x3)
    assert f3 == padd.reduce(m, ("X1", ("X2", 1, ("X3", 1, 1)), ("X2", ("X3", 1, 0), ("X3", 1, 1))))
    assert padd.restrict(f3, {"X2": 0}) == f1


def test_thesis_algebraic_diagram(m):
    f = padd.from_table(m, ["X1", "X2"], [[3.14, 7], [7, -0.8]])
    assert (padd.evaluate(f, {"X1": 1, "X2": 0}), padd.size(f)) == (7, 6)


def test_thesis_parameterized_diagram(m):
    x, (a, b) = m.variable("X1"), m.parameters("a", "b")
    f = (a + b) * (1 - x) + a * b * x
    assert f == padd.ite(x, b * a, b + a)
    assert (padd.size(f), padd.evaluate(f, {"X1": 1, "a": 2, "b": 3})) == (3, 6)
    assert padd.marginalize(f, ["X1"]).value.terms == ((("a",), 1), (("a", "b"), 1), (("b",), 1))


def test_small_numbers_are_not_rounded(m):
    assert padd.evaluate(m.variable("x") * 1e-7 * 1e-7, {"x": 1}) == 1e-7 * 1e-7


def test_equal_numbers_are_one_leaf(m):
    x = m.variable("x")
    assert padd.size(padd.ite(x, 2, 2.0)) == padd.size(padd.ite(x, 0.0, -0.0)) == 1
    assert padd.size(padd.from_table(m, "x", np.array([0.0, -0.0]))) == padd.size(x * -1e-200 * 1e-200) == 1


def test_an_untested_variable_doubles(m):
    x, _ = m.variables("x", "y")
    assert padd.marginalize(x + 3, "y") == 2 * (x + 3)


def test_counts_are_exact():
    m = padd.Manager(exact=True)
    any_one = padd.sum(m.variables(*(f"x{i}" for i in range(60)))) > 0
    assert padd.count(any_one) == padd.marginalize(any_one, m.order).value == 2**60 - 1
    m.declare(*(f"y{i}" for i in range(2000)))
    assert padd.count(any_one) == padd.marginalize(any_one, m.order).value == (2**60 - 1) << 2000


def test_a_long_chain_needs_no_recursion(m, tmp_path):
    names = [f"x{i}" for i in range(20_000)]
    a, ones, last = m.parameter("a"), dict.fromkeys(names, 1), names[-1]
    chain = padd.product(m.variables(*names))
    f = chain * a + 1
    nested = 1
    for name in reversed(names):
        nested = (name, 0, nested)
    assert padd.reduce(m, nested) == chain == padd.from_bdd(m, padd.to_bdd(chain)) == padd.equal(f, a + 1)
    assert (padd.size(f), padd.count(chain), padd.support(f)) == (20_002, 1, tuple(names))
    assert padd.contract(chain, f, names) == padd.restrict(f, ones) == a + 1
    assert padd.max_out(chain, names) == padd.marginalize(chain, names) == 1
    assert padd.derivative(f, "a") == chain == padd.substitute(f, {"a": 1}) - 1
    assert padd.apply(lambda p, q: p * q, chain, f) == padd.map_leaves(lambda p: p, chain * f)
    assert padd.compose(chain, {last: ~m[last]}) == padd.restrict(chain, {last: 1}) & ~m[last]
    assert padd.support(padd.rename(f, {name: name + "'" for name in names}))[-1] == last + "'"
    assert padd.evaluate(f, ones | {"a": 2}) == padd.evaluate_many(f, ones | {"a": [2]})[0] == 3
    assert padd.argmax(chain) == (ones, 1)
    assert padd.bounds(f, {"a": (-3, 2)}) == (-2, 3)
    assert next(padd.paths(~chain)) == ({"x0": 0}, 1)
    assert padd.find_order(f) == m.order
    assert padd.rename(f, dict(zip(names, names[::-1], strict=True))) == f
    assert padd.transfer(padd.transfer(f, names[::-1]), m) == f
    padd.save(f, tmp_path / "chain.json")
    assert padd.load(tmp_path / "chain.json", m) == f == padd.transfer(pickle.loads(pickle.dumps(f)), m)
    assert "20,002 nodes" in repr(f)


def test_leaves_may_have_more_terms_than_memory(m):
    failures = padd.product(1 - p for p in m.parameters(*(f"p{i}" for i in range(100))))
    assert padd.evaluate(failures, dict.fromkeys(padd.parameters(failures), 0.5)) == 0.5**100
    assert failures != 0
    assert "terms" in repr(failures)
    with pytest.raises(padd.LimitError, match="terms"):
        padd.leaves(failures)


def test_many_parameters(m):
    names = [f"p{i}" for i in range(30_000)]
    total = m.constant(padd.Expression({(name,): i + 1 for i, name in enumerate(names)}))
    assert len(total.value.terms) == len(names)
    assert padd.substitute(total, dict.fromkeys(names, 2)) == 30_000 * 30_001
    assert padd.bounds(total, dict.fromkeys(names, (0, 2))) == (0, 30_000 * 30_001)


def test_exact_managers_keep_the_ring_laws():
    m = padd.Manager(exact=True)
    (x, y), (a, b) = m.variables("x", "y"), m.parameters("a", "b")
    f, g, h = x / 10 + a / 3, y / 5 + 2**52, padd.ite(x, b * Fraction(3, 10), 2**52 + 1)
    assert (f + g) + h == f + (g + h)
    assert (f * g) * h == f * (g * h)
    assert (f + g) * h == f * h + g * h
    assert padd.leaves(m.constant(2**52) * 3 + 1) == [3 * 2**52 + 1]
    assert type(padd.evaluate(x, {"x": 1})) is Fraction


def test_zero_times_infinity_is_zero(m):
    x = m.variable("x")
    assert x * math.inf == padd.ite(x, math.inf, 0)


def test_numpy_scalars_and_expressions_mix_in_on_either_side(m):
    x, a = m.variable("x"), padd.Expression.parameter("a")
    assert np.float64(2) * x == x * np.int64(2) == x + x
    assert (np.float64(0.5) < x) == x == padd.ite(np.True_, x, 0)
    assert a - x == -(x - a) == np.float32(1) * a - x
    assert padd.restrict(x, {"x": np.True_}) == 1
    assert {x - x: "zero"}[0] == "zero"


def test_printed_forms(m):
    a, b = padd.Expression.parameter("a"), padd.Expression.parameter("c d")
    assert repr((1 - a) * b / 4 - 2.0) == "-2 + 1/4*'c d' - 1/4*a*'c d'"
    assert repr(padd.ite(m.variable("x"), 1e-7 * a, 3)) == "<Diagram ite('x', 1e-07*a, 3)>"
    assert repr(m) == f"<Manager of 1 variables, 1 parameters, {len(m)} nodes>"
    assert pickle.loads(pickle.dumps(a * b)) == b * a
    assert a - a == 0


@pytest.mark.parametrize(
    ("action", "error", "words"),
    [
        (lambda m, x, a: x + padd.Manager().variable("x"), ValueError, "two different managers"),
        (lambda m, x, a: x == padd.Manager().variable("x"), ValueError, "two different managers"),
        (lambda m, x, a: padd.apply(lambda p, q: p, x, padd.Manager().constant(1)), ValueError, "two different"),
        (lambda m, x, a: (a + 1) * (x + a), padd.NotMultilinearError, "'a'"),
        (lambda m, x, a: a.value**2, padd.NotMultilinearError, "'a'"),
        (lambda m, x, a: x * math.nan, ValueError, "NaN"),
        (lambda m, x, a: x * math.inf - math.inf, ValueError, "NaN"),
        (lambda m, x, a: padd.from_table(m, "x", np.array([1, np.nan])), ValueError, "NaN"),
        (lambda m, x, a: 1 / x, ZeroDivisionError, "divisor is 0"),
        (lambda m, x, a: x / a, ValueError, "numeric leaves"),
        (lambda m, x, a: padd.maximum(a, a), ValueError, "numeric leaves"),
        (lambda m, x, a: padd.apply(operator.lt, x, a), ValueError, "numeric leaves"),
        (lambda m, x, a: padd.min_out(a * x, "x"), ValueError, "numeric leaves"),
        (lambda m, x, a: padd.argmax(a * x), ValueError, "numeric leaves"),
        (lambda m, x, a: padd.ite(2 * x, 1, 0), ValueError, "0 and 1"),
        (lambda m, x, a: x & 2, ValueError, "0 and 1"),
        (lambda m, x, a: padd.compose(x, {"x": a}), ValueError, "0 and 1"),
        (lambda m, x, a: padd.restrict(x, {"x": 2}), ValueError, "'x' must be 0 or 1"),
        (lambda m, x, a: padd.restrict(x, {"y": 1}), ValueError, "'y' is not declared"),
        (lambda m, x, a: padd.marginalize(x, ["a"]), ValueError, "'a' is a parameter"),
        (lambda m, x, a: padd.substitute(a, {"x": 1}), ValueError, "'x' is a variable"),
        (lambda m, x, a: padd.evaluate(a * x, {"x": 1}), ValueError, "no value is given for 'a'"),
        (lambda m, x, a: padd.evaluate(x, {"x": 1, "typo": 1}), ValueError, "'typo'"),
        (lambda m, x, a: padd.evaluate_many(x, {"x": [0, 0.5]}), ValueError, "0 or 1, not 0.5"),
        (lambda m, x, a: padd.bounds(a), ValueError, "no interval for the parameter 'a'"),
        (lambda m, x, a: padd.bounds(a, {"a": (1, 0)}), ValueError, "finite interval"),
        (lambda m, x, a: m.parameter("a", binary=True), ValueError, "binary=False"),
        (lambda m, x, a: m.variables(["y"]), TypeError, "must be a string"),
        (lambda m, x, a: padd.from_table(m, ["x"], [1, 2, 3]), ValueError, "shape"),
        (lambda m, x, a: padd.from_table(m, ["x", "x"], np.eye(2)), ValueError, "two axes"),
        (lambda m, x, a: padd.from_table(m, ["x"], ["1", "2"]), TypeError, "real number"),
        (lambda m, x, a: padd.to_table(x, []), ValueError, "depends on 'x'"),
        (lambda m, x, a: padd.to_table(x, ["x"] * 40), padd.LimitError, "28 variables"),
        (lambda m, x, a: padd.reduce(m, ("x", 1)), ValueError, "variable, low, high"),
        (lambda m, x, a: padd.from_arrays(m, padd.to_arrays(x)._replace(low=[-1, -1, 2])), ValueError, "earlier"),
        (lambda m, x, a: padd.map_leaves(lambda p: None, x), TypeError, "NoneType"),
        (lambda m, x, a: padd.sum([]), TypeError, "expected a Diagram"),
        (lambda m, x, a: bool(x), TypeError, "truth value"),
        (lambda m, x, a: x.value, ValueError, "depends on 'x'"),
        (lambda m, x, a: padd.Manager(exact=True).constant(math.inf), ValueError, "infinity"),
    ],
)
def test_bad_input_gets_a_clear_error_and_loses_nothing(m, action, error, words):
    x, a = m.variable("x"), m.parameter("a")
    with pytest.raises(error, match=words):
        action(m, x, a)
    assert padd.evaluate((x + 1) * a, {"x": 1, "a": 3}) == 6
