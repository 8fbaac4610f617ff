"""`preflearn inspect`"""

from pathlib import Path
from typing import Annotated

import typer

from preflearn._utils.errors import InputError
from preflearn.cli import _options as shared
from preflearn.cli._console import show_results, tell


def inspect(
    context: typer.Context,
    model: shared.Model,
    data: Annotated[Path | None, typer.Argument(metavar="[DATA]", help="Rows for --why, or for importances.")] = None,
    output: shared.Output = None,
    as_json: shared.Json = False,
    top: Annotated[int | None, typer.Option(min=1, metavar="N", help="Keep the N largest.")] = None,
    names: Annotated[Path | None, typer.Option(metavar="FILE", help="SVMlight features' names, a line each.")] = None,
    why: Annotated[
        tuple[str, str] | None, typer.Option(metavar="A B", help="Why A is above B, by id or else row number.")
    ] = None,
    within: Annotated[str | None, typer.Option("--in", metavar="GROUP", help="For --why: the group of both.")] = None,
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
    """Show what a model was trained on, and what it learned.

    \b
    Examples:
      preflearn inspect model.plm --top 10
      preflearn inspect model.plm new.csv --why ann bob
    """
    import polars as pl

    from preflearn.io import read_table
    from preflearn.jobs import facts_of, learned_table, names_of, open_model, why_above

    own = ("model", "data", "output", "as_json", "top", "names", "why", "within")
    options, settings = shared.split_options(context.params, *own)
    if (why and data is None) or (within is not None and not why):
        raise InputError("--why needs the file with the two rows after the model, and --in needs --why.")
    shared.check_output(output, [model, data, names])
    estimator, job = open_model(model)
    options = shared.prepare_job(context, job, settings, options)
    table = None if data is None else read_table([data], options, multilabel=job.has_label_sets)
    features = names_of(estimator, names)
    found: pl.DataFrame | None
    if why and table is not None:
        lines, (found, note) = [], why_above(job, estimator, features, table, why, within)
    else:
        lines, (found, note) = facts_of(job, estimator, features), learned_table(job, estimator, features, table)
    for line in filter(None, [*lines, note]):
        tell(line)
    facts = {"task": job.task, "training_rows": job.learned.n_rows, "held_out": job.learned.estimate, "notes": lines}
    if found is not None or as_json:
        found = pl.DataFrame() if found is None else found.head(top or len(found))
        show_results(found, output, facts if as_json else None)
