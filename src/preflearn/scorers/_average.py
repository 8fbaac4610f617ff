"""A weighted sum of other scorers, with weights and thresholds fitted to their held-out scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import optimize, sparse
from sklearn.utils import check_random_state

from preflearn import risk
from preflearn._utils.errors import NoPreferenceError
from preflearn._utils.private_api import take_rows
from preflearn._utils.types import Floats, Ints, Mask, Matrix, MatrixLike
from preflearn.losses import Loss
from preflearn.preferences import Preferences, raw_blocks, training_blocks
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
        parts = [sparse.csr_array(member.contributions(X, labels)) for member in self.members]
        return sum(weight * part for weight, part in zip(self.weights, parts, strict=True))


@dataclass(repr=False, eq=False)
class Average(Scorer):
    """Each member is a scorer with the loss that it trains on. The objective's own loss weighs them."""

    members: list[tuple[Scorer, str | Loss]]
    random_state: Any = None

    name: ClassVar = "average"
    needs_smooth_loss: ClassVar = True

    def check(self, X: MatrixLike) -> Any:
        return _checked_by([scorer for scorer, _ in self.members], X)

    def fit(self, X: Matrix, objective: risk.Objective, start: Any = None, held_out: Mask | None = None) -> Fit:
        training_blocks(objective.preferences, X.shape[0])
        folds = default_folds(objective.preferences, X.shape[0], check_random_state(self.random_state))
        if not folds:
            raise NoPreferenceError("There is too little data to hold any out, so an average cannot be weighed.")
        members = [(scorer.inheriting(random_state=self.random_state), loss) for scorer, loss in self.members]
        fits = [scorer.cross_fit(X, risk.Objective(objective.preferences, loss), folds) for scorer, loss in members]
        stack = Stack(X, objective, folds, fits)
        return stack.cross_fit(stack.weigh(stack.held_out)).with_held_out(X, folds)


class Weighing(NamedTuple):
    weights: Floats
    """Of members whose scores have the same spread."""
    thresholds: Floats


class Stack:
    """Models of the same folds, brought to one level and spread so that they can be weighed.

    `scores`, if they are known, has for each member and fold the scores of all rows. Only the held-out ones are read.
    """

    def __init__(
        self,
        X: Matrix,
        objective: risk.Objective,
        folds: list[Fold],
        members: Sequence[CrossFit],
        scores: Sequence[Floats] | None = None,
    ) -> None:
        X = _checked_by([member.per_fold[0] for member in members], X)
        self._members = members
        self._loss = objective.loss
        self._reference = take_rows(X, np.arange(0, X.shape[0], 1 + X.shape[0] // _REFERENCE_ROWS))
        self._has_origin = not raw_blocks(objective.preferences).learns_thresholds
        self.held_out = [self.block(number, fold.held_out) for number, fold in enumerate(folds)]

        # The axes are member, fold, row and label.
        on_reference = np.array([[model.scores(self._reference) for model in member.per_fold] for member in members])
        self._levels = self._level(on_reference)
        self._typical = (on_reference - self._levels).mean(axis=1)
        spreads = np.sqrt(np.mean(self._typical**2, axis=(1, 2)))
        spreads[spreads == 0] = 1.0
        self._units = spreads.max() / spreads  # So that no weight starts far from where it ends.
        if scores is None:
            scores = [_held_out_scores(X, folds, member) for member in members]
        self._tables = ((np.array(scores) - self._levels) * self._units[:, None, None, None]).swapaxes(0, 1).copy()

    def block(self, fold: int, preferences: Preferences) -> tuple[int, risk.Objective]:
        """Make some of a fold's held-out preferences ready for `weigh`."""
        return fold, risk.Objective(preferences, self._loss)

    def weigh(
        self, blocks: Sequence[tuple[int, risk.Objective]], is_used: Mask | None = None, start: Weighing | None = None
    ) -> Weighing:
        """Minimise the blocks' summed objectives over the thresholds and the used members' weights, from 0 up."""
        size = len(self._members)
        is_used = np.ones(size, dtype=bool) if is_used is None else is_used
        first_fold, first = blocks[0]
        if start is None:
            even = is_used / is_used.sum()
            start = Weighing(even, first.best_thresholds(self.scores(first_fold, even), tol=1e-3))
        at_start = []

        def relative_value_and_gradient(point: Floats) -> tuple[float, Floats]:
            value = 0.0
            gradient = np.zeros(len(point))
            for fold, objective in blocks:
                result = objective(self.scores(fold, point[:size]), point[size:])
                value += result.value
                gradient += np.append(np.tensordot(self._tables[fold], result.gradient), result.threshold_gradient)
            at_start.append(value or 1.0)
            return value / at_start[0], gradient / at_start[0]

        bounds = [(0, None if used else 0) for used in is_used] + [(None, None)] * first.n_thresholds
        found = optimize.minimize(
            relative_value_and_gradient,
            np.append(start.weights * is_used, start.thresholds),
            jac=True,
            bounds=bounds,
            method="L-BFGS-B",
            options={"ftol": 1e-6},
        ).x
        return Weighing(
            found[:size], in_order(found[size:], raw_blocks(first.preferences).follows[: first.n_thresholds])
        )

    def scores(self, fold: int, weights: Floats) -> Floats:
        """Return the scores of all rows, of which those that the fold holds out are right."""
        return np.tensordot(weights, self._tables[fold], axes=1)

    def of_fold(self, fold: int, weighing: Weighing, used: Sequence[int]) -> FittedAverage:
        used = list(used)
        models = [self._members[member].per_fold[fold] for member in used]
        factors = (weighing.weights * self._units)[used]
        return _summed(models, factors, self._levels[used, fold].ravel(), weighing.thresholds)

    def cross_fit(self, weighing: Weighing, used: Sequence[int] | None = None) -> CrossFit:
        used = list(range(len(self._members)) if used is None else used)

        def fit_all() -> Fit:
            fits = [self._members[member].fit for member in used]
            scores = np.array([fit.scorer.scores(self._reference) for fit in fits])
            levels = self._level(scores)
            # A fit to all the rows may have another scale than those of the folds, which were weighed.
            slopes = [_slope(*pair) for pair in zip(scores - levels, self._typical[used], strict=True)]
            factors = (weighing.weights * self._units)[used] * slopes
            whole = _summed([fit.scorer for fit in fits], factors, levels.ravel(), weighing.thresholds)
            return Fit(whole, sum(fit.n_iter for fit in fits))

        return CrossFit([self.of_fold(fold, weighing, used) for fold in range(len(self._tables))], fit_all)

    def _level(self, scores: Floats) -> Floats:
        level = scores.mean(axis=(-2, -1), keepdims=True)
        return np.zeros_like(level) if self._has_origin else level


def _held_out_scores(X: Matrix, folds: list[Fold], member: CrossFit) -> Floats:
    tables = []
    for fold, model in zip(folds, member.per_fold, strict=True):
        rows = np.flatnonzero(rows_in(fold.held_out, X.shape[0]))
        tables.append(np.zeros((X.shape[0], fold.held_out.n_labels)))
        tables[-1][rows] = model.scores(take_rows(X, rows))
    return np.array(tables)


def _summed(models: list[FittedScorer], factors: Floats, levels: Floats, thresholds: Floats) -> FittedAverage:
    intercept = sum(
        factor * (model.intercept - level) for factor, model, level in zip(factors, models, levels, strict=True)
    )
    return FittedAverage(members=models, weights=factors, intercept=intercept, thresholds=thresholds)


def _slope(scores: Floats, wanted: Floats) -> float:
    return float(np.vdot(scores, wanted) / np.vdot(scores, scores)) if scores.any() else 1.0


def _checked_by(members: Sequence[Scorer | FittedScorer], X: MatrixLike) -> Any:
    """A data frame stays as it is only if all the members take one."""
    for member in members:
        X = member.check(X)
    return X
