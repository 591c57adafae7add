"""Every family of leaves, against sums and integrals of its own values."""

import math

import numpy as np
import pytest

import spn
from spn.model.leaves import FAMILIES, continuous_log_values, densities, families
from spn.model.leaves.histogram import LibraryHistogram

NUMBER = spn.Variable("x", ())
GRID = np.linspace(-20, 20, 40_001)[:-1] + 0.0005  # The middles of steps of 0.001.
LEAVES = {"g": [1.0, 2.0], "h": [-1, 0, 2, 3, 2.0, 0.0, 6.0], "u": [-1, 0, 4, 0.5, 0.125]}


def single(letter):
    builder = spn.Builder([NUMBER])
    builder.leaf(next(family.kind for family in FAMILIES if family.letter == letter), 0, LEAVES[letter])
    return builder.build()


def test_families_stand_in_the_order_of_their_kinds():
    assert [family.kind for family in FAMILIES] == list(range(2, 2 + len(FAMILIES)))
    assert len({family.letter for family in FAMILIES}) == len(FAMILIES)


def test_an_unknown_kind_is_refused():
    builder = spn.Builder([NUMBER])
    builder.leaf(99, 0, [1.0, 2.0])
    with pytest.raises(spn.InputError, match="node 0: no family of leaves has the kind 99"):
        builder.build()


@pytest.mark.parametrize("letter", LEAVES)
def test_a_familys_answers_agree_with_its_density(letter):
    network = single(letter)
    [family], [density] = families(network), densities(network)
    logs = spn.log_probability(network, GRID[:, None], raw=True)
    assert continuous_log_values(network, GRID[:, None])[:, 0] == pytest.approx(logs)
    assert [density.log_value(x) for x in GRID[::500]] == pytest.approx(logs[::500])
    assert density.log_value(density.mode) == pytest.approx(logs.max(), abs=1e-6)
    masses = np.exp(logs) * 0.001
    assert density.log_mass == pytest.approx(math.log(masses.sum()), abs=1e-9)
    shares = masses / masses.sum()
    inside = shares[(GRID > -0.5) & (GRID < 2.5)].sum()
    assert family.masses_between(np.array([-0.5]), np.array([2.5])) == pytest.approx([inside])
    assert spn.conditional_means(network, np.array([[np.nan]]))[0, 0] == pytest.approx(shares @ GRID)
    draws = spn.sample(network, 20_000, np.array([[np.nan]]), seed=0)[:, 0]
    assert np.abs(np.searchsorted(np.sort(draws), GRID) / len(draws) - shares.cumsum()).max() < 0.02


def test_the_mass_of_some_states():
    builder = spn.Builder()
    builder.categorical(0, [1, 2, 3, 4])
    assert families(builder.build())[0].masses_between(np.array([1.0]), np.array([2.0])) == pytest.approx([0.5])


def test_leaves_whose_mass_overflows_a_double():
    builder = spn.Builder([spn.Variable("a"), spn.Variable("b"), NUMBER])
    huge = builder.categorical(0, [0.5e308, 1.5e308]), builder.histogram(2, [0, 10, 40], [1e308, 1e308])
    builder.product([*huge, builder.categorical(1, [0.3, 0.7])])
    network, nothing = builder.build(), np.full((1, 3), np.nan)
    rows = np.array([[0, 1, np.nan], [1, np.nan, 5]])
    for each in network, spn.normalize(network):
        assert np.exp(spn.log_probability(each, rows)) == pytest.approx([0.25 * 0.7, 0.75 / 40])
    assert spn.conditional_means(network, nothing)[0] == pytest.approx([0.75, 0.7, 20])
    assert spn.marginals(network, nothing)["a"][0] == pytest.approx([0.25, 0.75])
    assert spn.sample(network, 5000, nothing, seed=0).mean(axis=0) == pytest.approx([0.75, 0.7, 20], rel=0.05)
    assert spn.impute(network, np.array([[np.nan, 0, np.nan]]))[0] == pytest.approx([1, 0, 20])


def test_a_library_histogram_needs_some_mass():
    builder = spn.Builder([NUMBER])
    builder.leaf(LibraryHistogram.kind, 0, [0, 1, 0])
    with pytest.raises(spn.InputError, match="needs a positive density"):
        builder.build()
