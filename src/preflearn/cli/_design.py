"""`preflearn design`"""

from pathlib import Path
from typing import Annotated

import typer

from preflearn import io, tables
from preflearn.cli import _arguments as shared
from preflearn.cli._console import show
from preflearn.cli._flags import Flags


def design(
    levels: Annotated[
        Path, typer.Argument(metavar="LEVELS", help="The columns attribute and level; or for MaxDiff, a list of items.")
    ],
    output: shared.Output = None,
    as_json: shared.Json = False,
    *,
    options: Annotated[shared.Given, Flags(tables.Designing)],
    reading: shared.PlainReadingFlags,
) -> None:
    """It is balanced and D-efficient. Field it with ask --design.

    \b
    Example:
      preflearn design levels.csv --sets 10 --options 3 --versions 6 -o design.csv
    """
    shared.check_output(output)
    show(tables.design_choices(levels, reading=io.Reading(**reading), **options), output, as_json)
