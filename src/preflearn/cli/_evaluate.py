"""`preflearn evaluate`"""

from typing import Annotated

import typer

from preflearn import io, tables
from preflearn._utils.errors import InputError
from preflearn.cli import _arguments as shared
from preflearn.cli._console import progress_bars, show, show_table, write_page
from preflearn.cli._flags import Flags


def evaluate(
    model: shared.Model,
    data: shared.Data,
    as_json: shared.Json = False,
    report: shared.Report = None,
    per_query: shared.PerQuery = None,
    items: shared.Items = None,
    trec: Annotated[bool, typer.Option("--trec", help="MODEL is a TREC run, and DATA its qrels.")] = False,
    *,
    request: Annotated[shared.Given, Flags(tables.Measuring)],
    roles: shared.RoleFlags,
    reading: shared.ReadingFlags,
) -> None:
    """It is set against the best rule that needs no model.

    \b
    Example:
      preflearn evaluate model.plm test.txt --json
    """
    shared.check_output(report, "a page")
    shared.check_output(per_query)
    if trec:
        if len(data) > 1 or report or items or reading:
            raise InputError("`trec` takes a run and one qrels file, and writes no report. Leave out the rest.")
        found = tables.evaluate_run(model, data[0], **request, **roles)
    else:
        with progress_bars():
            found = shared.open_model(model).evaluate(
                data, items=items, reading=io.Reading(**reading), **request, **roles
            )
    write_page(report, found, f"{model.name} on {data[0].name}")
    if per_query is not None:
        show_table(found.by_unit(), per_query)
        if str(per_query) == "-":
            return
    show(found, None, as_json)
    if found.audit is not None and not as_json:
        if found.metrics:
            print()
        show_table(found.audit)
