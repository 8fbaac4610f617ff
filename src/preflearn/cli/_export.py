"""`preflearn export`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from preflearn._utils.errors import InputError
from preflearn.cli import _options as shared
from preflearn.cli._console import tell

_KINDS = {"onnx": "ONNX", "sql": "SQL"}


def export(
    model: shared.Model,
    format: Annotated[
        Literal["onnx", "json", "sql", "solr", "elasticsearch"],
        typer.Option(help="onnx takes any scorer, json and sql a linear one, and the search engines that or trees."),
    ],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The file to write.")],
    names: Annotated[Path | None, typer.Option(metavar="FILE", help="SVMlight features' names, a line each.")] = None,
) -> None:
    """Write a model for another system.

    Scaling, gaps and categories are folded in, so that it scores raw columns.

    \b
    Examples:
      preflearn export model.plm --format onnx -o model.onnx
      preflearn export model.plm --format solr --names features.txt -o ranker.json
    """
    import preflearn
    from preflearn.io import read_text
    from preflearn.jobs import open_model

    if str(output) == "-":
        raise InputError("export writes a file, not standard output. Name one with -o.")
    shared.check_output(output, [model, names], _KINDS.get(format, "JSON"))
    estimator, job = open_model(model)
    lines = None if names is None else [line.strip() for line in read_text(names).decode().rstrip().splitlines()]
    notes = preflearn.export(estimator, output, format, feature_names=lines, labels=job.score_names())
    for line in (f"Wrote {output}.", *notes):
        tell(line)
