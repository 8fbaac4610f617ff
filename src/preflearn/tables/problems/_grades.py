"""Grades on a scale: reading them, and what an estimator of them answers and scores."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

import numpy as np

from preflearn import estimators, metrics, model_selection
from preflearn._utils.arrays import whole_if_possible
from preflearn._utils.errors import InputError
from preflearn._utils.ids import places_of
from preflearn._utils.options import Value
from preflearn._utils.types import Array, Floats, Ints, Mask, Matrix
from preflearn.io import Table, as_written, listed, without_missing
from preflearn.tables._examples import Examples
from preflearn.tables._feature_problem import Predictions
from preflearn.tables._measures import Mean, Measures, Metrics, best_of, confusion_of, on_rows
from preflearn.tables._missing import missing_numbers
from preflearn.tables._requests import Measuring
from preflearn.tables.problems._rows import best_labels, per_target
from preflearn.targets import declared_order, read_grades

Order = Annotated[str | Sequence[Any] | None, Value("A,B,C")]


def scale_of(order: str | Sequence[Any] | None, table: Table, column: str) -> list[Any] | None:
    """Return the grades from lowest to highest: as given, or as the column declares them, or None for numbers."""
    if isinstance(order, str):
        return [grade.strip() for grade in order.split(",")]
    return declared_order(table.sources[0].column(column)) if order is None else list(order)


def scale_of_estimator(estimator: Any) -> list[Any] | None:
    is_numbers = estimator.order is None and estimator.order_.dtype.kind in "iuf"
    return None if is_numbers else estimator.order_.tolist()


def read_grade_columns(table: Table, names: list[str], order: Any) -> Array:
    columns = [_column(table, name, order, allow_missing=len(names) > 1) for name in names]
    return np.column_stack(columns) if len(names) > 1 else columns[0]


def missing_grades(table: Table, name: str, order: Any) -> Mask:
    if order is None:
        return missing_numbers(table, name)
    cells = table.text(name)
    is_grade = cells.str.to_lowercase().is_in([str(grade).lower() for grade in order]).fill_null(False)
    return ((cells if table.is_categorical(name) else without_missing(cells)).is_null() & ~is_grade).to_numpy()


def grade_results(estimator: Any, X: Matrix, top: int | None, targets: Sequence[str] | None) -> Predictions:
    grades = whole_if_possible(estimator.order_)
    predictions = whole_if_possible(estimator.predict(X))
    if estimator.target_shape_:
        if top is not None:
            raise InputError("`top` needs a model with one target. Leave it out.")
        return per_target(targets, predictions)
    probabilities = estimator.predict_proba(X)[:, np.searchsorted(estimator.classes_, estimator.order_)]
    if top is not None:
        return best_labels(probabilities, grades.tolist(), top, "probability")._replace(labels=None)
    columns = {"prediction": predictions, "score": estimator.predict_score(X)}
    return Predictions(columns | {f"p_{grade}": column for grade, column in zip(grades, probabilities.T, strict=True)})


def measure_grades(estimator: Any, X: Matrix, examples: Examples, request: Measuring) -> Measures:
    table = examples.table
    order = scale_of_estimator(estimator)
    weights = examples.options.get("sample_weight")

    def as_numbers(grades: Array) -> Floats:
        return grades * 1.0 if order is None else read_grades(grades, order)[0]

    true = as_numbers(examples.y)
    predicted = as_numbers(estimator.predict(X))
    wanted = request.full_metric
    has_c_index = not estimator.target_shape_ and np.ptp(true) > 0 and wanted in (None, "c_index")

    def measure(predicted: Floats, scores: Floats | None) -> Metrics:
        errors = np.abs(true - predicted)
        rows = partial(on_rows, weights=weights)
        found: Metrics = {
            "mean_absolute_error": Mean.of_cells(errors, weights),
            "macro_mean_absolute_error": rows(metrics.macro_mean_absolute_error, true, predicted),
            "accuracy": Mean.of_cells(np.where(np.isnan(errors), np.nan, errors == 0), weights),
        }
        if has_c_index and scores is not None:
            found["c_index"] = rows(metrics.c_index, true, scores)
        if wanted in ("root_mean_squared_error", "r2", "micro_f1", "macro_f1"):
            found[wanted] = rows(model_selection.metric_function(wanted)[0], true, predicted)
        return {wanted: found[wanted]} if wanted in found else found

    def constant() -> dict[str, Metrics]:
        answers = [np.full(true.shape, grade) for grade in steps]
        answers.append(np.broadcast_to(np.nanquantile(true, 0.5, axis=0, method="lower"), true.shape))
        rules = (measure(answer, None if number else np.zeros(len(true))) for number, answer in enumerate(answers))
        return {"a constant answer": best_of(rules, len(true))}

    def of_column(name: str) -> list[Metrics]:
        values = as_numbers(_column(table, name, order, allow_missing=False))
        return [measure(np.broadcast_to(values.reshape(-1, *[1] * (true.ndim - 1)), true.shape), values)]

    steps = np.unique(np.concatenate([as_numbers(estimator.order_), true[~np.isnan(true)]]))
    names = as_written(steps if order is None else estimator.order_)
    answers = None
    if not estimator.target_shape_:
        answers = metrics.Answers(estimators.chance_of_prediction(estimator, X), true == predicted, True)
    return Measures(
        {"rows": len(table), "grades": len(estimator.order_)},
        len(table),
        measure(predicted, estimator.predict_score(X)),
        rules=constant,
        of_column=of_column,
        clusters=examples.groups,
        answers=answers,
        confusion=confusion_of(_places(true, steps), _places(predicted, steps), names),
    )


def _column(table: Table, name: str, order: Any, allow_missing: bool) -> Array:
    if order is None:
        remedy = "For grades in words, pass `order` with all of them from lowest to highest."
        return table.numbers(name, allow_missing=allow_missing, remedy=remedy)
    scale = np.array([*order, None], dtype=object)
    written = as_written(scale[:-1])
    cells = table.text(name)
    places = places_of(cells, written)
    places = np.where(places >= 0, places, places_of(cells.str.to_lowercase(), [grade.lower() for grade in written]))
    is_filled = (cells if table.is_categorical(name) else without_missing(cells)).is_not_null().to_numpy()
    if (is_unknown := (places < 0) & is_filled).any():
        word = cells[int(is_unknown.argmax())][:60]
        advice = f"`na={word!r}`" if allow_missing else f"`na={word!r}` `skip_incomplete`"
        remedy = f"Correct it, or add it to `order`. If it means no answer, pass {advice}."
        table.refuse(is_unknown, f"the grade {{}} is not among {listed(order)}. {remedy}", cells)
    table.refuse((places < 0) & (not allow_missing), f"{name!r} has no value. Fill it in, or remove the row.")
    return scale[places]


def _places(grades: Floats, steps: Floats) -> Ints:
    """Return each grade's place among the steps, or −1 if it is missing."""
    return np.where(np.isnan(grades), -1, np.searchsorted(steps, grades))
