"""The rows that trees take: numbers that may be missing, and a data frame's categories as codes."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Matrix, MatrixLike
from preflearn.scorers._scorer import check_numbers

Levels = dict[int, list[str]]
"""The categories of some columns, by the columns' numbers."""


def check_rows(X: MatrixLike) -> Any:
    """Leave a data frame as it is, since its categories are coded by those of the fit."""
    return X if _as_frame(X) is not None else check_numbers(X, allow_missing=True)


def column_names(X: Any) -> list[Any]:
    frame = _as_frame(X)
    return [] if frame is None else frame.columns


def find_levels(X: Any) -> Levels:
    frame = _as_frame(X)
    columns = [] if frame is None else frame.iter_columns()
    return {
        number: sorted(_as_text(column.drop_nulls().unique()))
        for number, column in enumerate(columns)
        if column.dtype in (nw.String, nw.Categorical, nw.Enum, nw.Object)
    }


def encode(X: Any, levels: Levels) -> Matrix:
    """Return numbers. A category that `levels` lacks is missing."""
    if not levels:
        return X if sparse.issparse(X) or isinstance(X, np.ndarray) else check_numbers(X, allow_missing=True)
    frame = _as_frame(X)
    if frame is None:
        raise InputError("These trees were fitted to a data frame with categories. Pass a data frame with its columns.")
    numeric = [number for number in range(frame.shape[1]) if number not in levels]
    rows = np.full(frame.shape, np.nan)
    if numeric:
        rows[:, numeric] = check_numbers(frame[:, numeric].to_native(), allow_missing=True)
    for number, known in levels.items():
        rows[:, number] = _codes(frame[:, number], known)
    return rows


def as_numbers(X: MatrixLike) -> Matrix:
    """Return any rows as numbers, with each category's code."""
    rows = check_rows(X)
    return encode(rows, find_levels(rows))


def _as_frame(X: Any) -> nw.DataFrame[Any] | None:
    if isinstance(X, np.ndarray) or sparse.issparse(X):  # Narwhals is slow to tell that these are no frames.
        return None
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def _as_text(column: Any) -> list[str]:
    return [str(value) for value in column.to_list()]


def _codes(column: nw.Series[Any], levels: list[str]) -> Floats:
    code_of = {level: code for code, level in enumerate(levels)}
    codes = np.array([code_of.get(text, np.nan) for text in _as_text(column)], dtype=np.float64)
    return np.where(column.is_null().to_numpy(), np.nan, codes)
