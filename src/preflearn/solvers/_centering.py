"""Centre the features where offsets can make up for it. Far from the origin, the weights would drag them along."""

import numpy as np
from scipy import sparse

from preflearn._utils.types import Array, Floats, Matrix

_SAMPLED_ROWS = 100
_FAR = 1000  # Standard deviations, or units if those are larger.


def has_far_column(X: Matrix) -> bool:
    """Say from a few rows whether a column lies so far from 0 that rounding would hide its differences."""
    sample = X[:: 1 + X.shape[0] // _SAMPLED_ROWS]
    if sparse.issparse(sample):
        sample = sample[:, np.unique(sample.indices[np.abs(sample.data) > _FAR])].toarray()
    deviations = sample.std(axis=0, dtype=np.float64)
    return bool((np.abs(sample.mean(axis=0, dtype=np.float64)) > _FAR * np.maximum(deviations, 1)).any())


def column_totals(X: Matrix, weight: Floats) -> Floats:
    """Return three rows of weighted sums per column: of its values, of its stored cells, and of all its cells."""
    everywhere = np.full(X.shape[1], weight.sum())
    if not sparse.issparse(X):
        shares = (weight / weight.sum()).astype(X.dtype)  # Or a float32 X would be copied.
        return np.array([(shares @ X) * everywhere, everywhere, everywhere])
    is_stored = sparse.csr_array((np.ones(X.nnz), X.indices, X.indptr), shape=X.shape)
    return np.array([weight @ X, weight @ is_stored, everywhere])


def center_of(totals: Floats) -> Floats:
    """Return the mean of each column that is more than half filled, and 0 for the others.

    The mean of those others is within a deviation of 0 anyway. So sparse rows stay sparse, and no solver has to
    subtract a large mean from a large product, which would cancel.
    """
    values, stored, cells = totals
    return np.where(stored > cells / 2, values / cells, 0.0)


def centered(X: Matrix, center: Array, *, in_place: bool = False) -> Matrix:
    if not sparse.issparse(X):
        return np.subtract(X, center, out=X if in_place else None, order="C")
    if not center.any():
        return X
    return X.astype(np.float64) - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(center[None])
