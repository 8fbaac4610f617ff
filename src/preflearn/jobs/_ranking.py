"""The tasks `rank` and `select`: rows with grades, in groups."""

import inspect
import warnings
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from preflearn import metrics
from preflearn._utils.errors import InputError, NoPreferenceError, counted
from preflearn._utils.sample import Sample
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.estimators import Committee, InstanceRanker
from preflearn.io import FileError, Table
from preflearn.jobs._audit import selection_rates
from preflearn.jobs._chances import chance_columns, require_chances
from preflearn.jobs._estimate import Headline
from preflearn.jobs._evaluation import Evaluation, Mean, Metrics, on_rows, shuffled
from preflearn.jobs._features import features_for
from preflearn.jobs._job import ENCODER_SETTINGS, MACHINE_SETTINGS, Job, Results, TrainingSet, ranked_results
from preflearn.jobs._models import fit_model, splits_for
from preflearn.jobs._settings import Role
from preflearn.metrics import Answers
from preflearn.model_selection import (
    FoldModel,
    HeldOutScore,
    backtest,
    fit_and_test,
    forward_splits,
    get_scorer,
    last_step,
    metric_function,
)
from preflearn.targets import Groups, ids_as_series

SHORTLIST_METRICS = ("top_k_overlap", "ndcg@10")
_TARGET_NAMES = ("target", "grade", "relevance", "label", "selected")
_COMMITTEE_SETTINGS = ("chunk_size", "n_experts", "rule", "selection")
_METRIC_SETTINGS = ("k", "empty", "gain", "relevant")
_GROUP_NAMES = ("qid", "query_id", "group", "pool", "query")


class RankingJob(Job):
    accepts = (
        *("target", "group", "id", "weight", "group_weight", "single_group", "equal_groups", "costs", "negative"),
        *("time", "committee", "audit", "places", "position", "click_rule", "position_bias"),
        *_METRIC_SETTINGS,
        *_COMMITTEE_SETTINGS,
        *ENCODER_SETTINGS,
        *MACHINE_SETTINGS,
    )

    def training_set(self, table: Table) -> TrainingSet:
        table, grades = self._judged(table)
        groups, names = self._groups(table), self._role_columns(table)
        self._warn_if_files_share_groups(table, groups)
        options = {
            "groups": groups,
            "sample_weight": table.weights(names["weight"]),
            "group_weight": table.weights(names["group_weight"]),
            "positions": None if names["position"] is None else table.numbers(names["position"]),
        }
        return TrainingSet(table, self._machine(groups), grades, options, list(names.values()))

    def train(self, table: Table) -> Pipeline:
        if not self.settings.committee:
            return super().train(table)
        data = self.training_set(table)
        encoder, X = self.encode(data.table, *data.reserved)
        groups, order = data.options["groups"], self._in_order_of_time(data.table)
        sample = Sample(X, data.y, {"groups": groups})
        cv = splits_for(self.settings, data.table, groups)
        expert = fit_model(self.configure(data.machine, encoder), self.settings, None, sample, cv)[0]
        committee, sample = self._committee(clone(expert)), sample.take(order)
        if self.settings.valid is not None:
            cv = [tuple(np.flatnonzero(np.isin(order, rows)) for rows in cv[0])]
        else:
            cv = [] if cv == 0 else forward_splits(np.arange(float(len(order))), groups[order], self.settings.cv)
        committee, folds, _ = fit_and_test(committee, sample, cv, search=None)
        self.assess(data, committee, folds, chose_the_model=hasattr(expert, "search_"))
        return Pipeline([("encoder", encoder), ("model", committee)])

    def headline(self) -> Headline:
        if self.settings.metric is not None:
            return super().headline()
        if self.task == "select":
            return Headline("hit_rate", "top_k_overlap")
        return Headline("pairwise_accuracy", "pairwise_accuracy")

    def baselines(self, data: TrainingSet, folds: list[FoldModel]) -> dict[str, float]:
        """The metrics average over the orders of equal scores."""
        score = HeldOutScore(data.machine, self.headline().scoring)
        indifferent = SimpleNamespace(predict=lambda X: np.zeros(X.shape[0]))
        return {"a random order": float(np.nanmean([score(indifferent, fold.held_out) for fold in folds]))}

    def backtest(self, table: Table) -> pl.DataFrame:
        self.begin(table)
        table, grades = self._judged(table)
        groups = self._groups(table)
        assert groups is not None
        order = self._in_order_of_time(table)
        pools = list(dict.fromkeys(groups[order]))
        early = table.filter(pl.Series(groups).is_in(pools[: 1 + len(pools) // 5]).to_numpy())
        encoder = self.encode(early, *self._role_columns(table).values())[0]
        X, machine = encoder.transform(table), self.configure(self._machine(groups), encoder)
        model = self._committee(machine) if self.settings.committee else machine
        results = backtest(model, X[order], grades[order], groups[order], metrics=SHORTLIST_METRICS)
        if self.settings.time is None:
            return results
        first_rows = order[pl.Series(groups[order]).is_first_distinct().to_numpy()]
        return results.insert_column(1, table.text(self.settings.time)[first_rows].alias("time"))

    def describe(self, model: Any) -> str:
        committee = last_step(model)
        if not isinstance(committee, Committee):
            return super().describe(model)
        experts = counted(len(committee.experts_), "experts")
        if self.settings.model == "auto":
            return f"{experts} of the kind that did best on all the pools"
        return f"{experts}, of which the newest has {super().describe(committee.experts_[-1])}"

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        groups = None
        if (named := self.groups(table)) is not None:
            groups = named.to_numpy() if isinstance(machine, Committee) else _codes(named)
        return ranked_results(_scores(machine, X, groups), groups, top)

    def chance_columns(self, machine: Any, X: Matrix, table: Table, found: Results) -> dict[str, Any]:
        require_chances(machine)
        groups, rows = self._groups(table), slice(None) if found.rows is None else found.rows
        # What may be accepted was learned without knowing the number of places.
        columns = chance_columns(machine, self.settings, machine.predict_proba(X, groups)[rows])
        if self.settings.places is not None:
            columns["probability"] = machine.predict_proba(X, groups, k=self.settings.places)[rows]
        return columns

    def _role_columns(self, table: Table) -> dict[Role, str | None]:
        roles: tuple[Role, ...] = ("target", "group", "weight", "group_weight", "time", "position")
        columns = {role: self.optional_column(table, role) for role in roles}
        columns["id"] = self.optional_column(table, "id", "id")
        return columns

    def _machine(self, groups: Array | None) -> InstanceRanker:
        for needed, names in {"committee": _COMMITTEE_SETTINGS, "position": ("click_rule", "position_bias")}.items():
            if (given := self.settings.given(*names)) and not self.settings.given(needed):
                raise InputError(f"The setting {min(given)} needs --{needed}. Add that, or drop the setting.")
        if self.settings.committee and (groups is None or self.settings.given("weight", "group_weight", "position")):
            raise InputError("--committee needs --group, and takes no weights or positions. Drop one of them.")
        return InstanceRanker(single_group=groups is None, equal_groups=self.settings.equal_groups)

    def _committee(self, expert: InstanceRanker) -> Committee:
        return Committee(expert, **self.settings.given(*_COMMITTEE_SETTINGS))

    def _in_order_of_time(self, table: Table) -> Ints:
        """Without --time, the file's own order is taken for that of time."""
        if self.settings.time is None:
            return np.arange(len(table))
        return np.argsort(table.times(self.settings.time), kind="stable")

    def evaluate(self, model: Any, table: Table) -> Evaluation:
        table, grades = self._judged(table)
        groups = self._groups(table)
        scores = _scores(last_step(model), features_for(model, table), groups)
        lists = Groups.of(groups, len(table))
        accuracy = metrics.pairwise_accuracy(grades, scores, groups=groups, per_group=True)
        if not accuracy:
            raise NoPreferenceError("No group has two different grades to compare. Check the target and the groups.")
        counts = {"rows": len(table), "groups": len(lists), "groups_with_preferences": len(accuracy)}
        audit = selection_rates(table, self.settings.audit, grades, scores, groups) if self.settings.audit else None
        worst = pl.DataFrame({"group": list(accuracy), "pairwise_accuracy": list(accuracy.values())})
        worst = worst.sort("pairwise_accuracy", maintain_order=True).head(10)
        answers, machine = None, last_step(model)
        if hasattr(machine, "calibration_"):
            chances = machine.calibration_.of(scores, lists)
            answers = Answers.of_each(chances, grades > machine.calibration_.lowest_grade)
        main = "top_k_overlap" if self.task == "select" else f"ndcg@{self.settings.k or 10}"
        details: dict[str, Any] = {"audit": audit, "answers": answers}
        grades = grades - min(grades.min(), 0)  # Gains need a zero.
        functions = self._metric_functions(grades)

        def by_row(scores: Floats) -> Metrics:
            return {name: on_rows(function, grades, scores) for name, function in functions.items()}

        def by_group(scores: Floats) -> Metrics:
            return {
                name: Mean.by_id(function(grades, scores, groups=lists.codes, per_group=True), np.arange(len(lists)))
                for name, function in functions.items()
            }

        if len(lists) == 1:  # The top of one list is a single observation, however long the list.
            of_top = [name for name in functions if "@" in name or name == "reciprocal_rank"]
            return Evaluation.of(counts, by_row, scores, without_interval=of_top, **details)
        details |= {"worst": worst, "main": main, "ids": ids_as_series(lists.ids).alias(self.settings.group or "group")}
        return Evaluation(counts, len(lists), by_group(scores), lambda: by_group(shuffled(scores)), **details)

    def _metric_functions(self, grades: Floats) -> dict[str, Callable[..., Any]]:
        k, wanted = self.settings.k, self.settings.measure
        names = ["pairwise_accuracy", "top_k_overlap"] if self.task == "select" else ["pairwise_accuracy"]
        names += ["ndcg@5", "ndcg@10"] if k is None else [f"ndcg@{k}", f"precision@{k}", f"recall@{k}"]
        names += ["average_precision", "reciprocal_rank"]
        if wanted is not None:
            get_scorer(wanted).check(InstanceRanker())
            names = [wanted]
        # Only small grades suit the exponential gain of search engines.
        options = {"gain": "exponential" if grades.max() <= 10 else "linear", "relevant": grades[grades > 0].min()}
        options |= self.settings.given("empty", "gain", "relevant")
        functions: dict[str, Callable[..., Any]] = {}
        unused = set(self.settings.given("empty", "gain", "relevant"))
        for name in names:
            function = metric_function(name)[0]
            taken = options.keys() & inspect.signature(function).parameters.keys()
            if name == "pairwise_accuracy":  # A group without a pair has no share of pairs to count as 0 or 1.
                taken = set()
            functions[name] = partial(function, **{option: options[option] for option in taken})
            unused -= taken
        if unused:
            raise InputError(f"--{min(unused)} does not apply to the metric {wanted}. Leave it out.")
        return functions

    def units(self, table: Table) -> Array:
        groups = self._groups(table)
        return super().units(table) if groups is None else groups

    def predicts_in_parts(self, top: int | None) -> bool:
        return not self.settings.single_group

    def _groups(self, table: Table) -> Array | None:
        groups = self.groups(table)
        return None if groups is None else groups.to_numpy()

    def groups(self, table: Table) -> pl.Series | None:
        if self.settings.single_group:
            return None
        if table.matrix is not None and "group" not in table.roles:
            raise FileError(table.path, "there is no qid: and no .query file. Add one, or train with --single-group.")
        return table.names(self.column(table, "group", *_GROUP_NAMES, remedy=", or train with --single-group"))

    def _judged(self, table: Table) -> tuple[Table, Floats]:
        name = self.column(table, "target", *_TARGET_NAMES)
        grades = table.numbers(name, allow_gaps=True, remedy="Use numbers, higher for better, or yes and no.")
        if self.settings.negative == "unjudged":
            if n_blank := np.isnan(grades).sum():
                warnings.warn(f"{n_blank:,} of {len(table):,} rows have no grade, and are skipped.", stacklevel=2)
            return table.filter(grades >= 0), grades[grades >= 0]
        remedy = "Fill it in, or pass --negative unjudged to skip rows whose grade is blank or negative."
        table.refuse(np.isnan(grades), f"{name!r} has no value. {remedy}")
        if self.settings.negative is None and table.roles.get("id") == "docid" and (grades == 0).any():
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


def _codes(ids: pl.Series) -> Ints:
    """Number the ids. Sorting the runs of equal ids is far less work than sorting the rows."""
    runs = ids.rle().struct.unnest()
    return runs["value"].rank("dense").to_numpy().astype(np.int64).repeat(runs["len"].to_numpy())


def _scores(machine: Any, X: Matrix, groups: Array | None) -> Floats:
    return machine.predict(X, groups) if isinstance(machine, Committee) else machine.predict(X)
