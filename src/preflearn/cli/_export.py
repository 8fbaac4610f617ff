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
    unmatched: Annotated[
        Literal["zero", "right", "missing"] | None,
        typer.Option(
            help="For trees in elasticsearch: what the plugin does with a feature that does not match. OpenSearch up "
            "to 3.1: zero; 3.2 to 3.7: right; later: missing. Elasticsearch's plugin: zero before 2024, then missing."
        ),
    ] = None,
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
    notes = preflearn.export(
        estimator, output, format, feature_names=lines, labels=job.score_names(), unmatched=unmatched
    )
    for line in (f"Wrote {output}.", *notes):
        tell(line)
