"""The task `recommend`."""

from typing import Any

import numpy as np
import polars as pl

from preflearn import metrics
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Matrix
from preflearn.io import Table, as_written
from preflearn.jobs._job import Job, Report, Results
from preflearn.recommenders import Recommender

_K = 10


class RecommendJob(Job):
    accepts = ("user", "item", "target", "feedback", "n_factors", "loss", "random_state")

    def train(self, table: Table) -> Any:
        settings = {name: self.settings[name] for name in self.accepts[3:] if name in self.settings}
        return Recommender(**settings).fit(self._users(table), self._items(table), self._ratings(table))

    def describe(self, model: Any) -> str:
        feedback = (
            model.feedback if model.feedback != "auto" else "pairwise" if "target" in self.settings else "implicit"
        )
        return f"{len(model.users_):,} users, {len(model.items_):,} items, {feedback} feedback"

    def predict(self, model: Any, table: Table, top: int | None, n_reasons: int | None) -> pl.DataFrame:
        """Score the listed (user, item), or with --top list each user's best unseen items."""
        if n_reasons is not None:
            raise InputError("--explain does not apply to latent factors. Leave it out.")
        return pl.DataFrame(self.results(_with_text_ids(model), None, table, top).columns)

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        users = self._users(table)
        if top is None:
            items = self._items(table)
            columns = {
                self.settings["user"]: users,
                self.settings["item"]: items,
                "score": machine.predict(users, items),
            }
            return Results(
                columns | ({"prediction": machine.predict_rating(users, items)} if len(machine.grades_) else {})
            )
        distinct = np.array(list(dict.fromkeys(users)), dtype=object)
        lists = [machine._best_unseen(row, top) for row in machine._rows(distinct, machine.users_)]
        users, items = distinct.repeat(list(map(len, lists))), machine.items_[np.concatenate(lists)]
        ranks = np.concatenate([np.arange(1, len(best) + 1) for best in lists])
        return Results(
            {self.settings["user"]: users.tolist(), self.settings.get("item", "item"): items.tolist(), "rank": ranks}
        )

    def evaluate(self, model: Any, table: Table) -> Report:
        model, users, items = _with_text_ids(model), self._users(table), self._items(table)
        known = model._rows(np.unique(users), model.users_)
        found = dict(
            zip((f"ndcg@{_K}", f"recall@{_K}"), model._ndcg_and_recall(users, items, _K, self.is_blind), strict=True)
        )
        users = np.random.default_rng(0).permutation(users) if self.is_blind else users
        items = np.random.default_rng(1).permutation(items) if self.is_blind else items
        ratings = self._ratings(table) if table.find(self.settings.get("target", "rating")) else None
        if ratings is not None and (
            accuracy := metrics.pairwise_accuracy(ratings, model.predict(users, items), groups=users, per_group=True)
        ):
            found["pairwise_accuracy"] = float(np.mean(list(accuracy.values())))
        if ratings is not None and len(model.grades_):
            found["mean_absolute_error"] = metrics.mean_absolute_error(ratings, model.predict_rating(users, items))
        return Report({"rows": len(table), "users": len(known), "unknown_users": int(np.sum(known < 0))}, found)

    def units(self, table: Table) -> Array:
        return self._users(table)

    def _users(self, table: Table) -> Array:
        return table.ids(self.column(table, "user", "user", "user_id", "userid"))

    def _items(self, table: Table) -> Array:
        return table.ids(self.column(table, "item", "item", "item_id", "itemid", "movieid", "product"))

    def _ratings(self, table: Table) -> Array | None:
        name = self.optional_column(table, "target", "rating")
        return None if name is None else table.numbers(name)


def _with_text_ids(model: Any) -> Any:
    """Files hold ids as text, but a model from Python may know them as numbers."""
    model.users_, model.items_ = (np.array(as_written(ids), dtype=object) for ids in (model.users_, model.items_))
    return model
