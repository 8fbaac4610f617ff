"""Costs that follow the rows' positions leave no one objective. Alternate between fixing them and solving."""

from collections.abc import Callable
from dataclasses import replace

from preflearn.preferences import at_positions
from preflearn.solvers._problem import Problem, Solution

_MAX_ROUNDS = 8


def follow_positions(problem: Problem, solve: Callable[[Problem, Solution | None], Solution], tol: float) -> Solution:
    """Start from typical costs. Positions then come from a mean of the solutions, as the last alone could cycle."""
    blocks = problem.blocks
    if not problem.linear.features.n_rows:  # The rows lie on a cluster.
        blocks.check_costs_are_fixed()
    solution = solve(replace(problem, blocks=blocks.with_typical_costs()), None)
    theta = solution.theta
    n_iter = solution.n_iter
    for round_number in range(1, _MAX_ROUNDS + 1):
        previous = solution.objective
        solution = solve(replace(problem, blocks=at_positions(blocks, problem.linear.values(theta))), solution)
        theta = theta + (solution.theta - theta) / round_number
        n_iter += solution.n_iter
        if round_number > 1 and abs(solution.objective - previous) <= tol * previous:
            break
    return replace(solution, gap=None, n_iter=n_iter, memory=None)
