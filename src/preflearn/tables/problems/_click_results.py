"""A log's distinct results: counted a part of the log at a time, and measured."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from preflearn import metrics
from preflearn._utils.errors import NoPreferenceError, counted
from preflearn._utils.types import Array, Floats
from preflearn.clicks import ClickLog, Examination, fingerprints_of
from preflearn.io import Table
from preflearn.tables._examples import Examples
from preflearn.tables._measures import Mean, Measures, Metrics
from preflearn.tables.problems._list_measures import both_ends
from preflearn.targets import ClickCounts, Groups


def count_results(
    parts: Iterable[Table], examples_of: Callable[[Table], Examples], columns_of: Callable[[Table], list[str]]
) -> tuple[Table, ClickLog, int]:
    """Return a table with a row per result, their counts, and the number of rows that were read."""
    logs: list[ClickLog] = []
    tables: list[Table] = []
    known = np.zeros(0, dtype=np.uint64)
    n_rows = 0
    for part in parts:
        examples = examples_of(part)
        fingerprints = _fingerprints(part, columns_of(part))
        log = ClickLog.of(examples.y, fingerprints, **_apart_from_validation(examples), fail=part.fail)
        is_new = ~np.isin(log.result_hashes, known)
        tables.append(part.filter(np.isin(np.arange(len(part)), log.first_rows[is_new])))
        known = np.append(known, log.result_hashes[is_new])
        logs.append(log.renumbered(n_rows))
        n_rows += len(part)
        if sum(len(log.counts) for log in logs[1:]) > len(logs[0].counts):  # So each count is summed only a few times.
            logs = [ClickLog.joined(logs)]
    sources = [source for table in tables[1:] for source in table.sources if len(source.frame)]
    return replace(tables[0], sources=(*tables[0].sources, *sources)), ClickLog.joined(logs), n_rows


def _fingerprints(table: Table, columns: list[str]) -> Array:
    """Numbers count by their value, however they are written."""
    if table.matrix is not None:
        return fingerprints_of(table.matrix)
    found = np.zeros(len(table), dtype=np.uint64)
    for name in sorted(columns):
        numbers, is_text = table.parse(name, "numbers")
        hashes = pl.Series(numbers).hash().to_numpy()
        if is_text.any():
            hashes = np.where(is_text, table.text(name).hash().to_numpy(), hashes)
        found = pl.Series(found ^ hashes).hash().to_numpy()
    return found


def _apart_from_validation(examples: Examples) -> dict[str, Array]:
    """A user may well validate on later showings of the same queries."""
    table = examples.table
    if not table.ends_with_validation or examples.groups is None:
        return examples.options
    is_held_out = np.arange(len(table)) >= len(table) - len(table.sources[-1].frame)
    named = {name: ids for name, ids in examples.options.items() if name in ("groups", "queries")}
    apart = {name: 2 * Groups.of(ids, len(table)).codes + is_held_out for name, ids in named.items()}
    return examples.options | {"queries": apart["groups"]} | apart


@dataclass(frozen=True, kw_only=True)
class ClickResults(Examples):
    """Its `groups` are the queries, and its option `groups` holds the lists, of which a query may have several."""

    examination: Examination

    @classmethod
    def of(cls, table: Table, log: ClickLog, examination: Examination) -> Self:
        clicked, options = log.targets(examination)
        return cls(table, clicked, options, options["queries"], examination=examination)

    def size_note(self) -> str:
        showings = self._counts.showings(self.options["positions"], self._lists).sum()
        return (
            f"The log has {counted(round(self.y.sum()), 'clicks')} in {counted(round(showings), 'showings')} of "
            f"{counted(len(self._queries), 'queries')}. Once corrected for position, they are worth "
            f"{self._effective_queries():,} queries of equal weight: the effective sample size."
        )

    def measures(self, scores: Floats, name: str, query_column: str | None) -> Measures:
        if not self.y.any():
            raise NoPreferenceError("No result was clicked. Check the target.")
        positions = self.options["positions"]
        presence = self._counts.presence(positions, self._lists)
        views = [
            self._counts.views * other(positions) / self.examination(positions)
            for other in self.examination.alternatives()
        ]
        weights = [
            self._counts._replace(views=own).corrected(metrics.LEAST_VIEWS) for own in (self._counts.views, *views)
        ]

        def measure(scores: Floats) -> Metrics:
            lists = metrics.RankedLists.sorted(self.y, scores, self._lists)
            discounts = metrics.click_discounts(lists, presence, int(name.partition("@")[2]))
            own, *others = (self._mean(discounts, weight) for weight in weights)
            return {name: replace(own, alternatives=others)}

        first_rows = self._queries.first_rows
        return Measures(
            {
                "queries": len(self._queries),
                "effective_queries": self._effective_queries(),
                "clicks": round(self.y.sum()),
            },
            len(self._queries),
            measure(scores),
            rules=lambda: {"the order that was shown": measure(-positions)},
            of_column=lambda column: [measure(end) for end in both_ends(self.table, column)],
            ids=None if query_column is None else self.table.names(query_column).gather(first_rows),
        )

    @cached_property
    def _counts(self) -> ClickCounts:
        return ClickCounts.of(self.y, self.options["propensities"], self.options["impressions"])

    @cached_property
    def _lists(self) -> Groups:
        return Groups.of(self.options["groups"], len(self.y))

    @cached_property
    def _queries(self) -> Groups:
        return Groups.of(self.groups, len(self.y))

    def _mean(self, discounts: Floats, weights: Floats) -> Mean:
        totals = np.bincount(self._queries.codes, weights)
        return Mean(np.bincount(self._queries.codes, weights * discounts) / np.where(totals, totals, np.nan), totals)

    def _effective_queries(self) -> int:
        totals = np.bincount(self._queries.codes, self._counts.corrected(metrics.LEAST_VIEWS))
        return round(totals.sum() ** 2 / np.sum(totals**2))
