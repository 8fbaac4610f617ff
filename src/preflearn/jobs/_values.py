"""The tasks `ordinal` and `regress`."""

from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from preflearn import metrics
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats, Matrix
from preflearn.estimators import OrdinalRegressor, PreferenceRegressor
from preflearn.io import Table, as_written, listed, without_missing
from preflearn.jobs._job import Report, Results, confusion_of, last_step
from preflearn.jobs._rows import RowJob, best_labels
from preflearn.targets import declared_order, read_grades


class OrdinalJob(RowJob):
    accepts = (*RowJob.accepts, "order", "arcs")

    def machine_and_target(self, table: Table) -> tuple[Any, Any]:
        order = None
        if "order" in self.settings:
            order = [grade.strip() for grade in self.settings["order"].split(",")]
        elif (declared := declared_order(table.sources[0].column(self.targets(table)[0]))) is not None:
            order = declared
        return OrdinalRegressor(order), self._grades(table, order)

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        grades = _tidy(machine.order_)
        if machine.target_shape_:
            if top is not None:
                raise InputError("--top needs a model with one target. Leave it out.")
            return _per_target(self, _tidy(machine.predict(X)))
        probabilities = machine.predict_proba(X)[:, np.searchsorted(machine.classes_, machine.order_)]
        if top is not None:
            best = best_labels(probabilities, grades.tolist(), top, "probability")
            return Results(best.columns, best.rows)
        columns = {"prediction": _tidy(machine.predict(X)), "score": machine.predict_score(X)}
        return Results(columns | {f"p_{grade}": column for grade, column in zip(grades, probabilities.T, strict=True)})

    def evaluate(self, model: Any, table: Table) -> Report:
        machine, X = last_step(model), self.features(model, table)
        order = None if machine.order is None and machine.order_.dtype.kind in "iuf" else machine.order_.tolist()
        true, predicted = self._grades(table, order), machine.predict(X)
        steps = read_grades(true, order)[0]
        is_known = ~np.isnan(steps)
        found = {
            "mean_absolute_error": metrics.mean_absolute_error(true, predicted, order=order),
            "macro_mean_absolute_error": metrics.macro_mean_absolute_error(true, predicted, order=order),
            "accuracy": float(np.mean((true == predicted)[is_known])),
        }
        if np.ptp(steps[is_known]) > 0 and not machine.target_shape_:
            found["c_index"] = metrics.c_index(steps, machine.predict_score(X))
        return Report(
            {"rows": len(table), "grades": len(machine.order_)},
            found,
            confusion=confusion_of(true, predicted, _tidy(machine.order_).tolist()),
        )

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
            is_unknown & without_missing(cells).is_not_null().to_numpy(),
            f"the grade {{}} is not among {listed(order)}. Correct it, or add it to --order.",
            cells,
        )
        table.refuse(is_unknown & (not allow_gaps), f"{name!r} has no value. Fill it in, or remove the row.")
        return grades


class RegressionJob(RowJob):
    accepts = (*RowJob.accepts, "epsilon")

    def machine_and_target(self, table: Table) -> tuple[Any, Any]:
        values = self._values(table)
        return PreferenceRegressor(epsilon=0.1 * float(values.std(axis=0).min())), values

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        if top is not None:
            raise InputError("--top does not apply to the task regress. Leave it out.")
        return _per_target(self, machine.predict(X))

    def evaluate(self, model: Any, table: Table) -> Report:
        true, predicted = self._values(table), last_step(model).predict(self.features(model, table))
        found = {
            "mean_absolute_error": metrics.mean_absolute_error(true, predicted),
            "root_mean_squared_error": float(np.sqrt(np.mean((true - predicted) ** 2))),
        }
        return Report({"rows": len(table)}, found | ({"r2": r2_score(true, predicted)} if len(table) > 1 else {}))

    def _values(self, table: Table) -> Floats:
        columns = [table.numbers(name) for name in self.targets(table)]
        return np.column_stack(columns) if len(columns) > 1 else columns[0]


def _per_target(job: RowJob, predictions: Array) -> Results:
    if predictions.ndim == 1:
        return Results({"prediction": predictions})
    names = job.settings.get("target") or range(predictions.shape[1])
    return Results({f"prediction_{name}": column for name, column in zip(names, predictions.T, strict=True)})


def _tidy(grades: Array) -> Array:
    """Write the grade 3, not 3.0."""
    return grades.astype(np.int64) if grades.dtype.kind == "f" and not (grades % 1).any() else grades
