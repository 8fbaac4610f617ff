"""From a table and preferences to fitted coefficients: what all margin machines do, for any C."""

import warnings
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from preflearn._utils.types import Array, Floats, Mask, Matrix
from preflearn.losses import Loss
from preflearn.preferences import Blocks, CostMapping
from preflearn.scorers import KernelFactor
from preflearn.solvers import (
    Features,
    LabelModel,
    LinearMap,
    Oracle,
    Parameters,
    Problem,
    Solution,
    center_of,
    centered,
    column_totals,
    local_oracle,
)


@dataclass(frozen=True)
class Training:
    """A problem that is ready to solve, and the way back from its solution to a model."""

    problem: Problem
    factor: KernelFactor | None
    center: Array | None
    """What was taken off the features, where the offsets can make up for it."""

    solver: ClassVar[str | None] = None
    """The only solver that can run, if the choice is not the user's."""

    @classmethod
    def of(
        cls, X: Matrix, factor: KernelFactor | None, blocks: Blocks, loss: Loss, model: LabelModel, n_threads: int
    ) -> "Training":
        matrix = X if factor is None else factor.features
        center = None
        if can_center(blocks, model):
            center = center_of(column_totals(matrix, blocks.cost_per_row(matrix.shape[0]))).astype(matrix.dtype)
            matrix = centered(matrix, center, in_place=factor is not None)
        linear = LinearMap(Features(matrix, n_threads), blocks.n_labels, blocks.follows, model)
        return cls(Problem(linear, blocks, loss), factor, center)

    def open_oracle(self, problem: Problem) -> AbstractContextManager[Oracle]:
        return local_oracle(problem)

    def restricted(self, is_kept: Mask) -> "Training":
        """Return the same features with only some of the blocks."""
        return replace(self, problem=replace(self.problem, blocks=self.problem.blocks.subset(is_kept)))

    def scores(self, solution: Solution) -> Floats:
        linear = self.problem.linear
        return linear.values(solution.theta)[: linear.n_scores].reshape(-1, linear.n_labels)

    def parameters(self, solution: Solution) -> Parameters:
        """Return a column of coefficients per label, on the user's features or on the kernel's support."""
        linear = self.problem.linear
        weights, intercepts, thresholds = linear.unpack(solution.theta)
        if linear.coding is not None:
            weights = weights @ linear.coding.T
        intercepts = intercepts.copy() if linear.n_intercepts else np.zeros(linear.n_labels)
        if self.center is not None and linear.n_intercepts:
            intercepts -= self.center @ weights
        elif self.center is not None:
            thresholds = thresholds + self.center @ weights
        if linear.n_intercepts and len(thresholds) == self.problem.blocks.n_thresholds:
            # Only differences between offsets matter, so their common level is fixed by convention.
            intercepts, thresholds = intercepts - intercepts.mean(), thresholds - intercepts.mean()
        return Parameters(weights if self.factor is None else self.factor.coefficients(weights), intercepts, thresholds)

    @cached_property
    def natural_C(self) -> float:
        """The counterpart of an SVM's C = 1 on rows of unit length: a guess to start a search from."""
        features, blocks = self.problem.linear.features, self.problem.blocks
        mean = features.transposed_times(np.full((features.n_rows, 1), 1 / features.n_rows))
        spread = features.squared_norms.mean() - float(np.sum(mean**2))
        cost_per_row = blocks.total_cost() / features.n_rows
        return self.problem.margin_scale / (cost_per_row * (spread if spread > 0 else 1.0))

    def warn_about(self, solution: Solution, C: float, tol: float) -> None:
        """Give at most one warning about a solution that the user should not take at face value."""
        if not solution.has_converged:
            left = "" if solution.gap is None else f" with a relative duality gap of {solution.gap:.2g}"
            warnings.warn(
                f"The solver stopped after {solution.n_iter} iterations{left}, short of tol={tol:g}. "
                "Scale the features (StandardScaler), lower C, or raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=4,
            )
        elif self._has_collapsed(solution, C):
            warnings.warn(
                "No weights did better than w = 0, so the scores mean little. A graph costs as much as its "
                'worst arc, and on noisy data every graph has a bad one. Use mapping="disagreement".',
                UserWarning,
                stacklevel=4,
            )

    def _has_collapsed(self, solution: Solution, C: float) -> bool:
        if solution.gap is None or (self.problem.blocks.mapping == CostMapping.DISAGREEMENT).all():
            return False
        theta = solution.theta.copy()
        theta[: self.problem.linear.n_weights] = 0
        with self.open_oracle(self.problem) as oracle:
            return solution.objective >= C * oracle(theta, self.problem.margin_scale).totals.exact * (1 - 1e-9)


def can_center(blocks: Blocks, model: LabelModel) -> bool:
    """Whether the offsets can make up for centring. Far from the origin, the weights would drag them along."""
    return model.has_intercepts or (blocks.n_labels == 1 and blocks.n_thresholds > 0 and model.learns_thresholds)
