"""Games between two sides: rating them, forecasting fixtures, and scoring the forecasts."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
import polars as pl

from preflearn import consensus
from preflearn._utils.errors import InputError
from preflearn._utils.ids import places_of
from preflearn._utils.options import Column, Value
from preflearn._utils.types import Array, Floats, Ints
from preflearn.io import (
    PERSON,
    Comparisons,
    Contest,
    FileError,
    Role,
    Table,
    listed,
    read_as,
    read_pairs,
    require_sides,
)
from preflearn.tables._features import Features
from preflearn.tables._measures import Mean, Measures, Metrics
from preflearn.tables._problem import beside
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables._trained import Trained
from preflearn.tables.problems._races import Races
from preflearn.tables.problems._rated import Added, Rated, caution_of_held, follows_time
from preflearn.tables.problems._repeats import has_ids, row_digests, take_in

_PROMPT = Role("prompt, question")
_FEWEST_CLUSTERS = 5


@dataclass(frozen=True, kw_only=True, repr=False)
class Games(Rated):
    """Games or votes between two. It is a problem of `leaderboard`, whose models forecast fixtures."""

    task = "leaderboard"
    title = "The games"
    estimators = ("BradleyTerry", "DynamicRatings")
    common = ("first", "second", "winner", "scores", "time", "home", "judge", "by")
    takes = ("first_wins", "second_wins")

    first: Column = None
    """The first side of each game."""
    second: Column = None
    """The second side of each game."""
    winner: Column = None
    """Who won: a side, an id, or a tie."""
    scores: Annotated[str | None, Value("COL,COL")] = None
    """The two sides' points, or one column such as 2-0."""
    home: bool = False
    """The first side has an advantage, unless a column neutral is true."""
    judge: Column = None
    """Who voted. Unreliable judges weigh less."""
    by: Column = None
    """A board per prompt, category or surface."""
    weight: Column = None
    """How many games each row stands for."""
    cluster: Annotated[str | None, Value("COL|none")] = None
    """Whose games are alike. By default the judge and the prompt, where there are such."""
    ties: Literal["half", "davidson"] | None = None
    """A tie is half a win, the default, or an outcome of its own."""
    alpha: float | None = None
    """The penalty on the scores. By default learned; 0 for none."""

    cluster_: Sequence[str] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.time is not None and (others := self.given("weight", "cluster", "judge", "ties", "alpha")):
            raise InputError(f"`{min(others)}` does not combine with `time`. Leave it out.")
        if self.by is not None and self.cluster not in (None, "none"):
            raise InputError("Without `time`, `by` does not combine with `cluster`. Drop one.")

    @classmethod
    def of_estimator(cls, estimator: Any) -> Any:
        return Races.of_estimator(estimator) if getattr(estimator, "kinds_", None) else cls()

    def with_roles(self, roles: dict[str, Any]) -> Self:
        return super().with_roles({"winner" if role == "target" else role: name for role, name in roles.items()})

    def resolved(self, table: Table, features: Features) -> Self:
        table.expand(*self.ignore)
        problem = self.with_columns_of(table)
        return replace(problem, cluster_=problem._cluster_columns(table))

    def check_is_storable(self) -> None:
        if self.time is None and self.by is not None:
            raise InputError("Without `time`, no model keeps the boards of `by`. Drop `by`, or keep no model.")

    def fixed_ratings(self) -> Any:
        return consensus.BradleyTerry(**self.given("alpha", "ties"))

    def learn(self, estimator: Any, table: Table, level: float = 0.95) -> Added:
        games = self.games(table)
        if self.time is not None:
            n_before = len(getattr(estimator, "forecasts_", ()))
            for number, column in enumerate(() if n_before else self.covariates(table).values()):
                consensus.refuse_deciding_covariate(number, column[games.outcome > 0], column[games.outcome < 1])
            return Added(self._follow(estimator, table, games) >= n_before, games)
        weights = self.weights(table)
        covariates = self.covariate_matrix(table)
        judges = None
        if self.judge is not None:
            named = table.names(self.judge).to_numpy()
            judges, weights = consensus.weigh_judges(
                games.pairs, games.outcome, weights, covariates, judges=named, level=level
            )
            if len(unreliable := judges.filter("unreliable")["judge"]):
                message = f"These judges agree little with the rest, and weigh less: {listed(unreliable)}."
                warnings.warn(message, stacklevel=2)
        is_new = np.ones(len(table), dtype=bool)
        if hasattr(estimator, "games_"):
            is_new = ~take_in(getattr(estimator, "row_digests_", []), self._digests(table, games), has_ids(table))[0]
        if is_new.any():
            columns = {"outcome": games.outcome, "weight": weights, "covariates": covariates}
            columns["clusters"] = _clusters(table, self.cluster_)
            options = {name: column[is_new] for name, column in columns.items() if column is not None}
            estimator.partial_fit(_as_items(estimator, games.pairs)[is_new], **options)
        return Added(is_new, games, weights, judges)

    def remember_rows(self, estimator: Any, table: Table) -> None:
        if self.time is None:
            with warnings.catch_warnings(action="ignore"):  # Learning has warned already.
                games = self.games(table)
            known = getattr(estimator, "row_digests_", [])
            estimator.row_digests_ = take_in(known, self._digests(table, games), has_ids(table))[1]

    def contest(self, table: Table) -> Contest:
        table = table.ignoring([*self.ignore, *self.covariate])
        sides = require_sides(table, self.first, self.second)
        return Contest.find(table, sides, self.winner, self.scores, taken=self.role_columns())

    def games(self, table: Table) -> Comparisons:
        return self.contest(table).comparisons(table)

    def usable_rows(self, table: Table, features: Features, trained: Trained | None = None) -> Table:
        return self.contest(table).decided(table)

    def read_as(self, trained: Trained, table: Table) -> list[str]:
        table = table.ignoring(self.ignore)
        try:
            roles = dict(self.contest(table).roles)
        except FileError:  # Fixtures have no result yet.
            roles = dict(zip(("first", "second"), require_sides(table, self.first, self.second), strict=True))
        roles |= {role: self.find(table, role) for role in ("time", "judge", "by", "weight", "id")}
        roles |= {
            "covariate": self.covariate,
            "neutral": self._neutral(table),
            "cluster": list(filter(None, map(table.find, self.cluster_))),
        }
        return read_as(table, roles)

    def weights(self, table: Table) -> Floats | None:
        return table.weights(self.weight)

    def judge_column(self, table: Table) -> str | None:
        """Return the column of judges, if there are several, whether they are weighed or not."""
        names = self._of_judges([*self.cluster_, *self._free_columns(table)])
        return next((name for name in names if 1 < table.text(name).n_unique() < len(table)), None)

    def categories(self, table: Table) -> Array | None:
        return None if self.by is None else table.names(self.by).to_numpy()

    def covariates(self, table: Table) -> dict[str, Floats]:
        columns = super().covariates(table)
        if self.home:
            neutral = self._neutral(table)
            columns["home"] = np.ones(len(table)) if neutral is None else 1 - table.numbers(neutral)
        return columns

    def _neutral(self, table: Table) -> str | None:
        return Role("neutral").guess(table.ignoring(self.ignore), "neutral") if self.home else None

    def predict_table(self, trained: Trained, table: Table, request: Predicting) -> pl.DataFrame:
        estimator = trained.estimator
        sides = require_sides(table.ignoring(self.ignore), self.first, self.second)
        pairs = _as_items(estimator, read_pairs(table, sides))
        if follows_time(estimator):
            times = self.times(table) if self.find(table, "time") else None
            circumstances = {"covariates": self.covariate_matrix(table), "contexts": self.categories(table)}
            chances = estimator.predict_outcome_proba(pairs, times=times, **circumstances)
        else:
            chances = estimator.predict_outcome_proba(pairs, self.covariate_matrix(table))
        carried = self.carried_columns(table, "id", "time") | {side: table.text(side) for side in sides}
        return beside(carried, dict(zip(("win", "draw", "loss"), chances.T, strict=True)))

    def evaluate(self, trained: Trained, table: Table, request: Measuring) -> Measures:
        """Ratings over time take in each game after forecasting it, as they would in use."""
        estimator = trained.estimator
        games = self.games(table)
        cautions = []
        if follows_time(estimator):
            estimator = copy.deepcopy(estimator)
            places = self._follow(estimator, table, games)
            expected = estimator.forecasts_[places]
            tie = estimator.tie_forecasts_[places]
            chances = np.column_stack([expected - tie / 2, tie, 1 - expected - tie / 2])
        else:
            chances = estimator.predict_outcome_proba(_as_items(estimator, games.pairs), self.covariate_matrix(table))
            if hasattr(estimator, "row_digests_") and all(map(table.find, self.cluster_)):
                is_held = take_in(estimator.row_digests_, self._digests(table, games), has_ids(table))[0]
                cautions = caution_of_held(is_held, "games")
        happened = games.outcome[:, None] == (1, 0.5, 0)
        measure = partial(_measures, happened=happened, weights=self.weights(table))
        shares = np.average(happened, axis=0, weights=self.weights(table))
        # The baseline knows how common ties are, and favours a side only if that has an advantage.
        rule = ("the home side's usual chances", shares) if self.home else ("even chances", (shares + shares[::-1]) / 2)

        def of_column(name: str) -> list[Metrics]:
            wins = table.numbers(name)
            message = f"{{}} in {name!r} is no chance that the first side wins. Name a column of chances from 0 to 1."
            table.refuse((wins < 0) | (wins > 1), message, table.text(name))
            return [measure(np.column_stack([wins, np.zeros(len(wins)), 1 - wins]))]

        return Measures(
            game_counts(games.outcome),
            len(table),
            measure(chances),
            lambda: {rule[0]: measure(np.tile(rule[1], (len(table), 1)))},
            of_column,
            clusters=_clusters(table, [name for name in self.cluster_ if table.find(name)][:1]),
            cautions=cautions,
        )

    def _follow(self, estimator: Any, table: Table, games: Comparisons) -> Ints:
        """Add new games to ratings over time. Return each row's place among all their games."""
        times = self.times(table)
        pairs = _as_items(estimator, games.pairs)
        places = np.full(len(times), -1)
        if hasattr(estimator, "games_"):
            places = consensus.places_among_held(estimator, pairs, games.outcome, times)
        if (is_new := places < 0).any():
            places[is_new] = len(getattr(estimator, "forecasts_", ())) + np.arange(is_new.sum())
            columns = {"times": times, "covariates": self.covariate_matrix(table), "contexts": self.categories(table)}
            if self.scores or not self.winner:  # Naming the winner alone is the way to leave points out.
                columns["margins"] = self.contest(table).margins(table, games.outcome)
            options = {name: column[is_new] for name, column in columns.items() if column is not None}
            estimator.partial_fit(pairs[is_new], games.outcome[is_new], **options)
        return places

    def _digests(self, table: Table, games: Comparisons) -> Ints:
        return row_digests(
            table, games, [self.weights(table), self.covariate_matrix(table), _clusters(table, self.cluster_)]
        )

    def _free_columns(self, table: Table) -> list[str]:
        return table.ignoring(self.ignore).free_columns([*self.contest(table).sides, *self.role_columns()])

    def _of_judges(self, columns: list[str]) -> list[str]:
        return [*filter(None, [self.judge]), *filter(PERSON.is_named, columns)]

    def _cluster_columns(self, table: Table) -> list[str]:
        """Return the named columns, or else the first of judges and the first of prompts that have enough values."""
        if self.cluster is not None:
            named = [] if self.cluster == "none" else table.expand(self.cluster)
            if len(named) > 2:
                raise InputError(f"`cluster` takes one or two columns; got {listed(named)}.")
            return named
        if self.time is not None:
            return []
        table = self.usable_rows(table, Features())
        free = self._free_columns(table)
        kinds = self._of_judges(free), filter(_PROMPT.is_named, free)
        usable = (
            [name for name in kind if _FEWEST_CLUSTERS <= table.text(name).n_unique() < len(table)] for kind in kinds
        )
        return [names[0] for names in usable if names]


def game_counts(outcome: Floats) -> dict[str, Any]:
    return {"games": len(outcome), "ties": int(np.sum(outcome == 0.5))}


def _clusters(table: Table, names: Sequence[str]) -> Array | None:
    """Rows that name no cluster form one, since they might all be one judge's."""
    columns = [table.text(name).fill_null("").to_numpy() for name in names]
    return np.column_stack(columns) if len(columns) > 1 else next(iter(columns), None)


def _as_items(estimator: Any, pairs: Array) -> Array:
    """Spell ids as the ratings know them. Those from Python may have numbers, where a table has text."""
    if not hasattr(estimator, "items_"):
        return pairs
    places = places_of(pairs.ravel(), estimator.items_).reshape(pairs.shape)
    return np.where(places >= 0, estimator.items_.astype(object)[places], pairs)


def _measures(chances: Floats, happened: Array, weights: Floats | None) -> Metrics:
    expected = np.clip(chances @ [1, 0.5, 0], 1e-15, 1 - 1e-15)
    outcome = happened @ [1, 0.5, 0]
    measures: Metrics = {
        "log_loss": Mean(-outcome * np.log(expected) - (1 - outcome) * np.log1p(-expected), weights),
        "ranked_probability_score": Mean(((chances - happened).cumsum(axis=1) ** 2).sum(axis=1) / 2, weights),
    }
    if (outcome != 0.5).any():
        is_right = (np.sign((expected - 0.5) * (outcome - 0.5)) + 1) / 2
        measures["accuracy"] = Mean(np.where(outcome == 0.5, np.nan, is_right), weights)
    return measures
