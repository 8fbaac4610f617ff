"""Numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from preflearn import estimators
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.types import Floats, Matrix
from preflearn.io import Table
from preflearn.tables._examples import Examples
from preflearn.tables._feature_problem import Predictions
from preflearn.tables._features import Features
from preflearn.tables._measures import Mean, Measures, Metrics, best_of, on_rows
from preflearn.tables._missing import complete_rows, missing_numbers, question_targets
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables._trained import Trained
from preflearn.tables.problems._rows import RowProblem, per_target


@dataclass(frozen=True, kw_only=True, repr=False)
class Regress(RowProblem):
    """Numbers."""

    task = "regress"
    estimators = ("PreferenceRegressor",)
    takes = (*RowProblem.takes, "skip_incomplete")
    answers_to = ("sort", "explain", "metric")
    passed_on = ("coding", "epsilon")
    sort_keys = ("prediction",)
    headline = "r2"

    epsilon: float | None = None
    """Errors up to this size, in the target's units, are free. By default 0.1 of its standard deviation."""

    def usable_rows(self, table: Table, features: Features, trained: Trained | None = None) -> Table:
        names = self.targets(table)
        table = complete_rows(table, {name: missing_numbers(table, name) for name in names})
        if trained is None:
            question_targets(table, names, features)
            if not np.ptp(self.y(table), axis=0).any() and not table.is_part:
                raise InputError("The target is the same in every row, so there is nothing to learn. Check `target`.")
        return table

    def y(self, table: Table) -> Floats:
        columns = [table.numbers(name) for name in self.targets(table)]
        return np.column_stack(columns) if len(columns) > 1 else columns[0]

    def estimator(self, kind: str | None) -> Any:
        return estimators.PreferenceRegressor()

    def results(self, estimator: Any, X: Matrix, table: Table, request: Predicting) -> Predictions:
        return per_target(self.score_names(), estimator.predict(X))

    def measure(self, estimator: Any, X: Matrix, examples: Examples, request: Measuring) -> Measures:
        true = examples.y.reshape(len(examples.y), -1)
        weights = examples.options.get("sample_weight")

        def measure(predicted: Floats) -> Metrics:
            errors = true - predicted
            squared_error = Mean.of_cells(errors**2, weights)
            found: Metrics = {
                "mean_absolute_error": Mean.of_cells(np.abs(errors), weights),
                "root_mean_squared_error": lambda rows: squared_error(rows) ** 0.5,
            }
            return found | {"r2": on_rows(_r2, true, errors, weights=weights)} if np.ptp(true, axis=0).all() else found

        def constant() -> dict[str, Metrics]:
            median = np.quantile(true, 0.5, axis=0, method="inverted_cdf", weights=weights)
            return {"a constant answer": best_of(map(measure, (np.average(true, 0, weights), median)), len(true))}

        return Measures(
            {"rows": len(true)},
            len(true),
            measure(estimator.predict(X).reshape(true.shape)),
            rules=constant,
            of_column=lambda name: [measure(examples.table.numbers(name)[:, None])],
            clusters=examples.groups,
        )


def _r2(true: Floats, errors: Floats, sample_weight: Floats | None = None) -> float:
    """Average over the targets, as scikit-learn does, whose checks would take most of a bootstrap's time."""
    variances = np.average((true - np.average(true, 0, sample_weight)) ** 2, 0, sample_weight)
    if not np.ptp(true, axis=0).all():
        raise NoPreferenceError("The target is the same in every row, so it has no R². Use other rows.")
    return float(np.mean(1 - np.average(errors**2, 0, sample_weight) / variances))
