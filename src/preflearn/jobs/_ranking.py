"""The tasks `rank` and `select`: rows with grades, in groups."""

import warnings
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from preflearn import metrics
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.estimators import Committee, InstanceRanker
from preflearn.io import FileError, Table
from preflearn.jobs._job import (
    ENCODER_SETTINGS,
    MACHINE_SETTINGS,
    Job,
    Lesson,
    Report,
    Results,
    last_step,
    ranked_results,
)
from preflearn.model_selection import backtest
from preflearn.targets import Groups

_TARGET_NAMES = ("target", "grade", "relevance", "label", "selected")
_COMMITTEE_SETTINGS = ("chunk_size", "n_experts", "rule", "selection")
_GROUP_NAMES = ("qid", "query_id", "group", "pool", "query")


class RankingJob(Job):
    accepts = (
        *("target", "group", "id", "weight", "group_weight", "single_group", "equal_groups", "negative"),
        *("time", "committee", "audit", "position", "click_rule", "position_bias", *_COMMITTEE_SETTINGS),
        *ENCODER_SETTINGS,
        *MACHINE_SETTINGS,
    )

    def lesson(self, table: Table) -> Lesson:
        table, grades = self._judged(table)
        groups, names = self._groups(table), self._role_columns(table)
        self._warn_if_files_share_groups(table, groups)
        options = {
            "groups": groups,
            "sample_weight": table.weights(names["weight"]),
            "group_weight": table.weights(names["group_weight"]),
            "positions": None if names["position"] is None else table.numbers(names["position"]),
        }
        return Lesson(table, self._machine(groups), grades, options, list(names.values()))

    def train(self, table: Table) -> Pipeline:
        if not self.settings.get("committee"):
            return super().train(table)
        lesson = self.lesson(table)
        encoder, X = self.encode(lesson.table, *lesson.reserved)
        groups, order = lesson.options["groups"], self._in_order_of_time(lesson.table)
        expert = self.fit(encoder, lesson.machine, X, lesson.y, groups=groups)[-1]
        committee = self._committee(clone(expert)).fit(X[order], lesson.y[order], groups[order])
        return Pipeline([("encoder", encoder), ("model", committee)])

    def backtest(self, table: Table) -> pl.DataFrame:
        table, grades = self._judged(table)
        groups = self._groups(table)
        assert groups is not None
        order = self._in_order_of_time(table)
        pools = list(dict.fromkeys(groups[order]))
        early = table.filter(pl.Series(groups).is_in(pools[: 1 + len(pools) // 5]).to_numpy())
        X = self.encode(early, *self._role_columns(table).values())[0].transform(table)
        machine = self.configure(self._machine(groups))
        return backtest(
            self._committee(machine) if self.settings.get("committee") else machine,
            X[order],
            grades[order],
            groups[order],
        )

    def describe(self, model: Any) -> str:
        committee = last_step(model)
        if not isinstance(committee, Committee):
            return super().describe(model)
        return f"{len(committee.experts_)} experts, of which the newest has {super().describe(committee.experts_[-1])}"

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        groups = self._groups(table)
        return ranked_results(_scores(machine, X, groups), groups, top)

    def audit(self, table: Table, grades: Floats, scores: Floats, groups: Array | None) -> pl.DataFrame:
        """Compare who was selected with whom the model would select, given as many places in each pool."""
        pools, was_selected = Groups.of(groups, len(table)), grades > grades.min()
        is_chosen = pools.ranks(scores) <= np.bincount(pools.codes, was_selected)[pools.codes]
        rows = pl.DataFrame(
            {"value": table.text(self.settings["audit"]), "rate_in_data": was_selected, "rate_by_model": is_chosen}
        )
        return rows.group_by("value").agg(pl.len().alias("rows"), pl.all().mean()).sort("value")

    def _role_columns(self, table: Table) -> dict[str, str | None]:
        roles = ("target", "group", "id", "weight", "group_weight", "time", "position")
        return {role: self.optional_column(table, role, *["id"] * (role == "id")) for role in roles}

    def _machine(self, groups: Array | None) -> InstanceRanker:
        needs = dict.fromkeys(_COMMITTEE_SETTINGS, "committee") | dict.fromkeys(
            ("click_rule", "position_bias"), "position"
        )
        for name in self.settings.keys() & needs.keys():
            if needs[name] not in self.settings:
                raise InputError(f"The setting {name} needs --{needs[name]}. Add that, or drop the setting.")
        if self.settings.get("committee") and (
            groups is None or self.settings.keys() & {"weight", "group_weight", "position"}
        ):
            raise InputError("--committee needs --group, and takes no weights or positions. Drop one of them.")
        return InstanceRanker(single_group=groups is None, equal_groups="equal_groups" in self.settings)

    def _committee(self, expert: InstanceRanker) -> Committee:
        return Committee(expert, **{name: self.settings[name] for name in _COMMITTEE_SETTINGS if name in self.settings})

    def _in_order_of_time(self, table: Table) -> Ints:
        """Without --time, the file's own order is taken for that of time."""
        if "time" not in self.settings:
            return np.arange(len(table))
        name = self.settings["time"]
        is_number = table.parse(name, "numbers")[1].mean() < 0.5
        return np.argsort(table.numbers(name, kind="numbers" if is_number else "dates"), kind="stable")

    def evaluate(self, model: Any, table: Table) -> Report:
        table, grades = self._judged(table)
        groups = self._groups(table)
        scores = _scores(last_step(model), self.features(model, table), groups)
        audit = self.audit(table, grades, scores, groups) if "audit" in self.settings else None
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
        worst = sorted(scored, key=scored.get)[:10] if groups is not None else []
        rows = pl.DataFrame({"group": worst, "pairwise_accuracy": [scored[group] for group in worst]})
        return Report(counts, found, audit, rows if worst else None)

    def units(self, table: Table) -> Array:
        groups = self._groups(table)
        return super().units(table) if groups is None else groups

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
        if groups is None or len(table.sources) == 1 or table.is_sample:
            return
        parts = np.split(groups, np.cumsum([len(source.frame) for source in table.sources])[:-1])
        if sum(len(set(part)) for part in parts) > len(set(groups)):
            warnings.warn(
                "Some group ids occur in more than one file. Rows with equal ids form one group.", stacklevel=2
            )


def _scores(machine: Any, X: Matrix, groups: Array | None) -> Floats:
    return machine.predict(X, groups) if isinstance(machine, Committee) else machine.predict(X)
