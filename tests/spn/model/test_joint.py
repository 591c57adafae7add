"""Joint Gaussian leaves, against SciPy's densities and the textbook formulas, which work from the covariance."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import pytest
from scipy import integrate, stats

import spn
from spn.model.leaves import families
from spn.model.leaves.joint import JointGaussian
from spn.model.leaves.joint_group import pack

NUMBERS = [spn.Variable(name, ()) for name in "uvw"]
VARIABLES = [spn.Variable("a", 3), *NUMBERS, spn.Variable("b")]
SHIFT, SCALE, SPIKE = np.array([0.0, -1.0, 0.0]), np.array([0.0, 2.0, 0.0]), np.array([0.0, 4.0, 0.0])


class Component(NamedTuple):
    weight: float
    a: np.ndarray
    b: np.ndarray
    chance: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray


def mixture(count):
    """u is plain, v is skewed and has a spike at 4, and w has a spike at 0."""
    random, builder, parts, products = np.random.default_rng(count), spn.Builder(VARIABLES), [], []
    for weight in random.dirichlet(np.ones(count)):
        root, chance = random.normal(size=(3, 3)) / 3, random.uniform(0.1, 0.6, 3) * (0, 1, 1)
        tables = random.dirichlet(np.ones(3)), random.dirichlet(np.ones(2))
        parts.append(part := Component(weight, *tables, chance, random.normal(size=3), root @ root.T + np.eye(3) / 9))
        leaf = builder.leaf(JointGaussian.kind, 1, pack(np.arange(1, 4), SHIFT, SCALE, SPIKE, *part[3:]))
        products.append(builder.product([builder.categorical(0, part.a), leaf, builder.categorical(4, part.b)]))
    builder.sum(products, [part.weight for part in parts])
    return builder.build(), parts


def value(parts, row):
    a, *x, b = row
    total = 0.0
    for part in parts:
        term = part.weight * (1 if math.isnan(a) else part.a[int(a)]) * (1 if math.isnan(b) else part.b[int(b)])
        scored = [i for i in range(3) if not math.isnan(x[i]) and not (i and x[i] == SPIKE[i])]
        for i in range(3):
            term *= 1 if math.isnan(x[i]) else 1 - part.chance[i] if i in scored else part.chance[i]
        if scored:
            z = np.array([x[0], math.asinh((x[1] + 1) / 2), x[2]])
            term *= stats.multivariate_normal.pdf(z[scored], part.mean[scored], part.covariance[np.ix_(scored, scored)])
        total += term / (math.hypot(x[1] + 1, 2) if 1 in scored else 1)
    return total


ROWS = np.array(list(itertools.product([1, np.nan], [0.3, np.nan], [1.5, 4, np.nan], [-0.7, 0, np.nan], [np.nan])))


@pytest.mark.parametrize("count", [1, 7])  # Few leaves and many have kernels of their own.
def test_values_under_every_pattern_of_gaps(count, tmp_path):
    network, parts = mixture(count)
    spn.save(spn.binarize(spn.normalize(network)), tmp_path / "model.json")
    for each in network, spn.load(tmp_path / "model.json"):
        assert np.exp(spn.log_probability(each, ROWS)) == pytest.approx([value(parts, row) for row in ROWS], rel=1e-9)


def test_many_numbers_of_unlike_scales():
    random = np.random.default_rng(0)
    root, unit = random.normal(size=(40, 40)), 10.0 ** random.integers(-40, 40, 40)
    covariance, builder = root @ root.T + np.eye(40), spn.Builder()
    builder.sum([builder.joint_gaussian(range(40), unit, covariance * unit * unit[:, None]) for _ in range(6)], [1] * 6)
    x, known = random.normal(size=40), np.arange(0, 40, 3)
    expected = stats.multivariate_normal.logpdf(x[known], np.ones(14), covariance[np.ix_(known, known)])
    row = np.where(np.isin(np.arange(40), known), x * unit, np.nan)
    assert spn.log_probability(builder.build(), row)[0] == pytest.approx(expected - np.log(unit[known]).sum())


@pytest.mark.parametrize("row", [[1, 0.3, np.nan, np.nan, np.nan], [np.nan, np.nan, np.nan, 0, 1]])
def test_means_and_draws_agree_with_the_integral(row):
    network, parts = mixture(2)

    def at(v):
        return value(parts, [*row[:2], v, *row[3:]]) / value(parts, row)

    mean = 4 * at(4) + integrate.quad(lambda z: (v := 2 * math.sinh(z) - 1) * at(v) * 2 * math.cosh(z), -9, 9)[0]
    assert spn.conditional_means(network, np.array(row))[0, 2] == pytest.approx(mean, rel=1e-6)
    draws = spn.sample(network, 40_000, np.array(row), seed=0)
    assert (draws[:, 2] == 4).mean() == pytest.approx(at(4), abs=0.01)
    assert ((draws[:, 2] > 0) & (draws[:, 2] < 3)).mean() == pytest.approx(integrate.quad(at, 0, 3)[0], abs=0.01)


def test_draws_have_the_conditional_covariance():
    builder, covariance = spn.Builder(), np.array([[4, 2, 1, 1], [2, 3, -1, 0], [1, -1, 2, 1], [1, 0, 1, 2]])
    builder.joint_gaussian([3, 2, 1, 0], [1, 2, 3, 4], covariance)
    draws = spn.sample(builder.build(), 50_000, np.array([6, np.nan, np.nan, np.nan]), seed=0)[:, :0:-1]
    assert draws.mean(axis=0) == pytest.approx([2, 2, 4], abs=0.03)
    assert np.cov(draws.T) == pytest.approx(covariance[:3, :3] - np.outer(covariance[3, :3], [0.5, 0, 0.5]), abs=0.08)


def test_the_mass_of_an_interval():
    network, parts = mixture(1)
    low, high = np.full(5, -np.inf), np.full(5, np.inf)
    low[2], high[2] = 0.5, 5
    inside = integrate.quad(lambda v: value(parts, [np.nan, np.nan, v, np.nan, np.nan]), 0.5, 5)[0]
    assert families(network)[1].masses_between(low, high) == pytest.approx([inside + parts[0].chance[1]])


@pytest.mark.parametrize("method", ["auto", "search", "milp"])
def test_map_is_exact(method):
    network, parts = mixture(7)
    for numbers in ROWS[:18:2, 1:4]:
        given = {name: x for name, x in zip("uvw", numbers, strict=True) if not math.isnan(x)}
        best = max(value(parts, [a, *numbers, b]) for a in range(3) for b in range(2))
        answer = spn.maximize(network, given, method=method)
        assert (answer.status, math.exp(answer.log_value)) == ("optimal", pytest.approx(best, rel=1e-6))


def test_em_finds_a_covariance_through_gaps():
    random, builder = np.random.default_rng(0), spn.Builder()
    rows = random.multivariate_normal([5, -5], [[4, 3], [3, 4]], 6000)
    rows[rows[:, 0] > 5, 1] = np.nan  # Missing at random, and far from completely so.
    builder.joint_gaussian([0, 1], [0, 0], np.eye(2))
    fitted = spn.refit(builder.build(), rows, em_steps=200, smoothing=0)
    assert spn.conditional_means(fitted, np.array([[9, np.nan], [np.nan] * 2]))[:, 1] == pytest.approx(
        [-2, -5], abs=0.3
    )


@pytest.mark.parametrize(
    ("scope", "covariance", "message"),
    [
        ([1, 2], [[1, 2], [2, 1]], "node 1: the covariance must be positive definite"),
        ([1, 2], [[0, 0], [0, 1]], "node 1: the covariance must be positive definite"),
        ([1, 2], [[1, 0], [0.5, 1]], "node 1: a covariance must be symmetric"),
        ([1, 0], np.eye(2), "node 1: this leaf is continuous, but its variable is discrete"),
        ([1, 9], np.eye(2), "node 1: 9 is not among the 5 variables"),
        ([1, 1], np.eye(2), "node 1: this product is not decomposable"),
        ([1, 3], np.eye(2), "node 2: this product is not decomposable: two of its children depend on w"),
    ],
)
def test_a_bad_leaf_is_refused(scope, covariance, message):
    builder = spn.Builder(VARIABLES)
    with pytest.raises(spn.InputError, match=message):
        builder.product([builder.gaussian(3, 0, 1), builder.joint_gaussian(scope, [0, 0], covariance)])
        builder.build()


def test_unused_variables_are_left_out_of_a_leafs_list_too():
    builder = spn.Builder(VARIABLES)
    builder.joint_gaussian([3, 1], [7, 2], np.eye(2))
    network = builder.build()
    assert spn.conditional_means(network, np.full(2, np.nan))[0] == pytest.approx([2, 7])
    assert "w: near 7" in spn.draw(network).source
