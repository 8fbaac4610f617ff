"""A model, measured on rows whose answers are known."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from preflearn._utils.errors import InputError, counted
from preflearn._utils.progress import report_progress
from preflearn.io import Table
from preflearn.metrics import Answers
from preflearn.tables._audit import Audit
from preflearn.tables._fingerprints import overlap_warning
from preflearn.tables._inspection import largest_weights
from preflearn.tables._measures import Measures
from preflearn.tables._problem import Problem
from preflearn.tables._requests import Measuring
from preflearn.tables._result import Result
from preflearn.tables._trained import Trained
from preflearn.tables._verdict import Verdict
from preflearn.tables.problems._clicks import suited_to

_PRECISIONS = (0.7, 0.8, 0.9)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Evaluation(Result):
    """The result of `TableModel.evaluate`."""

    task: str
    counts: dict[str, int]
    metrics: dict[str, float]
    """Each metric's value, by its name."""
    verdict: Verdict | None
    """The main metric with its interval, set against the baseline and any columns."""
    audit: pl.DataFrame | None
    """The selection rates, if an audit was asked for."""
    _measures: Measures
    _weights: Callable[[], dict[str, float]] = dict

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints as JSON."""
        measures = self._measures
        found: dict[str, Any] = {"task": self.task, "counts": self.counts, "metrics": self.metrics, **measures.facts}
        if self.verdict is not None:
            found["verdict"] = self.verdict.to_dict()
        if self.audit is not None:
            found["audit"] = self.audit.to_dicts()
        if measures.examination is not None:
            found["position_bias"] = measures.examination.table().to_dicts()
        if measures.answers is not None:
            found["calibration_error"] = measures.answers.calibration_error()
            found["without_review"] = _shares_without_review(measures.answers)
        for name, own in {**measures.rule_metrics, **measures.rivals}.items():
            found[name.strip('"')] = {metric: measures.value(own[metric]) for metric in self.metrics if metric in own}
        return found

    def by_unit(self) -> pl.DataFrame:
        """Return the metrics of each query, user or row."""
        units = self._measures.by_unit()
        if units.width == 1:
            raise InputError("None of these metrics has a value per query or row. Use predict for the answers.")
        return units

    def intervals(self) -> pl.DataFrame:
        """Return each metric's value, its 95% interval, and the value of its baseline."""
        measures = self._measures
        rows = []
        for done, (name, value) in enumerate(self.metrics.items()):
            report_progress("Intervals", done / len(self.metrics), name)
            rule = measures.baseline(name)
            rows.append((name, value, *(measures.interval(name) or (None, None)), rule and measures.value(rule[1])))
        schema = {"metric": pl.String} | dict.fromkeys(("value", "lower", "upper", "baseline"), pl.Float64)
        return pl.DataFrame(rows, schema=schema, orient="row")

    def page(self, title: str = "Evaluation") -> str:
        """Return a self-contained HTML page."""
        from preflearn.tables.pages._evaluation import evaluation_page

        return evaluation_page(title, self, self._measures, self._weights())


def _shares_without_review(answers: Answers) -> dict[str, float]:
    curve = answers.acceptance()
    return {str(precision): curve.at(precision)[1] for precision in _PRECISIONS}


def _review_notes(answers: Answers | None) -> list[str]:
    if answers is None:
        return []
    what = "the answers" if answers.is_one_per_row else "the true ones"
    shares = _shares_without_review(answers).values()
    if not any(shares):
        return ["All answers need review: not even the surest are right 7 times in 10."]
    first, second, third = (f"{share:.0%}" for share in shares)
    return [
        f"Taking the surest first, {first} of {what} need no review if 7 in 10 must be right, {second} for 8 in 10, "
        f"and {third} for 9 in 10."
    ]


def evaluate(problem: Problem, trained: Trained, table: Table, request: Measuring, paths: list[Path]) -> Evaluation:
    problem = suited_to(problem, table, trained.recipe.features)
    audit = problem.audit(trained, table, request) if request.audit else None
    if audit is not None and not problem.has_targets(table):
        measures = Measures({"rows": len(table)}, len(table), {})
    else:
        table = problem.usable_rows(table, trained.recipe.features, trained)
        measures = problem.evaluate(trained, table, request).only(request.full_metric)
    if measures.ids is None and measures.n_units == len(table):
        measures = replace(measures, ids=problem.row_names(table))
    if overlap := overlap_warning(trained.training, paths, measures.fingerprints):
        measures = replace(measures, cautions=[overlap, *measures.cautions])
    for caution in measures.cautions:
        warnings.warn(caution, stacklevel=3)
    return evaluation_of(
        problem.task,
        measures,
        audit,
        read_as=problem.read_as(trained, table),
        is_of_pandas=table.origin == "pandas",
        _weights=partial(largest_weights, problem, trained),
    )


def evaluation_of(task: str, measures: Measures, audit: Audit | None = None, **details: Any) -> Evaluation:
    values = {name: measures.value(metric) for name, metric in measures.metrics.items()}
    verdict = measures.verdict("these rows") if values else None
    lines = verdict.lines() if verdict else []
    counts = ", ".join(counted(count, name.replace("_", " ")) for name, count in measures.counts.items())
    return Evaluation(
        rows=pl.DataFrame({"metric": list(values), "value": list(values.values())}),
        notes=[counts, *lines, *_review_notes(measures.answers), *measures.notes, *(audit.notes if audit else ())],
        task=task,
        counts=measures.counts,
        metrics=values,
        verdict=verdict,
        audit=audit.rates if audit else None,
        _measures=measures,
        **details,
    )
