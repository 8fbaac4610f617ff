"""The task of a saved leaderboard: `predict` forecasts fixtures, and `evaluate` scores the forecasts."""

import copy
from collections import defaultdict
from functools import partial
from typing import Any, cast

import numpy as np
import polars as pl

from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.consensus import BradleyTerry, DynamicRatings, as_dates, as_times
from preflearn.io import Comparisons, Table, as_written, comparison_sides, read_comparisons, read_margins, read_pairs
from preflearn.jobs._evaluation import Evaluation, Mean, Metrics
from preflearn.jobs._job import Job, Results


class ForecastJob(Job):
    """Its settings name the columns of a table of games.

    `target` is the winner, `group` the context, and `person` the cluster.
    """

    accepts = ("first", "second", "scores", "target", "id")

    def games(self, table: Table) -> Comparisons:
        settings = self.settings
        return read_comparisons(
            table, settings.first, settings.second, cast(str | None, settings.target), settings.scores
        )

    def margins(self, table: Table, games: Comparisons) -> Floats | None:
        settings = self.settings
        if settings.target and not settings.scores:  # Naming the winner alone is the way to leave points out.
            return None
        sides = comparison_sides(table, settings.first, settings.second)
        return read_margins(table, sides, games.outcome, settings.scores)

    def covariates(self, table: Table) -> dict[str, Floats]:
        columns = {name: table.numbers(name) for name in self.settings.covariates}
        if self.settings.home:
            columns["home"] = 1 - table.numbers("neutral") if table.find("neutral") else np.ones(len(table))
        return columns

    def covariate_matrix(self, table: Table) -> Floats | None:
        return np.column_stack(list(columns.values())) if (columns := self.covariates(table)) else None

    def times(self, table: Table) -> Array:
        name = cast(str, self.settings.time)
        if table.holds_dates(name):
            return as_dates(table.times(name))
        # As a number, 20240101 would come 8,870 days after 20231231.
        days = table.text(name).str.extract(r"^((?:1[89]|2[01])\d{6})$").str.to_date("%Y%m%d", strict=False)
        return table.numbers(name) if days.has_nulls() else days.to_numpy()

    def circumstances(self, table: Table) -> dict[str, Any]:
        """Return what `DynamicRatings` is told of a game beforehand, besides its time."""
        contexts = table.names(self.settings.group).to_numpy() if self.settings.group else None
        return {"covariates": self.covariate_matrix(table), "contexts": contexts}

    def learn(self, model: DynamicRatings, table: Table) -> Ints:
        """Add the games that the model does not hold yet. Return each row's place among the model's games."""
        games, times = self.games(table), self.times(table)
        places = _places_among_known(model, games, times)
        if (is_new := places < 0).any():
            places[is_new] = len(getattr(model, "forecasts_", ())) + np.arange(is_new.sum())
            columns = {"times": times, "margins": self.margins(table, games), **self.circumstances(table)}
            options = {name: column[is_new] for name, column in columns.items() if column is not None}
            model.partial_fit(games.pairs[is_new], games.outcome[is_new], **options)
        return places

    def predict(self, model: Any, table: Table, top: int | None, n_reasons: int | None) -> pl.DataFrame:
        if top or n_reasons:
            raise InputError("--top and --explain do not apply to a leaderboard's forecasts. Leave them out.")
        sides = comparison_sides(table, self.settings.first, self.settings.second)
        carried = self.carried_columns(table, "id", "time") | {side: table.text(side) for side in sides}
        pairs = as_items(model, read_pairs(table, sides))
        if isinstance(model, DynamicRatings):
            times = self.times(table) if table.find(self.settings.time) else None
            chances = model.predict_outcome_proba(pairs, times=times, **self.circumstances(table))
        else:
            chances = model.predict_outcome_proba(pairs, self.covariate_matrix(table))
        results = dict(zip(("win", "draw", "loss"), chances.T, strict=True))
        return pl.DataFrame({f"input_{name}" if name in results else name: carried[name] for name in carried} | results)

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        raise NotImplementedError("Games have no features.")

    def evaluate(self, model: Any, table: Table) -> Evaluation:
        """Ratings over time take in each game after forecasting it, as they would in use."""
        games = self.games(table)
        if isinstance(model, DynamicRatings):
            if self.settings.time is None:
                raise InputError("This model names no column of times. Save one with leaderboard --time COL --save.")
            model = copy.deepcopy(model)
            places = self.learn(model, table)
            expected, tie = model.forecasts_[places], model.tie_forecasts_[places]
            chances = np.column_stack([expected - tie / 2, tie, 1 - expected - tie / 2])
        else:
            chances = model.predict_outcome_proba(as_items(model, games.pairs), self.covariate_matrix(table))
        happened = games.outcome[:, None] == (1, 0.5, 0)
        level = (1 - happened[:, 1].mean()) / 2  # The baseline knows how common ties are, and favours no side.
        even = np.tile([level, 1 - 2 * level, level], (len(table), 1))
        measure = partial(_measures, happened=happened, weights=table.weights(self.settings.weight))
        return Evaluation(game_counts(games.outcome), len(table), measure(chances), lambda: measure(even))


def game_counts(outcome: Floats) -> dict[str, Any]:
    return {"games": len(outcome), "ties": int(np.sum(outcome == 0.5))}


def as_items(model: BradleyTerry | DynamicRatings, pairs: Array) -> Array:
    """A model from Python may have numbers as ids, where a table has text."""
    item_of = dict(zip(as_written(model.items_), model.items_.tolist(), strict=True))
    return np.fromiter((item_of.get(name, name) for name in pairs.flat), dtype=object).reshape(-1, 2)


def _measures(chances: Floats, happened: Array, weights: Floats | None) -> Metrics:
    expected, outcome = np.clip(chances @ [1, 0.5, 0], 1e-15, 1 - 1e-15), happened @ [1, 0.5, 0]
    measures: Metrics = {
        "log_loss": Mean(-outcome * np.log(expected) - (1 - outcome) * np.log1p(-expected), weights),
        "ranked_probability_score": Mean(((chances - happened).cumsum(axis=1) ** 2).sum(axis=1) / 2, weights),
    }
    if (outcome != 0.5).any():
        is_right = (np.sign((expected - 0.5) * (outcome - 0.5)) + 1) / 2
        measures["accuracy"] = Mean(np.where(outcome == 0.5, np.nan, is_right), weights)
    return measures


def _places_among_known(model: DynamicRatings, games: Comparisons, times: Array) -> Ints:
    """Match rows, one to one, with the model's games of the same time, sides and outcome. The others get -1."""
    places = np.full(len(times), -1)
    if not hasattr(model, "games_"):
        return places
    held, known = model.games_, defaultdict(list)
    columns = (held["times"], model.items_[held["first"]], model.items_[held["second"]], held["outcome"])
    for place, key in reversed(list(enumerate(zip(*columns, strict=True)))):
        known[key].append(place)
    for row, key in enumerate(zip(as_times(times, "times")[0], *games.pairs.T, games.outcome, strict=True)):
        if known.get(key):
            places[row] = known[key].pop()
    return places
