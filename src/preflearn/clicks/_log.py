"""A log of clicks as counts, in the memory of its distinct results and their positions.

A *result* is one item with one set of features, for one query. A *list* is the results of all the showings that share
some. Showings whose features all differ, such as those on two devices, stay apart, since no ranker had to order them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn, Protocol, Self

import numpy as np
import polars as pl
from scipy import sparse

from preflearn._utils.arrays import components, sum_by
from preflearn._utils.checks import as_vector
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.clicks._examination import Examination, Shown
from preflearn.targets import Groups

SAMPLED_COUNTS = 100_000
_MOST_FEATURES = 100
_FARTHEST = 4.0  # Standard deviations.
_LOOSER = 10  # A wide prior for what moved a result: shrinking its weight would leave the effect to the position.
_KEYS = ("query", "item", "result", "anchor", "position")


class Failure(Protocol):
    def __call__(self, row: int, message: str) -> NoReturn: ...


def _fail(row: int, message: str) -> NoReturn:
    raise InputError(f"In row {row}, {message}")


@dataclass(frozen=True)
class ClickLog:
    counts: pl.DataFrame
    """Impressions and clicks by `_KEYS`, which are hashes, with the first row that showed each.

    The *anchor* is the result with the lowest hash in the showing, which is enough to link the lists.
    """

    @classmethod
    def of(
        cls,
        clicks: Any,
        fingerprints: Array,
        *,
        positions: Any,
        groups: Any = None,
        queries: Any = None,
        ids: Any = None,
        impressions: Any = None,
        propensities: Any = None,
        fail: Failure = _fail,
    ) -> Self:
        """Count whole showings. `fingerprints` are equal for rows with the same features."""
        n_rows = len(fingerprints)
        ones = np.ones(n_rows)
        rows = pl.DataFrame(
            {
                "row": np.arange(n_rows),
                "showing": Groups.of(groups, n_rows).codes,
                "features": fingerprints,
                "position": as_vector(positions, "positions", n_rows),
                "clicks": as_vector(clicks, "y", n_rows),
                "impressions": ones if impressions is None else as_vector(impressions, "impressions", n_rows),
                "seen": ones * np.nan if propensities is None else as_vector(propensities, "propensities", n_rows),
            }
        )
        _check(rows, fail, is_counted=impressions is not None)
        queries = groups if queries is None and impressions is not None else queries
        rows = rows.with_columns(id=_hashes(ids, n_rows), query=_hashes(queries, n_rows))
        rows = rows.filter(pl.col("impressions") > 0).with_columns(content=pl.struct("id", "features").hash())
        if queries is None:  # Showings of the very same results are taken for one query.
            rows = rows.with_columns(query=pl.col("content").hash().sum().over("showing"))
        # Two rows of a showing may be alike in all else. In counts, rows with one id are one result.
        twin = pl.col("position").rank("ordinal").over("showing", "content")
        rows = rows.with_columns(twin=twin if impressions is None or ids is None else 0)
        is_named = pl.lit(ids is not None) & (pl.lit(impressions is not None) | pl.struct("showing", "id").is_unique())
        rows = rows.with_columns(
            result=pl.struct("query", "content", "twin").hash(),
            item=pl.when(is_named).then(pl.struct("query", "id").hash()),
            seen=pl.col("seen") * pl.col("impressions"),
        )
        return cls(_summed(rows.with_columns(anchor=pl.col("result").min().over("showing"))))

    @classmethod
    def joined(cls, logs: Sequence[Self]) -> Self:
        return cls(_summed(pl.concat(log.counts for log in logs)))

    @cached_property
    def first_rows(self) -> Ints:
        """The row that first showed each result. Results are numbered in this order."""
        return np.unique(self._first_row_of_result)

    @property
    def result_hashes(self) -> Array:
        hashes = np.zeros(len(self.first_rows), dtype=np.uint64)
        hashes[self._results] = self._column("result")
        return hashes

    def renumbered(self, start: int) -> Self:
        """Return the log of a table that holds only the `first_rows`, from this row on."""
        return type(self)(self.counts.with_columns(row=start + self._results))

    def of_first_queries(self, n_counts: int) -> Self:
        """Keep whole queries with about so many counts. Their hashes make them a random choice."""
        return type(self)(self.counts.filter(pl.col("query") <= pl.col("query").head(n_counts).max()))

    def examination(self, X: Matrix, position_bias: Any = "auto", earlier: Examination | None = None) -> Examination:
        """Return the curve that was given, or else learn it. X has the features of each result, as numbers."""
        last_position = int(np.ceil(self._positions.max()))
        if self._has_propensities:
            if position_bias != "auto":
                raise InputError("The chances of being seen are given twice. Leave out `position_bias`.")
            return Examination.of_propensities(self._positions, self._column("seen") / self._column("impressions"))
        if isinstance(position_bias, Examination):
            return position_bias
        if position_bias != "auto":
            return Examination.power(position_bias, last_position)
        lists = self._lists[self._results]
        clicks_per_result = (np.bincount(lists, self._column("clicks")) / np.bincount(self._lists))[lists]
        is_used = clicks_per_result > 0
        if not is_used.any():
            return Examination.power(1, last_position)
        queries = self._column("query")
        is_used = _of_first_queries(is_used, queries)
        in_lists = self._shown(is_used, lists)
        # Past about one click a result, further clicks say more of those results than of their positions.
        in_lists = in_lists._replace(clicks=in_lists.clicks / (1 + clicks_per_result[is_used]))
        features = _confounders(X[self._results[is_used]], in_lists)
        item = pl.col("item")
        has_moved = self.counts.select(item.is_not_null() & (pl.col("position").n_unique().over(item) > 1))
        is_moved = has_moved.to_series().to_numpy()
        # Where a result's features change between showings, that may be why it moved.
        has_changes = self.counts.filter(is_moved).select(pl.n_unique("result") > item.n_unique()).item()
        if has_changes:  # Features cost memory. Showings without clicks must stay, as they count against a result.
            is_moved = _of_first_queries(is_moved, queries)
        moved = self._shown(is_moved, self.counts["item"].fill_null(0).to_numpy())
        changes = np.zeros((len(moved.sets), 0))
        if has_changes:
            changes = _LOOSER * _confounders(X[self._results[is_moved]], moved)
        return Examination.learned((in_lists, features), (moved, changes), last_position, earlier)

    def targets(self, examination: Examination) -> tuple[Floats, dict[str, Array]]:
        """Return each result's clicks, and the other arguments of `InstanceRanker.fit` for them."""
        impressions = self._column("impressions")
        totals = np.bincount(self._results, impressions)
        chances = examination(self._positions)
        seen = self._column("seen") if self._has_propensities else impressions * chances / max(chances.max(), 1)
        queries = np.zeros(len(totals), dtype=np.int64)
        queries[self._results] = np.unique(self._column("query"), return_inverse=True)[1]
        return sum_by(self._results, self._column("clicks"), 0), {
            "groups": self._lists,
            "queries": queries,
            "positions": np.bincount(self._results, impressions * self._positions) / totals,
            "impressions": totals,
            "propensities": np.minimum(np.bincount(self._results, seen) / totals, 1),
        }

    def _column(self, name: str) -> Array:
        return self.counts[name].to_numpy()

    @property
    def _has_propensities(self) -> bool:
        return not self.counts["seen"].is_nan().any()

    @cached_property
    def _positions(self) -> Floats:
        """From 1, even if the log counts from 0."""
        return self._column("position") + (self._column("position").min() < 1)

    @cached_property
    def _first_row_of_result(self) -> Ints:
        return self.counts.select(pl.col("row").min().over("result")).to_series().to_numpy()

    @cached_property
    def _results(self) -> Ints:
        return np.searchsorted(self.first_rows, self._first_row_of_result)

    @cached_property
    def _lists(self) -> Ints:
        """Each result's list. They are numbered by content, so that the order of the rows changes nothing."""
        hashes, nodes = np.unique(self._column("result"), return_inverse=True)
        lists = np.zeros(len(hashes), dtype=np.int64)
        lists[self._results] = components(nodes, np.searchsorted(hashes, self._column("anchor")))[nodes]
        return lists

    def _shown(self, is_kept: Array, sets: Array) -> Shown:
        numbers = np.unique(sets[is_kept], return_inverse=True)[1]
        return Shown(
            self._positions[is_kept], self._column("impressions")[is_kept], self._column("clicks")[is_kept], numbers
        )


def _summed(rows: pl.DataFrame) -> pl.DataFrame:
    sums = pl.col("impressions", "clicks", "seen").sum()
    return rows.group_by(_KEYS).agg(sums, pl.col("row").min()).sort(_KEYS)


def _hashes(ids: Any, n_rows: int) -> pl.Series:
    """The same id gets the same hash in every part of a log."""
    distinct = Groups.of(ids, n_rows)
    return pl.Series(map(str, distinct.ids.tolist())).hash().gather(distinct.codes)


def _check(rows: pl.DataFrame, fail: Failure, *, is_counted: bool) -> None:
    clicks, position, seen = pl.col("clicks"), pl.col("position"), pl.col("seen")
    faults = {
        "the position is {position:g}. Count positions from 0 or 1.": (position < 0) | (position > 1e6),
        "the propensity is {seen:g}. It must be a chance above 0 and up to 1.": seen.is_not_nan()
        & ~seen.is_between(0, 1, closed="right"),
    }
    if is_counted:
        message = "there are {clicks:g} clicks in {impressions:g} impressions. Give from 0 up to as many."
        faults[message] = ~clicks.is_between(0, pl.col("impressions"))
    else:
        message = "the click is {clicks:g}. Use 1 for clicked and 0 for not; for counts, name the `impressions` too."
        faults[message] = ~clicks.is_in([0.0, 1.0])
        faults["the position is {position:g}. Use whole numbers."] = position % 1 != 0
        message = "the position {position:g} occurs twice in one showing. Give each showing of a list its own `group`."
        faults[message] = ~pl.struct("showing", "position").is_first_distinct()
    for message, is_faulty in faults.items():
        if len(found := rows.filter(is_faulty)):
            fail(found["row"][0], message.format(**found.row(0, named=True)))


def _of_first_queries(is_wanted: Array, queries: Array) -> Array:
    """Keep a sample of the wanted counts, with whole queries."""
    return is_wanted & (queries <= np.sort(queries[is_wanted])[:SAMPLED_COUNTS][-1])


def _confounders(X: Matrix, shown: Shown) -> Floats:
    """Return standardised features: of many, those that go most with the position."""
    if X.shape[1] > _MOST_FEATURES:
        X = sparse.csc_array(X)
        X.data = np.nan_to_num(X.data)
        places = np.log(shown.positions)
        sizes = np.sqrt(np.maximum((X * X).sum(axis=0) - X.sum(axis=0) ** 2 / X.shape[0], 1e-12))
        X = X[:, np.argsort(-np.abs((places - places.mean()) @ X) / sizes, kind="stable")[:_MOST_FEATURES]]
    known = np.ma.masked_invalid(X.toarray() if sparse.issparse(X) else np.asarray(X, dtype=float))
    return np.clip(((known - known.mean(axis=0)) / known.std(axis=0)).filled(0), -_FARTHEST, _FARTHEST)
