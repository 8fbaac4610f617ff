"""What every scorer provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite, check_array

from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Ints, Mask, Matrix, MatrixLike
from preflearn.distributed import Supervised
from preflearn.losses import Loss
from preflearn.risk import Objective
from preflearn.solvers import is_surely_finite


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedScorer(ABC):
    """Turns rows into scores. A model file stores its fields."""

    thresholds: Floats

    def check(self, X: MatrixLike) -> Any:
        """Return X in the form that `scores` takes, or say what is wrong with it."""
        return check_numbers(X)

    @abstractmethod
    def scores(self, X: Any) -> Floats:
        """Return an array of shape (n_rows, n_labels), in float64 and without numba."""

    def with_thresholds_per_label(self, count: int) -> Self:
        """Return the same model with a row of `count` thresholds for each label."""
        return replace(self, thresholds=self.thresholds.reshape(-1, count))

    def contributions(self, X: Any, labels: Ints) -> Matrix:
        """Return each feature's part in each row's score for its label. They sum to it, less a constant per label."""
        raise InputError(
            'A kernel model has no part per feature. Train with kernel="linear" or trees to explain scores.'
        )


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


class Scorer(BaseEstimator, ABC):
    """A kind of model that fits itself to any `Objective`. Only `fit` is required; the rest is refused by name."""

    name: ClassVar[str]

    def check(self, X: MatrixLike) -> Any:
        """Return X in the form that `fit` takes, or say what is wrong with it."""
        return check_numbers(X)

    @abstractmethod
    def fit(self, X: Any, objective: Objective, start: Any = None, held_out: Mask | None = None) -> Fit:
        """Fit scores and thresholds. If it can, also score the `held_out` rows by a fit to the others."""

    def path(self, X: Any, objective: Objective) -> Path:
        raise InputError(f"The scorer {self.name!r} has nothing to tune. Call fit.")

    def partial_fit(self, X: Any, objective: Objective, previous: Fit | None) -> Fit:
        raise InputError(f"The scorer {self.name!r} cannot learn chunk by chunk. Call fit, or use a linear model.")

    def check_cluster(self, loss: Loss) -> None:
        """Refuse what cannot run on a cluster, before any data is read."""
        raise InputError(f"The scorer {self.name!r} does not run on a cluster. Train it on one machine.")

    def fit_on_cluster(self, data: Supervised, loss: Loss, start: Any = None) -> Fit:
        raise NotImplementedError


def check_numbers(X: MatrixLike, n_threads: int = 1, *, allow_gaps: bool = False) -> Matrix:
    """Return a dense array of floats, or a CSR matrix whose indices compiled loops may trust."""
    X = check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite=False, input_name="X")
    if not is_surely_finite(X, n_threads):
        assert_all_finite(X, allow_nan=allow_gaps, input_name="X")
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        X.check_format()
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    return X
