"""A model's answers beside the true ones, ready to be measured on any resample.

A *unit* is what has a value of its own: a list, a user, a comparison or a row. Units of one *cluster* are resampled
together.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from scipy import sparse, stats

from preflearn import metrics, model_selection
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.types import Array, Floats, Ints
from preflearn.metrics import Answers
from preflearn.tables._verdict import Rival, Verdict
from preflearn.targets import Groups

if TYPE_CHECKING:
    from preflearn.clicks import Examination

Metric = Callable[[Ints], float]
"""Takes the numbers of some units, with repeats, and measures those."""
Metrics = dict[str, Metric]
_FEWEST_CLUSTERS = 3


@dataclass(frozen=True)
class Mean:
    """The mean of a value per unit. NaN is left out."""

    values: Floats
    weights: Array | None = None
    alternatives: Sequence["Mean"] | None = None
    """For a mean that rests on an estimate: the same under estimates that are one standard error off."""

    @classmethod
    def by_id(cls, values: Mapping[object, float], ids: Array, weights: Array | None = None) -> Self:
        return cls(np.array([values.get(one, np.nan) for one in ids.tolist()]), weights)

    @classmethod
    def of_cells(cls, cells: Floats, weights: Array | None = None) -> Self:
        """Take a value per row, or one per row and target."""
        if cells.ndim == 1:
            return cls(cells, weights)
        counts = np.sum(~np.isnan(cells), axis=1)
        values = np.nansum(cells, axis=1) / np.where(counts, counts, np.nan)
        return cls(values, counts if weights is None else counts * weights)

    @cached_property
    def shares(self) -> Floats:
        """How much each unit counts."""
        return ~np.isnan(self.values) * (1.0 if self.weights is None else self.weights)

    def __call__(self, units: Ints) -> float:
        shares = self.shares[units]
        if not shares.any():
            raise NoPreferenceError("No row or group has a preference to measure. Check the target and the groups.")
        return float(np.nansum(self.values[units] * shares) / shares.sum())

    def doubts(self) -> Floats:
        """Return how far each of the alternatives would move the mean."""
        units = np.arange(len(self.values))
        return np.array([other(units) - self(units) for other in self.alternatives or ()])

    def influences(self) -> Floats:
        """Return what each unit adds to the mean's error."""
        deviations = np.nan_to_num(self.values - self(np.arange(len(self.values))))
        return deviations * self.shares / self.shares.sum()


def on_rows(measure: Callable[..., float], *arrays: Array, weights: Floats | None = None) -> Metric:
    if weights is None:
        return lambda rows: float(measure(*(array[rows] for array in arrays)))
    return lambda rows: float(measure(*(array[rows] for array in arrays), sample_weight=weights[rows]))


def best_of(rules: Iterable[Metrics], n_units: int) -> Metrics:
    """Return, for each metric, that of the rule that does best by it."""
    best: dict[str, tuple[float, Metric]] = {}
    for rule in rules:
        for name, metric in rule.items():
            merit = metrics.named_metric(name).sign * metric(np.arange(n_units))
            if name not in best or merit > best[name][0]:
                best[name] = merit, metric
    return {name: metric for name, (_, metric) in best.items()}


@dataclass(frozen=True)
class Measures:
    counts: dict[str, int]
    n_units: int
    metrics: Metrics
    rules: Callable[[], dict[str, Metrics]] = dict
    """The same metrics of rules that need no model, by names that complete "against 0.5 for"."""
    of_column: Callable[[str], list[Metrics]] | None = None
    """The same metrics of the answers in a column; or of its scores, with the highest first and with the lowest."""
    clusters: Array | None = None
    """An id per unit. By default each is a cluster of its own."""
    shared_ids: Sequence[sparse.csr_array] = ()
    """Matrices of clusters by ids, where clusters that share an id are not independent."""
    main: str | None = None
    """The metric that a verdict goes by. By default the first."""
    without_interval: Sequence[str] = ()
    ids: pl.Series | None = None
    """A name for each unit."""
    answers: Answers | None = None
    tables: Callable[[], dict[str, pl.DataFrame]] = dict
    """Where the model goes wrong, by titles."""
    confusion: tuple[Floats, list[str]] | None = None
    rivals: Mapping[str, Metrics] = field(default_factory=dict)
    """Columns that the model is set against."""
    fingerprints: Array | None = None
    """A number per row, by which a training row is known again."""
    notes: Sequence[str] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    """The figures of the notes, for the JSON."""
    cautions: Sequence[str] = ()
    examination: "Examination | None" = None
    """For clicks: the position bias that they are corrected for."""
    judged_by: Mapping[str, Any] = field(default_factory=dict)
    """The options under which another model is measured alike."""

    @property
    def main_metric(self) -> str:
        return self.main if self.main in self.metrics else next(iter(self.metrics))

    def value(self, metric: Metric) -> float:
        return metric(np.arange(self.n_units))

    def only(self, metric: str | None) -> Self:
        kept = {name: one for name, one in self.metrics.items() if metric in (None, name, name.partition("@")[0])}
        if not kept:
            raise InputError(f"The metric {metric} does not apply here. Use one of {', '.join(self.metrics)}.")
        return replace(self, metrics=kept)

    @cached_property
    def rule_metrics(self) -> dict[str, Metrics]:
        return self.rules()

    def baseline(self, name: str) -> tuple[str, Metric] | None:
        """Return the best rule by this metric."""
        found = [(rule, own[name]) for rule, own in self.rule_metrics.items() if name in own]
        return max(found, key=lambda rule: metrics.named_metric(name).sign * self.value(rule[1]), default=None)

    def unit_names(self) -> pl.Series:
        return pl.Series("unit", np.arange(1, self.n_units + 1)) if self.ids is None else self.ids

    def by_unit(self) -> pl.DataFrame:
        """Return the metrics that have a value for each query or row, beside its name."""
        means = {name: one for name, one in self.metrics.items() if isinstance(one, Mean)}
        columns = [pl.Series(name, one.values * 1.0, nan_to_null=True) for name, one in means.items()]
        return pl.DataFrame([self.unit_names(), *columns])

    def interval(self, name: str) -> tuple[float, float] | None:
        """Return the 95% interval of one of the model's metrics."""
        metric = self.metrics[name]
        if name in self.without_interval:
            return None
        if not isinstance(metric, Mean):
            return model_selection.bootstrap_interval(self._of_clusters(metric), len(self._groups), self.value(metric))
        error, n_clusters = self._error(metric, metric.influences(), metric.shares, metric.doubts())
        if error is None:
            return None
        if np.isin(metric.values[metric.shares > 0], (0, 1)).all():
            return _wilson_interval(self.value(metric), error, n_clusters)
        extremes = [float(np.nanmin(metric.values)), float(np.nanmax(metric.values))]
        return model_selection.student_interval(self.value(metric), error, n_clusters, extremes)

    def difference(self, name: str, own: Metric, other: Metric, less: float = 0.0) -> "model_selection.Difference":
        """Test one model's metric minus another's, after taking `less` off, which is as uncertain as it is large."""
        found = self.value(own) - self.value(other) - less
        if name in self.without_interval:
            return model_selection.Difference(found)
        if isinstance(own, Mean) and isinstance(other, Mean):
            influences = own.influences() - other.influences()
            error, n_clusters = self._error(own, influences, own.shares + other.shares, own.doubts() - other.doubts())
            error = None if error is None else float(np.hypot(error, less))
            tested = model_selection.Difference.tested(0.0 if abs(found) < 1e-12 else found, error, n_clusters)
            if own.weights is not None:
                return tested
            return tested.counting(own.values * 1.0 - other.values, metrics.named_metric(name).sign)
        own_of_clusters = self._of_clusters(lambda units: own(units) - less)
        return model_selection.Difference.of_metrics(own_of_clusters, self._of_clusters(other), len(self._groups), less)

    def verdict(self, tested_on: str, optimism: float = 0.0) -> Verdict:
        """`optimism` is how much choosing the model on these units has flattered it."""
        name = self.main_metric
        own = self.metrics[name]
        sign = metrics.named_metric(name).sign
        shift = sign * optimism
        rivals = dict(filter(None, [self.baseline(name)]))
        rivals |= {rival: found[name] for rival, found in self.rivals.items() if name in found}
        differences = [self.difference(name, own, other, shift) for other in rivals.values()]
        p_values = model_selection.holm([difference.p_value for difference in differences])
        tested = [
            Rival(rival, self.value(other), sign * difference.difference, p_value)
            for (rival, other), difference, p_value in zip(rivals.items(), differences, p_values, strict=True)
        ]
        bounds = self.interval(name)
        shifted = None if bounds is None else _allowing_for(shift, self.value(own), bounds)
        if bounds and shifted and isinstance(own, Mean):  # A hit rate must not go below 0.
            seen = [*bounds, self.value(own) - shift, np.nanmin(own.values), np.nanmax(own.values)]
            shifted = np.clip(shifted, min(seen), max(seen)).tolist()
        return Verdict(name, self.value(own) - shift, shifted, tested, tested_on)

    @cached_property
    def _groups(self) -> Groups:
        return Groups.of(np.arange(self.n_units) if self.clusters is None else self.clusters, self.n_units)

    def _error(self, mean: Mean, influences: Floats, shares: Floats, doubts: Floats) -> tuple[float | None, int]:
        codes = self._groups.codes
        weights = np.bincount(codes, shares)
        count = int(np.count_nonzero(weights))
        if mean.alternatives is not None:  # A few queries may hold most of the corrected clicks.
            count = round(weights.sum() ** 2 / np.sum(weights**2))
        if count < _FEWEST_CLUSTERS:
            return None, count
        variance = np.sum(np.bincount(codes, influences) ** 2) * count / (count - 1)
        return float(np.sqrt(variance * self._design_effect(influences, shares) + doubts @ doubts)), count

    def _design_effect(self, influences: Floats, shares: Floats) -> float:
        if not self.shared_ids or self.clusters is None:
            return 1.0
        measured = np.flatnonzero(np.bincount(self.clusters, shares))
        totals = np.bincount(self.clusters, influences)[measured].astype(float)
        # Two kinds of id may be one thing, as a customer's id and their repeated row are.
        return max(model_selection.design_effect(totals, members[measured]) for members in self.shared_ids)

    def _of_clusters(self, metric: Metric) -> Metric:
        if self.clusters is None:
            return metric
        members = self._groups.rows_in_order()
        return lambda drawn: metric(np.concatenate([members[cluster] for cluster in drawn]))


def column_metrics(folds: Sequence[Measures], name: str) -> tuple[str, list[Metrics]]:
    """Return a remark on how a column was read, and its metrics in each fold.

    Whichever end of a column of scores does better goes first, as the lowest odds do. It is the same in all folds.
    """
    main = folds[0].main_metric
    sizes = [fold.n_units for fold in folds]
    ends = []
    for fold in folds:
        if fold.of_column is None:
            raise InputError(f"This task's answers do not fit in one column, such as {name!r}. Compare two models.")
        ends.append(fold.of_column(name))
    highest_first, *others = map(list, zip(*ends, strict=True))

    def merit(end: list[Metrics]) -> float:
        return _pooled([own[main] for own in end], sizes)(np.arange(sum(sizes)))

    if others and merit(others[0]) > merit(highest_first):
        return " (lowest first)", others[0]
    return "", highest_first


def with_column(folds: Sequence[Measures], name: str) -> list[Measures]:
    """Add a column to the rivals."""
    remark, found = column_metrics(folds, name)
    title = f"the column {name!r}{remark}"
    return [replace(fold, rivals={**fold.rivals, title: own}) for fold, own in zip(folds, found, strict=True)]


def _allowing_for(shift: float, value: float, bounds: Sequence[float]) -> list[float]:
    """Move an interval by the optimism. That is known only roughly, so its size counts as a further standard error.

    >>> np.round(_allowing_for(0.02, 0.7, (0.67, 0.73)), 3).tolist()
    [0.63, 0.73]
    """
    lower = value - shift - float(np.hypot(value - bounds[0], 2 * shift))
    upper = value - shift + float(np.hypot(bounds[1] - value, 2 * shift))
    # A search cannot have made a model look worse than it is.
    return [lower, min(upper, bounds[1])] if shift > 0 else [max(lower, bounds[0]), upper]


def _wilson_interval(share: float, error: float, n_clusters: int) -> tuple[float, float]:
    """It keeps its width when all are right. The size is that of independent units with the same error."""
    size = share * (1 - share) / error**2 if error > 0 else n_clusters
    pull = stats.t.ppf(0.975, n_clusters - 1) ** 2 / size
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return float((share + pull / 2 - margin) / (1 + pull)), float((share + pull / 2 + margin) / (1 + pull))


def pooled(folds: Sequence[Measures], name: str) -> Measures:
    """Join one metric of several folds' models, each measured on its own held-out units."""
    sizes = [fold.n_units for fold in folds]

    def joined(found: Sequence[Mapping[str, Metrics]]) -> dict[str, Metrics]:
        shared = [rule for rule in found[0] if all(name in own.get(rule, ()) for own in found)]
        return {rule: {name: _pooled([own[rule][name] for own in found], sizes)} for rule in shared}

    clusters = [fold.clusters for fold in folds if fold.clusters is not None]
    return Measures(
        {},
        sum(sizes),
        {name: _pooled([fold.metrics[name] for fold in folds], sizes)},
        rules=lambda: joined([fold.rule_metrics for fold in folds]),
        rivals=joined([fold.rivals for fold in folds]),
        clusters=np.concatenate(clusters) if len(clusters) == len(folds) else None,
        without_interval=[name] if all(name in fold.without_interval for fold in folds) else [],
    )


def _pooled(parts: list[Metric], sizes: list[int]) -> Metric:
    means = [part for part in parts if isinstance(part, Mean)]
    if len(means) == len(parts):
        return _joined(means)
    starts = np.cumsum([0, *sizes])

    def metric(units: Ints) -> float:
        fold = np.searchsorted(starts, units, side="right") - 1
        values = np.full(len(parts), np.nan)
        for number in np.unique(fold):
            with suppress(NoPreferenceError):
                values[number] = parts[number](units[fold == number] - starts[number])
        return Mean(values, np.bincount(fold, minlength=len(parts)))(np.arange(len(parts)))

    return metric


def _joined(means: Sequence[Mean]) -> Mean:
    joined = Mean(np.concatenate([mean.values for mean in means]), np.concatenate([mean.shares for mean in means]))
    if means[0].alternatives is None:
        return joined
    alternatives = zip(*(mean.alternatives or () for mean in means), strict=True)
    return replace(joined, alternatives=list(map(_joined, alternatives)))


def confusion_of(true: Array, predicted: Array, names: list[str]) -> tuple[Floats, list[str]] | None:
    """Count the rows at [true, predicted], which number the names, unless there are too many names to show."""
    if len(names) > 20:
        return None
    is_true, is_predicted = (np.reshape(codes, (-1, 1)) == np.arange(len(names)) for codes in (true, predicted))
    return is_true.T.astype(float) @ is_predicted, names
