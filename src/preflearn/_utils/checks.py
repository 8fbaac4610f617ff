"""Turn what users pass into clean arrays, or say what is wrong with it."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.types import Array, Floats, Ints


def as_floats(values: ArrayLike, name: str, *, allow_nan: bool = False) -> Floats:
    """Return finite float64 numbers of any shape."""
    try:
        values = np.asarray(values)
        if values.dtype.kind == "c":
            raise TypeError("Complex data not supported")
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers ({error}). Convert it to numbers first.") from None
    is_bad = np.isinf(array) if allow_nan else ~np.isfinite(array)
    if is_bad.any():
        first = np.argwhere(np.atleast_1d(is_bad))[0]
        kind = "NaN" if np.isnan(np.atleast_1d(array)[tuple(first)]) else "infinity"
        raise InputError(f"{name} contains {kind} in row {first[0]}. Fill in or drop such rows.")
    return array


def as_vector(values: ArrayLike, name: str, size: int | None = None, unit: str = "row") -> Floats:
    """Return one finite number per `unit`."""
    array = as_floats(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{name} must hold one number per {unit}, but it has shape {array.shape}.")
    if size is not None and len(array) != size:
        raise InputError(f"{name} has {len(array)} values, but there are {size} {unit}s. Pass one value per {unit}.")
    return array


def as_broadcast(values: ArrayLike | None, name: str, size: int, unit: str) -> Floats:
    """Return one number per `unit` from a vector, from one number for all, or 1 by default."""
    if values is None or np.asarray(values).ndim == 0:
        return np.full(size, 1.0 if values is None else as_floats(values, name))
    return as_vector(values, name, size, unit)


def as_weights(values: ArrayLike | None, name: str, size: int, unit: str = "row") -> Floats:
    """Like `as_broadcast`, for numbers that cannot be negative or all zero."""
    weights = as_broadcast(values, name, size, unit)
    if (weights < 0).any():
        first = int(np.argmax(weights < 0))
        raise InputError(f"{name} is negative ({weights[first]:g}) for {unit} {first}. Use 0 or more.")
    if size and not weights.any():
        raise NoPreferenceError(f"{name} is zero for every {unit}. At least one weight must be above zero.")
    return weights


def as_indices(values: ArrayLike, name: str) -> Ints:
    """Return whole numbers from 0 up, of any shape."""
    array: Array = np.asarray(values)
    if array.dtype.kind in "US":
        raise InputError(f"{name} must hold row numbers, not text. Look up each id's position in X first.")
    array = as_floats(array, name)
    is_bad = (array < 0) | (array != np.floor(array)) | (array > 2**53)
    if is_bad.any():
        raise InputError(
            f"{name} holds the index {array[is_bad][0]:g}, which is out of range. Use whole numbers from 0."
        )
    return array.astype(np.int64)


def check_option(value: Any, name: str, options: Collection[str]) -> None:
    """Require one of the named options."""
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def check_count(value: Any, name: str) -> None:
    """Require a whole number from 1 up."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise InputError(f"{name} must be a whole number, 1 or more; got {value!r}.")


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")


def check_pairs(pairs: ArrayLike, outcome: ArrayLike | None, *, allow_self: bool = False) -> tuple[Ints, Floats]:
    """Return row numbers of shape (m, 2), and each pair's outcome."""
    if pairs is None or np.size(pairs) == 0:
        raise InputError("There are no pairs, so no preference to learn from. Pass at least one.")
    rows = as_indices(pairs, "pairs")
    if rows.ndim != 2 or rows.shape[1] != 2:
        raise InputError(f"pairs must have shape (m, 2), winner first; got {rows.shape}.")
    is_self = rows[:, 0] == rows[:, 1]
    if is_self.any() and not allow_self:
        first = int(np.argmax(is_self))
        raise InputError(f"Pair {first} prefers row {rows[first, 0]} to itself. Drop such pairs.")
    return rows, check_outcomes(outcome, len(rows))


def check_outcomes(outcome: ArrayLike | None, size: int) -> Floats:
    if outcome is None:
        return np.ones(size)
    outcomes = as_vector(outcome, "outcome", size, "pair")
    is_bad = (outcomes != 0) & (outcomes != 0.5) & (outcomes != 1)
    if is_bad.any():
        raise InputError(
            f"outcome is {outcomes[is_bad][0]:g} for pair {np.argmax(is_bad)}. "
            "Use 1 if the first row wins, 0.5 for a tie and 0 if the second wins."
        )
    return outcomes


def check_rows_exist(rows: Ints, n_rows: int) -> None:
    if rows.max() >= n_rows:
        raise InputError(f"Row {rows.max()} is out of range: there are {n_rows} rows. Number them from 0.")
