"""A rough linear model from one look at the preferences, for when there is no time to solve for the best one."""

import numpy as np
from scipy import linalg, sparse

from preflearn._utils.types import Floats, Matrix
from preflearn.preferences import Blocks, Preferences, raw_blocks, training_blocks
from preflearn.risk import Objective
from preflearn.scorers._weights import FittedLinear, row_per_label

_MAX_SOLVED_FEATURES = 1000
_RAREST = 0.01  # The share of a label that never wins, over that of the rarest one that does.


def fit_least_squares(X: Matrix, preferences: Preferences, *, fit_intercept: bool) -> FittedLinear:
    """Fit in closed form. There is no C to search, and no duality gap."""
    blocks = training_blocks(preferences, X.shape[0])
    if blocks.n_labels > 1 and not blocks.n_thresholds:
        weights, intercepts = _centroids(X, blocks, fit_intercept)
        thresholds = np.zeros(0)
    else:
        weights, intercepts, thresholds = _newton_step(X, preferences, fit_intercept)
    return FittedLinear(
        coef=row_per_label(weights),
        intercept=intercepts if len(intercepts) > 1 else float(intercepts[0]),
        thresholds=thresholds if blocks.learns_thresholds else np.zeros(blocks.n_thresholds),
        coding=None,
        total_cost=blocks.total_cost(),
    )


def _centroids(X: Matrix, blocks: Blocks, fit_intercept: bool) -> tuple[Floats, Floats]:
    """Discriminant analysis of the rows in which each label wins. It needs no table of rows by labels."""
    winners = blocks.members(blocks.winners)
    amounts = (blocks.cost * blocks.sizes(blocks.losers))[winners.owner]
    places = np.divmod(winners.node, blocks.n_labels)
    wins = sparse.csr_array((amounts / amounts.sum(), places), shape=(X.shape[0], blocks.n_labels))
    row_shares = wins.sum(axis=1)
    label_shares = wins.sum(axis=0)
    center = X.T @ row_shares if fit_intercept else np.zeros(X.shape[1])
    offsets = _dense(X.T @ wins) - np.outer(center, label_shares)
    label_shares = np.maximum(label_shares, _RAREST * label_shares[label_shares > 0].min())
    offsets /= label_shares
    weights = _ridge(X, row_shares, center, offsets)
    if not fit_intercept:
        return weights, np.zeros(blocks.n_labels)
    intercepts = np.log(label_shares) - center @ weights - np.einsum("ij,ij->j", offsets, weights) / 2
    return weights, intercepts - intercepts.mean()


def _newton_step(X: Matrix, preferences: Preferences, fit_intercept: bool) -> tuple[Floats, Floats, Floats]:
    """Take one step from zero on the squared hinge, with each score's curvature as its row's times its label's.

    For values and for sets of labels this is ridge regression.
    """
    objective = Objective(preferences.mapped("disagreement"), "squared_hinge")
    zeros = np.zeros((X.shape[0], preferences.n_labels))
    has_thresholds = objective.n_thresholds > 0
    thresholds = objective.best_thresholds(zeros, tol=1e-3) if has_thresholds else np.zeros(0)
    at_zero = objective(zeros, thresholds)

    # Scores that start within their margins have no curvature, and so may all of a label's.
    by_label = at_zero.curvature.sum(axis=0) + 1e-100
    row_shares = at_zero.curvature.sum(axis=1) / by_label.sum()
    mean_targets = -at_zero.gradient.sum(axis=0) / by_label
    is_level_free = preferences.n_labels == 1 and raw_blocks(preferences).learns_thresholds
    can_center = fit_intercept or is_level_free
    center = X.T @ row_shares if can_center else np.zeros(X.shape[1])
    covariances = -(X.T @ at_zero.gradient) / by_label - np.outer(center, mean_targets)
    weights = _ridge(X, row_shares, center, covariances)

    intercepts = mean_targets - center @ weights if fit_intercept else np.zeros(preferences.n_labels)
    if has_thresholds:
        thresholds = objective.best_thresholds(X @ weights + intercepts, thresholds, tol=1e-3)
    return weights, intercepts, thresholds


def _ridge(X: Matrix, row_shares: Floats, center: Floats, covariances: Floats) -> Floats:
    """Solve the normal equations. With many features, go along their right-hand side as far as is best."""
    X = X.astype(np.float64, copy=False)
    n_rows, n_features = X.shape
    if n_features > _MAX_SOLVED_FEATURES:
        curvature = row_shares @ np.square(X @ covariances - center @ covariances).sum(axis=1)
        return covariances * (np.vdot(covariances, covariances) / (curvature or 1.0))
    moments = _dense(X.T @ (sparse.diags_array(row_shares) @ X))
    gram = moments - np.outer(center, center)
    # The second term outweighs the rounding that is left of a constant feature.
    penalty = gram.diagonal() * n_features / n_rows + 1e-9 * moments.diagonal() + 1e-100
    return linalg.cho_solve(linalg.cho_factor(gram + np.diag(penalty)), covariances)


def _dense(matrix: Matrix) -> Floats:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
