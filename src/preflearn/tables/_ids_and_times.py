"""Columns that nobody named, but that are ids or times. A guess needs both a name and cells that fit."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from preflearn._utils.types import Array
from preflearn.io import LEAST_TIMESTAMP, Table, is_id_by_name, is_time_by_name, words_of
from preflearn.targets import Groups

_ENTITIES = set(
    "account applicant author candidate client customer doc document email employee index name participant patient "
    "person player respondent reviewer row student subject user".split()
)
_MEASURE_WORDS = set("age avg count has is max mean min n num per sum total".split())
_FEWEST_ENTITIES = 21
_FEWEST_TIMES = 4
_YEARS = range(1800, 2101)


def id_columns(table: Table, names: Iterable[str]) -> list[str]:
    """Return those that hold ids, the one with the most values first."""
    counts = {name: table.text(name).n_unique() for name in names if _holds_ids(table, name)}
    return sorted(counts, key=lambda name: -counts[name])


def time_column(table: Table, names: Iterable[str], groups: Array | None) -> str | None:
    """Return the finest column of times that has one value for each group."""
    codes = None if groups is None else Groups.of(groups, len(table)).codes
    counts = {}
    for name in names:
        if not is_time_by_name(name) or not (times := _times(table, name)).size:
            continue
        if codes is None or pl.DataFrame({"group": codes, "time": times}).n_unique() == codes.max() + 1:
            counts[name] = len(np.unique(times))
    return max((name for name in counts if counts[name] >= _FEWEST_TIMES), key=counts.__getitem__, default=None)


def _times(table: Table, name: str) -> Array:
    """Return a column's dates, years or timestamps, or nothing. A duration or a month of the year orders no rows."""
    is_dated = table.holds_dates(name)
    times, is_bad = table.parse(name, "dates" if is_dated else "numbers")
    if is_bad.any() or np.isnan(times).any():
        return times[:0]
    counts_on = words_of(name) in (("season",), ("period",), ("timestamp",))
    are_years = {"year", "season"} & set(words_of(name)) and times.min() >= 1000
    are_years = are_years or np.isin(times, _YEARS).all()
    return times if is_dated or counts_on or are_years or times.min() >= LEAST_TIMESTAMP else times[:0]


def _holds_ids(table: Table, name: str) -> bool:
    last_word = "".join(words_of(name)[-1:])
    column = table.sources[0].column(name)
    if column.dtype.is_nested() and not isinstance(column.dtype, pl.Struct):
        return False
    if not is_id_by_name(name) and last_word not in _ENTITIES and not _starts_with_codes(column):
        return False
    if column.dtype == pl.Boolean or _MEASURE_WORDS & set(words_of(name)[:-1]):
        return False
    cells = table.text(name).drop_nulls()
    if cells.str.contains(r"^-?\d*[.,]\d*[1-9]\d*$").any():
        return False
    if is_id_by_name(name):
        return len(cells) > 0
    count = cells.n_unique()
    if last_word in ("index", "row"):  # Most indices are measurements.
        return count == len(table) >= _FEWEST_ENTITIES and len(words_of(name)) == 1
    return count >= max(_FEWEST_ENTITIES, len(table) / (1000 if last_word in _ENTITIES else 50))


def _starts_with_codes(column: pl.Series) -> bool:
    """Say whether the first cells are one prefix with a number, as in C0042."""
    if column.dtype != pl.String:
        return False
    found = [re.fullmatch(r"([A-Za-z][A-Za-z_-]{0,11})\d+", cell) for cell in column.head(50).drop_nulls().to_list()]
    return all(found) and len({match[1] for match in found if match}) == 1
