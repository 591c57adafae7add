import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import spn
from spn.learning import completions
from tests.spn.api.test_imputation import three_worlds


def people(rows=300, seed=0):
    """A table with every nature of column, and the same with a quarter of its cells hidden."""
    random = np.random.default_rng(seed)
    age = random.integers(18, 80, rows)
    whole = pd.DataFrame(
        {
            "age": pd.array(age, "Int64"),
            "debt": np.where(random.random(rows) < 0.8, 0.0, random.lognormal(8, 1, rows)),
            "job": np.where(age > 65, "retired", random.choice(["clerk", "nurse"], rows)),
            "mood": random.integers(1, 6, rows).astype(float),
        },
        index=pd.Index([f"p{row}" for row in range(rows)], name="person"),
    )
    return whole, whole.mask(random.random(whole.shape) < 0.25).assign(note=[f"a b c d {row}" for row in range(rows)])


def test_copies_keep_the_table_and_hold_only_possible_values():
    whole, table = people()
    with pytest.warns(spn.TableWarning, match="note: not modelled"):
        copies = spn.impute_many(table, 3)
    assert len(copies) == 3 and not copies[0].equals(copies[1])
    assert 0.7 < np.mean([copy["debt"][table["debt"].isna()] == 0 for copy in copies]) < 0.9
    for copy in copies:
        pd.testing.assert_frame_equal(copy.mask(table.isna()), table)
        assert not copy.isna().any(axis=None)
        assert copy["debt"].min() == 0
        assert set(copy["mood"]) == set(whole["mood"])
        assert ((copy["job"] == "retired") == (copy["age"] > 65)).mean() > 0.95


def test_the_seed_alone_decides():
    table = people(100)[1].drop(columns="note")
    first, again, other = (spn.impute_many(table, 2, seed=seed, jobs=jobs) for seed, jobs in ((1, 1), (1, 2), (2, 1)))
    assert all(map(pd.DataFrame.equals, first, again)) and not first[0].equals(other[0])


def test_slopes_between_ratings_are_not_weakened():
    random = np.random.default_rng(0)
    hidden = random.normal(size=(3000, 1)) + random.normal(size=(3000, 6))
    hidden[:, :2] += random.normal(size=(3000, 1))
    whole = np.clip(np.rint(hidden + 4.5), 1, 6)
    table = np.where((random.random(whole.shape) < 0.3) & (np.arange(6) < 2), np.nan, whole)
    slopes = [np.polyfit(copy[:, 0], copy[:, 1], 1)[0] for copy in (whole, *spn.impute_many(table, 5))]
    assert np.mean(slopes[1:]) == pytest.approx(slopes[0], rel=0.05)


def test_curves_and_lines_are_followed():
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, 600)
    whole = np.column_stack((x, x**2, 3 * x))
    table = np.where(random.random(whole.shape) < [0.0, 0.3, 0.3], np.nan, whole)
    [copy] = spn.impute_many(table, 1)
    assert np.abs(copy[:, 1] - x**2).mean() < 0.03
    assert copy[:, 2] == pytest.approx(3 * x, abs=0.01)


def test_copies_differ_by_what_few_known_cells_leave_in_doubt():
    """Draws from one fit would put the mean within 1 / sqrt(2000) of one value, and not within 1 / sqrt(25)."""
    table = np.full((2000, 1), np.nan)
    table[:25, 0] = np.random.default_rng(0).normal(size=25)
    spread = np.std([copy.mean() for copy in spn.impute_many(table, 40)])
    assert spread == pytest.approx(np.nanstd(table) / 5, rel=0.35)


def test_a_given_network_is_drawn_from_exactly_under_rules():
    table = np.full((4000, 3), np.nan)
    [copy] = spn.impute_many(table, 1, network=three_worlds(), where="x0 == x1")
    assert (copy[:, 0] == copy[:, 1]).all() and copy[:, 0].mean() == pytest.approx(0.35 / 0.75, abs=0.03)


def test_rows_that_cannot_be_filled_stay_and_are_named_once():
    table = np.array([[0, 1, np.nan], [0, np.nan, np.nan], [7, np.nan, 0], [1, np.nan, 0]])
    with pytest.warns(spn.TableWarning) as caught:
        copies = spn.impute_many(table, 2, network=three_worlds(), where="x1 == 1")
    assert [line[:5] for line in str(caught.pop().message).split("\n")] == ["row 0", "row 1", "row 2"] and not caught
    np.testing.assert_array_equal(copies[1], [*table[:3], [1, 1, 0]])


def test_kept_columns_keep_their_gaps_in_any_library():
    table = pl.from_pandas(people(100)[1].drop(columns="note"))
    for filled in spn.impute(table, keep="debt"), *spn.impute_many(table, 1, keep=["debt"]):
        assert filled.schema == table.schema and filled["debt"].equals(table["debt"])
        assert filled["age"].null_count() < table["age"].null_count() / 5


@pytest.mark.parametrize("rows", [1, 2, 3, 6])
def test_tiny_tables(rows):
    table = pd.DataFrame({"x": [1.5, None, 2.5, 2.5, None, 0.1], "word": ["a", "a", None, "b", "c", None]})[:rows]
    assert not any(copy.isna().any(axis=None) for copy in spn.impute_many(table, 3))


@pytest.mark.parametrize("count", [0, 2.5, "3", 10**9])
def test_a_wrong_count_is_refused(count):
    with pytest.raises(spn.InputError, match="whole count"):
        spn.impute_many(np.zeros((3, 2)), count)


def test_ctrl_c_keeps_the_finished_copies(monkeypatch, run, tmp_path):
    def twice(*arguments, make=completions.completer):
        complete, turns = make(*arguments), iter(range(2))

        def stopping(random):
            if next(turns, None) is None:
                raise KeyboardInterrupt
            return complete(random)

        return stopping

    monkeypatch.setattr(completions, "completer", twice)
    with pytest.raises(KeyboardInterrupt) as caught:
        spn.impute_many(np.array([[0.5, 1.5], [np.nan, 2.5]]), 5)
    assert len(caught.value.table) == 2
    (path := tmp_path / "in.csv").write_text("x,y\n0.5,1.5\n,2.5\n")
    result = run("impute", path, "--multiple", 5)
    assert result.exit_code == 130 and pd.read_csv(io.StringIO(result.stdout))["imputation"].tolist() == [1, 1, 2, 2]


def test_the_command_stacks_the_rows_as_they_were_written(run, tmp_path):
    (path := tmp_path / "in.csv").write_bytes(b'Title\r\n\r\nid;imputation;x\r\n007;"a";1,5\r\n008;a;\r\n009;;1,5')
    assert run("impute", path, "--multiple", 2, "-o", tmp_path / "out.csv").exit_code == 0
    rows = b'%d;007;"a";1,5\r\n%d;008;a;1,5\r\n%d;009;a;1,5\r\n'
    expected = b"spn_imputation;id;imputation;x\r\n" + rows % (1, 1, 1) + rows % (2, 2, 2)
    assert (tmp_path / "out.csv").read_bytes() == expected


@pytest.mark.parametrize(("source", "output"), [("parquet", "parquet"), ("csv", "xlsx"), ("xlsx", "csv")])
def test_the_command_stacks_any_format(run, tmp_path, source, output):
    table, names = people(60)[1], {"xlsx": "excel"}
    getattr(table, f"to_{names.get(source, source)}")(path := tmp_path / f"in.{source}", index=False)
    out = tmp_path / f"out.{output}"
    assert run("impute", path, "--multiple", 3, "-o", out).exit_code == 0
    stacked = getattr(pd, f"read_{names.get(output, output)}")(out)
    assert list(stacked) == ["imputation", *table] and not stacked.isna().any(axis=None)
    assert stacked["imputation"].tolist() == [1] * 60 + [2] * 60 + [3] * 60
    assert stacked["note"].tolist() == table["note"].tolist() * 3


def test_the_command_refuses_what_does_not_go_with_draws(run, docs, tmp_path):
    (path := tmp_path / "in.csv").write_bytes((docs / "survey.csv").read_bytes())
    for options, cause in (["--details"], "do not go"), (["--rule", "each"], "do not go"), (["-o", path], "an input"):
        result = run("impute", path, "--multiple", 2, *options)
        assert result.exit_code and cause in result.stderr
