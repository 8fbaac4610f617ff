"""`preflearn compare`"""

from pathlib import Path
from typing import Annotated

import typer

from preflearn import io, tables
from preflearn._utils.errors import InputError
from preflearn.cli import _arguments as shared
from preflearn.cli._console import progress_bars, show, show_table
from preflearn.cli._flags import Flags


def compare(
    files: Annotated[list[Path], typer.Argument(metavar="MODEL... DATA", help="Models, then one data file.")],
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Scores or answers that you have already, as a rival. May be repeated."),
    ] = None,
    output: shared.Output = None,
    as_json: shared.Json = False,
    per_query: shared.PerQuery = None,
    items: shared.Items = None,
    trec: Annotated[bool, typer.Option("--trec", help="The models are TREC runs, and DATA their qrels.")] = False,
    *,
    request: Annotated[shared.Given, Flags(tables.Measuring, without=("audit",))],
    roles: shared.RoleFlags,
    reading: shared.ReadingFlags,
) -> None:
    """Each is set against the first. Intervals are 95%, paired, and by group.

    \b
    Examples:
      preflearn compare old.plm new.plm test.txt --metric ndcg@10
      preflearn compare model.plm test.csv --column todays_score
      preflearn compare --trec bm25.run model.run qrels.txt
    """
    *paths, data = files
    if len(set(files)) < len(files):
        raise InputError("Name two or more different models, and then the data.")
    shared.check_output(output)
    shared.check_output(per_query)
    if trec:
        if column or items or reading:
            raise InputError("`trec` takes runs and one qrels file. Leave out the rest.")
        found = tables.compare_runs(paths, data, **request, **roles)
    else:
        models = {str(path): shared.open_model(path) for path in paths}
        options = {"items": items, "reading": io.Reading(**reading), **request, **roles}
        with progress_bars():
            found = tables.compare(models, data, columns=column or (), **options)
    if per_query is not None:
        show_table(found.by_unit(), per_query)
    show(found, output, as_json)
