import itertools
import math
import random

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import spn
from spn.api.fitting import column_types, refit
from spn.learning.dependence import g_statistics
from spn.learning.recursive import grow
from spn.learning.settings import STRUCTURES
from spn.tables.columns import TableWarning
from tests import naive

NAN = math.nan


def mass(network):
    return math.exp(spn.log_probability(network, [NAN] * len(network.variables), raw=True)[0])


def two_groups(rows, seed=0):
    rng = np.random.default_rng(seed)
    group = rng.random(rows) < 0.3
    table = {
        "group": np.where(group, "a", "b"),
        "echo": group ^ (rng.random(rows) < 0.05),
        "x": rng.normal(1e6 + 8 * group, 1),
        "noise": rng.integers(4, size=rows),
    }
    return pd.DataFrame(table)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_a_known_distribution_is_recovered_despite_gaps(structure):
    table = two_groups(2000).mask(np.random.default_rng(1).random((2000, 4)) < 0.2)
    network = spn.learn(table, structure=structure)
    entropy = stats.entropy([0.3, 0.7]) + stats.entropy([0.05, 0.95]) + stats.norm.entropy() + math.log(4)
    assert spn.log_probability(network, two_groups(20_000, seed=2)).mean() == pytest.approx(-entropy, abs=0.08)
    assert mass(network) == pytest.approx(1)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_learning_is_repeatable(structure):
    first, again, other = (spn.learn(two_groups(300), structure=structure, seed=seed) for seed in (1, 1, 2))
    assert all(map(np.array_equal, (*first.circuit, *first.parameters), (*again.circuit, *again.parameters)))
    assert not np.array_equal(first.parameters.table, other.parameters.table)


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("rows", [1, 150])
def test_constant_columns(structure, rows):
    network = spn.learn(pd.DataFrame({"a": ["on"] * rows, "b": 0, "x": 2.5}), structure=structure)
    assert mass(network) == pytest.approx(1)
    assert np.isfinite(spn.log_probability(network, [["on", 0, 2.5], ["on", 1, 2.6]])).all()
    grid = np.linspace(2.4, 2.6, 2001)
    density = np.exp(spn.log_probability(network, pd.DataFrame({"x": grid})))
    assert integrate.trapezoid(density, grid) == pytest.approx(1) and density.max() < 1e3


def test_counts_without_smoothing():
    network = spn.learn([[0], [NAN], [2], [2], [1]], smoothing=0)
    assert np.exp(spn.log_probability(network, [[0], [1], [2]])) == pytest.approx([0.25, 0.25, 0.5])


@pytest.mark.parametrize("structure", STRUCTURES)
def test_a_nearly_empty_table(structure):
    table = np.full((100, 4), NAN)
    table[3, 0], table[5, 0], table[5, 1], table[50, 3] = 1, 0, 0.25, 7
    with pytest.warns(TableWarning, match="x2: not modelled, as it is empty"):
        network = spn.learn(table, structure=structure)
    assert np.isfinite(network.parameters.weight).all() and mass(network) == pytest.approx(1)
    assert np.isfinite(spn.log_probability(network, table)).all()


def test_a_chow_liu_tree_on_all_triples():
    triples = list(itertools.product((0, 1), repeat=3))
    assert np.exp(spn.log_probability(spn.learn(triples, structure="chow-liu"), triples)) == pytest.approx(0.125)


def test_one_em_step_on_a_shared_leaf():
    nodes = [("leaf", 0, [0.5, 0.5]), ("leaf", 1, [0.8, 0.2]), ("leaf", 1, [0.2, 0.8])]
    network = naive.to_network([*nodes, ("*", [0, 1]), ("*", [0, 2]), ("+", [3, 4], [0.5, 0.5])])
    fitted = refit(network, [[1, 1], [1, 1], [1, 0], [0, 1]], em_steps=1, smoothing=0)
    assert fitted.parameters.table[:2] == pytest.approx([0.25, 0.75])
    assert fitted.parameters.weight[-2:] == pytest.approx([0.35, 0.65])
    assert network.parameters.weight[-2:].tolist() == [0.5, 0.5]


@pytest.mark.parametrize("seed", range(10))
def test_em_never_lowers_the_likelihood_of_a_dag(seed):
    nodes, sizes = naive.random_model(random.Random(seed), zeros=0)
    rng = np.random.default_rng(seed)
    rows = np.where(rng.random((60, 5)) < 0.2, NAN, rng.integers(sizes, size=(60, 5)))
    networks = [refit(naive.to_network(nodes), rows, em_steps=steps, smoothing=0) for steps in range(4)]
    assert (np.diff([spn.log_probability(network, rows).sum() for network in networks]) > -1e-6).all()
    assert mass(networks[-1]) == pytest.approx(1)


def test_em_fits_continuous_leaves():
    b = spn.Builder()
    b.product([b.gaussian(0, 0, 1), b.histogram(1, [0, 1, 3], [1, 1])])
    rows = np.array([[1.0, 0.5], [1.1, 2.0], [5.0, 2.5], [4.9, 1.0]])
    expected = [3, rows[:, 0].std(), 0, 1, 3, 0.25, 0.375]
    assert refit(b.build(), rows, smoothing=0).parameters.table == pytest.approx(expected)


def test_g_statistics_match_scipy_on_the_rows_known_in_both():
    levels = np.random.default_rng(0).integers(-1, [[2], [3], [4]], size=(3, 200), dtype=np.int16)
    statistic, freedom = g_statistics(levels, np.array([2, 3, 5]))
    for a, b in itertools.permutations(range(3), 2):
        counts = stats.contingency.crosstab(*levels[[a, b]][:, (levels[[a, b]] >= 0).all(axis=0)]).count
        test = stats.chi2_contingency(counts, correction=False, lambda_="log-likelihood")
        assert (statistic[a, b], freedom[a, b]) == pytest.approx((test.statistic, test.dof))


def test_the_recursive_learner_goes_deep_and_merges_sums():
    def learn(shape, split):
        return grow(
            shape,
            split=split,
            cluster=lambda rows, columns: [rows[:1], rows[1:]],
            leaf=lambda rows, columns: len(rows) * len(columns),
            product=sum,
            mixture=lambda children, counts: sum(children) if len(counts) < 3 else counts,
        )

    assert learn((4, 2), lambda rows, columns: [columns]) == [1, 1, 1, 1]
    chain = grow(
        (3000, 3000),
        split=lambda rows, columns: [columns[:1], columns[1:]],
        cluster=lambda rows, columns: [rows[:1], rows[1:]] if len(columns) > 1 and len(rows) > 1 else [rows],
        leaf=lambda rows, columns: len(rows) * len(columns),
        product=sum,
        mixture=lambda children, counts: sum(children),
    )
    assert chain == 3000 * 3000


def test_column_types():
    rng = np.random.default_rng(0)
    columns = {
        "discrete": [rng.integers(1, 6, 200), rng.choice(["007", "012"], 200), rng.choice(["1", "2", "3+"], 200)],
        "continuous": [rng.integers(18, 80, 200), rng.random(200), [*map(str, rng.random(199)), "oops"]],
        "ignore": [np.arange(200), [f"u{i}" for i in range(200)], pd.date_range("2020", periods=200), [None] * 200],
    }
    table = pd.DataFrame({f"{kind} {i}": cells for kind, each in columns.items() for i, cells in enumerate(each)})
    table["customer_id"] = rng.choice(10**9, 200)
    assert column_types(table) == {name: name.split()[0] for name in table} | {"customer_id": "ignore"}
    network = spn.learn(table.iloc[:, :4], types={"Discrete 0": "continuous", "discrete 2": "ignore"})
    assert [tuple(variable.states) for variable in network.variables] == [(), ("007", "012"), ()]


def test_states_may_be_declared():
    table = pd.DataFrame({"a": pd.Categorical([50, None, 0.5], categories=[0.5, 7, 50]), "b": [0, 1, 0]})
    network = spn.learn(table, types={"b": range(3)})
    assert [tuple(variable.states) for variable in network.variables] == [(0.5, 7, 50), (0, 1, 2)]
    assert np.isfinite(spn.log_probability(network, [[7, 2]])).all()


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        ([[0], [1]], {"structure": "deep"}, "one of learnspn, hclt"),
        ([[0], [1]], {"smoothing": -1}, "smoothing"),
        ([[0], [1]], {"trees": 0}, "trees"),
        ([[0], [1]], {"types": {"y": "discrete"}}, "no column y"),
        ([[0], [1]], {"types": "real"}, "one of discrete"),
        ([["a"], ["b"]], {"types": "continuous"}, "holds no number"),
        ([[0.5], [1e200]], {}, "past the limit"),
        (np.arange(3000)[:, None], {"types": "discrete"}, "past the limit"),
        (np.zeros((2, 5001)), {}, "past the limit"),
        (pd.DataFrame([[0, 1]], columns=["a", "a"]), {}, "2 columns named a"),
    ],
)
def test_bad_requests_are_refused(table, settings, message):
    with pytest.raises(spn.InputError, match=message):
        spn.learn(table, **settings)


@pytest.mark.parametrize(
    ("name", "structure", "least"),
    [
        ("nltcs", "learnspn", -6.05),
        ("plants", "learnspn", -13),
        ("dna", "learnspn", -83),
        ("jester", "learnspn", -53.1),
        ("dna", "hclt", -80.1),
    ],
)
def test_public_tables(data, name, structure, least):
    train, test = (np.loadtxt(data / "tables" / f"{name}.{split}.data", delimiter=",") for split in ("train", "test"))
    assert spn.log_probability(spn.learn(train, structure=structure), test).mean() >= least
