"""Regression as two preferences per value."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from preflearn._utils.private_api import Interval, StrOptions
from preflearn._utils.types import Floats, MatrixLike
from preflearn.estimators._label_machine import LabelMachine
from preflearn.tasks import RegressionTask


@dataclass(kw_only=True, repr=False, eq=False)
class PreferenceRegressor(RegressorMixin, LabelMachine):
    """Prefer each prediction above y − epsilon and below y + epsilon. With the hinge this is ε-insensitive SVR.

    Several targets are labels. Under `mapping="identity"` a row costs as much as its worst target.

    Parameters
    ----------
    epsilon : float or "auto", default="auto"
        Errors up to this size, in the units of y, are free. "auto" is a tenth of y's standard deviation: of several
        targets the smallest, and in a stream that of the first chunk.
    {shared}
    epsilon_ : float
        The epsilon that was used.
    target_shape_ : tuple
        The shape of one row of y.

    Examples
    --------
    >>> from preflearn import PreferenceRegressor
    >>> PreferenceRegressor(epsilon=0, C=10).fit([[0.0], [1.0], [2.0]], [1, 3, 5]).predict([[3.0]]).round(1)
    array([7.])
    """

    epsilon: float | str = "auto"

    _parameter_constraints: ClassVar = {
        **LabelMachine._parameter_constraints,
        "epsilon": [Interval(Real, 0, None, closed="left"), StrOptions({"auto"})],
    }

    def fit(self, X: MatrixLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to values of shape (n_rows,) or (n_rows, n_targets)."""
        return self._fit(X, y, sample_weight=sample_weight)

    def partial_fit(self, X: MatrixLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> Self:
        """Make one online pass over a further chunk, also after `fit` or `load`. A refused chunk changes nothing."""
        return self._partial_fit(X, y, sample_weight=sample_weight)

    def predict(self, X: MatrixLike) -> Floats:
        """Return values in the shape of y."""
        return self._predict(X)

    @property
    def intercept_(self) -> Any:
        """The scorer's own is measured from the targets' level."""
        return super().intercept_ + self._level

    @intercept_.setter
    def intercept_(self, value: Any) -> None:
        self.scorer_ = replace(self.scorer_, intercept=value - self._level)

    @property
    def _level(self) -> Any:
        return self.level_ if len(self.level_) > 1 else float(self.level_[0])

    def _task(self) -> RegressionTask:
        return RegressionTask(self.epsilon, has_level=self.fit_intercept)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
