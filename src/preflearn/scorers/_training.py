"""A linear problem that is ready to solve for any C, and the way back from its solution to a fitted scorer."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from preflearn import solvers
from preflearn._utils.types import Array, Floats
from preflearn.preferences import CostMapping
from preflearn.scorers._scorer import Fit
from preflearn.scorers._weights import Basis, FittedWeights


@dataclass(frozen=True)
class LinearTraining:
    problem: solvers.LinearProblem
    basis: Basis
    coding: Floats | None
    total_cost: float
    center: Array | None = None
    """What was taken off the features, where the offsets can make up for it."""
    open_oracle: Callable[[solvers.LinearProblem], AbstractContextManager[solvers.Oracle]] = field(
        default_factory=lambda: solvers.local_oracle
    )

    def fit(self, solution: solvers.Solution) -> Fit:
        return Fit(
            self.fitted(solution.theta), solution.n_iter, solution.objective, solution.duality_gap, start=solution
        )

    def fitted(self, theta: Floats) -> FittedWeights:
        linear = self.problem.linear
        weights, intercepts, thresholds = linear.unpack(theta)
        if linear.coding is not None:
            weights = weights @ linear.coding.T
        intercepts = intercepts.copy() if linear.n_intercepts else np.zeros(linear.n_labels)
        if self.center is not None and linear.n_intercepts:
            intercepts -= self.center @ weights
        elif self.center is not None:
            thresholds = thresholds + self.center @ weights
        if linear.n_intercepts and self.problem.blocks.learns_thresholds:
            # Only differences between offsets matter, so their common level is fixed by convention.
            intercepts, thresholds = intercepts - intercepts.mean(), thresholds - intercepts.mean()
        intercept = float(intercepts[0]) if linear.n_labels == 1 else intercepts
        return self.basis.fitted(
            weights, intercept=intercept, thresholds=thresholds, coding=self.coding, total_cost=self.total_cost
        )

    def warning(self, solution: solvers.Solution, C: float, tol: float) -> Warning | None:
        """Say why a solution should not be taken at face value, if it should not."""
        if not solution.has_converged:
            left = "" if solution.duality_gap is None else f" with a relative duality gap of {solution.duality_gap:.2g}"
            return ConvergenceWarning(
                f"The solver stopped after {solution.n_iter} iterations{left}, short of tol={tol:g}. "
                "Scale the features (StandardScaler), lower C, or raise max_iter or tol."
            )
        if self._has_collapsed(solution, C):
            return UserWarning(
                "No weights did better than w = 0, so the scores mean little. A graph costs as much as its "
                'worst arc, and on noisy data every graph has a bad one. Use mapping="disagreement".'
            )
        return None

    def _has_collapsed(self, solution: solvers.Solution, C: float) -> bool:
        if solution.duality_gap is None or (self.problem.blocks.mapping == CostMapping.DISAGREEMENT).all():
            return False
        theta = solution.theta.copy()
        theta[: self.problem.linear.n_weights] = 0
        with self.open_oracle(self.problem) as oracle:
            return solution.objective >= C * oracle(theta, self.problem.margin_scale).totals.exact * (1 - 1e-9)
