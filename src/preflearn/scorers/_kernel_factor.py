"""Kernels as features: a pivoted Cholesky factor on all rows, or on a sample of them (Nyström)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from preflearn._utils.errors import InputError
from preflearn._utils.progress import report_progress
from preflearn._utils.sample import sampling_stride
from preflearn._utils.types import Array, Floats, Ints, Matrix

KernelFunction = Callable[[Matrix, Matrix], Array]

EXACT_ROWS = 2500
LOW_RANK = 1000
FEATURE_BYTES = 2 << 30
_CHUNK_VALUES = 1 << 20
# A row joins the support while the kernel's diagonal, less what the support explains, exceeds this share.
_EXACT_TOLERANCE = 1e-12
_LOW_RANK_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Kernel:
    function: str | KernelFunction
    gamma: float
    degree: int
    coef0: float

    def between(self, X: Matrix, support: Ints, support_vectors: Matrix) -> Floats:
        """Return the kernel between some rows and the support. Precomputed rows hold it already."""
        if self.function == "precomputed":
            values = X[:, support]
        elif callable(self.function):
            values = self.function(X, support_vectors)
        else:
            values = self._named(X.astype(np.float64), support_vectors.astype(np.float64))
        values = np.asarray(values.toarray() if sparse.issparse(values) else values, dtype=np.float64)
        if values.shape != (X.shape[0], len(support)):
            raise InputError(f"kernel(A, B) must return an array of shape (len(A), len(B)); got {values.shape}.")
        if not np.isfinite(values.sum()):
            raise InputError("The kernel gave NaN or infinity. Scale the features, or lower gamma or degree.")
        return values

    def _named(self, X: Matrix, vectors: Matrix) -> Floats:
        if self.function == "poly":
            return (self.gamma * safe_sparse_dot(X, vectors.T, dense_output=True) + self.coef0) ** self.degree
        if not (sparse.issparse(X) or sparse.issparse(vectors)):
            center = vectors.mean(axis=0)  # Distances come from dot products, which a large offset would drown.
            X = X - center
            vectors = vectors - center
        values = safe_sparse_dot(X, 2 * self.gamma * vectors.T, dense_output=True)
        values -= self.gamma * row_norms(X, squared=True)[:, None]
        values -= self.gamma * row_norms(vectors, squared=True)
        return np.exp(np.minimum(values, 0, out=values), out=values)

    def scores(self, X: Matrix, support: Ints, support_vectors: Matrix, coefficients: Floats) -> Floats:
        parts = row_chunks(X.shape[0], len(support))
        return np.concatenate([self.between(X[part], support, support_vectors) @ coefficients for part in parts])


@dataclass(frozen=True)
class KernelFactor:
    """Features F with F Fᵀ ≈ K, namely K[:, support] L⁻ᵀ where L Lᵀ = K[support, support]."""

    features: Array
    support: Ints
    cholesky: Floats

    @classmethod
    def of(
        cls, kernel: Kernel, X: Matrix, row_costs: Floats, n_components: int | str, rng: np.random.RandomState
    ) -> "KernelFactor":
        """Factor the kernel. Rows whose arcs cost more are likelier to be in a sampled support."""
        n_rows = X.shape[0]
        n_candidates = int(np.count_nonzero(row_costs))
        rank = _automatic_rank(n_candidates, n_rows) if isinstance(n_components, str) else n_components
        is_exact = rank >= n_candidates
        candidates = (
            np.flatnonzero(row_costs)
            if is_exact
            else np.sort(np.argpartition(sampling_keys(row_costs, rng), rank)[:rank])
        )
        vectors = X[candidates]
        gram = kernel.between(vectors, candidates, vectors)
        order, factor = _pivoted_cholesky(gram, _EXACT_TOLERANCE if is_exact else _LOW_RANK_TOLERANCE)
        rank = factor.shape[1]
        support = candidates[order[:rank]]
        cholesky = factor[:rank]
        if is_exact:
            features = np.zeros((n_rows, rank))
            features[candidates[order]] = factor
            return cls(features, support, cholesky)
        return cls(cls(np.empty(0), support, cholesky).features_of(kernel, X, X[support]), support, cholesky)

    @classmethod
    def on_sample(cls, kernel: Kernel, vectors: Matrix) -> "KernelFactor":
        """Choose a support among sampled rows. The features are left to `features_of`."""
        gram = kernel.between(vectors, np.arange(vectors.shape[0]), vectors)
        order, factor = _pivoted_cholesky(gram, _LOW_RANK_TOLERANCE)
        return cls(np.empty(0), order[: factor.shape[1]], factor[: factor.shape[1]])

    def features_of(self, kernel: Kernel, X: Matrix, support_vectors: Matrix) -> Array:
        features = np.empty((X.shape[0], len(self.support)), dtype=np.float32)
        inverse, _ = linalg.lapack.dtrtri(self.cholesky, lower=True)
        for part in row_chunks(*features.shape):
            report_progress("Kernel", part.start / len(features))
            values = kernel.between(X[part], self.support, support_vectors)
            features[part] = linalg.blas.dtrmm(1.0, inverse, values.T, lower=True, overwrite_b=True).T
        return features


def sampling_keys(row_costs: Floats, rng: np.random.RandomState) -> Floats:
    """The rows with the smallest keys are a draw without replacement, weighted by their costs."""
    keys = np.full(len(row_costs), np.inf)
    keys[row_costs > 0] = rng.exponential(size=np.count_nonzero(row_costs)) / row_costs[row_costs > 0]
    return keys


def scale_gamma(X: Matrix) -> float:
    """Return 1 / (the sum of the features' variances), from at most about 20,000 rows."""
    sample = X[:: sampling_stride(X.shape[0])].astype(np.float64)
    if sparse.issparse(sample):
        spread = sample.power(2).mean(axis=0).sum() - np.square(sample.mean(axis=0)).sum()
    else:
        spread = sample.var(axis=0).sum()
    return 1 / float(spread) if spread > 1e-200 else 1.0


def _automatic_rank(n_candidates: int, n_rows: int) -> int:
    wanted = n_candidates if n_candidates <= EXACT_ROWS else LOW_RANK
    return max(1, min(wanted, FEATURE_BYTES // (4 * n_rows)))


def _pivoted_cholesky(gram: Floats, tolerance: float) -> tuple[Ints, Floats]:
    """Return an order of the rows, and F with F Fᵀ the kernel matrix in that order."""
    diagonal = gram.diagonal()
    scale = np.abs(diagonal).max()
    if not scale > 0:
        raise InputError("The kernel of each row with itself is 0. Pass similarities, not distances.")
    probe = np.cos(np.arange(len(gram)))
    is_valid = np.abs(gram @ probe - probe @ gram).max() <= 1e-4 * scale * len(gram) ** 0.5
    # A kernel that the user computed in float32 is indefinite by rounding; its last pivots are noise.
    for cutoff in (tolerance, 1e-5) if is_valid else ():
        packed, pivots, rank, _ = linalg.lapack.dpstrf(gram.T, tol=cutoff * scale, lower=True)
        order = pivots.astype(np.int64) - 1
        factor = np.tril(packed[:, :rank])
        error = factor @ (probe[order] @ factor) - (gram @ probe)[order]
        if rank and np.abs(error).max() <= 100 * max(cutoff, 1e-9) * scale * len(gram) ** 0.5:
            return order, factor
    raise InputError(
        "The kernel matrix is not symmetric and positive semidefinite. "
        "Pass similarities from a valid kernel, not distances."
    )


def row_chunks(n_rows: int, n_columns: int) -> list[slice]:
    step = max(1, _CHUNK_VALUES // n_columns)
    return [slice(start, start + step) for start in range(0, n_rows, step)]
