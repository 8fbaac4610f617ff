"""Rows with grades, in queries."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from sklearn.base import clone

from preflearn import estimators, model_selection
from preflearn._utils.errors import InputError
from preflearn._utils.options import Column, Count
from preflearn._utils.sample import Sample
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.io import FileError, Role, Table, as_ids, as_numbers, listed
from preflearn.tables._chances import acceptance_notes, chance_columns, require_chances
from preflearn.tables._examples import Examples
from preflearn.tables._feature_problem import FeatureProblem, Predictions, describe_estimator, ranked_results
from preflearn.tables._features import Features
from preflearn.tables._ids_and_times import time_column
from preflearn.tables._missing import question_targets
from preflearn.tables._problem import ID, Arguments
from preflearn.tables._recipe import Recipe
from preflearn.tables._requests import Measuring, PositionBias, Predicting, as_position_bias
from preflearn.tables._trained import Trained
from preflearn.targets import Groups

if TYPE_CHECKING:
    from preflearn.tables._audit import Audit
    from preflearn.tables._held_out import Folds, Repeat
    from preflearn.tables._measures import Measures

_OF_COMMITTEES = ("chunk_size", "experts", "rule", "selection")
OF_CLICKS = ("query", "propensity", "impressions", "click_rule", "position_bias")


@dataclass(frozen=True, kw_only=True, repr=False)
class Rank(FeatureProblem):
    """Rows with grades, in queries.

    Learn to put the rows with higher grades first. With `position`, the grades are clicks.
    """

    task = "rank"
    estimators = ("InstanceRanker", "Committee")
    common = ("target", "group", "id", "time", "position", "query")
    usual: ClassVar = {
        "target": Role("target; grade, relevance, label, selected; clicked, click", as_numbers),
        "group": Role("qid, query id; group, pool, query", as_ids),
        "id": ID,
    }
    answers_to = (*FeatureProblem.answers_to, "places", "k", "empty", "gain", "relevant", "audit", "position_bias")
    passed_on = ("equal_groups", "costs", "click_rule", "position_bias")
    headline = "pairwise_accuracy"

    target: Column = None
    """Each row's grade: a number that is higher for better, or yes and no."""
    group: Column = None
    """The query or pool of each row. For clicks, its showing."""
    id: Column = None
    """The name of each row. It is no feature."""
    time: Column = None
    """When each group took place. The later ones are held out."""
    position: Column = None
    """The place at which each row was shown. The target is then its click."""
    query: Column = None
    """For clicks: the query of each showing."""
    propensity: Column = None
    """For clicks: each row's chance of being seen, if it is known."""
    impressions: Column = None
    """For clicks that are summed already: how often each row was shown."""
    weight: Column = None
    """The weight of each row."""
    group_weight: Column = None
    """The weight of each row's group."""
    single_group: bool = False
    """All rows form one list."""
    equal_groups: bool = False
    """Give each group the same weight."""
    costs: Literal["unit", "gain", "ndcg"] | None = None
    """What a wrong pair costs. gain and ndcg weigh the top of a list. By default unit."""
    negative: Literal["grade", "unjudged"] | None = None
    """Take a negative target as a grade, or skip it and blank ones."""
    click_rule: Literal["all", "unclicked", "skip_above"] | None = None
    """A click beats all other rows, the default; the unclicked ones; or only those above it."""
    position_bias: PositionBias = None
    """A row is seen with the chance 1 / position^X. By default auto, which learns a chance for each position."""
    committee: bool = False
    """Train an expert per chunk of pools, and let the most suitable vote."""
    chunk_size: Count = None
    """Pools per expert. By default 5."""
    experts: Count = None
    """How many experts vote. By default 3."""
    rule: Literal["sum", "max", "min_position", "sum_position"] | None = None
    """How experts vote. By default sum."""
    selection: Literal["accuracy", "closest", "window"] | None = None
    """Which experts vote. By default those of best accuracy on the latest pools."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "position_bias", as_position_bias(self.position_bias))

    @classmethod
    def of_estimator(cls, estimator: Any) -> Self:
        is_one_list = not getattr(estimator, "is_grouped_", True)
        group = getattr(estimator, "group_column", None)
        return cls(group=group if isinstance(group, str) else None, single_group=is_one_list)

    def resolved(self, table: Table, features: Features) -> Self:
        problem = self.with_columns_of(table)
        problem.require(table, "target")
        problem._check_options()
        problem = problem.with_ids_of(table, features)
        lists = problem.lists(table)
        if lists is None or problem.time is not None or table.matrix is not None:
            return problem
        time = time_column(table, [lists.name, *problem.free_columns(table, features)], lists.to_numpy())
        return problem if time is None else replace(problem, time=time)

    def find(self, table: Table, role: str) -> str | None:
        is_unwanted = role == "group" and self.single_group and self.group is None
        return None if is_unwanted else super().find(table, role)

    def usable_rows(self, table: Table, features: Features, trained: Trained | None = None) -> Table:
        if trained is None and self.negative is None:
            question_targets(table, [self.require(table, "target")], features, "`negative='unjudged'`")
        return table

    def lists(self, table: Table) -> pl.Series | None:
        if self.single_group:
            return None
        if table.matrix is not None and "group" not in table.roles:
            raise FileError(table.path, "there is no qid: and no .query file. Add one, or train with `single_group`.")
        return table.names(self.require(table, "group", ", or train with `single_group`"))

    def pool_sizes(self, table: Table) -> dict[str | None, int]:
        names = self.carried_columns(table, "group").values()
        return dict(Counter(*names)) or {None: len(table)}

    def examples(self, table: Table) -> Examples:
        table, grades = self.judged(table)
        groups = self._groups(table)
        _warn_if_files_share_groups(table, groups)
        options = {
            "groups": groups,
            "sample_weight": table.weights(self.find(table, "weight")),
            "group_weight": table.weights(self.find(table, "group_weight")),
        }
        return Examples(table, grades, {name: value for name, value in options.items() if value is not None}, groups)

    def judged(self, table: Table) -> tuple[Table, Floats]:
        """Return the rows that count, and their grades."""
        name = self.require(table, "target")
        grades = table.numbers(name, allow_missing=True, remedy="Use numbers, higher for better, or yes and no.")
        if np.isnan(grades).all():
            raise FileError(table.path, f"{name!r} is empty in every row. Name the column of grades with `target`.")
        if self.negative == "unjudged":
            if n_blank := np.isnan(grades).sum():
                warnings.warn(f"{n_blank:,} of {len(table):,} rows have no grade, and are skipped.", stacklevel=2)
            return table.filter(grades >= 0), grades[grades >= 0]
        remedy = "Fill it in, or pass `negative='unjudged'` to skip rows whose grade is blank or negative."
        table.refuse(np.isnan(grades), f"{name!r} has no value. {remedy}")
        if self.negative is None and table.roles.get("id") == "docid" and (grades == 0).any():
            message = "LETOR marks unjudged rows with -1. Pass `negative='unjudged'` or `negative='grade'`."
            table.refuse(grades == -1, message)
        return table, grades

    def kind(self, recipe: Recipe) -> str | None:
        if self.committee and recipe.search.time_limit is None:  # An expert has few pools to learn from.
            return recipe.kind([*self.kinds[1:], "auto"])
        return super().kind(recipe)

    def estimator(self, kind: str | None) -> Any:
        return estimators.InstanceRanker(single_group=self.single_group)

    def plain_estimator(self) -> Any:
        return super().plain_estimator().set_params(costs="unit")

    def committee_of(self, expert: Any) -> Any:
        settings = self.given(*_OF_COMMITTEES)
        if "experts" in settings:
            settings["n_experts"] = settings.pop("experts")
        return estimators.Committee(expert, **settings)

    def in_order_of_time(self, table: Table) -> Ints:
        """Without times, the rows' own order is taken for that of time."""
        return np.arange(len(table)) if self.time is None else np.argsort(table.times(self.time), kind="stable")

    def order_of_rows(self, examples: Examples) -> Ints | None:
        return self.in_order_of_time(examples.table) if self.committee else None

    def folds(self, examples: Examples, order: Ints, n_folds: int | None, repeats: Sequence["Repeat"]) -> "Folds":
        folds = super().folds(examples, order, n_folds, repeats)
        if not self.committee or self.time is not None or n_folds == 0 or examples.table.ends_with_validation:
            return folds
        splits = model_selection.forward_splits(np.arange(float(len(order))), examples.groups, n_folds)
        return replace(folds, splits=splits, phrase="the latest {count} {noun}, from earlier ones alone")

    def fit(self, estimator: Any, kind: str | None, recipe: Recipe, sample: Sample, splits: Any) -> Any:
        expert = super().fit(estimator, kind, recipe, sample, splits)
        if not self.committee:
            return expert
        committee = self.committee_of(clone(expert.estimator))
        return model_selection.fit_and_test(committee, sample, splits, search=None)

    def results(self, estimator: Any, X: Matrix, table: Table, request: Predicting) -> Predictions:
        lists = self.lists(table)
        groups = None if lists is None else _numbered(lists)
        return ranked_results(_scores(estimator, X, groups), groups, request.top)

    def chance_columns(
        self, estimator: Any, X: Matrix, table: Table, found: Predictions, request: Predicting
    ) -> dict[str, Any]:
        require_chances(estimator)
        groups = self._groups(table)
        rows = slice(None) if found.rows is None else found.rows
        # What may be accepted was learned without knowing the number of places.
        columns = chance_columns(estimator, request, estimator.predict_proba(X, groups)[rows])
        if request.places is not None:
            columns["probability"] = estimator.predict_proba(X, groups, k=request.places)[rows]
        return columns

    def predict_table(self, trained: Trained, table: Table, request: Predicting) -> pl.DataFrame:
        self._warn_of_doubles(table)
        return super().predict_table(trained, table, request)

    def arguments(self, trained: Trained, table: Table, given: dict[str, Any]) -> Arguments:
        group = None if self.single_group else self.find(table, "group")
        found = {} if group is None else {"groups": np.array(table.with_codes().cells(group), dtype=object)}
        return (trained.features(table),), found | given

    def predicts_in_parts(self, request: Predicting) -> bool:
        return not self.single_group

    def measure(self, estimator: Any, X: Matrix, examples: Examples, request: Measuring) -> "Measures":
        from preflearn.tables.problems._list_measures import measure_lists

        if given := request.given("position_bias") | self.given("query", "propensity", "impressions"):
            raise InputError(f"`{min(given)}` is for clicks. Name their `position`, or leave it out.")
        scores = _scores(estimator, X, examples.groups)
        names, main = self.default_metrics(request.k)
        found = measure_lists(examples, scores, getattr(estimator, "calibration_", None), names, request)
        ids = None if found.ids is None else found.ids.alias(self.group or "group")
        return replace(found, ids=ids, main=main if found.ids is not None else None)

    def default_metrics(self, k: int | None) -> tuple[list[str], str]:
        """Return the metrics to give, and the main one."""
        of_the_top = ["ndcg@5", "ndcg@10"] if k is None else [f"ndcg@{k}", f"precision@{k}", f"recall@{k}"]
        return ["pairwise_accuracy", *of_the_top, "average_precision", "reciprocal_rank"], f"ndcg@{k or 10}"

    def audit(self, trained: Trained, table: Table, request: Measuring) -> "Audit":
        """The model gets as many places in each pool as were filled, or `k` where the outcomes are unknown."""
        from preflearn.tables._audit import audit

        was_selected = None
        if self.has_targets(table):
            table, grades = self.judged(table)
            was_selected = grades > grades.min()
        elif request.k is None:
            raise InputError("These rows have no outcomes, so say how many places each pool has, as in `k=3`.")
        groups = self._groups(table)
        pools = Groups.of(groups, len(table))
        places: Any = request.k if was_selected is None else np.bincount(pools.codes, was_selected)[pools.codes]
        is_chosen = pools.ranks(_scores(trained.estimator, trained.features(table), groups)) <= places
        encoder = trained.table_encoder
        names = trained.feature_names() if encoder is None else [*encoder.features_by_column(), *encoder.vectorizers_]
        return audit(table, request.audit, is_chosen, was_selected, () if names is None else list(names))

    def describe(self, trained: Trained) -> str:
        if not hasattr(trained.estimator, "experts_"):
            return super().describe(trained)
        experts = trained.estimator.experts_
        return f"{len(experts)} experts, of which the newest has {describe_estimator(experts[-1])}"

    def notes(self, trained: Trained) -> list[str]:
        return acceptance_notes(trained.estimator, "the selected or relevant rows")

    def _groups(self, table: Table) -> Array | None:
        lists = self.lists(table)
        return None if lists is None else lists.to_numpy()

    def _check_options(self) -> None:
        for needed, names in {"committee": _OF_COMMITTEES, "position": OF_CLICKS}.items():
            if (given := self.given(*names)) and not self.given(needed):
                raise InputError(f"`{min(given)}` needs `{needed}`. Add that, or drop it.")
        if self.committee and self.given("single_group", "weight", "group_weight"):
            raise InputError("`committee` needs `group`, and takes no weights. Drop one of them.")

    def _warn_of_doubles(self, table: Table) -> None:
        names = self.carried_columns(table, "group", "id")
        if (name := self.find(table, "id")) is None or table.matrix is not None:
            return
        rows = pl.DataFrame(names).drop_nulls(name)
        if len(doubles := rows.filter(rows.is_duplicated())[name].unique(maintain_order=True)):
            message = f"Listed more than once in one group, and so ranked more than once: {listed(doubles, 3)}."
            warnings.warn(message, stacklevel=2)


def _scores(estimator: Any, X: Matrix, groups: Array | None) -> Floats:
    """A committee chooses its experts for each group."""
    return estimator.predict(X, groups) if hasattr(estimator, "experts_") else estimator.predict(X)


def _numbered(ids: pl.Series) -> Ints:
    """Sorting the runs of equal ids is far less work than sorting the rows."""
    runs = ids.rle().struct.unnest()
    return runs["value"].rank("dense").to_numpy().astype(np.int64).repeat(runs["len"].to_numpy())


def _warn_if_files_share_groups(table: Table, groups: Array | None) -> None:
    if groups is None or len(table.sources) == 1 or table.is_part or table.ends_with_validation:
        return
    parts = np.split(groups, np.cumsum([len(source.frame) for source in table.sources])[:-1])
    if sum(len(set(part)) for part in parts) > len(set(groups)):
        warnings.warn("Some group ids occur in more than one file. Rows with equal ids form one group.", stacklevel=2)
