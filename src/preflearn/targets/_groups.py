"""Query or pool ids: one per row, of any type, in any order."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.arrays import offsets_of, run_offsets
from preflearn._utils.checks import as_vector
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats, Ints

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Groups:
    """Row i belongs to the group `ids[codes[i]]`."""

    ids: Array
    codes: Ints

    @classmethod
    def of(cls, groups: ArrayLike | None, n_rows: int, unit: str = "row") -> "Groups":
        """Number the groups. `None` puts all rows in one."""
        if groups is None:
            return cls(np.zeros(1, dtype=np.int64), np.zeros(n_rows, dtype=np.int64))
        ids = _as_id_array(groups)
        _check_ids(ids, n_rows, unit)
        if ids.dtype.kind in "iu" and n_rows and ids.min() >= 0 and ids.max() < 2 * n_rows:
            codes = ids.astype(np.int64, copy=False)
            is_used = np.bincount(codes) > 0
            return cls(np.flatnonzero(is_used), codes if is_used.all() else (np.cumsum(is_used) - 1)[codes])
        # Rows of a group mostly lie together, so numbering runs is far cheaper than numbering rows.
        offsets = run_offsets(ids)
        distinct, codes = _number(ids[offsets[:-1]])
        return cls(distinct, np.repeat(codes, np.diff(offsets)))

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self))

    def best_first(self, scores: Array) -> Ints:
        """Order the rows by group, then by falling score, then by position."""
        if len(self) == 1:
            return np.argsort(-scores, kind="stable")
        # Complex numbers sort by their real part first. Unlike lexsort, one sort gains from a group's rows being close.
        keys = self.codes.astype(np.complex128)
        keys.imag = -scores
        return np.argsort(keys, kind="stable")

    @property
    def first_rows(self) -> Ints:
        return np.unique(self.codes, return_index=True)[1]

    def rows_in_order(self) -> list[Ints]:
        """List each group's rows, with the groups in the order of their first rows."""
        parts = np.split(np.argsort(self.codes, kind="stable"), np.cumsum(self.sizes)[:-1])
        return sorted(parts, key=lambda rows: rows[0])

    def ranks(self, scores: Array) -> Ints:
        """Rank each row within its group, from 1. Of equal scores the earlier row comes first."""
        order = self.best_first(scores)
        ranks = np.empty(len(order), dtype=np.int64)
        ranks[order] = np.arange(1, len(order) + 1) - offsets_of(self.sizes)[self.codes[order]]
        return ranks

    def value_per_group(self, values: Any, name: str) -> Floats:
        """Read one number per group from a mapping by id, or from a column that repeats it on each row."""
        if isinstance(values, Mapping):
            missing = [group for group in self.ids.tolist() if group not in values]
            if missing:
                raise InputError(f"{name} has no entry for the group {missing[0]!r}. Give one for each.")
            return as_vector([values[group] for group in self.ids.tolist()], name)
        if np.shape(values) != self.codes.shape:
            raise InputError(
                f"{name} must map each group id to a number, as in dict(zip(ids, values)), "
                f"or repeat that number on each of the {len(self.codes)} rows; got shape {np.shape(values)}."
            )
        column = as_vector(values, name)
        per_group = np.zeros(len(self))
        per_group[self.codes] = column
        differs = per_group[self.codes] != column
        if differs.any():
            group = self.ids.tolist()[self.codes[np.argmax(differs)]]
            raise InputError(f"{name} varies within the group {group!r}. Give all its rows the same value.")
        return per_group


def _as_id_array(groups: Any) -> Array:
    if isinstance(groups, list | tuple) and not set(map(type, groups)) <= {int}:
        # NumPy would turn [1, "1"] into equal strings, and tuples into a second axis.
        return np.fromiter(groups, dtype=object, count=len(groups))
    ids = np.asarray(groups)
    return ids[:, 0] if ids.ndim == 2 and ids.shape[1] == 1 else ids


def _check_ids(ids: Array, n_rows: int, unit: str) -> None:
    if ids.shape != (n_rows,):
        if ids.ndim == 1 and ids.dtype.kind in "iuf" and ids.sum() == n_rows:
            raise InputError(
                f"groups looks like {len(ids)} group sizes, but one id per {unit} is needed. "
                "Convert the sizes with np.repeat(np.arange(len(sizes)), sizes)."
            )
        raise InputError(f"groups has shape {ids.shape}, but there are {n_rows} {unit}s. Pass one id per {unit}.")
    if ids.dtype == object and not any(map(is_missing_value, set(ids))):
        return
    is_missing = np.array([is_missing_value(one) for one in ids]) if ids.dtype == object else ids != ids
    if is_missing.any():
        raise InputError(
            f"There is a missing id (None or NaN) in {unit} {np.argmax(is_missing)}. "
            f"Give every {unit} an id, or drop those without one."
        )


def is_missing_value(value: Any) -> bool:
    """Recognise None, NaN, NaT and pandas' NA."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA refuses to be a truth value.
        return True


def _number(ids: Array) -> tuple[Array, Ints]:
    if ids.dtype != object:
        return np.unique(ids, return_inverse=True)
    distinct = list(dict.fromkeys(ids))  # Hashing objects is far cheaper than sorting them all.
    with suppress(TypeError):  # Ids of mixed types cannot be sorted, and keep the order of their first rows.
        distinct = sorted(distinct)
    number_of = {one: number for number, one in enumerate(distinct)}
    return np.fromiter(distinct, dtype=object), np.fromiter(map(number_of.get, ids), dtype=np.int64)


def ids_as_series(ids: Array) -> "pl.Series":
    import polars as pl

    values = ids.tolist()
    is_plain = len(set(map(type, values))) == 1 and not isinstance(values[0], tuple)
    return pl.Series(values, dtype=None if is_plain else pl.Object)
