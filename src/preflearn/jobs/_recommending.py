"""The task `recommend`."""

import warnings
from typing import Any

import numpy as np
import polars as pl

from preflearn import metrics
from preflearn._utils.errors import InputError, counted
from preflearn._utils.types import Array, Ints, Matrix
from preflearn.io import Table, as_written, listed, warn_of_case
from preflearn.jobs._catalogue import ITEM_NAMES, Catalogue
from preflearn.jobs._evaluation import Evaluation, Mean, Metrics, shuffled
from preflearn.jobs._job import Job, Results
from preflearn.model_selection import full_name
from preflearn.preprocessing import RowsWarning
from preflearn.recommenders import Index, Recommender, UnknownIdWarning, by_popularity, group_ids, ndcg_and_recall

_K = 10
_MODEL_SETTINGS = ("model", "feedback", "half_life", "ridge", "n_factors", "loss", "time_limit", "random_state")
_NEEDS = {"ridge": "item-to-item", "n_factors": "factors", "loss": "factors", "metric": "auto", "time_limit": "auto"}


class RecommendJob(Job):
    accepts = (
        *("user", "item", "target", "weight", "time", "items", "text", "category", "ignore", "metric", "similar"),
        *("embed", "embedding_model"),
        *_MODEL_SETTINGS,
    )

    def train(self, table: Table) -> Any:
        self._check_settings()
        scoring = full_name(self.settings.metric or f"ndcg@{_K}")
        model = Recommender(**self.settings.given(*_MODEL_SETTINGS), scoring=scoring)
        items, weights = self._items(table), table.weights(self.optional_column(table, "weight"))
        warn_of_case(items)
        time = self.optional_column(table, "time")
        times = None if time is None else table.times(time)
        model.fit(self._users(table), items, self._ratings(table), sample_weight=weights, times=times)
        return model if self.items is None else Catalogue(self, self.items).place(model)

    def describe(self, model: Any) -> str:
        facts = (
            f"{counted(len(model.users_), 'users')}, {counted(len(model.items_), 'items')}, {model.feedback_} feedback"
        )
        if model.feedback_ == "graded":
            facts += f" (liked from {model.rating_scale_[0]:.3g})"
        return f"{facts}, {model.model_}"

    def predict(self, model: Any, table: Table, top: int | None, n_reasons: int | None) -> pl.DataFrame:
        """Score the listed (user, item). With --top list each user's best unseen items, or each item's likes."""
        self.refuse_reasons(n_reasons)
        model, item_name = _with_text_ids(model), self.settings.item or "item"
        catalogue = None if self.items is None else Catalogue(self, self.items)
        model = model if catalogue is None else catalogue.place(model)
        if self.settings.similar:
            found, named = self._similar(model, table, top or _K), "similar"
        else:
            with _counting_unknown_ids():
                found = pl.DataFrame(self.results(model, None, table, top).columns)
            named = item_name if top is not None else str(self.settings.item)
        return found if catalogue is None else found.with_columns(**catalogue.titles(found[named]))

    def predicts_in_parts(self, top: int | None) -> bool:
        return top is None and self.items is None and not self.settings.similar

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        users = self._users(table)
        user_name, item_name = self.settings.user or "user", self.settings.item or "item"
        if top is None:
            items = self._items(table)
            _warn_of_unknown(users, machine.users_, "user", "They are scored as an average user, not by these rows.")
            _warn_of_unknown(items, machine.items_, "item", "It is scored as an average item.")
            columns = {user_name: users, str(self.settings.item): items, "score": machine.predict(users, items)}
            if len(machine.grades_):
                columns["prediction"] = machine.predict_rating(users, items)
            return Results(columns)
        outcome = "They get the most popular items."
        if column := table.find(item_name, *ITEM_NAMES):
            is_used = table.text(column).is_not_null().to_numpy()
            if machine.feedback_ is None:
                outcome += " Their items and ratings in this file are not used: train again with them."
                is_used = is_used & (Index(machine.users_).rows(users) >= 0)
            if is_used.any():
                machine = self._with_rows(machine, table.filter(is_used), column)
        _warn_of_unknown(users, machine.users_, "user", outcome)
        first_rows = np.unique(group_ids(users, len(users)).codes, return_index=True)[1]
        lists = machine.recommend_many(users[np.sort(first_rows)], top)
        return Results({user_name: lists["user"], item_name: lists["item"], "rank": lists["rank"]})

    def _with_rows(self, model: Recommender, table: Table, column: str) -> Recommender:
        items = self._ids(table, column)
        _warn_of_unknown(items, model.items_, "item", "It says nothing of its user.")
        weight, time = table.find(self.settings.weight), table.find(self.settings.time)
        ratings = self._ratings(table) if self._has_ratings(table) else None
        times = None if time is None else table.times(time)
        return model.with_users(self._users(table), items, ratings, sample_weight=table.weights(weight), times=times)

    def _similar(self, model: Recommender, table: Table, top: int) -> pl.DataFrame:
        items = self._items(table)
        message = "the item {} is unknown. Correct it, or describe it in a table for --items."
        table.refuse(Index(model.items_).rows(items) < 0, message, items)
        rows = [
            (item, other, rank)
            for item in dict.fromkeys(items)
            for rank, other in enumerate(model.similar(item, top), 1)
        ]
        schema = {str(self.settings.item): pl.String, "similar": pl.String, "rank": pl.Int64}
        return pl.DataFrame(rows, schema=schema, orient="row")

    def _check_settings(self) -> None:
        settings, model = self.settings, self.settings.model or "factors"
        if model not in ("auto", "factors", "item-to-item"):
            raise InputError(
                f"--model {model} does not apply to the task recommend. Use auto, factors or item-to-item."
            )
        for name in settings.given(*_NEEDS):
            if model not in (_NEEDS[name], "auto"):
                flag = name.removeprefix("n_").replace("_", "-")
                raise InputError(f"--{flag} needs --model {_NEEDS[name]}. Add that, or drop it.")
        if model == "auto" and settings.given("ridge", "half_life"):
            raise InputError("--model auto chooses --ridge and --half-life. Drop them, or name the model.")
        if settings.half_life is not None and settings.time is None:
            raise InputError("--half-life needs --time. Add that, or drop it.")
        if self.items is None and (given := settings.given("text", "category", "ignore")):
            raise InputError(f"--{min(given)} names a column of the table for --items. Add that, or drop it.")
        if settings.given("embed", "embedding_model") and not settings.text:
            raise InputError("There is no text to embed. Name a column of the table for --items with --text.")

    def evaluate(self, model: Any, table: Table) -> Evaluation:
        if model.feedback == "implicit" and self._has_ratings(table):
            table = table.filter(np.asarray(self._ratings(table)) > 0)
        model, users, items = _with_text_ids(model), self._users(table), self._items(table)
        model = model if self.items is None else Catalogue(self, self.items).place(model)
        _warn_of_unknown(users, model.users_, "user", "They get the most popular items, and an average user's scores.")
        _warn_of_unknown(items, model.items_, "item", "It is never recommended, and is scored as an average item.")
        people = group_ids(users, len(users))
        users = people.ids[people.codes]
        ratings = self._ratings(table) if self._has_ratings(table) else None

        def measure(recommender: Recommender, sources: Ints) -> Metrics:
            """Lists come from `recommender`, and each row's score from the row that `sources` names."""
            ndcg, recall = ndcg_and_recall(recommender, users, items, _K)
            found: Metrics = {f"ndcg@{_K}": Mean(ndcg), f"recall@{_K}": Mean(recall)}
            if ratings is None:
                return found
            scores = model.predict(users, items)[sources]
            if accuracy := metrics.pairwise_accuracy(ratings, scores, groups=users, per_group=True):
                found["pairwise_accuracy"] = Mean.by_id(accuracy, people.ids)
            if len(model.grades_):
                errors = np.abs(ratings - model.predict_rating(users, items)[sources])
                found["mean_absolute_error"] = Mean(np.bincount(people.codes, errors) / people.sizes, people.sizes)
            return found

        n_unknown = int(np.sum(Index(model.users_).rows(people.ids) < 0))
        counts, rows = {"rows": len(table), "users": len(people), "unknown_users": n_unknown}, np.arange(len(table))
        with _counting_unknown_ids():
            own = measure(model, rows)
            popular = measure(by_popularity(model), shuffled(rows))
        return Evaluation(
            counts,
            len(people),
            own,
            lambda: popular,
            rivals={"popularity": {name: metric for name, metric in popular.items() if "@" in name}},
        )

    def _users(self, table: Table) -> Array:
        return self._ids(table, self.column(table, "user", "user", "user_id", "userid"))

    def _items(self, table: Table) -> Array:
        return self._ids(table, self.column(table, "item", *ITEM_NAMES))

    def _ids(self, table: Table, name: str) -> Array:
        return table.names(name).to_numpy() if self.learned.folds_spaces else table.ids(name)

    def _has_ratings(self, table: Table) -> bool:
        return table.find(str(self.settings.target or "rating")) is not None

    def _ratings(self, table: Table) -> Array | None:
        name = self.optional_column(table, "target", "rating")
        return None if name is None else table.numbers(name)


def _counting_unknown_ids() -> warnings.catch_warnings:
    """Silence the model where the job warns itself, with counts that add up over a file's parts."""
    return warnings.catch_warnings(action="ignore", category=UnknownIdWarning)


def _warn_of_unknown(ids: Array, known: Array, kind: str, outcome: str) -> None:
    unknown = ids[Index(known).rows(ids) < 0]
    if len(unknown):
        examples = listed(dict.fromkeys(unknown), 3)
        problem = f"rows have an unknown {kind}"
        warnings.warn(RowsWarning(len(unknown), len(ids), problem, f": {examples}. {outcome}"), stacklevel=2)


def _with_text_ids(model: Any) -> Any:
    """Files hold ids as text, but a model from Python may know them as numbers."""
    model.users_, model.items_ = (np.array(as_written(ids), dtype=object) for ids in (model.users_, model.items_))
    return model
