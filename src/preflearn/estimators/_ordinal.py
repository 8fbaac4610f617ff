"""Grades as intervals between ordered thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from preflearn._utils.private_api import StrOptions
from preflearn._utils.types import Array, Floats, MatrixLike
from preflearn.distributed import by_partition
from preflearn.estimators._attributes import shown
from preflearn.estimators._label_machine import ClassMachine
from preflearn.losses import Logistic
from preflearn.metrics import mean_absolute_error
from preflearn.preferences import ARCS
from preflearn.scorers import Fit
from preflearn.tasks import CumulativeLogit, GradesTask, Scale


@dataclass(kw_only=True, repr=False, eq=False)
class OrdinalRegressor(ClassifierMixin, ClassMachine):
    """Learn a score, and increasing thresholds that cut it into grades.

    With the hinge this is Chu and Keerthi's support vector ordinal regression, and with the logistic
    loss a cumulative logit model. Several targets on one scale are labels.

    Parameters
    ----------
    order : sequence, optional
        The grades from lowest to highest. Text needs it, unless y is an ordered categorical. It may
        name grades that y lacks.
    arcs : "all" or "adjacent", default="all"
        Compare each score with all thresholds, which bounds the absolute error, or with the two around
        its grade, which bounds the error rate.
    shared_thresholds : bool, default=True
        Whether several targets share their thresholds. If not, `thresholds_` has a row per target.
    {shared}
    order_ : array
        The grades from lowest to highest.
    classes_ : array
        The grades as NumPy sorts them, which is the order of the columns of `predict_proba`.
    logit_slopes_, logit_thresholds_ : arrays with a row per target
        P(grade above threshold t) = expit(slope · score − logit_thresholds_[t]).
    target_shape_ : tuple
        The shape of one row of y.

    Examples
    --------
    >>> from preflearn import OrdinalRegressor
    >>> model = OrdinalRegressor(order=["low", "mid", "high"]).fit([[0.0], [4.0], [8.0]], ["low", "mid", "high"])
    >>> model.predict([[3.0], [9.0]]).tolist()
    ['mid', 'high']
    """

    order: Sequence[Any] | None = field(default=None, kw_only=False)
    arcs: str = "all"
    shared_thresholds: bool = True

    _parameter_constraints: ClassVar = {
        **ClassMachine._parameter_constraints,
        "order": ["array-like", None],
        "arcs": [StrOptions(set(ARCS))],
        "shared_thresholds": ["boolean"],
    }

    def fit(self, X: MatrixLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to grades of shape (n_rows,), or (n_rows, n_targets) where NaN or None marks a missing one."""
        return self._fit(X, y, sample_weight=sample_weight)

    @by_partition
    def predict_score(self, X: MatrixLike) -> Floats:
        """Return the scores that `thresholds_` cuts into grades, in the shape of y."""
        return self._scores(X).reshape(-1, *self.target_shape_)

    @by_partition
    def predict(self, X: MatrixLike) -> Array:
        """Return the grade whose interval holds each score. It need not be the most probable one."""
        return self._predict(X)

    @by_partition
    def predict_proba(self, X: MatrixLike) -> Floats | list[Floats]:
        """Return a column per grade in the order of `classes_`; for several targets, a list of such arrays.

        They come from a cumulative logit model of the training scores, so a model that overfits is
        also too sure.
        """
        scores = self._scores(X)
        probabilities = shown(self, CumulativeLogit).probabilities(scores)[:, :, np.argsort(self.order_)]
        return list(probabilities.transpose(1, 0, 2)) if self.target_shape_ else probabilities[:, 0]

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return minus the mean absolute error, so that higher is better."""
        predicted = np.asarray(self.predict(X))
        is_number = self.order is None and self.order_.dtype.kind in "iuf" and (np.diff(self.order_) > 0).all()
        return -mean_absolute_error(
            y, predicted, order=None if is_number else self.order_.tolist(), sample_weight=sample_weight
        )

    def _task(self) -> GradesTask:
        is_logistic = self.loss == "logistic" or type(self.loss) is Logistic
        is_logit = is_logistic and self.arcs == "all" and self.mapping in ("disagreement", None)
        return GradesTask(self.order, self.arcs, self.shared_thresholds, scores_are_logits=is_logit)

    def _scorer_settings(self, targets: Scale) -> dict[str, Any]:
        # With one target the thresholds already do an intercept's work.
        has_intercepts = self.fit_intercept and np.prod(targets.target_shape_) > 1
        return super()._scorer_settings(targets) | {"fit_intercept": bool(has_intercepts)}

    def _adopt(self, fit: Fit) -> None:
        if not self.shared_thresholds:
            fit = replace(fit, scorer=fit.scorer.with_thresholds_per_label(len(self.order_) - 1))
        super()._adopt(fit)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.poor_score = True
        return tags
