"""Users, and the items that they saw or rated."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from sklearn.base import clone

from preflearn import metrics
from preflearn._utils.errors import InputError, counted
from preflearn._utils.ids import fold_spaces
from preflearn._utils.options import Column, Count, Value
from preflearn._utils.types import Array
from preflearn.io import Role, Table, as_ids, as_table, as_written, paths_of, warn_of_case
from preflearn.recommenders import Index, Recommender, group_ids
from preflearn.tables._features import Features
from preflearn.tables._ids_and_times import time_column
from preflearn.tables._measures import Measures
from preflearn.tables._missing import complete_rows, missing_numbers, question_targets
from preflearn.tables._problem import Arguments, SelfTrainedProblem
from preflearn.tables._recipe import Recipe
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables._trained import Trained
from preflearn.tables.problems._catalogue import ITEM, Catalogue, item_column_of
from preflearn.tables.problems._interactions import (
    LIST_LENGTH,
    InteractionRows,
    held_out_verdict,
    measure_recommendations,
)
from preflearn.tables.problems._ratings import find_ratings


@dataclass(frozen=True, kw_only=True, repr=False)
class Recommend(SelfTrainedProblem):
    """Users, and the items that they saw or rated.

    A table of items gives their titles, and the features by which new ones are placed.
    """

    task = "recommend"
    kinds = ("auto", "factors", "item-to-item")
    estimators = ("Recommender",)
    common = ("user", "item", "target", "time", "feedback")
    usual: ClassVar = {
        "user": Role("user; customer, member, visitor, reviewer, person", as_ids),
        "item": ITEM,
        "target": Role("rating, stars"),
    }
    takes = (
        *("model", "metric", "time_limit", "cv", "loss", "seed"),
        *("items", "text", "category", "ignore", "embed", "embedding_model", "number", "skip_incomplete"),
    )
    answers_to = ("top", "sort", "similar", "among", "metric")

    user: Column = None
    """The user."""
    item: Column = None
    """The item."""
    target: Column = None
    """The rating, if there are any."""
    time: Column = None
    """When each row took place. A user's latest items weigh most, and are held out."""
    weight: Column = None
    """The weight of each row."""
    feedback: Literal["implicit", "graded", "pairwise", "ordinal"] | None = None
    """By default graded if there are ratings, else implicit."""
    factors: Count = None
    """For the model factors: how many. By default 64."""
    ridge: float | None = None
    """For the model item-to-item: the penalty. By default 300."""
    half_life: Annotated[float | None, Value("ITEMS")] = None
    """An item's weight halves after this many later ones. By default it is tuned, or 5."""

    has_integer_items_: bool = False

    def resolved(self, table: Table, features: Features) -> Self:
        problem = self.with_columns_of(table)
        user, item = (problem.require(table, role) for role in ("user", "item"))
        problem = replace(problem, has_integer_items_=table.sources[0].column(item).dtype.is_integer())
        if problem.time is None:
            problem = replace(problem, time=time_column(table, table.free_columns(problem.role_columns()), None))
        if problem.target is None and problem.feedback != "implicit":
            problem = replace(problem, target=find_ratings(table, user, item, problem.role_columns()))
        if problem.half_life is not None and problem.time is None:
            raise InputError("`half_life` needs `time`. Add that, or drop it.")
        if table.items is None and (given := features.given("text", "category")):
            raise InputError(f"`{min(given)}` names a column of the table for `items`. Add that, or drop it.")
        if features.given("embed", "embedding_model") and not features.text:
            raise InputError("There is no text to embed. Name a column of the table for `items` with `text`.")
        return problem

    def usable_rows(self, table: Table, features: Features, trained: Trained | None = None) -> Table:
        if (target := self.find(table, "target")) is None:
            return table
        if trained is None and self.feedback != "implicit":
            question_targets(table, [target], features)
        return complete_rows(table, {target: missing_numbers(table, target)})

    def read_as(self, trained: Trained, table: Table) -> list[str]:
        lines = super().read_as(trained, table)
        return lines if table.items is None else lines + Catalogue(table.items, self.item).read_as()

    def train(self, table: Table, recipe: Recipe) -> Trained:
        estimator = self._estimator(recipe)
        rows = self._rows(table, folds_spaces=True)
        warn_of_case(rows.items)
        verdict = None
        if recipe.search.cv is None:
            estimator, verdict = held_out_verdict(estimator, rows, self.time)
        elif recipe.search.cv != 0:
            raise InputError("A recommender is tested on one held-out part. Leave out `cv`, or pass `cv=0` for none.")
        search = getattr(estimator, "search_", None)
        estimator = rows.fit(clone(estimator))
        if search is not None:
            estimator.search_ = search
        return Trained(self._with_new_items(estimator, table, recipe), None, recipe, verdict)

    def predict_table(self, trained: Trained, table: Table, request: Predicting) -> pl.DataFrame:
        """Score the listed (user, item). With `top` list each user's best unseen items, or each item's likes."""
        if request.among is not None and (request.top is None or request.similar):
            raise InputError("`among` needs `top`, and takes no `similar`. Add the one, or drop the other.")
        estimator = self._with_new_items(trained.estimator, table, trained.recipe)
        if request.similar:
            found = self._similar(estimator, table, request.top or LIST_LENGTH)
        elif request.top is None:
            found = self._scores(estimator, table)
        else:
            found = self._lists(estimator, table, request.top, self._candidates(request.among, table))
        if table.items is None:
            return found
        return found.with_columns(**Catalogue(table.items, self.item).titles(found[:, 1]))

    def arguments(self, trained: Trained, table: Table, given: dict[str, Any]) -> Arguments:
        return tuple(table.ids(self.require(table, role)) for role in ("user", "item")), given

    def predicts_in_parts(self, request: Predicting) -> bool:
        return request.top is None and not request.similar

    def evaluate(self, trained: Trained, table: Table, request: Measuring) -> Measures:
        estimator = self._with_new_items(trained.estimator, table, trained.recipe)
        return measure_recommendations(estimator, self._rows(table), request.full_metric)

    def describe(self, trained: Trained) -> str:
        model = trained.estimator
        facts = [
            counted(len(model.users_), "users"),
            counted(len(model.items_), "items"),
            f"{model.feedback_} feedback",
        ]
        if model.feedback_ == "graded":
            facts[-1] += f" (liked from {model.rating_scale_[0]:.3g})"
        return ", ".join([*facts, model.model_])

    def _estimator(self, recipe: Recipe) -> Recommender:
        parameters = self.given("feedback", "ridge", "half_life") | recipe.hyperparameters.parameters()
        if self.factors is not None:
            parameters["n_factors"] = self.factors
        if recipe.estimator is not None:
            return clone(recipe.estimator).set_params(**parameters)
        kind = self._kind(recipe)
        if kind != "auto" and recipe.search.time_limit is not None:
            raise InputError("`time_limit` needs `model='auto'`, and no setting of one kind of model. Drop it.")
        scoring = metrics.full_name(recipe.search.metric or self.chosen_by())
        return Recommender(model=kind, scoring=scoring, time_limit=recipe.search.time_limit, **parameters)

    def integer_columns(self, table: Table) -> list[str]:
        return super().integer_columns(table) + [str(self.item)] * self.has_integer_items_

    def chosen_by(self) -> str:
        return f"ndcg@{LIST_LENGTH}"

    def _kind(self, recipe: Recipe) -> str:
        """A setting that only one kind has implies that kind."""
        needs = dict.fromkeys([*self.given("factors"), *recipe.hyperparameters.given("loss")], "factors")
        needs |= dict.fromkeys(self.given("ridge"), "item-to-item")
        if self.feedback in ("pairwise", "ordinal"):
            needs["feedback"] = "factors"
        kind = recipe.search.model
        if kind not in self.kinds:
            raise InputError(f"`model={kind!r}` does not apply to this task. Use one of {', '.join(self.kinds)}.")
        if kind == "auto":
            kind = next(iter(needs.values()), "auto" if self.half_life is None else "factors")
        for name, needed in needs.items():
            if needed != kind:
                raise InputError(f"`{name}` needs `model={needed!r}`. Use that, or drop it.")
        return kind

    def _rows(self, table: Table, *, folds_spaces: bool = False) -> InteractionRows:
        """A model looks ids up as they are written first, since it may know two that differ only in their spaces."""
        users, items = (table.ids(self.require(table, role)) for role in ("user", "item"))
        if folds_spaces:
            users, items = (fold_spaces(pl.Series(ids, dtype=pl.String)).to_numpy() for ids in (users, items))
        target = self.find(table, "target")
        time = self.find(table, "time")
        return InteractionRows(
            users,
            items,
            ratings=None if target is None else table.numbers(target),
            weights=table.weights(self.find(table, "weight")),
            times=None if time is None else table.times(time),
        )

    def _with_new_items(self, estimator: Recommender, table: Table, recipe: Recipe) -> Recommender:
        return estimator if table.items is None else Catalogue(table.items, self.item).place(estimator, recipe.features)

    def _scores(self, estimator: Recommender, table: Table) -> pl.DataFrame:
        columns: dict[str, Any] = {}
        for role in ("user", "item"):
            name = self.require(table, role)
            columns[getattr(self, role) or name] = table.ids(name)
        users, items = columns.values()
        scores = columns["score"] = estimator.predict(users, items)
        if len(estimator.grades_):
            columns["prediction"] = estimator.grades_[np.searchsorted(estimator.thresholds_, scores)]
        return pl.DataFrame({name: pl.Series(values) for name, values in columns.items()})

    def _lists(self, estimator: Recommender, table: Table, top: int, among: Any) -> pl.DataFrame:
        """Rows that name an item join their user's history first."""
        name = self.require(table, "user")
        users = table.ids(name)
        if (column := self.find(table, "item") or ITEM.guess(table, "item", [name])) is not None:
            is_used = table.text(column).is_not_null().to_numpy()
            if estimator.feedback_ is None:  # A model of format 1 cannot take new users.
                is_used = is_used & (Index(estimator.users_).rows(users) >= 0)
            if is_used.any():
                estimator = replace(self, item=column)._rows(table.filter(is_used)).join(estimator)
        first_rows = group_ids(users, len(users)).first_rows
        lists = estimator.recommend_many(users[np.sort(first_rows)], top, among)
        lists = lists.with_columns(_as_text(lists["item"].to_numpy()).alias("item"))
        return lists.rename({"user": self.user or name, "item": self.item or "item"})

    def _candidates(self, among: Any, table: Table) -> Any:
        """Take a list of items, or a table of them."""
        is_list = isinstance(among, list | tuple | set) and not any(isinstance(one, dict) for one in among)
        if among is None or is_list or (len(getattr(among, "shape", ())) == 1 and not paths_of(among)):
            return among
        listed = as_table(among, replace(table.options, header_rows=None, header_rows_=None, sheet=None))
        name = listed.columns[0] if len(listed.columns) == 1 else item_column_of(listed, self.item)
        return listed.ids(name or listed.require(self.item or "item"))

    def _similar(self, estimator: Recommender, table: Table, top: int) -> pl.DataFrame:
        name = self.require(table, "item")
        items = table.ids(name)
        message = "the item {} is unknown. Correct it, or describe it in a table for `items`."
        table.refuse(Index(estimator.items_).rows(items) < 0, message, items)
        rows = [
            (item, other, rank)
            for item in dict.fromkeys(items)
            for rank, other in enumerate(_as_text(estimator.similar(item, top)), 1)
        ]
        return pl.DataFrame(rows, {self.item or name: pl.String, "similar": pl.String, "rank": pl.Int64}, orient="row")


def _as_text(ids: Array) -> pl.Series:
    """Tables hold ids as text, but a model from Python may know them as numbers."""
    return pl.Series(as_written(ids), dtype=pl.String)
