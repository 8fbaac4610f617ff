"""What an evaluation's report adds to its figures: intervals, a baseline, and the weightiest features."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy import stats

from preflearn._utils.errors import NoPreferenceError
from preflearn.io import FileError, Table
from preflearn.jobs._job import Job, Report, feature_names, last_step
from preflearn.targets import Groups

_PARTS = 10
_FEATURES = 15


def metric_table(job: Job, model: Any, table: Table, report: Report) -> pl.DataFrame:
    """Intervals come from the spread of each metric over ten disjoint parts, which keep groups and users whole."""
    units = Groups.of(job.units(table), len(table))
    part = np.random.default_rng(0).permutation(len(units))[units.codes] % _PARTS
    parts = []
    for number in np.unique(part):
        with suppress(NoPreferenceError, FileError):  # A part may lack the rows that settle how the file reads.
            parts.append(job.evaluate(model, table.filter(part == number)).metrics)
    baseline, rows = replace(job, is_blind=True).evaluate(model, table).metrics, []
    for name, value in report.metrics.items():
        values = [found[name] for found in parts if name in found]
        reach = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values) if len(values) > 2 else None
        bounds = (None, None) if reach is None else (float(value - reach), float(value + reach))
        rows.append((name, float(value), *bounds, float(baseline[name])))
    return pl.DataFrame(
        rows,
        schema={"metric": pl.String} | dict.fromkeys(("value", "lower", "upper", "baseline"), pl.Float64),
        orient="row",
    )


def weightiest_features(job: Job, model: Any) -> dict[str, float]:
    machine = last_step(model)
    if not hasattr(machine, "coef_"):
        return {}
    weights, names = np.atleast_2d(machine.coef_), feature_names(model)
    labels = job.settings.get("labels") or getattr(machine, "classes_", [])
    labels = labels if len(labels) == len(weights) else range(len(weights))
    largest = np.unravel_index(np.argsort(-np.abs(weights), axis=None)[:_FEATURES], weights.shape)
    return {
        (f"{labels[label]}: " if len(weights) > 1 else "")
        + str(f"x{column}" if names is None else names[column]): float(weights[label, column])
        for label, column in zip(*largest, strict=True)
    }
