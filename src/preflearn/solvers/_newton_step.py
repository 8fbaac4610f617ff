"""One Newton step on the smoothed objective: its gradient, direction and line search."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from preflearn._utils.types import Floats
from preflearn.solvers._direction import Preconditioner, exact_direction, find_direction, has_cheap_exact_hessian
from preflearn.solvers._oracle import Oracle, RiskExpansion
from preflearn.solvers._problem import LinearProblem
from preflearn.solvers._shard_expansion import Totals

_FLAT_ENOUGH = 0.3
_FLAT_ENOUGH_WITH_FEW = 0.1  # With few curved arcs, each matters and a closer search pays.
_MAX_TRIALS = 40
_FEW_CURVED_NODES = 10  # Per parameter.
_NEAR = 0.01  # The share of the objective that a step may foresee, and still count as near the optimum.
_NUDGE = 1e-4
_TRUSTED_LENGTH = 0.5  # A shorter step suggests that the sampled Hessian missed some curvature.


@dataclass(frozen=True)
class Iterate:
    """Parameters, and the problem that is being solved there: its C and its smoothing width."""

    theta: Floats
    C: float
    width: float
    n_weights: int
    expansion: RiskExpansion

    @cached_property
    def penalty(self) -> float:
        weights = self.theta[: self.n_weights]
        return float(weights @ weights) / 2

    @cached_property
    def gradient(self) -> Floats:
        """That of the smoothed objective."""
        gradient = self.C * self.expansion.gradient.by_parameter
        gradient[: self.n_weights] += self.theta[: self.n_weights]
        return gradient

    @property
    def risk(self) -> Totals:
        return self.expansion.totals

    @property
    def objective(self) -> float:
        return self.penalty + self.C * self.risk.exact

    @property
    def smoothed_objective(self) -> float:
        return self.penalty + self.C * self.risk.smoothed


class Step(NamedTuple):
    point: Iterate
    length: float
    foreseen: float
    """The fall in the objective that the quadratic model foresaw."""


class _KeptHessian(NamedTuple):
    """Near the optimum the Hessian hardly changes, so it is kept for as long as its steps converge fast."""

    inverse: Preconditioner
    C: float
    foreseen: float
    """That of its last step."""


class Newton:
    def __init__(self, problem: LinearProblem, oracle: Oracle) -> None:
        self._problem = problem
        self._linear = problem.linear
        self._oracle = oracle
        self._trusts_sample = not problem.linear.features.is_sparse  # A sample misses rare features.
        self._is_exact = has_cheap_exact_hessian(problem)
        self._kept: _KeptHessian | None = None

    def at(self, theta: Floats, C: float, width: float) -> Iterate:
        return Iterate(theta, C, width, self._linear.n_weights, self._oracle(theta, width))

    def with_width(self, point: Iterate, width: float) -> Iterate:
        return replace(point, width=width, expansion=point.expansion.with_width(width))

    def start(self, theta: Floats | None, C: float, width: float) -> Iterate:
        if theta is not None:
            point = self.at(theta, C, width)
            if point.risk.smoothed < 1e100:
                return point
        point = self.at(np.zeros(self._linear.n_parameters), C, width)
        if not point.smoothed_objective < 1e150:
            raise FloatingPointError("The objective overflows. Scale down C, the weights or the required margins.")
        return point

    def step(self, point: Iterate) -> Step:
        kept = self._kept
        self._kept = None
        inverse: Preconditioner | None
        if kept is not None and kept.C == point.C:
            inverse = kept.inverse
            direction = -inverse(point.gradient)
        else:
            direction, inverse = self._direction(point, point.gradient, point.C)
        slope = float(point.gradient @ direction)
        if not slope < 0:
            return Step(point, 1.0, 0.0)
        step = Step(*self._search(point, direction, slope), foreseen=-slope / 2)
        self._trusts_sample &= step.length >= _TRUSTED_LENGTH
        if inverse is not None and self._is_settling(step, kept):
            self._kept = _KeptHessian(inverse, point.C, step.foreseen)
        return step

    def _is_settling(self, step: Step, kept: _KeptHessian | None) -> bool:
        """Whether the Hessian will serve again. The damping of offsets changes it, and so does each of few arcs."""
        if self._linear.n_offsets or self.has_few_curved(step.point):
            return False
        is_near = step.length == 1 and step.foreseen <= _NEAR * step.point.smoothed_objective
        return is_near and (kept is None or step.foreseen <= kept.foreseen / 10)

    def has_few_curved(self, point: Iterate) -> bool:
        return point.risk.n_curved <= _FEW_CURVED_NODES * self._linear.n_parameters

    def narrowed(self, point: Iterate, factor: float) -> Iterate:
        """Narrow the smoothing, and where few arcs are curved, follow the optimum as it moves.

        Those arcs pin the weights down, and most would drop out of the narrower band, to be found
        again one line search at a time. So first solve as if they all stayed in it.
        """
        linear = self._linear
        C = point.C
        width = point.width / factor
        stayed = self.with_width(point, width)
        if not self.has_few_curved(point):
            return stayed
        nudged = point.expansion.with_width(point.width / (1 + _NUDGE))
        trend = (nudged.gradient.by_parameter - point.expansion.gradient.by_parameter) * ((factor - 1) / _NUDGE)
        direction, _ = self._direction(point, point.gradient + C * trend, C * factor)
        theta = point.theta + direction
        theta[linear.is_bounded] = np.maximum(theta[linear.is_bounded], 0)
        followed = self.at(theta, C, width)
        return followed if followed.smoothed_objective < stayed.smoothed_objective else stayed

    def _direction(self, point: Iterate, gradient: Floats, stiffness: float) -> tuple[Floats, Preconditioner | None]:
        first_offset = self._linear.n_weights
        diagonal = np.ones(len(gradient))
        if first_offset < len(gradient):
            # An offset with no curvature then moves by a few margins, and the damping fades at the optimum.
            pull = np.abs(gradient[first_offset:]) + 1e-9 * point.C * point.expansion.gradient.steepest_node
            diagonal[first_offset:] = pull / (4 * self._problem.margin_scale) + 1e-100
        is_at_bound = self._linear.is_bounded & (point.theta <= 0)
        is_free = ~(is_at_bound & (gradient > 0))
        inverse = None
        while True:
            system = point.expansion, stiffness, diagonal, gradient, is_free
            if self._is_exact:
                direction = exact_direction(*system)
            else:
                direction, inverse = find_direction(self._linear, *system, may_trust=self._trusts_sample)
            is_blocked = is_at_bound & (direction < 0)
            if not is_blocked.any():
                return direction, inverse
            is_free &= ~is_blocked

    def _search(self, point: Iterate, direction: Floats, slope: float) -> tuple[Iterate, float]:
        """Move along a descent direction to where the smoothed objective is nearly flat."""
        line = point.expansion.line(direction)
        weight_change = direction[: self._linear.n_weights]
        room = np.full(len(direction), np.inf)
        is_closing = self._linear.is_bounded & (direction < 0)
        room[is_closing] = -point.theta[is_closing] / direction[is_closing]
        longest = float(room.min())

        flat = slope * (_FLAT_ENOUGH_WITH_FEW if self.has_few_curved(point) else _FLAT_ENOUGH)
        best = point
        length = min(1.0, longest)
        low = 0.0
        low_slope = slope
        high = np.inf
        high_slope = np.inf
        for _ in range(_MAX_TRIALS):
            theta = np.where(room <= length, 0.0, point.theta + length * direction)
            expansion, risk_slope = line(theta, length)
            trial = Iterate(theta, point.C, point.width, self._linear.n_weights, expansion)
            has_fallen = trial.smoothed_objective <= point.smoothed_objective * (1 + 1e-13)
            trial_slope = np.inf
            if trial.smoothed_objective < 1e200:
                trial_slope = float(theta[: len(weight_change)] @ weight_change + point.C * risk_slope)
            # On a convex objective a falling slope proves descent, even where rounding hides it.
            if trial_slope <= 0 and (has_fallen or self._problem.loss.convex):
                if trial_slope >= flat or length == longest:
                    return trial, length
                best = trial
                low = length
                low_slope = trial_slope
            elif has_fallen and trial_slope <= -flat:
                return trial, length
            else:
                high = length
                high_slope = max(trial_slope, 0.0)
            if high == np.inf:
                length = min(longest, low / max(1 - low_slope / slope, 0.25))
            else:
                length = low + (high - low) * float(np.clip(low_slope / (low_slope - high_slope), 0.1, 0.9))
        return best, low
