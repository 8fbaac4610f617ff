"""The pages of `evaluate` and `backtest`."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from preflearn import metrics, report
from preflearn._utils.types import Floats
from preflearn.report import Chart, Matrix, Ranges, Rows, Section
from preflearn.tables._measures import Measures
from preflearn.tables.pages._common import page_of, step_after

if TYPE_CHECKING:
    from preflearn.tables._backtest import Backtest
    from preflearn.tables._evaluation import Evaluation

_AUDIT = "The model gets as many places in each pool as were filled. A high impact ratio proves no fairness."
_WEIGHTS = "What raises the score, and what lowers it. Numbers count per standard deviation, except in choice models."


def evaluation_page(title: str, result: "Evaluation", measures: Measures, weights: Mapping[str, float]) -> str:
    sections = []
    if result.metrics:
        table = result.intervals()
        names = list(map(metrics.spoken, table["metric"]))
        remarks = ["" if value is None else f"baseline {report.figure(value)}" for value in table["baseline"]]
        columns = [table[name] for name in ("value", "lower", "upper", "baseline")]
        # Each has its own unit, and so its own scale, unless all are shares.
        are_shares = max(abs(value or 0) for column in columns for value in column) <= 1
        parts = [slice(None)] if are_shares else [slice(row, row + 1) for row in range(len(table))]
        blocks = [Ranges(names[own], *(column[own] for column in columns), remarks=remarks[own]) for own in parts]
        note = f"The model's {', '.join(names)}. The bars are 95% intervals, and the orange marks the baseline."
        sections.append(Section("How good it is", note, blocks))
    if result.audit is not None:
        sections.append(Section("Selection rates", _AUDIT, [Rows(result.audit)]))
    if measures.examination is not None:
        seen = measures.examination.table()
        curve = Ranges([f"position {n}" for n in seen["position"]], *seen[:, 1:], written=report.percent)
        note = "The position bias that the scores allow for: how often a result is seen, beside one at the top."
        sections.append(Section("The chance of being seen", note, [curve]))
    if measures.answers is not None:
        sections += _chance_sections(measures.answers)
    if measures.confusion is not None:
        sections.append(_confusion(*measures.confusion))
    sections += (Section(name, "", [Rows(rows)]) for name, rows in measures.tables().items())
    if weights:
        sections.append(Section("The largest weights", _WEIGHTS, [Ranges(list(weights), list(weights.values()))]))
    size, *verdict = result.notes
    step = step_after(result.verdict)
    if measures.cautions:
        step = "Settle the warning below before you trust these figures."
    return page_of(title, result, verdict or [size], step, sections, Task=result.task, Size=size)


def _chance_sections(answers: metrics.Answers) -> Iterator[Section]:
    note = "The surest answers are taken first. The more you take, the fewer of them are right."
    yield Section("How many need no review?", note, [Chart.drawn(lambda ax: report.plot_coverage(answers, ax))])
    note = "On the line, a stated chance can be taken at its word. "
    note += f"The calibration error is {answers.calibration_error():.3f}."
    yield Section("Do the chances come true?", note, [Chart.drawn(lambda ax: report.plot_calibration(answers, ax))])


def _confusion(counts: Floats, names: list[str]) -> Section:
    totals = counts.sum(axis=1)
    if len(names) <= report.MOST_MATRIX_NAMES:
        shares = np.divide(counts, totals[:, None], out=np.full(counts.shape, np.nan), where=counts > 0)
        note = "A row for each true answer, with the share of it that got each column's answer."
        return Section("Confusion", note, [Matrix(names, shares, totals)])
    answered = [
        ", ".join(f"{names[j]} ({row[j]:,.0f})" for j in np.argsort(-row, kind="stable") if row[j]) for row in counts
    ]
    return Section(
        "Confusion", "", [Rows(pl.DataFrame({"true": names, "rows": totals.astype(int), "answered": answered}))]
    )


def backtest_page(title: str, result: "Backtest") -> str:
    rows = result.rows
    verdict = result.verdict
    names = ["the model", *(rival.name for rival in verdict.rivals)]
    lower, upper = ([bound, *[None] * len(verdict.rivals)] for bound in verdict.bounds or (None, None))
    hits = Ranges(names, [verdict.score, *(rival.score for rival in verdict.rivals)], lower, upper)
    sections = [Section("Hit rate", "Each pool is ranked by a model of the pools before it.", [hits])]
    for metric in ("hit_rate", "pairwise_accuracy"):
        chart = Chart.drawn(lambda ax: report.plot_backtest(rows, ax, metric=metric))  # noqa: B023
        sections.append(Section(f"{metrics.spoken(metric).capitalize()} over time", "", [chart]))
    if "experts" in rows.columns:
        note = "Each expert has learned from one stretch of the past."
        sections.append(Section("Which experts voted", note, [Chart.drawn(lambda ax: report.plot_experts(rows, ax))]))
    sections.append(Section("All pools", "", [Rows(rows.rename({"cumulative": "mean so far"}))]))
    size, *lines = result.notes
    return page_of(title, result, lines, step_after(verdict), sections, Size=size)
