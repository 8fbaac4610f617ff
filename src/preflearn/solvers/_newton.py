"""Newton's method on a smoothed risk, narrowing the smoothing until the exact problem's gap is small."""

from dataclasses import dataclass, replace

import numpy as np

from preflearn._progress import report_progress
from preflearn._types import Floats
from preflearn.risk._interface import Evaluation
from preflearn.solvers._direction import DirectionFinder
from preflearn.solvers._problem import Bounds, Problem, Solution

_NARROWING = 4.0
_NARROWEST = 1e-11
_FLAT_ENOUGH = 0.3
_MAX_TRIALS = 40


@dataclass(frozen=True)
class _Point:
    theta: Floats
    values: Floats
    width: float
    risk: Evaluation


class _Newton:
    def __init__(self, problem: Problem, C: float) -> None:
        self.problem, self.C = problem, C
        self._scorer = problem.scorer
        self._finder = DirectionFinder(problem.scorer, C)

    def at(self, theta: Floats, values: Floats, width: float) -> _Point:
        return _Point(theta, values, width, self.problem.risk.evaluate(values, width))

    def start(self, theta: Floats | None, width: float) -> _Point:
        if theta is not None:
            point = self.at(theta, self._scorer.values(theta), width)
            if point.risk.smoothed < 1e100:
                return point
        point = self.at(np.zeros(self._scorer.n_parameters), np.zeros(self._scorer.n_nodes), width)
        if not np.isfinite(self.C * point.risk.smoothed):
            raise FloatingPointError("The loss overflows at the required margins. Scale them down.")
        return point

    def objective(self, point: _Point) -> float:
        return self.problem.penalty(point.theta) + self.C * point.risk.exact

    def smoothed_objective(self, point: _Point) -> float:
        return self.problem.penalty(point.theta) + self.C * point.risk.smoothed

    def gradient(self, point: _Point) -> Floats:
        gradient = self.C * self._scorer.adjoint(point.risk.gradient)
        gradient[: self._scorer.n_weights] += point.theta[: self._scorer.n_weights]
        return gradient

    def gap_parts(self, point: _Point, gradient: Floats) -> tuple[float, float]:
        """Split the duality gap into what the smoothing causes and what the gradient does.

        The risk's minorant plane is a feasible dual point, whose dual objective is the primal one
        less these two parts.
        """
        from_gradient = self.problem.penalty(gradient)
        from_gradient += self.problem.imbalance_charge(point.theta, point.values, gradient)
        return self.C * (point.risk.exact - point.risk.minorant), from_gradient

    def direction(self, point: _Point, gradient: Floats) -> Floats:
        first_offset = self._scorer.n_weights
        diagonal = np.ones(len(gradient))
        # An offset with no curvature then moves by about a margin, and the damping fades at the optimum.
        pull = np.abs(gradient[first_offset:]) + 1e-9 * self.C * np.abs(point.risk.gradient).max()
        diagonal[first_offset:] = pull / (4 * self.problem.margin_scale) + 1e-100
        is_at_bound = self._scorer.is_bounded & (point.theta <= 0)
        is_free = ~(is_at_bound & (gradient > 0))
        while True:
            direction = self._finder.find(point.risk.curvatures, gradient, diagonal, is_free)
            is_blocked = is_at_bound & (direction < 0)
            if not is_blocked.any():
                return direction
            is_free &= ~is_blocked

    def search(self, point: _Point, direction: Floats, slope: float) -> _Point:
        """Move along a descent direction to where the smoothed objective is nearly flat."""
        change = self._scorer.values(direction)
        n_weights = self._scorer.n_weights
        room = np.full(len(direction), np.inf)
        is_closing = self._scorer.is_bounded & (direction < 0)
        room[is_closing] = -point.theta[is_closing] / direction[is_closing]
        longest = float(room.min())
        ceiling = self.smoothed_objective(point) * (1 + 1e-13)

        best, length = point, min(1.0, longest)
        low, low_slope, high, high_slope = 0.0, slope, np.inf, np.inf
        for _ in range(_MAX_TRIALS):
            theta = np.where(room <= length, 0.0, point.theta + length * direction)
            trial = self.at(theta, point.values + length * change, point.width)
            has_fallen = self.smoothed_objective(trial) <= ceiling
            trial_slope = np.inf
            if trial.risk.smoothed < 1e200:
                trial_slope = float(theta[:n_weights] @ direction[:n_weights] + self.C * (trial.risk.gradient @ change))
            # On a convex objective a falling slope proves descent, even where rounding hides it.
            if trial_slope <= 0 and (has_fallen or self.problem.loss.convex):
                if trial_slope >= _FLAT_ENOUGH * slope or length == longest:
                    return trial
                best, low, low_slope = trial, length, trial_slope
            elif has_fallen and trial_slope <= -_FLAT_ENOUGH * slope:
                return trial
            else:
                high, high_slope = length, max(trial_slope, 0.0)
            if high == np.inf:
                length = min(longest, low * min(4.0, slope / min(slope - low_slope, 1e-300 * slope)))
            else:
                length = low + (high - low) * float(np.clip(low_slope / (low_slope - high_slope), 0.1, 0.7))
        return best

    def step(self, point: _Point, gradient: Floats) -> tuple[_Point, float]:
        """Take one Newton step. Also return the fall in the objective that its quadratic model foresaw."""
        direction = self.direction(point, gradient)
        slope = float(gradient @ direction)
        return (self.search(point, direction, slope), -slope / 2) if slope < 0 else (point, 0.0)


def solve_newton(problem: Problem, C: float, start: Solution | None, tol: float, max_iter: int) -> Solution:
    """Solve a convex problem to a relative duality gap of `tol`."""
    newton, bounds = _Newton(problem, C), Bounds(tol)
    widest = 2 * problem.margin_scale
    point = newton.start(None, widest) if start is None else newton.start(start.theta, widest / _NARROWING)
    foreseen, n_idle = np.inf, 0
    for n_iter in range(max_iter + 1):
        gradient = newton.gradient(point)
        objective = newton.objective(point)
        from_smoothing, from_gradient = newton.gap_parts(point, gradient)
        # Under a tiny C even the start is within tol, yet ranks no better than chance: always step once.
        if n_iter:
            gap_before = bounds.gap
            bounds.update(point.theta, objective, objective - from_smoothing - from_gradient)
            n_idle = n_idle + 1 if bounds.gap >= gap_before and foreseen <= 1e-14 * objective else 0
            if bounds.are_tight or n_iter == max_iter or n_idle > 10:
                break
        is_nearly_solved = min(foreseen * 0.25, from_gradient) <= from_smoothing
        can_narrow = point.width > _NARROWEST * widest
        if n_iter and is_nearly_solved and can_narrow and from_smoothing > tol / 2 * objective:
            point = newton.at(point.theta, point.values, point.width / _NARROWING)
            gradient = newton.gradient(point)
        point, foreseen = newton.step(point, gradient)
    return bounds.solution(n_iter)


def descend(problem: Problem, C: float, start: Solution, tol: float, max_iter: int) -> Solution:
    """Find a local minimum of a non-convex problem, with the risk's negative curvature left out."""
    newton = _Newton(problem, C)
    point = newton.start(start.theta, problem.margin_scale / 2)
    best = replace(start, objective=newton.objective(point), gap=None, has_converged=False)
    for n_iter in range(1, max_iter + 1):
        point, foreseen = newton.step(point, newton.gradient(point))
        objective = newton.objective(point)
        report_progress("Training", n_iter / max_iter, f"objective {objective:.8g}")
        best = replace(best, n_iter=start.n_iter + n_iter)
        if objective < best.objective:
            best = replace(best, theta=point.theta, objective=objective)
        # Without negative curvature the model foresees too little, so ask for well under tol.
        if foreseen <= tol / 100 * objective:
            if C * (point.risk.smoothed - point.risk.minorant) <= tol * objective and (
                C * abs(point.risk.smoothed - point.risk.exact) <= tol * objective
            ):
                return replace(best, has_converged=True)
            point = newton.at(point.theta, point.values, point.width / _NARROWING)
    return best
