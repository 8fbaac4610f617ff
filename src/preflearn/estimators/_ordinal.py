"""Grades as intervals between ordered thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.private_api import StrOptions
from preflearn._utils.sample import Sample
from preflearn._utils.types import Array, Floats, Matrix, MatrixLike
from preflearn.distributed import by_partition
from preflearn.estimators._label_machine import ClassMachine
from preflearn.estimators._preference_machine import PreferenceMachine
from preflearn.estimators._training import Training
from preflearn.metrics import mean_absolute_error
from preflearn.preferences import ARCS, Preferences, ordinal_blocks
from preflearn.solvers import LabelModel, Parameters, Solution
from preflearn.targets import check_steps, declared_order, read_grades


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
    _fits_on_cluster: ClassVar = True
    _calibrates: ClassVar = True

    def fit(self, X: MatrixLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to grades of shape (n_rows,), or (n_rows, n_targets) where NaN or None marks a gap."""
        return self._fit(X, y, sample_weight=sample_weight)

    @by_partition
    def predict_score(self, X: MatrixLike) -> Floats:
        """Return the scores that `thresholds_` cuts into grades, in the shape of y."""
        return self._scores(X).reshape(-1, *self.target_shape_)

    @by_partition
    def predict(self, X: MatrixLike) -> Array:
        """Return the grade whose interval holds each score. It need not be the most probable one."""
        steps = (self._label_scores(X)[:, :, None] > self.thresholds_).sum(axis=2)
        return self.order_[steps].reshape(-1, *self.target_shape_)

    @by_partition
    def predict_proba(self, X: MatrixLike) -> Floats | list[Floats]:
        """Return a column per grade in the order of `classes_`; for several targets, a list of such arrays.

        They come from a cumulative logit model of the training scores, so a model that overfits is
        also too sure.
        """
        scores = self._label_scores(X)
        above = expit((scores * self.logit_slopes_)[:, :, None] - self.logit_thresholds_)
        probabilities = np.diff(1 - above, axis=2, prepend=0, append=1)[:, :, np.argsort(self.order_)]
        return list(probabilities.transpose(1, 0, 2)) if self.target_shape_ else probabilities[:, 0]

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return minus the mean absolute error, so that higher is better."""
        predicted = np.asarray(self.predict(X))
        is_number = self.order is None and self.order_.dtype.kind in "iuf" and (np.diff(self.order_) > 0).all()
        return -mean_absolute_error(
            y, predicted, order=None if is_number else self.order_.tolist(), sample_weight=sample_weight
        )

    def _supervise(self, X: MatrixLike, y: Any, **options: Any) -> tuple[Matrix, Preferences]:
        X = self._check_features(X, reset=True)
        if self.order is None and "classes" in options:
            options["classes"] = read_grades(options["classes"], None, "classes")[1]
        steps, self.order_ = read_grades(
            y, getattr(self, "order_", options.get("classes") if self.order is None else self.order)
        )
        self.classes_, self.target_shape_ = np.sort(self.order_), steps.shape[1:]
        steps, weight = check_steps(
            steps, options.get("sample_weight"), 2 if self._sees_all_rows or len(self.order_) < 2 else 0
        )
        blocks = ordinal_blocks(steps, len(self.order_), weight, self.arcs, self.shared_thresholds)
        return X, Preferences(blocks, len(steps))

    def _survey(self, sample: Sample) -> tuple[Array, bool, set[Any]]:
        steps, scale = read_grades(sample.y, self.order)
        seen = scale[np.unique(steps[~np.isnan(steps)]).astype(np.int64)]
        return scale, self.order is not None or declared_order(sample.y) is not None, set(seen.tolist())

    def _settle(self, surveys: list[tuple[Array, bool, set[Any]]]) -> None:
        scales, are_declared, seen = zip(*surveys, strict=True)
        if len(set().union(*seen)) < 2:
            raise NoPreferenceError("All partitions together hold one class only, so no order to learn. Check y.")
        if any(are_declared) and not all(np.array_equal(scale, scales[0]) for scale in scales):
            raise InputError(
                "The partitions of y have different ordered categories. Pass order=[lowest, ..., highest]."
            )
        self.order_ = scales[0] if any(are_declared) else read_grades(np.concatenate(scales), None)[1]

    def _label_model(self, n_labels: int) -> LabelModel:
        # With one target the thresholds already do an intercept's work.
        return super()._label_model(n_labels)._replace(has_intercepts=self.fit_intercept and n_labels > 1)

    def _adjust(self, parameters: Parameters) -> Parameters:
        weights, intercepts, thresholds = parameters
        if self.shared_thresholds:
            return parameters
        return Parameters(
            weights, np.zeros_like(intercepts), thresholds.reshape(len(intercepts), -1) - intercepts[:, None]
        )

    def _train(self, training: Training, start: Solution | None, X: MatrixLike, y: Any, **options: Any) -> Solution:
        solution = self._solve(training, start)
        steps, weight = check_steps(read_grades(y, self.order_.tolist())[0], options.get("sample_weight"), 1)
        self.logit_slopes_ = np.ones(steps.shape[1])
        self.logit_thresholds_ = self.thresholds_ * self.logit_slopes_[:, None]
        if (self.loss, self.arcs, self.mapping) != ("logistic", "all", "disagreement"):
            scores = self._label_scores(X)
            for target in np.flatnonzero(~np.isnan(steps[weight > 0]).all(axis=0)):
                fitted = _cumulative_logit(scores[:, target], steps[:, target], len(self.order_), weight)
                self.logit_slopes_[target], self.logit_thresholds_[target] = fitted
        return solution

    def _after_chunk(self, before: dict[str, Any]) -> None:
        self.logit_slopes_ = np.maximum(before.get("logit_slopes_", np.ones(np.size(self.intercept_))), 0)
        self.logit_thresholds_ = self.thresholds_ * self.logit_slopes_[:, None]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.poor_score = True
        return tags


def _cumulative_logit(scores: Floats, steps: Floats, n_grades: int, weight: Floats) -> tuple[float, Floats]:
    """Fit the logistic loss to one feature, the score. The penalty keeps separable grades finite."""
    preferences = Preferences(ordinal_blocks(steps[:, None], n_grades, weight, "all", True), len(steps))
    machine = PreferenceMachine(loss="logistic", tol=1e-5)
    machine._solve(machine._prepare(scores[:, None], preferences), None)
    return machine.coef_[0], machine.thresholds_
