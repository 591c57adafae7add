import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.datasets import load_digits, load_iris
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import spn
from spn.api.estimators import SPNDensity, SPNImputer


@pytest.mark.parametrize("estimator", [SPNDensity(), SPNImputer()], ids=repr)
def test_scikit_learns_own_checks(estimator):
    assert len(check_estimator(estimator, on_skip=None)) > 30


def test_the_imputer_in_a_pipeline():
    X, y = load_iris(return_X_y=True)
    X = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
    X[0] = np.nan
    pipeline = make_pipeline(SPNImputer(), LogisticRegression(max_iter=500))
    assert cross_val_score(pipeline, X, y, cv=3).mean() > 0.85


def test_the_imputer_fills_rows_with_unseen_states():
    table = pd.DataFrame({"a": ["x", "y", "y"] * 20, "b": [0, 1, 1] * 20, "n": range(60)})
    imputer = SPNImputer().set_output(transform="pandas").fit(table)
    filled = imputer.transform(pd.DataFrame({"a": ["x", "z"], "b": [None, None], "n": [3, None]}))
    assert filled.to_numpy().tolist() == [["x", 0, 3], ["z", 1, pytest.approx(30, abs=3)]]


def test_the_density_in_a_grid_search():
    X = np.random.default_rng(0).permutation(load_iris().data)
    search = GridSearchCV(SPNDensity(), {"min_rows": [10, 1000]}, cv=3).fit(X)
    assert search.best_params_ == {"min_rows": 10}
    assert search.best_estimator_.sample(3000, 0).mean(axis=0) == pytest.approx(X.mean(axis=0), abs=0.15)


@pytest.mark.parametrize("given", ["pandas", "polars", "array"])
@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_the_imputer_keeps_each_columns_type(given, output):
    columns = {"kind": ["a", "b", None] * 20, "x": [0.5, None, 2.5] * 20, "n": [1, 2, 3] * 20}
    table = pl.DataFrame(columns) if given == "polars" else pd.DataFrame(columns)
    filled = SPNImputer().set_output(transform=output).fit_transform(table.to_numpy() if given == "array" else table)
    assert list(filled.columns) == (["x0", "x1", "x2"] if given == "array" else list(columns))
    frame = filled.to_pandas() if output == "polars" else filled
    assert [dtype.kind for dtype in frame.dtypes] == ["O", "f", "i"] and not frame.isna().any(axis=None)


@pytest.mark.parametrize("keep", [False, True])
def test_no_gap_comes_out_of_an_empty_column(keep):
    table = pd.DataFrame({"a": [0.5, np.nan, 1.5], "empty": np.nan, "b": [0, 1, 1]}, index=[4, 5, 6])
    with pytest.warns(spn.TableWarning, match="empty: not modelled"):
        imputer = SPNImputer(keep_empty_features=keep).fit(table)
    theirs = SimpleImputer(keep_empty_features=keep).fit(table)
    assert list(imputer.get_feature_names_out()) == list(theirs.get_feature_names_out())
    assert imputer.transform(table).shape == (3, 2 + keep) and np.isfinite(imputer.transform(table)).all()
    with config_context(transform_output="pandas"):
        assert imputer.transform(table).index.tolist() == [4, 5, 6]


def test_an_unseen_state_lowers_a_score_but_leaves_it_finite():
    density = SPNDensity().fit([[count, count % 2] for count in range(4)] * 25)
    seen, unseen, unknown = density.score_samples([[1, 1], [9, 1], [np.nan, 1]])
    assert unseen == pytest.approx(unknown - np.log(101)) and unseen < seen
    assert density.score([[1, 1], [np.nan, np.nan]]) == seen
    assert np.isfinite(cross_val_score(SPNDensity(em_steps=0, trees=1), load_digits().data[:450], cv=3)).all()
