"""Intervals for scores that sum to 0, from the Hessian of their negative log-likelihood."""

import numpy as np
from scipy import linalg, stats

from preflearn._utils.checks import check_level
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Matrix
from preflearn.consensus._prior import ScorePrior

MAX_SCORED_ITEMS = 10_000


def check_size(n_items: int) -> None:
    if n_items > MAX_SCORED_ITEMS:
        raise InputError(f"Intervals need a matrix between all items, at most {MAX_SCORED_ITEMS:,}. Ask for none.")


def score_bounds(
    scores: Floats, hessian: Floats, prior: ScorePrior, level: float, by_person: Matrix | None = None
) -> dict[str, Floats]:
    """Return `lower` and `upper`. `by_person` has each person's part of the gradient. The Hessian is overwritten."""
    check_level(level)
    hessian[np.diag_indices(len(scores))] += prior.alpha
    hessian += hessian.diagonal().mean() / len(scores)  # Pins the common shift, which the centring takes out again.
    factor = linalg.cholesky(hessian.T, lower=True, overwrite_a=True)
    root = linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    root -= root.mean(axis=1, keepdims=True)
    independent = np.einsum("ij,ij->j", root, root)
    from_spread = (root.T @ (root @ prior.doubt(scores))) ** 2
    if by_person is None:
        margin = stats.norm.ppf((1 + level) / 2) * np.sqrt(independent + from_spread)
        return {"lower": scores - margin, "upper": scores + margin}
    count, inverse = by_person.shape[0], root.T @ root
    if count < 2:
        raise InputError("Intervals by person need at least two people. Check their ids, or leave them out.")
    variance = prior.pull_variance * np.einsum("ij,ij->j", inverse, inverse)
    for start in range(0, count, 1000):
        variance += count / (count - 1) * np.sum((by_person[start : start + 1000] @ inverse) ** 2, axis=0)
    if prior.spread is not None:
        # The residuals of an item that few people saw cancel, which would make it look certain.
        variance = np.maximum(variance, independent)
    margin = stats.t.ppf((1 + level) / 2, count - 1) * np.sqrt(variance + from_spread)
    return {"lower": scores - margin, "upper": scores + margin}
