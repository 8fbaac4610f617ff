"""`preflearn predict`"""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from preflearn import io, tables
from preflearn._utils.errors import InputError
from preflearn.cli._arguments import (
    Data,
    Given,
    Model,
    NewRowReadingFlags,
    Output,
    RowNameFlags,
    check_output,
    open_model,
)
from preflearn.cli._console import progress_bars, show_parts, tell, write_page
from preflearn.cli._flags import Flags


def predict(
    model: Model,
    data: Data,
    output: Output = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Also write a page: a shortlist with reasons, or the shares."),
    ] = None,
    trec: Annotated[bool, typer.Option("--trec", help="For rank and select: write a TREC run.")] = False,
    items: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For recommend: a table with a row per item.")
    ] = None,
    *,
    request: Annotated[Given, Flags(tables.Predicting)],
    roles: RowNameFlags,
    reading: NewRowReadingFlags,
) -> None:
    """Columns are matched by name. Results keep the input's ids, and without --top or --sort its order.

    \b
    Example:
      preflearn predict model.plm new.csv --top 3 -o shortlist.csv
    """
    if trec and (report is not None or tables.Predicting(**request).wants_chances):
        raise InputError("A TREC run has no room for chances. Leave out `trec`, or the flags that ask for them.")
    check_output(output, "a TREC run" if trec else "a table")
    check_output(report, "a page")
    fitted = open_model(model)
    options = {"items": items, "reading": io.Reading(**reading), **request, **roles}
    if report is not None:
        with progress_bars():
            shortlist = fitted.shortlist(data, **options)
        tell(*shortlist.read_as)
        kind = "Shares of" if request.keys() & {"shares", "sweep"} else "Shortlist from"
        write_page(report, shortlist, f"{kind} {data[0].name}")
        return show_parts([shortlist.rows], output)
    read_as: list[str] = []
    with progress_bars():
        parts = fitted.predict_parts(data, read_as=read_as, **options)
        parts = itertools.chain([next(parts)], parts)
    tell(*read_as)
    return _show_run(parts, output) if trec else show_parts(parts, output)


def _show_run(parts: Iterator[Any], output: Path | None) -> None:
    import polars as pl

    results = pl.concat(parts)  # A run is sorted by query.
    if results.columns[2:4] != ["score", "rank"] or results.columns[1] == "row":
        raise InputError(
            "`trec` needs a ranking model, and rows with a query and an id. Name them with `group` and `id`."
        )
    run = io.format_trec_run(results[:, 0].to_numpy(), results[:, 1].to_numpy(), results["score"].to_numpy())
    if output is None or str(output) == "-":
        print(run, end="")
    else:
        io.write_bytes(output, run.encode())
