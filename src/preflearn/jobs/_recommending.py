"""The task `recommend`."""

import warnings
from typing import Any

import numpy as np
import polars as pl

from preflearn import metrics
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Ints, Matrix
from preflearn.io import Table, as_written, listed, warn_of_case
from preflearn.jobs._evaluation import Evaluation, Mean, Metrics, shuffled
from preflearn.jobs._job import Job, Results
from preflearn.preprocessing import RowsWarning
from preflearn.recommenders import Recommender, best_unseen, by_popularity, ndcg_and_recall, rows_of
from preflearn.targets import Groups

_K = 10
_MODEL_SETTINGS = ("feedback", "n_factors", "loss", "random_state")
_ITEM_NAMES = ("item", "item_id", "itemid", "movieid", "product")


class RecommendJob(Job):
    accepts = ("user", "item", "target", "weight", *_MODEL_SETTINGS)

    def train(self, table: Table) -> Any:
        model = Recommender(**self.settings.given(*_MODEL_SETTINGS))
        items, weights = self._items(table), table.weights(self.optional_column(table, "weight"))
        warn_of_case(items)
        return model.fit(self._users(table), items, self._ratings(table), sample_weight=weights)

    def describe(self, model: Any) -> str:
        feedback = model.feedback
        if feedback == "auto":
            feedback = "pairwise" if self.settings.target else "implicit"
        return f"{len(model.users_):,} users, {len(model.items_):,} items, {feedback} feedback"

    def predict(self, model: Any, table: Table, top: int | None, n_reasons: int | None) -> pl.DataFrame:
        """Score the listed (user, item), or with --top list each user's best unseen items."""
        if n_reasons is not None:
            raise InputError("--explain does not apply to latent factors. Leave it out.")
        return pl.DataFrame(self.results(_with_text_ids(model), None, table, top).columns)

    def predicts_in_parts(self, top: int | None) -> bool:
        return top is None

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
        if table.find(item_name, *_ITEM_NAMES):
            outcome += " Their items and ratings in this file are not used: train again with them."
        _warn_of_unknown(users, machine.users_, "user", outcome)
        distinct = np.array(list(dict.fromkeys(users)), dtype=object)
        lists = [best_unseen(machine, row, top) for row in rows_of(distinct, machine.users_)]
        users, items = distinct.repeat(list(map(len, lists))), machine.items_[np.concatenate(lists)]
        ranks = np.concatenate([np.arange(1, len(best) + 1) for best in lists])
        return Results({user_name: users.tolist(), item_name: items.tolist(), "rank": ranks})

    def evaluate(self, model: Any, table: Table) -> Evaluation:
        if model.feedback == "implicit" and table.find(str(self.settings.target or "rating")):
            table = table.filter(np.asarray(self._ratings(table)) > 0)
        model, users, items = _with_text_ids(model), self._users(table), self._items(table)
        _warn_of_unknown(users, model.users_, "user", "They get the most popular items, and an average user's scores.")
        _warn_of_unknown(items, model.items_, "item", "It is never recommended, and is scored as an average item.")
        people = Groups.of(users, len(users))
        ratings = self._ratings(table) if table.find(str(self.settings.target or "rating")) else None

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

        n_unknown = int(np.sum(rows_of(people.ids, model.users_) < 0))
        counts, rows = {"rows": len(table), "users": len(people), "unknown_users": n_unknown}, np.arange(len(table))
        return Evaluation(
            counts, len(people), measure(model, rows), lambda: measure(by_popularity(model), shuffled(rows))
        )

    def _users(self, table: Table) -> Array:
        return self._ids(table, self.column(table, "user", "user", "user_id", "userid"))

    def _items(self, table: Table) -> Array:
        return self._ids(table, self.column(table, "item", *_ITEM_NAMES))

    def _ids(self, table: Table, name: str) -> Array:
        return table.names(name).to_numpy() if self.learned.folds_spaces else table.ids(name)

    def _ratings(self, table: Table) -> Array | None:
        name = self.optional_column(table, "target", "rating")
        return None if name is None else table.numbers(name)


def _warn_of_unknown(ids: Array, known: Array, kind: str, outcome: str) -> None:
    unknown = ids[rows_of(ids, known) < 0]
    if len(unknown):
        examples = listed(dict.fromkeys(unknown), 3)
        problem = f"rows have an unknown {kind}"
        warnings.warn(RowsWarning(len(unknown), len(ids), problem, f": {examples}. {outcome}"), stacklevel=2)


def _with_text_ids(model: Any) -> Any:
    """Files hold ids as text, but a model from Python may know them as numbers."""
    model.users_, model.items_ = (np.array(as_written(ids), dtype=object) for ids in (model.users_, model.items_))
    return model
