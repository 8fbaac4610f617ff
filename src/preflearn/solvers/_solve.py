"""Choose a solver and run it."""

from dataclasses import replace

import numpy as np

from preflearn.losses import Hinge, SquaredHinge
from preflearn.solvers._direction import MAX_FORMED_PARAMETERS
from preflearn.solvers._dual import MAX_ARCS, solve_dual
from preflearn.solvers._newton import descend, solve_newton
from preflearn.solvers._problem import Problem, Solution

SOLVERS = ("auto", "newton", "dual")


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
    if solver == "newton" or (solver == "auto" and not _suits_dual(problem)):
        return solve_newton(problem, C, start, tol, max_iter)
    n_arcs = int(problem.blocks.arc_counts.sum())
    if n_arcs > MAX_ARCS:
        raise ValueError(
            f"The dual solver may store a coefficient per arc, and {n_arcs:,} arcs exceed its limit of "
            f'{MAX_ARCS:,}. Use solver="newton", which never lists them.'
        )
    return solve_dual(problem, C, start, tol, max_iter, rng)


def _suits_dual(problem: Problem) -> bool:
    """The dual wins when parameters are too many for a Hessian, and arcs few enough to visit."""
    scorer = problem.scorer
    return (
        type(problem.loss) in (Hinge, SquaredHinge)
        and scorer.n_parameters > MAX_FORMED_PARAMETERS
        and problem.blocks.arc_counts.sum() <= min(MAX_ARCS, 30 * scorer.n_nodes)
    )
