"""Examples in their folds: how good a model is on held-out rows, and against what."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from preflearn import metrics
from preflearn._utils.errors import InputError
from preflearn._utils.sample import Sample, is_column
from preflearn._utils.types import Ints, Matrix
from preflearn.tables._examples import Examples
from preflearn.tables._fingerprints import row_fingerprints, target_fingerprints
from preflearn.tables._held_out import Folds, Splits
from preflearn.tables._measures import Measures, pooled, with_column
from preflearn.tables._verdict import Verdict
from preflearn.targets import Groups

_LATEST_PERIODS = 2  # Where the data drifts, these are most like what comes next.


class FoldFit(NamedTuple):
    estimator: Any
    held_out: Ints
    features: Ints | None = None
    """The features that it reads, if not all."""


@dataclass(frozen=True)
class Experiment:
    examples: Examples
    order: Ints
    """Each of the sample's targets, by its number among the examples."""
    sample: Sample
    folds: Folds
    measure: Callable[[Any, Matrix, Examples], Measures]
    metric: str

    def searched_sample(self, estimator: Any) -> Sample:
        """A search tells a lead from noise by whole clusters. For a ranker those are its own groups."""
        if not self.folds.splits or self.folds.clusters is None or has_fit_parameter(estimator, "groups"):
            return self.sample
        return replace(self.sample, options=self.sample.options | {"groups": self.folds.clusters})

    def splits_of(self, fits: Sequence[FoldFit]) -> Splits:
        """Return the folds that these models were tested on."""
        if self.folds.splits is None:
            return [(np.setdiff1d(np.arange(len(self.order)), fit.held_out), fit.held_out) for fit in fits]
        training = {int(test[0]): train for train, test in self.folds.splits}
        return [(training[int(fit.held_out[0])], fit.held_out) for fit in fits]

    def fit_alone(self, estimator: Any, features: Ints, rows: Ints | None = None) -> Any:
        """Fit a copy of the estimator to some of the features."""
        sample = replace(self.sample, X=self.sample.X[:, features])
        if rows is not None:
            sample = sample.take(rows, None if self.examples.items is None else sample.X)
        return clone(estimator).fit(sample.X, sample.y, **sample.options)

    def held_out(self, fit: FoldFit) -> tuple[Matrix, Examples]:
        rows = self._held_out_rows(fit)
        X = self.sample.X[rows] if self.examples.items is None else self.sample.X
        return X if fit.features is None else X[:, fit.features], self.examples.take(self.order[rows])

    def measured(self, fit: FoldFit) -> Measures:
        rows = self._held_out_rows(fit)
        X, part = self.held_out(fit)
        found = self.measure(fit.estimator, X, part)
        if self.folds.clusters is None:
            return found
        if found.n_units == len(rows):
            return replace(found, clusters=self.folds.clusters[rows])
        lists = Groups.of(part.groups, len(rows))
        return replace(found, clusters=self.folds.clusters[rows[lists.first_rows]])

    def merit(self, fits: Sequence[FoldFit]) -> float:
        """Return the held-out score of the folds' models, negated if it is an error."""
        scores = []
        for fit in fits:
            with suppress(InputError):  # A part may lack what the whole has.
                found = self.measure(fit.estimator, *self.held_out(fit))
                scores.append(found.value(found.only(self.metric).metrics[self.metric]))
        return metrics.named_metric(self.metric).sign * float(np.mean(scores)) if scores else -np.inf

    def verdict(
        self, fits: Sequence[FoldFit], optimism: float, rivals: dict[str, list[FoldFit]], column: str | None = None
    ) -> Verdict | None:
        """Set the folds' models against the baseline, a user's `column`, and other models of the same folds."""
        found, rows = [], []
        with warnings.catch_warnings(action="ignore"):  # A part may lack what the whole has.
            for number, fit in enumerate(fits):
                with suppress(InputError):
                    own = self.measured(fit)
                    own.value(own.only(self.metric).metrics[self.metric])
                    others = {name: self.measured(models[number]).metrics for name, models in rivals.items()}
                    found.append(replace(own, rivals=others))
                    rows.append(fit.held_out)
            if not found:
                return None
            if column is not None:
                found = with_column([replace(own, main=self.metric) for own in found], column)
            measures = replace(pooled(found, self.metric), shared_ids=self.folds.shared_ids())
            verdict = measures.verdict(self._tested_on(np.concatenate(rows)), optimism)
            if not self.folds.are_periods or len(found) <= _LATEST_PERIODS:
                return verdict
            return verdict.no_surer_than(pooled(found[-_LATEST_PERIODS:], self.metric).verdict("", optimism))

    def _held_out_rows(self, fit: FoldFit) -> Ints:
        return fit.held_out[np.argsort(self.order[fit.held_out])]

    def _tested_on(self, rows: Ints) -> str:
        if self.examples.items is not None:
            return self.folds.tested_on(len(rows), "comparisons")
        if (queries := self.sample.options.get("queries")) is not None:
            return self.folds.tested_on(len(np.unique(queries[rows])), "queries")
        groups = self.sample.options.get("groups")
        if groups is None or (n_groups := len(Groups.of(groups[rows], len(rows)))) == 1:
            return self.folds.tested_on(len(rows), "rows")
        return self.folds.tested_on(n_groups, "groups")


def canonical_order(examples: Examples, X: Matrix) -> Ints:
    """Order the targets by their content, so that the order of a file's rows changes no model."""
    features = row_fingerprints(X)
    keys = [features] if examples.items is None else list(features[examples.y].T)
    columns = [value for name, value in examples.options.items() if is_column(value) and name != "groups"]
    keys = [*map(target_fingerprints, [*columns, examples.y]), *keys]
    if examples.groups is not None:
        keys.append(Groups.of(examples.groups, len(examples.groups)).codes)
    return np.lexsort(keys)


def share_removed(verdict: Verdict, score: float) -> float:
    """Return the share of the baseline's error that a score removes."""
    perfect = 1.0 if metrics.named_metric(verdict.metric).sign > 0 else 0.0
    baseline = verdict.rivals[0].score
    return (score - baseline) / (perfect - baseline) if perfect != baseline else 0.0


def warn_if_no_better(verdict: Verdict | None) -> None:
    if verdict is not None and verdict.rivals and verdict.rivals[0].p_value is not None and not verdict.beats_baseline:
        warnings.warn(
            f"On held-out rows the model is not shown to beat {verdict.rivals[0].name}. "
            "It may need other features, or more rows.",
            stacklevel=3,
        )
