"""`preflearn predict`"""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from preflearn._utils.errors import InputError
from preflearn.cli import _options as shared
from preflearn.cli._console import progress_bars, show_parts, write_page


def predict(
    context: typer.Context,
    model: shared.Model,
    data: shared.Data,
    output: shared.Output = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a shortlist with reasons.")
    ] = None,
    sort: Annotated[bool, typer.Option("--sort", help="Put each list best first.")] = False,
    top: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="K", help="Keep the K best rows of each group, labels of each row, or items of each user."
        ),
    ] = None,
    explain: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Name the N features that weighed most, in a linear model or trees."),
    ] = None,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Add each answer's chance.")] = False,
    places: Annotated[
        int | None,
        typer.Option(min=1, metavar="K", help="For rank and select: each pool has K places, so its chances sum to K."),
    ] = None,
    accept: Annotated[
        float | None,
        typer.Option(metavar="P", help="Mark the surest answers, of which this share should be right, such as 0.9."),
    ] = None,
    trec: Annotated[bool, typer.Option("--trec", help="For rank and select: write a TREC run.")] = False,
    shares: Annotated[bool, typer.Option("--shares", help="For choice: each option's share of all the sets.")] = False,
    similar: Annotated[bool, typer.Option("--similar", help="For recommend: items like the listed ones.")] = False,
    items: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For recommend: a table with a row per item.")
    ] = None,
    group: shared.Group = None,
    id: shared.Id = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    na: shared.Na = None,
    header_rows: shared.HeaderRows = None,
    dates: shared.Dates = None,
    index_base: shared.IndexBase = None,
) -> None:
    """Apply a model to new rows.

    Columns are matched by name. Results keep the input's ids, and without --sort its order.

    \b
    Example:
      preflearn predict model.plm new.csv --top 3 --sort -o shortlist.csv
    """
    import polars as pl

    from preflearn.io import format_trec_run, write_bytes
    from preflearn.jobs import best_first, list_column, open_model, predict_files, prepare_shortlist

    options, settings = shared.split_options(
        context.params, "model", "data", "output", "report", "sort", "top", "explain", "trec"
    )
    if trec and settings.keys() & {"probabilities", "places", "accept"}:
        raise InputError("A TREC run has no room for chances. Leave out --trec, or the flags that ask for them.")
    shared.check_output(output, [model, items, *data], "a TREC run" if trec else "a table")
    shared.check_output(report, [model, items, *data], "a page")
    estimator, job = open_model(model)
    if items is not None and job.task != "recommend":
        raise InputError(f"--items does not apply to predicting for the task {job.task}. Pass the items as DATA.")
    with progress_bars():
        options = shared.prepare_job(context, job, settings, options)
        if report is not None and not trec:
            explain = prepare_shortlist(job, estimator, explain)
        parts = predict_files(job, estimator, data, options, top, explain, id)
        first = next(parts)
    parts = itertools.chain([first], parts)
    if sort or report is not None:
        results = pl.concat(parts)
        ordered = best_first(job, results)
        if report is not None:
            from preflearn.report import shortlist_page

            title, lists = f"Shortlist from {data[0].name}", list_column(job, ordered)
            write_page(report, shortlist_page(title, ordered, lists, job.quality(estimator)))
        parts = iter([ordered if sort else results])
    if not trec:
        return show_parts(parts, output)
    if first.columns[2:4] != ["score", "rank"]:
        raise InputError(
            "--trec needs a ranking model, and rows with a query and an id. Name them with --group and --id."
        )
    results = pl.concat(parts)  # A run is sorted by query.
    run = format_trec_run(results[:, 0].to_numpy(), results[:, 1].to_numpy(), results["score"].to_numpy())
    if output is None or str(output) == "-":
        return print(run, end="")
    return write_bytes(output, run.encode())
