"""The tasks `ordinal` and `regress`."""

from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from preflearn import metrics
from preflearn._utils.arrays import whole_if_possible
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.estimators import OrdinalRegressor, PreferenceRegressor, chance_of_prediction
from preflearn.io import Table, as_written, listed, without_missing
from preflearn.jobs._chances import CHANCE_SETTINGS, chance_columns
from preflearn.jobs._estimate import Headline
from preflearn.jobs._evaluation import Evaluation, Mean, Metrics, confusion_of, on_rows
from preflearn.jobs._features import features_for
from preflearn.jobs._job import Results
from preflearn.jobs._rows import RowJob, best_labels
from preflearn.metrics import Answers
from preflearn.model_selection import last_step
from preflearn.targets import declared_order, read_grades


class OrdinalJob(RowJob):
    accepts = (*RowJob.accepts, "order", "arcs")
    tuned_losses = ("hinge", "logistic")  # On noisy grades the hinge can be no better than a constant.
    own_headline = Headline("mean_absolute_error")

    def machine_and_target(self, table: Table) -> tuple[Any, Any]:
        order: list[Any] | None
        if self.settings.order is not None:
            order = [grade.strip() for grade in self.settings.order.split(",")]
        else:
            order = declared_order(table.sources[0].column(self.targets(table)[0]))
        return OrdinalRegressor(order), self._grades(table, order)

    def constant_score(self, machine: Any, y: Array, weight: Floats) -> float:
        grades = y if machine.order is None else read_grades(y, machine.order)[0]
        columns, error = grades.reshape(len(y), -1).T, 0.0
        for column in columns:
            distinct = np.unique(column[~np.isnan(column)])
            error += min((np.nansum(weight * np.abs(column - grade)) for grade in distinct), default=0)
        return -error / np.sum(weight * ~np.isnan(columns))

    def constant_answers(self, machine: Any, y: Array, weight: Floats) -> list[Array]:
        return [np.full(y.shape[1:], grade) for grade in machine.order_]

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        grades = whole_if_possible(machine.order_)
        if machine.target_shape_:
            if top is not None:
                raise InputError("--top needs a model with one target. Leave it out.")
            return _per_target(self, whole_if_possible(machine.predict(X)))
        probabilities = machine.predict_proba(X)[:, np.searchsorted(machine.classes_, machine.order_)]
        if top is not None:
            best = best_labels(probabilities, grades.tolist(), top, "probability")
            return Results(best.columns, best.rows)
        columns = {"prediction": whole_if_possible(machine.predict(X)), "score": machine.predict_score(X)}
        return Results(columns | {f"p_{grade}": column for grade, column in zip(grades, probabilities.T, strict=True)})

    def chance_columns(self, machine: Any, X: Matrix, table: Table, found: Results) -> dict[str, Any]:
        if machine.target_shape_:
            raise InputError("--probabilities and --accept need a model with one target. Leave them out.")
        if found.rows is None:
            return chance_columns(machine, self.settings, chance_of_prediction(machine, X))
        is_predicted = found.columns["label"].to_numpy() == machine.predict(X)[found.rows]
        return chance_columns(machine, self.settings, found.columns["probability"], is_predicted)

    def evaluate(self, model: Any, table: Table) -> Evaluation:
        machine, X = last_step(model), features_for(model, table)
        order = None if machine.order is None and machine.order_.dtype.kind in "iuf" else machine.order_.tolist()
        true, predicted = self._grades(table, order), machine.predict(X)
        names = as_written(machine.order_)
        confusion = confusion_of(_places(true, machine.order_), _places(predicted, machine.order_), names)
        if order is not None:
            true, predicted = read_grades(true, order)[0], read_grades(predicted, order)[0]
        scores = machine.predict_score(X)
        has_c_index = not machine.target_shape_ and np.ptp(true) > 0

        def measure(sources: Ints) -> Metrics:
            """Each row takes its answers from the row that `sources` names."""
            errors = np.abs(true - predicted[sources])
            found: Metrics = {
                "mean_absolute_error": Mean(errors),
                "macro_mean_absolute_error": on_rows(metrics.macro_mean_absolute_error, true, predicted[sources]),
                "accuracy": Mean(np.where(np.isnan(errors), np.nan, errors == 0)),
            }
            return found | {"c_index": on_rows(metrics.c_index, true, scores[sources])} if has_c_index else found

        counts = {"rows": len(table), "grades": len(machine.order_)}
        answers = None if machine.target_shape_ else Answers(chance_of_prediction(machine, X), true == predicted, True)
        return Evaluation.of(counts, measure, np.arange(len(table)), confusion=confusion, answers=answers)

    def _grades(self, table: Table, order: list[Any] | None) -> Array:
        names = self.targets(table)
        columns = [self._column(table, name, order, allow_gaps=len(names) > 1) for name in names]
        return np.column_stack(columns) if len(names) > 1 else columns[0]

    @staticmethod
    def _column(table: Table, name: str, order: list[Any] | None, allow_gaps: bool) -> Array:
        if order is None:
            remedy = "For grades in words, pass --order with all of them from lowest to highest."
            return table.numbers(name, allow_gaps=allow_gaps, remedy=remedy)
        grade_of = dict(zip(as_written(np.array(order, dtype=object)), order, strict=True))
        grade_of = {name.casefold(): grade for name, grade in grade_of.items()} | grade_of
        cells = table.text(name)
        grades = np.array([grade_of.get(cell, grade_of.get((cell or "").casefold())) for cell in cells], dtype=object)
        is_unknown = np.array([grade is None for grade in grades])
        table.refuse(
            is_unknown & (cells if table.is_categorical(name) else without_missing(cells)).is_not_null().to_numpy(),
            f"the grade {{}} is not among {listed(order)}. Correct it, or add it to --order or to --na.",
            cells,
        )
        table.refuse(is_unknown & (not allow_gaps), f"{name!r} has no value. Fill it in, or remove the row.")
        return grades


class RegressionJob(RowJob):
    accepts = (*(name for name in RowJob.accepts if name not in CHANCE_SETTINGS), "epsilon")
    own_headline = Headline("r2")

    def machine_and_target(self, table: Table) -> tuple[Any, Any]:
        values = self._values(table)
        if (values == values[0]).all() and not table.is_sample:
            raise InputError("The target is the same in every row, so there is nothing to learn. Check --target.")
        return PreferenceRegressor(), values

    def constant_score(self, machine: Any, y: Floats, weight: Floats) -> float:
        return 0.0  # The mean's R².

    def constant_answers(self, machine: Any, y: Floats, weight: Floats) -> list[Floats]:
        return [np.average(y, 0, weight), np.quantile(y, 0.5, 0, method="inverted_cdf", weights=weight)]

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        if top is not None:
            raise InputError("--top does not apply to the task regress. Leave it out.")
        return _per_target(self, machine.predict(X))

    def evaluate(self, model: Any, table: Table) -> Evaluation:
        true, predicted = self._values(table), last_step(model).predict(features_for(model, table))

        def measure(predicted: Floats) -> Metrics:
            squared_error = Mean((true - predicted) ** 2)
            found: Metrics = {
                "mean_absolute_error": Mean(np.abs(true - predicted)),
                "root_mean_squared_error": lambda rows: squared_error(rows) ** 0.5,
            }
            return found | {"r2": on_rows(r2_score, true, predicted)} if len(table) > 1 else found

        return Evaluation.of({"rows": len(table)}, measure, predicted)

    def _values(self, table: Table) -> Floats:
        columns = [table.numbers(name) for name in self.targets(table)]
        return np.column_stack(columns) if len(columns) > 1 else columns[0]


def _per_target(job: RowJob, predictions: Array) -> Results:
    if predictions.ndim == 1:
        return Results({"prediction": predictions})
    names = job.settings.target or range(predictions.shape[1])
    return Results({f"prediction_{name}": column for name, column in zip(names, predictions.T, strict=True)})


def _places(grades: Array, scale: Array) -> Ints:
    """Return each grade's place on the scale, or -1."""
    return np.select([grades == grade for grade in scale], range(len(scale)), -1)
