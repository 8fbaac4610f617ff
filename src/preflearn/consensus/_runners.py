"""Results with a row per competitor."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy import sparse

from preflearn._utils.arrays import number_pairs, offsets_of
from preflearn._utils.checks import as_floats
from preflearn._utils.errors import InputError, RowError, some_names
from preflearn._utils.ids import canonical_ids
from preflearn._utils.types import Array, Floats, Ints
from preflearn.consensus._boards import as_covariates
from preflearn.consensus._contests import Contests, extended, name_digests
from preflearn.targets import Groups

_NUMBERING = re.compile(r"(?<=[^\W\d_])(?:[ _-]?\d+|[ _-][a-hA-H])$")


class Runners:
    """Races with a row per runner, for `DynamicRatings` and `PlackettLuce`. A side is as strong as its items together.

    Parameters
    ----------
    items : data frame, or mapping from each kind of item to a column of ids
        Such as the horse and the jockey. A cell may be missing. Columns such as player1 and player2 are one kind.
    groups : array of shape (n,)
        Each row's race.
    places : array of shape (n,), optional
        Lower is better, and equal places tie. NaN did not finish, and ties for last. Leave it out for races to come.
    teams : array of shape (n,), optional
        Rows of a race with the same team are one side. Where sides differ in size, the worth of a member is learned.
    covariates : array of shape (n,) or (n, n_covariates), optional
        What may favour a runner, such as the draw. A side has the sum of its rows'.

    Examples
    --------
    >>> from preflearn import PlackettLuce
    >>> runners = Runners({"horse": list("abcbca")}, groups=[1, 1, 1, 2, 2, 2], places=[1, 2, 3, 2, 3, 1])
    >>> PlackettLuce().fit(runners).leaderboard()["item"].to_list()
    ['a', 'b', 'c']
    """

    def __init__(
        self,
        items: Mapping[str, ArrayLike] | Any,
        groups: ArrayLike,
        places: ArrayLike | None = None,
        *,
        teams: ArrayLike | None = None,
        covariates: ArrayLike | None = None,
    ) -> None:
        if not len(names := list(getattr(items, "columns", items if isinstance(items, Mapping) else ()))):
            raise InputError("items must be a data frame, or map each kind to its ids, as in {'horse': horses}.")
        size = len(np.asarray(groups))
        self.races = Groups.of(groups, size)
        self.kinds, column_kinds = _kinds_of([str(name) for name in names])
        rows, members = self._number_items([canonical_ids(items[name]) for name in names], column_kinds, size)
        side = np.arange(size) if teams is None else number_pairs(self.races.codes, Groups.of(teams, size).codes)
        self._first_rows, self.side_of_row = self._sorted_sides(side, rows, members)
        n_sides = np.bincount(self.races.codes[self._first_rows])
        _refuse(n_sides[self.races.codes] < 2, "the race has only one side. Remove it, or check the groups and teams.")
        pairs = pl.Series(self.side_of_row[rows] * len(self.items) + members).unique().sort().to_numpy()
        n_members = np.bincount(pairs // len(self.items))
        by_row = sparse.csr_array((np.ones(size), (self.side_of_row, np.arange(size))))
        effects = np.column_stack([by_row @ as_covariates(covariates, size), n_members])
        effects -= np.minimum.reduceat(effects, offsets_of(n_sides)[:-1]).repeat(n_sides, axis=0)
        # The filter takes the sides of a race to be independent, so what they share must be 0. A game has one lead.
        means = np.add.reduceat(effects, offsets_of(n_sides)[:-1]) / n_sides[:, None]
        effects -= (means * (n_sides[:, None] > 2)).repeat(n_sides, axis=0)
        fixtures = Contests.of_sides(n_sides, n_members, effects, pairs % len(self.items))
        self.contests = fixtures if places is None else replace(fixtures, places=self._places_of_sides(places))

    def __len__(self) -> int:
        return len(self.side_of_row)

    def per_race(self, values: Array, name: str) -> Array:
        """Take a value per row, which must be the same throughout a race."""
        if len(values) != len(self):
            raise InputError(f"{name} must have a value for each of the {len(self)} rows; got {len(values)}.")
        own = values[self.races.first_rows]
        _refuse(
            own[self.races.codes] != values,
            f"the race has other {name} too. Correct them, or add their column to the groups.",
        )
        return own

    def numbered(self, kinds: list[str], known: Array, known_kinds: Ints) -> tuple[Contests, Array, Ints]:
        """Number the members as a model does. Also return its items and their kinds, with the new ones added."""
        if lacking := set(self.kinds) - set(kinds):
            raise InputError(f"The model rates {some_names(kinds)}, and no {min(lacking)!r}. Name the columns alike.")
        own_kinds = np.array([kinds.index(kind) for kind in self.kinds])[self.item_kinds]
        items, item_kinds, numbers = extended(known, self.items, known_kinds, own_kinds)
        return replace(self.contests, members=numbers[self.contests.members]), items, item_kinds

    def _number_items(self, columns: list[pl.Series], kinds: list[int], size: int) -> tuple[Ints, Ints]:
        """Return the row and the item of each filled cell."""
        if not size or any(len(column) != size for column in columns):
            raise InputError(f"Each column of items must have an id for each of the {size} rows, and at least one.")
        cells = pl.DataFrame({"kind": np.repeat(kinds, size), "name": pl.concat(columns)}).with_row_index("cell")
        cells = cells.drop_nulls().with_columns(item=pl.struct("kind", "name").rank("dense").cast(int) - 1)
        distinct = cells.unique("item").sort("item")
        self.items = distinct["name"].to_numpy()
        self.item_kinds = distinct["kind"].to_numpy()
        rows = cells["cell"].cast(int).to_numpy() % size
        _refuse(np.bincount(rows, minlength=size) == 0, "the runner has no item. Fill one in, or remove the row.")
        return rows, cells["item"].to_numpy()

    def _sorted_sides(self, side: Ints, rows: Ints, members: Ints) -> tuple[Ints, Ints]:
        """Order each race's sides by their members, so that the order of the rows changes nothing."""
        of_rows = np.zeros(len(side), dtype=np.uint64)
        np.add.at(of_rows, rows, name_digests(self.items, self.item_kinds)[members])
        is_first = pl.DataFrame({"race": self.races.codes, "runner": of_rows}).to_struct().is_first_distinct()
        remedy = "Remove one row, or add the column that tells them apart to the items or the groups."
        _refuse(~is_first.to_numpy(), f"the runner is in this race twice. {remedy}")
        first_rows = np.unique(side, return_index=True)[1]
        digests = np.zeros(len(first_rows), dtype=np.uint64)
        np.add.at(digests, side, of_rows)
        order = np.lexsort((digests, self.races.codes[first_rows]))
        return first_rows[order], order.argsort()[side]

    def _places_of_sides(self, places: ArrayLike) -> Floats:
        values = as_floats(places, "places", allow_nan=True)
        if values.shape != (len(self),):
            raise InputError(f"places must hold a number for each of the {len(self)} rows; got {values.shape}.")
        values = np.nan_to_num(values, nan=np.inf, posinf=np.inf)
        own = values[self._first_rows]
        _refuse(own[self.side_of_row] != values, "the team has another result too. Give each row that of its team.")
        sides = pl.DataFrame({"race": self.races.codes[self._first_rows], "place": own})
        return sides.select(pl.col("place").rank("min").over("race").cast(float)).to_series().to_numpy().copy()


def _kinds_of(columns: list[str]) -> tuple[list[str], list[int]]:
    stems = [_NUMBERING.sub("", name) for name in columns]
    names = [stem if stems.count(stem) > 1 else name for stem, name in zip(stems, columns, strict=True)]
    kinds = list(dict.fromkeys(names))
    return kinds, [kinds.index(name) for name in names]


def _refuse(is_bad: Array, fault: str) -> None:
    if is_bad.any():
        raise RowError(int(is_bad.argmax()), fault)
