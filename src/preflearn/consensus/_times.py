"""Times: plain numbers, or dates as days since 1970."""

import warnings
from numbers import Real
from typing import Any

import numpy as np

from preflearn._utils.checks import as_vector
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats

_MICROSECONDS_A_DAY = 86_400_000_000
_MILLISECONDS_A_DAY = 86_400_000


def as_times(values: Any, name: str, size: int | None = None) -> tuple[Floats, bool]:
    """Return the times as numbers, and whether they were dates."""
    array = np.asarray(values)
    if array.dtype.kind in "biufm" or all(isinstance(value, Real) for value in array.flat):
        return as_vector(array, name, size).copy(), False
    try:
        if array.dtype.kind != "M" and any(str(value).isdigit() for value in array.flat):
            raise ValueError("digits alone could be a number or a year")
        with warnings.catch_warnings(action="ignore"):  # NumPy converts time zones to UTC, but warns that it does.
            dates = array.astype("datetime64[us]")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers, or dates such as '2024-05-31' ({error}). Convert it.") from None
    days = np.where(np.isnat(dates), np.nan, dates.astype(np.int64) / _MICROSECONDS_A_DAY)
    return as_vector(days, name, size), True


def as_dates(days: Floats) -> Array:
    dates = np.round(days * _MILLISECONDS_A_DAY).astype(np.int64).astype("datetime64[ms]")
    return dates if (days % 1).any() else dates.astype("datetime64[D]")
