import math
import random
import warnings

import numpy as np
import pandas as pd
import pytest

import spn
from spn.map.solve import Interrupted, solve
from spn.tables.columns import TableWarning
from tests import naive
from tests.spn.api.test_probabilities import colours

NAN = math.nan


def three_worlds():
    """P(0, 0) = .4, P(1, 0) = .25 and P(1, 1) = .35, beside a fair coin x2."""
    b = spn.Builder()
    pairs = [b.product([b.indicator(0, x), b.indicator(1, y)]) for x, y in ((0, 0), (1, 0), (1, 1))]
    b.product([b.sum(pairs, [0.4, 0.25, 0.35]), b.categorical(2, [0.5, 0.5])])
    return b.build()


@pytest.mark.parametrize("seed", range(60))
def test_joint_fills_match_enumeration(seed):
    rng = random.Random(seed)
    nodes, sizes = naive.random_model(rng, variables=6, zeros=0.1 * (seed % 3), smallest=0.3 if seed % 2 else 1e-3)
    network = naive.to_network(nodes)
    tasks = [["?", *naive.random_row(rng, sizes[1:-1]), 0] for _ in range(6)]
    cells = np.array([[NAN if field in ("?", "*") else field for field in task] for task in tasks])
    with warnings.catch_warnings(action="ignore", category=TableWarning):
        filled = spn.impute(network, cells, details=True)
    for task, (*world, probability, status) in zip(tasks, filled.to_numpy(), strict=True):
        values = naive.answers(nodes, sizes, ["?" if field == "*" else field for field in task])
        assert status == ("optimal" if values else "infeasible")
        if values:
            assert naive.value(nodes, list(map(int, world))) == pytest.approx(max(values.values()), rel=1e-9)
            assert probability == pytest.approx(max(values.values()) / sum(values.values()))


def test_the_rules_differ():
    row = [[NAN, NAN, 1]]
    assert spn.impute(three_worlds(), row).tolist() == [[0, 0, 1]]
    assert spn.impute(three_worlds(), row, rule="each").tolist() == [[1, 0, 1]]
    assert spn.impute(three_worlds(), row, rule="each", details=True)["probability"][0] == pytest.approx(0.25)


def test_constraints_cover_known_cells_too():
    rows = [[NAN, NAN, 1], [NAN, NAN, 0], [0, 0, 1], [1, 0, 1]]
    with pytest.warns(TableWarning, match="row 2: no row .* meets the constraints"):
        filled = spn.impute(three_worlds(), rows, where="x2 -> x0", details=True)
    assert filled.iloc[:, :3].to_numpy().tolist() == [[1, 1, 1], [0, 0, 0], [0, 0, 1], [1, 0, 1]]
    assert filled["status"].tolist() == ["optimal", "optimal", "infeasible", "complete"]
    with pytest.raises(spn.InputError, match="need the rule joint"):
        spn.impute(three_worlds(), rows, where="x2 -> x0", rule="each")


def test_continuous_cells_take_their_mean_and_follow_constraints():
    row = [[None, 10, None]]
    assert spn.impute(colours(), row).tolist() == [["blue", 10, pytest.approx(5 * 0.35 / 0.65)]]
    assert spn.impute(colours(), row, where="colour == red").tolist() == [["red", 10, pytest.approx(0)]]


@pytest.mark.parametrize("rule", ["joint", "each", "max-product"])
def test_bad_rows_are_named_and_do_not_stop_the_others(rule):
    table = pd.DataFrame(
        [["green", None, 1], ["red", 30, None], [None, 30, 4], [None, None, None]], columns=["colour", "size", "x"]
    )
    before = table.copy()
    with pytest.warns(TableWarning, match="row 0: colour has no state green.*\n.*row 1: .* probability 0"):
        filled = spn.impute(colours(), table, rule=rule)
    pd.testing.assert_frame_equal(table, before)
    before.loc[2, "colour"] = "blue"
    pd.testing.assert_frame_equal(filled, before)


def test_frames_keep_their_index_and_types():
    table = pd.DataFrame(
        {
            "status": ["a", "b"],
            "colour": pd.Categorical(["red", None]),
            "size": pd.array([None, 30], dtype="Int64"),
            "x": pd.array([0, None], dtype="Int64"),
        },
        index=[5, 5],
    )
    filled = spn.impute(colours(), table, details=True)
    assert filled.to_numpy()[:, :4].tolist() == [["a", "red", 10, 0], ["b", "blue", 30, pytest.approx(5)]]
    assert filled.index.tolist() == [5, 5] and filled["spn_status"].tolist() == ["optimal"] * 2
    assert (filled["colour"].dtype.name, filled["size"].dtype.name) == ("category", "Int64")
    flags = pd.DataFrame({"x0": pd.array([None], dtype="boolean"), "x1": [True], "x2": [False]})
    assert spn.impute(three_worlds(), flags)["x0"].equals(pd.Series([True], dtype="boolean"))


def test_a_number_far_in_the_tails_does_not_blur_the_choice():
    builder = spn.Builder([spn.Variable("a"), spn.Variable("b"), spn.Variable("x", ())])
    shared = builder.gaussian(2, 0, 1)
    parts = [[builder.categorical(i, [1 - p, p]) for i in (0, 1)] for p in (0.4, 0.95)]
    builder.sum([builder.product([*leaves, shared]) for leaves in parts], [0.6, 0.4])
    with pytest.warns(spn.TableWarning, match="far out of range"):
        filled = spn.impute(builder.build(), np.array([[np.nan, np.nan, 3e8]]))
    assert filled.tolist() == [[1, 1, 3e8]]


@pytest.mark.parametrize("rule", ["joint", "each", "max-product"])
def test_only_chosen_states_have_a_probability(rule):
    filled = spn.impute(colours(), [["blue", 10, None], ["blue", 10, 5], ["blue", None, 5]], rule=rule, details=True)
    assert filled["probability"].tolist() == pytest.approx([NAN, NAN, 0.5], nan_ok=True)
    assert filled["status"].tolist()[:2] == ["filled", "complete"]


def test_ctrl_c_keeps_the_finished_rows(monkeypatch):
    def stopped_in_the_third(*arguments):
        answers = solve(*arguments)
        answers.status[1:] = "feasible", "feasible", "unknown"
        answers.log_value[3], answers.log_bound[3], answers.states[3] = NAN, math.inf, -1
        raise Interrupted(answers)

    monkeypatch.setattr("spn.editing.searching.solve", stopped_in_the_third)
    monkeypatch.setattr("spn.editing.searching._try_all", lambda *_: None)
    with pytest.raises(KeyboardInterrupt) as stop, pytest.warns(TableWarning, match="row 1: time ran out"):
        spn.impute(colours(), [[None, 30, None]] * 4, details=True)
    assert stop.value.table["status"].tolist() == ["optimal", "feasible", "interrupted", "interrupted"]
    table = stop.value.table
    assert table.iloc[:2, :3].to_numpy().tolist() == [["blue", 30, pytest.approx(5)]] * 2
    assert table.iloc[2:][["x0", "x2", "probability"]].isna().all(axis=None)
