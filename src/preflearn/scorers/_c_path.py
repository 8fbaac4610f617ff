"""Linear fits along C, each starting from its nearest neighbour."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from preflearn import solvers
from preflearn._utils.types import Floats
from preflearn.preferences import Preferences, training_blocks
from preflearn.scorers._scorer import Fit, Path
from preflearn.scorers._training import LinearTraining

_C_STEP = 10**0.5
_DOMINANT = 100


class CPath(Path):
    """A step is half a power of ten. `spread` is the features' summed variance."""

    def __init__(
        self, training: LinearTraining, solver: Callable[[], solvers.Solver], spread: float, reach: int = 100
    ) -> None:
        self._training = training
        self._solver = solver
        self._solutions: dict[int, solvers.Solution] = {}
        linear = training.problem.linear
        # The counterpart of an SVM's C = 1 on rows of unit length.
        cost_per_row = training.total_cost / linear.features.n_rows
        if training.problem.blocks.n_thresholds:  # Each label is then nearly a problem of its own.
            cost_per_row /= linear.n_labels
        natural_C = training.problem.margin_scale / (cost_per_row * (spread if spread > 0 else 1.0))
        self.first = round(np.log(natural_C) / np.log(_C_STEP))
        self.steps = range(self.first - 100, self.first + reach + 1)

    def settings(self, step: int) -> dict[str, Any]:
        return {"C": float(f"{_C_STEP**step:.3g}")}

    def fit(self, step: int) -> Fit:
        nearest = min(self._solutions, key=lambda other: abs(other - step), default=step)
        C = self.settings(step)["C"]
        start = self._solutions.get(nearest)
        self._solutions[step] = self._solver().solve(self._training.problem, C, start)
        return self._training.fit(self._solutions[step])

    def restricted(self, preferences: Preferences) -> Path:
        problem = self._training.problem
        path = copy.copy(self)
        blocks = training_blocks(preferences, problem.linear.features.n_rows)
        path._training = replace(
            self._training, problem=replace(problem, blocks=blocks), total_cost=blocks.total_cost()
        )
        path._solutions = {}
        return path


def variances(features: solvers.FeatureMatrix) -> Floats:
    share = np.full((features.n_rows, 1), 1 / features.n_rows)
    squares = features.squares_transposed_times(share).ravel()
    variance = squares - features.transposed_times(share).ravel() ** 2
    return np.where(variance > 1e-12 * squares, variance, 0.0)


def typical_spread(variance: Floats) -> float:
    """Sum the variances, less a few that dwarf all the rest: a C that suits those would leave the rest unused."""
    rising = np.sort(variance[variance > 0])
    sums = np.cumsum(rising)
    is_jump = (rising[1:] > _DOMINANT * sums[:-1]) & (np.arange(1, len(rising)) >= len(rising) / 2)
    return float(sums[np.argmax(is_jump)] if is_jump.any() else rising.sum())
