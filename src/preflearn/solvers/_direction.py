"""Newton directions by conjugate gradients, preconditioned by a Hessian formed from sampled arcs."""

from collections.abc import Callable
from functools import reduce

import numpy as np
from scipy import linalg, sparse

from preflearn._types import Floats, Mask
from preflearn.risk._interface import Evaluation, Sketch
from preflearn.scorers._linear import LinearScorer

MAX_FORMED_PARAMETERS = 3000
_MAX_FORMED_VALUES = 1 << 26
_MAX_CG_STEPS = 300
_FORCING = 0.15
_NEGLIGIBLE_FLOPS = 3e7
_FLOPS_PER_READ = 12  # How many BLAS operations take as long as reading one number of X.

Preconditioner = Callable[[Floats], Floats]


class DirectionFinder:
    """Solves (D + C · JᵀΛJ) d = −g, where J is the scorer's Jacobian and Λ the risk's Hessian."""

    def __init__(self, scorer: LinearScorer) -> None:
        self._scorer = scorer
        self._rng = np.random.default_rng(0)  # Sampling affects only speed, so it needs no user's seed.
        size = scorer.n_parameters
        self._n_sampled = int(np.clip(1e6 / size, 4 * size, 60 * size)) + 1000
        self._step_cost = _FLOPS_PER_READ * (2 * scorer.features.n_stored + 30 * scorer.n_nodes + 1e5)

    def find(self, risk: Evaluation, C: float, diagonal: Floats, gradient: Floats, is_free: Mask) -> Floats:
        """Return the direction, which is zero where a parameter is not free."""
        scorer = self._scorer

        def hessian_times(vector: Floats) -> Floats:
            change = scorer.values(vector, risk.bent_nodes)
            bent = reduce(np.add, (curvature.apply(change) for curvature in risk.curvatures))
            return is_free * (diagonal * vector + C * scorer.adjoint(bent))

        direction, residual = np.zeros(len(gradient)), -gradient * is_free
        sketch = [product for part in risk.curvatures for product in part.sketch(self._n_sampled, self._rng)]
        # Forming a Hessian pays once the steps that it would save have cost as much as it does.
        patience = (self._forming_cost(sketch) - _NEGLIGIBLE_FLOPS) / self._step_cost
        if patience > 8:
            cheap = self._diagonal_preconditioner(sketch, C, diagonal)
            steps = int(min(patience, _MAX_CG_STEPS))
            if _conjugate_gradients(hessian_times, cheap, is_free, direction, residual, steps) or patience == np.inf:
                return direction
        formed = self._formed_preconditioner(sketch, C, diagonal, is_free)
        _conjugate_gradients(hessian_times, formed, is_free, direction, residual, _MAX_CG_STEPS)
        return direction

    def _forming_cost(self, sketch: Sketch) -> float:
        n_rows, size = sum(product[0].shape[0] for product in sketch), self._scorer.n_parameters
        rank = min(n_rows, size)
        if rank > MAX_FORMED_PARAMETERS or n_rows * size > _MAX_FORMED_VALUES:
            return np.inf
        return n_rows * size * (rank + 4 * _FLOPS_PER_READ) + rank**3 / 3

    def _diagonal_preconditioner(self, sketch: Sketch, C: float, diagonal: Floats) -> Preconditioner:
        node_diagonal = np.zeros(self._scorer.n_nodes)
        for product in sketch:
            node_diagonal += reduce(lambda sums, factor: sums @ factor.power(2), product, np.ones(product[0].shape[0]))
        full = diagonal + C * self._scorer.squared_adjoint(node_diagonal)
        # The plain diagonal would spread out the many eigenvalues that the penalty holds at 1.
        n_weights = self._scorer.n_weights
        full[:n_weights] = 0.99 + 0.01 * full[:n_weights]
        return lambda residual: residual / full

    def _formed_preconditioner(self, sketch: Sketch, C: float, diagonal: Floats, is_free: Mask) -> Preconditioner:
        rows = self._sketched_rows(sketch)
        rows[:, ~is_free] = 0
        n_rows, size = rows.shape
        if n_rows >= size or size**3 < _NEGLIGIBLE_FLOPS:
            return _cholesky_solver(C * (rows.T @ rows), diagonal)

        # With fewer arcs than parameters, Woodbury's identity needs only a matrix between the arcs.
        root = np.sqrt(np.maximum(diagonal, 1e-8 * C * np.einsum("ij,ij->j", rows, rows)))
        rows *= np.sqrt(C) / root
        between = _cholesky_solver(rows @ rows.T, np.ones(n_rows))
        return lambda residual: (residual / root - between(rows @ (residual / root)) @ rows) / root

    def _sketched_rows(self, sketch: Sketch) -> Floats:
        """Return A with AᵀA about JᵀΛJ."""
        plain = [product[0] for product in sketch if len(product) == 1]
        products = [product for product in sketch if len(product) > 1]
        if plain:
            products.append((plain[0] if len(plain) == 1 else sparse.vstack(plain, format="csr"),))
        parts = [
            reduce(lambda rows, mixture: mixture @ rows, reversed(mixtures), self._scorer.jacobian_rows(last))
            for *mixtures, last in products
        ]
        return parts[0] if len(parts) == 1 else np.vstack(parts)


def _cholesky_solver(gram: Floats, diagonal: Floats) -> Preconditioner:
    if not np.isfinite(gram.trace()):
        raise FloatingPointError("The Hessian overflowed. Scale the features, or lower C.")
    # The relative part outweighs rounding, which could otherwise hide the diagonal under huge features.
    np.fill_diagonal(gram, gram.diagonal() * (1 + 1e-11) + diagonal)
    factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
    return lambda residual: linalg.cho_solve(factor, residual, check_finite=False)


def _conjugate_gradients(
    times: Callable[[Floats], Floats],
    precondition: Preconditioner,
    is_free: Mask,
    solution: Floats,
    residual: Floats,
    max_steps: int,
) -> bool:
    """Improve `solution` and its `residual` in place, and say whether that sufficed."""
    search = is_free * precondition(residual)
    size = residual @ search
    goal = _FORCING**2 * size
    for _ in range(max_steps):
        if size <= goal:
            return True
        product = times(search)
        bend = search @ product
        if not bend > 0:  # Rounding has taken over.
            if not solution.any():
                solution += search
            return True
        solution += size / bend * search
        residual -= size / bend * product
        preconditioned = is_free * precondition(residual)
        size, previous = residual @ preconditioned, size
        search = preconditioned + size / previous * search
    return bool(size <= goal)
