"""Filling tables of numbers and words, beside MissForest and `IterativeImputer`, on one core; and slopes after
multiple imputation.

python -m tests.benchmarks.imputation [accuracy] [bfi] [california]
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

import spn
from tests.benchmarks import imputers
from tests.benchmarks.measure import print_row, timed
from tests.shared_data import DATA

FOLDER = DATA / "tables" / "mixed"


def is_category(column):
    return not pd.api.types.is_numeric_dtype(column) or (column.nunique() <= 20 and (column.dropna() % 1 == 0).all())


def coded(table, truth):
    """Return a table as numbers, with each category as its position among those of the true table."""
    columns = [
        column.map({state: code for code, state in enumerate(sorted(truth[name].dropna().unique()))})
        if is_category(truth[name])
        else column
        for name, column in table.items()
    ]
    return np.column_stack(columns).astype(float)


def scores(filled, cells, is_hidden, categories):
    """Return the mean over numbers of RMSE in standard deviations, and the share of categories that are wrong."""
    errors = np.where(is_hidden, filled - cells, 0.0)
    nrmse = np.sqrt((errors**2).sum(axis=0) / is_hidden.sum(axis=0)) / np.nanstd(cells, axis=0)
    return nrmse[~categories].mean(), (errors != 0)[is_hidden & categories].mean() if categories.any() else np.nan


def hidden_table(path, seed=0):
    truth = pd.read_csv(path)
    is_hidden = (np.random.default_rng(seed).random(truth.shape) < 0.2) & truth.notna().to_numpy()
    return truth, is_hidden, np.array([is_category(column) for _, column in truth.items()])


def accuracy():
    peers = {"MissForest": imputers.missforest, "Iterative": imputers.iterative, "Mean or mode": imputers.mean_or_mode}
    print_row("Table", "`spn.impute`", *peers)
    print_row(*["---"] * 5)
    results = []
    for path in sorted(FOLDER.glob("*.csv")):
        truth, is_hidden, categories = hidden_table(path)
        cells = coded(truth, truth)
        spn.impute(truth.mask(is_hidden))  # Compiles the kernels that this table needs.
        filled, seconds = timed(spn.impute, truth.mask(is_hidden))
        runs = [(coded(filled, truth), seconds)]
        runs += [timed(peer, np.where(is_hidden, np.nan, cells), categories) for peer in peers.values()]
        results.append([(*scores(own, cells, is_hidden, categories), seconds) for own, seconds in runs])
        print_row(path.stem, *map(summary, results[-1]))
    print_row("Mean, and total time", *map(summary, np.nanmean(results, axis=0) * (1, 1, len(results))))


def summary(result):
    nrmse, error, seconds = result
    return f"{nrmse:.3f}, " + f"{error:.1%}, " * (not np.isnan(error)) + f"{seconds:.1f} s"


def pooled_slope(tables, x, y):
    """Return the slope of y on x by Rubin's rules, and half the width of its 95% interval."""
    fits = [stats.linregress(table[x].astype(float), table[y].astype(float)) for table in tables]
    within = np.mean([fit.stderr**2 for fit in fits])
    between = (1 + 1 / len(fits)) * np.var([fit.slope for fit in fits], ddof=1)
    freedom = (len(fits) - 1) * (1 + within / between) ** 2
    return np.mean([fit.slope for fit in fits]), stats.t.ppf(0.975, freedom) * np.sqrt(within + between)


def slopes(name, x, y, repeats=200):
    """Draw 500 rows, hide 30% of two columns, and compare the pooled slope with that of the whole table."""
    whole, results = pd.read_csv(FOLDER / f"{name}.csv").dropna(subset=[x, y]), []
    truth = stats.linregress(whole[x], whole[y]).slope
    for seed in range(repeats):
        random = np.random.default_rng(seed)
        table = whole.iloc[random.integers(len(whole), size=500)].reset_index(drop=True)
        full = stats.linregress(table[x], table[y])
        table[[x, y]] = table[[x, y]].mask(random.random((500, 2)) < 0.3)
        tables, seconds = timed(spn.impute_many, table, 10, seed=seed)
        results.append((*pooled_slope(tables, x, y), full.slope, 1.96 * full.stderr, seconds))
    found, margin, full, full_margin, seconds = np.transpose(results)
    bias = f"{found.mean() / truth - 1:+.1%} ± {stats.sem(found) / abs(truth):.1%}"
    covered = (f"{np.mean(np.abs(own - truth) <= half):.1%}" for own, half in ((found, margin), (full, full_margin)))
    print_row(name, f"`{y}` on `{x}`", repeats, bias, *covered, f"{np.median(seconds):.1f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {
        "accuracy": accuracy,
        "bfi": partial(slopes, "bfi", "A2", "A3"),
        "california": partial(slopes, "california", "median_income", "median_house_value"),
    }
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
