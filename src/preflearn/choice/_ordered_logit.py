"""The proportional-odds model, by maximum likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, logit
from sklearn.utils.validation import check_is_fitted, validate_data

from preflearn._utils.checks import as_vector
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.estimator import Estimator
from preflearn._utils.newton import Expansion, gram, invert, newton
from preflearn._utils.private_api import Interval
from preflearn._utils.sandwich import clustered_covariance
from preflearn._utils.types import Array, Floats, Mask, MatrixLike
from preflearn.choice._checks import AT_LIMIT, check_cells, check_finite, check_identified, check_size
from preflearn.choice._tables import wald_table
from preflearn.choice._terms import among, feature_names
from preflearn.choice._weights import effective_scale, read_weights
from preflearn.targets import read_grades

_CONSTANT = "the same in every row, so the thresholds already do its work. Leave it out."


@dataclass(kw_only=True, repr=False, eq=False)
class OrderedLogit(Estimator):
    """P(grade above threshold t) = expit(x · coef − thresholds[t]), with standard errors.

    This is for reporting effects; `OrdinalRegressor` is for predicting. A feature that is constant, collinear or
    separating is refused by name, unless `alpha` is above 0.

    Parameters
    ----------
    order : sequence, optional
        The grades from lowest to highest. Text needs it, unless y is an ordered categorical.
    alpha : float, default=0
        The penalty is alpha / 2 · ‖coef‖², in the features' own units.
    omit : list of feature names, optional
        Features that are held at 0, such as one level of each one-hot category.

    Attributes
    ----------
    terms_ : list of names
    coef_, standard_errors_ : arrays of shape (n_terms,)
    thresholds_ : array
    covariance_ : array
        Of the coefficients, then the thresholds. With unequal weights it is a sandwich estimate.
    degrees_of_freedom_ : array or None
        For a sandwich estimate: those of Student's t, in the same order.
    order_, classes_ : arrays
        The grades from lowest to highest, and as NumPy sorts them, which is the order of `predict_proba`.
    log_likelihood_, aic_, bic_ : float
        Weights are scaled to sum to the effective sample size, (Σ w)² / Σ w².

    Examples
    --------
    >>> from preflearn import OrderedLogit
    >>> model = OrderedLogit().fit([[0]] * 4 + [[1]] * 4, [1, 1, 2, 2, 1, 2, 2, 2])
    >>> round(model.summary()["odds_ratio"][0], 3)
    3.0
    """

    order: Sequence[Any] | None = field(default=None, kw_only=False)
    alpha: float = 0.0
    omit: Sequence[str] | None = None

    target_shape_: ClassVar[tuple[int, ...]] = ()

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "order": ["array-like", None],
        "alpha": [Interval(Real, 0, None, closed="left")],
        "omit": ["array-like", None],
    }

    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
    ) -> Self:
        """Fit to a grade per row. `feature_names` is for a plain array.

        `sample_weight` is a sampling weight, whose scale changes nothing. `counts` says how often a row occurred, and
        gives the fit of repeating it so many times.
        """
        with self._fitting(y):
            X = validate_data(self, X, dtype=np.float64)
            places, self.order_ = read_grades(y, self.order)
            self.classes_ = np.sort(self.order_)
            grade = as_vector(places, "y", len(X)).astype(np.int64)
            weight, count = read_weights(sample_weight, counts, len(X))
            weight = weight * effective_scale(weight, count)
            is_used = weight * count > 0
            self._learn_terms(X, is_used, feature_names)
            self._estimate(X[is_used][:, self.columns_], grade[is_used], weight[is_used], count[is_used])
        return self

    def predict_score(self, X: MatrixLike) -> Floats:
        """Return x · coef."""
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)[:, self.columns_] @ self.coef_

    def predict(self, X: MatrixLike) -> Array:
        """Return each row's median grade."""
        scores = self.predict_score(X)
        return self.order_[np.searchsorted(self.thresholds_, scores)]

    def predict_proba(self, X: MatrixLike) -> Floats:
        """Return a column per grade, in the order of `classes_`."""
        scores = self.predict_score(X)
        below = expit(self.thresholds_ - scores[:, None])
        return np.diff(below, prepend=0, append=1)[:, np.argsort(self.order_)]

    def summary(self, level: float = 0.95) -> pl.DataFrame:
        """Return the coefficients, then the thresholds. `lower` and `upper` bound the odds ratio of a higher grade."""
        check_is_fitted(self)
        grades = [str(grade).removesuffix(".0") for grade in self.order_.tolist()]
        terms = self.terms_ + [f"{low}|{high}" for low, high in pairwise(grades)]
        values = np.append(self.coef_, self.thresholds_)
        errors = np.sqrt(self.covariance_.diagonal())
        is_effect = pl.int_range(pl.len()) < len(self.coef_)
        return wald_table(terms, values, errors, self.degrees_of_freedom_, level).select(
            "term",
            "coefficient",
            "standard_error",
            pl.when(is_effect).then("p"),
            pl.when(is_effect).then(pl.col("coefficient").exp()).alias("odds_ratio"),
            pl.when(is_effect).then(pl.col("lower", "upper").exp()),
        )

    def _learn_terms(self, X: Floats, is_used: Mask, given_names: Sequence[str] | None) -> None:
        names = feature_names(self, given_names)
        is_free = ~among(self.omit, names, "omit")
        check_cells(X, names, is_used, is_free)
        self.columns_ = np.flatnonzero(is_free)
        self.terms_ = [names[column] for column in self.columns_]
        if not self.terms_:
            raise InputError("No feature is left to estimate. Omit fewer.")
        check_size(len(self.terms_) + len(self.order_))

    def _estimate(self, X: Floats, grade: Array, sampling_weight: Floats, repeats: Floats) -> None:
        weight = sampling_weight * repeats
        counts = np.bincount(grade, weight, len(self.order_))
        size = X.shape[1]
        if len(counts) < 2:
            raise NoPreferenceError("All rows have the same grade. Check the target.")
        if not counts.all():
            unused = self.order_.tolist()[counts.argmin()]
            raise InputError(f"No row has the grade {unused!r}, so it has no thresholds. Leave it out of the order.")
        mean = np.where(np.ptp(X, axis=0) > 0, np.average(X, axis=0, weights=weight), X[0])
        X = X - mean  # Far from 0, a feature would be nearly collinear with the thresholds.
        check_identified(gram(X, weight), self.terms_, _CONSTANT, self.alpha)
        likelihood = _GradeLikelihood(X, grade, weight, len(counts), self.alpha)
        start = np.append(np.zeros(size), logit(np.cumsum(counts)[:-1] / counts.sum()))
        theta, point, last_step, is_at_limit = newton(likelihood, start, remedy=AT_LIMIT)
        if not is_at_limit and not self.alpha:
            check_finite(last_step[:size], np.abs(X).max(axis=0), self.terms_)
        uncenter = np.eye(len(theta))
        uncenter[size:, :size] = mean
        self.coef_, self.thresholds_ = np.split(uncenter @ theta, [size])
        covariance = invert(point.hessian)
        self.degrees_of_freedom_: Floats | None = None
        if np.ptp(sampling_weight):
            gradients = sampling_weight[:, None] * likelihood.gradients(theta)
            covariance, self.degrees_of_freedom_ = clustered_covariance(covariance, gradients, counts=repeats)
        self.covariance_ = uncenter @ covariance @ uncenter.T
        self.standard_errors_ = np.sqrt(self.covariance_.diagonal()[:size])
        self.log_likelihood_ = float(likelihood.ridge @ theta**2 / 2 - point.value)
        self.aic_ = 2 * len(theta) - 2 * self.log_likelihood_
        self.bic_ = float(len(theta) * np.log(weight.sum()) - 2 * self.log_likelihood_)


class _GradeLikelihood:
    """A row's chance is expit(a) − expit(b), where a and b are the thresholds around its grade, less its score.

    That equals expit(a) · expit(−b) · (1 − exp(b − a)): two logistic losses, and one on the width.
    """

    def __init__(self, X: Floats, grade: Array, weight: Floats, n_grades: int, alpha: float) -> None:
        thresholds = np.eye(n_grades + 1)[:, 1:-1]
        self._upper = np.hstack([-X, thresholds[grade + 1]])
        self._lower = np.hstack([-X, thresholds[grade]])
        self._is_top = grade == n_grades - 1
        self._is_bottom = grade == 0
        self._weight = weight
        self.ridge = np.append(np.full(X.shape[1], float(alpha)), np.zeros(n_grades - 1))

    def __call__(self, theta: Floats) -> Expansion:
        above, below = self._ends(theta)
        width = above - below
        if (width <= 0).any():
            return Expansion(np.inf, theta, None)
        rest = -np.expm1(-width)
        log_chances = log_expit(above) + log_expit(-below) + np.log(rest)
        value = self.ridge @ theta**2 / 2 - self._weight @ log_chances
        gradient = self._weight @ self.gradients(theta) + self.ridge * theta
        hessian = np.diag(self.ridge)
        hessian += gram(self._upper, self._weight * expit(above) * expit(-above))
        hessian += gram(self._lower, self._weight * expit(below) * expit(-below))
        hessian += gram(self._upper - self._lower, self._weight * np.exp(-width) / rest**2)
        return Expansion(value, gradient, hessian)

    def gradients(self, theta: Floats) -> Floats:
        """Return the gradient of each row's loss."""
        above, below = self._ends(theta)
        by_width = np.exp(below - above) / -np.expm1(below - above)
        return (expit(below) + by_width)[:, None] * self._lower - (expit(-above) + by_width)[:, None] * self._upper

    def _ends(self, theta: Floats) -> tuple[Floats, Floats]:
        above = np.where(self._is_top, np.inf, self._upper @ theta)
        below = np.where(self._is_bottom, -np.inf, self._lower @ theta)
        return above, below
