import itertools
import math
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import spn
from spn.tables.columns import TableWarning
from tests import naive

NAN = math.nan


def bernoulli(variable, p):
    return ("leaf", variable, [1 - p, p])


def colours():
    """.3 [red] [size = 10] N(0, .1) + .7 [blue] (size = 10 or 30) N(5, 1)"""
    variables = [spn.Variable("colour", ("red", "blue")), spn.Variable("size", (10, 30)), spn.Variable("x", ())]
    b = spn.Builder(variables)
    red = b.product([b.indicator(0, 0), b.indicator(1, 0), b.gaussian(2, 0, 0.1)])
    blue = b.product([b.indicator(0, 1), b.categorical(1, [0.5, 0.5]), b.gaussian(2, 5, 1)])
    b.sum([red, blue], [0.3, 0.7])
    return b.build()


@pytest.mark.parametrize("seed", range(40))
def test_queries_match_enumeration(seed):
    rng = random.Random(seed)
    nodes, sizes = naive.random_model(rng, variables=4, states=4)
    network = naive.to_network(nodes)
    worlds = np.array(list(itertools.product(*map(range, sizes))))
    values = np.array([naive.value(nodes, world) for world in worlds])
    rows = np.array([[rng.choice([NAN, rng.randrange(size)]) for size in sizes] for _ in range(20)])
    masses = ((rows[:, None] == worlds) | np.isnan(rows[:, None])).all(axis=2) * values
    totals = masses.sum(axis=1)
    np.testing.assert_allclose(np.exp(spn.log_probability(network, rows, raw=True)), totals, rtol=1e-10)
    if values.any():
        np.testing.assert_allclose(np.exp(spn.log_probability(network, rows)), totals / values.sum(), rtol=1e-10)
    posterior = masses / np.where(totals > 0, totals, NAN)[:, None]
    marginals = spn.marginals(network, rows)
    for i, size in enumerate(sizes):
        expected = posterior @ (worlds[:, [i]] == np.arange(size))
        np.testing.assert_allclose(marginals[f"x{i}"], expected, rtol=1e-9)
    means = np.where(np.isnan(rows), posterior @ worlds, rows)
    np.testing.assert_allclose(spn.conditional_means(network, rows), means, rtol=1e-9)
    if totals.any():
        row, count = totals.argmax(), 20_000
        drawn = spn.sample(network, count, rows[row], seed=seed).astype(int)
        seen = np.bincount(np.ravel_multi_index(drawn.T, sizes), minlength=len(worlds))
        low, high = stats.binom.interval(1 - 1e-7, count, posterior[row].clip(max=1))
        assert ((low <= seen) & (seen <= high)).all()


def test_evidence_that_covers_a_whole_inner_product():
    nodes = [bernoulli(0, 0.8), bernoulli(1, 0.5), ("*", [0, 1]), bernoulli(2, 0.9), ("*", [2, 3])]
    nodes += [bernoulli(0, 0.4), bernoulli(1, 0.5), bernoulli(2, 0.1), ("*", [5, 6, 7])]
    network = naive.to_network([*nodes, ("+", [4, 8], [0.25, 0.75])])
    evidence, joint = np.exp(spn.log_probability(network, [[1, 0, NAN], [1, 0, 1]]))
    assert (evidence, joint / evidence) == pytest.approx((0.25, 0.42))
    assert spn.marginals(network, [1, 0, NAN])["x2"][0, 1] == pytest.approx(0.42)


def test_an_unnormalised_leaf():
    network = naive.to_network([("leaf", 0, [2, 6])])
    assert np.exp(spn.log_probability(network, [[1], [NAN]])) == pytest.approx([0.75, 1])
    assert np.exp(spn.log_probability(network, [[1], [NAN]], raw=True)) == pytest.approx([6, 8])
    assert spn.marginals(network, [NAN])["x0"][0] == pytest.approx([0.25, 0.75])


def test_samples_follow_the_posterior_and_the_weights():
    nodes = [bernoulli(0, 0.9), bernoulli(1, 1), ("*", [0, 1]), bernoulli(0, 0.1), bernoulli(1, 0), ("*", [3, 4])]
    drawn = spn.sample(naive.to_network([*nodes, ("+", [2, 5], [0.5, 0.5])]), 50_000, {"x0": 1}, seed=0)
    assert drawn.mean().tolist() == pytest.approx([1, 0.9], abs=0.006)
    indicators = [("leaf", 0, row) for row in np.eye(3)]
    drawn = spn.sample(naive.to_network([*indicators, ("+", [0, 1, 2], [0.6, 0.3, 0.1])]), 50_000, seed=0)
    assert np.bincount(drawn["x0"]) / 50_000 == pytest.approx([0.6, 0.3, 0.1], abs=0.008)


def test_a_child_listed_twice_has_both_weights():
    network = naive.to_network([bernoulli(0, 1), bernoulli(0, 0), ("+", [0, 1, 0], [0.2, 0.5, 0.3])])
    assert np.exp(spn.log_probability(network, [[1]])) == pytest.approx([0.5])
    assert spn.marginals(network, [NAN])["x0"][0] == pytest.approx([0.5, 0.5])
    assert spn.sample(network, 20_000, seed=0)["x0"].mean() == pytest.approx(0.5, abs=0.015)


def test_a_saved_leaf_scores_to_the_same_bits(tmp_path):
    builder = spn.Builder([spn.Variable("c d")])
    builder.categorical(0, [1e-12, 1 - 1e-12])
    spn.save(builder.build(), tmp_path / "leaf.json")
    logs = spn.log_probability(spn.load(tmp_path / "leaf.json"), pd.DataFrame({"c d": [0, 1]}), raw=True)
    assert logs.tolist() == np.log([1e-12, 1 - 1e-12]).tolist()


def test_values_far_outside_the_range_of_a_double():
    b = spn.Builder()
    halves = [b.product([b.categorical(i, table) for i in range(2000)]) for table in ([4, 6], [6, 4])]
    b.sum(halves, [1, 3])
    network = b.build()
    rows = np.array([[1] * 2000, [NAN] + [0, 1] * 999 + [NAN]])
    assert spn.log_probability(network, rows)[0] == pytest.approx(2000 * math.log(0.6) - math.log(4))
    assert spn.log_probability(network, [NAN] * 2000, raw=True)[0] == pytest.approx(2000 * math.log(10) + math.log(4))
    assert spn.marginals(network, rows)["x0"][1, 1] == pytest.approx(0.45)
    assert spn.log_probability(colours(), [[None, None, 55]])[0] == pytest.approx(-1251.2756)


def test_frames_are_matched_by_name_and_hold_states():
    table = pd.DataFrame({"x": [None, 0.0], "note": ["a", "b"], "Size": [10, None], "colour": [None, " Red"]}, [7, 9])
    assert np.exp(spn.log_probability(colours(), table)) == pytest.approx([0.65, 1.196827])
    assert spn.marginals(colours(), table)["colour"].loc[7, "red"] == pytest.approx(0.3 / 0.65)
    means = spn.conditional_means(colours(), table)
    assert means.loc[7, "x"] == pytest.approx(5 * 0.35 / 0.65) and means["size"].tolist() == [10, 10]
    assert means["colour"].isna().all()
    with pytest.warns(TableWarning, match="no column for size"):
        assert np.exp(spn.log_probability(colours(), table.drop(columns="Size")))[0] == pytest.approx(1)


def test_continuous_samples_and_means():
    drawn = spn.sample(colours(), 20_000, {"colour": "blue"}, seed=0)
    assert set(drawn["size"]) == {10, 30} and stats.kstest(drawn["x"], stats.norm(5, 1).cdf).pvalue > 1e-3
    b = spn.Builder()
    b.histogram(0, [0, 1, 2, 4], [2, 0, 3])
    network = b.build()
    assert np.exp(spn.log_probability(network, [[0], [1], [3.5], [4]])) == pytest.approx([0.25, 0, 0.375, 0])
    assert spn.conditional_means(network, [NAN])[0, 0] == pytest.approx(0.25 * 0.5 + 0.75 * 3)
    points = spn.sample(network, 20_000, seed=0)["x0"]
    assert stats.kstest(points, lambda x: np.interp(x, [0, 1, 2, 4], [0, 0.25, 0.25, 1])).pvalue > 1e-3


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([["red", 10, 0], ["green", 10, 0]], "row 1: colour has no state green"),
        ([["red", 1.7, 0]], "size has no state 1.7"),
        ([["red", 10, math.inf]], "x takes a finite number, not inf"),
        ([[0, 1]], "2 columns, but the network has 3"),
        ([[0, 1], [0]], "differ in length"),
        (pd.DataFrame({"a": [0], "b": [0], "c": [0]}), "no column has the name"),
    ],
)
def test_bad_tables_are_refused(table, message):
    with pytest.raises(spn.InputError, match=message):
        spn.log_probability(colours(), table)


def test_unseen_states_on_request():
    row = [["green", 30, None]]
    assert spn.log_probability(colours(), row, unseen="impossible")[0] == -math.inf
    assert np.exp(spn.log_probability(colours(), row, unseen="missing")[0]) == pytest.approx(0.35)


def test_impossible_evidence_cannot_be_sampled():
    with pytest.raises(spn.InputError, match="probability 0"):
        spn.sample(colours(), 1, {"colour": "red", "size": 30})


def test_an_unseen_state_does_not_stop_the_other_queries():
    table, known = (pd.DataFrame({"colour": None, "size": [30, size], "x": [None, 0.0]}) for size in (20, None))
    with pytest.warns(TableWarning, match=r"row 1: size has no state 20.*taken as missing"):
        pd.testing.assert_frame_equal(*(spn.marginals(colours(), rows)["colour"] for rows in (table, known)))
        assert spn.conditional_means(colours(), table)["size"].tolist() == [30, 20]
        drawn = spn.sample(colours(), 2, table, seed=0)
        assert spn.refit(colours(), table).names == colours().names
    assert drawn[["colour", "size"]].to_numpy().tolist() == [["blue", 30]] * 2 + [["red", 20]] * 2
    with pytest.raises(spn.InputError, match="no state 20"):
        spn.marginals(colours(), table, unseen="error")


def test_marginals_are_the_same_on_two_cores_and_report_progress():
    model, shares = spn.load(Path(__file__).parents[3] / "docs" / "examples" / "espresso.bif"), []
    rows = spn.sample(model, 40, seed=0)
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.5)
    shared = spn.marginals(model, rows, jobs=2, report=lambda share, remark: shares.append(share))
    for name, expected in spn.marginals(model, rows).items():
        np.testing.assert_allclose(shared[name], expected, atol=1e-12)
    assert shares[-1] == 1
