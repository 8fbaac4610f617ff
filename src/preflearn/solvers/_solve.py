"""Choose a solver and run it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from preflearn._utils.errors import InputError
from preflearn.losses import Hinge, Perceptron, Softmax, SquaredHinge
from preflearn.preferences import CostMapping
from preflearn.solvers._alternation import choose_arcs, follow_positions
from preflearn.solvers._direction import MAX_FORMED_PARAMETERS
from preflearn.solvers._dual import MAX_ARCS, solve_dual
from preflearn.solvers._newton import descend, solve_newton
from preflearn.solvers._online import solve_online
from preflearn.solvers._oracle import Oracle, local_oracle
from preflearn.solvers._problem import LinearProblem, Solution

_NEWTON_TURN = 60
_WIDE_NEWTON_TURN = 20
_DUAL_TURN = 15
_DUAL_TURN_SWEEPS = 200  # Over all the arcs. They take about as long as Newton's turn.
_GENTLE_STIFFNESS = 3.0
_CROWDED_ARCS = 30  # Per parameter. So many are seldom separable.
_FORMED_LABEL_PARAMETERS = 400  # One dual update serves all labels of a row, so it wins sooner with several.

_Method = Callable[[LinearProblem, float, Solution | None, int], Solution]


@dataclass(frozen=True)
class Solver:
    name: str
    tol: float
    max_iter: int
    rng: np.random.RandomState
    open_oracle: Callable[[LinearProblem], AbstractContextManager[Oracle]] = local_oracle

    def solve(self, problem: LinearProblem, C: float, start: Solution | None = None) -> Solution:
        """Minimise the objective, from an earlier solution if it has the right shape."""
        if start is not None and len(start.theta) != problem.linear.n_parameters:
            start = None
        if problem.blocks.follows_positions:
            return follow_positions(problem, lambda fixed, start: self.solve(fixed, C, start), self.tol)
        if self.name == "online" or isinstance(problem.loss, Perceptron):
            return solve_online(problem, C, start, self.tol, self.max_iter, self.rng)
        if (problem.blocks.mapping == CostMapping.ANY).any():
            return choose_arcs(problem, lambda chosen, start: self.solve(chosen, C, start), self.tol)
        if not problem.loss.convex:
            start = replace(self, tol=max(self.tol, 1e-2)).solve(replace(problem, loss=Hinge()), C, start)
            with self.open_oracle(problem) as oracle:
                return descend(problem, oracle, C, start, self.tol, self.max_iter)
        if self.name == "dual":
            _check_dual(problem)
            return self._dual(problem, C, start, self.max_iter)
        if self.name == "newton" or not _suits_dual(problem):
            return self._newton(problem, C, start, self.max_iter)
        return self._take_turns(problem, C, start)

    def _take_turns(self, problem: LinearProblem, C: float, start: Solution | None) -> Solution:
        """Newton steps crawl on nearly separable data, and coordinate ascent where many arcs must fail.

        So the likelier solver goes first, the other gets a turn, and then the better of the two goes on.
        """
        work = _DUAL_TURN_SWEEPS * max(problem.linear.n_nodes, _n_arcs(problem))
        is_wide = _is_wide(problem)
        dual_leads = is_wide and (not _is_crowded(problem) or _is_gentle(problem, C))
        newton_length = _WIDE_NEWTON_TURN if is_wide and not dual_leads else _NEWTON_TURN
        # Each solver as it runs to the end, as it takes its turn, and the iterations in that turn.
        turns: list[tuple[_Method, _Method, int]] = [
            (self._newton, self._newton, newton_length),
            (self._dual, partial(self._dual, max_work=work), _DUAL_TURN),
        ]
        results: list[tuple[Solution, _Method]] = []
        n_iter = 0
        for method, take_turn, length in reversed(turns) if dual_leads else turns:
            solution = self._turn(partial(take_turn, problem, C), start, length, self.max_iter - n_iter)
            results.append((solution, method))
            n_iter += solution.n_iter
            if solution.has_converged or n_iter == self.max_iter:
                break
        best, method = min(results, key=lambda result: _duality_gap(result[0]))
        if not best.has_converged and n_iter < self.max_iter:
            solution = method(problem, C, best, self.max_iter - n_iter)
            best = min(best, solution, key=_duality_gap)
            n_iter += solution.n_iter
        return replace(best, n_iter=n_iter)

    def _turn(
        self, run: Callable[[Solution | None, int], Solution], start: Solution | None, length: int, max_iter: int
    ) -> Solution:
        """Run `length` iterations, and repeat that while one more turn at the same pace would close the duality gap."""
        solution = run(start, min(length, max_iter))
        duality_gap_before = 1.0
        while solution.n_iter < max_iter:
            duality_gap = _duality_gap(solution)
            next_duality_gap = duality_gap**2 / duality_gap_before
            if duality_gap <= self.tol or next_duality_gap > self.tol:
                break
            duality_gap_before = duality_gap
            more = run(solution, min(length, max_iter - solution.n_iter))
            solution = replace(min(solution, more, key=_duality_gap), n_iter=solution.n_iter + more.n_iter)
        return solution

    def _newton(self, problem: LinearProblem, C: float, start: Solution | None, max_iter: int) -> Solution:
        with self.open_oracle(problem) as oracle:
            return solve_newton(problem, oracle, C, start, self.tol, max_iter)

    def _dual(
        self, problem: LinearProblem, C: float, start: Solution | None, max_iter: int, max_work: float = np.inf
    ) -> Solution:
        return solve_dual(problem, C, start, self.tol, max_iter, self.rng, max_work)


def _duality_gap(solution: Solution) -> float:
    return solution.duality_gap or 0.0


def _n_arcs(problem: LinearProblem) -> int:
    return int(problem.blocks.arc_counts.sum())


def _check_dual(problem: LinearProblem) -> None:
    if isinstance(problem.loss, Softmax):
        raise InputError('solver="dual" does not take loss="softmax". Use solver="auto" or "newton".')
    if _n_arcs(problem) > MAX_ARCS:
        raise InputError(
            f"The dual solver may store a coefficient per arc, and {_n_arcs(problem):,} arcs exceed its limit of "
            f'{MAX_ARCS:,}. Use solver="newton", which never lists them.'
        )


def _suits_dual(problem: LinearProblem) -> bool:
    has_closed_form = type(problem.loss) in (Hinge, SquaredHinge)
    return has_closed_form and _n_arcs(problem) <= min(MAX_ARCS, 100 * problem.linear.n_nodes)


def _is_wide(problem: LinearProblem) -> bool:
    """Whether a Hessian is too large to be worth forming."""
    linear = problem.linear
    return linear.n_parameters > (MAX_FORMED_PARAMETERS if linear.n_codes == 1 else _FORMED_LABEL_PARAMETERS)


def _is_crowded(problem: LinearProblem) -> bool:
    return _n_arcs(problem) >= _CROWDED_ARCS * problem.linear.n_parameters


def _is_gentle(problem: LinearProblem, C: float) -> bool:
    """Whether labels meet only thresholds, and one update takes an arc to its bound. The dual then needs few sweeps."""
    blocks = problem.blocks
    linear = problem.linear
    is_plain = blocks.n_thresholds > 0 and _n_arcs(problem) <= linear.n_scores
    if not is_plain:
        return False
    stiffness = C * blocks.cost.mean() * linear.features.squared_norms.mean()
    return bool(stiffness <= _GENTLE_STIFFNESS)
