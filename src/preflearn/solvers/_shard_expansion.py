"""The risk of some rows at one value of the parameters. Whatever it returns adds up over sets of rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from preflearn._utils.types import Floats, Matrix
from preflearn.risk import Sketch, Tangents, list_tangents
from preflearn.solvers._balance import flows_between_offsets, share_per_arc
from preflearn.solvers._problem import LinearProblem

_CACHED_VALUES = 1 << 17


@dataclass(frozen=True)
class Totals:
    """As in `RiskEvaluation`."""

    exact: float
    smoothed: float
    minorant: float
    n_curved: int

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            self.exact + other.exact,
            self.smoothed + other.smoothed,
            self.minorant + other.minorant,
            self.n_curved + other.n_curved,
        )


@dataclass(frozen=True)
class Gradient:
    """The gradient by the parameters, and two sizes of that by the nodes, against which offsets are judged."""

    by_parameter: Floats
    steepest_node: float = 0.0
    total_flow: float = 0.0

    def __add__(self, other: "Gradient") -> "Gradient":
        return Gradient(
            self.by_parameter + other.by_parameter,
            max(self.steepest_node, other.steepest_node),
            self.total_flow + other.total_flow,
        )


class ShardExpansion:
    """J is the linear map's Jacobian and Λ the risk's Hessian over the nodes. The sketch samples `n_sampled` arcs."""

    def __init__(self, problem: LinearProblem, values: Floats, width: float, n_sampled: int) -> None:
        self.problem = problem
        self.values = values
        self.width = width
        self.n_sampled = n_sampled
        self._linear = problem.linear
        self._risk = problem.risk.evaluate(values, width)

    @classmethod
    def at(cls, problem: LinearProblem, theta: Floats, width: float, n_sampled: int) -> "ShardExpansion":
        values = problem.linear.values(theta) if theta.any() else np.zeros(problem.linear.n_nodes)
        return cls(problem, values, width, n_sampled)

    def totals(self) -> Totals:
        risk = self._risk
        return Totals(risk.exact, risk.smoothed, risk.minorant, int(np.count_nonzero(risk.curved_nodes)))

    def gradient(self) -> Gradient:
        by_parameter = self._linear.adjoint(self._risk.gradient)
        if not self._linear.n_offsets:
            return Gradient(by_parameter)
        sizes = np.abs(self._risk.gradient)
        return Gradient(by_parameter, sizes.max(), sizes.sum())

    def offset_flows(self, thinning: int) -> Matrix:
        """Return what flows from each offset to each other, along the arcs of `LinearProblem.crossing_blocks`."""
        size = self._linear.n_offsets + 1
        flows = (
            flows_between_offsets(self._linear, arcs.winner, arcs.loser, arcs.flow) for arcs in self._tangents(thinning)
        )
        return sum(flows, sparse.csr_array((size, size)))

    def cancelled(self, thinning: int, shares: Matrix) -> Floats:
        """Return the gradient, then the height, of the part of the minorant plane that these shares make up."""
        gradient = np.zeros(self._linear.n_nodes)
        height = 0.0
        for arcs in self._tangents(thinning):
            share = share_per_arc(self._linear, shares, arcs.winner, arcs.loser)
            np.subtract.at(gradient, arcs.winner, share * arcs.flow)
            np.add.at(gradient, arcs.loser, share * arcs.flow)
            height += float(share @ arcs.height)
        return np.append(self._linear.adjoint(gradient), height)

    def _tangents(self, thinning: int) -> Iterator[Tangents]:
        return list_tangents(self.problem.crossing_blocks(thinning), self.problem.loss, self.values, self.width)

    def slope_along(self, change: Floats) -> float:
        return float(self._risk.gradient @ change) if self._risk.smoothed < 1e200 else np.inf

    def hessian_times(self, vector: Floats) -> Floats:
        """Return JᵀΛJ times a vector."""
        change = self._linear.values(vector, self._risk.curved_nodes)
        return self._linear.adjoint(self._curvature_times(change))

    def sketch_size(self) -> int:
        return sum(product[0].shape[0] for product in self._sketch)

    def sketch_diagonal(self) -> Floats:
        """Return about the diagonal of JᵀΛJ."""
        per_node = np.zeros(self._linear.n_nodes)
        for product in self._sketch:
            sums = np.ones(product[0].shape[0])
            for factor in product:
                sums = sums @ factor.power(2)
            per_node += sums
        return self._linear.squared_adjoint(per_node)

    def sketch_rows(self) -> list[Floats]:
        """Return matrices A whose AᵀA sum to about JᵀΛJ."""
        return list(self._sketch_in_parts())

    def _sketch_in_parts(self) -> Iterator[Floats]:
        # Parts that fit the processor's cache are faster than one fresh block of memory.
        n_rows = max(_CACHED_VALUES // self._linear.n_parameters, 4 * self._linear.n_parameters)
        jacobian_rows = self._linear.jacobian_rows
        plain = []
        for *mixtures, last in self._sketch:
            if mixtures:
                rows = jacobian_rows(last)
                for mixture in reversed(mixtures):
                    rows = mixture @ rows
                yield rows
            else:
                plain.append(last)
        if plain:
            arcs = plain[0].tocsr() if len(plain) == 1 else sparse.vstack(plain, format="csr")
            for start in range(0, max(arcs.shape[0], 1), n_rows):
                yield jacobian_rows(_rows_between(arcs, start, start + n_rows))

    def sketch_gram(self) -> Floats:
        """Return about JᵀΛJ."""
        size = self._linear.n_parameters
        return reduce(np.add, (rows.T @ rows for rows in self._sketch_in_parts()), np.zeros((size, size)))

    def exact_gram(self) -> Floats:
        """Return JᵀΛJ where scores meet only thresholds. Λ is then diagonal among the scores, so no arc is listed."""
        linear = self._linear
        n_rows = self._linear.n_scores
        curvature = self._risk.hessian_diagonal()[:n_rows]
        X = linear.features.matrix
        curved = np.flatnonzero(curvature > 0)
        rows = X[curved] * np.sqrt(curvature[curved, None])
        steps = np.eye(linear.n_offsets, linear.n_parameters, linear.n_weights)
        no_row = np.zeros(linear.n_nodes, bool)
        by_step = np.array([self._curvature_times(linear.values(step, no_row)) for step in steps])
        across = (by_step[:, curved] / np.sqrt(curvature[curved])) @ rows
        between_offsets = np.array([linear.offset_adjoint(change) for change in by_step])
        return np.block([[rows.T @ rows, across.T], [across, between_offsets]])

    def shared_gram(self) -> Floats:
        """Return the mean, over the codes, of the block of about JᵀΛJ that each has with itself."""
        linear = self._linear
        curvature = np.maximum(self._risk.hessian_diagonal()[: linear.n_scores], 0).reshape(-1, linear.n_labels)
        per_row = (curvature if linear.coding is None else curvature @ linear.coding**2).mean(axis=1)
        return linear.features.weighted_gram(per_row)

    def offset_diagonal(self) -> Floats:
        return self._linear.offset_adjoint(np.maximum(self._risk.hessian_diagonal(), 0))

    def _curvature_times(self, change: Floats) -> Floats:
        return reduce(np.add, (curvature.apply(change) for curvature in self._risk.curvatures))

    @cached_property
    def _sketch(self) -> Sketch:
        # Sampling affects only speed. A seed from the point itself differs between steps, yet repeats on any worker.
        rng = np.random.default_rng(np.float32(self._risk.smoothed % 1e30).view(np.uint32))
        return [product for part in self._risk.curvatures for product in part.sketch(self.n_sampled, rng)]


def _rows_between(matrix: Matrix, start: int, stop: int) -> Matrix:
    """SciPy's own slicing copies, and looks at every column index."""
    starts = matrix.indptr[start : stop + 1]
    entries = slice(starts[0], starts[-1])
    parts = matrix.data[entries], matrix.indices[entries], starts - starts[0]
    return sparse.csr_array(parts, shape=(len(starts) - 1, matrix.shape[1]))


def arcs_to_sample(n_parameters: int) -> int:
    return int(np.clip(1e6 / n_parameters, 4 * n_parameters, 60 * n_parameters)) + 1000
