"""What every scorer provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils import assert_all_finite, check_array

from preflearn import risk, solvers
from preflearn._utils.errors import InputError
from preflearn._utils.private_api import take_rows
from preflearn._utils.types import Floats, Ints, Mask, Matrix, MatrixLike
from preflearn.losses import Loss
from preflearn.preferences import Preferences
from preflearn.scorers._folds import Fold, rows_in

if TYPE_CHECKING:
    from preflearn.distributed import Supervised

_FEW_VALUES = 100_000


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedScorer(ABC):
    """Turns rows into scores. A model file stores its fields."""

    thresholds: Floats
    intercept: Any
    """The part of the scores that no feature gives: one number, or for several labels an array."""

    def check(self, X: MatrixLike) -> Any:
        """Return X in the form that `scores` takes, or say what is wrong with it."""
        return check_numbers(X)

    @abstractmethod
    def scores(self, X: Any) -> Floats:
        """Return an array of shape (n_rows, n_labels), in float64 and without numba."""

    def with_thresholds_per_label(self, count: int) -> Self:
        """Return the same model with a row of `count` thresholds for each label, which do the intercepts' work."""
        thresholds = self.thresholds.reshape(-1, count) - np.reshape(self.intercept, (-1, 1))
        return replace(self, thresholds=thresholds, intercept=self.intercept - self.intercept)

    def contributions(self, X: Any, labels: Ints) -> Matrix:
        """Return each feature's part in each row's score for its label.

        They sum to the score less that of a reference, which is the same for all rows.
        """
        raise InputError(f"The scores of a {type(self).__name__} have no part per feature. Use another scorer.")


class HeldOut(NamedTuple):
    """Scores of some training rows from a model that has not seen them, on the scale of the fitted thresholds."""

    rows: Ints
    scores: Floats


@dataclass(frozen=True)
class Fit:
    """A fitted scorer, and what there is to say about its training."""

    scorer: FittedScorer
    n_iter: int = 0
    objective: float | None = None
    duality_gap: float | None = None
    held_out: HeldOut | None = None
    warning: Warning | None = None
    start: Any = None
    """What a later fit may begin from."""


class Limits(NamedTuple):
    """Where a scorer that grows in rounds must stop, at the latest."""

    deadline: float = np.inf
    """In the seconds of `time.monotonic`."""
    max_rounds: int = 5000
    to_beat: float = np.inf
    """A rival's held-out value. The scorer gives up once it cannot catch up."""


NO_LIMITS = Limits()


@dataclass(frozen=True)
class CrossFit:
    """A model of each fold's training part, and a fit to all the preferences that is made only if it is needed."""

    per_fold: list[FittedScorer]
    fit_all: Callable[[], Fit]
    n_rounds: int = 0
    passed_over: Sequence[list[FittedScorer]] = ()
    """Other models of the folds, to which the held-out preferences preferred these."""
    held_out_value: float = np.inf
    """The objective, summed over the folds, where rounds were stopped by it."""

    @cached_property
    def fit(self) -> Fit:
        return self.fit_all()

    def wrapped(self, wrap: Callable[[FittedScorer], FittedScorer]) -> CrossFit:
        return replace(
            self,
            per_fold=[wrap(model) for model in self.per_fold],
            fit_all=lambda: replace(self.fit, scorer=wrap(self.fit.scorer)),
            passed_over=[[wrap(model) for model in models] for models in self.passed_over],
        )

    def with_held_out(self, X: Any, folds: list[Fold]) -> Fit:
        """Return the fit, with each held-out row's scores from its fold's model."""

        def level(model: FittedScorer) -> float:
            return float(model.thresholds.mean()) if model.thresholds.size else 0.0

        scores = np.zeros((X.shape[0], folds[0].held_out.n_labels))
        is_known = np.zeros(X.shape[0], dtype=bool)
        for fold, model in zip(folds, self.per_fold, strict=True):
            rows = np.flatnonzero(rows_in(fold.held_out, X.shape[0]))
            scores[rows] = model.scores(take_rows(X, rows)) - level(model) + level(self.fit.scorer)
            is_known[rows] = True
        return replace(self.fit, held_out=HeldOut(np.flatnonzero(is_known), scores[is_known]))


class Path(ABC):
    """Fits to the same rows, from simple to complex as the step rises, which share what work they can."""

    first: int
    """The step that suits the data's size and scale: where to start a search."""
    steps: range

    @abstractmethod
    def settings(self, step: int) -> dict[str, Any]:
        """Return the scorer's parameters at this step."""

    @abstractmethod
    def fit(self, step: int) -> Fit: ...

    @abstractmethod
    def restricted(self, preferences: Preferences) -> Path:
        """Return the path for a part of the preferences, such as a fold's, on the same features."""


class Scorer(BaseEstimator, ABC):
    """A kind of model that fits itself to any `Objective`. Only `fit` is required; the rest is refused by name."""

    name: ClassVar[str]
    needs_smooth_loss: ClassVar[bool] = False
    """If so, the loss "auto" is the task's smooth one, and the hinge is refused."""

    def check(self, X: MatrixLike) -> Any:
        """Return X in the form that `fit` takes, or say what is wrong with it."""
        return check_numbers(X)

    @abstractmethod
    def fit(self, X: Any, objective: risk.Objective, start: Any = None, held_out: Mask | None = None) -> Fit:
        """Fit scores and thresholds. If it can, also score the `held_out` rows by a fit to the others."""

    def cross_fit(self, X: Any, objective: risk.Objective, folds: list[Fold], limits: Limits = NO_LIMITS) -> CrossFit:
        """Fit to each fold, and later to all the preferences."""
        per_fold = [self.fit(X, risk.Objective(fold.train, objective.loss)).scorer for fold in folds]
        return CrossFit(per_fold, partial(self.fit, X, objective))

    def inheriting(self, **settings: Any) -> Self:
        """Return a copy that has these settings where its own are None."""
        own = self.get_params(deep=False)
        return clone(self).set_params(**{name: settings[name] for name in settings if own.get(name, 0) is None})

    def path(self, X: Any, objective: risk.Objective) -> Path:
        raise InputError(f"The scorer {self.name!r} has no C to tune. Call fit, or autotune.")

    def partial_fit(self, X: Any, objective: risk.Objective, previous: Fit | None) -> Fit:
        raise InputError(f"The scorer {self.name!r} cannot learn chunk by chunk. Call fit, or use a linear model.")

    def check_cluster(self, loss: Loss) -> None:
        """Refuse what cannot run on a cluster, before any data is read."""
        raise InputError(f"The scorer {self.name!r} does not run on a cluster. Train it on one machine.")

    def fit_on_cluster(self, data: Supervised, loss: Loss, start: Any = None) -> Fit:
        raise NotImplementedError

    def fit_on_cluster_holding_out(self, data: Supervised, loss: Loss, start: Any, held_out: Mask | None) -> Fit:
        """Also score the spaced rows that `held_out` flags, by a fit to the others, from which the last fit starts."""
        if held_out is None or data.spaced_rows is None:
            return self.fit_on_cluster(data, loss, start)
        trial = self.fit_on_cluster(data.without(data.spaced_numbers[held_out]), loss, start)
        fit = self.fit_on_cluster(data, loss, trial.start)
        rows = np.flatnonzero(held_out)
        scores = trial.scorer.scores(data.spaced_rows.X[rows]) - trial.scorer.thresholds[0] + fit.scorer.thresholds[0]
        return replace(fit, held_out=HeldOut(rows, scores))


def check_numbers(X: MatrixLike, n_threads: int = 1, *, allow_missing: bool = False) -> Matrix:
    """Return a dense array of floats, or a CSR matrix whose indices compiled loops may trust."""
    # scikit-learn's checks take far longer than scoring a few rows.
    if (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.dtype in (np.float64, np.float32)
        and 0 < X.size <= _FEW_VALUES
        and np.isfinite(X).all()
    ):
        return X
    if type(X) is not sparse.csr_array or X.dtype != np.float64 or X.ndim != 2 or 0 in X.shape:
        X = check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite=False, input_name="X")
    if not solvers.is_surely_finite(X, n_threads):
        assert_all_finite(X, allow_nan=allow_missing, input_name="X")
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        X.check_format()
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    return X
