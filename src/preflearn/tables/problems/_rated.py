"""What games and races share: their items get ratings, which may follow time."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import polars as pl

from preflearn import consensus
from preflearn._utils.errors import InputError, counted
from preflearn._utils.options import COLUMN, Column, Columns
from preflearn._utils.types import Array, Floats, Mask
from preflearn.io import Comparisons, Table
from preflearn.tables._problem import Arguments, SelfTrainedProblem
from preflearn.tables._recipe import Recipe
from preflearn.tables._trained import Trained


class Added(NamedTuple):
    """What ratings took from a table."""

    is_new: Mask
    """The games or races that they did not hold already."""
    games: Comparisons | None = None
    weights: Floats | None = None
    judges: pl.DataFrame | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Rated(SelfTrainedProblem):
    answers_to = ("sort", "metric")
    explains_shortlists = False

    time: Column = None
    """When each game or race took place. Ratings then drift."""
    in_order: bool = False
    """With `time`: rows of one time are in the order of play."""
    covariate: Annotated[Sequence[str], COLUMN] = ()
    """A number that may favour the first side, or a runner."""
    ignore: Columns = ()
    """Keep a column, or a pattern, from being guessed for any role."""
    id: Column = None
    """The name of each fixture, to be shown beside its forecast."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.in_order and self.time is None:
            raise InputError("`in_order` needs `time`. Add that, or drop it.")

    @abstractmethod
    def fixed_ratings(self) -> Any:
        """Return the unfitted estimator for results without times."""

    @abstractmethod
    def learn(self, estimator: Any, table: Table, level: float = 0.95) -> Added:
        """Add the results that the ratings do not hold yet."""

    @abstractmethod
    def remember_rows(self, estimator: Any, table: Table) -> None:
        """Let the ratings know these rows again."""

    def estimator(self) -> Any:
        return self.fixed_ratings() if self.time is None else consensus.DynamicRatings(in_order=self.in_order)

    def check_is_storable(self) -> None:
        """Refuse options whose results no model holds."""

    def train(self, table: Table, recipe: Recipe) -> Trained:
        self.check_is_storable()
        estimator = self.estimator()
        self.learn(estimator, table)
        self.remember_rows(estimator, table)
        return Trained(estimator, None, recipe)

    def covariates(self, table: Table) -> dict[str, Floats]:
        return {name: table.numbers(name) for name in self.covariate}

    def covariate_matrix(self, table: Table) -> Floats | None:
        return pl.DataFrame(columns).to_numpy() if (columns := self.covariates(table)) else None

    def times(self, table: Table) -> Array:
        if self.time is None:
            raise InputError("This model names no column of times. Save one from a leaderboard with `time`.")
        name = table.require(self.time)
        if table.holds_dates(name):
            return consensus.as_dates(table.times(name))
        # As a number, 20240101 would come 8,870 days after 20231231.
        days = table.text(name).str.extract(r"^((?:1[89]|2[01])\d{6})$").str.to_date("%Y%m%d", strict=False)
        return table.numbers(name) if days.has_nulls() else days.to_numpy()

    def arguments(self, trained: Trained, table: Table, given: dict[str, Any]) -> Arguments:
        raise InputError("A leaderboard's model has no features. Use predict_table for the chances of fixtures.")

    def estimates(self, trained: Trained) -> pl.DataFrame:
        return trained.estimator.leaderboard()

    def describe(self, trained: Trained) -> str:
        return counted(len(trained.estimator.items_), "items")


def follows_time(estimator: Any) -> bool:
    return hasattr(estimator, "in_order")


def caution_of_held(is_held: Mask, noun: str) -> list[str]:
    if not is_held.any():
        return []
    return [f"The model has learned from {is_held.sum():,} of these {noun}, so the figures flatter it. Use later ones."]
