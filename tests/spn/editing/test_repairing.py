import itertools
import math
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest

import spn
from spn.editing.choosing import choose_states
from tests.spn.editing import mixtures

NAN = math.nan


@pytest.mark.filterwarnings("ignore::spn.TableWarning")
@pytest.mark.parametrize("seed", range(25))
def test_the_choice_of_states_matches_enumeration(seed):
    rng = random.Random(seed)
    components, network = mixtures.random_mixture(rng)
    text, rule = mixtures.random_rule(rng, linear=True)
    where = [text + " | a + b + c == 4"]  # This ties all the states together.
    chances = [rng.choice([0, 0.01, 0.1, 0.3]) for _ in "abc"]
    rows = mixtures.random_rows(rng, 20, 0)
    error = dict(zip("abc", chances, strict=True)) | {"*": 0}
    repaired, _ = spn.repair(pd.DataFrame(rows, columns=list("abcxy")), where, network=network, error=error)

    def weight(row, states):
        factors = zip(row, states, chances, mixtures.SIZES, strict=False)
        noise = math.prod(1 - chance if seen == true else chance / (size - 1) for seen, true, chance, size in factors)
        return noise * mixtures.mass(components, states, row[3:]) * (rule((*states, *row[3:])) or sum(states) == 4)

    for row, true in zip(rows, repaired.values, strict=True):
        best = max(weight(row, states) for states in mixtures.STATES)
        if rule(row) or sum(row[:3]) == 4 or not best:
            assert (true == row).all()
        else:
            assert weight(row, tuple(map(int, true[:3]))) == pytest.approx(best)


@pytest.mark.parametrize("seed", range(10))
def test_the_choice_between_a_state_and_a_number_matches_enumeration(seed):
    rng = random.Random(seed)
    components, network = mixtures.random_mixture(rng)
    anywhere, rows = (-math.inf, math.inf), mixtures.random_rows(rng, 30, 0)
    rows[:, 0], rows[:, 3] = 1, np.abs(rows[:, 3]) + 0.6
    repaired, _ = spn.repair(rows, "a -> x < 0.5", network=network, error=0.05)

    def marginal(number, moment=None):
        return sum(mixtures.mass(components, states, (number, anywhere), moment) for states in mixtures.STATES)

    mean = marginal(anywhere, 0)
    spread = sum(weight * (bells[0, 1] ** 2 + (bells[0, 0] - mean) ** 2) for weight, _, bells in components) ** 0.5
    for (_, b, c, x, y), true in zip(rows, repaired, strict=True):
        wild = 1 / (math.pi * (1 + math.asinh((x - mean) / spread) ** 2) * math.hypot(spread, x - mean))
        numbers = [(x, 0.95, x), (None, 0.05 / 2 * (marginal(x) + wild) / 2, None)]
        numbers += [(x * f, 0.05 / 14 * abs(f), x * f) for f in (10, 0.1, 100, 0.01, 1000, 0.001, -1)]
        weights = {
            (a, shown): (0.05, 0.95)[a] * chance * mixtures.mass(components, (a, int(b), int(c)), (where, y))
            for a, (number, chance, shown) in itertools.product((0, 1), numbers)
            if not a or number is None or number < 0.5
            for where in [(-math.inf, (math.inf, 0.5)[a]) if number is None else number]
        }
        a, number = max(weights, key=weights.get)
        assert true[0] == a
        assert true[3] != x if number is None else true[3] == pytest.approx(number)


@pytest.mark.parametrize("seed", [*range(10), 259])  # In the last, one conflict hides another.
def test_every_row_is_repaired_and_can_then_be_filled(seed):
    rng = random.Random(seed)
    _, network = mixtures.random_mixture(rng)
    true = mixtures.random_rows(rng, 1, 0)[0]
    candidates = (mixtures.random_rule(rng, rng.randrange(3), linear=True) for _ in itertools.count())
    texts, rules = zip(*itertools.islice((own for own in candidates if own[1](true)), 4), strict=True)
    rows = mixtures.random_rows(rng, 20, 0.15)
    repaired, changes = spn.repair(rows, texts, network=network)
    assert (np.isnan(repaired) == np.isnan(rows)).all()
    assert len(changes) == np.count_nonzero(np.nan_to_num(repaired - rows))
    assert all(rule(row) for row in spn.impute(network, repaired, where=texts) for rule in rules)


@pytest.fixture(scope="module")
def shops():
    random = np.random.default_rng(0)
    staff = random.integers(1, 60, 300)
    sales, other = staff * random.integers(90, 110, 300), random.integers(20, 90, 300)
    kind = np.where(staff < 10, "small", "large")
    true = pd.DataFrame({"kind": kind, "staff": staff, "sales": sales, "other": other, "total": sales + other})
    spoiled = true.copy()
    spoiled.loc[3, "sales"] *= 1000
    spoiled.loc[5, "other"] *= -1
    spoiled.loc[8, "total"] = 77
    spoiled.loc[np.flatnonzero(staff > 40)[-1], "kind"] = "small"
    return true, spoiled, ["sales + other == total", "other >= 0", "kind == small <-> staff < 10"]


def test_wrong_cells_are_found_in_the_table_that_is_learned_from(shops):
    true, spoiled, rules = shops
    repaired, changes = spn.repair(spoiled.set_index(true.index + 100), where=rules)
    pd.testing.assert_frame_equal(repaired.reset_index(drop=True), true)
    assert list(changes) == ["row", "column", "old", "new", "rules"]
    assert changes.iloc[1].tolist() == [105, "other", -true.other[5], true.other[5], "; ".join(rules[:2])]


def test_polars_and_chances_by_column(shops):
    true, spoiled, rules = shops
    network, frame = spn.learn(true, structure="learnspn"), pl.DataFrame(spoiled.to_dict("list"))
    repaired, changes = spn.repair(frame, rules, network=network, error={"total": 0, "kind": 0})
    assert repaired.schema == frame.schema
    assert set(changes["column"]) <= {"sales", "other", "staff"}
    assert (repaired["sales"] + repaired["other"] == frame["total"]).all()
    with pytest.warns(spn.TableWarning, match=r"row 3: it breaks sales .* no change that is allowed"):
        assert spn.repair(frame, rules, network=network, error=0)[1].is_empty()
    for wrong, cause in ({"none": 0.1}, "no column none"), (1, "below 1"), ("x", "below 1"):
        with pytest.raises(spn.InputError, match=cause):
            spn.repair(frame, rules, network=network, error=wrong)


def test_the_command_leaves_all_else_as_it_is(run, tmp_path, shops):
    true, spoiled, rules = shops
    texts = [own.to_csv(sep=";", index=False, float_format="%.2f", lineterminator="\r\n") for own in (true, spoiled)]
    table, output, changes = (tmp_path / name for name in ("in.csv", "out.csv", "changes.csv"))
    table.write_bytes(texts[1].replace("large", '"large"', 3).encode())
    where = [word for rule in rules for word in ("--where", rule)]
    assert "4 cells in 4 rows" in run("repair", table, *where, "-o", output, "--changes", changes, "--jobs", 2).stderr
    assert output.read_bytes() == texts[0].replace("large", '"large"', 3).encode()
    assert changes.read_text().splitlines()[3] == f"8,total,77,{true.total[8]},{rules[0]}"
    for words, cause in (
        ((), "needs rules"),
        ((*where, "-o", table), "is an input"),
        ((*where, "-o", output, "--changes", output), "a file each"),
        ((*where, "--error", "staff"), "COLUMN=CHANCE"),
    ):
        assert cause in run("repair", table, *words).stderr


def test_ctrl_c_keeps_the_finished_rows(monkeypatch):
    _, network = mixtures.random_mixture(random.Random(0))
    calls = itertools.count()

    def choose_once(*arguments):
        if next(calls):
            raise KeyboardInterrupt
        return choose_states(*arguments)

    monkeypatch.setattr("spn.editing.repairing.choose_states", choose_once)
    monkeypatch.setattr("spn.editing.repairing.rows_at_once", lambda *_: 1)
    with pytest.raises(KeyboardInterrupt) as caught:
        spn.repair([[1, 0, 0, 0, 0]] * 3, "~a", network=network)
    repaired, changes = caught.value.table
    assert (repaired[:, 0].tolist(), changes.row.tolist()) == ([0, 1, 1], [0])


def test_a_bayesian_network_judges_rows(tmp_path):
    (tmp_path / "pair.uai").write_text("BAYES 2 2 2 2 1 0 2 0 1 2 0.2 0.8 4 0.5 0.5 0.1 0.9")
    assert spn.repair([[0, 1]], "x0 == x1", network=spn.load(tmp_path / "pair.uai"))[0].tolist() == [[1, 1]]


def test_surprise_is_that_of_each_cell_given_the_rest():
    rng = random.Random(0)
    components, network = mixtures.random_mixture(rng)
    rows, anywhere = np.array([[1, 2, 0, 0.5, NAN], [1, 7, 0, 0.5, 1]]), (-math.inf, math.inf)
    scores = spn.surprise(network, pd.DataFrame(rows, columns=list("abcxy"), index=["p", "q"]))
    whole = mixtures.mass(components, (1, 2, 0), (0.5, anywhere))
    without_b = sum(mixtures.mass(components, (1, b, 0), (0.5, anywhere)) for b in range(3))
    without_x = mixtures.mass(components, (1, 2, 0), (anywhere, anywhere))
    assert scores.loc["p", ["b", "x"]].tolist() == pytest.approx(np.log([without_b / whole, without_x / whole]))
    assert np.isnan(scores.y["p"])
    assert scores.b["q"] == math.inf
