import math
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import spn
from spn import semirings as sr
from tests.spn.api.test_probabilities import colours

LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}


def lists(frame):
    if isinstance(frame, pd.DataFrame):
        return frame.astype(object).where(frame.notna(), None).to_dict("list")
    return frame.to_pydict() if isinstance(frame, pa.Table) else frame.to_dict(as_series=False)


def coins(*names):
    builder = spn.Builder([spn.Variable(name) for name in names])
    builder.product([builder.categorical(i, [1 - p, p]) for i, p in enumerate((0.1, 0.5, 0.9))])
    return builder.build()


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_query_matches_by_name_and_gives_back_the_callers_type(library):
    given = {"x": [0.0, None], "note": [[1], None], "size": [None, 30], "colour": ["red", None]}
    table, network = LIBRARIES[library](given), colours()
    assert np.exp(spn.log_probability(network, table)) == pytest.approx([1.196827, 0.35])
    assert spn.maximize_rows(network, table)[1].assignment == {"colour": "blue"}
    results = [
        spn.impute(network, table),
        spn.impute(network, table, details=True),
        spn.marginals(network, table)["colour"],
        spn.conditional_means(network, table),
        spn.sample(network, 2, table),
    ]
    assert {type(result) for result in results} == {type(table)}
    filled, detailed, shares, means, drawn = map(lists, results)
    assert list(filled) == list(given)
    assert filled == given | {"x": [0, pytest.approx(5)], "size": [10, 30], "colour": ["red", "blue"]}
    assert detailed["status"] == ["optimal"] * 2
    assert shares == {"red": [1, 0], "blue": [0, 1]} and means["size"] == [10, 30]
    assert drawn["colour"] == ["red", "red", "blue", "blue"]


@pytest.mark.parametrize("library", LIBRARIES)
def test_learning_is_the_same_in_every_library(library):
    given = {"country": ["NA", "ZA", "BW", None] * 10, "n": [1, 2, None, 2] * 10, "x": [0.5, 1.5, 2.5, math.nan] * 10}
    table = LIBRARIES[library](given)
    network = spn.learn(table)
    assert [tuple(variable.states) for variable in network.variables] == [("BW", "NA", "ZA"), (1, 2), ()]
    assert np.array_equal(network.parameters.table, spn.learn(pd.DataFrame(given)).parameters.table)
    assert lists(spn.impute(network, table))["country"][:4] == ["NA", "ZA", "BW", "ZA"]
    base = sr.learn_knowledge_base(LIBRARIES[library]({"b": [0, 1] * 50, "a": [0, 1] * 50}))
    assert sr.entails(base, {"a": 1}, given={"b": 1})


def test_no_text_is_a_gap_even_if_the_network_lacks_it():
    network = spn.learn(pd.DataFrame({"country": ["ZA", "BW"] * 9, "n": [0, 1] * 9}))
    for table in pd.DataFrame({"country": ["NA"], "n": [0]}), np.array([["NA", 0]], dtype=object):
        with pytest.warns(spn.TableWarning, match="no state NA"):
            assert np.asarray(spn.impute(network, table))[0, 0] == "NA"
    assert spn.impute(network, np.array([[np.nan, "0"]])).tolist() == [["ZA", "0"]]
    assert spn.impute(network, np.array([[pd.NA, 1]])).tolist() == [["BW", 1]]


WAYS = {
    "arrow": lambda table: table,
    "polars": pl.from_arrow,
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([Decimal("1.25"), Decimal("3.50")], pa.decimal128(5, 2)),
        ([Decimal(1), Decimal(3)], pa.decimal128(5, 0)),
        (["a", "b"], pa.string()),
        (["1.5", "2.5"], pa.large_string()),
        (["a", "b"], pa.dictionary(pa.int8(), pa.string())),
        ([True, False], pa.bool_()),
        ([3, 4], pa.uint8()),
        ([1.5, 2.5], pa.float32()),
    ],
    ids=str,
)
def test_columns_keep_their_types(way, cells, kind):
    table = WAYS[way](pa.table({"key": [0, 1] * 30 + [0], "value": pa.array(cells * 30 + [None], kind)}))
    filled = spn.impute(spn.learn(table), table)
    types = [frame.schema if way != "pandas on arrow" else list(frame.dtypes) for frame in (table, filled)]
    *known, fill = lists(filled)["value"]
    assert types[0] == types[1] and known == cells * 30
    assert fill == cells[0] or float(fill) == pytest.approx(float(cells[0]), abs=0.1)


@pytest.mark.parametrize(
    "cells", [pd.PeriodIndex(["2020", None, "2021"], freq="Y"), pd.arrays.SparseArray([0, np.nan, 1])]
)
def test_the_rarer_types_of_pandas_stay(cells):
    table = pd.concat([pd.DataFrame({"value": cells, "key": [0, 0, 1]})] * 20)
    filled = spn.impute(spn.learn(table), table)["value"]
    assert filled.dtype == cells.dtype and filled.iloc[1] == cells[0]


def test_columns_widen_for_what_they_cannot_hold():
    schema = {"colour": pl.Enum(["red"]), "size": pl.Null, "x": pl.Int8}
    table = pl.DataFrame({"colour": [None, "red"], "size": [None, None], "x": [4, None]}, schema)
    assert lists(spn.impute(colours(), table)) == {"colour": ["blue", "red"], "size": [10, 10], "x": [4, 0]}
    table = pa.table({"colour": pa.array([None], pa.float64()), "size": [10], "x": pa.array([None], pa.int8())})
    assert lists(spn.impute(colours(), table)) == {"colour": ["blue"], "size": [10], "x": [pytest.approx(35 / 13)]}


def test_named_columns_are_never_matched_by_position():
    network = coins("x0", "x1", "x2")
    with pytest.warns(spn.TableWarning, match="no column for x2"):
        assert np.exp(spn.log_probability(network, pd.DataFrame({"label": [0], "x0": 1, "x1": 0}))) == pytest.approx(
            0.05
        )
    for names in ["V2", "V0", "V1"], [2, 0, 1], ["column_2", "column_0", "column_1"]:
        assert np.exp(spn.log_probability(network, pd.DataFrame([[1, 0, 0]], columns=names))) == pytest.approx(0.405)
    row = pd.Series({"x2": 1, "x0": None, "x1": 0}, name=7)
    assert np.exp(spn.log_probability(network, row)) == pytest.approx(0.45)
    pd.testing.assert_series_equal(spn.impute(network, row), row.fillna(0))
    for names, cause in (["a", "b", "c"], "no column has the name"), (["V1", "V2", "V3"], "count from 1"):
        with pytest.raises(spn.InputError, match=cause):
            spn.log_probability(network, pd.DataFrame([[1, 0, 0]], columns=names))
    assert np.exp(spn.log_probability(coins("2", "1", "0"), pd.DataFrame([[1, 0, 0]]))) == pytest.approx(0.405)


def test_a_network_without_an_order_takes_only_names(run, tmp_path):
    (model := tmp_path / "model.txt").write_text("(Bernoulli(male|p=0.25) * Bernoulli(cough|p=0.1))")
    network = spn.load(model)
    assert np.exp(spn.log_probability(network, pd.DataFrame({"cough": [0], "male": 1}))) == pytest.approx(0.225)
    for query in spn.log_probability, spn.marginals, spn.impute, spn.maximize_rows, spn.refit:
        with pytest.raises(spn.InputError, match=r"order of its columns.*names"):
            query(network, np.array([[0, 1]]))
    (rows := tmp_path / "rows").write_text("1,0\n")
    for words in ("--rows", rows), ("--query", rows), ("--where", "any(male..cough)"):
        assert "order of its columns" in run("map", model, *words).stderr


@pytest.mark.parametrize(
    "call",
    [
        lambda n, t: spn.learn(t, n_trees=3),
        lambda n, t: spn.learn(t, types=5),
        lambda n, t: spn.learn(t, types=["discrete", "ignore", "continuous"]),
        lambda n, t: spn.learn(t, types={"x": float}),
        lambda n, t: spn.learn("table.csv"),
        lambda n, t: spn.learn(t.to_dict("records")),
        lambda n, t: spn.learn(t.to_records()),
        lambda n, t: spn.learn(pl.from_pandas(t).lazy()),
        lambda n, t: spn.log_probability(n, pa.RecordBatch.from_pandas(t)),
        lambda n, t: spn.log_probability(n, pa.table([[1], [2]], names=["x", "x"])),
        lambda n, t: spn.impute(t, n),
        lambda n, t: spn.impute(n, t, time_limit="1s"),
        lambda n, t: spn.impute(n, t, where=3),
        lambda n, t: spn.marginals("model.json", t),
        lambda n, t: spn.marginals(n, t, unseen="impossible"),
        lambda n, t: spn.sample(n, 2.5),
        lambda n, t: spn.sample(n, {"colour": "red"}),
        lambda n, t: spn.sample(n, seed=-1),
        lambda n, t: spn.maximize(n, ["colour"]),
    ],
)
def test_wrong_arguments_get_our_own_message(call):
    with pytest.raises(spn.InputError):
        call(colours(), pd.DataFrame({"colour": ["red", "blue"], "size": 10, "x": 0.5}))
