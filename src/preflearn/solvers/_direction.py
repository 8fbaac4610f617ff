"""Newton directions by conjugate gradients, preconditioned by a Hessian formed from sampled arcs."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from preflearn._utils.types import Floats, Mask
from preflearn.solvers._linear_map import LinearMap
from preflearn.solvers._oracle import RiskExpansion
from preflearn.solvers._problem import LinearProblem
from preflearn.solvers._shard_expansion import ShardExpansion, arcs_to_sample

MAX_FORMED_PARAMETERS = 3000
_FEW_PARAMETERS = 50
_EXACT_PARAMETERS = 1100
_MAX_FORMED_VALUES = 1 << 26
_MAX_CG_STEPS = 300
_FORCING = 0.15
_TRUSTED_ARCS = 40  # Per parameter. A Hessian from so many is off by about the forcing term.
_NEGLIGIBLE_FLOPS = 3e7
_FLOPS_PER_READ = 12  # How many BLAS operations take as long as reading one number of X.

Preconditioner = Callable[[Floats], Floats]


def find_direction(
    linear: LinearMap,
    risk: RiskExpansion,
    C: float,
    diagonal: Floats,
    gradient: Floats,
    is_free: Mask,
    *,
    may_trust: bool,
) -> tuple[Floats, Preconditioner | None]:
    """Solve (diagonal + C · the risk's Hessian) d = −gradient, with d zero where a parameter is not free.

    With `may_trust`, a Hessian from enough sampled arcs stands in for the true one, which saves two passes over X.
    Its inverse is then returned too, as a function, for later steps.
    """

    def hessian_times(vector: Floats) -> Floats:
        return is_free * (diagonal * vector + C * risk.sum(ShardExpansion.hessian_times, vector))

    size = linear.n_parameters
    direction = np.zeros(size)
    residual = -gradient * is_free
    if risk.is_remote:
        n_rows = max(size, risk.sum(ShardExpansion.sketch_size))
        patience = 0.0 if size <= MAX_FORMED_PARAMETERS else np.inf
    else:
        # Forming a Hessian pays once the steps that it would save have cost as much as it does.
        n_rows = risk.sum(ShardExpansion.sketch_size)
        step_cost = _FLOPS_PER_READ * (2 * linear.features.n_stored + 30 * linear.n_nodes + 1e5)
        patience = (_forming_cost(n_rows, size) - _NEGLIGIBLE_FLOPS) / step_cost
    if patience > 8:
        build = _shared_preconditioner if _suits_shared(linear, risk) else _diagonal_preconditioner
        cheap = build(linear, risk, C, diagonal)
        steps = int(min(patience, _MAX_CG_STEPS))
        has_converged = _conjugate_gradients(hessian_times, cheap, is_free, direction, residual, steps)
        if has_converged or patience == np.inf:
            return direction, None
    if n_rows >= size or size**3 < _NEGLIGIBLE_FLOPS:
        gram = C * risk.sum(ShardExpansion.sketch_gram)
        gram[~is_free] = gram[:, ~is_free] = 0
        formed = _cholesky_solver(gram, diagonal)
        if may_trust and n_rows >= _TRUSTED_ARCS * size:
            return direction + is_free * formed(residual), formed
    else:
        formed = _woodbury_solver(np.vstack(risk.sum(ShardExpansion.sketch_rows)) * is_free, C, diagonal)
    _conjugate_gradients(hessian_times, formed, is_free, direction, residual, _MAX_CG_STEPS)
    return direction, None


def has_cheap_exact_hessian(problem: LinearProblem) -> bool:
    """Whether the whole Hessian costs little more than one from sampled arcs, which needs further steps."""
    linear = problem.linear
    size = linear.n_parameters
    n_rows = linear.features.n_rows
    is_small = _FEW_PARAMETERS < size <= _EXACT_PARAMETERS and 0 < n_rows <= 2 * arcs_to_sample(size)
    return is_small and linear.n_offsets <= size / 10 and not linear.features.is_sparse and problem.has_scores_apart


def exact_direction(risk: RiskExpansion, C: float, diagonal: Floats, gradient: Floats, is_free: Mask) -> Floats:
    gram = C * risk.sum(ShardExpansion.exact_gram)
    gram[~is_free] = gram[:, ~is_free] = 0
    return is_free * _cholesky_solver(gram, diagonal)(-gradient * is_free)


def _forming_cost(n_rows: int, size: int) -> float:
    rank = min(n_rows, size)
    if rank > MAX_FORMED_PARAMETERS or n_rows * size > _MAX_FORMED_VALUES:
        return np.inf
    return n_rows * size * (rank + 4 * _FLOPS_PER_READ) + rank**3 / 3


def _suits_shared(linear: LinearMap, risk: RiskExpansion) -> bool:
    """It takes the labels' curvatures for alike, which they are not where few nodes have any."""
    features = linear.features
    is_formable = not features.is_sparse and features.n_columns <= min(MAX_FORMED_PARAMETERS, features.n_rows)
    return linear.n_codes > 1 and is_formable and risk.totals.n_curved > linear.n_scores / 2


def _shared_preconditioner(linear: LinearMap, risk: RiskExpansion, C: float, diagonal: Floats) -> Preconditioner:
    """All labels see the same features, so one block of the Hessian serves for each. Kernels need it most."""
    first = linear.n_weights
    block = _cholesky_solver(C * risk.sum(ShardExpansion.shared_gram), np.ones(linear.features.n_columns))
    offsets = diagonal[first:] + C * risk.sum(ShardExpansion.offset_diagonal)

    def precondition(residual: Floats) -> Floats:
        by_code = residual[:first].reshape(-1, linear.n_codes)
        return np.append(block(by_code), residual[first:] / offsets)

    return precondition


def _diagonal_preconditioner(linear: LinearMap, risk: RiskExpansion, C: float, diagonal: Floats) -> Preconditioner:
    full = diagonal + C * risk.sum(ShardExpansion.sketch_diagonal)
    n_weights = linear.n_weights
    # The plain diagonal would spread out the many eigenvalues that the penalty holds at 1.
    full[:n_weights] = 0.99 + 0.01 * full[:n_weights]
    return lambda residual: residual / full


def _woodbury_solver(rows: Floats, C: float, diagonal: Floats) -> Preconditioner:
    """With fewer arcs than parameters, Woodbury's identity needs only a matrix between the arcs."""
    root = np.sqrt(np.maximum(diagonal, 1e-8 * C * np.einsum("ij,ij->j", rows, rows)))
    rows *= np.sqrt(C) / root
    between = _cholesky_solver(rows @ rows.T, np.ones(len(rows)))

    def solve(residual: Floats) -> Floats:
        scaled = residual / root
        return (scaled - between(rows @ scaled) @ rows) / root

    return solve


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
        curvature = search @ product
        if not curvature > 0:  # Rounding has taken over.
            if not solution.any():
                solution += search
            return True
        solution += size / curvature * search
        residual -= size / curvature * product
        preconditioned = is_free * precondition(residual)
        previous = size
        size = residual @ preconditioned
        search = preconditioned + size / previous * search
    return bool(size <= goal)
