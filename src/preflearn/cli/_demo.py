"""`preflearn demo`"""

import shlex
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Annotated

import typer

from preflearn._utils.errors import InputError
from preflearn.cli._console import tell

_COMMANDS = (
    "train rank train.csv --target grade --group query --id document -o model.plm",
    "predict model.plm new.csv --top 3",
    "evaluate model.plm test.csv --report report.html",
)


def demo(
    context: typer.Context,
    folder: Annotated[
        Path | None, typer.Argument(metavar="[FOLDER]", help="A new or empty folder. By default a temporary one.")
    ] = None,
) -> None:
    """It writes three small tables, and runs the commands on them.

    \b
    Example:
      preflearn demo my-demo
    """
    import polars as pl

    from preflearn.datasets import make_queries

    folder = folder or Path(tempfile.mkdtemp(prefix="preflearn-demo-"))
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise InputError(f"{folder}: the folder is not empty, and the demo overwrites nothing. Name a new one.")
    X, grades, queries = make_queries(152, 20, 6, noise=0.7)
    rows = pl.DataFrame(
        {
            "query": [f"q{query}" for query in queries],
            "document": [f"d{row}" for row in range(len(X))],
            "grade": grades,
            **{f"signal_{number}": column.round(4) for number, column in enumerate(X.T, 1)},
        }
    )
    rows.filter(queries < 100).write_csv(folder / "train.csv")
    rows.filter((queries >= 100) & (queries < 150)).write_csv(folder / "test.csv")
    rows.filter(queries >= 150).drop("grade").write_csv(folder / "new.csv")
    tell(f"Simulated search results are in {folder}. The first fit compiles the solver, once.")
    with chdir(folder):
        for command in _COMMANDS:
            tell("")
            tell(f"$ preflearn {command}")
            context.find_root().command.main(shlex.split(command), "preflearn", standalone_mode=False)
