"""Grades on a scale."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from preflearn import estimators
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Matrix
from preflearn.io import Table
from preflearn.tables._chances import chance_columns
from preflearn.tables._examples import Examples
from preflearn.tables._feature_problem import Predictions
from preflearn.tables._features import Features
from preflearn.tables._measures import Measures
from preflearn.tables._missing import complete_rows, question_targets
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables._trained import Trained
from preflearn.tables.problems._grades import (
    Order,
    grade_results,
    measure_grades,
    missing_grades,
    read_grade_columns,
    scale_of,
    scale_of_estimator,
)
from preflearn.tables.problems._rows import RowProblem


@dataclass(frozen=True, kw_only=True, repr=False)
class Ordinal(RowProblem):
    """Grades on a scale, such as stars."""

    task = "ordinal"
    estimators = ("OrdinalRegressor",)
    common = ("target", "order", "id", "group", "time")
    takes = (*RowProblem.takes, "skip_incomplete")
    passed_on = ("coding", "arcs", "order")
    headline = "mean_absolute_error"
    tuned_losses = ("hinge", "logistic")  # On noisy grades the hinge can be no better than a constant.

    order: Order = None
    """The grades, from lowest to highest, unless they are numbers."""
    arcs: Literal["all", "adjacent"] | None = None
    """Which thresholds a score is compared with. By default all."""

    @classmethod
    def of_estimator(cls, estimator: Any) -> Self:
        return cls(order=scale_of_estimator(estimator))

    def learned(self, table: Table) -> Self:
        return replace(self, order=scale_of(self.order, table, self.targets(table)[0]))

    def usable_rows(self, table: Table, features: Features, trained: Trained | None = None) -> Table:
        names = self.targets(table)
        if trained is None and self.order is None:
            question_targets(table, names, features)
        return (
            table if len(names) > 1 else complete_rows(table, {names[0]: missing_grades(table, names[0], self.order)})
        )

    def y(self, table: Table) -> Array:
        return read_grade_columns(table, self.targets(table), self.order)

    def estimator(self, kind: str | None) -> Any:
        return estimators.OrdinalRegressor()

    def results(self, estimator: Any, X: Matrix, table: Table, request: Predicting) -> Predictions:
        return grade_results(estimator, X, request.top, self.score_names())

    def chance_columns(
        self, estimator: Any, X: Matrix, table: Table, found: Predictions, request: Predicting
    ) -> dict[str, Any]:
        if estimator.target_shape_:
            raise InputError("`probabilities` and `accept` need a model with one target. Leave them out.")
        if found.rows is None:
            return chance_columns(estimator, request, estimators.chance_of_prediction(estimator, X))
        is_predicted = found.columns["label"].to_numpy() == estimator.predict(X)[found.rows]
        return chance_columns(estimator, request, found.columns["probability"], is_predicted)

    def measure(self, estimator: Any, X: Matrix, examples: Examples, request: Measuring) -> Measures:
        return measure_grades(estimator, X, examples, request)
