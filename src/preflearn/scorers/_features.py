"""Products with the feature matrix that skip idle rows and never copy it to another precision."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from preflearn._compile import frozen, vectorised
from preflearn._threads import even_slices, team
from preflearn._types import Array, Floats, Ints, Mask, Matrix

_CHUNK_VALUES = 1 << 20


class Features:
    """A dense (float32 or float64) or CSR matrix. All products are accumulated in float64."""

    def __init__(self, X: Matrix, n_threads: int = 1) -> None:
        self.is_sparse = sparse.issparse(X)
        self.matrix: Matrix = (
            sparse.csr_array(X, dtype=np.float64) if self.is_sparse else frozen(np.ascontiguousarray(X))
        )
        self.n_rows, self.n_columns = X.shape
        self.n_stored = int(X.nnz if self.is_sparse else X.size)
        self.n_threads = n_threads if self.n_stored > _CHUNK_VALUES else 1

    def times(self, weights: Floats, rows: Mask | None = None) -> Floats:
        """Return X @ weights. Rows that are not flagged in `rows` may be left at zero."""
        if self.is_sparse and weights.shape[1] == 1:
            return self.matrix @ weights
        product = np.zeros((self.n_rows, weights.shape[1]))
        if self.is_sparse:
            return _sparse_times_dense(self.matrix, np.ascontiguousarray(weights), product)
        if weights.shape[1] > 1:
            for part in self._chunks():
                np.matmul(self.matrix[part], weights, out=product[part])
            return product
        wanted = np.ones(self.n_rows, dtype=bool) if rows is None else rows
        vector, column = weights.ravel().copy(), product.ravel()
        self._in_threads(lambda part: _dot_rows(self.matrix[part], vector, wanted[part], column[part]))
        return product

    def transposed_times(self, amounts: Floats) -> Floats:
        """Return Xᵀ @ amounts."""
        if self.is_sparse:
            return self.matrix.T @ amounts
        if amounts.shape[1] > 1:
            return np.sum([amounts[part].T @ self.matrix[part] for part in self._chunks()], axis=0).T

        def add_rows(part: slice) -> Floats:
            total = np.zeros(self.n_columns)
            _add_rows(self.matrix[part], amounts.ravel()[part], total)
            return total

        return np.sum(self._in_threads(add_rows), axis=0)[:, None]

    def combine_rows(self, mixture: Matrix) -> Floats:
        """Return `mixture @ X` as a dense array, for a sparse mixture."""
        if self.is_sparse:
            return (mixture @ self.matrix).toarray()
        return _sparse_times_dense(mixture, self.matrix, np.zeros((mixture.shape[0], self.n_columns)))

    def squares_transposed_times(self, amounts: Floats) -> Floats:
        """Return (X ∘ X)ᵀ @ amounts."""
        if self.is_sparse:
            return self._squares.T @ amounts
        return np.sum([np.square(self.matrix[part]).T @ amounts[part] for part in self._chunks()], axis=0)

    def row_products(self, first: Ints, second: Ints) -> Floats:
        """Return the dot product of each pair of rows."""
        products = self.squared_norms[first]
        apart = np.flatnonzero(first != second)
        step = max(1, _CHUNK_VALUES * self.n_rows // max(self.n_stored, 1))
        for start in range(0, len(apart), step):
            part = apart[start : start + step]
            left = self.matrix[first[part]].astype(np.float64, copy=False)
            products[part] = (left * self.matrix[second[part]]).sum(axis=1)
        return products

    @cached_property
    def squared_norms(self) -> Floats:
        if self.is_sparse:
            return self._squares.sum(axis=1)
        return np.einsum("ij,ij->i", self.matrix, self.matrix, dtype=np.float64)

    @cached_property
    def _squares(self) -> Matrix:
        matrix = self.matrix
        return sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), shape=matrix.shape)

    def _chunks(self) -> list[slice]:
        step = max(1, _CHUNK_VALUES // self.n_columns)
        return [slice(start, start + step) for start in range(0, self.n_rows, step)]

    def _in_threads(self, work: Callable[[slice], Any]) -> list[Any]:
        with team(self.n_threads) as run:
            return run(work, even_slices(self.n_rows, self.n_threads))


def _sparse_times_dense(left: Matrix, right: Array, product: Floats) -> Floats:
    """Unlike SciPy's product, this uses the processor's widest vectors and takes float32 as it is."""
    starts, rows = left.indptr.astype(np.int64), left.indices.astype(np.int64)
    _combine_rows(frozen(right), starts, rows, frozen(np.ascontiguousarray(left.data)), product)
    return product


@vectorised
def _dot_rows(X: Array, weights: Floats, wanted: Mask, product: Floats) -> None:
    for i in range(X.shape[0]):
        if wanted[i]:
            total = 0.0
            for j in range(X.shape[1]):
                total += X[i, j] * weights[j]
            product[i] = total


@vectorised
def _add_rows(X: Array, amounts: Floats, total: Floats) -> None:
    for i in range(X.shape[0]):
        amount = amounts[i]
        if amount != 0:
            for j in range(X.shape[1]):
                total[j] += amount * X[i, j]


@vectorised
def _combine_rows(X: Array, starts: Ints, rows: Ints, amounts: Floats, combined: Floats) -> None:
    for i in range(len(combined)):
        for entry in range(starts[i], starts[i + 1]):
            row, amount = rows[entry], amounts[entry]
            for j in range(X.shape[1]):
                combined[i, j] += amount * X[row, j]
