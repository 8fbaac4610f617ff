"""The training problem, and the bounds on its optimum that every solver keeps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from preflearn._utils.arrays import prefix_sums
from preflearn._utils.progress import report_progress
from preflearn._utils.threads import team
from preflearn._utils.types import Floats, Ints, Mask
from preflearn.losses import Loss, Softmax
from preflearn.preferences import Blocks, CostMapping
from preflearn.risk import TotalRisk
from preflearn.solvers._linear_map import LinearMap
from preflearn.solvers._shards import assign_to_shards, shard_of

_FEW_ARCS = 5000


@dataclass(frozen=True)
class LinearProblem:
    """Minimise ½‖w‖² + C · risk(linear.values(θ)), for any C."""

    linear: LinearMap
    blocks: Blocks
    loss: Loss

    @cached_property
    def risk(self) -> TotalRisk:
        return TotalRisk(self.blocks, self.loss, self.linear.n_nodes)

    @cached_property
    def _shards(self) -> list["LinearProblem"]:
        parts = assign_to_shards(self.linear, self.blocks, self.linear.features.n_threads)
        if len(parts) == 1:
            return []
        with team(len(parts)) as run:
            shards = run(partial(shard_of, self.linear, self.blocks), parts)
        return [LinearProblem(shard.linear, shard.blocks, self.loss) for shard in shards]

    @property
    def shards(self) -> list["LinearProblem"]:
        """A problem per thread, whose risks add up to this one's."""
        return self._shards or [self]

    @cached_property
    def margin_scale(self) -> float:
        """The size of the score differences that the preferences ask for."""
        mean_margin = np.abs(self.blocks.margin).sum() / max(len(self.blocks), 1)
        return float(max(mean_margin, getattr(self.loss, "beta", 1.0)))

    @cached_property
    def has_scores_apart(self) -> bool:
        """Whether each arc joins a row's one score to a threshold and is a graph of its own, as with grades."""
        blocks = self.blocks
        linear = self.linear
        if linear.n_labels > 1 or linear.n_intercepts or linear.coding is not None or not linear.n_offsets:
            return False
        if isinstance(self.loss, Softmax) or (blocks.mapping != CostMapping.DISAGREEMENT).any():
            return False
        is_score = blocks.nodes < linear.n_scores
        joins_scores = _has_any(is_score, blocks.winners) & _has_any(is_score, blocks.losers)
        return not joins_scores.any()

    def penalty(self, theta: Floats) -> float:
        weights = theta[: self.linear.n_weights]
        if weights.dtype == np.float64:
            return float(weights @ weights) / 2
        return float(np.einsum("i,i", weights, weights, dtype=np.float64)) / 2

    def drop_to_minimum(self, theta: Floats, gradient: Floats) -> float:
        """Return how far ½‖w‖² plus a plane can fall from here, given their gradient and that the offsets balance."""
        is_step = self.linear.is_bounded
        return self.penalty(gradient) + float(np.maximum(gradient[is_step], 0) @ theta[is_step])

    def imbalance(self, theta: Floats, slope: Floats) -> float:
        """Return about what levelling this slope by the offsets will take off a lower bound, to tell when to try."""
        first = self.linear.n_weights
        reach = np.full(self.linear.n_offsets, self.margin_scale)
        is_closing = self.linear.is_bounded[first:] & (slope > 0)
        reach[is_closing] = np.minimum(reach, theta[first:])[is_closing]
        return float(np.abs(slope) @ reach)

    def crossing_blocks(self, thinning: int) -> Blocks:
        """Return the supervisions whose arcs may join two offsets: of many, one in `thinning`."""
        blocks = self._crossing_blocks
        stride = np.clip(blocks.arc_counts.sum() // _FEW_ARCS, 1, thinning)
        return blocks.subset(blocks.supervision % stride == 0)

    @cached_property
    def _crossing_blocks(self) -> Blocks:
        blocks = self.blocks
        if blocks.n_labels > 1:
            return blocks
        is_threshold = blocks.nodes >= self.linear.n_scores
        has_threshold = _has_any(is_threshold, blocks.winners) | _has_any(is_threshold, blocks.losers)
        return blocks.subset(np.isin(blocks.supervision, blocks.supervision[has_threshold]))


def _has_any(is_flagged: Mask, sets: Ints) -> Mask:
    """Say for each set whether it lists a flagged entry of the blocks' nodes."""
    n_before = prefix_sums(is_flagged)
    return n_before[sets[:, 1]] > n_before[sets[:, 0]]


@dataclass(frozen=True)
class Solution:
    theta: Floats
    objective: float
    duality_gap: float | None
    """The relative duality gap, or None if the problem is not convex."""
    n_iter: int
    has_converged: bool
    memory: Any = None
    """Whatever else the solver can use for a warm start."""


class Bounds:
    """The best parameters so far, and the best proven lower bound on the objective.

    A proof takes a pass over the data, so it waits until an estimate says that it will close the duality gap.
    """

    def __init__(self, tol: float) -> None:
        self.tol = tol
        self.theta = np.empty(0)
        self.upper = np.inf
        self.lower = 0.0
        self._estimate = 0.0
        self._prove = lambda: 0.0

    def update(self, theta: Floats, objective: float, estimate: float, prove: Callable[[], float]) -> None:
        """Take a primal point, and a dual one whose bound `prove` returns and `estimate` foresees."""
        if objective < self.upper:
            self.theta = theta
            self.upper = objective
        if estimate > max(self._estimate, self.lower):
            self._estimate = estimate
            self._prove = prove
        if self.estimated_duality_gap <= self.tol:
            self._settle()
        duality_gap = self.estimated_duality_gap
        done = np.log(max(duality_gap, self.tol)) / np.log(self.tol) if self.tol < 1 else 1.0
        report_progress("Training", float(done), f"objective {self.upper:.8g}, duality gap {duality_gap:.1e}")

    @property
    def estimated_duality_gap(self) -> float:
        return self._duality_gap(max(self._estimate, self.lower))

    @property
    def are_tight(self) -> bool:
        return self._duality_gap(self.lower) <= self.tol

    def solution(self, n_iter: int, memory: Any = None) -> Solution:
        if not np.isfinite(self.upper):
            raise FloatingPointError("The objective overflowed. Scale the features and margins, or lower C.")
        self._settle()
        theta = self.theta.astype(np.float64, copy=False)
        return Solution(theta, self.upper, self._duality_gap(self.lower), n_iter, self.are_tight, memory)

    def _settle(self) -> None:
        self.lower = max(self.lower, self._prove())
        self._estimate = 0.0
        self._prove = lambda: 0.0

    def _duality_gap(self, lower: float) -> float:
        return max(1 - lower / self.upper, 0.0) if self.upper > 0 else 0.0
