"""The tasks `rank` and `select`: rows with grades, in groups."""

import warnings
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from preflearn import metrics
from preflearn._groups import Groups
from preflearn._types import Array, Floats, Matrix
from preflearn.io._files import FileError
from preflearn.io._table import Table
from preflearn.jobs._job import (
    ENCODER_SETTINGS,
    MACHINE_SETTINGS,
    Job,
    Report,
    Results,
    features_for,
    last_step,
    ranked_results,
)
from preflearn.tasks import InstanceRanker

_TARGET_NAMES = ("target", "grade", "relevance", "label", "selected")
_GROUP_NAMES = ("qid", "query_id", "group", "pool", "query")


class RankingJob(Job):
    accepts = (
        *("target", "group", "id", "weight", "group_weight", "single_group", "equal_groups", "negative"),
        *ENCODER_SETTINGS,
        *MACHINE_SETTINGS,
    )

    def train(self, table: Table) -> Pipeline:
        table, grades = self._judged(table)
        groups = self._groups(table)
        self._warn_if_files_share_groups(table, groups)
        roles = ("target", "group", "id", "weight", "group_weight")
        names = {role: self.optional_column(table, role, *["id"] * (role == "id")) for role in roles}
        encoder, X = self.encode(table, *names.values())
        machine = InstanceRanker(single_group=groups is None, equal_groups="equal_groups" in self.settings)
        weights = {
            "sample_weight": table.weights(names["weight"]),
            "group_weight": table.weights(names["group_weight"]),
        }
        return self.fit(encoder, machine, X, grades, groups=groups, **weights)

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        return ranked_results(machine.predict(X), self._groups(table), top)

    def evaluate(self, model: Any, table: Table) -> Report:
        table, grades = self._judged(table)
        scores, groups = last_step(model).predict(features_for(model, table)), self._groups(table)
        scored = metrics.pairwise_accuracy(grades, scores, groups=groups, per_group=True)
        found = {"pairwise_accuracy": metrics.pairwise_accuracy(grades, scores, groups=groups)}
        counts = {
            "rows": len(table),
            "groups": len(Groups.of(groups, len(table))),
            "groups_with_preferences": len(scored),
        }
        # Gains need a zero, and only small whole grades suit the exponential gain of search engines.
        grades = grades - min(grades.min(), 0)
        gain: Any = "exponential" if grades.max() <= 10 else "linear"
        if self.task == "select":
            found["top_k_overlap"] = metrics.top_k_overlap(grades, scores, groups=groups)
        for k in (5, 10):
            found[f"ndcg@{k}"] = metrics.ndcg(grades, scores, groups=groups, k=k, gain=gain)
        found["average_precision"] = metrics.average_precision(grades > 0, scores, groups=groups)
        found["reciprocal_rank"] = metrics.reciprocal_rank(grades > 0, scores, groups=groups)
        return Report(counts, found)

    def _groups(self, table: Table) -> Array | None:
        if self.settings.get("single_group"):
            return None
        if table.matrix is not None and "group" not in table.roles:
            raise FileError(table.path, "there is no qid: and no .query file. Add one, or train with --single-group.")
        return table.ids(self.column(table, "group", *_GROUP_NAMES, remedy=", or train with --single-group"))

    def _judged(self, table: Table) -> tuple[Table, Floats]:
        name = self.column(table, "target", *_TARGET_NAMES)
        grades = table.numbers(name, remedy="Use numbers, higher for better, or yes and no.")
        if self.settings.get("negative") == "unjudged":
            return table.filter(grades >= 0), grades[grades >= 0]
        if "negative" not in self.settings and table.roles.get("id") == "docid" and (grades == 0).any():
            table.refuse(
                grades == -1, "LETOR marks unjudged rows with -1. Pass --negative unjudged or --negative grade."
            )
        if self.task == "select":
            is_odd = ~np.isin(grades, (0, 1) if (grades == 0).any() else (-1, 1))
            table.refuse(
                is_odd, f"{name!r} is {{}}, not yes or no (1 or 0). For grades, use the task rank.", table.text(name)
            )
        return table, grades

    @staticmethod
    def _warn_if_files_share_groups(table: Table, groups: Array | None) -> None:
        if groups is None or len(table.sources) == 1:
            return
        parts = np.split(groups, np.cumsum([len(source.frame) for source in table.sources])[:-1])
        if sum(len(set(part)) for part in parts) > len(set(groups)):
            warnings.warn(
                "Some group ids occur in more than one file. Rows with equal ids form one group.", stacklevel=2
            )
