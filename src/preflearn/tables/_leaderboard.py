"""Ranking items from games or votes between two."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import polars as pl
from scipy.special import xlogy

from preflearn import consensus, report
from preflearn._utils.errors import InputError
from preflearn._utils.options import Options, Value
from preflearn._utils.types import Array, Floats
from preflearn.io import Comparisons, Data, Reading, Table, as_table
from preflearn.tables._features import Features
from preflearn.tables._model import TableModel
from preflearn.tables._result import Result, listed_facts
from preflearn.tables._trained import Trained, Training
from preflearn.tables.problems._games import AddedGames, Games, game_counts

_OF_ONE_FILE = ("first", "second", "winner", "scores", "weight", "ignore")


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


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Leaderboard(Result):
    """The items best first, with intervals. With a board per category, the first column is `category`."""

    judges: pl.DataFrame | None
    """Each judge's reliability, if judges were named."""
    n_new: int
    """How many of the games the model did not hold already."""
    _model: Callable[[], TableModel]
    _page: Callable[[str], str]

    @cached_property
    def model(self) -> TableModel:
        """The ratings: to save, to forecast games with, and to pass as `update` later."""
        return self._model()

    def page(self, title: str = "Leaderboard") -> str:
        """Return a self-contained HTML page."""
        return self._page(title)


class _Boards(NamedTuple):
    overall: pl.DataFrame
    by_category: pl.DataFrame | None
    facts: dict[str, Any]
    effect_bounds: list[list[float]]


def leaderboard(
    data: Data, *, update: TableModel | None = None, reading: Reading | None = None, **options: Any
) -> Leaderboard:
    """Rate the items of a table of games.

    Parameters
    ----------
    update : TableModel, optional
        The model of an earlier leaderboard. A copy of it takes in those games that it does not hold yet.
    **options
        Those of `Games`, such as `time="date"` or `home=True`, and of `Showing`, such as `elo=True`.
    """
    showing = Showing(**{name: value for name, value in options.items() if name in Showing.types()})
    given = Games(**{name: value for name, value in options.items() if name not in Showing.types()})
    reading = reading or Reading()
    table = as_table(data, reading if update is None else reading.after(update.reading_))
    problem = given.resolved(table, Features()) if update is None else _continued(update, given)
    _check_showing(problem, showing)
    problem.refuse_others(reading.of_tasks(), problem.takes)
    table = problem.usable_rows(table, Features())
    estimator = problem.estimator() if update is None else copy.deepcopy(update.estimator_)
    lesson = problem.learn(estimator, table, showing.level)
    if problem.time is None:
        boards = _fixed_boards(problem, estimator, table, lesson, showing, is_update=update is not None)
    else:
        boards = _moving_boards(problem, estimator, table, showing)
    names = list(problem.covariates(table))
    effects = dict(zip(names, estimator.coef_.tolist(), strict=True))
    bounds = dict(zip(names, boards.effect_bounds, strict=False))
    described = {name: _describe_effect(effect, bounds.get(name), showing.level) for name, effect in effects.items()}

    facts = boards.facts | {"covariates": effects, "covariate_intervals": bounds}
    notes = [listed_facts(boards.facts), *(f"{name} {text}" for name, text in described.items())]
    if n_held := int(np.sum(~lesson.is_new)):
        notes.insert(0, f"The model holds {n_held:,} of these games already, so they are not added again.")
    if problem.cluster_:
        facts["cluster"] = ",".join(problem.cluster_)
        if showing.interval != "none":
            alike = " or ".join(map(repr, problem.cluster_))
            notes.append(f"The intervals allow for games with the same {alike} being alike.")
    if lesson.judges is not None:
        facts["judges"] = lesson.judges.to_dicts()
    return Leaderboard(
        rows=_best(boards, showing.top),
        notes=notes,
        read_as=problem.read_as(Trained(estimator), table),
        facts=facts,
        is_of_pandas=table.origin == "pandas",
        judges=lesson.judges,
        n_new=len(table) - n_held,
        _model=partial(_model, given if update is None else update.problem, problem, estimator, table),
        _page=partial(
            _page, problem, estimator, table, boards._replace(facts=boards.facts | described), lesson, showing
        ),
    )


def _continued(model: TableModel, given: Games) -> Games:
    problem = getattr(model, "problem_", None)
    if not isinstance(problem, Games) or (hasattr(model, "forecasts_") and problem.time is None):
        raise InputError("The model for `update` was not written by a leaderboard. Name one that was.")
    if others := sorted(given.given().keys() - set(_OF_ONE_FILE)):
        raise InputError(f"`{others[0]}` does not combine with `update`. Leave it out.")
    return replace(problem, judge=None, **given.given())


def _check_showing(problem: Games, showing: Showing) -> None:
    if problem.time is not None and showing.interval is not None:
        raise InputError("`interval` does not combine with `time`. Leave it out.")
    if problem.time is None and (given := showing.given("at", "inactive")):
        raise InputError(f"`{min(given)}` is for ratings that follow time. Name their column with `time`.")
    if problem.time is None and problem.by is not None and showing.interval == "bootstrap":
        raise InputError("Without `time`, `by` does not combine with the bootstrap. Drop one.")


def _fixed_boards(
    problem: Games, estimator: Any, table: Table, lesson: AddedGames, showing: Showing, *, is_update: bool
) -> _Boards:
    games = lesson.games
    interval = None if showing.interval == "none" else showing.interval or "hessian"
    overall, bounds = consensus.board_and_effects(estimator, interval, showing.level, showing.elo)
    counts = game_counts(games.outcome[lesson.is_new])
    facts = {f"new_{name}" if is_update else name: count for name, count in counts.items()}
    facts |= {"items": len(estimator.items_), "alpha": float(f"{estimator.alpha_:.3g}")}
    if estimator.spread_ is not None:
        facts["score_spread"] = round(estimator.spread_, 3)
    if estimator.clusters_ is not None and len(problem.cluster_) == 1:
        facts["clusters"] = len(estimator.clusters_)
    by_category = None
    categories = problem.categories(table)
    if categories is not None:
        arguments = (games.pairs, games.outcome, lesson.weights, problem.covariate_matrix(table))
        by_category, spread = consensus.leaderboards_by(
            *arguments, categories=categories, overall=estimator, level=showing.level, elo=showing.elo
        )
        facts |= {"categories": by_category["category"].n_unique(), "spread": round(spread, 3)}
        by_category = by_category.select("category", *overall.columns)
    if lesson.judges is not None:
        facts["judges"] = len(lesson.judges)
        weights = problem.weights(table)
        overall = _with_plain_counts(overall, games, weights, None)
        by_category = None if by_category is None else _with_plain_counts(by_category, games, weights, categories)
    return _Boards(overall, by_category, facts, bounds)


def _moving_boards(problem: Games, estimator: Any, table: Table, showing: Showing) -> _Boards:
    time = _time_of(showing.at, problem.times(table).dtype.kind == "M")
    board = partial(estimator.leaderboard, time, level=showing.level, elo=showing.elo, inactive=showing.inactive)
    overall = board()
    by_category = None
    if problem.by is not None:
        named = (
            board(context=name).select(pl.lit(name).alias("category"), pl.all()) for name in sorted(estimator.contexts_)
        )
        by_category = pl.concat(named)
    outcome = estimator.games_["outcome"]
    log_loss = -np.mean(xlogy(outcome, estimator.forecasts_) + xlogy(1 - outcome, 1 - estimator.forecasts_))
    facts = game_counts(outcome) | {"items": len(estimator.items_), "listed": len(overall)}
    return _Boards(overall, by_category, facts | {"forecast_log_loss": round(float(log_loss), 4)}, [])


def _best(boards: _Boards, top: int | None) -> pl.DataFrame:
    if boards.by_category is None:
        return boards.overall[:top]
    return boards.by_category.filter(pl.int_range(pl.len()).over("category") < (top or len(boards.by_category)))


def _model(given: Any, problem: Games, estimator: Any, table: Table) -> TableModel:
    if problem.time is None and problem.by is not None:
        raise InputError("Without `time`, the boards of `by` are not kept in a model. Drop `by` or `save`.")
    problem.remember_rows(estimator, table)
    dates = [problem.time] if problem.time and table.holds_dates(problem.time) else []
    trained = Trained(estimator)
    trained = replace(trained, training=Training(read_as=problem.read_as(trained, table)))
    return TableModel(given)._keep(problem, trained, table.remembered_reading(dates))


def _page(
    problem: Games, estimator: Any, table: Table, boards: _Boards, lesson: AddedGames, showing: Showing, title: str
) -> str:
    leaders = boards.overall["item"].to_list()[: report.MATRIX_ITEMS]
    return report.leaderboard_page(
        title,
        boards.facts,
        boards.overall,
        _points(lesson.games, problem.weights(table), leaders),
        by_category=boards.by_category,
        judges=lesson.judges,
        ratings=None if problem.time is None else estimator,
        level=showing.level,
        elo=showing.elo,
    )


def _points(games: Comparisons, weight: Floats | None, names: list[str]) -> Floats:
    """Return how often each of these items beat each other, ties counting half."""
    first, second = (np.array([side == name for name in names], dtype=float) for side in games.pairs.T)
    first *= 1 if weight is None else weight
    return (first * games.outcome) @ second.T + (second * (1 - games.outcome)) @ first.T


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


def _describe_effect(effect: float, bounds: list[float] | None, level: float) -> str:
    if bounds is None:
        return f"{effect:+.3g} log-odds"
    lower, upper = bounds
    doubt = ", so it may have no effect" if lower <= 0 <= upper else ""
    return f"{effect:+.3g} log-odds ({100 * level:g}% interval {lower:+.3g} to {upper:+.3g}{doubt})"
