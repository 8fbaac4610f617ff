"""The tables and figures of a leaderboard, for each kind of ratings."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from scipy.special import xlogy

from preflearn import consensus
from preflearn._utils.errors import InputError
from preflearn._utils.options import Options, Value
from preflearn._utils.sandwich import critical_value
from preflearn._utils.types import Array, Floats
from preflearn.io import Comparisons, Table
from preflearn.tables._reliability import Reliability, separation_of
from preflearn.tables._verdict import SIGNIFICANCE
from preflearn.tables.problems._games import Games, game_counts
from preflearn.tables.problems._rated import Added, follows_time


@dataclass(frozen=True, kw_only=True, repr=False)
class Showing(Options):
    """How `leaderboard` shows its ratings."""

    title = "The board"
    common = ("elo", "top")

    elo: bool = False
    """Show scores on the Elo scale."""
    top: Annotated[int | None, Value("K", least=1)] = None
    """Show the K best."""
    interval: Literal["hessian", "bootstrap", "none"] | None = None
    """How to compute intervals. By default from the Hessian."""
    level: Annotated[float, Value("P")] = 0.95
    """The intervals' coverage. By default 0.95."""
    at: Annotated[Any, Value("TIME")] = None
    """For ratings over time: the board as it stood then."""
    inactive: bool = False
    """For ratings over time: list those who have stopped too."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Boards:
    ratings: Any
    overall: pl.DataFrame
    by_category: pl.DataFrame | None = None
    facts: dict[str, Any]
    effect_bounds: list[list[float]] = field(default_factory=list)
    reliability: Reliability | None
    points: Callable[[list[Any]], Floats]
    """Counts how often each of some items beat each other, a tie counting half."""


def boards_of_votes(
    problem: Games, ratings: Any, table: Table, added: Added, showing: Showing, is_update: bool
) -> Boards:
    games = added.games
    assert games is not None
    interval = None if showing.interval == "none" else showing.interval or "hessian"
    overall, bounds = consensus.board_and_effects(ratings, interval, showing.level, showing.elo)
    counts = game_counts(games.outcome[added.is_new])
    facts = {f"new_{name}" if is_update else name: count for name, count in counts.items()}
    facts |= {"items": len(ratings.items_), "alpha": float(f"{ratings.alpha_:.3g}")}
    if ratings.spread_ is not None:
        facts["score_spread"] = round(ratings.spread_, 3)
    if ratings.clusters_ is not None and len(problem.cluster_) == 1:
        facts["clusters"] = len(ratings.clusters_)
    by_category = None
    categories = problem.categories(table)
    if categories is not None:
        arguments = (games.pairs, games.outcome, added.weights, problem.covariate_matrix(table))
        by_category, spread = consensus.leaderboards_by(
            *arguments, categories=categories, overall=ratings, level=showing.level, elo=showing.elo
        )
        facts |= {"categories": by_category["category"].n_unique(), "spread": round(spread, 3)}
        by_category = by_category.select("category", *overall.columns)
    weights = problem.weights(table)
    if added.judges is not None:
        facts["judges"] = len(added.judges)
        overall = _with_plain_counts(overall, games, weights, None)
        by_category = None if by_category is None else _with_plain_counts(by_category, games, weights, categories)
    judge = problem.judge_column(table)
    others = [name for name in problem.cluster_ if name != judge]
    if judge is None or is_update:  # The ratings hold all the games, with their clusters.
        votes = consensus.Votes.held_by(ratings, [name not in others for name in problem.cluster_])
    else:
        judges, *prompts = (table.text(name).fill_null("").to_numpy() for name in (judge, *others))
        columns = (games.pairs, games.outcome, weights, problem.covariate_matrix(table))
        votes = consensus.Votes.of(ratings, columns, judges, next(iter(prompts), None))
    return Boards(
        ratings=ratings,
        overall=overall,
        by_category=by_category,
        facts=facts,
        effect_bounds=bounds,
        reliability=interval and _reliability_of_votes(votes, ratings, overall, showing.level),
        points=votes.points,
    )


def boards_of_contests(ratings: Any, showing: Showing) -> Boards:
    """For races, and for games over time."""
    board = partial(ratings.leaderboard, level=showing.level, elo=showing.elo)
    facts: dict[str, Any] = {}
    if follows_time(ratings):
        time = _time_of(showing.at, ratings.has_dates_)
        if time is not None:
            ratings = consensus.ratings_until(ratings, time)
            facts["at"] = str(showing.at)
        board = partial(ratings.leaderboard, time, level=showing.level, elo=showing.elo, inactive=showing.inactive)
    overall = board()
    contests = consensus.Contests(**ratings.games_)
    if ratings.kinds_:
        facts |= {"races": len(contests), "sides": len(contests.places)}
    else:
        facts |= {"games": len(contests), "ties": int(contests.is_tied_game.sum())}
    facts["items"] = len(np.unique(contests.members))
    by_category = None
    p_of_chance = consensus.p_of_random_places(contests, ratings.item_kinds_ == 0)
    if follows_time(ratings):
        log_loss = _log_loss(ratings, contests)
        facts |= {"listed": len(overall), "forecast_log_loss": round(log_loss, 4)}
        # Forecasts that beat even chances by these items alone settle it too, however the games were paired.
        if not contests.covariates.any() and len(ratings.kinds_) < 2:
            p_of_chance = min(p_of_chance, np.exp(min(len(contests) * log_loss - np.log(contests.n_sides).sum(), 0)))
        named = [
            board(context=name).select(pl.lit(name).alias("category"), pl.all()) for name in sorted(ratings.contexts_)
        ]
        by_category = pl.concat(named) if named else None
    reliability = Reliability(
        p_of_chance=float(p_of_chance),
        separation=separation_of(first_kind(overall), critical_value(showing.level), is_shrunk=True),
        n_games=None if follows_time(ratings) else len(contests),
    )
    points = partial(_points_of_contests, ratings, contests)
    return Boards(
        ratings=ratings, overall=overall, by_category=by_category, facts=facts, reliability=reliability, points=points
    )


def first_kind(board: pl.DataFrame) -> pl.DataFrame:
    return board.filter(kind=board["kind"][0]) if "kind" in board.columns else board


def _reliability_of_votes(votes: "consensus.Votes", ratings: Any, board: pl.DataFrame, level: float) -> Reliability:
    items, judges = votes.infits()
    p_of_chance = votes.p_of_coin_tosses()
    return Reliability(
        p_of_chance=p_of_chance,
        separation=separation_of(board, votes.critical_value(level), is_shrunk=ratings.spread_ is not None),
        split_half=votes.split_half(may_be_chance=p_of_chance >= SIGNIFICANCE),
        halves_of=votes.halves_of,
        n_games=float(votes.games.counts.sum()),
        items=items,
        judges=judges,
    )


def _log_loss(ratings: Any, contests: "consensus.Contests") -> float:
    chances = ratings.forecasts_
    if not ratings.kinds_:
        chances = np.column_stack([chances, 1 - chances]).ravel()
    is_winner = contests.is_winner
    shares = is_winner / np.bincount(contests.contest_of_side, is_winner)[contests.contest_of_side]
    return float(-xlogy(shares, chances).sum() / len(contests))


def _points_of_contests(ratings: Any, contests: "consensus.Contests", names: list[Any]) -> Floats:
    """An item that is on several sides counts with its best."""
    number_of = {name: number for number, name in enumerate(ratings.items_.tolist()) if not ratings.item_kinds_[number]}
    places = np.full((len(contests), len(names)), np.nan)
    sides = np.full(places.shape, -1)
    for column, name in enumerate(names):
        own = contests.side_of_member[contests.members == number_of[name]]
        np.fmin.at(places[:, column], contests.contest_of_side[own], contests.places[own])
        sides[contests.contest_of_side[own], column] = own
    ties = (places[:, :, None] == places[:, None]) & (sides[:, :, None] != sides[:, None])
    return np.sum(places[:, :, None] < places[:, None], axis=0) + ties.sum(axis=0) / 2


def _with_plain_counts(
    board: pl.DataFrame, games: Comparisons, weights: Floats | None, categories: Array | None
) -> pl.DataFrame:
    """Count each item's games without the judges' weights."""
    sides = {"item": games.pairs.T.ravel().tolist(), "games": 1 if weights is None else np.tile(weights, 2)}
    if categories is not None:
        sides["category"] = np.tile(categories, 2).tolist()
    keys = [name for name in sides if name != "games"]
    played = pl.DataFrame(sides).group_by(keys).sum()
    return board.drop("games").join(played, on=keys, maintain_order="left")


def _time_of(given: Any, is_date: bool) -> Any:
    if not isinstance(given, str):
        return given
    try:
        return datetime.fromisoformat(given) if is_date else float(given)
    except ValueError:
        kind = "a date such as 2024-05-31" if is_date else "a number"
        raise InputError(f"`at` must be {kind}, like the games' times; got {given!r}.") from None
