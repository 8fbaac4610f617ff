"""Which column has which role. A guess needs both a usual name and cells that fit, and two that differ are an error."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from preflearn._utils.types import Array, Floats, Ints
from preflearn.io._files import FileError
from preflearn.io._names import listed, words_of
from preflearn.io._table import Table

TIME_WORDS = frozenset("date datetime day month period season time timestamp tstamp week year".split())
LEAST_TIMESTAMP = 1e7  # As in 20240131, or seconds since 1970.
_FRACTION = r"^-?\d*[.,]\d*[1-9]\d*$"
_BEFORE = "(?:is|was|the)?"
_AFTER = "(?:id|no|nr|num|number|code|key|name|value|idx|index)?"


def as_cells(table: Table, name: str) -> Array | None:
    """Fit any column, but for one that only numbers the rows, as rating_id does."""
    cells = table.text(name)
    numbers_rows = len(words_of(name)) > 1 and words_of(name)[-1] == "id" and cells.n_unique() == len(cells) > 1
    return None if numbers_rows else cells.fill_null("").to_numpy()


def as_numbers(table: Table, name: str) -> Floats | None:
    """Fit numbers, or yes and no. A few slips do no harm here, so that reading the column will name them."""
    values, is_bad = table.parse(name, "numbers")
    fits = is_bad.mean() <= 0.5 and (words_of(name)[-1:] != ("id",) or as_cells(table, name) is not None)
    return np.nan_to_num(values, nan=-np.inf) if fits else None


def as_ids(table: Table, name: str) -> Ints | None:
    """Fit anything but measurements. Columns that part the rows alike read the same."""
    cells = table.with_codes().text(name)
    if cells.is_null().all() or cells.str.contains(_FRACTION).fill_null(False).sum() > len(cells) / 2:
        return None
    return first_rows(cells)


def first_rows(*columns: pl.Series) -> Ints:
    """Return for each row the first that has the same cells."""
    keys = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    return keys.with_row_index("row").select(pl.col("row").first().over(keys.columns)).to_series().to_numpy()


@dataclass(frozen=True)
class Role:
    """What a column is found by, if nobody names it."""

    names: str
    """Usual names, joined by commas. Those before a semicolon are surer than those after it.

    Words such as id, number and is may stand beside them: user finds `UserID`, and chosen finds `is_chosen`.
    """
    read: Callable[[Table, str], Array | None] = as_cells
    """What a column would say in this role, or None if its cells do not fit."""
    is_loose: bool = False
    """Whether the cells prove so much that, as a last resort, one usual word in a longer name will do."""

    def named(self, columns: Iterable[str]) -> list[list[str]]:
        """Return the columns with a usual name, in groups from the surest."""
        groups: dict[int, list[str]] = {}
        for name in columns:
            if (doubt := _doubt(self.names, self.is_loose, name)) is not None:
                groups.setdefault(doubt, []).append(name)
        return [groups[doubt] for doubt in sorted(groups)]

    def is_named(self, column: str) -> bool:
        return bool(self.named([column]))

    def guess(self, table: Table, option: str, taken: Iterable[str | None] = ()) -> str | None:
        """Return the role's column, if there is one. `option` is what a user names it with."""
        for names in self.named(table.free_columns(taken)):
            readings = {name: reading for name in names if (reading := self.read(table, name)) is not None}
            if not readings:
                continue
            first, *others = readings
            if any(not np.array_equal(readings[first], readings[other]) for other in others):
                raise FileError(
                    table.path, f"{listed(readings)} could each be the {option}. Name one, as in `{option}={first!r}`."
                )
            return first
        return None

    def find(self, table: Table, option: str, named: str | None, taken: Iterable[str | None] = ()) -> str | None:
        """Return the named column, or else guess."""
        return table.require(named) if named else self.guess(table, option, taken)


PERSON = Role(
    "person, respondent, resp, participant, subject, individual, "
    "voter, judge, worker, annotator, rater, user, customer",
    as_ids,
)
WEIGHT = Role("weight, count, voters", as_numbers)


def is_id_by_name(column: str) -> bool:
    return words_of(column)[-1:] in (("id",), ("uid",), ("uuid",), ("guid",))


def is_time_by_name(column: str) -> bool:
    words = words_of(column)
    return not TIME_WORDS.isdisjoint(words[:1] + words[-1:])


@lru_cache(4096)
def _doubt(names: str, is_loose: bool, column: str) -> int | None:
    """Return how many groups of surer names there are, or None if the column has no usual name."""
    groups = [group.replace(" ", "").replace(",", "|") for group in names.split(";")]
    bare = re.sub(r"\s*\(.*\)$", "", column)  # As in "Rating (1-5)".
    keys = {"".join(words_of(name)) for name in (bare, bare.rpartition(".")[2])}  # The second is a nested field's own.
    for doubt, group in enumerate(groups):
        if any(re.fullmatch(f"{_BEFORE}(?:{group}){_AFTER}", key) for key in keys):
            return doubt
    is_mentioned = is_loose and any(re.fullmatch(f"(?:{'|'.join(groups)})s?", word) for word in words_of(column))
    return len(groups) if is_mentioned else None
