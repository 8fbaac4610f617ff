"""Results with a row per competitor: rating them, forecasting races, and scoring the forecasts."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from preflearn import consensus
from preflearn._utils.errors import InputError
from preflearn._utils.ids import canonical_ids
from preflearn._utils.options import Column, Columns
from preflearn._utils.types import Array, Floats, Ints
from preflearn.io import (
    FileError,
    Finishes,
    Role,
    Roles,
    Table,
    long_columns,
    read_as,
    read_places,
    read_points,
    warn_of_case,
)
from preflearn.tables._features import Features
from preflearn.tables._measures import Mean, Measures, Metrics
from preflearn.tables._problem import beside
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables._trained import Trained
from preflearn.tables.problems._rated import Added, Rated, caution_of_held, follows_time
from preflearn.targets import Groups

_POINTS = Role("points, pts", is_loose=True)
_MAY_BE_POINTS = Role("score, total, goal, kill, won, win, winner, grade, mark, rating", is_loose=True)
_PLACE = Role("rank, ranking, place, placing, position, pos, finish", is_loose=True)


@dataclass(frozen=True, kw_only=True, repr=False)
class Races(Rated):
    """Races, quizzes or games of teams, with a row per competitor. It is a problem of `leaderboard`."""

    task = "races"
    title = "With a row per competitor"
    estimators = ("PlackettLuce", "DynamicRatings")
    common = ("group", "item", "place", "points", "team")

    group: Columns = ()
    """The race, match or task. Several columns name it together."""
    item: Columns = ()
    """What to rate, such as the horse. Repeat it for the jockey."""
    place: Column = None
    """The result, where 1 is the best."""
    points: Column = None
    """For a result where higher is better."""
    lower_wins: bool = False
    """For `points`: lower is better, as with times."""
    team: Column = None
    """Rows of a group that share this are one side."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.place and self.given("points", "lower_wins"):
            raise InputError("`points` and `lower_wins` take the place of `place`. Drop one of them.")

    @classmethod
    def of_estimator(cls, estimator: Any) -> Self:
        if not getattr(estimator, "kinds_", None):
            raise InputError("There is no task for a PlackettLuce of ranks. Use preflearn.load in Python.")
        return cls(item=estimator.kinds_)

    def with_roles(self, roles: dict[str, Any]) -> Self:
        result = "points" if self.points else "place"
        return super().with_roles({result if role == "target" else role: name for role, name in roles.items()})

    def resolved(self, table: Table, features: Features) -> Self:
        table = table.ignoring(table.expand(*self.ignore))
        problem = self.with_columns_of(table)
        items = table.expand(*self.item)
        taken = [*items, *problem.role_columns(), *self.covariate]
        result = problem.place or problem.points
        found = long_columns(table, ",".join(self.group) or None, next(iter(items), None), result, taken)
        if found is None:
            raise FileError(table.path, "name the columns of the races with `group`, `item` and `place`.")
        problem = replace(problem, group=table.expand(found.group), item=items or [found.item])
        if problem.points is None:
            is_points = _POINTS.is_named(found.place) and not _PLACE.is_named(found.place)
            problem = replace(
                problem, place=None if is_points else found.place, points=found.place if is_points else None
            )
        return problem

    def fixed_ratings(self) -> Any:
        return consensus.PlackettLuce()

    def usable_rows(self, table: Table, features: Features, trained: Trained | None = None) -> Table:
        finishes = self._finishes(table)
        self._check_places(table, finishes.places)
        table = table.skipping(~finishes.did_start, "that took no part")
        rows = pl.DataFrame(
            {"race": self._races(table), "place": finishes.places[finishes.did_start]}, nan_to_null=True
        )
        rows = rows.with_columns(side=table.names(self.team) if self.team else pl.int_range(pl.len()))
        n_sides = pl.col("side").n_unique()
        is_idle = rows.select(((n_sides < 2) | (pl.count("place") == 0)).over("race")).to_series().to_numpy()
        if is_idle.all():
            raise FileError(table.path, "no group has two sides and a result. Check `group`, and the other columns.")
        return table.skipping(is_idle, "of groups with one side, or no result")

    def read_as(self, trained: Trained, table: Table) -> list[str]:
        return read_as(table.ignoring(self.ignore), self.found_roles(table))

    def found_roles(self, table: Table) -> Roles:
        named = {"group": self.group, "items": self.item, "covariate": self.covariate}
        return {role: table.matching(*names) for role, names in named.items()} | dict(super().found_roles(table))

    def list_names(self) -> list[str]:
        return [", ".join(self.group)]

    def learn(self, estimator: Any, table: Table, level: float = 0.95) -> Added:
        runners = self._runners(table)
        is_new = np.ones(len(runners.races), dtype=bool)
        if hasattr(estimator, "games_"):
            is_new = self._places_among_held(estimator, runners, table) < 0
            is_amended = is_new & np.isin(self._digests(runners, table)[1], _held_digests(estimator)[1])
            message = "the model holds this race with another result. Rate the corrected file anew, or rename the race."
            table.refuse(is_amended[runners.races.codes], message)
        if is_new.any():
            new = table.filter(is_new[runners.races.codes])
            with new.naming_lines():
                times = {"times": self.times(new)} if follows_time(estimator) else {}
                estimator.partial_fit(runners if is_new.all() else self._runners(new), **times)
        return Added(is_new)

    def remember_rows(self, estimator: Any, table: Table) -> None:
        digests = zip(_held_digests(estimator), self._digests(self._runners(table), table), strict=True)
        estimator.row_digests_ = [np.union1d(held, new) for held, new in digests]

    def predict_table(self, trained: Trained, table: Table, request: Predicting) -> pl.DataFrame:
        """A card without the column of races is one race."""
        estimator = trained.estimator
        if result := self.find(table, "place") or self.find(table, "points"):
            table = table.filter(self._finishes(table).did_start | table.text(result).is_null().to_numpy())
        runners = self._runners(table, with_places=False)
        with table.naming_lines():
            times = {"times": self.times(table)} if self.find(table, "time") else {}
            chances = estimator.predict_proba(runners, **times)
        carried = {", ".join(self.group): self._races(table)} if table.matching(*self.group) else {}
        carried |= self.carried_columns(table, "id", "team") | {name: table.text(name) for name in self.item}
        ranked = pl.DataFrame({"race": runners.races.codes, "chance": chances})
        ranks = ranked.select(pl.col("chance").rank("dense", descending=True).over("race").cast(int)).to_series()
        return beside(carried, {"probability": chances, "rank": ranks})

    def evaluate(self, trained: Trained, table: Table, request: Measuring) -> Measures:
        """Ratings over time take in each race after forecasting it. Tied winners share a race's measures."""
        estimator = trained.estimator
        runners = self._runners(table)
        races = runners.contests
        cautions = []
        if follows_time(estimator):
            estimator = copy.deepcopy(estimator)
            self.learn(estimator, table)
            held = self._places_among_held(estimator, runners, table)
            chances = estimator.forecasts_[consensus.Contests(**estimator.games_).sides_of(held)]
        else:
            chances = np.empty(len(races.places))
            chances[runners.side_of_row] = estimator.predict_proba(runners)
            cautions = caution_of_held(self._places_among_held(estimator, runners, table) >= 0, "races")
        even = 1 / races.n_sides[races.contest_of_side]
        return Measures(
            {"races": len(races), "runners": len(table)},
            len(races),
            _measures(races, chances),
            lambda: {"even chances": _measures(races, even)},
            ids=pl.Series(", ".join(self.group) or "race", runners.races.ids.tolist()),
            cautions=cautions,
        )

    def _races(self, table: Table) -> pl.Series:
        if not (table.matching(*self.group) or self.find(table, "place") or self.find(table, "points")):
            return pl.repeat("", len(table), eager=True)
        if not self.group:
            raise FileError(table.path, "name the column of the races with `group`.")
        names = [canonical_ids(table.names(name)) for name in table.expand(*self.group)]
        return pl.select(pl.concat_str(names, separator=", ")).to_series()

    def _finishes(self, table: Table) -> Finishes:
        name = table.require(self.points) if self.points else self.require(table, "place")
        found = read_points(table, name, lower_wins=self.lower_wins) if self.points else read_places(table, name)
        if self.team is None:
            return found
        # A team's result may be written on one of its rows.
        rows = pl.DataFrame({"race": self._races(table), "team": table.names(self.team), "cell": table.text(name)})
        own = pl.when(pl.col("cell").is_not_null()).then(pl.int_range(pl.len()))
        rows = rows.with_columns(row=own).select(
            pl.coalesce("row", pl.min("row").over("race", "team"), pl.int_range(pl.len()))
        )
        return Finishes(*(column[rows["row"].to_numpy()] for column in found))

    def _runners(self, table: Table, *, with_places: bool = True) -> "consensus.Runners":
        items = {name: table.with_codes().text(name) for name in self.item}
        for column in items.values():
            warn_of_case(column.drop_nulls().unique(maintain_order=True))
        with table.naming_lines():
            return consensus.Runners(
                items,
                self._races(table),
                self._finishes(table).places if with_places else None,
                teams=None if self.team is None else table.names(self.team),
                covariates=self.covariate_matrix(table),
            )

    def _places_among_held(self, estimator: Any, runners: "consensus.Runners", table: Table) -> Ints:
        """A race that is not held gets −1. Without times, a race is known by its name and its result."""
        if not follows_time(estimator):
            return np.isin(self._digests(runners, table)[0], _held_digests(estimator)[0]) - 1
        with table.naming_lines():
            return consensus.places_among_held(estimator, runners, None, self.times(table))

    def _digests(self, runners: "consensus.Runners", table: Table) -> list[Ints]:
        """Hash each race's name, time and runners: with their places, and without."""
        names = consensus.name_digests(runners.races.ids)
        if self.time is not None:
            with table.naming_lines():
                names = names + consensus.name_digests(runners.per_race(self.times(table).astype(str), "times"))
        races = replace(runners.contests, times=names.astype(float))
        of_items = consensus.name_digests(runners.items, runners.item_kinds)
        return [own.digests(of_items).view(np.int64) for own in (races, replace(races, places=0 * races.places))]

    def _check_places(self, table: Table, places: Floats) -> None:
        """Points that were taken for places would turn the board upside down."""
        if self.place is None:
            return
        races = Groups.of(self._races(table), len(table))
        is_beyond = places > races.sizes[races.codes]
        is_doubtful = _MAY_BE_POINTS.is_named(self.place) or is_beyond.mean() > 0.25
        if (
            ((places % 1 > 0) & (is_beyond | (places % 0.5 > 0))).any()
            or (places < 1).any()
            or (is_doubtful and not _PLACE.is_named(self.place))
        ):
            raise FileError(
                table.path,
                f"{self.place!r} does not seem to hold places from 1. Name it with `points` and not `place`, and add "
                "`lower_wins` if lower is better.",
            )


def _held_digests(estimator: Any) -> list[Ints]:
    return getattr(estimator, "row_digests_", [np.zeros(0, dtype=np.int64)] * 2)


def _measures(races: "consensus.Contests", chances: Floats) -> Metrics:
    starts = races.side_starts[:-1]

    def mean_among(is_counted: Array, values: Floats) -> Mean:
        return Mean(np.add.reduceat(values * is_counted, starts) / np.add.reduceat(1.0 * is_counted, starts))

    is_favourite = chances == np.maximum.reduceat(chances, starts)[races.contest_of_side]
    surprises = -np.log(np.maximum(chances, 1e-15))
    return {"log_loss": mean_among(races.is_winner, surprises), "accuracy": mean_among(is_favourite, races.is_winner)}
