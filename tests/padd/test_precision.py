"""Ordinary parameters whose terms cancel: the right value, or an error that names the cure."""

from fractions import Fraction

import numpy as np
import pytest

import padd
from tests.padd.test_probabilities import at_least, binomial_tail


def reliability(least, count, exact=False):
    """The chance that at least so many components work, in ordinary parameters, with their names."""
    m = padd.Manager(exact=exact)
    f = at_least(least, m.variables(*(f"x{i}" for i in range(count))))
    for name in reversed(m.order):
        p = m.parameter(f"p{name}")
        f = padd.contract(f, padd.ite(m[name], p, 1 - p), name)
    return f, sorted(padd.parameters(f))


def close(expected):
    return pytest.approx(np.array(expected, float), rel=1e-9, abs=0)


WAYS = {
    "evaluate": lambda f, names, p: padd.evaluate(f, dict.fromkeys(names, p)),
    "evaluate_many": lambda f, names, p: padd.evaluate_many(f, dict.fromkeys(names, (0.5, p)))[1],
    "substitute": lambda f, names, p: padd.substitute(f, dict.fromkeys(names, p)).value,
    "substitute most": lambda f, names, p: padd.evaluate(
        padd.substitute(f, dict.fromkeys(names[1:], p)), {names[0]: p}
    ),
    "substitute diagrams": lambda f, names, p: padd.substitute(f, dict.fromkeys(names, f.manager.constant(p))).value,
    "gradient": lambda f, names, p: padd.gradient(f, dict.fromkeys(names, p))[0],
    "bounds": lambda f, names, p: padd.bounds(f, dict.fromkeys(names, (p, 0.95)))[0],
    "tie": lambda f, names, p: padd.tie(f)(p),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("exact", [False, True])
def test_whole_coefficients_give_the_right_value(way, exact):
    assert float(WAYS[way](*reliability(25, 50, exact), 0.9)) == close(binomial_tail(25, 50, 0.9))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("count", "scale"), [(80, 1), (40, 0.1)])
def test_rounded_coefficients_are_refused(way, count, scale):
    f, names = reliability(count // 2, count)
    with pytest.raises(padd.PrecisionError, match=r"m\.probabilities"):
        WAYS[way](f * scale, names, 0.9)
    assert padd.evaluate(f, dict.fromkeys(names, 0.01)) == close(binomial_tail(count // 2, count, 0.01))


def test_small_values_and_slopes_keep_their_digits():
    f, names = reliability(25, 50)
    chances = [0.3, 0.9, 0.999]
    assert padd.evaluate_many(1 - f, dict.fromkeys(names, chances)) == close(
        [1 - binomial_tail(25, 50, p) for p in chances]
    )
    assert padd.bounds(1 - f, dict.fromkeys(names, chances[1:])) == close(
        [1 - binomial_tail(25, 50, p) for p in chances[:0:-1]]
    )
    importance = binomial_tail(24, 49, 0.9) - binomial_tail(25, 49, 0.9)
    assert list(padd.gradient(f, dict.fromkeys(names, 0.9))[1].values()) == close([importance] * 50)


def test_substituting_one_at_a_time_never_gives_a_wrong_value():
    f, names = reliability(25, 50)
    with pytest.raises(padd.PrecisionError):
        for name in names:
            f = padd.substitute(f, {name: 0.9})


def test_an_expression_is_as_careful():
    f, names = reliability(6, 12)
    assert (1 - f).value.substitute(dict.fromkeys(names, 0.999)) == close(1 - binomial_tail(6, 12, 0.999))


def test_plain_differences_and_roots_need_no_error():
    m = padd.Manager()
    a, b, c = m.parameters("a", "b", "c")
    for f in a - b, 0.1 * a - 0.1 * b, (a - b) * c * 0.3:
        point = dict.fromkeys("abc", 0.7)
        assert padd.evaluate(f, point) == padd.substitute(f, point) == padd.substitute(f, {"a": 0.7, "b": 0.7}) == 0
        assert padd.bounds(f, point) == (0, 0)
    grid = np.arange(-10, 11) / 10
    values = padd.evaluate_many(0.1 * a + 0.2 * b * c - 0.03, {"a": grid[:, None, None], "b": grid[:, None], "c": grid})
    assert values == pytest.approx(0.1 * grid[:, None, None] + 0.2 * grid[:, None] * grid - 0.03)
    assert padd.evaluate(1e16 * a + b - 1e16 * c, dict.fromkeys("abc", 1)) == 1


def test_a_long_product_with_a_rounded_factor():
    m, points = padd.Manager(), np.random.default_rng(0).uniform(0.5, 1, (60, 5))
    f = 0.3 * padd.product(1 - p for p in m.parameters(*map(str, range(60))))
    assert padd.evaluate_many(f, {str(i): row for i, row in enumerate(points)}) == close(
        0.3 * (1 - points).prod(axis=0)
    )


def test_fractions_that_floats_cannot_tell_apart():
    m = padd.Manager(exact=True)
    a, b = m.parameters("a", "b")
    f = a / 3 - b * (Fraction(1, 3) - Fraction(1, 10**20))
    assert padd.evaluate_many(f, {"a": [1], "b": [1]}) == close([1e-20])


@pytest.mark.parametrize(
    "action",
    [
        lambda x, y: padd.ite(x + y == 1, x, y),
        lambda x, y: padd.ite(x != y, 2, 3),
        lambda x, y: (x == 1) & y,
        lambda x, y: y * (x == 1),
        lambda x, y: padd.sum([x, y == 0]),
        lambda x, y: padd.contract(x, y == 0, "y"),
        lambda x, y: padd.compose(x, {"x": y == 0}),
        lambda x, y: padd.apply(max, x == 0, y),
        lambda x, y: padd.expectation(x, {"x": y == 0}),
        lambda x, y: padd.substitute(x.manager.parameter("a"), {"a": y == 0}),
    ],
)
def test_a_bool_is_no_operand(action):
    x, y = padd.Manager().variables("x", "y")
    with pytest.raises(TypeError, match=r"padd\.equal"):
        action(x, y)
    assert padd.map_leaves(lambda leaf: leaf == 1, x + y) == padd.restrict(x ^ y, {}) == padd.ite(x, ~y, y)
