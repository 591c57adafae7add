import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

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
