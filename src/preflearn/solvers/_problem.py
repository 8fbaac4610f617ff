"""The training problem, and the bounds on its optimum that every solver keeps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from preflearn._utils.progress import report_progress
from preflearn._utils.types import Floats
from preflearn.losses import Loss
from preflearn.preferences import Blocks
from preflearn.risk import TotalRisk
from preflearn.solvers._linear_map import LinearMap
from preflearn.solvers._shards import split_into_shards


@dataclass(frozen=True)
class Problem:
    """Minimise ½‖w‖² + C · risk(linear.values(θ)), for any C."""

    linear: LinearMap
    blocks: Blocks
    loss: Loss

    @cached_property
    def risk(self) -> TotalRisk:
        return TotalRisk(self.blocks, self.loss, self.linear.n_nodes)

    @cached_property
    def _shards(self) -> list["Problem"]:
        count = self.linear.features.n_threads
        shards = split_into_shards(self.linear, self.blocks, count) if count > 1 else []
        return [Problem(*shard, self.loss) for shard in shards] if len(shards) > 1 else []

    @property
    def shards(self) -> list["Problem"]:
        """A problem per thread, whose risks add up to this one's."""
        return self._shards or [self]

    @cached_property
    def margin_scale(self) -> float:
        """The size of the score differences that the preferences ask for."""
        return max(
            float(np.abs(self.blocks.margin).sum()) / max(len(self.blocks), 1), float(getattr(self.loss, "beta", 1.0))
        )

    def penalty(self, theta: Floats) -> float:
        weights = theta[: self.linear.n_weights]
        return float(weights @ weights) / 2

    def imbalance_charge(self, theta: Floats, spread: float, gradient: Floats) -> float:
        """Return how much a plane with this gradient can fall by moving the offsets.

        A dual point must balance exactly at each unpenalised offset, which floating point never
        quite does. What is left is charged as if every offset were as far from its optimum as the
        whole `spread` of the node values, and the margins.
        """
        first = self.linear.n_weights
        if first == len(theta):
            return 0.0
        radius = spread + 2 * max(float(np.abs(self.blocks.margin).max()), self.margin_scale)
        slope = gradient[first:]
        room_below = np.where(self.linear.is_bounded[first:], np.minimum(theta[first:], radius), radius)
        return float(np.abs(slope) @ np.where(slope > 0, room_below, radius))


@dataclass(frozen=True)
class Solution:
    theta: Floats
    objective: float
    gap: float | None
    """The relative duality gap, or None if the problem is not convex."""
    n_iter: int
    has_converged: bool
    memory: Any = None
    """Whatever else the solver can use for a warm start."""


class Bounds:
    """The best parameters so far, and the best proven lower bound on the objective."""

    def __init__(self, tol: float) -> None:
        self.tol = tol
        self.theta = np.empty(0)
        self.upper, self.lower = np.inf, 0.0

    def update(self, theta: Floats, objective: float, lower: float) -> None:
        if objective < self.upper:
            self.theta, self.upper = theta.copy(), objective
        if lower > self.lower:
            self.lower = lower
        done = np.log(1 / max(self.gap, self.tol)) / np.log(1 / self.tol) if self.tol < 1 else 1.0
        report_progress("Training", float(done), f"objective {self.upper:.8g}, gap {self.gap:.1e}")

    @property
    def gap(self) -> float:
        return max(1 - self.lower / self.upper, 0.0) if self.upper > 0 else 0.0

    @property
    def are_tight(self) -> bool:
        return self.gap <= self.tol

    def solution(self, n_iter: int, memory: Any = None) -> Solution:
        if not np.isfinite(self.upper):
            raise FloatingPointError("The objective overflowed. Scale the features and margins, or lower C.")
        return Solution(self.theta, self.upper, self.gap, n_iter, self.are_tight, memory)
