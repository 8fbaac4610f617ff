"""Disjunctions make the objective non-convex. Alternate between choosing their arcs and solving."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from preflearn._utils.arrays import run_ids
from preflearn.preferences import CostMapping, Disjunctions
from preflearn.solvers._problem import Problem, Solution

_MAX_ROUNDS = 50


def alternate(problem: Problem, solve: Callable[[Problem, Solution | None], Solution], tol: float) -> Solution:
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
    for round_number in range(_MAX_ROUNDS):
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
    return replace(solution, gap=None, n_iter=n_iter, memory=None)
