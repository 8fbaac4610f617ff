"""How sure the scores of a fit are. They sum to 0."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from preflearn._utils.arrays import number_pairs
from preflearn._utils.compilation import vectorised
from preflearn._utils.errors import InputError
from preflearn._utils.progress import report_progress
from preflearn._utils.sandwich import clustered_covariance, critical_value, sum_by_cluster
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.consensus._games import GameCounts
from preflearn.consensus._prior import ScorePrior
from preflearn.consensus._sampled import sampled_variances
from preflearn.consensus._worths import minimise, solve, strong_components

MAX_ITEMS = 15_000
MAX_EXACT_ITEMS = 3_000
MAX_SCORED_ITEMS = 10_000  # For `score_bounds`.
_DEGENERATE_PULL = 0.25  # A prior of deviation 2 around the fit to all the data.


class Intervals(NamedTuple):
    """Bounds on every parameter, and on each item's rank."""

    lower: Floats
    upper: Floats
    best_rank: Ints
    worst_rank: Ints


def covariance_of(games: GameCounts, theta: Floats, prior: ScorePrior) -> Floats:
    """Return the covariance of the parameters, for scores that sum to 0."""
    size = games.n_items
    if size > MAX_ITEMS:
        raise InputError(f"A matrix between all items is limited to {MAX_ITEMS:,}. Use the leaderboard's intervals.")
    information = games.sparse_hessian(theta).toarray()
    precision = information.copy()
    precision[np.diag_indices(size)] += prior.alpha
    level = precision.diagonal()[:size].mean() / size
    precision[:size, :size] += level  # Pins the common shift, which the centring below takes out again.
    inverse = linalg.cho_solve(linalg.cho_factor(precision, overwrite_a=True), np.eye(len(theta)))
    inverse[:size] -= inverse[:size].mean(axis=0)
    inverse[:, :size] -= inverse[:, :size].mean(axis=1, keepdims=True)
    squared = inverse[:, :size] @ inverse[:size] if prior.alpha else 0.0
    dispersion = games.dispersion(information.diagonal())
    covariance = dispersion * inverse + (prior.pull_variance - dispersion * prior.alpha) * squared
    if games.clusters is not None:
        independent = covariance.diagonal()
        covariance = _sandwich(games, theta, inverse)
        covariance += prior.pull_variance * squared
        if prior.spread is not None:
            # The residuals of an item that few clusters saw cancel, which would make it look certain.
            np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), independent))
    shift = inverse[:, :size] @ prior.doubt(theta[:size])
    return covariance + np.outer(shift, shift)


def from_covariance(games: GameCounts, theta: Floats, prior: ScorePrior, level: float) -> Intervals:
    size = games.n_items
    critical = critical_value_for(games, level)
    if size > MAX_EXACT_ITEMS:
        variances, shared = _variances_from_draws(games, theta, prior)
        ranges = _rank_bounds(theta[:size], variances[:size], shared[:size], critical)
    else:
        covariance = covariance_of(games, theta, prior)
        variances = covariance.diagonal()
        ranges = rank_ranges(theta[:size], covariance[:size, :size], critical)
    margin = critical * np.sqrt(np.maximum(variances, 0))
    return Intervals(theta - margin, theta + margin, *ranges)


def from_variances(scores: Floats, variances: Floats, critical: float) -> Intervals:
    """For scores whose errors are independent."""
    margin = critical * np.sqrt(variances)
    return Intervals(scores - margin, scores + margin, *_rank_bounds(scores, variances, 0 * variances, critical))


def _variances_from_draws(games: GameCounts, theta: Floats, prior: ScorePrior) -> tuple[Floats, Floats]:
    """Like the diagonal of `covariance_of`. Also return the part of each variance that items may share."""
    root = games.hessian_root(theta)
    precision = root.T.tocsr() @ root
    dispersion = games.dispersion(precision.diagonal())
    if games.clusters is None:
        root = root * np.sqrt(dispersion)
    else:
        parts = (sum_by_cluster(games.residuals(theta), codes) for codes in _clusterings(games))
        root = sparse.vstack([part * np.sqrt(part.shape[0] / (part.shape[0] - 1)) for part in parts], format="csr")
    if prior.alpha:
        scores = sparse.eye_array(games.n_items, len(theta), format="csr")
        precision = precision + prior.alpha * (scores.T @ scores)
        root = sparse.vstack([root, np.sqrt(prior.pull_variance) * scores], format="csr")
    is_inverse = games.clusters is None and np.isclose(prior.pull_variance, dispersion * prior.alpha, rtol=0.01)
    variances, shared = sampled_variances(precision, root, games.n_items, bool(is_inverse))
    if prior.spread is None:
        return variances, shared
    is_score = np.arange(len(theta)) < games.n_items
    ridge = np.where(is_score, prior.alpha, 0.0)
    shift = solve(games.expander(games.counts)(theta), ridge, prior.doubt(theta * is_score), 0.01)
    variances += shift**2
    shared += shift**2
    if games.clusters is not None:
        variances = np.maximum(variances, _variances_from_draws(replace(games, clusters=None), theta, prior)[0])
    return variances, shared


def _sandwich(games: GameCounts, theta: Floats, inverse: Floats) -> Floats:
    """Two kinds of cluster add up, less the part that both count (Cameron, Gelbach and Miller).

    Where that would make the covariance smaller than the first kind's alone, it is noise, and is left out.
    """
    residuals = games.residuals(theta)
    kinds = _clusterings(games)
    if len(kinds) == 2:
        kinds.append(number_pairs(*kinds))
    first, *others = (clustered_covariance(inverse, sum_by_cluster(residuals, codes)).covariance for codes in kinds)
    if not others:
        return first
    values, vectors = np.linalg.eigh(others[0] - others[1])
    return first + vectors * np.maximum(values, 0) @ vectors.T


def critical_value_for(games: GameCounts, level: float) -> float:
    return critical_value(level, None if games.clusters is None else _clusterings(games)[-1].max())


def from_bootstrap(
    games: GameCounts, theta: Floats, prior: ScorePrior, level: float, n_draws: int, rng: np.random.Generator
) -> Intervals:
    """Resample the counts of distinct outcomes, or whole clusters, and refit from the full fit."""
    size = games.n_items
    draws = []
    n_degenerate = 0
    ridge = np.where(np.arange(len(theta)) < size, prior.alpha, 0.0)
    total = games.counts.sum()
    if games.clusters is None and total < size:
        raise InputError(
            "The bootstrap takes weights as counts of games, but these sum to fewer than the items. Rescale them."
        )
    clusterings = [] if games.clusters is None else _clusterings(games)
    # Covariates and ties can vanish from a draw too, so they always get a slight pull.
    pull = 1e-3 * games.scales**2
    for draw in range(n_draws):
        report_progress("Bootstrap", draw / n_draws)
        if games.clusters is None:
            counts = rng.multinomial(round(total), games.counts.ravel() / total).reshape(3, -1).astype(np.float64)
        else:
            counts = games.counts
            for codes in clusterings:
                count = codes.max() + 1
                counts = counts * np.bincount(rng.integers(count, size=count), minlength=count)[codes]
        is_degenerate = not ridge.any() and strong_components(*games.edges(counts), size).any()
        n_degenerate += int(is_degenerate)
        pull[:size] = _DEGENERATE_PULL if is_degenerate else 0.0
        center = theta * (ridge == 0)
        if prior.spread is not None:
            # Resampling alone would take the prior as certain, and give an item with one win almost no interval.
            from_spread = prior.doubt(theta[:size]) / prior.alpha
            center[:size] = prior.spread * rng.normal(size=size) + from_spread * rng.normal()
        found, _ = minimise(games.expander(counts), theta, ridge + pull, center, tol=1e-4, scales=games.scales)
        draws.append(np.append(found[:size] - found[:size].mean(), found[size:]))
    if n_degenerate:
        warnings.warn(
            f"In {n_degenerate} of {n_draws} bootstrap draws some item had no win, no loss or no game. Those draws "
            "were held near the full fit, so the intervals of rare items may be too narrow. Leave alpha unset.",
            stacklevel=4,
        )
    lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0, method="weibull")
    covariance = np.cov(draws, rowvar=False)[:size, :size]
    ranges = rank_ranges(theta[:size], covariance, critical_value_for(games, level))
    return Intervals(lower, upper, *ranges)


def _clusterings(games: GameCounts) -> list[Ints]:
    """Number each kind of cluster from 0. The kind that has the most comes first."""
    assert games.clusters is not None
    kinds = [np.unique(column, return_inverse=True)[1] for column in np.atleast_2d(games.clusters.T)]
    if not all(codes.any() for codes in kinds):
        raise InputError("Clustered intervals need at least two clusters. Check the cluster ids.")
    return sorted(kinds, key=lambda codes: -codes.max())


def score_bounds(
    scores: Floats, hessian: Floats, prior: ScorePrior, level: float, by_person: Matrix | None = None
) -> dict[str, Floats]:
    """Return `lower` and `upper`, for a model with no other parameters. The Hessian is overwritten.

    `by_person` has each person's part of the gradient.
    """
    hessian[np.diag_indices(len(scores))] += prior.alpha
    hessian += hessian.diagonal().mean() / len(scores)  # Pins the common shift, which the centring takes out again.
    factor = linalg.cholesky(hessian.T, lower=True, overwrite_a=True)
    root = linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    root -= root.mean(axis=1, keepdims=True)
    variances = np.einsum("ij,ij->j", root, root)
    degrees_of_freedom = None
    if by_person is not None:
        if by_person.shape[0] < 2:
            raise InputError("Intervals by person need at least two people. Check their ids, or leave them out.")
        inverse = root.T @ root
        covariance, degrees_of_freedom = clustered_covariance(inverse, by_person)
        clustered = covariance.diagonal() + prior.pull_variance * np.einsum("ij,ij->j", inverse, inverse)
        # The residuals of an item that few people saw cancel, which would make it look certain.
        variances = clustered if prior.spread is None else np.maximum(clustered, variances)
    from_spread = (root.T @ (root @ prior.doubt(scores))) ** 2
    margin = critical_value(level, degrees_of_freedom) * np.sqrt(variances + from_spread)
    return {"lower": scores - margin, "upper": scores + margin}


def rank_ranges(scores: Floats, covariance: Floats, critical: float) -> tuple[Ints, Ints]:
    """An item is surely behind those whose lead over it is significant, pair by pair."""
    own = covariance.diagonal()
    errors = np.sqrt(np.maximum(own[:, None] + own - 2 * covariance, 0))
    is_ahead = scores[:, None] - scores > critical * errors + 1e-9
    return 1 + is_ahead.sum(axis=0), len(scores) - is_ahead.sum(axis=1)


def _rank_bounds(scores: Floats, variances: Floats, shared: Floats, critical: float) -> tuple[Ints, Ints]:
    """Like `rank_ranges` without a matrix. The `shared` parts of two variances are taken at their worst, as opposed."""
    order = np.argsort(-scores, kind="stable")
    n_ahead, n_behind = np.zeros((2, len(scores)))
    _count_leads(scores[order] / critical, variances[order], np.sqrt(2 * shared[order]), n_ahead, n_behind)
    places = np.argsort(order)
    return 1 + n_ahead[places].astype(np.int64), len(scores) - n_behind[places].astype(np.int64)


@vectorised
def _count_leads(scores: Floats, variances: Floats, links: Floats, n_ahead: Floats, n_behind: Floats) -> None:
    """`scores` fall, and are in units of the critical value."""
    for i in range(len(scores)):
        score = scores[i]
        variance = variances[i]
        link = links[i]
        count = 0.0
        for j in range(np.uint64(i + 1), np.uint64(len(scores))):  # Unsigned indices let the loop use SIMD.
            is_ahead = 1.0 if (score - scores[j]) ** 2 > variance + variances[j] + link * links[j] else 0.0
            n_ahead[j] += is_ahead
            count += is_ahead
        n_behind[i] = count
