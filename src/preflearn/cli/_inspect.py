"""`preflearn inspect`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from preflearn import io
from preflearn._utils.errors import InputError
from preflearn.cli import _arguments as shared
from preflearn.cli._console import show
from preflearn.cli._flags import Flags


def inspect(
    model: shared.Model,
    data: Annotated[Path | None, typer.Argument(metavar="[DATA]", help="Rows for --why, or for importances.")] = None,
    output: shared.Output = None,
    as_json: shared.Json = False,
    top: Annotated[int | None, typer.Option(min=1, metavar="N", help="Keep the N largest.")] = None,
    people: Annotated[bool, typer.Option("--people", help="For choice: each person's part-worths and fit.")] = False,
    names: shared.Names = None,
    why: Annotated[
        tuple[str, str] | None, typer.Option(metavar="A B", help="Why A is above B, by id or else row number.")
    ] = None,
    within: Annotated[str | None, typer.Option("--in", metavar="GROUP", help="For --why: the group of both.")] = None,
    *,
    roles: Annotated[shared.Given, Flags(shared.Roles, only=("group", "id"))],
    reading: shared.NewRowReadingFlags,
) -> None:
    """It gives the weights of a linear model, and the importances of any other.

    \b
    Examples:
      preflearn inspect model.plm --top 10
      preflearn inspect model.plm new.csv --why ann bob
    """
    if (why and data is None) or ((within is not None or roles) and not why):
        raise InputError(
            "`why` needs the file with the two rows after the model; `within`, `group` and `id` need `why`."
        )
    if people and (why or top):
        raise InputError("`people` lists everybody. Leave out `why` and `top`.")
    shared.check_output(output)
    fitted = shared.open_model(model)
    feature_names = shared.read_names(names)
    options = io.Reading(**reading)
    if why:
        found = fitted.why(data, *why, within=within, feature_names=feature_names, reading=options, **roles)
    else:
        found = fitted.inspect(data, people=people, feature_names=feature_names, reading=options)
    show(replace(found, rows=found.rows[:top]), output, as_json)
