"""`preflearn evaluate`"""

import json
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from preflearn._utils.errors import InputError, counted
from preflearn.cli import _options as shared
from preflearn.cli._console import progress_bars, show_table, tell, write_page

if TYPE_CHECKING:
    from preflearn.io import ReadOptions
    from preflearn.jobs import Evaluation, Job

Metric = Annotated[str | None, typer.Option(metavar="NAME", help="Only this metric, such as ndcg@20 or map.")]
K = Annotated[int | None, typer.Option("-k", "--k", min=1, metavar="K", help="How many places count.")]
Empty = Annotated[
    Literal["skip", "zero", "one"] | None,
    typer.Option(help="What a query with nothing relevant counts as. By default skip; for --trec, zero."),
]
Gain = Annotated[
    Literal["exponential", "linear"] | None, typer.Option(help="What a grade is worth in NDCG. Not for --trec.")
]
Relevant = Annotated[float | None, typer.Option(metavar="GRADE", help="The lowest grade that is relevant.")]
Missing = Annotated[
    Literal["zero", "skip"] | None,
    typer.Option(help="What a judged query counts as if the run lacks it. By default zero."),
]


def evaluate(
    context: typer.Context,
    model: shared.Model,
    data: shared.Data,
    as_json: shared.Json = False,
    report: shared.Report = None,
    per_query: shared.PerQuery = None,
    metric: Metric = None,
    k: K = None,
    empty: Empty = None,
    gain: Gain = None,
    relevant: Relevant = None,
    target: shared.Target = None,
    secondary: shared.Secondary = None,
    group: shared.Group = None,
    id: shared.Id = None,
    items: shared.Items = None,
    first: shared.First = None,
    second: shared.Second = None,
    scores: shared.Scores = None,
    audit: Annotated[
        str | None, shared.column_option("--audit", "For rank and select: show selection rates by this column.")
    ] = None,
    negative: shared.Negative = None,
    trec: Annotated[bool, typer.Option("--trec", help="MODEL is a TREC run, and DATA its qrels.")] = False,
    missing: Missing = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    na: shared.Na = None,
    header_rows: shared.HeaderRows = None,
    joined_by: shared.JoinedBy = None,
    dates: shared.Dates = None,
    index_base: shared.IndexBase = None,
) -> None:
    """Measure a model on rows whose answers are known.

    Columns have the roles that they had in training, unless named here.

    \b
    Example:
      preflearn evaluate model.plm test.txt --json
    """
    own = ("model", "data", "as_json", "report", "trec", "per_query", "metric")
    options, settings = shared.split_options(context.params, *own)
    shared.check_output(report, [model, items, *data], "a page")
    shared.check_output(per_query, [model, items, *data])
    if trec:
        if len(data) > 1 or report is not None:
            raise InputError("--trec takes a run and one qrels file, and writes no report. Leave out the rest.")
        return _show("trec", measured_run(model, data[0], settings, metric), per_query, as_json)
    with progress_bars():
        estimator, job, found = measured(context, model, data, options, settings, metric)
        page = None if report is None else _page(f"{model.name} on {data[0].name}", estimator, job, found, data)
    if report is not None and page is not None:
        write_page(report, page)
    return _show(job.task, found, per_query, as_json)


def measured(
    context: typer.Context,
    model: Path,
    data: list[Path],
    options: "ReadOptions",
    settings: dict[str, Any],
    metric: str | None,
) -> tuple[Any, "Job", "Evaluation"]:
    from preflearn.io import read_table
    from preflearn.jobs import open_model

    estimator, job = open_model(model)
    options = shared.prepare_job(context, job, settings, options)
    job.settings.measure = _metric_name(metric, settings.get("k"))
    found = job.measure(estimator, read_table(data, options, multilabel=job.has_label_sets))
    if metric is not None and "hit" in metric.lower():  # Other short names are plain in their full ones.
        found = found.renamed("top_k_overlap", "hit_rate")
    for caution in _cautions(job, data):
        warnings.warn(f"{model}: {caution}", stacklevel=2)
    return estimator, job, found


def measured_run(run: Path, qrels: Path, settings: dict[str, Any], metric: str | None) -> "Evaluation":
    from preflearn.jobs import evaluate_run

    if settings.keys() - {"missing", "k", "empty", "relevant"}:
        raise InputError("--trec takes --metric, --k, --empty, --relevant and --missing. Leave out the rest.")
    name = _metric_name(metric, settings.get("k"))
    if name is not None and (k := name.partition("@")[2]).isdecimal():
        settings = settings | {"k": int(k)}
    found = evaluate_run(run, qrels, **settings)
    return found if name is None else found.only(name)


def _metric_name(metric: str | None, k: int | None) -> str | None:
    from preflearn.model_selection import full_name

    if metric is not None and k is not None and "@" in metric:
        raise InputError(f"{metric} has its cut-off already. Leave out --k.")
    return metric and full_name(metric) + (f"@{k}" if k else "")


def _cautions(job: "Job", data: list[Path]) -> list[str]:
    from preflearn.jobs import seen_in_training

    names = seen_in_training(job, data)
    return (
        [f"The model was trained on {names[0]}, so these figures are too good. Use rows that it has not seen."]
        if names
        else []
    )


def _page(title: str, estimator: Any, job: "Job", found: "Evaluation", data: list[Path]) -> str:
    from preflearn.jobs import audit_lines, largest_weights, with_impact_ratios
    from preflearn.report import evaluation_page

    audit = None if found.audit is None else with_impact_ratios(found.audit)
    tables = {f"Selection rates by {job.settings.audit}": audit, "The worst groups": found.worst} | found.errors()
    return evaluation_page(
        title,
        {"task": job.task} | found.counts,
        found.table(),
        main=found.main_metric,
        cautions=_cautions(job, data) + ([] if audit is None else audit_lines(audit)),
        answers=found.answers,
        tables={name: rows for name, rows in tables.items() if rows is not None},
        confusion=found.confusion,
        weights=largest_weights(estimator, job.learned.labels),
    )


def _show(task: str, found: "Evaluation", per_query: Path | None, as_json: bool) -> None:
    import polars as pl

    from preflearn.jobs import audit_lines, with_impact_ratios

    metrics, rivals, audit = found.values(), found.rival_values(), found.audit
    if per_query is not None:
        if (units := found.by_unit()).width == 1:
            raise InputError("None of these metrics has a value per query or row. Use predict for the answers.")
        show_table(units, per_query)
        if str(per_query) == "-":
            return
    if as_json:
        more: dict[str, Any] = {} if audit is None else {"audit": with_impact_ratios(audit).to_dicts()}
        if found.answers is not None:
            more["calibration_error"] = found.answers.calibration_error()
        print(json.dumps({"task": task, "counts": found.counts, "metrics": metrics} | more | rivals, indent=2))
        return
    tell(", ".join(counted(count, name.replace("_", " ")) for name, count in found.counts.items()))
    show_table(pl.DataFrame({"metric": list(metrics), "value": list(metrics.values())}))
    for rival, values in rivals.items():
        tell(f"By {rival} alone: " + ", ".join(f"{name} {value:.4f}" for name, value in values.items()))
    if audit is not None:
        print()
        show_table(audit)
        for line in audit_lines(with_impact_ratios(audit)):
            tell(line)
