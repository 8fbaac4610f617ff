"""The kernel scorer: a linear one on the features of a factored kernel."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy import linalg
from sklearn.utils import check_random_state

from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.losses import Loss
from preflearn.preferences import Blocks
from preflearn.scorers._c_path import CPath, variances
from preflearn.scorers._kernel_factor import Kernel, KernelFactor, KernelFunction, scale_gamma
from preflearn.scorers._kernel_on_cluster import gamma_of, through_kernel
from preflearn.scorers._kernel_parts import kernel_parts
from preflearn.scorers._linear import Linear
from preflearn.scorers._scorer import Path
from preflearn.scorers._weights import Basis, FittedWeights, row_per_label

if TYPE_CHECKING:
    from preflearn.distributed import Supervised
    from preflearn.risk import Objective

_LABEL_REACH = 6  # Steps of C. Past them, one dual fit with many labels takes minutes.


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedKernel(FittedWeights):
    kernel: Kernel
    support: Ints
    support_vectors: Matrix
    dual_coef: Floats
    cholesky: Floats | None = None
    """Of the kernel on the support. Only a stream needs it again, so only a stream keeps it."""

    @property
    def gamma(self) -> float:
        return self.kernel.gamma

    def scores(self, X: Matrix) -> Floats:
        coefficients = np.atleast_2d(self.dual_coef).T
        return self.kernel.scores(X, self.support, self.support_vectors, coefficients) + self.intercept

    def contributions(self, X: Matrix, labels: Ints) -> Matrix:
        return kernel_parts(self.kernel, X, self.support, self.support_vectors, np.atleast_2d(self.dual_coef), labels)


@dataclass(frozen=True)
class _KernelBasis(Basis):
    """The features are K(X, support) L⁻ᵀ, where L is `cholesky`."""

    kernel: Kernel
    support: Ints
    support_vectors: Matrix
    cholesky: Floats
    is_stream: bool = False

    def fitted(self, weights: Floats, **fields: Any) -> FittedKernel:
        coefficients = linalg.solve_triangular(self.cholesky, weights, lower=True, trans="T")  # The paper's β.
        return FittedKernel(
            kernel=self.kernel,
            support=self.support,
            support_vectors=self.support_vectors,
            dual_coef=row_per_label(coefficients),
            cholesky=self.cholesky if self.is_stream else None,
            **fields,
        )

    def weights(self, fitted: FittedKernel) -> Floats:
        return self.cholesky.T @ np.atleast_2d(fitted.dual_coef).T


@dataclass(kw_only=True, repr=False, eq=False)
class Kernelized(Linear):
    kernel: str | KernelFunction = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 1.0
    n_components: int | str = "auto"

    name: ClassVar = "kernel"
    fitted_type: ClassVar = FittedKernel

    def path(self, X: Matrix, objective: Objective) -> Path:
        training = self._training(X, objective)
        linear = training.problem.linear
        spread = float(variances(linear.features).sum())
        return CPath(training, self._solver, spread, _LABEL_REACH if linear.n_codes > 1 else 100)

    def check_cluster(self, loss: Loss) -> None:
        super().check_cluster(loss)
        if self.kernel == "precomputed":
            raise InputError(
                "A precomputed kernel does not run on a cluster. Pass features, and the kernel as a function."
            )

    def _basis(self, X: Matrix, blocks: Blocks) -> tuple[Matrix, Basis]:
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise InputError(f"A precomputed kernel must be a square matrix; got shape {X.shape}.")
        kernel, factor = self._factor(X, blocks.cost_per_row(X.shape[0]))
        vectors = np.empty((0, 0)) if self.kernel == "precomputed" else X[factor.support]
        return factor.features, _KernelBasis(kernel, factor.support, vectors, factor.cholesky)

    def _stream_basis(self, X: Matrix, known: FittedKernel | None) -> tuple[Matrix, Basis]:
        """The support of the first chunk, or of the batch fit, serves for all later rows."""
        if self.kernel == "precomputed":
            raise InputError("partial_fit needs the kernel at new rows. Use a named or callable kernel, or fit.")
        if known is None:
            kernel, factor = self._factor(X, np.ones(X.shape[0]))
            support = factor.support
            vectors = X[factor.support]
            cholesky = None
        else:
            kernel = known.kernel
            support = known.support
            vectors = known.support_vectors
            cholesky = known.cholesky
        if cholesky is None:
            gram = kernel.between(vectors, support, vectors)
            cholesky = linalg.cholesky(gram + 1e-9 * gram.diagonal().max() * np.eye(len(gram)), lower=True)
        features = linalg.solve_triangular(cholesky, kernel.between(X, support, vectors).T, lower=True).T
        return features, _KernelBasis(kernel, support, vectors, cholesky, is_stream=True)

    def _cluster_basis(self, data: Supervised) -> tuple[Supervised, Basis]:
        kernel = self._kernel(gamma_of(data.parts, data.n_rows) if isinstance(self.gamma, str) else self.gamma)
        rng = check_random_state(self.random_state)
        parts, factor, support, vectors = through_kernel(data.parts, kernel, self.n_components, rng)
        data = replace(data, parts=parts, n_columns=len(support), dtype=np.dtype(np.float32))
        return data, _KernelBasis(kernel, support, vectors, factor.cholesky)

    def _factor(self, X: Matrix, row_costs: Floats) -> tuple[Kernel, KernelFactor]:
        kernel = self._kernel(scale_gamma(X) if isinstance(self.gamma, str) else self.gamma)
        return kernel, KernelFactor.of(kernel, X, row_costs, self.n_components, check_random_state(self.random_state))

    def _kernel(self, gamma: float) -> Kernel:
        return Kernel(self.kernel, float(gamma), self.degree, self.coef0)
