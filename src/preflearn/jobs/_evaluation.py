"""A model's answers beside the true ones, ready to be measured on any resample.

A *unit* is what counts as one independent observation: a group, a user, or else a row.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.progress import report_progress
from preflearn._utils.types import Array, Floats, Ints
from preflearn.metrics import Answers
from preflearn.model_selection import bootstrap_interval

Metric = Callable[[Ints], float]
"""Takes the numbers of some units, with repeats, and measures those."""
Metrics = dict[str, Metric]


@dataclass(frozen=True)
class Mean:
    """The mean of a value, or a row of values, per unit. NaN is left out."""

    values: Floats
    weights: Array | None = None

    @classmethod
    def by_id(cls, values: Mapping[object, float], ids: Array) -> "Mean":
        return cls(np.array([values.get(one, np.nan) for one in ids.tolist()]))

    @property
    def is_plain(self) -> bool:
        """Whether each unit has one value, and counts the same."""
        return self.weights is None and self.values.ndim == 1

    def __call__(self, units: Ints) -> float:
        values = self.values[units]
        is_known = ~np.isnan(values)
        if not is_known.any():
            raise NoPreferenceError("No row or group has a preference to measure. Check the target and the groups.")
        return float(np.average(values[is_known], weights=None if self.weights is None else self.weights[units]))


def on_rows(measure: Callable[..., float], *arrays: Array) -> Metric:
    return lambda rows: float(measure(*(array[rows] for array in arrays)))


@dataclass(frozen=True)
class Evaluation:
    counts: dict[str, int]
    n_units: int
    metrics: Metrics
    baseline: Callable[[], Metrics]
    """The same metrics, of answers that know nothing of their row."""
    without_interval: Sequence[str] = ()
    main: str | None = None
    """The metric that a verdict goes by. By default the first."""
    ids: pl.Series | None = None
    """A name for each unit."""
    answers: Answers | None = None
    errors: Callable[[], dict[str, pl.DataFrame]] = dict
    """Tables of where the model goes wrong, by their titles."""
    audit: pl.DataFrame | None = None
    worst: pl.DataFrame | None = None
    confusion: tuple[Floats, list[str]] | None = None
    rivals: Mapping[str, Metrics] = field(default_factory=dict)
    """Simple methods that are shown beside the model."""

    @classmethod
    def of(cls, counts: dict[str, int], measure: Callable[[Array], Metrics], answers: Array, /, **details: Any) -> Self:
        """Evaluate one answer per unit. The baseline gives the same answers to other units."""
        return cls(counts, len(answers), measure(answers), lambda: measure(shuffled(answers)), **details)

    def values(self) -> dict[str, float]:
        return {name: metric(np.arange(self.n_units)) for name, metric in self.metrics.items()}

    def rival_values(self) -> dict[str, dict[str, float]]:
        return {name: replace(self, metrics=metrics).values() for name, metrics in self.rivals.items()}

    @property
    def main_metric(self) -> str:
        return self.main if self.main in self.metrics else next(iter(self.metrics))

    def only(self, metric: str) -> Self:
        kept = {name: one for name, one in self.metrics.items() if metric in (name, name.split("@")[0])}
        if not kept:
            raise InputError(f"The metric {metric} does not apply here. Use one of {', '.join(self.metrics)}.")
        rivals = {rival: {name: own[name] for name in kept if name in own} for rival, own in self.rivals.items()}
        return replace(self, metrics=kept, rivals={rival: own for rival, own in rivals.items() if own})

    def renamed(self, old: str, new: str) -> Self:
        """Call a metric by another name, at whatever cut-off."""

        def named(metrics: Metrics) -> Metrics:
            return {name.replace(old, new): one for name, one in metrics.items()}

        return replace(
            self,
            metrics=named(self.metrics),
            baseline=lambda: named(self.baseline()),
            without_interval=[name.replace(old, new) for name in self.without_interval],
        )

    def unit_names(self) -> pl.Series:
        return pl.Series("unit", np.arange(1, self.n_units + 1)) if self.ids is None else self.ids

    def by_unit(self) -> pl.DataFrame:
        """Return the metrics that have a value for each query or row, beside its name."""
        means = {name: one for name, one in self.metrics.items() if isinstance(one, Mean) and one.values.ndim == 1}
        columns = [pl.Series(name, one.values * 1.0, nan_to_null=True) for name, one in means.items()]
        return pl.DataFrame([self.unit_names(), *columns])

    def table(self) -> pl.DataFrame:
        """Return each metric's value, 95% interval and baseline."""
        baseline, rows = self.baseline(), []
        for done, (name, value) in enumerate(self.values().items()):
            report_progress("Bootstrap", done / len(self.metrics), name)
            has_interval = name not in self.without_interval
            bounds = bootstrap_interval(self.metrics[name], self.n_units, value) if has_interval else None
            rows.append((name, value, *(bounds or (None, None)), baseline[name](np.arange(self.n_units))))
        schema = {"metric": pl.String} | dict.fromkeys(("value", "lower", "upper", "baseline"), pl.Float64)
        return pl.DataFrame(rows, schema=schema, orient="row")


def shuffled(answers: Array) -> Array:
    return answers[np.random.default_rng(0).permutation(len(answers))]


def confusion_of(true: Array, predicted: Array, names: list[str]) -> tuple[Floats, list[str]] | None:
    """Count the rows at [true, predicted], which number the names, unless there are too many names to show."""
    if len(names) > 20:
        return None
    is_true, is_predicted = (np.reshape(codes, (-1, 1)) == np.arange(len(names)) for codes in (true, predicted))
    return is_true.T.astype(float) @ is_predicted, names
