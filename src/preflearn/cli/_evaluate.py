"""`preflearn evaluate`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from preflearn._utils.errors import InputError
from preflearn.cli import _options as shared
from preflearn.cli._console import progress_bars, show_table, tell, write_page

if TYPE_CHECKING:
    import polars as pl


def evaluate(
    context: typer.Context,
    model: shared.Model,
    data: shared.Data,
    as_json: shared.Json = False,
    report: shared.Report = None,
    target: shared.Target = None,
    secondary: shared.Secondary = None,
    group: shared.Group = None,
    id: shared.Id = None,
    items: shared.Items = None,
    first: shared.First = None,
    second: shared.Second = None,
    scores: shared.Scores = None,
    audit: Annotated[str | None, shared.column_option("--audit", "Show selection rates by this column.")] = None,
    negative: shared.Negative = None,
    trec: Annotated[bool, typer.Option("--trec", help="MODEL is a TREC run, and DATA its qrels.")] = False,
    missing: Annotated[
        Literal["zero", "skip"] | None, typer.Option(help="For --trec: judged queries not in the run.")
    ] = None,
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
    from preflearn.io import read_table
    from preflearn.jobs import largest_weights, open_model

    options, settings = shared.split_options(context.params, "model", "data", "as_json", "report", "trec")
    if trec:
        if len(data) > 1 or report is not None or settings.keys() - {"missing"}:
            raise InputError("--trec takes a run, one qrels file, --missing and --json. Leave out the rest.")
        return _show("trec", *_evaluate_run(model, data[0], missing or "zero"), None, as_json, {})
    shared.check_output(report, [model, items, *data], "a page")
    estimator, job = open_model(model)
    with progress_bars():
        options = shared.prepare_job(context, job, settings, options)
        table = read_table(data, options, multilabel=job.has_label_sets)
        found = job.evaluate(estimator, table)
        intervals = None if report is None else found.table()
    if report is not None and intervals is not None:
        from preflearn.report import evaluation_page

        tables = {"The worst groups": found.worst, f"Selection rates by {audit}": found.audit}
        page = evaluation_page(
            f"{model.name} on {data[0].name}",
            {"task": job.task} | found.counts,
            intervals,
            {title: rows for title, rows in tables.items() if rows is not None},
            found.confusion,
            largest_weights(estimator, job.learned.labels),
        )
        write_page(report, page)
    return _show(job.task, found.counts, found.values(), found.audit, as_json, found.rival_values())


def _evaluate_run(run: Path, qrels: Path, missing: Literal["zero", "skip"]) -> tuple[dict[str, int], dict[str, float]]:
    from preflearn.io import read_qrels, read_trec_run
    from preflearn.metrics import trec_measures

    measures = trec_measures(read_qrels(qrels), read_trec_run(run), missing=missing)
    return {name: int(measures.pop(name)) for name in ("queries", "missing_queries")}, measures


def _show(
    task: str,
    counts: dict[str, int],
    metrics: dict[str, float],
    audit: "pl.DataFrame | None",
    as_json: bool,
    rivals: dict[str, dict[str, float]],
) -> None:
    import polars as pl

    if as_json:
        audited = {} if audit is None else {"audit": audit.to_dicts()}
        print(json.dumps({"task": task, "counts": counts, "metrics": metrics} | audited | rivals, indent=2))
        return
    tell(", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items()))
    show_table(pl.DataFrame({"metric": list(metrics), "value": list(metrics.values())}))
    for rival, values in rivals.items():
        tell(f"By {rival} alone: " + ", ".join(f"{name} {value:.4f}" for name, value in values.items()))
    if audit is not None:
        print()
        show_table(audit)
