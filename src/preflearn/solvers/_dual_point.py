"""The lower bound that the dual solver's coefficients prove."""

from dataclasses import dataclass, replace

from preflearn._utils.arrays import sum_by
from preflearn._utils.types import Floats, Ints
from preflearn.risk import Arcs
from preflearn.solvers._adatron import OWN_GRAPH
from preflearn.solvers._balance import flows_between_offsets, share_per_arc, shares_to_cancel
from preflearn.solvers._problem import LinearProblem


@dataclass(frozen=True)
class DualPoint:
    """Coefficients α within their bounds. If the offsets balance, its bound is their gain less ½‖Σ α·ψ‖²."""

    problem: LinearProblem
    C: float
    arcs: Arcs
    graph: Ints
    alpha: Floats
    gains: Floats
    """Each arc's part of the gain that is linear in its α."""
    squared_share: Floats
    """Under the squared hinge, each arc's share of its graph's budget, whose square is taken off the gain. Else 0."""
    is_scaled: bool = False
    """Whether α has changed since the solver summed it into the weights."""

    def scaled(self, factor: Floats) -> "DualPoint":
        return replace(
            self,
            alpha=factor * self.alpha,
            gains=factor * self.gains,
            squared_share=factor * self.squared_share,
            is_scaled=True,
        )

    def estimated_bound(self, theta: Floats) -> float:
        """Return the Lagrangian at the solver's own offsets, less about what their imbalance will cost."""
        problem = self.problem
        slope = self._offset_gradient()
        from_offsets = slope @ theta[problem.linear.n_weights :] - problem.imbalance(theta, slope)
        penalty = self._penalty() if self.is_scaled else problem.penalty(theta)
        return float(self._gain() - penalty + from_offsets)

    def lower_bound(self) -> float:
        linear = self.problem.linear
        arcs = self.arcs
        point = self
        if linear.n_offsets:
            flows = flows_between_offsets(linear, arcs.winner, arcs.loser, self.alpha)
            shares = shares_to_cancel(linear, flows, self._offset_gradient(), self.alpha.sum())
            if shares is None:
                return 0.0
            point = self.scaled(1 - share_per_arc(linear, shares, arcs.winner, arcs.loser))
        return point._gain() - point._penalty()

    def _offset_gradient(self) -> Floats:
        return self.problem.linear.offset_adjoint_of_flows(*self.arcs.ends, self.alpha)

    def _penalty(self) -> float:
        weights = self.problem.linear.weights_of_flows(*self.arcs.ends, self.alpha)
        return self.problem.penalty(weights.ravel(order="K"))

    def _gain(self) -> float:
        is_own = self.graph == OWN_GRAPH
        load = sum_by(self.graph[~is_own], self.squared_share[~is_own], 0)
        squares = load @ load + self.alpha[is_own] @ self.squared_share[is_own]
        return float(self.gains.sum() - squares / (4 * self.C))
