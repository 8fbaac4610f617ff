"""`preflearn aggregate`"""

from pathlib import Path
from typing import Annotated

import typer

from preflearn import io, tables
from preflearn.cli import _arguments as shared
from preflearn.cli._console import show, write_page
from preflearn.cli._flags import Flags


def aggregate(
    rankings: Annotated[Path, typer.Argument(metavar="RANKINGS", help="A PrefLib file, or a table.")],
    output: shared.Output = None,
    as_json: shared.Json = False,
    report: shared.Report = None,
    *,
    options: Annotated[shared.Given, Flags(tables.Aggregating)],
    reading: Annotated[
        shared.Given,
        Flags(io.Reading, without=("labels", "dates", "index_base", "skip_incomplete", "first_wins", "second_wins")),
    ],
) -> None:
    """It reads ballots, surveys and best-worst answers.

    \b
    Examples:
      preflearn aggregate election.toi --unranked last --method borda
      preflearn aggregate maxdiff.csv --layout best-worst
    """
    shared.check_output(output)
    shared.check_output(report, "a page")
    found = tables.aggregate(rankings, reading=io.Reading(**reading), **options)
    write_page(report, found, f"Aggregation of {rankings.name}")
    show(found, output, as_json)
