"""Items that nobody has had yet, placed among those that their features resemble."""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import safe_sparse_dot

from preflearn._utils.types import Ints, Matrix

N_NEAREST = 10
_BLOCK_VALUES = 1 << 22


def nearest_items(features: Matrix, rows: Ints, popularity: Ints) -> Matrix:
    """Return for each new item (row −1) the shares of its nearest known ones, by cosine. Ties go to the popular."""
    known = np.flatnonzero(rows >= 0)
    features = normalize(features)
    new, old = features[np.flatnonzero(rows < 0)], features[known].T
    count, size, parts = min(N_NEAREST, len(known)), max(1, _BLOCK_VALUES // len(known)), []
    tie_break = 1e-9 * popularity[rows[known]] / popularity.max()
    for start in range(0, new.shape[0], size):
        cosines = safe_sparse_dot(new[start : start + size], old, dense_output=True)
        nearest = np.argpartition(-cosines - tie_break, count - 1, axis=1)[:, :count]
        shares = normalize(np.maximum(np.take_along_axis(cosines, nearest, axis=1), 0), "l1")
        entries = shares.ravel(), rows[known][nearest].ravel(), np.arange(len(shares) + 1) * count
        parts.append(sparse.csr_array(entries, shape=(len(shares), len(popularity)), dtype=np.float32))
    return sparse.vstack(parts, format="csr")
