"""Grades on a scale, with a coefficient and its error for each feature."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import clone

from preflearn._utils.options import Column
from preflearn._utils.types import Ints
from preflearn.choice import OrderedLogit, check_size
from preflearn.io import FileError, Table, listed
from preflearn.tables._examples import Examples
from preflearn.tables._experiment import canonical_order
from preflearn.tables._features import Features
from preflearn.tables._held_out import find_repeats, hold_out
from preflearn.tables._measures import Measures
from preflearn.tables._missing import complete_rows, question_targets
from preflearn.tables._problem import ID, beside, row_numbers
from preflearn.tables._recipe import Recipe
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables._trained import Trained
from preflearn.tables.problems._effects import (
    EffectsProblem,
    count_terms,
    describe_fit,
    reference_levels,
    refitted_verdict,
    total_weights,
)
from preflearn.tables.problems._grades import (
    Order,
    grade_results,
    measure_grades,
    missing_grades,
    read_grade_columns,
    scale_of,
    scale_of_estimator,
)
from preflearn.tables.problems._rows import target_columns

_HEADLINE = "mean_absolute_error"


@dataclass(frozen=True, kw_only=True, repr=False)
class OddsRatios(EffectsProblem):
    """Grades on a scale; prints odds ratios.

    An ordered logit, whose coefficients are in the columns' own units and have standard errors.
    """

    task = "ordered-logit"
    estimators = ("OrderedLogit",)
    common = ("target", "order", "id", "reference", "weight", "count")
    usual: ClassVar = {"id": ID}
    answers_to = ("top", "sort", "metric")

    target: Column = None
    """The grades."""
    order: Order = None
    """The grades, from lowest to highest, unless they are numbers."""
    id: Column = None
    """The name of each row. It is no feature, and rows that share one are held out together."""

    @classmethod
    def of_estimator(cls, estimator: Any) -> Self:
        return cls(order=scale_of_estimator(estimator))

    def resolved(self, table: Table, features: Features) -> Self:
        target = self._target(table)
        problem = replace(self, target=target, order=scale_of(self.order, table, target))
        return problem.with_columns_of(table).with_ids_of(table, features)

    def usable_rows(self, table: Table, features: Features, trained: Trained | None = None) -> Table:
        target = self._target(table)
        if trained is None and self.order is None:
            question_targets(table, [target], features)
        missing = {target: missing_grades(table, target, self.order)}
        return complete_rows(table, missing | self.missing_features(table, features, trained))

    def train(self, table: Table, recipe: Recipe) -> Trained:
        encoder = self.encoder(table, recipe.features)
        check_size(count_terms(encoder, encoder.features_by_column()))
        X = encoder.transform(table)
        examples = self._examples(table)
        unfitted = OrderedLogit(self.order, omit=reference_levels(encoder, self.reference), **self.given("alpha"))
        columns = {"sample_weight": table.weights(self.weight), "counts": self.counts(table)}
        names = encoder.get_feature_names_out().tolist()

        def fit(rows: Any) -> Any:
            options = {name: column[rows] for name, column in columns.items() if column is not None}
            return clone(unfitted).fit(X[rows], examples.y[rows], feature_names=names, **options)

        def test(train: Ints, held_out: Ints) -> Measures:
            held_out = held_out[np.argsort(order[held_out])]
            rows = order[held_out]
            found = measure_grades(fit(order[train]), X[rows], examples.take(rows), Measuring(metric=_HEADLINE))
            return found if folds.clusters is None else replace(found, clusters=folds.clusters[held_out])

        with table.naming_lines():
            estimator = fit(slice(None))
        order = canonical_order(examples, X)
        folds = hold_out(examples, order, recipe.search.cv, None, find_repeats(table, self.id_columns(table), X))
        verdict = refitted_verdict(folds.spelled_out(len(table), recipe.search.cv), test, _HEADLINE, "rows")
        return Trained(estimator, encoder, recipe, verdict)

    def predict_table(self, trained: Trained, table: Table, request: Predicting) -> pl.DataFrame:
        found = grade_results(trained.estimator, trained.features(table), request.top, None)
        carried = self.carried_columns(table, "id")
        if found.rows is not None:
            carried = {name: column[found.rows] for name, column in (carried or {"row": row_numbers(table)}).items()}
        return beside(carried, found.columns)

    def predicts_in_parts(self, request: Predicting) -> bool:
        return True

    def evaluate(self, trained: Trained, table: Table, request: Measuring) -> Measures:
        found = measure_grades(trained.estimator, trained.features(table), self._examples(table), request)
        return self.clustered_by_id(found, table)

    def describe(self, trained: Trained) -> str:
        return ", ".join(describe_fit(trained.estimator, trained.table_encoder))

    def estimates(self, trained: Trained) -> pl.DataFrame:
        return trained.estimator.summary()

    def _target(self, table: Table) -> str:
        names = target_columns(table, self.target, self.role_columns())
        if len(names) > 1:
            raise FileError(table.path, f"the task {self.task} takes one target column, not {listed(names)}. Name one.")
        return names[0]

    def _examples(self, table: Table) -> Examples:
        weights = total_weights(table.weights(self.find(table, "weight")), self.counts(table))
        return Examples(table, read_grade_columns(table, [self._target(table)], self.order), {"sample_weight": weights})
