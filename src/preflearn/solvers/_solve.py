"""Choose a solver and run it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from preflearn._utils.errors import InputError
from preflearn.losses import Hinge, Perceptron, SquaredHinge
from preflearn.preferences import CostMapping
from preflearn.solvers._direction import MAX_FORMED_PARAMETERS
from preflearn.solvers._disjunctive import alternate
from preflearn.solvers._dual import MAX_ARCS, solve_dual
from preflearn.solvers._newton import descend, solve_newton
from preflearn.solvers._online import solve_online
from preflearn.solvers._oracle import Oracle, local_oracle
from preflearn.solvers._problem import Problem, Solution

SOLVERS = ("auto", "newton", "dual", "online")
_NEWTON_PATIENCE, _WIDE_NEWTON_PATIENCE, _DUAL_PATIENCE = 60, 20, 15
_GENTLE_STIFFNESS = 3.0
_CROWDED_ARCS = 30  # Per parameter. So many are seldom separable.
_FORMED_LABEL_PARAMETERS = 400  # One dual update serves all labels of a row, so it wins sooner with several.


def solve(
    problem: Problem,
    C: float,
    *,
    solver: str,
    tol: float,
    max_iter: int,
    rng: np.random.RandomState,
    start: Solution | None = None,
    open_oracle: Callable[[Problem], AbstractContextManager[Oracle]] = local_oracle,
) -> Solution:
    """Minimise the objective, from an earlier solution if it has the right shape."""

    def newton(problem: Problem, *arguments: Any) -> Solution:
        with open_oracle(problem) as oracle:
            return (solve_newton if problem.loss.convex else descend)(problem, oracle, *arguments)

    options: dict[str, Any] = {"solver": solver, "max_iter": max_iter, "rng": rng, "open_oracle": open_oracle}
    if start is not None and len(start.theta) != problem.linear.n_parameters:
        start = None
    if solver == "online" or isinstance(problem.loss, Perceptron):
        return solve_online(problem, C, start, tol, max_iter, rng)
    if (problem.blocks.mapping == CostMapping.ANY).any():
        return alternate(problem, lambda chosen, start: solve(chosen, C, tol=tol, start=start, **options), tol)
    if not problem.loss.convex:
        start = solve(replace(problem, loss=Hinge()), C, tol=max(tol, 1e-2), start=start, **options)
        return newton(problem, C, start, tol, max_iter)
    n_arcs = int(problem.blocks.arc_counts.sum())
    if solver == "dual" and n_arcs > MAX_ARCS:
        raise InputError(
            f"The dual solver may store a coefficient per arc, and {n_arcs:,} arcs exceed its limit of "
            f'{MAX_ARCS:,}. Use solver="newton", which never lists them.'
        )
    linear = problem.linear
    suits_dual = type(problem.loss) in (Hinge, SquaredHinge) and n_arcs <= min(MAX_ARCS, 100 * linear.n_nodes)
    if solver == "newton" or (solver == "auto" and not suits_dual):
        return newton(problem, C, start, tol, max_iter)
    dual = partial(solve_dual, rng=rng)
    if solver == "dual":
        return dual(problem, C, start, tol, max_iter)

    # Newton steps crawl on nearly separable data, and coordinate ascent where many arcs must fail. So
    # the likelier solver goes first, the other gets a turn, and then the better of the two goes on.
    is_wide = linear.n_parameters > (MAX_FORMED_PARAMETERS if linear.n_codes == 1 else _FORMED_LABEL_PARAMETERS)
    turns: list[tuple[Callable[..., Solution], int]] = [(newton, _NEWTON_PATIENCE), (dual, _DUAL_PATIENCE)]
    if is_wide and n_arcs >= _CROWDED_ARCS * linear.n_parameters and not _is_gentle(problem, C):
        turns[0] = (newton, _WIDE_NEWTON_PATIENCE)
    elif is_wide:
        turns.reverse()
    results: list[tuple[Solution, Callable[..., Solution]]] = []
    n_iter = 0
    for method, patience in (*turns, (None, max_iter)):
        if method is None:
            start, method = min(results, key=lambda result: result[0].gap or 0)
        results.append((method(problem, C, start, tol, min(patience, max_iter - n_iter)), method))
        n_iter += results[-1][0].n_iter
        if results[-1][0].has_converged or n_iter == max_iter:
            break
    return replace(min(results, key=lambda result: result[0].gap or 0)[0], n_iter=n_iter)


def _is_gentle(problem: Problem, C: float) -> bool:
    """Whether labels meet only thresholds, and one update takes an arc to its bound. The dual then needs few sweeps."""
    blocks, linear = problem.blocks, problem.linear
    is_plain = blocks.n_thresholds > 0 and blocks.arc_counts.sum() <= linear.n_scores
    return bool(is_plain and C * blocks.cost.mean() * linear.features.squared_norms.mean() <= _GENTLE_STIFFNESS)
