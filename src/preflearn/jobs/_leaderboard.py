"""The results of `leaderboard`."""

import warnings
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl
from scipy.special import xlogy
from sklearn.base import clone

from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats
from preflearn.consensus import (
    BradleyTerry,
    DynamicRatings,
    board_and_effects,
    leaderboards_by,
    refuse_deciding_covariate,
    weigh_judges,
)
from preflearn.io import Comparisons, Table, listed
from preflearn.jobs._forecasting import ForecastJob, as_items, game_counts
from preflearn.jobs._repeats import has_ids, row_digests, take_in

_JUDGES = ("judge", "worker", "annotator", "rater", "voter", "respondent", "user")
_PROMPTS = ("prompt", "question")
_MIN_CLUSTERS = 5


@dataclass
class Standings:
    board: pl.DataFrame
    """With a board per category, its first column is `category`."""
    overall: pl.DataFrame
    facts: dict[str, Any]
    effects: dict[str, float]
    effect_bounds: dict[str, list[float]] = field(default_factory=dict)
    judges: pl.DataFrame | None = None
    n_held: int = 0
    """The rows that the model held already, and that were not added again."""


def fixed_standings(
    job: ForecastJob,
    model: BradleyTerry,
    table: Table,
    *,
    cluster: str | None,
    judge: str | None,
    interval: str | None,
    level: float,
    elo: bool,
    is_kept: bool,
) -> Standings:
    """Fit scores that do not move. A model that is fitted already keeps its games.

    `cluster` is a column, "none", or None to look for one. A model that `is_kept` remembers the rows it has read.
    """
    games, covariates, weights = job.games(table), job.covariate_matrix(table), table.weights(job.settings.weight)
    counted, judges = weights, None
    if judge is not None:
        named = table.names(judge).to_numpy()
        judges, counted = weigh_judges(games.pairs, games.outcome, weights, covariates, judges=named, level=level)
        if len(unreliable := judges.filter("unreliable")["judge"]):
            warnings.warn(
                f"These judges agree little with the rest, and weigh less: {listed(unreliable)}.", stacklevel=2
            )
    arguments = (games.pairs, games.outcome, counted, covariates)
    is_update = hasattr(model, "games_")
    if not is_update:
        job.settings = replace(job.settings, person=_cluster_column(job, model, table, arguments, cluster, judge))
    clusters = _clusters(table, job.settings.person) if job.settings.person else None
    is_new, files = np.ones(len(table), dtype=bool), None
    if is_kept:
        digests = row_digests(table, games, [weights, covariates, clusters])
        is_held, files = take_in(getattr(model, "row_digests_", []), digests, has_ids(table))
        is_new = ~is_held
    if is_new.any():
        pairs = as_items(model, games.pairs) if is_update else games.pairs
        columns = {"outcome": games.outcome, "weight": counted, "covariates": covariates, "clusters": clusters}
        model.partial_fit(pairs[is_new], **{name: part[is_new] for name, part in columns.items() if part is not None})
        if files is not None:
            model.row_digests_ = files
    overall, bounds = board_and_effects(model, interval, level, elo)
    board, facts = overall, game_counts(games.outcome[is_new]) | {"items": len(model.items_)}
    if is_update:
        facts = {f"new_{name}" if name in ("games", "ties") else name: value for name, value in facts.items()}
    facts["alpha"] = float(f"{model.alpha_:.3g}")
    if model.spread_ is not None:
        facts["score_spread"] = round(model.spread_, 3)
    if model.clusters_ is not None:
        facts["clusters"] = len(model.clusters_)
    categories = table.names(job.settings.group).to_numpy() if job.settings.group else None
    if categories is not None:
        board, spread = leaderboards_by(*arguments, categories=categories, overall=model, level=level, elo=elo)
        facts |= {"categories": board["category"].n_unique(), "spread": round(spread, 3)}
        board = board.select("category", *overall.columns)
    if judges is not None:
        facts["judges"] = len(judges)
        board, overall = (_with_plain_counts(rows, games, weights, categories) for rows in (board, overall))
    names = list(job.covariates(table))
    effects = dict(zip(names, model.coef_.tolist(), strict=True))
    return Standings(
        board, overall, facts, effects, dict(zip(names, bounds, strict=False)), judges, int(np.sum(~is_new))
    )


def moving_standings(
    job: ForecastJob, model: DynamicRatings, table: Table, *, at: str | None, level: float, elo: bool, inactive: bool
) -> Standings:
    """Add the games to ratings that follow time."""
    games, covariates, n_before = job.games(table), job.covariates(table), len(getattr(model, "forecasts_", ()))
    if not n_before:
        for number, column in enumerate(covariates.values()):
            refuse_deciding_covariate(number, column[games.outcome > 0], column[games.outcome < 1])
    time = None if at is None else _time_of(at, job.times(table).dtype.kind == "M")
    n_held = int(np.count_nonzero(job.learn(model, table) < n_before))
    board = overall = model.leaderboard(time, level=level, elo=elo, inactive=inactive)
    if job.settings.group:
        boards = [
            model.leaderboard(time, context=name, level=level, elo=elo, inactive=inactive).select(
                pl.lit(name).alias("category"), pl.all()
            )
            for name in sorted(model.contexts_)
        ]
        board = pl.concat(boards)
    outcome, forecasts = model.games_["outcome"], model.forecasts_
    log_loss = -np.mean(xlogy(outcome, forecasts) + xlogy(1 - outcome, 1 - forecasts))
    facts = game_counts(outcome) | {"items": len(model.items_)}
    more = {"listed": len(overall), "forecast_log_loss": round(float(log_loss), 4)}
    effects = dict(zip(covariates, model.coef_.tolist(), strict=True))
    return Standings(board, overall, facts | more, effects, n_held=n_held)


def points_in_games(games: Comparisons, weight: Floats | None, names: list[str]) -> Floats:
    """Return how often each of these items beat each other, ties counting half."""
    first, second = (np.array([side == name for name in names], dtype=float) for side in games.pairs.T)
    first *= 1 if weight is None else weight
    return (first * games.outcome) @ second.T + (second * (1 - games.outcome)) @ first.T


def _cluster_column(
    job: ForecastJob, model: BradleyTerry, table: Table, games: tuple[Any, ...], cluster: str | None, judge: str | None
) -> str | None:
    """Return the column that was asked for, or else that of the judges or prompts, whichever widens intervals more."""
    if cluster is not None:
        return None if cluster == "none" else table.require(cluster)
    if job.settings.group:
        return None
    usual = [table.find(*names, *(f"{name} id" for name in names)) for names in (_JUDGES, _PROMPTS)]
    named = [table.require(judge) if judge else usual[0], usual[1]]
    columns = [name for name in named if name and _MIN_CLUSTERS <= table.text(name).n_unique() < len(table)]
    if len(columns) < 2:
        return columns[0] if columns else None

    def width(name: str) -> float:
        with warnings.catch_warnings(action="ignore"):  # The real fit gives the same warnings.
            board = clone(model).fit(*games, clusters=_clusters(table, name)).leaderboard()
        return float((board["upper"] - board["lower"]).to_numpy().mean())

    return max(columns, key=width)


def _clusters(table: Table, name: str) -> Array:
    """Rows that name no cluster form one, since they might all be one judge's."""
    return table.text(name).fill_null("").to_numpy()


def _with_plain_counts(
    board: pl.DataFrame, games: Comparisons, weights: Floats | None, categories: Any
) -> pl.DataFrame:
    """Count each item's games without the judges' weights."""
    sides = {"item": games.pairs.T.ravel().tolist(), "games": 1 if weights is None else np.tile(weights, 2)}
    if "category" in board.columns:
        sides["category"] = np.tile(categories, 2).tolist()
    keys = [name for name in sides if name != "games"]
    played = pl.DataFrame(sides).group_by(keys).sum()
    return board.drop("games").join(played, on=keys, maintain_order="left")


def _time_of(text: str, is_date: bool) -> Any:
    try:
        return datetime.fromisoformat(text) if is_date else float(text)
    except ValueError:
        kind = "a date such as 2024-05-31" if is_date else "a number"
        raise InputError(f"--at must be {kind}, like the games' times; got {text!r}.") from None
