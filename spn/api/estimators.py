"""Networks as scikit-learn estimators, for pipelines and model selection."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, DensityMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from spn.api.fitting import learn
from spn.api.frames import as_table, is_frame, selected, with_changes
from spn.api.probabilities import sample
from spn.base.arrays import Bools, Floats
from spn.constraints import parse
from spn.editing.completing import fill_within_rules
from spn.editing.filling import TIME_LIMIT, Filling
from spn.inference.evaluator import Evaluator
from spn.learning.settings import AUTO
from spn.tables.columns import Table, TableLike
from spn.tables.decoding import Change, changes
from spn.tables.encoding import encode, holds_entry, warn_of_rows
from spn.tables.kinds import ASKED, CONTINUOUS, EMPTY, Types, classify, kind_of, modelled

Seed = int | np.random.RandomState | None

_SETTINGS = ("structure", "smoothing", "min_rows", "trees", "hidden_states", "em_steps")


class _Learner(BaseEstimator):  # type: ignore[misc]
    """The parameters are those of `spn.learn`. A fitted estimator has the `network_`."""

    def __init__(
        self,
        structure: str = AUTO,
        *,
        types: Types = None,
        smoothing: float | None = None,
        min_rows: int | None = None,
        trees: int | None = None,
        hidden_states: int = 16,
        em_steps: int | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.structure = structure
        self.types = types
        self.smoothing = smoothing
        self.min_rows = min_rows
        self.trees = trees
        self.hidden_states = hidden_states
        self.em_steps = em_steps
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: TableLike, y: object = None) -> Self:
        """Learn a network from the rows of `X`. A column of numbers is never taken for an identifier."""
        _, table = self._checked(X, reset=True)
        kinds = classify(table, self.types)
        for position, (column, kind) in enumerate(zip(table.columns, kinds, strict=True)):
            is_guessed_out = kind.variable is None and kind.remark not in (ASKED, EMPTY)
            if is_guessed_out and not np.isnan(column.numbers[column.known]).any():
                kinds[position] = kind_of(column, CONTINUOUS)
        settings = {name: getattr(self, name) for name in _SETTINGS}
        self.network_ = learn(table, types=kinds, seed=_seed(self.random_state), jobs=self.n_jobs or 1, **settings)
        self.columns_, self.n_samples_fit_ = modelled(kinds), table.rows
        self.empty_columns_ = [position for position, kind in enumerate(kinds) if kind.remark == EMPTY]
        return self

    def _checked(self, X: TableLike, reset: bool = False) -> tuple[Any, Table]:
        if not reset:
            check_is_fitted(self)
        if is_frame(X):  # Its columns keep their own types.
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            is_text = isinstance(X, list) and np.asarray(X).dtype.kind == "U"  # NumPy would write NaN as text.
            dtype = object if is_text else None
            X = validate_data(self, X, reset=reset, dtype=dtype, ensure_all_finite=False)
        return X, as_table(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _seed(random_state: Seed) -> int:
    is_number = isinstance(random_state, int | np.integer)
    return int(random_state if is_number else check_random_state(random_state).randint(2**31))  # type: ignore[arg-type]


class SPNDensity(DensityMixin, _Learner):  # type: ignore[misc]
    """A density estimator for tables with discrete and continuous columns, and missing cells."""

    def score_samples(self, X: TableLike) -> Floats:
        """Return each row's log-likelihood.

        A state that `fit` never saw is summed out, and costs the chance that the next row brings a new state. After
        n rows, that is taken to be 1 / (n + 1). So such a row stands out, but does not make a mean infinite.
        """
        return self._scores(X)[0]

    def score(self, X: TableLike, y: object = None) -> float:
        """Return the mean log-likelihood of the rows that have a known cell."""
        scores, is_known = self._scores(X)
        return float(scores[is_known].mean()) if is_known.any() else math.nan

    def _scores(self, X: TableLike) -> tuple[Floats, Bools]:
        _, table = self._checked(X)
        cells, _ = encode(self.network_.variables, table, self.columns_)
        is_held = holds_entry(table, self.columns_)
        is_unseen = is_held & np.isnan(cells)
        scores = Evaluator(self.network_).log_values(cells) - is_unseen.sum(axis=1) * math.log1p(self.n_samples_fit_)
        scores[is_unseen[:, self.network_.sizes == 0].any(axis=1)] = -np.inf  # Infinity, or a word for a number.
        return scores, np.asarray(is_held.any(axis=1))

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> NDArray[Any]:
        """Draw rows, with a column for each of `network_.names`."""
        check_is_fitted(self)
        nothing = np.full(len(self.columns_), np.nan)
        return np.asarray(sample(self.network_, n_samples, nothing, seed=_seed(random_state)))


class SPNImputer(OneToOneFeatureMixin, TransformerMixin, _Learner):  # type: ignore[misc]
    """Fills missing cells as `spn.impute` does, with its `rule`, `where` and `time_limit`.

    So that the next step of a pipeline meets no gap, a row with nothing known is filled too, and a state
    that `fit` never saw is kept but counts as unknown. A column that was empty in `fit` is dropped or,
    with `keep_empty_features`, filled with 0, as by scikit-learn's imputers. Any other column that is not modelled
    passes through.
    """

    def __init__(
        self,
        structure: str = AUTO,
        *,
        rule: str = "joint",
        where: tuple[str, ...] | str = (),
        time_limit: float | None = TIME_LIMIT,
        keep_empty_features: bool = False,
        types: Types = None,
        smoothing: float | None = None,
        min_rows: int | None = None,
        trees: int | None = None,
        hidden_states: int = 16,
        em_steps: int | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            structure,
            types=types,
            smoothing=smoothing,
            min_rows=min_rows,
            trees=trees,
            hidden_states=hidden_states,
            em_steps=em_steps,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        self.rule = rule
        self.where = where
        self.time_limit = time_limit
        self.keep_empty_features = keep_empty_features

    def transform(self, X: TableLike) -> Any:
        """Return `X` with its missing cells filled in."""
        X, table = self._checked(X)
        network = self.network_
        cells, _ = encode(network.variables, table, self.columns_)
        is_missing = ~holds_entry(table, self.columns_)
        method = Filling(self.rule, parse(network, self.where), self.time_limit, self.n_jobs or 1)
        wanted = np.ones(cells.shape[1], dtype=np.bool_) if (is_missing == np.isnan(cells)).all() else is_missing
        fills = fill_within_rules(network, cells, wanted, method)
        if fills.were_stopped:
            raise KeyboardInterrupt
        failed = np.flatnonzero((np.isnan(fills.cells) & is_missing).any(axis=1)).tolist()
        warn_of_rows(table, {row: f"its status is {fills.status[row]}" for row in failed}, "left as it is")
        written = list(changes(table, network, self.columns_, fills.cells))
        for position in self.empty_columns_ if self.keep_empty_features else ():
            rows = np.flatnonzero(~holds_entry(table, [position]))
            written.append(Change(position, rows, np.zeros(len(rows))))
        # Left to itself, scikit-learn would make its DataFrame from one array, and so of one type.
        output = getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
        return selected(with_changes(X, written), self._kept(), None if output == "default" else output)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[Any]:
        """Return the names of the columns that `transform` keeps."""
        return np.asarray(super().get_feature_names_out(input_features)[self._kept()])

    def _kept(self) -> list[int]:
        dropped = () if self.keep_empty_features else set(self.empty_columns_)
        return [position for position in range(self.n_features_in_) if position not in dropped]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
