"""Variances of very many scores, from random draws, where a matrix between all items would be too slow to invert.

A draw of the errors is x = H⁻¹b, for a random gradient b. Most of an item's error is its *own* part b/diag(H), whose
variance is known exactly. Only the rest, which comes from not knowing its opponents, is estimated from the draws.
"""

import numpy as np

from preflearn._utils.progress import report_progress
from preflearn._utils.types import Floats, Matrix

_BATCH = 16
_MAX_DRAWS = 256
_RELATIVE_ERROR = 0.02  # The standard error that 9 in 10 deviations must reach.
_TOL = 1e-3


def sampled_variances(precision: Matrix, root: Matrix, n_items: int, is_inverse: bool) -> tuple[Floats, Floats]:
    """Return the diagonal of H⁻¹RᵀRH⁻¹ for centred scores, and the part of it that items may share.

    `is_inverse` says that RᵀR is a multiple of H, which makes the two parts of an error uncorrelated.
    """
    rng = np.random.default_rng(0)
    diagonal = np.maximum(precision.diagonal(), 1e-300)
    own = np.bincount(root.indices, root.data**2, len(diagonal)) / diagonal / diagonal
    shared, total, squares = np.zeros((3, len(diagonal)))
    for n_draws in range(_BATCH, _MAX_DRAWS + 1, _BATCH):
        report_progress("Intervals", n_draws / _MAX_DRAWS)
        signs = 2.0 * rng.integers(2, size=(root.shape[0], _BATCH), dtype=np.int8) - 1
        gradients = root.T @ signs
        errors = _solve(precision, diagonal, gradients)
        own_errors = gradients / diagonal[:, None]
        errors[:n_items] -= errors[:n_items].mean(axis=0)
        rest = errors - own_errors
        terms = rest**2 if is_inverse else errors**2 - own_errors**2
        shared += (rest**2).sum(axis=1)
        total += terms.sum(axis=1)
        squares += (terms**2).sum(axis=1)
        variances = np.maximum(own + total / n_draws, 0)
        standard_errors = np.sqrt(np.maximum(squares - total**2 / n_draws, 0)) / n_draws
        if np.mean(standard_errors <= 2 * _RELATIVE_ERROR * variances) >= 0.9:
            break
    return variances, np.minimum(shared / n_draws, variances)


def _solve(matrix: Matrix, diagonal: Floats, sides: Floats) -> Floats:
    """Run preconditioned conjugate gradients on all columns at once, so that the matrix is read once a step."""
    scales = 1 / np.sqrt(diagonal)[:, None]
    solution = np.zeros_like(sides)
    residual = sides * scales
    direction = residual.copy()
    size = np.einsum("ij,ij->j", residual, residual)
    # The least determined directions matter most, and hold only about one item's worth of the residual.
    goal = _TOL * size / len(sides)
    for _ in range(len(sides)):
        if (size <= goal).all():
            break
        image = scales * (matrix @ (scales * direction))
        step = size / np.maximum(np.einsum("ij,ij->j", direction, image), 1e-300)
        solution += step * direction
        residual -= step * image
        before = size
        size = np.einsum("ij,ij->j", residual, residual)
        direction = residual + size / np.maximum(before, 1e-300) * direction
    return scales * solution
