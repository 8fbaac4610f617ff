"""Products with the feature matrix that skip idle rows and never copy it to another precision."""

from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import sparse

from preflearn._utils.arrays import even_slices
from preflearn._utils.compilation import frozen, vectorised
from preflearn._utils.threads import team
from preflearn._utils.types import Array, Floats, Ints, Mask, Matrix

_CHUNK_VALUES = 1 << 20


class FeatureMatrix:
    """A dense (float32 or float64) or CSR matrix. All products are accumulated in float64."""

    def __init__(self, X: Matrix, n_threads: int = 1) -> None:
        self.is_sparse = sparse.issparse(X)
        self.matrix: Matrix
        if self.is_sparse:
            self.matrix = sparse.csr_array(X, dtype=np.float64)
        else:
            self.matrix = frozen(np.ascontiguousarray(X))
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
        wanted = np.arange(self.n_rows) if rows is None else np.flatnonzero(rows)
        vector = weights.ravel().copy()
        self._in_threads(lambda part: _dot_rows(self.matrix, vector, part, product.ravel()), wanted)
        return product

    def transposed_times(self, amounts: Floats) -> Floats:
        """Return Xᵀ @ amounts."""
        if self.is_sparse:
            return self.matrix.T @ amounts
        if amounts.shape[1] > 1:
            return np.sum([amounts[part].T @ self.matrix[part] for part in self._chunks()], axis=0).T

        column = np.ascontiguousarray(amounts.ravel())

        def add_rows(rows: Ints) -> Floats:
            total = np.zeros(self.n_columns)
            _add_rows(self.matrix, column, rows, total)
            return total

        return reduce(np.add, self._in_threads(add_rows, np.flatnonzero(column != 0)))[:, None]

    def combine_rows(self, mixture: Matrix) -> Floats:
        """Return `mixture @ X` as a dense array, for a sparse mixture."""
        combined = np.zeros((mixture.shape[0], self.n_columns))
        if not self.is_sparse:
            return _sparse_times_dense(mixture, self.matrix, combined)
        _combine_sparse_rows(*_compressed(self.matrix), *_compressed(mixture), combined)
        return combined

    def squares_transposed_times(self, amounts: Floats) -> Floats:
        """Return (X ∘ X)ᵀ @ amounts."""
        if self.is_sparse:
            return self._squares.T @ amounts
        products = [np.square(self.matrix[part], dtype=np.float64).T @ amounts[part] for part in self._chunks()]
        return np.sum(products, axis=0)

    def weighted_gram(self, weight: Floats) -> Floats:
        """Return Xᵀ diag(weight) X, for a dense X."""
        used = np.flatnonzero(weight)
        gram = np.zeros((self.n_columns,) * 2)
        for part in np.array_split(used, 1 + len(used) * self.n_columns // (4 * _CHUNK_VALUES)):
            rows = self.matrix[part] * np.sqrt(weight[part, None])
            gram += rows.T @ rows
        return gram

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

    def _in_threads(self, work: Callable[[Ints], Any], rows: Ints) -> list[Any]:
        with team(self.n_threads) as run:
            return run(work, [rows[part] for part in even_slices(len(rows), self.n_threads)])


def is_surely_finite(X: Matrix, n_threads: int) -> bool:
    """Check a large dense matrix at the speed of memory. False leaves the question open."""
    if sparse.issparse(X) or X.size < _CHUNK_VALUES or not X.flags.forc:
        return False

    def squares(part: slice) -> float:
        with np.errstate(all="ignore"):
            return float(np.dot(values[part], values[part]))

    values = X.ravel(order="K")
    with team(n_threads) as run:
        return all(np.isfinite(run(squares, even_slices(X.size, n_threads))))


def _sparse_times_dense(left: Matrix, right: Array, product: Floats) -> Floats:
    """Unlike SciPy's product, this uses the processor's widest vectors and takes float32 as it is."""
    _combine_rows(frozen(right), *_compressed(left), product)
    return product


def _compressed(matrix: Matrix) -> tuple[Ints, Array, Floats]:
    """Return the arrays of a CSR matrix, always of the same types, so that one compilation serves."""
    columns = np.ascontiguousarray(matrix.indices, np.int32)
    return matrix.indptr.astype(np.int64), frozen(columns), frozen(np.ascontiguousarray(matrix.data))


# These loops take four distant rows at once, which one core reads 1.5 times as fast as one row after another.


@vectorised
def _dot_rows(X: Array, weights: Floats, rows: Ints, product: Floats) -> None:
    last = len(rows) - 1
    quarter = (len(rows) + 3) // 4
    for i in range(quarter):
        a = rows[i]
        b = rows[min(i + quarter, last)]
        c = rows[min(i + 2 * quarter, last)]
        d = rows[min(i + 3 * quarter, last)]
        at_a = at_b = at_c = at_d = 0.0
        for j in range(X.shape[1]):
            at_a += X[a, j] * weights[j]
            at_b += X[b, j] * weights[j]
            at_c += X[c, j] * weights[j]
            at_d += X[d, j] * weights[j]
        product[a] = at_a
        product[b] = at_b
        product[c] = at_c
        product[d] = at_d


@vectorised
def _add_rows(X: Array, amounts: Floats, rows: Ints, total: Floats) -> None:
    quarter = len(rows) // 4
    for i in range(quarter):
        a = rows[i]
        b = rows[i + quarter]
        c = rows[i + 2 * quarter]
        d = rows[i + 3 * quarter]
        of_a = amounts[a]
        of_b = amounts[b]
        of_c = amounts[c]
        of_d = amounts[d]
        for j in range(X.shape[1]):
            total[j] += of_a * X[a, j] + of_b * X[b, j] + of_c * X[c, j] + of_d * X[d, j]
    for i in range(4 * quarter, len(rows)):
        for j in range(X.shape[1]):
            total[j] += amounts[rows[i]] * X[rows[i], j]


@vectorised
def _combine_rows(X: Array, starts: Ints, rows: Array, amounts: Floats, combined: Floats) -> None:
    for i in range(len(combined)):
        total = combined[i]
        rest = starts[i + 1] - (starts[i + 1] - starts[i]) % 4
        for k in range(starts[i], rest, 4):
            a = X[rows[k]]
            b = X[rows[k + 1]]
            c = X[rows[k + 2]]
            d = X[rows[k + 3]]
            of_a = amounts[k]
            of_b = amounts[k + 1]
            of_c = amounts[k + 2]
            of_d = amounts[k + 3]
            for j in range(len(total)):
                total[j] += of_a * a[j] + of_b * b[j] + of_c * c[j] + of_d * d[j]
        for k in range(rest, starts[i + 1]):
            a = X[rows[k]]
            of_a = amounts[k]
            for j in range(len(total)):
                total[j] += of_a * a[j]


@vectorised
def _combine_sparse_rows(
    row_starts: Ints, columns: Array, data: Floats, starts: Ints, rows: Array, amounts: Floats, combined: Floats
) -> None:
    for i in range(len(combined)):
        total = combined[i]
        for k in range(starts[i], starts[i + 1]):
            amount = amounts[k]
            for entry in range(np.uint64(row_starts[rows[k]]), np.uint64(row_starts[rows[k] + 1])):
                total[np.uint32(columns[entry])] += amount * data[entry]
