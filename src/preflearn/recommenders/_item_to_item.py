"""A ridge regression of each item on the other items that users have (Steck's EASE, 2019)."""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse

from preflearn._utils.progress import report_progress
from preflearn._utils.types import Array, Matrix

MAX_INPUTS = 10_000
"""Only so many of the most popular items predict others. Every item is predicted."""
N_KEPT = 1000
_MAX_WEIGHTS, _BLOCK = 10_000_000, 512


def fit_item_weights(X: Matrix, ridge: float) -> Matrix:
    """Return sparse weights, such that `X @ weights` predicts the users × items table X.

    Each item keeps its N_KEPT largest in size, or fewer in a very large catalogue.
    """
    X, n_items = sparse.csc_array(X, dtype=np.float32), X.shape[1]
    inputs = np.sort(np.argsort(-np.diff(X.indptr), kind="stable")[:MAX_INPUTS])
    place = np.full(n_items, -1)
    place[inputs] = np.arange(len(inputs))
    regress, n_kept = _ridge_solver(X[:, inputs], ridge), min(N_KEPT, len(inputs), max(20, _MAX_WEIGHTS // n_items))
    sources, weights = np.empty((n_items, n_kept), dtype=np.int32), np.empty((n_items, n_kept), dtype=np.float32)
    for start in range(0, n_items, _BLOCK):
        report_progress("Training", start / n_items)
        block = slice(start, start + _BLOCK)
        found, rows = regress(X[:, block].T), np.flatnonzero(place[block] >= 0)
        # Taking an item out of its own inputs only scales the other weights, by 1 / (1 − its own).
        own = rows, place[block][rows]
        found[rows] /= np.maximum(1 - found[own], 1e-6)[:, None]
        found[own] = 0
        kept = np.argpartition(-np.abs(found), n_kept - 1, axis=1)[:, :n_kept]
        sources[block], weights[block] = inputs[kept], np.take_along_axis(found, kept, axis=1)
    starts = np.arange(n_items + 1, dtype=np.int32) * n_kept
    by_source = sparse.csc_array((weights.ravel(), sources.ravel(), starts), shape=(n_items, n_items)).tocsr()
    by_source.eliminate_zeros()
    return by_source


def seconds_for_item_weights(n_users: int, n_items: int, n_rows: int) -> float:
    """Foresee roughly how long `fit_item_weights` takes on one core: to invert, to regress, and to keep the largest."""
    n_inputs = min(n_items, MAX_INPUTS)
    regressing = 1e-9 * n_rows * n_inputs if n_users < n_inputs else 2e-11 * n_items * n_inputs**2
    return 3e-11 * min(n_users, n_inputs) ** 3 + regressing + 1.5e-8 * n_items * n_inputs


def _ridge_solver(X: Matrix, ridge: float) -> Callable[[Matrix], Array]:
    """Return a function from a row per target to a row of weights each. It inverts the smaller of XᵀX and XXᵀ."""
    if X.shape[0] < X.shape[1]:
        by_user = np.ascontiguousarray((X.T @ _inverse(X.T, ridge)).T)
        return lambda targets: targets @ by_user
    inverse, rows = _inverse(X, ridge), X.tocsr()
    return lambda targets: (targets @ rows).toarray() @ inverse


def _inverse(X: Matrix, ridge: float) -> Array:
    """Return (XᵀX + ridge · I)⁻¹, holding one dense matrix in double precision."""
    columns, rows, size = sparse.csc_array(X), sparse.csr_array(X), X.shape[1]
    gram = np.empty((size, size))
    for start in range(0, size, _BLOCK):
        gram[start : start + _BLOCK] = (columns[:, start : start + _BLOCK].T.astype(np.float64) @ rows).toarray()
    gram[np.diag_indices(size)] += ridge
    factor = linalg.cholesky(gram.T, lower=True, overwrite_a=True)
    lower = linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse = lower.T.astype(np.float32, order="C")
    inverse += lower
    inverse[np.diag_indices(size)] /= 2
    return inverse
