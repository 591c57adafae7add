"""The imputers that ours is measured beside. Each takes a table of numbers and state codes, with NaN for a gap."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LogisticRegression


def mean_or_mode(cells, is_category):
    fills = [
        np.bincount(known.astype(int)).argmax() if category else known.mean()
        for known, category in zip((column[~np.isnan(column)] for column in cells.T), is_category, strict=True)
    ]
    return np.where(np.isnan(cells), fills, cells)


def missforest(cells, is_category):
    """Four rounds of extra trees, from the column with the fewest gaps to that with the most."""
    gaps, filled = np.isnan(cells), mean_or_mode(cells, is_category)
    for _ in range(4):
        for column in np.argsort(gaps.sum(axis=0), kind="stable"):
            if (rows := gaps[:, column]).any():
                kind = ExtraTreesClassifier if is_category[column] else ExtraTreesRegressor
                forest = kind(100, max_features=0.5, min_samples_leaf=3, random_state=0)
                others = np.delete(filled, column, axis=1)
                filled[rows, column] = forest.fit(others[~rows], cells[~rows, column]).predict(others[rows])
    return filled


def iterative(cells, is_category):
    """`IterativeImputer` fills the numbers beside one-hot categories, and logistic regression then the categories."""
    gaps, filled = np.isnan(cells), mean_or_mode(cells, is_category)
    centre, spread = np.nanmean(cells, axis=0), np.nanstd(cells, axis=0).clip(1e-12)
    scores = (cells - centre) / spread
    parts = [
        (column[:, None] == np.unique(column[~np.isnan(column)])) if category else score[:, None]
        for column, score, category in zip(cells.T, scores.T, is_category, strict=True)
    ]
    owner = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    features = IterativeImputer(random_state=0, skip_complete=True).fit_transform(np.hstack(parts).astype(float))
    for column in np.flatnonzero(gaps.any(axis=0)):
        rows, others = gaps[:, column], features[:, owner != column]
        if is_category[column]:
            model = LogisticRegression(max_iter=200).fit(others[~rows], cells[~rows, column])
            filled[rows, column] = model.predict(others[rows])
        else:
            filled[rows, column] = features[rows, owner.searchsorted(column)] * spread[column] + centre[column]
    return filled
