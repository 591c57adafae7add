"""The default learner: what it fills and draws, its forests, and its file."""

import json
import random
import re
from collections import Counter
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import spn
from spn.inference.blending import blended
from spn.learning.forests import as_predictors, grow_forest
from tests.spn.api.test_multiple_imputation import people


@pytest.fixture(scope="module")
def board():
    """Squares of a chessboard, which no smooth model follows, with a fifth of the cells hidden."""
    generator = np.random.default_rng(0)
    x, y = generator.uniform(0, 4, (2, 900))
    colour, side = np.where((x // 1 + y // 1) % 2, "black", "white"), np.where(x > 2, "king", "queen")
    whole = pd.DataFrame({"x": x, "y": y, "colour": colour, "side": side})
    table = whole.mask(generator.random(whole.shape) < [0, 0, 0.2, 0.2])
    return whole, table, spn.learn(table)


def test_a_straight_line_is_followed_beyond_the_known_rows():
    x = np.random.default_rng(0).uniform(0, 20, 200)
    filled = spn.impute(spn.learn(np.column_stack((x, 3 * x))), [[1, np.nan], [np.nan, 300]])
    assert filled == pytest.approx(np.array([[1, 3], [100, 300]]), rel=0.01)


def test_draws_and_fills_are_values_that_the_column_could_hold():
    whole, table = people(1000)
    codes = np.random.default_rng(0).choice(np.arange(100, 3000, 100), 1000)
    table = table.drop(columns="note").assign(code=np.where(table["age"].isna(), np.nan, codes))
    network = spn.learn(table)
    drawn = spn.sample(network, 2000, seed=0)
    assert (drawn["debt"] == 0).mean() == pytest.approx((whole["debt"] == 0).mean(), abs=0.05)
    for rows in drawn, spn.impute(network, table).dropna():
        assert rows["age"].dtype.kind == "i" and rows["age"].between(18, 79).all()
        assert rows["debt"].min() == 0 and set(rows["code"]) <= set(codes)


def test_sharp_borders_are_found_and_the_report_is_true(board):
    whole, table, network = board
    wrong = (spn.impute(network, table)["colour"] != whole["colour"])[table["colour"].isna()].mean()
    score = network.blend.scores[network.index("colour")]
    assert wrong < 0.12 and score.error == pytest.approx(wrong, abs=0.06) and score.baseline > 0.4


def test_forests_say_nothing_of_a_row_with_nothing_known(board):
    chances, _ = blended(board[2], cells := np.full((1, 4), np.nan), np.isnan(cells))
    assert chances == pytest.approx(0.5, abs=0.07)


def test_a_fill_is_the_best_completion_of_the_rescaled_network():
    whole = people(200)[0].drop(columns="debt")
    network, rows = spn.learn(whole), whole[:8].assign(job=None, mood=np.nan)
    cells = np.column_stack((rows["age"].astype(float), np.full((8, 2), np.nan)))
    filled, chances = spn.impute(network, rows, details=True), blended(network, cells, np.isnan(cells))[0]
    for (_, row), own in zip(filled.iterrows(), chances, strict=True):
        jobs, moods = (variable.states for variable in network.variables[1:])
        every = pd.DataFrame([(row["age"], job, mood) for job in jobs for mood in moods], columns=list(whole))
        joint = np.exp(spn.log_probability(network, every)).reshape(3, 5)
        joint *= np.outer(own[:3] / joint.sum(axis=1), own[3:] / joint.sum(axis=0))
        assert joint[jobs.index(row["job"]), moods.index(row["mood"])] == pytest.approx(joint.max())
        assert (row["status"], row["probability"]) == ("optimal", pytest.approx(joint.max() / joint.sum()))


@pytest.mark.parametrize("column", range(3))
def test_trees_are_walked_as_the_file_format_says(column):
    generator, sizes, is_named = np.random.default_rng(column), np.array([0, 4, 3, 0]), np.arange(4) == 1
    cells = np.where(sizes, generator.integers(sizes + 1 - (sizes > 0), size=(80, 4)), generator.normal(size=(80, 4)))
    predictors = as_predictors(cells[:50], sizes, is_named, np.ones(4))
    forest = grow_forest(predictors, column, sizes[column], [np.arange(50)] * 3, generator)
    forest.check(sizes)
    inner = [node for node, test in enumerate(forest.tests) if test >= 0]

    def walk(root, row):
        value = forest.values[leaf(root, row)]
        return np.eye(sizes[column])[int(value)] if sizes[column] else [value]

    def leaf(node, row):
        if node not in inner:
            return node
        cell, value = row[forest.tests[node]], forest.values[node]
        passes = cell == value if is_named[forest.tests[node]] else cell <= value
        return leaf(3 + 2 * inner.index(node) + (not passes), row)

    lines = forest.forecast(cells, is_named, sizes[column])
    assert lines == pytest.approx(np.array([np.mean([walk(root, row) for root in range(3)], axis=0) for row in cells]))
    assert column not in forest.tests
    leaves = Counter(leaf(root, row) for root in range(3) for row in cells[:50])
    assert len(leaves) == len(forest.tests) - len(inner) > 12 and min(leaves.values()) >= 3


@pytest.mark.parametrize("suffix", ["json", "npz"])
def test_a_saved_blend_fills_alike(board, tmp_path, suffix):
    _, table, network = board
    spn.save(network, path := tmp_path / f"model.{suffix}")
    assert network.blend.forests
    assert spn.impute(spn.load(path), table, details=True).equals(spn.impute(network, table, details=True))


@pytest.mark.parametrize("seed", range(2))
def test_a_saved_network_holds_no_cell(tmp_path, seed):
    generator = np.random.default_rng(seed)
    x, y = generator.uniform(1000, 5000, (2, 300))
    steps = 1000 * ((x // 1000 + y // 1000) % 2) + generator.uniform(1000, 1100, 300)
    table = np.column_stack((x, y, steps, -np.exp(x / 1000) * generator.uniform(900, 1100, 300)))
    table[0] = 91234.567, -87654.321, 76543.219, 65432.198  # A row that stands out.
    spn.save(network := spn.learn(table), path := tmp_path / "model.json")
    numbers = np.unique(np.array(re.findall(r"-?\d[\d.]*(?:e[-+]?\d+)?", path.read_text()), dtype=float))
    assert network.blend.forests
    assert not any(np.isclose(numbers, cell, rtol=1e-11, atol=0).any() for cell in table.ravel())
    assert sum(np.isclose(numbers, cell, rtol=1e-4).any() for cell in table[0]) < 2


def test_a_damaged_blend_fills_or_is_refused(tmp_path):
    table, generator = people(30)[1].drop(columns="note"), random.Random(0)
    spn.save(spn.learn(table), path := tmp_path / "model.json")
    text = path.read_text()
    for _ in range(60):
        document = json.loads(text)
        owner, key = document, generator.choice(["blend", "blend", "blend", "domains"])
        while isinstance(inside := owner[key], dict | list) and inside and generator.random() < 0.95:
            owner, key = inside, generator.choice(list(inside if isinstance(inside, dict) else range(len(inside))))
        owner[key] = generator.choice([-3, -1, 0, 1, 2, 7, 0.5, 2**40, 1e300, None, "a", [], [0]])
        path.write_text(json.dumps(document))
        with suppress(spn.InputError), np.errstate(all="ignore"):
            assert spn.impute(spn.load(path), table[:5], rule="each").shape == (5, 4)


def test_refit_may_refuse_an_unseen_state(board):
    with pytest.raises(spn.InputError, match="no state red"):
        spn.refit(board[2], pd.DataFrame({"colour": ["red"]}), unseen="error")
