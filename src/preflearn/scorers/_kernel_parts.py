"""Each feature's part in a kernel model's scores, by integrated gradients (Sundararajan and others, 2017).

The gradient is integrated along the straight line from a reference row to each row, so the parts sum to the
difference between their scores. The integrals of the named kernels have closed forms.
"""

import numpy as np
from scipy import sparse
from scipy.special import erf

from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.scorers._kernel_factor import Kernel, row_chunks

_NO_DISTANCE = 1e-12


def kernel_parts(
    kernel: Kernel, X: Matrix, support: Ints, vectors: Matrix, coefficients: Floats, labels: Ints
) -> Matrix:
    """`coefficients` has a row per label. The reference is the mean support vector, or for sparse ones a row of 0."""
    chunks = []
    for part in row_chunks(X.shape[0], max(X.shape[1], len(support))):
        rows = (X[part].toarray() if sparse.issparse(X) else X[part]).astype(np.float64)
        own = coefficients[labels[part]]
        if kernel.function == "precomputed":  # The features are the training rows, and the score is linear in them.
            parts = np.zeros_like(rows)
            parts[:, support] = own * rows[:, support]
        else:
            reference = np.zeros(X.shape[1]) if sparse.issparse(vectors) else vectors.mean(axis=0, dtype=np.float64)
            if callable(kernel.function):
                parts = _one_feature_at_a_time(kernel, rows, reference, support, vectors, own)
            else:
                integrate = _of_rbf if kernel.function == "rbf" else _of_polynomial
                parts = integrate(kernel, rows - reference, reference, vectors.astype(np.float64), own)
        chunks.append(sparse.csr_array(parts))
    return sparse.vstack(chunks, format="csr")


def _of_rbf(kernel: Kernel, steps: Floats, reference: Floats, vectors: Matrix, coefficients: Floats) -> Floats:
    """At the share t of a step, each support vector's kernel is height · exp(−width · (t − peak)²)."""
    offsets = vectors if sparse.issparse(vectors) else vectors - reference
    at_reference = kernel.gamma * (offsets * offsets).sum(axis=1)
    width = np.maximum(kernel.gamma * np.square(steps).sum(axis=1, keepdims=True), _NO_DISTANCE)
    peak = kernel.gamma * (steps @ offsets.T) / width
    height = np.exp(width * peak**2 - at_reference)
    root = np.sqrt(width)
    integral = height * np.sqrt(np.pi) / (2 * root) * (erf(root * (1 - peak)) + erf(root * peak))
    change = height * (np.exp(-width * (1 - peak) ** 2) - np.exp(-width * peak**2))
    integral_of_t = peak * integral - change / (2 * width)
    towards_vectors = (coefficients * integral) @ offsets
    along_step = steps * np.sum(coefficients * integral_of_t, axis=1, keepdims=True)
    return 2 * kernel.gamma * steps * (towards_vectors - along_step)


def _of_polynomial(kernel: Kernel, steps: Floats, reference: Floats, vectors: Matrix, coefficients: Floats) -> Floats:
    start = kernel.gamma * (vectors @ reference) + kernel.coef0
    end = start + kernel.gamma * (steps @ vectors.T)
    mean_slope = sum(end**power * start ** (kernel.degree - 1 - power) for power in range(kernel.degree))
    return kernel.gamma * steps * ((coefficients * mean_slope) @ vectors)


def _one_feature_at_a_time(
    kernel: Kernel, rows: Floats, reference: Floats, support: Ints, vectors: Matrix, coefficients: Floats
) -> Floats:
    """A function has no gradient to integrate. Move along the axes instead, in both orders."""

    def scores(points: Floats) -> Floats:
        given = sparse.csr_array(points) if sparse.issparse(vectors) else points
        return np.sum(coefficients * kernel.between(given, support, vectors), axis=1)

    parts = np.zeros_like(rows)
    columns = np.flatnonzero((rows != reference).any(axis=0))
    for order in (columns, columns[::-1]):
        points = np.tile(reference, (len(rows), 1))
        before = scores(points)
        for column in order:
            points[:, column] = rows[:, column]
            after = scores(points)
            parts[:, column] += (after - before) / 2
            before = after
    return parts
