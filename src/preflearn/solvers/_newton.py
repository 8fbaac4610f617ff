"""Newton's method on easier problems that approach the exact one, until its duality gap is small."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from preflearn._utils.progress import report_progress
from preflearn.solvers._balance import shares_to_cancel
from preflearn.solvers._newton_step import Iterate, Newton
from preflearn.solvers._oracle import Oracle, local_oracle
from preflearn.solvers._problem import Bounds, LinearProblem, Solution
from preflearn.solvers._shard_expansion import ShardExpansion
from preflearn.solvers._thinning import thinned

_NARROWING = 4.0
_NARROWEST = 1e-11
_SHORT_STEP = 0.05
_C_REDUCTION = 10.0
_MAX_IDLE_STEPS = 10
_SAMPLE_TOL = 1e-2
_SAMPLE_STEPS = 12
_SAMPLE_SLACK = 1.25
_CAUTION_WITH_FEW_CURVED = 30
_THINNINGS = (32, 4, 1)  # A few supervisions mostly suffice to balance the offsets, and then only theirs are listed.


class _DualityGap(NamedTuple):
    """The duality gap at a point, by its three causes."""

    objective: float
    from_low_C: float
    from_smoothing: float
    from_gradient: float

    @classmethod
    def at(cls, problem: LinearProblem, C: float, point: Iterate) -> "_DualityGap":
        offset_gradient = point.gradient[point.n_weights :]
        return cls(
            objective=point.penalty + C * point.risk.exact,
            from_low_C=(C - point.C) * point.risk.exact,
            from_smoothing=point.C * (point.risk.exact - point.risk.minorant),
            from_gradient=problem.penalty(point.gradient) + problem.imbalance(point.theta, offset_gradient),
        )

    @property
    def estimated_bound(self) -> float:
        return self.objective - self.from_low_C - self.from_smoothing - self.from_gradient


def solve_newton(
    problem: LinearProblem, oracle: Oracle, C: float, start: Solution | None, tol: float, max_iter: int
) -> Solution:
    """Solve a convex problem to a relative duality gap of `tol`.

    Kinks are smoothed over a width that narrows. On nearly separable data, where a large C makes
    each step stop at the next arc, C too is lowered at first and raised as far as the duality gap requires.
    """
    newton = Newton(problem, oracle)
    bounds = Bounds(tol)
    widest = 2 * problem.margin_scale
    if start is not None:
        point = newton.start(start.theta, C, widest / _NARROWING)
    else:
        point = _cold_start(problem, newton, C, widest)
    has_raised_C = False
    n_iter = 0
    n_idle = 0
    while n_iter < max_iter:
        point, length, foreseen = newton.step(point)
        n_iter += 1
        may_narrow = point.width > _NARROWEST * widest
        is_on_course = point.C == C and length >= _SHORT_STEP and not newton.has_few_curved(point)
        if is_on_course and may_narrow and n_iter < max_iter and _is_held_up_by_smoothing(point, foreseen, tol):
            # A lower bound would be too low to help, and its gradient takes a pass over the data.
            bounds.update(point.theta, point.objective, 0.0, lambda: 0.0)
            point = newton.narrowed(point, _NARROWING)
            continue

        duality_gap = _DualityGap.at(problem, C, point)
        duality_gap_before = bounds.estimated_duality_gap
        bounds.update(point.theta, duality_gap.objective, duality_gap.estimated_bound, _proof(problem, point))
        is_idle = bounds.estimated_duality_gap >= duality_gap_before and foreseen <= 1e-14 * duality_gap.objective
        n_idle = n_idle + 1 if is_idle else 0
        if bounds.are_tight or n_idle > _MAX_IDLE_STEPS:
            break

        # Following the optimum to a narrower width needs the right arcs in the band, so solve more fully then.
        caution = _CAUTION_WITH_FEW_CURVED if newton.has_few_curved(point) else 1
        left_to_gain = min(caution * foreseen, duality_gap.from_gradient)
        is_crawling = length < _SHORT_STEP and foreseen > 0.01 * point.smoothed_objective
        looks_separable = point.width == widest or C * point.risk.exact < point.penalty / 10
        only_steps_remain = duality_gap.from_low_C + duality_gap.from_smoothing <= tol / 2 * duality_gap.objective
        is_solved_for_this_C = left_to_gain <= min(duality_gap.from_low_C, 0.1 * point.smoothed_objective)
        is_solved_for_this_width = left_to_gain <= duality_gap.from_smoothing
        if is_crawling and looks_separable and not has_raised_C:
            point = replace(point, C=point.C / _C_REDUCTION)
        elif only_steps_remain:
            continue
        elif is_solved_for_this_C and duality_gap.from_low_C > duality_gap.from_smoothing:
            point = replace(point, C=min(C, point.C * _NARROWING))
            has_raised_C = True
        elif is_solved_for_this_width and may_narrow:
            point = newton.narrowed(point, _NARROWING)
    return bounds.solution(n_iter)


def _cold_start(problem: LinearProblem, newton: Newton, C: float, widest: float) -> Iterate:
    """Start near the optimum if a sample of the rows finds it in a few steps, and otherwise at 0."""
    sample = thinned(problem)
    if sample is not None:
        with local_oracle(sample) as oracle:
            rough = solve_newton(sample, oracle, C, None, _SAMPLE_TOL, _SAMPLE_STEPS)
        if rough.has_converged:
            point = newton.start(rough.theta, C, widest / _NARROWING**2)
            # A much higher objective shows that the sample missed rows that matter, such as outliers.
            if point.objective <= _SAMPLE_SLACK * rough.objective:
                return point
    return newton.start(None, C, widest)


def _is_held_up_by_smoothing(point: Iterate, foreseen: float, tol: float) -> bool:
    """Whether the smoothing alone keeps the duality gap above `tol`, and outweighs what steps can still gain."""
    from_smoothing = point.C * (point.risk.exact - point.risk.minorant)
    return from_smoothing > max(foreseen, tol * point.objective)


def _proof(problem: LinearProblem, point: Iterate) -> Callable[[], float]:
    """Only balancing offsets is worth putting off, as a proof that waits keeps the point's arrays alive."""
    if problem.linear.n_offsets:
        return partial(_lower_bound, problem, point)
    bound = _lower_bound(problem, point)
    return lambda: bound


def _lower_bound(problem: LinearProblem, point: Iterate) -> float:
    """Return the minimum of ½‖w‖² plus the risk's minorant plane, once that is level along every offset."""
    linear = problem.linear
    expansion = point.expansion
    height = point.penalty + point.C * point.risk.minorant
    gradient = point.gradient
    if not linear.n_offsets:
        return height - problem.drop_to_minimum(point.theta, gradient)
    offset_gradient = expansion.gradient.by_parameter[linear.n_weights :]
    for thinning in _THINNINGS:
        flows = expansion.sum(ShardExpansion.offset_flows, thinning)
        shares = shares_to_cancel(linear, flows, offset_gradient, expansion.gradient.total_flow)
        if shares is not None:
            cancelled = point.C * expansion.sum(ShardExpansion.cancelled, thinning, shares)
            return height - cancelled[-1] - problem.drop_to_minimum(point.theta, gradient - cancelled[:-1])
    return 0.0


def descend(problem: LinearProblem, oracle: Oracle, C: float, start: Solution, tol: float, max_iter: int) -> Solution:
    """Find a local minimum of a non-convex problem, with the risk's negative curvature left out."""
    newton = Newton(problem, oracle)
    point = newton.start(start.theta, C, problem.margin_scale / 2)
    best = Solution(point.theta, point.objective, None, start.n_iter, has_converged=False)
    for n_iter in range(1, max_iter + 1):
        point, _, foreseen = newton.step(point)
        objective = point.objective
        report_progress("Training", n_iter / max_iter, f"objective {objective:.8g}")
        best = replace(best, n_iter=start.n_iter + n_iter)
        if objective < best.objective:
            best = replace(best, theta=point.theta, objective=objective)
        # Without negative curvature the model foresees too little, so ask for well under tol.
        if foreseen <= tol / 100 * objective:
            smoothing_error = C * np.ptp([point.risk.exact, point.risk.smoothed, point.risk.minorant])
            if smoothing_error <= tol * objective:
                return replace(best, has_converged=True)
            point = newton.with_width(point, point.width / _NARROWING)
    return best
