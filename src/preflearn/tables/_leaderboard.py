"""Ranking items from games, votes or races."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from preflearn._utils.errors import InputError, counted
from preflearn.io import Data, FileError, Reading, Table, as_table, find_sides, listed, long_columns, telling_columns
from preflearn.tables._boards import Boards, Showing, boards_of_contests, boards_of_votes, first_kind
from preflearn.tables._features import Features
from preflearn.tables._model import TableModel
from preflearn.tables._reliability import Reliability
from preflearn.tables._result import Result, listed_facts, with_origin
from preflearn.tables._trained import Trained, Training
from preflearn.tables.problems._games import Games
from preflearn.tables.problems._races import Races
from preflearn.tables.problems._rated import Rated, follows_time

_OF_ONE_FILE = (
    "first",
    "second",
    "winner",
    "scores",
    "weight",
    "ignore",
    "group",
    "place",
    "points",
    "lower_wins",
    "team",
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Leaderboard(Result):
    """The items best first, with intervals. With several boards, the first column is `category` or `kind`."""

    verdict: Sequence[str]
    """Who leads, and how surely."""
    reliability: Reliability | None
    """None without intervals."""
    judges: pl.DataFrame | None
    """Each judge's weight, if judges were named."""
    n_new: int
    """How many of the games or races the model did not hold already."""
    _model: Callable[[], TableModel]
    _boards: Boards
    _showing: Showing

    @cached_property
    def model(self) -> TableModel:
        """The ratings: to save, to forecast games with, and to pass as `update` later."""
        return self._model()

    def page(self, title: str = "Leaderboard") -> str:
        """Return a self-contained HTML page."""
        from preflearn.tables.pages._leaderboard import leaderboard_page

        return leaderboard_page(title, self, self._boards, self._showing)


@with_origin
def leaderboard(
    data: Data, *, update: TableModel | None = None, reading: Reading | None = None, **options: Any
) -> Leaderboard:
    """Rate the items of a table of games, or of one with a row per competitor.

    Parameters
    ----------
    update : TableModel, optional
        The model of an earlier leaderboard. A copy of it takes in those games that it does not hold yet.
    **options
        Those of `Games` or `Races`, such as `time="date"` or `home=True`, and of `Showing`, such as `elo=True`.
    """
    showing = Showing(**{name: value for name, value in options.items() if name in Showing.types()})
    options = {name: value for name, value in options.items() if name not in Showing.types()}
    reading = reading or Reading()
    table = as_table(data, reading if update is None else reading.after(update.reading_))
    recipe = TableModel(_problem(table, options), reading=reading) if update is None else update
    problem: Any = recipe.problem.resolved(table, Features()) if update is None else _continued(update, options)
    _check_showing(problem, showing)
    problem.refuse_others(reading.of_tasks(), problem.takes)
    table = problem.usable_rows(table, Features())
    ratings = problem.estimator() if update is None else copy.deepcopy(update.estimator_)
    added = problem.learn(ratings, table, showing.level)
    if isinstance(problem, Games) and problem.time is None:
        boards = boards_of_votes(problem, ratings, table, added, showing, update is not None)
    else:
        boards = boards_of_contests(ratings, showing)

    noun = "races" if isinstance(problem, Races) else "games"
    verdict = _verdict(boards, showing.level, noun)
    facts, remarks = _effects(list(problem.covariates(table)), boards, showing.level)
    facts = boards.facts | facts | {"verdict": verdict}
    notes = [*verdict, listed_facts(boards.facts), *remarks]
    if n_held := int(np.sum(~added.is_new)):
        notes.append(f"The model holds {n_held:,} of these {noun} already, so they are not added again.")
    if clusters := getattr(problem, "cluster_", ()):
        facts["cluster"] = ",".join(clusters)
        if showing.interval != "none":
            which = "The" if problem.by is None else "The overall"
            notes.append(
                f"{which} intervals allow for games with the same {' or '.join(map(repr, clusters))} being alike."
            )
    if boards.reliability is not None:
        facts["reliability"] = boards.reliability.to_dict()
    if added.judges is not None:
        facts["judges"] = added.judges.to_dicts()
    return Leaderboard(
        rows=_best(boards, showing.top),
        notes=notes,
        read_as=problem.read_as(Trained(ratings), table),
        facts=facts,
        is_of_pandas=table.origin == "pandas",
        verdict=verdict,
        reliability=boards.reliability,
        judges=added.judges,
        n_new=len(added.is_new) - n_held,
        _model=partial(_model, recipe, problem, ratings, table),
        _boards=boards,
        _showing=showing,
    )


def _problem(table: Table, options: dict[str, Any]) -> Rated:
    """Rows are games, unless an option or a column of places says that they are runners."""
    of_races = options.keys() & (Races.types().keys() - Games.types().keys())
    of_games = options.keys() & (Games.types().keys() - Races.types().keys())
    if of_races and of_games:
        raise InputError(
            f"`{min(of_games)}` is for a row per game, and `{min(of_races)}` for one per runner. Drop one."
        )
    if of_races:
        return Races(**options)
    games = Games(**options)
    free = table.ignoring([*games.ignore, *games.covariate])
    if of_games or find_sides(free, None, None) is not None:
        return games
    if long_columns(free, None, None, None, []):
        return Races(**options)
    raise FileError(
        table.path,
        "name the two compared columns with `first` and `second`, or with a row per competitor use `group`, `item` "
        f"and `place`. {telling_columns(table.columns)}",
    )


def _continued(model: TableModel, options: dict[str, Any]) -> Rated:
    problem = getattr(model, "problem_", None)
    if not isinstance(problem, Rated) or (follows_time(model.estimator_) and problem.time is None):
        raise InputError("The model for `update` was not written by a leaderboard. Name one that was.")
    if others := sorted(options.keys() - (problem.types().keys() & _OF_ONE_FILE)):
        raise InputError(f"`{others[0]}` does not combine with `update`. Leave it out.")
    dropped: dict[str, Any] = {"judge": None} if isinstance(problem, Games) else {}
    if options.keys() & {"place", "points"}:
        dropped = {"place": None, "points": None, "lower_wins": False}
    return replace(problem, **dropped | options)


def _check_showing(problem: Any, showing: Showing) -> None:
    if showing.interval is not None and (others := problem.given("time") or problem.given().keys() & {"item"}):
        raise InputError(f"`interval` does not combine with `{min(others)}`. Leave it out.")
    if problem.time is None and (given := showing.given("at", "inactive")):
        raise InputError(f"`{min(given)}` is for ratings that follow time. Name their column with `time`.")
    if showing.interval == "bootstrap" and problem.by is not None:
        raise InputError("Without `time`, `by` does not combine with the bootstrap. Drop one.")


def _verdict(boards: Boards, level: float, noun: str) -> list[str]:
    """It goes by the ranges of ranks, as the table does."""
    board = first_kind(boards.overall)
    leaders = board.filter(rank=1)["item"]
    lead = f"{leaders[0]!r} is first" if len(leaders) == 1 else f"{listed(leaders, 3)} share the first place"
    if boards.by_category is not None and "at" not in boards.facts:
        lead = f"Overall, {lead}"
    if "at" in boards.facts:
        lead = f"At {boards.facts['at']}, {lead}"
    if boards.reliability is None:
        return [f"{lead}."]
    rivals = board.filter(pl.col("rank") > 1, best_rank=1)["item"]
    if len(rivals):
        lead += f", but {listed(rivals, 3) if len(rivals) <= 3 else counted(len(rivals), 'others')} could be the best"
    elif board["worst_rank"][0] == 1:
        lead += ", ahead of all others"
    else:
        lead += f", but could be as low as place {board['worst_rank'][0]:,}"
    return [*boards.reliability.chance_lines(), f"{lead} ({100 * level:g}% level).", *boards.reliability.lines(noun)]


def _effects(names: list[str], boards: Boards, level: float) -> tuple[dict[str, Any], list[str]]:
    effects = dict(zip(names, boards.ratings.coef_.tolist(), strict=False))
    bounds = dict(zip(names, boards.effect_bounds, strict=False))
    remarks = []
    for name, effect in effects.items():
        remarks.append(f"{name} {effect:+.3g} log-odds")
        if name in bounds:
            lower, upper = bounds[name]
            doubt = ", so it may have no effect" if lower <= 0 <= upper else ""
            remarks[-1] += f" ({100 * level:g}% interval {lower:+.3g} to {upper:+.3g}{doubt})"
    return {"covariates": effects, "covariate_intervals": bounds}, remarks


def _best(boards: Boards, top: int | None) -> pl.DataFrame:
    rows = boards.overall if boards.by_category is None else boards.by_category
    if rows.columns[0] == "rank":
        return rows[:top]
    return rows.filter(pl.int_range(pl.len()).over(rows.columns[0]) < (top or len(rows)))


def _model(recipe: TableModel, problem: Rated, ratings: Any, table: Table) -> TableModel:
    problem.check_is_storable()
    problem.remember_rows(ratings, table)
    dates = [problem.time] if problem.time and table.holds_dates(problem.time) else []
    training = Training(read_as=problem.read_as(Trained(ratings), table))
    return clone(recipe)._keep(problem, Trained(ratings, training=training), table.remembered_reading(dates))
