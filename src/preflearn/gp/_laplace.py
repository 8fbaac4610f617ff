"""The Laplace posterior of utilities f = F u, where F Fᵀ is the kernel matrix and u a standard normal per label.

Working in u needs no inverse of the kernel matrix or of Λ, and serves exact and inducing-point kernels alike.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from preflearn._utils.newton import Expansion, newton
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.gp._likelihood import Likelihood, hazard, probit_curvature

_STIFF = 1e11
_CHUNK_VALUES = 1 << 18
_MAX_STACKED_VALUES = 1 << 26


@dataclass(frozen=True)
class Laplace:
    likelihood: Likelihood
    features: Floats
    mode: Floats
    """u, of shape (n_labels, rank)."""
    margins: Floats
    laplacian: Matrix
    root: Floats
    """The upper Cholesky factor of the posterior precision of u, I + FᵀΛF."""

    @classmethod
    def fit(cls, likelihood: Likelihood, features: Floats, guess: Floats | None = None) -> "Laplace":
        """Find the mode. `guess` holds margins from a similar kernel."""

        def evaluate(theta: Floats) -> Expansion:
            mode = theta.reshape(likelihood.n_labels, -1)
            margins = likelihood.margins(mode @ features.T)
            loss = float(theta @ theta) / 2 - likelihood.log_value(margins)
            gradient = mode - likelihood.to_nodes(hazard(margins)) @ features
            return Expansion(loss, gradient.ravel(), margins)

        starts = [np.zeros(likelihood.n_labels * features.shape[1])]
        if guess is not None:  # One step from the likelihood's expansion at the guess.
            curvature = probit_curvature(guess)[0]
            pull = likelihood.to_nodes(hazard(guess) + curvature * guess) @ features
            starts.append(_solve(_precision_root(likelihood, features, curvature)[1], pull.ravel()))
        start, at_start = min(((start, evaluate(start)) for start in starts), key=lambda pair: pair[1].value)

        steps = _NewtonSteps(likelihood, features)
        theta, here, _, _ = newton(evaluate, start, find_step=steps, tol=0, at_start=at_start, remedy=None)
        if not steps.factorise(here) <= 1e-7 * here.value:
            raise FloatingPointError(
                "The posterior mode was not found, as the noise is too small beside the kernel's amplitude. "
                "Raise noise."
            )
        mode = theta.reshape(likelihood.n_labels, -1)
        return cls(likelihood, features, mode, here.hessian, steps.laplacian, steps.root)

    @property
    def log_evidence(self) -> float:
        log_determinant = 2 * np.log(np.abs(self.root.diagonal())).sum()
        return self.likelihood.log_value(self.margins) - float(np.sum(self.mode**2) + log_determinant) / 2

    @cached_property
    def covariance(self) -> Floats:
        """The posterior covariance of u, flattened label by label."""
        upper = np.triu(linalg.lapack.dpotri(self.root)[0])
        return upper + np.triu(upper, 1).T

    def evidence_gradient(self) -> Floats:
        """Return the derivative of the log evidence by F, with the part that comes through the mode."""
        likelihood = self.likelihood
        features = self.features
        n_rows, rank = features.shape
        n_labels = likelihood.n_labels
        rows = likelihood.rows
        labels = likelihood.labels
        gradient = np.zeros((n_rows, rank))
        own = np.empty((n_labels, n_rows))
        shared = np.empty(len(likelihood.weight))
        for label in range(n_labels):
            # spread[i, b] · features[j] is the covariance of (row i, this label) with (row j, label b).
            spread = (features @ self.covariance[label * rank : (label + 1) * rank]).reshape(n_rows, n_labels, rank)
            own[label] = np.einsum("ij,ij->i", spread[:, label], features)
            for arcs in _chunks(np.flatnonzero(labels[0] == label), rank):
                shared[arcs] = np.einsum("ij,ij->i", spread[rows[0, arcs], labels[1, arcs]], features[rows[1, arcs]])
            for other in range(n_labels):
                gradient -= _block(self.laplacian, other, label, n_rows) @ spread[:, other]

        variance = (own[labels, rows].sum(axis=0) - 2 * shared) / (2 * likelihood.noise**2)
        by_utility = -likelihood.to_nodes(variance * probit_curvature(self.margins)[1]) / 2
        by_mode = _solve(self.root, by_utility @ features)
        moved = (self.laplacian @ (by_mode @ features.T).ravel()).reshape(n_labels, n_rows)
        pull = likelihood.to_nodes(hazard(self.margins))
        gradient += np.vstack([pull + by_utility - moved, pull]).T @ np.vstack([self.mode, by_mode])
        return gradient


class _NewtonSteps:
    """A factor of the precision serves for further steps while they keep shrinking fast, as it costs far more."""

    laplacian: Matrix
    root: Floats

    def __init__(self, likelihood: Likelihood, features: Floats) -> None:
        self._likelihood = likelihood
        self._features = features
        self._margins: Floats | None = None
        self._last_gain = 0.0

    def __call__(self, here: Expansion) -> Floats | None:
        gain = np.inf if self._margins is None else self._gain(here)
        if not 1e-18 * here.value < gain < self._last_gain / 4:
            gain = self.factorise(here)
            if not gain > 1e-14 * here.value:
                return None
        self._last_gain = gain
        return self._step

    def factorise(self, here: Expansion) -> float:
        """Bring the factor up to these margins, and return what an exact step would gain."""
        if self._margins is not here.hessian:
            self._margins = here.hessian
            curvature = probit_curvature(here.hessian)[0]
            self.laplacian, self.root = _precision_root(self._likelihood, self._features, curvature)
        return self._gain(here)

    def _gain(self, here: Expansion) -> float:
        self._step = -_solve(self.root, here.gradient)
        return float(-here.gradient @ self._step)


def _solve(root: Floats, vector: Floats) -> Floats:
    return linalg.cho_solve((root, False), vector.ravel(), check_finite=False).reshape(vector.shape)


def _block(laplacian: Matrix, first: int, second: int, n_rows: int) -> Matrix:
    return laplacian[first * n_rows : (first + 1) * n_rows, second * n_rows : (second + 1) * n_rows]


def _chunks(index: Ints, width: int) -> Iterator[Ints]:
    step = max(1, _CHUNK_VALUES // width)
    return (index[start : start + step] for start in range(0, len(index), step))


def _precision_root(likelihood: Likelihood, features: Floats, curvature: Floats) -> tuple[Matrix, Floats]:
    n_rows, rank = features.shape
    n_labels = likelihood.n_labels
    laplacian = likelihood.laplacian(curvature)
    precision = np.eye(n_labels * rank, order="F")
    for first in range(n_labels):
        for second in range(first, n_labels):
            block = _block(laplacian, first, second, n_rows)
            if block.nnz:
                corner = precision[first * rank : (first + 1) * rank, second * rank : (second + 1) * rank]
                corner += ((block @ features).T @ features).T
    stiffness = precision.diagonal().max()
    if stiffness < _STIFF:
        root, failed = linalg.lapack.dpotrf(precision, overwrite_a=True)
        if not failed:
            return laplacian, root
    if not stiffness < _STIFF**2.5 or (len(curvature) + len(precision)) * len(precision) > _MAX_STACKED_VALUES:
        raise FloatingPointError("The noise is too small beside the kernel's amplitude for float64. Raise noise.")
    # Rounding in the precision would swamp the prior. Its square root has half as many digits to lose.
    arcs = (sparse.diags_array(np.sqrt(likelihood.weight * curvature)) @ likelihood.incidence).tocsc()
    stacked = np.hstack([arcs[:, label * n_rows : (label + 1) * n_rows] @ features for label in range(n_labels)])
    return laplacian, linalg.qr(np.vstack([stacked, np.eye(len(precision))]), mode="r")[0][: len(precision)]
