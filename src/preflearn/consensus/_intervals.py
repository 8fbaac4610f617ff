"""How sure a Bradley-Terry fit is."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse, stats

from preflearn._utils.compilation import vectorised
from preflearn._utils.errors import InputError
from preflearn._utils.progress import report_progress
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.consensus._games import Games
from preflearn.consensus._prior import ScorePrior
from preflearn.consensus._sampled import sampled_variances
from preflearn.consensus._worths import minimise, solve, strong_components

MAX_ITEMS, MAX_EXACT_ITEMS = 15_000, 3_000
_DEGENERATE_PULL = 0.25  # A prior of deviation 2 around the fit to all the data.


class Intervals(NamedTuple):
    """Bounds on every parameter, and on each item's rank."""

    lower: Floats
    upper: Floats
    best_rank: Ints
    worst_rank: Ints


def covariance_of(games: Games, theta: Floats, prior: ScorePrior) -> Floats:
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
        per_cluster = _cluster_gradients(games, theta)
        covariance = inverse @ ((per_cluster.T @ per_cluster) @ inverse) + prior.pull_variance * squared
        if prior.spread is not None:
            # The residuals of an item that few clusters saw cancel, which would make it look certain.
            np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), independent))
    shift = inverse[:, :size] @ prior.doubt(theta[:size])
    return covariance + np.outer(shift, shift)


def from_covariance(games: Games, theta: Floats, prior: ScorePrior, level: float) -> Intervals:
    size, tail = games.n_items, (1 + level) / 2
    critical = stats.norm.ppf(tail) if games.clusters is None else stats.t.ppf(tail, _count_clusters(games) - 1)
    if size > MAX_EXACT_ITEMS:
        variances, shared = _variances_from_draws(games, theta, prior)
        ranges = _rank_bounds(theta[:size], variances[:size], shared[:size], critical)
    else:
        covariance = covariance_of(games, theta, prior)
        variances, ranges = covariance.diagonal(), rank_ranges(theta[:size], covariance[:size, :size], critical)
    margin = critical * np.sqrt(np.maximum(variances, 0))
    return Intervals(theta - margin, theta + margin, *ranges)


def from_variances(scores: Floats, variances: Floats, critical: float) -> Intervals:
    """For scores whose errors are independent."""
    margin = critical * np.sqrt(variances)
    return Intervals(scores - margin, scores + margin, *_rank_bounds(scores, variances, 0 * variances, critical))


def _variances_from_draws(games: Games, theta: Floats, prior: ScorePrior) -> tuple[Floats, Floats]:
    """Like the diagonal of `covariance_of`. Also return the part of each variance that items may share."""
    root = games.hessian_root(theta)
    precision = root.T.tocsr() @ root
    dispersion = games.dispersion(precision.diagonal())
    root = root * np.sqrt(dispersion) if games.clusters is None else _cluster_gradients(games, theta)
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


def _cluster_gradients(games: Games, theta: Floats) -> Matrix:
    """Return a row per cluster, scaled so that their outer products sum to the gradient's covariance."""
    count, rows = _count_clusters(games), np.arange(len(games.first))
    membership = sparse.csr_array((np.full(len(rows), np.sqrt(count / (count - 1))), (games.clusters, rows)))
    return membership @ games.residuals(theta)


def from_bootstrap(
    games: Games, theta: Floats, prior: ScorePrior, level: float, n_draws: int, rng: np.random.Generator
) -> Intervals:
    """Resample the counts of distinct outcomes, or whole clusters, and refit from the full fit."""
    size, draws, n_degenerate = games.n_items, [], 0
    ridge = np.where(np.arange(len(theta)) < size, prior.alpha, 0.0)
    total = games.counts.sum()
    if games.clusters is None and total < size:
        raise InputError(
            "The bootstrap takes weights as counts of games, but these sum to fewer than the items. Rescale them."
        )
    # Covariates and ties can vanish from a draw too, so they always get a slight pull.
    pull = 1e-3 * games.scales**2
    for draw in range(n_draws):
        report_progress("Bootstrap", draw / n_draws)
        if games.clusters is None:
            counts = rng.multinomial(round(total), games.counts.ravel() / total).reshape(3, -1).astype(np.float64)
        else:
            count = _count_clusters(games)
            counts = games.counts * np.bincount(rng.integers(count, size=count), minlength=count)[games.clusters]
        is_degenerate = not ridge.any() and strong_components(*games.edges(counts), size).any()
        n_degenerate += int(is_degenerate)
        pull[:size] = _DEGENERATE_PULL if is_degenerate else 0.0
        center = theta * (ridge == 0)
        if prior.spread is not None:
            # Resampling alone would take the prior as certain, and give an item with one win almost no interval.
            center[:size] = (
                prior.spread * rng.normal(size=size) + prior.doubt(theta[:size]) / prior.alpha * rng.normal()
            )
        found, _ = minimise(games.expander(counts), theta, ridge + pull, center, tol=1e-4, scales=games.scales)
        draws.append(np.append(found[:size] - found[:size].mean(), found[size:]))
    if n_degenerate:
        warnings.warn(
            f"In {n_degenerate} of {n_draws} bootstrap draws some item had no win, no loss or no game. Those draws "
            "were held near the full fit, so the intervals of rare items may be too narrow. Leave alpha unset.",
            stacklevel=4,
        )
    lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0, method="weibull")
    ranges = rank_ranges(theta[:size], np.cov(draws, rowvar=False)[:size, :size], stats.norm.ppf((1 + level) / 2))
    return Intervals(lower, upper, *ranges)


def _count_clusters(games: Games) -> int:
    assert games.clusters is not None
    count = int(games.clusters.max()) + 1
    if count < 2:
        raise InputError("Clustered intervals need at least two clusters. Check the cluster ids.")
    return count


def rank_ranges(scores: Floats, covariance: Floats, critical: float) -> tuple[Ints, Ints]:
    """An item is surely behind those whose lead over it is significant, pair by pair."""
    own = covariance.diagonal()
    is_ahead = scores[:, None] - scores > critical * np.sqrt(np.maximum(own[:, None] + own - 2 * covariance, 0)) + 1e-9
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
        score, variance, link, count = scores[i], variances[i], links[i], 0.0
        for j in range(np.uint64(i + 1), np.uint64(len(scores))):  # Unsigned indices let the loop use SIMD.
            is_ahead = 1.0 if (score - scores[j]) ** 2 > variance + variances[j] + link * links[j] else 0.0
            n_ahead[j] += is_ahead
            count += is_ahead
        n_behind[i] = count
