"""Newton's method on easier problems that approach the exact one, until its duality gap is small."""

from dataclasses import replace

import numpy as np

from preflearn._utils.progress import report_progress
from preflearn.solvers._newton_step import Newton
from preflearn.solvers._oracle import Oracle
from preflearn.solvers._problem import Bounds, Problem, Solution

_NARROWING = 4.0
_NARROWEST = 1e-11
_SHORT_STEP, _RETREAT = 0.05, 10.0


def solve_newton(
    problem: Problem, oracle: Oracle, C: float, start: Solution | None, tol: float, max_iter: int
) -> Solution:
    """Solve a convex problem to a relative duality gap of `tol`.

    Kinks are smoothed over a width that narrows. On nearly separable data, where a large C makes
    each step stop at the next arc, C too is lowered at first and raised as far as the gap requires.
    """
    newton, bounds = Newton(problem, oracle), Bounds(tol)
    widest = 2 * problem.margin_scale
    point = newton.start(None, C, widest) if start is None else newton.start(start.theta, C, widest / _NARROWING)
    gradient = newton.gradient(point)
    may_retreat, n_idle = True, 0
    for n_iter in range(1, max_iter + 1):  # noqa: B007
        point, length, foreseen = newton.step(point, gradient)
        gradient = newton.gradient(point)

        # The risk's minorant plane is a feasible dual point. Its gap has three causes.
        objective = point.penalty + C * point.risk.exact
        from_low_C = (C - point.C) * point.risk.exact
        from_smoothing = point.C * (point.risk.exact - point.risk.minorant)
        spread = point.expansion.slope.highest_value - point.expansion.slope.lowest_value
        from_gradient = problem.penalty(gradient) + problem.imbalance_charge(point.theta, spread, gradient)
        gap_before = bounds.gap
        bounds.update(point.theta, objective, objective - from_low_C - from_smoothing - from_gradient)
        n_idle = n_idle + 1 if bounds.gap >= gap_before and foreseen <= 1e-14 * objective else 0
        if bounds.are_tight or n_idle > 10:
            break

        # Following the optimum to a narrower width needs the right arcs in the band, so solve more fully then.
        left = min(foreseen * (30 if newton.has_few_curved(point) else 1), from_gradient)
        is_stiff = length < _SHORT_STEP and foreseen > 0.01 * point.smoothed_objective
        if may_retreat and is_stiff and (point.width == widest or C * point.risk.exact < point.penalty / 10):
            point = replace(point, C=point.C / _RETREAT)
        elif from_low_C + from_smoothing <= tol / 2 * objective:
            continue
        elif from_low_C > from_smoothing and left <= min(from_low_C, 0.1 * point.smoothed_objective):
            point, may_retreat = replace(point, C=min(C, point.C * _NARROWING)), False
        elif left <= from_smoothing and point.width > _NARROWEST * widest:
            point = newton.narrowed(point, gradient, _NARROWING)
        else:
            continue
        gradient = newton.gradient(point)
    return bounds.solution(n_iter)


def descend(problem: Problem, oracle: Oracle, C: float, start: Solution, tol: float, max_iter: int) -> Solution:
    """Find a local minimum of a non-convex problem, with the risk's negative curvature left out."""
    newton = Newton(problem, oracle)
    point = newton.start(start.theta, C, problem.margin_scale / 2)
    best = Solution(point.theta, point.penalty + C * point.risk.exact, None, start.n_iter, has_converged=False)
    for n_iter in range(1, max_iter + 1):
        point, _, foreseen = newton.step(point, newton.gradient(point))
        objective = point.penalty + C * point.risk.exact
        report_progress("Training", n_iter / max_iter, f"objective {objective:.8g}")
        best = replace(best, n_iter=start.n_iter + n_iter)
        if objective < best.objective:
            best = replace(best, theta=point.theta, objective=objective)
        # Without negative curvature the model foresees too little, so ask for well under tol.
        if foreseen <= tol / 100 * objective:
            if C * np.ptp([point.risk.exact, point.risk.smoothed, point.risk.minorant]) <= tol * objective:
                return replace(best, has_converged=True)
            point = newton.with_width(point, point.width / _NARROWING)
    return best
