"""Newton directions by conjugate gradients, preconditioned by a Hessian formed from sampled arcs."""

from collections.abc import Callable
from functools import reduce

import numpy as np
from scipy import linalg, sparse

from preflearn._types import Floats, Mask
from preflearn.risk._interface import Curvature, Sketch
from preflearn.scorers._linear import LinearScorer

MAX_FORMED_PARAMETERS = 3000
_MAX_CG_STEPS = 300
_FORCING = 0.15
_FLOPS_PER_READ = 12  # How many BLAS operations take as long as reading one number of X.

Preconditioner = Callable[[Floats], Floats]


class DirectionFinder:
    """Solves (D + C · JᵀΛJ) d = −g, where J is the scorer's Jacobian and Λ the risk's Hessian."""

    def __init__(self, scorer: LinearScorer, C: float) -> None:
        self._scorer, self._C = scorer, C
        self._rng = np.random.default_rng(0)  # Sampling affects only speed, so it needs no user's seed.
        size = scorer.n_parameters
        self._n_sampled = int(np.clip(1e6 / size, 4 * size, 60 * size)) + 1000
        # Forming a Hessian pays once the steps that it would save have cost as much as it does.
        forming = self._n_sampled * size * (size + 4 * _FLOPS_PER_READ) + size**3 / 3
        stepping = _FLOPS_PER_READ * (2 * scorer.features.n_stored + 30 * scorer.n_nodes + 2 * size**2 + 1e5)
        self._patience = int(forming / stepping) if size <= MAX_FORMED_PARAMETERS else _MAX_CG_STEPS
        self._formed: Preconditioner | None = None

    def find(self, curvatures: tuple[Curvature, ...], gradient: Floats, diagonal: Floats, is_free: Mask) -> Floats:
        """Return the direction, which is zero where a parameter is not free."""
        scorer = self._scorer
        needed = np.zeros(scorer.n_nodes, dtype=bool)
        for curvature in curvatures:
            curvature.mark_nodes(needed)

        def hessian_times(vector: Floats) -> Floats:
            change = scorer.values(vector, needed)
            bent = reduce(np.add, (curvature.apply(change) for curvature in curvatures))
            return is_free * (diagonal * vector + self._C * scorer.adjoint(bent))

        direction, residual = np.zeros(len(gradient)), -gradient * is_free
        if self._patience > 2:
            cheap = self._formed or self._diagonal_preconditioner(curvatures, diagonal)
            is_solved = _conjugate_gradients(hessian_times, cheap, is_free, direction, residual, self._patience)
            if is_solved or scorer.n_parameters > MAX_FORMED_PARAMETERS:
                return direction
        self._formed = self._form_preconditioner(curvatures, diagonal, is_free)
        _conjugate_gradients(hessian_times, self._formed, is_free, direction, residual, _MAX_CG_STEPS)
        return direction

    def _sketch(self, curvatures: tuple[Curvature, ...], n_rows: int) -> Sketch:
        return [product for curvature in curvatures for product in curvature.sketch(n_rows, self._rng)]

    def _diagonal_preconditioner(self, curvatures: tuple[Curvature, ...], diagonal: Floats) -> Preconditioner:
        node_diagonal = np.zeros(self._scorer.n_nodes)
        for product in self._sketch(curvatures, self._scorer.n_nodes):
            column_sums = np.ones(product[0].shape[0])
            for factor in product:
                column_sums = column_sums @ factor.power(2)
            node_diagonal += column_sums
        full = diagonal + self._C * self._scorer.squared_adjoint(node_diagonal)
        # The plain diagonal would spread out the many eigenvalues that the penalty holds at 1.
        n_weights = self._scorer.n_weights
        full[:n_weights] = 0.99 + 0.01 * full[:n_weights]
        return lambda residual: residual / full

    def _form_preconditioner(self, curvatures: tuple[Curvature, ...], diagonal: Floats, is_free: Mask) -> Preconditioner:
        sketch = self._sketch(curvatures, self._n_sampled)
        plain = [product[0] for product in sketch if len(product) == 1]
        sketch = [product for product in sketch if len(product) > 1]
        if plain:
            sketch.append((plain[0] if len(plain) == 1 else sparse.vstack(plain, format="csr"),))
        hessian = np.zeros((len(diagonal), len(diagonal)))
        for *mixtures, last in sketch:
            rows = self._scorer.jacobian_rows(last)
            for mixture in reversed(mixtures):
                rows = mixture @ rows
            hessian += rows.T @ rows
        hessian *= self._C
        if not np.isfinite(hessian.trace()):
            raise FloatingPointError("The Hessian overflowed. Scale the features, or lower C.")
        hessian[~is_free] = hessian[:, ~is_free] = 0
        # The relative part outweighs rounding, which could otherwise hide D under huge features.
        np.fill_diagonal(hessian, hessian.diagonal() * (1 + 1e-11) + diagonal)
        factor = linalg.cho_factor(hessian.T, overwrite_a=True, check_finite=False)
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
