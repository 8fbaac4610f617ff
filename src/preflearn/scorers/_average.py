"""A weighted sum of other scorers, with weights and thresholds fitted to their held-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import optimize
from sklearn.utils import check_random_state

from preflearn._utils.errors import NoPreferenceError
from preflearn._utils.private_api import take_rows
from preflearn._utils.types import Floats, Ints, Mask, Matrix, MatrixLike
from preflearn.losses import Loss
from preflearn.preferences import raw_blocks, training_blocks
from preflearn.risk import Objective
from preflearn.scorers._boosting import in_order
from preflearn.scorers._folds import Fold, default_folds, rows_in
from preflearn.scorers._scorer import CrossFit, Fit, FittedScorer, Scorer

_REFERENCE_ROWS = 500


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedAverage(FittedScorer):
    members: list[FittedScorer]
    weights: Floats

    def check(self, X: MatrixLike) -> Any:
        return _checked_by(self.members, X)

    def scores(self, X: Matrix) -> Floats:
        parts = np.array([member.scores(X) - member.intercept for member in self.members])
        return np.tensordot(self.weights, parts, axes=1) + self.intercept

    def contributions(self, X: Matrix, labels: Ints) -> Matrix:
        return sum(
            weight * one.contributions(X, labels) for weight, one in zip(self.weights, self.members, strict=True)
        )


@dataclass(repr=False, eq=False)
class Average(Scorer):
    """Each member is a scorer with the loss that it trains on. The objective's own loss weighs them."""

    members: list[tuple[Scorer, str | Loss]]
    random_state: Any = None

    name: ClassVar = "average"
    needs_smooth_loss: ClassVar = True

    def check(self, X: MatrixLike) -> Any:
        return _checked_by([scorer for scorer, _ in self.members], X)

    def fit(self, X: Matrix, objective: Objective, start: Any = None, held_out: Mask | None = None) -> Fit:
        training_blocks(objective.preferences, X.shape[0])
        folds = default_folds(objective.preferences, X.shape[0], check_random_state(self.random_state))
        if not folds:
            raise NoPreferenceError("There is too little data to hold any out, so an average cannot be weighed.")
        fits = [scorer.cross_fit(X, Objective(objective.preferences, loss), folds) for scorer, loss in self.members]
        return stack(X, objective, folds, fits)[0].with_held_out(X, folds)


def stack(X: Matrix, objective: Objective, folds: list[Fold], members: list[CrossFit]) -> tuple[CrossFit, Floats]:
    """Return the best sum of these fits, and each one's share in the spread of its scores."""
    X = _checked_by([member.fit.scorer for member in members], X)
    reference = take_rows(X, np.arange(0, X.shape[0], 1 + X.shape[0] // _REFERENCE_ROWS))
    has_origin = not raw_blocks(objective.preferences).learns_thresholds
    scales = [_Scale.of(member, reference, has_origin) for member in members]
    spreads = np.array([scale.spread for scale in scales])
    units = spreads.max() / spreads  # So that no weight starts far from where it ends.

    tables = []
    for number, fold in enumerate(folds):
        rows = np.flatnonzero(rows_in(fold.held_out, X.shape[0]))
        table = np.zeros((len(members), X.shape[0], objective.preferences.n_labels))
        for own, member, scale, unit in zip(table, members, scales, units, strict=True):
            own[rows] = unit * (member.per_fold[number].scores(take_rows(X, rows)) - scale.fold_levels[number])
        tables.append(table)
    shares, thresholds = _best_weights([Objective(fold.held_out, objective.loss) for fold in folds], tables)
    weights = shares * units

    def summed(models: list[FittedScorer], factors: Floats, levels: list[float]) -> FittedAverage:
        intercept = sum(
            factor * (one.intercept - level) for factor, one, level in zip(factors, models, levels, strict=True)
        )
        return FittedAverage(members=models, weights=factors, intercept=intercept, thresholds=thresholds)

    per_fold: list[FittedScorer] = [
        summed([member.per_fold[k] for member in members], weights, [scale.fold_levels[k] for scale in scales])
        for k in range(len(folds))
    ]
    slopes, levels = np.array([scale.slope for scale in scales]), [scale.level for scale in scales]
    whole = summed([member.fit.scorer for member in members], weights * slopes, levels)
    n_iter = sum(member.fit.n_iter for member in members)
    return CrossFit(Fit(whole, n_iter), per_fold), shares / max(shares.sum(), 1e-300)


def _checked_by(members: Sequence[Scorer | FittedScorer], X: MatrixLike) -> Any:
    """A data frame stays as it is only if all the members take one."""
    for member in members:
        X = member.check(X)
    return X


@dataclass(frozen=True)
class _Scale:
    """How a member's models compare: `slope` · (the whole fit − `level`) is about a fold's less its own level."""

    fold_levels: list[float]
    level: float
    slope: float
    spread: float

    @classmethod
    def of(cls, member: CrossFit, reference: Matrix, has_origin: bool) -> "_Scale":
        scores = [model.scores(reference) for model in (member.fit.scorer, *member.per_fold)]
        level, *fold_levels = [0.0 if has_origin else float(own.mean()) for own in scores]
        whole, typical = scores[0] - level, np.mean(scores[1:], axis=0) - np.mean(fold_levels)
        slope = float(np.vdot(whole, typical) / np.vdot(whole, whole)) if whole.any() else 1.0
        return cls(fold_levels, level, slope, float(np.sqrt(np.mean(typical**2))) or 1.0)


def _best_weights(objectives: list[Objective], tables: list[Floats]) -> tuple[Floats, Floats]:
    """Minimise the folds' summed objectives over weights from 0 up and the thresholds."""
    size, first = len(tables[0]), objectives[0]

    def value_and_gradient(point: Floats) -> tuple[float, Floats]:
        value, gradient = 0.0, np.zeros(len(point))
        for objective, table in zip(objectives, tables, strict=True):
            result = objective(np.tensordot(point[:size], table, axes=1), point[size:])
            value += result.value
            gradient += np.append(np.tensordot(table, result.gradient), result.threshold_gradient)
        return value, gradient

    def relative(point: Floats) -> tuple[float, Floats]:
        value, gradient = value_and_gradient(point)
        return value / at_start, gradient / at_start

    start = np.append(np.full(size, 1 / size), first.best_thresholds(tables[0].mean(axis=0), tol=1e-3))
    at_start = value_and_gradient(start)[0] or 1.0
    bounds = [(0, None)] * size + [(None, None)] * first.n_thresholds
    found = optimize.minimize(relative, start, jac=True, bounds=bounds, method="L-BFGS-B", options={"ftol": 1e-6}).x
    return found[:size], in_order(found[size:], raw_blocks(first.preferences).follows[: first.n_thresholds])
