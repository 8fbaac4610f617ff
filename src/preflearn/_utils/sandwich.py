"""The covariance of an estimate whose rows come in independent clusters, and the width of its intervals."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtrit

from preflearn._utils.checks import check_level
from preflearn._utils.newton import gram
from preflearn._utils.types import Floats, Ints, Matrix

# The exact correction takes an eigendecomposition for each cluster, and matters little where there are many.
_MAX_CLUSTERS = 500
_MAX_WORK = 5e8


class Sandwich(NamedTuple):
    covariance: Floats
    degrees_of_freedom: Floats
    """Of Student's t, for each parameter."""


def clustered_covariance(
    inverse: Floats, gradients: Matrix, *, hessians: Iterable[Floats] | None = None, counts: Floats | None = None
) -> Sandwich:
    """Return the sandwich covariance from the inverse Hessian and each cluster's gradient, a row each.

    A fit leans towards its own clusters, so their gradients are too small. The plain correction for G clusters is
    G / (G − 1), with G − 1 degrees of freedom, which is right if they are alike. Given each cluster's part of the
    Hessian, and up to 500 clusters, it is Bell and McCaffrey's (CR2), with Satterthwaite's degrees of freedom. Those
    also allow for clusters of unequal size, and for a parameter on which only a few of them bear.

    `counts` says how many separate clusters each row of `gradients` stands for, and takes the plain correction.
    """
    n_rows, size = gradients.shape
    if hessians is not None and counts is None and n_rows <= min(_MAX_CLUSTERS, _MAX_WORK / size**3):
        return _corrected_for_leverage(inverse, gradients, np.stack(list(hessians)))
    counts = np.ones(n_rows) if counts is None else counts
    n_clusters = counts.sum()
    # Both orders give the same product. The cheaper one is taken.
    covariance = inverse @ (gram(gradients, counts) @ inverse) if n_rows > size else gram(gradients @ inverse, counts)
    return Sandwich(covariance * n_clusters / (n_clusters - 1), np.full(size, n_clusters - 1))


def sum_by_cluster(rows: Matrix, clusters: Ints) -> Matrix:
    return sparse.csr_array((np.ones(len(clusters)), (clusters, np.arange(len(clusters))))) @ rows


def critical_value(level: float, degrees_of_freedom: Any = None) -> Any:
    """Return how many standard errors an interval reaches to each side: by Student's t, or else the normal law."""
    check_level(level)
    tail = (1 + level) / 2
    return ndtri(tail) if degrees_of_freedom is None else stdtrit(degrees_of_freedom, tail)


def _corrected_for_leverage(inverse: Floats, gradients: Floats, hessians: Floats) -> Sandwich:
    # In the coordinates of `root`, the whole Hessian is the identity, and a cluster's part of it is its leverage.
    root = np.linalg.cholesky(inverse)
    leverage, axes = np.linalg.eigh(root.T @ hessians @ root)
    leverage = np.clip(leverage, 0, 1)
    loadings = root @ axes  # By cluster, parameter and axis.

    # Along an axis that one cluster settles alone, its gradient is 0 whatever the noise. The Hessian must serve there.
    is_alone = leverage > 1 - 1e-6
    lone_loadings = loadings.transpose(0, 2, 1)[is_alone]
    stretch = ~is_alone / np.sqrt(np.where(is_alone, 1, 1 - leverage))
    along_axes = np.einsum("gp,gpa->ga", gradients, loadings)
    influence = np.einsum("gpa,ga->gp", loadings, stretch * along_axes)
    covariance = influence.T @ influence + lone_loadings.T @ lone_loadings

    # A variance is a sum of squared influences. If the model holds, these are their variances and covariances.
    variances = np.einsum("gpa,ga->gp", loadings**2, leverage * ~is_alone)
    pulls = (loadings * (stretch * leverage)[:, None]) @ axes.transpose(0, 2, 1)
    degrees = np.full(len(inverse), len(gradients) - 1.0)
    for parameter, total in enumerate(inverse.diagonal()):
        between = -pulls[:, parameter] @ pulls[:, parameter].T
        np.fill_diagonal(between, variances[:, parameter])
        noise = np.sum((between / total) ** 2)
        if noise * degrees[parameter] > 1:
            degrees[parameter] = max(1 / noise, 1)
    return Sandwich(covariance, degrees)
