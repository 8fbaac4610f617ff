"""Problems that are convex once a choice is fixed. Alternate between making that choice and solving."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from preflearn._utils.arrays import run_ids
from preflearn.preferences import CostMapping, Disjunctions, at_positions
from preflearn.solvers._problem import LinearProblem, Solution

_MAX_DISJUNCTION_ROUNDS = 50
_MAX_POSITION_ROUNDS = 8

_Solve = Callable[[LinearProblem, Solution | None], Solution]


def choose_arcs(problem: LinearProblem, solve: _Solve, tol: float) -> Solution:
    """Start from the mean of each disjunction's arcs, which is convex, then keep only the arc with the least loss."""
    blocks = problem.blocks
    choices = Disjunctions.of(problem.blocks)
    owner = run_ids(choices.offsets)
    summed = np.where(blocks.mapping == CostMapping.ANY, CostMapping.DISAGREEMENT, blocks.mapping)
    share = np.ones(len(blocks))
    share[choices.block] = 1 / np.diff(choices.offsets)[owner]
    solution = None
    n_iter = 0
    previous = np.inf
    for round_number in range(_MAX_DISJUNCTION_ROUNDS):
        chosen = replace(blocks, mapping=summed, cost=blocks.cost * share).subset(share > 0)
        solution = solve(replace(problem, blocks=chosen), solution)
        n_iter += solution.n_iter
        if solution.objective > previous * (1 - tol):
            break
        if round_number > 0:  # The first round's objective is that of the means, and so not comparable.
            previous = solution.objective
        margins = choices.leads(problem.linear.values(solution.theta)) - blocks.margin[choices.block] + 1
        order = np.lexsort((-margins, blocks.cost[choices.block] * problem.loss.value(margins), owner))
        share[choices.block] = 0
        share[choices.block[order[choices.offsets[:-1]]]] = 1
    assert solution is not None
    return replace(solution, duality_gap=None, n_iter=n_iter, memory=None)


def follow_positions(problem: LinearProblem, solve: _Solve, tol: float) -> Solution:
    """Start from typical costs. Positions then come from a mean of the solutions, as the last alone could cycle."""
    blocks = problem.blocks
    if not problem.linear.features.n_rows:  # The rows lie on a cluster.
        blocks.check_costs_are_fixed()
    solution = solve(replace(problem, blocks=blocks.with_typical_costs()), None)
    theta = solution.theta
    n_iter = solution.n_iter
    for round_number in range(1, _MAX_POSITION_ROUNDS + 1):
        previous = solution.objective
        solution = solve(replace(problem, blocks=at_positions(blocks, problem.linear.values(theta))), solution)
        theta = theta + (solution.theta - theta) / round_number
        n_iter += solution.n_iter
        if round_number > 1 and abs(solution.objective - previous) <= tol * previous:
            break
    return replace(solution, duality_gap=None, n_iter=n_iter, memory=None)
