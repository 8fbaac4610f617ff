"""`preflearn export`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

import preflearn
from preflearn._utils.errors import InputError
from preflearn.cli._arguments import Model, Names, check_output, read_names
from preflearn.cli._console import tell

_KINDS = {"onnx": "ONNX", "sql": "SQL"}


def export(
    model: Model,
    format: Annotated[
        Literal["onnx", "json", "sql", "solr", "elasticsearch"],
        typer.Option(help="onnx takes any scorer, json and sql a linear one, and the search engines that or trees."),
    ],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The file to write.")],
    names: Names = None,
    unmatched: Annotated[
        Literal["zero", "right", "missing"] | None,
        typer.Option(
            help="For trees in elasticsearch: what the plugin does with a feature that does not match. OpenSearch up "
            "to 3.1: zero; 3.2 to 3.7: right; later: missing. Elasticsearch's plugin: zero before 2024, then missing."
        ),
    ] = None,
) -> None:
    """Scaling, missing values and categories are folded in, so that it scores raw columns.

    \b
    Examples:
      preflearn export model.plm --format onnx -o model.onnx
      preflearn export model.plm --format solr --names features.txt -o ranker.json
    """
    if str(output) == "-":
        raise InputError("export writes a file, not standard output. Name one with -o.")
    check_output(output, _KINDS.get(format, "JSON"))
    notes = preflearn.export(
        preflearn.load(model), output, format, feature_names=read_names(names), unmatched=unmatched
    )
    tell(f"Wrote {output}.", *notes)
