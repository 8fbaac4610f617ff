"""Regression as two preferences per value."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from preflearn._utils.checks import as_floats, as_weights
from preflearn._utils.errors import InputError
from preflearn._utils.private_api import Interval
from preflearn._utils.types import Floats, Matrix, MatrixLike
from preflearn.estimators._label_machine import LabelMachine
from preflearn.preferences import Preferences, value_blocks
from preflearn.solvers import LabelModel, Parameters


@dataclass(kw_only=True, repr=False, eq=False)
class PreferenceRegressor(RegressorMixin, LabelMachine):
    """Prefer each prediction above y − epsilon and below y + epsilon. With the hinge this is ε-insensitive SVR.

    Several targets are labels. Under `mapping="identity"` a row costs as much as its worst target.

    Parameters
    ----------
    epsilon : float, default=0.1
        Errors up to this size are free.
    {shared}
    target_shape_ : tuple
        The shape of one row of y.

    Examples
    --------
    >>> from preflearn import PreferenceRegressor
    >>> PreferenceRegressor(epsilon=0, C=10).fit([[0.0], [1.0], [2.0]], [1, 3, 5]).predict([[3.0]]).round(1)
    array([7.])
    """

    epsilon: float = 0.1

    _parameter_constraints: ClassVar = {
        **LabelMachine._parameter_constraints,
        "epsilon": [Interval(Real, 0, None, closed="left")],
    }

    def fit(self, X: MatrixLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to values of shape (n_rows,) or (n_rows, n_targets)."""
        return self._fit(X, y, sample_weight=sample_weight)

    def partial_fit(self, X: MatrixLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> Self:
        """Make one online pass over a further chunk, also after `fit` or `load`. A refused chunk changes nothing."""
        return self._partial_fit(X, y, sample_weight=sample_weight)

    def predict(self, X: MatrixLike) -> Floats:
        """Return values in the shape of y."""
        return self._scores(X).reshape(-1, *self.target_shape_)

    def _supervise(self, X: MatrixLike, y: Any, **options: Any) -> tuple[Matrix, Preferences]:
        X, values = self._check_features(X, reset=True), as_floats(y, "y")
        if values.ndim not in (1, 2) or not values.size:
            raise InputError(f"y must have shape (n_rows,) or (n_rows, n_targets); got {values.shape}.")
        self.target_shape_ = values.shape[1:]
        values = values.reshape(len(values), -1)
        weight = as_weights(options.get("sample_weight"), "sample_weight", len(values))
        # The required margins then have the size of the targets' spread, not of their level.
        if np.size(getattr(self, "level_", ())) != values.shape[1]:
            self.level_ = np.average(values, axis=0, weights=weight) * self.fit_intercept
        return X, Preferences(value_blocks(values - self.level_, self.epsilon, weight), len(values))

    def _label_model(self, n_labels: int) -> LabelModel:
        return super()._label_model(n_labels)._replace(learns_thresholds=False)

    def _adjust(self, parameters: Parameters) -> Parameters:
        return parameters._replace(intercepts=parameters.intercepts + self.level_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
