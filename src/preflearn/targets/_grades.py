"""Grades on an ordered scale. Text takes its order from the user, never from the alphabet."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from preflearn._utils.checks import as_weights
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.types import Array, Floats
from preflearn.targets._groups import is_missing_value

_MAX_FRACTIONAL_GRADES = 50
_MAX_GRADES = 1000
_MAX_MAGNITUDE = 1e30  # Trees sum targets in single precision, which ends at 3e38.


def declared_order(y: Any) -> list[Any] | None:
    """Return the categories of an ordered pandas categorical or Polars enum, or of a frame of them."""
    wrapped = nw.from_native(y, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame):
        orders = [declared_order(column.to_native()) for column in wrapped.iter_columns()]
        if any(order != orders[0] for order in orders):
            raise InputError("The columns of y have different ordered categories. Give them one scale, or pass order=.")
        return orders[0] if orders else None
    dtype: Any = getattr(y, "dtype", None)
    is_ordered = getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum"
    return list(dtype.categories) if is_ordered else None


def read_grades(
    y: Any, order: Sequence[Any] | None, name: str = "y", *, max_grades: int = _MAX_GRADES
) -> tuple[Floats, Array]:
    """Return each grade's step on the scale, NaN where it is missing, and the scale from lowest to highest.

    `max_grades` limits a scale that is not declared.
    """
    order = declared_order(y) if order is None else np.asarray(order, dtype=object).tolist()
    values = np.asarray(y)
    if values.dtype.kind == "c":
        raise InputError(f"Complex data not supported in {name}. Use real numbers, or text with order=.")
    if values.dtype == object:
        is_known = np.array([not is_missing_value(value) for value in values.flat], dtype=bool)
    else:
        is_known = (values == values).ravel()
    known = values.ravel()[is_known].tolist()
    if order is None:
        order = _numeric_scale(known, name, max_grades)
    step_of = {grade: step for step, grade in enumerate(order)}
    if len(step_of) < len(order):
        raise InputError(f"order lists a grade twice: {order}. List each once, from lowest to highest.")
    if unknown := set(known) - step_of.keys():
        raise InputError(
            f"{name} has the grade {min(unknown, key=str)!r}, which is not in the order {order}. Add or correct it. "
            "(cross_val_predict recodes text alphabetically for predict_proba: give it numeric grades.)"
        )
    steps = np.full(values.size, np.nan)
    steps[is_known] = [step_of[grade] for grade in known]
    return steps.reshape(values.shape), np.array(order)


def check_magnitude(values: Floats, name: str) -> None:
    """Refuse targets so large that their errors would overflow."""
    too_large = values[np.abs(values) > _MAX_MAGNITUDE]
    if too_large.size:
        raise InputError(
            f"The target {name} holds {too_large[0]:.3g}, which is too large to compute with: the limit is "
            f"{_MAX_MAGNITUDE:g}. Correct that value, or give the target in a larger unit."
        )


def _numeric_scale(grades: list[Any], name: str, max_grades: int) -> list[Any]:
    distinct = set(grades)
    if not all(isinstance(grade, int | float | np.number) for grade in distinct):
        raise InputError(
            f"{name} holds text, whose order the alphabet does not tell. Pass order=[lowest, ..., highest], "
            "or an ordered categorical."
        )
    if not np.isfinite(list(distinct)).all():
        raise InputError(f"{name} contains infinity. Fill in or drop such rows.")
    check_magnitude(np.array(list(distinct), dtype=float), name)
    are_whole = all(grade % 1 == 0 for grade in distinct)
    if len(distinct) > (max_grades if are_whole else _MAX_FRACTIONAL_GRADES):
        raise InputError(
            f"Unknown label type: {name} looks continuous, with {len(distinct)} distinct values, too many for grades. "
            "Use PreferenceRegressor, or on the command line train regress. Or bin the values, or give their order."
        )
    return sorted(distinct)


def check_steps(steps: Floats, sample_weight: Any, n_needed: int = 2) -> tuple[Floats, Floats]:
    """Return the steps of a training target with a column per target, and the rows' weights."""
    if steps.ndim not in (1, 2) or not steps.size:
        raise InputError(f"y must have shape (n_rows,) or (n_rows, n_targets); got {steps.shape}.")
    steps = steps.reshape(len(steps), -1)
    if steps.shape[1] == 1 and np.isnan(steps).any():
        raise InputError(f"y contains NaN or None in row {np.argmax(np.isnan(steps))}. Fill in or drop such rows.")
    weight = as_weights(sample_weight, "sample_weight", len(steps))
    counted = steps[weight > 0]
    if len(np.unique(counted[~np.isnan(counted)])) < n_needed:
        raise NoPreferenceError(f"These {len(counted)} sample(s) hold one class only, so no order to learn. Check y.")
    return steps, weight
