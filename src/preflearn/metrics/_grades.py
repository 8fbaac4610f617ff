"""Errors between grades."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.arrays import sum_by
from preflearn._utils.checks import as_floats, as_weights
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats
from preflearn.targets import declared_order, read_grades


def mean_absolute_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, order: Sequence[Any] | None = None, sample_weight: ArrayLike | None = None
) -> float:
    """Return the mean distance between grades: in steps of `order` or of an ordered categorical, or else as numbers.

    Missing true grades are left out.
    """
    _, error, weight = _errors(y_true, y_pred, order, sample_weight)
    return float(np.average(error, weights=weight))


def macro_mean_absolute_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, order: Sequence[Any] | None = None, sample_weight: ArrayLike | None = None
) -> float:
    """Average `mean_absolute_error` over the grades that occur in `y_true`, so that rare grades count fully."""
    true, error, weight = _errors(y_true, y_pred, order, sample_weight)
    _, grade = np.unique(true, return_inverse=True)
    return float(np.mean(sum_by(grade, error * weight, 0) / sum_by(grade, weight, 0)))


def _errors(
    y_true: Any, y_pred: Any, order: Sequence[Any] | None, sample_weight: ArrayLike | None
) -> tuple[Floats, Floats, Floats]:
    order = declared_order(y_true) if order is None else order
    if order is not None:
        true = read_grades(y_true, order, "y_true")[0]
        y_pred = read_grades(y_pred, order, "y_pred")[0]
    elif np.asarray(y_true).dtype.kind in "biuf":
        true = as_floats(y_true, "y_true", allow_nan=True)
    else:  # Numbers held as objects, perhaps with gaps.
        true, scale = read_grades(y_true, None, "y_true")
        is_known = ~np.isnan(true)
        true[is_known] = np.asarray(scale)[true[is_known].astype(int)]
    predicted = as_floats(y_pred, "y_pred")
    if true.shape != predicted.shape or not true.ndim:
        raise InputError(
            f"y_true has shape {true.shape}, but y_pred {predicted.shape}. Pass one grade per row in each."
        )
    weight = as_weights(sample_weight, "sample_weight", len(true)).repeat(true.size // max(len(true), 1))
    counts = ~np.isnan(true.ravel()) & (weight > 0)
    if not counts.any():
        raise InputError("y_true has no grade. Pass at least one.")
    return true.ravel()[counts], np.abs(true - predicted).ravel()[counts], weight[counts]
