"""Choose a solver and run it."""

from dataclasses import replace

import numpy as np

from preflearn.losses import Hinge, SquaredHinge
from preflearn.solvers._direction import MAX_FORMED_PARAMETERS
from preflearn.solvers._dual import MAX_ARCS, solve_dual
from preflearn.solvers._newton import descend, solve_newton
from preflearn.solvers._problem import Problem, Solution

SOLVERS = ("auto", "newton", "dual")
_NEWTON_PATIENCE, _DUAL_PATIENCE = 60, 15


def solve(
    problem: Problem,
    C: float,
    *,
    solver: str,
    tol: float,
    max_iter: int,
    rng: np.random.RandomState,
    start: Solution | None = None,
) -> Solution:
    """Minimise the objective, from an earlier solution if it has the right shape."""
    if start is not None and len(start.theta) != problem.scorer.n_parameters:
        start = None
    if not problem.loss.convex:
        convex = replace(problem, loss=Hinge())
        start = solve(convex, C, solver=solver, tol=max(tol, 1e-2), max_iter=max_iter, rng=rng, start=start)
        return descend(problem, C, start, tol, max_iter)
    n_arcs = int(problem.blocks.arc_counts.sum())
    if solver == "dual" and n_arcs > MAX_ARCS:
        raise ValueError(
            f"The dual solver may store a coefficient per arc, and {n_arcs:,} arcs exceed its limit of "
            f'{MAX_ARCS:,}. Use solver="newton", which never lists them.'
        )
    scorer = problem.scorer
    suits_dual = type(problem.loss) in (Hinge, SquaredHinge) and n_arcs <= min(MAX_ARCS, 100 * scorer.n_nodes)
    if solver == "newton" or (solver == "auto" and not suits_dual):
        return solve_newton(problem, C, start, tol, max_iter)
    if solver == "dual" or scorer.n_parameters > MAX_FORMED_PARAMETERS:
        return solve_dual(problem, C, start, tol, max_iter, rng)

    # Newton steps crawl on nearly separable data, which is where coordinate ascent does best.
    first = solve_newton(problem, C, start, tol, min(max_iter, _NEWTON_PATIENCE))
    if first.has_converged or first.n_iter == max_iter:
        return first
    second = solve_dual(problem, C, None, tol, min(max_iter - first.n_iter, _DUAL_PATIENCE), rng)
    n_iter = first.n_iter + second.n_iter
    if not second.has_converged and n_iter < max_iter:
        second = solve_newton(problem, C, first, tol, max_iter - n_iter)
        n_iter += second.n_iter
    return replace(min(first, second, key=lambda solution: solution.gap or 0), n_iter=n_iter)
