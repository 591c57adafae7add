"""Learning, scoring and imputation, beside DeeProb-kit and scikit-learn, on one core.

    python -m tests.benchmarks.learning [large] [first_runs] [learning] [queries] [accuracy]

DeeProb-kit 1.1.0 (`pip install --no-deps deeprob-kit==1.1.0 networkx tqdm matplotlib`) is used if it imports.
`large` needs compiled kernels, so run it twice after installing.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from threadpoolctl import threadpool_limits

import spn
from tests.benchmarks.measure import print_row, timed
from tests.shared_data import DATA

try:
    from deeprob.spn.algorithms.inference import log_likelihood, mpe
    from deeprob.spn.learning.wrappers import learn_estimator
    from deeprob.spn.structure.io import load_spn_json
    from deeprob.spn.structure.leaf import Bernoulli

    HAS_PEER = True
except ImportError:
    HAS_PEER = False


def table(name, split):
    return np.loadtxt(DATA / "tables" / f"{name}.{split}.data", delimiter=",")


def hide(values, share):
    return np.where(np.random.default_rng(0).random(values.shape) < share, np.nan, values)


def heading(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def learning():
    heading(
        *("Table", "Test log-likelihood", "DeeProb-kit"), *("Structure", "With EM", "DeeProb-kit's structure", "Ratio")
    )
    spn.learn(table("nltcs", "train")[:500])  # Loads the kernels.
    for name in "nltcs", "plants", "dna", "jester":
        train, test = table(name, "train"), table(name, "test")
        network, whole = timed(spn.learn, train)
        _, structure = timed(spn.learn, train, em_steps=0, repeats=2)
        score = theirs = ratio = "not run"
        if HAS_PEER:
            width = train.shape[1]
            arguments = train.astype(np.float32), [Bernoulli] * width, [[0, 1]] * width
            root, seconds = timed(learn_estimator, *arguments, split_cols="gvs", random_state=0, verbose=False)
            score = f"{log_likelihood(root, test.astype(np.float32)).mean():.2f}"
            theirs, ratio = f"{seconds:.2f} s", f"{seconds / structure:.1f}"
        ours = f"{spn.log_probability(network, test).mean():.2f}"
        print_row(name, ours, score, f"{structure:.2f} s", f"{whole:.2f} s", theirs, ratio)
    network, whole = timed(spn.learn, table("dna", "train"), structure="hclt")
    score = spn.log_probability(network, table("dna", "test")).mean()
    print_row("dna, `hclt`", f"{score:.2f}", "", "", f"{whole:.2f} s", "", "")


def queries():
    heading("Network", "Work", "Rows a second", "DeeProb-kit", "Ratio", "Its rows below the optimum")
    for name in "plants", "nltcs", "dna":
        path, test = DATA / "models" / "peers" / f"deeprob_{name}_gvs.json", table(name, "test")
        network, hidden = spn.load(path), hide(test, 0.5)
        root = load_spn_json(str(path)) if HAS_PEER else None
        for work, ours, rows in (
            ("log-probability", spn.log_probability, test),
            ("exact imputation, half hidden", spn.impute, hidden[~np.isnan(hidden).all(axis=1)]),
        ):
            result, seconds = timed(ours, network, rows, repeats=3)
            speed = ratio = worse = ""
            if HAS_PEER:
                peer = mpe if ours is spn.impute else log_likelihood
                theirs, their_seconds = timed(peer, root, rows.astype(np.float32), repeats=2)
                speed, ratio = f"{len(rows) / their_seconds:,.0f}", f"{their_seconds / seconds:.1f}"
                if peer is mpe:
                    gaps = spn.log_probability(network, result) - spn.log_probability(network, theirs)
                    assert gaps.min() > -1e-7
                    worse = f"{(gaps > 1e-7).mean():.1%}"
                else:
                    assert np.allclose(result, theirs.ravel(), atol=1e-3)
            print_row(f"`{path.stem}`", work, f"{len(rows) / seconds:,.0f}", speed or "not run", ratio, worse)


def imputations(hidden, types):
    """Yield each method's name and filled table. All learn from the table with the gaps."""
    network = spn.learn(hidden, types=types)
    for rule in ("joint", "each", "max-product") if types == "discrete" else ("joint",):
        yield rule, spn.impute(network, hidden, rule=rule)
    centre, spread = np.nanmean(hidden, axis=0), np.nanstd(hidden, axis=0) if types == "continuous" else 1.0
    for imputer in KNNImputer(), IterativeImputer(random_state=0):
        yield type(imputer).__name__, imputer.fit_transform((hidden - centre) / spread) * spread + centre


def accuracy():
    heading("Cells right / rows wholly right", "`joint`", "`each`", "`max-product`", "KNN", "Iterative")
    for name, rows, share in ("nltcs", 3000, 0.5), ("plants", 2000, 0.2), ("dna", 500, 0.05):
        truth = table(name, "test")[:rows]
        hidden = hide(truth, share)
        gaps, cells = np.isnan(hidden), []
        for _, filled in imputations(hidden, "discrete"):
            right = (filled > 0.5) == truth
            cells.append(f"{right[gaps].mean():.1%} / {right.all(axis=1)[gaps.any(axis=1)].mean():.1%}")
        print_row(f"{name}, {rows:,} rows, {share:.0%} hidden", *cells)
    heading("Error in standard deviations, 20% hidden", "`spn.impute`", "KNN", "Iterative")
    for name in "iris", "wine", "breast_cancer", "diabetes":
        truth = getattr(datasets, f"load_{name}")().data
        hidden = hide(truth, 0.2)
        errors = [
            ((filled - truth) / truth.std(axis=0))[np.isnan(hidden)] for _, filled in imputations(hidden, "continuous")
        ]
        print_row(name, *(f"{np.sqrt(np.nanmean(error**2)):.3f}" for error in errors))


def mixed_table(rows, columns=50):
    """Columns of numbers, flags and words, driven by six hidden factors, with a tenth missing."""
    random = np.random.default_rng(0)
    signal = random.normal(size=(rows, 6)) @ (random.normal(size=(6, columns)) * (random.random((6, columns)) < 0.4))
    words = np.array(["lowest", "low", "middling", "high", "highest"])
    frame = {}
    for position, values in enumerate((signal + random.normal(scale=0.6, size=signal.shape)).T):
        forms = values.round(3), np.exp(values / 2).round(2), np.where(values > 0.5, "yes", "no")
        frame[f"c{position}"] = (*forms, words[np.digitize(values, (-1.5, -0.5, 0.5, 1.5))])[position % 4]
    return pd.DataFrame(frame).mask(random.random(signal.shape) < 0.1)


def command(*words, **environment):
    """Run `spn`, and return its processor time and its peak memory in GB."""
    program = [sys.executable, "-c", "from spn.cli import main; main()", *words]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"} | environment
    _, status, usage = os.wait4(subprocess.Popen(program, stderr=subprocess.DEVNULL, env=environment).pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def large():
    heading("Command", "Rows", "Processor time", "Peak memory", "Its file")
    with tempfile.TemporaryDirectory() as folder:
        for rows, (name, *options), output in (
            (10_000, ["impute"], "filled.csv"),
            (100_000, ["impute"], "filled.csv"),
            (10_000, ["impute", "--multiple", "5"], "filled.csv"),
            (10_000, ["learn"], "model.json"),
            (10_000, ["learn"], "model.npz"),
        ):
            source, result = Path(folder, "table.csv"), Path(folder, output)
            mixed_table(rows).to_csv(source, index=False)
            seconds, memory = command(name, source, *options, "-o", result)
            assert name == "learn" or not pd.read_csv(result).isna().any(axis=None)
            size = f"{result.stat().st_size / 1e6:.1f} MB" * (name == "learn")
            line = f"`spn {' '.join([name, *options])} -o {output}`"
            print_row(line, f"{rows:,}", f"{seconds:.1f} s", f"{memory:.2f} GB", size)


def first_runs():
    heading("Command", "With no compiled kernels", "After that")
    for line in "impute docs/survey.csv", "repair docs/examples/shops.csv --where-file docs/examples/shops.rules":
        with tempfile.TemporaryDirectory() as folder:
            times = [command(*line.split(), "-o", Path(folder, "out.csv"), NUMBA_CACHE_DIR=folder)[0] for _ in range(2)]
            print_row(f"`spn {line}`", *(f"{seconds:.1f} s" for seconds in times))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if not HAS_PEER:
        print("DeeProb-kit does not import, so its columns are empty.")
    # The large run comes first, since a child's peak memory counts what its parent holds.
    parts = {part.__name__: part for part in (large, first_runs, learning, queries, accuracy)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
