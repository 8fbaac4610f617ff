"""A leaderboard per category, shrunk towards the overall one."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from preflearn._utils.checks import as_weights, check_outcomes
from preflearn._utils.errors import InputError
from preflearn._utils.sandwich import critical_value
from preflearn._utils.types import Floats
from preflearn.consensus._boards import as_covariates, board_of, number_items
from preflearn.consensus._bradley_terry import BradleyTerry
from preflearn.consensus._games import GameCounts
from preflearn.consensus._intervals import MAX_EXACT_ITEMS, Intervals, rank_ranges
from preflearn.consensus._worths import minimise
from preflearn.targets import Groups, ids_as_series

_SPREADS = np.geomspace(0.01, 3, 120)
_FIXED = 1e12  # A penalty that holds the covariates' effects and the weight of ties at their overall values.


class CategoryBoards(NamedTuple):
    """The result of `leaderboards_by`.

    Attributes
    ----------
    table : Polars frame
        The column `category`, then those of `BradleyTerry.leaderboard`, for the items that played in each.
    spread : float
        The learned deviation of an item's score in a category from its overall score, in log-odds.
    """

    table: pl.DataFrame
    spread: float


def leaderboards_by(
    pairs: ArrayLike,
    outcome: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    covariates: ArrayLike | None = None,
    *,
    categories: ArrayLike,
    overall: BradleyTerry | None = None,
    level: float = 0.95,
    elo: bool = False,
) -> CategoryBoards:
    """Score the items in each prompt or category, under a normal prior around their overall scores.

    The prior's width maximises an approximate marginal likelihood, so categories that do not differ get the overall
    board. `overall` is a fit to the same games, by default a plain one. Other arguments are as in `BradleyTerry.fit`.
    """
    overall = BradleyTerry().fit(pairs, outcome, weight, covariates) if overall is None else overall
    items, ends = number_items(pairs)
    critical = critical_value(level)
    size = len(ends)
    groups = Groups.of(categories, len(ends), "pair")
    overall_games, theta = overall._fitted_games()
    values = as_covariates(covariates, size)
    if items.tolist() != overall.items_.tolist() or values.shape[1] != len(overall.coef_):
        raise InputError("overall was fitted to other items or covariates. Fit it to the same games.")
    # An *entry* is an item in a category. Those of a category lie together.
    entries, entry_ends = np.unique(groups.codes[:, None] * len(items) + ends, return_inverse=True)
    category, item = np.divmod(entries, len(items))
    starts = np.searchsorted(category, np.arange(len(groups) + 1))
    if (largest := np.diff(starts).max()) > MAX_EXACT_ITEMS:
        raise InputError(
            f"A category has {largest:,} items, past the limit of {MAX_EXACT_ITEMS:,}. Rank its games on their own."
        )
    outcomes = check_outcomes(outcome, size)
    weights = as_weights(weight, "weight", size, "pair")
    games = GameCounts.count(
        len(entries), entry_ends.reshape(-1, 2), outcomes, weights, values, None, overall_games.models_ties
    )
    if overall_games.own_variances is not None:
        games = replace(games, own_variances=overall_games.own_variances[item])
    center = np.append(theta[item], theta[len(items) :])
    blocks = list(map(slice, starts[:-1], starts[1:]))
    spread = _best_spread(games, center, blocks)
    ridge = np.where(np.arange(len(center)) < len(entries), spread**-2, _FIXED)
    fitted, _ = minimise(games.expander(games.counts), center, ridge, center, tol=1e-7)

    overall_intervals = overall._intervals("hessian", level, 2, None)
    assert overall_intervals is not None
    overall_variances = ((overall_intervals.upper - theta) / critical)[item] ** 2
    information = games.sparse_hessian(fitted)
    per_row = games.counts.sum(axis=0)
    played = games.per_item(per_row, per_row)
    boards = []
    for block in blocks:
        scores = fitted[block]
        identity = np.eye(block.stop - block.start)
        covariance = np.linalg.inv(information[block, block].toarray() + identity / spread**2)
        # Doubt about the overall scores carries over as far as the category leans on them.
        leaning = covariance / spread**2
        covariance += (leaning * overall_variances[block]) @ leaning
        margin = critical * np.sqrt(covariance.diagonal())
        intervals = Intervals(scores - margin, scores + margin, *rank_ranges(scores, covariance, critical))
        boards.append(board_of(items[item[block]], scores, intervals, played[block], elo))
    table = pl.concat(boards, how="vertical_relaxed")
    return CategoryBoards(table.insert_column(0, ids_as_series(groups.ids[category]).alias("category")), spread)


def _best_spread(games: GameCounts, center: Floats, blocks: list[slice]) -> float:
    """Take the log-likelihood as quadratic around the overall scores. Its integral is then a sum over eigenvectors."""
    gradient = games.expander(games.counts)(center).gradient
    information = games.sparse_hessian(center)
    evidence = np.zeros(len(_SPREADS))
    for block in blocks:
        values, vectors = np.linalg.eigh(information[block, block].toarray())
        gains = 1 + np.outer(_SPREADS**2, np.maximum(values, 0))
        slopes = gradient[block] @ vectors
        evidence += _SPREADS**2 * (slopes**2 / gains).sum(axis=1) - np.log(gains).sum(axis=1)
    return float(_SPREADS[np.argmax(evidence)])
