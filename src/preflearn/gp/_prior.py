"""A kernel as features on all rows or on inducing points, and the way back to its hyperparameters."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Kernel, Product, Sum, WhiteKernel

from preflearn._utils.errors import InputError, counted
from preflearn._utils.types import Floats

EXACT_JITTER = 1e-10
INDUCING_JITTER = 1e-8
_CHUNK_ROWS = 500


@dataclass(frozen=True)
class PriorFactor:
    """F = K(X, Z) L⁻ᵀ with L Lᵀ = K(Z, Z) + jitter. Without inducing points Z is X, and F is L."""

    kernel: Kernel
    X: Floats
    inducing: Floats | None
    cholesky: Floats
    jitter: float
    features: Floats

    @classmethod
    def of(cls, kernel: Kernel, X: Floats, inducing: Floats | None) -> "PriorFactor":
        gram = evaluate(kernel, X if inducing is None else inducing)
        diagonal = gram.diagonal().copy()
        for jitter in (EXACT_JITTER if inducing is None else INDUCING_JITTER) * 10.0 ** np.arange(6):
            np.fill_diagonal(gram, diagonal + jitter * diagonal.mean())
            cholesky, failed = linalg.lapack.dpotrf(gram.T, lower=True)
            if not failed:
                features = np.ascontiguousarray(cholesky) if inducing is None else whiten(kernel, X, inducing, cholesky)
                return cls(kernel, X, inducing, cholesky, jitter, features)
        raise FloatingPointError(f"The matrix of the kernel {kernel} is not positive definite. Use another kernel.")

    def hyperparameter_gradient(self, by_features: Floats) -> Floats:
        """Turn a derivative by F into one by `kernel.theta`."""
        by_cross = linalg.solve_triangular(self.cholesky, by_features.T, lower=True, trans="T", check_finite=False).T
        if self.inducing is None:
            return self._through_gram(self.X, by_cross / 2)
        by_gram = -linalg.solve_triangular(self.cholesky, self.features.T @ by_cross, lower=True, trans="T") / 2
        gradient = self._through_gram(self.inducing, by_gram)
        for start in range(0, len(self.X), _CHUNK_ROWS):
            part = slice(start, start + _CHUNK_ROWS)
            gradient += _contract(self.kernel, self.X[part], self.inducing, by_cross[part])
        return gradient

    def _through_gram(self, rows: Floats, by_gram: Floats) -> Floats:
        by_gram[np.diag_indices(len(rows))] += self.jitter * by_gram.trace() / len(rows)
        return _contract(self.kernel, rows, None, by_gram)


def evaluate(kernel: Kernel, A: Floats, B: Floats | None = None) -> Floats:
    if has_own_terms(kernel):
        values = evaluate(kernel.k1, A, B)
        if B is None:
            values[np.diag_indices(len(A))] += kernel.k2.noise_level
    elif _is_scaled_rbf(kernel):  # The default kernel, by a matrix product in place of a loop over pairs.
        first, second = _scaled_rows(kernel, A, B)
        values = first @ second.T
        values -= np.square(first).sum(axis=1)[:, None] / 2
        values -= np.square(second).sum(axis=1) / 2
        if B is None:
            np.fill_diagonal(values, 0)
        # The floor keeps denormal numbers, which are slow, out of every later product.
        values = kernel.k1.constant_value * np.exp(np.clip(values, -100, 0, out=values), out=values)
    else:
        values = np.array(kernel(A, B), dtype=np.float64)
    if not np.isfinite(values.sum()):
        raise FloatingPointError(f"The kernel {kernel} gave NaN or infinity. Scale the features (standardize=True).")
    return values


def whiten(kernel: Kernel, X: Floats, support: Floats, cholesky: Floats) -> Floats:
    features = np.empty((len(X), len(support)))
    for start in range(0, len(X), 4 * _CHUNK_ROWS):
        part = slice(start, start + 4 * _CHUNK_ROWS)
        values = evaluate(kernel, X[part], support)
        features[part] = linalg.solve_triangular(cholesky, values.T, lower=True, check_finite=False).T
    return features


def has_own_terms(kernel: Kernel) -> bool:
    """Say whether it is a kernel of the features plus a WhiteKernel, which gives each row a term of its own."""
    return type(kernel) is Sum and type(kernel.k2) is WhiteKernel


def _is_scaled_rbf(kernel: Kernel) -> bool:
    return type(kernel) is Product and type(kernel.k1) is ConstantKernel and type(kernel.k2) is RBF


def _scaled_rows(kernel: Kernel, A: Floats, B: Floats | None) -> tuple[Floats, Floats]:
    lengths = np.ravel(kernel.k2.length_scale)
    if len(lengths) not in (1, A.shape[1]):
        raise InputError(
            f"The kernel has {len(lengths)} length scales for {counted(A.shape[1], 'features')}. Give one, or one each."
        )
    B = A if B is None else B
    center = B.mean(axis=0)
    return (A - center) / lengths, (B - center) / lengths


def _contract(kernel: Kernel, A: Floats, B: Floats | None, weight: Floats) -> Floats:
    """Return Σ weight ∘ ∂K(A, B)/∂θ for each hyperparameter."""
    if has_own_terms(kernel):
        by_variance = kernel.k2.noise_level * weight.trace() if B is None else 0.0
        return np.append(_contract(kernel.k1, A, B, weight), [by_variance] * kernel.k2.n_dims)
    if not _is_scaled_rbf(kernel):  # scikit-learn differentiates only a kernel between rows and themselves.
        slopes = kernel(A if B is None else np.vstack([A, B]), eval_gradient=True)[1]
        return np.einsum("ij,ijk->k", weight, slopes if B is None else slopes[: len(A), len(A) :])
    weight = weight * evaluate(kernel, A, B)
    first, second = _scaled_rows(kernel, A, B)
    squares = weight.sum(axis=1) @ first**2 + weight.sum(axis=0) @ second**2
    by_length = squares - 2 * np.sum(first * (weight @ second), axis=0)
    by_amplitude = [weight.sum()] if kernel.k1.n_dims else []
    if not kernel.k2.n_dims:
        return np.array(by_amplitude)
    return np.append(by_amplitude, by_length if kernel.k2.anisotropic else by_length.sum())
