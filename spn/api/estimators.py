"""Networks as scikit-learn estimators, for pipelines and model selection."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, DensityMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from spn.api.fitting import modelled
from spn.api.frames import with_fills
from spn.api.imputation import TIME_LIMIT, Method, fill
from spn.api.probabilities import sample
from spn.base.arrays import Floats
from spn.constraints import parse
from spn.inference.evaluator import Evaluator
from spn.learning.settings import LEARNSPN, Settings
from spn.learning.training import train
from spn.tables.columns import Table, TableLike, as_table, is_frame
from spn.tables.encoding import encode, warn_of_rows
from spn.tables.kinds import ASKED, CONTINUOUS, EMPTY, Types, classify, kind_of

Seed = int | np.random.RandomState | None


class _Learner(BaseEstimator):  # type: ignore[misc]
    """The parameters are those of `spn.learn`. A fitted estimator has the `network_`."""

    def __init__(
        self,
        structure: str = LEARNSPN,
        *,
        types: Types = None,
        smoothing: float | None = None,
        min_rows: int | None = None,
        trees: int | None = None,
        hidden_states: int = 16,
        em_steps: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.structure = structure
        self.types = types
        self.smoothing = smoothing
        self.min_rows = min_rows
        self.trees = trees
        self.hidden_states = hidden_states
        self.em_steps = em_steps
        self.random_state = random_state

    def fit(self, X: TableLike, y: object = None) -> Self:
        """Learn a network from the rows of `X`. A column of numbers is never taken for an identifier."""
        _, table = self._checked(X, reset=True)
        kinds = classify(table, self.types)
        for position, (column, kind) in enumerate(zip(table.columns, kinds, strict=True)):
            is_guessed_out = kind.variable is None and kind.remark not in (ASKED, EMPTY)
            if is_guessed_out and not np.isnan(column.numbers[column.known]).any():
                kinds[position] = kind_of(column, CONTINUOUS)
        variables, self.columns_, (cells, _) = modelled(table, kinds)
        choices = self.smoothing, self.min_rows, self.trees, self.hidden_states, self.em_steps
        self.network_ = train(variables, cells, Settings(self.structure, _seed(self.random_state), *choices))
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
        """Return each row's log-likelihood. It is minus infinity if `fit` never saw one of its states."""
        _, table = self._checked(X)
        cells, faults = encode(self.network_.variables, table, self.columns_)
        scores = Evaluator(self.network_).log_values(cells)
        scores[list(faults)] = -np.inf
        return scores

    def score(self, X: TableLike, y: object = None) -> float:
        """Return the mean log-likelihood of the rows."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> NDArray[Any]:
        """Draw rows, with a column for each of `network_.names`."""
        check_is_fitted(self)
        nothing = np.full(len(self.columns_), np.nan)
        return np.asarray(sample(self.network_, n_samples, nothing, seed=_seed(random_state)))


class SPNImputer(OneToOneFeatureMixin, TransformerMixin, _Learner):  # type: ignore[misc]
    """Fills missing cells as `spn.impute` does, with its `rule`, `where` and `time_limit`.

    So that the next step of a pipeline meets no gap, a row with nothing known is filled too, and a state
    that `fit` never saw is kept but counts as unknown. A column that is not modelled passes through.
    """

    def __init__(
        self,
        structure: str = LEARNSPN,
        *,
        rule: str = "joint",
        where: tuple[str, ...] | str = (),
        time_limit: float | None = TIME_LIMIT,
        types: Types = None,
        smoothing: float | None = None,
        min_rows: int | None = None,
        trees: int | None = None,
        hidden_states: int = 16,
        em_steps: int | None = None,
        random_state: Seed = 0,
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
        )
        self.rule = rule
        self.where = where
        self.time_limit = time_limit

    def transform(self, X: TableLike) -> NDArray[Any]:
        """Return `X` with its missing cells filled in."""
        X, table = self._checked(X)
        network = self.network_
        cells, _ = encode(network.variables, table, self.columns_)
        is_missing = np.column_stack([~c.known[c.codes] for c in (table.columns[i] for i in self.columns_)])
        method = Method(self.rule, parse(network, self.where), self.time_limit)
        fills = fill(network, cells, is_missing, method)
        failed = np.flatnonzero((np.isnan(fills.cells) & is_missing).any(axis=1)).tolist()
        warn_of_rows(table, {row: f"its status is {fills.status[row]}" for row in failed}, "left as it is")
        return np.asarray(with_fills(X, table, network, self.columns_, fills.cells))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
