"""The tasks whose rows have features, and whose estimator is a margin machine or a Gaussian process."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone

from preflearn import estimators, metrics
from preflearn._utils.errors import InputError, counted
from preflearn._utils.sample import Sample
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.io import Table
from preflearn.preprocessing import TableEncoder
from preflearn.tables._encoded_problem import EncodedProblem
from preflearn.tables._encoding import encoder_for
from preflearn.tables._examples import Examples
from preflearn.tables._features import Features
from preflearn.tables._problem import beside, row_numbers
from preflearn.tables._recipe import KINDS, Cluster, Recipe, Search
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables._trained import Trained, compared_kinds
from preflearn.targets import Groups

if TYPE_CHECKING:
    from preflearn.tables._experiment import Experiment, FoldFit
    from preflearn.tables._held_out import Folds, Repeat
    from preflearn.tables._measures import Measures


class Predictions(NamedTuple):
    """What a model says of some rows."""

    columns: dict[str, Any]
    rows: Ints | None = None
    """The input row of each result, unless there is one result per row."""
    labels: Ints | None = None
    """The score that each result is about, unless that is its row's best."""


@dataclass(frozen=True, kw_only=True, repr=False)
class FeatureProblem(EncodedProblem):
    """It says what the examples are, and how to read and measure answers. All such problems are trained alike."""

    kinds: ClassVar[tuple[str, ...]] = ("auto", "linear", "kernel", "trees")
    takes: ClassVar[tuple[str, ...]] = (
        *Search.types(),
        *Features.types(),
        *Cluster.types(),
        *KINDS["kernel"],
        *KINDS["trees"],
        "valid",
    )
    answers_to: ClassVar[tuple[str, ...]] = ("top", "sort", "explain", "probabilities", "accept", "metric")

    headline: ClassVar[str] = "accuracy"
    """The metric that sums a model up."""
    tuned_losses: ClassVar[tuple[str, ...] | None] = None
    """Those that a linear or kernel model chooses from. By default the estimator's own serves."""
    passed_on: ClassVar[tuple[str, ...]] = ()
    """The options that are parameters of the estimator."""

    @abstractmethod
    def examples(self, table: Table) -> Examples: ...

    @abstractmethod
    def estimator(self, kind: str | None) -> Any:
        """Return the unfitted estimator for a kind of model."""

    @abstractmethod
    def results(self, estimator: Any, X: Matrix, table: Table, request: Predicting) -> Predictions: ...

    @abstractmethod
    def measure(self, estimator: Any, X: Matrix, examples: Examples, request: Measuring) -> "Measures": ...

    def kind(self, recipe: Recipe) -> str | None:
        return recipe.kind(self.kinds)

    def unfitted(self, recipe: Recipe, kind: str | None) -> Any:
        """Return the task's estimator or the user's own, with this problem's options."""
        estimator = self.estimator(kind) if recipe.estimator is None else clone(recipe.estimator)
        if type(estimator).__name__ not in self.estimators:
            name = type(estimator).__name__
            raise InputError(f"The task {self.task} takes no {name}. Use one of {', '.join(self.estimators)}.")
        parameters = {name: value for name, value in self.given().items() if name in self.passed_on}
        if unknown := parameters.keys() - estimator.get_params().keys():
            raise InputError(f"`{min(unknown)}` does not apply to this kind of model. Leave it out.")
        return estimator.set_params(**parameters)

    def plain_estimator(self) -> Any:
        """Return a linear model that needs no tuning, for the rival of one column."""
        return self.unfitted(Recipe(), "linear").set_params(loss="squared_hinge")

    def order_of_rows(self, examples: Examples) -> Ints | None:
        """Return the order to train in, if it matters."""
        return None

    def folds(self, examples: Examples, order: Ints, n_folds: int | None, repeats: Sequence["Repeat"]) -> "Folds":
        from preflearn.tables._held_out import hold_out

        return hold_out(examples, order, n_folds, self.find(examples.table, "time"), repeats)

    def fit(self, estimator: Any, kind: str | None, recipe: Recipe, sample: Sample, splits: Any) -> Any:
        from preflearn.tables._fitting import fit_by_recipe

        reported = recipe.search.metric or self.searched_metric()
        return fit_by_recipe(estimator, kind, recipe, sample, splits, reported=reported, losses=self.tuned_losses)

    def learn_from_folds(self, estimator: Any, experiment: "Experiment", fits: Sequence["FoldFit"]) -> list[str]:
        """Take from the held-out answers what is particular to the task. Return what the summary says of it."""
        return []

    def encoder(self, examples: Examples, recipe: Recipe) -> TableEncoder:
        """Return the unfitted encoder."""
        table = examples.feature_rows
        baseline = recipe.search.baseline and table.require(recipe.search.baseline)
        return encoder_for(recipe.features, table, [*self.reserved(recipe.features, table), baseline])

    def chosen_by(self) -> str:
        return self.headline

    def searched_metric(self) -> Any:
        """Return the headline as a search takes it."""
        return self.headline

    def required_rows(self, table: Table) -> Ints:
        """Return the rows that a sample must include to show all the labels."""
        return np.zeros(0, dtype=np.int64)

    def predict_table(self, trained: Trained, table: Table, request: Predicting) -> pl.DataFrame:
        estimator = trained.estimator
        X = trained.features(table)
        found = self.results(estimator, X, table, request)
        rows = np.arange(len(table)) if found.rows is None else found.rows
        columns = dict(found.columns)
        if request.wants_chances:
            columns |= self.chance_columns(estimator, X, table, found, request)
        if request.explain is not None:
            require_reasons(estimator, "explain")
            names = trained.feature_names()
            reasons = estimators.explain(estimator, X[rows], label=found.labels, k=request.explain, feature_names=names)
            if request.shows_values_ and trained.table_encoder is not None:
                columns["because"] = _with_own_values(reasons, trained.table_encoder, table, rows)
            else:
                columns["because"] = [", ".join(f"{name} {term:+.3f}" for name, term in row) for row in reasons]
        carried = self.result_ids(table)
        if found.rows is not None:
            if not carried or (self.given("id") and self.find(table, "id") is None):  # Say which rows these are.
                carried |= {"row": row_numbers(table)}
            carried = {name: column[rows] for name, column in carried.items()}
        return beside(carried, columns)

    def result_ids(self, table: Table) -> dict[str, pl.Series]:
        return self.carried_columns(table, "group", "id")

    @abstractmethod
    def chance_columns(
        self, estimator: Any, X: Matrix, table: Table, found: Predictions, request: Predicting
    ) -> dict[str, Any]: ...

    def evaluate(self, trained: Trained, table: Table, request: Measuring) -> "Measures":
        from preflearn.tables._fingerprints import row_fingerprints
        from preflearn.tables._measures import with_column

        examples = self.examples(table)
        X = trained.features(examples.feature_rows)
        found = self.measure(trained.estimator, X, examples, request)
        if trained.table_encoder is not None and examples.items is None:
            found = replace(found, fingerprints=row_fingerprints(X))
        if (column := trained.training.single_column) is not None:
            alone = self.measure(column.estimator, X[:, column.features], examples, request)
            found = replace(found, rivals={column.title: alone.metrics})
        if request.k is None:
            found = replace(found, main=metrics.full_name(trained.recipe.search.metric or self.headline))
        baseline = examples.feature_rows.find(trained.recipe.search.baseline)
        return found if baseline is None else with_column([found], baseline)[0]

    def describe(self, trained: Trained) -> str:
        return f"{counted(trained.estimator.n_features_in_, 'features')}, {describe_estimator(trained.estimator)}"


def is_gp(estimator: Any) -> bool:
    return hasattr(estimator, "log_evidence_")


def describe_estimator(estimator: Any) -> str:
    if is_gp(estimator):
        return f"kernel {estimator.kernel_}, log evidence {estimator.log_evidence_:.2f}"
    if not isinstance(estimator, estimators.MarginMachine):
        return f"a {type(estimator).__name__}"
    if (search := compared_kinds(estimator)) is not None:
        chosen = search.filter("chosen").row(0, named=True)
        return f"{chosen['model']} ({chosen['detail']}) with the {chosen['loss']} loss"
    if estimator.scorer is not None:
        return f"{counted(estimator.n_iter_, 'rounds')} of trees"
    facts = [f"C={estimator.C:g}"]
    if hasattr(estimator, "gamma_"):
        facts.append(f"gamma={estimator.gamma_:.3g}")
    if estimator.duality_gap_ is not None:
        facts.append(f"duality gap {estimator.duality_gap_:.1e}")
    return ", ".join(facts)


def require_reasons(estimator: Any, option: str) -> None:
    if not estimators.is_explainable(estimator):
        raise InputError(
            f"The scores of this {type(estimator).__name__} have no part per feature. "
            f"Leave out `{option}`, or train without `model='gp'` and `committee`."
        )


def _with_own_values(reasons: Any, encoder: TableEncoder, table: Table, rows: Ints) -> list[str]:
    names = encoder.get_feature_names_out()
    by_column = {name: places for name, places in encoder.features_by_column().items() if table.find(name)}
    column_of = {
        names[place]: name for name, places in by_column.items() for place in places if name not in encoder.vectorizers_
    }
    cells = cache(table.text)

    def worded(feature: str, row: int) -> str:
        if (column := column_of.get(feature)) is None:
            return feature
        value = cells(column)[row] or "missing"
        if re.fullmatch(r"-?\d*\.\d{5,}", value):
            value = f"{float(value):.4g}" if abs(float(value)) < 1000 else f"{float(value):.0f}"
        level = feature.removeprefix(f"{column}=")
        return f"{column} is {value}" + f", not {level}" * (level not in (feature, value))

    own = zip(rows.tolist(), reasons, strict=True)
    return ["; ".join(f"{worded(name, row)} ({term:+.2f})" for name, term in terms) for row, terms in own]


def ranked_results(scores: Floats, groups: Array | None, top: int | None) -> Predictions:
    """Rank rows within their lists. With `top`, keep the lists in their order, each best first."""
    lists = Groups.of(groups, len(scores))
    ranks = lists.ranks(scores)
    if top is None:
        return Predictions({"score": scores, "rank": ranks})
    rows = np.flatnonzero(ranks <= top)
    first_rows = lists.first_rows
    rows = rows[np.lexsort((ranks[rows], first_rows[lists.codes[rows]]))]
    return Predictions({"score": scores[rows], "rank": ranks[rows]}, rows)
