"""`preflearn evaluate`"""

import json
from typing import Annotated

import typer

from preflearn.cli import _options as shared
from preflearn.cli._console import progress_bars, show_table, tell


def evaluate(
    context: typer.Context,
    model: shared.Model,
    data: shared.Data,
    as_json: shared.Json = False,
    target: shared.Target = None,
    secondary: shared.Secondary = None,
    group: shared.Group = None,
    id: shared.Id = None,
    items: shared.Items = None,
    first: shared.First = None,
    second: shared.Second = None,
    audit: Annotated[str | None, shared.column_option("--audit", "Show selection rates by this column.")] = None,
    negative: shared.Negative = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    dates: shared.Dates = None,
    index_base: shared.IndexBase = None,
) -> None:
    """Measure a model on rows whose answers are known.

    Columns have the roles that they had in training, unless named here.

    \b
    Example:
      preflearn evaluate model.plm test.txt --json
    """
    import polars as pl

    from preflearn.io._reading import read_table
    from preflearn.jobs._registry import open_model

    options, settings = shared.split_options(context.params, "model", "data", "as_json")
    estimator, job = open_model(model, settings)
    with progress_bars():
        shared.prepare_job(context, job, settings, options)
        report = job.evaluate(estimator, read_table(data, options, multilabel=job.has_label_sets))
    if as_json:
        audited = {} if report.audit is None else {"audit": report.audit.to_dicts()}
        print(json.dumps({"task": job.task, "counts": report.counts, "metrics": report.metrics} | audited, indent=2))
    else:
        tell(", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in report.counts.items()))
        show_table(pl.DataFrame({"metric": list(report.metrics), "value": list(report.metrics.values())}))
        if report.audit is not None:
            print()
            show_table(report.audit)
